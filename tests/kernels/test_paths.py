import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csgraph

import fastdr
from fastdr import reference, shortest_path
from fastdr.kernels.graph import Graph
from fastdr.kernels.paths.geodesics import Geodesics
from fastdr.runtime import compiled
from fastdr.runtime.threads import Workers
from tests.support import awkward, from_edges, noise, roll

pytestmark = pytest.mark.usefixtures("every_build")
METHODS = ["auto", "D", "FW"]
ROUTES = ["dijkstra", "relaxation", "hierarchy"]


@st.composite
def graphs(draw):
    n, rng = draw(st.integers(1, 90)), np.random.default_rng(draw(st.integers(0, 2**32)))
    m = int(n * draw(st.sampled_from([0, 0.7, 1.5, 4, 20])))
    weights = draw(
        st.sampled_from([rng.random(m), rng.integers(0, 3, m), 10 ** rng.uniform(-20, 20, m)])
    )
    return from_edges(n, rng.integers(0, n, m), rng.integers(0, n, m), weights)


def assert_valid_paths(graph, directed, sources, distances, predecessors, atol=0):
    lengths = csgraph.csgraph_to_dense(graph, null_value=np.inf)
    lengths = lengths if directed else np.minimum(lengths, lengths.T)
    for source, row, before in zip(sources, distances, predecessors, strict=True):
        ends = np.flatnonzero(np.isfinite(row) & (np.arange(len(row)) != source))
        assert_array_equal(np.flatnonzero(before != -9999), ends)
        assert_allclose(row[before[ends]] + lengths[before[ends], ends], row[ends], 1e-12, atol)
        root = np.where(before < 0, np.arange(len(row)), before)
        for _ in range(len(row).bit_length()):
            root = root[root]
        assert (root[ends] == source).all()


@pytest.mark.parametrize("method", METHODS)
@given(graph=graphs(), directed=st.booleans(), unweighted=st.booleans())
def test_equals_scipy(method, graph, directed, unweighted):
    expected = csgraph.dijkstra(graph, directed, unweighted=unweighted)
    assert_allclose(shortest_path(graph, method, directed, False, unweighted), expected, 1e-12)
    distances, before = shortest_path(graph, method, directed, return_predecessors=True)
    assert_valid_paths(graph, directed, range(len(before)), distances, before)


@pytest.mark.parametrize("route", ROUTES)
@given(graph=graphs(), directed=st.booleans(), step=st.integers(1, 3))
def test_every_route(route, graph, directed, step):
    n = graph.shape[0]
    sources = np.arange(n, dtype=np.int32)[::-step].copy()
    out, before = np.empty((len(sources), n)), np.empty((len(sources), n), np.int32)
    Geodesics(Graph.from_csr(graph), directed, n, 2, route).fill(sources, out, Workers(), before)
    assert_allclose(out, csgraph.dijkstra(graph, directed, sources), 1e-12)
    assert_valid_paths(graph, directed, sources, out, before)


@pytest.mark.parametrize("kind", ["chain", "star", "random", "roll"])
@pytest.mark.parametrize("directed", [False, True])
def test_larger_graphs(kind, directed):
    n = 901
    graph = (
        fastdr.kneighbors_graph(roll(n), 8, mode="distance") if kind == "roll" else awkward(kind, n)
    )
    expected = csgraph.dijkstra(graph, directed)
    for method in METHODS:
        assert_allclose(shortest_path(graph, method, directed), expected, 1e-12)
    assert_array_equal(*(shortest_path(graph, "auto", directed, n_jobs=jobs) for jobs in (2, 2)))


def test_route_follows_the_graph():
    def hierarchy(X):
        graph = Graph.from_csr(fastdr.kneighbors_graph(X, 10, mode="distance"))
        return Geodesics(graph, False, len(X), 2).hierarchy

    assert hierarchy(roll(5000)) is not None
    assert hierarchy(noise(5000, 20)) is None


@pytest.mark.parametrize("directed", [False, True])
def test_one_batch_settles_graphs_of_any_degree(directed):
    # Light edges make paths of many hops, which take many sweeps. The densest is read in place.
    n, rng = 300, np.random.default_rng(0)
    batch, sources = compiled.paths.Batch(n), np.arange(0, n, 10, dtype=np.int32)
    for m in (n, 5 * n, 100 * n, 0):
        edges = from_edges(n, rng.integers(0, n, m), rng.integers(0, n, m), rng.random(m) ** 8)
        paths = Geodesics(Graph.from_csr(edges), directed, n, 1, "relaxation")
        assert batch.relax(paths.outgoing, paths.incoming, sources, np.inf)
        out = np.empty((len(sources), n))
        batch.store(paths.slot, np.arange(len(sources)), out)
        assert_array_equal(out, csgraph.dijkstra(edges, directed, sources))


def test_relaxation_reports_an_exhausted_budget():
    graph = Graph.from_csr(awkward("random", 300)).simplified(backward=True)
    sources = np.arange(32, dtype=np.int32)
    assert not compiled.paths.Batch(300).relax(graph, graph, sources, 10)
    assert compiled.paths.Batch(300).relax(graph, graph, sources, 1e9)


@pytest.mark.parametrize("method", ["auto", "FW"])
@pytest.mark.parametrize("n", [7, 150, 700])
@pytest.mark.parametrize("dense", [False, True])
def test_negative_edges(method, n, dense):
    graph, height = awkward("random", n).tocoo(), noise(n, 1)[:, 0] * 5
    graph.data += height[graph.row] - height[graph.col]
    expected, given = csgraph.johnson(graph), graph.toarray() if dense else graph
    assert_allclose(shortest_path(given, method), expected, atol=1e-12)
    distances, before = shortest_path(given, method, return_predecessors=True, indices=[5, 0])
    assert_valid_paths(graph.tocsr(), True, [5, 0], distances, before, atol=1e-12)
    with pytest.raises(ValueError, match="negative edge"):
        shortest_path(given, "D")
    with pytest.raises(csgraph.NegativeCycleError):
        shortest_path(given, method, directed=False)


@pytest.mark.parametrize("method", ["auto", "FW"])
@pytest.mark.parametrize("n", [1, 3, 300])
@pytest.mark.parametrize("dense", [False, True])
def test_negative_cycle(method, n, dense):
    ring = from_edges(n, np.arange(n), np.roll(np.arange(n), 1), [1] * (n - 1) + [-n])
    with pytest.raises(csgraph.NegativeCycleError):
        shortest_path(ring.toarray() if dense else ring, method)


@pytest.mark.parametrize("method", METHODS)
def test_tiny_zero_and_missing_edges(method):
    assert shortest_path([[0, 1e-9, 1], [1e-9, 0, 1e-9], [1, 1e-9, 0]], method)[0, 2] == 2e-9
    masked = np.ma.masked_invalid([[np.nan, 0, 5], [np.nan, np.nan, 1], [np.nan] * 3])
    assert shortest_path(masked, method)[0].tolist() == [0, 0, 1]
    assert shortest_path([[0, np.inf], [0, 0]], method, unweighted=True)[0, 1] == np.inf


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("indices", [3, [-1], [4, 2, 4, 4, 0, 2], [[1, 2], [3, 1]], []])
def test_sources(method, indices):
    graph = awkward("random", 60)
    distances, before = shortest_path(graph, method, return_predecessors=True, indices=indices)
    expected = csgraph.dijkstra(graph, return_predecessors=True)
    assert_allclose(distances, expected[0][indices], 1e-12)
    assert_array_equal(before, expected[1][indices])
    assert_allclose(shortest_path(graph, method, indices=indices), distances, 1e-12)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("form", ["csr", "csc", "coo", "lil", "dok", "bsr", "dense"])
def test_float32_formats_and_out(method, form, tmp_path):
    graph = awkward("random", 70).astype(np.float32)
    expected = csgraph.dijkstra(graph.astype(float))
    given = np.asfortranarray(graph.toarray(), ">f4") if form == "dense" else graph.asformat(form)
    found = shortest_path(given, method)
    assert found.dtype == np.float32
    assert_allclose(found, expected, 1e-7)
    out = np.memmap(tmp_path / "out", np.float64, "w+", shape=(70, 70))
    assert shortest_path(given, method, out=out) is out
    assert_allclose(out, expected, 1e-12)


@pytest.mark.parametrize("method", ["D", "FW"])
def test_reference(method):
    graph = awkward("random", 40)
    assert_allclose(
        reference.shortest_path(graph, method, False), shortest_path(graph, directed=False)
    )


@pytest.mark.parametrize(
    ("graph", "options", "message"),
    [
        ([[0, np.nan], [1, 0]], {}, "NaN at row 0, column 1"),
        (sp.csr_array([[0, 1], [-np.inf, 0]]), {}, "-infinity at row 1, column 0"),
        (np.ones((2, 3)), {}, "square"),
        (np.ones((0, 0)), {}, "empty"),
        (sp.csr_array((0, 0)), {}, "empty"),
        (np.ones(3), {}, "2D"),
        (np.eye(2), {"method": "A*"}, "method"),
        (np.eye(2), {"indices": [2]}, "out of range"),
        (np.eye(2), {"indices": [0.5]}, "integers"),
        (np.eye(2), {"out": np.empty((3, 2))}, "shape"),
    ],
)
def test_bad_input(graph, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        shortest_path(graph, **options)


def test_refuses_what_cannot_fit():
    with pytest.raises(MemoryError, match=r"needs 8,000\.0 GB"):
        shortest_path(sp.eye_array(10**6))
