"""Rotations of factor loadings L, a row for each variable. Each returns T, for loadings L @ T."""

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from fastdr.runtime.notices import warn

_STEPS = 5000


def _orthomax(loadings: np.ndarray, gamma: float) -> np.ndarray:
    # Each step takes the rotation nearest the gradient of sum L**4 - gamma sum (sum L**2)**2 / p.
    turn = np.eye(loadings.shape[1])
    for step in range(_STEPS):
        turned = loadings @ turn
        squares = np.square(turned)
        gradient = loadings.T @ (turned * (squares - gamma * squares.mean(axis=0)))
        if step > 50:  # a pull towards the last rotation breaks any cycle between two
            gradient += 0.1 * np.linalg.norm(gradient, 2) * turn
        left, _, right = np.linalg.svd(gradient)
        turn, last = left @ right, turn
        if np.abs(loadings @ (turn - last)).max() < 1e-10:
            return turn
    warn("The rotation did not converge; the factors may be too weak.", ConvergenceWarning)
    return turn


def varimax(loadings: np.ndarray) -> np.ndarray:
    """Make each factor's squared loadings as unequal as possible (Kaiser, 1958)."""
    return _orthomax(loadings, 1.0)


def quartimax(loadings: np.ndarray) -> np.ndarray:
    """Make each variable's squared loadings as unequal as possible."""
    return _orthomax(loadings, 0.0)


def promax(loadings: np.ndarray) -> np.ndarray:
    """Fit the fourth powers of normalised varimax loadings (Hendrickson and White, 1964)."""
    lengths = np.linalg.norm(loadings, axis=1, keepdims=True)
    turn = varimax(loadings / np.where(lengths > 0, lengths, 1))
    turned = loadings @ turn
    shear = np.linalg.lstsq(turned, turned * np.abs(turned) ** 3)[0]
    return turn @ shear * np.linalg.norm(np.linalg.inv(shear), axis=1)


def oblimin(loadings: np.ndarray) -> np.ndarray:
    """Minimise the products of squared loadings on different factors (Jennrich, 2002)."""

    def criterion(axes: np.ndarray) -> tuple[float, np.ndarray]:
        inverse = np.linalg.inv(axes)
        turned = loadings @ inverse.T
        squares = np.square(turned)
        others = squares.sum(axis=1, keepdims=True) - squares
        gradient = -(turned.T @ (turned * others) @ inverse).T
        return float(np.sum(squares * others)) / 4, gradient - axes * (axes * gradient).sum(axis=0)

    # Projected gradient descent over factor axes of unit length, from the varimax ones.
    axes, rate = varimax(loadings), 1.0
    value, gradient = criterion(axes)
    for _ in range(_STEPS):
        slope, rate = float(np.square(gradient).sum()), 2 * rate
        while rate * slope > 1e-15 * value:
            trial = axes - rate * gradient
            trial /= np.linalg.norm(trial, axis=0)
            if (found := criterion(trial))[0] < value - rate * slope / 2:
                break
            rate /= 2
        else:
            return np.linalg.inv(axes).T
        axes, (value, gradient) = trial, found
    warn("The rotation did not converge; the factors may be too weak.", ConvergenceWarning)
    return np.linalg.inv(axes).T


ROTATIONS = {"varimax": varimax, "quartimax": quartimax, "promax": promax, "oblimin": oblimin}
