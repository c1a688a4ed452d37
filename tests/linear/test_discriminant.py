import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.covariance import OAS
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis as Incumbent

from fastdr import LinearDiscriminantAnalysis as LDA
from fastdr import reference
from tests.support import assert_same_axes, normal, r_frame, r_table, r_values

PRIORS = [0.1, 0.2, 0.3, 0.4]


def classes(n=200, d=6, count=4):
    y = np.arange(n) % (count + 1) % count
    return (normal(n, d) + normal(count, d, seed=1)[y]) * (1 + np.arange(d) % 3) + 5, y


@pytest.mark.parametrize(
    ("shape", "options"),
    [
        ((200, 6, 2), {}),
        ((200, 6, 4), {"store_covariance": True}),
        ((200, 6, 4), {"priors": PRIORS, "store_covariance": True, "n_components": 2}),
        ((20, 50, 4), {}),
        *(
            (shape, {"solver": "lsqr", "shrinkage": shrinkage, "priors": priors})
            for shape in [(200, 6, 4), (20, 50, 4)]
            for shrinkage in (0.3, "auto")
            for priors in (None, PRIORS)
        ),
        ((200, 6, 4), {"solver": "lsqr", "covariance_estimator": OAS()}),
    ],
)
def test_equals_scikit_learn(shape, options):
    (X, y), queries = classes(*shape), normal(30, shape[1], seed=2) + 5
    ours, theirs = (kind(**options).fit(X, y) for kind in (LDA, Incumbent))
    assert_allclose(ours.predict_proba(queries), theirs.predict_proba(queries), atol=1e-8)
    assert_array_equal(ours.predict(queries), theirs.predict(queries))
    assert_allclose(
        (queries @ ours.coef_.T + ours.intercept_).squeeze(),
        ours.decision_function(queries),
        atol=1e-8,
    )
    assert hasattr(ours, "covariance_") == hasattr(theirs, "covariance_")
    names = ["means_", "priors_"] + ["covariance_"] * hasattr(theirs, "covariance_")
    if "solver" not in options:
        names += ["coef_", "intercept_", "xbar_", "explained_variance_ratio_"]
        assert_same_axes(ours.transform(queries), theirs.transform(queries))
    for name in names:
        assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-8, err_msg=name)


@pytest.mark.parametrize("name", ["iris", "fgl", "crabs"])
def test_equals_r(name):
    expected, X, y = r_values("lda")[name], r_table(name), r_frame(name).iloc[:, -1]
    model = LDA().fit(X, y)
    assert_same_axes(
        model.transform(X) * (1 - y.nunique() / len(y)) ** 0.5, expected["scores"], 1e-9
    )
    assert_allclose(model.explained_variance_ratio_, expected["proportion_of_trace"])
    assert model.predict(X).tolist() == expected["predicted"]


def test_reference_solvers_and_scatter():
    X, y = classes()
    expected = reference.LinearDiscriminantAnalysis(n_components=3).fit_transform(X, y)
    for solver in ("svd", "eigen", "lsqr"):
        assert_same_axes(LDA(solver).fit_transform(X, y), expected)
    assert_same_axes(LDA().fit_transform(sp.csr_array(X), y), expected)
    assert_same_axes(LDA().fit_transform(X * 1e200, y), expected)
    assert_same_axes(LDA().fit_transform(X + 1e8, y), expected)
    model = LDA(shrinkage=0.5, priors=PRIORS).fit(X, y)
    assert_allclose(
        model.within_scatter_, sum(np.cov(X[y == c].T, ddof=0) * (y == c).sum() for c in range(4))
    )
    assert_allclose(model.within_scatter_ + model.between_scatter_, np.cov(X.T) * 199)
    assert model.explained_variance_ratio_.sum() == pytest.approx(1)


@pytest.mark.parametrize("kind", ["column", "combination", "wide"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_perfect_separation_is_kept(kind, dtype):
    X, y = normal(300, 400 if kind == "wide" else 5), np.arange(300) % 3
    X[:, 1] = y * 0.1 + X[:, 2] * (kind == "combination")
    assert LDA().fit(X[:200].astype(dtype), y[:200]).score(X[200:].astype(dtype), y[200:]) == 1


def test_redundant_columns_change_nothing():
    X, y = classes()
    wider = np.column_stack([X, X[:, 0] - X[:, 3], np.full(200, 0.1)])
    assert_same_axes(LDA().fit_transform(wider, y), LDA().fit_transform(X, y))


def test_collinear_means():
    X = np.vstack([normal(30, 3) + step for step in range(3)])
    with pytest.warns(UserWarning, match="only 1 of the 2 axes"):
        Z = LDA(n_components=2).fit_transform(X, np.repeat([0, 1, 2], 30))
    assert Z.shape == (90, 2) and not Z[:, 1].any()
    assert_allclose(LDA().fit_transform(X, np.repeat([0, 1, 2], 30)), Z[:, :1])


@pytest.mark.parametrize(
    "options", [{}, {"shrinkage": 0.2}, {"shrinkage": 0.2, "priors": PRIORS}, {"shrinkage": "auto"}]
)
@pytest.mark.parametrize("shape", [(200, 6), (24, 90)])
def test_weights_and_batches(options, shape):
    (X, y), weights = classes(*shape), np.arange(shape[0]) % 3
    y = np.array(list("dacb"))[y]
    expected = LDA(**options).fit(np.repeat(X, weights, axis=0), np.repeat(y, weights))
    models = [LDA(**options).fit(X, y, weights), LDA(**options)]
    if options.get("shrinkage") == "auto":
        with pytest.raises(ValueError, match="partial_fit cannot"):
            models.pop().partial_fit(X, y)
    for model in models[1:]:
        for rows in np.array_split(np.argsort(y, kind="stable")[::-1], 7):
            model.partial_fit(X[rows], y[rows], sample_weight=weights[rows])
    for model in models:
        assert_allclose(model.decision_function(X), expected.decision_function(X), atol=1e-7)
        assert_allclose(model.transform(X), expected.transform(X), atol=1e-7)


def test_stream_keeps_its_batches_after_an_error():
    X, y = classes()
    stream = LDA().partial_fit(X[y == 0], y[y == 0], classes=[0, 1, 2, 3, 4])
    with pytest.raises(ValueError, match="two classes"):
        stream.predict(X)
    with pytest.raises(ValueError, match="features"):
        stream.partial_fit(X[:, :2], y)
    found = stream.partial_fit(X[y > 0], y[y > 0]).predict_proba(X)
    assert_allclose(found, np.pad(LDA().fit(X, y).predict_proba(X), ((0, 0), (0, 1))))


@pytest.mark.parametrize(
    ("options", "y", "message"),
    [
        ({}, np.zeros(200), "two classes"),
        ({}, np.arange(200) / 7, "Unknown label type"),
        ({}, np.append(np.ones(199), np.nan), "row 199"),
        ({"n_components": 2}, np.arange(200) % 2, "n_components"),
        ({"priors": [1.0]}, np.arange(200) % 2, "priors has 1"),
        ({"priors": [2, -1]}, np.arange(200) % 2, "non-negative"),
        ({"shrinkage": 2}, np.arange(200) % 2, "shrinkage"),
    ],
)
def test_bad_input(options, y, message):
    with pytest.raises(ValueError, match=message):
        LDA(**options).fit(classes()[0], y)


def test_repeated_wide_rows_equal_weights():
    X, y = classes(20, 50, 2)
    repeated = LDA().fit(X.repeat(3, axis=0), y.repeat(3))
    assert_allclose(repeated.transform(X), LDA().fit(X, y, np.full(20, 3)).transform(X), atol=1e-8)


def test_ledoit_wolf_keeps_a_perfect_column():
    X = np.column_stack([normal(40, 4), y := np.arange(40) % 3]) / 10
    assert LDA(shrinkage="auto").fit(X, y).score(X, y) == 1
