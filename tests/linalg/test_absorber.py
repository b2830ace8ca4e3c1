"""The numerics of absorbed factors: their rank, their null space and their effects."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import linfit as lf


def crossed(seed, rows, **sizes):
    """Factors drawn at random, with x, y and weights w."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({name: rng.integers(size, size=rows) for name, size in sizes.items()})
    return frame.assign(x=rng.normal(size=rows), y=rng.normal(size=rows), w=rng.uniform(0.5, 2, rows))


@pytest.mark.parametrize("factors", ["a + b", "b + a", "c + a", "a + b + c"])
@pytest.mark.parametrize("seed", range(3))
def test_a_weight_of_zero_does_not_spoil_the_saved_tables(seed, factors, tmp_path):
    frame = crossed(seed, 3000, a=300, b=250, c=40)
    frame.loc[5, "w"] = 0
    fit = lf.lm(f"y ~ x | {factors}", frame, weights="w")
    effects = fit.absorbed
    fit.save(tmp_path / "fit")
    loaded = lf.load(tmp_path / "fit")
    assert_allclose(loaded.predict(frame), fit.predict(frame), rtol=1e-12, equal_nan=False)
    assert loaded.df_residual == fit.df_residual
    assert_allclose(loaded.absorbed["a"], effects["a"], rtol=1e-12)
