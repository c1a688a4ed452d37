"""The top eigenpairs of a symmetric matrix that is held whole."""

from contextlib import nullcontext

import numpy as np
import scipy.linalg

from fastdr.runtime import compiled
from fastdr.runtime.blas import serial_blas


def _suits_kernel(n: int, k: int) -> bool:
    # Past the cache, or for most vectors of a large matrix, LAPACK's blocked routines win.
    return n <= 500 or (n <= 1500 and k <= n // 2)


def dense_seconds(n: int, k: int) -> float:
    """Estimate `top_of_dense`."""
    if not _suits_kernel(n, k):
        return 1.2e-10 * n**3
    return 1e-5 + 5e-7 * n + n * n * (2.6e-11 * n + 1.2e-10 * k)


def top_of_dense(matrix: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray, float]:
    """Return the k largest eigenvalues, their vectors as rows, and the least eigenvalue.

    Reads the lower triangle of a float64 matrix.
    """
    n = len(matrix)
    # Inverse iteration can fail on a hundred equal values, and says so.
    if _suits_kernel(n, k) and (found := compiled.symmetric.top_pairs(matrix, k)):
        return found
    with serial_blas() if n < 400 else nullcontext():
        values, vectors = scipy.linalg.eigh(matrix.T, lower=False, driver="evd", check_finite=False)
    return values[::-1][:k].copy(), np.ascontiguousarray(vectors[:, ::-1][:, :k].T), values[0]
