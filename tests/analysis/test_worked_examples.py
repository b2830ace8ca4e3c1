"""The theory of the rank-deficient model, on examples with known values."""

import numpy as np
import pandas as pd
import pytest

import linfit as lf
from tests.support import digits, example

ONE_WAY = example("one_way")
EFFECTS = lf.lm("y ~ C(group)", ONE_WAY, contrasts="indicator")
FOUR = "y ~ x1 + x2 + x3 + x4"


def test_three_solutions():
    assert EFFECTS.rank == 3
    assert EFFECTS.coef.tolist() == digits("15.2256904", "-4.8064086", "5.29441345", "NA")
    shortest = EFFECTS.solution("moore-penrose")
    assert shortest.coef.tolist() == digits("11.5412690", "-1.1219872", "8.9788348", "3.6844214")
    assert shortest.se.tolist() == digits("0.4419094", *["0.8461920"] * 3)
    for constraints in "sum", [0, 1, 1, 1], "C(group)1 + C(group)2 + C(group)3 = 0":
        found = EFFECTS.solution(constraints=constraints).coef.tolist()
        assert found == digits("15.3883587", "-4.9690769", "5.1317452", "-0.1626683")


def test_overall_anova():
    table = EFFECTS.overall_anova()
    assert table["Df"].to_dict() == {"Model": 2, "Residuals": 9, "Total": 11}
    assert table["Sum Sq"].tolist() == digits("204.211978", "37.494507", "241.706486")
    assert table.loc["Model", ["F value", "Pr(>F)"]].tolist() == digits("24.50903", "0.00022806")
    assert table["Variance"].tolist() == digits("17.8073", "4.1661", "21.9733")
    assert "Adjusted R-squared: 0.8104" in repr(table)


def test_projections():
    table = EFFECTS.projections()
    assert table.columns.tolist() == ["y", "reduced", "full", "difference", "residual"]
    assert (table**2).sum().tolist() == digits("3083.33", "2841.62", "3045.83", "204.21", "37.49")
    assert "y 3083.33, reduced 2841.62, full 3045.83" in repr(table)


def test_estimable_functions():
    table = EFFECTS.estimate([[1, 1, 0, 0], [0, 1, -1, 0], [1, 0, 0, 1], [12, 4, 4, 4]])
    assert table["Estimate"].tolist() == digits("10.4192818", "-10.1008221", "15.2256904", "184.660304")
    assert table["Std. Error"].tolist()[:2] == digits("1.0205460", "1.4432700")
    assert table.vcov.iloc[0, 1] == digits("1.0415141")
    with pytest.raises(lf.NotEstimableError, match=r"'C\(group\)1' is not estimable.*\(0.25, 0.75, -0.25, -0.25\)"):
        EFFECTS.estimate([0, 1, 0, 0])


@pytest.mark.parametrize(
    "L",
    [
        "C(group)1 - C(group)2",
        "C(group)1 = C(group)2",
        "(2*C(group)1 - C(group)2*2)/2",
        {"C(group)1": 1, "C(group)2": -1},
        pd.Series({"C(group)2": -1, "C(group)1": 1}),
        pd.DataFrame({"C(group)2": [-1], "C(group)1": [1]}),
        {"first - second": [0, 1, -1, 0]},
        np.array([0, 1, -1, 0]),
    ],
)
def test_every_form_of_l(L):
    assert EFFECTS.is_estimable(L) is True
    assert EFFECTS.estimate(L)["Estimate"].item() == digits("-10.1008221")


@pytest.mark.parametrize("L", ["C(group)", "group", [[0, 1, -1, 0], [0, 1, 0, -1], [0, 0, 1, -1]]])
def test_hypothesis_and_power(L):
    assert EFFECTS.linear_hypothesis(L).loc[2, ["Df", "F"]].tolist() == digits("2", "24.50903")
    found = EFFECTS.power(L, beta=[0, 10, 12, 11], sigma=2)
    assert [found.ncp, found.power] == digits("2.0000000", "0.1732824")


def test_eighty_percent_power_needs_21_a_group():
    design = lf.lm("y ~ 0 + C(group)", ONE_WAY.drop_duplicates("group"))
    powers = [design.power("C(group)", beta=[10, 12, 11], sigma=2, replicates=r).power for r in (20, 21)]
    assert powers[0] < 0.8 < powers[1]


def test_dependent_columns():
    fit = lf.lm(FOUR, example("dependent"))
    assert fit.coef.tolist() == digits("9.1439306", "2.2064385", "-1.0975118", "2.4945600", "NA")
    assert fit.anova()["Sum Sq"].tolist() == digits("184.648342", "139.538051", "72.856534", "7.713221")
    assert [fit.df_residual, fit.r_squared, fit.adj_r_squared] == digits("8", "0.9809435", "0.9737974")
    assert list(fit.r_squared_interval()) == digits("0.8979005", "0.9870000")
    assert "x4 = 0.1*x1 + 0.5*x2 + x3" in repr(fit.summary())
    assert "tol=" not in repr(fit.summary())


@pytest.mark.parametrize("saved", [lambda d: d.map(lambda v: float(f"{v:.8g}")), lambda d: d.astype("float32")])
def test_dependency_survives_rounding_in_the_file(saved):
    data = saved(example("dependent"))
    fit = lf.lm(FOUR, data)
    assert fit.aliased.tolist() == [False] * 4 + [True]
    assert "x4 = 0.1*x1 + 0.5*x2 + x3" in repr(fit.summary())
    assert fit.is_estimable("x1 + 0.1*x4")
    assert fit.predict(data).notna().all()
    advised = float(fit.summary().notes[-1].partition("tol=")[2].split()[0])
    assert lf.lm(FOUR, data, tol=advised).rank == 5


def test_dependent_columns_with_more_noise():
    fit = lf.lm(FOUR, example("dependent_noisy"))
    table = fit.overall_anova()
    assert table["Sum Sq"].tolist()[:2] == digits("182.1536", "69.4190")
    assert table.loc["Model", ["Df", "F value", "Pr(>F)"]].tolist() == digits("3", "6.997262", "0.01258989")
    assert table["Variance"].tolist() == digits("14.1929", "8.6774", "22.8702")
    found = [fit.r_squared, fit.adj_r_squared, *fit.r_squared_interval()]
    assert found == digits("0.7240598", "0.6205822", "0.0720555", "0.8171328")


def test_cell_means():
    fit = lf.lm("resistivity ~ 0 + C(instrument)", example("wafers"))
    assert fit.coef.tolist() == digits("124.30", "124.42", "116.78", "114.82", "114.32")
    assert fit.se.tolist() == digits(*["4.661858"] * 5)
    found = [fit.rss, fit.sigma, *fit.sigma_interval(), fit.sigma_mle**2, fit.loglik]
    assert found == digits("2173.292", "10.424231", "7.975153", "15.053315", "86.93168", "-91.287495")
    with_intercept = fit.update(". ~ . + 1")
    assert [with_intercept.summary().f_statistic, with_intercept.summary().f_p_value] == digits("1.17039", "0.35358")
    assert lf.equivalent(fit, with_intercept)
    assert with_intercept.r_squared_interval()[0] == 0
