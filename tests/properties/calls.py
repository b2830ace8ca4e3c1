"""Every public call of a fit, and its result in a form that can be compared.

The names come from the class, so a new method is run at once, and fails here until it has its arguments.
"""

import dataclasses
import inspect
import warnings
from collections.abc import Iterator, Mapping
from numbers import Number

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from pandas.api.types import is_numeric_dtype

import linfit as lf


def arguments(frame):
    """For each method that is not only called bare, its sets of arguments by a name for each."""
    new = frame[(frame.w > 0) & (frame.s > -1.4)].dropna().head(6)
    slope = "x + 3 * x2"
    return {
        "add1": {"": {"scope": "v"}},
        "anova": {"": {}, "2": {"type": 2}, "3": {"type": 3}},
        "emmeans": {"": {"factors": "g"}, "proportional": {"factors": "g", "weights": "proportional"}},
        "emtrends": {"": {"factors": "g", "var": "z"}},
        "estimate": {"": {"L": slope}, "nonlinear": {"L": f"exp({slope})"}, "not estimable": {"L": "x"}},
        "is_estimable": {"": {"L": [slope, "x"]}},
        "linear_hypothesis": {"": {"L": slope, "rhs": 1}, "term": {"term": "g"}},
        "plot": {"": {"which": [2, 5]}},
        "plot_added": {"": {"terms": "x"}},
        "plot_coef": {"": {"keep": "g"}},
        "plot_fit": {"": {"x": "z"}},
        "plot_partial": {"": {"terms": "g"}},
        "power": {"": {"L": slope, "beta": {"x": 0.05}, "sigma": 1}},
        "predict": {
            "": {},
            "new": {"newdata": new},
            "confidence": {"newdata": new, "interval": "confidence"},
            "prediction": {"newdata": new, "interval": "prediction"},
            "terms": {"newdata": new, "type": "terms"},
        },
        "simulate": {"": {"seed": 1}},
        "slopes": {"": {"x": "z"}, "factor": {"x": "g"}},
        "update": {
            "": {},
            "formula": {"formula": ". ~ . + v"},
            "data": {"data": frame},
            "subset": {"subset": "s > -1"},
            "none": {"subset": None, "weights": None},
        },
    }


def public(kind):
    return [name for name in dir(kind) if not name.startswith("_")]


@dataclasses.dataclass
class Refusal:
    message: str


def results(fit, frame, but=()):
    """By the name of each call, its result or its Refusal. `save` has no result, and a property of its own."""
    found, given = {}, arguments(frame)
    for name in public(type(fit)):
        for variant, options in given.get(name, {"": {}}).items():
            call = f"{name} {variant}".strip()
            if name != "save" and name not in but and call not in but and _takes(fit, name, options):
                found[call] = attempt(_called, fit, name, options)
    return found


def _takes(fit, name, options):
    """A stack's method may lack some options of a single fit's."""
    method = getattr(type(fit), name)
    return not options or options.keys() <= inspect.signature(method).parameters.keys()


def _called(fit, name, options):
    member = getattr(fit, name)
    return member(**options) if callable(member) else member


def attempt(function, *given):
    with warnings.catch_warnings(action="ignore", category=lf.LinfitWarning):
        try:
            return plain(function(*given))
        except lf.LinfitError as error:
            return Refusal(str(error))


def plain(result):
    """Nested dicts of frames, arrays, numbers and text. What a result can go on to give is part of it."""
    if isinstance(result, lf.LinearModel):
        return {name: plain(getattr(result, name)) for name in ("coef", "se", "p_values", "nobs", "rss")}
    if isinstance(result, lf.MultivariateModel):
        return {name: plain(getattr(result, name)) for name in ("coef", "se", "nobs")}
    if isinstance(result, Figure):
        return _drawn(result)
    if isinstance(result, lf.MeansTable):
        return {"means": pd.DataFrame(result), "pairs": attempt(result.pairs), "eff": attempt(result.contrast, "eff")}
    if isinstance(result, lf.BoxCox):  # A likelihood is flat at its top, so the top's place has half the digits.
        return {"interval": np.array(result.interval), "inside": result.interval[0] < result.estimate}
    if isinstance(result, lf.AnovaTable):
        return {"table": pd.DataFrame(result), "sizes": attempt(result.effect_sizes)}
    if isinstance(result, pd.Series | pd.DataFrame):
        frame = pd.DataFrame(result)
        return frame.set_index("term") if frame.columns.tolist()[:1] == ["term"] else frame
    if dataclasses.is_dataclass(result):
        names = [field.name for field in dataclasses.fields(result) if not field.name.startswith("_")]
        return {name: plain(getattr(result, name)) for name in names}
    if isinstance(result, Mapping):
        return {key: plain(value) for key, value in result.items()}
    if isinstance(result, tuple | list | Iterator):
        return dict(enumerate(map(plain, result)))
    assert isinstance(result, Number | str | np.ndarray | np.bool_ | None), f"how is a {type(result)} compared?"
    return result


def _drawn(figure):
    lines = [line.get_xydata() for axis in figure.axes for line in axis.lines]
    points = [np.asarray(part.get_offsets()) for axis in figure.axes for part in axis.collections]
    plt.close(figure)
    return dict(enumerate(np.asarray(values, float) for values in lines + points))


def differences(ours, theirs, where="", *, within=False, tolerance=1e-7):
    """A line for each place where two results differ. If `within`, theirs may have further labels and other text."""
    if isinstance(ours, Refusal) or isinstance(theirs, Refusal):
        if type(ours) is not type(theirs):
            refusal, whose = (ours, "ours") if isinstance(ours, Refusal) else (theirs, "theirs")
            yield f"{where}: only {whose} is refused: {refusal.message}"
    elif isinstance(ours, dict) and isinstance(theirs, dict):
        if ours.keys() != theirs.keys() and not (within and all(isinstance(text, str) for text in ours.values())):
            yield f"{where}: has {list(ours)}, not {list(theirs)}"
        for key in ours.keys() & theirs.keys():
            place = f"{where} {key}".strip()
            yield from differences(ours[key], theirs[key], place, within=within, tolerance=tolerance)
    elif not (within and isinstance(ours, str)):
        try:
            _assert_same(ours, theirs, within, tolerance)
        except (AssertionError, KeyError) as error:
            yield f"{where}: {' '.join(str(error).split())[:400]}"


def _assert_same(ours, theirs, within, tolerance):
    if isinstance(ours, pd.DataFrame):
        _assert_same_frames(ours, theirs, within, tolerance)
    elif isinstance(ours, str | None) or theirs is None:
        assert ours == theirs, f"{ours!r} is not {theirs!r}"
    else:
        assert np.shape(ours) == np.shape(theirs), f"the shape is {np.shape(ours)}, not {np.shape(theirs)}"
        _assert_close(np.asarray(ours, float), np.asarray(theirs, float), tolerance)


def _assert_same_frames(ours, theirs, within, tolerance):
    """The cells are taken as arrays, since selecting a frame's columns costs more than most results do."""
    if within and _labels(ours) != _labels(theirs):
        theirs = theirs.loc[ours.index, ours.columns]
    assert ours.index.tolist() == theirs.index.tolist(), f"the rows are {ours.index}, not {theirs.index}"
    assert ours.columns.tolist() == theirs.columns.tolist(), f"the columns are {ours.columns}, not {theirs.columns}"
    is_number = np.array([is_numeric_dtype(dtype) for dtype in ours.dtypes], bool)
    if is_number.all():
        _assert_close(ours.to_numpy(float), theirs.to_numpy(float), tolerance)
    else:
        (ours, our_text), (theirs, their_text) = (_numbers_and_text(frame, is_number) for frame in (ours, theirs))
        _assert_close(ours, theirs, tolerance)
        assert our_text == their_text, f"{our_text} is not {their_text}"


def _numbers_and_text(frame, is_number):
    cells = frame.to_numpy(object)
    missing = pd.isna(cells)
    numbers, text = np.where(missing, np.nan, cells)[:, is_number], np.where(missing, "", cells)[:, ~is_number]
    return numbers.astype(float), [list(map(str, row)) for row in text]


def _labels(frame):
    return frame.index.tolist(), frame.columns.tolist()


def _assert_close(ours, theirs, tolerance):
    """`assert_allclose` is slow even to pass, so it is asked only to describe a difference."""
    limits = {"rtol": tolerance, "atol": tolerance / 100, "equal_nan": True}
    if not np.allclose(ours, theirs, **limits):
        assert_allclose(ours, theirs, **limits)


def assert_same(ours, theirs, **options):
    found = sorted(differences(ours, theirs, **options))
    assert not found, "\n".join(found)
