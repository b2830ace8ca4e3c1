"""`robust`: reading the user's request, and handing it to the covariance that it names."""

from dataclasses import replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from linfit._errors import LinfitError, check_choice, check_count
from linfit._fit import Fit
from linfit._formula.groupings import group_terms
from linfit._formula.syntax import parse_formula
from linfit._formula.tree import Chain, Name
from linfit._inference.covariances.by_row import heteroskedastic
from linfit._inference.covariances.clustered import clustered
from linfit._inference.covariances.sandwich import Request
from linfit._inference.covariances.serial import serial
from linfit._inference.covariances.welch import welch
from linfit._linalg.arrays import quiet
from linfit._variables.spec import RowArgument, row_argument

Kind = Literal["HC0", "HC1", "HC2", "HC3", "CR2", "CR3", "HAC", "DK", "Welch"]
_WITH_CLUSTERS = "HC0", "HC1", "CR2", "CR3"
_WITHOUT_CLUSTERS = "HC0", "HC1", "HC2", "HC3", "HAC", "DK", "Welch"
_ESTIMATORS = {"HAC": serial, "DK": serial, "Welch": welch}
_MOST_WAYS = 4


def robust(
    fit: Fit,
    kind: Kind | None = None,
    *,
    cluster: Any = None,
    lags: int | None = None,
    time: Any = None,
    unit: Any = None,
) -> Fit:
    """The same fit with a sandwich covariance, which every test and interval on it then uses.

    Parameters
    ----------
    kind : {"HC0", "HC1", "HC2", "HC3", "CR2", "CR3", "HAC", "DK", "Welch"}
        By default HC3. With clusters it is CR2, or HC1 if every coefficient has many; they also allow HC0 and CR3.
        HAC is for errors that are correlated in time, and DK (Driscoll and Kraay's) across a panel's units as well.
        Welch gives each cell of a model of factors its own variance.
    cluster : str, list, array, Series or DataFrame, optional
        The cluster of each row. "a + b", "~a + b" or a list clusters in several ways, and "a:b" or "a^b" by
        combination. With no `kind`, no variance in several ways is below that of one alone.
    lags : int, optional
        For HAC and DK, Newey and West's weights on so many lags. Without it they use cosines.
    time : str, array or Series, optional
        For HAC, what puts the rows in order; by default they are in order. In a panel, the period of each row.
    unit : str, array or Series, optional
        For HAC on a panel, the unit of each row. Errors are then correlated only within units.

    Examples
    --------
    >>> lf.lm("y ~ x", df).robust("HC0").se.round(4).tolist()
    [0.6928, 0.127]
    """
    return with_sandwich(fit, read_request(fit, kind, cluster, lags, time, unit))


def read_request(fit: Fit, kind: Kind | None, cluster: Any, lags: int | None, time: Any, unit: Any) -> Request:
    if cluster is None and kind in ("CR2", "CR3"):
        raise LinfitError(f"{kind} needs cluster=. Without clusters, it is HC{kind[-1]}.")
    if kind is not None:
        check_choice("kind", kind, _WITHOUT_CLUSTERS if cluster is None else _WITH_CLUSTERS)
    if kind not in ("HAC", "DK") and not (lags is None and time is None and unit is None):
        raise LinfitError("lags, time and unit only apply to kind='HAC' or 'DK'")
    if lags is not None:
        check_count("lags", lags, 0)
        lags = int(lags)  # numpy's whole numbers wrap around.
    ways = () if cluster is None else _ways(fit, cluster, "cluster")
    if len(ways) > (1 if kind in ("CR2", "CR3") else _MOST_WAYS):
        raise LinfitError(f"CR2 and CR3 cluster in one way, and HC0 and HC1 in at most {_MOST_WAYS}, not {len(ways)}")
    units = () if unit is None else _ways(fit, unit, "unit")
    if len(units) > 1:
        raise LinfitError("unit must be one grouping of the rows. For the combinations of two columns, write 'a:b'.")
    return Request(kind, ways, lags, None if time is None else _time(fit, time), *units)


def _time(fit: Fit, given: Any) -> RowArgument:
    time = _argument(fit, given, "time")
    # fixest names a panel as ~ unit + time. Their sum would pass for a period.
    if isinstance(time, Chain) and time.operators == ("+",) and all(isinstance(own, Name) for own in time.children):
        raise time.error("time must be one column", "Give a panel's unit as unit=, or put a sum inside I().")
    return time


def _ways(fit: Fit, given: Any, what: str) -> tuple[tuple[RowArgument, ...], ...]:
    header = fit.rows.source.header
    if isinstance(given, str):
        if given in header:
            return ((Name.of(given),),)
        left, right = parse_formula(given)
        if left is not None:
            raise left.error(f"{what}s have no left side", "Write '~ a + b', or 'a + b'.")
        terms = group_terms(right)
        keys = [{node.key for node in term} for term in terms]
        # Clusters that lie within those of another way add nothing to it.
        return tuple(term for term, own in zip(terms, keys, strict=True) if not any(other < own for other in keys))
    if isinstance(given, pd.DataFrame) and len(given.columns):
        return tuple((_argument(fit, column, what),) for _, column in given.items())
    listed = isinstance(given, list | tuple) and len(given)
    # A list is each row's cluster if it is as long as that, and otherwise several ways.
    if listed and (np.ndim(given[0]) or (len(given) < fit.nobs and all(isinstance(part, str) for part in given))):
        return tuple(way for part in given for way in _ways(fit, part, what))
    return ((_argument(fit, given, what),),)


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
def with_sandwich(fit: Fit, request: Request) -> Fit:
    if not fit.df_residual:
        raise LinfitError("the fit has no residual degrees of freedom, so there are no residuals to build on")
    estimator = clustered if request.clusters else _ESTIMATORS.get(str(request.kind), heteroskedastic)
    names = tuple(fit.rows.source.header.used_by(*request.expressions))
    sandwich = estimator(fit, request).asked_by(request)
    return replace(fit, own_covariance=sandwich, rows=replace(fit.rows, also=names))


def request_for_refit(request: Request, same_rows: bool) -> Request:
    if not same_rows and len(request.expressions) < len(request.arguments):
        raise LinfitError("the clusters or times were given as values, which other data lacks. Update before robust().")
    return request
