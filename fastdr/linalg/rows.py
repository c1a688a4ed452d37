"""A matrix as a source of row blocks."""

from abc import ABC, abstractmethod

import numpy as np
from scipy.sparse.csgraph import breadth_first_order

from fastdr.kernels.graph import Graph
from fastdr.kernels.pairwise.tiles import Tiles
from fastdr.runtime import compiled
from fastdr.runtime.blas import serial_blas
from fastdr.runtime.memory import aligned_empty
from fastdr.runtime.threads import Workers

_MOST_FUSED = 24  # vectors; BLAS is faster for more


class Rows(ABC):
    """The matrix A whose rows `block` gives or, if those are `distances` D, A = -D**2 / 2."""

    def __init__(self, shape: tuple[int, int], dtype: np.dtype, distances: bool) -> None:
        self.shape, self.dtype, self.distances = shape, dtype, distances
        self.seconds = 0.0  # to produce one entry
        self.height = 6  # blocks are best a multiple of this

    @abstractmethod
    def block(self, start: int, stop: int) -> np.ndarray:
        """Return C-contiguous rows, which must not be changed. Threads may call it at once."""

    def take(self, indices: np.ndarray) -> np.ndarray:
        """Return scattered rows."""
        return np.vstack([self.block(i, i + 1) for i in indices])

    def entries(self, block: np.ndarray, unit: float) -> np.ndarray:
        """Return a new float64 array of A / unit for some of the values."""
        if not self.distances:
            return np.divide(block, unit, dtype=np.float64)
        values = np.square(block, dtype=np.float64)
        return np.multiply(values, -0.5 / unit, out=values)

    def times(self, vectors: np.ndarray, workers: Workers) -> np.ndarray:
        """Return A @ vectors.T in float64."""
        out = np.zeros((self.shape[0], len(vectors)))
        factor = aligned_empty(vectors.shape)
        np.multiply(vectors, -0.5 if self.distances else 1.0, out=factor)
        if len(vectors):
            with serial_blas():
                self._multiply(factor, out, workers)
        return out

    def _multiply(self, vectors: np.ndarray, out: np.ndarray, workers: Workers) -> None:
        fused = len(vectors) <= _MOST_FUSED

        def multiply(start: int, stop: int) -> None:
            block = self.block(start, stop)
            if fused:
                compiled.products.multiply(block, vectors, self.distances, out[start:stop])
            else:
                block = np.square(block, dtype=np.float64) if self.distances else block
                np.matmul(block, vectors.T, out=out[start:stop])

        m, n = self.shape
        seconds = n * (self.seconds + 2e-10 + 2.5e-11 * len(vectors))
        most = None if fused and not self.seconds else max(48, 2**19 // n)
        workers.split(multiply, m, seconds, "multiplying", self.height, most)


class StoredRows(Rows):
    """A matrix in memory."""

    def __init__(self, matrix: np.ndarray, distances: bool) -> None:
        super().__init__((len(matrix), matrix.shape[1]), matrix.dtype, distances)
        self.matrix = matrix

    def block(self, start: int, stop: int) -> np.ndarray:
        """Return a view."""
        return self.matrix[start:stop]

    def take(self, indices: np.ndarray) -> np.ndarray:
        """Return scattered rows."""
        return self.matrix[indices]


class ComputedRows(Rows):
    """Distances or kernel values, computed whenever they are asked for."""

    def __init__(self, tiles: Tiles, distances: bool) -> None:
        super().__init__(tiles.shape, tiles.dtype, distances)
        self.tiles, self.seconds = tiles, tiles.seconds
        self.height = min(tiles.tile[0], 96)

    def block(self, start: int, stop: int) -> np.ndarray:
        """Compute rows."""
        return self.tiles.strip(start, stop)


def locality(graph: Graph) -> np.ndarray:
    """Give the vertices places in which neighbours tend to be near each other."""
    pattern = graph.simplified(backward=True)
    walk = breadth_first_order(pattern.to_csr(), 0, return_predecessors=False)
    return np.argsort(compiled.graph.ball_order(pattern, walk.astype(np.int32), 128))


class ExtendedGeodesics(Rows):
    """The geodesics from new points, which `links` tie to old ones, to all the old ones."""

    def __init__(self, geodesics: np.ndarray, links: Graph, place: np.ndarray) -> None:
        super().__init__((links.n, len(geodesics)), np.dtype(np.float64), distances=True)
        self.geodesics, self.links = geodesics, links
        # `place` orders the old points by locality. Queries in that order read the same rows.
        self.order = np.argsort(place[links.head[links.start[:-1]]], kind="stable")

    def block(self, start: int, stop: int) -> np.ndarray:
        """Compute rows. Products do without them."""
        first, head, weight = self.links
        spans = map(slice, first[start:stop], first[start + 1 : stop + 1])
        return np.array([(self.geodesics[head[s]] + weight[s, None]).min(axis=0) for s in spans])

    def _multiply(self, vectors: np.ndarray, out: np.ndarray, workers: Workers) -> None:
        def multiply(start: int, stop: int) -> None:
            queries, part = self.order[start:stop], np.zeros((stop - start, len(vectors)))
            compiled.products.multiply_extended(self.geodesics, *self.links, queries, vectors, part)
            out[queries] = part

        m, n = self.shape
        seconds = n * (1e-10 * len(self.links.head) / m + 3e-11 * len(vectors))
        # Long runs of queries share more rows, and those come from the cache.
        run = max(self.height, min(-(-m // 2 // workers.threads), int(0.05 / seconds)))
        workers.split(multiply, m, seconds, "placing rows", run)
