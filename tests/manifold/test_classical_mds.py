import tracemalloc

import numpy as np
import pytest
import scipy.sparse as sp
import sklearn.manifold
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist

from fastdr import ClassicalMDS, reference
from tests.support import assert_same_axes, noise, normal, r_table, r_values, stretched


@pytest.mark.parametrize("metric", ["euclidean", "cityblock", "cosine", "canberra", "seuclidean"])
@pytest.mark.parametrize("n", [30, 400])
def test_equals_scikit_learn(metric, n):
    X = noise(n, 5)
    ours, theirs = (
        c(3, metric=metric).fit(X) for c in (ClassicalMDS, sklearn.manifold.ClassicalMDS)
    )
    assert_allclose(ours.embedding_, theirs.embedding_, atol=1e-7)
    assert_allclose(ours.eigenvalues_, theirs.eigenvalues_)
    assert_allclose(ours.dissimilarity_matrix_, theirs.dissimilarity_matrix_, atol=1e-7)
    assert_allclose(ours.transform(X[:9]), ours.embedding_[:9], atol=1e-7)


def test_features_distances_and_similarities_agree():
    X, queries = stretched()[:200], normal(10, 3, seed=1)
    model = ClassicalMDS().fit(X)
    assert_same_axes(model.embedding_[:], reference.ClassicalMDS().fit_transform(X))
    for metric, compare in (("precomputed", cdist), ("similarity", np.inner)):
        other = ClassicalMDS(metric=metric).fit(compare(X, X))
        assert_allclose(other.embedding_, model.embedding_, atol=1e-8)
        assert_allclose(other.transform(compare(queries, X)), model.transform(queries), atol=1e-8)
        assert_allclose(other.dissimilarity_matrix_, cdist(X, X), atol=1e-6)
        assert other.negative_share_ == model.negative_share_ == 0


@pytest.mark.parametrize("name", ["eurodist", "UScitiesD"])
def test_equals_r(name):
    expected = r_values("cmdscale")[name]
    model = ClassicalMDS(metric="precomputed").fit(r_table(name))
    assert_same_axes(model.embedding_, expected["points"], 1e-10)
    assert_allclose(model.eigenvalues_, expected["eig"][:2])
    assert model.negative_share_ == pytest.approx(1 - expected["GOF"][0] / expected["GOF"][1])


def test_negative_eigenvalues_give_zero_columns():
    with pytest.warns(UserWarning, match="positive eigenvalue"):
        model = ClassicalMDS(9, metric="cityblock").fit(normal(12, 3))
    assert model.embedding_[:, 0].any() and not model.embedding_[:, -1].any()
    assert not model.transform(normal(2, 3))[:, -1].any()
    assert 0 < model.negative_share_ < 0.5


@pytest.mark.parametrize("metric", ["euclidean", "precomputed"])
def test_builds_no_second_matrix(metric):
    X = noise(4000, 4)
    X = cdist(X, X, "cityblock") if metric == "precomputed" else X
    tracemalloc.start()
    ClassicalMDS(metric=metric).fit(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.1 * 8 * 4000**2


@pytest.mark.parametrize(
    ("X", "message"),
    [
        ([[0, 1], [2, 0]], r"X\[0, 1\] is 1.0 and X\[1, 0\] is 2.0"),
        ([[0, -1], [-1, 0]], "-1.0 at row 0, column 1"),
        ([[1, 0.5], [0.5, 1]], "similarity"),
        (np.ones((2, 3)), "square"),
        (sp.eye_array(3), "dense"),
    ],
)
def test_bad_matrices(X, message):
    with pytest.raises((ValueError, TypeError), match=message):
        ClassicalMDS(metric="precomputed").fit(X)


@pytest.mark.usefixtures("every_build")
@pytest.mark.parametrize("place", [(0, 1), (202, 5), (7, 130), (201, 202), (64, 63), (199, 100)])
def test_one_asymmetric_entry_is_found(place):
    table = cdist(X := noise(203, 2), X)
    table[place] += 1e-12
    ClassicalMDS(metric="precomputed").fit(table)
    table[place] += 1e-3
    with pytest.raises(ValueError, match=rf"X\[{place[0]}, {place[1]}\]"):
        ClassicalMDS(metric="precomputed").fit(table)
