"""Work with centred rows without making a centred copy of them."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import numpy as np
import scipy.sparse as sp

from fastdr.runtime import compiled
from fastdr.runtime.arrays import Matrix, check_finite, power_of_two, values_of
from fastdr.runtime.blas import serial_blas
from fastdr.runtime.memory import aligned_empty
from fastdr.runtime.sparse import csr_parts
from fastdr.runtime.threads import Workers

Result = TypeVar("Result")
Projector = Callable[[int, int, np.ndarray], Any]  # writes the scores of a range of rows
_HEAVY = 0.999  # a column stored in fewer of its rows has a mean within 32 deviations of zero
_MOST_FUSED = 12  # axes; BLAS is faster for more


def in_safe_units(
    X: Matrix, workers: Workers, compute: Callable[[float], tuple[Result, np.ndarray]]
) -> Result:
    """Run `compute(unit)`, which returns a result and the sums of squares of X / unit behind it.

    The unit is 1 unless the squares leave float64's range. NaN and infinity show in those sums
    too, so ordinary data needs no pass of its own to be checked.
    """
    with np.errstate(all="ignore"):
        result, squares = compute(1.0)
    if 1e-200 < squares.max() < 1e200:
        return result
    least, greatest = check_finite(X, "X", workers)
    return compute(power_of_two(max(-least, greatest) or 1.0))[0]


def shifted(
    X: Matrix, origin: np.ndarray, unit: float = 1.0, dtype: Any = np.float64
) -> np.ndarray:
    """Return (X - origin) / unit as a new dense array."""
    out = np.empty(X.shape, dtype)
    rows = X.toarray() if sp.issparse(X) else np.ascontiguousarray(X)
    compiled.centring.shift_rows(rows, origin, 1 / unit, out)
    return out


def as_columns(vectors: np.ndarray) -> np.ndarray:
    """Return the transpose, padded with zeros to a multiple of 8 columns."""
    out = aligned_empty((vectors.shape[1], -(-len(vectors) // 8) * 8))
    out[:, : len(vectors)], out[:, len(vectors) :] = vectors.T, 0
    return out


def without_offsets(X: Matrix, origin: np.ndarray, heavy: np.ndarray) -> tuple[Matrix, np.ndarray]:
    """Subtract the origin from the `heavy` columns of a sparse matrix. Return its rest too."""
    X = X.astype(np.float64, copy=False)
    if not heavy.any():
        return X, origin
    if np.count_nonzero(heavy[X.indices]) == heavy.sum() * X.shape[0]:  # all stored already
        values = X.data - (origin * heavy)[X.indices]
        return sp.csr_array((values, X.indices, X.indptr), X.shape), origin * ~heavy
    offsets = sp.kron(np.ones((X.shape[0], 1)), sp.csr_array((origin * heavy)[None]), format="csr")
    return X - offsets, origin * ~heavy


def sparse_frame(
    X: Matrix, weights: np.ndarray | None, unit: float
) -> tuple[Matrix, np.ndarray, np.ndarray, np.ndarray]:
    """Return sparse rows, over `unit`, to be centred implicitly; their origin, mean and squares.

    Only a column that is nearly full can have a mean far beyond its spread. Such columns are
    measured from one of their values, which adds little storage.
    """
    X = sp.csr_array((np.divide(X.data, unit, dtype=np.float64), X.indices, X.indptr), X.shape)
    mass, origin = np.ones(X.shape[0]) if weights is None else weights, np.zeros(X.shape[1])
    stored, sums, squares = compiled.sparse.column_moments(csr_parts(X), mass, X.shape[1])
    if (heavy := stored > _HEAVY * (total := mass.sum())).any():
        row = slice(*X.indptr[mass.argmax() :][:2])
        origin[X.indices[row]] = X.data[row] * heavy[X.indices[row]]
        X = without_offsets(X, origin, heavy)[0]
        _, sums, squares = compiled.sparse.column_moments(csr_parts(X), mass, X.shape[1])
    return X, origin, sums / total, np.maximum(squares - sums * (sums / total), 0)


class Columns(NamedTuple):
    """The columns' means, and their centred sums of squares over unit**2."""

    mean: np.ndarray
    squares: np.ndarray
    unit: float
    rows: Matrix = None  # of a sparse matrix, these less `shift` are the centred rows over `unit`
    shift: Any = None


def column_summary(X: Matrix, weights: np.ndarray | None, workers: Workers) -> Columns:
    """Summarise each column by itself. Refuses NaN and infinity."""
    if sp.issparse(X):
        least, greatest = check_finite(X, "X", workers)
        unit = power_of_two(max(-least, greatest) or 1.0)
        rows, origin, shift, squares = sparse_frame(X, weights, unit)
        return Columns((origin + shift) * unit, squares, unit, rows, shift)
    n, d = X.shape
    total = n if weights is None else weights.sum()

    def about(origin: np.ndarray, unit: float) -> np.ndarray:
        def sums(start: int, stop: int) -> np.ndarray:
            some = None if weights is None else weights[start:stop]
            return compiled.centring.column_sums(X[start:stop], origin, 1 / unit, some)

        return np.sum(workers.split(sums, n, 3e-10 * d + 2e-9, "means"), axis=0)

    def compute(unit: float) -> tuple[Columns, np.ndarray]:
        mean = X[0].astype(np.float64)
        for _ in range(2):
            sums, squares = about(mean, unit)
            mean, spread = mean + sums / total * unit, squares - sums**2 / total
            if spread.sum() > 1e-2 * squares.sum():  # little cancelled, so one pass was enough
                break
        return Columns(mean, np.maximum(spread, 0), unit), squares

    return in_safe_units(X, workers, compute)


def _sparse_projector(X: Matrix, mean: np.ndarray, axes: np.ndarray) -> Projector:
    heavy = np.bincount(X.indices, minlength=X.shape[1]) > _HEAVY * X.shape[0]
    (rows, rest), factor = without_offsets(X, mean, heavy), as_columns(axes)
    with np.errstate(all="ignore"):
        (first, head, weight), offset = csr_parts(rows), np.einsum("j,jc->c", rest, factor)

    def multiply(start: int, stop: int, out: np.ndarray) -> None:
        padded, some = np.empty((len(out), len(offset))), (first[start : stop + 1], head, weight)
        compiled.products.sparse_scores(some, factor, offset, None, padded)
        out[:] = padded[:, : len(axes)]

    return multiply


def _blas_projector(X: Matrix, mean: np.ndarray, axes: np.ndarray, dtype: Any) -> Projector:
    least, greatest = compiled.checks.extremes(axes.reshape(-1))
    inner = dtype if 1e-20 < max(-least, greatest) < 1e20 else np.float64
    factor = axes.astype(inner, copy=False).T
    return lambda a, b, out: np.matmul(shifted(X[a:b], mean, dtype=inner), factor, out=out)


def project(
    X: Matrix, mean: np.ndarray, axes: np.ndarray, workers: Workers, dtype: Any = None
) -> np.ndarray:
    """Return (X - mean) @ axes.T, in X's dtype unless given. Refuses NaN and infinity."""
    (n, d), k = X.shape, len(axes)
    out, axes = np.empty((n, k), dtype or X.dtype), np.ascontiguousarray(axes, np.float64)
    seconds, dense = 2e-9 + 3e-10 * k + d * (2e-10 + 2.5e-11 * k), type(X) is np.ndarray

    def by_kernel(start: int, stop: int) -> bool:
        return compiled.products.project(X[start:stop], mean, axes, out[start:stop])

    def by_projector(start: int, stop: int) -> bool:
        with np.errstate(all="ignore"):
            multiply(start, stop, out[start:stop])
        return compiled.checks.extremes(values_of(out[start:stop]))[0] <= 0

    if axes.shape[1] != d:
        raise ValueError(f"The model's arrays do not have {d} columns.")
    if not k:
        finite = False
    elif dense and (k <= _MOST_FUSED or d < 16 or n * seconds < 3e-5 or n < 12):
        finite = all(workers.split(by_kernel, n, seconds, "projecting", 12))
    else:
        most = max(2**16 // d, 192)
        if not dense and X.nnz < 0.2 * n * d:
            multiply, most = _sparse_projector(X, mean, axes), n
            seconds = (X.nnz / n + 8) * 1e-10 * (k + 8)
        else:
            multiply = _blas_projector(X, mean, axes, out.dtype)
        with serial_blas():
            finite = all(workers.split(by_projector, n, seconds, "projecting", 48, most))
    if not finite:
        check_finite(X, "X", workers)
        if k:
            raise ValueError(f"The result overflows {out.dtype}. Rescale the data.")
    return out
