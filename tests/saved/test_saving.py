"""A loaded fit is the original without its rows, whichever release saved it."""

import json
import os
import pickle
import warnings
import zipfile

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import linfit as lf
from tests.saved.samples import ENV, HERE, data, fits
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


@pytest.mark.parametrize("name", FITS)
def test_the_files_of_version_one_open(name):
    assert_same(
        lf.load(HERE / "version1" / f"{name.replace(', ', '_').replace(' ', '_')}.linfit", ENV), FITS[name], 1e-8
    )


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


def rewritten(source, target, change):
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w") as new:
        document = json.loads(old.read("model.json"))
        change(document)
        new.writestr("model.json", json.dumps(document))
        new.writestr("arrays.bin", old.read("arrays.bin"))
    return target


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda d: d.update(version=2), "format version 2"),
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
