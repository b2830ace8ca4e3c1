"""The Box-Cox power of a response, with its plot."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import scipy

from linfit._analysis.diagnostics.box_cox import Profile, likeliest_power
from linfit._display import numbers
from linfit._display.printable import Printable
from linfit._display.text import Column, Grid, Note, Section
from linfit._errors import check_between
from linfit._fit import Fit
from linfit._linalg.arrays import quiet
from linfit._plots.box_cox import plot_profile


@dataclass(frozen=True, eq=False, repr=False)
class BoxCox(Printable):
    """The likeliest power of a response.

    Attributes
    ----------
    estimate : float
        0 stands for the logarithm, and 1 for no change.
    interval : tuple of float
        By the likelihood ratio. An end that lies past all the powers that were tried is infinite.
    level : float

    Examples
    --------
    >>> low, high = lf.lm("y ~ x", df).boxcox().interval
    >>> low < 1 < high
    True
    """

    estimate: float
    interval: tuple[float, float]
    level: float
    _response: str = field(kw_only=True)
    _profile: Profile = field(kw_only=True)

    def plot(self, *, ax: Any = None) -> Any:
        """Draw the log-likelihood of each power, with the interval, and return the matplotlib figure.

        Examples
        --------
        >>> lf.lm("y ~ x", df).boxcox().plot().axes[0].get_ylabel()
        'Log-likelihood'
        """
        return plot_profile(self._profile, self.estimate, self.interval, self.level, self._response, ax)

    @quiet
    def _sections(self, brief: bool = False) -> Sequence[Section]:
        profile, (low, high) = self._profile, self.interval
        headers = ["Estimate", *(f"{50 * (1 + side * self.level):.10g} %" for side in (-1, 1))]
        texts = numbers.readable([self.estimate, low, high])
        grid = Grid([], [Column(header, [text]) for header, text in zip(headers, texts, strict=True)])
        notes = []
        for power, meaning in (0, "the logarithm"), (1, "no change"):
            if power <= profile.reach:
                ratio = 2 * (profile.at(self.estimate) - profile.at(power))
                p = numbers.p_values([float(scipy.special.chdtrc(1, max(ratio, 0)))], 3)[0]
                notes.append(
                    f"Power {power}, {meaning}: p {'< ' + p[1:] if '<' in p else '= ' + p} by the likelihood ratio."
                )
        if math.isinf(high - low):
            notes.append(f"Only powers from {-profile.reach:.3g} to {profile.reach:.3g} were tried.")
        if abs(self.estimate) > 0.9999 * profile.reach:
            notes.append("The likelihood is still rising at the end of that range, so the estimate is only a bound.")
        if profile.of_offset.any():
            notes.append("The offset is taken to be on the scale of the transformed response.")
        return [f"Box-Cox power of {self._response}\n", grid, "", *map(Note, notes)]


@quiet
def boxcox(fit: Fit, *, level: float = 0.95) -> BoxCox:
    """The power λ for which (y^λ − 1) / λ best follows this model, by maximum likelihood. y must be positive.

    Parameters
    ----------
    level : float
        The level of the interval.

    Examples
    --------
    >>> round(lf.lm("y ~ x", df).boxcox().estimate, 2)
    0.57
    """
    check_between("level", level)
    profile, estimate, interval = likeliest_power(fit, level)
    return BoxCox(estimate, interval, level, _response=fit.response_text, _profile=profile)
