"""The tests of an experiment, as tables with a row for each stratum and term."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, cast, get_args

import numpy as np
import pandas as pd

from linfit._analysis.anova.effect_sizes import Sums, sizes_table
from linfit._analysis.anova.types import AnovaType, type_number
from linfit._analysis.strata.balance import Repeated, require_even
from linfit._analysis.strata.combined import Combined
from linfit._analysis.strata.corrections import Corrections, by_default, for_sphericity
from linfit._analysis.strata.lines import Line, lines_of, type_three_lines
from linfit._analysis.strata.sphericity import checked_measures, sphericities
from linfit._analysis.strata.trial import Stratum, Trial
from linfit._display.styles import Style
from linfit._display.table import Table
from linfit._errors import LinfitError, check_choice, listed, nearest
from linfit._frames import text_index
from linfit._inference.estimates import f_tail
from linfit._inference.goodness import PERFECT, is_perfect, model_squares
from linfit._inference.submodels import Submodels
from linfit._linalg.arrays import Array, quiet

Correction = Literal["auto", "GG", "HF"]
_TIDY = {
    "Df": "df",
    "Sum Sq": "sumsq",
    "Mean Sq": "meansq",
    "Den Df": "den_df",
    "F value": "statistic",
    "Pr(>F)": "p_value",
}
# A stratum's residuals are rounding error if their squares are under this share of the response's: 14 digits, squared.
_NO_RESIDUALS = 1e-28
_SEQUENTIAL = "The corrected tests are sequential (Type I). For Type III, use anova(type=3)."


class Sources(NamedTuple):
    """What generalized η² and partial ω² need beyond each test's own sums."""

    errors: float  # The residual sums of squares of all strata.
    variables: Sequence[Sequence[str]]  # For each row, the labels and columns of its term's variables.
    subjects: Array | None  # For each row, the variation among the largest units. None without Error().


class StrataTable(Table):
    """An analysis of variance indexed by stratum and term. Each term is tested against its stratum's residuals.

    Examples
    --------
    >>> lf.aov("y ~ h + Error(g)", df).anova().index.tolist()
    [('g', 'h'), ('g', 'Residuals'), ('Within', 'h'), ('Within', 'Residuals')]
    """

    _metadata = ["_style", "_sums", "_sources"]  # noqa: RUF012
    _sums: Sums
    _sources: Sources

    @quiet
    def effect_sizes(self, *, level: float = 0.95, observed: str | Sequence[str] = ()) -> Table:
        """The share of the variation that each term accounts for.

        The columns are those of `AnovaTable.effect_sizes`, with each stratum's own residuals. Partial ω² also counts
        the variation among subjects, as R's effectsize does. Generalized η² is SS over SS plus the residual sums of
        squares of all strata, and so can be compared between designs.

        Parameters
        ----------
        level : float
            The level of the intervals. They assume sphericity.
        observed : str or list of str
            Variables that were measured and not assigned, such as age. For generalized η², their terms count as
            variation among subjects.

        Examples
        --------
        >>> sizes = lf.aov("y ~ h + Error(g)", df).anova().effect_sizes()
        >>> sizes.columns[-1]
        'Generalized eta^2'
        """
        if not hasattr(self, "_sums"):
            raise LinfitError("effect sizes need the table as anova() returns it")
        squares, (errors, variables, subjects) = self._sums.squares, self._sources
        names = list(map(str, observed)) if pd.api.types.is_list_like(observed) else [str(observed)]
        known = sorted(set[str]().union(*variables))
        if unknown := [name for name in names if name not in known]:
            raise LinfitError(f"observed names {unknown[0]!r}, which is in no term. {nearest(unknown[0], known)}")
        measured = np.array([not set(own).isdisjoint(names) for own in variables], bool)
        generalized = squares / (squares * ~measured + squares[measured].sum() + errors)
        return sizes_table(self._sums, level, generalized, subjects)


def columns_of(lines: Sequence[Line], corrections: Corrections | None = None) -> dict[str, Array]:
    """R's columns. An ε scales a stratum's degrees of freedom, and a test of its own replaces a line's."""
    epsilons, tests, _ = corrections or Corrections({}, {}, [])
    df, squares = np.array([line.df for line in lines], int), np.array([line.squares for line in lines], float)
    error_df = np.array([line.stratum.fit.df_residual for line in lines], int)
    f = squares / df / [np.nan if line.term is None else line.stratum.fit.sigma**2 for line in lines]
    if epsilons or tests:
        scales = np.array([epsilons.get(line.stratum, 1.0) for line in lines])
        df, error_df = df * scales, np.where(np.isnan(f), np.nan, error_df * scales)
    for i, line in enumerate(lines):
        if line in tests:
            f[i], df[i], error_df[i] = tests[line]
    columns = {"Df": df, "Sum Sq": squares, "Mean Sq": squares / df}
    return columns | ({"Den Df": error_df} if tests else {}) | {"F value": f, "Pr(>F)": f_tail(f, df, error_df)}


def index_of(lines: Sequence[Line]) -> "pd.Index[Any]":
    return strata_index([line.stratum.label for line in lines], [line.label for line in lines])


def strata_index(strata: list[str], terms: list[str]) -> "pd.Index[Any]":
    """With levels in the order of appearance, so that pandas finds the strata sorted and `.loc` does not warn."""
    labels = strata, terms
    places = [{label: i for i, label in enumerate(dict.fromkeys(own))} for own in labels]
    codes = [[place[label] for label in own] for place, own in zip(places, labels, strict=True)]
    levels = [text_index(list(place)) for place in places]
    return pd.MultiIndex(levels, codes, names=["stratum", "term"], verify_integrity=False)  # type: ignore[arg-type]


def notes_of(trial: Trial, lines: Sequence[Line]) -> list[str]:
    notes = []
    if trial.converted:
        notes.append(
            f"Taken as a factor throughout, for standing inside Error(): {listed(trial.converted)}. For a slope, "
            f"write I({trial.converted[0]}) outside it."
        )
    if bare := list(dict.fromkeys(line.stratum.label for line in lines if not line.stratum.fit.df_residual)):
        notes.append(f"No residual degrees of freedom are left in {listed(bare)}, so nothing is tested there.")
    notes += _several_strata(trial, lines)
    total = float(np.vdot(trial.pooled.solution.effects, trial.pooled.solution.effects)) + trial.pooled.rss
    exact = (line.stratum.fit for line in lines if line.term is not None and line.stratum.fit.df_residual)
    if is_perfect(trial.pooled) or any(fit.rss <= _NO_RESIDUALS * total for fit in exact):
        notes.append(PERFECT)
    return notes


def _several_strata(trial: Trial, lines: Sequence[Line]) -> list[str]:
    """Which row is the test of a term that has several."""
    by_term: dict[int, list[Line]] = {}
    for line in lines:
        if line.term is not None:
            by_term.setdefault(line.term, []).append(line)
    if not (several := {term: own for term, own in by_term.items() if len(own) > 1}):
        return []
    whole = Submodels(trial.pooled).sequence()[trial.pooled.design.formula.intercept :]
    homes: dict[str, list[str]] = {}
    for term, own in several.items():
        last = own[-1]
        where = f"the test is the row in {last.stratum.label!r}"
        if last.df < whole[term].df:
            where = f"the row in {last.stratum.label!r} tests the contrasts within its units, and the others the rest"
        homes.setdefault(where, []).append(last.label)
    return [f"For {listed(labels)}, found in several strata, {where}." for where, labels in homes.items()]


def _corrections(combined: Combined, lines: Sequence[Line], type: int, correction: Correction | None) -> Corrections:
    if correction == "auto":
        return by_default(combined, lines, type)
    return for_sphericity(combined.trial, correction) if correction else Corrections({}, {}, [])


@quiet
def anova_table(combined: Combined, type: AnovaType, correction: Correction | None) -> StrataTable:
    trial, number = combined.trial, type_number(type)
    check_choice("correction", correction, (None, *get_args(Correction)))
    if combined.saved:
        return cast("StrataTable", combined.saved.answer(f"anova {number} {correction}"))
    if number != 1:
        require_even(trial, f"a Type {'I' * number} test")
    lines, notes = type_three_lines(trial) if number == 3 else (lines_of(trial, number), [])
    corrections = _corrections(combined, lines, number, correction)
    notes += [*notes_of(trial, lines), *corrections.notes]
    title = "Analysis of Variance Table" if number == 1 else f"Anova Table (Type {'I' * number} tests)"
    style = Style("anova", f"{title}\n\nResponse: {trial.pooled.response_text}", notes=tuple(notes))
    index, tests = index_of(lines), np.array([line.term is not None for line in lines], bool)
    table = StrataTable.of(columns_of(lines, corrections), index, style)
    sums, sources = _effect_sums(trial, [line for line in lines if line.term is not None], index[tests])
    return table.carrying(_sums=sums, _sources=sources)


def _effect_sums(trial: Trial, lines: list[Line], index: "pd.Index[Any]") -> tuple[Sums, Sources]:
    pooled, fits = trial.pooled, [line.stratum.fit for line in lines]
    sums = Sums(
        index,
        squares=np.array([line.squares for line in lines], float),
        df=np.array([line.df for line in lines], int),
        error_squares=np.array([fit.rss if fit.df_residual else np.nan for fit in fits], float),
        error_df=np.array([fit.df_residual for fit in fits], int),
        nobs=np.array([fit.nobs for fit in fits], int),
        total=model_squares(pooled) + pooled.rss,
    )
    formula = pooled.design.formula
    nodes = [[formula.variables[v] for v in formula.terms[line.term]] for line in lines if line.term is not None]
    variables = [[name for node in own for name in (node.label, *node.names)] for own in nodes]
    among = _among_subjects(trial)
    subjects = np.array([among[line.stratum] for line in lines], float) if among else None
    return sums, Sources(sum(stratum.fit.rss for stratum in trial.strata), variables, subjects)


def _among_subjects(trial: Trial) -> dict[Stratum, float]:
    """For each stratum, what the subjects add to the denominator of partial ω².

    The subjects are the largest units that have residuals: B in Error(B/V), and both in Error(row + column). They add
    their residual sum of squares and its mean square. In their own stratum, that sum is already counted.
    """
    if (units := trial.units) is None:
        return {}

    def encloses(outer: Stratum, inner: Stratum) -> bool:
        if outer is inner or outer.term is None:
            return False
        return inner.term is None or units.encloses(outer.term, inner.term)

    tested = [stratum for stratum in trial.strata if stratum.fit.df_residual]
    largest = [own for own in tested if not any(encloses(other, own) for other in tested)]
    return {
        stratum: stratum.fit.sigma**2
        if stratum in largest
        else sum(own.fit.rss + own.fit.sigma**2 for own in largest if encloses(own, stratum))
        for stratum in trial.strata
    }


@quiet
def sphericity_table(trial: Trial, measures: list[Repeated]) -> Table:
    found = sphericities(trial, measures)
    lines = [line for line in lines_of(trial) if line.stratum in found and line.term is not None]
    own = [found[line.stratum] for line in lines]

    def corrected(correction: str) -> Array:
        epsilons = {stratum: test.epsilon(correction) for stratum, test in found.items()}
        return columns_of(lines, Corrections(epsilons, {}, []))["Pr(>F)"]

    columns = {
        "Test statistic": np.array([test.mauchly for test in own], float),
        "p-value": np.array([test.p_value for test in own], float),
        "GG eps": np.array([test.greenhouse_geisser for test in own], float),
        "Pr(>F[GG])": corrected("GG"),
        "HF eps": np.array([test.huynh_feldt for test in own], float),
        "Pr(>F[HF])": corrected("HF"),
    }
    notes = [_SEQUENTIAL] if lines else ["There is nothing to test: sphericity holds for a factor of two levels."]
    if any(test.huynh_feldt > 1 for test in own):
        notes.append("An HF eps above 1 is used as 1.")
    if singular := [stratum.label for stratum, test in found.items() if np.isnan(test.mauchly)]:
        notes.append(
            f"There is no Mauchly's test in {listed(singular)}: the subjects are too few for the contrasts, or the "
            "contrasts depend on each other."
        )
    if inexact := [stratum.label for stratum, test in found.items() if not test.exact]:
        notes.append(f"These are approximate in {listed(inexact)}, where a term takes only some of the contrasts.")
    heading = "Mauchly Tests for Sphericity, with Greenhouse-Geisser and Huynh-Feldt Corrections\n"
    return Table.of(columns, index_of(lines), Style("plain", heading, notes=tuple(notes)))


def sphericity_tests(combined: Combined) -> Table:
    if combined.saved:
        return cast("Table", combined.saved.answer("sphericity"))
    return sphericity_table(combined.trial, checked_measures(combined.trial, "a test of sphericity"))


def components_table(combined: Combined) -> Table:
    if combined.saved:
        return cast("Table", combined.saved.answer("components"))
    return combined.components.table(combined.trial.errors.labels)


def tidy_frame(combined: Combined, correction: Correction | None) -> pd.DataFrame:
    table = pd.DataFrame(anova_table(combined, 1, correction), copy=False)
    labels = {name: [row[i] for row in table.index] for i, name in enumerate(("stratum", "term"))}
    return pd.DataFrame({**labels, **{_TIDY[str(name)]: column.to_numpy() for name, column in table.items()}})
