"""A group's or a response's fit equals the fit on its own, also after `update`."""

import numpy as np
import pandas as pd
import pytest

from tests.properties.calls import assert_same, results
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
