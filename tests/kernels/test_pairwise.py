import numpy as np
import pytest
import scipy.sparse as sp
import sklearn.metrics.pairwise as incumbent
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

from fastdr import pairwise_distances, pairwise_kernels, reference
from tests.support import noise, normal

pytestmark = pytest.mark.usefixtures("every_build")
METRICS = [
    *((name, {}) for name in ("euclidean", "sqeuclidean", "cityblock", "chebyshev", "cosine")),
    ("correlation", {}),
    *(("minkowski", {"p": p}) for p in (0.6, 3, 2.5)),
]
KERNELS = [
    ("linear", {}),
    ("cosine", {}),
    ("poly", {}),
    ("poly", {"degree": 2.5, "gamma": 0.1, "coef0": 2}),
    ("rbf", {}),
    ("rbf", {"gamma": 0.3}),
    ("laplacian", {}),
    ("sigmoid", {"gamma": 0.01, "coef0": -0.2}),
]
BOUNDS = {np.float64: 1e-9, np.float32: 1e-4}


@pytest.mark.parametrize(("metric", "params"), METRICS)
@pytest.mark.parametrize("dtype", BOUNDS)
@pytest.mark.parametrize(("n", "d"), [(1, 3), (37, 3), (203, 21), (530, 131)])
def test_distances_equal_cdist(metric, params, dtype, n, d):
    X, Y = normal(n, d).astype(dtype), normal(71, d, seed=1).astype(dtype)
    X[-1] = X[0]
    floor = np.finfo(dtype).eps * 4 * (metric in ("cosine", "correlation"))
    found = pairwise_distances(X, Y, metric, **params)
    assert found.dtype == dtype
    assert_allclose(found, cdist(X, Y, metric, **params), BOUNDS[dtype], floor)
    own = pairwise_distances(X, metric=metric, **params)
    assert_array_equal(own, own.T)
    assert own[0, -1] == 0 == own.diagonal().max()
    assert_allclose(own[-40:], cdist(X[-40:], X, metric, **params), BOUNDS[dtype], floor)


@given(
    shape=st.tuples(st.integers(1, 130), st.sampled_from([1, 4, 33, 100, 260])),
    dtype=st.sampled_from(list(BOUNDS)),
    scale=st.floats(-1, 1),
    offset=st.sampled_from([0, 3, 30, 1e3, 1e6, 1.7e9]),
    clusters=st.integers(1, 4),
)
def test_euclidean_bound_at_any_offset_and_scale(shape, dtype, scale, offset, clusters):
    X = normal(*shape) + offset * normal(clusters, shape[1], seed=1)[np.arange(shape[0]) % clusters]
    unit = 2.0 ** int(scale * (900 if dtype == np.float64 else 80))
    X = (X * unit).astype(dtype)
    plain = X.astype(float) / unit
    found = pairwise_distances(X).astype(float) / unit
    assert_allclose(found, cdist(plain, plain), BOUNDS[dtype])


@pytest.mark.parametrize("d", [2, 120])
def test_tiny_gaps_beside_ordinary_values(d):
    for dtype, gap in ((np.float32, 1e-30), (np.float64, 1e-200)):
        X = np.ones((60, d), dtype)
        X[:, 0] = np.arange(60) * gap
        assert_allclose(pairwise_distances(X)[0], X[:, 0], 1e-6)


def test_known_values():
    far = pairwise_distances(1.7e9 + np.array([[0], [1], [3]]))
    assert far[np.triu_indices(3, 1)].tolist() == [1, 3, 2]
    assert pairwise_distances([[0, 0, 0, 0]], [[1, 2, 3, 4]], "minkowski", p=1000) == 4
    zero = pairwise_distances([[0, 0], [0, 0], [1, 2]], metric="cosine")
    assert_allclose(zero, [[0, 0, 1], [0, 0, 1], [1, 1, 0]])
    assert pairwise_distances([[0.1] * 3], [[1, 2, 4]], "correlation") == pytest.approx(1)


@pytest.mark.parametrize(("kernel", "params"), KERNELS)
@pytest.mark.parametrize("dtype", BOUNDS)
@pytest.mark.parametrize(("n", "d"), [(3, 2), (203, 21), (430, 131)])
def test_kernels_equal_scikit_learn(kernel, params, dtype, n, d):
    X = noise(n, d).astype(dtype)
    X[1] = 0
    expected = incumbent.pairwise_kernels(X.astype(float), metric=kernel, **params)
    found, tolerance = pairwise_kernels(X, metric=kernel, **params), BOUNDS[dtype] / 4
    assert found.dtype == dtype
    assert_array_equal(found, found.T)
    assert_allclose(found, expected, tolerance, tolerance / 100)
    assert_allclose(
        pairwise_kernels(X[:77], X, kernel, **params), found[:77], tolerance, tolerance / 100
    )


@pytest.mark.parametrize("dtype", BOUNDS)
def test_elementary_functions(dtype):
    eps, tiny = np.finfo(dtype).eps, np.finfo(dtype).tiny
    x = np.concatenate([[0], np.geomspace(1e-12, 800, 3000)]).astype(dtype)[:, None]
    one, exact = np.ones((1, 1), dtype), x.astype(float)
    assert_allclose(pairwise_kernels(x, 0 * one, "laplacian"), np.exp(-exact), 3 * eps, 2 * tiny)
    for sign in (1, -1):
        found = pairwise_kernels(x, sign * one, "sigmoid", coef0=0)
        assert_allclose(found, sign * np.tanh(exact), 4 * eps)
    assert_allclose(pairwise_kernels(x, one, "poly", coef0=0, degree=0.7), exact**0.7, 40 * eps)


@pytest.mark.parametrize("density", [0.02, 0.5])
@pytest.mark.parametrize("dtype", BOUNDS)
def test_sparse_equals_dense(density, dtype):
    X = sp.random_array((130, 90), density=density, rng=0, dtype=dtype).tolil()
    X[5], X[7] = X[[6]], 0
    dense = X.toarray()
    for function, cases in ((pairwise_distances, METRICS), (pairwise_kernels, KERNELS)):
        for metric, params in cases:
            expected, found = (function(Z, None, metric, **params) for Z in (dense, X))
            assert found.dtype == dtype
            assert_array_equal(found, found.T)
            assert_array_equal(found[5], found[6])
            assert_allclose(found, expected, BOUNDS[dtype], np.finfo(dtype).eps * 4)
            mixed = function(dense[:9], X.tocsc(), metric, **params)
            assert_allclose(mixed, expected[:9], BOUNDS[dtype], np.finfo(dtype).eps * 4)


@pytest.mark.parametrize(
    "metric",
    [
        "l1",
        "l2",
        "manhattan",
        "canberra",
        "seuclidean",
        "mahalanobis",
        "haversine",
        "nan_euclidean",
    ],
)
def test_other_names(metric):
    X = noise(250, 2)
    if metric == "nan_euclidean":
        X[3, 1] = np.nan
    expected = incumbent.pairwise_distances(X, metric=metric)
    assert_allclose(pairwise_distances(X, metric=metric), expected, atol=1e-7)


def test_weights_go_to_scipy():
    X, w = noise(20, 3), [1, 2, 3]
    for metric in ("minkowski", "cosine"):
        assert_allclose(
            pairwise_distances(X, None, metric, w=w), cdist(X, X, metric, w=w), atol=1e-15
        )


def test_callable_is_evaluated_both_ways():
    X = np.arange(4.0)[:, None]
    for function in (pairwise_distances, pairwise_kernels):
        found = function(X, metric=lambda x, y, gain: gain * x[0] - y[0], gain=2)
        assert_array_equal(found, 2 * X - X.T)


def test_reference():
    X = noise(12, 4)
    for metric, params in METRICS:
        expected = reference.pairwise_distances(X, None, metric, **params)
        assert_allclose(pairwise_distances(X, None, metric, **params), expected, atol=1e-12)
    for kernel, params in KERNELS:
        expected = reference.pairwise_kernels(X, None, kernel, **params)
        assert_allclose(pairwise_kernels(X, None, kernel, **params), expected)


@pytest.mark.parametrize("given_type", BOUNDS)
@pytest.mark.parametrize("out_type", BOUNDS)
def test_out_and_threads(given_type, out_type, tmp_path):
    X = noise(1100, 110).astype(given_type)
    out = np.memmap(tmp_path / "out", out_type, "w+", shape=(1100, 1100))
    assert pairwise_distances(X, out=out, n_jobs=3) is out
    assert_allclose(out, cdist(X, X), BOUNDS[out_type])
    assert_array_equal(out, pairwise_distances(X, out=np.empty_like(out), n_jobs=1))


@pytest.mark.parametrize("function", [pairwise_distances, pairwise_kernels])
def test_bad_input(function):
    X = noise(4, 4)
    for arguments, options, message in [
        ((X, X[:, :3]), {}, "X has 4 columns, but Y has 3"),
        ((X, X * np.nan), {}, "Y contains NaN at row 0, column 0"),
        ((X,), {"metric": "nope"}, "Unknown"),
        ((X,), {"sigma": 1}, "no parameter 'sigma'"),
        ((X,), {"out": np.empty((4, 3))}, r"shape \(4, 4\)"),
        ((X,), {"out": np.empty((4, 4), int)}, "float32 or float64"),
        ((X,), {"out": np.empty((4, 8))[:, ::2]}, "contiguous"),
        ((X,), {"out": X}, "overlaps"),
        ((X.T,), {"out": X}, "overlaps"),
        ((X[:3],), {"metric": "precomputed"}, "square"),
        ((X * 1e308, X * -1e308), {}, "Rescale"),
    ]:
        with pytest.raises((ValueError, TypeError), match=message):
            function(*arguments, **options)


@pytest.mark.parametrize("metric", ["seuclidean", "mahalanobis"])
def test_statistics_that_do_not_exist(metric):
    with pytest.raises(ValueError, match=f"{metric}' needs V"):
        pairwise_distances(np.column_stack([noise(9, 2), np.ones(9)]), metric=metric)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("d", [16, 17, 47, 64, 203])
@pytest.mark.parametrize("metric", ["euclidean", "cityblock", "chebyshev", "correlation"])
def test_one_row_against_many_in_fortran_order(metric, d, dtype, every_build):
    X = np.asfortranarray(normal(75, d) + 3, dtype)
    expected = cdist(X[:2], X, metric)
    assert_allclose(pairwise_distances(X[:2], X, metric), expected, 1e-5, 1e-12)
    assert_allclose(pairwise_distances(X, X[:2], metric), expected.T, 1e-5, 1e-12)
