"""Kernel PCA, classical MDS and Isomap."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

from fastdr.reference.kernels import kneighbors, pairwise_distances, pairwise_kernels, shortest_path


def principal_coordinates(matrix: np.ndarray, k: int) -> np.ndarray:
    """Centre rows and columns, and scale the top eigenvectors by the roots of their values."""
    means = matrix.mean(axis=0)
    values, vectors = np.linalg.eigh(matrix - means - means[:, None] + means.mean())
    return (vectors * np.sqrt(np.maximum(values, 0)))[:, ::-1][:, :k]


@dataclass
class KernelPCA:
    """The principal coordinates of a kernel matrix."""

    n_components: int = 2
    _: KW_ONLY
    kernel: str = "linear"
    gamma: float | None = None
    degree: float = 3
    coef0: float = 1

    def fit_transform(self, X: Any) -> np.ndarray:
        """Return the embedding of the rows of X."""
        matrix = pairwise_kernels(X, None, self.kernel, self.gamma, self.degree, self.coef0)
        return principal_coordinates(matrix, self.n_components)


@dataclass
class ClassicalMDS:
    """The principal coordinates of -D**2 / 2."""

    n_components: int = 2
    _: KW_ONLY
    metric: str = "euclidean"

    def fit_transform(self, X: Any) -> np.ndarray:
        """Return the embedding of the rows of X."""
        distances = pairwise_distances(X, None, self.metric)
        return principal_coordinates(-0.5 * distances**2, self.n_components)


@dataclass(kw_only=True)
class Isomap:
    """Classical MDS of the shortest paths through a connected neighbour graph."""

    n_neighbors: int = 5
    n_components: int = 2
    metric: str = "euclidean"

    def fit_transform(self, X: Any) -> np.ndarray:
        """Return the embedding of the rows of X."""
        lengths, heads = kneighbors(X, self.n_neighbors, metric=self.metric)
        tails = np.repeat(np.arange(len(heads)), self.n_neighbors)
        graph = sp.coo_array((lengths.ravel(), (tails, heads.ravel())), shape=(len(heads),) * 2)
        geodesics = shortest_path(graph, directed=False)
        return ClassicalMDS(self.n_components, metric="precomputed").fit_transform(geodesics)
