"""FastICA's fixed-point iteration on white data (Hyvarinen, 1999)."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fastdr.runtime import compiled
from fastdr.runtime.threads import Workers

CONTRASTS = ("logcosh", "exp", "cube")  # numbered as in `contrast.pyx`
_LOGCOSH_VALUE = 3
_GAUSSIAN_LOGCOSH = 0.3745672074914381  # the mean of log cosh over a standard normal


def _means(
    white: np.ndarray, units: np.ndarray, kind: int, alpha: float, workers: Workers
) -> np.ndarray:
    # Over the rows z, the means of g(W z) z' and, as one more column, of g'(W z).
    (n, d), matrix = white.shape, np.ascontiguousarray(units, white.dtype)

    def sums(start: int, stop: int) -> np.ndarray:
        return compiled.contrast.sums(kind, alpha, white[start:stop], matrix)

    seconds = (2e-10 * d + len(units) * (5e-10 + 4e-11 * d)) * white.itemsize / 8
    return np.sum(workers.split(sums, n, seconds, "", 2048), axis=0) / n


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
        if not callable(fun) and white.size > 1 << 16 and 1e-3 < np.ptp(white) < 1e6:
            self.rough = white.astype(np.float32, copy=False)
        self.iterations, self.converged = 0, True

    def _step(self, units: np.ndarray, white: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):
            if callable(self.fun):
                values, slopes = self.fun(units @ white.T, **self.options)
                new = values @ white / len(white) - np.reshape(slopes, (-1, 1)) * units
            else:
                kind, alpha = CONTRASTS.index(self.fun), self.options.get("alpha", 1.0)
                means = _means(white, units, kind, alpha, self.workers)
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
    values, vectors = np.linalg.eigh(units @ units.T)
    if values[0] > 1e-6 * values[-1]:
        return vectors / np.sqrt(values) @ vectors.T @ units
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
    return np.square(_means(white, units, _LOGCOSH_VALUE, 1.0, workers)[:, -1] - _GAUSSIAN_LOGCOSH)
