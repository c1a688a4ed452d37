"""Shortest paths in a sparse graph without negative edges, by the cheapest of three routes."""

import numpy as np

from fastdr.kernels.graph import Graph
from fastdr.kernels.paths.hierarchy import Hierarchy, build_hierarchy
from fastdr.runtime import compiled
from fastdr.runtime.threads import Workers

# Rough seconds on one core: only their ratios choose a route.
_DIJKSTRA_VERTEX, _DIJKSTRA_EDGE = 5e-8, 3e-9
_BATCH_EDGE = 2.5e-9  # one edge, for a whole batch
_SWEEPS = 5  # visits to a vertex before a batch settles
_ELIMINATION_STEP = 1e-9
_FEWEST_IN_BATCH = 6


def dijkstra_seconds(n: int, edges: int) -> float:
    """Estimate one run of Dijkstra's algorithm."""
    return n * _DIJKSTRA_VERTEX + edges * _DIJKSTRA_EDGE


def relaxation_seconds(n: int, edges: int) -> float:
    """Estimate one source's share of relaxing a batch."""
    batch = dijkstra_seconds(n, edges) + _SWEEPS * (edges + 2 * n) * _BATCH_EDGE
    return batch / compiled.paths.BATCH_SIZE


class Geodesics:
    """Rows of a graph's matrix of shortest paths, prepared for about `expected` sources.

    `route` is "dijkstra", "relaxation", "hierarchy", or None to choose by predicted cost.
    """

    def __init__(
        self, graph: Graph, directed: bool, expected: int, threads: int, route: str | None = None
    ) -> None:
        self.batched = route != "dijkstra" and (route is not None or expected >= _FEWEST_IN_BATCH)
        self.outgoing = graph.simplified(backward=not directed)
        self.incoming = self.outgoing
        if directed and self.batched:
            self.incoming = graph.simplified(forward=False, backward=True)
        n, edges = graph.n, len(self.outgoing.head)
        self.dijkstra_seconds = dijkstra_seconds(n, edges)
        self.seconds = relaxation_seconds(n, edges) if self.batched else self.dijkstra_seconds
        self.hierarchy: Hierarchy | None = None
        if self.batched and route != "relaxation":
            # Elimination is serial, and saves about three quarters of the relaxation.
            saving = 0.75 * expected * self.seconds / threads / (1 + directed)
            budget = np.inf if route else saving / _ELIMINATION_STEP
            if budget > 100 * (n + edges):
                self.hierarchy = build_hierarchy(self.outgoing, self.incoming, budget)
        if self.hierarchy is not None:
            shortcuts = len(self.hierarchy.downward.head)
            seconds = (shortcuts + 8 * n) * _BATCH_EDGE / compiled.paths.BATCH_SIZE
            if route or seconds < self.seconds:
                self.seconds = seconds
            else:
                self.hierarchy = None
        self.slot = np.arange(n, dtype=np.int32) if self.hierarchy is None else self.hierarchy.rank

    def nearby_order(self, sources: np.ndarray) -> np.ndarray:
        """Reorder distinct sources so that those in a batch share most of their work."""
        if self.hierarchy is not None:
            return sources[np.argsort(self.slot[sources])]
        return compiled.graph.ball_order(self.outgoing, sources, compiled.paths.BATCH_SIZE)

    def fill(
        self,
        sources: np.ndarray,
        out: np.ndarray,
        workers: Workers,
        predecessors: np.ndarray | None = None,
    ) -> None:
        """Write the distances from each of some distinct sources to the same row of `out`."""
        kernels = compiled.paths
        size = kernels.BATCH_SIZE if self.batched else 1
        row_of = np.empty(self.outgoing.n, np.int64)
        row_of[sources] = np.arange(len(sources))
        if self.batched:
            sources = self.nearby_order(sources)
        rows = row_of[sources]
        spare: list[compiled.paths.Batch] = []  # scratch, handed from task to task
        # Batches that settled, less those that did not. Dijkstra rounds exactly as they do, so
        # the threads' race over this count cannot change the result.
        credit = 2

        def solve_batch(batch: "compiled.paths.Batch", part: slice) -> bool:
            nonlocal credit
            if self.hierarchy is not None:
                _, upward, downward = self.hierarchy
                batch.climb_and_descend(upward, downward, self.slot[sources[part]])
            else:
                budget = 0.5 * len(sources[part]) * self.dijkstra_seconds / _BATCH_EDGE
                settled = batch.relax(self.outgoing, self.incoming, sources[part], budget)
                credit += 1 if settled else -1
                if not settled:
                    return False
            batch.store(self.slot, rows[part], out)
            return predecessors is None or batch.trace(
                self.incoming, self.slot, sources[part], rows[part], predecessors
            )

        def solve(start: int, stop: int) -> None:
            if not self.batched:
                part = slice(start, stop)
                kernels.dijkstra_rows(self.outgoing, sources[part], rows[part], out, predecessors)
                return
            try:
                batch = spare.pop()
            except IndexError:
                batch = kernels.Batch(self.outgoing.n)
            for at in range(start, stop, size):
                part = slice(at, min(at + size, stop))
                hopeful = credit > 0 or predecessors is not None
                if not (hopeful and solve_batch(batch, part)):
                    kernels.dijkstra_rows(
                        self.outgoing, sources[part], rows[part], out, predecessors
                    )
            spare.append(batch)

        workers.split(solve, len(sources), self.seconds, "shortest paths", size)
