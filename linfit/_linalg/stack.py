"""Many small least-squares problems at once: triangles and solutions, with a last axis for the group."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from linfit._linalg.arrays import Array, nonzero, triangle_of
from linfit._linalg.solution import ANGLE, LOST_MARGIN, NULL_ROUNDING, Solution
from linfit._linalg.whitened import Whitened

# With this many rows a group, LAPACK on each is quicker than array operations on all.
_LONG_GROUPS = 512
# Functions are examined about this many values at a time.
_SLAB = 1 << 20
# An inverse root's error is about the square of its last step. A small eigenvalue grows 2.25 times in a step.
_SETTLED, _MOST_STEPS, _SCALE = 1e-8, 18, 1.25


class Triangles(NamedTuple):
    groups: Array
    matrices: Array  # (width, width, groups)


def by_group(codes: Array, count: int, whole: bool = False) -> Array:
    """A stable order by code. Unless `whole`, it is within stretches of rows that stay in the cache.

    numpy sorts 16 bits in linear time, so take the low ones first, and then the high.
    """
    if len(codes) > (stretch := max(1 << 16, 2048 * count)) and not whole:
        starts = range(0, len(codes), stretch)
        return np.concatenate([start + by_group(codes[start : start + stretch], count) for start in starts])
    order = np.argsort(codes.astype(np.uint16), kind="stable")
    return order if count <= 1 << 16 else order[np.argsort((codes >> 16).astype(np.uint16)[order], kind="stable")]


def run_starts(*codes: Array) -> Array:
    """Where any of the codes changes. (0, 0, 0, 1) and (4, 4, 5, 5) have runs that start at 0, 2 and 3."""
    changes = np.zeros(len(codes[0]), bool)
    changes[:1] = True
    for own in codes:
        changes[1:] |= own[1:] != own[:-1]
    return np.flatnonzero(changes)


def lengths_of(vectors: Array) -> Array:
    """Along the first axis."""
    squares: Array = np.einsum("i...,i...->...", vectors, vectors)
    return np.sqrt(squares)


def orthonormal(functions: Array, values: Array) -> tuple[Array, Array]:
    """Independent functions (a first axis) made orthonormal in turn, and their values combined likewise."""
    basis, effects = functions.copy(), values.copy()
    for i, function in enumerate(basis):
        length = lengths_of(function)
        function /= length
        effects[i] /= length
        multiples = np.einsum("fjg,jg->fg", basis[i + 1 :], function)
        basis[i + 1 :] -= multiples[:, None] * function
        effects[i + 1 :] -= multiples * effects[i]
    return basis, effects


def lower_factors(matrices: Array) -> tuple[Array, Array]:
    """L with L·L' = matrix, and its inverse. They have NaN or infinity unless the matrix is positive definite."""
    lower, inverse = np.zeros((2, *matrices.shape))
    for j in range(len(matrices)):
        column = matrices[j:, j] - np.einsum("ikg,kg->ig", lower[j:, :j], lower[j, :j])
        lower[j:, j] = column / np.sqrt(column[0])
        inverse[j, :j] = -np.einsum("kg,kig->ig", lower[j, :j], inverse[:j, :j])
        inverse[j, j] = 1
        inverse[j] /= lower[j, j]
    return lower, inverse


def products_of(left: Array, right: Array) -> Array:
    return np.asarray(np.einsum("ijg,jkg->ikg", left, right))


def inverse_roots(matrices: Array) -> Array:
    """A^(-1/2), for symmetric A with eigenvalues from about 1e-4 to 1. It is NaN where one is smaller.

    This is the coupled iteration of Newton and Schulz, in which Y tends to A^(1/2) and Z to its inverse. On many small
    matrices it is several times as quick as LAPACK's eigenvalues, which take each in turn.
    """
    found, places = np.full(matrices.shape, np.nan), np.arange(matrices.shape[2])
    # The iteration converges from eigenvalues up to 3, so scaling them up brings the small ones nearer to 1.
    y, z, product = _SCALE * matrices, None, _SCALE * matrices
    for _ in range(_MOST_STEPS):
        step = product
        step *= -0.5
        np.einsum("iig->ig", step)[:] += 0.5  # (I - ZY) / 2
        unsettled = np.einsum("ijg,ijg->g", step, step) > _SETTLED**2
        np.einsum("iig->ig", step)[:] += 1
        z = step if z is None else products_of(step, z)
        if 2 * np.count_nonzero(unsettled) <= len(places):
            found[..., places] = np.where(unsettled, np.nan, z)
            own = np.flatnonzero(unsettled)
            if not len(own):
                break
            places, y, z, step = places[own], y.take(own, 2), z.take(own, 2), step.take(own, 2)
        y = products_of(y, step)
        product = products_of(z, y)
    return np.multiply(found, np.sqrt(_SCALE))


def triangles_of(columns: Array, weights: Array | None, groups: Array) -> Triangles:
    """The triangle of each run of rows that have the same group. `columns` has a row for each, and is overwritten."""
    starts = run_starts(groups)
    return Triangles(groups[starts], _gram_schmidt(columns, weights, starts)[0])


def _gram_schmidt(
    columns: Array, weights: Array | None, starts: Array, thresholds: Array | None = None
) -> tuple[Array, Array]:
    """Modified Gram-Schmidt, whose triangle is as accurate as Householder's. Its first step centres each group.

    A column whose residual is at most its threshold gets no row. The residuals' lengths are returned too.
    """
    width, sizes = len(columns), np.diff(starts, append=columns.shape[1])
    matrices, lengths = np.zeros((width, width, len(starts))), np.zeros((width, len(starts)))
    for j, column in enumerate(columns):
        if j == 1 and thresholds is None and len(column) >= _LONG_GROUPS * len(starts):
            rest = columns[1:] if weights is None else columns[1:] * np.sqrt(weights)
            for g, part in enumerate(np.split(rest, starts[1:], axis=1)):
                triangle = triangle_of(part.T)
                matrices[1 : 1 + len(triangle), 1:, g] = triangle
            break
        products = np.add.reduceat(columns[j:] * (column if weights is None else column * weights), starts, axis=1)
        lengths[j] = np.sqrt(products[0])
        kept = lengths[j] > (0 if thresholds is None else thresholds[j])
        matrices[j, j:] = products * (kept / nonzero(lengths[j]))
        multiples = np.repeat(products[1:] * (kept / nonzero(products[0])), sizes, axis=1)
        multiples *= column
        columns[j + 1 :] -= multiples
    return matrices, lengths


def _as_rows(matrices: Array) -> tuple[Array, Array]:
    """Triangles as columns whose rows come group by group, and where each triangle starts."""
    height, width, count = matrices.shape
    return matrices.transpose(1, 2, 0).reshape(width, -1).copy(), height * np.arange(count)


def merged(parts: Sequence[Triangles]) -> tuple[Triangles, int]:
    """One triangle for each group, from those of its parts; and how many there are."""
    groups = np.concatenate([part.groups for part in parts])
    order = np.argsort(groups, kind="stable")
    groups, matrices = groups[order], np.concatenate([part.matrices for part in parts], axis=2).take(order, axis=2)
    first = np.diff(groups, prepend=-1) != 0
    split = ~first | np.append(~first[1:], False)
    if split.any():
        rows = np.repeat(groups[split], len(matrices))
        matrices[:, :, first & split] = triangles_of(_as_rows(matrices[:, :, split])[0], None, rows).matrices
        groups, matrices = groups[first], matrices[:, :, first]
    return Triangles(groups, matrices), len(groups)


@dataclass(frozen=True, eq=False)
class Solutions:
    """What a `Solution` holds, for each member. An aliased column's place in `root` holds its null vector.

    Responses that share their rows share a `root` too, whose last axis has length 1. They need nothing but `coef`.
    """

    kept: Array  # (width, groups)
    lost: Array  # (width, groups)
    scales: Array  # (width, groups)
    root: Array  # (width, width, groups)
    coef: Array  # (width, groups)
    rss: Array
    triangles: Array  # (width + 1, width + 1, groups)
    thresholds: Array  # (width, groups)
    refined: Array  # Whether the solution is the one solver's, and so says more than the triangle does.

    @classmethod
    def shared(cls, solution: Solution) -> Solutions:
        root, none = _root_of(solution)[..., None], np.empty(0)
        kept, refined = np.any(root, axis=0), np.zeros(len(solution.rss), bool)
        return cls(kept, none, none, root, solution.coef, solution.rss, none, none, refined)

    @classmethod
    def of(cls, triangles: Array, thresholds: Array) -> Solutions:
        width, places = len(thresholds), np.arange(len(thresholds))
        matrices, lengths = triangles.copy(), np.abs(triangles[places, places])
        scales = lengths_of(matrices[:, :width])
        if len(weak := np.flatnonzero((lengths <= thresholds).any(axis=0))):
            columns, starts = _as_rows(matrices[:, :, weak])
            matrices[:, :, weak], found = _gram_schmidt(
                columns, None, starts, np.pad(thresholds[:, weak], ((0, 1), (0, 0)))
            )
            lengths[:, weak] = found[:width]
        kept = lengths > thresholds
        # With 1 on the diagonal of an aliased column's empty row, the inverse has that column's null vector there.
        diagonal, inverse = np.where(kept, matrices[places, places], 1.0), np.zeros((width, width, matrices.shape[2]))
        for i in reversed(range(width)):
            inverse[i, i + 1 :] = -np.einsum("kg,kjg->jg", matrices[i, i + 1 : width], inverse[i + 1 :, i + 1 :])
            inverse[i, i] = 1
            inverse[i] /= diagonal[i]
        coef = np.einsum("ijg,jg->ig", inverse, matrices[:width, width])
        lost, rss = np.where(kept, 0, lengths), matrices[width, width] ** 2
        return cls(kept, lost, scales, inverse, coef, rss, triangles, thresholds, np.zeros(len(rss), bool))

    def put(self, group: int, solution: Solution) -> None:
        """Replace one group's, while the stack is being made."""
        root, self.refined[group] = _root_of(solution), True
        self.kept[:, group], self.root[:, :, group] = False, np.eye(solution.width)
        self.kept[solution.kept, group] = True
        self.root[:, solution.kept, group], self.root[:, solution.dependent, group] = (
            root[:, root.any(axis=0)],
            solution.null_basis,
        )
        self.lost[:, group], self.coef[:, group], self.rss[group] = solution.lost, solution.coef[:, 0], solution.rss[0]

    def whiten(self, functions: Array) -> Array:
        """Each function as a row on each member's effects: (functions, effects, members)."""
        whitened: Array = np.tensordot(functions, self.root, 1)
        whitened *= self.kept
        return whitened

    def whiten_rows(self, columns: Array, members: Array) -> Array:
        """Q', from B'. Its rows come member by member."""
        starts = run_starts(members)
        root = self.root[..., members[starts]] * self.kept[:, members[starts]]
        if len(starts) == 1:
            return np.asarray(root[..., 0].T @ columns)
        sizes, basis = np.diff(starts, append=len(members)), np.zeros(columns.shape)
        for i, j in zip(*np.nonzero(np.any(root, axis=2)), strict=True):
            basis[j] += np.repeat(root[i, j], sizes) * columns[i]
        return basis

    def effects_of(self, weights: Array, sources: Array, shifts: Array) -> tuple[Array, Array]:
        """For combinations of [B y] that end with y: whether each is kept after those before it, and its effect.

        Each is the column `sources`, apart from shifts. `shifts` times the first column is added to y.
        """
        matrices = np.einsum("ijg,jk->ikg", self.triangles, weights)
        matrices[:, -1] += shifts * self.triangles[:, 0]
        thresholds = np.pad(self.thresholds[sources], ((0, 1), (0, 0)))
        columns, starts = _as_rows(matrices)
        found, lengths = _gram_schmidt(columns, None, starts, thresholds)
        return lengths[:-1] > thresholds[:-1], found[:-1, -1]

    def is_estimable(self, functions: Array, members: Array, rounding: Array | None = None) -> Array:
        """Each function (a row), in each of some members."""
        which, own = np.divmod(np.arange(len(functions) * len(members)), len(members))
        estimable = self.examine(functions[which], members[own], None if rounding is None else rounding[which])[1]
        return estimable.reshape(len(functions), len(members))

    def examine(self, functions: Array, groups: Array, rounding: Array | None = None) -> tuple[Array, Array]:
        """For each function, in its own group: its variance for σ = 1, and whether it is estimable."""
        variances, estimable = np.empty(len(groups)), np.empty(len(groups), bool)
        step = _SLAB // (functions.shape[1] ** 2 + 1) + 1
        for own in (slice(start, start + step) for start in range(0, len(groups), step)):
            bounds = None if rounding is None else rounding[own]
            variances[own], estimable[own] = self._examined(functions[own], groups[own], bounds)
        return variances, estimable

    def _examined(self, functions: Array, groups: Array, rounding: Array | None) -> tuple[Array, Array]:
        """The tolerance is that of `Solution.mismatch`."""
        root, kept, scales = self.root[:, :, groups], self.kept[:, groups], self.scales[:, groups]
        found = np.einsum("fi,ijf->jf", functions, root)
        variances = (found**2 * kept).sum(axis=0)
        if kept.all():
            return variances, np.ones(len(groups), bool)
        null_lengths = np.sqrt(np.einsum("ijf,ijf,if->jf", root, root, scales**2))
        noise = LOST_MARGIN * self.lost[:, groups] + NULL_ROUNDING * null_lengths
        sensitivities = np.sqrt(np.einsum("ijf,ijf,jf->if", root, root, kept))
        involved = np.einsum(
            "if,ijf->jf", (functions.T / nonzero(scales)) ** 2, np.abs(root) > sensitivities[:, None] * noise
        )
        tolerance = ANGLE * np.sqrt(involved) * null_lengths + np.sqrt(variances) * noise
        if rounding is not None:
            tolerance += np.einsum("fi,ijf->jf", rounding, np.abs(root))
        return variances, (kept | (np.abs(found) <= tolerance)).all(axis=0)


def _root_of(solution: Solution) -> Array:
    """Each coefficient as a function of all the effects, with the block's first."""
    levels = len(solution.reciprocals)
    effects = np.eye(levels + solution.root.shape[1])
    return solution.unwhiten(Whitened(effects[:, levels:], effects[:, :levels] if levels else None))
