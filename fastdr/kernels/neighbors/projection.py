"""Principal axes whose coordinates bound Euclidean distances from below.

With p the projection of x and r the norm of what is left, x . y <= p . p' + r r'.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import scipy.linalg

from fastdr.runtime import compiled
from fastdr.runtime.threads import Workers

COLUMN_SECONDS = 9e-12  # one column of one pair, in the filter
_WIDTHS = (8, 16, 32, 64, 96, 128)
_SAMPLE, _PROBES = 1024, 24


class Projection(NamedTuple):
    """Orthonormal axes, and the numbers of them after which the filter looks at its bound."""

    axes: np.ndarray
    widths: list[int]
    seconds: float  # predicted, for one pair


def setup_seconds(n: int, d: int) -> float:
    """Estimate finding axes and projecting n rows on them."""
    width = min(_WIDTHS[-1], d // 2)
    return 1e-3 + d * width * (1.2e-7 + 2.5e-11 * n)


def residuals(squares: np.ndarray, projected: np.ndarray) -> np.ndarray:
    """Return upper bounds on the norms outside the axes, given the squared norms of the rows."""
    return np.sqrt(np.maximum(squares - np.vecdot(projected, projected), 0) + 1e-11 * squares)


def _leading_axes(sample: np.ndarray, width: int) -> np.ndarray:
    # Any orthonormal axes give a true bound, so two steps of subspace iteration are enough.
    sample = sample / max(float(np.abs(sample).max()), 1e-30)
    basis = sample[:: len(sample) // width][:width].T
    for last in (False, True):
        basis = sample.T @ (sample @ basis)
        if not last:
            basis = scipy.linalg.lu(basis, permute_l=True, check_finite=False)[0]
    basis = scipy.linalg.qr(basis.astype(np.float64), mode="economic", check_finite=False)[0]
    scores = sample @ basis.astype(np.float32)
    return basis @ np.linalg.eigh((scores.T @ scores).astype(np.float64))[1][:, ::-1]


def find_projection(whole: np.ndarray, d: int, k: int, workers: Workers) -> Projection | None:
    """Choose the cheapest bound for centred float32 rows, by trying it on a few queries."""
    n = len(whole)
    widths = [width for width in _WIDTHS if width <= min(d // 2, n // 8)]
    if not widths:
        return None
    picks = np.random.default_rng(0).choice(n, min(n, 2 * _SAMPLE), replace=False)
    fitted, held = np.array_split(picks, 2)
    probes, others = whole[held[:_PROBES]], whole[held[_PROBES:]]
    squares = np.empty((len(probes), n), np.float32)

    def measure(start: int, stop: int) -> None:
        rows = whole[start:stop]
        squares[:, start:stop] = np.vecdot(rows, rows) - 2 * (rows @ probes.T).T

    # One thread finds the axes while the others find how near the probes' neighbours are.
    step = max(1, 2**18 // d)
    tasks: list[Callable[[], Any]] = [lambda: _leading_axes(whole[fitted, :d], widths[-1])]
    tasks += [partial(measure, at, at + step) for at in range(0, n, step)]
    axes = workers.each(lambda task: task(), tasks, 1e-2, "principal axes")[0]
    nearest = np.empty((len(probes), min(k + 1, n)))
    compiled.ranking.select(squares, -1, nearest, np.empty(nearest.shape, np.int64))

    rows = np.vstack([probes, others])[:, :d]
    projected, norms = rows @ axes.astype(np.float32), np.vecdot(rows, rows)
    stages: list[int] = []
    best, filtering, active, done = None, 0.0, 1.0, 0
    for width in widths:
        bound = np.column_stack([projected[:, :width], residuals(norms, projected[:, :width])])
        lower = norms[len(probes) :] - 2 * bound[: len(probes)] @ bound[len(probes) :].T
        surviving = float(np.mean(lower <= nearest[:, -1:]))
        # A tile goes on if any of its pairs survives; neighbouring pairs tend to agree.
        columns = filtering + active * (width - done + 6)
        seconds = columns * COLUMN_SECONDS + 1.5 * max(surviving, k / n) * (2e-8 + 6e-11 * d)
        if best is None or seconds < best.seconds:
            best = Projection(np.ascontiguousarray(axes[:, :width]), [*stages, width], seconds)
        if min(1.0, 2 * surviving**0.5) < 0.7 * active:
            filtering, active, done = columns, 2 * surviving**0.5, width
            stages.append(width)
    return best
