import pickle

import numpy as np
import pytest
import scipy.sparse as sp
import sklearn.decomposition as incumbent
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from fastdr import PCA, IncrementalPCA, reference
from tests.support import assert_same_axes, normal, r_table, r_values, stretched

RESULTS = "components_ explained_variance_ explained_variance_ratio_ singular_values_ mean_"
RESULTS += " noise_variance_ n_components_ n_samples_"


def decaying(n, d, rate=0.9):
    return normal(n, d) * rate ** np.arange(d) + normal(d, seed=1)


def graded(last, n=600):
    return normal(n, 6) * np.geomspace(1, last, 6) @ np.linalg.qr(normal(6, 6))[0]


def assert_same_model(ours, theirs, tolerance=1e-8):
    for name in RESULTS.split():
        assert_allclose(
            getattr(ours, name), getattr(theirs, name), tolerance, tolerance, err_msg=name
        )


@pytest.mark.parametrize("wanted", [0, 3, 20, 0.9])
@pytest.mark.parametrize("shape", [(300, 30), (40, 200), (3000, 700), (600, 200)])
@pytest.mark.parametrize("whiten", [False, True])
def test_equals_an_exact_svd(wanted, shape, whiten):
    X, queries = decaying(*shape, 1 if shape == (600, 200) else 0.9), normal(5, shape[1])
    ours = PCA(wanted, whiten=whiten).fit(X)
    theirs = incumbent.PCA(wanted, whiten=whiten, svd_solver="full").fit(X)
    assert_same_model(ours, theirs)
    assert_allclose(Z := ours.transform(queries), theirs.transform(queries), atol=1e-7)
    if wanted:
        assert_allclose(ours.inverse_transform(Z), theirs.inverse_transform(Z), atol=1e-7)
    theirs.whiten = False
    assert_allclose(ours.get_covariance(), theirs.get_covariance(), atol=1e-8)
    assert_allclose(ours.get_precision() @ ours.get_covariance(), np.eye(shape[1]), atol=1e-8)
    assert_allclose(ours.score_samples(queries), theirs.score_samples(queries), 1e-7)


def test_reference():
    assert_same_axes(PCA(2).fit_transform(stretched()), reference.PCA().fit_transform(stretched()))


def test_equals_r():
    expected = r_values("prcomp")["USArrests"]
    X = (r_table("USArrests") - expected["center"]) / expected["scale"]
    assert_same_axes(PCA().fit_transform(X), expected["scores"], 1e-12)
    assert_allclose(PCA().fit(X).explained_variance_ ** 0.5, expected["sdev"])


@pytest.mark.parametrize("seed", range(8))
def test_mle_equals_scikit_learn(seed):
    X = normal(60, 12, seed=seed) * np.where(np.arange(12) <= seed, 1.8, 1)
    assert PCA("mle").fit(X).n_components_ == incumbent.PCA("mle").fit(X).n_components_


def test_min_variance():
    assert PCA(min_variance=2).fit(stretched()).n_components_ == 2
    assert PCA(1, min_variance=2).fit(stretched()).n_components_ == 1


@pytest.mark.parametrize("X", [stretched() + 1e8, (stretched() + 1e3).astype(np.float32)])
@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_far_from_the_origin(X, form):
    assert_allclose(PCA().fit(form(X)).explained_variance_, [9.157, 3.835, 0.9953], 2e-4)


@pytest.mark.parametrize("scale", [1e-200, 1e-150, 1e150, 1e200])
@pytest.mark.parametrize("shape", [(100, 5), (5, 100), (3000, 700)])
def test_any_scale(scale, shape):
    X = decaying(*shape)
    assert_allclose(PCA(2).fit_transform(X * scale) / scale, PCA(2).fit_transform(X), atol=1e-7)


@pytest.mark.parametrize("pad", [0, 900])
def test_weak_axes_whiten(pad):
    X = np.pad(graded(1e-10), ((0, 0), (0, pad)))
    assert_allclose(np.cov(PCA(6, whiten=True).fit_transform(X).T), np.eye(6), atol=1e-4)


@pytest.mark.parametrize("rate", [0.95, 0.7])
def test_float32_is_no_excuse(rate):
    X = (decaying(2000, 100, rate) @ np.linalg.qr(normal(100, 100))[0]).astype(np.float32)
    exact = incumbent.PCA(25, svd_solver="full").fit(X.astype(float))
    assert_allclose(PCA(25).fit(X).explained_variance_, exact.explained_variance_, 1e-4)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("shape", [(500, 9), (500, 40), (9, 30)])
def test_axes_beyond_the_rank_give_zero(dtype, shape):
    X = (normal(shape[0], 6) @ normal(6, shape[1]) + 20).astype(dtype)
    model = PCA(whiten=True).fit(X)
    assert_allclose(model.components_ @ model.components_.T, np.eye(min(shape)), atol=1e-6)
    assert np.count_nonzero(model.explained_variance_) == 6
    assert not model.transform(normal(3, shape[1]))[:, 6:].any()
    assert_allclose(model.inverse_transform(model.transform(X)), X, 1e-5)
    assert not PCA().fit_transform(np.full(shape, 0.1, dtype)).any()


@pytest.mark.parametrize("shape", [(3000, 40), (3000, 1200), (300, 3000)])
def test_sparse_equals_dense(shape):
    X = sp.random_array(shape, density=0.01, rng=0, format="csr") * (
        1 + 9 * 0.7 ** np.arange(shape[1])
    )
    ours, dense = PCA(4).fit(X), PCA(4).fit(X.toarray())
    assert_same_model(ours, dense)
    assert_allclose(ours.transform(X), dense.transform(X.toarray()), atol=1e-7)


def test_sparse_with_too_many_columns_for_any_square():
    X = sp.random_array((100_000, 100_000), density=2e-5, rng=0, format="csr")
    X = sp.hstack([normal(100_000, 2) * [3, 2], X], format="csr")
    assert_allclose(PCA(2).fit(X).explained_variance_, [9, 4], 0.02)


@given(
    shape=st.sampled_from([(60, 8), (12, 30)]),
    cuts=st.sets(st.integers(1, 11), max_size=5),
    seed=st.integers(0, 9),
    kind=st.sampled_from([PCA, IncrementalPCA]),
)
def test_weighted_batches_equal_one_fit_on_repeated_rows(shape, cuts, seed, kind):
    rng = np.random.default_rng(seed)
    X, weights, stream = decaying(*shape) + 1e4, rng.integers(1, 4, shape[0]), kind(4)
    weights[3] = 0
    for rows in np.split(np.append(0, 1 + rng.permutation(len(X) - 1)), sorted(cuts)):
        stream = pickle.loads(
            pickle.dumps(stream.partial_fit(X[rows], sample_weight=weights[rows]))
        )
    expected = PCA(4).fit(np.repeat(X, weights, axis=0))
    assert_same_model(stream, expected)
    assert_same_model(kind(4).fit(X, sample_weight=weights), expected)
    assert kind().fit(X, sample_weight=weights).n_components_ == min(weights.sum(), shape[1])


def test_stream_is_checked_when_read():
    X, stream = decaying(50, 6), IncrementalPCA(4)
    assert not hasattr(stream.partial_fit(X[:2]), "components_")
    with pytest.raises(ValueError, match="n_components=4 must be between 0 and"):
        stream.transform(X)
    for bad, options in ((X[:, :5], {}), (X * np.nan, {}), (X, {"sample_weight": -np.ones(50)})):
        with pytest.raises(ValueError):
            stream.partial_fit(bad, **options)
    assert_same_model(stream.partial_fit(X[2:]), PCA(4).fit(X))
    assert_allclose(stream.var_, X.var(axis=0))
    assert_same_model(IncrementalPCA(4).fit(X[:5]).partial_fit(X[5:]), stream)
    with pytest.warns(UserWarning, match="stream cannot resolve"):
        IncrementalPCA().partial_fit(graded(1e-10)).transform(X)
    with pytest.raises(ValueError, match="no moments"):
        PCA(2).fit(X.T).partial_fit(X.T)


@pytest.mark.parametrize("wanted", [4, -1, 1.5, "best", True])
def test_bad_n_components(wanted):
    with pytest.raises((ValueError, TypeError), match="n_components"):
        PCA(wanted).fit(stretched())


def test_weak_axes_at_a_large_scale():
    X = normal(40, 3) * [1, 1e-5, 1e-6]
    assert_allclose(PCA().fit(X * 1e85).singular_values_, PCA().fit(X).singular_values_ * 1e85)


@pytest.mark.parametrize("noise", [0, 1e-7])
def test_next_to_nothing_is_left(noise):
    X = normal(400, 3) @ normal(3, 300) + noise * normal(400, 300, seed=1)
    model = PCA(3).fit(X)
    assert model.noise_variance_ == pytest.approx(noise**2, rel=0.05, abs=1e-18)
    assert np.isfinite(model.score(X))


def test_weighted_wide_sparse_rows():
    X = sp.random_array((400, 9000), density=0.003, rng=0, format="csr")
    weights = np.arange(400) % 3
    assert_same_model(
        PCA(3).fit(X, sample_weight=weights), PCA(3).fit(X.toarray(), sample_weight=weights), 1e-7
    )
