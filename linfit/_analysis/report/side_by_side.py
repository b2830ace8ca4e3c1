"""Several fits in one table."""

import math
from collections.abc import Callable, Mapping, Sequence
from numbers import Real
from typing import Any, Literal

import numpy as np
import pandas as pd

from linfit._analysis.report.coefficient_rows import NOT_ESTIMABLE, Names, chosen_rows, coefficient_rows, relabelled
from linfit._design.coded_rows import CodedRows
from linfit._display import numbers
from linfit._display.styles import Style
from linfit._display.table import Table
from linfit._errors import LinfitError, check_choice, check_count
from linfit._fit import Fit, Model, record_of
from linfit._formula.groupings import group_label
from linfit._formula.tree import Node
from linfit._inference import goodness
from linfit._inference.coefficients import coef_values, df_values, se_values
from linfit._inference.t_tests import TTests
from linfit._linalg.arrays import Array, quiet

_STARS = {"***": 0.001, "**": 0.01, "*": 0.05, ".": 0.1}
_MARK = "†"
_ABSORBED = "Absorbed: "


@quiet
def side_by_side(
    *fits: Model,
    names: Sequence[str] | None = None,
    keep: Names = None,
    drop: Names = None,
    labels: Mapping[str, str] | None = None,
    stars: bool | Sequence[float] | Mapping[str, float] | None = True,
    se: Literal["beside", "below"] | None = "beside",
    digits: int = 4,
    decimals: int | None = None,
) -> Table:
    """A table of text with a column for each fit: coefficients with standard errors and stars, then the fit's measures.

    A coefficient that is not estimable on its own has † in place of stars. AIC is shown only if all fits have the same
    response on the same rows, with the same weights.

    Parameters
    ----------
    *fits : LinearModel
    names : list of str, optional
        The columns' labels; by default (1), (2), ...
    keep, drop : str or list of str, optional
        Terms or coefficients. Those kept are shown in the order given. `drop` also takes measures, such as "AIC".
    labels : dict, optional
        New labels for coefficients, terms, variables, absorbed factors or measures.
    stars : bool, list of float, or dict
        R's stars, or none; the p-values for one star, two stars and so on; or a dict from each mark to its p-value.
    se : {"beside", "below", None}
        Where the standard errors stand, if anywhere.
    digits : int
        Significant digits.
    decimals : int, optional
        A fixed number of decimals, in place of `digits`.

    Examples
    --------
    >>> small, big = lf.lm("y ~ x", df), lf.lm("y ~ x + z", df)
    >>> lf.side_by_side(small, big, digits=3).loc["x"].tolist()
    ['1.5 (0.162)***', '1.42 (0.0915)***']
    >>> lf.side_by_side(small, big, keep="x", labels={"x": "Dose"}, se="below", decimals=2, stars=[0.05, 0.01])
                          (1)       (2)
    Dose               1.50**    1.42**
                       (0.16)    (0.09)
    Response                y         y
    ...
    """
    check_count("digits", digits)
    check_count("decimals", 0 if decimals is None else decimals, 0)
    check_choice("se", se, ("beside", "below", None))
    labels = {} if labels is None else labels
    if not isinstance(labels, Mapping):
        raise LinfitError(f"labels must be a dict from names to their labels, not {labels!r}")
    given = [names] if isinstance(names, str) else names
    headers = [f"({i + 1})" for i in range(len(fits))] if given is None else list(map(str, given))
    if not fits or len(headers) != len(fits):
        raise LinfitError("side_by_side needs at least one fit, and one name for each")
    records, marks = list(map(record_of, fits)), _marks(stars)

    def text(value: float) -> str:
        return (numbers.common([value], digits) if decimals is None else numbers.fixed([value], decimals))[0]

    every, measures = coefficient_rows(records), _measures(records, text)
    # An absorbed factor's row also goes by the factor's own name.
    known = [*measures, *(name.removeprefix(_ABSORBED) for name in measures), "AIC", "Within R-squared", "Weights"]
    rows, dropped = chosen_rows(every, keep, drop, known)
    shown_measures = [name for name in measures if {name, name.removeprefix(_ABSORBED)}.isdisjoint(dropped)]
    columns = [_cells(fit, [row.places.get(i) for row in rows], text, marks) for i, fit in enumerate(records)]
    titles = relabelled(rows, every, known, labels)
    index, data = [], []
    for title, cells in zip(titles, zip(*columns, strict=True), strict=True):
        if se == "below":
            index += [title, ""]
            data += [[value + mark for value, _, mark in cells], [error for _, error, _ in cells]]
        else:
            index.append(title)
            data.append([f"{value} {error if se else ''}".rstrip() + mark for value, error, mark in cells])
    index += [_measure_title(name, labels) for name in shown_measures]
    data += [measures[name] for name in shown_measures]

    legend = ["Standard errors are in brackets."] if se else []
    legend += [", ".join(f"{mark} p < {p:g}" for mark, p in marks.items()) + "."] if marks else []
    legend += ["NA is aliased."] if any(value == "NA" for cells in columns for value, _, _ in cells) else []
    notes = [" ".join(legend)] if legend else []
    notes += [NOT_ESTIMABLE] if any(mark == _MARK for cells in columns for _, _, mark in cells) else []
    sharing: dict[str, list[str]] = {}
    for header, fit, column in zip(headers, records, columns, strict=True):
        for note in fit.covariance.notes(any(error == "(NaN)" for _, error, _ in column)):
            sharing.setdefault(note, []).append(header)
    notes += [f"{', '.join(own)}: {note}" for note, own in sharing.items()]
    return Table.of(data, index, Style(notes=tuple(notes), rule=len(shown_measures)), headers)


def _measure_title(name: str, labels: Mapping[str, str]) -> str:
    factor = name.removeprefix(_ABSORBED)
    return str(labels.get(name, f"{_ABSORBED}{labels[factor]}" if factor in labels else name))


def _marks(stars: Any) -> dict[str, float]:
    """Each mark with its p-value, the smallest first."""
    if stars is None or isinstance(stars, bool):
        return _STARS if stars else {}
    limits = list(stars.values() if isinstance(stars, Mapping) else stars) if pd.api.types.is_list_like(stars) else None
    if limits is None or not all(isinstance(p, Real) and 0 < float(p) < 1 for p in limits):
        raise LinfitError(
            f"stars must be True, False, p-values such as [0.1, 0.05, 0.01], or a dict such as {{'*': 0.05}}, "
            f"not {stars!r}"
        )
    if not isinstance(stars, Mapping):
        stars = {"*" * count: p for count, p in enumerate(sorted(set(limits), reverse=True), 1)}
    return {str(mark): stars[mark] for mark in sorted(stars, key=stars.get)}


def _cells(
    fit: Fit, places: list[int | None], text: Callable[[float], str], marks: dict[str, float]
) -> list[tuple[str, str, str]]:
    """The estimate, the error and the mark of each of some coefficients, or nothing where the fit lacks one."""
    values, errors = coef_values(fit), se_values(fit)
    p_values, estimable = TTests(values, errors, df_values(fit)).p, fit.translation.estimable

    def cell(j: int) -> tuple[str, str, str]:
        if math.isnan(values[j]):
            return "NA", "", ""
        mark = next((mark for mark, limit in marks.items() if p_values[j] <= limit), "") if estimable[j] else _MARK
        return text(values[j]), f"({text(errors[j])})", mark

    return [("", "", "") if j is None else cell(j) for j in places]


def _measures(fits: list[Fit], text: Callable[[float], str]) -> dict[str, list[str]]:
    """The rows that describe each fit as a whole."""
    rows = {"Response": [fit.response_text for fit in fits]}
    absorbed = [{frozenset(node.key for node in term): term for term in fit.design.formula.absorbed} for fit in fits]
    titles: dict[frozenset[str], str] = {}
    for key, term in (pair for own in absorbed for pair in own.items()):
        rows[titles.setdefault(key, _ABSORBED + group_label(term))] = [
            "Yes" if key in own else "No" for own in absorbed
        ]
    if any(fit.design.spec.weights is not None for fit in fits):
        rows["Weights"] = list(map(_weights_text, fits))
    rows["Standard errors"] = [fit.covariance.label for fit in fits]
    rows["Observations"] = [str(fit.nobs) for fit in fits]
    rows["R-squared"] = [text(goodness.r_squared(fit)) for fit in fits]
    rows["Adj. R-squared"] = [text(goodness.adj_r_squared(fit)) for fit in fits]
    if titles:
        within = (goodness.within_r_squared(fit) if own else None for fit, own in zip(fits, absorbed, strict=True))
        rows["Within R-squared"] = ["" if share is None else text(share) for share in within]
    rows["Residual SE"] = [text(fit.sigma) for fit in fits]
    if all(_same_responses(fits[0], fit) for fit in fits[1:]):
        rows["AIC"] = [text(goodness.aic(fit)) for fit in fits]
    return rows


def _weights_text(fit: Fit) -> str:
    weights = fit.design.spec.weights
    return "None" if weights is None else weights.label if isinstance(weights, Node) else "Given by row"


def _same_responses(first: Fit, second: Fit) -> bool:
    """Whether two fits have the same responses and weights: in the same order, or else under the same row labels."""
    if first.nobs != second.nobs:
        return False
    if first.rows is second.rows and first.response == second.response:
        return True
    try:
        if first.rows.held is not None and second.rows.held is not None:
            one, other = first.rows.held, second.rows.held
            # Different rows of one frame may well have equal responses, if those are only 0 and 1.
            if one.frame.size == other.frame.size and one.frame.index.equals(other.frame.index):
                same_rows = np.array_equal(_used(one), _used(other))
                return same_rows and np.array_equal(_responses(first, one), _responses(second, other))
            if np.array_equal(_responses(first, one), _responses(second, other)):
                return True
        return _digest(first) == _digest(second)
    except LinfitError:  # A fit no longer has its rows, so there is no telling.
        return False


def _used(rows: CodedRows) -> Array:
    used = rows.frame.used
    return np.ones(rows.frame.size, bool) if used is None else used


def _responses(fit: Fit, rows: CodedRows) -> Array:
    """A row for each row used, with its response and its weight."""
    frame = rows.frame
    assert frame.response is not None
    weights = np.ones(frame.size) if frame.weights is None else frame.weights
    return np.column_stack([frame.response.columns[fit.response], weights])[_used(rows)].astype(float)


def _digest(fit: Fit) -> int:
    """Of the responses and weights with their row labels, whatever their order and their division into chunks."""

    def of(rows: CodedRows) -> int:
        responses = pd.DataFrame(_responses(fit, rows), rows.frame.index[_used(rows)])
        return int(pd.util.hash_pandas_object(responses).to_numpy().sum())

    return fit.rows.reduce(of) % 2**64
