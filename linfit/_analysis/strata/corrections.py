"""Tests that hold their level where a stratum's errors are not independent and equally variable.

A term's sum of squares is e'e, for some weighted sums e of the rows with the covariance V. If the term has no effect,
that is about tr(V) times a mean square on tr(V)² / tr(V²) degrees of freedom (Box, 1954). Greenhouse and Geisser's ε is
the case of a term that takes all of a stratum's contrasts from every subject.
"""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from linfit._analysis.strata.balance import Repeated
from linfit._analysis.strata.combination import apart_from
from linfit._analysis.strata.combined import Combined
from linfit._analysis.strata.lines import Line, hypothesis_of, lines_of
from linfit._analysis.strata.sphericity import checked_measures, sphericities
from linfit._analysis.strata.subjects import Subjects
from linfit._analysis.strata.trial import Stratum, Trial
from linfit._analysis.strata.weighted import OfSums
from linfit._errors import listed
from linfit._linalg.arrays import Array, divide
from linfit._linalg.whitened import Whitened

_NAMES = {"GG": "Greenhouse-Geisser", "HF": "Huynh-Feldt"}
_AVERAGED = "The tests are of each subject's mean in each cell. The sums of squares are R's, which count every row."
# A corrected test that is within this share of R's is R's, but for rounding.
_UNCHANGED = 1e-9
# With missing cells, R's F stands if it is within this share of the unbiased one. The level moves by about a point.
_SLIGHT = 0.05


class Test(NamedTuple):
    f: float
    df: float
    error_df: float


class Corrections(NamedTuple):
    epsilons: dict[Stratum, float]  # What the degrees of freedom in a stratum are multiplied by.
    tests: dict[Line, Test]  # Those that replace a line's own.
    notes: list[str]


def _epsilon_note(correction: str, epsilons: dict[Stratum, float], source: str = "") -> str:
    used = ", ".join(f"{epsilon:.4f} in {stratum.label}" for stratum, epsilon in epsilons.items())
    return f"Degrees of freedom are multiplied by the {_NAMES[correction]} epsilon{source}: {used}."


def for_sphericity(trial: Trial, correction: str) -> Corrections:
    found = sphericities(trial, checked_measures(trial, "a correction for sphericity"))
    if not found:
        return Corrections({}, {}, ["Nothing needs correcting: sphericity holds for a factor of two levels."])
    epsilons = {stratum: own.epsilon(correction) for stratum, own in found.items()}
    return Corrections(epsilons, {}, [_epsilon_note(correction, epsilons)])


def needs_more_than_epsilon(combined: Combined) -> bool:
    """Whether the default may differ both from R's table and from the one with correction="GG"."""
    if subjects := combined.subjects:
        return bool(subjects.derived or subjects.covariates) or not subjects.is_complete
    return not combined.trial.is_balanced


def by_default(combined: Combined, lines: Sequence[Line], type: int) -> Corrections:
    """R's rows depend on the order of the error terms, and count replicates. A term's last row, its test, must not."""
    if type == 3 or (standard := combined.for_tests) is combined:
        return _as_written(combined, lines, type)
    theirs = lines_of(standard.trial, type)
    found, strata = _as_written(standard, theirs, type), {own.term: own for own in combined.trial.strata}
    epsilons = {strata[own.term]: epsilon for own, epsilon in found.epsilons.items() if own.term in strata}
    last, others = ({line.term: line for line in own if line.term is not None} for own in (lines, theirs))
    homes = {
        line: other
        for term, line in last.items()
        if (other := others.get(term)) and other.stratum.term == line.stratum.term and other.stratum.fit.df_residual
    }
    rest = _as_written(combined, [line for line in lines if line not in homes], type)
    tests = dict(rest.tests)
    for line, other in homes.items():
        test = found.tests.get(other) or _usual(other, found.epsilons.get(other.stratum, 1.0))
        if not np.allclose(test, _usual(line, epsilons.get(line.stratum, 1.0)), _UNCHANGED, 0):
            tests[line] = test
    notes = found.notes + [_AVERAGED] * (standard.trial.pooled is not combined.trial.pooled)
    return Corrections(rest.epsilons | epsilons, tests, notes or _unequal_notes(tests))


def _as_written(combined: Combined, lines: Sequence[Line], type: int) -> Corrections:
    trial, subjects = combined.trial, combined.subjects
    tested = [line for line in lines if line.term is not None]
    if subjects:
        return _for_subjects(combined, subjects, tested, type)
    # The last stratum holds only the rows' own errors, so its tests are always exact.
    inexact = [] if trial.is_balanced else [line for line in tested if not _is_last(trial, line)]
    tests = _box_tests(combined, inexact, type)
    return Corrections({}, tests, _unequal_notes(tests))


def _usual(line: Line, epsilon: float = 1.0) -> Test:
    fit = line.stratum.fit
    return Test(float(divide(line.squares / line.df, fit.sigma**2)), epsilon * line.df, epsilon * fit.df_residual)


def _is_last(trial: Trial, line: Line) -> bool:
    return line.stratum is trial.strata[-1]


def _unequal_notes(tests: dict[Line, Test]) -> list[str]:
    strata = list(dict.fromkeys(line.stratum.label for line in tests))
    note = (
        f"The units are unbalanced, so the tests in {listed(strata)} have Box's correction, and are adjusted for the "
        "effects that later strata estimate. The sums of squares are R's; correction=None gives its tests."
    )
    return [note] if tests else []


def _for_subjects(combined: Combined, subjects: Subjects, lines: list[Line], type: int) -> Corrections:
    """A term that takes a whole stratum of contrasts gets its ε, and with missing cells an unbiased F as well."""
    trial, terms = combined.trial, combined.trial.pooled.design.formula.terms
    if subjects.has_replicates:
        lines = [line for line in lines if not _is_last(trial, line)]
    within = [line for line in lines if subjects.is_within(line.stratum)]
    # A term takes all of its stratum's contrasts unless it has a covariate, or the model has functions of the cells.
    partial = [own for own in within if subjects.derived or subjects.covariates & set(terms[own.term or 0])]
    whole = [line for line in within if line not in partial]
    strata = [own for own in dict.fromkeys(line.stratum for line in whole) if subjects.contrasts(own) > 1]
    epsilons, notes = _epsilons(combined, subjects, [stratum for stratum in strata if stratum.fit.df_residual])

    tests = _box_tests(combined, partial, type)
    if tests:
        labels = listed(list(dict.fromkeys(line.label for line in tests)))
        notes.append(f"Tested against the subjects' own values of the same contrasts, on Den Df: {labels}.")
    if not subjects.is_complete:
        unequal = _box_tests(combined, [line for line in lines if line not in partial], type)
        for line in [own for own in whole if own in unequal and own.stratum.fit.df_residual]:
            usual, found = _usual(line, epsilons.get(line.stratum, 1.0)), unequal.pop(line).f
            if line.stratum is not trial.strata[-1] or abs(usual.f / found - 1) > _SLIGHT:
                unequal[line] = usual._replace(f=found)
        tests, notes = tests | unequal, notes + _unequal_notes(unequal)
    return Corrections(epsilons, tests, notes)


def _epsilons(combined: Combined, subjects: Subjects, strata: list[Stratum]) -> tuple[dict[Stratum, float], list[str]]:
    """Greenhouse and Geisser's ε for these strata, and the notes that say where it came from."""
    if subjects.is_complete:
        measures = [Repeated(own, subjects.subject, subjects.factors & (own.term or set()), True) for own in strata]
        epsilons = {stratum: own.epsilon("GG") for stratum, own in sphericities(combined.trial, measures).items()}
        return epsilons, [_epsilon_note("GG", epsilons)] if epsilons else []
    found = {stratum: combined.measures.complete_epsilon(stratum) for stratum in strata}
    estimated = {stratum: epsilon for stratum, epsilon in found.items() if epsilon}
    bounds = {stratum: 1 / subjects.contrasts(stratum) for stratum in strata if stratum not in estimated}
    sources = (estimated, " of the complete subjects"), (bounds, "'s lower bound, as too few subjects are complete")
    return estimated | bounds, [_epsilon_note("GG", own, source) for own, source in sources if own]


def _box_tests(combined: Combined, lines: list[Line], type: int) -> dict[Line, Test]:
    """For those of the lines whose test it changes."""
    trial, subjects, tests = combined.trial, combined.subjects, {}
    unequal = not (subjects.is_complete if subjects else trial.is_balanced)

    @cache
    def covariance_in(stratum: Stratum) -> OfSums:
        return combined.errors.covariance(trial.basis(stratum))

    for line in lines:
        fit, later = line.stratum.fit, trial.strata[trial.strata.index(line.stratum) + 1 :]
        functions = hypothesis_of(trial, line, type)
        if unequal and later and not any(line.term in stratum.gains for stratum in later):
            # Unequal units mix the later strata's effects into this one's, so the test is of the combined estimates.
            rows = functions @ fit.solution.factor.matrix[:, :-1]
            rows = apart_from([stratum.fit.solution for stratum in later], rows, trial.pooled)
            whole = combined.fit
            assert isinstance(whole.covariance, OfSums)
            test = _box_test(whole.covariance, whole.solution.whiten(rows), rows @ whole.working_coef[:, 0])
        elif fit.df_residual:
            test = _box_test(covariance_in(line.stratum), Whitened(functions), np.array([line.squares**0.5]))
        else:
            continue
        if np.isfinite(test).all() and not np.allclose(test, _usual(line), _UNCHANGED, 0):
            tests[line] = test
    return tests


def _box_test(covariance: OfSums, functions: Whitened, values: Array) -> Test:
    matrix = covariance.products(functions)
    df = matrix.trace() ** 2 / np.square(matrix).sum()
    axes = functions.mixed(covariance.turn(functions))
    return Test(values @ values / covariance.variances(axes).sum(), df, covariance.total_df(axes))
