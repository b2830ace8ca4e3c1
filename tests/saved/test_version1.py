"""Files that release 0.2.0 wrote open as the models that they were, with the numbers that it gave."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import linfit as lf
from tests.saved.contents import rewritten
from tests.saved.samples import ENV, fits
from tests.saved.version1_numbers import FOLDERS, frame, more_fits, numbers, recorded

PATHS = {path.stem: path for folder in FOLDERS for path in folder.glob("*.linfit")}
RECORDED = recorded()
# What 0.2.0 got wrong, or gave only with the rows. The former are compared with a fresh fit.
WRONG = {
    "matrix": ["anova", "type 2", "type 3", "drop1", "vif"],
    "centred": ["pairs of h"],
    "absorbed_cr2": ["means", "interval", "glance"],
    "cr2": ["glance", "type 2", "type 3"],  # Joint tests were on G - 1 df.
    "levels": ["means"],  # An error was NaN however little of it rested on one cluster.
    "absorbed_clustered": ["means", "interval"],
}
REFUSED = {"spoiled": ["vif", "absorbed"], "tuples": ["vif"]}


@pytest.mark.parametrize("name", RECORDED)
@pytest.mark.parametrize("saved_again", [False, True])
def test_a_file_gives_the_recorded_numbers(name, saved_again, tmp_path):
    fit = lf.load(PATHS[name], ENV)
    if saved_again and name != "spoiled":
        fit.save(tmp_path / "fit")
        fit = lf.load(tmp_path / "fit", ENV)
    found, expected = numbers(fit), RECORDED[name]
    if name in WRONG:
        right = numbers((more_fits() | {own.replace(", ", "_"): fit for own, fit in fits().items()})[name])
        expected = expected | {call: right[call] for call in WRONG[name] if call in expected}
    assert len(expected) > 5
    for call in expected.keys() - set(REFUSED.get(name, ())):
        assert_allclose(found[call], expected[call], rtol=1e-8, atol=1e-10, err_msg=call)


def test_groups_keep_their_shared_transforms_and_know_their_rows():
    groups, rows = lf.load(PATHS["groups_spline"]), frame()
    key = list(groups)[1]
    assert "its own" not in repr(groups)
    assert_allclose(groups.predict(rows[rows.t == key]), groups[key].predict(rows[rows.t == key]))
    assert groups[key].update(data=rows).nobs == groups[key].nobs < len(rows) / 2


def test_indicators_keep_their_columns_until_they_are_fitted_again():
    fit = lf.load(PATHS["indicators"])
    assert fit.coef.index.tolist() == ["x", "g::b", "g::c", "g::d", "h::v:o"]
    assert {"g::a", "h::u:o"} <= set(fit.update(data=frame()).coef.index)


def test_a_spoiled_file_keeps_its_summary_and_refuses_its_effects(tmp_path):
    fit = lf.load(PATHS["spoiled"])
    assert "on 2449 degrees of freedom" in repr(fit.summary())
    for call in lambda: fit.predict({"x": 0, "a": 1, "b": 1}), lambda: fit.absorbed, lambda: fit.save(tmp_path / "fit"):
        with pytest.raises(lf.LinfitError, match=r"0\.2\.0 damaged.*update\(data=\)"):
            call()


def array_entries(part):
    if isinstance(part, dict) and "offset" in part and "type" in part:
        yield part
    elif isinstance(part, dict | list):
        for item in part.values() if isinstance(part, dict) else part:
            yield from array_entries(item)


EDITS = {
    "type": lambda entry: entry.update(type="<i8" if entry["type"] == "<f8" else "<f8"),
    "offset": lambda entry: entry.update(offset=entry["offset"] + 8),
    "shape": lambda entry: entry.update(shape=[entry["shape"][0] - 1, *entry["shape"][1:]]),
}


@pytest.mark.parametrize("name", ["messy", "cr2", "absorbed_clustered", "responses"])
@pytest.mark.parametrize("edit", EDITS)
@pytest.mark.parametrize("version", [1, 2])
def test_an_edit_to_any_array_is_refused(name, edit, version, tmp_path):
    source, entries = PATHS[name], []
    if version == 2:
        lf.load(source).save(source := tmp_path / "new")
    lf.load(rewritten(source, tmp_path / "fit", lambda document: entries.extend(array_entries(document))))
    for i in (i for i, entry in enumerate(entries) if np.prod(entry["shape"])):
        edited = rewritten(source, tmp_path / "fit", lambda own, i=i: EDITS[edit](list(array_entries(own))[i]))
        with pytest.raises(lf.LinfitError, match="damaged"):
            lf.load(edited)


@pytest.mark.parametrize(
    "change",
    [
        lambda model: model["rows"].update(used=-5),
        lambda model: model["rows"].update(used=3),
        lambda model: model["rows"].update(in_subset=100),
        lambda model: model["rows"]["missing"].update(z=-2),
        lambda model: model["robust"].update(df=-1),
        lambda model: model["robust"].update(clusters=[-15]),
    ],
)
def test_an_impossible_count_is_refused(change, tmp_path):
    with pytest.raises(lf.LinfitError, match="damaged"):
        lf.load(rewritten(PATHS["cr2"], tmp_path / "fit", lambda document: change(document["model"])))
