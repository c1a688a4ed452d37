import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.exceptions import ConvergenceWarning

from fastdr.kernels.graph import Graph
from fastdr.linalg.dense import top_of_dense
from fastdr.linalg.eigen import top_eigenpairs
from fastdr.linalg.geodesic_rows import ExtendedGeodesics
from fastdr.linalg.rows import Rows, StoredRows, SymmetricRows
from fastdr.runtime.threads import Workers
from tests.support import noise, normal


class OnDemand(Rows):
    """The least that a source has to offer."""

    def __init__(self, matrix):
        super().__init__(matrix.shape, matrix.dtype, distances=False)
        self.matrix = matrix

    def block(self, start, stop):
        return self.matrix[start:stop].copy()


def with_spectrum(values, n):
    vectors = np.linalg.qr(np.column_stack([np.ones(n), normal(n, len(values))]))[0][:, 1:]
    shift = normal(n, seed=1)
    return (vectors * values) @ vectors.T + shift + shift[:, None] + 3


def check(matrix, k, **options):
    found = top_eigenpairs(OnDemand(matrix), k, np.abs(matrix).max(), Workers(), **options)
    centred = matrix - matrix.mean(axis=0)
    centred -= centred.mean(axis=1, keepdims=True)
    expected, values = np.linalg.eigvalsh(centred)[::-1], found.values * found.unit
    size = np.abs(expected).max() + 1
    assert_allclose(np.maximum(values, 0), np.maximum(expected[:k], 0), atol=1e-11 * size)
    assert_allclose(found.vectors @ found.vectors.T, np.eye(len(values)), atol=1e-10)
    assert_allclose(found.vectors @ centred, values[:, None] * found.vectors, atol=1e-9 * size)
    assert_allclose(found.means * found.unit, found.vectors @ matrix.mean(axis=0), atol=1e-9)
    assert (found.vectors.max(axis=1) >= -found.vectors.min(axis=1) * (1 - 1e-6)).all()


@pytest.mark.parametrize(
    ("values", "k"),
    [
        ([5, 5, 5, 2, 2, 1], 4),
        ([3, 1, -50, -90, 0.5], 3),
        ([3, -1, -2], 5),
        ([0], 2),
        ([7] * 30 + list(np.linspace(0, 6, 400)), 34),
        ([1] * 700, 3),
        (list(1 - np.geomspace(1e-9, 1, 700)), 3),
        (list(np.linspace(-1, 1, 700)), 20),
        (list(0.5 ** np.arange(60)), 25),
    ],
)
def test_awkward_spectra(values, k):
    check(with_spectrum(values, 800), k)


@given(
    n=st.integers(2, 330), k=st.integers(1, 12), rank=st.integers(1, 200), seed=st.integers(0, 99)
)
def test_random_spectra(n, k, rank, seed):
    check(with_spectrum(np.round(normal(min(rank, n - 1), seed=seed) * 3), n), k)


def test_finds_what_the_sampled_rows_miss():
    matrix = np.zeros((3200, 3200))
    matrix[2:, 2:] = (points := normal(3198, 20)) @ points.T / 3200
    matrix[:2, :2] = [[50, -50], [-50, 50]]
    found = top_eigenpairs(StoredRows(matrix, False), 2, 50, Workers())
    assert found.values[0] * found.unit == pytest.approx(100)


def test_max_iter_warns():
    matrix = with_spectrum(np.linspace(0, 1, 300), 400)
    with pytest.warns(ConvergenceWarning, match="max_iter=2"):
        top_eigenpairs(OnDemand(matrix), 2, 1, Workers(), max_iter=2)


@pytest.mark.usefixtures("every_build")
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("count", [1, 2, 7, 11, 30])
def test_products(dtype, count):
    matrix, vectors = noise(1131, 1131).astype(dtype), normal(count, 1131)
    exact = matrix.astype(float)
    assert_allclose(
        StoredRows(matrix, False).times(vectors, Workers()), exact @ vectors.T, atol=1e-11
    )
    found = StoredRows(matrix[:50], True).times(vectors, Workers())
    assert_allclose(found, -0.5 * exact[:50] ** 2 @ vectors.T, atol=1e-11)

    steps, via = noise(17, 3), np.arange(51).reshape(17, 3) * 13 % 1131
    rows = ExtendedGeodesics(matrix, Graph.from_table(steps, via), np.arange(1131)[::-1])
    geodesics = (exact[via] + steps[:, :, None]).min(axis=1)
    assert_allclose(rows.block(0, 17), geodesics)
    assert_allclose(rows.times(vectors, Workers()), -0.5 * geodesics**2 @ vectors.T, atol=1e-11)


@pytest.mark.parametrize("n", [1, 2, 7, 8, 9, 61, 130])
@pytest.mark.parametrize(
    "values",
    [
        lambda i: normal(len(i)),
        lambda i: 0 * i,
        lambda i: 1 + 0 * i,
        lambda i: i % 3 - 1.0,
        lambda i: 0.5**i,
        lambda i: 1 + 1e-14 * i,
        lambda i: 1e200 * (i - 3.0),
        lambda i: 1e-200 * (i - 3.0),
    ],
)
def test_dense_solver(n, values, every_build):
    turn, expected = np.linalg.qr(normal(n, n))[0], np.sort(values(np.arange(n)))[::-1] * 1.0
    matrix, margin = turn * expected @ turn.T, 1e-13 * np.abs(expected).max()
    for k in {1, (n + 3) // 4, n}:
        found, vectors, least = top_of_dense(np.tril(matrix), k)
        assert_allclose([*found, least], [*expected[:k], expected[-1]], 0, margin)
        assert_allclose(vectors @ matrix, found[:, None] * vectors, 0, margin)
        assert_allclose(vectors @ vectors.T, np.eye(k), atol=1e-13)


@pytest.mark.parametrize("n", [3, 8, 45, 2051])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_products_from_one_triangle(n, dtype, every_build):
    matrix = np.add.outer(*[normal(n)] * 2).astype(dtype)
    for count, distances in [(1, False), (2, True), (5, False), (8, True), (9, True)]:
        vectors, entries = normal(count, n), matrix.astype(float)
        expected = (-0.5 * entries**2 if distances else entries) @ vectors.T
        found = SymmetricRows(matrix, distances).times(vectors, Workers())
        assert_allclose(found, expected, atol=1e-10)


@pytest.mark.parametrize("copies", [2, 3, 5, 9])
def test_narrow_blocks_find_every_copy(copies, every_build):
    n, rng = 1100, np.random.default_rng(0)
    values = np.concatenate([[9] * copies, [8, 7], rng.random(40)])
    axes = np.linalg.qr(normal(n, len(values)))[0]
    rows = SymmetricRows(axes * values @ axes.T, False)
    found = top_eigenpairs(rows, copies + 2, 1.0, Workers(), centred=False)
    assert_allclose(found.values * found.unit, values[: copies + 2])
