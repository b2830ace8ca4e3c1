"""A loaded fit is the original without its rows, whichever release saved it."""

import datetime
import enum
import os
import pickle
import stat
import uuid
import warnings
import zipfile

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import linfit as lf
from tests.saved.contents import rewritten
from tests.saved.samples import ENV, HERE, data, fits
from tests.saved.version1_numbers import panel
from tests.support import example

FITS, FRAME = fits(), data()
NEW = FRAME.dropna().query("w > 0 and id > 0").head(7)


def results(fit):
    if isinstance(fit, lf.GroupedModel):
        whole = [fit.tidy(), fit.glance(), fit.predict(NEW, interval="prediction"), repr(fit)]
        return whole + [part for key in list(fit)[:2] for part in results(fit[key])]
    if isinstance(fit, lf.MultivariateModel):
        whole = [fit.tidy(), fit.glance(), fit.predict(NEW), fit.anova(test="F", type=3), fit.estimate("x"), repr(fit)]
        return whole + ([fit.anova()] if len(fit.responses) < 3 else []) + results(fit[fit.responses[-1]])
    robust, absorbed = "robust" in " ".join(fit.summary().notes), "|" in fit.formula
    found = [
        repr(fit.summary()),
        fit.tidy(),
        fit.glance(),
        fit.vcov,
        fit.anova(type=2),
        fit.anova(type=3),
        fit.predict(NEW),
    ]
    found += [] if robust else [fit.anova(), fit.drop1()]
    found += [] if robust or absorbed else [fit.vif()]
    found += [] if robust and absorbed else [fit.predict(NEW, interval="confidence")]
    found += list(fit.absorbed.values()) if absorbed else []
    found += [fit.path] if hasattr(fit, "path") else []
    found += [fit.linear_hypothesis(term=fit.terms[-1])]
    factor = "h" if "h" in fit.terms else "g"
    return [*found, fit.emmeans(factor), fit.emmeans(factor, weights="proportional").pairs()]


def assert_same(loaded, original, rtol):
    for ours, theirs in zip(results(loaded), results(original), strict=True):
        if isinstance(theirs, str):
            assert ours == theirs
        else:
            options = {"rtol": rtol, "atol": rtol, "check_dtype": False, "check_index_type": False}
            pd.testing.assert_frame_equal(pd.DataFrame(ours), pd.DataFrame(theirs), **options)


@pytest.mark.parametrize("name", FITS)
def test_a_loaded_fit_gives_the_same_results(name, tmp_path):
    FITS[name].save(path := tmp_path / "fit")
    loaded = lf.load(path, env=ENV)
    assert type(loaded) is type(FITS[name])
    assert_same(loaded, FITS[name], 1e-11)
    loaded.save(path)
    assert_same(lf.load(path, env=ENV), FITS[name], 1e-11)


def test_a_file_has_no_rows_and_does_not_grow_with_them(tmp_path):
    frame = pd.concat([FRAME] * 200, ignore_index=True).assign(email="someone@example.org")
    lf.lm("y ~ x + g", frame, weights=frame.w).robust(cluster=frame.index % 5000).save(path := tmp_path / "fit")
    assert path.stat().st_size < 4000 and b"email" not in zipfile.ZipFile(path).read("model.json")


@pytest.mark.parametrize(
    "call", ["residuals", "fitted", "hatvalues", "augment", "robust", "diagnostics", "plot", "predict", "update"]
)
def test_what_needs_rows_says_so(call):
    with pytest.raises(lf.LinfitError, match=r"needs the fit's rows.*update\(data=\)"):
        getattr(lf.load(HERE / "version1" / "messy.linfit"), call)()


def test_a_loaded_fit_is_fitted_again_to_data():
    loaded = pickle.loads(pickle.dumps(lf.load(HERE / "version1" / "cr2.linfit")))
    assert_allclose(loaded.update(data=FRAME).se, FITS["cr2"].se)


@pytest.mark.parametrize("formula", ["y ~ g:x + .", "y ~ .", "y ~ 1", "y ~ 0", "y ~ `dose (mg)` + I(x > mean(x))"])
def test_any_formula_comes_back(formula, tmp_path):
    frame = example("ten_rows")[["y", "x", "g"]].assign(**{"dose (mg)": np.arange(10.0) ** 2})
    for fit in lf.lm(formula, frame), lf.lm_fit(frame[["x", "dose (mg)"]].assign(one=1), frame.y):
        fit.save(tmp_path / "fit")
        loaded = lf.load(tmp_path / "fit")
        assert repr(loaded.summary()) == repr(fit.summary())
        with warnings.catch_warnings(action="ignore"):
            assert_allclose(loaded.predict(frame.assign(one=1)), fit.fitted)


def test_a_function_is_passed_again_and_a_constant_is_not_replaced():
    path = HERE / "version1" / "transforms.linfit"
    with pytest.raises(lf.LinfitError, match=r"needs 'half'.*env="):
        lf.load(path)
    assert_allclose(lf.load(path, ENV | {"k": [9.0, 11.0]}).predict(NEW), FITS["transforms"].predict(NEW))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda d: d.update(version=3), "format version 3"),
        (lambda d: d.update(format="other"), "not a fit that linfit saved"),
        (lambda d: d["model"].pop("variables"), "damaged"),
        (lambda d: d["model"].update(formula="y ~ x"), "damaged"),
        (lambda d: d["model"].update(formula="y ~ __import__('os')("), "damaged"),
        (lambda d: d["model"]["solution"]["rss"].update(offset=10**9), "damaged"),
        (lambda d: d["model"]["solution"]["rss"].update(shape=[10**15]), "damaged"),
        (lambda d: d["model"]["solution"]["rss"].update(type="O"), "damaged"),
        (lambda d: d["model"]["solution"]["inverse"].update(shape=[1, 1]), "damaged"),
    ],
)
def test_a_file_that_is_not_right_is_refused(change, message, tmp_path):
    with pytest.raises(lf.LinfitError, match=message):
        lf.load(rewritten(HERE / "version1" / "messy.linfit", tmp_path / "fit", change))


def test_a_truncated_foreign_absent_or_oversized_file_is_refused(tmp_path, monkeypatch):
    content, path = (HERE / "version1" / "messy.linfit").read_bytes(), tmp_path / "fit"
    flipped = bytes([*content[:300], content[300] ^ 1, *content[301:]])
    for damaged in b"", content[:100], content[:-10], flipped, pickle.dumps(FITS["messy"]), b"y,x\n1,2\n":
        path.write_bytes(damaged)
        with pytest.raises(lf.LinfitError, match="not a saved fit"):
            lf.load(path)
    with pytest.raises(lf.LinfitError, match="cannot read"):
        lf.load(tmp_path / "absent")
    monkeypatch.setitem(lf._storage.archive.LIMITS, "arrays.bin", 100)
    with pytest.raises(lf.LinfitError, match="too large"):
        lf.load(HERE / "version1" / "messy.linfit")


def test_a_save_that_fails_leaves_the_old_file(tmp_path, monkeypatch):
    FITS["messy"].save(path := tmp_path / "fit")
    before = path.read_bytes()

    def full(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(lf.LinfitError, match="No space"):
        FITS["hc3"].save(path)
    assert (path.read_bytes(), list(tmp_path.iterdir())) == (before, [path])


def test_saving_keeps_a_files_mode_and_writes_through_a_link(tmp_path):
    target, link = tmp_path / "target", tmp_path / "link"
    FITS["messy"].save(target)
    target.chmod(0o640)
    link.symlink_to(target)
    FITS["stepped"].save(link)
    assert link.is_symlink() and stat.S_IMODE(target.stat().st_mode) == 0o640
    assert lf.load(target).formula == FITS["stepped"].formula and len(list(tmp_path.iterdir())) == 2


@pytest.mark.parametrize("path", ["~no-such-user/fit", "a\0b", "x" * 300, "", "absent/fit", "loop", "pipe"])
def test_a_path_that_cannot_be_is_refused(path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    os.symlink("loop", "loop")
    os.mkfifo("pipe")
    with pytest.raises(lf.LinfitError, match=r"cannot"):
        FITS["messy"].save(path)
    with pytest.raises(lf.LinfitError, match=r"cannot"):
        lf.load(path)
    assert sorted(os.listdir()) == ["loop", "pipe"]


LEVELS = {
    "months": pd.period_range("2024-01", periods=4, freq="M"),
    "quarters": pd.period_range("2024Q1", periods=4, freq="Q-MAR"),
    "clock": [datetime.time(9, minute) for minute in range(4)],
    "dates": [datetime.date(2024, 1, day + 1) for day in range(4)],
    "times": pd.date_range("2024-01-01 00:00:00.000000001", periods=4, tz="Asia/Tokyo"),
    "durations": pd.to_timedelta(range(4), "h"),
    "uuids": [uuid.UUID(int=i) for i in range(4)],
    "tuples": [("a", 1), ("a", 2), ("b", 1), ("b", 2)],
    "bytes": [b"a", b"b", b"\xff", b"d"],
    "intervals": pd.interval_range(0, 4),
}


@pytest.mark.parametrize("kind", LEVELS)
@pytest.mark.parametrize("categorical", [False, True])
def test_levels_come_back_as_they_were(kind, categorical, tmp_path):
    column = pd.Series(LEVELS[kind]).take(FRAME.id % 4).set_axis(FRAME.index)
    frame, path = FRAME.assign(k=column.astype("category") if categorical else column), tmp_path / "fit"
    for formula, by in ("y ~ x | k", None), ("y ~ x | k:h", None), ("y ~ x + factor(k)", None), ("y ~ x", ["k", "h"]):
        (fit := lf.lm(formula, frame, by=by)).save(path)
        loaded = lf.load(path)
        assert_allclose(loaded.predict(frame), fit.fitted)
        if by:
            assert list(loaded) == list(fit) and loaded[list(fit)[3]].update(data=frame).nobs == fit[list(fit)[3]].nobs
        elif "|" in formula:
            assert [own.index.tolist() for own in loaded.absorbed.values()] == [
                own.index.tolist() for own in fit.absorbed.values()
            ]


def test_levels_that_a_file_cannot_hold_are_refused(tmp_path):
    sides = enum.Enum("Side", ["LEFT", "RIGHT"])
    frame = FRAME.assign(k=pd.Categorical.from_codes(FRAME.id % 2, list(sides)))
    with pytest.raises(lf.LinfitError, match="'k' has levels of the type Side"):
        lf.lm("y ~ x | k", frame).save(tmp_path / "fit")


@pytest.mark.parametrize("seed", range(4))
def test_a_weight_of_zero_beside_many_absorbed_levels(seed, tmp_path):
    rows = panel(seed)
    (fit := lf.lm("y ~ x | a + b", rows, weights="w")).save(tmp_path / "fit")
    assert_allclose(lf.load(tmp_path / "fit").predict(rows), fit.fitted)


@pytest.mark.parametrize("term", ["scale(x)", "poly(x, 1)", "I(x - mean(x))", "scale(as.numeric(factor(id)))"])
def test_a_centred_covariate_is_held_at_zero_after_loading(term, tmp_path):
    (fit := lf.lm(f"y ~ g + {term}:h", FRAME)).save(tmp_path / "fit")
    for each in fit, lf.load(tmp_path / "fit"):
        pair = each.emmeans("h").pairs().iloc[0]
        assert pair["estimate"] == 0 and np.isnan(pair["p.value"])
