"""Block Lanczos with full reorthogonalisation and thick restarts (Wu and Simon)."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy.linalg
from sklearn.exceptions import ConvergenceWarning

from fastdr.runtime.blas import serial_blas
from fastdr.runtime.notices import warn

EPS = float(np.finfo(np.float64).eps)
_ANGLE = 1e-9  # bound on each vector's angle to the true one


class Operator(NamedTuple):
    """A symmetric matrix A of order n. If `centred`, the matrix meant is J A J."""

    apply: Callable[[np.ndarray], np.ndarray]  # to each row of a block, giving a new array
    n: int
    centred: bool = False
    floor: float = 0.0  # the rounding in a product, if that is more than eps times the norm
    guess: Callable[[int], np.ndarray | None] = lambda count: None  # some likely top vectors
    seconds: float = math.inf  # of a product with one vector
    width: int | None = None  # of the block to try first, if not the usual one


class Ritz(NamedTuple):
    """Eigenpairs from the largest value down."""

    values: np.ndarray
    vectors: np.ndarray  # one a row
    means: np.ndarray  # of A @ vector, for each vector, if centred
    least: float  # the lowest value seen


def block_widths(k: int) -> tuple[int, int]:
    """Return the block width that is tried first, and one that no repeated value can defeat."""
    return 8 if k <= 6 else 8 * max(2, k // 32), 8 * (k // 8 + 1)


def _orthonormal(block: np.ndarray, basis: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    # Orthonormal rows that extend the basis and span the block, at random where it lacks rank.
    while True:
        gram = block @ block.T
        lengths = np.sqrt(gram.diagonal()) + 1e-150
        values, vectors = np.linalg.eigh(gram / lengths / lengths[:, None])
        if values[0] > 1e-12:
            block = (vectors / np.sqrt(values) / lengths[:, None]).T @ block
            if values[0] < 0.1:
                continue
        else:
            block = scipy.linalg.qr(block.T, mode="economic", check_finite=False)[0].T
        overlap = block @ basis.T
        if np.abs(overlap).max() < 1e-15:
            return block
        block -= overlap @ basis
        if np.abs(overlap).max() < 1e-9:
            return block
        lost = np.vecdot(block, block) < 1e-12
        block[lost] = rng.standard_normal((lost.sum(), block.shape[1]))


def _iterate(
    operator: Operator, k: int, width: int, capacity: int, passes: int
) -> tuple[Ritz, bool]:
    # The basis begins with the constant vector: keeping clear of it is all the centring needed.
    n, rng = operator.n, np.random.default_rng(1)
    basis, projected = np.empty((capacity, n)), np.zeros((capacity, capacity))
    basis[0], size = operator.centred / math.sqrt(n), 1
    block = rng.random((width, n)) - 0.5
    if (guess := operator.guess(width)) is not None:
        spread = guess.std(axis=1, keepdims=True)
        block = guess / np.where(spread > 0, spread, 1) + block / 100  # to reach what it misses
    block -= (block @ basis[0])[:, None] * basis[0]
    recent, next_check = 0, k // width + 1
    for done in range(1, passes + 1):
        new = slice(size, size + width)
        basis[new] = _orthonormal(block, basis[:size], rng)
        size += width
        block = np.ascontiguousarray(operator.apply(basis[new]))
        # In exact arithmetic it overlaps only the last two blocks, and the constant.
        constant = block.mean(axis=1) * operator.centred
        block -= constant[:, None]
        projected[new, :size] = 0
        projected[new, 0] = constant * math.sqrt(n)
        for first in (recent, 0):
            overlap = block @ basis[first:size].T
            projected[new, first:size] += overlap
            block -= overlap @ basis[first:size]
        recent = new.start
        full = size + width > capacity
        if done < next_check and done < passes and not full:
            continue

        values, ritz = np.linalg.eigh(projected[1:size, 1:size])  # reads the lower triangle
        values, ritz = values[::-1], ritz[:, ::-1].T
        converged = False
        if len(values) > k:
            residuals = np.linalg.norm(ritz[:k, -width:] @ block, axis=1)
            steps = -np.diff(values[: k + 1], prepend=np.inf)
            gaps = np.minimum(np.minimum(steps[:-1], steps[1:]), np.abs(values[:k]))
            floor = max(operator.floor, EPS * values[0])
            excess = float((residuals / np.maximum(_ANGLE * gaps, floor + 1e-150)).max())
            if (converged := excess <= 1) or done == passes:
                break
            if width * operator.seconds < 2e-7 * size**2:  # looking costs more than a product
                next_check = done + round(math.log(excess, 20))
        if full:
            kept = k + (capacity - k) // 3
            basis[1 : kept + 1] = ritz[:kept] @ basis[1:size]
            projected[1 : kept + 1, 0] = ritz[:kept] @ projected[1:size, 0]
            projected[1 : kept + 1, 1 : kept + 1] = np.diag(values[:kept])
            size, recent = kept + 1, 0
    means = ritz[:k] @ projected[1:size, 0] / math.sqrt(n)
    return Ritz(values[:k].copy(), ritz[:k] @ basis[1:size], means, values[-1]), converged


def _may_hide_repeats(values: np.ndarray, width: int, noise: float) -> bool:
    # A block finds at most `width` copies of a value. If it found as many, there may be more.
    first, last = values[: max(len(values) - width, 0)], values[width - 1 : -1]
    return bool(((first - last <= 1e-6 * first + noise) & (last > noise)).any())


def lanczos(operator: Operator, k: int, patience: int, max_iter: int | None = None) -> Ritz | None:
    """Find the k algebraically largest eigenpairs.

    Returns None if the matrix is too small for a basis, or after `patience` products. At the
    user's `max_iter` products it warns, and returns what it has.
    """
    narrow, wide = block_widths(k)
    for width in (operator.width or narrow, wide):
        capacity = 1 + 2 * k + 12 * width
        passes = min(max(max_iter or patience, k // width + 1), patience)
        if 1.25 * capacity > operator.n or passes * width <= k:
            return None
        with serial_blas():
            found, converged = _iterate(operator, k, width, capacity, passes)
        if not converged and not (max_iter and max_iter <= patience):
            return None
        if not converged:
            message = f"The eigenvectors did not converge in max_iter={max_iter} passes. Raise it."
            warn(message, ConvergenceWarning)
            break
        if not _may_hide_repeats(
            found.values, width, 16 * max(operator.floor, EPS * found.values[0])
        ):
            break
    return found
