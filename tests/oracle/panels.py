"""Record fixest's, sandwich's and estimatr's answers on panels: python -m tests.oracle.panels"""

# ruff: noqa: E501

import numpy as np
import pandas as pd

from tests.oracle.exchange import encode_frame, record

ABSORBED = [
    "y ~ x + z + g | unit",
    "y ~ x + z | unit + period",
    "y ~ x * z | unit + firm",
    "y ~ x + z | unit + period^g",
]
EVENT = "y ~ x + i(period, treated, ref = 2) | unit + period"
PLAIN = "y ~ x + z + g"
# Each covariance: linfit's arguments, and R's.
FIXEST = {
    "classical": (None, "'iid'"),
    "HC1": ({"kind": "HC1"}, "'hetero'"),
    "unit": ({"kind": "HC1", "cluster": "unit"}, "~unit"),
    "site": ({"kind": "HC1", "cluster": "site"}, "~site"),
    # Left alone, fixest raises a negative eigenvalue to zero, which changes every error.
    "unit and site": (
        {"kind": "HC1", "cluster": "unit + site"},
        "fixest::vcov_cluster(~unit + site, vcov_fix = FALSE)",
    ),
}
SANDWICH = {
    "two ways": ({"kind": "HC1", "cluster": "unit + site"}, "vcovCL(fit, ~unit + site)"),
    "three ways": ({"kind": "HC1", "cluster": ["unit", "site", "firm"]}, "vcovCL(fit, ~unit + site + firm)"),
    "combination": ({"kind": "HC1", "cluster": "site:g"}, "vcovCL(fit, interaction(data$site, data$g, drop = TRUE))"),
    # With weights, vcovCL's HC3 is not the jackknife, so the refits are made.
    "CR3": ({"kind": "CR3", "cluster": "site"}, "if (is.null(weights(fit))) vcovCL(fit, ~site, type = 'HC3') else tcrossprod(sapply(0:17, function(g) coef(lm(y ~ x + z + g, data[data$site != g, ], weights = w)) - coef(fit)))"),
    "HAC": ({"kind": "HAC", "lags": 3}, "NeweyWest(fit, lag = 3, prewhite = FALSE)"),
    "HAC in time": ({"kind": "HAC", "lags": 5, "time": "time"}, "NeweyWest(fit, lag = 5, order.by = data$time, prewhite = FALSE)"),
}  # fmt: skip


def panel(seed):
    """Unbalanced, and connected."""
    rng, n = np.random.default_rng(seed), 400
    sizes = {"unit": 40, "period": 5, "firm": 15, "site": 18}
    frame = pd.DataFrame({name: rng.integers(size, size=n) for name, size in sizes.items()})
    x, z, noise = rng.normal(size=(3, n)) + rng.normal(size=(3, 40))[:, frame["unit"]]
    frame = frame.assign(x=x, z=z, g=rng.choice(list("abc"), n), w=rng.uniform(0.5, 3, n), treated=frame["unit"] % 2)
    return frame.assign(y=x + noise * np.exp(z / 3), time=rng.permutation(n)).round(4)


def requests():
    found = {}
    for seed, weights in enumerate([None, None, "w", "w"]):
        weighted = ", weights = ~w" if weights else ""
        # fixest's default shares the smallest G among the ways; "conventional" gives each its own, as sandwich does.
        ask = {
            f"{formula}: {name}": f"as.matrix(as.data.frame(fixest::coeftable(fixest::feols({formula}, data{weighted}, vcov = {vcov}, ssc = fixest::ssc(G.df = 'conventional'), fixef.tol = 1e-11, fixef.rm = 'none'))))"
            for formula in [*ABSORBED, EVENT]
            for name, (_, vcov) in FIXEST.items()
        }
        ask |= {name: code for name, (_, code) in SANDWICH.items()}
        for name, more, rows in ("CR2", "", "1:5"), ("CR2 absorbed", " + factor(unit)", "2:5"):
            call = f"estimatr::lm_robust({PLAIN}{more}, data, clusters = site{weighted.replace('~', '')})"
            ask[name] = f"with({call}, cbind(coefficients, std.error, df, p.value))[{rows}, ]"
        ask["versions"] = "sapply(c('fixest', 'estimatr'), function(name) paste(name, packageVersion(name)))"
        found[str(seed)] = {"data": encode_frame(panel(seed)), "formula": PLAIN, "weights": weights, "ask": ask}
    return found


if __name__ == "__main__":
    record("panels", requests())
