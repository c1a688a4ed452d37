"""Weight, mean and centred scatter: summaries of rows that merge without loss."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from fastdr.runtime.arrays import Matrix
from fastdr.runtime.blas import serial_blas
from fastdr.runtime.threads import Workers


class Moments(NamedTuple):
    """The moments of some rows, in float64."""

    weight: float
    mean: np.ndarray
    scatter: np.ndarray  # the sum of the outer products of the centred rows

    def merged(self, other: "Moments") -> "Moments":
        """Return the moments of both sets of rows (Chan, Golub and LeVeque)."""
        weight, gap = self.weight + other.weight, other.mean - self.mean
        between = np.outer(gap, gap * (self.weight * other.weight / weight))
        mean = self.mean + gap * (other.weight / weight)
        return Moments(weight, mean, self.scatter + other.scatter + between)


def shifted_block(X: Matrix, start: int, stop: int, origin: np.ndarray, unit: float) -> np.ndarray:
    """Return (rows - origin) / unit as a new dense float64 array."""
    block = X[start:stop].toarray() if sp.issparse(X) else X[start:stop]
    block = np.subtract(block, origin, dtype=np.float64)
    return block if unit == 1 else np.divide(block, unit, out=block)


def moments_of(X: Matrix, origin: np.ndarray, unit: float, workers: Workers) -> Moments:
    """Return the moments of (X - origin) / unit, in one blocked pass. The origin lies amid X."""
    n, d = X.shape
    height = max(256, min(2**17 // d, 4096))
    share = -(-n // height // workers.threads) * height or height

    def summarise(first: int) -> tuple[np.ndarray, np.ndarray]:
        total, scatter = np.zeros(d), np.zeros((d, d))
        for start in range(first, min(first + share, n), height):
            block = shifted_block(X, start, start + height, origin, unit)
            total += block.sum(axis=0)
            scatter += block.T @ block
        return total, scatter

    with serial_blas():
        parts = workers.each(summarise, range(0, n, share), n * d * (1e-9 + 1e-11 * d), "moments")
    total, scatter = (np.sum(part, axis=0) for part in zip(*parts, strict=True))
    return Moments(n, total / n, scatter - np.outer(total, total / n))
