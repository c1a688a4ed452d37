import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.manifold._locally_linear import barycenter_kneighbors_graph, barycenter_weights

from fastdr import barycenter_graph, radius_neighbors_graph, reference
from fastdr.kernels.graph import Graph
from fastdr.kernels.patches import LocalBlocks, Patches
from fastdr.runtime.threads import Workers
from tests.support import normal, roll

pytestmark = pytest.mark.usefixtures("every_build")


def ragged(n, most, seed):
    rng = np.random.default_rng(seed)
    heads = [rng.choice(n, rng.integers(1, min(most, n) + 1), replace=False) for _ in range(n)]
    tails = np.repeat(np.arange(n), list(map(len, heads)))
    return Graph.from_edges(n, tails, np.concatenate(heads), np.zeros(len(tails))), heads


@given(
    n=st.integers(22, 60),
    d=st.sampled_from([1, 2, 3, 9, 20, 70, 133]),
    k=st.integers(1, 21),
    reg=st.sampled_from([1e-6, 1e-3, 2.0]),
)
def test_weights_equal_scikit_learn(n, d, k, reg):
    X = normal(n, d, seed=n)
    expected = barycenter_kneighbors_graph(X, k, reg).toarray()
    assert_allclose(barycenter_graph(X, k, reg=reg).toarray(), expected, atol=1e-7)


def test_reference_float32_offset_and_scale():
    X = np.round(roll(90) * 1024) / 1024
    expected = reference.barycenter_graph(X, 7).toarray()
    for moved in (X + 1.7e9, X * 2.0**-900, X * 2.0**900, X.astype(np.float32)):
        found = barycenter_graph(moved, 7)
        assert found.dtype == moved.dtype
        assert_allclose(found.toarray(), expected, atol=1e-7 if moved.itemsize == 4 else 1e-11)


@pytest.mark.parametrize("d", [3, 30])
def test_radius(d):
    X = roll(300) @ np.linalg.qr(normal(d, 3))[0].T
    found = barycenter_graph(X, radius=6.5)
    assert_array_equal(found.indices, radius_neighbors_graph(X, 6.5).indices)
    for i, row in enumerate(found):
        assert_allclose(row.data, barycenter_weights(X[[i]], X, row.indices[None])[0], atol=1e-9)


def test_isolated_row_takes_its_nearest():
    with pytest.warns(UserWarning, match="first row 2"):
        assert barycenter_graph([[0], [1], [9]], radius=2)[2, 1] == 1


def test_copies_are_neighbours_but_a_row_is_not():
    X = roll(200)[np.arange(250) % 200]
    found = barycenter_graph(X, 6)
    assert not found.diagonal().any()
    assert_allclose(found.sum(axis=1), 1)
    assert_allclose(barycenter_graph(np.ones((9, 2)), 4, reg=0).data, 0.25)


def test_no_regularisation_rebuilds_exactly():
    X = normal(100, 3)
    assert_allclose(barycenter_graph(X, 8, reg=0) @ X, X, atol=1e-9)


@given(
    d=st.sampled_from([1, 3, 8, 70]),
    most=st.integers(1, 14),
    about_mean=st.booleans(),
    distances=st.booleans(),
)
def test_local_axes(d, most, about_mean, distances):
    X, (graph, heads) = normal(21, d), ragged(21, most, d)
    source = cdist(X, X) if distances else X
    values, vectors = Patches(graph, source, source, distances, 1.0).axes(
        15, Workers(), about_mean=about_mean
    )
    assert (np.diff(values) <= 0).all()
    for i, patch in enumerate(heads):
        gaps = X[patch] - (X[patch].mean(axis=0) if about_mean else X[i])
        axes = vectors[graph.start[i] : graph.start[i + 1]]
        assert_allclose(axes * values[i] @ axes.T, gaps @ gaps.T, atol=1e-10)
        assert_allclose(axes.T @ axes, np.diag(values[i] > 0), atol=1e-10)


def test_assembly():
    graph, heads = ragged(700, 30, 0)
    diagonal = normal(len(graph.head))
    factors = normal(len(graph.head), 3)
    signs = np.array([1.0, -1, 1])
    expected = np.zeros((700, 700))
    for i, patch in enumerate(heads):
        rows = slice(graph.start[i], graph.start[i + 1])
        expected[np.ix_(patch, patch)] += (
            np.diag(diagonal[rows]) + factors[rows] * signs @ factors[rows].T
        )
    rows, middle = LocalBlocks(graph, diagonal, factors, signs).summed(Workers())
    assert_allclose(rows.to_csr().toarray() + np.diag(middle), expected, atol=1e-12)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "exactly one"),
        ({"n_neighbors": 2, "radius": 1}, "exactly one"),
        ({"n_neighbors": 3}, "too many"),
        ({"n_neighbors": 2, "reg": -1}, "reg"),
        ({"radius": 0.5}, "3 rows have fewer than 1 neighbours within the radius"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(ValueError, match=message):
        barycenter_graph([[0], [1], [9]], **options)
