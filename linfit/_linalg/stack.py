"""Many small least-squares problems at once: triangles and solutions, with a last axis for the group."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from linfit._linalg.arrays import EPS, Array, nonzero, triangle_of
from linfit._linalg.solution import ANGLE, Solution
from linfit._linalg.whitened import Whitened

# With this many rows a group, LAPACK on each is quicker than array operations on all.
_LONG_GROUPS = 512


class Triangles(NamedTuple):
    groups: Array
    matrices: Array  # (width, width, groups)


def by_group(codes: Array, count: int) -> Array:
    """A stable order by code, within stretches of rows that stay in the cache if the groups are few.

    numpy sorts 16 bits in linear time, so take the low ones first, and then the high.
    """
    if len(codes) > (stretch := max(1 << 16, 2048 * count)):
        starts = range(0, len(codes), stretch)
        return np.concatenate([start + by_group(codes[start : start + stretch], count) for start in starts])
    order = np.argsort(codes.astype(np.uint16), kind="stable")
    return order if count <= 1 << 16 else order[np.argsort((codes >> 16).astype(np.uint16)[order], kind="stable")]


def triangles_of(columns: Array, weights: Array | None, groups: Array) -> Triangles:
    """The triangle of each run of rows that have the same group. `columns` has a row for each, and is overwritten."""
    starts = np.flatnonzero(np.diff(groups, prepend=-1))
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
    width, _, count = matrices.shape
    return matrices.transpose(1, 2, 0).reshape(width, -1).copy(), width * np.arange(count)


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
    """What a `Solution` holds, for each group. An aliased column's place in `root` holds its null vector."""

    kept: Array  # (width, groups)
    lost: Array  # (width, groups)
    scales: Array  # (width, groups)
    root: Array  # (width, width, groups)
    coef: Array  # (width, groups)
    rss: Array

    @classmethod
    def of(cls, matrices: Array, thresholds: Array) -> Solutions:
        width, places = len(thresholds), np.arange(len(thresholds))
        matrices, lengths = matrices.copy(), np.abs(matrices[places, places])
        scales = np.sqrt(np.einsum("ijg,ijg->jg", matrices[:, :width], matrices[:, :width]))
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
        return cls(kept, np.where(kept, 0, lengths), scales, inverse, coef, matrices[width, width] ** 2)

    def put(self, group: int, solution: Solution) -> None:
        """Replace one group's, while the stack is being made."""
        effects = np.eye(len(solution.effects))
        block = effects[:, : len(solution.reciprocals)] if solution.has_block else None
        root = solution.unwhiten(Whitened(effects[:, len(solution.reciprocals) :], block))
        self.kept[:, group], self.root[:, :, group] = False, np.eye(solution.width)
        self.kept[solution.kept, group] = True
        self.root[:, solution.kept, group], self.root[:, solution.dependent, group] = (
            root[:, root.any(axis=0)],
            solution.null_basis,
        )
        self.lost[:, group], self.coef[:, group], self.rss[group] = solution.lost, solution.coef[:, 0], solution.rss[0]

    def variances(self, functions: Array) -> Array:
        """Of each function in each group, for σ = 1."""
        whitened = np.tensordot(functions, self.root, 1)
        return np.asarray(np.einsum("fjg,fjg,jg->fg", whitened, whitened, self.kept))

    def examine(self, functions: Array, groups: Array, rounding: Array | None = None) -> tuple[Array, Array]:
        """For each function, in its own group: its variance for σ = 1, and whether it is estimable.

        The tolerance is that of `Solution.mismatch`.
        """
        root, kept, scales = self.root[:, :, groups], self.kept[:, groups], self.scales[:, groups]
        found = np.einsum("fi,ijf->jf", functions, root)
        variances = (found**2 * kept).sum(axis=0)
        if kept.all():
            return variances, np.ones(len(groups), bool)
        null_lengths = np.sqrt(np.einsum("ijf,ijf,if->jf", root, root, scales**2))
        noise = 4 * self.lost[:, groups] + 256 * EPS * null_lengths
        sensitivities = np.sqrt(np.einsum("ijf,ijf,jf->if", root, root, kept))
        involved = np.einsum(
            "if,ijf->jf", (functions.T / nonzero(scales)) ** 2, np.abs(root) > sensitivities[:, None] * noise
        )
        tolerance = ANGLE * np.sqrt(involved) * null_lengths + np.sqrt(variances) * noise
        if rounding is not None:
            tolerance += np.einsum("fi,ijf->jf", rounding, np.abs(root))
        return variances, (kept | (np.abs(found) <= tolerance)).all(axis=0)
