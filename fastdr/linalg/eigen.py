"""The top eigenpairs of a symmetric matrix given as row blocks, centred implicitly."""

import math
from contextlib import nullcontext
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import scipy.linalg

from fastdr.linalg.lanczos import EPS, Operator, Ritz, block_widths, lanczos
from fastdr.linalg.rows import Rows
from fastdr.runtime import memory
from fastdr.runtime.blas import serial_blas
from fastdr.runtime.threads import Workers

_START_ROWS = 192


class Spectrum(NamedTuple):
    """Eigenpairs of J (A / unit) J, where J subtracts the mean, from the largest value down."""

    values: np.ndarray
    vectors: np.ndarray  # one a row
    means: np.ndarray  # of (A / unit) @ vector, for each vector
    unit: float  # a power of four near the largest entry of A
    noise: float  # values this near zero may be rounding
    least: float  # the lowest eigenvalue seen, or zero

    def signed(self, order: Any = slice(None)) -> "Spectrum":
        """Apply the sign rule, to the vectors' entries in the given order."""
        signs = axis_signs(self.vectors[:, order])
        return self._replace(vectors=self.vectors * signs[:, None], means=self.means * signs)


def axis_signs(vectors: np.ndarray) -> np.ndarray:
    """Return the signs that make each row's largest entry positive: the first, among equals."""
    sizes = np.abs(vectors)
    first = np.argmax(sizes >= (1 - 1e-6) * sizes.max(axis=1, keepdims=True), axis=1)
    return np.where(vectors[np.arange(len(vectors)), first] < 0, -1.0, 1.0)


def _unit_of(rows: Rows, largest: float) -> float:
    low, high = (1e-152, 1e153) if rows.distances else (1e-304, 1e306)
    if largest and not low < largest < high:
        raise ValueError(
            f"{'Distances' if rows.distances else 'Products'} of about {largest:.0e} are out of "
            "range for an eigenproblem in float64. Rescale the data."
        )
    return 4.0 ** (math.frexp(largest)[1] // (1 if rows.distances else 2))


def dense_matrix(rows: Rows, unit: float, centred: bool = True) -> tuple[np.ndarray, np.ndarray]:
    """Return J (A / unit) J in full, and the means of the columns of A / unit."""
    n = rows.shape[0]
    if 24 * n * n > max(rows.budget, 1 << 26):
        size = memory.format_bytes(24 * n * n)
        raise MemoryError(
            f"So many axes of {n:,} rows need {size}; ask for fewer, or raise max_memory."
        )
    memory.require(24 * n * n, f"The whole spectrum of {n:,} rows", "Ask for a few components.")
    matrix = rows.entries(rows.block(0, n), unit)
    means = matrix.mean(axis=0) if centred else np.zeros(n)
    if centred:
        matrix -= means
        matrix -= matrix.mean(axis=1, keepdims=True)
    return matrix, means


def _dense(rows: Rows, k: int, unit: float, noise: float, centred: bool) -> Ritz:
    matrix, means = dense_matrix(rows, unit, centred)
    n, values = len(matrix), np.empty(0)
    if k < n // 6:
        wanted = (n - k, n - 1)
        values, vectors = scipy.linalg.eigh(matrix, subset_by_index=wanted, check_finite=False)
    # LAPACK's subset drivers can return too few pairs from a tight cluster.
    if len(values) < k or values[0] <= noise:
        values, vectors = scipy.linalg.eigh(
            matrix.T, driver="evd", overwrite_a=True, check_finite=False
        )
    top = np.ascontiguousarray(vectors[:, ::-1][:, :k].T)
    positive = values[::-1][:k] > noise
    if centred:  # a trace of the constant vector would be multiplied by A's large mean
        top[positive] -= top[positive].mean(axis=1, keepdims=True)
    return Ritz(values[::-1][:k].copy(), top, top @ means, values[0])


def _nystrom(sample: np.ndarray, picks: np.ndarray, count: int) -> np.ndarray | None:
    # Extend the top eigenvectors of the sampled corner to all rows.
    if len(picks) < 4 * count:
        return None
    corner = sample[:, picks] - sample[:, picks].mean(axis=0)
    weights = np.linalg.eigh(corner - corner.mean(axis=1, keepdims=True))[1][:, -count:]
    return (weights - weights.mean(axis=0)).T @ sample


def top_eigenpairs(
    rows: Rows,
    k: int,
    largest: float,
    workers: Workers,
    *,
    max_iter: int | None = None,
    centred: bool = True,
) -> Spectrum:
    """Find the k algebraically largest eigenpairs. Without `centred`, J is the identity.

    `largest` is the greatest magnitude in the rows, to within a small factor. `max_iter` limits
    the passes over them.
    """
    n = rows.shape[0]
    k, unit = min(k, n), _unit_of(rows, largest)
    count = _START_ROWS if n >= 16 * _START_ROWS else min(n, 16)
    if rows.width:  # a better start may save a whole pass
        count = int(min(n // 8 + 1, 512, max(16, rows.budget / 24 / n)))
    picks = np.sort(np.random.default_rng(0).choice(n, count, replace=False))
    with serial_blas():
        sample = np.empty((count, n))

        def take(start: int, stop: int) -> None:
            sample[start:stop] = rows.entries(rows.take(picks[start:stop]), unit)

        workers.split(
            take, count, n * (1e-9 + 10 * rows.seconds), "sampling", 8, 16 + rows.width // 2
        )
        # The Frobenius norm sets the rounding of a product; storage adds a random matrix to A.
        norm = max(float(np.linalg.norm(sample)) * math.sqrt(n / count), 1.0)
    noise = norm * max(16 * EPS, 4 * float(np.finfo(rows.dtype).eps) / math.sqrt(n))

    def apply(block: np.ndarray) -> np.ndarray:
        return rows.times(block / unit, workers).T

    # A matrix that stays in cache gains nothing from a wide block.
    width = 8 if n < 1500 and k <= 64 else block_widths(k)[0]
    width = max(width, min(rows.width, n // 160 * 8))
    guess, seconds = partial(_nystrom, sample, picks), n * n * (rows.seconds / width + 3e-11)
    operator = Operator(apply, n, centred, EPS * norm, guess, seconds, width)
    # After this many passes, the dense solver would have been faster.
    found = lanczos(operator, k, max(n // width // 2, 20), max_iter)
    if found is None:
        with serial_blas() if n < 400 else nullcontext():
            found = _dense(rows, k, unit, noise, centred)
    return Spectrum(*found[:3], unit, noise, min(found.least, 0)).signed()
