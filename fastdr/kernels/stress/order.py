"""Sort the pairs of a triangle by a sample sort, whose pieces are short and share out."""

from itertools import pairwise

import numpy as np

from fastdr.kernels.stress.triangle import offset
from fastdr.runtime.threads import Workers

MOST_ROWS = 2**16  # a pair (i, j) is packed in 32 bits, as i << 16 | j


def sorted_pairs(
    targets: np.ndarray, n: int, workers: Workers
) -> tuple[np.ndarray, np.ndarray, list[slice]]:
    """Return the pairs with positive targets in order, those targets, and runs that cut no tie."""
    size = max(2**14, min(len(targets) // 16, 2**20))
    count = -(-len(targets) // size)
    sample = targets[np.random.default_rng(0).integers(len(targets), size=64 * count)]
    limits = np.unique(np.append(np.sort(sample[sample > 0])[64::64], np.zeros(1, targets.dtype)))

    def deal(span: tuple[int, int]) -> list[np.ndarray]:
        rows, values = (
            np.arange(span[1], dtype=np.uint32),
            targets[offset(span[0]) : offset(span[1])],
        )
        pairs = np.concatenate([i << np.uint32(16) | rows[:i] for i in rows[span[0] :]])
        piles = (np.searchsorted(limits, values) * (values > 0)).astype(np.uint16)
        ends = np.cumsum(np.bincount(piles, minlength=len(limits) + 1))
        return np.split(pairs[np.argsort(piles, kind="stable")], ends[:-1])[1:]

    edges = np.unique(np.sqrt(np.linspace(0, n * n, count + 1)).round().astype(int)).tolist()
    dealt = workers.each(deal, list(pairwise(edges)), 2e-8 * len(targets), "sorting")
    ends = np.cumsum([0, *(sum(map(len, pile)) for pile in zip(*dealt, strict=True))]).tolist()
    ordered, ranked = np.empty(ends[-1], np.uint32), np.empty(ends[-1], targets.dtype)

    def sort(at: int) -> None:
        pairs, run = np.concatenate([piles[at] for piles in dealt]), slice(*ends[at : at + 2])
        values = targets[offset((pairs >> 16).astype(np.intp)) + (pairs & 0xFFFF)]
        order = np.argsort(values)
        ordered[run], ranked[run] = pairs[order], values[order]

    workers.each(sort, range(len(limits)), 3e-8 * len(targets), "sorting")
    return ordered, ranked, [slice(a, b) for a, b in pairwise(ends) if a < b]
