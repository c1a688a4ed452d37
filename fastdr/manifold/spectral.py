"""The recipe that kernel PCA, classical MDS and Isomap share: centre, and take the top axes."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fastdr.kernels.pairwise.tiles import Tiles
from fastdr.linalg.centred import project
from fastdr.linalg.eigen import Spectrum, axis_signs
from fastdr.linalg.principal import principal_axes
from fastdr.linalg.rows import ComputedRows, Rows, SymmetricRows
from fastdr.runtime import memory
from fastdr.runtime.arrays import Matrix, rounded
from fastdr.runtime.checks import check_int, check_real
from fastdr.runtime.estimator import Estimator
from fastdr.runtime.notices import warn
from fastdr.runtime.threads import Workers

_LEAST_BLOCK = 32  # rows


def check_iteration(tol: Any, max_iter: Any) -> int | None:
    """Check the eigensolver's arguments, and return `max_iter`."""
    check_real("tol", tol)
    return None if max_iter is None else check_int("max_iter", max_iter)


class SpectralEmbedding(Estimator):
    """Coordinates sqrt(value) * vector, from the eigenpairs of a centred matrix A.

    A new point with the row a of A lands at (a - mean row) . vector / sqrt(value).
    """

    n_components: Any
    n_landmarks: int | None
    max_memory: Any
    _linear: tuple[np.ndarray, np.ndarray] | None  # the mean and the axes, if the map is linear

    def _workers(self) -> Workers:
        return Workers(self.n_jobs, self.verbose, cluster=True)

    def _plan(self, n: int, k: int, dtype: Any) -> tuple[int | None, float | None]:
        # The number of landmarks, and the budget if the matrix is to be recomputed on each pass.
        count = (
            None
            if self.n_landmarks is None
            else min(check_int("n_landmarks", self.n_landmarks, 2), n)
        )
        if count is not None and count < n and self.n_components is not None and count <= k:
            raise ValueError(f"n_landmarks={count} must be more than n_components={k}.")
        size = (count or n) ** 2 * np.dtype(dtype).itemsize
        if size <= (budget := memory.budget_for(self.max_memory, size)):
            return count, None
        if budget < (block := 8 * _LEAST_BLOCK * (count or n)):
            raise ValueError(
                f"One block of {_LEAST_BLOCK} rows needs {memory.format_bytes(block)}, but "
                f"max_memory allows {memory.format_bytes(budget)}. Raise it, or use landmarks."
            )
        return count, budget

    def _square(
        self,
        make: Callable[..., Tiles],
        X: Matrix,
        dtype: Any,
        distances: bool,
        budget: float | None,
        workers: Workers,
    ) -> Rows:
        # The self-comparison of X, stored unless it has a budget to keep to.
        if budget is None:
            matrix = memory.square_matrix(X.shape[0], dtype, type(self).__name__)
            return SymmetricRows(make(X, X, dtype, workers).fill(matrix, workers), distances)
        rows = ComputedRows(make, X, X, dtype, distances, workers)
        rows.budget = budget
        return rows

    def _keep_axes(self, spectrum: Spectrum, dtype: Any, *, drop_null: bool = False) -> np.ndarray:
        # Record what `_place` needs, and return the embedding.
        positive = spectrum.values > spectrum.noise
        count = int(positive.sum()) if drop_null else len(positive)
        if not positive[:count].all() and spectrum.least < -100 * spectrum.noise:
            warn(
                f"Only {positive.sum()} of the {count} axes have a positive eigenvalue, since the "
                "input is not Euclidean and has negative ones. The other columns are zero."
            )
        values = np.where(positive, spectrum.values, 0)[:count]
        self._n_features_out, self._unit, self._noise = count, spectrum.unit, spectrum.noise
        self._vectors = spectrum.vectors[:count]
        self._means, self._linear = spectrum.means[:count], None
        self._lengths = np.sqrt(values) * self._unit**0.5
        return rounded(self._vectors.T * self._lengths, dtype)

    def _keep_linear_axes(
        self, X: Matrix, k: int, workers: Workers, *, drop_null: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        # If A is X X', the axes are the principal ones, and A is never formed. Return the
        # embedding and each axis's share of the variance.
        found, _ = principal_axes(X, min(k, *X.shape), workers)
        mean, rank = found.mean, int(np.count_nonzero(found.values))
        count = rank if drop_null else min(k, X.shape[0])
        axes, values = np.zeros((count, X.shape[1])), np.zeros(count)
        axes[:rank], values[:rank] = found.axes[:rank], found.values[:rank]
        lengths = np.sqrt(values) * found.unit
        scores = project(X, mean, axes, workers, np.float64)
        signs = axis_signs(scores.T)
        scores *= signs
        self._linear = mean, axes * signs[:, None]
        self._n_features_out, self._lengths = count, lengths
        self._vectors = (scores / np.where(lengths > 0, lengths, 1)).T
        return rounded(scores, X.dtype), values / (found.squares.sum() or 1.0)

    def _place_linear(self, X: Matrix, workers: Workers) -> np.ndarray:
        assert self._linear is not None
        return project(X, *self._linear, workers)

    def _place(self, rows: Rows, dtype: Any, workers: Workers) -> np.ndarray:
        gains = self._unit / np.where(self._lengths > 0, self._lengths, np.inf)
        with np.errstate(over="ignore", invalid="ignore"):
            products = rows.times(self._vectors / self._unit, workers)
            return rounded((products - self._means) * gains, dtype)
