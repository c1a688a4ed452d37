"""A contraction hierarchy: shortcuts that let every shortest path climb, then descend."""

from typing import NamedTuple

import numpy as np

from fastdr.kernels.fronts import front_tree
from fastdr.kernels.graph import Graph
from fastdr.runtime import compiled


class Hierarchy(NamedTuple):
    """Edges between vertices numbered by `rank`. Both graphs list each vertex's higher ends."""

    rank: np.ndarray
    upward: Graph
    downward: Graph


def build_hierarchy(outgoing: Graph, incoming: Graph, budget: float) -> Hierarchy | None:
    """Eliminate vertices by minimum degree, or give up if that takes over `budget` steps.

    For an undirected graph, `incoming` is `outgoing` itself.
    """
    undirected = incoming is outgoing
    pattern = outgoing if undirected else outgoing.simplified(backward=True)
    tree = front_tree(pattern, coarse=False, budget=budget)
    if tree is None:
        return None
    rank = tree.rank  # in postorder, a sweep finds the vertices that it reads still in cache
    filled, below = compiled.assembly.filled_pattern(tree.first, tree.boundary)
    forward = outgoing.renumbered(rank)
    backward = forward if undirected else incoming.renumbered(rank)
    ways = [
        Graph(*filled, lengths).where(needed)
        for lengths, needed in compiled.shortcuts.customize(forward, backward, filled, below)
    ]
    return Hierarchy(rank, ways[0], ways[-1])
