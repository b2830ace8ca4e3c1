"""A group's or a response's fit equals the fit on its own, also after `update`."""

import numpy as np
import pandas as pd
import pytest

import linfit as lf
from tests.properties.calls import arguments, assert_same, attempt, plain, public, results
from tests.properties.problems import CASES, problem, under


def within_group(found):
    """`update(data=)` was given all the rows, and must have found the group's own."""
    return found | {"update data": found["update"]}


@pytest.mark.parametrize(("covariance", "seed"), CASES)
def test_a_group_is_its_own_fit(covariance, seed):
    case, key = problem(seed, covariance, n=450), "KLM"[seed % 3]
    rows = case.frame[case.frame.k == key]
    member, alone = case.fit(by="k")[key], case.fit(frame=rows)
    if seed % 2:
        member, alone = (
            member.update(f". ~ . + {case.another}", data=case.frame),
            alone.update(f". ~ . + {case.another}"),
        )
    ours, theirs = (results(under(fit, covariance), case.frame) for fit in (member, alone))
    assert_same(ours, within_group(theirs))


@pytest.mark.parametrize(("covariance", "seed"), CASES)
def test_a_response_is_its_own_fit(covariance, seed):
    case = problem(seed, covariance)
    others = pd.DataFrame(np.random.default_rng(seed).normal(size=(240, [1, 40][seed % 3 == 0]))).add_prefix("y")
    others.iloc[::23, -1] = np.nan
    frame = case.frame.join(others.set_axis(case.frame.index))
    masked = frame.assign(y=frame.y.mask(others.isna().any(axis=1).to_numpy()))
    terms = "{} | a" if seed % 4 == 1 else "{}"
    member = case.fit(terms, response=f"cbind({', '.join(others)}, y)", frame=frame)["y"]
    alone = case.fit(terms, frame=masked)
    if seed % 2:
        member, alone = member.update(f". ~ . + {case.another}"), alone.update(f". ~ . + {case.another}")
    ours, theirs = results(under(member, covariance), frame), results(under(alone, covariance), masked)
    # The other responses are among the columns that a response's fit uses, and y is there where they are missing.
    theirs["augment"] = theirs["augment"].dropna(subset="y")
    assert_same(theirs, ours, within=True)


# For each public name of a stack, the one member's part of the result; or None if it has no part.
OF_STACK = {
    **dict.fromkeys(["save", "to_html", "to_latex", "to_markdown", "keys", "items", "responses", "formula"]),
    **dict.fromkeys(["aliased", "df_residual", "nobs", "rank", "terms"], lambda found, key, rows: found),
    **dict.fromkeys(["tidy", "glance"], lambda found, key, rows: found[found.iloc[:, 0] == key].iloc[:, 1:]),
    **dict.fromkeys(["summary", "update"], lambda found, key, rows: found[key]),
    **dict.fromkeys(["anova", "estimate"], lambda found, key, rows: pd.DataFrame(found.loc[key])),
}
OF_GROUPS = OF_STACK | dict.fromkeys(["coef", "se"], lambda found, key, rows: found.loc[key].rename(None))
OF_GROUPS |= dict.fromkeys(["fitted", "residuals", "predict"], lambda found, key, rows: found[found.index.isin(rows)])
OF_RESPONSES = OF_STACK | dict.fromkeys(
    ["coef", "se", "fitted", "residuals", "predict"], lambda found, key, rows: found[key].rename(None)
)


def assert_stack_holds(stack, key, alone, parts, rows):
    given = arguments(rows) | {"anova": {"": {}}, "estimate": {"": {"L": "x + 3 * x2"}}}
    given["predict"] = {name: given["predict"][name] for name in ("", "new", "confidence")[: 2 + (parts is OF_GROUPS)]}

    def called(fit, name, options):
        found = getattr(fit, name)
        return found(**options) if callable(found) else found

    def ours(name, options):
        found = parts[name](called(stack, name, options | ({"test": "F"} if name == "anova" else {})), key, rows.index)
        return found.reset_index(drop=True) if name == "glance" else found

    for name in filter(parts.__getitem__, public(type(stack))):
        for options in given.get(name, {"": {}}).values():
            theirs = attempt(called, alone, name, options)
            if parts is OF_GROUPS and name in ("coef", "se", "tidy"):
                # A stacked coefficient that holds an aliased column's effect would not mean the same in every group.
                known = alone.tidy()["estimable"].to_numpy()
                theirs.loc[~known, theirs.columns != "estimable"] = np.nan
            assert_same(attempt(ours, name, options), theirs["table"] if name == "anova" else theirs, where=name)


@pytest.mark.parametrize("seed", [seed for _, seed in CASES])
def test_stacked_groups_hold_each_ones_results(seed):
    case, key = problem(seed, n=450), "KLM"[seed % 3]
    rows = case.frame[case.frame.k == key]
    assert_stack_holds(case.fit(by="k"), key, case.fit(frame=rows), OF_GROUPS, rows)


@pytest.mark.parametrize("seed", [seed for _, seed in CASES])
def test_stacked_responses_hold_each_ones_results(seed):
    case, terms = problem(seed), "{} | a + b" if seed % 2 else "{}"
    frame = case.frame.assign(e=case.frame.v.mask(case.frame.y.isna()) ** 2)
    stack = case.fit(terms, response="cbind(e, y)", frame=frame)
    assert isinstance(stack, lf.MultivariateModel) and plain(stack["y"].nobs) > 150
    alone = lf.lm(stack["y"].formula, frame, **case.options)
    assert_stack_holds(stack, "y", alone, OF_RESPONSES, frame)
