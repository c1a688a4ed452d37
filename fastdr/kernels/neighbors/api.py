"""The public neighbour functions."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from fastdr.kernels.graph import Graph
from fastdr.kernels.metrics import parse_metric
from fastdr.kernels.neighbors.pieces import start_search
from fastdr.kernels.neighbors.search import Search
from fastdr.runtime.arrays import float_type
from fastdr.runtime.checks import check_choice, check_flag, check_real
from fastdr.runtime.threads import Workers

MODES = ("connectivity", "distance")


def in_type(distances: np.ndarray, dtype: Any) -> np.ndarray:
    """Round distances to the input's float type, unless they would overflow it."""
    if dtype == np.float32 and distances.max(initial=0) > np.finfo(np.float32).max:
        raise ValueError("The distances overflow float32. Rescale the data, or pass float64.")
    return distances.astype(dtype, copy=False)


def graph_matrix(graph: Graph, columns: int, mode: str, dtype: Any) -> sp.csr_matrix:
    """Return edges as users get them: with their lengths, or ones."""
    check_choice("mode", mode, MODES)
    values = in_type(graph.weight, dtype) if mode == "distance" else np.ones(len(graph.head), dtype)
    return graph._replace(weight=values).to_csr(columns, sp.csr_matrix)


def _start_graph(
    X: Any, mode: str, metric: Any, p: Any, params: Any, include_self: Any, workers: Workers
) -> tuple[Search, Any]:
    check_choice("mode", mode, MODES)
    if isinstance(include_self, str) and include_self == "auto":
        include_self = mode == "connectivity"
    include_self = check_flag("include_self", include_self)
    search, _ = start_search(X, None, parse_metric(metric, params, p), workers)
    return search, search.X if include_self else None


def kneighbors(
    X: Any,
    n_neighbors: int,
    *,
    queries: Any = None,
    metric: Any = "euclidean",
    p: float = 2,
    metric_params: dict[str, Any] | None = None,
    n_jobs: int | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Find the exact nearest rows of X.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n, d)
        The rows to search. With `metric="precomputed"`, their square distance matrix.
    n_neighbors : int
        How many to find for each query.
    queries : array-like or sparse matrix of shape (m, d), optional
        By default the rows of X, none of which is then its own neighbour. With
        `metric="precomputed"`, the distances from each query to the rows of X.
    metric : str or callable, default="euclidean"
        As in `pairwise_distances`.
    p : float, default=2
        The order of the "minkowski" metric.
    metric_params : dict, optional
        The metric's other parameters.
    n_jobs : int, optional
        The number of threads. By default, all usable cores.

    Returns
    -------
    distances : ndarray of shape (m, n_neighbors)
        Computed in float64, and rounded if the input is float32.
    indices : ndarray of shape (m, n_neighbors)
        Ordered by distance, then index.

    Examples
    --------
    >>> from fastdr import kneighbors
    >>> distances, indices = kneighbors([[0.0], [1.0], [2.0], [5.0]], 2)
    >>> indices.tolist()
    [[1, 2], [0, 2], [1, 0], [2, 1]]
    """
    workers = Workers(n_jobs)
    search, queries = start_search(X, queries, parse_metric(metric, metric_params, p), workers)
    dtype = float_type(search.X, search.X if queries is None else queries)
    distances, indices = search.nearest(queries, n_neighbors, workers)
    return in_type(distances, dtype), indices


def kneighbors_graph(
    X: Any,
    n_neighbors: int,
    *,
    mode: str = "connectivity",
    metric: Any = "minkowski",
    p: float = 2,
    metric_params: dict[str, Any] | None = None,
    include_self: bool | str = False,
    n_jobs: int | None = None,
) -> sp.csr_matrix:
    """Link each row of X to its exact nearest rows.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n, d)
        The rows. With `metric="precomputed"`, their square distance matrix.
    n_neighbors : int
        The number of edges from each row.
    mode : {"connectivity", "distance"}, default="connectivity"
        Whether an edge holds 1 or its length. Lengths of 0 are stored.
    metric, p, metric_params
        As in `kneighbors`; the default is Euclidean.
    include_self : bool or "auto", default=False
        Whether a row can be its own neighbour. "auto" allows it in connectivity mode.
    n_jobs : int, optional
        The number of threads. By default, all usable cores.

    Returns
    -------
    csr_matrix of shape (n, n)
        Each row's entries are ordered by distance, then index.

    Examples
    --------
    >>> from fastdr import kneighbors_graph
    >>> kneighbors_graph([[0.0], [3.0], [1.0]], 1, mode="distance").toarray()
    array([[0., 0., 1.],
           [0., 0., 2.],
           [1., 0., 0.]])
    """
    workers = Workers(n_jobs)
    search, queries = _start_graph(X, mode, metric, p, metric_params, include_self, workers)
    graph = Graph.from_table(*search.nearest(queries, n_neighbors, workers))
    return graph_matrix(graph, search.n, mode, search.X.dtype)


def radius_neighbors_graph(
    X: Any,
    radius: float,
    *,
    mode: str = "connectivity",
    metric: Any = "minkowski",
    p: float = 2,
    metric_params: dict[str, Any] | None = None,
    include_self: bool | str = False,
    n_jobs: int | None = None,
) -> sp.csr_matrix:
    """Link each row of X to every row within a radius.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n, d)
        The rows. With `metric="precomputed"`, their square distance matrix.
    radius : float
        The greatest length of an edge, which is itself included.
    mode, metric, p, metric_params, include_self, n_jobs
        As in `kneighbors_graph`.

    Returns
    -------
    csr_matrix of shape (n, n)
        Each row's entries are ordered by distance, then index.

    Examples
    --------
    >>> from fastdr import radius_neighbors_graph
    >>> radius_neighbors_graph([[0.0], [3.0], [1.0]], 2.0).toarray()
    array([[0., 0., 1.],
           [0., 0., 1.],
           [1., 1., 0.]])
    """
    workers, radius = Workers(n_jobs), check_real("radius", radius, finite=False)
    search, queries = _start_graph(X, mode, metric, p, metric_params, include_self, workers)
    return graph_matrix(search.within(queries, radius, workers), search.n, mode, search.X.dtype)
