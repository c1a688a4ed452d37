"""The principal axes of a set of rows, by the route with the least predicted cost."""

import math
from collections.abc import Callable
from contextlib import nullcontext
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
import scipy.linalg
import scipy.sparse as sp

from fastdr.kernels.metrics import Norm
from fastdr.kernels.pairwise.tiles import Recipe, compiled_tiles
from fastdr.linalg.centred import project, shifted
from fastdr.linalg.eigen import axis_signs, top_eigenpairs
from fastdr.linalg.lanczos import EPS, lanczos
from fastdr.linalg.moments import Moments, moments_of
from fastdr.linalg.rows import SymmetricRows
from fastdr.linalg.scatter_operator import ScatterOperator, pass_seconds
from fastdr.runtime import memory
from fastdr.runtime.arrays import Matrix, with_zero_rows
from fastdr.runtime.blas import serial_blas
from fastdr.runtime.chunks import Chunked
from fastdr.runtime.threads import Workers

# A squared matrix gives a variance to eps times the largest. Below these shares of the largest,
# that is too coarse.
_WEAK, _WEAK_IN_SINGLE = 1e-8, 1e-4
_FEW_ROWS = 800  # too few to share out by tiles, so the threads share the columns


class Principal(NamedTuple):
    """The top of the singular value decomposition of centred, weighted rows, over `unit`."""

    weight: float
    mean: np.ndarray
    squares: np.ndarray  # each column's sum of them
    unit: float
    axes: np.ndarray  # one a row
    values: np.ndarray  # each axis's sum of squares
    rest: float  # the sum of squares beside the axes

    def top(self, k: int) -> "Principal":
        """Return the first k axes."""
        rest = self.rest + float(self.values[k:].sum())
        return self._replace(axes=self.axes[:k], values=self.values[:k], rest=rest)

    @property
    def most(self) -> int:
        """The rank that the constant columns leave room for."""
        return int(np.count_nonzero(self.squares))


Choice = Callable[[Principal], int]


def _blas_for(size: int) -> Any:
    return serial_blas() if size < 200_000 else nullcontext()


def top_of_scatter(
    matrix: np.ndarray, factored: bool, k: int, workers: Workers
) -> tuple[np.ndarray, np.ndarray]:
    """Return up to k eigenvalues and vectors of a scatter matrix, or of F'F from rows F."""
    square = matrix
    if factored and len(matrix) <= _FEW_ROWS:
        strips = np.array_split(matrix, min(workers.threads, matrix.shape[1]), axis=1)
        with serial_blas():
            seconds = 1e-11 * matrix.size * len(matrix)
            square = reduce(np.add, workers.each(lambda s: s @ s.T, strips, seconds, "products"))
    elif factored:
        memory.require(8 * len(matrix) ** 2, "The rows' inner products", "Ask for a few axes.")
        square = np.empty((len(matrix), len(matrix)))
        compiled_tiles(Recipe(Norm.DOT), matrix, matrix, workers).fill(square, workers)
    largest = float(square.diagonal().max())
    found = top_eigenpairs(SymmetricRows(square, False), k, largest, workers, centred=False)
    values, axes = np.where(found.values > found.noise, found.values, 0) * found.unit, found.vectors
    if factored:
        mixes = axes[values > 0] / np.sqrt(values[values > 0])[:, None]
        with serial_blas():
            seconds = len(matrix) * (5e-10 + 2e-11 * len(mixes))
            parts = workers.split(
                lambda a, b: mixes @ matrix[:, a:b], matrix.shape[1], seconds, "axes", 256
            )
        axes = np.hstack(parts)
    return values[: len(axes)], axes


def _with_rest(start: Principal, values: np.ndarray, axes: np.ndarray, whole: bool) -> Principal:
    rest = 0.0 if whole else max(float(start.squares.sum() - values.sum()), 0.0)
    return start._replace(axes=axes, values=values, rest=rest)


def _summary(moments: Moments) -> Principal:
    none = np.empty((0, moments.anchors.shape[1]))
    return Principal(
        float(moments.weights[0]),
        moments.means[0],
        moments.squares.copy(),
        moments.unit,
        none,
        np.empty(0),
        0.0,
    )


def axes_of_moments(moments: Moments, k: int, workers: Workers) -> Principal:
    """Return up to k axes from a squared matrix: the scatter, or the Gram matrix of wide rows."""
    values, axes = top_of_scatter(moments.matrix, moments.factored, max(k, 1), workers)
    return _with_rest(_summary(moments), values, axes, k >= len(moments.matrix))


def _axes_by_svd(X: Matrix, weights: np.ndarray | None, start: Principal) -> Principal:
    # Fold blocks of rows into one triangle by QR, which squares nothing. The column of ones
    # takes up the rounding in the mean.
    (n, d), step = X.shape, max(2 * X.shape[1], 2**17 // X.shape[1])
    memory.require(40 * min(n, step + d) * d, "Resolving such weak axes", "Ask for fewer.")
    triangle = np.empty((0, d + 1))
    with _blas_for(min(n, d) * d):
        for at in range(0, n, step):
            block = shifted(X[at : at + step], start.mean, start.unit)
            block = np.column_stack([np.ones(len(block)), block])
            if weights is not None:
                block *= np.sqrt(weights[at : at + step, None])
            triangle = np.asarray(np.linalg.qr(np.vstack([triangle, block]), mode="r"))
        if len(triangle) == 1:
            return start
        _, lengths, axes = scipy.linalg.svd(
            triangle[1:, 1:], full_matrices=False, check_finite=False
        )
    lengths[lengths <= 4 * EPS * math.sqrt(d) * lengths[0]] = 0
    return _with_rest(start, lengths**2, axes, True)


def _rounding(found: Principal, axes: np.ndarray, dtype: Any) -> np.ndarray:
    # The sum of squares along each axis that rounding the data to its dtype can account for.
    sizes = found.squares + found.weight * np.square(found.mean / found.unit)
    noise = np.minimum(4 * float(np.finfo(dtype).eps) ** 2 * sizes, found.squares / 16)
    return np.square(axes) @ noise


def _are_strong(found: Principal, k: int, rows: int, share: float) -> bool:
    # Whether the first k axes are above a share of the largest, but for those that must be null.
    count, values = min(k, found.most, rows - 1), found.values
    return not count or (len(values) >= count and values[count - 1] >= share * values[0])


def _leaves_enough(found: Principal, k: int, rows: int, share: float) -> bool:
    # The same for what they leave, which is found by a subtraction.
    return not 0 < k < min(found.most, rows - 1) or found.top(k).rest >= share * found.values[0]


def _with_measured_rest(
    X: Matrix, weights: np.ndarray | None, found: Principal, workers: Workers
) -> Principal:
    def squares(start: int, stop: int) -> float:
        rows = shifted(X[start:stop], found.mean, found.unit)
        rows -= rows @ found.axes.T @ found.axes
        return float(
            np.sum(np.vecdot(rows, rows) * (1 if weights is None else weights[start:stop]))
        )

    with serial_blas():
        seconds, most = X.shape[1] * (2e-9 + 4e-11 * len(found.axes)), max(16, 2**16 // X.shape[1])
        return found._replace(
            rest=sum(workers.split(squares, X.shape[0], seconds, "residuals", most=most))
        )


def _weak_axes_are_null(
    X: Matrix, weights: np.ndarray | None, found: Principal, workers: Workers
) -> bool:
    # Exact dependence between columns is common, and one thin product can confirm it.
    (n, d), strong = X.shape, int(np.count_nonzero(found.values >= _WEAK * found.values[0]))
    if len(found.axes) < d or 4 * (d - strong) > d + 16:
        return False
    weak, step = found.axes[strong:], max(1, 2**20 // (d - strong + 1))
    squares = np.zeros(len(weak))
    for at in range(0, n, step):
        scores = project(X[at : at + step], found.mean, weak / found.unit, workers, np.float64)
        squares += (
            np.ones(len(scores)) if weights is None else weights[at : at + step]
        ) @ scores**2
    leak = (16 * EPS) ** 2 * found.values[0] * (found.values[0] / found.values[strong - 1])
    return bool((squares <= leak + _rounding(found, weak, X.dtype)).all())


def _iterated(X: Matrix, weights: np.ndarray | None, k: int, workers: Workers) -> Principal | None:
    # Block Lanczos, if that looks faster than a squared matrix or if none fits.
    (n, d), side = X.shape, min(X.shape)
    products = n * d * side * X.dtype.itemsize * 1.25e-12 + 1e-9 * n * d
    if sp.issparse(X) and n >= d:
        products = min(
            products, 1e-8 * float(np.square(np.diff(X.indptr) * 1.0).sum()) + 1e-8 * d * d
        )
    direct = products + side * side * (2e-9 + 1.5e-10 * k)
    patience, operator = direct / pass_seconds(X, k), ScatterOperator(X, weights, workers)
    if 32 * side * d > 1 << 30 and 32 * side * d > memory.available_bytes():
        patience = 10_000
        memory.require(
            8 * d * (4 * k + 200), f"Finding {k:,} axes of {d:,} columns", "Ask for fewer."
        )
    elif sp.issparse(X) and n < d and direct > 8e-3:
        patience = max(patience, 200)  # the other routes would make it dense
    elif (
        direct < 8e-3
        or patience < 6
        or (patience < 100 and operator.predicted_passes(k) + 1 > patience)
    ):
        return None
    ritz = lanczos(operator.prepare(), k, int(patience) + 4)
    if ritz is None:
        return None
    weight, (values, axes) = n if weights is None else float(weights.sum()), operator.axes(ritz)
    start = Principal(weight, *operator.columns[:3], axes, values, 0.0)
    return _with_rest(start, values, axes, False)


def finished(found: Principal, k: int, dtype: Any) -> Principal:
    """Return exactly k orthonormal, signed axes. Those beyond the rank have the value zero."""
    noise = _rounding(found, found.axes, dtype)
    real = (found.values > noise) | (found.values > 1e-6 * found.values[:1].sum())
    real[found.most :] = False
    order = np.argsort(~real, kind="stable")
    found = found._replace(axes=found.axes[order], values=(found.values * real)[order]).top(k)
    axes, missing = found.axes, k - len(found.axes)
    if missing:
        with _blas_for(k * axes.shape[1] // 10):
            extra = np.random.default_rng(0).standard_normal((missing, axes.shape[1]))
            for _ in range(2):
                extra = np.linalg.qr((extra - extra @ axes.T @ axes).T)[0].T
        axes = np.vstack([axes, extra])
    return found._replace(
        axes=axes * axis_signs(axes)[:, None], values=with_zero_rows(found.values, k)
    )


def principal_axes(
    X: Matrix,
    k: int,
    workers: Workers,
    weights: np.ndarray | None = None,
    choose: Choice | None = None,
    need_moments: bool = False,
) -> tuple[Principal, Moments | None]:
    """Find k axes, or as many of them as `choose` says. Return the moments too, if taken."""
    rows = X.shape[0] if weights is None else int(np.count_nonzero(weights))

    def count(found: Principal) -> int:
        return choose(found) if choose else k

    found, moments = None, None
    if k and not need_moments and not isinstance(X, Chunked):
        found = _iterated(X, weights, k, workers)
        if found is None and X.dtype == np.float32 and rows >= X.shape[1] > max(64, 2 * k):
            quick = axes_of_moments(
                moments_of(X, workers, weights, precision=np.float32), k, workers
            )
            if all(test(quick, k, rows, _WEAK_IN_SINGLE) for test in (_are_strong, _leaves_enough)):
                found = quick
    if found is None:
        moments = moments_of(X, workers, weights)
        found = axes_of_moments(moments, k, workers)
    kept = count(found)
    strong, enough = (test(found, kept, rows, _WEAK) for test in (_are_strong, _leaves_enough))
    if strong and not enough and kept == k:
        found = _with_measured_rest(X, weights, found, workers)
    elif not (strong and enough) and _weak_axes_are_null(X, weights, found, workers):
        found = found._replace(values=found.values * (found.values >= _WEAK * found.values[0]))
    elif not (strong and enough):
        found = _axes_by_svd(X, weights, found)
    found = finished(found, k, X.dtype)
    return found.top(count(found)), moments
