"""What estimators that search their training rows share."""

from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp

from fastdr.kernels.graph import Graph
from fastdr.kernels.metrics import parse_metric
from fastdr.kernels.neighbors.norm_search import search_in
from fastdr.kernels.neighbors.pieces import own_graph
from fastdr.kernels.neighbors.search import Search
from fastdr.kernels.repair import least_sound_graph, pieces_of
from fastdr.runtime.arrays import Matrix
from fastdr.runtime.checks import check_choice, check_int, check_real
from fastdr.runtime.estimator import Estimator, private_copy
from fastdr.runtime.threads import Workers

SEARCH_ALGORITHMS = ("auto", "brute", "kd_tree", "ball_tree")


class Searching(Estimator):
    """An estimator that keeps its rows and metric, from which its search can be rebuilt."""

    _derived: tuple[str, ...] = ("_search",)
    metric: Any
    p: float
    metric_params: dict[str, Any] | None

    def _fit_search(self, X: Matrix, given: Any, workers: Workers, keep_distances: bool) -> Search:
        metric = parse_metric(self.metric, self.metric_params, self.p)
        search = search_in(X if metric.precomputed else private_copy(X, given), metric, workers)
        self._metric = search.metric.name, search.metric.params
        if metric.precomputed and not keep_distances:
            self._rows = sp.csr_array(X.shape, dtype=X.dtype)  # queries bring their own distances
        else:
            self._rows, self._search = search.X, search
        return search

    @cached_property
    def _search(self) -> Search:
        return search_in(self._rows, parse_metric(*self._metric), Workers(1))


class GraphEmbedding(Searching):
    """An embedding of the graph that `n_neighbors` or `radius` defines."""

    n_neighbors: int | str | None
    radius: float | None
    disconnected: str
    neighbors_algorithm: str

    def _check_neighborhood(self) -> None:
        check_choice("disconnected", self.disconnected, ("connect", "raise"))
        check_choice("neighbors_algorithm", self.neighbors_algorithm, SEARCH_ALGORITHMS)
        if self.radius is not None and self.n_neighbors is not None:
            raise ValueError(
                "Both n_neighbors and radius are provided. For the radius, pass n_neighbors=None."
            )
        if self.radius is not None:
            check_real("radius", self.radius, finite=False)
        elif self.n_neighbors is None:
            raise ValueError("n_neighbors and radius are both None; give one of them.")
        elif isinstance(self.n_neighbors, str):
            check_choice("n_neighbors", self.n_neighbors, ("auto",))
        else:
            check_int("n_neighbors", self.n_neighbors)

    def _is_sound(self, graph: Graph) -> bool:
        return pieces_of(graph)[0] == 1

    def _fit_graph(self, search: Search, workers: Workers, least: int = 5) -> Graph:
        self._radius, self.n_neighbors_ = self.radius, None
        if self.radius is not None:
            return own_graph(search, float(self.radius), workers)
        if isinstance(self.n_neighbors, str):
            graph = least_sound_graph(search, workers, self._is_sound, least)
        else:
            assert self.n_neighbors is not None
            graph = own_graph(search, int(self.n_neighbors), workers)
        self.n_neighbors_ = int(graph.start[1])
        return graph

    def _links_from(self, X: Matrix, workers: Workers) -> Graph:
        # Edges from new rows to training rows, nearest first. Every row has at least one.
        if self.n_neighbors_ is not None:
            return Graph.from_table(*self._search.nearest(X, self.n_neighbors_, workers))
        assert self._radius is not None
        links = self._search.within(X, self._radius, workers)
        if len(lonely := np.flatnonzero(np.diff(links.start) == 0)):
            if self._search.metric.precomputed and sp.issparse(X) and not np.diff(X.indptr).all():
                raise ValueError(f"Row {np.argmin(np.diff(X.indptr))} of X stores no distance.")
            distances, indices = self._search.nearest(X[lonely], 1, workers)
            links = links.plus(lonely, indices[:, 0], distances[:, 0])
        return links
