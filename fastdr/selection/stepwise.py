"""Greedy search over sets of columns, with Pudil's floating steps."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

_TIE = 1e-11  # scores this close, relative to their size, differ only by rounding


class Judge(Protocol):
    """Cross-validated scores of sets of columns."""

    @property
    def failure(self) -> str:
        """The last thing that went wrong, if any."""

    def score(self, chosen: np.ndarray) -> float:
        """Score the columns that a mask marks."""

    def toggled(self, chosen: np.ndarray, candidates: np.ndarray) -> np.ndarray:
        """Score the mask with each candidate in turn flipped. They are all in it, or all out."""


def search(
    judge: Judge,
    chosen: np.ndarray,
    steps: int,
    tol: float | None,
    floating: bool,
    report: Callable[[int], None],
) -> tuple[list[int], list[float]]:
    """Flip up to `steps` entries of `chosen`, which starts all false or all true, in place.

    Returns the flips in order, and the best score found after each number of them.
    """
    order: list[int] = []
    best: dict[int, tuple[float, list[int]]] = {}
    backward, size = bool(chosen[0]), 0.0
    best[0] = (
        np.nan_to_num(judge.score(chosen), nan=-np.inf)
        if backward and tol is not None
        else -np.inf,
        [],
    )

    def winner(candidates: np.ndarray) -> tuple[int, float]:
        nonlocal size
        scores = judge.toggled(chosen, candidates)
        if not (usable := np.flatnonzero(~np.isnan(scores))).size:
            return -1, -np.inf
        finite = np.abs(scores[np.isfinite(scores)])
        size = size or (float(np.median(finite)) if len(finite) else 0.0)
        top = scores[usable].max()
        slack = _TIE * max(size, abs(top)) if np.isfinite(top) else 0
        first = usable[np.argmax(scores[usable] >= top - slack)]
        return int(candidates[first]), float(scores[first])

    def improves(score: float, count: int) -> bool:
        return count not in best or score > best[count][0] + _TIE * max(size, abs(score))

    while len(order) < steps:
        column, score = winner(np.flatnonzero(chosen == backward))
        if column < 0:
            raise ValueError(
                f"Every candidate failed or scored NaN at step {len(order) + 1}. {judge.failure}"
            )
        if tol is not None and len(order) == max(best) and score - best[len(order)][0] < tol:
            break
        order.append(column)
        if improves(score, len(order)):
            best[len(order)] = score, order.copy()
        order = best[len(order)][1].copy()
        chosen[:], chosen[order] = backward, not backward
        while floating and len(order) > 2:
            column, score = winner(np.sort(order[:-1]))
            if column < 0 or not improves(score, len(order) - 1):
                break
            order.remove(column)
            chosen[column], best[len(order)] = backward, (score, order.copy())
        report(len(order))
    return order, [best[count][0] for count in range(1, len(order) + 1)]
