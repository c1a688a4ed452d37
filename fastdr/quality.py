"""How faithful an embedding is."""

from typing import Any

import numpy as np

from fastdr.kernels.dissimilarities import fitted_metric
from fastdr.kernels.metrics import parse_metric
from fastdr.kernels.pairwise.distances import distance_tiles, power_of_two
from fastdr.kernels.stress import triangle
from fastdr.kernels.stress.objective import RankStress, Sums, as_axes
from fastdr.kernels.stress.pairs import as_pair_weights, check_partial
from fastdr.runtime import compiled
from fastdr.runtime.arrays import as_matrix
from fastdr.runtime.blas import serial_blas
from fastdr.runtime.checks import check_choice
from fastdr.runtime.threads import Workers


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
    X, points = (
        as_matrix(X, finite=False, least_rows=2),
        as_matrix(X_embedded, "X_embedded", sparse=False),
    )
    parsed, workers = fitted_metric(parse_metric(metric, metric_params), X), Workers(n_jobs)
    if len(points) != (n := X.shape[0]):
        raise ValueError(f"X has {n} rows, but X_embedded has {len(points)}.")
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

    def add(start: int, stop: int) -> tuple[float, ...]:
        block = X[start:stop, :stop] if parsed.precomputed else tiles.strip(start, stop, stop)
        some = (
            None
            if weights is None
            else triangle.below_diagonal(weights[start:stop], start).astype(float)
        )
        settings = triangle.below_diagonal(block, start), some, 1 / unit, kind == "sammon"
        return compiled.stress.add_pairs(axes, *settings, start, stop, np.zeros_like(axes))

    seconds = n * (2e-9 + (0 if parsed.precomputed else tiles.seconds)) / 2
    with serial_blas():
        parts = workers.split(add, n, seconds, "stress", 6, most=max(24, 2**19 // n))
    sums = Sums(*np.sum(parts, axis=0).tolist())
    if kind == "raw":
        return sums.misfit * unit * unit
    return (
        sums.misfit / (sums.targets or 1)
        if kind == "sammon"
        else (sums.misfit / (sums.squares or 1)) ** 0.5
    )
