"""What every kind of neighbour search offers, and the kinds for metrics that are not compiled."""

import math
from abc import ABC, abstractmethod

import numpy as np
import scipy.sparse as sp

from fastdr.kernels.graph import Graph
from fastdr.kernels.metrics import Metric, check_columns, compared_rows
from fastdr.kernels.neighbors.blocks import (
    Blocks,
    Tables,
    empty_tables,
    first_edges,
    sort_edges,
    with_own,
)
from fastdr.kernels.pairwise.foreign import ForeignTiles, with_statistics
from fastdr.runtime import memory
from fastdr.runtime.arrays import Matrix, check_distances, check_square, check_symmetric
from fastdr.runtime.checks import check_int
from fastdr.runtime.sparse import MOST_ROWS
from fastdr.runtime.threads import Workers

_EDGE_BYTES = 36  # at the peak, while the pairs found are grouped by row


class Search(ABC):
    """Neighbours among the rows of X. `queries=None` asks for each row's own, itself left out."""

    def __init__(self, X: Matrix, metric: Metric) -> None:
        self.X, self.metric, self.n = X, metric, X.shape[0]
        if self.n > MOST_ROWS:
            raise ValueError(f"X has {self.n:,} rows; the limit is {MOST_ROWS:,}.")

    def nearest(self, queries: Matrix | None, k: int, workers: Workers) -> Tables:
        """Return the distances and indices of each query's k nearest rows, in order."""
        k, own = check_int("n_neighbors", k), queries is None
        if k > self.n - own:
            raise ValueError(
                f"n_neighbors={k} is too many for n_samples={self.n}: "
                f"{'a row is not its own neighbour, so ' * own}it can be at most {self.n - own}."
            )
        m = self.n if queries is None else queries.shape[0]
        memory.require(26 * m * k, f"Finding {k:,} neighbours of {m:,} rows", "Ask for fewer.")
        if queries is self.X and self.metric.norm is not None and k < self.n:
            return with_own(self.nearest(None, k, workers), workers)  # each pair then serves twice
        tables = empty_tables(m, k)
        self._nearest(self._checked(queries, workers), tables, workers)
        return tables

    def nearest_to_one(self, query: np.ndarray, k: int) -> Tables | None:
        """Answer one unchecked query by a shortcut, if there is one and nothing is amiss."""
        return None

    def within(self, queries: Matrix | None, radius: float, workers: Workers) -> Graph:
        """Return the edges to the rows no farther than `radius` from each query, in order."""
        radii = np.full(self.n if queries is None else queries.shape[0], radius)
        checked = self._checked(queries, workers)
        self._require_edges(self.X if queries is None else queries, radius, workers)
        graph = self._within(checked, radii, workers)
        close = graph.weight <= radius
        return sort_edges(graph if close.all() else graph.where(close), workers)

    def between(self, rows: np.ndarray, others: np.ndarray, workers: Workers) -> Tables:
        """Return, for each of some rows, the nearest of some others."""
        distances, indices = self._among(others, workers).nearest(self.X[rows], 1, workers)
        return distances[:, 0], others[indices[:, 0]]

    @abstractmethod
    def _nearest(self, queries: Matrix | None, tables: Tables, workers: Workers) -> None:
        """Fill the tables."""

    @abstractmethod
    def _within(self, queries: Matrix | None, radii: np.ndarray, workers: Workers) -> Graph:
        """Return at least the edges within each query's radius."""

    def _among(self, rows: np.ndarray, workers: Workers) -> "Search":
        return type(self)(self.X[rows], self.metric, workers)  # type: ignore[call-arg]

    def _require_edges(self, queries: Matrix, radius: float, workers: Workers) -> None:
        # Count the edges among enough random pairs to foresee a graph that would not fit.
        m = queries.shape[0]
        side = min(int(math.sqrt(_EDGE_BYTES * m * self.n / 1e7)), 3000)
        if side < 10 or self.metric.precomputed or not isinstance(self, RowSearch):
            return
        rows, others = np.random.default_rng(0).integers([m, self.n], size=(side, 2)).T
        count = len(self._among(others, workers).within(queries[rows], radius, workers).head)
        edges = max(count - 10, 0) / side**2 * m * self.n
        job = f"A radius of {radius:g} gives about {edges:.1e} edges, which"
        memory.require(_EDGE_BYTES * edges, job, "Use a smaller one.")

    def _checked(self, queries: Matrix | None, workers: Workers) -> Matrix | None:
        if queries is None:
            return None
        check_columns(queries, self.X, ("queries", "X"))
        return self._prepared(queries, workers)

    def _prepared(self, queries: Matrix, workers: Workers) -> Matrix:
        # Check the queries' values, and bring them to the form of the rows.
        return queries


class RowSearch(Search):
    """A search that can always fall back on rows of distances."""

    def _nearest(self, queries: Matrix | None, tables: Tables, workers: Workers) -> None:
        self._blocks(queries, workers).nearest(tables, workers)

    def _within(self, queries: Matrix | None, radii: np.ndarray, workers: Workers) -> Graph:
        return self._blocks(queries, workers).within(radii, workers)

    @abstractmethod
    def _blocks(self, queries: Matrix | None, workers: Workers) -> Blocks:
        """Give the distances from prepared queries as rows."""


class ForeignSearch(RowSearch):
    """A search by one of SciPy's metrics or by the user's function."""

    def __init__(self, X: Matrix, metric: Metric, workers: Workers) -> None:
        super().__init__(X, metric)
        self.sparse = callable(metric.name) and sp.issparse(X)
        self.rows = compared_rows(X, "X", metric, self.sparse, X.dtype, workers)[0]
        self.metric = with_statistics(metric, self.rows)

    def _prepared(self, queries: Matrix, workers: Workers) -> Matrix:
        return compared_rows(queries, "queries", self.metric, self.sparse, np.float64, workers)[0]

    def _blocks(self, queries: Matrix | None, workers: Workers) -> Blocks:
        tiles = ForeignTiles(self.metric, self.rows if queries is None else queries, self.rows)

        def rows(start: int, stop: int) -> np.ndarray:
            block = tiles.strip(start, stop)
            if not (sound := (block >= -1e-12) & (block < np.inf)).all():
                i, j = np.argwhere(~sound)[0]
                raise ValueError(
                    f"The metric gives {block[i, j]} between rows {start + i} and {j}; "
                    "neighbours need distances that are finite and not negative."
                )
            return np.maximum(block, 0, out=block)

        return Blocks(tiles.shape, rows, tiles.seconds, queries is None)


class PrecomputedSearch(RowSearch):
    """A search in given distances. In a sparse matrix, only the stored ones are known."""

    def __init__(self, X: Matrix, metric: Metric, workers: Workers) -> None:
        super().__init__(X, metric)
        check_square(X, "A precomputed distance matrix")
        self.magnitude = check_distances(X, "X", workers)

    def between(self, rows: np.ndarray, others: np.ndarray, workers: Workers) -> Tables:
        """Return, for each of some rows, the nearest of some others. X must be dense."""
        distances, indices = tables = empty_tables(len(rows), 1)
        shape = len(rows), len(others)
        blocks = Blocks(shape, lambda a, b: self.X[np.ix_(rows[a:b], others)], 4e-9, False)
        blocks.nearest(tables, workers)
        return np.maximum(distances[:, 0], 0), others[indices[:, 0]]

    def _prepared(self, queries: Matrix, workers: Workers) -> Matrix:
        check_distances(queries, "queries", workers)
        return queries

    def _blocks(self, queries: Matrix | None, workers: Workers) -> Blocks:
        if queries is None:
            check_symmetric(self.X, "X", self.magnitude, workers)
        matrix = self.X if queries is None else queries
        return Blocks(matrix.shape, lambda a, b: matrix[a:b], 4e-10, queries is None)

    def _stored(self, queries: Matrix | None) -> Graph | None:
        matrix = self.X if queries is None else queries
        if not sp.issparse(matrix):
            return None
        graph = Graph.from_csr(matrix)
        return graph.where(graph.head != (graph.tails if queries is None else -1))

    def _nearest(self, queries: Matrix | None, tables: Tables, workers: Workers) -> None:
        distances, indices = tables
        if (graph := self._stored(queries)) is None:
            super()._nearest(queries, tables, workers)
        elif (counts := np.diff(graph.start)).min() < distances.shape[1]:
            row = int(np.argmax(counts < distances.shape[1]))
            raise ValueError(
                f"{distances.shape[1]} neighbors per sample are required, but row {row} of the "
                f"sparse distance matrix stores only {counts[row]}. Store more, or ask for fewer."
            )
        else:
            distances[:], indices[:] = first_edges(graph, distances.shape[1], workers)
        np.maximum(distances, 0, out=distances)

    def _within(self, queries: Matrix | None, radii: np.ndarray, workers: Workers) -> Graph:
        graph = self._stored(queries) or super()._within(queries, radii, workers)
        return graph._replace(weight=np.maximum(graph.weight, 0))
