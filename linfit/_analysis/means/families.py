"""Tests and intervals for one family of contrasts, adjusted for its size."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, get_args

import numpy as np
import scipy

from linfit._analysis.means.functions import cleaned, scaled
from linfit._analysis.means.marginal import Means
from linfit._errors import LinfitError, check_between, check_choice
from linfit._inference.cells import check_cells
from linfit._inference.distributions import LargestT, dunnett, tukey
from linfit._inference.estimates import Estimates, f_tail, independent_rows, infer
from linfit._inference.multiplicity import adjusted_p_values
from linfit._linalg.arrays import EPS, WIDE, Array, Matrix, as_dense, column_norms, divide

Adjust = Literal["tukey", "dunnett", "holm", "bonferroni", "sidak", "fdr", "scheffe", "none", "mvt", "BH"]
Alternative = Literal["two-sided", "greater", "less"]
_SYNONYMS = {"mvt": "dunnett", "bh": "fdr"}
_MOST_CORRELATED = 1000


class Tested(NamedTuple):
    estimate: Array
    errors: Array
    df: Array
    lower: Array
    upper: Array
    t: Array
    p: Array


@dataclass(frozen=True)
class Procedure:
    adjust: Any
    alternative: Alternative
    level: float
    replaced: str | None = None  # The adjustment that was asked for, if it does not apply.

    @classmethod
    def of(cls, adjust: Any, alternative: Alternative, level: float) -> "Procedure":
        check_choice("alternative", alternative, get_args(Alternative))
        check_between("level", level)
        if isinstance(adjust, str):
            adjust = adjust.lower().translate(str.maketrans("éšá", "esa"))
            adjust = _SYNONYMS.get(adjust, adjust)
        check_choice("adjust", adjust, get_args(Adjust)[:-2])
        if alternative != "two-sided" and adjust in ("tukey", "scheffe"):
            return cls("sidak", alternative, level, adjust)
        return cls(adjust, alternative, level)

    @property
    def sides(self) -> int:
        return 2 if self.alternative == "two-sided" else 1

    @property
    def interval_adjust(self) -> str:
        """Stepwise procedures have no intervals of their own."""
        return "bonferroni" if self.adjust in ("holm", "fdr") else str(self.adjust)

    @property
    def interval_text(self) -> str:
        adjusted = "" if self.adjust == "none" else f" ({self.interval_adjust.capitalize()})"
        return f"{100 * self.level:g}% {'one-sided ' * (self.sides == 1)}interval{adjusted}"

    @property
    def test_notes(self) -> list[str]:
        notes = [] if self.adjust == "none" else [f"P value adjustment: {self.adjust} method"]
        if self.replaced:
            notes[0] += f", since the {self.replaced} method is two-sided"
        return notes + [f"P values are {'right' if self.alternative == 'greater' else 'left'}-tailed"] * (
            self.sides == 1
        )

    @property
    def notes(self) -> list[str]:
        adjusted = "" if self.adjust == "none" else f", adjusted by the {self.interval_adjust} method"
        return [f"Confidence level used: {self.level:g}{adjusted}", *self.test_notes]

    def test(self, means: Means, rows: Array, weights: Matrix) -> Tested:
        """The contrasts `weights` among some rows of the means."""
        functions, rounding = _combined(weights, means.functions[rows])
        found = infer(means.fit, functions, scaled(rounding, means.amplification))
        values, errors, df = found.values + weights @ means.offsets[rows], found.errors, found.df
        t = divide(values, errors)
        extreme = np.abs(t) if self.sides == 2 else t if self.alternative == "greater" else -t
        p = self.sides * scipy.special.stdtr(df, -extreme)
        known, alpha, critical = ~np.isnan(p), 1 - self.level, np.full(len(p), np.nan)
        count = int(np.count_nonzero(known))
        if self.adjust == "scheffe":
            rank = max(_rank(functions), 1)
            p, critical = f_tail(t**2 / rank, rank, df), np.sqrt(rank * scipy.special.fdtri(rank, df, self.level))
        elif self.adjust in ("tukey", "dunnett") and count > 1:
            involved = int(np.count_nonzero(abs(weights).T @ known))
            largest = tukey(involved) if self.adjust == "tukey" else self._dunnett(found.take(np.flatnonzero(known)))
            p[known], critical[known] = largest.tail(extreme[known], df[known]), largest.critical(alpha, df[known])
        else:
            if self.adjust != "none" and count > 1:
                p = adjusted_p_values(p, self.adjust)
                alpha = -np.expm1(np.log1p(-alpha) / count) if self.adjust == "sidak" else alpha / count
            distinct, which = np.unique(df, return_inverse=True)
            critical = -scipy.special.stdtrit(distinct, alpha / self.sides)[which]
        margins = np.where(errors == 0, 0, critical * errors)
        unbounded = margins * 0 + np.inf
        lower = values - (unbounded if self.alternative == "less" else margins)
        return Tested(
            values, errors, df, lower, values + (unbounded if self.alternative == "greater" else margins), t, p
        )

    def _dunnett(self, found: Estimates) -> LargestT:
        if len(found) > _MOST_CORRELATED:
            raise LinfitError(f"Dunnett's adjustment is limited to {_MOST_CORRELATED:,} contrasts. Use adjust='holm'.")
        # A perfect fit leaves no covariance, but its design still has a correlation.
        covariance = found.covariance if found.errors.all() else found.whitened.products(found.whitened)
        errors = np.sqrt(covariance.diagonal())
        return dunnett(covariance / np.outer(errors, errors), self.sides)


def _combined(weights: Matrix, means: Matrix) -> tuple[Matrix, Matrix]:
    """weights · means, and its rounding."""
    if means.shape[1] > WIDE and not np.abs(weights @ np.ones(means.shape[0])).any():
        # What all the means share cancels. For means of a small factor, that is the whole of a large one.
        differs = abs(means - means[np.zeros(means.shape[0], int)]).sum(axis=0) > 0
        means = scipy.sparse.csr_array(means * differs)
        means.eliminate_zeros()
        weights = scipy.sparse.csr_array(weights)
    elif not isinstance(means, np.ndarray):
        weights = scipy.sparse.csr_array(weights)
    return cleaned(weights @ means, 16 * EPS * (abs(weights) @ abs(means)))


def _rank(functions: Matrix) -> int:
    used = functions[:, np.flatnonzero(column_norms(functions))]
    check_cells(used.shape[0] * used.shape[1])
    return len(independent_rows(as_dense(used)))
