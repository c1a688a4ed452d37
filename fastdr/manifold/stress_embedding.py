"""The recipe that metric, non-metric and Sammon MDS share: minimise a stress by L-BFGS."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state

from fastdr.kernels.dissimilarities import distance_matrix, fitted_metric
from fastdr.kernels.metrics import parse_metric
from fastdr.kernels.stress.objective import Stress
from fastdr.linalg.descent import descend
from fastdr.manifold.stress_problem import Problem, place_points, read_problem
from fastdr.runtime.arrays import as_matrix, rounded
from fastdr.runtime.blas import serial_blas
from fastdr.runtime.checks import check_choice, check_int, check_real
from fastdr.runtime.estimator import Estimator, fits, private_copy
from fastdr.runtime.notices import warn
from fastdr.runtime.threads import Workers

_PERFECT = 1e-22  # a relative stress that is only rounding
_WINDOW = 3  # iterations over which progress is judged


def minimise(
    stress: Stress, start: np.ndarray, problem: Problem, eps: float, max_iter: int
) -> tuple[float, np.ndarray, int, bool]:
    """Return the least stress found, its points, the iterations, and whether they converged."""
    # Copies share one point. Scaling by stiffness makes the Hessian about the same everywhere.
    kept, point = np.unique(problem.first_copy, return_inverse=True)
    stiffness = np.bincount(point, stress.stiffness(problem.complete and not stress.sammon))
    stiffness = np.where(stiffness > 0, stiffness, 1)[:, None]
    size = float(np.sum(stiffness * np.square(start[kept] - start.mean(axis=0))))
    gain = np.sqrt(100 * stiffness / (size or 1))

    def points_at(x: np.ndarray) -> np.ndarray:
        points = x.reshape(len(kept), -1) / gain
        return points if len(kept) == len(point) else points[point]

    def objective(x: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = stress(points_at(x))
        if len(kept) < len(point):
            gradient = np.column_stack([np.bincount(point, axis) for axis in gradient.T])
        return value, (gradient / gain).ravel()

    history: list[float] = []
    x, perfect = (start[kept] * gain).ravel(), max(_PERFECT, problem.rounding**2)
    with serial_blas(), stress.workers.counting(max_iter, "minimising stress") as report:
        if (value := objective(x)[0]) < perfect:
            return value, points_at(x), 1, True
        # Points that coincide feel no force apart, so they are nudged.
        x = x + 1e-7 * x.std() * np.random.default_rng(0).standard_normal(len(x))
        for done, (value, place) in enumerate(descend(objective, x)):
            history.append(value)
            report(done)
            slow = _WINDOW * eps * (value + stress.floor)
            if value < perfect or (done > _WINDOW and history[-1 - _WINDOW] - value < slow):
                break
            if done == max_iter:
                return value, points_at(place), done, False
    return value, points_at(place), max(done, 1), True


class StressEmbedding(Estimator):
    """An embedding that minimises the stress which `_stress` defines."""

    _derived = ("dissimilarity_matrix_",)
    _sammon = False
    _curve: tuple[np.ndarray, np.ndarray] | None  # from dissimilarity to distance, if non-metric
    n_components: int
    n_init: int
    init: Any
    max_iter: int
    eps: float
    random_state: Any
    metric: Any
    metric_params: dict[str, Any] | None

    def _check_settings(self) -> None:
        for name in ("n_components", "n_init", "max_iter"):
            check_int(name, getattr(self, name))
        check_real("eps", self.eps)
        if isinstance(self.init, str):
            check_choice("init", self.init, ("classical_mds", "random"))

    def _stress(self, problem: Problem, workers: Workers) -> Stress:
        n = len(problem.first_copy)
        return Stress(n, problem.targets, problem.unit, problem.weights, self._sammon, workers)

    def _record(
        self, stress: Stress, problem: Problem, value: float, points: np.ndarray
    ) -> np.ndarray:
        # Set `stress_`, and return the points in their final units.
        self.stress_, self._curve = float(value), None
        return points * problem.unit

    @fits
    def fit(self, X: Any, y: Any = None, init: Any = None, *, weights: Any = None) -> Self:
        """Embed the rows of X.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The rows or, with `metric="precomputed"`, their dense square matrix of dissimilarities,
            with NaN for a missing pair.
        y : None
            Ignored.
        init : array-like of shape (n_samples, n_components), optional
            The start, in place of the constructor's `init`.
        weights : array-like of shape (n_samples, n_samples), optional
            A symmetric matrix of each pair's weight. A pair of weight 0 is missing.

        Returns
        -------
        self
        """
        self._check_settings()
        metric = parse_metric(self.metric, self.metric_params)
        rows, workers = self._read(X, first=True, least_rows=2), self._workers()
        metric, init = fitted_metric(metric, rows), self.init if init is None else init
        classical = self.n_components * (isinstance(init, str) and init == "classical_mds")
        problem = read_problem(rows, metric, weights, classical, self._sammon, workers)
        stress = self._stress(problem, workers)
        runs = (
            minimise(stress, start, problem, self.eps, self.max_iter)
            for start in self._starts(init, problem)
        )
        value, points, self.n_iter_, converged = min(runs, key=lambda run: run[0])
        if not converged:
            warn(
                f"The stress was still falling at max_iter={self.max_iter}. Raise it.",
                ConvergenceWarning,
            )
        self._points = self._record(stress, problem, value, points - points.mean(axis=0))
        self.embedding_, self._n_features_out = rounded(self._points, rows.dtype), points.shape[1]
        del stress, problem, runs  # before the rows are copied
        self._metric = metric.name, metric.params
        self._rows = rows if metric.precomputed else private_copy(rows, X)
        return self

    def _is_consistent(self) -> bool:
        n, d = self._rows.shape
        square = n == d == self.n_features_in_ or not parse_metric(*self._metric).precomputed
        return square and len(self._points) == n and self._points.size > 0

    def _starts(self, init: Any, problem: Problem) -> Iterator[np.ndarray]:
        shape = len(problem.first_copy), self.n_components
        if problem.classical is not None:
            yield problem.classical
        elif isinstance(init, str):
            check_choice("init", init, ("random",))
            random = check_random_state(self.random_state)
            yield from (random.uniform(size=shape) for _ in range(self.n_init))
        elif (start := as_matrix(init, "init", sparse=False)).shape != shape:
            raise ValueError(f"init must have shape {shape}, not {start.shape}.")
        else:
            start = (start - start.mean(axis=0, dtype=np.float64)) / problem.unit
            size = np.abs(start).max()
            if not size:
                raise ValueError(
                    "init puts every row on one point, from which there is no way down."
                )
            yield start if 1e-2 < size < 1e2 else start / size

    def fit_transform(
        self, X: Any, y: Any = None, init: Any = None, *, weights: Any = None
    ) -> np.ndarray:
        """Fit as in `fit`, and return the embedding.

        Returns
        -------
        ndarray of shape (n_samples, n_components)
        """
        return self.fit(X, init=init, weights=weights).embedding_.copy()

    def transform(self, X: Any) -> np.ndarray:
        """Place each new row where its stress against the fixed embedding is least.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_queries, n_features)
            The rows or, with `metric="precomputed"`, their dissimilarities to the training rows,
            NaN where missing. A row that matches a training row takes its coordinates.

        Returns
        -------
        ndarray of shape (n_queries, n_components)
        """
        X, workers = self._read(X, first=False), self._workers()
        fitted = self._rows, parse_metric(*self._metric), self._points, self._curve, self._sammon
        return rounded(place_points(X, *fitted, workers), X.dtype)

    @cached_property
    def dissimilarity_matrix_(self) -> np.ndarray:
        """The dissimilarities among the training rows."""
        self._check_fitted()
        if (metric := parse_metric(*self._metric)).precomputed:
            return self._rows
        return distance_matrix(self._rows, metric, self._rows.dtype, self._workers())[0]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = not tags.input_tags.pairwise
        tags.input_tags.allow_nan |= tags.input_tags.pairwise
        return tags
