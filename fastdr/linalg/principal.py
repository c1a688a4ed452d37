"""The principal axes of a set of rows."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from fastdr.kernels.pairwise.distances import power_of_two
from fastdr.linalg.eigen import top_eigenpairs
from fastdr.linalg.moments import moments_of, shifted_block
from fastdr.linalg.rows import StoredRows
from fastdr.runtime.arrays import Matrix, check_finite
from fastdr.runtime.blas import serial_blas
from fastdr.runtime.threads import Workers


class Principal(NamedTuple):
    """The top of the singular value decomposition of centred rows."""

    mean: np.ndarray
    axes: np.ndarray  # one a row
    lengths: np.ndarray  # singular values; zero beyond the rank
    total: float  # the norm of all the singular values


def project(X: Matrix, mean: np.ndarray, axes: np.ndarray, workers: Workers) -> np.ndarray:
    """Return (X - mean) @ axes.T in float64, with no centred copy of X."""
    n, d = X.shape
    out = np.empty((n, len(axes)))

    def multiply(start: int, stop: int) -> None:
        np.matmul(shifted_block(X, start, stop, mean, 1), axes.T, out=out[start:stop])

    with serial_blas():
        workers.split(
            multiply, n, d * (1e-9 + 2e-11 * len(axes)), "projecting", most=2**17 // d + 1
        )
    return out


def principal_axes(X: Matrix, k: int, workers: Workers) -> Principal:
    """Find up to k axes, from the smaller of the scatter and the Gram matrix."""
    n, d = X.shape
    least, greatest = check_finite(X, "X", workers)
    unit = power_of_two(max(-least, greatest) or 1.0)
    first = X[:1].toarray()[0] if sp.issparse(X) else X[0]
    origin = first + shifted_block(X[:: max(1, n // 256)], 0, n, first, 1).mean(axis=0)
    if d <= n:
        _, shift, matrix = moments_of(X, origin, unit, workers)
    else:
        centred = shifted_block(X, 0, n, origin, unit)
        centred -= (shift := centred.mean(axis=0))
        matrix = centred @ centred.T
    top = top_eigenpairs(StoredRows(matrix, False), k, matrix.max(), workers, centred=False)
    lengths = np.sqrt(np.where(top.values > top.noise, top.values, 0) * top.unit)
    axes = top.vectors
    if d > n:
        axes = axes @ centred / np.where(lengths > 0, lengths, np.inf)[:, None]
    return Principal(origin + shift * unit, axes, lengths * unit, np.trace(matrix) ** 0.5 * unit)
