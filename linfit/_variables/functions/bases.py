"""Polynomial and spline bases."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import scipy

from linfit._data.values import Numbers
from linfit._errors import LinfitError
from linfit._linalg.arrays import Array, column_norms, inverse_of
from linfit._linalg.householder import merge_triangles
from linfit._variables.functions import arguments
from linfit._variables.learned import Moments, Site

_STRIDE = 1 << 13


def _numbered(columns: Array) -> Numbers:
    return Numbers(columns, names=tuple(str(j + 1) for j in range(len(columns))))


def _moments(site: Site, values: Array) -> Moments:
    moments = site.learn("moments", partial(Moments.of, values))
    if not np.isfinite([moments.low, moments.high]).all():
        raise LinfitError("the column has infinite values" if moments.count else "the column has no values")
    return moments


@dataclass(frozen=True)
class _Triangle:
    matrix: Array

    @classmethod
    def of(cls, columns: Array) -> "_Triangle":
        matrix = np.empty((0, len(columns)))
        for start in range(0, columns.shape[1], _STRIDE):
            matrix = merge_triangles(matrix, columns[:, start : start + _STRIDE].T)
        return cls(matrix)

    def __add__(self, other: "_Triangle") -> "_Triangle":
        return _Triangle(merge_triangles(self.matrix, other.matrix))


def poly(site: Site, x: Any, degree: Any = 1, *, raw: Any = False) -> Numbers:
    values, top = arguments.column(x), arguments.whole(degree, "degree", most=100)
    if arguments.flag(raw, "raw"):
        powers = np.arange(1, top + 1)
        columns = np.float_power(values, powers[:, None])
        return Numbers(columns, names=_numbered(columns).names, base=x, powers=tuple(powers.tolist()))
    moments = _moments(site, values)
    if moments.missing:
        raise LinfitError("poly does not allow missing values. Drop those rows from the data, or use raw=TRUE.")
    # Chebyshev polynomials on the range span the same space as powers do, and are far better conditioned.
    half = (moments.high - moments.low) / 2 or 1.0
    columns = np.polynomial.chebyshev.chebvander((values - moments.low) / half - 1, top).T
    triangle = site.learn("triangle", partial(_Triangle.of, columns)).matrix
    if len(triangle) <= top or (np.abs(triangle.diagonal()) <= 1e-11 * column_norms(triangle).max()).any():
        raise LinfitError("the degree must be less than the number of distinct values")
    return _numbered((inverse_of(triangle) * np.sign(triangle.diagonal())).T[1:] @ columns)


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
    knots = np.concatenate([np.repeat(ends[0], degree + 1), inner, np.repeat(ends[1], degree + 1)])
    return scipy.interpolate.BSpline(knots, np.eye(len(inner) + degree + 1)[:, int(not intercept) :], degree)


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
    cubic = _b_splines(inner, ends, 3, constant)
    straight = np.linalg.qr(cubic(ends, 2).T, "complete")[0][:, 2:]
    natural = scipy.interpolate.BSpline(cubic.t, cubic.c @ straight, 3)
    clipped = values.clip(*ends)
    basis, beyond = natural(clipped), np.flatnonzero(values != clipped)
    basis[beyond] += natural(clipped[beyond], 1) * (values - clipped)[beyond, None]
    return _numbered(basis.T)


FUNCTIONS: dict[str, Callable[..., Any]] = {"poly": poly, "bs": bs, "ns": ns}
