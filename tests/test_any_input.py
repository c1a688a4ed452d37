"""Every public name gives a right, finite answer or a clear error, whatever it is given."""

import re
import traceback
from functools import partial

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.base import clone
from sklearn.linear_model import LinearRegression

import fastdr
from tests.inputs import DENSE_FORMS, malformed, tables
from tests.support import dense, normal

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")  # repairs and slow convergence


def fitted(model):
    def call(X):
        n = X.shape[0]
        y = np.arange(n) % 3 if hasattr(model, "predict_proba") else normal(n, seed=5)
        found = (fit := clone(model)).fit_transform(X, y)
        others = [fit.transform(X)]
        if hasattr(fit, "inverse_transform") and getattr(fit, "fit_inverse_transform", True):
            others += [fit.inverse_transform(found)] if found.shape[1] else []
        others += [fit.predict_proba(X)] if hasattr(fit, "predict_proba") else []
        assert all(np.isfinite(dense(other)).all() for other in others)
        return found

    return call


def judged(function, **options):
    return lambda X: function(X, normal(X.shape[0], 2, seed=3), **options)


def paths(X):
    # A malformed matrix is the graph itself.
    graph = fastdr.kneighbors_graph(X, 3, mode="distance") if X.shape != (8, 8) else X
    return np.nan_to_num(fastdr.shortest_path(graph, directed=False), nan=np.nan, posinf=0)


# Each call, and the power of the input's scale that its answer carries; None if there is no such.
CALLS = {
    **{
        f"pairwise_distances {metric}": (partial(fastdr.pairwise_distances, metric=metric), power)
        for metric, power in [("euclidean", 1), ("sqeuclidean", 2), ("l1", 1), ("correlation", 0)]
    },
    "pairwise_distances p=3": (partial(fastdr.pairwise_distances, metric="minkowski", p=3), 1),
    **{
        f"pairwise_kernels {metric}": (partial(fastdr.pairwise_kernels, metric=metric), power)
        for metric, power in [("linear", 2), ("cosine", 0), ("rbf", None), ("sigmoid", None)]
    },
    "kneighbors": (lambda X: fastdr.kneighbors(X, 2)[0], 1),
    "kneighbors queries": (lambda X: fastdr.kneighbors(X, 2, queries=X, metric="chebyshev")[0], 1),
    "kneighbors_graph": (lambda X: fastdr.kneighbors_graph(X, 3, metric="cosine"), 0),
    "radius_neighbors_graph": (lambda X: fastdr.radius_neighbors_graph(X, 1.5), None),
    "barycenter_graph": (lambda X: fastdr.barycenter_graph(X, 4), 0),
    "shortest_path": (paths, 1),
    "trustworthiness": (judged(fastdr.trustworthiness, n_neighbors=1), 0),
    "continuity": (judged(fastdr.continuity, n_neighbors=1), 0),
    "residual_variance": (judged(fastdr.residual_variance), 0),
    "stress": (judged(fastdr.stress), None),
    "stress sammon": (judged(fastdr.stress, kind="sammon"), None),
    "stress nonmetric": (judged(fastdr.stress, kind="nonmetric"), 0),
} | {
    " ".join(repr(model).replace("(", " (", 1).split()): (fitted(model), power)
    for model, power in [
        (fastdr.PCA(), 1),
        (fastdr.PCA(2, whiten=True), 0),
        (fastdr.PCA(0.9), 1),
        (fastdr.IncrementalPCA(2), 1),
        (fastdr.LinearDiscriminantAnalysis(), 0),
        (fastdr.LinearDiscriminantAnalysis(shrinkage="auto"), 0),
        (fastdr.FactorAnalysis(1), 0),
        (fastdr.FactorAnalysis(2, rotation="promax"), None),
        (fastdr.FastICA(2, random_state=0), 0),
        (fastdr.FastICA(algorithm="deflation", max_iter=5, random_state=0), None),
        (fastdr.KernelPCA(2), 1),
        (fastdr.KernelPCA(2, kernel="rbf", fit_inverse_transform=True), None),
        (fastdr.KernelPCA(2, kernel="poly", n_landmarks=5), None),
        (fastdr.ClassicalMDS(), 1),
        (fastdr.ClassicalMDS(metric="cityblock"), 1),
        (fastdr.Isomap(n_neighbors=3), 1),
        (fastdr.Isomap(n_neighbors="auto", max_memory=50_000), 1),
        (fastdr.Isomap(n_landmarks=6, metric="cosine"), 0),
        *(
            (fastdr.LocallyLinearEmbedding(n_neighbors=6, method=method), 0)
            for method in ("standard", "modified", "hessian", "ltsa")
        ),
        (fastdr.MDS(max_iter=20), 1),
        (fastdr.MDS(metric_mds=False, max_iter=10), 0),
        (fastdr.Sammon(max_iter=20), 1),
        (fastdr.KNeighborsTransformer(n_neighbors=2), 1),
        (fastdr.SequentialFeatureSelector(LinearRegression(), n_features_to_select=1, cv=2), 1),
        (fastdr.CorrelationSelector(redundancy=0.5), 1),
        (fastdr.FeatureAgglomeration(), 1),
        (fastdr.FeatureAgglomeration(linkage="average", metric="cosine"), 1),
        (fastdr.SelfOrganizingMap((3, 2), n_epochs=3), 0),
        (fastdr.Autoencoder(1, (4,), max_iter=2, random_state=0), 0),
    ]
}
every_call = pytest.mark.parametrize("name", CALLS)


def answer(call, X):
    """The result as an array, or None if the input is refused in so many words."""
    try:
        result = np.asarray(dense(call(X)))
    except (ValueError, TypeError) as error:
        origin = traceback.extract_tb(error.__traceback__)[-1]
        if not origin.line.startswith("raise") or re.search("numpy|scipy", origin.filename):
            raise
        return None
    assert np.isfinite(result).all()
    return result


def test_every_public_name_is_here():
    assert {name.split()[0] for name in CALLS} == set(fastdr.__all__) - {"show_config"}


@every_call
@given(table=tables())
def test_any_table(name, table):
    (call, power), (n, d) = CALLS[name], table.plain.shape
    found = answer(call, table.given)
    assert_array_equal(dense(table.given), table.plain)
    if not table.plain.size or table.content in ("NaN", "infinity"):
        assert found is None
    if table.form in DENSE_FORMS:
        assert_array_equal(found, answer(call, table.plain))
    if table.content != "generic" or n < 25 or d < 3:
        return
    if table.form in DENSE_FORMS and (table.exponent == 0 or power in (0, 1)):
        assert found is not None
    if found is not None and power is not None and abs(power * table.exponent) < 1000:
        expected = answer(call, table.unscaled)
        if found.dtype == np.float64 or abs(power * table.exponent) < 100:
            unscaled = np.ldexp(found, -power * table.exponent)
            assert_allclose(unscaled, expected, atol=2e-3 * np.abs(expected).max())


@given(table=tables())
def test_any_table_has_scipys_distances(table):
    found = answer(fastdr.pairwise_distances, table.given)
    if found is not None:
        expected = cdist(table.unscaled, table.unscaled)
        assert_allclose(np.ldexp(found, -table.exponent), expected, 1e-4 / found.itemsize**2 * 16)


@every_call
@given(X=malformed())
def test_malformed_sparse_matrices_are_refused(name, X):
    assert sp.issparse(X)
    with pytest.raises((ValueError, TypeError), match=r"malformed|dense data is required"):
        CALLS[name][0](X)
