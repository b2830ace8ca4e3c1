"""Variance components by moments, and the pooled errors that follow from them.

The rows' covariance is V = Σ σ²·ZZ', over the error terms' indicators Z; the last stratum's Z is the identity. Each
stratum's residual mean square is set equal to its expectation, so any variance is a combination of mean squares.

Lost rows bring the later strata's treatments into the earlier, where they use up residuals. There the mean square is
the error term's after all the treatments (Henderson's third method), which gives those degrees of freedom back.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy

from linfit._analysis.strata.combination import disagreements
from linfit._analysis.strata.error_terms import UnitTerm
from linfit._analysis.strata.traces import Traces
from linfit._analysis.strata.trial import Trial
from linfit._analysis.strata.weighted import DRAWS, OfSums
from linfit._display.styles import Style
from linfit._display.table import Table
from linfit._errors import listed
from linfit._frames import text_index
from linfit._linalg.arrays import Array, inverse_of, nonzero, quiet, row_forms, row_squares
from linfit._linalg.covariance import Reference
from linfit._linalg.whitened import Whitened

# Box's df take a stratum's own component at this upper confidence limit. With the estimate itself, a mean square that
# is low by chance also gets too many df, and three very unequal pots for each of three treatments reject 12%.
_UPPER_LIMIT = 0.999
_POOLED = "Errors are pooled within each stratum, which assumes that its comparisons are all equally variable."


@dataclass(frozen=True, eq=False)
class OverStrata(OfSums):
    """The covariance Σ mean square · part, over the strata."""

    parts: Array
    mean_squares: Array  # NaN for a stratum with no residuals.
    strata_df: Array

    def _multiples(self, functions: Whitened) -> Array:
        """How many times each stratum's mean square (a row) counts in each function's variance."""
        found = np.array([row_forms(functions.dense, part) for part in self.parts])
        return np.where(np.abs(found) > DRAWS * found.sum(axis=0), found, 0.0)

    @quiet
    def _combined(self, multiples: Array) -> tuple[Array, Array]:
        """The variances, and Satterthwaite's degrees of freedom.

        A mean square can count negatively, as the last does in a Latin square's grand mean. So a variance is at least
        what the least of its mean squares would give alone, and has at least the fewest of their degrees of freedom,
        as in Box's test. With no negative multiple, both always hold.

        A least one that is low by chance must not set the variance on its own. So that floor moves towards those that
        count negatively, by their share: 3·A - 2·B is at least A/3 + 2·B/3, if A is the less.
        """
        drawn, squares, df = multiples != 0, self.mean_squares[:, None], self.strata_df[:, None]
        shares = np.where(drawn, multiples * squares, 0.0)
        least = np.where(drawn, squares, np.nanmax(squares, initial=0)).min(axis=0)
        pull = np.where(multiples < 0, multiples * (least - squares), 0.0).sum(axis=0)
        floor = least + pull / nonzero(multiples.clip(0).sum(axis=0))
        variances = np.maximum(shares.sum(axis=0), multiples.sum(axis=0) * floor)
        mixed = 1 / ((shares / variances) ** 2 / np.where(drawn, df, 1)).sum(axis=0)
        fewest = np.where(drawn, df, df.max()).min(axis=0)
        found = np.where(drawn.sum(axis=0) > 1, np.fmax(mixed, fewest), fewest)
        return variances, np.where(np.isnan(variances), np.nan, found)

    def variances(self, functions: Whitened) -> Array:
        return self._combined(self._multiples(functions))[0]

    def df(self, functions: Whitened) -> Array:
        return self._combined(self._multiples(functions))[1]

    def total_df(self, functions: Whitened) -> float:
        return float(self._combined(self._multiples(functions).sum(axis=1, keepdims=True))[1][0])

    def reference(self, functions: Whitened) -> Reference:
        """The F that has the statistic's mean (Fai and Cornelius, 1996). Within one balanced stratum, it is exact.

        An axis with d degrees of freedom has a t² of mean d / (d - 2). With at most 2 there is no mean, so the
        fewest degrees of freedom stand for all.
        """
        df = self.df(functions.mixed(self.turn(functions)))
        return Reference(1.0, float(df.min() if df.min() <= 2 else 2 + 1 / np.mean(1 / (df - 2))))


class Residuals(NamedTuple):
    """A sum of squares y'My, for M = P + Σ sign·bb' over the rows b of `basis`, and a stratum's projection P."""

    squares: float
    df: int
    basis: Array | None = None  # None where the errors are spherical, so that M is not needed.
    signs: Array = np.empty(0)


def _residuals(trial: Trial, s: int) -> Residuals:
    fit, strata = trial.strata[s].fit, trial.strata[s:]
    if len(strata) == 1 or (trial.is_balanced and fit.df_residual):
        return Residuals(fit.rss, fit.df_residual)
    basis, extra = trial.basis(strata[0]), disagreements(trial, s)
    if not len(extra):
        return Residuals(fit.rss, fit.df_residual, basis, -np.ones(len(basis)))
    values = extra @ np.concatenate([own.fit.solution.effects[:, 0] for own in strata])
    added = extra @ np.concatenate([basis, *map(trial.basis, strata[1:])])
    signs = np.repeat([-1.0, 1.0], [len(basis), len(added)])
    return Residuals(fit.rss + values @ values, fit.df_residual + len(added), np.concatenate([basis, added]), signs)


class Components:
    def __init__(self, trial: Trial) -> None:
        self.trial, self.strata = trial, trial.strata
        self.terms = [stratum.term or UnitTerm() for stratum in self.strata[:-1]]
        self.groups = [trial.units.by(term) for term in self.terms] if trial.units else []

    @cached_property
    def _residuals(self) -> list[Residuals]:
        return [_residuals(self.trial, s) for s in range(len(self.strata))]

    @cached_property
    def mean_squares(self) -> Array:
        return np.array([own.squares / own.df if own.df else np.nan for own in self._residuals])

    @cached_property
    def _traces(self) -> list[Traces]:
        """For each stratum but the last, with its own term and the later ones. It has nothing of the earlier."""
        units, terms, mean = self.trial.units, self.terms, [UnitTerm()] * bool(self.trial.grand_mean)
        assert units is not None
        return [Traces(units, mean + terms[:s], own, terms[s:]) for s, own in enumerate(terms)]

    @cached_property
    def _from_squares(self) -> Array:
        """Each component (a row) as a combination of the mean squares.

        With 3 plots of 4 rows in a block, the mean squares have the expectations (12, 4, 1), (0, 4, 1) and (0, 0, 1)
        times the components. This is the inverse of that matrix.
        """
        expected, units = np.zeros((len(self.strata), len(self.strata))), self.trial.units
        expected[:, -1:] = 1
        for s, (own, (_, df, basis, signs)) in enumerate(zip(self.terms, self._residuals, strict=False)):
            assert units is not None
            if basis is None:
                expected[s, s:-1] = [units.by(term).sizes[0] * units.encloses(own, term) for term in self.terms[s:]]
            elif df:
                changes = [signs @ row_squares(groups.sums(basis)) for groups in self.groups[s:]]
                expected[s, s:-1] = (self._traces[s].first + changes) / df
            else:  # It gives no estimate, and this only keeps the matrix invertible.
                expected[s, s:-1] = self._traces[s].first / self.strata[s].fit.nobs
        return inverse_of(expected)

    @cached_property
    def variances(self) -> Array:
        """NaN for one that needs a stratum with no residuals."""
        multiples = self._from_squares
        drawn = np.abs(multiples) > DRAWS * multiples.diagonal()[:, None]
        return np.asarray(np.where(drawn, multiples * self.mean_squares, 0.0).sum(axis=1))

    @cached_property
    def df(self) -> Array:
        """Box's degrees of freedom of each mean square: tr(MV)² / tr(MVMV), where M gives the stratum's residuals."""
        df, variances = np.array([own.df for own in self._residuals], float), np.fmax(self.variances, 0)
        for s, (_, _, basis, signs) in enumerate(self._residuals):
            if basis is None or df[s] <= 1:
                continue
            own, last = variances[s:-1].copy(), variances[-1]
            room = self.mean_squares[s] * (df[s] / scipy.special.chdtri(df[s], _UPPER_LIMIT) - 1)
            own[0] = np.fmax(self.variances[s] + self._from_squares[s, s] * room, 0)
            if not own.any():
                continue
            # With V = G + σ²I, `first` is tr(MG) and `second` is tr(MGMG).
            spread, traces = np.zeros(basis.shape), self._traces[s]  # Each row b of the basis, times G.
            for variance, groups in zip(own, self.groups[s:], strict=True):
                spread += variance * groups.sums(basis)[:, groups.codes]
            inner = spread @ basis.T
            first = traces.first @ own + signs @ inner.diagonal()
            second = own @ traces.second @ own + signs @ np.square(inner) @ signs
            second += 2 * signs @ row_squares(self.trial.part(self.strata[s], spread))
            df[s] = (first + last * df[s]) ** 2 / (second + 2 * last * first + last**2 * df[s])
        return df

    def covariance(self, weights: Array) -> OverStrata:
        products = np.array([own @ own.T for own in (*(groups.sums(weights) for groups in self.groups), weights)])
        parts = np.tensordot(self._from_squares.T, products, 1)
        whole = np.tensordot(np.nan_to_num(self.mean_squares), parts, 1)
        if (self.variances < 0).any() and (np.linalg.eigvalsh(whole) < 0).any():
            whole = np.tensordot(np.fmax(self.variances, 0), products, 1)
        why = f"An error is NaN where it rests on {self._bare}, which has no residual degrees of freedom."
        return OverStrata(
            usual_variance=self.trial.pooled.sigma**2,
            test_df=next((float(df) for df in self.df[::-1] if df), 0),
            whole=whole,
            remarks=(_POOLED,),
            why_unknown=why if self._bare else "",
            parts=parts,
            mean_squares=self.mean_squares,
            strata_df=self.df,
        )

    @property
    def _bare(self) -> str:
        labels = [stratum.label for stratum, own in zip(self.strata, self._residuals, strict=True) if not own.df]
        return listed(labels) if labels else ""

    def table(self, order: tuple[str, ...]) -> Table:
        """With the error terms in this order, and Within last."""
        found = dict(zip((stratum.label for stratum in self.strata), self.variances.tolist(), strict=True))
        labels = [label for label in dict.fromkeys([*order, *found]) if label in found]
        notes = []
        if (self.variances < 0).any():
            notes.append("A negative estimate says that those units vary less than the smaller ones would make them.")
        if self._bare:
            notes.append(f"An estimate is NaN where it needs {self._bare}, which has no residual degrees of freedom.")
        style = Style("plain", "Variance components, by moments\n", notes=tuple(notes))
        return Table.of({"Variance": np.array([found[label] for label in labels])}, text_index(labels), style)
