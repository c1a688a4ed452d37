"""Classical multidimensional scaling (Torgerson, 1952; Gower, 1966)."""

from functools import cached_property, partial
from typing import Any, Self

import numpy as np
import scipy.linalg

from fastdr.kernels.dissimilarities import (
    check_dissimilarities,
    distance_matrix,
    fitted_metric,
    refuse_sparse,
)
from fastdr.kernels.metrics import Metric, Norm, parse_metric
from fastdr.kernels.pairwise.distances import distance_tiles
from fastdr.linalg.eigen import dense_matrix, top_eigenpairs
from fastdr.linalg.rows import ComputedRows, Rows, StoredRows, SymmetricRows
from fastdr.manifold.landmarks import measure_in, measure_similar, spread_rows
from fastdr.manifold.spectral import SpectralEmbedding
from fastdr.runtime.arrays import Matrix, check_distances, check_finite, check_symmetric, squares_in
from fastdr.runtime.checks import check_int
from fastdr.runtime.estimator import fits, private_copy
from fastdr.runtime.threads import Workers


class ClassicalMDS(SpectralEmbedding, public=True):
    """Embed points so that their inner products best match those that the distances imply.

    Also known as principal coordinates analysis. On Euclidean features it is PCA, and no n x n
    matrix is built.

    Parameters
    ----------
    n_components : int, default=2
        The number of axes.
    metric : str or callable, default="euclidean"
        As in `pairwise_distances`. With "precomputed", X is a distance matrix; with "similarity",
        a matrix s that implies the squared distances s[i, i] + s[j, j] - 2 s[i, j].
    metric_params : dict, optional
        The metric's parameters.
    n_jobs : int, optional
        The number of threads. By default, all usable cores.
    n_landmarks : int, optional
        Approximate: find the axes of only so many rows, spread over the data, and place all rows
        as `transform` does. The eigenvalues are then those of the landmarks.
    max_memory : int or str, optional
        The most bytes, or text such as "2GB", for the n x n matrix. A larger one is recomputed on
        each pass, with the same answer. By default, half of what the process can still use.
    verbose : bool, optional
        Whether to show progress. By default it shows on a terminal or notebook after two seconds.

    Attributes
    ----------
    embedding_ : ndarray of shape (n_samples, n_components)
        The training rows' coordinates. An axis without a positive eigenvalue is zero.
    eigenvalues_ : ndarray of shape (n_components,)
        Each axis's sum of squares.
    dissimilarity_matrix_ : ndarray of shape (n_samples, n_samples)
        The distances, computed when first read. A precomputed matrix is not copied.
    negative_share_ : float
        The negative eigenvalues' share of the sum of all magnitudes: 0 for Euclidean distances.
        Computed when first read, at a cost of order n_samples**3.
    landmarks_ : ndarray of int, or None
        The rows that served as landmarks.
    n_features_in_ : int
        The number of columns seen in `fit`.
    feature_names_in_ : ndarray of str
        Their names, if X had any.

    Examples
    --------
    >>> from fastdr import ClassicalMDS
    >>> ClassicalMDS(1, metric="precomputed").fit_transform([[0, 1, 5], [1, 0, 4], [5, 4, 0]])
    array([[-2.],
           [-1.],
           [ 3.]])
    """

    _derived = ("dissimilarity_matrix_", "negative_share_")

    def __init__(
        self,
        n_components: int = 2,
        *,
        metric: Any = "euclidean",
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        n_landmarks: int | None = None,
        max_memory: int | str | None = None,
        verbose: bool | None = None,
    ) -> None:
        self.n_components = n_components
        self.metric = metric
        self.metric_params = metric_params
        self.n_jobs = n_jobs
        self.n_landmarks = n_landmarks
        self.max_memory = max_memory
        self.verbose = verbose

    @fits
    def fit(self, X: Any, y: Any = None) -> Self:
        """Embed the rows of X.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The rows, or their dense square matrix of distances or similarities.
        y : None
            Ignored.

        Returns
        -------
        self
        """
        k = check_int("n_components", self.n_components)
        self._similar = isinstance(self.metric, str) and self.metric == "similarity"
        metric = parse_metric("precomputed" if self._similar else self.metric, self.metric_params)
        rows, workers = self._read(X, first=True), self._workers()
        metric = fitted_metric(metric, rows)
        self._metric = metric.name, metric.params
        self._rows = rows if metric.precomputed else private_copy(rows, X)

        count, budget = self._plan(rows.shape[0], k, rows.dtype)
        self.landmarks_: np.ndarray | None = None
        if metric.norm == Norm.EUCLIDEAN:
            self.embedding_, _ = self._keep_linear_axes(rows, k, workers)
        else:
            matrix, largest = self._matrix(rows, metric, count, budget, workers)
            self.embedding_ = self._keep_axes(
                top_eigenpairs(matrix, k, largest, workers), rows.dtype
            )
            if self.landmarks_ is not None:
                self.embedding_ = self._place(self._new_rows(rows, workers), rows.dtype, workers)
        self.eigenvalues_ = squares_in(self._lengths, rows.dtype)
        return self

    def _matrix(
        self, X: Matrix, metric: Metric, count: int | None, budget: float | None, workers: Workers
    ) -> tuple[Rows, float]:
        # The square matrix to embed, among all rows or the landmarks, and about its largest entry.
        if self._similar:
            refuse_sparse(X)
            least, greatest = check_finite(X, "X", workers)
            check_symmetric(X, "X", largest := max(-least, greatest), workers)
        elif metric.precomputed:
            largest = distance_matrix(X, metric, X.dtype, workers)[1]
        if count is not None:
            measure = measure_similar(X) if self._similar else measure_in(X, metric, workers)
            chosen = self.landmarks_ = spread_rows(measure, X.shape[0], count, workers)
            X = X[np.ix_(chosen, chosen)] if metric.precomputed else X[chosen]
        if metric.precomputed:
            return SymmetricRows(X, not self._similar), largest
        rows = self._square(partial(distance_tiles, metric), X, X.dtype, True, budget, workers)
        if metric.norm is None:  # it may be no distance; without the matrix, a corner tells
            corner = rows.block(0, X.shape[0] if budget is None else min(X.shape[0], 32))
            check_dissimilarities(
                np.ascontiguousarray(corner[:, : len(corner)]), "distances", workers
            )
        return rows, float(rows.block(0, 1).max())

    def fit_transform(self, X: Any, y: Any = None) -> np.ndarray:
        """Fit as in `fit`, and return the embedding.

        Returns
        -------
        ndarray of shape (n_samples, n_components)
        """
        return self.fit(X).embedding_.copy()

    def transform(self, X: Any) -> np.ndarray:
        """Place new points against the fitted axes (Gower, 1968).

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_queries, n_features)
            The rows, or their distances or similarities to the training rows.

        Returns
        -------
        ndarray of shape (n_queries, n_components)
        """
        X, workers = self._read(X, first=False), self._workers()
        if self._linear is not None:
            return self._place_linear(X, workers)
        if self._fitted_metric().precomputed:
            refuse_sparse(X)
            (check_finite if self._similar else check_distances)(X, "X", workers)
        return self._place(self._new_rows(X, workers), X.dtype, workers)

    def _new_rows(self, X: Matrix, workers: Workers) -> Rows:
        chosen = slice(None) if self.landmarks_ is None else self.landmarks_
        if (metric := self._fitted_metric()).precomputed:
            return StoredRows(np.ascontiguousarray(X[:, chosen]), not self._similar)
        dtype = np.result_type(X.dtype, self._rows.dtype)
        return ComputedRows(
            partial(distance_tiles, metric), X, self._rows[chosen], dtype, True, workers
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = not tags.input_tags.pairwise
        return tags

    def _fitted_metric(self) -> Metric:
        return parse_metric(*self._metric)

    @cached_property
    def dissimilarity_matrix_(self) -> np.ndarray:
        """The distances among the training rows."""
        self._check_fitted()
        rows, workers = self._rows, self._workers()
        if self._similar:
            return np.sqrt(np.maximum(np.add.outer(rows.diagonal(), rows.diagonal()) - 2 * rows, 0))
        return distance_matrix(rows, self._fitted_metric(), rows.dtype, workers)[0]

    @cached_property
    def negative_share_(self) -> float:
        """The negative eigenvalues' share of the sum of all magnitudes."""
        self._check_fitted()
        if self._linear is not None:
            return 0.0
        matrix = self._rows if self._similar else self.dissimilarity_matrix_
        centred = dense_matrix(StoredRows(matrix, not self._similar), self._unit)[0]
        values = scipy.linalg.eigvalsh(centred.T, overwrite_a=True, check_finite=False)
        values[np.abs(values) <= self._noise] = 0
        return float(np.maximum(-values, 0).sum() / (np.abs(values).sum() or 1.0))
