import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.linalg import block_diag
from scipy.sparse.linalg import splu

from fastdr import barycenter_graph, kneighbors_graph
from fastdr.kernels.fronts import front_tree
from fastdr.kernels.graph import Graph
from fastdr.kernels.repair import closed_groups
from fastdr.linalg import null_space
from fastdr.linalg.frontal import SparseFactor
from fastdr.runtime.threads import Workers
from tests.support import assert_same_axes, noise, normal, roll


def check_solves(matrix, symmetric, count=3):
    matrix = sp.csr_array(matrix + matrix.T if symmetric else matrix)
    rows = Graph.from_csr(matrix).simplified()
    # Without symmetry the diagonal is weak, so that rows have to be swapped.
    diagonal = abs(matrix).sum(axis=1) * (1 if symmetric else 0.1) + 0.1
    factor, whole = SparseFactor(rows, symmetric), rows.to_csr() + sp.diags_array(diagonal)
    assert factor.factor(diagonal, Workers())
    b = normal(count, rows.n)
    for transposed in (False, True):
        x = factor.solve(b[:, factor.tree.vertex], Workers(), transposed)[:, factor.tree.rank]
        assert_allclose(x @ (whole if transposed else whole.T), b, atol=1e-8 * np.abs(x).max())


@pytest.mark.usefixtures("every_build")
@given(
    n=st.integers(1, 300),
    degree=st.sampled_from([0, 1, 3, 30]),
    symmetric=st.booleans(),
    count=st.integers(1, 17),
)
def test_random_matrices(n, degree, symmetric, count):
    check_solves(sp.random_array((n, n), density=min(degree / n, 1), rng=n), symmetric, count)


@pytest.mark.usefixtures("every_build")
@pytest.mark.parametrize("symmetric", [False, True])
@pytest.mark.parametrize("shape", [(12_000, 2), (2500, 12)])
def test_subtrees_and_large_fronts(symmetric, shape):
    check_solves(kneighbors_graph(noise(*shape), 8, mode="distance"), symmetric)


def test_cholesky_reports_an_indefinite_matrix():
    rows = Graph.from_csr(sp.csr_array([[0, 2.0], [2, 0]]))
    assert not SparseFactor(rows, True).factor(np.ones(2), Workers())


def test_fill_is_near_superlus():
    graph = Graph.from_csr(kneighbors_graph(roll(6000), 10)).simplified(backward=True)
    tree = front_tree(graph, coarse=False)
    own, later = np.diff(tree.first), np.diff(tree.boundary[0])
    matrix = (graph.to_csr() + 99 * sp.eye_array(6000)).tocsc()
    theirs = splu(matrix, "MMD_AT_PLUS_A", 0, options={"SymmetricMode": True}).L.nnz
    assert own @ ((own + 1) / 2 + later) < 1.15 * theirs


@pytest.mark.parametrize("backward_error", [1e-11, -1], ids=["fronts", "SuperLU"])
def test_lowest_singular_vectors(backward_error, monkeypatch):
    monkeypatch.setattr(null_space, "_BACKWARD_ERROR", backward_error)
    weights = barycenter_graph(roll(700), 9)
    _, values, vectors = np.linalg.svd(np.eye(700) - weights.toarray())
    graph = Graph.from_csr(weights)
    found, error = null_space.lowest_singular_vectors(
        graph, closed_groups(graph)[1], 9, None, Workers()
    )
    assert_same_axes(found, vectors[-2:-11:-1].T)
    assert error == pytest.approx(np.sum(values[-10:] ** 2), rel=1e-9)


def test_null_and_ordinary_values_together():
    # Two chains: one more null vector beside the constant, then each chain's slowest waves.
    ends = np.delete(np.arange(499), 299)
    links = sp.csr_array((np.ones(498), (ends, ends + 1)), shape=(500, 500))
    links = links + links.T
    found, error = null_space.lowest_eigenvectors(
        Graph.from_csr(-links), links.sum(axis=1), 3, None, Workers()
    )
    waves = [np.cos(np.pi * (np.arange(n) + 0.5) / n) * (2 / n) ** 0.5 for n in (300, 200)]
    assert_same_axes(found[:, 1:], block_diag(*waves).T)
    assert error == pytest.approx(sum(2 - 2 * np.cos(np.pi / n) for n in (300, 200)))
