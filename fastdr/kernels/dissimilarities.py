"""The square distance matrix that the kinds of MDS start from."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from fastdr.kernels.metrics import Metric, densify
from fastdr.kernels.pairwise.distances import distance_tiles
from fastdr.kernels.pairwise.foreign import with_statistics
from fastdr.runtime.arrays import Matrix, check_distances, check_symmetric
from fastdr.runtime.memory import square_matrix
from fastdr.runtime.threads import Workers


def fitted_metric(metric: Metric, X: Matrix) -> Metric:
    """Fix what the metric estimates from data, so that new rows are measured like the old."""
    return (
        with_statistics(metric, densify(X))
        if metric.name in ("seuclidean", "mahalanobis")
        else metric
    )


def refuse_sparse(X: Matrix) -> None:
    """Refuse a sparse matrix of pairs, whose missing entries would silently count as zeros."""
    if sp.issparse(X):
        raise TypeError(
            "A precomputed X must be dense, since every pair counts; sparse data is not."
        )


def check_dissimilarities(matrix: np.ndarray, name: str, workers: Workers) -> float:
    """Refuse anything but a square matrix of distances, and return the greatest."""
    greatest = check_distances(matrix, name, workers)
    check_symmetric(matrix, name, greatest, workers)
    if matrix[(at := int(matrix.diagonal().argmax())), at] > 1e-2 * greatest:
        raise ValueError(
            f"{name}[{at}, {at}] is {matrix[at, at]}, but a row's distance from itself is 0. "
            "For similarities, use ClassicalMDS(metric='similarity')."
        )
    return greatest


def distance_matrix(
    X: Matrix, metric: Metric, dtype: Any, workers: Workers
) -> tuple[np.ndarray, float]:
    """Return the checked distances among the rows of X, and about the greatest of them."""
    if metric.precomputed:
        refuse_sparse(X)
        return X, check_dissimilarities(X, "X", workers)
    matrix = square_matrix(X.shape[0], dtype, "MDS")
    distance_tiles(metric, X, X, dtype, workers).fill(matrix, workers)
    if metric.norm is None:
        return matrix, check_dissimilarities(matrix, "distances", workers)
    return matrix, float(matrix[0].max())
