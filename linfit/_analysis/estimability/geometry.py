"""The fit as a projection."""

from typing import Any

import numpy as np

from linfit._design.coded_rows import CodedRows
from linfit._design.fit_rows import add_each
from linfit._display.styles import Style
from linfit._display.table import Table
from linfit._errors import LinfitError
from linfit._fit import Fit, Model, record_of
from linfit._fitting.refit import changed_formula, refit, row_conditions
from linfit._inference.nesting import is_nested, paired
from linfit._inference.places import Places
from linfit._inference.row_values import each_block, joined, own_places
from linfit._linalg.arrays import quiet


@quiet
def projections(fit: Fit, reduced: Model | str | None = None) -> Table:
    """The response split into orthogonal parts: y = reduced + difference + residual, and full = reduced + difference.

    The sums of squares, weighted if the fit is, are printed beneath and kept in `.attrs["sums_of_squares"]`.
    An offset is taken from `y`, `reduced` and `full`.

    Parameters
    ----------
    reduced : LinearModel or str, optional
        A nested fit or formula. By default the intercept alone or, if the model does not span one, nothing.

    Examples
    --------
    >>> lf.lm("y ~ g", df).projections()
        y reduced      full difference   residual
    0   3     9.3  4.000000 -5.3000000 -1.0000000
    ...
    """

    def smaller(change: str) -> Fit:
        return refit(fit, changed_formula(fit, change), row_conditions(fit))

    if reduced is None:
        formula = fit.design.formula
        offsets = "".join(f" + {offset.label}" for offset in formula.offsets)
        small = smaller(f"1{offsets} | 0")
        small = small if fit.design.spans_constant or is_nested(small, fit) else smaller(f"0{offsets}")
    else:
        small = smaller(reduced) if isinstance(reduced, str) else record_of(reduced)
        if not is_nested(small, fit):
            raise LinfitError(f"the fits are not nested: {fit.formula!r} does not contain {small.formula!r}")

    def split(first: CodedRows, second: CodedRows) -> list[Any]:
        frame = second.frame
        assert frame.response is not None
        y = frame.kept(frame.response.columns[fit.response] - (0.0 if frame.offset is None else frame.offset))
        rest, residual = (
            each_block(own, rows, lambda part: [part.known(part.residuals)], 1)[0]
            for own, rows in ((small, first), (fit, second))
        )
        return [[own_places(fit, second)], [np.array([y, y - rest, y - residual, rest - residual, residual])]]

    places, found = paired(small, fit, split, add_each)
    where, values, names = Places.joined(places), joined(found), ["y", "reduced", "full", "difference", "residual"]
    squares = np.nansum(values**2 if where.weights is None else where.weights * values**2, axis=1).tolist()
    parts = [f"{name} {text}" for name, text in zip(names, (f"{value:.6g}" for value in squares), strict=True)]
    table = where.table(values, names, Style("rows", notes=(f"Sums of squares: {', '.join(parts)}",)))
    table.attrs["sums_of_squares"] = dict(zip(names, squares, strict=True))
    return table
