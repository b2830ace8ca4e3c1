"""Tests and intervals for one family of contrasts, adjusted for its size."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, get_args

import numpy as np
import scipy

from linfit._analysis.means.functions import PRODUCT_ROUNDING, SUM_ROUNDING, assembled, cleaned, scaled
from linfit._analysis.means.marginal import MarginalMeans
from linfit._errors import LinfitError, check_between, check_choice
from linfit._inference.cells import check_cells
from linfit._inference.distributions import LargestT, dunnett, tukey
from linfit._inference.estimates import Estimates, f_tail, independent_rows, infer
from linfit._inference.multiplicity import adjusted_p_values
from linfit._linalg.arrays import WIDE, Array, Matrix, as_dense, column_norms, divide

Adjust = Literal["tukey", "dunnett", "holm", "bonferroni", "sidak", "fdr", "scheffe", "none", "mvt", "BH"]
Alternative = Literal["two-sided", "greater", "less"]
_SYNONYMS = {"mvt": "dunnett", "bh": "fdr"}
_MOST_CORRELATED = 1000


class Family(NamedTuple):
    """Contrasts among some rows of the means."""

    rows: Array
    weights: Matrix


class Tested(NamedTuple):
    estimate: Array
    errors: Array
    df: Array
    lower: Array
    upper: Array
    t: Array
    p: Array
    procedure: Procedure  # As it was carried out.
    estimates: Estimates


@dataclass(frozen=True)
class Procedure:
    adjust: Any
    alternative: Alternative
    level: float
    replaced: str | None = None  # The adjustment that was asked for, if it does not apply.
    needless: bool = False  # Whether one was asked for, but no family had more than one test.

    @classmethod
    def of(cls, adjust: Any, alternative: Alternative, level: float) -> Procedure:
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
        if self.needless:
            notes.append("Nothing was adjusted, since no family of comparisons has more than one test.")
        if self.replaced:
            notes[0] += f", since the {self.replaced} method is two-sided"
        return notes + [f"P values are {'right' if self.alternative == 'greater' else 'left'}-tailed"] * (
            self.sides == 1
        )

    @property
    def notes(self) -> list[str]:
        adjusted = "" if self.adjust == "none" else f", adjusted by the {self.interval_adjust} method"
        return [f"Confidence level used: {self.level:g}{adjusted}", *self.test_notes]

    def test(self, means: MarginalMeans, families: Sequence[Family]) -> Tested:
        """All the families' contrasts are estimated at once, and then adjusted family by family."""
        weights = _side_by_side(families, len(means.offsets))
        functions, rounding = _combined(weights, means.functions)
        found = infer(means.fit, functions, scaled(rounding, means.amplification))
        values, errors = found.values + weights @ means.offsets, found.errors
        t = divide(values, errors)
        extreme = np.abs(t) if self.sides == 2 else t if self.alternative == "greater" else -t
        p, critical, any_adjusted = self._adjusted(families, functions, found, extreme)
        margins = critical * errors
        unbounded = margins * 0 + np.inf  # It is NaN where they are.
        lower = values - (unbounded if self.alternative == "less" else margins)
        upper = values + (unbounded if self.alternative == "greater" else margins)
        idle = self.adjust != "none" and not any_adjusted
        done = replace(self, adjust="none", replaced=None, needless=True) if idle else self
        return Tested(values, errors, found.df, lower, upper, t, p, done, found)

    def _adjusted(
        self, families: Sequence[Family], functions: Matrix, found: Estimates, t: Array
    ) -> tuple[Array, Array, bool]:
        """The p-values, the critical values of t, and whether any of them is adjusted.

        A family's size is the number of its tests that can be made.
        """
        df, alpha = found.df, 1 - self.level
        p = self.sides * scipy.special.stdtr(df, -t)
        alphas, ranks, ranges = np.full(len(t), alpha), np.ones(len(t)), np.zeros(len(t), int)
        joint: list[tuple[Array, LargestT]] = []
        stop, largest_family = 0, 0
        for family in families if self.adjust != "none" else ():
            own = np.arange(stop, stop := stop + family.weights.shape[0])
            tested = ~np.isnan(p[own])
            known = own[tested]
            largest_family = max(largest_family, len(known))
            if self.adjust == "scheffe":
                ranks[own] = max(_rank(functions[own]), 1)
            elif len(known) < 2:
                continue
            elif self.adjust == "tukey":
                ranges[known] = np.count_nonzero(abs(family.weights).T @ tested)
            elif self.adjust == "dunnett":
                joint.append((known, self._dunnett(found.take(known))))
            else:
                p[own] = adjusted_p_values(p[own], self.adjust)
                alphas[own] = -np.expm1(np.log1p(-alpha) / len(known)) if self.adjust == "sidak" else alpha / len(known)
        if self.adjust == "scheffe":
            critical = np.sqrt(ranks * scipy.special.fdtri(ranks, df, self.level))
            return f_tail(t**2 / ranks, ranks, df), critical, bool((ranks > 1).any())
        # A quantile is slow, and few of them differ.
        distinct, which = np.unique([df, alphas], axis=1, return_inverse=True) if len(t) > 64 else ((df, alphas), None)
        critical = -scipy.special.stdtrit(distinct[0], distinct[1] / self.sides)[which].ravel()
        joint += [(np.flatnonzero(ranges == count), tukey(count)) for count in set(ranges.tolist()) - {0}]
        for known, largest in joint:
            p[known], critical[known] = largest.tail(t[known], df[known]), largest.critical(alpha, df[known])
        return p, critical, largest_family > 1

    def _dunnett(self, found: Estimates) -> LargestT:
        if len(found) > _MOST_CORRELATED:
            raise LinfitError(f"Dunnett's adjustment is limited to {_MOST_CORRELATED:,} contrasts. Use adjust='holm'.")
        # A perfect fit leaves no covariance, but its design still has a correlation.
        covariance = found.covariance if found.errors.all() else found.whitened.products(found.whitened)
        errors = np.sqrt(covariance.diagonal())
        return dunnett(covariance / np.outer(errors, errors), self.sides)


def _side_by_side(families: Sequence[Family], count: int) -> Matrix:
    """The families' weights, on all `count` means."""
    if len(families) == 1 and len(families[0].rows) == count:
        return families[0].weights
    rows, columns, values, start = [], [], [], 0
    for family in families:
        row, column = family.weights.nonzero()
        rows.append(start + row)
        columns.append(family.rows[column])
        values.append(family.weights[row, column])
        start += family.weights.shape[0]
    entries = np.concatenate(rows), np.concatenate(columns), np.concatenate(values)
    return assembled(*entries, start, None, count)


def _combined(weights: Matrix, means: Matrix) -> tuple[Matrix, Matrix]:
    """weights · means, and its rounding."""
    if means.shape[1] > WIDE and sum_to_zero(weights, SUM_ROUNDING):
        # What all the means share cancels. For means of a small factor, that is the whole of a large one.
        differs = abs(means - means[np.zeros(means.shape[0], int)]).sum(axis=0) > 0
        means = scipy.sparse.csr_array(means * differs)
        means.eliminate_zeros()
        weights = scipy.sparse.csr_array(weights)
    elif not isinstance(means, np.ndarray):
        weights = scipy.sparse.csr_array(weights)
    return cleaned(weights @ means, PRODUCT_ROUNDING * (abs(weights) @ abs(means)))


def sum_to_zero(weights: Matrix, tolerance: float) -> bool:
    ones = np.ones(weights.shape[1])
    return bool((np.abs(weights @ ones) <= tolerance * (abs(weights) @ ones)).all())


def _rank(functions: Matrix) -> int:
    used = functions[:, np.flatnonzero(column_norms(functions))]
    check_cells(used.shape[0] * used.shape[1])
    return len(independent_rows(as_dense(used)))
