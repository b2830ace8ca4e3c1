"""Record R's Welch tests, and fixest's errors on a panel with gaps: python -m tests.oracle.dependent"""

from tests.oracle.exchange import encode_frame, record
from tests.oracle.panels import panel

# R's dataset, and the formula.
ONE_WAY = {"InsectSprays": "count ~ spray", "chickwts": "weight ~ feed", "PlantGrowth": "weight ~ group"}
SERIAL = {"HAC": "NW(2) ~ unit + time", "DK": "DK(2) ~ time"}
ON_PANEL = "y ~ x + z | unit"


def with_gaps():
    """Each unit lacks some periods, and no unit has the sixth."""
    frame = panel(5).assign(time=lambda d: d.time % 12).drop_duplicates(["unit", "time"])
    return frame[frame.time != 5].reset_index(drop=True)


def requests():
    found = {}
    for name, formula in ONE_WAY.items():
        response, factor = formula.split(" ~ ")
        two = f"data[as.integer(data${factor}) <= 2, ]"
        ask = {
            "F": f"with(oneway.test({formula}, data), c(statistic, parameter, p.value))",
            "t": f"with(t.test({formula}, {two}), c(statistic, parameter, p.value, conf.int))",
            "frame": f"list(y = data${response}, g = as.character(data${factor}))",
        }
        found[name] = {"data": name, "formula": formula, "ask": ask}
    ask = {
        f"{kind} {weights}": f"library(fixest); as.matrix(as.data.frame(coeftable(feols({ON_PANEL}, data, weights = "
        f"{weights}, vcov = {vcov}, ssc = ssc(K.adj = FALSE, G.adj = FALSE), fixef.rm = 'none'))))"
        for kind, vcov in SERIAL.items()
        for weights in ("NULL", "~w")
    }
    ask["versions"] = "paste('fixest', packageVersion('fixest'))"
    return found | {"panel": {"data": encode_frame(with_gaps()), "formula": "y ~ x", "ask": ask}}


if __name__ == "__main__":
    record("dependent", requests())
