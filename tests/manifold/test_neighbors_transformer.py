import numpy as np
import pytest
import sklearn.neighbors
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.pipeline import make_pipeline

from fastdr import KNeighborsTransformer, kneighbors
from tests.support import normal


@pytest.mark.parametrize("mode", ["distance", "connectivity"])
@pytest.mark.parametrize("p", [1, 2, 3])
def test_equals_scikit_learn(mode, p):
    X, queries = normal(200, 4), normal(30, 4, seed=1)
    kinds = KNeighborsTransformer, sklearn.neighbors.KNeighborsTransformer
    ours, theirs = (kind(mode=mode, p=p).fit(X) for kind in kinds)
    assert ours.effective_metric_ == theirs.effective_metric_
    for rows in (X, queries):
        assert_array_equal(ours.transform(rows).indices, theirs.transform(rows).indices)
        assert_allclose(ours.transform(rows).data, theirs.transform(rows).data)
    assert_allclose(ours.kneighbors(), theirs.kneighbors())
    assert_array_equal(ours.kneighbors(queries, 2, False), theirs.kneighbors(queries, 2, False))


def test_feeds_a_precomputed_estimator():
    X, y, queries = normal(200, 4), normal(200, seed=2), normal(30, 4, seed=1)
    regressor = sklearn.neighbors.KNeighborsRegressor
    pipeline = make_pipeline(KNeighborsTransformer(), regressor(metric="precomputed")).fit(X, y)
    assert_allclose(pipeline.predict(queries), regressor().fit(X, y).predict(queries))


@pytest.mark.parametrize("d", [2, 30])
def test_one_query_at_a_time(d):
    X, queries = normal(3000, d), normal(150, d, seed=1)
    model = KNeighborsTransformer().fit(X)
    found = np.vstack([model.kneighbors(query[None], return_distance=False) for query in queries])
    assert_array_equal(found, kneighbors(X, 5, queries=queries)[1])
    for form in (np.float32, ">f8", np.float16, int):
        query = np.asfortranarray(queries.astype(form))[:1]
        for given in (query, query.copy()):
            assert_allclose(model.kneighbors(given), kneighbors(X, 5, queries=given), 1e-6)
    for bad, k in (
        (queries[:1] * np.nan, 5),
        (queries[0], 5),
        (queries[:1, 1:], 5),
        (queries[:1], 0),
    ):
        with pytest.raises(ValueError):
            model.kneighbors(bad, k)
