"""Polynomial and spline bases."""

import math
from collections.abc import Callable
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import scipy

from linfit._data.values import Numbers
from linfit._errors import LinfitError, check_choice
from linfit._linalg.arrays import Array, nonzero
from linfit._variables.functions import arguments
from linfit._variables.learned import Site
from linfit._variables.moments import Moments

_MOST_KNOTS = 1000


def _numbered(columns: Array) -> Numbers:
    return Numbers(columns, names=tuple(str(j + 1) for j in range(len(columns))))


def _moments(site: Site, values: Array) -> Moments:
    """A spline's, which each group learns in turn."""
    moments = site.learn("moments", partial(Moments.of, values))
    _with_range(site, moments, values)
    return moments


def _with_range(site: Site, moments: Moments, values: Array) -> Array:
    values = site.provided(moments.count > 0, values, "the column has no values")
    return np.asarray(site.provided(np.isfinite(moments.high - moments.low), values, "the column has infinite values"))


def poly(site: Site, x: Any, *others: Any, degree: Any = None, raw: Any = False) -> Numbers:
    if degree is None and len(others) == 1 and not isinstance(others[0], Numbers):
        degree, others = others[0], ()
    top, plain = arguments.whole(1 if degree is None else degree, "degree", most=100), arguments.flag(raw, "raw")
    if not others:
        return _polynomials(site, x, top, plain)
    if math.comb(top + len(others) + 1, top) > _MOST_KNOTS or (top + 1) ** len(others) > _MOST_KNOTS**2:
        raise LinfitError(f"this would have more than {_MOST_KNOTS:,} columns, which is the limit")
    bases = [_polynomials(site, given, top, plain, f" {i}").values for i, given in enumerate((x, *others))]
    # The degrees in each variable, the first varying fastest: 1.0, 2.0, 0.1, 1.1, 0.2.
    degrees = [found[::-1] for found in product(range(top + 1), repeat=len(bases)) if 0 < sum(found) <= top]
    columns = [math.prod(basis[d - 1] for basis, d in zip(bases, own, strict=True) if d) for own in degrees]
    return Numbers(np.array(columns), names=tuple(".".join(map(str, own)) for own in degrees))


def _polynomials(site: Site, x: Any, top: int, raw: bool, which: str = "") -> Numbers:
    values = arguments.column(x)
    if raw:
        powers = np.arange(1, top + 1)
        columns = np.float_power(values, powers[:, None])
        return Numbers(columns, names=_numbered(columns).names, base=x, powers=tuple(powers.tolist()))
    moments = site.moments(values, f"moments{which}")
    advice = "poly does not allow missing values. Drop those rows from the data, or use raw=TRUE."
    values = site.provided(moments.missing == 0, _with_range(site, moments, values), advice)
    # Chebyshev polynomials on the range span the same space as powers do, and are far better conditioned.
    low, half = site.by_row(moments.low), site.by_row(nonzero((moments.high - moments.low) / 2))
    columns = np.polynomial.chebyshev.chebvander((values - low) / half - 1, top).T
    return _numbered(site.orthonormal(columns, f"triangle{which}"))


def _knots(site: Site, values: Array, count: int | None, knots: Any, boundary: Any) -> tuple[Array, Array]:
    """The inner knots (`count` quantiles, unless given) and the two boundary knots."""
    if boundary is None:
        moments = _moments(site, values)
        boundary = moments.low, moments.high
    ends = np.sort(arguments.constant(boundary, "Boundary.knots").ravel())
    if len(ends) != 2 or not -np.inf < ends[0] < ends[1] < np.inf:
        raise LinfitError("a spline needs two different, finite boundary knots")
    if knots is not None:
        inner = np.sort(arguments.constant(knots, "knots").ravel())
        if len(inner) > _MOST_KNOTS:
            raise LinfitError(f"a spline can have at most {_MOST_KNOTS:,} knots, not {len(inner):,}")
    elif count:
        probabilities = np.linspace(0, 1, count + 2)[1:-1]
        inside = lambda: values[(values >= ends[0]) & (values <= ends[1])]  # noqa: E731
        inner = site.quantiles(inside, probabilities, "Give knots=c(...) in place of df.").copy()
        between = inner[(inner > ends[0]) & (inner < ends[1])]
        if not len(between):
            raise LinfitError("the column has too few distinct values for these knots")
        # As in R, a quantile that ties with a boundary moves an eighth of the way to the next knot.
        inner[inner == ends[0]] += (between[0] - ends[0]) / 8
        inner[inner == ends[1]] -= (ends[1] - between[-1]) / 8
    else:
        inner = np.empty(0)
    if not ((inner >= ends[0]) & (inner <= ends[1])).all():
        raise LinfitError(f"the knots must lie between the boundary knots, {ends[0]:g} and {ends[1]:g}")
    return inner, ends


def _b_splines(inner: Array, ends: Array, degree: int, intercept: bool) -> Any:
    """A knot at a boundary adds a spline of no width, which is a column of zeros at that end."""
    inside = inner[(inner > ends[0]) & (inner < ends[1])]
    knots = np.concatenate([np.repeat(ends[0], degree + 1), inside, np.repeat(ends[1], degree + 1)])
    columns = np.eye(len(inside) + degree + 1, len(inner) + degree + 1, int((inner == ends[0]).sum()))
    return scipy.interpolate.BSpline(knots, columns[:, int(not intercept) :], degree)


def bs(
    site: Site,
    x: Any,
    df: Any = None,
    knots: Any = None,
    degree: Any = 3,
    intercept: Any = False,
    Boundary_knots: Any = None,
) -> Numbers:
    values, order = arguments.column(x), arguments.whole(degree, "degree", most=20)
    constant = arguments.flag(intercept, "intercept")
    count = None if df is None else arguments.whole(df, "df", order + constant) - order - constant
    return _numbered(_b_splines(*_knots(site, values, count, knots, Boundary_knots), order, constant)(values).T)


def ns(
    site: Site, x: Any, df: Any = None, knots: Any = None, intercept: Any = False, Boundary_knots: Any = None
) -> Numbers:
    """Cubic B-splines, combined to have no curvature at the boundary knots, and continued straight beyond them."""
    values, constant = arguments.column(x), arguments.flag(intercept, "intercept")
    count = None if df is None else arguments.whole(df, "df", 1 + constant) - 1 - constant
    inner, ends = _knots(site, values, count, knots, Boundary_knots)
    if np.isin(inner, ends).any():
        raise LinfitError("a natural spline cannot have a knot at its boundary")
    cubic = _b_splines(inner, ends, 3, constant)
    straight = np.linalg.qr(cubic(ends, 2).T, "complete")[0][:, 2:]
    natural = scipy.interpolate.BSpline(cubic.t, cubic.c @ straight, 3)
    return _numbered(_straight_beyond(natural, values, ends))


def _straight_beyond(spline: Any, values: Array, ends: Array) -> Array:
    clipped = values.clip(*ends)
    basis, beyond = spline(clipped), np.flatnonzero(values != clipped)
    basis[beyond] += spline(clipped[beyond], 1) * (values - clipped)[beyond, None]
    return np.asarray(basis.T)


def _cardinal(cyclic: bool) -> Callable[..., Numbers]:
    """`cr` and `cc`, as formulaic and patsy have them: cubic splines that are 1 at one knot, and 0 at the others."""

    def basis(
        site: Site,
        x: Any,
        df: Any = None,
        knots: Any = None,
        lower_bound: Any = None,
        upper_bound: Any = None,
        constraints: Any = None,
    ) -> Numbers:
        values, moments = arguments.column(x), _moments(site, arguments.column(x))
        check_choice("constraints", constraints, (None, "center"))
        bounds = (
            moments.low if lower_bound is None else lower_bound,
            moments.high if upper_bound is None else upper_bound,
        )
        if knots is None:
            count = arguments.whole(df, "df", 2) + cyclic + (constraints is not None)
            distinct = lambda: np.unique(np.append(values[(values >= bounds[0]) & (values <= bounds[1])], bounds))  # noqa: E731
            knots = site.quantiles(distinct, np.linspace(0, 1, count)[1:-1], "Give knots=c(...) in place of df.")
        inner, ends = _knots(site, values, None, knots, bounds)
        every = np.unique(np.concatenate([inner, ends]))
        heights = np.eye(len(every) - cyclic)[np.arange(len(every)) % (len(every) - cyclic)]
        spline = scipy.interpolate.CubicSpline(every, heights, bc_type="periodic" if cyclic else "natural")
        columns = spline(values).T if cyclic else _straight_beyond(spline, values, ends)
        if constraints is not None:
            totals = site.learn("totals", lambda: np.nansum(columns, axis=1))
            columns = np.linalg.qr(totals[:, None], "complete")[0][:, 1:].T @ columns
        return _numbered(columns)

    return basis


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "poly": poly,
    "polym": poly,
    "bs": bs,
    "ns": ns,
    "cr": _cardinal(False),
    "cc": _cardinal(True),
}
