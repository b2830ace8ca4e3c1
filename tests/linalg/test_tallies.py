"""Numbering cells, against numpy's own ways."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from linfit._linalg.tallies import cell_codes, cell_sums, occupied_cells, renumbered

# Few cells are counted, and many are hashed or sorted.
SIZES = pytest.mark.parametrize("sizes", [[3], [1, 4], [3, 2, 4], [5, 9, 2], [120, 100, 110]])


def codes_of(sizes):
    return np.random.default_rng(0).integers(sizes, size=(60, len(sizes))).T.astype(np.int8)


@SIZES
def test_cell_codes_are_positions_in_fortran_order(sizes):
    codes = codes_of(sizes)
    assert_array_equal(cell_codes(list(codes), sizes, 60), np.ravel_multi_index(codes, sizes, order="F"))


def test_without_factors_all_rows_are_in_one_cell():
    assert cell_codes([], [], 2).tolist() == occupied_cells(np.empty((0, 2))).tolist() == [0, 0]


@SIZES
def test_occupied_cells_are_the_ranks_of_the_combinations(sizes):
    codes = codes_of(sizes)
    assert_array_equal(occupied_cells(codes), np.unique(codes, axis=1, return_inverse=True)[1].ravel())


@pytest.mark.parametrize(("top", "count"), [(1, 2), (5, 6), (5, 1000)])
def test_a_negative_cell_stays_missing(top, count):
    places, distinct = renumbered(np.array([top, 0, top, -2]), count, sort=True)
    assert (places.tolist(), distinct.tolist()) == ([1, 0, 1, -1], [0, top])


@pytest.mark.parametrize("count", [1, 7, 5000])
def test_cell_sums_are_the_entries_of_the_whole_table(count):
    cells, values = np.random.default_rng(0).integers(count, size=60), np.arange(1.0, 61)
    distinct, sums = cell_sums(cells, count, values)
    assert_allclose(np.bincount(distinct, sums, count), np.bincount(cells, values, count))
