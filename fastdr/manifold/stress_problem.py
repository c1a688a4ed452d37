"""From the user's rows or matrix to the pairs that stress MDS works on."""

from typing import Any, NamedTuple

import numpy as np

from fastdr.kernels.dissimilarities import distance_matrix, refuse_sparse
from fastdr.kernels.metrics import Metric, Norm
from fastdr.kernels.pairwise.distances import distance_tiles
from fastdr.kernels.paths.solve import solve_paths
from fastdr.kernels.stress import triangle
from fastdr.kernels.stress.objective import as_axes
from fastdr.kernels.stress.pairs import as_pair_weights, check_linked, check_partial
from fastdr.linalg.centred import project
from fastdr.linalg.eigen import axis_signs, top_eigenpairs
from fastdr.linalg.principal import principal_axes
from fastdr.linalg.rows import SymmetricRows
from fastdr.runtime import compiled, memory
from fastdr.runtime.arrays import Matrix, check_distances
from fastdr.runtime.blas import serial_blas
from fastdr.runtime.threads import Workers

_NEAR = 1e-6  # of the greatest dissimilarity
_STARTS = 3  # nearest training rows from which a new point descends


class Problem(NamedTuple):
    """Triangles of dissimilarities, NaN where missing, and of weights."""

    targets: np.ndarray
    unit: float  # the greatest dissimilarity; points are measured in it
    weights: np.ndarray | None
    weight_unit: float
    complete: bool  # every pair is known, and weighs 1
    first_copy: np.ndarray
    classical: np.ndarray | None

    @property
    def rounding(self) -> float:
        """The relative error of the targets."""
        return float(np.finfo(self.targets.dtype).eps)


def _classical(square: np.ndarray, k: int, largest: float, workers: Workers) -> np.ndarray:
    found = top_eigenpairs(SymmetricRows(square, distances=True), k, largest, workers)
    return (
        found.vectors.T
        * np.sqrt(np.where(found.values > found.noise, found.values, 0))
        * found.unit**0.5
    )


def _filled(targets: np.ndarray, n: int, workers: Workers) -> np.ndarray:
    # A square matrix in which each missing pair has its shortest path through the known ones.
    memory.require(
        17 * n * n, f"Filling in the missing pairs of {n:,} rows", "Give a start as init."
    )
    known, paths = np.full((n, n), np.inf), np.empty((n, n))
    for i, row in enumerate(triangle.rows_of(targets, n)):
        known[i, :i] = known[:i, i] = np.where(row == row, np.maximum(row, 0), np.inf)
    solve_paths(known, False, "auto", np.arange(n, dtype=np.int32), paths, workers)
    np.copyto(paths, known, where=known < np.inf)
    return paths


def _first_copies(targets: np.ndarray, n: int, matrix: np.ndarray | None) -> np.ndarray:
    # In a given `matrix`, a zero makes a copy only if the two rows agree everywhere.
    first = np.arange(n)
    if not targets.all():
        for i, row in enumerate(triangle.rows_of(targets, n)):
            if not row.all():
                j = int(np.argmax(row == 0))
                if matrix is None or np.array_equal(matrix[i], matrix[j], equal_nan=True):
                    first[i] = first[j]
    return first


def read_problem(
    X: Matrix, metric: Metric, weights: Any, k: int, sammon: bool, workers: Workers
) -> Problem:
    """Check the input. Unless k is 0, find the classical solution with that many axes too."""
    n, missing, classical, weight_unit = X.shape[0], False, None, 1.0
    if weights is not None:
        weights, weight_unit = as_pair_weights(weights, n, workers)
        weights = triangle.from_square(weights, np.float64)
        weights /= weight_unit
    unweighed = weights is not None and not weights.all()

    if metric.norm == Norm.EUCLIDEAN:
        if k and not unweighed:
            found, _ = principal_axes(X, min(k, *X.shape), workers)
            classical = project(
                X, found.mean, found.axes * (found.values > 0)[:, None], workers, np.float64
            )
            classical *= axis_signs(classical.T)
        targets = triangle.from_tiles(
            distance_tiles(metric, X, X, X.dtype, workers), X.dtype, workers
        )
    else:
        if metric.precomputed:
            square, (largest, missing) = X, check_partial(X, "X", workers)
        else:
            square, largest = distance_matrix(X, metric, X.dtype, workers)
        if k and not (missing or unweighed):
            classical = _classical(square, k, largest, workers)
        targets = triangle.from_square(square, X.dtype, overwrite=square is not X)

    if sammon:  # the weights of near copies would stall the search, and their stress is next to nil
        near = _NEAR * np.fmax.reduce(targets)
        for at in range(0, len(targets), 2**16):
            part = targets[at : at + 2**16]
            part[part < near] = 0
    first_copy = _first_copies(targets, n, X if metric.precomputed and not sammon else None)
    if unweighed:
        targets[weights == 0] = np.nan
    if missing or unweighed:
        check_linked(targets, n)
        if k:
            square = _filled(targets, n, workers)
            classical = _classical(square, k, float(square[0].max()), workers)
    unit = float(np.fmax.reduce(targets)) or 1.0
    if classical is not None:
        classical = np.pad(classical / unit, ((0, 0), (0, k - classical.shape[1])))
    return Problem(
        targets, unit, weights, weight_unit, weights is None and not missing, first_copy, classical
    )


def place_points(
    queries: Matrix,
    X: Matrix,
    metric: Metric,
    points: np.ndarray,
    curve: tuple[np.ndarray, np.ndarray] | None,
    sammon: bool,
    workers: Workers,
) -> np.ndarray:
    """Place new rows against the `points` of X. `curve` maps dissimilarities to distances."""
    (n, k), unit = points.shape, float(np.abs(points).max()) or 1.0
    axes, out, seconds = as_axes(points / unit), np.empty((queries.shape[0], k)), 2e-8 + 5e-9 * k
    if metric.precomputed:
        refuse_sparse(queries)
        check_distances(np.where(np.isnan(queries), 0, queries), "X", workers)
    else:
        tiles = distance_tiles(metric, queries, X, np.result_type(queries.dtype, X.dtype), workers)
        seconds += tiles.seconds

    def place(start: int, stop: int) -> None:
        block = queries[start:stop] if metric.precomputed else tiles.strip(start, stop)
        shape = len(block), min(_STARTS, n)
        distances, nearest = np.empty(shape), np.empty(shape, np.int64)
        compiled.ranking.select(np.fmin(block, np.finfo(block.dtype).max), -1, distances, nearest)
        matches = distances[:, 0] == 0
        for i in np.flatnonzero(matches) if metric.precomputed and not sammon else ():
            same = (
                j for j in np.flatnonzero(block[i] == 0) if np.array_equal(block[i], X[j], True)
            )
            match = next(same, -1)
            matches[i], nearest[i, 0] = match >= 0, match if match >= 0 else nearest[i, 0]
        targets = block[~matches].astype(np.float64)
        if curve is not None:
            beyond = np.maximum(targets / curve[0][-1], 1)
            targets = np.where(targets > 0, np.interp(targets, *curve) * beyond, np.nan)
        if (unknown := np.isnan(targets).all(axis=1)).any():
            raise ValueError(
                f"Row {start + np.flatnonzero(~matches)[unknown][0]} of X has no known pair."
            )
        placed = np.zeros((len(targets), k))
        if points.any():
            compiled.stress.place(axes, targets / unit, sammon, nearest[~matches], placed)
        out[start:stop][~matches], out[start:stop][matches] = (
            placed * unit,
            points[nearest[matches, 0]],
        )

    with serial_blas():
        workers.split(place, len(out), n * seconds, "placing rows", most=max(6, 2**18 // n))
    return out
