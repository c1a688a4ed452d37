"""Distance matrices."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp

from fastdr.kernels.metrics import (
    Metric,
    Norm,
    check_columns,
    compared_rows,
    parse_metric,
    stays_sparse,
)
from fastdr.kernels.pairwise.foreign import ForeignTiles, with_statistics
from fastdr.kernels.pairwise.tiles import Link, Recipe, Tiles, compiled_tiles
from fastdr.runtime import compiled, memory
from fastdr.runtime.arrays import (
    Matrix,
    as_matrix,
    check_distances,
    check_square,
    float_type,
    output_array,
    power_of_two,
)
from fastdr.runtime.chunks import Chunked, as_rows, blocks_of
from fastdr.runtime.threads import Workers


def distance_recipe(metric: Metric, gain: float = 1.0) -> Recipe:
    """Return the recipe for `gain` times a compiled metric's norm."""
    assert metric.norm is not None
    if metric.norm == Norm.EUCLIDEAN:
        return Recipe(Norm.SQEUCLIDEAN, link=Link.ROOT, gain=gain)
    return Recipe(metric.norm, metric.p, gain=gain)


def compared_pair(
    metric: Metric, X: Matrix, Y: Matrix, dtype: Any, workers: Workers
) -> tuple[Matrix, Matrix, float]:
    """Bring two sets of rows to one form and dtype, and return their largest magnitude too."""
    check_columns(X, Y, ("X", "Y"))
    sparse = stays_sparse(X, metric) or stays_sparse(Y, metric)
    sparse |= callable(metric.name) and sp.issparse(X)
    left, magnitude = compared_rows(X, "X", metric, sparse, dtype, workers)
    right = left = left if sparse else left.astype(dtype, copy=False)
    if Y is not X:
        right, other = compared_rows(Y, "Y", metric, sparse, dtype, workers)
        right = right if sparse else right.astype(dtype, copy=False)
        magnitude = max(magnitude, other)
    return left, right, magnitude


def distance_tiles(metric: Metric, X: Matrix, Y: Matrix, dtype: Any, workers: Workers) -> Tiles:
    """Prepare the distances between rows, to be computed in `dtype` or better."""
    left, right, magnitude = compared_pair(metric, X, Y, dtype, workers)
    if metric.norm is None:
        if metric.name in ("seuclidean", "mahalanobis"):
            metric = with_statistics(metric, left if left is right else np.vstack([left, right]))
        return ForeignTiles(metric, left, right)
    gain = 0.5 if metric.angular else 1.0
    safe = 1e10 if left.dtype == np.float32 else 1e100
    if metric.norm == Norm.EUCLIDEAN and magnitude > 0 and not 1 / safe < magnitude < safe:
        gain = power_of_two(magnitude, left.dtype)
        left, right = (left / gain,) * 2 if left is right else (left / gain, right / gain)
    return compiled_tiles(distance_recipe(metric, gain), left, right, workers)


def read_pair(X: Any, Y: Any, out: Any, whole: bool) -> tuple[Matrix, Matrix, Any, np.ndarray]:
    """Check the arguments of a pairwise function; return X, Y, the working dtype and the output."""
    read: Any = partial(as_matrix, finite=False) if whole else as_rows
    left = read(X, "X")
    right = left if Y is None or Y is X else read(Y, "Y")
    shape, dtype = (left.shape[0], right.shape[0]), float_type(left, right)
    if out is not None:
        target = output_array(out, shape, X, Y)
        return left, right, float_type(left, right, target), target
    size = shape[0] * shape[1] * np.dtype(dtype).itemsize
    memory.require(size, f"A {shape[0]:,} x {shape[1]:,} matrix", "Pass a memmap as out=.")
    return left, right, dtype, memory.aligned_empty(shape, dtype)


def fill_in_blocks(
    make: Callable[..., Tiles], X: Any, Y: Any, dtype: Any, out: np.ndarray, workers: Workers
) -> None:
    """Fill `out` from the tiles that `make` gives, for each pair of a memmap's blocks in turn."""
    if not (isinstance(X, Chunked) or isinstance(Y, Chunked)):
        make(X, Y, dtype, workers).fill(out, workers)
        return
    for rows, left in blocks_of(X):
        for columns, right in blocks_of(Y):
            tiles = make(left, left if X is Y and rows == columns else right, dtype, workers)
            mirrored = X is Y and not isinstance(tiles, ForeignTiles)
            tiles.fill(out[rows, columns], workers, may_mirror=False)
            if mirrored:
                compiled.pairwise.mirror(out, rows.start, rows.stop, columns.start, columns.stop)
                if rows == columns:
                    break


def copy_precomputed(X: Matrix, Y: Matrix, out: np.ndarray) -> None:
    """Copy a matrix that claims to compare some rows with those of `Y`."""
    if X is Y:
        check_square(X, "A precomputed X")
    elif X.shape[1] != Y.shape[0]:
        raise ValueError(f"A precomputed X needs {Y.shape[0]} columns, one for each row of Y.")
    out[:] = X.toarray() if sp.issparse(X) else X


def pairwise_distances(
    X: Any,
    Y: Any = None,
    metric: Any = "euclidean",
    *,
    out: np.ndarray | None = None,
    n_jobs: int | None = None,
    **params: Any,
) -> np.ndarray:
    """Compute the distance from each row of X to each row of Y.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (m, d)
        The first rows.
    Y : array-like or sparse matrix of shape (n, d), optional
        The second rows. By default, X.
    metric : str or callable, default="euclidean"
        Compiled: "euclidean" ("l2"), "sqeuclidean", "cityblock" ("manhattan", "l1"), "chebyshev",
        "minkowski", "cosine" and "correlation". SciPy's other names, "haversine",
        "nan_euclidean", "precomputed" and a function of two rows work too.
    out : ndarray of shape (m, n), optional
        A C-contiguous float32 or float64 array, or memmap, to hold the result.
    n_jobs : int, optional
        The number of threads. By default, all usable cores.
    **params
        The metric's parameters, such as `p` for "minkowski".

    Returns
    -------
    ndarray of shape (m, n)
        float32 if the input is. With a compiled metric, a self-comparison is exactly symmetric
        and a row is at exactly 0 from its copies. Euclidean distances are within 1e-9 (float64)
        or 1e-4 (float32) of their value, whatever the data's offset and scale.

    Examples
    --------
    >>> from fastdr import pairwise_distances
    >>> pairwise_distances([[1.7e9], [1.7e9 + 1], [1.7e9 + 3]])
    array([[0., 1., 3.],
           [1., 0., 2.],
           [3., 2., 0.]])
    """
    parsed, workers = parse_metric(metric, params), Workers(n_jobs)
    X, Y, dtype, target = read_pair(X, Y, out, parsed.needs_whole)
    if parsed.precomputed:
        check_distances(X, "X", workers)
        copy_precomputed(X, Y, target)
    else:
        fill_in_blocks(partial(distance_tiles, parsed), X, Y, dtype, target, workers)
    return target if out is None else out
