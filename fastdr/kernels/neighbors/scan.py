"""The blocked route: filter all pairs in float32 under a rounding margin, then rank exactly."""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from fastdr.kernels.metrics import Norm
from fastdr.kernels.neighbors import projection
from fastdr.kernels.neighbors.tree import partition
from fastdr.kernels.pairwise.tiles import sample_mean
from fastdr.runtime import compiled
from fastdr.runtime.arrays import power_of_two
from fastdr.runtime.blas import serial_blas
from fastdr.runtime.memory import aligned_empty
from fastdr.runtime.threads import Workers

REACH = 2.0**16  # how much larger than the points a query may be, before float32 overflows
_ROUNDING = 2.0**-24
_BLOCK = 192  # a multiple of every build's tile height and panel width
_ORDERING_AXES = 8


class Coordinates(NamedTuple):
    """Rows as the filter sees them. All but `exact` and `whole` are in `order`, and padded."""

    exact: np.ndarray
    order: np.ndarray
    columns: np.ndarray
    bias: np.ndarray  # the filter's value starts as the sum of two of these
    slack: np.ndarray
    whole: np.ndarray | None  # every column in float32, if `columns` only give a bound
    step: float  # between filter values, if the rows are whole numbers and the filter resolves it


def pair_seconds(norm: Norm, d: int) -> float:
    """Estimate filtering one pair on all its columns."""
    return (d + 6) * projection.COLUMN_SECONDS * (1 if norm <= Norm.SQEUCLIDEAN else 2.5)


def build_seconds(n: int, d: int) -> float:
    """Estimate preparing n rows."""
    return 1e-4 + n * (1e-8 + 2.5e-9 * d)


def ranking_seconds(n: int, d: int, k: int) -> float:
    """Estimate keeping one query's list and ranking it."""
    return k * ((1 + math.log(n / k)) * (1.5e-8 + 2e-10 * k) + 2e-10 * d) + 1e-7


class Scan:
    """The rows of X, packed for about so many `queries`, or if None for a search among them."""

    def __init__(
        self,
        norm: Norm,
        X: np.ndarray,
        magnitude: float,
        k: int,
        queries: int | None,
        workers: Workers,
    ) -> None:
        n, d = X.shape
        self.norm, self.euclidean = norm, norm <= Norm.SQEUCLIDEAN
        # Large units keep small differences clear of float32's underflow.
        self.centre, self.scale = sample_mean(X), 2.0**24 / power_of_two(magnitude or 1.0)
        self.seconds = pair_seconds(norm, d)
        self.tolerance = 2 * _ROUNDING * (d + 32)  # the filter's error, as a share of the value
        self.projection: projection.Projection | None = None
        m = n if queries is None else queries
        whole, plain = None, m * n * self.seconds / (2 if queries is None else 1)
        with serial_blas():
            if self.euclidean and d >= 32 and plain > 2 * projection.setup_seconds(n, d):
                whole = self._whole(X, workers)
                found = projection.find_projection(whole, d, k, workers)
                if found is not None and found.seconds * m * n < plain:
                    self.projection, self.seconds = found, found.seconds
            self.points = self.coordinates(X, workers, whole if self.projection else None)

        columns, width = self.points.columns, compiled.scan.PANEL_WIDTH
        signs = np.full(columns.shape[1], -1 if self.euclidean else 1, np.float32)
        stages = [0, d]
        if self.projection is not None:
            # Each stage ends with a residual column, which the next begins by taking back.
            stages = [0] + [axes + 2 * i + 1 for i, axes in enumerate(self.projection.widths)]
            signs[stages[1:-1]] = 1
        self.stages = np.array(stages, np.int32)
        blocks = columns[: -(-n // width) * width].reshape(-1, width, len(signs))
        self.panels = aligned_empty((len(blocks), len(signs), width), np.float32)

        def pack(start: int, stop: int) -> None:
            compiled.scan.pack(blocks[start:stop], signs, self.panels[start:stop])

        workers.split(pack, len(blocks), 3e-10 * width * len(signs), "packing")
        if self.projection is not None:
            self.middles = blocks[:, :, : self.projection.widths[0]].mean(axis=1)

    def _centred(
        self, X: np.ndarray, width: int, workers: Workers, sizes: np.ndarray | None = None
    ) -> np.ndarray:
        # `sizes` receives the rows' squared norms, taken while each is in the cache.
        n, d = X.shape
        out = aligned_empty((-(-n // _BLOCK) * _BLOCK, width), np.float32)
        out[n:] = 0

        def convert(start: int, stop: int) -> None:
            rows = out[start:stop]
            compiled.centring.shift_rows(X[start:stop], self.centre, self.scale, rows)
            if sizes is not None:
                np.vecdot(rows, rows, out=sizes[start:stop])

        workers.split(convert, n, 4e-10 * d + 2e-9, "centring")
        return out

    def _whole(self, X: np.ndarray, workers: Workers) -> np.ndarray:
        return self._centred(X, -(-X.shape[1] // 32) * 32, workers)[: len(X)]

    def _project(self, whole: np.ndarray, workers: Workers) -> tuple[np.ndarray, np.ndarray]:
        assert self.projection is not None
        axes, widths, _ = self.projection
        columns = np.empty((len(whole), widths[-1] + 2 * len(widths) - 1), np.float32)
        squares = np.empty(len(whole))

        def project(start: int, stop: int) -> None:
            rows = whole[start:stop, : len(axes)].astype(np.float64)
            squares[start:stop], projected = np.vecdot(rows, rows), rows @ axes
            parts = []
            for done, width in zip([0, *widths], widths, strict=False):
                rest = projection.residuals(squares[start:stop], projected[:, :width])[:, None]
                parts += [projected[:, done:width], rest, rest]
            np.concatenate(parts[:-1], axis=1, out=columns[start:stop])

        workers.split(project, len(whole), 2.5e-11 * axes.size, "projecting", 64, most=256)
        return columns, squares

    def coordinates(
        self, X: np.ndarray, workers: Workers, whole: np.ndarray | None = None
    ) -> Coordinates:
        """Prepare rows for the filter."""
        n, d = X.shape
        order = np.arange(n, dtype=np.int32)
        if self.projection is None:
            sizes = np.empty(n, np.float32)
            columns = self._centred(X, d, workers, sizes)
        else:
            whole = self._whole(X, workers) if whole is None else whole
            projected, sizes = self._project(whole, workers)
            # Nearby rows share tiles, so most tiles fail at the first stage.
            order = partition(np.ascontiguousarray(projected[:, :_ORDERING_AXES]), workers)[0]
            columns = np.zeros((-(-n // _BLOCK) * _BLOCK, projected.shape[1]), np.float32)
            columns[:n], sizes = projected[order], sizes[order]
        bias, slack = np.full((2, len(columns)), np.inf, np.float32)
        # A point's error is bounded through the query's own size, as |y| <= |x| + distance.
        if self.euclidean:
            bias[:n], slack[:n] = sizes / 2, 6 * _ROUNDING * (columns.shape[1] + 8) * sizes + 1e-34
        else:
            bias[:n], slack[:n] = 0, 4 * _ROUNDING * np.sqrt(sizes) * d**0.5 + 1e-18
        step = self._step(X, sizes, slack[:n]) if (X[0] == np.rint(X[0])).all() else 0.0
        return Coordinates(X, order, columns, bias, slack, whole, step)

    def _step(self, X: np.ndarray, sizes: np.ndarray, slack: np.ndarray) -> float:
        # Counts and bits are full of ties, which a filter that is exact can break by itself.
        step, largest = float(self.scale), float(sizes.max())
        if self.euclidean:
            step, farthest = step * step / 2, 2 * largest
        else:
            farthest = 2 * math.sqrt(largest * X.shape[1])
        if not float(slack.max()) + self.tolerance * farthest < step / 8 < 2.0**50:
            return 0.0
        rows = max(1, 2**15 // X.shape[1])
        blocks = (X[at : at + rows] for at in range(0, len(X), rows))
        return step * all((block == np.rint(block)).all() for block in blocks)

    def search(
        self,
        queries: np.ndarray | None,
        workers: Workers,
        target: tuple[np.ndarray, np.ndarray] | np.ndarray,
    ) -> list[np.ndarray]:
        """Fill the tables in `target` or, if it holds radii, list pairs that may be within them."""
        with serial_blas():
            asked = self.points if queries is None else self.coordinates(queries, workers)
        (n, d), m = self.points.exact.shape, len(asked.order)
        k = target[0].shape[1] if isinstance(target, tuple) else 0
        limit = np.full(len(asked.bias), -np.inf, np.float32)
        limit[:m] = np.finfo(np.float32).max
        if not isinstance(target, tuple):
            with np.errstate(over="ignore"):
                reach = target[asked.order] * self.scale
                if self.euclidean:
                    reach *= (reach if self.norm == Norm.EUCLIDEAN else self.scale) / 2
                limit[:m] = np.minimum(reach * (1 + self.tolerance) + asked.slack[:m], limit[:m])
        scan = compiled.scan.Scan(
            self.norm, asked, self.points, self.panels, self.stages, self.tolerance, k, limit
        )
        ranking = ranking_seconds(n, d, k or 10)

        def finish(start: int, stop: int) -> None:
            if isinstance(target, tuple):
                scan.finish(start, stop, *target)

        if queries is None and self.projection is None and n * n * self.seconds > 4e-3:
            scan.reset(0, m)
            found = self._compare_halves(scan, workers)
            workers.split(finish, m, ranking / 4, "ranking")
            return found

        def search(start: int, stop: int) -> np.ndarray:
            panels = np.arange(len(self.panels))
            if self.projection is not None:  # nearest first, for tight limits early
                middle = asked.columns[start:stop, : self.middles.shape[1]].mean(axis=0)
                gaps = self.middles - middle
                panels = np.argsort(np.vecdot(gaps, gaps))
            scan.reset(start, stop)
            found = scan.compare(start, stop, panels, False)
            finish(start, stop)
            return found

        most = 96 if self.projection is not None else 384
        return workers.split(search, m, n * self.seconds + ranking, "neighbours", 48, most)

    def _compare_halves(self, scan: "compiled.scan.Scan", workers: Workers) -> list[np.ndarray]:
        # Each pair of blocks meets once and serves both. As in a round-robin tournament, no block
        # plays twice in a round, so no two threads touch the same list.
        n, width = len(self.points.order), compiled.scan.PANEL_WIDTH
        largest = max(_BLOCK, math.sqrt(2e-2 / self.seconds))
        count = 4 * workers.threads * math.ceil(n / largest / 4 / workers.threads)
        edges = np.minimum(np.linspace(0, -(-n // _BLOCK), count + 1).round() * _BLOCK, n)
        blocks = [(int(a), int(b)) for a, b in pairwise(edges) if a < b]

        def meet(pair: tuple[int, int]) -> np.ndarray:
            rows, (first, last) = blocks[pair[0]], blocks[pair[1]]
            panels = np.arange(first // width, -(-last // width))
            return scan.compare(*rows, panels, pair[0] != pair[1])

        found = []
        for turn in workers.steps(range(len(blocks)), "neighbours"):
            pairs = [(i, j) for i in range(len(blocks)) if i <= (j := (turn - i) % len(blocks))]
            pairs.sort(key=lambda pair: pair[0] == pair[1])
            found += workers.each(meet, pairs, n * n * self.seconds / len(blocks), "")
        return found
