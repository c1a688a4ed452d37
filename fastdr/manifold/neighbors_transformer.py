"""The neighbour search as a pipeline step."""

from typing import Any, Self

import numpy as np
import scipy.sparse as sp

from fastdr.kernels.graph import Graph
from fastdr.kernels.neighbors.api import MODES, graph_matrix, in_type
from fastdr.kernels.neighbors.blocks import Tables
from fastdr.manifold.neighborhoods import SEARCH_ALGORITHMS, Searching
from fastdr.runtime.checks import check_choice, check_int
from fastdr.runtime.estimator import fits


class KNeighborsTransformer(Searching, public=True):
    """Turn rows into the sparse graph of their exact nearest training rows.

    Put it before any of scikit-learn's estimators that take `metric="precomputed"`.

    Parameters
    ----------
    mode : {"distance", "connectivity"}, default="distance"
        Whether an edge holds its length or 1.
    n_neighbors : int, default=5
        The neighbours of each row. A training row is its own nearest, so "distance" mode finds
        one more.
    algorithm, leaf_size
        Accepted as in scikit-learn. The route is chosen by predicted cost.
    metric : str or callable, default="minkowski"
        As in `pairwise_distances`.
    p : float, default=2
        The order of the "minkowski" metric.
    metric_params : dict, optional
        The metric's other parameters.
    n_jobs : int, optional
        The number of threads. By default, all usable cores.
    verbose : bool, optional
        Whether to show progress. By default it shows on a terminal or notebook after two seconds.

    Attributes
    ----------
    effective_metric_ : str or callable
        The metric under its usual name.
    effective_metric_params_ : dict
        Its parameters.
    n_samples_fit_ : int
        The number of training rows.
    n_features_in_ : int
        The number of columns seen in `fit`.
    feature_names_in_ : ndarray of str
        Their names, if X had any.

    Examples
    --------
    >>> from fastdr import KNeighborsTransformer
    >>> KNeighborsTransformer(n_neighbors=1).fit([[0.0], [1.0], [9.0]]).transform([[3.0]]).toarray()
    array([[3., 2., 0.]])
    """

    def __init__(
        self,
        *,
        mode: str = "distance",
        n_neighbors: int = 5,
        algorithm: str = "auto",
        leaf_size: int = 30,
        metric: Any = "minkowski",
        p: float = 2,
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        verbose: bool | None = None,
    ) -> None:
        self.mode = mode
        self.n_neighbors = n_neighbors
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.metric = metric
        self.p = p
        self.metric_params = metric_params
        self.n_jobs = n_jobs
        self.verbose = verbose

    @fits
    def fit(self, X: Any, y: Any = None) -> Self:
        """Keep the rows to be searched.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The rows, or with `metric="precomputed"` their square distance matrix.
        y : None
            Ignored.

        Returns
        -------
        self
        """
        check_choice("mode", self.mode, MODES)
        check_choice("algorithm", self.algorithm, SEARCH_ALGORITHMS)
        check_int("leaf_size", self.leaf_size)
        if self.n_neighbors is not None:
            check_int("n_neighbors", self.n_neighbors)
        workers = self._workers()
        search = self._fit_search(self._read(X, first=True), X, workers, keep_distances=True)
        name, self.effective_metric_params_ = self._metric
        self.effective_metric_ = "manhattan" if name == "cityblock" != self.metric else name
        self.n_samples_fit_ = self._n_features_out = search.n
        return self

    def transform(self, X: Any) -> sp.csr_matrix:
        """Link rows to their nearest training rows.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_queries, n_features)
            The rows, or with `metric="precomputed"` their distances to the training rows.

        Returns
        -------
        csr_matrix of shape (n_queries, n_samples_fit_)
            Each row's entries are ordered by distance, then index.
        """
        return self.kneighbors_graph(X, self._count(), self.mode)

    def fit_transform(self, X: Any, y: Any = None) -> sp.csr_matrix:
        """Fit, and link the training rows as `transform` would."""
        search, workers = self.fit(X)._search, self._workers()
        graph = Graph.from_table(*search.nearest(search.X, self._count(), workers))
        return graph_matrix(graph, search.n, self.mode, search.X.dtype)

    def _count(self) -> int:
        return check_int("n_neighbors", self.n_neighbors) + (self.mode == "distance")

    def kneighbors(
        self, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True
    ) -> Any:
        """Find the nearest training rows.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_queries, n_features), optional
            By default the training rows, none of which is then its own neighbour.
        n_neighbors : int, optional
            By default, the constructor's.
        return_distance : bool, default=True
            Whether to return the distances before the indices.

        Returns
        -------
        distances, indices : ndarray of shape (n_queries, n_neighbors)
        """
        tables, dtype = self._nearest(X, n_neighbors)
        if not return_distance:
            return tables[1]
        return tables if dtype.itemsize == 8 else (in_type(tables[0], dtype), tables[1])

    def kneighbors_graph(
        self, X: Any = None, n_neighbors: int | None = None, mode: str = "connectivity"
    ) -> sp.csr_matrix:
        """Return the result of `kneighbors` as a graph, whose edges hold 1 or their lengths.

        Returns
        -------
        csr_matrix of shape (n_queries, n_samples_fit_)
        """
        tables, dtype = self._nearest(X, n_neighbors)
        return graph_matrix(Graph.from_table(*tables), self.n_samples_fit_, mode, dtype)

    def _no_rows(self, dtype: np.dtype) -> sp.csr_matrix:
        return sp.csr_matrix(super()._no_rows(dtype))

    def _nearest(self, X: Any, k: int | None) -> tuple[Tables, np.dtype]:
        state, k = vars(self), self.n_neighbors if k is None else k
        plain = type(X) is np.ndarray and type(k) is int and "feature_names_in_" not in state
        if plain and "_search" in state and (tables := self._search.nearest_to_one(X, k)):
            return tables, X.dtype
        self._check_fitted()
        queries = None if X is None else self._read(X, first=False)
        workers = self._workers()
        dtype = (self._rows if queries is None else queries).dtype
        return self._search.nearest(queries, k, workers), dtype
