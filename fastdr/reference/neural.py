"""The self-organising map and the autoencoder."""

import math
from dataclasses import KW_ONLY, dataclass
from itertools import pairwise, product
from typing import Any

import numpy as np

from fastdr.reference.kernels import kneighbors


@dataclass
class SelfOrganizingMap:
    """Kohonen's batch map, started on the principal plane. The first side is the longer."""

    grid_shape: tuple[int, int] = (10, 10)
    _: KW_ONLY
    n_epochs: int = 20
    final_sigma: float = 0.7

    def fit_transform(self, X: Any) -> np.ndarray:
        """Return the grid position of each row's best unit."""
        X = np.asarray(X, float) - np.mean(X, axis=0)
        grid = np.array(list(product(*map(range, self.grid_shape))), float)
        _, lengths, axes = np.linalg.svd(X, full_matrices=False)
        prototypes = (4 * grid / grid.max(axis=0) - 2) * lengths[:2] / len(X) ** 0.5 @ axes[:2]
        for width in np.geomspace(
            max(self.grid_shape[0] / 6, self.final_sigma), self.final_sigma, self.n_epochs
        ):
            spots = grid[kneighbors(prototypes, 1, queries=X)[1][:, 0]].tolist()
            for unit, here in enumerate(grid.tolist()):
                weights = [math.exp(-0.5 * (math.dist(here, spot) / width) ** 2) for spot in spots]
                prototypes[unit] = np.average(X, axis=0, weights=weights)
        return grid[kneighbors(prototypes, 1, queries=X)[1][:, 0]]


@dataclass
class Autoencoder:
    """One tanh layer on each side of the code, trained by plain descent, a row at a time."""

    n_components: int = 2
    hidden_layer_sizes: tuple[int] = (16,)
    _: KW_ONLY
    max_iter: int = 50
    random_state: int = 0

    def fit_transform(self, X: Any) -> np.ndarray:
        """Return the rows' codes."""
        X = np.asarray(X, float) - np.mean(X, axis=0)
        X = X / X.std()
        random = np.random.default_rng(self.random_state)
        (hidden,) = self.hidden_layer_sizes
        sizes = [X.shape[1], hidden, self.n_components, hidden, X.shape[1]]
        layers = [random.normal(size=(a + 1, b)) / (a + b) ** 0.5 for a, b in pairwise(sizes)]

        def run(row: np.ndarray) -> list[np.ndarray]:
            outputs = [row]
            for at, layer in enumerate(layers):
                total = np.append(outputs[-1], 1) @ layer
                outputs.append(total if at % 2 else np.tanh(total))
            return outputs

        for _ in range(self.max_iter):
            for row in random.permutation(X):
                outputs = run(row)
                error = (outputs[-1] - row) / len(row)
                for at in (3, 2, 1, 0):
                    below = layers[at][:-1] @ error * (1 - outputs[at] ** 2 if at % 2 else 1)
                    layers[at] -= 0.02 * np.outer(np.append(outputs[at], 1), error)
                    error = below
        return np.array([run(row)[2] for row in X])
