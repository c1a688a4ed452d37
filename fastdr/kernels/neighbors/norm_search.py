"""Neighbours under a compiled metric, by the route with the least predicted cost."""

import math
from typing import Any

import numpy as np

from fastdr.kernels.graph import Graph
from fastdr.kernels.metrics import Metric, Norm, compared_rows, stays_sparse
from fastdr.kernels.neighbors import scan, tree
from fastdr.kernels.neighbors.blocks import Blocks, Tables, first_edges
from fastdr.kernels.neighbors.search import ForeignSearch, PrecomputedSearch, RowSearch, Search
from fastdr.kernels.pairwise.distances import distance_recipe
from fastdr.kernels.pairwise.tiles import compiled_tiles
from fastdr.runtime import compiled
from fastdr.runtime.arrays import Matrix, check_finite, power_of_two
from fastdr.runtime.sparse import csr_parts
from fastdr.runtime.threads import Workers

Target = Tables | np.ndarray  # tables to fill, or the radius of each query
_ALWAYS_TREE = 3  # columns
_MOST_TREE = 64
_MOST_LISTED = 512  # neighbours; past this, keeping a sorted list costs more than selecting


class NormSearch(RowSearch):
    """A search that builds a tree or a packed copy of X once enough queries have been asked.

    `route` is "tree", "scan", "blocks", or None to choose. All give the same result.
    """

    def __init__(
        self, X: Matrix, metric: Metric, workers: Workers, route: str | None = None
    ) -> None:
        super().__init__(X, metric)
        assert metric.norm is not None
        self.norm, self.route, self.sparse = metric.norm, route, stays_sparse(X, metric)
        self.rows, self.magnitude = compared_rows(X, "X", metric, self.sparse, np.float64, workers)
        self.unit = 1.0
        if self.magnitude > 0 and not 1e-100 < self.magnitude < 1e100:
            self.unit = power_of_two(self.magnitude)
            self.rows, self.magnitude = self.rows / self.unit, self.magnitude / self.unit
        self.asked = 0
        self.shortcut: Any = None
        self.tree: tree.Tree | None = None
        self.scan: scan.Scan | None = None

    def nearest_to_one(self, query: np.ndarray, k: int) -> Tables | None:
        """Go straight to the tree, whose search takes less time than the checks would."""
        return self.shortcut and self.shortcut(self.norm, query, k)

    def _prepared(self, queries: Matrix, workers: Workers) -> Matrix:
        rows, size = compared_rows(
            queries, "queries", self.metric, self.sparse, np.float64, workers
        )
        if size > 1e140 * self.unit:
            raise ValueError(f"queries reach {size:.0e}, too far beyond the rows of X for float64.")
        return rows if self.unit == 1 else rows.astype(np.float64) / self.unit

    def _factors(self) -> list[float]:
        # From the norm of the prepared rows to the metric. Apart, since their product may overflow.
        if self.metric.angular:
            return [0.5]
        return [self.unit] * (0 if self.unit == 1 else 1 + (self.norm == Norm.SQEUCLIDEAN))

    def _in_metric(self, distances: np.ndarray) -> None:
        for factor in self._factors():
            with np.errstate(over="ignore"):
                distances *= factor
            if not np.isfinite(distances).all():
                raise ValueError("The distances in X overflow float64. Rescale the data.")

    def _nearest(self, queries: Matrix | None, tables: Tables, workers: Workers) -> None:
        if self.norm == Norm.MINKOWSKI and self._has_proxy(queries):
            # The farthest of any k rows bounds the k-th nearest.
            self._indexed(Norm.EUCLIDEAN, queries, tables, workers, required=True)
            bounds = self._measured(queries, Graph.from_table(*tables), workers).weight
            graph = self._candidates(queries, bounds.reshape(tables[0].shape).max(axis=1), workers)
            tables[0][:], tables[1][:] = first_edges(graph, tables[0].shape[1], workers)
        elif self._indexed(self.norm, queries, tables, workers) is None:
            super()._nearest(queries, tables, workers)
        self._in_metric(tables[0])

    def _within(self, queries: Matrix | None, radii: np.ndarray, workers: Workers) -> Graph:
        for factor in self._factors():
            with np.errstate(over="ignore"):
                radii = radii / factor
        graph = self._candidates(queries, radii, workers)
        self._in_metric(graph.weight)
        return graph

    def _has_proxy(self, queries: Matrix | None) -> bool:
        # Other Minkowski orders borrow the tree of a norm that is never larger.
        m = self.n if queries is None else queries.shape[0]
        wanted = self.route == "tree" if self.route else self.rows.shape[1] <= 8 and m > 32
        return wanted and not self.sparse

    def _candidates(self, queries: Matrix | None, radii: np.ndarray, workers: Workers) -> Graph:
        if self.norm == Norm.MINKOWSKI and self._has_proxy(queries):
            proxy = Norm.EUCLIDEAN if self.metric.p < 2 else Norm.CHEBYSHEV
            found = self._indexed(proxy, queries, radii * (1 + 1e-12), workers, required=True)
        else:
            found = self._indexed(self.norm, queries, radii, workers)
        if found is None:
            return super()._within(queries, radii, workers)
        pairs = np.concatenate(found).reshape(-1, 2)
        del found
        graph = Graph.from_edges(
            len(radii), pairs[:, 0], pairs[:, 1], np.broadcast_to(0.0, len(pairs))
        )
        return self._measured(queries, graph, workers)

    def _indexed(
        self,
        norm: Norm,
        queries: Matrix | None,
        target: Target,
        workers: Workers,
        required: bool = False,
    ) -> list[np.ndarray] | None:
        # Search by the tree or the scan, or return None if plain blocks are the better route.
        (n, d), route = self.rows.shape, "tree" if required else self.route
        k = target[0].shape[1] if isinstance(target, tuple) else min(10, n)
        if self.sparse or norm == Norm.MINKOWSKI or route == "blocks":
            return None
        self.asked += n if queries is None else len(queries)
        blocks, scanning, building = self._query_seconds(norm, queries, k)
        ceiling = min(blocks, scanning)
        sure = route == "tree" or (d <= _ALWAYS_TREE and k <= _MOST_LISTED and building < ceiling)
        if (sure and route != "scan") or (not route and d <= _MOST_TREE and building < ceiling / 8):
            found = self._by_tree(norm, queries, target, math.inf if sure else ceiling, workers)
            if found is not None:
                return found
        if route != "scan" and blocks <= scanning:
            return None
        return self._by_scan(norm, queries, target, k, workers)

    def _query_seconds(self, norm: Norm, queries: Matrix | None, k: int) -> tuple[float, ...]:
        # One query by blocks and by the scan, and its share of building the tree.
        n, d = self.rows.shape
        m, scanning = n if queries is None else self.asked, math.inf
        if k <= _MOST_LISTED or self.route == "scan":
            scanning = n * (self.scan.seconds if self.scan else scan.pair_seconds(norm, d))
            scanning *= 0.5 if queries is None else max(1, 12 / len(queries))
            scanning += scan.ranking_seconds(n, d, k)
            scanning += (not self.scan) * scan.build_seconds(n, d) / m
        building = (not self.tree) * tree.build_seconds(n, d) / m
        return n * self._entry_seconds() + 1e-7 * k, scanning, building

    def _by_tree(
        self, norm: Norm, queries: Matrix | None, target: Target, ceiling: float, workers: Workers
    ) -> list[np.ndarray] | None:
        self.tree = self.tree or tree.Tree(self.rows, workers)
        found = self.tree.search(norm, queries, workers, target, ceiling)
        as_given = not self._factors() and norm == self.norm and self.magnitude < 1e18
        if found is not None and as_given:
            self.shortcut = self.tree.index.nearest_to_one
        return found

    def _by_scan(
        self, norm: Norm, queries: Matrix | None, target: Target, k: int, workers: Workers
    ) -> list[np.ndarray] | None:
        if queries is not None:
            least, greatest = check_finite(queries, "queries", workers)
            if max(-least, greatest) > scan.REACH * (self.magnitude or 1):
                return None
        expected = None if queries is None else self.asked
        self.scan = self.scan or scan.Scan(norm, self.rows, self.magnitude, k, expected, workers)
        return self.scan.search(queries, workers, target)

    def _entry_seconds(self) -> float:
        return 1.2e-9 + self.rows.shape[1] * (1e-8 if self.norm == Norm.MINKOWSKI else 1e-10)

    def _measured(self, queries: Matrix | None, graph: Graph, workers: Workers) -> Graph:
        # Give edges from the queries their exact lengths.
        queries = self.rows if queries is None else queries
        weight = np.empty(len(graph.head))

        def measure(start: int, stop: int) -> None:
            pattern = graph.start[start : stop + 1], graph.head
            rows = queries[start:stop]
            if self.sparse:
                sides = csr_parts(rows), csr_parts(self.rows), rows.shape[1]
                compiled.sparse.measure_edges(self.norm, self.metric.p, *sides, pattern, weight)
            else:
                compiled.ranking.measure_edges(
                    self.norm, self.metric.p, rows, self.rows, pattern, weight
                )

        seconds = 0 if self.sparse else 4 * self._entry_seconds() * len(weight) / graph.n
        workers.split(measure, graph.n, seconds, "measuring")
        return graph._replace(weight=weight)

    def _blocks(self, queries: Matrix | None, workers: Workers) -> Blocks:
        own, asked = queries is None, self.rows if queries is None else queries
        (m, d), alone = asked.shape, Workers(1, verbose=False)
        if self.sparse or self.norm == Norm.MINKOWSKI or (m * d > 2**14 and m > 64):
            left, right = (Z.astype(np.float64, copy=False) for Z in (asked, self.rows))
            tiles = compiled_tiles(distance_recipe(self.metric), left, right, workers)

            def measure(start: int, graph: Graph) -> Graph:
                return self._measured(asked[start : start + graph.n], graph, alone)

            return Blocks(tiles.shape, tiles.strip, tiles.seconds + 1e-9, own, measure)

        def rows(start: int, stop: int) -> np.ndarray:
            some, out = asked[start:stop], np.empty((stop - start, self.n))
            # A lone block is shared out by columns instead.
            (workers if len(some) == m else alone).split(
                lambda a, b: compiled.ranking.measure_all(self.norm, 2, some, self.rows, a, b, out),
                self.n, len(some) * self._entry_seconds(), "neighbours", 128,
            )  # fmt: skip
            return out

        return Blocks((m, self.n), rows, self._entry_seconds() * (m > 6), own)


def search_in(X: Matrix, metric: Metric, workers: Workers) -> Search:
    """Check the values of X and return the kind of search that its metric needs."""
    if metric.precomputed:
        return PrecomputedSearch(X, metric, workers)
    return (ForeignSearch if metric.norm is None else NormSearch)(X, metric, workers)
