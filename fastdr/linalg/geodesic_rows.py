"""Geodesic distances as row blocks: recomputed from the graph, or extended to new points."""

from functools import cached_property

import numpy as np
from scipy.sparse.csgraph import breadth_first_order

from fastdr.kernels.graph import Graph
from fastdr.kernels.paths.geodesics import Geodesics
from fastdr.linalg.rows import Rows
from fastdr.runtime import compiled
from fastdr.runtime.cluster import Shared
from fastdr.runtime.threads import Workers

_PASSES = 4  # that a fit is likely to take, which the hierarchy's cost is spread over
_MOST_BATCHED = 200_000  # vertices, past which far-flung sources gain nothing from sharing a batch


def locality(graph: Graph) -> np.ndarray:
    """Give the vertices of a connected, symmetric graph places near their neighbours' places."""
    walk = breadth_first_order(graph.to_csr(), 0, return_predecessors=False)
    order = compiled.graph.ball_order(graph, walk.astype(np.int32), compiled.paths.BATCH_SIZE)
    return np.argsort(order).astype(np.int32)


def landmark_geodesics(
    graph: Graph, landmarks: np.ndarray, out: np.ndarray, workers: Workers
) -> None:
    """Write each vertex's distances from the landmarks to its row."""
    n, route = graph.n, "dijkstra" if graph.n > _MOST_BATCHED else None
    geodesics = Geodesics(graph, False, len(landmarks), workers.threads, route)
    rows = np.empty((min(len(landmarks), max(8 * workers.threads, 2**23 // n)), n), out.dtype)
    for at in workers.steps(range(0, len(landmarks), len(rows)), "shortest paths"):
        some = landmarks[at : at + len(rows)].astype(np.int32)
        geodesics.fill(some, rows, workers)

        def turn(start: int, stop: int, at: int = at, count: int = len(some)) -> None:
            out[start:stop, at : at + count] = rows[:count, start:stop].T

        workers.split(turn, n, 1e-9 * len(some), "", most=2048)


class GeodesicRows(Rows):
    """Shortest paths in a symmetric graph, numbered by `locality`, recomputed on each pass.

    The rows are those of its vertices or, if there are `links`, of the points they tie to it.
    """

    def __init__(self, graph: Graph, links: Graph | None, dtype: np.dtype, threads: int) -> None:
        m = graph.n if links is None else links.n
        super().__init__((m, graph.n), dtype, distances=True)
        self.graph, self.links, self.threads = graph, links, threads
        self.height, self.seconds, self.width = compiled.paths.BATCH_SIZE, 2e-9, 32
        self.sources = np.arange(m, dtype=np.int32) + (0 if links is None else graph.n)
        self.shared = Shared(_prepared_rows, graph, links, dtype)

    @cached_property
    def geodesics(self) -> Geodesics:
        """The prepared graph. A new point is a vertex with no way in, so no path passes through."""
        if self.links is None:
            return Geodesics(self.graph, False, _PASSES * self.graph.n, self.threads)
        return Geodesics(Graph.stacked([self.graph, self.links]), True, self.links.n, self.threads)

    def block(self, start: int, stop: int) -> np.ndarray:
        """Compute rows."""
        return self.take(np.arange(start, stop))

    def take(self, indices: np.ndarray) -> np.ndarray:
        """Compute scattered rows."""
        out = np.empty((len(indices), len(self.geodesics.slot)))
        self.geodesics.fill(self.sources[indices], out, Workers(1, verbose=False))
        return np.ascontiguousarray(out[:, : self.shape[1]])

    def _multiply(self, vectors: np.ndarray, first: int, out: np.ndarray, workers: Workers) -> None:
        self.geodesics.multiply_squares(
            self.sources[first : first + len(out)], vectors, out, workers, self.dtype
        )


def _prepared_rows(graph: Graph, links: Graph | None, dtype: np.dtype) -> GeodesicRows:
    rows = GeodesicRows(graph, links, dtype, 1)
    rows.geodesics  # noqa: B018  (built here, under the lock that a worker's threads share)
    return rows


class ExtendedGeodesics(Rows):
    """The geodesics from new points, which `links` tie to the rows of a stored table."""

    def __init__(self, geodesics: np.ndarray, links: Graph, place: np.ndarray) -> None:
        super().__init__((links.n, geodesics.shape[1]), np.dtype(np.float64), distances=True)
        self.geodesics, self.links = geodesics, links
        # `place` orders the table's rows by locality. Queries in that order read the same rows.
        self.order = np.argsort(place[links.head[links.start[:-1]]], kind="stable")

    def block(self, start: int, stop: int) -> np.ndarray:
        """Compute rows. Products do without them."""
        first, head, weight = self.links
        spans = map(slice, first[start:stop], first[start + 1 : stop + 1])
        return np.array([(self.geodesics[head[s]] + weight[s, None]).min(axis=0) for s in spans])

    def _multiply(self, vectors: np.ndarray, first: int, out: np.ndarray, workers: Workers) -> None:
        def multiply(start: int, stop: int) -> None:
            queries, part = self.order[start:stop], np.zeros((stop - start, len(vectors)))
            compiled.products.multiply_extended(self.geodesics, *self.links, queries, vectors, part)
            out[queries] = part

        m, n = self.shape
        seconds = n * (1e-10 * len(self.links.head) / m + 3e-11 * len(vectors))
        # Long runs of queries share more rows, and those come from the cache.
        run = max(self.height, min(-(-m // 2 // workers.threads), int(0.05 / seconds)))
        workers.split(multiply, m, seconds, "placing rows", run)
