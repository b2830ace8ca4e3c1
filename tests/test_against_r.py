"""Fits of R's datasets, and random models, against R's recorded answers."""

import json
from collections import Counter

import pytest

import linfit as lf
from tests.oracle import core
from tests.oracle.exchange import assert_close, decode_frame, fit_of, grid, recorded
from tests.oracle.random_models import outcomes
from tests.oracle.verdicts import PINNED

FITS, RANDOM, EXPRESSIONS = map(recorded, ("fits", "random", "expressions"))
VERDICTS = json.loads(PINNED.read_text())


@pytest.mark.parametrize("name", FITS["requests"])
def test_numbers_are_rs(name):
    request = FITS["requests"][name]
    core.assert_same_numbers(fit_of(request), request, FITS["answers"][name])


@pytest.mark.parametrize("name", FITS["requests"])
def test_printed_text_is_rs(name):
    pairs = list(core.texts(fit_of(FITS["requests"][name]), FITS["answers"][name]))
    assert pairs
    for ours, theirs in pairs:
        assert ours == theirs


def test_a_third_of_at_least_sixty_fits_are_rank_deficient():
    deficient = [grid(answer["coef"]).isna().any().item() for answer in FITS["answers"].values()]
    assert len(deficient) >= 60
    assert sum(deficient) >= len(deficient) / 3


@pytest.mark.parametrize("seed", RANDOM["requests"])
def test_random_model_is_rs_or_a_listed_departure(seed):
    found = {name: judge() for name, judge in outcomes(RANDOM["requests"][seed], RANDOM["answers"][seed])}
    assert {name: verdict for name, verdict in found.items() if verdict != "same"} == VERDICTS[seed]["others"]
    assert len(found) == VERDICTS[seed]["count"]


def test_the_random_comparisons_have_known_totals():
    kinds = Counter(verdict.partition(":")[0] for own in VERDICTS.values() for verdict in own["others"].values())
    assert kinds == {"departure": 186, "not compared": 110, "does not apply": 56, "R fails": 21, "both refuse": 2}
    assert sum(own["count"] for own in VERDICTS.values()) == 1811


@pytest.mark.parametrize("seed", RANDOM["requests"])
def test_random_model_is_rs_on_the_fast_route_too(seed, monkeypatch):
    monkeypatch.setattr("linfit._fitting.fit.suits_householder", lambda sample: False)
    monkeypatch.setattr("linfit._fitting.reduce.SMALL", 0)
    test_random_model_is_rs_or_a_listed_departure(seed)


@pytest.mark.parametrize("text", EXPRESSIONS["requests"])
def test_expression_has_rs_columns(text):
    theirs, ours = grid(EXPRESSIONS["answers"][text]["X"]), lf.model_matrix(f"~ {text}", decode_frame("mtcars"))
    assert ours.columns.tolist() == theirs.columns.tolist()
    assert ours.index.astype(str).tolist() == theirs.index.tolist()
    assert_close(ours, theirs, 1e-12, floor=1)


def test_correlations_print_as_rs():
    text = repr(lf.lm("mpg ~ wt + hp", decode_frame("mtcars")).summary(correlation=True))
    assert "Correlation of Coefficients:\n   (Intercept) wt   \nwt -0.73            \nhp  0.01       -0.66\n" in text
