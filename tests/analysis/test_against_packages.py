"""Every analysis against R, car, emmeans, sandwich and lmtest, on seven datasets."""

from functools import cached_property, partial

import numpy as np
import pytest

import linfit as lf
from tests.oracle import exchange
from tests.oracle.exchange import fit_of, grid, recorded
from tests.oracle.requests import ADJUSTMENTS, ANALYSES, MEASURES, MULTIVARIATE

RECORD = recorded("analyses")
assert_close = partial(exchange.assert_close, tolerance=1e-8)
INTERVAL = ["lower.CL", "upper.CL"]  # Of comparisons, which tests/oracle/means.py asks R for.
MESSY = "weighted, aliased and missing"


class Case:
    def __init__(self, name):
        self.name, self.answers = name, RECORD["answers"][name]
        self.first, self.second, self.cluster, self.response, self.scope = ANALYSES[name][3:]

    @cached_property
    def fit(self):
        """Not before its test runs, since every worker collects every case."""
        return fit_of(RECORD["requests"][self.name])

    def __getitem__(self, question):
        return grid(self.answers[question])


def cases(*, having=None, but=()):
    names = [
        name for name, answers in RECORD["answers"].items() if name not in but and (not having or having in answers)
    ]
    return pytest.mark.parametrize("case", list(map(Case, names)), ids=names)


def assert_same_table(ours, theirs, floor=1e-6):
    """R's table may have further columns, but must have all of ours."""
    for column in ours.columns:
        assert_close(ours[column], theirs[column], floor=floor * np.nanmax(np.abs(theirs[column])), what=column)


@cases()
def test_confint_effects_and_terms(case):
    assert case.fit.confint(0.9).columns.tolist() == case["confint"].columns.tolist()
    assert_close(case.fit.confint(0.9), case["confint"])
    assert_close(case.fit.effects.abs(), case["effects"].abs())
    assert_close(case.fit.predict(type="terms"), case["terms"], floor=1e-3)


@cases()
def test_nested_table(case):
    small = lf.lm(f"{case.fit.formula.partition(' ~')[0]} ~ 1", **_rows_of(case))
    assert_same_table(lf.anova(small, case.fit), case["nested"])


def _rows_of(case):
    request = RECORD["requests"][case.name]
    return {
        "data": exchange.decode_frame(request["data"]).loc[case.fit.fitted.index],
        "weights": request.get("weights"),
    }


@cases()
def test_type_two_is_cars(case):
    ours = case.fit.anova(type=2)
    assert ours.index.tolist() == case["type 2"].index.tolist()
    assert_same_table(ours, case["type 2"])
    assert repr(ours).partition("\n\nThere are no degrees of freedom")[0] == case.answers["type 2 text"]


@cases()
def test_type_three_is_emmeans_joint_tests(case):
    ours = case.fit.anova(type=3).rename(lambda label: label.replace("factor(", "").replace(")", ""))
    theirs = case["type 3"].drop("(confounded)", errors="ignore")
    tested = ours[ours["Df"] > 0].drop("Residuals")
    assert sorted(tested.index) == sorted(theirs.index)
    assert_close(tested.loc[theirs.index, ["Df", "Pr(>F)"]], theirs)


@cases()
def test_marginal_means(case):
    assert_same_table(case.fit.emmeans(case.first), case["means"])
    assert_same_table(case.fit.emmeans(case.first, weights="proportional"), case["proportional"])
    assert_same_table(case.fit.robust("HC1").emmeans(case.first), case["robust means"])
    if case.second:
        assert_same_table(case.fit.emmeans([case.first, case.second]), case["both"])


@cases()
@pytest.mark.parametrize("adjust", ADJUSTMENTS)
def test_pairs(case, adjust):
    ours, theirs = case.fit.emmeans(case.first).pairs(adjust), case[f"pairs {adjust}"]
    assert_same_table(ours.drop(columns=["p.value", *INTERVAL]), theirs)
    # R's ptukey is accurate to about 1e-8, in absolute terms.
    assert_close(ours["p.value"], theirs["p.value"], floor=1 if adjust == "tukey" else 0)


@cases(having="by")
def test_pairs_within_by(case):
    assert_same_table(case.fit.emmeans(case.first, by=case.second).pairs().drop(columns=INTERVAL), case["by"], floor=1)


@cases()
def test_polynomial_and_dunnett_contrasts(case):
    means = case.fit.emmeans(case.first)
    if means["emmean"].notna().all():
        in_order = case.fit.emmeans(case.first, at={case.first: means.index.tolist()})
        assert_same_table(in_order.contrast("poly").drop(columns=INTERVAL), case["poly"])
    ours, theirs = means.contrast("trt.vs.ctrl"), case["dunnett"]
    assert_same_table(ours.drop(columns=["p.value", *INTERVAL]), theirs)
    if ours["estimate"].count() == 1:  # emmeans gives no p-value here, and there is nothing to adjust for.
        assert_close(ours["p.value"], means.contrast("trt.vs.ctrl", adjust="none")["p.value"])
    else:  # R integrates by Monte Carlo, to 0.001.
        exchange.assert_close(ours["p.value"], theirs["p.value"], 1e-3, floor=1)


@cases()
@pytest.mark.parametrize("kind", ["HC0", "HC1", "HC2", "HC3"])
def test_sandwich(case, kind):
    kept = ~case.fit.aliased
    ours = case.fit.robust(kind).vcov.loc[kept, kept]
    assert_close(ours, case[kind], floor=np.sqrt(np.outer(np.diag(ours), np.diag(ours))))


@cases(having="cluster")
def test_clustered_sandwich(case):
    kept = ~case.fit.aliased
    ours = case.fit.robust("HC1", cluster=case.cluster).vcov.loc[kept, kept]
    theirs = case["cluster"]
    # In two cells all cars have the same number of carburettors, so these errors rest on one cluster.
    alone = ["factor(gear)4", "factor(vs)1", "factor(gear)4:factor(vs)1"] if case.name == "empty cell" else []
    assert ours.index[np.isnan(np.diag(ours))].tolist() == alone
    ours, theirs = (matrix.drop(index=alone, columns=alone) for matrix in (ours, theirs))
    assert_close(ours, theirs, floor=np.sqrt(np.outer(np.diag(ours), np.diag(ours))))


# On aliased fits car tests what is not estimable. Those are checked against a dense formula in test_robust.py.
@cases(but=("empty cell", MESSY))
def test_robust_type_two_is_cars(case):
    assert_same_table(case.fit.robust("HC1").anova(type=2), case["robust type 2"])


@cases()
@pytest.mark.parametrize("measure", MEASURES)
def test_influence(case, measure):
    ours = getattr(case.fit, measure.replace(".", "_"))()
    assert ours.index.astype(str).tolist() == case[measure].index.tolist()
    assert_close(ours, case[measure], floor=1e-4 * np.abs(case[measure]).max(axis=None))


@cases()
def test_influential_rows_are_those_that_r_marks(case):
    assert case.fit.influence_measures()["inf"].tolist() == (case["marked"]["value"] == 1).tolist()


@cases(but=("empty cell", MESSY))  # car refuses aliased fits.
def test_vif(case):
    assert_close(case.fit.vif(), case["vif"])


@cases()
def test_diagnostics(case):
    ours = case.fit.diagnostics()[["statistic", "p.value"]]
    assert_close(ours.loc["Shapiro-Wilk"], case["shapiro"], tolerance=1e-7)  # scipy's normal quantiles have 7 digits.
    assert_close(ours.loc["Bonferroni outlier"], np.minimum(case["outlier"]["value"], [np.inf, 1]))
    # lmtest's weights are not those of lm, and its Durbin-Watson test needs full rank.
    if "weights" not in RECORD["requests"][case.name]:
        assert_close(case.fit.diagnostics().loc["Breusch-Pagan"], case["bp"])
        if not case.fit.aliased.any():
            assert_close(ours.loc["Durbin-Watson"], case["dw"])


@cases()
def test_drop1_and_backward_step(case):
    assert case.fit.drop1().index.tolist() == case["drop1"].index.tolist()
    assert_same_table(case.fit.drop1(), case["drop1"], floor=1e-4)
    assert repr(case.fit.drop1()) == case.answers["drop1 text"]
    assert_same_table(case.fit.step().path.drop(columns=["Step", "Df", "Deviance"]), case["backward"])


@cases(having="add1")
def test_add1_and_step_with_a_scope(case):
    assert_same_table(case.fit.add1(case.scope), case["add1"])
    both = case.fit.step(case.scope, criterion="BIC").path.rename(columns={"BIC": "AIC"})
    assert_same_table(both.drop(columns=["Step", "Df", "Deviance"]), case["both ways"])
    assert_same_table(
        case.fit.step(case.scope, direction="forward").path.drop(columns=["Step", "Df", "Deviance"]), case["forward"]
    )


@cases()
@pytest.mark.parametrize("test", MULTIVARIATE)
def test_multivariate_anova(case, test):
    request = RECORD["requests"][case.name]
    left, right = request["formula"].split("~")
    ours = fit_of(request | {"formula": f"cbind({left}, {case.response}) ~ {right}"}).anova(test=test)
    assert ours.index.tolist() == case[test].index.str.strip().tolist()
    assert_same_table(ours, case[test], floor=0)
