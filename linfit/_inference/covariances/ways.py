"""One way of clustering a fit's rows. Each pass over them is made once, when it is first needed."""

from dataclasses import dataclass

import numpy as np

from linfit._caching import cached_property
from linfit._design.groups import Groups
from linfit._errors import DataError
from linfit._fit import Fit
from linfit._inference.covariances.absorbed import Nesting, slopes_on_one
from linfit._inference.covariances.cluster_sums import ClusterSums, cluster_sums
from linfit._inference.covariances.effective import Effective
from linfit._inference.covariances.one_cluster import resting_on_one
from linfit._inference.row_values import FittedBlock
from linfit._linalg.arrays import Array, row_squares
from linfit._linalg.scores import Scores
from linfit._linalg.whitened import Whitened
from linfit._variables.spec import RowArgument


def groups_of(fit: Fit, arguments: tuple[RowArgument, ...]) -> Groups:
    return Groups.of(arguments, fit.rows.source, fit.design.spec, fit.design.learned)


@dataclass(frozen=True, eq=False)
class Way:
    fit: Fit
    clusters: Groups
    with_shares: bool = False  # Whether the effective numbers of clusters will be wanted.

    def _tally(self, part: FittedBlock) -> tuple[Array, list[Array]]:
        """The residuals; and the weights or, with absorbed factors, the leverages in the solution's own columns."""
        absorbed = self.fit.design.absorption is not None
        sizes = row_squares(part.block.times(self.fit.solution.root)) if absorbed else np.ones(len(part))
        return part.residuals, [sizes if part.weights is None else sizes * part.weights]

    @cached_property
    def sums(self) -> ClusterSums:
        sums = cluster_sums(self.fit, self.clusters, self._tally, 1, self.with_shares)
        if len(sums) < 2:
            raise DataError(f"there is only one cluster of {self.clusters.label}, and at least two are needed")
        return sums

    @cached_property
    def scores(self) -> Scores:
        return Scores.of(self.sums.whitened(self.fit))

    @cached_property
    def effective(self) -> Effective:
        assert self.sums.shares is not None
        return Effective.of(self.fit.solution, self.sums.shares.total)

    @cached_property
    def nesting(self) -> Nesting:
        return Nesting.of(self.fit, self.clusters)

    @cached_property
    def undefined(self) -> list[Whitened]:
        """Orthonormal directions that rest on one cluster."""
        if self.fit.design.absorption is None:
            return resting_on_one(self.fit, self.clusters, self.scores)
        return slopes_on_one(self.fit, self.clusters, self.sums.others[0], self.nesting)
