"""Each analysis beside a factor of many levels, fit included, as a multiple of the plain fit's time. The target is 10.

python -m benchmarks.levels [--only TEXT] [--levels 2000 19000]
"""

from itertools import chain

import numpy as np
import pandas as pd

from benchmarks.harness import LINFIT, chosen, figure, measure, parser, ratio, show

ROWS, PLAIN = 150_000, "y ~ x1 + x2 + h + g"
SETUP = "import linfit as lf; new = data.query('w > 0').head(10_000)"
MODELS = {
    "plain": (PLAIN, {}),
    "aliased": ("y ~ x1 + x2 + both + h + g", {}),
    "nested": ("y ~ x1 + x2 + h + region + g", {}),
    "constant within": ("y ~ x1 + x2 + size + h + g", {}),
    "R² 0.99999": ("tight ~ x1 + x2 + h + g", {}),
    "binary": ("binary ~ x1 + x2 + h + g", {}),
    "weight zero": (PLAIN, {"weights": "w"}),
    "no intercept": ("y ~ 0 + g + x1 + x2 + h", {}),
    "sum": (PLAIN, {"contrasts": "sum"}),
    "SAS": (PLAIN, {"contrasts": "sas"}),
}
TRACED = "nested", "sum"  # The models whose memory is measured.
CALLS = {
    "fit": "fit.coef, fit.se",
    "summary": "fit.summary()",
    "anova": "fit.anova()",
    "Type II": "fit.anova(type=2)",
    "Type III": "fit.anova(type=3)",
    "estimate": "fit.estimate('h1 - h2')",
    "predict, intervals": "fit.predict(new, interval='confidence')",
    "emmeans": "fit.emmeans('h').pairs()",
    "hatvalues": "fit.hatvalues()",
    "cooks_distance": "fit.cooks_distance()",
    "drop1": "fit.drop1()",
    "diagnostics": "fit.diagnostics()",
    "HC1": "fit.robust('HC1').se",
    "HC3": "fit.robust('HC3').se",
    "HC1, clustered by the factor": "fit.robust('HC1', cluster='g').se",
    "HC1, clustered across it": "fit.robust('HC1', cluster='id').se",
}


def data(levels):
    rng = np.random.default_rng(0)
    g = rng.permutation(np.arange(ROWS) % levels)
    frame = pd.DataFrame({"x1": rng.normal(size=ROWS), "x2": rng.normal(size=ROWS), "id": rng.integers(100, size=ROWS)})
    frame["g"] = pd.Categorical.from_codes(g, [f"{i:05}" for i in range(levels)])
    frame["h"], frame["region"] = pd.Categorical(rng.integers(4, size=ROWS)), pd.Categorical(g * 10 // levels)
    frame["both"], frame["size"], frame["w"] = frame.x1 + frame.x2, rng.normal(size=levels)[g], (g != 7) * 1.0
    signal, noise = frame.x1 + rng.normal(size=levels)[g], rng.normal(size=ROWS)
    return frame.assign(y=signal + noise, tight=signal + 0.0045 * noise, binary=(signal + noise > 0) * 1.0)


def with_fit(code, model, repeats=3, traced=False):
    formula, options = model
    code = f"(fit := lf.lm('{formula}', data, **{options})), {code}"
    return LINFIT.of(code, setup=SETUP, budget=0, repeats=repeats, traced=traced)


def show_multiples(levels, codes, models=MODELS):
    if not codes:
        return
    plain = with_fit(CALLS["fit"], MODELS["plain"], repeats=25)
    cases = {
        name: [with_fit(code, model, traced=kind in TRACED) for kind, model in models.items()]
        for name, code in codes.items()
    }
    found = measure([plain, *chain(*cases.values())], data(levels))
    base = found[plain].seconds
    table = [
        [name, *(found[call].failure or ratio(found[call].seconds, base) for call in calls)]
        for name, calls in cases.items()
    ]
    title = f"{levels:,} levels and {ROWS:,} rows, in multiples of the plain fit's {found[plain]} ms"
    if peaks := [result.memory for call, result in found.items() if call.traced and not result.failure]:
        title += f". Peak memory is {figure(max(peaks))} MiB"
    show(title, ["Call", *models], table)


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--levels", type=int, nargs="+", default=[2000, 19_000])
    options = arguments.parse_args()
    for levels in options.levels:
        show_multiples(levels, chosen(CALLS, options))


if __name__ == "__main__":
    main()
