"""What the linear methods share: their map, lazy results, and the Gaussian density."""

from typing import TYPE_CHECKING, Any

import numpy as np
import scipy.sparse as sp
from sklearn.exceptions import NotFittedError

from fastdr.kernels.metrics import densify
from fastdr.linalg.centred import project, shifted
from fastdr.runtime.arrays import Matrix, as_real, check_finite, rounded
from fastdr.runtime.blas import serial_blas
from fastdr.runtime.estimator import Estimator
from fastdr.runtime.threads import Workers


class LinearMap(Estimator):
    """An estimator whose `transform` is (X - mean) @ forward.T."""

    _fits_in_blocks = True
    _mean: np.ndarray
    _forward: np.ndarray

    def transform(self, X: Any) -> np.ndarray:
        """Project rows on the components.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_features)
            The rows.

        Returns
        -------
        ndarray of shape (n_queries, n_components)
        """
        X = self._read(X, first=False)
        return project(X, self._mean, self._forward, self._workers())


class InvertibleMap(LinearMap):
    """A linear map whose `inverse_transform` is Z @ backward + mean."""

    _backward: np.ndarray

    def inverse_transform(self, X: Any) -> np.ndarray:
        """Rebuild rows from their coordinates.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_components)
            Coordinates. One row may be given as a vector.

        Returns
        -------
        ndarray of shape (n_queries, n_features)
        """
        self._check_fitted()
        Z = as_real(densify(X), "X")
        if Z.ndim not in (1, 2) or Z.shape[-1] != len(self._backward):
            raise ValueError(f"X must have {len(self._backward)} columns, but has shape {Z.shape}.")
        check_finite(np.atleast_2d(Z), "X")
        # The mean rides along as one more component.
        left = np.column_stack([np.atleast_2d(Z), np.ones(Z.shape[:-1] or 1, Z.dtype)])
        right = rounded(np.vstack([self._backward, self._mean]), Z.dtype)
        rows = project(left, np.zeros(left.shape[1]), right.T, self._workers())
        return rows[0] if Z.ndim == 1 else rows


class Streaming(Estimator):
    """An estimator that merges batches, and solves for its results when one is first read."""

    _results: tuple[str, ...]
    _moments: Any  # as plain tuples, for pickles
    _dtype: np.dtype

    def _solve(self) -> None:
        """Set every name in `_results` from the moments."""

    def _forget_results(self) -> None:
        for name in (*self._results, *self._derived):
            self.__dict__.pop(name, None)

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            state = vars(self)
            if name in self._results and "_moments" in state and self._results[-1] not in state:
                try:
                    self._solve()
                except ValueError as error:  # as an AttributeError too, for `hasattr`
                    raise NotFittedError(str(error)) from None
                return getattr(self, name)
            return object.__getattribute__(self, name)


def gaussian_log_density(
    X: Matrix,
    mean: np.ndarray,
    scale: np.ndarray | float,
    axes: np.ndarray,
    variances: np.ndarray,
    workers: Workers,
) -> np.ndarray:
    """Return the log density of each row under a Gaussian model.

    In units of `scale`, it has the given variances along orthonormal axes, and 1 across them.
    """
    (n, d), out = X.shape, np.empty(X.shape[0])
    check_finite(X, "X", workers)
    log_det = np.log(variances).sum() + 2 * np.log(np.broadcast_to(scale, d)).sum()

    def measure(start: int, stop: int) -> None:
        rows = shifted(X[start:stop], mean)
        rows /= scale
        scores = rows @ axes.T
        out[start:stop] = np.square(scores) @ (1 / variances)
        if len(axes) < d:
            rows -= scores @ axes
            out[start:stop] += np.vecdot(rows, rows)

    with serial_blas():
        seconds = d * (2e-9 + 4e-11 * len(axes) + 1e-9 * sp.issparse(X))
        workers.split(measure, n, seconds, "scoring", most=max(48, 2**16 // d))
    return rounded(-(out + log_det + d * np.log(2 * np.pi)) / 2, X.dtype)
