"""Feature selection by correlation with the target."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
import scipy.sparse as sp

from fastdr.kernels.metrics import densify
from fastdr.linalg.centred import column_summary, shifted
from fastdr.linalg.moments import moments_of
from fastdr.runtime.arrays import Matrix, as_real
from fastdr.runtime.blas import serial_blas
from fastdr.runtime.checks import check_choice, check_real
from fastdr.runtime.estimator import fits
from fastdr.runtime.targets import as_target
from fastdr.runtime.threads import Workers
from fastdr.selection.base import Selector, count_to_select


def _times_sparse(vectors: Any, rows: Matrix) -> np.ndarray:
    # A few dense vectors are faster than a product of two sparse matrices.
    return densify((densify(vectors) if vectors.shape[0] <= 16 else vectors) @ rows)


class _Columns:
    """The columns of X, centred and scaled to unit length. Constant ones are zero."""

    def __init__(self, X: Matrix, workers: Workers) -> None:
        self.X, self.workers, self.frame = X, workers, column_summary(X, None, workers)
        self.scale = 1 / np.where(self.frame.squares > 0, np.sqrt(self.frame.squares), np.inf)

    def against(self, vectors: Any) -> np.ndarray:
        """Return vectors @ columns, for dense or CSC vectors."""
        (n, d), frame = self.X.shape, self.frame
        if sp.issparse(self.X):
            return (
                _times_sparse(vectors, frame.rows) - np.outer(vectors.sum(axis=1), frame.shift)
            ) * self.scale

        def multiply(start: int, stop: int) -> np.ndarray:
            total, step = np.zeros((vectors.shape[0], d)), max(16, 2**17 // d)
            for at in range(start, stop, step):
                rows = slice(at, min(at + step, stop))
                total += vectors[:, rows] @ shifted(self.X[rows], frame.mean, frame.unit)
            return total

        with serial_blas():
            parts = self.workers.split(multiply, n, 6e-10 * d, "correlating", 16 * vectors.shape[0])
        return np.sum(parts, axis=0) * self.scale

    def correlations(self, count: int) -> Callable[[int], np.ndarray]:
        """Return a function from a column to its correlations, to be called `count` times."""
        n, d = self.X.shape
        if d <= min(n, 50 * count, 8192):
            moments = moments_of(self.X, self.workers).in_unit(self.frame.unit)
            return lambda j: moments.matrix[j] * self.scale * self.scale[j]
        return lambda j: self.against(
            shifted(self.X[:, [j]], self.frame.mean[[j]], self.frame.unit).T * self.scale[j]
        )[0]


def _are_codes(y: np.ndarray) -> bool:
    # Whether numbers stand for classes: they are whole, and few.
    numbers = as_real(y, "y")
    return bool((np.rint(numbers) == numbers).all()) and len(np.unique(y)) <= max(10, len(y) / 5)


class CorrelationSelector(Selector, public=True):
    """Keep the columns that correlate most with the target, and least with those already kept.

    Parameters
    ----------
    n_features_to_select : int, float or "auto", default="auto"
        A number of columns, a share of them, or "auto" for half.
    redundancy : float, default=0.0
        Each step takes the column with the greatest score less this times its mean absolute
        correlation with those chosen. Constant columns come last.
    target : {"auto", "numeric", "classes"}, default="auto"
        What y holds. "auto" means classes for text, and for whole numbers with at most
        max(10, n_samples / 5) distinct values.
    n_jobs : int, optional
        The number of threads. By default, all usable cores.
    verbose : bool, optional
        Whether to show progress. By default it shows on a terminal or notebook after two seconds.

    Attributes
    ----------
    scores_ : ndarray of shape (n_features,)
        Each column's absolute correlation with a numeric target, or its correlation ratio with
        classes: the root of the share of its variance that lies between them.
    order_ : ndarray of int
        The chosen columns, in order of choice.
    support_ : ndarray of bool, of shape (n_features,)
        The same as a mask.
    n_features_to_select_, n_features_in_ : int
        The numbers of columns chosen, and seen in `fit`.
    feature_names_in_ : ndarray of str
        Their names, if X had any.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from fastdr import CorrelationSelector
    >>> CorrelationSelector(2).fit(*load_iris(return_X_y=True)).scores_.round(2)
    array([0.79, 0.63, 0.97, 0.96])
    """

    def __init__(
        self,
        n_features_to_select: int | float | str = "auto",
        redundancy: float = 0.0,
        *,
        target: str = "auto",
        n_jobs: int | None = None,
        verbose: bool | None = None,
    ) -> None:
        self.n_features_to_select = n_features_to_select
        self.redundancy = redundancy
        self.target = target
        self.n_jobs = n_jobs
        self.verbose = verbose

    @fits
    def fit(self, X: Any, y: Any) -> Self:
        """Score and choose the columns.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The rows.
        y : array-like of shape (n_samples,)
            Numbers or class labels.

        Returns
        -------
        self
        """
        check_choice("target", self.target, ("auto", "numeric", "classes"))
        penalty = check_real("redundancy", self.redundancy)
        workers = self._workers()
        X = self._read(X, first=True, least_rows=2)
        count = count_to_select(self.n_features_to_select, X.shape[1])
        columns = _Columns(X, workers)
        products = columns.against(self._target_basis(as_target(y, X.shape[0])))
        self.scores_ = np.minimum(np.linalg.norm(products, axis=0), 1)

        merit = np.where(columns.scale > 0, self.scores_, -2 - 2 * penalty)
        self.order_ = np.argsort(-merit.round(12), kind="stable")[:count]
        if penalty:
            overlap, correlations = np.zeros(len(merit)), columns.correlations(count)
            for step in workers.steps(range(1, count), "selecting"):
                merit[self.order_[step - 1]] = -np.inf
                overlap += np.abs(correlations(self.order_[step - 1]))
                self.order_[step] = np.argmax((merit - penalty * overlap / step).round(12))
        self.support_ = np.isin(np.arange(len(merit)), self.order_)
        self.n_features_to_select_ = count
        return self

    def _target_basis(self, y: np.ndarray) -> Any:
        # Orthonormal rows, on which a standardised column's projection has its score for a length.
        if (y == y[0]).all():
            raise ValueError("y is constant (1 class), so no column can correlate with it.")
        text = isinstance(y[0], str | bytes)
        if self.target == "classes" or (self.target == "auto" and (text or _are_codes(y))):
            values = np.unique(y)
            counts = np.bincount(labels := np.searchsorted(values, y))
            return sp.csc_array(((counts**-0.5)[labels], labels, np.arange(len(y) + 1)))
        centred = as_real(y, "y") - np.float64(as_real(y[:1], "y")[0])
        centred /= np.abs(centred).max()
        centred -= centred.mean()
        return centred[None] / np.linalg.norm(centred)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags
