"""Error strata against the recorded answers of R's aov, emmeans and afex."""

from functools import cache

import pytest

from linfit._models.aov import aov
from tests.oracle.exchange import assert_close, decode_frame, grid, recorded

REQUESTS, ANSWERS = (recorded("experiments")[part] for part in ("requests", "answers"))


def having(answer):
    return pytest.mark.parametrize("name", [name for name, own in REQUESTS.items() if answer in own["ask"]])


@cache
def trial_of(name):
    return aov(REQUESTS[name]["model"], decode_frame(ANSWERS[name].get("frame") or REQUESTS[name]["data"]))


def by_term(table):
    """afex has no strata, and its own order of the variables in a term."""
    labels = table.index.get_level_values(-1)
    return table.set_axis([":".join(sorted(label.split(":"))) for label in labels]).sort_index()


def assert_tie(ours, theirs, values):
    halfway = float(theirs) + 0.5 * 10.0 ** -len(theirs.partition(".")[2])
    assert abs(values - halfway).min() < 1e-10, f"{ours}, against {theirs}"


@having("table")
def test_strata_are_rs(name):
    ours, theirs = trial_of(name).anova(correction=None), grid(ANSWERS[name]["table"])
    assert [" ".join(labels) for labels in ours.index] == theirs.index.tolist()
    assert_close(ours, theirs, 1e-8, 1e-8)


@having("text")
def test_summary_starts_with_rs_text(name):
    summary, theirs = trial_of(name).summary(), ANSWERS[name]["text"]
    ours = "\n".join(repr(summary).split("\n")[: theirs.count("\n") + 1])
    assert len(ours) == len(theirs)
    for own, other in zip(ours.split(), theirs.split(), strict=True):
        if own != other:  # R rounds a sum such as 9.075 either way, as its rounding error falls.
            assert_tie(own, other, summary.table[["Sum Sq", "Mean Sq"]].to_numpy())


def pools(table):
    return "Each estimate has its own error" not in repr(table)


@having("means")
def test_means_are_emmeans(name):
    """emmeans pools the errors of repeated measures, and leaves crossed terms out of the grand mean's error."""
    theirs, ours = grid(ANSWERS[name]["means"]), trial_of(name).emmeans(REQUESTS[name]["means"])
    # In a Youden square, the treatments leave R's blocks no residuals.
    crossed = theirs["SE"].isna().all() or REQUESTS[name]["model"].endswith(("Error(r + s)", "Error(rowpos + colpos)"))
    count = 5 if pools(ours) and not crossed else 1
    assert_close(ours.iloc[:, :count], theirs.iloc[:, :count], 1e-8)


@having("pairs")
def test_comparisons_are_emmeans(name):
    trial, (factor, *others), theirs = trial_of(name), REQUESTS[name]["pairs"], grid(ANSWERS[name]["pairs"])
    ours, lost = trial.emmeans([factor, *others]).pairs(adjust="none"), trial.summary().missing
    if lost and (trial.strata[-1], factor) not in trial.summary().table.index:
        # R estimates again among the larger units what is known from within them. Ours must still be unbiased.
        rows = decode_frame(REQUESTS[name]["data"])
        levels = rows.filter(list("ghabc")).apply(lambda column: column.str[1].astype(int))
        exact = aov(trial.formula, rows.assign(y=0 * rows["y"] + levels.sum(axis=1))).emmeans(factor)["emmean"]
        assert_close(exact.diff().iloc[1:], [1] * (len(exact) - 1))
    else:
        columns = theirs.columns if pools(ours) and not lost else ["estimate"]
        assert_close(ours[columns], theirs[columns], 1e-8, 1e-4)


@having("afex")
@pytest.mark.parametrize(
    ("answer", "type", "correction"), [("afex", 3, None), ("GG", 3, "GG"), ("HF", 3, "HF"), ("afex 2", 2, None)]
)
def test_repeated_measures_are_afexs(name, answer, type, correction):
    table = trial_of(name).anova(type=type, correction=correction)
    errors = table.xs("Residuals", level="term").loc[table.index.get_level_values("stratum")]
    table = table.assign(den=errors["Df"].to_numpy(), MSE=errors["Mean Sq"].to_numpy()).join(table.effect_sizes())
    ours = by_term(table[["Df", "den", "MSE", "F value", "Generalized eta^2", "Pr(>F)"]].drop("Residuals", level=1))
    theirs = by_term(grid(ANSWERS[name][answer]))
    assert ours.index.tolist() == theirs.index.tolist()
    assert_close(ours, theirs, 1e-8, 1e-8)


@having("sphericity")
def test_sphericity_is_cars(name):
    ours, theirs = by_term(trial_of(name).sphericity()), grid(ANSWERS[name]["sphericity"])
    assert len(ours) == len(theirs)
    if len(ours):
        columns = ["Test statistic", "p-value", "GG eps", "HF eps"]
        assert_close(ours[columns], by_term(theirs)[columns], 1e-8)
