"""Many fits, as users hold them: one for each group, or for each response."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self, get_args

from linfit._analysis.anova.by_term import checked_type
from linfit._analysis.anova.multivariate import Test, compare_multivariate, manova
from linfit._analysis.anova.types import AnovaType
from linfit._analysis.means.predictors import Names
from linfit._analysis.selection.stepwise import step
from linfit._display.printable import Printable
from linfit._display.table import Table
from linfit._display.text import Section
from linfit._errors import LinfitError, check_choice
from linfit._fit import Fit
from linfit._inference.covariances.robust import Kind, read_request
from linfit._inference.multiplicity import Adjustment
from linfit._models.analyses import Analyses
from linfit._models.binding import Many
from linfit._models.linear import LinearModel
from linfit._stacks.anova import anova
from linfit._stacks.groups import GroupStack
from linfit._stacks.mapping import ByKey
from linfit._stacks.printing import stack_sections
from linfit._stacks.refitting import updated
from linfit._stacks.responses import stack_responses
from linfit._stacks.sandwiches import with_robust
from linfit._stacks.stack import Stack


@dataclass(frozen=True, repr=False, eq=False)
class StackedModel(Printable, Analyses, Many):
    _stack: Stack

    def _record(self, name: str) -> Stack:
        return self._stack

    def __len__(self) -> int:
        return len(self._stack)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._stack.keys)

    def __contains__(self, key: Any) -> bool:
        return self._stack.place_of(key) is not None

    def __getitem__(self, key: Any) -> LinearModel:
        return LinearModel(self._stack.fit(self._stack.checked_place(key)))

    def keys(self) -> list[Any]:
        """The groups or responses that have a fit of their own, so that `dict(fits)` has them all.

        Examples
        --------
        >>> lf.lm("y ~ x", df, by="h").keys()
        ['u', 'v']
        """
        return list(self._stack.keys[self._stack.answering].tolist())

    def items(self) -> Iterator[tuple[Any, LinearModel]]:
        """Each of those, with its own fit. That is quicker than `fits[key]` for each. One that has no fit is left out.

        Examples
        --------
        >>> {key: fit.nobs for key, fit in lf.lm("y ~ x", df, by="h").items()}
        {'u': 4, 'v': 6}
        """
        places = self._stack.answering
        pairs = zip(self._stack.keys[places], self._stack.members(places), strict=True)
        return ((key, LinearModel(fit)) for key, fit in pairs if isinstance(fit, Fit))

    def robust(
        self,
        kind: Kind | None = None,
        *,
        cluster: Any = None,
        lags: int | None = None,
        time: Any = None,
        unit: Any = None,
    ) -> Self:
        """The same fits, each with a robust covariance from its own rows. The arguments are as for one fit.

        Examples
        --------
        >>> lf.lm("y ~ x", df, by="h").robust("HC1").se.shape
        (2, 2)
        """
        return type(self)(with_robust(self._stack, read_request(self._stack.template, kind, cluster, lags, time, unit)))

    def update(
        self,
        formula: str | None = None,
        *,
        data: Any = ...,
        weights: Any = ...,
        subset: Any = ...,
        offset: Any = ...,
        contrasts: Any = ...,
        env: Any = ...,
    ) -> Any:
        """Fit all again with some arguments changed, as one fit's `update` does.

        Examples
        --------
        >>> lf.lm("cbind(y, z) ~ x", df).update(". ~ . + g").formula
        'cbind(y, z) ~ x + g'
        """
        by_row = {"weights": weights, "subset": subset, "offset": offset}
        return wrapped(updated(self._stack, formula, data=data, contrasts=contrasts, env=env, **by_row))

    def step(self, *args: Any, **kwargs: Any) -> ByKey[LinearModel]:
        """Each fit's own `step`, by key.

        Examples
        --------
        >>> lf.lm("cbind(y, z) ~ x + h", df).step()["y"].formula
        'y ~ x'
        """
        return ByKey(self._stack, lambda fit: LinearModel(step(fit, *args, **kwargs)))

    def _sections(self, brief: bool = False) -> Sequence[Section]:
        return stack_sections(self._stack, brief)


class GroupedModel(StackedModel):
    """The fits of `lm(..., by=)`, in the sorted order of the groups. `fits[key]` is one group's own LinearModel.

    It has a LinearModel's analyses, stacked by key. Each group learns its own transforms. What stacks the groups has
    the levels and the baseline of them all, so a coefficient is NaN in a group that cannot estimate it, as when the
    baseline level is absent there.

    Examples
    --------
    >>> fits = lf.lm("y ~ x", df, by="h")
    >>> fits.coef.index.tolist(), fits["u"].nobs
    (['u', 'v'], 4)
    """


class MultivariateModel(StackedModel):
    """The fit of `cbind(y1, y2, ...) ~ ...`, or of a matrix. `fit["y1"]` is the LinearModel of one response.

    It has a LinearModel's analyses, stacked by response. All responses use the same rows, unless `na_action="each"`.

    Examples
    --------
    >>> fit = lf.lm("cbind(y, z) ~ x", df)
    >>> fit.coef.shape, fit["z"].formula
    ((2, 2), 'z ~ x')
    """

    @property
    def responses(self) -> list[str]:
        """The names of the responses."""
        return list(self._stack.design.responses)

    def anova(  # type: ignore[override]
        self,
        *bigger: MultivariateModel,
        test: Test | Literal["F"] | None = None,
        type: AnovaType = 1,
        by: Names | None = None,
        adjust: Adjustment = "none",
    ) -> Table:
        """The multivariate analysis of variance, or the comparison of nested fits.

        Parameters
        ----------
        test : {"Pillai", "Wilks", "Hotelling-Lawley", "Roy", "F"}
            "F" gives each response's own table instead, one under another. The default is "Pillai"; or "F" with `by`,
            `adjust`, a robust covariance or `na_action="each"`, which the multivariate tests do not allow.
        type, by
            As for one fit.
        adjust : {"none", "fdr", "holm", "bonferroni", "sidak"}
            Add `p_adjusted`, with each term's tests across the responses as one family.

        Examples
        --------
        >>> lf.lm("cbind(y, z) ~ x", df).anova(test="Wilks").columns.tolist()
        ['Df', 'Wilks', 'approx F', 'num Df', 'den Df', 'Pr(>F)']
        """
        check_choice("test", test, (None, *get_args(Test), "F"))
        if not all(isinstance(other, MultivariateModel) for other in bigger):
            raise LinfitError("the fits have different responses")
        stacks = [model._stack for model in (self, *bigger)]
        is_joint = by is None and adjust == "none" and all(own.shares_rows and own.request is None for own in stacks)
        if test == "F" or (test is None and not is_joint):
            return anova(self._stack, *bigger, type=type, by=by, adjust=adjust)
        if not is_joint:
            raise LinfitError(
                "a multivariate test needs classical errors and the same rows for all responses, and takes no by or "
                "adjust. Use test='F'."
            )
        checked_type(type, by, bool(bigger))
        if not bigger:
            return manova(self._stack.template, test or "Pillai", type)
        singles = [list(map(own.fit, range(len(own)))) for own in stacks]
        return compare_multivariate([own.template for own in stacks], singles, test or "Pillai")


def wrapped(found: Fit | Stack) -> LinearModel | Any:
    if isinstance(found, Fit):
        return LinearModel(found) if len(found.solution.rss) == 1 else MultivariateModel(stack_responses(found))
    return GroupedModel(found) if isinstance(found, GroupStack) else MultivariateModel(found)
