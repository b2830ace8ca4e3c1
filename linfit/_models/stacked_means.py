"""Each member's marginal means, one under another, with their comparisons."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial, wraps
from typing import Any, Concatenate, get_args

from linfit._analysis.means.lookup import LevelTable
from linfit._errors import LinfitError, NoSuchResult
from linfit._fit import Fit
from linfit._inference.multiplicity import Adjustment
from linfit._models.means import ComparisonTable, MeansTable
from linfit._stacks.mapping import each_member
from linfit._stacks.stack import Keyed, Stack, attempt
from linfit._stacks.tables import joined_table


class StackedMeans(MeansTable):
    """Comparisons are made, and adjusted, within each member."""

    _metadata = ["_style", "_by_value", "_keyed", "_members"]  # noqa: RUF012
    _keyed: Keyed
    _members: Sequence[MeansTable | LinfitError]

    def _each(self, analysis: Callable[[MeansTable], Any]) -> list[Any]:
        found = [own if isinstance(own, LinfitError) else attempt(partial(analysis, own)) for own in self._members]
        if all(isinstance(own, LinfitError) for own in found):
            raise next(error for error, own in zip(found, self._members, strict=True) if error is not own)
        return found

    def _require_same_levels(self) -> None:
        (first, one), *others = ((i, own) for i, own in enumerate(self._members) if isinstance(own, MeansTable))
        if (place := next((i for i, own in others if not own.index.equals(one.index)), None)) is not None:
            raise LinfitError(
                f"weights go by position, but {self._keyed.label(first)} and {self._keyed.label(place)} have different "
                "levels. Name the levels, as in contrast('b - a')."
            )

    @wraps(MeansTable.contrast)
    def contrast(self, method: Any = "trt.vs.ctrl", *, adjust: Any = None, **kwargs: Any) -> ComparisonTable:
        if _has_weights(method, kwargs.get("interaction")):
            self._require_same_levels()
        each, across = self._each(lambda own: own.contrast(method, adjust=adjust, **kwargs)), "none"
        raw = []
        # An adjustment that needs only p-values is also made across the members, as in their other tables.
        if (adjust := "fdr" if adjust == "BH" else adjust) in set(get_args(Adjustment)) - {"none"}:
            raw, across = self._each(lambda own: own.contrast(method, adjust="none", **kwargs)), adjust
        interval = next(own._interval for own in each if isinstance(own, ComparisonTable))
        return _joined(ComparisonTable, self._keyed, each, across, raw).carrying(_interval=interval)

    @wraps(MeansTable.cld)
    def cld(self, **kwargs: Any) -> MeansTable:
        return _stacked(self._keyed, self._each(lambda own: own.cld(**kwargs)))

    def plot(self, *, ax: Any = None) -> Any:  # type: ignore[override]
        raise NoSuchResult(f"plot is for one fit. Choose a {self._keyed.noun} first: fits[key].emmeans(...).plot")


def _has_weights(*methods: Any) -> bool:
    """Whether there are numbers anywhere in them, and not only names and text."""
    return any(
        _has_weights(*(own.values() if isinstance(own, Mapping) else own))
        if isinstance(own, Mapping | list | tuple)
        else not isinstance(own, str | bool | None)
        for own in methods
    )


def _joined[T: LevelTable](kind: type[T], keyed: Keyed, each: Sequence[Any], *adjustment: Any) -> T:
    by_value: dict[Any, dict[Any, str] | None] = {}
    for table in each:
        for name, levels in getattr(table, "_by_value", {}).items():
            by_value[name] = levels and (by_value.get(name) or {}) | levels
    return joined_table(kind, keyed, each, *adjustment).carrying(_by_value=by_value)


def _stacked(keyed: Keyed, each: Sequence[MeansTable | LinfitError]) -> StackedMeans:
    return _joined(StackedMeans, keyed, each).carrying(_keyed=keyed, _members=each)


def of_each[**P](means: Callable[Concatenate[Fit, P], MeansTable]) -> Callable[Concatenate[Stack, P], MeansTable]:
    @wraps(means)
    def many(stack: Stack, /, *args: P.args, **kwargs: P.kwargs) -> MeansTable:
        # A table holds no rows, and so only the stack's keys.
        return _stacked(Keyed(stack.keys, noun=stack.noun), each_member(stack, lambda fit: means(fit, *args, **kwargs)))

    return many
