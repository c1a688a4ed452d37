"""Isomap (Tenenbaum, de Silva and Langford, 2000)."""

from functools import cached_property
from typing import Any, Self

import numpy as np
import scipy.sparse as sp

from fastdr.kernels.graph import Graph
from fastdr.kernels.neighbors.search import Search
from fastdr.kernels.paths.geodesics import Geodesics
from fastdr.kernels.paths.solve import solve_paths
from fastdr.kernels.repair import joining_links
from fastdr.linalg.eigen import top_eigenpairs
from fastdr.linalg.geodesic_rows import (
    ExtendedGeodesics,
    GeodesicRows,
    landmark_geodesics,
    locality,
)
from fastdr.linalg.misfit import residual_variances, strain
from fastdr.linalg.rows import Rows, StoredRows, SymmetricRows
from fastdr.manifold.landmarks import measure_in, spread_rows
from fastdr.manifold.neighborhoods import GraphEmbedding
from fastdr.manifold.spectral import SpectralEmbedding, check_iteration
from fastdr.runtime.arrays import squares_in
from fastdr.runtime.checks import check_choice, check_int
from fastdr.runtime.estimator import fits
from fastdr.runtime.memory import require, square_matrix
from fastdr.runtime.threads import Workers


class Isomap(GraphEmbedding, SpectralEmbedding, public=True):
    """Embed rows so that straight lines match shortest paths through their neighbour graph.

    Parameters
    ----------
    n_neighbors : int, "auto" or None, default=5
        The neighbours of each row. "auto" is the least number from 5 up that connects the graph.
    radius : float, optional
        Link rows within this distance instead. Needs `n_neighbors=None`.
    n_components : int, default=2
        The number of axes.
    eigen_solver, tol, path_method, neighbors_algorithm
        Accepted as in scikit-learn. The answer is always exact, by the fastest route.
    max_iter : int, optional
        The most passes of the eigensolver. By default it runs until it converges.
    n_jobs : int, optional
        The number of threads. By default, all usable cores.
    metric : str or callable, default="minkowski"
        As in `pairwise_distances`. With "precomputed", X is a dense or sparse distance matrix.
    p : float, default=2
        The order of the "minkowski" metric.
    metric_params : dict, optional
        The metric's other parameters.
    disconnected : {"connect", "raise"}, default="connect"
        What to do with a graph in pieces: join them by their shortest links and warn, or refuse.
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
    dist_matrix_ : ndarray of shape (n_samples, n_samples)
        The geodesic distances. If `fit` did not store them, they are computed when first read.
    eigenvalues_ : ndarray of shape (n_components,)
        Each axis's sum of squares.
    n_neighbors_ : int or None
        The number of neighbours used; None with `radius`.
    landmarks_ : ndarray of int, or None
        The rows that served as landmarks.
    n_features_in_ : int
        The number of columns seen in `fit`.
    feature_names_in_ : ndarray of str
        Their names, if X had any.

    Examples
    --------
    >>> import numpy as np
    >>> from fastdr import Isomap
    >>> angle = np.linspace(0, 3, 301)
    >>> arc = np.column_stack([np.cos(angle), np.sin(angle)])
    >>> line = Isomap(n_components=1).fit_transform(arc)
    >>> print(np.ptp(line).round(3))
    3.0
    """

    def __init__(
        self,
        *,
        n_neighbors: int | str | None = 5,
        radius: float | None = None,
        n_components: int = 2,
        eigen_solver: str = "auto",
        tol: float = 0,
        max_iter: int | None = None,
        path_method: str = "auto",
        neighbors_algorithm: str = "auto",
        n_jobs: int | None = None,
        metric: Any = "minkowski",
        p: float = 2,
        metric_params: dict[str, Any] | None = None,
        disconnected: str = "connect",
        n_landmarks: int | None = None,
        max_memory: int | str | None = None,
        verbose: bool | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.radius = radius
        self.n_components = n_components
        self.eigen_solver = eigen_solver
        self.tol = tol
        self.max_iter = max_iter
        self.path_method = path_method
        self.neighbors_algorithm = neighbors_algorithm
        self.n_jobs = n_jobs
        self.metric = metric
        self.p = p
        self.metric_params = metric_params
        self.disconnected = disconnected
        self.n_landmarks = n_landmarks
        self.max_memory = max_memory
        self.verbose = verbose

    @fits
    def fit(self, X: Any, y: Any = None) -> Self:
        """Embed the rows of X.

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
        self._check_neighborhood()
        check_choice("eigen_solver", self.eigen_solver, ("auto", "arpack", "dense"))
        check_choice("path_method", self.path_method, ("auto", "FW", "D"))
        k = check_int("n_components", self.n_components)
        max_iter = check_iteration(self.tol, self.max_iter)
        workers = self._workers()
        rows = self._read(X, first=True, least_rows=2)
        n, dtype = rows.shape[0], rows.dtype
        self._dtype = dtype
        count, self._budget = self._plan(n, k, dtype)
        table = None
        if count is not None:
            require(
                n * count * dtype.itemsize, f"The geodesics of {count:,} landmarks", "Use fewer."
            )
            table = np.empty((n, count), dtype)

        search = self._fit_search(rows, X, workers, keep_distances=False)
        graph = self._fit_graph(search, workers)
        if links := joining_links(graph, search, self.disconnected, workers):
            graph = graph.plus(*links)
        graph = graph.simplified(backward=True)
        self._graph, self._place_of, self._table = tuple(graph), locality(graph), table
        self.landmarks_ = None if count is None else self._choose_landmarks(search, count, workers)
        if table is not None:
            landmark_geodesics(self._local_graph(), self._place_of[self.landmarks_], table, workers)
        elif self._budget is None:
            self.dist_matrix_ = self._all_geodesics(dtype, workers)

        geodesics, order = self._geodesics(workers)
        # No geodesic is over twice as long as the longest from any one row.
        longest = float(geodesics.block(0, 1).max())
        if not 2 * longest < float(np.finfo(dtype).max):
            raise ValueError(f"The geodesics overflow {dtype}. Rescale the data.")
        spectrum = top_eigenpairs(geodesics, k, longest, workers, max_iter=max_iter)
        self.embedding_ = self._keep_axes(spectrum.signed(order), dtype)[order]
        if table is not None:
            self.embedding_ = self._place(StoredRows(table, True), dtype, workers)[self._place_of]
        self.eigenvalues_ = squares_in(self._lengths, dtype)
        return self

    def _choose_landmarks(self, search: Search, count: int, workers: Workers) -> np.ndarray:
        if not (search.metric.precomputed and sp.issparse(search.X)):
            return spread_rows(
                measure_in(search.X, search.metric, workers), search.n, count, workers
            )
        paths, row = Geodesics(Graph(*self._graph), False, 1, 1), np.empty((1, search.n))

        def along_the_graph(i: int) -> np.ndarray:
            paths.fill(np.array([i], np.int32), row, workers)
            return row[0]

        return spread_rows(along_the_graph, search.n, count, workers)

    def _is_consistent(self) -> bool:
        n, table = self._rows.shape[0], vars(self).get("dist_matrix_", self._table)
        return (
            Graph(*self._graph).is_well_formed(n)
            and np.array_equal(np.sort(self._place_of), np.arange(n))
            and all(part is None or len(part) == n for part in (table, self._table))
        )

    def _local_graph(self) -> Graph:
        return Graph(*self._graph).renumbered(self._place_of)

    def _all_geodesics(self, dtype: Any, workers: Workers) -> np.ndarray:
        out = square_matrix(n := len(self._place_of), dtype, "dist_matrix_")
        solve_paths(Graph(*self._graph), False, "auto", np.arange(n, dtype=np.int32), out, workers)
        return out

    @cached_property
    def dist_matrix_(self) -> np.ndarray:
        """The geodesic distances."""
        self._check_fitted()
        return self._all_geodesics(self._dtype, self._workers())

    def _geodesics(self, workers: Workers) -> tuple[Rows, Any]:
        # The square matrix that is embedded, and the index that puts its rows in the user's order.
        if self._table is not None:
            return StoredRows(self._table[self._place_of[self.landmarks_]], True), slice(None)
        if self._budget is None:
            return SymmetricRows(self.dist_matrix_, True), slice(None)
        rows = GeodesicRows(self._local_graph(), None, self._dtype, workers.threads)
        rows.budget = self._budget
        return rows, self._place_of

    def fit_transform(self, X: Any, y: Any = None) -> np.ndarray:
        """Fit as in `fit`, and return the embedding.

        Returns
        -------
        ndarray of shape (n_samples, n_components)
        """
        return self.fit(X).embedding_.copy()

    def transform(self, X: Any) -> np.ndarray:
        """Place new rows by their geodesics, which pass through their nearest training rows.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_queries, n_features)
            The rows, or with `metric="precomputed"` their distances to the training rows. One
            with no neighbour within `radius` is linked to its nearest.

        Returns
        -------
        ndarray of shape (n_queries, n_components)
        """
        X, workers = self._read(X, first=False), self._workers()
        links = self._links_from(X, workers)
        local = links._replace(head=self._place_of[links.head])
        rows: Rows
        if self._table is not None:
            rows = ExtendedGeodesics(self._table, local, np.arange(len(self._table)))
        elif self._budget is None:
            rows = ExtendedGeodesics(self.dist_matrix_, links, self._place_of)
        else:
            rows = GeodesicRows(self._local_graph(), local, self._dtype, workers.threads)
        return self._place(rows, X.dtype, workers)

    def reconstruction_error(self) -> float:
        """Measure the misfit between the geodesics and the embedding.

        Returns
        -------
        float
            The Frobenius norm of K(geodesics) - K(embedded distances) over n_samples, where
            K(D) is -D**2 / 2 with its rows and columns centred. With landmarks, it covers them.
        """
        self._check_fitted()
        points, workers = self._vectors.T * self._lengths, self._workers()
        return strain(self._geodesics(workers)[0], self._unit, points, workers) / len(points)

    def residual_variance(self) -> np.ndarray:
        """Measure the share of the geodesics' variance that the first axes leave unexplained.

        Returns
        -------
        ndarray of shape (n_components,)
            Entry i is 1 - r**2, for the correlation r between the geodesics and the distances
            in the first i + 1 axes. It stops falling at the data's intrinsic dimension. With
            landmarks, it covers the pairs among them.
        """
        self._check_fitted()
        points, workers = self._vectors.T * self._lengths, self._workers()
        return residual_variances(self._geodesics(workers)[0], self._unit**0.5, points, workers)
