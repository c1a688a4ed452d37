"""Classical multidimensional scaling (Torgerson, 1952; Gower, 1966)."""

from functools import cached_property
from typing import Any, Self

import numpy as np
import scipy.linalg

from fastdr.kernels.dissimilarities import distance_matrix, fitted_metric, refuse_sparse
from fastdr.kernels.metrics import Metric, Norm, parse_metric
from fastdr.kernels.pairwise.distances import distance_tiles
from fastdr.linalg.eigen import dense_matrix, top_eigenpairs
from fastdr.linalg.rows import ComputedRows, Rows, StoredRows
from fastdr.manifold.spectral import SpectralEmbedding
from fastdr.runtime.arrays import check_distances, check_finite, check_symmetric, squares_in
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
        verbose: bool | None = None,
    ) -> None:
        self.n_components = n_components
        self.metric = metric
        self.metric_params = metric_params
        self.n_jobs = n_jobs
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
        rows, workers = self._read(X, first=True), Workers(self.n_jobs, self.verbose)
        metric = fitted_metric(metric, rows)
        self._metric = metric.name, metric.params
        self._rows = rows if metric.precomputed else private_copy(rows, X)

        if metric.norm == Norm.EUCLIDEAN:
            self.embedding_, _ = self._keep_linear_axes(rows, k, workers)
        else:
            if self._similar:
                refuse_sparse(rows)
                least, greatest = check_finite(rows, "X", workers)
                check_symmetric(rows, "X", largest := max(-least, greatest), workers)
                matrix = rows
            else:
                matrix, largest = distance_matrix(rows, metric, rows.dtype, workers)
            spectrum = top_eigenpairs(StoredRows(matrix, not self._similar), k, largest, workers)
            self.embedding_ = self._keep_axes(spectrum, rows.dtype)
        self.eigenvalues_ = squares_in(self._lengths, rows.dtype)
        return self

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
        X, workers = self._read(X, first=False), Workers(self.n_jobs, self.verbose)
        if self._linear is not None:
            return self._place_linear(X, workers)
        rows: Rows
        if (metric := self._fitted_metric()).precomputed:
            refuse_sparse(X)
            (check_finite if self._similar else check_distances)(X, "X", workers)
            rows = StoredRows(X, not self._similar)
        else:
            dtype = np.result_type(X.dtype, self._rows.dtype)
            rows = ComputedRows(distance_tiles(metric, X, self._rows, dtype, workers), True)
        return self._place(rows, X.dtype, workers)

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
        rows, workers = self._rows, Workers(self.n_jobs, self.verbose)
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
