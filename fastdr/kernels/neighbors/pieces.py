"""Neighbour searches that are made of smaller ones: over a memmap's blocks, or on a cluster."""

from functools import partial
from typing import Any

import numpy as np

from fastdr.kernels.graph import Graph
from fastdr.kernels.metrics import Metric
from fastdr.kernels.neighbors.blocks import Tables, first_edges, without_own
from fastdr.kernels.neighbors.norm_search import search_in
from fastdr.kernels.neighbors.search import Search
from fastdr.runtime.arrays import as_matrix
from fastdr.runtime.chunks import Chunked, as_rows, blocks_of
from fastdr.runtime.cluster import Shared
from fastdr.runtime.threads import Workers


class BlockwiseSearch(Search):
    """Each block of queries searches each block of rows, and keeps the best so far."""

    def _meetings(self, queries: Any, workers: Workers) -> Any:
        for points, block in blocks_of(self.X):
            search = search_in(block, self.metric, workers)
            for rows, asked in blocks_of(self.X if queries is None else queries):
                yield search, points.start, rows, asked

    def _nearest(self, queries: Any, tables: Tables, workers: Workers) -> None:
        (m, k), own = tables[0].shape, queries is None
        best = np.full((m, k + own), np.inf), np.tile(-1 - np.arange(k + own), (m, 1))
        for search, first, rows, asked in self._meetings(queries, workers):
            distances, indices = search.nearest(asked, min(k + own, search.n), workers)
            both = (
                np.hstack([best[0][rows], distances]),
                np.hstack([best[1][rows], indices + first]),
            )
            best[0][rows], best[1][rows] = first_edges(Graph.from_table(*both), k + own, workers)
        tables[0][:], tables[1][:] = without_own(best, np.arange(m)) if own else best

    def _within(self, queries: Any, radii: np.ndarray, workers: Workers) -> Graph:
        edges = []
        for search, first, rows, asked in self._meetings(queries, workers):
            part = search.within(asked, radii[0], workers)
            edges.append((part.tails + rows.start, part.head + first, part.weight))
        graph = Graph.from_edges(len(radii), *map(np.concatenate, zip(*edges, strict=True)))
        return graph.where(graph.head != graph.tails) if queries is None else graph


def start_search(X: Any, queries: Any, metric: Metric, workers: Workers) -> tuple[Search, Any]:
    """Return a search in the user's X, and their queries as it takes them."""
    read: Any = partial(as_matrix, finite=False) if metric.needs_whole else as_rows
    X, queries = read(X, "X"), None if queries is None else read(queries, "queries")
    if isinstance(X, Chunked) or isinstance(queries, Chunked):
        return BlockwiseSearch(X, metric), queries
    return search_in(X, metric, workers), queries


def _own_edges(search: Search, reach: int | float, start: int, stop: int) -> Graph:
    rows, workers = search.X[start:stop], Workers()
    if isinstance(reach, int):
        return Graph.from_table(
            *without_own(search.nearest(rows, reach + 1, workers), np.arange(start, stop))
        )
    graph = search.within(rows, reach, workers)
    return graph.where(graph.head != graph.tails + start)


def _fresh_search(X: Any, metric: Metric) -> Search:
    return search_in(X, metric, Workers())


def own_graph(search: Search, reach: int | float, workers: Workers) -> Graph:
    """Link each row to an int's number of nearest others, or to those within a float's distance."""
    if (
        workers.client is None
        or search.metric.precomputed
        or (isinstance(reach, int) and reach >= search.n)
    ):
        if isinstance(reach, int):
            return Graph.from_table(*search.nearest(None, reach, workers))
        return search.within(None, reach, workers)
    with workers.counting(search.n, "neighbours") as report:
        shared = Shared(_fresh_search, search.X, search.metric)
        return Graph.stacked(shared.over_rows(_own_edges, reach, search.n, workers.client, report))
