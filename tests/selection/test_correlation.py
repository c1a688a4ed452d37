import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.feature_selection import f_classif, r_regression

from fastdr import CorrelationSelector, reference
from tests.support import normal


@pytest.mark.parametrize("shape", [(300, 12), (30, 80)])
@pytest.mark.parametrize(
    "form", [np.asarray, sp.csr_array, lambda X: X + 2.0**30, lambda X: X * 1e-200, np.float32]
)
def test_scores_and_choice(shape, form):
    X = np.round(np.maximum(normal(*shape) + normal(shape[0], 1, seed=1), 0) * 256) / 256
    y, n = X[:, :3].sum(axis=1) + normal(shape[0], seed=2), shape[0]
    for redundancy in (0, 0.9):
        selector = CorrelationSelector(5, redundancy).fit(form(X), y)
        assert_allclose(selector.scores_, np.abs(r_regression(X, y)), atol=1e-6)
        assert_array_equal(
            X[:, selector.support_],
            reference.CorrelationSelector(5, redundancy).fit_transform(X, y),
        )
    labels = np.argsort(np.argsort(y)) % 3
    ratio = 2 * f_classif(X, labels)[0] / (n - 3)
    for classes in (labels, np.array(list("abc"))[labels]):
        assert_allclose(
            CorrelationSelector().fit(form(X), classes).scores_ ** 2, ratio / (1 + ratio), atol=1e-6
        )
    numeric = CorrelationSelector(target="numeric").fit(form(X), labels)
    assert_allclose(numeric.scores_, np.abs(r_regression(X, labels)), atol=1e-6)


def test_copies_are_penalised_and_constants_come_last():
    X = normal(200, 3)
    table = np.column_stack([np.full(200, 0.1), X[:, 0], X])
    assert CorrelationSelector(2).fit(table, X @ [3, 2, 0]).order_.tolist() == [1, 2]
    assert CorrelationSelector(5, 5.0).fit(table, X @ [3, 2, 0]).order_.tolist() == [1, 3, 4, 2, 0]


@pytest.mark.parametrize(
    ("y", "count", "message"),
    [
        (None, 1, "y is None"),
        ([1, 1, 1], 1, "constant"),
        ([1, None, 2], 1, "row 1"),
        ([1, 2, 3], 4, "more than"),
    ],
)
def test_bad_input(y, count, message):
    with pytest.raises(ValueError, match=message):
        CorrelationSelector(count).fit(np.eye(3), y)
