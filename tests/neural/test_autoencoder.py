import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from scipy.linalg import subspace_angles
from scipy.stats import spearmanr
from sklearn.decomposition import PCA
from sklearn.exceptions import ConvergenceWarning

from fastdr import Autoencoder, reference
from fastdr.neural.network import Network
from fastdr.runtime import compiled
from tests.support import dataset, noise, normal

T = noise(1500, 1)[:, 0] * 2 - 1
CURVE = np.column_stack([T, T**2, np.sin(2 * T)])


@pytest.mark.parametrize("activation", ["relu", "tanh"])
@pytest.mark.parametrize("sizes", [[5, 2], [5, 7, 2], [5, 6, 4, 1]])
def test_gradient(activation, sizes):
    network, rows = Network(sizes, activation, np.random.default_rng(0), np.float64), normal(9, 5)
    network.flat += 0.1 * normal(len(network.flat))
    network.backpropagate(rows)
    start, differences = network.flat.copy(), []
    for step in np.eye(len(start)) * 1e-6:
        errors = []
        for moved in (start + step, start - step):
            network.flat[:] = moved
            errors.append(network.squared_error(rows))
        differences.append((errors[0] - errors[1]) / 4e-6)
    assert_allclose(network.gradient, differences, atol=1e-6)


@pytest.mark.usefixtures("every_build")
def test_adam_step():
    w, g, m, v = normal(4, 37).astype(np.float32)
    moments, v = np.array([m, v**2]), v**2
    expected = w - 0.1 * (0.9 * m + 0.1 * g) / np.sqrt(0.999 * v + 0.001 * g**2) - 0.01 * w
    compiled.adam.step(w, g, moments, 0.1, 0.01)
    assert_allclose(w, expected, 1e-4, 1e-6)


def test_no_hidden_layer_spans_pca():
    X = normal(200, 6) @ normal(6, 6) + 9
    model, pca = Autoencoder(2, ()).fit(X), PCA(2).fit(X)
    assert subspace_angles(model.transform(X), pca.transform(X)).max() < 1e-8
    assert_allclose(
        model.inverse_transform(model.transform(X)), pca.inverse_transform(pca.transform(X))
    )


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize(("offset", "scale"), [(0, 1), (1e8, 1), (0, 1e-120)])
def test_learns_a_curve_at_any_offset_and_scale(form, offset, scale):
    X = form(CURVE * scale + offset)
    model = Autoencoder(1, random_state=0).fit(X)
    assert model.reconstruction_error(X) < 2e-3 * scale**2
    assert abs(spearmanr(model.transform(X), T).statistic) > 0.999


def test_reference_orders_the_curve_too():
    assert (
        abs(
            spearmanr(
                reference.Autoencoder(1, max_iter=10).fit_transform(CURVE[:200]), T[:200]
            ).statistic
        )
        > 0.99
    )


@pytest.mark.parametrize("name", ["usps", "frey_faces"])
def test_defaults_beat_pca(name):
    X, pca = dataset(name).astype(float), PCA(2)
    linear = np.square(pca.inverse_transform(pca.fit_transform(X)) - X).mean()
    assert Autoencoder(random_state=0).fit(X).reconstruction_error(X) < 0.85 * linear


def test_trouble_in_training():
    with pytest.warns(ConvergenceWarning):
        Autoencoder(1, max_iter=1).fit(CURVE)
    with pytest.raises(ValueError, match="diverged"):
        Autoencoder(1, learning_rate_init=1e3, random_state=0).fit(CURVE)
    with pytest.raises(ValueError, match="n_components=4"):
        Autoencoder(4).fit(CURVE)
