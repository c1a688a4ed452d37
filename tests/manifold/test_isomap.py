import numpy as np
import pytest
import scipy.sparse as sp
import sklearn.manifold
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist, pdist, squareform

from fastdr import Isomap, kneighbors_graph, reference
from tests.support import assert_same_axes, dataset, noise, normal, r_table, r_values, roll


@pytest.mark.parametrize(
    "options",
    [
        {"n_neighbors": 10},
        {"n_neighbors": 7, "n_components": 9},
        {"n_neighbors": None, "radius": 5.0},
        {"n_neighbors": 10, "p": 1},
        {"n_neighbors": 10, "p": 3},
        {"n_neighbors": 12, "metric": "cosine"},
        {"n_neighbors": 12, "metric": "canberra"},
    ],
)
@pytest.mark.parametrize("n", [120, 700])
def test_equals_scikit_learn(options, n):
    X, queries = np.split(roll(n + 40), [n])
    options = options | ({"radius": 9.0} if n < 200 and "radius" in options else {})
    ours, theirs = Isomap(**options).fit(X), sklearn.manifold.Isomap(**options).fit(X)
    assert_allclose(ours.dist_matrix_, theirs.dist_matrix_, 1e-12, 1e-14)
    assert_same_axes(*(np.vstack([m.embedding_, m.transform(queries)]) for m in (ours, theirs)))
    assert_allclose(ours.reconstruction_error(), theirs.reconstruction_error(), 1e-8)
    assert_allclose(ours.transform(X), ours.embedding_, atol=1e-7 * ours.embedding_.std())


def test_thousands_of_rows():
    X = roll(3200)
    expected = sklearn.manifold.Isomap(n_neighbors=10).fit_transform(X)
    assert_same_axes(Isomap(n_neighbors=10).fit_transform(X), expected)


def test_reference():
    X = roll(150)
    assert_same_axes(*(c(n_neighbors=8).fit_transform(X) for c in (Isomap, reference.Isomap)))


@pytest.mark.parametrize("name", ["swiss", "USArrests", "BCI_bray"])
def test_equals_r(name):
    expected, metric = r_values("isomap")[name], "precomputed" if "bray" in name else "euclidean"
    model = Isomap(n_neighbors=expected["k"], metric=metric).fit(r_table(name))
    assert_allclose(model.dist_matrix_, expected["geodesic"], 1e-12)
    assert_allclose(model.eigenvalues_, expected["eig"][:2], 1e-12)
    assert_same_axes(model.embedding_, expected["points"], 1e-10)


def test_faces_recover_pose_and_light():
    X, truth = dataset("isomap_faces_32"), dataset("isomap_faces_32", "y")

    def explained(kind):
        axes = np.column_stack([kind(n_neighbors=6, n_components=3).fit_transform(X), np.ones(698)])
        return 1 - np.linalg.lstsq(axes, truth)[1] / (698 * truth.var(axis=0))

    assert (explained(Isomap) >= np.maximum(explained(sklearn.manifold.Isomap) - 1e-4, 0.75)).all()


def test_precomputed_and_sparse():
    X, queries = np.split(roll(330), [300])
    model = Isomap(n_neighbors=8).fit(X)
    stored = sklearn.neighbors.KNeighborsTransformer(n_neighbors=12).fit(X)
    for metric, fitted, asked in [
        ("precomputed", cdist(X, X), cdist(queries, X)),
        ("precomputed", stored.transform(X), stored.transform(queries)),
        ("euclidean", sp.csr_array(X), sp.coo_array(queries)),
    ]:
        other = Isomap(n_neighbors=8, metric=metric).fit(fitted)
        assert_allclose(other.embedding_, model.embedding_, atol=1e-7)
        assert_allclose(other.transform(asked), model.transform(queries), atol=1e-7)


def test_float32_offset_and_scale():
    X = np.round(roll(400) * 64) / 64
    expected = Isomap(n_neighbors=8).fit_transform(X)
    single = Isomap(n_neighbors=8).fit(X.astype(np.float32) + 1e4)
    assert single.embedding_.dtype == single.dist_matrix_.dtype == np.float32
    assert_same_axes(single.embedding_, expected, 1e-5)
    assert_same_axes(Isomap(n_neighbors=8).fit_transform(X + 1.7e9), expected)
    for scale in (2.0**-498, 2.0**498):
        model = Isomap(n_neighbors=8).fit(X * scale)
        assert_allclose(model.transform(X * scale) / scale, expected, atol=1e-6)


def test_repeated_eigenvalues_are_repeatable():
    angle = np.arange(300) * 2 * np.pi / 300
    circle = np.column_stack([np.cos(angle), np.sin(angle)])
    first, second = (Isomap(n_neighbors=4).fit_transform(circle) for _ in range(2))
    assert_array_equal(first, second)
    assert_allclose(np.hypot(*first.T), np.hypot(*first[0]))


def test_copies_and_lost_rank():
    line = np.repeat(np.arange(100.0), 2)[:, None]
    model = Isomap(n_components=3).fit(line)
    assert model.dist_matrix_[0, 1] == 0
    assert_same_axes(model.embedding_[:, :1], line - line.mean())
    assert not model.embedding_[:, 1:].any() and not model.transform([[0.5]])[:, 1:].any()
    assert model.reconstruction_error() < 1e-8
    assert not Isomap().fit_transform(np.ones((200, 2))).any()


def test_pieces_get_scikit_learns_links():
    X = np.repeat(normal(40, 3) * 100, 8, axis=0) + normal(320, 3, seed=1)
    with pytest.warns(UserWarning, match="components of the neighbors graph is 40") as caught:
        ours = Isomap().fit(X)
    assert caught[0].filename == __file__
    with pytest.warns(Warning):
        theirs = sklearn.manifold.Isomap().fit(X)
    assert_allclose(ours.dist_matrix_, theirs.dist_matrix_, 1e-10)
    with pytest.raises(ValueError, match="row 8 has no path to row 0"):
        Isomap(disconnected="raise").fit(X)
    with pytest.raises(ValueError, match="Sparse distances cannot repair"):
        Isomap(metric="precomputed").fit(kneighbors_graph(X, 6, mode="distance"))


@pytest.mark.parametrize(("size", "expected"), [(3, 5), (6, 6), (10, 10), (11, 11), (37, 37)])
def test_auto_neighbors(size, expected):
    X = np.vstack([noise(size, 2), noise(size, 2) + 50])
    model = Isomap(n_neighbors="auto", n_components=1, disconnected="raise").fit(X)
    assert model.n_neighbors_ == expected
    assert connected_components(kneighbors_graph(X, expected))[0] == 1
    assert_allclose(model.transform(X), model.embedding_)


def test_query_outside_the_radius():
    model = Isomap(n_neighbors=None, radius=1.5, n_components=1).fit(np.arange(20.0)[:, None])
    placed = model.transform([[3.0], [0.0], [30.0]])[:, 0]
    assert_allclose(placed[:2], model.embedding_[[3, 0], 0])
    assert abs(placed[2] - placed[1]) == pytest.approx(30)


def test_residual_variance():
    model = Isomap(n_neighbors=9, n_components=3).fit(roll(900))
    geodesics = squareform(model.dist_matrix_, checks=False)
    r = [np.corrcoef(geodesics, pdist(model.embedding_[:, :k]))[0, 1] for k in (1, 2, 3)]
    assert_allclose(model.residual_variance(), 1 - np.square(r), atol=1e-12)


@pytest.mark.parametrize(
    ("options", "X", "message"),
    [
        ({}, np.eye(5), "n_neighbors=5 is too many"),
        ({"radius": 1}, np.eye(9), "Both n_neighbors and radius"),
        ({"n_neighbors": None}, np.eye(9), "both None"),
        ({"n_neighbors": "many"}, np.eye(9), "n_neighbors"),
        ({"n_components": 0}, np.eye(9), "n_components"),
        ({"disconnected": "drop"}, np.eye(9), "disconnected"),
        ({"metric": "precomputed"}, np.ones((9, 8)), "square"),
        ({"metric": "precomputed"}, np.tri(9, k=-1), "symmetric"),
        ({}, roll(50) * 1e200, "Rescale"),
    ],
)
def test_bad_input(options, X, message):
    with pytest.raises(ValueError, match=message):
        Isomap(**options).fit(X)
