"""The k-d tree route, for few columns or a low intrinsic dimension."""

import math

import numpy as np

from fastdr.kernels.metrics import Norm
from fastdr.runtime import compiled
from fastdr.runtime.threads import Workers

_STEP_SECONDS = 6e-10  # the unit in which the kernel counts its work
_PROBES = 12


def build_seconds(n: int, d: int) -> float:
    """Estimate building a tree, on one core."""
    return 3e-5 + n * (4e-9 * math.log2(n) + 4e-9 * d)


def partition(X: np.ndarray, workers: Workers) -> tuple[np.ndarray, np.ndarray, list[tuple]]:
    """Split rows into a tree. Return their order, its nodes, and subtrees that cover its leaves."""
    kernels, n = compiled.partition, len(X)
    keys = np.arange(n, dtype=np.uint64)
    nodes = np.empty((2 * -(-n // kernels.LEAF_SIZE) - 1) * kernels.NODE_BYTES, np.uint8)
    subtrees = [(0, 0, n)]

    def grow(whole: bool, seconds: float) -> list[list[tuple]]:
        return workers.each(
            lambda subtree: kernels.grow(X, keys, nodes, subtree, whole), subtrees, seconds, "tree"
        )

    while n > len(subtrees) * (2**16 if len(subtrees) >= 2 * workers.threads else 2**11):
        subtrees = [half for halves in grow(False, 5e-9 * n) for half in halves]
    grow(True, build_seconds(*X.shape))
    return keys.astype(np.int32), nodes, subtrees


class Tree:
    """A tree over the rows of X."""

    def __init__(self, X: np.ndarray, workers: Workers) -> None:
        kernels, (n, d) = compiled.partition, X.shape
        self.order, self.nodes, subtrees = partition(X, workers)
        boxes = np.empty((len(self.nodes) // kernels.NODE_BYTES, 2 * d))
        points = np.empty((n + kernels.LEAF_SIZE, d))
        points[n:] = 0
        self.index = compiled.tree.Index(self.nodes, boxes, points, self.order)

        def fit(span: tuple[int, int]) -> None:
            kernels.fit_boxes(X, self.order, self.nodes, points, boxes, *span)

        spans = [(at, at + 2 * -(-(b - a) // kernels.LEAF_SIZE) - 1) for at, a, b in subtrees]
        workers.each(fit, spans, 5e-9 * n * d, "tree")
        # The nodes between the subtrees are their ancestors.
        ends = [0] + [stop for _, stop in spans]
        for stop, (start, _) in reversed(list(zip(ends, spans, strict=False))):
            fit((stop, start))

    def arrange(self, queries: np.ndarray | None, workers: Workers) -> tuple[np.ndarray, ...]:
        """Return the queries' rows in the order of their leaves, and those leaves."""
        if queries is None:
            return self.order, np.empty(0, np.int64)
        homes = np.empty(len(queries), np.int64)

        def locate(start: int, stop: int) -> None:
            compiled.partition.locate(queries[start:stop], self.nodes, homes[start:stop])

        workers.split(locate, len(queries), 4e-8, "placing queries")
        keys = np.sort(homes << 31 | np.arange(len(queries)))
        return (keys & (2**31 - 1)).astype(np.int32), keys >> 31

    def search(
        self,
        norm: Norm,
        queries: np.ndarray | None,
        workers: Workers,
        target: tuple[np.ndarray, np.ndarray] | np.ndarray,
        ceiling: float = math.inf,
    ) -> list[np.ndarray] | None:
        """Fill the tables in `target`, or list pairs that may lie within the radii that it holds.

        Returns None if a sample shows that a query takes over `ceiling` seconds.
        """
        rows, homes = self.arrange(queries, workers)
        tables = (None, *target) if isinstance(target, tuple) else (target, None, None)

        def search(start: int, stop: int) -> tuple[np.ndarray, int]:
            return self.index.search(
                norm, queries, rows[start:stop], homes[start:stop], start, *tables
            )

        seconds = 1e-7 + 2e-8 * (target[0].shape[1] if isinstance(target, tuple) else 10)
        if ceiling < math.inf:
            starts = range(0, len(rows), max(-(-len(rows) // _PROBES // 8), 16) * 8)
            allowance = ceiling * min(8 * len(starts), len(rows)) / _STEP_SECONDS
            spent = 0
            for start in starts:
                spent += search(start, start + 8)[1]
                if spent > allowance:
                    return None
            seconds = max(seconds, ceiling * spent / allowance)
        return [pairs for pairs, _ in workers.split(search, len(rows), seconds, "neighbours", 8)]
