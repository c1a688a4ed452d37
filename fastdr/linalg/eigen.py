"""The top eigenpairs of a symmetric matrix given as row blocks, centred implicitly."""

import math
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fastdr.linalg.dense import dense_seconds, top_of_dense
from fastdr.linalg.lanczos import EPS, Operator, block_widths, lanczos, step_seconds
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


def _dense(rows: Rows, k: int, unit: float, centred: bool) -> Spectrum:
    matrix, means = dense_matrix(rows, unit, centred)
    n, flat = len(matrix), matrix.reshape(-1)
    # What centring took away counts towards the norm too.
    squares = np.einsum("i,i", flat, flat) + 2 * n * np.einsum("i,i", means, means)
    noise = _noise(rows, max(math.sqrt(squares), 1.0))
    values, vectors, least = top_of_dense(matrix, k)
    if centred:  # a trace of the constant vector would be multiplied by A's large mean
        vectors -= (vectors.mean(axis=1) * (values > noise))[:, None]
    return Spectrum(values, vectors, np.vecdot(vectors, means), unit, noise, min(least, 0))


def _noise(rows: Rows, norm: float) -> float:
    # The Frobenius norm sets the rounding of a product; storage adds a random matrix to A.
    return norm * max(16 * EPS, 4 * float(np.finfo(rows.dtype).eps) / math.sqrt(rows.shape[0]))


def _nystrom(sample: np.ndarray, picks: np.ndarray, count: int) -> np.ndarray | None:
    # Extend the top eigenvectors of the sampled corner to all rows.
    if len(picks) < max(4 * count, 16):
        return None
    corner = sample[:, picks] - sample[:, picks].mean(axis=0)
    weights = top_of_dense(corner - corner.mean(axis=1, keepdims=True), count)[1]
    return (weights - weights.mean(axis=1, keepdims=True)) @ sample


def _iterated(
    rows: Rows, k: int, unit: float, centred: bool, max_iter: int | None, workers: Workers
) -> Spectrum | None:
    # Narrow blocks need the fewest products; wide ones need the fewest passes.
    n = rows.shape[0]
    width = 2 if n < 1600 and k < 40 else 4 if k < 64 else block_widths(k)[0]
    width = max(width, min(max(rows.width, 8), n // 160 * 8)) if rows.width else width
    seconds = n * n * (rows.seconds + 5e-11 + 2e-11 * width)
    # After this many passes, the dense solver would have been faster.
    patience = int((dense_seconds(n, k) + 2e-9 * n * n) / (seconds + step_seconds(n, k, width)))
    if rows.width or max_iter:
        patience = max(patience, n // width // 2, 20)
    elif patience * width < 50 + 8 * k:
        return None
    count = _START_ROWS if n >= 16 * _START_ROWS else min(n, 8)
    if rows.width:  # a better start may save a whole pass
        count = int(min(n // 8 + 1, 512, max(16, rows.budget / 24 / n)))
    picks = np.sort(np.random.default_rng(0).choice(n, count, replace=False))
    sample = np.empty((count, n))

    def take(start: int, stop: int) -> None:
        sample[start:stop] = rows.entries(rows.take(picks[start:stop]), unit)

    with serial_blas():
        workers.split(
            take, count, n * (1e-9 + 10 * rows.seconds), "sampling", 8, 16 + rows.width // 2
        )
        norm = max(float(np.linalg.norm(sample)) * math.sqrt(n / count), 1.0)
    operator = Operator(
        lambda block: rows.times(block / unit, workers).T,
        n, centred, EPS * norm, partial(_nystrom, sample, picks), seconds, width,
    )  # fmt: skip
    found = lanczos(operator, k, patience, max_iter)
    return found and Spectrum(*found[:3], unit, _noise(rows, norm), min(found.least, 0))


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
    k, unit = min(k, rows.shape[0]), _unit_of(rows, largest)
    found = _iterated(rows, k, unit, centred, max_iter, workers) or _dense(rows, k, unit, centred)
    return found.signed()
