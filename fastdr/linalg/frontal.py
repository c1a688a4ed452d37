"""Sparse LU and Cholesky factors on dense fronts, by subtrees in parallel."""

from contextlib import nullcontext

import numpy as np

from fastdr.kernels.fronts import FrontTree, front_tree
from fastdr.kernels.graph import Graph
from fastdr.runtime import compiled, memory
from fastdr.runtime.blas import serial_blas
from fastdr.runtime.threads import Workers

Span = tuple[int, int]
_SUBTREES = 12  # at least so many share the work
_LONGEST_SECONDS = 0.1  # of one subtree
_THREADED_SECONDS = 0.01  # a lone front this slow is given BLAS's threads


class SparseFactor:
    """Solves with `rows + diag(diagonal)`, where `rows` has no loops. Call `factor` first."""

    def __init__(self, rows: Graph, symmetric: bool) -> None:
        self.rows = rows
        self.columns = rows if symmetric else rows.simplified(forward=False, backward=True)
        tree = front_tree(rows if symmetric else rows.simplified(backward=True), coarse=True)
        assert tree is not None
        self.tree = tree
        own, later = np.diff(tree.first) * 1.0, np.diff(tree.boundary[0]) * 1.0
        self.entries = int(own @ (own + later * (2 - symmetric)))
        memory.require(
            8 * (self.entries + 3 * later.max() ** 2),
            f"Factoring the graph of {rows.n:,} rows, which fills {self.entries:,} entries,",
            "The fill grows with the data's intrinsic dimension: fit on fewer rows and transform "
            "the rest, or use fewer neighbours.",
        )
        flops = ((own + later) ** 3 - later**3) * (2 - symmetric) / 3
        self.seconds = 4e-6 + 1.5e-11 * flops + 1e-9 * (own + later) ** 2
        self.subtrees, self.levels = _schedule(tree, self.seconds)

    def factor(self, diagonal: np.ndarray, workers: Workers) -> bool:
        """Factor with the given diagonal. False if the matrix is symmetric but not definite."""
        vars(self).pop("factors", None)  # to free the last ones first
        tiny = float(np.finfo(float).eps * np.abs(diagonal).max())
        storage = np.zeros(self.entries)
        self.factors = compiled.frontal.Factor(
            self.rows, self.columns, diagonal, self.tree, storage, tiny
        )
        for spans in workers.steps([self.subtrees, *self.levels], "factoring"):
            seconds = sum(self.seconds[start:stop].sum() for start, stop in spans)
            lone = len(spans) == 1 and workers.threads > 1 and seconds > _THREADED_SECONDS
            with nullcontext() if lone else serial_blas():
                if not all(workers.each(lambda s: self.factors.factor(*s), spans, seconds, "")):
                    return False
        return True

    def solve(self, vectors: np.ndarray, workers: Workers, transposed: bool = False) -> np.ndarray:
        """Solve for each row of `vectors`. Its columns, and the result's, are in order of rank."""
        width, result = compiled.frontal.BLOCK_WIDTH, np.empty(vectors.shape)
        x = memory.aligned_empty((vectors.shape[1], width))
        for at in range(0, len(vectors), width):
            count = min(width, len(vectors) - at)
            x[:, :count], x[:, count:] = vectors[at : at + count].T, 0
            self._substitute(x, transposed, workers)
            result[at : at + count] = x[:, :count].T
        return result

    def _substitute(self, x: np.ndarray, transposed: bool, workers: Workers) -> None:
        (start, later), seconds = self.tree.boundary, 5e-10 * self.entries
        subtrees, tops = [], [(0, len(self.seconds))]
        if seconds > 4e-4 + 4e-5 * len(self.subtrees):  # worth sharing out
            subtrees, tops = self.subtrees, sorted(span for level in self.levels for span in level)

        def climb(span: Span) -> tuple[np.ndarray, np.ndarray]:
            bounds = later[start[span[1] - 1] : start[span[1]]]
            spill = np.zeros((len(bounds), x.shape[1]))
            self.factors.forward(x, transposed, *span, spill)
            return bounds, spill

        for bounds, spill in workers.each(climb, subtrees, seconds, "solving"):
            x[bounds] += spill
        for span in tops:
            self.factors.forward(x, transposed, *span, None)
        for span in reversed(tops):
            self.factors.backward(x, transposed, *span)
        workers.each(
            lambda s: self.factors.backward(x, transposed, *s), subtrees, seconds, "solving"
        )


def _schedule(tree: FrontTree, seconds: np.ndarray) -> tuple[list[Span], list[list[Span]]]:
    # Independent subtrees, largest first, and the fronts above them by height.
    lowest = compiled.assembly.first_descendants(tree.parent)
    sums = np.concatenate([[0], np.cumsum(seconds)])
    below = sums[1:] - sums[lowest]
    top = below > min(max(sums[-1] / _SUBTREES, 3e-4), _LONGEST_SECONDS)
    roots = np.flatnonzero(~top & (top[tree.parent] | (tree.parent < 0)))
    subtrees = [
        (int(lowest[f]), int(f) + 1) for f in roots[np.argsort(-below[roots], kind="stable")]
    ]
    levels: list[list[Span]] = []
    height: dict[int, int] = {}
    for f in np.flatnonzero(top).tolist():
        level, parent = height.get(f, 0), int(tree.parent[f])
        height[parent] = max(height.get(parent, 0), level + 1)
        levels += [[] for _ in range(level + 1 - len(levels))]
        levels[level].append((f, f + 1))
    return subtrees, levels
