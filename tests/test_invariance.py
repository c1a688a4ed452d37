"""What should make no difference to an answer. Scale is in test_any_input.py."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone

import fastdr
from fastdr.runtime import compiled
from tests.estimators import every_estimator
from tests.support import dense, normal

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
# Multiples of 2**-20, so that a shift rounds nothing.
X = (
    np.round((normal(700, 5) ** 3 / 3 + normal(700, 1, seed=1) * 3) * [5, 4, 3, 2, 1] * 2**20)
    / 2**20
)
y = (X[:, 0] > X[:, 1]) + (X[:, 2] > 1) * 1
ORDER = np.random.default_rng(0).permutation(len(X))


def embedded(model, rows=X, target=y, **settings):
    return dense(clone(model).set_params(**settings).fit_transform(rows, target))


def assert_same(model, found, expected):
    # A descent magnifies rounding up to its own stopping rule.
    descends = isinstance(model, fastdr.MDS | fastdr.Sammon | fastdr.Autoencoder | fastdr.FastICA)
    gap = np.sqrt(np.square(found - expected).mean())
    assert gap <= (3e-2 if descends else 1e-6) * expected.std()


@every_estimator
def test_shift(model):
    keeps_values = hasattr(model, "get_support") or isinstance(model, fastdr.FeatureAgglomeration)
    assert_same(model, embedded(model, X + 2**28) - 2**28 * keeps_values, embedded(model))


@every_estimator
def test_row_order(model):
    if isinstance(model, fastdr.Autoencoder | fastdr.SequentialFeatureSelector):
        pytest.skip("its batches or folds follow the order")
    expected = embedded(model)[ORDER]
    expected = expected[:, ORDER] if expected.shape[1] == len(X) else expected
    assert_same(model, embedded(model, X[ORDER], y[ORDER]), expected)


@every_estimator
def test_thread_count(model):
    assert_same(model, embedded(model, n_jobs=5), embedded(model, n_jobs=1))


@every_estimator
def test_instruction_set(model):
    expected, before = embedded(model), compiled.instruction_set
    try:
        for name in compiled.SUPPORTED[:-1]:
            compiled.use(name)
            assert_same(model, embedded(model), expected)
    finally:
        compiled.use(before)


@pytest.mark.parametrize(
    "measure", [fastdr.trustworthiness, fastdr.continuity, fastdr.residual_variance, fastdr.stress]
)
def test_quality_measures(measure, every_build):
    expected = measure(X, X[:, :2], n_jobs=1)
    assert_allclose(measure(X[ORDER] + 2**28, X[ORDER, :2] - 2**28, n_jobs=5), expected, 1e-9)
