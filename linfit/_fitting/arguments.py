"""From the arguments of `lm` or `update` to a spec, and the source that it reads."""

from collections.abc import Iterator, Mapping, Sequence, Sized
from copy import deepcopy
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from linfit._data.alignment import aligned
from linfit._data.chunk import Source
from linfit._data.columns import dimensions, is_frame, read_matrix, read_series
from linfit._data.contrasts import Contrast, Contrasts
from linfit._data.sources import open_source
from linfit._data.sources.memory import MemorySource
from linfit._data.untidy import check_named
from linfit._data.values import Numbers, Value
from linfit._errors import DataError, LinfitError
from linfit._fit import Model, record_of
from linfit._formula.formula import Formula, read_formula
from linfit._formula.groupings import group_terms
from linfit._formula.syntax import parse_formula
from linfit._formula.tree import Call, Chain, Name, Node
from linfit._variables.functions.elementwise import FIT_COLUMNS
from linfit._variables.spec import Spec, names_in, row_argument, subset_of

# These take a column first, and constants after it; `c` and `seq` take only constants.
_ONE_COLUMN = {"bs", "ns", "cr", "cc", "cut", "factor", "ordered", "C", "quantile", "relevel", "scale", "Treatment"}
# A list in `env` that the formula does not use is kept for a later one, if it is no longer than this.
_SHORT = 100


def source_of(data: Any, formula: str, env: Any) -> Source:
    """With no data, the rows are those of the first variable in `env` that the formula names."""
    if data is not None:
        return open_source(data)
    env = checked_env(env)
    for name in _by_row([side for side in parse_formula(formula) if side], env):
        first = env[name].fitted if isinstance(env[name], Model) else env[name]
        labelled = isinstance(first, pd.Series | pd.DataFrame)
        return open_source(pd.DataFrame(index=first.index if labelled else range(len(first))))
    raise DataError("there is no data. Pass a DataFrame as data, or the formula's variables in env=.")


def group_variables(by: Any, source: Source) -> tuple[tuple[Node, ...], Source]:
    """A column's name, text such as "a + b" or "a:b", a Series or an array; or a list of those.

    Values become a variable beside the data, with the name of their Series.
    """
    parts = by if isinstance(by, list | tuple) else [by]
    if not parts or not all(isinstance(part, str) or hasattr(part, "dtype") for part in parts):
        raise LinfitError(f"by must be a column's name, a Series, an array or a list of them, not {type(by).__name__}")
    nodes: list[Node] = []
    for part in parts:
        if not isinstance(part, str):
            part, source = _beside_data(part, source)
        terms = [(Name.of(part),)] if part in source.header else group_terms(parse_formula(part)[1])
        nodes += [node for term in terms for node in term]
    return tuple({node.key: node for node in nodes}.values()), source


def _beside_data(given: Any, source: Source) -> tuple[str, Source]:
    """If a column has the same name and other values, this gets a trailing underscore."""
    values, name = row_argument(given, "by", source), str(getattr(given, "name", None) or "group")
    assert isinstance(source, MemorySource) and not isinstance(values, Node)
    if name in source.header and isinstance(given, pd.Series):
        column = source.first([]).series(name)
        if column.equals(given) or (given.index.is_unique and column.equals(given.reindex(column.index))):
            return name, source
    while name in source.header:
        name += "_"
    return name, source.with_variables({name: values})


def formula_of(text: str, source: Source, groups: Sequence[Node] = ()) -> Formula:
    """`.` does not stand for the columns of the `groups`."""
    formula = read_formula(
        text, lambda: [name for name in source.header.predictors if not any(name in node.names for node in groups)]
    )
    # The variables that `.` brought in have no place in the text.
    check_named([name for node in formula.variables if node.source != text for name in node.names])
    return formula


def checked_env(env: Any) -> Mapping[str, Any]:
    if env is not None and not isinstance(env, Mapping):
        raise LinfitError(f"env must be a dict of constants, variables and functions, not {type(env).__name__}")
    return env or {}


def contrasts_of(given: Contrasts) -> Contrast | dict[str, Contrast] | None:
    if isinstance(given, Mapping):
        return {str(name): Contrast.of(contrast) for name, contrast in given.items()}
    if given is not None and not isinstance(given, str):
        raise LinfitError("contrasts must be a name such as 'sum', or a dict from factors to names or matrices")
    return None if given is None else Contrast.of(given)


def with_arguments(spec: Spec, source: Source, env: Any, **by_row: Any) -> tuple[Spec, Source]:
    """`by_row` holds those of weights, offset and subset that change. Variables in `env` are put beside the data."""
    changes: dict[str, Any] = {
        name: None
        if given is None
        else subset_of(given, source)
        if name == "subset"
        else row_argument(given, name, source)
        for name, given in by_row.items()
        if given is not None or getattr(spec, name) is not None
    }
    spec = replace(spec, **changes) if changes else spec
    if not (env := checked_env(env)):
        return spec, source
    variables = {}
    for name in _by_row(spec.nodes, env):
        if name not in source.header or name in source.header.hidden:
            if not isinstance(source, MemorySource):
                raise DataError(
                    f"{name!r} has a value for each row, so it must be a column when the data is read in pieces"
                )
            variables[name] = _variable(name, env[name], source.first([]).index)
    if variables and isinstance(source, MemorySource):
        source = source.with_variables(variables)
    used = {name for name in names_in(spec.nodes) if name not in source.header or callable(env.get(name))}
    # Later changes to a list or an array must not reach the fit.
    kept = {
        name: deepcopy(value) if pd.api.types.is_list_like(value) and not callable(value) else value
        for name, value in env.items()
        if name in used or _is_small(value)
    }
    rows = source.first([]).size if source.whole else None
    private = spec.private - env.keys() | {name for name, value in kept.items() if _has_length(value, rows)}
    return replace(spec, env={**spec.env, **kept}, private=frozenset(private)), source


def _has_length(value: Any, rows: int | None) -> bool:
    """Whether an array, or a list of columns, has this length along any axis."""
    if hasattr(value, "shape"):
        return rows in value.shape
    return isinstance(value, list | tuple) and (len(value) == rows or any(_has_length(part, rows) for part in value))


def _is_small(value: Any) -> bool:
    if isinstance(value, np.ndarray):
        return value.size <= _SHORT and value.base is None and value.dtype != object
    if isinstance(value, list | tuple):
        return len(value) <= _SHORT and all(map(pd.api.types.is_scalar, value))
    return pd.api.types.is_scalar(value) or callable(value)


def _by_row(nodes: Sequence[Node], env: Mapping[str, Any]) -> Iterator[str]:
    """The names of arrays and fits in `env` that stand where a value for each row is meant."""
    for node in nodes:
        if isinstance(node, Name):
            value: Any = env.get(node.name)
            if isinstance(value, Model) or _has_rows(value):
                yield node.name
        elif isinstance(node, Call) and callable(env.get(node.function)):
            # The user's function gets an array from `env` as it is.
            yield from _by_row([child for child in node.children if not isinstance(child, Name)], env)
        elif isinstance(node, Call):
            function = node.bare
            pairs = list(zip(node.keywords, node.children, strict=True))
            columns = [child for i, (keyword, child) in enumerate(pairs) if keyword == "x" or (not i and not keyword)]
            others = [child for keyword, child in pairs if keyword != "ref"]  # i(f, x, ref=) takes several levels.
            yield from _by_row([] if function in ("c", "seq") else columns if function in _ONE_COLUMN else others, env)
        elif isinstance(node, Chain) and "%in%" in node.operators:
            signed = zip(("", *node.operators), node.children, strict=True)
            yield from _by_row([child for operator, child in signed if operator != "%in%"], env)
        else:
            yield from _by_row(node.children, env)


def _has_rows(value: Any) -> bool:
    listed = pd.api.types.is_list_like(value, allow_sets=False) and not isinstance(value, Mapping)
    return (listed or is_frame(value)) and isinstance(value, Sized) and len(value) > 1


def _variable(name: str, given: Any, index: "pd.Index[Any]") -> Value:
    if isinstance(given, Model):
        record_of(given)
        both = pd.DataFrame({part: getattr(given, part) for part in FIT_COLUMNS})
        if len(both) < len(index) and index.is_unique and both.index.is_unique and both.index.isin(index).all():
            both = both.reindex(index)  # The rows that the fit left out are missing.
        return read_matrix(aligned(both, index, name), name)
    if isinstance(given, pd.Series | pd.DataFrame):
        given = aligned(given, index, name)
    elif len(given) != len(index):
        raise DataError(f"{name!r} in env has {len(given):,} values, but the data has {len(index):,} rows")
    if dimensions(given) == 1:
        return read_series(pd.Series(given.to_numpy() if hasattr(given, "to_arrow") else given, copy=True), name)
    matrix = read_matrix(given.copy(deep=False) if isinstance(given, pd.DataFrame) else given, name)
    return matrix if len(matrix.names) > 1 else Numbers(matrix.values[0])
