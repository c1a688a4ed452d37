import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

from fastdr import SelfOrganizingMap, reference
from tests.support import assert_same_axes, noise, normal


def test_equals_the_reference():
    X, middle = normal(150, 4) * [3, 2, 1, 1], [4, 2]
    expected = reference.SelfOrganizingMap((9, 5), n_epochs=6).fit_transform(X)
    for given in (X, X + 1e6, X * 1e-150, sp.csr_array(X)):
        assert_same_axes(
            SelfOrganizingMap((9, 5), n_epochs=6).fit_transform(given) - middle, expected - middle
        )


@pytest.mark.parametrize("init", ["pca", "random"])
def test_unfolds_a_square_and_measures_itself(init):
    X = noise(3000, 2) * [1.5, 1]
    som = SelfOrganizingMap((8, 12), init=init, random_state=0).fit(X)
    table = cdist(X, som.prototypes_)
    first, second = np.argsort(table)[:, :2].T
    assert_array_equal(som.predict(X), first)
    assert_array_equal(som.transform(X), np.column_stack(divmod(first, 12)))
    assert_array_equal(som.inverse_transform(som.transform(X)), som.prototypes_[first])
    assert (
        som.quantization_error_
        == som.quantization_error(X)
        == pytest.approx(table.min(axis=1).mean())
    )
    torn = np.mean(np.abs(np.subtract(divmod(first, 12), divmod(second, 12))).max(axis=0) > 1)
    assert som.topographic_error_ == som.topographic_error(X) == torn < 0.01
    assert som.quantization_error_ < 0.06
    grid = np.indices((8, 12)).reshape(2, -1).T
    beside = cdist(grid, grid) == 1
    assert_allclose(
        som.u_matrix_.ravel(),
        (cdist(som.prototypes_, som.prototypes_) * beside).sum(1) / beside.sum(1),
    )


def test_bad_input():
    for shape in (5, (0, 3), ()):
        with pytest.raises((ValueError, TypeError), match="grid_shape"):
            SelfOrganizingMap(shape).fit(np.eye(3))
    with pytest.raises(ValueError, match="at row 0, column 1"):
        SelfOrganizingMap((2, 2)).fit(np.eye(3)).inverse_transform([[0, 2]])
