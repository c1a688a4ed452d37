"""Stress as a function of the embedding: metric, Sammon's, and Kruskal's non-metric."""

from functools import reduce
from itertools import pairwise
from operator import iadd
from typing import NamedTuple

import numpy as np
from scipy.optimize import isotonic_regression

from fastdr.kernels.stress.order import MOST_ROWS, sorted_pairs
from fastdr.kernels.stress.triangle import offset, rows_of
from fastdr.runtime import compiled, memory
from fastdr.runtime.threads import Workers

_PAIR_SECONDS = 7e-10


class Sums(NamedTuple):
    """Weighted sums over the known pairs."""

    misfit: float  # of (distance - target)**2
    squares: float  # of distance**2
    targets: float  # of target**2
    weight: float


def as_axes(points: np.ndarray) -> np.ndarray:
    """Return points axis-major, padded as the kernels take them."""
    axes = memory.aligned_empty((points.shape[1], len(points) // 8 * 8 + 8))
    axes[:, : len(points)], axes[:, len(points) :] = points.T, 0
    return axes


class Stress:
    """Least squares between distances and `targets / unit`, both triangles of n rows."""

    floor = 0.0  # a value so small that progress is judged against it instead

    def __init__(
        self,
        n: int,
        targets: np.ndarray,
        unit: float,
        weights: np.ndarray | None,
        sammon: bool,
        workers: Workers,
    ) -> None:
        self.n, self.targets, self.weights, self.sammon = n, targets, weights, sammon
        self.scale, self.workers = 1 / unit, workers
        seconds = offset(n) * _PAIR_SECONDS
        count = int(min(max(seconds / 1e-4, 1), max(8, seconds / 0.02)))
        self.spans = list(
            pairwise(np.sqrt(np.linspace(0, n * n, count + 1)).round().astype(int).tolist())
        )

    def sums(self, points: np.ndarray) -> tuple[Sums, np.ndarray]:
        """Return the sums, and the gradient of the first."""
        axes = as_axes(points)
        seconds = offset(self.n) * _PAIR_SECONDS * (1 + points.shape[1] / 2) / 2

        def add(span: tuple[int, int]) -> tuple[tuple[float, ...], np.ndarray]:
            gradient, pairs = memory.aligned_empty(axes.shape), slice(*map(offset, span))
            gradient[:], weights = 0, None if self.weights is None else self.weights[pairs]
            settings = self.targets[pairs], weights, self.scale, self.sammon
            return compiled.stress.add_pairs(axes, *settings, *span, gradient), gradient

        parts = self.workers.each(add, self.spans, seconds, "stress")
        sums, gradients = zip(*parts, strict=True)
        return Sums(*map(sum, zip(*sums, strict=True))), 2 * reduce(iadd, gradients)[:, : self.n].T

    def __call__(self, points: np.ndarray) -> tuple[float, np.ndarray]:
        """Return the misfit as a share of the squared targets, and its gradient."""
        sums, gradient = self.sums(points)
        return sums.misfit / (sums.targets or 1), gradient / (sums.targets or 1)

    def stiffness(self, uniform: bool) -> np.ndarray:
        """Return each point's total weight, which sets how far a step should move it."""
        totals = np.full(self.n, self.n - 1.0 if uniform else 0.0)
        for i, row in enumerate(() if uniform else rows_of(self.targets, self.n)):
            known = row > 0 if self.sammon else row == row
            weights = (
                1 / np.where(known, row * np.float64(self.scale), np.inf)
                if self.sammon
                else known * 1.0
            )
            if self.weights is not None:
                weights *= self.weights[offset(i) : offset(i + 1)]
            totals[:i] += weights
            totals[i] += weights.sum()
        return totals


class RankStress(Stress):
    """The square of Kruskal's stress-1. The targets, which it overwrites, give only an order."""

    floor = 1e-3  # a solution that degenerates can lower its stress for ever

    def __init__(
        self,
        n: int,
        targets: np.ndarray,
        weights: np.ndarray | None,
        primary: bool,
        workers: Workers,
    ) -> None:
        remedy = "Fit on fewer rows and transform the rest."
        if n > MOST_ROWS:
            raise ValueError(f"Non-metric MDS takes at most {MOST_ROWS:,} rows. {remedy}")
        memory.require(32 * len(targets), f"Ranking the pairs of {n:,} rows", remedy)
        targets[targets <= 0] = np.nan  # as in scikit-learn
        self.pairs, self.ranked, self.runs = sorted_pairs(targets, n, workers)
        self.tied = np.append(self.ranked[1:] == self.ranked[:-1], False).view(np.uint8)
        self.primary = primary
        super().__init__(n, targets.astype(np.float64, copy=False), 1.0, weights, False, workers)

    def regress(self, points: np.ndarray) -> tuple[list[np.ndarray], list[np.ndarray], float]:
        """Return the monotone fit's values and block lengths by run, and its explained share."""
        points = np.ascontiguousarray(points)

        def pool(run: slice) -> tuple[np.ndarray, float]:
            return compiled.monotone.pool(
                points, self.pairs[run], self.tied[run], self.weights, self.primary
            )

        parts = self.workers.each(pool, self.runs, 1e-8 * len(self.pairs), "ranking")
        sums, masses, _ = np.hstack([blocks for blocks, _ in parts])
        values = isotonic_regression(sums / masses, weights=masses).x
        explained = float(values @ sums) / (sum(squares for _, squares in parts) or 1)
        lengths = [blocks[2] for blocks, _ in parts]
        return np.split(values, np.cumsum([len(part) for part in lengths])[:-1]), lengths, explained

    def __call__(self, points: np.ndarray) -> tuple[float, np.ndarray]:
        """Return S = sum w (d - fit)**2 / sum w d**2, and its gradient.

        Against the targets fit / (1 - S), the metric gradient is a multiple of that of S.
        """
        if not self.runs:
            return 0.0, np.zeros_like(points)
        values, lengths, explained = self.regress(points)

        def spread(r: int) -> None:
            fit = values[r] / (explained or 1)
            compiled.monotone.spread(self.pairs[self.runs[r]], fit, lengths[r], self.targets)

        self.workers.each(spread, range(len(self.runs)), 2e-9 * len(self.pairs), "ranking")
        sums, gradient = self.sums(points)
        value = sums.misfit / (sums.squares + sums.misfit) if explained else 1.0
        return value, gradient * (1 - value) / sums.squares

    def curve(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return knots of the map from dissimilarity to distance, from the origin on."""
        if not self.runs:
            return np.array([0.0, 1.0]), np.zeros(2)
        values, lengths = map(np.concatenate, self.regress(points)[:2])
        middles = self.ranked[(np.cumsum(lengths) - (lengths + 1) // 2).astype(np.intp)]
        knots, first = np.unique(middles, return_index=True)
        means = np.add.reduceat(values * lengths, first) / np.add.reduceat(lengths, first)
        some = np.unique(np.linspace(0, len(knots) - 1, 2000).astype(int))
        return np.concatenate([[0.0], knots[some]]), np.concatenate([[0.0], means[some]])
