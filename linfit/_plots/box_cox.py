"""The Box–Cox profile."""

from typing import Any

import numpy as np

from linfit._analysis.diagnostics.box_cox import Profile
from linfit._linalg.arrays import quiet
from linfit._plots.canvas import ACCENT, FAINT, INK, axes_for, literal


@quiet
def plot_profile(
    profile: Profile, estimate: float, interval: tuple[float, float], level: float, response: str, ax: Any
) -> Any:
    """It shows the interval and as much again on either side, but no less than a quarter."""
    low, high = np.clip(interval, -profile.reach, profile.reach)
    margin = max(high - low, 0.25)
    powers = np.linspace(max(low - margin, -profile.reach), min(high + margin, profile.reach), 201)
    powers = np.union1d(powers, [low, estimate, high])
    figure, (axis,) = axes_for(ax)
    axis.plot(powers, profile(powers), color=INK)
    axis.axvspan(low, high, color=INK, alpha=0.1, linewidth=0)
    axis.axvline(estimate, color=ACCENT, linewidth=1)
    for limit in [limit for limit in interval if np.isfinite(limit)][:1]:
        axis.axhline(profile.at(limit), color=FAINT, linestyle=":", linewidth=1)
    axis.set(xlabel=literal(f"Power λ of {response}"), ylabel="Log-likelihood", xlim=(powers[0], powers[-1]))
    axis.set_title(f"λ = {estimate:.3g}, with {100 * level:g}% interval {interval[0]:.3g} to {interval[1]:.3g}")
    return figure
