"""Whether a subject's contrasts are uncorrelated and equally variable, as the F tests of repeated measures assume."""

import math
from typing import NamedTuple

import numpy as np
import scipy

from linfit._analysis.strata.balance import Repeated, repeated_measures, require_complete, unnamed_factors
from linfit._analysis.strata.trial import Stratum, Trial
from linfit._errors import LinfitError
from linfit._linalg.arrays import Array, divide

# An eigenvalue under this share of the largest is zero but for rounding.
_SINGULAR = 1e-13


class Sphericity(NamedTuple):
    mauchly: float  # NaN if the contrasts' covariance is singular.
    p_value: float
    greenhouse_geisser: float
    huynh_feldt: float  # It may exceed 1.
    exact: bool  # Whether the treatments take the same degrees of freedom from each contrast.

    def epsilon(self, correction: str) -> float:
        """What the degrees of freedom are multiplied by. Residuals that are all zero need no correction."""
        return float(np.fmin(self.greenhouse_geisser if correction == "GG" else self.huynh_feldt, 1))


def checked_measures(trial: Trial, what: str) -> list[Repeated]:
    """The strata of repeated measures, once it is certain that they hold every test within subjects."""
    measures, units = repeated_measures(trial), trial.units
    require_complete(trial, measures, what)
    measures = [repeated for repeated in measures if is_whole(trial, repeated)]
    if units and (unnamed := unnamed_factors(trial)) and all(repeated.named for repeated in measures):
        crossing = "*".join(units.nodes[key].label for key in units.ordered(unnamed))
        raise LinfitError(
            f"{what} needs an error term for each effect within subjects, but the stratum Within pools them. For "
            f"repeated measures, name those factors too, as in Error({trial.errors.labels[-1]}/({crossing}))."
        )
    if not measures:
        raise LinfitError(
            f"{what} is for repeated measures, and {trial.formula!r} has none. Name the subjects and the factors "
            "within them, as in 'y ~ group*time + Error(subject/time)'."
        )
    return measures


def is_whole(trial: Trial, repeated: Repeated) -> bool:
    """Whether a stratum with complete rows is every subject's contrasts, and nothing else."""
    assert trial.units is not None
    return repeated.stratum.fit.nobs == len(trial.units.by(repeated.subject)) * repeated.contrasts(trial.units)


def sphericities(trial: Trial, measures: list[Repeated]) -> dict[Stratum, Sphericity]:
    """For each stratum that tests something and has more than one contrast."""
    units, found = trial.units, {}
    for repeated in measures:
        assert units is not None
        stratum, count = repeated.stratum, repeated.contrasts(units)
        if count > 1 and stratum.gains and stratum.fit.df_residual:
            subjects, cells = units.by(repeated.subject), units.by(repeated.factors)
            places = subjects.codes * len(cells) + cells.codes
            table = np.bincount(places, trial.residuals(stratum)).reshape(len(subjects), len(cells))
            products = table.T @ table if len(subjects) >= len(cells) else table @ table.T
            # The residuals lie among the contrasts, so the other eigenvalues are zero.
            roots = np.append(np.zeros(count), np.linalg.eigvalsh(products))[-count:]
            every = {key for other in measures if other.subject == repeated.subject for key in other.factors}
            found[stratum] = _from_roots(roots, stratum.fit.df_residual / count, len(units.by(every)))
    return found


def _from_roots(roots: Array, df: float, measures: int) -> Sphericity:
    """From the eigenvalues of the contrasts' residual covariance, which has `df` degrees of freedom."""
    count = len(roots)
    effective = float(divide(roots.sum() ** 2, roots @ roots))
    # Huynh and Feldt's, with Lecoutre's correction for several groups. It has a pole where the two counts meet.
    unbiased = math.inf if effective >= df else ((df + 1) * effective - 2) / (df - effective)
    unbiased = unbiased if df > 1 else effective  # With one degree of freedom it is 0 / 0.
    singular = df < count or not roots[0] > _SINGULAR * roots[-1]
    log_w = math.nan if singular else float(np.log(roots / roots.mean()).sum())
    p_value = math.nan if singular else _mauchly_tail(log_w, count, df, measures)
    return Sphericity(math.exp(log_w), p_value, effective / count, unbiased / count, float(df).is_integer())


def _mauchly_tail(log_w: float, d: int, df: float, measures: int) -> float:
    """Box's series for W on d contrasts, to its second term.

    The textbook has 3d in that term's weight. R's answers agree with three times the number of `measures` on a subject
    in its place, which moves a p-value in its third or fourth digit. This follows R.
    """
    scale = df - (2 * d * d + d + 2) / (6 * d)
    weight = (d + 2) * (d - 1) * (d - 2) * (2 * d**3 + 6 * d * d + 3 * measures + 2) / (288 * (d * scale) ** 2)
    first, second = scipy.special.chdtrc(d * (d + 1) / 2 - 1 + np.array([0, 4]), np.maximum(-scale * log_w, 0))
    return float(np.minimum(first + weight * (second - first), 1))
