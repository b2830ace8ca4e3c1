"""Multivariate tests of Type II and III, and responses that depend on each other."""

import numpy as np
import pandas as pd
import pytest

import linfit as lf
from linfit._analysis.anova.multivariate import manova
from tests.oracle.exchange import assert_close, decode_frame, grid, recorded
from tests.oracle.experiments import MULTIVARIATE
from tests.support import messy, messy_fit

REQUESTS, ANSWERS = (recorded("experiments")[part] for part in ("requests", "answers"))
STATISTICS = {
    "Pillai": lambda roots: (roots / (1 + roots)).sum(axis=1),
    "Wilks": lambda roots: (1 / (1 + roots)).prod(axis=1),
    "Hotelling-Lawley": lambda roots: roots.sum(axis=1),
    "Roy": lambda roots: roots.max(axis=1),
}


@pytest.mark.parametrize("name", [name for name in REQUESTS if name.startswith("responses")])
@pytest.mark.parametrize("type", [2, 3])
@pytest.mark.parametrize("test", MULTIVARIATE)
def test_tests_are_cars(name, type, test):
    fit = lf.lm(REQUESTS[name]["model"], decode_frame(REQUESTS[name]["data"]))
    ours = fit.anova(test=test, type=type).loc[fit.terms]
    roots = grid(ANSWERS[name][f"roots {type}"]).loc[fit.terms].to_numpy()
    assert ours["Df"].tolist() == roots[:, 0].tolist()
    assert_close(ours[test], STATISTICS[test](roots[:, 1:]), 1e-9, 1e-3)
    printed = {words[0]: words for line in ANSWERS[name][f"{test} {type}"].split("\n") if (words := line.split())}
    for term, row in ours.iterrows():
        assert row[["approx F", "num Df", "den Df"]].tolist() == pytest.approx(
            list(map(float, printed[term][3:6])), abs=0.051
        )


@pytest.mark.parametrize("type", ["I", "II", "III"])
@pytest.mark.parametrize("right", ["x + x2 + z + g * h + offset(o)", "0 + g + x"])
def test_roys_root_is_the_largest_f_of_any_combination(type, right):
    frame = messy().assign(u=lambda rows: 500 + np.random.default_rng(1).normal(size=len(rows)) + rows["x"])
    table = messy_fit(frame, f"cbind(y, u) ~ {right}").anova(test="Roy", type=type)

    def squares(y, u):
        combined = frame.assign(y=y * frame["y"] + u * frame["u"], o=(y + u) * frame["o"])
        return messy_fit(combined, f"y ~ {right}").anova(type=type)["Sum Sq"].dropna()

    first, second, both = squares(1, 0), squares(0, 1), squares(1, 1)
    cross = (both - first - second) / 2
    products = {term: [[first[term], cross[term]], [cross[term], second[term]]] for term in first.index}
    residual = products.pop("Residuals")
    for term, hypothesis in products.items():
        largest = np.linalg.eigvals(np.linalg.solve(residual, hypothesis)).real.max()
        assert table.loc[term, "Roy"] == pytest.approx(largest, rel=1e-6)


def test_a_factor_of_many_levels_has_one_test_in_every_type():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"g": rng.permutation(np.arange(2400) % 600).astype(str), "x": rng.normal(size=2400)})
    frame["u"] = rng.normal(size=2400) + 100
    fit = lf.lm("cbind(u, v) ~ x + g", frame.assign(v=frame["u"] + rng.normal(size=2400)))._stack.template
    for type in 2, 3:
        assert_close(manova(fit, "Wilks", type).loc["g"], manova(fit, "Wilks", 1).loc["g"], 1e-7)


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("rows", [12, 20_000])
@pytest.mark.parametrize(
    "left", ["y, I(2*x)", "I(x/3 + 1e6), y", "y, I(0.3*y - x)", "I(y + 1e5*x), y", "y, I(0*y + 0.1)", "y, z, I(y - z)"]
)
def test_dependent_responses_are_refused(seed, rows, left):
    frame = pd.DataFrame(np.random.default_rng(seed).normal(3, 1, (rows, 3)), columns=["x", "y", "z"])
    fit, smaller = (lf.lm(f"cbind({left}) ~ {right}", frame) for right in "x1")
    for call in fit.anova, lambda: manova(fit._stack.template, "Wilks", 3), lambda: smaller.anova(fit):
        with pytest.raises(lf.LinfitError, match="linearly dependent"):
            call()


def test_the_refusal_names_only_the_dependent_responses():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(20, 3)), columns=["x", "y", "z"])
    with pytest.raises(lf.LinfitError, match=r"involves 'y', 'I\(x - y\)'\.$"):
        lf.lm("cbind(y, z, I(x - y)) ~ x", frame).anova()


@pytest.mark.parametrize("type", [1, 2, 3])
def test_many_responses_are_tested_from_the_rows(type):
    rng, frame = np.random.default_rng(0), messy(n=400).dropna()
    Y = rng.normal(size=(len(frame), 300)) + 50
    fit = messy_fit(frame, "Y ~ x + x2 + g + z + offset(o)", env={"Y": Y})._stack.template
    assert fit.solution.reduced.leftover is not None
    root = np.sqrt(frame[["w"]].to_numpy())

    def log_determinant(right):
        X, left = lf.model_matrix(right, frame).to_numpy() * root, (Y - frame[["o"]].to_numpy()) * root
        residuals = left - X @ np.linalg.lstsq(X, left, rcond=None)[0]
        return np.linalg.slogdet(residuals.T @ residuals)[1]

    wilks = np.exp(log_determinant("~ x + g + z") - log_determinant("~ x + g" if type == 1 else "~ x + z"))
    assert manova(fit, "Wilks", type).loc["z" if type == 1 else "g", "Wilks"] == pytest.approx(wilks, rel=1e-7)


def test_absorbed_factors_are_as_good_as_their_dummies():
    frame = messy().assign(fixed=lambda rows: np.sin(rows["id"]))
    absorbed, dummies = (messy_fit(frame, f"cbind(y, z) ~ x + g {end}") for end in ("| id + h", "+ factor(id) + h"))
    assert_close(*(manova(fit._stack.template, "Pillai", 2).loc[["x", "g"]] for fit in (absorbed, dummies)), 1e-7)
    with pytest.raises(lf.LinfitError, match="involves 'fixed'"):
        messy_fit(frame, "cbind(y, fixed) ~ x | id + h").anova()
