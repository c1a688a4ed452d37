import numpy as np
import pytest
import scipy.sparse as sp
import sklearn.decomposition
from numpy.testing import assert_allclose
from sklearn.exceptions import NotFittedError
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.preprocessing import KernelCenterer

from fastdr import KernelPCA, reference
from tests.support import assert_same_axes, noise, normal, r_table, r_values, stretched


@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf", "cosine", "sigmoid"])
@pytest.mark.parametrize("shape", [(60, 6), (500, 6), (200, 300)])
def test_equals_scikit_learn(kernel, shape):
    X, queries = np.split(noise(shape[0] + 20, shape[1]), [shape[0]])
    options = {"kernel": kernel, "fit_inverse_transform": kernel in ("poly", "rbf"), "alpha": 0.1}
    ours = KernelPCA(4, **options)
    theirs = sklearn.decomposition.KernelPCA(4, eigen_solver="dense", **options)
    assert_allclose(ours.fit_transform(X), theirs.fit_transform(X), atol=1e-8)
    assert_allclose(placed := ours.transform(queries), theirs.transform(queries), atol=1e-8)
    assert_allclose(ours.eigenvalues_, theirs.eigenvalues_)
    assert_allclose(ours.eigenvectors_, theirs.eigenvectors_, atol=1e-8)
    trace = np.trace(KernelCenterer().fit_transform(pairwise_kernels(X, metric=kernel)))
    assert_allclose(ours.explained_variance_ratio_, ours.eigenvalues_ / trace)
    if options["fit_inverse_transform"]:
        assert_allclose(ours.inverse_transform(placed), theirs.inverse_transform(placed), atol=1e-7)


def test_other_ways_to_give_the_kernel():
    X = sp.random_array((80, 60), density=0.05, rng=0).toarray()
    expected = reference.KernelPCA(3, kernel="laplacian", gamma=0.2).fit_transform(X)

    def laplacian(x, y, scale):
        return np.exp(-scale * np.abs(x - y).sum())

    for model, given in [
        (KernelPCA(3, kernel="laplacian", gamma=0.2), sp.csr_array(X)),
        (KernelPCA(3, kernel=laplacian, kernel_params={"scale": 0.2}), X),
        (KernelPCA(3, kernel="precomputed"), pairwise_kernels(X, metric="laplacian", gamma=0.2)),
    ]:
        assert_same_axes(model.fit_transform(given), expected)
        assert_same_axes(model.transform(given), expected)
    assert_same_axes(
        KernelPCA(3).fit_transform(sp.csr_array(X)), reference.KernelPCA(3).fit_transform(X)
    )


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("iris_rbf", {"kernel": "rbf", "gamma": 0.2}),
        ("iris_poly", {"kernel": "poly", "gamma": 1, "degree": 2}),
    ],
)
def test_equals_r(name, options):
    expected, model = r_values("kpca")[name], KernelPCA(5, **options)
    assert_same_axes(model.fit_transform(r_table("iris")) * 150**0.5, expected["rotated"], 1e-8)
    assert_allclose(model.eigenvalues_ / 150, expected["eig"], 1e-10)


def test_float32_far_from_the_origin():
    X = (stretched()[:150] + 1e4).astype(np.float32)
    assert_allclose(KernelPCA(3).fit(X).eigenvalues_ / 149, [10.87, 3.931, 0.8636], 5e-4)
    for options in ({"kernel": "poly", "degree": 2}, {"kernel": "rbf", "gamma": 1e-8}):
        model = KernelPCA(2, **options)
        expected = model.fit_transform(X.astype(float))
        assert_same_axes(model.fit_transform(X), expected, 1e-4)
        assert_same_axes(model.transform(X), expected, 1e-4)


def test_linear_round_trip_is_pca():
    X, pca = stretched()[:200] + 7, sklearn.decomposition.PCA(2)
    model = KernelPCA(2, fit_inverse_transform=True)
    expected = pca.inverse_transform(pca.fit_transform(X))
    assert_allclose(model.inverse_transform(Z := model.fit_transform(X)), expected)
    assert_allclose(Z @ Z.T @ model.dual_coef_ + X.mean(axis=0), expected)


def test_indefinite_kernel():
    X, options = normal(40, 3) * 2, {"kernel": "sigmoid", "gamma": 1, "fit_inverse_transform": True}
    centred = KernelCenterer().fit_transform(pairwise_kernels(X, metric="sigmoid", gamma=1))
    values = np.linalg.eigvalsh(centred)[::-1]
    model = KernelPCA(**options).fit(X)
    assert_allclose(model.eigenvalues_, values[values > 1e-10])
    assert np.isfinite(model.inverse_transform(model.transform(X))).all()
    with pytest.warns(UserWarning, match="positive eigenvalue"):
        assert not KernelPCA(38, **options).fit_transform(X)[:, -1].any()


@pytest.mark.parametrize("options", [{}, {"kernel": "poly", "degree": 1}])
def test_axes_beyond_the_rank(options):
    X = normal(30, 2)
    assert KernelPCA(**options).fit_transform(X).shape == (30, 2)
    assert KernelPCA(4, remove_zero_eig=True, **options).fit(X).transform(X).shape == (30, 2)
    assert not KernelPCA(4, **options).fit(X).transform(X + 1)[:, 2:].any()
    assert KernelPCA(**options).fit(X * 0).transform(X).shape == (30, 0)


def test_bad_input():
    with pytest.raises(ValueError, match="symmetric"):
        KernelPCA(kernel="precomputed").fit(np.tri(4))
    with pytest.raises(ValueError, match="precomputed kernel"):
        KernelPCA(kernel="precomputed", fit_inverse_transform=True).fit(np.eye(4))
    with pytest.raises(NotFittedError, match="fit_inverse_transform=True"):
        KernelPCA(2).fit(np.eye(4)).inverse_transform(np.eye(2))


@pytest.mark.parametrize(("n", "level", "size"), [(30, 0, 1), (1000, 0, 1), (1000, 1e6, 0.01)])
def test_offsets_of_rows_and_columns_do_not_count(n, level, size):
    K = pairwise_kernels(normal(n, 3), metric="rbf")
    shifted = K + level + size * (normal(n, 1, seed=1) + normal(n, seed=2))
    model = KernelPCA(2, kernel="precomputed")
    expected = model.fit_transform(K)
    assert_allclose(model.fit_transform(shifted), expected, atol=1e-7)
    assert_allclose(model.transform(shifted), expected, atol=1e-7)
