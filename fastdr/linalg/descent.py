"""Unconstrained minimisation by L-BFGS (Liu and Nocedal, 1989).

SciPy's handles bounds too, and its step then costs more than the stress of a thousand points.
"""

from collections.abc import Callable, Iterator

import numpy as np

from fastdr.runtime import compiled
from fastdr.runtime.memory import aligned_empty

Objective = Callable[[np.ndarray], tuple[float, np.ndarray]]
_REMEMBERED = 10
_MOST_TRIALS = 20


def descend(objective: Objective, x: np.ndarray) -> Iterator[tuple[float, np.ndarray]]:
    """Yield the value and the place at the start and after each step, until none goes down."""
    n, count = len(x), 0
    work = aligned_empty((_REMEMBERED + 1, 2, -(-n // 8) * 8))
    work[:], pairs, way = 0, work[1:], work[0, 0]
    value, gradient = objective(x)
    yield value, x
    while gradient.any():
        way[:n] = gradient
        if count:
            compiled.krylov.quasi_newton(pairs, count, way)
        else:
            way /= np.linalg.norm(way)
        slope, rate = float(way[:n] @ gradient), 1.0
        for _ in range(_MOST_TRIALS):
            found, new = objective(trial := x - rate * way[:n])
            if found < value - 1e-4 * rate * slope:
                break
            # To the bottom of the parabola that fits, within limits.
            rate *= min(max(0.1, rate * slope / 2 / (found - value + rate * slope or 1)), 0.5)
        else:
            return
        # Where the slope has hardly eased, the step was too short to show any curvature.
        while way[:n] @ new > 0.9 * slope and rate < 1e9:
            further = objective(beyond := x - 3 * rate * way[:n])
            if not further[0] < found:
                break
            (found, new), trial, rate = further, beyond, 3 * rate
        if way[:n] @ new < (1 - 1e-9) * slope:
            pairs[count % _REMEMBERED, :, :n], count = (trial - x, new - gradient), count + 1
        x, value, gradient = trial, found, new
        yield value, x
