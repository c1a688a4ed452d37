"""The weighted graph that the kernels pass around."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import scipy.sparse as sp

from fastdr.runtime import compiled
from fastdr.runtime.sparse import csr_parts


class Graph(NamedTuple):
    """Edges as CSR: those of row i are `start[i]:start[i + 1]`. A zero weight is an edge."""

    start: np.ndarray  # int64
    head: np.ndarray  # int32
    weight: np.ndarray  # float64

    @classmethod
    def from_csr(cls, matrix: Any) -> Self:
        """View a checked CSR matrix."""
        return cls(*csr_parts(matrix))

    @classmethod
    def from_table(cls, weights: np.ndarray, heads: np.ndarray) -> Self:
        """View tables with the same number of edges in every row."""
        rows, count = heads.shape
        start = np.arange(rows + 1, dtype=np.int64) * count
        return cls(start, heads.astype(np.int32).ravel(), weights.ravel())

    @classmethod
    def from_edges(cls, n: int, tails: np.ndarray, heads: np.ndarray, weights: np.ndarray) -> Self:
        """Group a list of edges by tail, keeping their order within each row."""
        tails, heads = np.asarray(tails, np.int32), np.asarray(heads, np.int32)
        return cls(*compiled.graph.group(n, tails, heads, weights))

    @classmethod
    def stacked(cls, parts: Sequence["Graph"]) -> Self:
        """Put the rows of several graphs one below another."""
        counts = np.concatenate([[0], *(np.diff(part.start) for part in parts)])
        heads, weights = (np.concatenate([part[i] for part in parts]) for i in (1, 2))
        return cls(np.cumsum(counts), heads, weights)

    @property
    def n(self) -> int:
        """The number of rows."""
        return len(self.start) - 1

    @property
    def tails(self) -> np.ndarray:
        """The row of each edge."""
        return np.repeat(np.arange(self.n, dtype=np.int32), np.diff(self.start))

    def is_well_formed(self, n: int) -> bool:
        """Tell whether these arrays link n vertices by lengths that are finite and not negative."""
        start, head, weight = self
        if start.shape != (n + 1,) or start[0] or not head.shape == weight.shape == (start[-1],):
            return False
        sound = (head >= 0) & (head < n) & (weight >= 0) & (weight < np.inf)
        return bool((np.diff(start) >= 0).all() and sound.all())

    def simplified(self, *, forward: bool = True, backward: bool = False) -> Self:
        """Return the edges, their reverses or both, less loops and longer parallel edges."""
        return type(self)(*compiled.graph.simplify(self, forward, backward))

    def renumbered(self, rank: np.ndarray) -> Self:
        """Return the graph in which vertex v is called `rank[v]`."""
        return self.from_edges(self.n, rank[self.tails], rank[self.head], self.weight)

    def where(self, keep: np.ndarray) -> Self:
        """Return the edges that a mask marks."""
        kept = np.flatnonzero(keep)
        return type(self)(np.searchsorted(kept, self.start), self.head[kept], self.weight[kept])

    def plus(self, tails: np.ndarray, heads: np.ndarray, weights: np.ndarray) -> Self:
        """Return the graph with more edges, which come last in their rows."""
        return self.from_edges(
            self.n,
            np.concatenate([self.tails, tails]),
            np.concatenate([self.head, heads]),
            np.concatenate([self.weight, weights]),
        )

    def to_csr(self, columns: int | None = None, kind: Any = sp.csr_array) -> Any:
        """View as a SciPy matrix, with 32-bit indices if they suffice."""
        start = self.start.astype(np.int32) if len(self.head) < 2**31 else self.start
        return kind((self.weight, self.head, start), shape=(self.n, columns or self.n))
