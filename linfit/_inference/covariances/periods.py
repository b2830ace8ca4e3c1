"""Where rows lie in time: in order, for one series; or in numbered periods with gaps, for a panel."""

import numpy as np

from linfit._errors import DataError
from linfit._linalg.arrays import Array

# Neighbouring periods may differ in length by this factor, as months do, and days when the clocks change.
_SAME_STEP = 1.5
# A gap may miss a whole number of steps by this share of itself.
_UNEVEN = 0.12
# The days in a month, and by how many a whole number of months may miss a multiple of that.
_MONTH, _OFF_MONTH = 365.2425 / 12, 3.5
# Whole numbers that are usually further apart than this, as months are in days, do not count the periods.
_SPARSE = 7


def ranks(times: Array, name: str) -> Array:
    """Each row's place in one series."""
    order, found = np.argsort(times, kind="stable"), np.empty(len(times), np.intp)
    if repeated := np.count_nonzero(np.diff(times[order]) == 0):
        raise DataError(
            f"{name!r} has {repeated:,} repeated values, so the rows have no order in time. For a panel, give unit= "
            "for errors that are correlated within units, or use 'DK' if they are also correlated across units. "
            "With many units, cluster= is better."
        )
    found[order] = np.arange(len(times))
    return found


def steps_between(times: Array, are_dates: bool, name: str) -> Array:
    """How many periods each of some distinct, sorted times is after the last.

    The years (2000, 2002, 2006) give (1, 2), and the first days of January, February and May give (1, 3).
    """
    gaps = np.diff(times.astype(float))
    if not len(gaps):
        raise DataError(f"{name!r} has only one period, and at least two are needed")
    months = (gaps / _MONTH).round()
    if are_dates and months.all() and (np.abs(gaps - months * _MONTH) <= _OFF_MONTH).all():
        gaps = months
    if (gaps == gaps.round()).all() and gaps.max() < 2**53:
        steps = gaps.astype(np.int64) // np.gcd.reduce(gaps.astype(np.int64))
        if steps.min() == 1 or np.quantile(steps, 0.25) <= _SPARSE:
            return np.asarray(steps)
    multiples = gaps / gaps[gaps < _SAME_STEP * gaps.min()].mean()
    steps = multiples.round()
    # If the usual gap is several steps, the shortest is more likely a stray time than the length of a period.
    if (np.abs(multiples - steps) > _UNEVEN * steps).any() or np.quantile(steps, 0.25) >= 2:
        raise DataError(
            f"the values of {name!r} are not a whole number of equal steps apart, so the periods between them are "
            "unknown. Number the periods, or make it an ordered Categorical to take them as consecutive."
        )
    return np.asarray(steps.astype(np.int64))


def positions(steps: Array, longest: int) -> Array:
    """From 0, with no gap longer than it need be: the steps (1, 9, 1) and a `longest` of 3 give (0, 1, 4, 5)."""
    return np.append(0, np.minimum(steps, longest).cumsum())
