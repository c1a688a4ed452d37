"""Weight, mean and centred scatter: summaries of rows that merge without loss."""

from functools import partial, reduce
from typing import Any, NamedTuple, Self

import numpy as np
import scipy.sparse as sp

from fastdr.linalg.centred import in_safe_units, sparse_frame
from fastdr.runtime import compiled, memory
from fastdr.runtime.arrays import Matrix, check_finite, power_of_two
from fastdr.runtime.blas import serial_blas
from fastdr.runtime.chunks import Chunked
from fastdr.runtime.threads import Workers

_ROUND_SECONDS = 0.1


def _require_scatter(d: int, copies: float) -> None:
    remedy = "Use fewer columns, or PCA's fit with a few components."
    memory.require(8 * d * d * copies, f"The scatter matrix of {d:,} columns", remedy)


class Moments(NamedTuple):
    """The moments of one or more classes of rows, in float64. Their scatter is pooled.

    A class's mean is `anchors + shifts * unit`. The anchor is one of its rows, so means far from
    the origin still merge to full precision.
    """

    weights: np.ndarray
    anchors: np.ndarray
    shifts: np.ndarray
    matrix: np.ndarray  # the scatter over unit**2 or, while `factored`, rows F with F'F that
    factored: bool
    unit: float

    @property
    def means(self) -> np.ndarray:
        """The mean of each class."""
        return self.anchors + self.shifts * self.unit

    @property
    def squares(self) -> np.ndarray:
        """The scatter's diagonal, over unit**2."""
        return (
            np.einsum("ij,ij->j", self.matrix, self.matrix)
            if self.factored
            else self.matrix.diagonal()
        )

    def scatter(self) -> np.ndarray:
        """Return the sum of the outer products of the centred rows, over unit**2."""
        if not self.factored:
            return self.matrix
        _require_scatter(self.matrix.shape[1], 3)
        return self.matrix.T @ self.matrix

    def in_unit(self, unit: float) -> Self:
        """Return the same moments in another unit."""
        if (ratio := self.unit / unit) == 1:
            return self
        matrix = self.matrix * ratio * (1 if self.factored else ratio)
        return self._replace(shifts=self.shifts * ratio, matrix=matrix, unit=unit)

    def relabelled(self, places: np.ndarray, count: int) -> Self:
        """Return the moments with class i moved to `places[i]`, of `count` classes."""
        parts = [np.zeros((count, *part.shape[1:])) for part in self[:3]]
        for new, old in zip(parts, self[:3], strict=True):
            new[places] = old
        return self._replace(weights=parts[0], anchors=parts[1], shifts=parts[2])

    def merged(self, other: Self) -> Self:
        """Return the moments of both sets of rows (Chan, Golub and LeVeque)."""
        if not (self.weights.any() and other.weights.any()):
            return self if self.weights.any() else other
        unit = max(self.unit, other.unit)
        a, b, weights = self.in_unit(unit), other.in_unit(unit), self.weights + other.weights
        anchors = np.where(a.weights[:, None] > 0, a.anchors, b.anchors)
        gaps = (b.anchors - anchors) / unit + b.shifts - a.shifts
        share = b.weights / np.where(weights > 0, weights, 1)
        between = (gaps * np.sqrt(a.weights * share)[:, None])[a.weights * share > 0]
        rows = np.vstack([part.matrix for part in (a, b) if part.factored] + [between])
        factored = a.factored and b.factored and len(rows) < rows.shape[1]
        if not factored:
            _require_scatter(rows.shape[1], 3)
            with serial_blas():
                rows = reduce(np.add, (p.matrix for p in (a, b) if not p.factored), rows.T @ rows)
        if not np.isfinite(rows.max(initial=0)):
            raise ValueError("This batch is too far from the earlier ones for float64.")
        return type(self)(weights, anchors, a.shifts + gaps * share[:, None], rows, factored, unit)


def _dense_moments(
    X: np.ndarray,
    weights: np.ndarray | None,
    rows: np.ndarray,
    bounds: np.ndarray,
    unit: float,
    precision: type,
    workers: Workers,
) -> Moments:
    # `rows[bounds[c]:bounds[c + 1]]` are class c. Blocks cut the classes into runs; each run is
    # centred by itself, and the scatter of the runs' means is added at the end.
    kernels, n, d = compiled.centring, len(rows), X.shape[1]
    factored = n < d
    height = n if factored else min(max(256, 2**15 // d), 2048) * (1 + (precision is np.float32))
    cuts = np.append(np.arange(0, n, height), n)
    starts = np.union1d(bounds, cuts)
    first_run, shifts = np.searchsorted(starts, cuts), np.empty((len(starts) - 1, d))

    def centred(block: int, out: np.ndarray) -> np.ndarray:
        a, b = first_run[block : block + 2]
        kernels.centre_runs(X, rows, starts[a : b + 1], weights, 1 / unit, shifts[a:b], out)
        return out[: starts[b] - starts[a]]

    if factored:
        memory.require(8 * n * d, f"Centring {n:,} rows of {d:,} columns", "Use fewer of either.")
        matrix = centred(0, np.empty((n, d)))
    else:
        # Each lane keeps its own sum, and takes a fixed share of the blocks in every round.
        blocks, seconds = len(cuts) - 1, height * (5e-9 + d * (1e-9 + 1e-11 * d))
        lanes = min(workers.threads, blocks if blocks * seconds > 4e-4 else 1)
        _require_scatter(d, lanes + 2)
        sums = [np.zeros((d, d)) for _ in range(lanes)]

        def add(task: tuple[np.ndarray, range]) -> None:
            out = np.empty((min(height, n), d), precision)
            scratch = np.empty((d, d), np.float32) if precision is np.float32 else None
            for block in task[1]:
                kernels.add_scatter(centred(block, out), task[0], scratch)

        step = lanes * max(1, int(_ROUND_SECONDS / seconds))
        for at in workers.steps(range(0, blocks, step), "moments"):
            shares = [range(at + lane, min(at + step, blocks), lanes) for lane in range(lanes)]
            workers.each(add, list(zip(sums, shares, strict=True)), step * seconds, "")
        matrix = sums.pop()
        while sums:
            matrix += sums.pop()

    masses = (
        np.diff(starts) * 1.0 if weights is None else np.add.reduceat(weights[rows], starts[:-1])
    )
    anchors, totals = X[rows[bounds[:-1]]].astype(np.float64), masses
    if len(starts) > len(bounds):
        class_runs = np.searchsorted(starts, bounds)
        label = np.repeat(np.arange(len(anchors)), np.diff(class_runs))
        gaps = shifts + (X[rows[starts[:-1]]] - anchors[label]) / unit
        totals = np.add.reduceat(masses, class_runs[:-1])
        shifts = np.add.reduceat(gaps * masses[:, None], class_runs[:-1]) / totals[:, None]
        kernels.add_scatter((gaps - shifts[label]) * np.sqrt(masses)[:, None], matrix, None)
    if not factored:
        compiled.pairwise.mirror(matrix, 0, d, 0, d)
    return Moments(totals, anchors, shifts, matrix, factored, unit)


def _sparse_moments(X: Matrix, weights: np.ndarray | None, unit: float) -> Moments:
    _require_scatter(X.shape[1], 4)
    rows, origin, mean, _ = sparse_frame(X, weights, unit)
    total = X.shape[0] if weights is None else weights.sum()
    scatter = (rows.T @ (rows if weights is None else sp.diags_array(weights) @ rows)).toarray()
    scatter -= np.outer(mean, mean * total)
    scatter = np.ascontiguousarray(scatter)
    compiled.pairwise.mirror(scatter, 0, len(scatter), 0, len(scatter))
    return Moments(np.array([total * 1.0]), origin[None] * unit, mean[None], scatter, False, unit)


def _block_moments(classes: int, threads: int, block: Matrix, weights: Any, labels: Any) -> Moments:
    return moments_of(block, Workers(threads, verbose=False), weights, labels, classes)


def moments_of(
    X: Matrix,
    workers: Workers,
    weights: np.ndarray | None = None,
    labels: np.ndarray | None = None,
    classes: int = 1,
    precision: type = np.float64,
) -> Moments:
    """Return the moments of the rows in one blocked pass. Refuses NaN and infinity.

    `labels` number the classes, and a negative one leaves its row out. `precision` is that of
    the products within a block.
    """
    if isinstance(X, Chunked):
        task = partial(_block_moments, classes, workers.threads)
        return X.reduce(task, Moments.merged, workers, weights, labels)
    n, d = X.shape
    codes = np.zeros(n, np.int8) if labels is None else labels
    codes = codes if weights is None else np.where(weights > 0, codes, -1)

    def of_rows(part: slice, unit: float) -> Moments:
        block, some = X[part], None if weights is None else weights[part]
        if labels is None and weights is None:
            rows = np.arange(block.shape[0])
            present = np.zeros(1, int)
            bounds = np.array([0, block.shape[0]])
        else:
            rows = np.argsort(codes[part].astype(np.min_scalar_type(-classes)), kind="stable")
            counts = np.bincount(codes[part].astype(np.intp) + 1, minlength=classes + 1)
            rows, present = rows[counts[0] :], np.flatnonzero(counts[1:])
            bounds = np.concatenate([[0], np.cumsum(counts[1:][present])])
        if not len(rows):
            nothing = np.zeros((classes, d))
            return Moments(np.zeros(classes), nothing, nothing, np.zeros((0, d)), True, unit)
        block = block.toarray() if sp.issparse(block) else block
        with serial_blas():
            found = _dense_moments(block, some, rows, bounds, unit, precision, workers)
        return found if len(present) == classes else found.relabelled(present, classes)

    def compute(unit: float) -> tuple[Moments, np.ndarray]:
        if not sp.issparse(X):
            found = of_rows(slice(None), unit)
        elif labels is None and n >= d and X.nnz < 0.05 * n * d:
            found = _sparse_moments(X, weights, unit)
        else:
            step = max(d, 2**21 // d)
            memory.require(16 * min(step, n) * d, "A dense block of X", "Use fewer columns.")
            parts = (of_rows(slice(at, at + step), unit) for at in range(0, n, step))
            found = reduce(Moments.merged, parts)
        flat = found.matrix.reshape(-1)
        return found, np.einsum("i,i", flat, flat) if found.factored else found.squares

    if sp.issparse(X) or weights is not None or precision is np.float32:
        least, greatest = check_finite(X, "X", workers)  # the pass may skip rows, or overflow early
        if not 1e-12 < max(-least, greatest) < 1e12:
            return compute(power_of_two(max(-least, greatest) or 1.0))[0]
    return in_safe_units(X, workers, compute)
