"""The recipe that kernel PCA, classical MDS and Isomap share: centre, and take the top axes."""

from typing import Any

import numpy as np

from fastdr.linalg.eigen import Spectrum, axis_signs
from fastdr.linalg.principal import principal_axes, project
from fastdr.linalg.rows import Rows
from fastdr.runtime import memory
from fastdr.runtime.arrays import Matrix, check_finite
from fastdr.runtime.checks import check_int, check_real
from fastdr.runtime.estimator import Estimator
from fastdr.runtime.notices import warn
from fastdr.runtime.threads import Workers


def square_matrix(n: int, dtype: Any, job: str) -> np.ndarray:
    """Allocate the n x n matrix of a method, or refuse the job."""
    remedy = "Fit on fewer rows and transform the rest" + (
        "." if dtype == np.float32 else ", or pass float32, which needs half."
    )
    size = n * n * np.dtype(dtype).itemsize
    memory.require(size, f"{job} on {n:,} rows stores an n x n matrix, which", remedy)
    return memory.aligned_empty((n, n), dtype)


def check_iteration(tol: Any, max_iter: Any) -> int | None:
    """Check the eigensolver's arguments, and return `max_iter`."""
    check_real("tol", tol)
    return None if max_iter is None else check_int("max_iter", max_iter)


def rounded(values: np.ndarray, dtype: Any) -> np.ndarray:
    """Return results in the input's float type, unless they would overflow it."""
    with np.errstate(over="ignore"):
        result = np.ascontiguousarray(values, dtype)
    if not np.isfinite(result).all():
        raise ValueError(f"The result overflows {result.dtype}. Rescale the data.")
    return result


class SpectralEmbedding(Estimator):
    """Coordinates sqrt(value) * vector, from the eigenpairs of a centred matrix A.

    A new point with the row a of A lands at (a - mean row) . vector / sqrt(value).
    """

    _linear: tuple[np.ndarray, np.ndarray] | None  # the mean and the axes, if the map is linear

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
        self._values, self._vectors = values, spectrum.vectors[:count]
        self._means, self._linear = spectrum.means[:count], None
        return rounded(self._vectors.T * (np.sqrt(values) * self._unit**0.5), dtype)

    def _keep_linear_axes(
        self, X: Matrix, k: int, workers: Workers, *, drop_null: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        # If A is X X', the axes are the principal ones, and A is never formed. Return the
        # embedding and each axis's share of the variance.
        mean, axes, lengths, total = principal_axes(X, k, workers)
        rank = int(np.count_nonzero(lengths))
        count, scale = rank if drop_null else min(k, X.shape[0]), lengths[0] or 1.0
        axes = np.pad(axes[:rank], ((0, count - rank), (0, 0)))
        lengths = np.pad(lengths[:rank], (0, count - rank))
        scores = project(X, mean, axes, workers)
        signs = axis_signs(scores.T)
        scores *= signs
        self._linear = mean, axes * signs[:, None]
        with np.errstate(over="ignore"):
            self._n_features_out, self._unit = count, scale**2
        self._values = (lengths / scale) ** 2
        self._vectors = (scores / np.where(lengths > 0, lengths, 1)).T
        return rounded(scores, X.dtype), (lengths / (total or 1.0)) ** 2

    def _place_linear(self, X: Matrix, workers: Workers) -> np.ndarray:
        assert self._linear is not None
        check_finite(X, "X", workers)
        return rounded(project(X, *self._linear, workers), X.dtype)

    def _eigenvalues(self, dtype: Any) -> np.ndarray:
        # They are squares, so they stay float64 where float32 cannot hold them.
        with np.errstate(over="ignore"):
            values = self._values * self._unit
        return values.astype(dtype if 1e-30 < self._unit < 1e25 else np.float64)

    def _place(self, rows: Rows, dtype: Any, workers: Workers) -> np.ndarray:
        gains = np.zeros(len(self._values))
        np.divide(self._unit**0.5, np.sqrt(self._values), out=gains, where=self._values > 0)
        with np.errstate(over="ignore", invalid="ignore"):
            products = rows.times(self._vectors / self._unit, workers)
            return rounded((products - self._means) * gains, dtype)
