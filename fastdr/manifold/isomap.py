"""Isomap (Tenenbaum, de Silva and Langford, 2000)."""

from typing import Any, Self

import numpy as np

from fastdr.kernels.paths.solve import solve_paths
from fastdr.kernels.repair import joining_links
from fastdr.linalg.eigen import top_eigenpairs
from fastdr.linalg.misfit import residual_variances, strain
from fastdr.linalg.rows import ExtendedGeodesics, StoredRows, locality
from fastdr.manifold.neighborhoods import GraphEmbedding
from fastdr.manifold.spectral import SpectralEmbedding, check_iteration
from fastdr.runtime.arrays import squares_in
from fastdr.runtime.checks import check_choice, check_int
from fastdr.runtime.estimator import fits
from fastdr.runtime.memory import square_matrix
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
    verbose : bool, optional
        Whether to show progress. By default it shows on a terminal or notebook after two seconds.

    Attributes
    ----------
    embedding_ : ndarray of shape (n_samples, n_components)
        The training rows' coordinates. An axis without a positive eigenvalue is zero.
    dist_matrix_ : ndarray of shape (n_samples, n_samples)
        The geodesic distances.
    eigenvalues_ : ndarray of shape (n_components,)
        Each axis's sum of squares.
    n_neighbors_ : int or None
        The number of neighbours used; None with `radius`.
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
        workers = Workers(self.n_jobs, self.verbose)
        rows = self._read(X, first=True, least_rows=2)
        everyone = np.arange(rows.shape[0], dtype=np.int32)
        self.dist_matrix_ = square_matrix(len(everyone), rows.dtype, "Isomap")

        search = self._fit_search(rows, X, workers, keep_distances=False)
        graph = self._fit_graph(search, workers)
        if links := joining_links(graph, search, self.disconnected, workers):
            graph = graph.plus(*links)
        solve_paths(graph, False, "auto", everyone, self.dist_matrix_, workers)
        # No geodesic is over twice as long as the longest from any one row.
        longest = float(self.dist_matrix_[0].max())
        if not 2 * longest < float(np.finfo(rows.dtype).max):
            raise ValueError(f"The geodesics overflow {rows.dtype}. Rescale the data.")
        spectrum = top_eigenpairs(self._geodesics(), k, longest, workers, max_iter=max_iter)

        self.embedding_ = self._keep_axes(spectrum, rows.dtype)
        self.eigenvalues_ = squares_in(self._lengths, rows.dtype)
        self._locality = locality(graph)
        return self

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
        X, workers = self._read(X, first=False), Workers(self.n_jobs, self.verbose)
        rows = ExtendedGeodesics(self.dist_matrix_, self._links_from(X, workers), self._locality)
        return self._place(rows, X.dtype, workers)

    def reconstruction_error(self) -> float:
        """Measure the misfit between the geodesics and the embedding.

        Returns
        -------
        float
            The Frobenius norm of K(geodesics) - K(embedded distances) over n_samples, where
            K(D) is -D**2 / 2 with its rows and columns centred.
        """
        self._check_fitted()
        points = self._vectors.T * self._lengths
        workers = Workers(self.n_jobs, self.verbose)
        return strain(self._geodesics(), self._unit, points, workers) / len(points)

    def residual_variance(self) -> np.ndarray:
        """Measure the share of the geodesics' variance that the first axes leave unexplained.

        Returns
        -------
        ndarray of shape (n_components,)
            Entry i is 1 - r**2, for the correlation r between the geodesics and the distances
            in the first i + 1 axes. It stops falling at the data's intrinsic dimension.
        """
        self._check_fitted()
        workers = Workers(self.n_jobs, self.verbose)
        return residual_variances(self._geodesics(), self._unit, self.embedding_, workers)

    def _geodesics(self) -> StoredRows:
        return StoredRows(self.dist_matrix_, distances=True)
