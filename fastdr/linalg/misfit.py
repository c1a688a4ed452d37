"""How far an embedding is from a matrix given as row blocks."""

import numpy as np

from fastdr.kernels.stress.objective import as_axes
from fastdr.linalg.rows import Rows
from fastdr.runtime import compiled
from fastdr.runtime.blas import serial_blas
from fastdr.runtime.threads import Workers


def strain(rows: Rows, unit: float, embedding: np.ndarray, workers: Workers) -> float:
    """Return the Frobenius norm of J A J - Z Z', for Z the embedding and A near `unit`."""
    n = len(embedding)
    means = rows.times(np.full((1, n), 1 / n / unit), workers)
    points, ones = embedding / np.sqrt(np.float64(unit)), np.ones((n, 1))
    left, right = np.hstack([points, means - means.mean(), ones]), np.hstack([points, ones, means])

    def squares(start: int, stop: int) -> float:
        misfit = rows.entries(rows.block(start, stop), unit)
        misfit -= left[start:stop] @ right.T
        return float(np.vdot(misfit, misfit))

    with serial_blas():
        parts = workers.split(
            squares, n, 2e-9 * n, "strain", multiple=rows.height, most=2**16 // n + 1
        )
    return float(np.sqrt(np.sum(parts))) * unit


def residual_variances(
    rows: Rows, size: float, embedding: np.ndarray, workers: Workers, first: int = 1
) -> np.ndarray:
    """Return 1 - r**2 between distances, of about `size`, and those in `first` axes and up."""
    (n, k), scale = embedding.shape, 1 / np.float64(size)
    axes, height = as_axes(embedding * scale), rows.strip_height

    def sums(top: int) -> np.ndarray:
        block = rows.lower(top, min(top + height, n))
        return compiled.stress.distance_moments(axes, block, scale, top, first)

    with serial_blas():
        seconds = n * n * (rows.seconds + 3e-10 * (k + 1 - first)) / 2
        parts = workers.each(sums, range(0, n, height)[::-1], seconds, "residual variance")
    mean, square, cross = np.sum(parts, axis=0).T / (n * (n - 1) / 2)
    variance = square - mean**2
    variance[variance <= 1e-14 * square] = 0
    product = variance[0] * variance[1:]
    explained = (cross[1:] - mean[0] * mean[1:]) ** 2 / np.where(product > 0, product, np.inf)
    # Equal distances have no variance to leave unexplained.
    return np.clip(1 - explained, 0, 1) * (variance[0] > 0)
