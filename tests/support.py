"""Data and dense textbook formulas that the tests share."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import linfit as lf


def example(name):
    return pd.read_csv(Path(__file__).parents[1] / "docs" / "data" / f"{name}.csv")


def digits(*values):
    """Equal to values given as text, to the last digit shown."""
    found = [
        np.nan if text == "NA" else pytest.approx(float(text), abs=0.51 * 10.0 ** -len(text.partition(".")[2]))
        for text in values
    ]
    found = [pytest.approx(value, nan_ok=True) if value is np.nan else value for value in found]
    return found[0] if len(found) == 1 else found


def messy(seed=0, n=90):
    """For a fit that is weighted (some weights zero), aliased, offset and missing rows, with an empty cell."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"x": rng.normal(10, 2, n), "z": rng.normal(size=n), "o": rng.normal(size=n)})
    frame["g"], frame["h"] = rng.permutation(np.resize(list("aaabbcdd"), n)), rng.permutation(np.resize(list("uv"), n))
    frame.loc[frame["g"] == "c", "h"] = "u"
    frame["x2"], frame["id"] = 3 * frame["x"] - 2, rng.integers(15, size=n)
    frame["w"] = rng.uniform(0.5, 2, n) * (np.arange(n) % 17 != 5)
    frame["y"] = frame["x"] + frame["o"] + 2 * (frame["g"] == "b") + rng.normal(size=n)
    frame.loc[[2, 30], "z"] = frame.loc[7, "y"] = np.nan
    return frame.set_axis([f"r{i}" for i in range(n)])


MESSY = "y ~ x + x2 + z + g * h + offset(o)"


def messy_fit(frame=None, formula=MESSY, **options):
    return lf.lm(formula, messy() if frame is None else frame, weights="w", **options)


def cr2_weights(fit, frame, weights):
    """By the definition: for each cluster of `c`, what gives its adjusted scores when multiplied by y."""
    X, w = fit.model_matrix().to_numpy(), frame[weights].to_numpy() if weights else np.ones(len(frame))
    influence = np.linalg.solve(X.T * w @ X, X.T * w)
    rest, found = np.eye(len(frame)) - X @ influence, []
    for rows in frame.groupby("c").indices.values():
        left, _, right = np.linalg.svd(rest[rows], full_matrices=False)
        found.append(influence[:, rows] @ left @ right)
    return np.array(found)


class Dense:
    """The fit by the textbook, from its model matrix and a pseudo-inverse, on the rows of positive weight."""

    def __init__(self, fit, frame, y="y"):
        X = fit.model_matrix()
        rows = frame.loc[X.index]
        weights = rows["w"] if fit._fit.design.spec.weights is not None else pd.Series(1.0, rows.index)
        self.rows, root = rows[weights > 0], np.sqrt(weights[weights > 0].to_numpy())
        self.X = X[weights > 0].to_numpy() * root[:, None]
        self.y = root * (self.rows[y] - (self.rows["o"] if "offset" in fit.formula else 0)).to_numpy()
        self.pinv = np.linalg.pinv(self.X, rcond=1e-10)
        self.G, self.beta, self.hat = self.pinv @ self.pinv.T, self.pinv @ self.y, self.X @ self.pinv
        self.rank, self.residuals = round(self.hat.trace()), self.y - self.X @ self.beta
        self.rss = self.residuals @ self.residuals
        self.s2 = self.rss / (len(self.y) - self.rank)

    def sandwich(self, squares):
        return self.pinv * squares @ self.pinv.T
