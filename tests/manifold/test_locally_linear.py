import numpy as np
import pytest
import sklearn.manifold
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import subspace_angles
from scipy.spatial.distance import cdist
from sklearn.datasets import make_swiss_roll
from sklearn.exceptions import ConvergenceWarning
from sklearn.manifold._locally_linear import barycenter_weights

from fastdr import LocallyLinearEmbedding as LLE
from fastdr import reference
from tests.support import assert_same_axes, dataset, noise, normal, roll

METHODS = ["standard", "modified", "ltsa", "hessian"]
every_method = pytest.mark.parametrize("method", METHODS)


def sheet(n, d):
    return roll(n) @ np.linalg.qr(normal(d, 3))[0].T + normal(n, d) * 0.02 * (d > 3)


def explained(Z, truth):
    axes = np.column_stack([Z, np.ones(len(Z))])
    return 1 - np.linalg.lstsq(axes, truth)[1][0] / (len(Z) * truth.var())


@pytest.mark.parametrize("method", METHODS[:3])
@pytest.mark.parametrize(("n", "d", "k"), [(100, 3, 14), (800, 3, 12), (600, 20, 12), (600, 8, 25)])
def test_equals_scikit_learn(method, n, d, k):
    X, queries = np.split(sheet(n + 30, d), [n])
    ours = LLE(n_neighbors=k, method=method).fit(X)
    theirs = sklearn.manifold.LocallyLinearEmbedding(
        n_neighbors=k, method=method, eigen_solver="dense"
    ).fit(X)
    assert_same_axes(
        *(np.vstack([m.embedding_, m.transform(queries)]) for m in (ours, theirs)), 1e-4
    )
    assert ours.reconstruction_error_ == pytest.approx(theirs.reconstruction_error_, rel=1e-4)
    assert_array_equal(ours.transform(X), ours.embedding_)


@every_method
@pytest.mark.parametrize(("d", "components"), [(3, 2), (16, 3)])
def test_equals_the_reference(method, d, components):
    X, options = sheet(300, d), {"n_neighbors": 13, "n_components": components, "method": method}
    expected = reference.LocallyLinearEmbedding(**options).fit_transform(X)
    assert subspace_angles(LLE(**options).fit_transform(X), expected).max() < 1e-6


def test_hessian_is_not_ltsa():
    hessian, ltsa = (LLE(n_neighbors=12, method=m).fit(roll(500)) for m in ("hessian", "ltsa"))
    assert hessian.reconstruction_error_ < 0.9 * ltsa.reconstruction_error_


@every_method
def test_unrolls_the_sheet(method):
    X, position = make_swiss_roll(20_000, noise=0.01, random_state=0)
    assert explained(LLE(n_neighbors=12, method=method).fit_transform(X), position**2) > 0.99


@pytest.mark.parametrize("method", METHODS[1:])
def test_flat_data_comes_back(method):
    plane = noise(900, 2)
    Z = LLE(n_neighbors=10, method=method).fit_transform(plane @ normal(2, 5))
    assert subspace_angles(Z, plane - plane.mean(axis=0)).max() < (
        1e-2 if method == "modified" else 1e-6
    )


@every_method
def test_float32_is_float64_rounded(method):
    X, model = roll(500).astype(np.float32), LLE(n_neighbors=11, method=method)
    assert_array_equal(
        model.fit_transform(X), model.fit_transform(X.astype(float)).astype(np.float32)
    )


@every_method
@pytest.mark.parametrize("options", [{"n_neighbors": 12}, {"n_neighbors": None, "radius": 5.5}])
def test_precomputed_offset_and_scale(method, options):
    X, queries = np.split(np.round(roll(640) * 2**16) / 2**16, [600])
    model = LLE(method=method, **options).fit(X)
    expected = np.vstack([model.embedding_, model.transform(queries)])
    other = LLE(method=method, metric="precomputed", **options).fit(cdist(X, X))
    assert_same_axes(
        np.vstack([other.embedding_, other.transform(cdist(queries, X))]), expected, 1e-5
    )
    assert_same_axes(LLE(method=method, **options).fit_transform(X + 1.7e9), expected[:600])
    if "radius" not in options:
        assert_same_axes(LLE(method=method, **options).fit_transform(X * 2.0**-700), expected[:600])


def test_other_metrics():
    X = normal(300, 4) + 3
    unit = X / np.linalg.norm(X, axis=1, keepdims=True)
    assert_same_axes(
        LLE(n_neighbors=9, metric="cosine").fit_transform(X), LLE(n_neighbors=9).fit_transform(unit)
    )
    table, weights = cdist(X, X, "cityblock"), np.zeros((300, 300))
    nearest = np.argsort(table)[:, 1:10]
    np.put_along_axis(weights, nearest, barycenter_weights(X, X, nearest), axis=1)
    expected = np.linalg.svd(np.eye(300) - weights)[2][-2:-4:-1].T
    assert_same_axes(LLE(n_neighbors=9, metric="cityblock").fit_transform(X), expected)
    Z = LLE(n_neighbors=9, metric="precomputed").fit_transform(table)  # not Euclidean
    assert_allclose(Z.T @ Z, np.eye(2), atol=1e-10)


@every_method
def test_repeated_rows_take_their_first_copy(method):
    X = roll(400)[np.arange(450) % 400]
    model = LLE(n_neighbors=12, method=method).fit(X)
    assert_array_equal(model.embedding_[400:], model.embedding_[:50])
    assert_array_equal(model.transform(X), model.embedding_)


def test_closed_groups_are_opened():
    with pytest.warns(UserWarning, match="5 groups of rows have no edge leading out"):
        model = LLE(n_neighbors=5).fit(roll(5000))
    assert 2e-12 < model.reconstruction_error_ < 8e-12
    with pytest.raises(ValueError, match="no edge leading out"):
        LLE(n_neighbors=5, disconnected="raise").fit(roll(5000))
    assert LLE(n_neighbors="auto", disconnected="raise").fit(roll(5000)).n_neighbors_ == 6


@every_method
def test_far_clusters_are_joined(method):
    X = np.vstack([normal(200, 3), normal(200, 3, seed=1) + 100])
    with pytest.warns(UserWarning, match="connected components"):
        Z = LLE(n_neighbors=10, method=method).fit_transform(X)
    assert_allclose(Z.T @ Z, np.eye(2), atol=1e-8)
    assert min(Z[:200].std(axis=0).max(), Z[200:].std(axis=0).max()) > 1e-6


def test_integer_data_with_many_copies():
    with pytest.warns(UserWarning, match="neighbors graph"):
        model = LLE(n_neighbors=4).fit(np.random.default_rng(0).integers(0, 4, (300, 3)))
    assert model.reconstruction_error_ > 1e-20 and (model.embedding_.std(axis=0) > 0.03).all()


@pytest.mark.parametrize("method", ["ltsa", "hessian"])
def test_a_row_that_is_nobodys_neighbour(method):
    X = np.vstack([roll(1000), [[0, 26, -11]]])
    Z = LLE(n_neighbors=10, method=method).fit_transform(X)
    assert np.abs(Z).max() < 0.15


@every_method
def test_too_few_within_the_radius(method):
    X = np.vstack([noise(400, 2), [[1.3, 0.5]]])
    with pytest.warns(UserWarning, match="fewer than . neighbours"):
        model = LLE(n_neighbors=None, radius=0.15, method=method).fit(X)
    assert explained(model.embedding_, X[:, 0]) > 0.9
    assert_allclose(model.transform([[9, 0.5]]), model.embedding_[-1:])


@pytest.mark.parametrize(("name", "k"), [("frey_faces", 12), ("stanford_bunny", 12)])
def test_real_data(name, k):
    X = dataset(name)
    Z = LLE(n_neighbors=k).fit_transform(X)
    assert np.abs(Z).max() < 8 / len(X) ** 0.5  # no axis is a spike on a few rows
    assert sklearn.manifold.trustworthiness(X[:: len(X) // 900], Z[:: len(X) // 900]) > 0.8


def test_equal_rows_and_a_factor_that_cannot_fit(monkeypatch):
    with pytest.raises(ValueError, match="All rows of X are equal"):
        LLE().fit(np.ones((30, 3)))
    monkeypatch.setattr("fastdr.runtime.memory.available_bytes", lambda: 1 << 26)
    with pytest.raises(MemoryError, match=r"Factoring the graph .* fit on fewer rows"):
        LLE(n_neighbors=12).fit(noise(8000, 20))


def test_max_iter_warns():
    with pytest.warns(ConvergenceWarning):
        LLE(n_neighbors=10, max_iter=1).fit(roll(400))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_components": 4}, "output dimension"),
        ({"method": "hessian"}, "at least 6"),
        ({"method": "ltsa", "n_neighbors": 3}, "at least 4"),
        ({"method": "other"}, "method"),
        ({"n_neighbors": 50}, "too many"),
        ({"reg": -1}, "reg"),
        ({"n_neighbors": None, "radius": 0.01}, "within the radius.*Raise"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(ValueError, match=message):
        LLE(**options).fit(roll(50))
