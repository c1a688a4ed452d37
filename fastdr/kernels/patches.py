"""The local problems of each row's neighbourhood, its patch, and the sum of their blocks."""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from fastdr.kernels.graph import Graph
from fastdr.kernels.metrics import parse_metric
from fastdr.kernels.neighbors.api import graph_matrix
from fastdr.kernels.neighbors.norm_search import search_in
from fastdr.kernels.repair import with_enough_edges
from fastdr.runtime import compiled, memory
from fastdr.runtime.arrays import as_matrix, check_finite, power_of_two
from fastdr.runtime.checks import check_real
from fastdr.runtime.threads import Workers

_LEAST_RIDGE = 1e-13  # a smaller one would be lost in the Gram matrix's rounding


class Patches(NamedTuple):
    """Row i of `graph` lists the `points` around row i of `centres`, at least one."""

    graph: Graph
    centres: np.ndarray
    points: np.ndarray
    distances: bool  # both arrays hold distances to the points, not features
    scale: float  # brings the coordinates near 1

    @property
    def sizes(self) -> np.ndarray:
        """The number of members of each patch."""
        return np.diff(self.graph.start)

    @property
    def rank(self) -> int:
        """The most axes that a patch can have."""
        return int(min(self.sizes.max(), self.points.shape[1]))

    def sums(self, values: np.ndarray) -> np.ndarray:
        """Sum, within each patch, values given for each member."""
        return np.add.reduceat(values, self.graph.start[:-1])

    def spread(self, values: np.ndarray) -> np.ndarray:
        """Repeat, for each member, values given for each patch."""
        return np.repeat(values, self.sizes, axis=0)

    def _split(self, task: Any, sweeps: int, workers: Workers) -> None:
        k, rank = len(self.graph.head) / self.graph.n, self.rank
        d = rank if self.distances else self.points.shape[1]
        scratch = 64 * workers.threads * rank * (int(self.sizes.max()) + rank)
        memory.require(scratch, f"A patch of {self.sizes.max():,} rows", "Use fewer neighbours.")
        seconds = k * (3e-9 + 1e-9 * d + 3e-11 * rank * (d + sweeps * rank))
        workers.split(task, self.graph.n, seconds, "local problems", multiple=8)

    def barycenters(self, reg: float, workers: Workers) -> Graph:
        """Return the weights, summing to 1, that best rebuild each centre from its members.

        The Gram matrix gains `reg` times its trace on the diagonal.
        """
        weights, reg = np.empty(len(self.graph.head)), min(max(reg, _LEAST_RIDGE), 1e100)
        self._split(lambda a, b: compiled.patches.barycenters(self, reg, a, b, weights), 1, workers)
        return self.graph._replace(weight=weights)

    def axes(
        self, count: int, workers: Workers, *, about_mean: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the top eigenvalues of each patch's Gram matrix, and each member's part in them.

        Both are zero past the patch's rank.
        """
        memory.require(8 * count * len(self.graph.head), "The local axes", "Use fewer neighbours.")
        found = np.zeros((self.graph.n, count)), np.zeros((len(self.graph.head), count))
        self._split(
            lambda a, b: compiled.patches.local_axes(self, about_mean, a, b, *found), 40, workers
        )
        return found

    def orthonormal(self, basis: np.ndarray, workers: Workers) -> np.ndarray:
        """Make the columns orthonormal within each patch, in order and in place."""
        start = self.graph.start
        seconds = 1e-9 * basis.size * basis.shape[1] / self.graph.n
        workers.split(
            lambda a, b: compiled.alignment.orthonormalize(start[a : b + 1], basis),
            self.graph.n, seconds, "local bases",
        )  # fmt: skip
        return basis


def patch_scale(points: np.ndarray, workers: Workers) -> float:
    """Return the `scale` for patches of these points."""
    least, greatest = check_finite(points, "X", workers)
    return 1 / power_of_two(max(-least, greatest) or 1.0)


class LocalBlocks(NamedTuple):
    """A block diag(diagonal) + factors diag(signs) factors' on the members of each patch."""

    members: Graph
    diagonal: np.ndarray
    factors: np.ndarray
    signs: np.ndarray

    def summed(self, workers: Workers) -> tuple[Graph, np.ndarray]:
        """Return the sum of the blocks: its entries off the diagonal, and its diagonal."""
        members, n = self.members, self.members.n
        steps = float(np.square(np.diff(members.start)).sum())
        memory.require(12 * min(steps, n * n), "Aligning the patches", "Use fewer neighbours.")
        uses = Graph.from_edges(n, members.head, members.tails, np.arange(len(members.head)) * 1.0)
        blocks = self.diagonal, np.ascontiguousarray(self.factors), self.signs
        parts = workers.split(
            lambda a, b: compiled.alignment.assemble(members, *uses, *blocks, a, b),
            n, steps / n * (2e-9 + 3e-10 * len(self.signs)), "aligning",
        )  # fmt: skip
        lengths, heads, weights, diagonal = map(np.concatenate, zip(*parts, strict=True))
        return Graph(np.concatenate([[0], np.cumsum(lengths)]), heads, weights), diagonal


def barycenter_graph(
    X: Any,
    n_neighbors: int | None = None,
    *,
    radius: float | None = None,
    reg: float = 1e-3,
    n_jobs: int | None = None,
) -> sp.csr_matrix:
    """Find the weights that best rebuild each row of X from its Euclidean neighbours.

    Parameters
    ----------
    X : array-like of shape (n, d)
        The rows.
    n_neighbors : int, optional
        The neighbours of each row, which is never its own.
    radius : float, optional
        Use the rows within this distance instead. A row with none takes its nearest, with a
        warning; if most have none, that is an error.
    reg : float, default=1e-3
        Each local Gram matrix gains this share of its trace on the diagonal.
    n_jobs : int, optional
        The number of threads. By default, all usable cores.

    Returns
    -------
    csr_matrix of shape (n, n)
        Rows sum to 1, and are ordered by distance, then index. Computed in float64, and rounded
        if the input is float32.

    Examples
    --------
    >>> from fastdr import barycenter_graph
    >>> barycenter_graph([[0.0], [1.0], [4.0]], 2, reg=0).toarray()[1].round(2)
    array([0.75, 0.  , 0.25])
    """
    if (n_neighbors is None) == (radius is None):
        raise ValueError("Give exactly one of n_neighbors and radius.")
    reg, workers = check_real("reg", reg), Workers(n_jobs)
    X = as_matrix(X, sparse=False, finite=False)
    search = search_in(X, parse_metric("euclidean"), workers)
    if n_neighbors is not None:
        graph = Graph.from_table(*search.nearest(None, n_neighbors, workers))
    else:
        graph = search.within(None, check_real("radius", radius, finite=False), workers)
        graph = with_enough_edges(graph, 1, search, "connect", workers)
    weights = Patches(graph, X, X, False, patch_scale(X, workers)).barycenters(reg, workers)
    return graph_matrix(weights, len(X), "distance", X.dtype)
