"""Recomputed matrices and landmarks, in the three methods that share them."""

import os
import pickle
import tracemalloc

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from scipy.sparse.csgraph import dijkstra
from scipy.spatial import procrustes
from scipy.spatial.distance import cdist
from sklearn.base import clone

from fastdr import ClassicalMDS, Isomap, KernelPCA, kneighbors_graph, pairwise_distances
from fastdr.runtime.memory import parse_budget
from tests.support import noise, normal, roll

MODELS = [
    Isomap(n_neighbors=9),
    KernelPCA(3, kernel="rbf", gamma=0.01),
    ClassicalMDS(metric="cityblock"),
]
every_model = pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)
INPUTS = {
    "roll": roll(1250),
    "wide": normal(750, 120) * 0.9 ** np.arange(120),
    "float32": (normal(1500, 30) * 0.9 ** np.arange(30)).astype(np.float32),
}


@every_model
@pytest.mark.usefixtures("every_build")
@pytest.mark.parametrize("name", INPUTS)
@pytest.mark.parametrize("options", [{"max_memory": "400kB"}, {"n_landmarks": 5000}])
def test_equals_the_stored_answer(model, name, options):
    X, queries = np.split(INPUTS[name], [-50])
    stored, other = clone(model), clone(model).set_params(**options)
    expected, close = stored.fit_transform(X), {"rtol": 0}
    close["atol"] = expected.std() * (1e-4 if name == "float32" else 1e-6)
    assert_allclose(other.fit_transform(X), expected, **close)
    other = pickle.loads(pickle.dumps(other))
    assert "dist_matrix_" not in vars(other)
    for rows in (queries, queries[:2]):
        assert_allclose(other.transform(rows), stored.transform(rows), **close)
    for method in ("reconstruction_error", "residual_variance"):
        if hasattr(model, method):
            assert_allclose(getattr(other, method)(), getattr(stored, method)(), 1e-4)
    for attribute in ("eigenvalues_", "explained_variance_ratio_", "dist_matrix_"):
        if hasattr(stored, attribute):
            assert_allclose(getattr(other, attribute), getattr(stored, attribute), 1e-5)


@pytest.mark.parametrize("model", MODELS[1:])
def test_sparse_rows_without_the_matrix(model):
    X = sp.random_array((400, 90), density=0.04, rng=0, format="csr")
    expected = clone(model).fit_transform(X.toarray())
    assert_allclose(clone(model).set_params(max_memory=2e5).fit_transform(X), expected, atol=1e-7)


@every_model
def test_no_matrix_is_held(model):
    X, model = roll(6000), clone(model).set_params(max_memory="30MB")
    tracemalloc.start()
    model.fit(X).transform(X[:500])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.25 * 8 * 6000**2


@every_model
def test_few_landmarks_come_close(model):
    X, few = roll(4000), clone(model).set_params(n_landmarks=200)
    found = few.fit_transform(X)
    assert procrustes(clone(model).fit_transform(X), found)[2] < (
        2e-3 if isinstance(model, Isomap) else 0.2
    )
    assert_allclose(few.transform(X), found, atol=1e-9)


@pytest.mark.filterwarnings("ignore:The number of connected")
@every_model
def test_a_small_cluster_gets_a_landmark(model):
    X = np.vstack([normal(2000, 3), normal(12, 3) + 30])
    assert clone(model).set_params(n_landmarks=8).fit(X).landmarks_.max() >= 2000


def test_landmarks_in_given_matrices():
    X = noise(300, 2) * [2, 1]
    for model, given in [
        (ClassicalMDS(metric="precomputed"), cdist(X, X)),
        (ClassicalMDS(metric="similarity"), X @ X.T),
        (KernelPCA(2, kernel="precomputed"), X @ X.T),
        (Isomap(n_neighbors=40, metric="precomputed"), kneighbors_graph(X, 40, mode="distance")),
    ]:
        assert procrustes(X, model.set_params(n_landmarks=12).fit_transform(given))[2] < 1e-3


def test_budgets():
    sizes = [parse_budget(text) for text in (None, 12, "2GB", " 1.5 mib", "3k", "100")]
    assert sizes == [None, 12, 2e9, 1.5 * 2**20, 3000, 100]


@every_model
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_memory": 1000}, "One block of 32 rows needs"),
        ({"max_memory": "plenty"}, "max_memory='plenty'"),
        ({"max_memory": -1}, "max_memory"),
        ({"n_landmarks": 2}, "more than n_components"),
    ],
)
def test_bad_settings(model, options, message):
    with pytest.raises(ValueError, match=message):
        clone(model).set_params(**options).fit(roll(300))


def test_a_matrix_that_cannot_fit_is_refused_when_read(monkeypatch):
    monkeypatch.setattr("fastdr.runtime.memory.available_bytes", lambda: 6e7)
    model = Isomap(n_neighbors=9).fit(roll(4000))
    with pytest.raises(MemoryError, match="needs 128 MB"):
        _ = model.dist_matrix_


@pytest.mark.skipif(not os.environ.get("FASTDR_LARGE"), reason="needs 9 GB: set FASTDR_LARGE=1")
def test_offsets_past_two_to_the_31():
    X = roll(47_000).astype(np.float32)
    stored = Isomap(n_neighbors=10, max_memory="10GB").fit(X)
    assert vars(stored)["dist_matrix_"].size > 2**31
    expected = dijkstra(kneighbors_graph(X, 10, mode="distance"), False, [46_999])
    assert_allclose(stored.dist_matrix_[-1:], expected, 1e-6)
    assert_allclose(stored.transform(X[-9:]), stored.embedding_[-9:], atol=1e-3)
    distances = pairwise_distances(X, out=stored.dist_matrix_)
    assert_allclose(distances[-2:], cdist(X[-2:], X), 1e-4)
