import numpy as np
import pytest
import scipy.sparse as sp
import sklearn.neighbors
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

from fastdr import kneighbors, kneighbors_graph, radius_neighbors_graph, reference
from fastdr.kernels.metrics import parse_metric
from fastdr.kernels.neighbors.norm_search import NormSearch
from fastdr.runtime.threads import Workers
from tests.support import fashion, noise, normal, roll

pytestmark = pytest.mark.usefixtures("every_build")
ROUTES = ["tree", "scan", "blocks", None]
NORMS = ["euclidean", "sqeuclidean", "cityblock", "chebyshev"]


def all_distances(X, queries=None, metric="euclidean", **params):
    table = cdist(X if queries is None else queries, X, metric, **params)
    if queries is None:
        np.fill_diagonal(table, np.inf)
    return table


def assert_nearest(found, table, rtol=1e-14):
    order = np.argsort(table, axis=1, kind="stable")[:, : found[1].shape[1]]
    assert_array_equal(found[1], order)
    assert_allclose(found[0], np.take_along_axis(table, order, axis=1), rtol)


def assert_within(graph, table, radius):
    counts = (table <= radius).sum(axis=1)
    assert_array_equal(np.diff(graph.start), counts)
    order = np.argsort(table, axis=1, kind="stable")
    assert_array_equal(graph.head, order[np.arange(table.shape[1]) < counts[:, None]])


def search(X, route, metric="euclidean", **params):
    return NormSearch(X, parse_metric(metric, params), Workers(), route)


@st.composite
def point_sets(draw):
    n, d = draw(st.integers(2, 260)), draw(st.sampled_from([1, 2, 3, 5, 8, 17, 40]))
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    X = {
        "normal": lambda: rng.normal(size=(2 * n, d)),
        "ties": lambda: rng.integers(0, 3, (2 * n, d)) * 1.0,
        "tenths": lambda: rng.integers(0, 6, (2 * n, d)) * 0.1,
        "copies": lambda: rng.normal(size=(3, d))[rng.integers(0, 3, 2 * n)],
        "far": lambda: rng.normal(size=(2 * n, d)) + 1.7e9 * rng.integers(0, 2, (2 * n, 1)),
        "wild": lambda: rng.normal(size=(2 * n, d)) * 10.0 ** rng.integers(-12, 12, (2 * n, 1)),
    }[draw(st.sampled_from(["normal", "ties", "tenths", "copies", "far", "wild"]))]()
    X = X.astype(draw(st.sampled_from([np.float64, np.float32])))
    queries = X[n - 1 : n + draw(st.integers(0, n))] if draw(st.booleans()) else None
    return X[:n], queries, draw(st.integers(1, min(n - 1, 70)))


@pytest.mark.parametrize("route", ROUTES)
@given(points=point_sets(), metric=st.sampled_from(NORMS))
def test_every_route_equals_a_stable_sort(route, points, metric):
    X, queries, k = points
    table, found = all_distances(X, queries, metric), search(X, route, metric)
    nearest = found.nearest(queries, k, Workers())
    assert_nearest(nearest, table)
    radius = nearest[0][0, -1]
    assert_within(found.within(queries, radius, Workers()), table, radius)


@pytest.mark.parametrize("metric", ["euclidean", "cityblock"])
@pytest.mark.parametrize("jobs", [1, 3])
def test_each_pair_serves_both_rows(metric, jobs):
    X = np.random.default_rng(0).integers(0, 2, (3701, 28)) * 1.0
    table, found = all_distances(X, metric=metric), search(X, "scan", metric)
    assert_nearest(nearest := found.nearest(None, 9, Workers(jobs)), table)
    assert_within(found.within(None, nearest[0][0, 3], Workers(jobs)), table, nearest[0][0, 3])


@pytest.mark.parametrize("metric", NORMS)
@pytest.mark.parametrize("spoilt", [None, "rows", "queries"])
def test_whole_numbers_and_those_nearly_whole(metric, spoilt):
    X, queries = np.random.default_rng(0).poisson(0.4, (2, 900, 12)) * 1.0
    if spoilt:
        {"rows": X, "queries": queries}[spoilt][500:] += noise(400, 12) * 1e-3
    found = search(X, "scan", metric)
    assert_nearest(found.nearest(queries, 30, Workers()), all_distances(X, queries, metric))
    assert bool(found.scan.points.step) == (spoilt != "rows")


@pytest.mark.parametrize("kind", ["plain", "offset", "copies", "fashion"])
def test_projection_bound(kind):
    X = normal(6000, 100) * 0.85 ** np.arange(100) @ np.linalg.qr(normal(100, 100))[0]
    X = {"plain": X, "offset": X + 1e9, "copies": X[np.arange(6000) % 700]}.get(kind)
    X = fashion(6000) if X is None else X
    found, some = search(X, "scan"), np.arange(0, 6000, 41)
    distances, indices = found.nearest(None, 12, Workers())
    assert found.scan.projection is not None
    table = cdist(X[some], X)
    assert_nearest(found.nearest(X[some], 12, Workers()), table)
    assert_within(found.within(X[some], distances[0, -1], Workers()), table, distances[0, -1])
    table[np.arange(len(some)), some] = np.inf
    assert_nearest((distances[some], indices[some]), table)


def test_large_tree():
    X = roll(150_000)
    distances, indices = kneighbors(X, 6)
    table = cdist(X[:40], X)
    np.fill_diagonal(table, np.inf)
    assert_nearest((distances[:40], indices[:40]), table)
    assert_nearest(kneighbors(X, 6, queries=X[:3] + 0.01), cdist(X[:3] + 0.01, X))


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize(
    ("metric", "params"),
    [("cosine", {}), ("correlation", {}), *(("minkowski", {"p": p}) for p in (0.5, 1.5, 3, 7.5))],
)
def test_other_compiled_metrics(route, metric, params):
    X, found = normal(300, 6), search(normal(300, 6), route, metric, **params)
    for queries in (None, normal(50, 6, seed=1)):
        table = all_distances(X, queries, metric, **params)
        assert_nearest(found.nearest(queries, 7, Workers()), table, 1e-9)
        radius = np.quantile(table, 0.05) * (1 + 1e-7)
        assert_within(found.within(queries, radius, Workers()), table, radius)


@pytest.mark.parametrize("metric", [*NORMS, "minkowski"])
@pytest.mark.parametrize("density", [0.02, 0.4])
def test_sparse_equals_dense(metric, density):
    X = sp.random_array((200, 150), density=density, rng=0, format="csr")
    X.data = np.ceil(X.data * 3) / 10
    for queries in (None, X[:30], X[:30].toarray()):
        dense = queries.toarray() if sp.issparse(queries) else queries
        expected = kneighbors(X.toarray(), 8, queries=dense, metric=metric, p=3)
        assert_array_equal(kneighbors(X, 8, queries=queries, metric=metric, p=3), expected)
    graphs = (radius_neighbors_graph(Z, 0.4, metric=metric, p=3) for Z in (X, X.toarray()))
    assert_array_equal(*(graph.indices for graph in graphs))


def test_sparse_cosine():
    X = sp.random_array((200, 400), density=0.05, rng=0)
    assert_nearest(
        kneighbors(X, 3, metric="cosine"), all_distances(X.toarray(), None, "cosine"), 1e-12
    )


@pytest.mark.parametrize("metric", ["canberra", "hamming", "seuclidean", "mahalanobis", "jaccard"])
def test_scipy_metrics(metric):
    X = np.round(noise(150, 7) * 2) if metric in ("hamming", "jaccard") else noise(150, 7)
    params = {
        "seuclidean": {"V": X.var(0, ddof=1)},
        "mahalanobis": {"VI": np.linalg.inv(np.cov(X.T))},
    }
    table = all_distances(X, None, metric, **params.get(metric, {}))
    assert_nearest(kneighbors(X, 5, metric=metric), table, 1e-12)


def test_precomputed():
    X, queries = np.round(noise(120, 2) * 8), noise(9, 2) * 8
    table = cdist(X, X)
    assert_array_equal(kneighbors(table, 6, metric="precomputed"), kneighbors(X, 6))
    found = kneighbors(table, 6, queries=cdist(queries, X), metric="precomputed")
    assert_nearest(found, cdist(queries, X))
    for own in (False, True):
        stored = kneighbors_graph(X, 15, mode="distance", include_self=own)
        assert_array_equal(kneighbors(stored, 6, metric="precomputed"), kneighbors(X, 6))
    expected = radius_neighbors_graph(X, 1.0, mode="distance")
    for given_ in (table, radius_neighbors_graph(X, 2.0, mode="distance")):
        found = radius_neighbors_graph(given_, 1.0, mode="distance", metric="precomputed")
        assert_array_equal(found.indices, expected.indices)
        assert_array_equal(found.data, expected.data)


@pytest.mark.parametrize("scale", [1e-300, 1e-150, 1e-30, 1e30, 1e150, 1e300])
@pytest.mark.parametrize("route", ROUTES)
def test_any_scale(scale, route):
    X = normal(200, 5)
    distances, indices = search(X * scale, route).nearest(None, 4, Workers())
    assert_nearest((distances / scale, indices), all_distances(X))


def test_queries_far_beyond_the_rows():
    X, queries = normal(500, 20), normal(300, 20, seed=1) * 1e12
    assert_nearest(search(X, "scan").nearest(queries, 3, Workers()), cdist(queries, X))


@pytest.mark.parametrize("rows", [slice(None), slice(0, None, 2)])
def test_far_from_the_origin(rows):
    X = normal(300, 20)
    X[rows, 3] += 1.7e9
    assert_nearest(kneighbors(X, 5), all_distances(X))


def test_grid_ties_go_by_index():
    grid = np.indices((12, 12)).reshape(2, -1).T
    assert_nearest(kneighbors(grid, 6), all_distances(grid))
    assert_array_equal(kneighbors(grid, 6), reference.kneighbors(grid, 6))


def test_all_other_rows():
    X = normal(700, 2)
    assert_nearest(kneighbors(X, 699), all_distances(X))


@pytest.mark.parametrize("mode", ["connectivity", "distance"])
@pytest.mark.parametrize("include_self", [False, True, "auto"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_graphs_equal_scikit_learn(mode, include_self, dtype):
    X = normal(150, 4).astype(dtype)
    for ours, size in ((kneighbors_graph, 5), (radius_neighbors_graph, 1.2)):
        found = ours(X, size, mode=mode, include_self=include_self)
        theirs = getattr(sklearn.neighbors, ours.__name__)
        expected = theirs(X, size, mode=mode, include_self=include_self)
        assert (found.format, found.dtype, found.nnz) == ("csr", dtype, expected.nnz)
        assert_allclose(found.toarray(), expected.toarray(), 1e-6)


@pytest.mark.parametrize(
    ("X", "k", "options", "message"),
    [
        (np.eye(3), 3, {}, "n_neighbors=3 is too many.*at most 2"),
        (np.eye(3), 0, {}, "n_neighbors must be at least 1"),
        (np.eye(3), 1.5, {}, "n_neighbors must be an integer"),
        ([[0], [np.inf]], 1, {}, "X contains infinity at row 1, column 0"),
        (np.eye(3), 1, {"queries": [[0, 0, np.nan]]}, "queries contains NaN at row 0, column 2"),
        (np.eye(3), 1, {"queries": np.eye(2)}, "queries has 2 columns, but X has 3"),
        (np.eye(3), 1, {"queries": np.eye(3) * 1e200}, "too far"),
        (np.eye(3), 1, {"metric": "taxi"}, "Unknown metric"),
        (np.eye(3), 1, {"metric": lambda x, y: np.nan}, "gives nan between rows 0 and 0"),
        (np.ones((3, 2)), 1, {"metric": "precomputed"}, "square"),
        (-np.ones((3, 3)), 1, {"metric": "precomputed"}, "-1.0 at row 0, column 0"),
        (np.tri(3, k=-1), 1, {"metric": "precomputed"}, "symmetric"),
        (sp.eye_array(3), 1, {"metric": "precomputed"}, "row 0 .* stores only 0"),
        ([[-1e308], [1e308]], 1, {}, "overflow"),
    ],
)
def test_bad_input(X, k, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        kneighbors(X, k, **options)


@pytest.mark.parametrize("copies", [1, 3, 9])
def test_rows_as_their_own_queries(copies):
    X = np.tile(normal(40, 3), (copies, 1))
    found, expected = (kneighbors(X, 5, queries=queries) for queries in (X, X.copy()))
    assert_array_equal(found, expected)
