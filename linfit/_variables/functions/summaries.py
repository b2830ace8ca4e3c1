"""Functions that use a statistic of a whole column."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from linfit._data.values import Numbers
from linfit._errors import LinfitError, check_choice
from linfit._linalg.arrays import Array
from linfit._variables.functions import arguments
from linfit._variables.learned import Site, digest_of
from linfit._variables.moments import Moments


def _if_complete(site: Site, moments: Moments, na_rm: Any, value: Any) -> Any:
    advice = "the column has missing values, so this is missing and no rows are left. Add na.rm=TRUE."
    return site.provided((moments.missing == 0) | arguments.flag(na_rm, "na.rm"), value, advice)


def _statistic(of: Callable[[Moments], Any], skip_missing: bool = False) -> Callable[..., Any]:
    def statistic(site: Site, x: Any, *, na_rm: Any = skip_missing) -> Any:
        moments = site.moments(arguments.column(x))
        return _if_complete(site, moments, na_rm, site.by_row(of(moments)))

    return statistic


def quantile(site: Site, x: Any, probs: Any = (0, 0.25, 0.5, 0.75, 1), na_rm: Any = False) -> Array:
    values, probabilities = arguments.column(x), arguments.constant(probs, "probs")
    if not ((probabilities >= 0) & (probabilities <= 1)).all():
        raise LinfitError("probs must be between 0 and 1")
    found = site.quantiles(lambda: values[~np.isnan(values)], probabilities, "Write the number itself.")
    return np.asarray(_if_complete(site, site.moments(values), na_rm, found))


def scale(site: Site, x: Any, center: Any = True, scale: Any = True) -> Numbers:
    if not isinstance(x, Numbers):
        arguments.column(x)
    scaled = x.columns.astype(float)
    for j, values in enumerate(scaled):
        moments = site.moments(values, f"moments {j}")
        origin = (moments.mean if center else 0.0) if isinstance(center, bool) else _single(center, "center")
        # R's scale is the root mean square about the centre, wherever that is.
        squares = moments.squares + moments.count * (moments.mean - origin) ** 2
        spread = np.sqrt(squares / np.maximum(moments.count - 1, 1)) if scale is True else 1.0
        values -= site.by_row(origin)
        values /= site.by_row(spread) if isinstance(scale, bool) else _single(scale, "scale")
    return Numbers(scaled.reshape(x.values.shape), names=x.names)


def deviation(site: Site, a: Any, *, ddof: Any = 0) -> Any:
    """numpy's, which divides by n."""
    moments = site.moments(arguments.column(a))
    return site.by_row(np.sqrt(np.divide(moments.squares, moments.count - arguments.whole(ddof, "ddof", 0))))


def standardize(site: Site, x: Any, center: Any = True, rescale: Any = True, ddof: Any = 0) -> Numbers:
    """patsy's."""
    spread, values = deviation(site, x, ddof=ddof), arguments.column(x)
    origin = site.by_row(site.moments(values).mean) if arguments.flag(center, "center") else 0.0
    return Numbers((values - origin) / (spread if arguments.flag(rescale, "rescale") else 1.0))


def rank(site: Site, x: Any, na_last: Any = None, ties_method: Any = "average") -> Numbers:
    values = arguments.column(x)
    check_choice("ties.method", ties_method, ("average", "first", "min", "max"))
    check_choice("na.last", na_last, (None, "keep"))
    site.own_rows_only("rank", digest_of(values))
    if na_last is None and np.isnan(values).any():
        raise LinfitError("the column has missing values, which R would rank last. Add na.last='keep' to drop them.")
    return Numbers(pd.Series(values).rank(method=ties_method).to_numpy())


def _single(given: Any, what: str) -> float:
    value = arguments.constant(given, what)
    if value.size != 1:
        raise LinfitError(f"{what} must be TRUE, FALSE or one number")
    return float(value.item())


# Each gives a constant.
STATISTICS: dict[str, Callable[..., Any]] = {
    "mean": _statistic(lambda moments: moments.mean),
    "np.mean": _statistic(lambda moments: moments.mean, skip_missing=True),
    "np.std": deviation,
    "sd": _statistic(lambda moments: moments.variance**0.5),
    "var": _statistic(lambda moments: moments.variance),
    "min": _statistic(lambda moments: moments.low),
    "max": _statistic(lambda moments: moments.high),
    "sum": _statistic(lambda moments: moments.mean * moments.count),
    "median": lambda site, x, na_rm=False: quantile(site, x, 0.5, na_rm),
    "quantile": quantile,
}
FUNCTIONS: dict[str, Callable[..., Any]] = {
    **STATISTICS,
    "standardize": standardize,
    "rank": rank,
    "scale": scale,
    "center": lambda site, x: scale(site, x, scale=False),
}
