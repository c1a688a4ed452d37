"""Choose landmarks that are spread over the data."""

from collections.abc import Callable

import numpy as np

from fastdr.kernels.metrics import Metric, Norm, compared_rows, stays_sparse
from fastdr.kernels.pairwise.distances import distance_tiles
from fastdr.runtime import compiled
from fastdr.runtime.arrays import Matrix
from fastdr.runtime.threads import Workers

Measure = Callable[[int], np.ndarray]  # from a row's number to its distances from all rows


def spread_rows(measure: Measure, n: int, count: int, workers: Workers) -> np.ndarray:
    """Take, again and again, the row farthest from all taken (Gonzalez, 1985); return them sorted.

    So a cluster gets landmarks by its extent, however few rows it has.
    """
    if count >= n:
        return np.arange(n)
    gaps, chosen = np.full(n, np.inf), [int(measure(0).argmax())]
    for _ in workers.steps(range(1, count), "landmarks"):
        np.minimum(gaps, measure(chosen[-1]), out=gaps)
        gaps[chosen[-1]] = -np.inf
        chosen.append(int(gaps.argmax()))
    return np.sort(chosen)


def measure_in(X: Matrix, metric: Metric, workers: Workers) -> Measure:
    """Return the distances of a metric on rows, or those of a dense precomputed matrix."""
    if metric.precomputed:
        return lambda i: X[i]
    if metric.norm in (None, Norm.MINKOWSKI) or stays_sparse(X, metric):
        tiles = distance_tiles(metric, X, X, X.dtype, workers)
        return lambda i: tiles.strip(i, i + 1)[0]
    rows, size = compared_rows(X, "X", metric, False, X.dtype, workers)
    rows = rows if not size or 1e-100 < size < 1e100 else rows / size
    out, norm = np.empty((1, len(rows))), metric.norm or Norm.SQEUCLIDEAN

    def measure(i: int) -> np.ndarray:
        def part(start: int, stop: int) -> None:
            compiled.ranking.measure_all(norm, 2, rows[i : i + 1], rows, start, stop, out)

        workers.split(part, len(rows), 2e-9 + 1e-10 * rows.shape[1], "", 128)
        return out[0]

    return measure


def measure_similar(matrix: np.ndarray) -> Measure:
    """Return the squared distances that a matrix of similarities or kernel values implies."""
    diagonal = matrix.diagonal().astype(np.float64)
    return lambda i: diagonal + diagonal[i] - 2 * matrix[i]
