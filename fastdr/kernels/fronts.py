"""The order in which to eliminate a sparse pattern, as a tree of dense fronts."""

import math
from typing import NamedTuple

import numpy as np

from fastdr.kernels.graph import Graph
from fastdr.runtime import compiled


class FrontTree(NamedTuple):
    """Fronts in postorder. Front f eliminates the vertices of rank `first[f]:first[f + 1]`."""

    rank: np.ndarray  # of each vertex
    vertex: np.ndarray  # of each rank
    first: np.ndarray
    parent: np.ndarray
    boundary: tuple[np.ndarray, np.ndarray]  # as CSR, the later ranks that each front touches


def front_tree(pattern: Graph, *, coarse: bool, budget: float = math.inf) -> FrontTree | None:
    """Order a simple undirected graph by minimum degree, unless that needs over `budget` steps.

    With `coarse`, fronts merge where BLAS gains more than the extra zeros cost.
    """
    eliminated = compiled.elimination.minimum_degree(pattern, budget)
    if eliminated is None:
        return None
    rank, first, parent = compiled.assembly.arrange(*eliminated, coarse)
    vertex = np.empty_like(rank)
    vertex[rank] = np.arange(len(rank))
    boundary = compiled.assembly.boundaries(pattern, rank, vertex, first, parent)
    return FrontTree(rank, vertex, first, parent, boundary)
