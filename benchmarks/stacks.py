"""Analyses of many groups and of many responses, fit included, as multiples of the plain stacked fit's time.

python -m benchmarks.stacks [--only TEXT] [--members 20000]
"""

import numpy as np
import pandas as pd

from benchmarks.harness import LINFIT, chosen, figure, measure, parser, ratio, show

GROUP_ROWS, RESPONSE_ROWS = 50, 200
BY_GROUP = "lf.lm('y ~ x + z', data, by='k')"
RESPONSES = "lf.lm('Y ~ x + z + g', data, env={'Y': Y})"
TARGET = 5
# The call on groups, and the call on responses if it differs.
CALLS = {
    "estimate": (".estimate('x - z')", None),
    "linear_hypothesis": (".linear_hypothesis(['x', 'z'])", None),
    "anova": (".anova()", ".anova(test='F')"),
    "Type II": (".anova(type=2)", ".anova(type=2, test='F')"),
    "Type III": (".anova(type=3)", ".anova(type=3, test='F')"),
    "HC1": (".robust('HC1').se", None),
    "HC3": (".robust('HC3').se", None),
    "clustered HC1": (".robust('HC1', cluster='c').se", None),
    "clustered by default, p-values": (".robust(cluster='c').p_values", None),
    "save": (".save(folder / 'fit.linfit')", None),
}
EACH, EACH_TARGET = 'na_action="each", 1% missing', 10
ABSORBED, ABSORBED_SHARES = "absorbed", (0.05, 0.2, 1)  # Of the responses: 1,000, 4,000 and 20,000.


def groups(count):
    """Each group has 10 clusters of its own."""
    rows = np.arange(count * GROUP_ROWS)
    y, x, z = np.random.default_rng(0).normal(size=(3, len(rows)))
    return pd.DataFrame({"y": y, "x": x, "z": z, "k": rows // GROUP_ROWS, "c": rows // 5})


def samples():
    """The rows that the responses share: 3 levels of g, 20 clusters and 40 units."""
    rows = np.arange(RESPONSE_ROWS)
    x, z = np.random.default_rng(0).normal(size=(2, len(rows)))
    return pd.DataFrame({"x": x, "z": z, "g": pd.Categorical(rows % 3), "c": rows // 10, "unit": rows // 5})


def with_responses(count):
    """A setup that makes Y, and `gaps`, which is Y with 1% of its values missing."""
    return f"""{LINFIT.setup}
rng = np.random.default_rng(1)
Y = rng.normal(size=({RESPONSE_ROWS}, {count}))
gaps = np.where(rng.random(Y.shape) < 0.01, np.nan, Y)"""


def plain(fit):
    return f"(fit := {fit}).coef, fit.se"


def multiples(codes, data, setup=LINFIT.setup):
    """By name, the milliseconds and their multiple of the first code's."""
    calls = {name: LINFIT.of(code, setup=setup) for name, code in codes.items()}
    found = measure(calls.values(), data)
    base = found[next(iter(calls.values()))].seconds
    return {name: [found[call], ratio(found[call].seconds, base)] for name, call in calls.items()}


def show_analyses(options):
    of_groups, of_responses, targets = {"fit": plain(BY_GROUP)}, {"fit": plain(RESPONSES)}, {"fit": ""}
    for name, (call, own) in chosen(CALLS, options).items():
        of_groups[name], of_responses[name], targets[name] = BY_GROUP + call, RESPONSES + (own or call), TARGET
    if options.only in EACH:
        of_responses[EACH] = plain("lf.lm('Y ~ x + z + g', data, env={'Y': gaps}, na_action='each')")
        targets[EACH] = EACH_TARGET
    count = options.members
    left, right = multiples(of_groups, groups(count)), multiples(of_responses, samples(), with_responses(count))
    headers = [f"{count:,} groups of {GROUP_ROWS}", "Ratio", f"{RESPONSE_ROWS} rows, {count:,} responses", "Ratio"]
    table = [[name, *left.get(name, ["", ""]), *right[name], target] for name, target in targets.items()]
    show("Median milliseconds, and multiples of the fit", ["Call", *headers, "Target"], table)


def absorbed_row(count):
    fits = [f"lf.lm('Y ~ x + z {unit}', data, env={{'Y': Y}})" for unit in ("| unit", "+ factor(unit)")]
    calls = [LINFIT.of(plain(fit), setup=with_responses(count), traced=True) for fit in fits]
    absorbed, dummies = map(measure(calls, samples()).get, calls)
    times = [absorbed, dummies, ratio(absorbed.seconds, dummies.seconds)]
    return [f"{count:,}", *times, figure(absorbed.memory), figure(dummies.memory)]


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--members", type=int, default=20_000, help="how many groups, and how many responses")
    options = arguments.parse_args()
    if options.only != ABSORBED:
        show_analyses(options)
    if options.only in ABSORBED:
        headers = ["Responses", "Absorbed", "Dummies", "Ratio", "Peak MiB, absorbed", "Peak MiB, dummies"]
        table = [absorbed_row(round(share * options.members)) for share in ABSORBED_SHARES]
        show("Median milliseconds, with 40 units", headers, table)


if __name__ == "__main__":
    main()
