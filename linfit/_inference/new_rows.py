"""A calculation on new data, or on the fit's own, that is NaN wherever the mean is not estimable."""

from typing import Any

import numpy as np

from linfit._design.coded_rows import CodedRows, Span
from linfit._errors import listed, warn
from linfit._fit import Fit
from linfit._inference.residuals import unknown_rows
from linfit._inference.row_values import ByBlock, Places, each_block, joined, not_estimable, places
from linfit._linalg.arrays import Array
from linfit._linalg.block import Block


def on_rows(fit: Fit, newdata: Any, compute: ByBlock, count: int, room: int = 0) -> tuple[Places, Array]:
    """`compute` on new data or on the fit's own, with NaN in the rows that are not estimable."""

    def checked(rows: CodedRows, span: Span, block: Block) -> Array:
        values = np.zeros((count + 1, span.size))
        values[:count] = np.reshape(compute(rows, span, block), (count, span.size))
        values[:, unknown_rows(fit, rows, span, block) if newdata is None else not_estimable(fit, block)] = np.nan
        return values

    def on(rows: CodedRows) -> Array:
        return each_block(rows, checked, count + 1, room=room + 2 * len(fit.solution.aliased))

    if newdata is None:
        where, found = places(fit), joined(fit.rows.gather(on))
    else:
        rows = fit.rows.new_rows(newdata)
        where, found = Places.of(rows, exclude=True), on(rows)
    if (lost := np.isnan(found[-1])).any():
        labels = where.index[where.spread(lost) == 1]
        more = f" ({len(labels):,} in all)" if len(labels) > 6 else ""
        warn(
            f"the prediction is not estimable, and so is NaN, in the rows {listed(labels[:6].tolist())}{more}: "
            "they do not follow the dependencies among the fit's columns. See alias()."
        )
    return where, found[:-1]
