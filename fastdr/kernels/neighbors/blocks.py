"""The route that works for anything: compute a few rows of distances, and pick from them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fastdr.kernels.graph import Graph
from fastdr.runtime import compiled
from fastdr.runtime.blas import serial_blas
from fastdr.runtime.threads import Workers

Tables = tuple[np.ndarray, np.ndarray]  # float64 distances and int64 indices, a row per query
_ROUNDING = 1e-8  # of a float64 distance matrix, with room to spare


def empty_tables(rows: int, k: int) -> Tables:
    """Allocate the result of a search."""
    return np.empty((rows, k)), np.empty((rows, k), np.int64)


def sort_edges(graph: Graph, workers: Workers, wanted: int = 2**31) -> Graph:
    """Bring each row's `wanted` nearest edges to its front, by distance, then index. In place."""

    def sort(start: int, stop: int) -> None:
        compiled.ranking.sort_rows(graph.start[start : stop + 1], graph.head, graph.weight, wanted)

    workers.split(sort, graph.n, 2e-8 * (1 + len(graph.head) / graph.n), "sorting")
    return graph


def first_edges(graph: Graph, k: int, workers: Workers) -> Tables:
    """Return the k nearest edges of each row, which has at least as many. Reorders the graph."""
    places = sort_edges(graph, workers, k).start[:-1, None] + np.arange(k)
    return graph.weight[places], graph.head[places].astype(np.int64)


def with_own(tables: Tables, workers: Workers) -> Tables:
    """Count each row among its own neighbours, and drop the last."""
    (n, k), own = tables[0].shape, np.arange(len(tables[0]))[:, None]
    if tables[0][:, 0].all():
        return np.hstack([np.zeros((n, 1)), tables[0][:, :-1]]), np.hstack([own, tables[1][:, :-1]])
    both = np.hstack([np.zeros((n, 1)), tables[0]]), np.hstack([own, tables[1]])
    return first_edges(Graph.from_table(*both), k, workers)  # its earlier copies come first


def without_own(tables: Tables, rows: np.ndarray) -> Tables:
    """Drop from each row's neighbours the row itself or, if it is not among them, the last."""
    others = np.argsort(tables[1] == rows[:, None], axis=1, kind="stable")[:, :-1]
    distances, indices = (np.take_along_axis(table, others, axis=1) for table in tables)
    return distances, indices


class Blocks(NamedTuple):
    """A matrix of finite distances from queries to points, available as rows."""

    shape: tuple[int, int]
    rows: Callable[[int, int], np.ndarray]
    seconds: float  # for one entry
    own: bool  # the queries are the points, and must skip themselves
    # If the rows are only accurate to rounding: the exact lengths of edges from a given row on.
    measure: Callable[[int, Graph], Graph] | None = None

    def _each_block(self, task: Callable[[int, int], Graph | None], workers: Workers) -> list:
        m, n = self.shape
        with serial_blas():
            return workers.split(task, m, n * self.seconds, "neighbours", most=max(6, 2**18 // n))

    def _edges_within(self, block: np.ndarray, start: int, limits: np.ndarray) -> Graph:
        close = block <= (limits * (1 + _ROUNDING) if self.measure else limits)[:, None]
        if self.own:
            np.fill_diagonal(close[:, start:], False)
        places = np.flatnonzero(close)
        graph = Graph(
            np.searchsorted(places, np.arange(len(block) + 1) * block.shape[1]),
            (places % block.shape[1]).astype(np.int32),
            block.ravel()[places].astype(np.float64),
        )
        return self.measure(start, graph) if self.measure else graph

    def nearest(self, tables: Tables, workers: Workers) -> None:
        """Fill the tables."""

        def pick(start: int, stop: int) -> None:
            block, distances, indices = self.rows(start, stop), *(t[start:stop] for t in tables)
            compiled.ranking.select(block, start if self.own else -1, distances, indices)
            if self.measure:
                graph = self._edges_within(block, start, distances[:, -1])
                distances[:], indices[:] = first_edges(graph, distances.shape[1], Workers(1, False))

        self._each_block(pick, workers)

    def within(self, radii: np.ndarray, workers: Workers) -> Graph:
        """Return the edges that may lie within each query's radius, with their exact lengths."""
        parts = self._each_block(
            lambda a, b: self._edges_within(self.rows(a, b), a, radii[a:b]), workers
        )
        return Graph.stacked(parts)
