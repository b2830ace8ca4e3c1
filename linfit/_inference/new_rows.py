"""A calculation on new data, or on the fit's own, that is NaN wherever the mean is not estimable."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from linfit._errors import listed, warn
from linfit._fit import Fit
from linfit._inference.places import Places
from linfit._inference.row_values import ByBlock, FittedBlock, each_block, each_row
from linfit._linalg.arrays import Array


def on_rows(
    fit: Fit, newdata: Any, compute: ByBlock, count: int, room: int = 0, also: Sequence[str] = (), lenient: bool = False
) -> tuple[Places, Array]:
    """`compute` on new data or on the fit's own, with NaN in the rows that are not estimable.

    `also` names further columns that it will read.
    """

    def checked(part: FittedBlock) -> Array:
        values = np.zeros((count + 1, len(part)))
        values[:count] = np.reshape(compute(part), (count, len(part)))
        values[:, part.unknown if newdata is None else part.not_estimable()] = np.nan
        return values

    room += 2 * len(fit.solution.dependent)
    if newdata is None:
        where, found = each_row(fit, checked, count + 1, room, also)
    else:
        rows = fit.rows.new_rows(newdata, also, lenient)
        where, found = Places.of(rows, exclude=True), each_block(fit, rows, checked, count + 1, room)
    if (lost := np.isnan(found[-1])).any():
        labels = where.index[where.spread(lost) == 1]
        more = f" ({len(labels):,} in all)" if len(labels) > 6 else ""
        warn(
            f"the prediction is not estimable, and so is NaN, in the rows {listed(labels[:6].tolist())}{more}: "
            "they do not follow the dependencies among the fit's columns. See alias()."
            + " Or they join absorbed levels that no chain of rows connects."
            * (fit.design.absorption is not None)
        )
    return where, found[:-1]
