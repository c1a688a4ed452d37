"""Ways to compute one tile of a matrix of comparisons, and the schedule that fills it."""

from abc import ABC, abstractmethod
from enum import IntEnum
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from fastdr.kernels.metrics import Norm
from fastdr.runtime import compiled
from fastdr.runtime.arrays import Matrix
from fastdr.runtime.blas import serial_blas
from fastdr.runtime.sparse import csr_parts
from fastdr.runtime.threads import Workers

_PADDING = 16  # the kernels read whole vectors


class Link(IntEnum):
    """What becomes of a sum s, numbered as in `pairwise.pyx`."""

    SCALE = 0  # gain * s
    ROOT = 1  # gain * sqrt(s)
    DECAY = 2  # exp(-gain * s)
    POWER = 3  # (gain * s + offset) ** degree
    TANH = 4  # tanh(gain * s + offset)


class Recipe(NamedTuple):
    """A sum over the columns of two rows, and a function of it."""

    norm: Norm
    p: float = 2.0
    link: Link = Link.SCALE
    gain: float = 1.0
    offset: float = 0.0
    degree: float = 1.0


class Tiles(ABC):
    """The comparisons of the rows of X with those of Y."""

    tile: tuple[int, int]  # the best shape to compute at once
    seconds: float  # for one entry
    mirrored = False  # whether a self-comparison computes one triangle and copies it

    def __init__(self, X: Matrix, Y: Matrix) -> None:
        self.X, self.Y = X, Y
        self.shape = X.shape[0], Y.shape[0]
        self.dtype = X.dtype

    @abstractmethod
    def compute(self, rows: slice, columns: slice, out: np.ndarray) -> bool:
        """Write one tile to `out`, of this dtype, and return whether all of it is finite."""

    def write(self, rows: slice, columns: slice, out: np.ndarray) -> None:
        """Write one tile to `out`, of either float type."""
        target = out if out.dtype == self.dtype else np.empty(out.shape, self.dtype)
        finite = self.compute(rows, columns, target)
        if target is not out:
            with np.errstate(over="ignore"):
                out[:] = target
            finite = finite and (out.itemsize == 8 or bool(np.isfinite(out).all()))
        if not finite:
            i, j = np.argwhere(~np.isfinite(out))[0]
            raise ValueError(
                f"Comparing rows {rows.start + i} and {columns.start + j} gives {out[i, j]} in "
                f"{out.dtype}. Rescale the data, or check the parameters of the metric or kernel."
            )

    def strip(self, start: int, stop: int, lower: bool = False) -> np.ndarray:
        """Return rows, on the calling thread: whole or, if `lower`, up to column `stop`."""
        end, step = start if lower else self.shape[1], self.tile[1]
        out = np.empty((stop - start, stop if lower else end), self.dtype)
        spans = [slice(left, min(left + step, end)) for left in range(0, end, step)]
        # By itself, the square on the diagonal is half the work for BLAS.
        for columns in spans + [slice(start, stop)] * lower:
            self.write(slice(start, stop), columns, out[:, columns])
        return out

    @property
    def strip_height(self) -> int:
        """The rows in a strip: enough to repay packing the others, and few enough to share out."""
        m, n = self.shape
        return max(min(self.X.shape[1] // 2, 384, m // 3, 2**22 // n), 2**16 // n, 24) // 12 * 12

    def _shared_out(self, mirrored: bool, threads: int) -> tuple[int, int]:
        # A shape that leaves a few tiles for each thread.
        (m, n), (height, width) = self.shape, self.tile
        while -(-m // height) * -(-n // width) < 8 * (1 + mirrored) and height >= 96:
            height, width = height // 96 * 48, width if width >= n > 2048 else -(-width // 2)
        return height, width

    def fill(self, out: np.ndarray, workers: Workers, may_mirror: bool = True) -> np.ndarray:
        """Write the whole matrix to `out`."""
        (m, n), mirrored = self.shape, may_mirror and self.mirrored and self.X is self.Y
        (height, width), seconds = self.tile, m * n * self.seconds / (1 + mirrored)
        if seconds > 4e-4:
            height, width = self._shared_out(mirrored, workers.threads)
        width = height if mirrored and width < n else width

        def fill_tile(corner: tuple[int, int]) -> None:
            top, left = corner
            bottom = min(top + height, m)
            right = min(left + width, bottom if mirrored else n)
            self.write(slice(top, bottom), slice(left, right), out[top:bottom, left:right])
            if mirrored:
                compiled.pairwise.mirror(out, top, bottom, left, right)

        corners = [
            (top, left)
            for top in reversed(range(0, m, height))
            for left in range(0, top + 1 if mirrored else n, width)
        ]
        with serial_blas():
            workers.each(fill_tile, corners, seconds, "comparing rows")
        return out


def _is_thin(recipe: Recipe, X: np.ndarray, Y: np.ndarray) -> bool:
    return min(len(X), len(Y)) < 4 and X.shape[1] >= 16 and recipe.norm != Norm.MINKOWSKI


class DirectTiles(Tiles):
    """Sums in registers, straight from the differences."""

    def __init__(self, recipe: Recipe, X: np.ndarray, Y: np.ndarray) -> None:
        super().__init__(X, Y)
        self.recipe = recipe
        row_bytes = X.shape[1] * X.itemsize
        self.seconds = 3e-10 + row_bytes * (2e-10 if recipe.norm == Norm.MINKOWSKI else 2.5e-12)
        self.mirrored = self.seconds > 6e-10
        # The packed columns stay in the L2 cache.
        width = min(max(2**19 // row_bytes // 192, 1) * 192, 384 if self.mirrored else 3072)
        self.tile = (width if self.mirrored else 192, width)
        self.thin = _is_thin(recipe, X, Y)
        if self.thin:
            self.seconds, self.mirrored, self.tile = 4e-9 + 2e-11 * row_bytes, False, (3072, 3072)

    def compute(self, rows: slice, columns: slice, out: np.ndarray) -> bool:
        """Run the direct kernel."""
        kernel = compiled.pairwise.thin_tile if self.thin else compiled.pairwise.direct_tile
        return kernel(self.recipe, self.X[rows], self.Y[columns], out)


class ProductTiles(Tiles):
    """Inner products by BLAS. Squared distances expand into them about the data's centre."""

    mirrored = True

    def __init__(self, recipe: Recipe, X: np.ndarray, Y: np.ndarray, workers: Workers) -> None:
        super().__init__(X, Y)
        self.recipe, self.left, self.right = recipe, X, Y
        d = X.shape[1]
        self.seconds = 5e-10 + d * X.itemsize * 2.5e-12
        self.tile = (384, 384) if d < 256 else (768, 768)
        if recipe.norm != Norm.DOT:
            mean = sample_mean(Y).astype(X.dtype)
            centre = None if _is_near(Y, mean) else mean
            self.right, self.right_squares = self._centred(Y, centre, workers)
            self.left, self.left_squares = self.right, self.right_squares
            if X is not Y:
                self.left, self.left_squares = self._centred(X, centre, workers)
            # BLAS sums in runs of a few hundred terms. At worst each errs by half a unit, which
            # may cost a distance 1e-4 (float32) or 1e-10 (float64) of its value.
            terms = min(d, 384 + d // 128) + 8
            self.share = terms * (6e-8 / 2e-4 if X.itemsize == 4 else 1.2e-16 / 2e-10)

    @staticmethod
    def _centred(
        X: np.ndarray, centre: np.ndarray | None, workers: Workers
    ) -> tuple[np.ndarray, ...]:
        centred = X if centre is None else np.empty_like(X)
        squares = np.zeros(len(X) + _PADDING, X.dtype)

        def subtract(start: int, stop: int) -> None:
            with np.errstate(all="ignore"):  # entries that overflow are computed again
                if centre is not None:
                    np.subtract(X[start:stop], centre, out=centred[start:stop])
                np.vecdot(centred[start:stop], centred[start:stop], out=squares[start:stop])

        seconds = X[0].nbytes * (2e-11 if centre is None else 6e-11)
        workers.split(subtract, len(X), seconds, "centring", most=max(8, 2**16 // X.shape[1]))
        return centred, squares

    def _shared_out(self, mirrored: bool, threads: int) -> tuple[int, int]:
        # BLAS packs both sides of each tile, so there are only as many as share out evenly. A
        # tile on the diagonal is half the work.
        counts = [-(-size // side) for size, side in zip(self.shape, self.tile, strict=True)]
        longer = int(self.shape[1] > self.shape[0])
        if counts[0] * counts[1] < 16 * threads:
            counts[longer] = -(-counts[longer] // threads) * threads
        height, width = (
            -(-size // count // 8) * 8 for size, count in zip(self.shape, counts, strict=True)
        )
        return height, height if mirrored else width

    def compute(self, rows: slice, columns: slice, out: np.ndarray) -> bool:
        """Multiply, then finish the tile while it is in cache."""
        sums = _padded(out.shape, self.dtype)
        with np.errstate(all="ignore"):
            np.matmul(self.left[rows], self.right[columns].T, out=sums)
        expansion = None
        if self.recipe.norm != Norm.DOT:
            squares = self.left_squares[rows], self.right_squares[columns]
            expansion = (self.X[rows], self.Y[columns], *squares, self.share)
        return compiled.pairwise.finish_tile(self.recipe, sums, out, expansion)


class SparseTiles(Tiles):
    """Sums over the columns that two sparse rows share."""

    def __init__(self, recipe: Recipe, X: Matrix, Y: Matrix) -> None:
        super().__init__(X, Y)
        self.recipe = recipe
        self.rows, self.others, self.columns = csr_parts(X), csr_parts(Y), csr_parts(Y.tocsc())
        power = 1 if recipe.norm == Norm.CITYBLOCK else 2
        with np.errstate(over="ignore"):
            self.sizes, self.other_sizes = (abs(Z).power(power).sum(axis=1) for Z in (X, Y))
        shared = np.diff(self.columns[0])[X.indices].sum() / (X.shape[0] * Y.shape[0])
        if recipe.norm in (Norm.CHEBYSHEV, Norm.MINKOWSKI):
            shared = 5 * (X.nnz / X.shape[0] + Y.nnz / Y.shape[0])
        self.seconds = 1e-9 * (1 + shared)
        self.tile = (max(1, min(48, 2**17 // Y.shape[0])), Y.shape[0])

    def strip(self, start: int, stop: int, lower: bool = False) -> np.ndarray:
        """Return rows, which are always computed whole."""
        return super().strip(start, stop)[:, : stop if lower else None]

    def compute(self, rows: slice, columns: slice, out: np.ndarray) -> bool:
        """Compute whole rows, and keep the columns asked for."""
        start, head, weight = self.rows
        some = start[rows.start : rows.stop + 1], head, weight
        sums = _padded((len(out), self.shape[1]), np.float64)
        compiled.sparse.sum_rows(
            self.recipe.norm, self.recipe.p, some, self.others, self.columns, self.sizes[rows],
            self.other_sizes, sums,
        )  # fmt: skip
        if columns.start:
            sums[:, : out.shape[1]] = sums[:, columns].copy()
        return compiled.pairwise.finish_tile(self.recipe, sums, out)


def _padded(shape: tuple[int, ...], dtype: np.dtype | type) -> np.ndarray:
    return np.empty(shape[0] * shape[1] + _PADDING, dtype)[:-_PADDING].reshape(shape)


def _sample(X: np.ndarray) -> np.ndarray:
    return X[:: max(1, len(X) // min(256, max(8, min(24, 2**15 // X.shape[1]), len(X) // 32)))]


def _is_near(X: np.ndarray, centre: np.ndarray) -> bool:
    # Whether centring would save so few digits that it is not worth a copy.
    with np.errstate(all="ignore"):
        sample = _sample(X)
        share = centre @ centre / np.vecdot(sample, sample).mean()
    return bool(share < (0.9 if X.itemsize == 8 else 0.2))


def sample_mean(X: np.ndarray) -> np.ndarray:
    """Return a point amid the rows, from a sample of them."""
    sample = _sample(X)
    return (sample / np.float64(len(sample))).sum(axis=0)


def compiled_tiles(recipe: Recipe, X: Matrix, Y: Matrix, workers: Workers) -> Tiles:
    """Choose the fastest way to apply a recipe to rows of the same form and dtype."""
    if sp.issparse(X):
        return SparseTiles(recipe, X, Y)
    d, fewest = X.shape[1], min(len(X), len(Y))
    if _is_thin(recipe, X, Y):
        return DirectTiles(recipe, X, Y)
    if recipe.norm == Norm.DOT and d > 64:
        return ProductTiles(recipe, X, Y, workers)
    if recipe.norm == Norm.SQEUCLIDEAN and d > 96 and fewest > 32:
        return ProductTiles(recipe, X, Y, workers)
    return DirectTiles(recipe, X, Y)
