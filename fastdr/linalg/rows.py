"""A matrix as a source of row blocks."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import reduce
from operator import iadd
from typing import Any

import numpy as np

from fastdr.kernels.pairwise.tiles import Tiles
from fastdr.runtime import compiled
from fastdr.runtime.blas import serial_blas
from fastdr.runtime.cluster import Shared
from fastdr.runtime.memory import aligned_empty
from fastdr.runtime.threads import Workers

_MOST_FUSED = 24  # vectors; BLAS is faster for more
_MOST_HALVED = 8  # vectors; with more, arithmetic outweighs reading the matrix


class Rows(ABC):
    """The matrix A whose rows `block` gives or, if those are `distances` D, A = -D**2 / 2."""

    def __init__(self, shape: tuple[int, int], dtype: np.dtype, distances: bool) -> None:
        self.shape, self.dtype, self.distances = shape, dtype, distances
        self.seconds = 0.0  # to produce one entry
        self.height = 6  # blocks are best a multiple of this
        self.strip_height = max(32, 2**16 // shape[1] // 32 * 32)  # of blocks that are held whole
        self.width = 0  # vectors that a pass should serve at least, if passes are dear
        self.budget = math.inf  # bytes for working on it
        self.shared: Shared | None = None  # how a Dask worker can make these rows

    @abstractmethod
    def block(self, start: int, stop: int) -> np.ndarray:
        """Return C-contiguous rows, which must not be changed. Threads may call it at once."""

    def lower(self, start: int, stop: int) -> np.ndarray:
        """Return rows up to column `stop`."""
        return self.block(start, stop)[:, :stop]

    def take(self, indices: np.ndarray) -> np.ndarray:
        """Return scattered rows."""
        return np.vstack([self.block(i, i + 1) for i in indices])

    def diagonal(self) -> np.ndarray:
        """Return the diagonal of the values."""
        return np.array([self.block(i, i + 1)[0, i] for i in range(self.shape[0])])

    def entries(self, block: np.ndarray, unit: float) -> np.ndarray:
        """Return a new float64 array of A / unit for some of the values."""
        if not self.distances:
            return np.divide(block, unit, dtype=np.float64)
        values = np.square(block, dtype=np.float64)
        return np.multiply(values, -0.5 / unit, out=values)

    def times(self, vectors: np.ndarray, workers: Workers) -> np.ndarray:
        """Return A @ vectors.T in float64."""
        if vectors.shape[1] != self.shape[1]:
            raise ValueError(f"The model's arrays do not have {self.shape[1]} columns.")
        out = np.zeros((self.shape[0], len(vectors)))
        factor = aligned_empty(vectors.shape)
        np.multiply(vectors, -0.5 if self.distances else 1.0, out=factor)
        if len(vectors) and workers.client is not None and self.shared is not None:
            with workers.counting(len(out), "multiplying") as report:
                return np.vstack(
                    self.shared.over_rows(
                        _part_of_product, factor, len(out), workers.client, report
                    )
                )
        if len(vectors):
            with serial_blas():
                self._multiply(factor, 0, out, workers)
        return out

    def _add_product(self, block: np.ndarray, vectors: np.ndarray, out: np.ndarray) -> None:
        if len(vectors) <= _MOST_FUSED:
            compiled.products.multiply(block, vectors, self.distances, out)
        else:
            out += (np.square(block, dtype=np.float64) if self.distances else block) @ vectors.T

    def _multiply(self, vectors: np.ndarray, first: int, out: np.ndarray, workers: Workers) -> None:
        # Add the products of the rows from `first` on, as many as `out` has.
        def multiply(start: int, stop: int) -> None:
            self._add_product(self.block(first + start, first + stop), vectors, out[start:stop])

        n = self.shape[1]
        seconds = n * (self.seconds + 2e-10 + 2.5e-11 * len(vectors))
        most = None if len(vectors) <= _MOST_FUSED and not self.seconds else max(48, 2**19 // n)
        workers.split(multiply, len(out), seconds, "multiplying", self.height, most)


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

    def diagonal(self) -> np.ndarray:
        """Return a view."""
        return self.matrix.diagonal()


class SymmetricRows(StoredRows):
    """A symmetric matrix in memory, of which a product reads one triangle."""

    def times(self, vectors: np.ndarray, workers: Workers) -> np.ndarray:
        """Return A @ vectors.T in float64."""
        count, n = vectors.shape
        if not (0 < count <= _MOST_HALVED and n == self.shape[0]):
            return super().times(vectors, workers)
        seconds = n * n * (6e-11 + 2.5e-11 * count)
        parts = 1 if seconds < 4e-4 else 2 * math.ceil(max(seconds / 0.04, min(seconds / 1e-3, 4)))
        edges = [int(n * math.sqrt(at / parts)) // 8 * 8 for at in range(parts)] + [n]
        arrays = aligned_empty((2, count + count % 2, -(-n // 8) * 8))
        arrays[:] = 0
        np.multiply(vectors, -0.5 if self.distances else 1.0, out=arrays[0, :count, :n])

        def multiply(at: int) -> np.ndarray:
            out = arrays[1]
            if at:
                (out := aligned_empty(out.shape))[:] = 0
            span = edges[at], edges[at + 1]
            compiled.products.multiply_symmetric(self.matrix, *span, arrays[0], self.distances, out)
            return out

        total = reduce(iadd, workers.each(multiply, range(parts), seconds, "multiplying"))
        return total[:count, :n].T


class ComputedRows(Rows):
    """The distances or kernel values that `make(X, Y, dtype, workers)` gives, never stored."""

    def __init__(
        self,
        make: Callable[..., Tiles],
        X: Any,
        Y: Any,
        dtype: Any,
        distances: bool,
        workers: Workers,
    ) -> None:
        self.tiles = tiles = make(X, Y, dtype, workers)
        super().__init__(tiles.shape, tiles.dtype, distances)
        self.seconds, self.height, self.width = tiles.seconds, min(tiles.tile[0], 96), 16
        self.strip_height = tiles.strip_height
        self.shared = Shared(_computed_rows, make, X, None if Y is X else Y, dtype, distances)

    def block(self, start: int, stop: int) -> np.ndarray:
        """Compute rows."""
        return self.tiles.strip(start, stop)

    def lower(self, start: int, stop: int) -> np.ndarray:
        """Compute rows up to column `stop`."""
        return self.tiles.strip(start, stop, lower=True)

    def diagonal(self) -> np.ndarray:
        """Compute the tiles along the diagonal."""
        n, parts = self.shape[0], []
        for at in range(0, n, 48):
            span = slice(at, min(at + 48, n))
            tile = np.empty((span.stop - at,) * 2, self.dtype)
            self.tiles.write(span, span, tile)
            parts.append(tile.diagonal().copy())
        return np.concatenate(parts)

    def _multiply(self, vectors: np.ndarray, first: int, out: np.ndarray, workers: Workers) -> None:
        # Each tile is multiplied while it is still in cache.
        n, (height, width) = self.shape[1], self.tiles.tile
        width = width if width >= n else min(width, 768)
        pieces = [
            (slice(at, at + width), vectors[:, at : at + width].copy()) for at in range(0, n, width)
        ]

        def multiply(start: int, stop: int) -> None:
            for columns, piece in pieces:
                tile = np.empty((stop - start, piece.shape[1]), self.dtype)
                self.tiles.write(slice(first + start, first + stop), columns, tile)
                self._add_product(tile, piece, out[start:stop])

        seconds = n * (self.seconds + 2.5e-11 * len(vectors))
        workers.split(multiply, len(out), seconds, "multiplying", self.height, height)


def _computed_rows(make: Callable[..., Tiles], X: Any, Y: Any, dtype: Any, distances: bool) -> Rows:
    return ComputedRows(make, X, X if Y is None else Y, dtype, distances, Workers())


def _part_of_product(rows: Rows, vectors: np.ndarray, start: int, stop: int) -> np.ndarray:
    out = np.zeros((stop - start, len(vectors)))
    rows._multiply(np.ascontiguousarray(vectors), start, out, Workers())
    return out
