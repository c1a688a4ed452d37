import numpy as np
import pytest
import sklearn.cluster
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_digits
from sklearn.feature_extraction.image import grid_to_graph
from sklearn.metrics import adjusted_rand_score

from fastdr import FeatureAgglomeration, reference
from tests.support import normal


@pytest.mark.parametrize("n", [40, 1300])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"n_clusters": 70},
        {"pooling_func": np.median},
        {"linkage": "complete", "metric": "manhattan"},
        {"linkage": "average", "metric": "cosine"},
        {"linkage": "single"},
        {"linkage": "average", "metric": "cosine", "n_clusters": None, "distance_threshold": 0.8},
        {"connectivity": grid_to_graph(9, 9)},
        {"connectivity": grid_to_graph(9, 9), "linkage": "average", "compute_full_tree": False},
    ],
)
def test_equals_scikit_learn(n, options):
    X, options = normal(n, 81) + normal(n, 9, seed=1).repeat(9, axis=1), {"n_clusters": 6} | options
    X[:, 7] = X[:, 3] + 1e-9 * X[:, 7]
    kinds = FeatureAgglomeration, sklearn.cluster.FeatureAgglomeration
    ours, theirs = (kind(compute_distances=True, **options).fit(X) for kind in kinds)
    assert adjusted_rand_score(ours.labels_, theirs.labels_) == 1
    assert_allclose(ours.distances_, theirs.distances_, 1e-9, 1e-14)
    assert_allclose(*(m.inverse_transform(m.transform(X)) for m in (ours, theirs)), atol=1e-12)
    if options.get("linkage") != "single":
        assert_array_equal(ours.labels_, theirs.labels_)
        assert_array_equal(ours.children_, theirs.children_)


@pytest.mark.parametrize("n", [300, 1797])
def test_ties_among_whole_numbers(n):
    X = load_digits().data[:n] > 8
    kinds = FeatureAgglomeration, sklearn.cluster.FeatureAgglomeration
    assert_array_equal(*(kind(20, linkage="complete").fit(X).children_ for kind in kinds))


def test_reference():
    X = normal(20, 15)
    found, expected = (
        kind(4).fit_transform(X) for kind in (FeatureAgglomeration, reference.FeatureAgglomeration)
    )
    assert_allclose(np.sort(found), np.sort(expected))


@pytest.mark.parametrize("connectivity", [None, np.ones((3, 3))])
def test_zero_column_has_a_cosine_distance(connectivity):
    model = FeatureAgglomeration(
        metric="cosine", linkage="average", connectivity=connectivity, compute_distances=True
    )
    assert_allclose(model.fit([[1, 2, 0], [2, 4, 0]]).distances_, [0, 1], atol=1e-15)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_clusters": 4}, "more than"),
        ({"distance_threshold": 1}, "Exactly one"),
        ({"metric": "l1"}, "Ward"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(ValueError, match=message):
        FeatureAgglomeration(**options).fit(np.eye(3))
