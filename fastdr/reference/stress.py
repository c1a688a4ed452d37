"""Metric MDS and Sammon's mapping, by majorisation (de Leeuw's SMACOF)."""

import math
from dataclasses import KW_ONLY, dataclass
from itertools import combinations
from typing import Any

import numpy as np

from fastdr.reference.kernels import pairwise_distances
from fastdr.reference.spectral import ClassicalMDS


@dataclass
class MDS:
    """Repeat Guttman's transform from the classical solution."""

    n_components: int = 2
    _: KW_ONLY
    metric: str = "euclidean"
    max_iter: int = 300
    eps: float = 1e-6

    def _weights(self, targets: np.ndarray) -> np.ndarray:
        return np.ones_like(targets)

    def fit_transform(self, X: Any) -> np.ndarray:
        """Return the embedding of the rows of X."""
        targets = pairwise_distances(X, None, self.metric)
        points = ClassicalMDS(self.n_components, metric="precomputed").fit_transform(targets)
        weights, last = self._weights(targets), math.inf
        inverse = np.linalg.pinv(
            np.diag(weights.sum(axis=1)) - weights, hermitian=True, rcond=1e-12
        )
        for _ in range(self.max_iter):
            rows, pulls, stress = points.tolist(), np.zeros_like(targets), 0.0
            for i, j in combinations(range(len(rows)), 2):
                distance = math.dist(rows[i], rows[j])
                stress += weights[i, j] * (distance - targets[i, j]) ** 2
                pulls[i, j] = pulls[j, i] = distance and weights[i, j] * targets[i, j] / distance
            if last - stress <= self.eps * stress:
                break
            points, last = inverse @ (np.diag(pulls.sum(axis=1)) - pulls) @ points, stress
        return points


class Sammon(MDS):
    """The same, with each pair weighed by one over its dissimilarity."""

    def _weights(self, targets: np.ndarray) -> np.ndarray:
        return 1 / np.where(targets > 0, targets, np.inf)
