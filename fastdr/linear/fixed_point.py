"""FastICA's fixed-point iteration on white data (Hyvarinen, 1999)."""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from fastdr.linalg.dense import top_of_dense
from fastdr.runtime import compiled
from fastdr.runtime.chunks import Chunked
from fastdr.runtime.threads import Workers

CONTRASTS = ("logcosh", "exp", "cube")  # numbered as in `contrast.pyx`
_VALUE = "the value of logcosh"
_GAUSSIAN_LOGCOSH = 0.3745672074914381  # the mean of log cosh over a standard normal


def _block_sums(
    units: np.ndarray, fun: Any, options: dict[str, Any], threads: int, white: np.ndarray
) -> np.ndarray:
    if callable(fun):
        values, slopes = fun(units @ white.T, **options)
        return np.column_stack([values @ white, np.broadcast_to(slopes, len(units)) * len(white)])
    (n, d), matrix = white.shape, np.ascontiguousarray(units, white.dtype)
    kind, alpha = (*CONTRASTS, _VALUE).index(fun), options.get("alpha", 1.0)

    def sums(start: int, stop: int) -> np.ndarray:
        return compiled.contrast.sums(kind, alpha, white[start:stop], matrix)

    seconds = (2e-10 * d + len(units) * (5e-10 + 4e-11 * d)) * white.itemsize / 8
    return np.sum(Workers(threads, verbose=False).split(sums, n, seconds, "", 2048), axis=0)


def _means(
    white: Any, units: np.ndarray, fun: Any, options: dict[str, Any], workers: Workers
) -> np.ndarray:
    # Over the rows z, the means of g(W z) z' and, as one more column, of g'(W z).
    task = partial(_block_sums, units, fun, options, workers.threads)
    sums = white.reduce(task, operator.add, workers) if isinstance(white, Chunked) else task(white)
    return sums / len(white)


class Newton:
    """The map W -> E[g(W z) z'] - diag(E[g'(W z)]) W, iterated to a fixed point.

    Early steps are far from it, and run in float32. Convergence is only ever declared on a step
    in the data's own precision.
    """

    def __init__(
        self,
        white: np.ndarray,
        fun: Any,
        options: dict[str, Any],
        tol: float,
        max_iter: int,
        workers: Workers,
    ) -> None:
        self.fun, self.options, self.workers = fun, options, workers
        self.white, self.tol, self.max_iter = white, tol, max_iter
        self.rough = white
        large = isinstance(white, np.ndarray) and white.size > 1 << 16
        if large and not callable(fun) and 1e-3 < np.ptp(white) < 1e6:
            self.rough = white.astype(np.float32, copy=False)
        self.iterations, self.converged = 0, True

    def _step(self, units: np.ndarray, white: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):
            means = _means(white, units, self.fun, self.options, self.workers)
            new = means[:, :-1] - means[:, -1:] * units
        if not np.isfinite(new).all():
            raise ValueError("FastICA's update is not finite. Whiten the data, or check `fun`.")
        return new

    def settle(
        self, units: np.ndarray, normalised: Callable[[np.ndarray], np.ndarray]
    ) -> np.ndarray:
        """Step and normalise until no row turns any more."""
        white = self.rough
        for count in self.workers.steps(range(1, self.max_iter + 1), "unmixing"):
            self.iterations = max(self.iterations, count)
            while True:
                new = normalised(self._step(units, white))
                turn = np.abs(np.abs(np.vecdot(new, units)) - 1).max()
                if white is self.white or turn > max(self.tol, 1e-6):
                    break
                white = self.white
            if turn < self.tol:
                return new
            units = new
        self.converged = False
        return units


def _decorrelated(units: np.ndarray) -> np.ndarray:
    # The nearest orthogonal matrix.
    values, vectors, least = top_of_dense(units @ units.T, len(units))
    if least > 1e-6 * values[0]:
        return vectors.T / np.sqrt(values) @ vectors @ units
    left, _, right = np.linalg.svd(units)
    return left @ right


def parallel(newton: Newton, start: np.ndarray) -> np.ndarray:
    """Find all units at once, keeping them orthogonal symmetrically."""
    return newton.settle(_decorrelated(start), _decorrelated)


def deflation(newton: Newton, start: np.ndarray) -> np.ndarray:
    """Find one unit after another, each orthogonal to those before."""
    units = np.zeros_like(start)

    def normalised(unit: np.ndarray) -> np.ndarray:
        for _ in range(2):
            unit = unit - unit @ units.T @ units
        # With nothing to prefer, any direction that is left will do.
        return unit / np.linalg.norm(unit) if unit.any() else np.linalg.svd(units)[2][-1:]

    for j in newton.workers.steps(range(len(start)), "unmixing"):
        units[j] = newton.settle(start[j : j + 1] / np.linalg.norm(start[j]), normalised)
    return units


def negentropy(white: np.ndarray, units: np.ndarray, workers: Workers) -> np.ndarray:
    """Return each source's squared distance from a Gaussian in the mean of log cosh."""
    return np.square(_means(white, units, _VALUE, {}, workers)[:, -1] - _GAUSSIAN_LOGCOSH)
