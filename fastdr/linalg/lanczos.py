"""Block Lanczos with full reorthogonalisation and thick restarts (Wu and Simon)."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from fastdr.linalg.dense import dense_seconds, top_of_dense
from fastdr.runtime import compiled
from fastdr.runtime.blas import serial_blas
from fastdr.runtime.memory import aligned_empty
from fastdr.runtime.notices import warn

EPS = float(np.finfo(np.float64).eps)
_ANGLE = 1e-9  # bound on each vector's angle to the true one


class Operator(NamedTuple):
    """A symmetric matrix A of order n. If `centred`, the matrix meant is J A J."""

    apply: Callable[[np.ndarray], np.ndarray]  # to each row of a block, which may be strided
    n: int
    centred: bool = False
    floor: float = 0.0  # the rounding in a product, if that is more than eps times the norm
    guess: Callable[[int], np.ndarray | None] = lambda count: None  # some likely top vectors
    seconds: float = math.inf  # of a product with one block
    width: int | None = None  # of the block to try first, if not the usual one


class Ritz(NamedTuple):
    """Eigenpairs from the largest value down."""

    values: np.ndarray
    vectors: np.ndarray  # one a row
    means: np.ndarray  # of A @ vector, for each vector, if centred
    least: float  # the lowest value seen


def block_widths(k: int) -> tuple[int, int]:
    """Return the usual block width, and one that no repeated value can defeat."""
    return 8 if k <= 32 else 8 * max(2, k // 32), 8 * (k // 8 + 1)


def step_seconds(n: int, k: int, width: int) -> float:
    """Estimate one step for k pairs, apart from the product."""
    return 2e-5 + 1.5e-10 * n * width * (2 * k + 4 * width + 20)


def _iterate(
    operator: Operator, k: int, width: int, capacity: int, passes: int
) -> tuple[Ritz, bool]:
    # The basis begins with the constant vector: keeping clear of it is all the centring needed.
    n, size = operator.n, 1
    rows = aligned_empty((capacity + width, -(-n // 8) * 8))
    basis, projected = rows[:, :n], np.zeros((capacity, capacity))
    rows[:, n:], basis[0] = 0, operator.centred / math.sqrt(n)
    block = np.random.default_rng(1).random((width, n)) - 0.5
    if (guess := operator.guess(width)) is not None:
        spread = guess.std(axis=1, keepdims=True)
        block = guess / np.where(spread > 0, spread, 1) + block / 100  # to reach what it misses
    basis[1 : 1 + width] = block
    compiled.krylov.extend(rows, n, size, width, size)
    step = operator.seconds + step_seconds(n, k, width)
    recent, next_check = 1, k // width + 1 + (step < 1e-3) * (k + 8) // width
    for done in range(1, passes + 1):
        new, size = slice(size, size + width), size + width
        basis[size : size + width] = operator.apply(basis[new])
        # In exact arithmetic the image overlaps only the last two blocks, and the constant.
        projected[new, :size], leftover = compiled.krylov.extend(rows, n, size, width, recent)
        recent, full = new.start, size + width > capacity
        if done < next_check and done < passes and not full:
            continue
        kept = min(k + max(1, full * (capacity - k) // 3), size - 1)
        values, ritz, least = top_of_dense(projected[1:size, 1:size], kept)
        converged = False
        if len(values) > k:
            residuals = np.linalg.norm(ritz[:k, -width:] @ leftover, axis=1)
            gaps = np.minimum(values[:k] - values[1 : k + 1], np.abs(values[:k]))
            gaps[1:] = np.minimum(gaps[1:], values[: k - 1] - values[1:k])
            floor = max(operator.floor, EPS * values[0])
            excess = float((residuals / np.maximum(_ANGLE * gaps, floor + 1e-150)).max())
            if (converged := excess <= 1) or done == passes:
                break
            # Balance the cost of looking against that of steps that were not needed.
            worth = math.sqrt(2 * done * (4e-5 + dense_seconds(size, k)) / step)
            next_check = done + round(min(worth, math.log(excess, 5)))
        if full:
            rows[1 : kept + 1] = ritz @ rows[1:size]
            rows[kept + 1 : kept + 1 + width] = rows[size : size + width].copy()
            projected[1 : kept + 1, 0] = ritz @ projected[1:size, 0]
            projected[1 : kept + 1, 1 : kept + 1] = np.diag(values)
            size, recent = kept + 1, 1
    means = ritz[:k] @ projected[1:size, 0] / math.sqrt(n)
    return Ritz(values[:k], ritz[:k] @ basis[1:size], means, least), converged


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
        capacity = min(1 + 2 * k + max(12 * width, 60 + k), operator.n - width)
        passes = min(max(max_iter or patience, k // width + 1), patience)
        if capacity < 2 * k + 3 * width or passes * width <= k:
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
