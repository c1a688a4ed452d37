"""Shortest paths in a sparse graph without negative edges, by the cheapest of three routes."""

from collections.abc import Callable
from typing import Any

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
        as_given = directed and not self.batched  # tidying would take longer than a few runs
        self.outgoing = graph if as_given else graph.simplified(backward=not directed)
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

    def nearby_order(self, sources: np.ndarray, size: int) -> np.ndarray:
        """Reorder distinct sources so that those in a batch share most of their work."""
        if self.hierarchy is not None:
            return sources[np.argsort(self.slot[sources])]
        return compiled.graph.ball_order(self.outgoing, sources, size)

    def fill(
        self,
        sources: np.ndarray,
        out: np.ndarray,
        workers: Workers,
        predecessors: np.ndarray | None = None,
    ) -> None:
        """Write the distances from each of some distinct sources to the same row of `out`."""

        def from_batch(batch: "compiled.paths.Batch", some: np.ndarray, rows: np.ndarray) -> bool:
            batch.store(self.slot, rows, out)
            return predecessors is None or batch.trace(
                self.incoming, self.slot, some, rows, predecessors
            )

        def one_by_one(some: np.ndarray, rows: np.ndarray) -> None:
            compiled.paths.dijkstra_rows(self.outgoing, some, rows, out, predecessors)

        # The routes may break ties between paths differently, so the race in `_visit` is avoided.
        self._visit(sources, from_batch, one_by_one, workers, adaptive=predecessors is None)

    def multiply_squares(
        self,
        sources: np.ndarray,
        vectors: np.ndarray,
        out: np.ndarray,
        workers: Workers,
        dtype: Any,
    ) -> None:
        """Add distances**2 @ vectors.T to `out`, over the first vertices, which are in reach.

        If the distances are wanted in float32, relaxation sums in it too.
        """
        n, count = len(self.slot), vectors.shape[1]
        by_slot = np.zeros((n, -(-len(vectors) // 8) * 8))
        by_slot[self.slot[:count], : len(vectors)] = vectors.T

        def from_batch(batch: "compiled.paths.Batch", some: np.ndarray, rows: np.ndarray) -> bool:
            batch.multiply_squares(by_slot, rows, out)
            return True

        def one_by_one(some: np.ndarray, rows: np.ndarray) -> None:
            lengths = np.empty((len(some), n))
            compiled.paths.dijkstra_rows(self.outgoing, some, np.arange(len(some)), lengths, None)
            out[rows] += np.square(lengths[:, :count]) @ vectors.T

        self._visit(
            sources,
            from_batch,
            one_by_one,
            workers,
            adaptive=False,
            single=dtype == np.float32 and self.hierarchy is None,
        )

    def _visit(
        self,
        sources: np.ndarray,
        from_batch: Callable[..., bool],
        one_by_one: Callable[[np.ndarray, np.ndarray], None],
        workers: Workers,
        adaptive: bool,
        single: bool = False,
    ) -> None:
        # Hand each batch of sources and their rows to `from_batch` once it is solved. Those that
        # it refuses, or that do not settle, go to `one_by_one`.
        size, row_of = compiled.paths.BATCH_SIZE * (1 + single), np.empty(self.outgoing.n, np.int64)
        row_of[sources] = np.arange(len(sources))
        sources = self.nearby_order(sources, size) if self.batched else sources
        spare: list[compiled.paths.Batch] = []  # scratch, handed from task to task
        # Batches that settled, less those that did not. Dijkstra's lengths round exactly as
        # theirs do, so the threads' race over this count cannot change them.
        credit = 2

        def settles(batch: "compiled.paths.Batch", some: np.ndarray) -> bool:
            nonlocal credit
            if self.hierarchy is not None:
                batch.climb_and_descend(
                    self.hierarchy.upward, self.hierarchy.downward, self.slot[some]
                )
                return True
            budget = 0.5 * len(some) * self.dijkstra_seconds / _BATCH_EDGE
            settled = credit > 0 and batch.relax(self.outgoing, self.incoming, some, budget)
            credit += adaptive * (1 if settled else -1)
            return settled

        def solve(start: int, stop: int) -> None:
            try:
                batch = spare.pop()
            except IndexError:
                batch = compiled.paths.Batch(self.outgoing.n * self.batched, single)
            for at in range(start, stop, size):
                some = sources[at : min(at + size, stop)]
                if not (
                    self.batched and settles(batch, some) and from_batch(batch, some, row_of[some])
                ):
                    one_by_one(some, row_of[some])
            spare.append(batch)

        workers.split(
            solve, len(sources), self.seconds, "shortest paths", size if self.batched else 1
        )
