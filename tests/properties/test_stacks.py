"""Every analysis of every kind of stack holds each member's own result, or is refused in one way."""

import re
import warnings
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import linfit as lf
from tests.properties.calls import Refusal, arguments, assert_same, attempt, plain, public
from tests.properties.problems import CASES, problem, under

FOR_ONE_FIT = {"path", "plot", "plot_added", "plot_coef", "plot_fit", "plot_partial"}
# The members of a stack draw from one generator. What `save` writes is read by the loaded kinds.
NOT_COMPARED = {"formula", "simulate", "save"}
LINEAR = ["se", "p_values", "vcov", "tidy", "glance", "estimate", "linear_hypothesis", "anova", "predict"]
BY_COEFFICIENT = {"coef", "se", "t_values", "p_values", "vcov", "confint", "tidy", "dfbeta", "dfbetas"}


def groups(case, terms="{}"):
    rows = case.frame[case.frame.k == "L"]
    return case.fit(terms, by="k"), "L", case.fit(terms, frame=rows), rows


def responses(case, terms="{}", **options):
    frame = case.frame.assign(e=case.frame.v**2)
    stack = case.fit(terms, response="cbind(e, y)", frame=frame, **options)
    return stack, "y", lf.lm(stack["y"].formula, frame, **case.options | options), frame


KINDS = {
    "groups": groups,
    "absorbed groups": lambda case: groups(case, "{} | b"),
    "responses": responses,
    "absorbed responses": lambda case: responses(case, "{} | a + b"),
    "responses with their own rows": lambda case: responses(case, na_action="each"),
    "absorbed responses with their own rows": lambda case: responses(case, "{} | b", na_action="each"),
}


def part_of(found, key, own, rows):
    """One member's part of a stack's result, in the form of its `own` result."""
    noun = "k" if key == "L" else "response"
    if isinstance(found, Mapping | lf.GroupedModel | lf.MultivariateModel):
        return found[key]
    if not isinstance(found, pd.Series | pd.DataFrame):
        return found
    if not isinstance(own, pd.Series | pd.DataFrame):
        value = found.loc[key]
        return tuple(value) if isinstance(own, tuple) else value.to_numpy() if isinstance(own, np.ndarray) else value
    if isinstance(found, pd.DataFrame) and found.columns[:1].tolist() == [noun]:
        part = found[found[noun] == key].rename(columns={"observed": "y"})
        part = part if "resid" in part else part.reset_index(drop=True)
    elif found.index.nlevels > 1 and found.index.names[0] == noun:
        part = found[found.index.get_level_values(0) == key].droplevel(0)
    elif found.index.name == noun or key in getattr(found, "columns", ()):
        part = found.loc[key] if noun == "k" else found[key]
    else:
        part = found[found.index.isin(rows.index)] if noun == "k" else found
    return part.reindex(own.index).rename(None) if part.ndim == 1 else part.loc[own.index, own.columns]


def without_shared_effects(name, own, alone):
    """Among groups, a coefficient that holds an aliased column's effect would not mean the same in each."""
    lost = alone.coef.index[~alone.tidy()["estimable"].to_numpy()]
    own = own.copy()
    if name == "tidy":
        own.loc[own["term"].isin(lost), own.columns.difference(["term", "estimable"])] = np.nan
    elif own.ndim == 2 and name != "confint":
        own.loc[:, own.columns.isin([*lost, *(f"dfb.{one.replace('(Intercept)', '1_')}" for one in lost)])] = np.nan
    if name != "tidy":
        own.loc[own.index.isin(lost)] = np.nan
    return own


def called(fit, name, options):
    with warnings.catch_warnings(action="ignore", category=lf.LinfitWarning):
        try:
            found = getattr(fit, name)
            return found(**options) if callable(found) else found
        except lf.LinfitError as error:
            return Refusal(str(error))


def assert_holds(stack, key, alone, rows, names):
    given, is_grouped = arguments(rows), isinstance(stack, lf.GroupedModel)
    given["linear_hypothesis"]["joint"] = {"L": ["x + 3 * x2", alone.coef.index[alone.tidy()["estimable"]][-1]]}
    if is_grouped:
        del given["update"]["data"]
    for name in names:
        for variant, options in given.get(name, {"": {}}).items():
            own = called(alone, name, options)
            found = called(stack, name, options | ({"test": "F"} if name == "anova" and not is_grouped else {}))
            where = f"{name} {variant}"
            if isinstance(own, Refusal) or isinstance(found, Refusal):
                assert_same(found, own, where=where)
                continue
            if is_grouped and name in {*BY_COEFFICIENT, "influence_measures"}:
                own = without_shared_effects(name, own, alone)
            elif is_grouped and name == "aliased":
                own = ~alone.tidy().set_index("term")["estimable"].rename(None)
            for method in {"emmeans": ["pairs", "cld"], "anova": ["effect_sizes"]}.get(name, []):
                if not isinstance(further := called(own, method, {}), Refusal):
                    ours = part_of(getattr(found, method)(), key, further, rows)
                    assert_same(plain(ours), plain(pd.DataFrame(further)), where=f"{where} {method}")
            expected = pd.DataFrame(own) if isinstance(own, pd.DataFrame) else own
            assert_same(attempt(part_of, found, key, expected, rows), plain(expected), where=where, within=True)


def every_analysis():
    return sorted(set(public(lf.LinearModel)) - FOR_ONE_FIT - NOT_COMPARED)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("seed", [0, 1])
def test_every_analysis_of_a_stack_holds_each_members(kind, seed):
    stack, key, alone, rows = KINDS[kind](problem(seed + 2 * list(KINDS).index(kind), n=450))
    assert_holds(stack, key, alone, rows, every_analysis())
    assert stack.simulate(2, seed=1).notna().any(axis=None)
    for name in FOR_ONE_FIT:
        with pytest.raises(lf.LinfitError, match=rf"^{name} is for one fit\. Choose a (group|response) first"):
            getattr(stack, name)


def plainer(case, seed):
    """In turn without weights or the aliased column, since those send members down other routes."""
    options = case.options | ({"weights": None} if seed % 2 else {})
    frame = case.frame.assign(x2=case.frame.x2 + case.frame.v) if seed % 3 else case.frame
    return case._replace(frame=frame, options=options)


@pytest.mark.parametrize("kind", ["groups", "responses", "responses with their own rows"])
@pytest.mark.parametrize(("covariance", "seed"), CASES)
def test_a_stack_has_each_members_covariance(covariance, seed, kind):
    stack, key, alone, rows = KINDS[kind](plainer(problem(seed, covariance, n=450), seed))
    names = ["coef", "fitted", "residuals", *LINEAR] if covariance == "classical" else LINEAR
    assert_holds(under(stack, covariance), key, under(alone, covariance), rows, names)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("covariance", ["classical", "default by cluster"])
def test_a_loaded_stack_equals_the_original(kind, covariance, tmp_path):
    case = plainer(problem(1, n=450), 1)._replace(terms="x + x2 + z + g * h")
    stack, key, alone, rows = KINDS[kind](case)
    under(stack, covariance).save(tmp_path / "stack")
    under(alone, covariance).save(tmp_path / "alone")
    lf.load(tmp_path / "stack").save(tmp_path / "stack")
    names = set(every_analysis()) - {"update", "robust", "step", "add1"}
    assert_holds(lf.load(tmp_path / "stack"), key, lf.load(tmp_path / "alone"), rows, sorted(names))


# These are an experiment's own, with or without Error().
OF_AN_EXPERIMENT = {"anova", "summary", "tidy", "formula", "save"}


@pytest.mark.parametrize("seed", [0, 1])
def test_an_experiment_without_strata_has_every_analysis_of_a_linear_model(seed):
    case = problem(seed, n=200)
    alone, trial = lf.lm(f"y ~ {case.terms}", case.frame), lf.aov(f"y ~ {case.terms}", case.frame)
    given = arguments(case.frame)
    for name in sorted(set(public(lf.LinearModel)) - OF_AN_EXPERIMENT):
        for variant, options in given.get(name, {"": {}}).items():
            if not name.startswith("plot"):
                assert_same(plain(called(trial, name, options)), plain(called(alone, name, options)), where=variant)
    rows, formulas = case.frame.dropna(), ("y ~ x", "y ~ x + g * h")
    trials, fits = ([function(formula, rows) for formula in formulas] for function in (lf.aov, lf.lm))
    assert_same(plain(lf.anova(*trials)), plain(lf.anova(*fits)))
    assert_same(plain(trials[1].anova(3, by="h")), plain(fits[1].anova(type=3, by="h")))
    assert_same(trials[1].anova(2)["F value"].to_numpy(), fits[1].anova(type=2)["F value"].to_numpy())


def test_the_manual_says_which_analysis_works_where():
    text = (Path(__file__).parents[2] / "docs" / "many-fits.md").read_text().partition("## Which works where")[2]
    rows = [line.split("|")[1:4] for line in text.splitlines() if line.startswith("| `")]
    table = {name: answers for names, *answers in rows for name in re.findall(r"`(\w+)`", names)}
    assert sorted(table) == sorted(public(lf.LinearModel))
    frame = problem(0, n=200).frame
    fits = lf.lm("y ~ x | b", frame, by="k"), lf.aov("y ~ x + Error(b)", frame)
    for name, answers in table.items():
        for fit, answer in zip(fits, answers, strict=True):
            assert is_refused(fit, name) == (answer.strip() == "No"), name


def is_refused(fit, name):
    try:
        found = getattr(fit, name)
        if name in ("update", "step", "robust"):
            found()
    except lf.LinfitError as error:
        return str(error).startswith(f"{name} is for ")
    return False
