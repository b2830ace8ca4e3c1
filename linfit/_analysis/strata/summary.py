"""R's summary of an experiment: a table for each stratum."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import cast

from linfit._analysis.strata.balance import first_imbalance, repeated_measures, unnamed_factors
from linfit._analysis.strata.combined import Combined
from linfit._analysis.strata.corrections import needs_more_than_epsilon
from linfit._analysis.strata.lines import RESIDUALS
from linfit._analysis.strata.sphericity import is_whole
from linfit._analysis.strata.tables import StrataTable, anova_table, sphericity_table
from linfit._display import numbers
from linfit._display.printable import Printable
from linfit._display.table import Table
from linfit._display.text import Column, Grid, Note, Section
from linfit._linalg.arrays import quiet

_DIGITS = 4
# Data with few decimals often gives a sum such as 33.135. Raised by this share, it rounds up despite rounding error.
_NUDGE = 1e-11


@dataclass(frozen=True, repr=False, eq=False)
class StrataSummary(Printable):
    """What R's `summary` of an `aov` holds. It prints as R's does, followed by any corrected tests and `notes`.

    Examples
    --------
    >>> summary = lf.aov("y ~ h + Error(g)", df).summary()
    >>> int(summary.table.loc[("Within", "Residuals"), "Df"]), summary.sphericity
    (6, None)
    """

    table: StrataTable
    sphericity: Table | None  # If Error() names repeated measures of more than two levels, and they are complete.
    corrected: StrataTable | None  # The table of `anova()`, if it corrects more than `sphericity` does.
    notes: tuple[str, ...]
    stratified: bool  # Whether the formula has Error().
    intercept: bool
    missing: int  # The rows that were dropped for a missing value.

    def _sections(self, brief: bool = False) -> Sequence[Section]:
        sections: list[Section] = []
        rows = zip(self.table.index.tolist(), self.table.to_numpy(float).tolist(), strict=True)
        for stratum, own in groupby(rows, lambda row: row[0][0]):
            labels, values = zip(*own, strict=True)
            # R leaves room for the intercept's row, though it does not print it.
            room = len("(Intercept)") if self.intercept and not self.stratified else 0
            sections += ["", f"Error: {stratum}"] if self.stratified else []
            sections += _stratum([term.ljust(room) for _, term in labels], *zip(*values, strict=True))
        notes = self.notes
        if self.missing:
            deleted = f"{self.missing} observation{'s' * (self.missing > 1)} deleted due to missingness"
            sections, notes = (sections, (f"{deleted}.", *notes)) if self.stratified else ([*sections, deleted], notes)
        if self.sphericity is not None:
            sections += ["", *_mauchly(self.sphericity)]
        if self.corrected is not None:
            sections += ["", *_corrected(self.corrected)]
        elif self.sphericity is not None:
            sections += ["", *_by_epsilon(self.sphericity)]
            notes = (*self.sphericity._style.notes, *notes)
        return [*sections, "", *map(Note, notes)] if notes else sections


def _blanked(texts: list[str], values: Sequence[float]) -> list[str]:
    return ["" if math.isnan(value) else text for text, value in zip(texts, values, strict=True)]


def _with_stars(name: str, p: Sequence[float]) -> list[Column]:
    column = Column(name, _blanked(numbers.p_values(p, _DIGITS - 1), p))
    return [column, Column("", list(map(numbers.stars, p)), left=True)] if any(own < 0.1 for own in p) else [column]


def _stratum(terms: list[str], *values: Sequence[float]) -> list[Section]:
    *sums, f, p = values
    sums = [[value * (1 + _NUDGE) for value in own] for own in sums]
    columns = [
        Column(name, numbers.common(numbers.zapped(own, _DIGITS), _DIGITS))
        for name, own in zip(("Df", "Sum Sq", "Mean Sq"), sums, strict=True)
    ]
    if terms[-1].rstrip() == "Residuals":
        columns += [Column("F value", _blanked(numbers.statistics(f, _DIGITS), f)), *_with_stars("Pr(>F)", p)]
    grid = Grid([Column("", terms, left=True)], columns)
    return [grid] if columns[-1].header else [grid, numbers.LEGEND]


def _mauchly(table: Table) -> list[Section]:
    """Its test belongs to a stratum, and not to each term."""
    strata = table[~table.index.get_level_values(0).duplicated()]
    tests = [
        Column(name, numbers.p_values(own, _DIGITS - 1) if name == "p-value" else numbers.common(own, _DIGITS))
        for name in ("Test statistic", "p-value", "GG eps", "HF eps")
        for own in [strata[name].tolist()]
    ]
    labels = Column("", strata.index.get_level_values(0).tolist(), left=True)
    return ["Mauchly Tests for Sphericity", Grid([labels], tests)]


def _by_epsilon(table: Table) -> list[Section]:
    corrected = [column for name in ("Pr(>F[GG])", "Pr(>F[HF])") for column in _with_stars(name, table[name].tolist())]
    labels = Column("", table.index.get_level_values(1).tolist(), left=True)
    return ["Greenhouse-Geisser and Huynh-Feldt Corrections", Grid([labels], corrected)]


def _corrected(table: Table) -> list[Section]:
    tests = table[table["Pr(>F)"].notna()]
    strata, terms = (tests.index.get_level_values(level).tolist() for level in (0, 1))
    error_df = tests["Den Df"].tolist() if "Den Df" in tests else [table["Df"][own, RESIDUALS] for own in strata]
    columns = [
        Column("Df", numbers.common(tests["Df"].round(2).tolist(), _DIGITS)),
        Column("Den Df", numbers.common([round(df, 2) for df in error_df], _DIGITS)),
        Column("F value", numbers.statistics(tests["F value"].tolist(), _DIGITS)),
        *_with_stars("Pr(>F)", tests["Pr(>F)"].tolist()),
    ]
    return ["Corrected Tests", Grid([Column("", strata, left=True), Column("", terms, left=True)], columns)]


@quiet
def summary_of(combined: Combined) -> StrataSummary:
    if combined.saved:
        return cast("StrataSummary", combined.saved.answer("summary"))
    trial, corrected = combined.trial, None
    table, sphericity, units = anova_table(combined, 1, None), None, trial.units
    if needs_more_than_epsilon(combined):
        default = anova_table(combined, 1, "auto")
        corrected = None if default.equals(table) else default
    notes, measures = list((table if corrected is None else corrected)._style.notes), repeated_measures(trial)
    # A treatment that varies within the smallest named units makes a split plot, which is randomized instead.
    applies = not unnamed_factors(trial)
    if units and applies and any(own.contrasts(units) > 1 and own.stratum.gains for own in measures):
        if problem := first_imbalance(trial, measures):
            notes.append(f"Sphericity is not tested, as {problem}.")
        else:
            found = sphericity_table(trial, [own for own in measures if is_whole(trial, own)])
            sphericity = found if len(found) else None
    survey, intercept = trial.pooled.survey, trial.pooled.design.formula.intercept
    stratified, missing = bool(trial.errors.terms), survey.chosen - survey.complete
    return StrataSummary(table, sphericity, corrected, tuple(notes), stratified, intercept, missing)
