"""What is asked of R about every fit, and how linfit's answers are held against it."""

import re
import warnings

import numpy as np

import linfit as lf
from tests.oracle.exchange import assert_close, decode_frame, grid

ASK = {
    "coef": "coef(fit)",
    "se": "if (length(coef(fit))) sqrt(diag(vcov(fit))) else numeric(0)",
    "anova": "anova(fit)",
    "fitted": "fitted(fit)",
    "measures": "with(summary(fit), c(sigma, r.squared, adj.r.squared, logLik(fit), AIC(fit), BIC(fit), nobs(fit)))",
    "predict": "predict(fit, if (is.null(new)) head(data, 12) else new, interval = 'prediction', weights = 1,"
    " rankdeficient = 'NA')",
    # R takes a row of zeros, whose prediction is certain, as not estimable. So it is also asked unchecked.
    "certain": "predict(fit, if (is.null(new)) head(data, 12) else new, interval = 'prediction', weights = 1,"
    " rankdeficient = 'simple')",
    "zeros": "right <- delete.response(terms(fit)); rows <- model.frame(right, if (is.null(new)) head(data, 12) else"
    " new, na.action = na.pass, xlev = fit$xlevels);"
    " rowSums(abs(model.matrix(right, rows, fit$contrasts))) == 0",
    "print": "printed(fit)",
    "summary": "printed(summary(fit))",
    "anova text": "printed(anova(fit))",
}


def assert_same_numbers(fit, request, answer):
    """To 1e-9. A value that is nearly zero has no relative accuracy, and is judged on the scale of its neighbours."""
    coef, se, table = grid(answer["coef"])["value"], grid(answer["se"])["value"], grid(answer["anova"])
    assert fit.coef.index.tolist() == coef.index.tolist(), "labels"
    assert fit.aliased.tolist() == coef.isna().tolist(), "NA pattern"
    size = np.abs(grid(answer["fitted"]).to_numpy()).max() + np.nan_to_num(fit.sigma)
    noisy = fit.sigma > 1e-6 * size
    lengths = np.linalg.norm(fit.model_matrix(), axis=0)
    floor = se.to_numpy() if noisy else 1e-2 * np.nansum(np.abs(coef) * lengths) / np.where(lengths > 0, lengths, 1)
    assert_close(fit.coef, coef, floor=floor, what="coefficients")
    ours = fit.anova()
    assert ours.index.tolist() == table.index.tolist(), "ANOVA rows"
    assert ours["Df"].tolist() == table["Df"].tolist(), "ANOVA degrees of freedom"
    assert_close(
        ours["Sum Sq"], table["Sum Sq"], floor=1e-4 * table["Sum Sq"].sum() + 1e-12 * size**2, what="sums of squares"
    )
    known = fit.fitted.notna().to_numpy()
    assert_close(fit.fitted[known], grid(answer["fitted"])[known], floor=size, what="fitted values")
    if noisy or not fit.df_residual:
        assert_close(fit.se, se, what="standard errors")
    if noisy:
        assert_close(ours[["F value"]], table[["F value"]], floor=1, what="F")
        assert_close(np.log(ours[["Pr(>F)"]] + 1e-300), np.log(table[["Pr(>F)"]] + 1e-300), floor=10, what="p")
        measures = [fit.sigma, fit.r_squared, fit.adj_r_squared, fit.loglik, fit.aic, fit.bic, fit.nobs]
        assert_close(measures, grid(answer["measures"]), floor=[0, 1, 1, 1, 1, 1, 1], what="measures")
    # With no coefficients, R predicts the old rows in place of the new.
    if "error" not in answer["predict"] and len(coef):
        new = decode_frame(request["new"]) if "new" in request else decode_frame(request["data"]).head(12)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", lf.LinfitWarning)
            table = fit.predict(new, interval="prediction", weights=1)
        predicted, unchecked = table.to_numpy(), grid(answer["certain"]).to_numpy()
        zeros = grid(answer["zeros"]).to_numpy() == 1
        theirs = np.where(zeros, unchecked, grid(answer["predict"]).to_numpy())
        columns = slice(None) if noisy else slice(1)
        assert_close(predicted[:, columns], theirs[:, columns], floor=size, what="predictions")


def without_call(text):
    """R's call names its data, and wraps in its own way."""
    return re.sub(r"\A\nCall:\n.*?\n\n", "", text, flags=re.DOTALL)


def shows_noise(text):
    """Whether R prints a value that is zero but for rounding, such as 1.055e-15, anywhere but as a p-value."""
    lines = [line for line in text.splitlines() if "p-value" not in line]
    return any(re.search(r"e-(1[3-9]|[23]\d)(?!\s*\*\*\*)|-?0\.0+e\+00", line) for line in lines)


def texts(fit, answer):
    """Pairs of linfit's text, up to its own notes, and R's."""
    ours = {"print": repr(fit), "summary": repr(fit.summary()), "anova text": repr(fit.anova())}
    for name, text in ours.items():
        theirs = without_call(answer[name]).rstrip("\n")
        if not shows_noise(theirs):
            lines = without_call(text).split("\n")
            yield _with_rs_ties(fit, "\n".join(lines[: theirs.count("\n") + 1]), theirs), theirs


def _with_rs_ties(fit, ours, theirs):
    """A value such as 33.135, shown to two places, goes up or down by rounding noise alone. There, take R's way."""
    number = r"-?\d+\.\d+"
    summary, others = fit.summary(), iter(re.findall(number, theirs))
    values = np.concatenate([np.ravel(part) for part in (fit.anova(), summary.coefficients, summary.residuals)])

    def settled(match):
        other = next(others, match[0])
        middle = (float(match[0]) + float(other)) / 2
        return (
            other if len(other) == len(match[0]) and np.isclose(values, middle, rtol=1e-12, atol=0).any() else match[0]
        )

    return re.sub(number, settled, ours)
