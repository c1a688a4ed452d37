"""PCA, discriminant analysis, factor analysis and ICA."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.linalg


def _centred(X: Any) -> np.ndarray:
    X = np.asarray(X, float)
    return X - X.mean(axis=0)


def _scatter(rows: np.ndarray) -> np.ndarray:
    columns = rows.T.tolist()
    return np.array(
        [[sum(a * b for a, b in zip(x, y, strict=True)) for y in columns] for x in columns]
    )


def _top(matrix: np.ndarray, k: int, metric: np.ndarray | None = None) -> tuple[np.ndarray, ...]:
    values, vectors = scipy.linalg.eigh(matrix, metric)
    return values[::-1][:k], vectors[:, ::-1][:, :k]


@dataclass
class PCA:
    """Project on the top eigenvectors of the scatter matrix."""

    n_components: int = 2

    def fit_transform(self, X: Any) -> np.ndarray:
        """Return the scores of the rows of X."""
        return _centred(X) @ _top(_scatter(_centred(X)), self.n_components)[1]


IncrementalPCA = PCA


@dataclass(kw_only=True)
class LinearDiscriminantAnalysis:
    """Maximise the scatter between classes over that within them."""

    n_components: int = 2

    def fit_transform(self, X: Any, y: Any) -> np.ndarray:
        """Return the scores of the rows of X."""
        X, y = _centred(X), np.asarray(y)
        within = np.sum([_scatter(_centred(X[y == label])) for label in set(y.tolist())], axis=0)
        return X @ _top(_scatter(X) - within, self.n_components, within / len(X))[1]


@dataclass
class FactorAnalysis:
    """Alternate between the best loadings for the noise, and the noise that they leave."""

    n_components: int = 2

    def fit_transform(self, X: Any) -> np.ndarray:
        """Return the regression scores of the rows of X."""
        X = _centred(X) / np.std(X, axis=0)
        correlation, noise = _scatter(X) / len(X), np.ones(X.shape[1])
        for _ in range(100_000):
            values, vectors = _top(correlation / np.sqrt(np.outer(noise, noise)), self.n_components)
            loadings = np.sqrt(noise)[:, None] * vectors * np.sqrt(np.maximum(values - 1, 0))
            noise, last = np.maximum(1 - np.square(loadings).sum(axis=1), 0.005), noise
            if np.abs(noise - last).max() < 1e-12:
                break
        return X @ np.linalg.solve(loadings @ loadings.T + np.diag(noise), loadings)


@dataclass
class FastICA:
    """The symmetric fixed-point iteration, with the log cosh contrast."""

    n_components: int = 2
    random_state: int = 0

    def fit_transform(self, X: Any) -> np.ndarray:
        """Return the sources, at unit variance and in no particular order."""
        white = PCA(self.n_components).fit_transform(X)
        white /= white.std(axis=0)
        units = np.random.default_rng(self.random_state).normal(size=(self.n_components,) * 2)
        for _ in range(1000):
            g = np.array([[math.tanh(s) for s in source] for source in (units @ white.T).tolist()])
            new = g @ white / len(white) - (1 - g**2).mean(axis=1)[:, None] * units
            units, last = scipy.linalg.polar(new)[0], units
            if np.abs(np.abs((units * last).sum(axis=1)) - 1).max() < 1e-12:
                break
        return white @ units.T
