"""A result does not depend on which call came before it."""

import numpy as np
import pandas as pd
import pytest

import linfit as lf
from linfit._inference.submodels import Submodels


@pytest.mark.parametrize("seed", range(5))
def test_the_whole_model_is_the_fit_itself_whatever_was_solved_before(seed):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(rng.normal(size=(30, 3)), columns=["x", "z", "noise"])
    fit = lf.lm("y ~ x + z", data.assign(y=data["x"] + data["z"] + 1e-9 * data["noise"]))._fit
    models = Submodels(fit)
    before = models.model([0, 1])
    models.model([0])
    assert models.model([0, 1]) == before == (fit.rank, fit.rss)
