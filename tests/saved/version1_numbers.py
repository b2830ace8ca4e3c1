"""The numbers that release 0.2.0 gave for its own files.

Run with that release first on the path, `python tests/saved/version1_numbers.py` writes the files of `more_fits` that
are absent, and records the numbers of every file. Neither a file nor a record is ever written again.
"""

import gzip
import json
import warnings

import numpy as np
import pandas as pd

import linfit as lf
from tests.saved.samples import ENV, HERE, data

FOLDERS = HERE / "version1", HERE / "version1_more"
RECORD = HERE / "version1_more" / "numbers.json.gz"


def frame():
    rows = data()
    return rows.assign(pair=pd.Series(list(zip(rows.h, rows.id % 2, strict=True)), dtype="category"), one=1.0)


def panel(seed, n=3000):
    """Two factors of many levels, and one weight of zero."""
    rng = np.random.default_rng(seed)
    rows = pd.DataFrame({"a": rng.integers(300, size=n), "b": rng.integers(250, size=n), "x": rng.normal(size=n)})
    return rows.assign(y=rows.x + rng.normal(size=n), w=1.0 * (rows.index != 9))


def more_fits():
    rows = frame()
    return {
        "indicators": lf.lm("y ~ 0 + x + i(g) + i(h):o", rows),
        "groups_spline": lf.lm("y ~ h + ns(x, 3) + i(g)", rows.assign(x=rows.x + rows.id), by="t", subset="id > 0"),
        "centred": lf.lm("y ~ g + scale(x):h", rows),
        "matrix": lf.lm_fit(rows[["one", "x", "o"]], rows.y),
        "tuples": lf.lm("y ~ x + g | pair", rows),
        "hac": lf.lm("y ~ x + h + factor(many)", rows).robust("HAC", lags=2),
        "absorbed_cr2": lf.lm("y ~ x + h | g", rows, weights="w").robust("CR2", cluster="id"),
        "spoiled": lf.lm("y ~ x | a + b", panel(7), weights="w"),
    }


def numbers(fit):
    """By name, an array of each result that the fit gives."""
    new = frame().dropna().query("w > 0 and id > 0").head(7)
    if isinstance(fit, lf.GroupedModel):
        calls = {"predict": lambda: fit.predict(new, interval="prediction")}
        members = list(fit)[:2]
    elif isinstance(fit, lf.MultivariateModel):
        calls = {"predict": lambda: fit.predict(new), "type 3": lambda: fit.anova(test="F", type=3), "anova": fit.anova}
        members = fit.responses[-1:]
    else:
        factor, members = "h" if "h" in fit.terms else "g", []
        calls = {
            "residuals": lambda: fit.summary().residuals,
            "vcov": lambda: fit.vcov,
            "anova": fit.anova,
            "type 2": lambda: fit.anova(type=2),
            "type 3": lambda: fit.anova(type=3),
            "drop1": fit.drop1,
            "vif": fit.vif,
            "predict": lambda: fit.predict(new),
            "interval": lambda: fit.predict(new, interval="confidence"),
            "absorbed": lambda: pd.concat([own.reset_index(drop=True) for own in fit.absorbed.values()]),
            "path": lambda: fit.path,
            "means": lambda: fit.emmeans(factor),
            "pairs": lambda: fit.emmeans(factor, weights="proportional").pairs(),
            "pairs of h": lambda: fit.emmeans("h", by="g").pairs(),
            "trends": lambda: fit.emtrends(factor, var="x"),
        }
    found = {f"{key}: {name}": own for key in members for name, own in numbers(fit[key]).items()}
    for name, call in {"tidy": fit.tidy, "glance": fit.glance, **calls}.items():
        with warnings.catch_warnings(action="ignore", category=lf.LinfitWarning):
            try:
                found[name] = pd.DataFrame(call()).select_dtypes("number").to_numpy(float)
            except lf.LinfitError:
                continue
    return found


def recorded():
    return json.loads(gzip.decompress(RECORD.read_bytes()))["files"]


if __name__ == "__main__":
    assert lf.__version__ == "0.2.0" and not hasattr(lf.GroupedModel, "keys"), "this needs the release itself"
    FOLDERS[1].mkdir(exist_ok=True)
    fresh = more_fits()
    for name, fit in fresh.items():
        if not (path := FOLDERS[1] / f"{name}.linfit").exists():
            fit.save(path)
    paths = [path for folder in FOLDERS for path in sorted(folder.glob("*.linfit"))]
    unreadable = {name: fresh[name] for name in ("spoiled", "tuples")}  # The release could not use these files.
    fits = {path.stem: unreadable.get(path.stem) or lf.load(path, ENV) for path in paths}
    files = {stem: {name: values.tolist() for name, values in numbers(fit).items()} for stem, fit in fits.items()}
    with RECORD.open("xb") as file:
        file.write(gzip.compress(json.dumps({"linfit": lf.__version__, "files": files}).encode(), mtime=0))
