"""The manual's examples run, and print what it shows. `python -m tests.test_docs` writes their output into it."""

import doctest
import inspect
import io
import re
import runpy
import shutil
import tempfile
import warnings
from contextlib import chdir, redirect_stdout
from pathlib import Path

import pytest

import linfit as lf

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"(?<=```pycon\n).*?(?=```)", re.DOTALL)
REFERENCE_HEAD = """# Reference

Every public name, from its docstring. `help()` also shows an example of each, on `df`, which is
[ten_rows.csv](data/ten_rows.csv).
"""


def _output(source, names):
    with redirect_stdout(io.StringIO()) as output, warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", lf.LinfitWarning)
        try:
            exec(compile(source, "<docs>", "single"), names)
        except lf.LinfitError as error:
            print(f"{type(error).__name__}: {error}")
    said = [f"LinfitWarning: {warning.message}\n" for warning in caught if warning.category is lf.LinfitWarning]
    return "".join(f"{line.rstrip()}\n" for line in ("".join(said) + output.getvalue()).strip("\n").splitlines())


def with_real_output(page):
    names = {}

    def rerun(block):
        parts = []
        for example in doctest.DocTestParser().get_examples(block[0]):
            parts += [">>> " + example.source.rstrip().replace("\n", "\n... ") + "\n", _output(example.source, names)]
        return "".join(parts)

    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        shutil.copytree(ROOT / "docs" / "data", "docs/data")
        return BLOCK.sub(rerun, page.read_text(encoding="utf-8"))


def _public():
    for name in sorted(lf.__all__, key=lambda name: (name[0].isupper(), name)):
        owner = getattr(lf, name)
        yield f"lf.{name}", owner
        if owner is lf.LinearModel:
            yield from ((f"fit.{member}", getattr(owner, member)) for member in dir(owner) if member[0] != "_")
        elif inspect.isclass(owner):
            members = ["to_html", "to_latex", "to_markdown"] if owner is lf.Table else sorted(vars(owner))
            if owner is lf.GroupedModel:  # What it shares with a fit of several responses.
                members = sorted(vars(owner.__base__))
            for member in members:
                value = getattr(owner, member, None)
                if member[0] != "_" and (inspect.isfunction(value) or hasattr(value, "__get__")):
                    yield f"{name}.{member}", value


def reference():
    parts = [REFERENCE_HEAD]
    for name, value in _public():
        call = ""
        if inspect.isfunction(value):
            parameters = list(inspect.signature(value).parameters.values())[not name.startswith("lf.") :]
            call = inspect.Signature(
                [parameter.replace(annotation=inspect.Parameter.empty) for parameter in parameters]
            )
        text, *sections = re.split(r"\n(\w+)\n-{3,}\n", inspect.getdoc(value).partition("\nExamples\n")[0])
        parts += [f"{'##' if name.startswith('lf.') else '###'} `{name}{call}`\n", text.strip() + "\n"]
        for title, body in zip(sections[::2], sections[1::2], strict=True):
            entries = [entry.partition("\n") for entry in re.split(r"\n(?=\S)", body.strip())]
            lead = f"{title} " if title in ("Returns", "Raises") else ""
            lines = [f"- {lead}`{head}`{rest and ': '}{' '.join(rest.split())}" for head, _, rest in entries]
            parts.append("\n".join(lines) + "\n")
    return "\n".join(parts)


@pytest.mark.parametrize("page", [page for page in PAGES if "```pycon" in page.read_text(encoding="utf-8")], ids=str)
def test_examples_print_what_is_shown(page):
    assert with_real_output(page) == page.read_text(encoding="utf-8")


@pytest.mark.parametrize("page", PAGES, ids=str)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\(([^)#:]+)[)#]", page.read_text(encoding="utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_the_reference_is_current():
    assert (ROOT / "docs" / "reference.md").read_text(encoding="utf-8") == reference()


def test_every_public_function_and_class_has_an_example():
    assert [name for name, value in _public() if callable(value) and ">>>" not in inspect.getdoc(value)] == []


def test_the_quick_start_runs(capsys):
    runpy.run_path(ROOT / "docs" / "quickstart.py")
    assert "1 not defined because of singularities" in capsys.readouterr().out


if __name__ == "__main__":
    (ROOT / "docs" / "reference.md").write_text(reference(), encoding="utf-8")
    for page in PAGES:
        page.write_text(with_real_output(page), encoding="utf-8")
