import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
import sklearn.feature_selection
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.cluster import KMeans
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import GroupKFold, KFold, ShuffleSplit, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

from fastdr import SequentialFeatureSelector as Selector
from fastdr import reference
from fastdr.selection import refitting
from tests.support import normal

X = normal(90, 7)
y = X @ [0, 3, 0.5, 0, 2, 1, 0.2] + normal(90, seed=1)


@pytest.mark.parametrize("direction", ["forward", "backward"])
@pytest.mark.parametrize(
    ("estimator", "target", "options"),
    [
        (LinearRegression(), y, {"n_features_to_select": 0.6}),
        (Ridge(30), y, {"tol": 1e-3}),
        (Ridge(), y, {"scoring": "neg_mean_absolute_error", "cv": 3}),
        (DecisionTreeClassifier(random_state=0), y > 0, {"cv": 3}),
        (KMeans(2, random_state=0), None, {"cv": 2}),
    ],
)
def test_equals_scikit_learn(direction, estimator, target, options):
    kinds = Selector, sklearn.feature_selection.SequentialFeatureSelector
    ours, theirs = (
        kind(estimator, direction=direction, **options).fit(X, target) for kind in kinds
    )
    assert_array_equal(ours.transform(X), theirs.transform(X))
    scores = cross_val_score(estimator, ours.transform(X), target, cv=ours.cv, scoring=ours.scoring)
    assert ours.scores_[-1] == pytest.approx(scores.mean())


def test_reference():
    found, expected = (
        k(Ridge(), n_features_to_select=3) for k in (Selector, reference.SequentialFeatureSelector)
    )
    assert_array_equal(found.fit_transform(X, y), expected.fit_transform(X, y))


@settings(max_examples=25)
@given(
    estimator=st.sampled_from(
        [LinearRegression(), LinearRegression(fit_intercept=False), Ridge(3)]
    ),
    scoring=st.sampled_from([None, "neg_mean_squared_error", "neg_root_mean_squared_error"]),
    direction=st.sampled_from(["forward", "backward"]),
    floating=st.booleans(),
    flaw=st.sampled_from(["copy", "sum", "constant", "rare", "near", "units", "two targets"]),
    cv=st.sampled_from([3, ShuffleSplit(2, test_size=0.3, random_state=0)]),
)
def test_moments_choose_as_refitting_does(estimator, scoring, direction, floating, flaw, cv):
    Z = X[:, :6] + 2
    target = np.column_stack([y, X[:, 0] + X[:, 6]]) if flaw == "two targets" else y
    Z[:, 3] = {
        "copy": Z[:, 1], "sum": Z[:, 1] - Z[:, 4], "constant": 0.1, "rare": np.arange(90) == 4,
        "near": Z[:, 1] + 1e-5 * Z[:, 3], "units": 1e8 * Z[:, 3],
    }.get(flaw, Z[:, 3])  # fmt: skip
    count = 5 if direction == "forward" else 1
    options = {
        "n_features_to_select": count,
        "scoring": scoring,
        "direction": direction,
        "floating": floating,
        "cv": cv,
    }
    fast, general = (
        Selector(e, **options).fit(Z, target) for e in (estimator, make_pipeline(estimator))
    )
    assert_array_equal(fast.order_, general.order_)
    assert_allclose(fast.scores_, general.scores_, 1e-7)


@pytest.mark.parametrize("direction", ["forward", "backward"])
def test_linear_models_are_not_refitted(direction, monkeypatch):
    monkeypatch.setattr(refitting.Folds, "evaluate", None)
    flawed = np.column_stack([X, X[:, 1], np.ones(90)]) + 1e6
    selector = Selector(LinearRegression(), n_features_to_select=2, direction=direction)
    assert selector.fit(flawed, y).get_support(indices=True).tolist() in ([1, 4], [4, 7])


def test_floating_undoes_a_greedy_step():
    Z = normal(300, 5)
    target = Z[:, :3].sum(axis=1)
    Z[:, 3] = target + 0.8 * Z[:, 3]  # the best column alone, and useless beside the true three
    plain, floating = (
        Selector(LinearRegression(), n_features_to_select=4, floating=f).fit(Z, target)
        for f in (False, True)
    )
    assert plain.order_[0] == 3 and plain.scores_[2] < 0.9
    assert floating.scores_[2] == pytest.approx(1)


@pytest.mark.parametrize("direction", ["forward", "backward"])
def test_keeps_all_when_all_matter(direction):
    selector = Selector(LinearRegression(), direction=direction, tol=1e-3)
    assert selector.fit(X[:, :4], X[:, :4].sum(axis=1)).n_features_to_select_ == 4


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_frames_nan_scores_and_shared_folds(frame):
    seen = set()

    def scorer(model, rows, target):
        seen.add(float(np.asarray(target).sum()))
        return np.nan if "b" in rows.columns else model.score(rows, target)

    table = frame(dict(zip("abcdefg", X.T, strict=True)))
    selector = Selector(
        Ridge(), n_features_to_select=2, scoring=scorer, cv=KFold(3, shuffle=True), n_jobs=1
    )
    assert selector.fit(table, y).get_feature_names_out().tolist() == ["e", "f"]
    assert len(seen) == 3


def test_groups_weights_sparse_and_processes(monkeypatch):
    groups, weights = np.arange(90) % 4, 1 + np.arange(90) % 3
    selector = Selector(Ridge(), n_features_to_select=7, cv=GroupKFold(2), n_jobs=2)
    expected = cross_val_score(
        Ridge(), X, y, groups=groups, cv=GroupKFold(2), params={"sample_weight": weights}
    )
    assert selector.fit(X, y, groups=groups).support_.all()
    with pytest.raises(ValueError, match="sample_weight could be meant"):
        selector.fit(X, y, groups=groups, sample_weight=weights)
    with config_context(enable_metadata_routing=True):
        selector.estimator.set_fit_request(sample_weight=True)
        selector.estimator.set_score_request(sample_weight=False)
        selector.fit(X, y, groups=groups, sample_weight=weights)
    assert selector.scores_[-1] == pytest.approx(expected.mean())
    monkeypatch.setattr(refitting, "_WORTH_PROCESSES", 0)
    assert Selector(Ridge(), n_features_to_select=2, n_jobs=2).fit(
        sp.csr_array(X), y
    ).order_.tolist() == [1, 4]


@pytest.mark.parametrize(
    ("estimator", "target", "options", "message"),
    [
        (Ridge(), None, {}, "y is None"),
        (Ridge(), np.ones(90), {}, "constant"),
        (Ridge(), np.append(y[1:], np.nan), {}, "row 89"),
        (Ridge(), y, {"n_features_to_select": 8}, "more than n_features=7"),
        (Ridge(), y, {"tol": -1}, "tol"),
        (Ridge(alpha=-1), y, {}, "Every candidate failed.*alpha"),
    ],
)
def test_bad_input(estimator, target, options, message):
    with pytest.raises(ValueError, match=message):
        Selector(estimator, **options).fit(X, target)
