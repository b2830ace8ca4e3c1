"""An absorbed fit equals the fit with dummies."""

from typing import get_args

import numpy as np
import pytest

from linfit._inference.covariances.robust import Kind
from tests.properties.calls import Refusal, assert_same, attempt, results
from tests.properties.problems import CASES, COVARIANCES, problem, under

_WITHOUT_HC1 = {"HC1 by cluster": "HC0 by cluster", "two ways": "HC2", "default in two ways": "default by cluster"}


def test_every_kind_of_covariance_is_tried():
    assert {options.get("kind") for options in COVARIANCES.values() if options} == {None, *get_args(Kind)}


def comparable(found, robust):
    """Without what docs/panels.md says is different: all else must be the same."""
    for call in "absorbed", "within_r_squared", "predict terms":
        del found[call]
    del found["summary"]["within_r_squared"]
    # Absorbed levels are averaged by their weight, so only proportional means are the dummies', and all differences.
    del found["emmeans"]["means"]
    if not isinstance(found["plot_fit"], Refusal):  # Welch's models have no numbers to plot against.
        found["plot_fit"] = {part: np.diff(points, axis=0) for part, points in found["plot_fit"].items()}
    if robust:  # The covariance, and so the F test, is of the coefficients shown.
        del found["predict confidence"]
        found["glance"] = found["glance"].drop(columns=["statistic", "p_value", "df"])
        found["summary"] = {name: value for name, value in found["summary"].items() if not name.startswith("f_")}
    return found


@pytest.mark.parametrize(("covariance", "seed"), CASES)
@pytest.mark.parametrize("nested", [False, True])
def test_an_absorbed_fit_is_the_fit_with_dummies(covariance, seed, nested):
    case, factors = problem(seed, covariance), [["a"], ["a", "b"], ["b", "a", "k"]][seed % 3]
    # Factors that are nested in the clusters count as one in HC1's correction, which is then not the dummies'.
    if nested:
        factors, covariance = ["c", *factors[1:]], _WITHOUT_HC1.get(covariance, covariance)
    absorbed = case.fit(f"{{}} | {' + '.join(factors)}")
    as_terms = [f"factor({name})" for name in factors]
    dummies = case.fit(" + ".join([*as_terms, "{}"]))
    absorbed, dummies = under(absorbed, covariance), under(dummies, covariance)
    ours, theirs = (comparable(results(fit, case.frame), covariance != "classical") for fit in (absorbed, dummies))
    theirs["step"] = attempt(lambda: dummies.step(lower=as_terms))  # Absorbed factors always stay.
    assert_same(ours, theirs, within=True)
