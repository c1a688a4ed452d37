"""The lowest eigenvectors of a sparse matrix that annihilates the constant, beside that one.

They are the top eigenvectors of its pseudo-inverse, which a sparse factor applies.
"""

from collections.abc import Callable
from contextlib import nullcontext

import numpy as np
import scipy.linalg
import scipy.sparse as sp
from scipy.sparse.linalg import splu

from fastdr.kernels.graph import Graph
from fastdr.linalg.dense import top_of_dense
from fastdr.linalg.eigen import axis_signs
from fastdr.linalg.frontal import SparseFactor
from fastdr.linalg.lanczos import EPS, Operator, lanczos
from fastdr.runtime import memory
from fastdr.runtime.blas import serial_blas
from fastdr.runtime.threads import Workers

Solve = Callable[[np.ndarray, bool], np.ndarray]  # for each row; transposed if asked
_LEAST_SPARSE = 100  # rows
_RANGE = 1e-7  # one Lanczos run resolves values down to this share of its largest
_BACKWARD_ERROR = 1e-11


def _top_vectors(
    apply: Callable[[np.ndarray], np.ndarray], factor: SparseFactor, k: int, max_iter: int | None
) -> np.ndarray | None:
    # `apply` works in the factor's order of the vertices.
    n, seconds = factor.rows.n, 5e-5 + 1e-9 * factor.entries
    found = np.empty((0, n))

    def deflated(block: np.ndarray) -> np.ndarray:
        if not len(found):
            return apply(block)
        block = apply(block - block @ found.T @ found)
        return block - block @ found.T @ found

    while len(found) < k:
        ritz = lanczos(Operator(deflated, n, True, seconds=seconds), k - len(found), n, max_iter)
        if ritz is None:
            return None
        found = np.vstack([found, ritz.vectors[ritz.values >= _RANGE * ritz.values[0]]])
    return found[:, factor.tree.rank]


def _dense(rows: Graph, diagonal: np.ndarray, k: int, symmetric: bool) -> np.ndarray:
    n = rows.n
    memory.require(40 * n * n, f"Finding {k:,} axes of {n:,} rows", "Ask for fewer.")
    matrix = rows.to_csr().toarray() + np.diag(diagonal)
    lift = 2 * np.linalg.norm(matrix) + 1  # the constant's value, out of the way
    if symmetric:
        return top_of_dense(-matrix - lift / n, k)[1]
    stacked = np.vstack([matrix, np.full(n, lift / n**0.5)])
    with serial_blas() if n < 500 else nullcontext():
        return scipy.linalg.svd(stacked, full_matrices=False)[2][::-1][:k]


def _signed(vectors: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray((vectors * axis_signs(vectors)[:, None]).T)


def lowest_eigenvectors(
    rows: Graph, diagonal: np.ndarray, k: int, max_iter: int | None, workers: Workers
) -> tuple[np.ndarray, float]:
    """Return k eigenvectors of the semidefinite `rows + diag(diagonal)`, and their values' sum."""
    vectors = None
    if rows.n > _LEAST_SPARSE:
        factor, shift = SparseFactor(rows, symmetric=True), 16 * EPS * (diagonal.max() or 1)
        while not factor.factor(diagonal + shift, workers):  # rounding can make it indefinite
            shift *= 100
        vectors = _top_vectors(lambda block: factor.solve(block, workers), factor, k, max_iter)
    vectors = _signed(_dense(rows, diagonal, k, True) if vectors is None else vectors)
    image = rows.to_csr() @ vectors + diagonal[:, None] * vectors
    return vectors, max(float(np.sum(vectors * image)), 0.0)


def _pivoted_solver(matrix: sp.csr_array, vertex: np.ndarray) -> Solve:
    factors = splu(matrix[vertex][:, vertex].tocsc(), "NATURAL", diag_pivot_thresh=0.1)
    return lambda block, transposed: factors.solve(block.T, "T" if transposed else "N").T


def _pinned_solver(factor: SparseFactor, pin: int, workers: Workers) -> tuple[Solve, np.ndarray]:
    # A = I - W is singular, but A + e e' is not if the left null vector u is nonzero at the pin
    # e. It solves A x = b for any b orthogonal to u, and its transpose gives u itself.
    n, tree, negated = factor.rows.n, factor.tree, factor.rows.to_csr()

    def solve(block: np.ndarray, transposed: bool) -> np.ndarray:
        return factor.solve(block, workers, transposed)

    for last in (False, True):
        e = (np.arange(n) == pin) * 1.0
        factor.factor(1 + e, workers)
        u = solve(e[None, tree.vertex], True)[0, tree.rank]
        if last or not np.abs(u).max() > 1e4:  # u is 1 at the pin, which should not be far smaller
            break
        pin = int(np.abs(u).argmax())
    if np.abs(u @ negated + (1 + e) * u - e).max() <= _BACKWARD_ERROR * np.abs(u).max():
        return solve, u[tree.vertex]
    # Pivoting within the fronts was not enough. The added epsilon avoids an exactly zero pivot.
    pivoted = _pivoted_solver(negated + sp.diags_array(1 + e + 4 * EPS), tree.vertex)
    return pivoted, pivoted(e[None, tree.vertex], True)[0]


def lowest_singular_vectors(
    weights: Graph, core: np.ndarray, k: int, max_iter: int | None, workers: Workers
) -> tuple[np.ndarray, float]:
    """Return k right singular vectors of I - W, and the sum of their squared values.

    The rows of W sum to 1, and `core` marks the one group of vertices that no edge leaves.
    Factoring I - W, and not its normal matrix, avoids squaring the condition number.
    """
    n, negated, vectors = weights.n, weights._replace(weight=-weights.weight), None
    if n > _LEAST_SPARSE:
        factor = SparseFactor(negated, symmetric=False)
        popular = np.where(core, np.bincount(weights.head, weights.weight, n), -np.inf)
        solve, null = _pinned_solver(factor, int(popular.argmax()), workers)
        with serial_blas():
            null /= np.linalg.norm(null)

        def apply(block: np.ndarray) -> np.ndarray:
            block = solve(block, True)
            block -= (block @ null)[:, None] * null
            return solve(block, False)

        vectors = _top_vectors(apply, factor, k, max_iter)
    vectors = _signed(_dense(negated, np.ones(n), k, False) if vectors is None else vectors)
    return vectors, float(np.square(vectors - weights.to_csr() @ vectors).sum())
