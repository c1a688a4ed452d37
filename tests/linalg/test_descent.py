import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize, rosen, rosen_der

from fastdr.linalg.descent import descend


@pytest.mark.parametrize("n", [2, 21])
def test_rosenbrock_in_about_scipys_steps(n, every_build):
    steps = list(descend(lambda x: (rosen(x), rosen_der(x)), np.zeros(n)))
    values = np.array([value for value, _ in steps])
    assert (np.diff(values) < 0).all()
    assert_allclose(steps[-1][1], 1, atol=1e-9)
    theirs = minimize(rosen, np.zeros(n), jac=rosen_der, method="L-BFGS-B")
    assert np.argmax(values <= theirs.fun) <= 1.3 * theirs.nit + 5
