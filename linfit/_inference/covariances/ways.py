"""One way of clustering a fit's rows. Each pass over them is made once, when it is first needed."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from linfit._design.groups import Groups
from linfit._errors import DataError
from linfit._fit import Fit
from linfit._inference.covariances.absorbed import Nesting, slopes_on_one
from linfit._inference.covariances.cluster_sums import ClusterSums, cluster_sums
from linfit._inference.covariances.one_cluster import resting_on_one
from linfit._inference.leverage import dense_squares
from linfit._inference.row_values import FittedBlock
from linfit._linalg.arrays import Array
from linfit._linalg.scores import Scores
from linfit._linalg.whitened import Whitened
from linfit._variables.spec import RowArgument


def groups_of(fit: Fit, arguments: tuple[RowArgument, ...]) -> Groups:
    return Groups.of(arguments, fit.rows.source, fit.design.spec, fit.design.learned)


@dataclass(frozen=True, eq=False)
class Way:
    fit: Fit
    clusters: Groups
    with_leverages: bool = False  # With absorbed factors, they are found in any case.

    @cached_property
    def sums(self) -> ClusterSums:
        """Of the scores."""
        lengths, absorbed = dense_squares(self.fit), self.fit.design.absorption is not None
        # Beside a constant, a cluster that has weight has leverage too.
        leverages = absorbed or self.with_leverages
        weights = not (leverages and self.fit.design.spans_constant and not self.fit.solution.has_block)

        def tally(part: FittedBlock) -> tuple[Array, list[Array]]:
            sizes = ([np.ones(len(part))] if weights else []) + ([lengths(part.block)] if leverages else [])
            return part.residuals, sizes if part.weights is None else [own * part.weights for own in sizes]

        sums = cluster_sums(self.fit, self.clusters, tally, weights + leverages)
        if len(sums) < 2:
            raise DataError(f"there is only one cluster of {self.clusters.label}, and at least two are needed")
        return sums

    @property
    def sizes(self) -> Array:
        """Each cluster's leverage or, where that could be zero in spite of its rows, its weight."""
        return np.asarray(self.sums.others[0])

    @property
    def leverages(self) -> Array:
        """In the solution's dense effects."""
        return np.asarray(self.sums.others[-1])

    @cached_property
    def scores(self) -> Scores:
        return Scores.of(self.sums.whitened(self.fit))

    @cached_property
    def nesting(self) -> Nesting:
        return Nesting.of(self.fit, self.clusters)

    @cached_property
    def undefined(self) -> list[Whitened]:
        """Orthonormal directions that rest on one cluster."""
        if self.fit.design.absorption is None:
            return resting_on_one(self.fit, self.clusters, self.scores)
        return slopes_on_one(self.fit, self.clusters, self.leverages, self.nesting)


def undefined_in(*ways: Way) -> Scores | None:
    """What rests on one cluster of any of the ways, as a sandwich holds it."""
    parts = [part for way in ways for part in way.undefined]
    return Scores.of(parts) if parts else None
