"""Blocked Floyd-Warshall."""

import numpy as np
from scipy.sparse.csgraph import NegativeCycleError

from fastdr.runtime import compiled
from fastdr.runtime.memory import aligned_empty
from fastdr.runtime.threads import Workers

_PIVOTS = 96
_STEP_SECONDS = 4e-11


def negative_cycle() -> NegativeCycleError:
    """Return the error for a graph that has no shortest paths."""
    return NegativeCycleError(
        "csgraph has a cycle of negative length, so it has no shortest paths. With "
        "directed=False, any negative edge is such a cycle."
    )


def floyd_seconds(n: int) -> float:
    """Estimate the time on one core."""
    return n**3 * _STEP_SECONDS


def floyd_warshall(matrix: np.ndarray, workers: Workers) -> None:
    """Turn a float64 matrix of edge lengths, infinite where there is none, into path lengths."""
    kernels, n = compiled.floyd, len(matrix)
    np.fill_diagonal(matrix, np.minimum(matrix.diagonal(), 0))
    # Few pivots keep the plain loop on the diagonal block a small part of the work.
    depth = n if n < kernels.TILE_WIDTH else min(_PIVOTS, max(8, n // 8))

    def eliminate(first: int) -> None:
        pivots = matrix[first : first + depth]
        if not kernels.close_block(matrix, first, first + len(pivots)):
            raise negative_cycle()
        if len(pivots) == n:
            return
        panels = aligned_empty((-(-n // kernels.TILE_WIDTH), len(pivots), kernels.TILE_WIDTH))
        kernels.pack(pivots, panels)
        kernels.lower_rows(pivots, panels, first)
        kernels.pack(pivots, panels)

        def lower(start: int, stop: int) -> None:
            kernels.lower_rows(matrix[start:stop], panels, first)

        workers.split(lower, n, n * len(pivots) * _STEP_SECONDS, "rows", multiple=6)

    for first in workers.steps(range(0, n, depth), "Floyd-Warshall"):
        eliminate(first)
    if matrix.diagonal().min() < 0:
        raise negative_cycle()
