"""What a call is, and how its contenders are timed and their answers compared."""

import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from benchmarks.harness import Prepared
from tests.support import dense


class Race(NamedTuple):
    """Functions without arguments, the first of them fastdr's."""

    settings: str
    contenders: dict[str, Callable[[], Any]]
    # How much worse the first answer is than the second; negative if it is better.
    gap: Callable[[Any, Any], float]
    tolerance: float = 1e-4


class Call(NamedTuple):
    name: str
    race: Callable[..., Race]  # from the input, a generator and the number of threads
    cost: Callable[[int, int], float]  # about the peer's seconds for n rows of d columns
    sparse: bool = False


def differ(found, expected):
    found, expected = (np.asarray(dense(Z), float) for Z in (found, expected))
    if found.shape != expected.shape:
        return np.inf
    found, expected = (np.where(np.isinf(Z), -1, Z) for Z in (found, expected))
    return float(np.sqrt(np.square(found - expected).sum() / (np.square(expected).sum() or 1)))


def by_merit(merit):
    def gap(found, expected):
        ours, theirs = float(merit(found)), float(merit(expected))
        return (theirs - ours) / (max(abs(ours), abs(theirs)) or 1)

    return gap


def timed(function, patience=0.1):
    function = function.prepare() if isinstance(function, Prepared) else function
    time.sleep(0.06)  # the last library's threads stop spinning
    times = []
    while sum(times) < patience or (len(times) < 2 and times[0] < 3):
        result = None  # so that the next run reuses its memory
        started = time.perf_counter()
        result = function()
        times.append(time.perf_counter() - started)
    return min(times), result


def run(race):
    """Return fastdr's seconds, the fastest peer and its seconds, and the gap to its answer.

    A peer that fails is left out, and so is one with a worse answer if another's is as good.
    """
    (_, ours), *peers = race.contenders.items()
    (seconds, answer), results = timed(ours), []
    for name, function in peers:
        try:
            theirs, result = timed(function)
            gap = race.gap(answer, result)
        except Exception:
            continue
        results.append((not gap >= -race.tolerance, theirs, name, gap))
    if not results:
        return seconds, "none", np.nan, np.nan
    _, theirs, name, gap = min(results)
    return seconds, name, theirs, gap
