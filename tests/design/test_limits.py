"""Past a limit, the refusal names the term and comes before any large allocation. Below it, the model fits."""

import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import pytest

import linfit as lf

RNG = np.random.default_rng(0)
WIDE = pd.DataFrame(RNG.normal(size=(50, 40))).add_prefix("x").assign(y=RNG.normal(size=50))
IDS = pd.DataFrame({"a": np.arange(30000) % 15000, "b": np.arange(30000) // 3, "c": np.arange(30000), "y": 1.0})
SUM = " + ".join(f"x{i}" for i in range(13))


@pytest.mark.parametrize(
    ("formula", "data", "cause"),
    [
        ("y ~ .^20", WIDE, r"10,000 terms(.|\n)*\.\^20"),
        ("y ~ " + "*".join(WIDE.columns[:40]), WIDE, "10,000 terms"),
        (f"y ~ ({SUM})^13 : ({SUM})^13", WIDE, "10,000 terms"),
        ("y ~ C(a):C(b)", IDS, r"'C\(a\):C\(b\)' takes the model to 150,000,001 columns"),
        ("y ~ C(a)*C(b)", IDS, r"'C\(b\)' takes the model"),
        ("y ~ interaction(a, b)", IDS, "20,000 levels"),
        ("y ~ C(c)", IDS, r"'C\(c\)' has more than 20,000 levels"),
        ("y ~ poly(x0, 1e9)", WIDE, "degree must be"),
        ("y ~ cut(x0, 1:1e12)", WIDE, "at most"),
        ("y ~ " + "abs(" * 101 + "x0" + ")" * 101, WIDE, "at most 100 deep"),
        ("y ~ " + "(" * 100000, WIDE, "at most 100 deep"),
        ("y ~ I(" + "-" * 5000 + "x0)", WIDE, "at most 100 deep"),
    ],
    ids=range(12),
)
def test_refused_in_little_memory(formula, data, cause):
    tracemalloc.start()
    try:
        with pytest.raises(lf.LinfitError, match=cause):
            lf.lm(formula, data)
        assert tracemalloc.get_traced_memory()[1] < 40e6
    finally:
        tracemalloc.stop()


@pytest.mark.skipif(sys.platform != "linux", reason="the cap is Linux's")
def test_refused_under_a_memory_cap():
    code = """if 1:
        import resource, numpy as np, linfit as lf
        used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + 2**28,) * 2)
        ids = np.arange(10**6)
        try:
            lf.lm("y ~ C(a):C(b)", {"y": ids, "a": ids % 9000, "b": ids // 100})
        except lf.LinfitError as error:
            print(error)
    """
    assert "past the limit" in subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout


def test_two_thousand_terms_fit():
    X = RNG.normal(size=(2300, 2000))
    data = pd.DataFrame(X).add_prefix("x").assign(y=X[:, -1] + 0.1 * RNG.normal(size=2300))
    fit = lf.lm("y ~ " + " + ".join(data.columns[:-1]), data)
    assert (fit.rank, len(fit.anova())) == (2001, 2001)
    assert fit.coef["x1999"] == pytest.approx(1, abs=0.03)


@pytest.mark.parametrize("wrapper", ["abs(%s)", "I(1 + 1 * (%s)^1)", "(%s)"])
def test_deep_expressions_fit(wrapper):
    term = "x0"
    for _ in range(100 // wrapper.count("(") - wrapper.count("^")):
        term = wrapper % term
    assert lf.lm(f"y ~ {term}", WIDE).rank == 2


def test_a_long_sum_is_not_deep():
    assert lf.lm(f"y ~ I({' + '.join(['x0'] * 3000)})", WIDE).rss == pytest.approx(lf.lm("y ~ x0", WIDE).rss)


@pytest.mark.parametrize("formula", ["y ~ x0 + x1 + x2 + x3 + x4", "y ~ x0 + a*b", "y ~ x0 + x1 + x2 + x3 + g"])
def test_a_million_rows_need_less_than_half_their_size(formula):
    data = pd.DataFrame(RNG.normal(size=(6, 10**6)).T, columns=["y", "x0", "x1", "x2", "x3", "x4"])
    for name, levels in ("a", 12), ("b", 10), ("g", 1000):
        data[name] = pd.Categorical.from_codes(RNG.integers(levels, size=len(data)), range(levels))
    data = data[[name for name in data if name in formula]]
    size = data.memory_usage().sum()
    # Before pandas 3, a frame is copied unless copy-on-write is on.
    allowed = size / 2 + size * (pd.__version__ < "3")
    tracemalloc.start()
    assert lf.lm(formula, data).se.notna().all()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < allowed
