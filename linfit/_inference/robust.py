"""Covariances that do not assume a constant variance, or independence within clusters."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from linfit._data.values import Factor, Numbers
from linfit._design.coded_rows import CodedRows
from linfit._errors import DataError, LinfitError, check_choice
from linfit._fit import Fit, Sandwich
from linfit._fitting.reduce import by_best_route
from linfit._formula.tree import Node
from linfit._inference.leverage import leverages
from linfit._inference.row_values import residual_weights, whitening
from linfit._linalg.arrays import Array, quiet
from linfit._linalg.block import Block
from linfit._variables.spec import RowArgument, row_argument

Kind = Literal["HC0", "HC1", "HC2", "HC3"]


def robust(fit: Fit, kind: Kind | None = None, *, cluster: Any = None) -> Fit:
    """The same fit with a sandwich covariance, which every test and interval on it then uses.

    Parameters
    ----------
    kind : {"HC0", "HC1", "HC2", "HC3"}
        By default HC3, or with clusters HC1, as in R's sandwich package. Clusters allow HC0 and HC1.
    cluster : str, array or Series, optional
        The cluster of each row. Tests then use t on one less than the number of clusters.

    Examples
    --------
    >>> lf.lm("y ~ x", df).robust("HC0").se.round(4).tolist()
    [0.6928, 0.127]
    """
    kind = ("HC3" if cluster is None else "HC1") if kind is None else kind
    check_choice("kind", kind, ("HC0", "HC1", "HC2", "HC3") if cluster is None else ("HC0", "HC1"))
    if cluster is not None and not isinstance(cluster, str) and fit.rows.held is not None:
        cluster = _on_all_rows(fit.rows.held, cluster)
    return with_sandwich(fit, kind, None if cluster is None else row_argument(cluster, "cluster", fit.rows.source))


def _on_all_rows(rows: CodedRows, cluster: Any) -> Any:
    """Clusters may also be given for only the rows that the fit used."""
    frame = rows.frame
    if frame.keep is None or frame.positions is not None or np.shape(cluster) != (rows.size,):
        return cluster
    if isinstance(cluster, pd.Series) and not cluster.index.equals(frame.index[frame.keep]):
        return cluster
    return np.asarray(cluster)[np.maximum(frame.keep.cumsum() - 1, 0)]


@quiet
def with_sandwich(fit: Fit, kind: str, cluster: RowArgument | None) -> Fit:
    if not fit.df_residual:
        raise LinfitError("the fit has no residual degrees of freedom, so there are no residuals to build on")
    return replace(fit, sandwich=_heteroskedastic(fit, kind) if cluster is None else _clustered(fit, kind, cluster))


@dataclass(frozen=True)
class _Scaled:
    """Rows, each times a factor that its block gives."""

    rows: CodedRows
    factors: Callable[[Block], Array]

    @property
    def width(self) -> int:
        return self.rows.width

    def blocks(self, *, expand: bool = False, room: int = 0) -> Iterator[Block]:
        return (block.scaled(self.factors(block)) for block in self.rows.blocks(expand=expand, room=room))


def _heteroskedastic(fit: Fit, kind: str) -> Sandwich:
    """The middle of the sandwich is the cross-products of rows times residuals, so it too comes from a triangle."""
    weights, whiten = residual_weights(fit) / (fit.sigma or 1), whitening(fit)
    leverage, power = leverages(fit), {"HC2": 0.5, "HC3": 1}.get(kind)

    def residuals(block: Block) -> Array:
        found = block.times(weights)[:, 0]
        return np.where((rest := 1 - leverage(block)) > 0, found / rest**power, 0) if power else found

    def exact_rows(rows: CodedRows) -> list[Array]:
        full = ((block, np.flatnonzero(leverage(block) == 1)) for block in rows.blocks())
        return [block.written_out(exact) @ whiten for block, exact in full if len(exact)]

    root = fit.sigma * by_best_route(fit.rows, lambda rows: _Scaled(rows, residuals)).matrix @ whiten
    exact = np.concatenate([root[:0], *(fit.rows.reduce(exact_rows) if power else [])])
    factor = fit.nobs / fit.df_residual if kind == "HC1" else 1
    return Sandwich(kind, factor * (root.T @ root), exact.T @ exact if len(exact) else None)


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


def _clustered(fit: Fit, kind: str, cluster: RowArgument) -> Sandwich:
    weights, header = residual_weights(fit), fit.rows.source.header

    def scores(rows: CodedRows) -> _Scores:
        frame, value = rows.frame, rows.frame.value(cluster)
        if isinstance(value, Numbers) and value.values.ndim > 1:
            raise DataError("cluster must be one column")
        found = value if isinstance(value, Factor) else Factor(*pd.factorize(value.values))
        used = frame.used
        codes = found.codes if used is None else found.codes[used]
        if codes.min(initial=0) < 0:
            missing = found.codes < 0 if used is None else (found.codes < 0) & used
            raise DataError(f"the cluster is missing in {frame.first_row(missing)}, which the fit uses")
        seen = np.zeros(len(found.levels) + 1, bool)
        seen[codes] = True
        # A row that has no cluster has no weight either, so it may go anywhere.
        position, sums = np.maximum(seen.cumsum() - 1, 0), np.zeros((rows.width + 1, max(seen.sum(), 1)))
        for span, block in rows.spans_and_blocks():
            block.scaled(block.times(weights)[:, 0]).add_rows_to(sums, position.take(span.of(found.codes)))
        return _Scores(pd.Index(found.levels[seen[:-1]]), sums[:-1, : seen.sum()])

    also = header.used_by(cluster) if isinstance(cluster, Node) else []
    found = fit.rows.reduce(scores, also=also)
    count, whitened = len(found.clusters), whitening(fit).T @ found.sums
    if count < 2:
        raise DataError("there is only one cluster, and at least two are needed")
    factor = count / (count - 1) * ((fit.nobs - 1) / fit.df_residual if kind == "HC1" else 1)
    return Sandwich(kind, factor * (whitened @ whitened.T), None, cluster, count)
