"""No file of the package imports itself, by however long a way."""

import ast
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import pytest

import linfit


def imports_in(package):
    """The modules that each module names in any import: at its top, in a function, or lazily."""
    graph = {}
    for path in package.rglob("*.py"):
        module = ".".join(path.relative_to(package.parent).with_suffix("").parts).removesuffix(".__init__")
        graph[module] = set()
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                graph[module] |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                assert not node.level, f"{module} has a relative import"
                graph[module] |= {f"{node.module}.{alias.name}" for alias in node.names}
    # In `from a import b`, b is either a module or a name in a.
    return {
        module: {name if name in graph else name.rpartition(".")[0] for name in names}
        for module, names in graph.items()
    }


def test_the_package_has_no_cycle_of_imports():
    graph = imports_in(Path(linfit.__file__).parent)
    assert "linfit._data.arrow_columns" in graph["linfit._data.columns"]
    TopologicalSorter(graph).prepare()


@pytest.mark.parametrize(
    "back",
    ["import p.a", "from p import a", "lazy from p.a import f", "def g():\n from p.a import f", "from p import f"],
)
def test_a_cycle_is_found_however_it_is_written(tmp_path, back):
    (package := tmp_path / "p").mkdir()
    for name, text in {"__init__": "from p.a import f", "a": "from p.b import g", "b": back}.items():
        (package / f"{name}.py").write_text(text)
    with pytest.raises(CycleError):
        TopologicalSorter(imports_in(package)).prepare()
