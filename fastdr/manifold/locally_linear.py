"""Locally linear embedding (Roweis and Saul, 2000) and its variants."""

from typing import Any, Self

import numpy as np

from fastdr.kernels import repair
from fastdr.kernels.graph import Graph
from fastdr.kernels.metrics import parse_metric, unit_rows
from fastdr.kernels.patches import Patches, patch_scale
from fastdr.linalg.null_space import lowest_eigenvectors, lowest_singular_vectors
from fastdr.manifold import local_blocks
from fastdr.manifold.neighborhoods import GraphEmbedding
from fastdr.manifold.spectral import check_iteration
from fastdr.runtime.checks import check_choice, check_int, check_real
from fastdr.runtime.estimator import fits, private_copy
from fastdr.runtime.threads import Workers

_METHODS = ("standard", "modified", "hessian", "ltsa")


class LocallyLinearEmbedding(GraphEmbedding, public=True):
    """Embed rows so that each keeps its linear relations with its neighbours.

    Parameters
    ----------
    n_neighbors : int, "auto" or None, default=5
        The neighbours of each row. "auto" is the least number from 5 up that suits the method and
        gives a graph that needs no repair.
    radius : float, optional
        Use the rows within this distance instead. Needs `n_neighbors=None`.
    n_components : int, default=2
        The number of axes.
    reg : float, default=1e-3
        Each local Gram matrix gains this share of its trace on the diagonal, in the standard
        method and in `transform`.
    method : {"standard", "modified", "hessian", "ltsa"}, default="standard"
        With d axes, "modified" needs d neighbours, "ltsa" d + 2, and "hessian" 1 + d (d + 3) / 2.
    max_iter : int, default=100
        The most passes of the eigensolver.
    eigen_solver, tol, hessian_tol, modified_tol, neighbors_algorithm, random_state
        Accepted as in scikit-learn. The answer is always exact and repeatable.
    metric : str or callable, default="minkowski"
        How neighbours are chosen, as in `pairwise_distances`. The local fits are Euclidean; for
        "cosine" and "correlation", on the rows scaled to unit length. With "precomputed", X is a
        dense distance matrix, and they follow from the law of cosines.
    p : float, default=2
        The order of the "minkowski" metric.
    metric_params : dict, optional
        The metric's other parameters.
    disconnected : {"connect", "raise"}, default="connect"
        What to do with a graph in pieces, with groups that no edge leaves, or with rows that have
        too few neighbours within `radius` (unless most do): repair it and warn, or refuse.
    n_jobs : int, optional
        The number of threads. By default, all usable cores.
    verbose : bool, optional
        Whether to show progress. By default it shows on a terminal or notebook after two seconds.

    Attributes
    ----------
    embedding_ : ndarray of shape (n_samples, n_components)
        The training rows' coordinates, in columns of unit length. A repeated row takes those of
        its first copy.
    reconstruction_error_ : float
        The cost that the method minimises: the sum of the axes' eigenvalues.
    n_neighbors_ : int or None
        The number of neighbours used; None with `radius`.
    n_features_in_ : int
        The number of columns seen in `fit`.
    feature_names_in_ : ndarray of str
        Their names, if X had any.

    Examples
    --------
    >>> import numpy as np
    >>> from fastdr import LocallyLinearEmbedding
    >>> angle = np.linspace(0, 4, 300)
    >>> arc = np.column_stack([np.cos(angle), np.sin(angle)])
    >>> line = LocallyLinearEmbedding(n_components=1, method="ltsa").fit_transform(arc)
    >>> print(abs(np.corrcoef(line[:, 0], angle)[0, 1]).round(3))
    1.0
    """

    _takes_sparse = False

    def __init__(
        self,
        *,
        n_neighbors: int | str | None = 5,
        radius: float | None = None,
        n_components: int = 2,
        reg: float = 1e-3,
        eigen_solver: str = "auto",
        tol: float = 1e-6,
        max_iter: int = 100,
        method: str = "standard",
        hessian_tol: float = 1e-4,
        modified_tol: float = 1e-12,
        neighbors_algorithm: str = "auto",
        random_state: Any = None,
        metric: Any = "minkowski",
        p: float = 2,
        metric_params: dict[str, Any] | None = None,
        disconnected: str = "connect",
        n_jobs: int | None = None,
        verbose: bool | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.radius = radius
        self.n_components = n_components
        self.reg = reg
        self.eigen_solver = eigen_solver
        self.tol = tol
        self.max_iter = max_iter
        self.method = method
        self.hessian_tol = hessian_tol
        self.modified_tol = modified_tol
        self.neighbors_algorithm = neighbors_algorithm
        self.random_state = random_state
        self.metric = metric
        self.p = p
        self.metric_params = metric_params
        self.disconnected = disconnected
        self.n_jobs = n_jobs
        self.verbose = verbose

    @fits
    def fit(self, X: Any, y: Any = None) -> Self:
        """Embed the rows of X.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows, or with `metric="precomputed"` their square distance matrix.
        y : None
            Ignored.

        Returns
        -------
        self
        """
        self._check_neighborhood()
        check_choice("method", self.method, _METHODS)
        check_choice("eigen_solver", self.eigen_solver, ("auto", "arpack", "dense"))
        self._reg, max_iter = check_real("reg", self.reg), check_iteration(self.tol, self.max_iter)
        rows, workers = self._read(X, first=True, least_rows=2), self._workers()
        d = self._n_features_out = check_int("n_components", self.n_components)
        least = self._least_neighbors(d, *rows.shape)

        if self.metric == "precomputed":
            rows = private_copy(rows, X)
        search = self._fit_search(rows, X, workers, keep_distances=True)
        graph = self._fit_graph(search, workers, max(5, least))
        graph = repair.with_enough_edges(graph, least, search, self.disconnected, workers)
        first_copy = np.minimum(np.arange(graph.n), _matches(graph, graph.n))
        if not first_copy.any():
            raise ValueError("All rows of X are equal, so there is nothing to embed.")
        graph, core = repair.with_one_core(graph, search, self.disconnected, workers)
        if self.method in ("ltsa", "hessian"):
            graph = repair.with_centres_where_needed(graph)

        self._points = self._features(search.X, workers)
        self._scale = patch_scale(self._points, workers)
        patches = self._patches(graph, self._points)
        if self.method == "standard":
            weights = patches.barycenters(self._reg, workers)
            axes, error = lowest_singular_vectors(weights, core, d, max_iter, workers)
        else:
            blocks = getattr(local_blocks, self.method)(patches, d, workers)
            matrix, diagonal = blocks.summed(workers)
            axes, error = lowest_eigenvectors(matrix, diagonal, d, max_iter, workers)
        self.embedding_, self.reconstruction_error_ = axes[first_copy].astype(rows.dtype), error
        return self

    def fit_transform(self, X: Any, y: Any = None) -> np.ndarray:
        """Fit as in `fit`, and return the embedding.

        Returns
        -------
        ndarray of shape (n_samples, n_components)
        """
        return self.fit(X).embedding_.copy()

    def transform(self, X: Any) -> np.ndarray:
        """Place new rows by the weights that rebuild them from their nearest training rows.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_features)
            The rows, or with `metric="precomputed"` their distances to the training rows. One that
            matches a training row takes its coordinates; one with no neighbour within `radius`
            takes those of its nearest.

        Returns
        -------
        ndarray of shape (n_queries, n_components)
        """
        X, workers = self._read(X, first=False), self._workers()
        links, n = self._links_from(X, workers), len(self.embedding_)
        weights = self._patches(links, self._features(X, workers)).barycenters(self._reg, workers)
        placed, match = weights.to_csr(n) @ self.embedding_, _matches(links, n)
        placed[match < n] = self.embedding_[match[match < n]]
        return placed.astype(X.dtype, copy=False)

    def _least_neighbors(self, d: int, n: int, columns: int) -> int:
        if d > min(columns, n - 1):
            raise ValueError(
                f"n_components={d} is too many: the output dimension must be less than or equal "
                f"to the input dimension, n_features={columns}, and less than n_samples={n}."
            )
        least = {"standard": 1, "modified": d, "ltsa": d + 2, "hessian": 1 + d * (d + 3) // 2}
        given = self.n_neighbors if isinstance(self.n_neighbors, int | np.integer) else n - 1
        if given < least[self.method]:
            raise ValueError(
                f"method={self.method!r} with n_components={d} needs n_neighbors of at least "
                f"{least[self.method]}, but has {given}."
            )
        return least[self.method]

    def _is_consistent(self) -> bool:
        (n, d), angular = self._rows.shape, parse_metric(*self._metric).angular
        return self._points.shape == (n, d + angular) and len(self.embedding_) == n

    def _is_sound(self, graph: Graph) -> bool:
        return repair.closed_groups(graph)[0] == 1

    def _features(self, X: np.ndarray, workers: Workers) -> np.ndarray:
        metric = self._search.metric
        if not metric.angular:
            return X
        return unit_rows(X, np.float64, workers, centred=metric.name == "correlation")

    def _patches(self, graph: Graph, centres: np.ndarray) -> Patches:
        return Patches(graph, centres, self._points, self._search.metric.precomputed, self._scale)


def _matches(links: Graph, none: int) -> np.ndarray:
    # The first training row at distance zero from each row, or `none`.
    nearest = links.start[:-1]
    return np.where(links.weight[nearest] == 0, links.head[nearest], none)
