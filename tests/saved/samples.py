"""The fits whose files are kept here. `python -m tests.saved.samples` adds those that the current version lacks.

A file is never written again: every later release must open it as it is.
"""

from pathlib import Path

import numpy as np
import pandas as pd

import linfit as lf
from linfit._storage.archive import VERSION
from tests.support import MESSY

HERE = Path(__file__).parent
ENV = {"half": lambda v: v / 2}


def data():
    """Like `messy`, but from arithmetic alone, so that it is the same under any numpy."""
    i = np.arange(280)
    frame = pd.DataFrame(
        {"x": 10 + 2 * np.sin(i * 1.7), "z": np.cos(i * i * 0.3), "o": np.sin(i * 0.9), "id": i * 7 % 15}
    )
    frame["g"], frame["h"] = np.array(list("aaabbcd"))[i % 7], np.array(list("uv"))[i // 3 % 2]
    frame.loc[frame.g == "c", "h"] = "u"
    frame["x2"], frame["many"], frame["w"] = 3 * frame.x - 2, i // 2, (1 + i % 4 / 2) * (i % 37 != 5)
    frame["t"] = pd.Timestamp("2024-03-01", tz="Europe/Paris") + pd.to_timedelta(i % 3, "D")
    frame["y"] = frame.x + frame.o + 2 * (frame.g == "b") + np.sin(i * i * 1.1)
    frame.loc[[2, 30], "z"] = np.nan
    return frame


def fits():
    frame, wide = data(), np.sin(np.outer(np.arange(280), np.arange(1, 41)) ** 1.5)
    messy = lf.lm(MESSY, frame, weights="w")
    env = ENV | {"k": [9.5, 10.5], "M": pd.DataFrame({"uv": [1, -1]}, list("uv"))}
    return {
        "messy": messy,
        "transforms": lf.lm(
            "log(y) ~ poly(o, 2) + bs(x, knots=k) + scale(half(id)) + cut(z, 3) + "
            "relevel(g, 'b') + C(h, M) + factor(t)",
            frame,
            env=env,
            subset="id > 0",
        ),
        "stepped": lf.lm("y ~ x + g + h + z", frame, contrasts={"g": "sum"}, offset="o").step(),
        "hc3": messy.robust(),
        "cr2": messy.robust("CR2", cluster="id"),
        "levels": lf.lm("y ~ x + h + factor(many)", frame).robust("HC1", cluster="id + g"),
        "absorbed": lf.lm("y ~ x + h + i(g, o, ref='b') | many + id:t", frame),
        "absorbed, clustered": lf.lm("y ~ x + h | many + g", frame, weights="w").robust("HC1", cluster="many"),
        "responses": lf.lm("cbind(y, z) ~ x + g + h", frame),
        "many responses": lf.lm("Y ~ x + h", frame, env={"Y": wide}),
        "groups": lf.lm("y ~ x + h + scale(o)", frame, by=["g", "t"]),
    }


if __name__ == "__main__":
    for name, fit in fits().items():
        if not (path := HERE / f"version{VERSION}" / f"{name.replace(', ', '_').replace(' ', '_')}.linfit").exists():
            path.parent.mkdir(exist_ok=True)
            fit.save(path)


def experiment(subjects=15):
    """Subjects s at four times t, in blocks that have one of each group g. x varies within subjects, and z between."""
    rng, s = np.random.default_rng(0), np.arange(4 * subjects) // 4
    t, (z, level, slope) = np.arange(len(s)) % 4 + 1, rng.normal(size=(3, subjects))[:, s]
    x, noise = rng.normal(size=(2, len(s)))
    columns = {"s": s + 1, "t": t, "block": s // 3, "g": (s % 3).astype(str), "x": x, "z": z}
    return pd.DataFrame(columns | {"y": level + slope * t + noise}, index=[f"r{i}" for i in range(len(s))])
