"""`robust`: reading the user's request, and handing it to the covariance that it names."""

from dataclasses import replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from linfit._errors import LinfitError, check_choice, check_count
from linfit._fit import Fit
from linfit._formula.groupings import group_terms
from linfit._formula.syntax import parse_formula
from linfit._formula.tree import Name, Node
from linfit._inference.covariances.by_row import heteroskedastic, newey_west
from linfit._inference.covariances.clustered import clustered
from linfit._inference.covariances.sandwich import Request, Sandwich
from linfit._linalg.arrays import quiet
from linfit._variables.spec import RowArgument, row_argument

Kind = Literal["HC0", "HC1", "HC2", "HC3", "CR2", "CR3", "HAC"]
_MOST_WAYS = 4


def robust(
    fit: Fit, kind: Kind | None = None, *, cluster: Any = None, lags: int | None = None, time: Any = None
) -> Fit:
    """The same fit with a sandwich covariance, which every test and interval on it then uses.

    Parameters
    ----------
    kind : {"HC0", "HC1", "HC2", "HC3", "CR2", "CR3", "HAC"}
        By default HC3, or with clusters HC1, as in R's sandwich package. Clusters allow HC0, HC1, CR2 and CR3.
        HAC is Newey and West's, for a time series.
    cluster : str, list, array, Series or DataFrame, optional
        The cluster of each row. "a + b", "~a + b" or a list clusters in several ways, and "a:b" or "a^b" by
        combination. Tests use t on one less than the fewest clusters or, with CR2, on Satterthwaite's df.
    lags : int, optional
        For HAC; by default the whole part of 4·(n/100)^(2/9).
    time : str, array or Series, optional
        For HAC, what puts the rows in order; by default they are in order.

    Examples
    --------
    >>> lf.lm("y ~ x", df).robust("HC0").se.round(4).tolist()
    [0.6928, 0.127]
    """
    kind = ("HC3" if cluster is None else "HC1") if kind is None else kind
    if cluster is None and kind in ("CR2", "CR3"):
        raise LinfitError(f"{kind} needs cluster=. Without clusters, it is HC{kind[-1]}.")
    check_choice("kind", kind, ("HC0", "HC1", "HC2", "HC3", "HAC") if cluster is None else ("HC0", "HC1", "CR2", "CR3"))
    if kind != "HAC" and (lags is not None or time is not None):
        raise LinfitError("lags and time only apply to kind='HAC'")
    if lags is not None:
        check_count("lags", lags, 0)
        lags = int(lags)  # numpy's whole numbers wrap around.
    ways = () if cluster is None else _ways(fit, cluster)
    if len(ways) > (1 if kind in ("CR2", "CR3") else _MOST_WAYS):
        raise LinfitError(f"CR2 and CR3 cluster in one way, and HC0 and HC1 in at most {_MOST_WAYS}, not {len(ways)}")
    return _with_sandwich(fit, Request(kind, ways, lags, None if time is None else _argument(fit, time, "time")))


def _ways(fit: Fit, given: Any) -> tuple[tuple[RowArgument, ...], ...]:
    header = fit.rows.source.header
    if isinstance(given, str):
        if given in header:
            return ((Name.of(given),),)
        left, right = parse_formula(given)
        if left is not None:
            raise left.error("clusters have no left side", "Write '~ a + b', or 'a + b'.")
        terms = group_terms(right)
        keys = [{node.key for node in term} for term in terms]
        # Clusters that lie within those of another way add nothing to it.
        return tuple(term for term, own in zip(terms, keys, strict=True) if not any(other < own for other in keys))
    if isinstance(given, pd.DataFrame) and len(given.columns):
        return tuple((_argument(fit, column, "cluster"),) for _, column in given.items())
    listed = isinstance(given, list | tuple) and len(given)
    # A list is each row's cluster if it is as long as that, and otherwise several ways.
    if listed and (np.ndim(given[0]) or (len(given) < fit.nobs and all(isinstance(part, str) for part in given))):
        return tuple(way for part in given for way in _ways(fit, part))
    return ((_argument(fit, given, "cluster"),),)


def _argument(fit: Fit, given: Any, what: str) -> RowArgument:
    """Values may also be given for only the rows that the fit used. The other rows then have none."""
    held = fit.rows.held
    if held is not None and held.frame.keep is not None and held.frame.positions is None:
        frame = held.frame
        in_order = not isinstance(given, pd.Series) or given.index.equals(frame.index[held.frame.keep])
        if np.shape(given) == (held.size,) and held.size < frame.size and in_order:
            values = pd.Series(given).convert_dtypes().set_axis(np.flatnonzero(held.frame.keep))
            given = values.reindex(range(frame.size)).array
    return row_argument(given, what, fit.rows.source)


@quiet
def _with_sandwich(fit: Fit, request: Request) -> Fit:
    if not fit.df_residual:
        raise LinfitError("the fit has no residual degrees of freedom, so there are no residuals to build on")
    estimator = clustered if request.clusters else newey_west if request.kind == "HAC" else heteroskedastic
    arguments = [*(given for way in request.clusters for given in way), request.time]
    names = tuple(fit.rows.source.header.used_by(*(given for given in arguments if isinstance(given, Node))))
    return replace(fit, robust=estimator(fit, request), rows=replace(fit.rows, also=names))


def with_covariance_of(old: Fit, new: Fit, same_rows: bool) -> Fit:
    """A refit, with the kind of covariance that the old fit has."""
    if not isinstance(old.robust, Sandwich) or (request := old.robust.request) is None:
        return new
    arguments = [
        *(given for way in request.clusters for given in way),
        *([] if request.time is None else [request.time]),
    ]
    if not same_rows and not all(isinstance(given, Node) for given in arguments):
        raise LinfitError("the clusters or times were given as values, which other data lacks. Update before robust().")
    return _with_sandwich(new, request)
