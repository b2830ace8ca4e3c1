"""Default tests hold their level on a quick subset of the designs, and the manual has the recorded table."""

import json
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from benchmarks import calibration
from benchmarks.calibration_designs import DESIGNS

REPLICATES = 150
# A test whose rate is just the goal would exceed this count with one set of seeds in a hundred.
MOST_REJECTIONS = stats.binom.ppf(0.99, REPLICATES, calibration.GOAL)
# Each design's alternative is found at least half of the time, so one that never rejects cannot pass.
POWER_REPLICATES = 20
FEWEST_DETECTIONS = stats.binom.ppf(0.01, POWER_REPLICATES, 0.5)

# So few replicates show only a gross fault. In these designs the usual methods reject far more than the goal.
QUICK = [
    "400 clusters of 3 rows, 5 treated",
    "Joint: 4 arms in 16 clusters",
    "A step in the last 15 of 120 rows",
    "DK, 40 by 8, AR(1) at 0.8, common shocks",
    "Repeated measures: last against first",
    "Repeated measures: a slope",
    "Latin square: a mean's interval",
    "Welch's F, 4 cells of 8 to 30 rows",
]


@pytest.mark.parametrize("name", QUICK)
def test_a_default_test_holds_its_level_and_has_power(name):
    design = DESIGNS[name]
    data_sets = calibration.nulls(design, REPLICATES)
    null = calibration.in_linfit(design.test, data_sets)
    alternative = calibration.in_linfit(design.test, calibration.alternatives(design, data_sets[:POWER_REPLICATES]))
    assert np.isnan(null).sum() + np.isnan(alternative).sum() == 0
    assert (null < calibration.LEVEL).sum() <= MOST_REJECTIONS
    assert (alternative < calibration.LEVEL).sum() >= FEWEST_DETECTIONS


def test_the_manual_has_the_recorded_results_of_every_design():
    results = json.loads(calibration.RECORD.read_text())
    assert {name: set(sides) for name, sides in results.items()} == {name: {"linfit", "R"} for name in DESIGNS}
    page = Path(__file__).parents[1] / "docs" / "calibration.md"
    assert calibration.table(results) in page.read_text(encoding="utf-8")
