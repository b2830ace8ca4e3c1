"""One fit, as users hold it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from typing import Concatenate

from linfit._analysis.report.summary import fit_sections
from linfit._analysis.selection import stepwise, update as updating
from linfit._display.markup import as_html
from linfit._display.text import plain
from linfit._fit import Fit, Model
from linfit._inference.covariances import robust as sandwiches
from linfit._models.analyses import Analyses
from linfit._models.binding import Bound


def refitting[**P](function: Callable[Concatenate[Fit, P], Fit]) -> Callable[Concatenate[Bound, P], LinearModel]:
    """A method whose result is another fit."""

    @wraps(function)
    def bound(self: Bound, /, *args: P.args, **kwargs: P.kwargs) -> LinearModel:
        return LinearModel(function(self._record(function.__name__), *args, **kwargs))

    return bound


class OneModel(Model, Analyses):
    update = refitting(updating.update)
    step = refitting(stepwise.step)
    robust = refitting(sandwiches.robust)


@dataclass(frozen=True, eq=False, repr=False)
class LinearModel(OneModel):
    """A fitted linear model, as `lm` returns it. It never changes: `update`, `step` and `robust` return new ones.

    Examples
    --------
    >>> lf.lm("y ~ x", df)
    <BLANKLINE>
    Call:
    lm(formula = y ~ x)
    <BLANKLINE>
    Coefficients:
    (Intercept)            x
          1.067        1.497
    <BLANKLINE>
    """

    _fit: Fit

    def _record(self, name: str) -> Fit:
        return self._fit

    def __repr__(self) -> str:
        return plain(fit_sections(self._fit))

    def _repr_html_(self) -> str:
        return as_html(fit_sections(self._fit, upright=True))
