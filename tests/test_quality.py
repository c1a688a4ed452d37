import numpy as np
import pytest
import scipy.sparse as sp
import sklearn.manifold
from scipy.spatial.distance import cdist, pdist

from fastdr import continuity, residual_variance, trustworthiness
from tests.support import normal


@pytest.mark.usefixtures("every_build")
@pytest.mark.parametrize(("n", "d", "k"), [(9, 3, 1), (700, 120, 5), (301, 6, 60)])
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_equal_their_definitions(n, d, k, metric):
    X = normal(n, d) * 0.9 ** np.arange(d)
    Z, D = X[:, :2] * 1e-40, cdist(X, X, metric) * (1 - np.eye(n))
    trust = sklearn.manifold.trustworthiness(X, Z, n_neighbors=k, metric=metric)
    unexplained = 1 - np.corrcoef(pdist(X, metric), pdist(Z))[0, 1] ** 2
    for given, name in ((X, metric), (sp.csr_array(X), metric), (D, "precomputed")):
        assert trustworthiness(given, Z, n_neighbors=k, metric=name) == pytest.approx(trust, 1e-12)
        assert residual_variance(given, Z, metric=name) == pytest.approx(unexplained)
    if metric == "euclidean":
        kept = sklearn.manifold.trustworthiness(Z, X, n_neighbors=k)
        assert continuity(X, Z, n_neighbors=k) == pytest.approx(kept, 1e-12)


def test_ties_cost_nothing_when_nothing_moves():
    grid = np.indices((9, 9)).reshape(2, -1).T.repeat(2, axis=0)
    assert trustworthiness(grid, grid) == continuity(grid, grid) == 1


def test_bad_input():
    with pytest.raises(ValueError, match="less than n_samples / 2"):
        trustworthiness(np.eye(10), np.eye(10))
    with pytest.raises(ValueError, match="X has 10 rows, but X_embedded has 9"):
        residual_variance(np.eye(10), np.eye(9))
