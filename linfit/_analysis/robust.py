"""Covariances that do not assume a constant variance, or independence within clusters."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from linfit._analysis.by_row import residual_weights, whitening
from linfit._analysis.influence import leverages
from linfit._design.recipe import ByRow, by_row
from linfit._design.rows import Rows
from linfit._design.sample import add_each
from linfit._design.values import Factor, Numbers, missing_rows
from linfit._errors import DataError, LinfitError, check_choice
from linfit._fit import Fit, Sandwich
from linfit._fitting.fit import F
from linfit._formula.tree import Node
from linfit._linalg.arrays import Array, quiet

Kind = Literal["HC0", "HC1", "HC2", "HC3"]


def robust(fit: F, kind: Kind | None = None, *, cluster: Any = None) -> F:
    """The same fit with a sandwich covariance, which every test and interval on it then uses.

    Parameters
    ----------
    kind : {"HC0", "HC1", "HC2", "HC3"}
        By default HC3, or with clusters HC1, as in R's sandwich package. Clusters allow HC0 and HC1.
    cluster : str, array or Series, optional
        The cluster of each row. Tests then use t on one less than the number of clusters.

    Examples
    --------
    >>> lf.lm("y ~ x", plants).robust("HC0").se.round(4).tolist()
    [0.6928, 0.127]
    """
    kind = ("HC3" if cluster is None else "HC1") if kind is None else kind
    check_choice("kind", kind, ("HC0", "HC1", "HC2", "HC3") if cluster is None else ("HC0", "HC1"))
    if cluster is not None and not isinstance(cluster, str) and fit.sample.held is not None:
        cluster = _on_all_rows(fit.sample.held, cluster)
    return with_sandwich(fit, kind, None if cluster is None else by_row(cluster, "cluster", fit.sample.source))


def _on_all_rows(rows: Rows, cluster: Any) -> Any:
    """Clusters may also be given for only the rows that the fit used."""
    frame = rows.frame
    if frame.keep is None or frame.positions is not None or np.shape(cluster) != (rows.size,):
        return cluster
    if isinstance(cluster, pd.Series) and not cluster.index.equals(frame.index[frame.keep]):
        return cluster
    return np.asarray(cluster)[np.maximum(frame.keep.cumsum() - 1, 0)]


@quiet
def with_sandwich(fit: F, kind: str, cluster: ByRow | None) -> F:
    if not fit.df_residual:
        raise LinfitError("the fit has no residual degrees of freedom, so there are no residuals to build on")
    return replace(fit, sandwich=_heteroskedastic(fit, kind) if cluster is None else _clustered(fit, kind, cluster))


def _heteroskedastic(fit: Fit, kind: str) -> Sandwich:
    matrix, power = np.hstack([residual_weights(fit), whitening(fit)]), {"HC2": 0.5, "HC3": 1}.get(kind)

    def sums(rows: Rows) -> list[Array]:
        covariance, undefined = np.zeros((2, fit.rank, fit.rank))
        for block in rows.blocks(room=fit.rank):
            product = block.times(matrix)
            residuals, scores = product[:, 0], product[:, 1:]
            if power:
                rest = 1 - leverages(scores)
                residuals = np.where(rest > 0, residuals / rest**power, 0)
                if not rest.all():
                    undefined += scores[rest == 0].T @ scores[rest == 0]
            scores *= residuals[:, None]
            covariance += scores.T @ scores
        return [covariance, undefined]

    covariance, undefined = fit.sample.reduce(sums, add_each)
    factor = fit.nobs / fit.df_residual if kind == "HC1" else 1
    return Sandwich(kind, factor * covariance, undefined if undefined.any() else None)


@dataclass(frozen=True)
class _Scores:
    """The sum of residual × row in each cluster."""

    clusters: "pd.Index[Any]"
    sums: Array  # A column for each cluster.

    def __add__(self, other: "_Scores") -> "_Scores":
        clusters = self.clusters.union(other.clusters, sort=False)
        sums = np.zeros((len(self.sums), len(clusters)))
        for part in self, other:
            sums[:, clusters.get_indexer(part.clusters)] += part.sums
        return _Scores(clusters, sums)


def _clustered(fit: Fit, kind: str, cluster: ByRow) -> Sandwich:
    weights, header = residual_weights(fit), fit.sample.source.header

    def scores(rows: Rows) -> _Scores:
        frame, value = rows.frame, rows.frame.value(cluster)
        if isinstance(value, Numbers) and value.values.ndim > 1:
            raise DataError("cluster must be one column")
        used = np.ones(frame.size, bool) if frame.keep is None else frame.keep
        used = used if frame.weights is None else used & (frame.weights > 0)
        if (missing := missing_rows(value) & used).any():
            raise DataError(f"the cluster is missing in {frame.first_row(missing)}, which the fit uses")
        codes = np.zeros(frame.size, np.intp)
        codes[used], seen = pd.factorize((value.codes if isinstance(value, Factor) else value.values)[used])
        sums = np.zeros((rows.width, max(len(seen), 1)))
        for span, block in rows.spans_and_blocks():
            block.add_rows_to(sums, span.of(codes), block.times(weights)[:, 0])
        return _Scores(pd.Index(value.levels[seen] if isinstance(value, Factor) else seen), sums[:, : len(seen)])

    also = [name for name in cluster.names if name in header] if isinstance(cluster, Node) else []
    found = fit.sample.reduce(scores, also=also)
    count, whitened = len(found.clusters), whitening(fit).T @ found.sums
    if count < 2:
        raise DataError("there is only one cluster, and at least two are needed")
    factor = count / (count - 1) * ((fit.nobs - 1) / fit.df_residual if kind == "HC1" else 1)
    return Sandwich(kind, factor * (whitened @ whitened.T), None, cluster, count)
