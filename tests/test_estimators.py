"""The rules that hold for every estimator."""

import pickle
import pickletools
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import fastdr
from fastdr.runtime.threads import Workers
from tests.estimators import ESTIMATORS, every_estimator
from tests.support import dense, normal

X = normal(160, 5) ** 3 + normal(160, 1, seed=1) * 3
y = np.arange(160) % 3


@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks(
    [*ESTIMATORS, fastdr.ClassicalMDS(metric="precomputed"), fastdr.KernelPCA(kernel="precomputed")]
)
def test_scikit_learn_protocol(estimator, check):
    check(estimator)


@every_estimator
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_one_repeatable_answer(model, dtype):
    rows = X.astype(dtype)
    rows.flags.writeable = False
    found = dense(clone(model).fit_transform(rows, y))
    assert found.dtype == dtype
    assert_array_equal(dense(clone(model).fit_transform(rows, y)), found)
    again = dense(clone(model).fit(rows, y).transform(rows))
    assert_allclose(again, found, atol=(1e-4 if dtype == np.float32 else 1e-7) * found.std())


@every_estimator
def test_pickle_names_only_the_package(model):
    fitted = clone(model).fit(X, y)
    expected, stored = dense(fitted.transform(X[:9] + 0.1)), pickle.dumps(fitted)
    names = [text for _, text, _ in pickletools.genops(stored) if isinstance(text, str)]
    assert [name for name in names if name.startswith("fastdr")] == ["fastdr"]
    assert_array_equal(dense(pickle.loads(stored).transform(X[:9] + 0.1)), expected)


@every_estimator
def test_later_changes_to_the_input_do_no_harm(model):
    rows = X.copy()
    fitted = clone(model).fit(rows, y)
    expected = dense(fitted.transform(X))
    rows[:] = 0
    assert_array_equal(dense(fitted.transform(X)), expected)


@every_estimator
def test_failed_fit_changes_nothing(model, monkeypatch):
    model = clone(model)
    with pytest.raises(ValueError, match="NaN at row 0, column 0"):
        model.fit(X * np.nan, y)
    with pytest.raises(NotFittedError):
        model.transform(X)
    before = dict(vars(model.fit(X, y)))

    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(Workers, "each", interrupt)
    monkeypatch.setattr(Workers, "counting", interrupt)
    monkeypatch.setattr("fastdr.kernels.neighbors.norm_search.compared_rows", interrupt)
    with pytest.raises(KeyboardInterrupt):
        model.fit(X[:99, :4], y[:99])
    assert vars(model).keys() == before.keys()
    assert all(vars(model)[name] is value for name, value in before.items())


@every_estimator
@pytest.mark.parametrize("library", [pd, pl])
def test_pipeline_grid_search_and_set_output(model, library):
    pipeline = Pipeline([("reduce", clone(model)), ("predict", Ridge())])
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        search = GridSearchCV(
            pipeline, {"reduce__n_jobs": [None, 1]}, cv=2, error_score="raise"
        ).fit(X, y)
    assert_allclose(*search.cv_results_["mean_test_score"], 1e-4)
    if not isinstance(model, fastdr.KNeighborsTransformer):  # whose output is sparse
        framed = clone(model).set_output(transform=library.__name__)
        for result in (framed.fit_transform(X, y), framed.transform(X)):
            assert isinstance(result, library.DataFrame)
            assert list(result.columns) == framed.get_feature_names_out().tolist()


def test_weights_are_routed():
    weights = 1.0 + y
    with config_context(enable_metadata_routing=True):
        pca = fastdr.PCA(2).set_fit_request(sample_weight=True)
        routed = Pipeline([("reduce", pca)]).fit_transform(X, sample_weight=weights)
    assert_allclose(routed, fastdr.PCA(2).fit(X, sample_weight=weights).transform(X))


@every_estimator
def test_frames(model):
    frame = pd.DataFrame(X, columns=list("abcde"))
    fitted = clone(model).fit(frame, y)
    assert fitted.feature_names_in_.tolist() == list("abcde")
    assert len(fitted.get_feature_names_out()) == fitted.transform(frame).shape[1]
    with pytest.raises(ValueError, match="feature names"):
        fitted.transform(frame[list("edcba")])
    assert not hasattr(fitted.fit(X, y), "feature_names_in_")
