"""How faithful an embedding is."""

from functools import partial
from typing import Any

import numpy as np

from fastdr.kernels.dissimilarities import distance_matrix, fitted_metric
from fastdr.kernels.metrics import Metric, parse_metric
from fastdr.kernels.neighbors.norm_search import search_in
from fastdr.kernels.pairwise.distances import distance_tiles
from fastdr.kernels.stress import triangle
from fastdr.kernels.stress.objective import RankStress, Sums, as_axes
from fastdr.kernels.stress.pairs import as_pair_weights, check_partial
from fastdr.linalg.misfit import residual_variances
from fastdr.linalg.rows import ComputedRows, Rows, StoredRows
from fastdr.runtime import compiled
from fastdr.runtime.arrays import Matrix, as_matrix, power_of_two
from fastdr.runtime.blas import serial_blas
from fastdr.runtime.checks import check_choice, check_int
from fastdr.runtime.threads import Workers

_EUCLIDEAN = parse_metric("euclidean")
_MOST_HELD = 2**22  # distances in a block; if one block holds all, each pair is computed once


def _pair(X: Any, X_embedded: Any) -> tuple[Matrix, np.ndarray]:
    X = as_matrix(X, finite=False, least_rows=2)
    points = as_matrix(X_embedded, "X_embedded", sparse=False)
    if len(points) != X.shape[0]:
        raise ValueError(f"X has {X.shape[0]} rows, but X_embedded has {len(points)}.")
    return X, points


def _distance_rows(X: Matrix, metric: Metric, workers: Workers) -> Rows:
    if metric.precomputed:
        return StoredRows(distance_matrix(X, metric, X.dtype, workers)[0], distances=True)
    return ComputedRows(
        partial(distance_tiles, fitted_metric(metric, X)), X, X, X.dtype, True, workers
    )


def _rank_agreement(
    ranked: tuple[Matrix, Metric],
    searched: tuple[Matrix, Metric],
    n_neighbors: int,
    n_jobs: int | None,
) -> float:
    n, k, workers = ranked[0].shape[0], check_int("n_neighbors", n_neighbors), Workers(n_jobs)
    if k >= n / 2:
        raise ValueError(f"n_neighbors ({k}) should be less than n_samples / 2 ({n / 2}).")
    rows = _distance_rows(*ranked, workers)
    if isinstance(rows, ComputedRows) and rows.tiles.mirrored and n * n <= _MOST_HELD:
        rows = StoredRows(rows.tiles.fill(np.empty(rows.shape, rows.dtype), workers), True)
    _, neighbors = search_in(*searched, workers).nearest(None, k, workers)

    def excess(start: int, stop: int) -> int:
        return compiled.ranking.excess_ranks(rows.block(start, stop), start, neighbors[start:stop])

    with serial_blas():
        seconds, most = n * (rows.seconds + 1e-10 * k), max(rows.height, min(384, _MOST_HELD // n))
        total = sum(workers.split(excess, n, seconds, "ranking", rows.height, most))
    return 1 - 2 * total / (n * k * (2 * n - 3 * k - 1))


def trustworthiness(
    X: Any,
    X_embedded: Any,
    *,
    n_neighbors: int = 5,
    metric: Any = "euclidean",
    n_jobs: int | None = None,
) -> float:
    """Measure how near in X the rows are that an embedding shows as neighbours (Venna and Kaski).

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n, n_features)
        The rows or, with `metric="precomputed"`, their dense distance matrix.
    X_embedded : array-like of shape (n, k)
        Any embedding of them.
    n_neighbors : int, default=5
        The size of a neighbourhood, below n / 2.
    metric : str or callable, default="euclidean"
        The distance in X, as in `pairwise_distances`.
    n_jobs : int, optional
        The number of threads. By default, all usable cores.

    Returns
    -------
    float
        From 0 to 1. Each false neighbour costs by how far past `n_neighbors` it ranks in X.

    Examples
    --------
    >>> from fastdr import trustworthiness
    >>> trustworthiness([[0], [1], [5], [7]], [[0], [1], [2], [9]], n_neighbors=1)
    0.875
    """
    X, points = _pair(X, X_embedded)
    return _rank_agreement((X, parse_metric(metric)), (points, _EUCLIDEAN), n_neighbors, n_jobs)


def continuity(
    X: Any,
    X_embedded: Any,
    *,
    n_neighbors: int = 5,
    metric: Any = "euclidean",
    n_jobs: int | None = None,
) -> float:
    """Measure how near an embedding keeps the rows that are neighbours in X.

    Parameters
    ----------
    X, X_embedded, n_neighbors, metric, n_jobs
        As in `trustworthiness`, whose mirror image this is.

    Returns
    -------
    float
        From 0 to 1. Each lost neighbour costs by how far past `n_neighbors` it now ranks.

    Examples
    --------
    >>> from fastdr import continuity
    >>> continuity([[0], [1], [5], [7]], [[0], [1], [2], [9]], n_neighbors=1)
    0.75
    """
    X, points = _pair(X, X_embedded)
    return _rank_agreement((points, _EUCLIDEAN), (X, parse_metric(metric)), n_neighbors, n_jobs)


def residual_variance(
    X: Any, X_embedded: Any, *, metric: Any = "euclidean", n_jobs: int | None = None
) -> float:
    """Measure the share of the variance of the distances in X that an embedding's do not explain.

    Parameters
    ----------
    X, X_embedded, metric, n_jobs
        As in `trustworthiness`.

    Returns
    -------
    float
        1 - r**2, for the correlation r between the two sets of distances.

    Examples
    --------
    >>> from fastdr import residual_variance
    >>> round(residual_variance([[0, 0], [3, 4], [9, 12]], [[0], [1], [3]]), 9)
    0.0
    """
    (X, points), workers = _pair(X, X_embedded), Workers(n_jobs)
    rows = _distance_rows(X, parse_metric(metric), workers)
    points = points - points[0].astype(np.float64)
    size = power_of_two(float(rows.block(0, 1).max()) or 1.0)
    points = points / power_of_two(float(np.abs(points).max()) or 1.0) * size
    return float(residual_variances(rows, size, points, workers, points.shape[1])[0])


def stress(
    X: Any,
    X_embedded: Any,
    *,
    kind: str = "raw",
    metric: Any = "euclidean",
    metric_params: dict[str, Any] | None = None,
    weights: Any = None,
    ties: str = "secondary",
    n_jobs: int | None = None,
) -> float:
    """Measure how far an embedding's distances d are from the dissimilarities t of its rows.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n, n_features)
        The rows or, with `metric="precomputed"`, their dissimilarities, NaN where missing.
    X_embedded : array-like of shape (n, k)
        Any embedding of them.
    kind : {"raw", "normalized", "sammon", "nonmetric"}, default="raw"
        "raw" is the sum of w (d - t)**2 over pairs. "normalized", Kruskal's stress-1, is the root
        of that over the sum of w d**2. "sammon" is the sum of w (d - t)**2 / t over that of w t.
        These are computed in blocks. "nonmetric" is stress-1 against the best rising function of
        t; it has to sort all pairs, and so needs about 16 n**2 bytes.
    metric, metric_params, ties
        As in `MDS`.
    weights : array-like of shape (n, n), optional
        Each pair's weight w.
    n_jobs : int, optional
        The number of threads. By default, all usable cores.

    Returns
    -------
    float

    Examples
    --------
    >>> from fastdr import stress
    >>> stress([[0, 0], [3, 4]], [[0], [3]])
    4.0
    """
    check_choice("kind", kind, ("raw", "normalized", "sammon", "nonmetric"))
    check_choice("ties", ties, ("secondary", "primary"))
    X, points = _pair(X, X_embedded)
    n = len(points)
    parsed = fitted_metric(parse_metric(metric, metric_params), X)
    workers = Workers(n_jobs)
    weights = None if weights is None else as_pair_weights(weights, n, workers)[0]
    if parsed.precomputed:
        check_partial(X, "X", workers)
    else:
        tiles = distance_tiles(parsed, X, X, np.float64, workers)
    points = points - points[0].astype(np.float64)
    unit = power_of_two(float(np.abs(points).max()) or 1.0)
    axes = as_axes(points / unit)

    if kind == "nonmetric":
        targets = (
            triangle.from_square(X, float)
            if parsed.precomputed
            else triangle.from_tiles(tiles, float, workers)
        )
        if weights is not None:
            weights = triangle.from_square(weights, np.float64)
            targets[weights == 0] = np.nan
        return RankStress(n, targets, weights, ties == "primary", workers)(points / unit)[0] ** 0.5

    height = max(24, 2**16 // n) if parsed.precomputed else tiles.strip_height

    def add(start: int) -> tuple[float, ...]:
        stop = min(start + height, n)
        block = X[start:stop, :stop] if parsed.precomputed else tiles.strip(start, stop, lower=True)
        some = (
            None
            if weights is None
            else triangle.below_diagonal(weights[start:stop], start).astype(float)
        )
        settings = triangle.below_diagonal(block, start), some, 1 / unit, kind == "sammon"
        return compiled.stress.add_pairs(axes, *settings, start, stop, np.zeros_like(axes))

    seconds = n * n * (1e-9 + (0 if parsed.precomputed else tiles.seconds)) / 2
    with serial_blas():
        parts = workers.each(add, range(0, n, height)[::-1], seconds, "stress")
    sums = Sums(*np.sum(parts, axis=0).tolist())
    if kind == "raw":
        return sums.misfit * unit * unit
    return (
        sums.misfit / (sums.targets or 1)
        if kind == "sammon"
        else (sums.misfit / (sums.squares or 1)) ** 0.5
    )
