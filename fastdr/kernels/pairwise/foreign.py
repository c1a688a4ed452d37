"""Tiles of the metrics that fastdr does not compile."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from fastdr.kernels.metrics import BOOLEAN, Metric
from fastdr.kernels.pairwise.tiles import Tiles
from fastdr.runtime.arrays import Matrix


def with_statistics(metric: Metric, X: np.ndarray) -> Metric:
    """Fix the parameters that SciPy would otherwise estimate anew from each tile."""
    if metric.name == "seuclidean" and "V" not in metric.params:
        if len(X) < 2 or not (variances := np.var(X, axis=0, ddof=1, dtype=np.float64)).all():
            raise ValueError("metric='seuclidean' needs V, or rows that vary in every column.")
        return Metric(metric.name, {"V": variances})
    if metric.name == "mahalanobis" and "VI" not in metric.params:
        d = X.shape[1]
        if len(X) <= d or np.linalg.matrix_rank(X - X.mean(axis=0)) < d:
            raise ValueError("metric='mahalanobis' needs VI, or columns that are independent.")
        covariance = np.atleast_2d(np.cov(X, rowvar=False, dtype=np.float64))
        return Metric(metric.name, {"VI": np.linalg.inv(covariance)})
    return metric


def _call_on_pairs(function: Callable[..., float], X: Matrix, Y: Matrix) -> np.ndarray:
    left, right = (
        Z if isinstance(Z, np.ndarray) else [Z[[i]] for i in range(Z.shape[0])] for Z in (X, Y)
    )
    return np.array([[float(function(x, y)) for y in right] for x in left])


class ForeignTiles(Tiles):
    """SciPy's `cdist`, scikit-learn's two metrics of its own, or the user's function.

    Every pair is evaluated both ways, since a function may be asymmetric.
    """

    def __init__(self, metric: Metric, X: Matrix, Y: Matrix) -> None:
        super().__init__(X, Y)
        self.dtype = np.dtype(np.float64)
        self.seconds, self.tile = 1e-9 * (2 + X.shape[1]), (96, 1024)
        self.function: Callable[[Any, Any], np.ndarray]
        if callable(metric.name):
            self.seconds = 0.0  # it holds the GIL, and may not be safe to call from two threads
            self.function = partial(_call_on_pairs, partial(metric.name, **metric.params))
        elif metric.name in ("haversine", "nan_euclidean"):
            from sklearn.metrics import pairwise

            self.function = getattr(pairwise, f"{metric.name}_distances")
        else:
            from scipy.spatial.distance import cdist

            self.function = partial(cdist, metric=metric.name, **metric.params)
            if metric.name in BOOLEAN:
                self.X, self.Y = X != 0, Y != 0
        self.zero_diagonal = X is Y and not callable(metric.name)

    def compute(self, rows: slice, columns: slice, out: np.ndarray) -> bool:
        """Call the function. What it returns is its own affair, NaN included."""
        out[:] = self.function(self.X[rows], self.Y[columns])
        if self.zero_diagonal:
            shift = rows.start - columns.start
            np.fill_diagonal(out[max(-shift, 0) :, max(shift, 0) :], 0)
        return True
