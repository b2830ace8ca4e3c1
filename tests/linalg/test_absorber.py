"""The numerics of absorbed factors: their rank, their null space and their effects."""

import pickle
from functools import cache

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import scipy
from numpy.testing import assert_allclose, assert_array_equal

import linfit as lf
from linfit._linalg.absorber import Absorber
from linfit._linalg.laplacian import Elimination


def crossed(seed, rows, **sizes):
    """Factors drawn at random, with x, y and weights w."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({name: rng.integers(size, size=rows) for name, size in sizes.items()})
    return frame.assign(x=rng.normal(size=rows), y=rng.normal(size=rows), w=rng.uniform(0.5, 2, rows))


@pytest.mark.parametrize("factors", ["a + b", "b + a", "c + a", "a + b + c"])
@pytest.mark.parametrize("seed", range(3))
def test_a_weight_of_zero_does_not_spoil_the_saved_tables(seed, factors, tmp_path):
    frame = crossed(seed, 3000, a=300, b=250, c=40)
    frame.loc[5, "w"] = 0
    fit = lf.lm(f"y ~ x | {factors}", frame, weights="w")
    effects = fit.absorbed
    fit.save(tmp_path / "fit")
    loaded = lf.load(tmp_path / "fit")
    assert_allclose(loaded.predict(frame), fit.predict(frame), rtol=1e-12, equal_nan=False)
    assert loaded.df_residual == fit.df_residual
    assert_allclose(loaded.absorbed["a"], effects["a"], rtol=1e-12)


def dummies(frame, sizes):
    return np.hstack([np.eye(size)[frame[name]] for name, size in sizes.items()])


UNEVEN = {
    "spread": lambda rng, rows: 10 ** rng.uniform(-6, 6, rows),
    "two values": lambda rng, rows: 10.0 ** rng.choice([-6, 6], rows, p=[0.75, 0.25]),
}
SHAPES = [
    (400, {"a": 60, "b": 40, "c": 22}),
    (170, {"a": 60, "b": 50, "c": 40}),
    (300, {"a": 100, "b": 80, "c": 30, "d": 10}),
    (750, {"a": 300, "b": 250, "c": 120}),
    (700, {"a": 300, "b": 280}),
]


@cache
def basis_of_dummies(seed, rows, used, **sizes):
    """Orthonormal columns on the rows `used`. All the weights that leave those rows share it."""
    return pd.DataFrame(scipy.linalg.orth(dummies(crossed(seed, rows, **sizes).loc[list(used)], sizes)), list(used))


@pytest.mark.parametrize(("rows", "sizes"), SHAPES)
@pytest.mark.parametrize("weights", UNEVEN)
@pytest.mark.parametrize("seed", range(3))
def test_uneven_weights_give_the_exact_rank_and_the_dummy_models_slopes(seed, weights, rows, sizes):
    frame, rng = crossed(seed, rows, **sizes), np.random.default_rng(seed + 100)
    frame["w"] = UNEVEN[weights](rng, rows) * (frame.index >= 5 * seed)
    frame["explained"] = np.sin(frame.a) + np.cos(frame.b)
    fit = lf.lm(f"y ~ x + explained | {' + '.join(sizes)}", frame, weights="w")
    used = frame[frame.w > 0].sort_values("w", ascending=False)  # QR is accurate with the heavy rows first.
    basis = basis_of_dummies(seed, rows, tuple(sorted(used.index)), **sizes).loc[used.index]
    roots = np.sqrt(used.w.to_numpy())
    r = np.linalg.qr(np.column_stack([basis, used.x, used.y]) * roots[:, None], mode="r")
    assert fit.df_residual == len(used) - basis.shape[1] - 1
    assert_allclose(fit.coef, [r[-2, -1] / r[-2, -2], np.nan], rtol=1e-8)
    assert_allclose(fit.sigma, abs(r[-1, -1]) / np.sqrt(fit.df_residual), rtol=1e-8)


@pytest.mark.filterwarnings("ignore:the prediction is not estimable")
@pytest.mark.parametrize(("rows", "sizes"), [(110, {"a": 60, "b": 50, "c": 40}), (620, {"a": 300, "b": 250, "c": 120})])
@pytest.mark.parametrize("seed", range(3))
def test_which_predictions_are_estimable_does_not_depend_on_the_weights(seed, rows, sizes):
    frame, rng = crossed(seed, rows, **sizes), np.random.default_rng(seed + 100)
    frame = pd.concat([frame, frame.assign(x=rng.normal(size=rows))], ignore_index=True)
    frame["w"] = np.tile(UNEVEN["spread"](rng, rows), 2)
    new = pd.concat([frame, frame.assign(c=rng.permutation(frame.c))], ignore_index=True)
    estimable = np.abs(dummies(new, sizes) @ scipy.linalg.null_space(dummies(frame, sizes))).max(axis=1) < 1e-9
    assert 0.5 <= estimable.mean() < 1
    assert lf.lm("y ~ x | a + b + c", frame, weights="w").predict(new).notna().tolist() == estimable.tolist()


def test_uneven_weights_in_pieces_and_from_a_file(tmp_path):
    frame = crossed(0, 170, a=60, b=50, c=40)
    frame["w"] = UNEVEN["two values"](np.random.default_rng(1), 170)
    whole, pieces = (lf.lm("y ~ x | a + b + c", data, weights="w") for data in (frame, dd.from_pandas(frame, 3)))
    assert pieces.df_residual == whole.df_residual
    assert_allclose([pieces.coef, pieces.se], [whole.coef, whole.se], rtol=1e-8)
    whole.save(tmp_path / "fit")
    loaded = lf.load(tmp_path / "fit")
    assert loaded.df_residual == whole.df_residual
    assert_allclose(loaded.predict(frame), whole.fitted, equal_nan=False)


def chain(rows):
    """a and b are a chain. Along it `place` repeats, so its halves are the difference of two trends."""
    frame, row = crossed(0, rows, c=rows // 50, d=rows // 200, small=7, large=rows // 4), np.arange(rows)
    return frame.assign(a=row // 6, b=(row + 3) // 6, place=row % 6, x=frame.x + row / rows)


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize(
    ("factors", "lost"),
    [
        ("a b c", 0),
        ("c b a", 0),
        ("a b c d", 0),
        ("small a b", 0),
        ("a b large", 0),
        ("a b place", 1),
        ("a b c place", 1),
    ],
)
def test_a_long_chain_beside_other_factors_needs_no_wide_lu(factors, lost, weights, monkeypatch):
    monkeypatch.setattr("linfit._linalg.routes.Routes._by_factors", lambda *_: False)
    monkeypatch.setattr("linfit._linalg.routes.MOST_ITERATIONS", 150)
    frame, names = chain(30_000), factors.split()
    fit = lf.lm(f"y ~ x | {' + '.join(names)}", frame, weights=weights)
    assert fit.rank == 2 + sum(frame[name].nunique() - 1 for name in names) - lost
    weighted = fit.residuals * (frame.w if weights else 1)
    assert abs(weighted @ frame.x) < 1e-7
    for name in names:
        assert weighted.groupby(frame[name]).mean().abs().max() < 1e-8


@pytest.mark.filterwarnings("ignore:the prediction is not estimable")
def test_blocks_of_a_chain_have_the_exact_rank_however_many_end_with_a_level():
    frame = chain(60_000).assign(block=np.arange(60_000) // 200)
    fit = lf.lm("y ~ x | a + b + c + block", frame)
    # Every 600 rows, a block and a level of a end together, which is a dependency.
    assert fit.rank == 2 + sum(frame[name].nunique() - 1 for name in ("a", "b", "c", "block")) - 99
    new = frame.loc[[10, 10, 10]].assign(block=[0, 2, 3])
    assert fit.predict(new).notna().tolist() == [True, True, False]


@pytest.mark.filterwarnings("ignore:the prediction is not estimable")
def test_a_dependency_that_is_a_trend_limits_the_predictions():
    frame = chain(30_000)
    fit = lf.lm("y ~ x | a + b + place", frame)
    assert_allclose(fit.predict(frame), fit.fitted, equal_nan=False)
    # In the rows, b - a is 0 in the places 0 to 2, and 1 in the others.
    new = pd.DataFrame({"x": 0.0, "a": 100, "b": [100, 100, 101, 101, 4000], "place": [2, 3, 2, 3, 0]})
    assert fit.predict(new).notna().tolist() == [True, False, False, True, False]


@pytest.mark.parametrize("factors", ["a + b", "a + b + small", "a + b + c"])
def test_a_solve_does_not_depend_on_earlier_ones(factors):
    used = lf.lm(f"y ~ x | {factors}", chain(30_000))._fit.design.absorption.absorber
    # These sums are of an effect in one level, which is quicker to find than a column of data.
    sums = [np.eye(1, len(used.weights[0]), 9) * used.weights[0]]
    sums += [sums[0] / used.weights[0] @ used.table(0, f) for f in range(1, len(used.weights))]
    sums[1] = sums[1] + 1e-9 * (np.eye(1, sums[1].size, 5) - np.eye(1, sums[1].size, 6))
    for other in Absorber(used.weights, used.tables), pickle.loads(pickle.dumps(used)):
        for ours, theirs in zip(used.effects(sums, np.ones(1)), other.effects(sums, np.ones(1)), strict=True):
            assert_array_equal(ours, theirs)
        assert other.rank == used.rank


@pytest.mark.parametrize("shape", ["chain", "tree", "random"])
def test_elimination_nearly_inverts_a_laplacian_whatever_its_weights(shape):
    rng, size = np.random.default_rng(0), 300
    later = np.arange(1, size).repeat(4 if shape == "random" else 1)
    earlier = later - 1 if shape == "chain" else rng.integers(later)
    graph = scipy.sparse.csr_array((10 ** rng.uniform(-3, 3, len(later)), (later, earlier)), shape=(size, size))
    graph = graph + graph.T
    laplacian = np.diag(graph.sum(axis=1)) - graph.toarray()
    values = np.sort(np.linalg.eigvals(Elimination.of(graph).solve(laplacian)).real)[1:]
    assert_allclose(np.log(values), 0, atol=1e-6 if shape == "chain" else np.log(4))
