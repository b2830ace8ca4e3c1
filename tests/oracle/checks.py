"""Record R's checks of a model: python -m tests.oracle.checks"""

# ruff: noqa: E501

from tests.oracle.exchange import encode_frame, record
from tests.support import messy

# The log-likelihood of a power, from lm alone. MASS's boxcox ignores offsets, and does not weight the response.
_PROFILE = """
    y <- model.response(model.frame(fit)); w <- weights(fit); used <- if (is.null(w)) TRUE else w > 0
    X <- model.matrix(fit); o <- model.offset(model.frame(fit))
    profile <- function(p) as.numeric(logLik(lm(I((y^p - 1) / p) ~ 0 + X, weights = w, offset = o))) + (p - 1) * sum(log(y[used]))
"""
ASK = {
    "power": _PROFILE + """
        best <- optimize(profile, c(-4, 4), maximum = TRUE, tol = 1e-9)
        gap <- function(p) profile(p) - best$objective + qchisq(0.95, 1) / 2
        c(best$maximum, uniroot(gap, best$maximum - c(6, 0), tol = 1e-11)$root,
          uniroot(gap, best$maximum + c(0, 6), tol = 1e-11)$root, best$objective)""",
    "mass": "MASS::boxcox(fit, c(-0.5, 0, 0.25, 0.5, 1), plotit = FALSE)$y",
    "car": "powerTransform(fit)$lambda",
    "press": "sum(rstandard(fit, type = 'predictive')^2)",
    "reset": "with(resettest(fit, power = 2:3), c(statistic, parameter[1], p.value))",
    "levene": "unlist(leveneTest(residuals(fit), interaction(model.frame(fit)[-1], drop = TRUE))[1, c(2, 1, 3)])",
    "added": "pdf(NULL); found <- avPlots(fit, ask = FALSE); dev.off(); do.call(cbind, found)",
    "partial": "residuals(fit, 'partial')",
}  # fmt: skip


def _case(data, formula, ask, **options):
    return {"data": data, "formula": formula, "ask": {name: ASK[name] for name in ask.split()}, **options}


def requests():
    plain, frame = "power mass car press", messy()
    frame = encode_frame(frame.assign(o=frame["o"] / 4))
    return {
        "datasets": {"ask": {name: f"encode_frame({name})" for name in ("cars", "USArrests", "PlantGrowth")}},
        "trees": _case("trees", "Volume ~ log(Height) + log(Girth)", f"{plain} reset added partial"),
        "cars": _case("cars", "dist ~ speed", f"{plain} reset added partial"),
        # With no intercept, or with weights, neither MASS nor car maximizes lm's likelihood.
        "origin": _case("cars", "dist ~ 0 + speed", "power press reset"),
        "ozone": _case("airquality", "Ozone ~ Solar.R + Wind + factor(Month)", f"{plain} reset added partial"),
        "spline": _case("mtcars", "mpg ~ ns(hp, df = 3) + poly(wt, 2) + ordered(cyl)", f"{plain} reset partial"),
        "states": _case("USArrests", "I(Assault^6) ~ Murder + UrbanPop", "power mass press reset"),
        "weighted": _case("mtcars", "mpg ~ wt + hp", "power press added partial", weights="gear"),
        "plants": _case("PlantGrowth", "weight ~ group", f"{plain} levene partial"),
        "crossed": _case("warpbreaks", "breaks ~ wool * tension", f"{plain} levene added"),
        "additive": _case("warpbreaks", "breaks ~ wool + tension", f"{plain} levene reset"),
        "unbalanced": _case("mtcars", "mpg ~ factor(cyl) * factor(gear)", "power mass levene"),
        "messy": _case(frame, "y ~ x + x2 + z + g * h + offset(o)", "power press", weights="w"),
    }


if __name__ == "__main__":
    record("checks", requests())
