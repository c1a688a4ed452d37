"""Values on pairs, kept as a lower triangle: row i lists the columns j < i."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from fastdr.kernels.pairwise.tiles import Tiles
from fastdr.runtime import memory
from fastdr.runtime.blas import serial_blas
from fastdr.runtime.threads import Workers


def offset(row: Any) -> Any:
    """Return where a row starts, which is also the number of pairs before it."""
    return row * (row - 1) // 2


def rows_of(triangle: np.ndarray, n: int) -> Iterator[np.ndarray]:
    """Yield a view of each row."""
    return (triangle[offset(i) : offset(i + 1)] for i in range(n))


def empty_triangle(n: int, dtype: Any) -> np.ndarray:
    """Allocate a triangle, or refuse the job."""
    size = offset(n) * np.dtype(dtype).itemsize
    memory.require(size, f"MDS on {n:,} rows", "Fit on fewer rows and transform the rest.")
    return np.empty(offset(n), dtype)


def below_diagonal(block: np.ndarray, first: int) -> np.ndarray:
    """Return the triangle's part of a block of whole rows that starts at row `first`."""
    return np.concatenate([row[:i] for i, row in enumerate(block, first)])


def from_square(square: np.ndarray, dtype: Any, overwrite: bool = False) -> np.ndarray:
    """Return the triangle of a square matrix. With `overwrite`, it takes over its memory."""
    n = len(square)
    triangle = square.reshape(-1)[: offset(n)] if overwrite else empty_triangle(n, dtype)
    for i, row in enumerate(rows_of(triangle, n)):
        row[:] = square[i, :i]
    return triangle


def from_tiles(tiles: Tiles, dtype: Any, workers: Workers) -> np.ndarray:
    """Compute the triangle of a self-comparison, with no square matrix."""
    n, height = tiles.shape[0], min(tiles.strip_height, 96)
    triangle = empty_triangle(n, dtype)

    def fill(top: int) -> None:
        block = tiles.strip(top, min(top + height, n), lower=True)
        for i, row in enumerate(block, top):
            triangle[offset(i) : offset(i + 1)] = row[:i]

    with serial_blas():
        workers.each(fill, range(0, n, height)[::-1], offset(n) * tiles.seconds, "comparing rows")
    return triangle
