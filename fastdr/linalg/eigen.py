"""The top eigenpairs of a symmetric matrix given as row blocks, centred implicitly."""

import math
from typing import NamedTuple

import numpy as np
import scipy.linalg
from sklearn.exceptions import ConvergenceWarning

from fastdr.linalg.rows import Rows
from fastdr.runtime import memory
from fastdr.runtime.blas import serial_blas
from fastdr.runtime.notices import warn
from fastdr.runtime.threads import Workers

_ANGLE = 1e-9  # bound on each vector's angle to the true one
_EPS = float(np.finfo(np.float64).eps)
_ALWAYS_DENSE = 140  # rows
_START_ROWS = 192


class Spectrum(NamedTuple):
    """Eigenpairs of J (A / unit) J, where J subtracts the mean, from the largest value down."""

    values: np.ndarray
    vectors: np.ndarray  # one a row
    means: np.ndarray  # of (A / unit) @ vector, for each vector
    unit: float  # a power of four near the largest entry of A
    noise: float  # values this near zero may be rounding
    least: float  # the lowest eigenvalue seen, or zero


class _Scale(NamedTuple):
    unit: float
    noise: float
    floor: float  # no residual need be smaller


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
    memory.require(24 * n * n, f"The whole spectrum of {n:,} rows", "Ask for a few components.")
    matrix = rows.entries(rows.block(0, n), unit)
    means = matrix.mean(axis=0) if centred else np.zeros(n)
    if centred:
        matrix -= means
        matrix -= matrix.mean(axis=1, keepdims=True)
    return matrix, means


def _dense(rows: Rows, k: int, unit: float, noise: float, centred: bool) -> Spectrum:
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
    return Spectrum(values[::-1][:k].copy(), top, top @ means, unit, noise, min(values[0], 0))


def _orthonormal(block: np.ndarray, basis: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    # Orthonormal rows that extend the basis and span the block, at random where it lacks rank.
    while True:
        block = scipy.linalg.qr(block.T, mode="economic", check_finite=False)[0].T
        overlap = block @ basis.T
        block -= overlap @ basis
        if np.abs(overlap).max() < 1e-9:
            return block
        lost = np.vecdot(block, block) < 1e-12
        block[lost] = rng.standard_normal((lost.sum(), block.shape[1]))


def _start(
    sample: np.ndarray, picks: np.ndarray, width: int, rng: np.random.Generator
) -> np.ndarray:
    # Nystrom's estimate from the sampled rows, with enough noise to reach what they miss.
    block = rng.random((width, sample.shape[1])) - 0.5
    if len(picks) >= 4 * width:
        corner = sample[:, picks] - sample[:, picks].mean(axis=0)
        weights = np.linalg.eigh(corner - corner.mean(axis=1, keepdims=True))[1][:, -width:]
        guess = (weights - weights.mean(axis=0)).T @ sample
        spread = guess.std(axis=1, keepdims=True)
        block = 1e-2 * block + guess / np.where(spread > 0, spread, 1)
    return block


def _capacity(k: int, width: int) -> int:
    return 2 * k + 12 * width


def _lanczos(
    rows: Rows,
    k: int,
    block: np.ndarray,
    scale: _Scale,
    centred: bool,
    passes: int,
    workers: Workers,
) -> tuple[Spectrum, bool]:
    # Block Lanczos with full reorthogonalisation and thick restarts (Wu and Simon). The basis
    # begins with the constant vector, so keeping clear of it is all the centring that is needed.
    (width, n), rng = block.shape, np.random.default_rng(1)
    capacity = 1 + _capacity(k, width)
    basis, projected = np.empty((capacity, n)), np.zeros((capacity, capacity))
    basis[0], size = centred / math.sqrt(n), 1
    block = block - (block @ basis[0])[:, None] * basis[0]
    for done in range(1, passes + 1):
        new = slice(size, size + width)
        basis[new] = _orthonormal(block, basis[:size], rng)
        size += width
        block = np.ascontiguousarray(rows.times(basis[new] / scale.unit, workers).T)
        projected[new, :size] = block @ basis[:size].T
        block -= projected[new, :size] @ basis[:size]
        block -= (block @ basis[:size].T) @ basis[:size]

        values, ritz = np.linalg.eigh(projected[1:size, 1:size])  # reads the lower triangle
        values, ritz = values[::-1], ritz[:, ::-1].T
        converged = False
        if len(values) > k:
            residuals = np.linalg.norm(ritz[:k, -width:] @ block, axis=1)
            steps = -np.diff(values[: k + 1], prepend=np.inf)
            gaps = np.minimum(np.minimum(steps[:-1], steps[1:]), np.abs(values[:k]))
            converged = bool((residuals <= np.maximum(_ANGLE * gaps, scale.floor)).all())
            if converged or done >= passes:
                break
        if size + width > capacity:
            kept = k + (capacity - k) // 3
            basis[1 : kept + 1] = ritz[:kept] @ basis[1:size]
            projected[1 : kept + 1, 0] = ritz[:kept] @ projected[1:size, 0]
            projected[1 : kept + 1, 1 : kept + 1] = np.diag(values[:kept])
            size = kept + 1
    means = ritz[:k] @ projected[1:size, 0] / math.sqrt(n)
    found = values[:k].copy(), ritz[:k] @ basis[1:size], means
    return Spectrum(*found, scale.unit, scale.noise, min(values[-1], 0)), converged


def _may_hide_repeats(spectrum: Spectrum, width: int) -> bool:
    # A block finds at most `width` copies of a value. If it found as many, there may be more.
    values = spectrum.values
    first, last = values[: max(len(values) - width, 0)], values[width - 1 : -1]
    return bool(((first - last <= 1e-6 * first + spectrum.noise) & (last > spectrum.noise)).any())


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
    n, rng = rows.shape[0], np.random.default_rng(0)
    k, unit = min(k, n), _unit_of(rows, largest)
    count = _START_ROWS if n >= 16 * _START_ROWS else min(n, 16)
    picks = np.sort(rng.choice(n, count, replace=False))
    narrow, wide = 8 if k <= 6 else 8 * max(2, k // 32), 8 * (k // 8 + 1)
    with serial_blas():
        sample = rows.entries(rows.take(picks), unit)
        # The Frobenius norm sets the rounding of a product; storage adds a random matrix to A.
        norm = max(float(np.linalg.norm(sample)) * math.sqrt(n / count), 1.0)
        noise = norm * max(16 * _EPS, 4 * float(np.finfo(rows.dtype).eps) / math.sqrt(n))
        scale = _Scale(unit, noise, _EPS * norm)
        spectrum = None
        for width in (narrow, wide) if n > _ALWAYS_DENSE else ():
            if 1.25 * _capacity(k, width) > n:
                spectrum = None
                break
            # After this many passes, the dense solver would have been faster.
            patience = max(n // width // 2, 20)
            passes = max(min(max_iter or patience, patience), k // width + 1)
            start = _start(sample, picks, width, rng)
            spectrum, converged = _lanczos(rows, k, start, scale, centred, passes, workers)
            if not converged and max_iter and max_iter <= patience:
                message = f"The eigenvectors did not converge in max_iter={max_iter} passes."
                warn(f"{message} Raise it, or leave it at None.", ConvergenceWarning)
            elif not converged:
                spectrum = None
            elif _may_hide_repeats(spectrum, width):
                continue
            break
        if spectrum is None and n < 400:
            spectrum = _dense(rows, k, unit, noise, centred)
    spectrum = spectrum or _dense(rows, k, unit, noise, centred)
    signs = axis_signs(spectrum.vectors)
    return spectrum._replace(
        vectors=spectrum.vectors * signs[:, None], means=spectrum.means * signs
    )
