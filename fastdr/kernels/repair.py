"""Join the pieces of a neighbour graph by their shortest links."""

from bisect import bisect_left
from collections.abc import Callable

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components, minimum_spanning_tree

from fastdr.kernels.graph import Graph
from fastdr.kernels.neighbors.blocks import without_own
from fastdr.kernels.neighbors.pieces import own_graph
from fastdr.kernels.neighbors.search import Search
from fastdr.runtime.notices import warn
from fastdr.runtime.threads import Workers

Links = tuple[np.ndarray, np.ndarray, np.ndarray]  # one end, the other end, the length
MOST_PAIRED_PIECES = 100
_LEAST_AUTO = 5


class DisconnectedGraphError(ValueError, RuntimeError):
    """The neighbour graph is in pieces. It is also the RuntimeError that scikit-learn raises."""


def pieces_of(graph: Graph) -> tuple[int, np.ndarray]:
    """Return the number of connected pieces, whatever the edges' directions, and each row's."""
    return connected_components(graph.to_csr(), directed=False)


def least_sound_graph(
    search: Search, workers: Workers, is_sound: Callable[[Graph], bool], least: int = _LEAST_AUTO
) -> Graph:
    """Return the neighbour graph for the least k from `least` up that is sound."""
    most = search.n - 1
    if search.metric.precomputed and sp.issparse(search.X):
        stored = Graph.from_csr(search.X)
        most = max(1, int(np.diff(stored.where(stored.head != stored.tails).start).min()))
    low = min(least, most)
    while True:
        high = min(2 * low, most)
        _, heads, lengths = own_graph(search, high, workers)
        distances, indices = lengths.reshape(-1, high), heads.reshape(-1, high)

        def prefix(
            k: int, distances: np.ndarray = distances, indices: np.ndarray = indices
        ) -> Graph:
            return Graph.from_table(distances[:, :k], indices[:, :k])

        k = bisect_left(range(high + 1), True, low, key=lambda k: is_sound(prefix(k)))
        if k <= high or high == most:
            return prefix(min(k, high))
        low = high + 1


def shortest_of_each(group: np.ndarray, links: Links) -> Links:
    """Keep the shortest link of each group, and among equals the one with the lowest ends."""
    order = np.lexsort((links[1], links[0], links[2], group))
    first = order[np.flatnonzero(np.diff(group[order], prepend=-1))]
    return links[0][first], links[1][first], links[2][first]


def _joined(parts: list[Links]) -> Links:
    ends, others, lengths = map(np.concatenate, zip(*parts, strict=True))
    return ends, others, lengths


def _links_to(search: Search, rows: np.ndarray, others: np.ndarray, workers: Workers) -> Links:
    lengths, nearest = search.between(rows, others, workers)
    return rows, nearest, lengths


def _link_every_pair(search: Search, count: int, piece: np.ndarray, workers: Workers) -> Links:
    # The smaller pieces ask and the larger answer, so a few strays cost next to nothing.
    rank = np.argsort(np.argsort(np.bincount(piece), kind="stable"))[piece]
    parts = []
    for larger in workers.steps(range(1, count), "joining pieces"):
        rows = np.flatnonzero(rank < larger)
        links = _links_to(search, rows, np.flatnonzero(rank == larger), workers)
        parts.append(shortest_of_each(piece[rows], links))
    return _joined(parts)


def links_outward(search: Search, piece: np.ndarray, asks: np.ndarray, workers: Workers) -> Links:
    """Return the shortest link from each piece that `asks` to any row outside it."""
    # Any two labels differ in some bit, so splitting by each bit in turn meets every outsider.
    parts = []
    for bit in range(int(piece.max()).bit_length()):
        high = (piece >> bit & 1).astype(bool)
        for side in (high, ~high):
            if len(rows := np.flatnonzero(side & asks[piece])):
                links = _links_to(search, rows, np.flatnonzero(~side), workers)
                parts.append(shortest_of_each(piece[rows], links))
    links = _joined(parts)
    return shortest_of_each(piece[links[0]], links)


def _link_spanning_tree(search: Search, count: int, piece: np.ndarray, workers: Workers) -> Links:
    # Boruvka's algorithm. The largest piece need not ask: the others reach it.
    parts = []
    while count > 1:
        asks = np.arange(count) != np.bincount(piece).argmax()
        ends, others, lengths = links_outward(search, piece, asks, workers)
        # Links that close a cycle are equally long, so any one of them may go.
        numbered = (np.arange(1.0, len(ends) + 1), (piece[ends], piece[others]))
        forest = minimum_spanning_tree(sp.csr_array(numbered, shape=(count, count)))
        kept = forest.data.astype(np.intp) - 1
        parts.append((ends[kept], others[kept], lengths[kept]))
        count, merged = connected_components(forest, directed=False)
        piece = merged[piece]
    return _joined(parts)


def refuse_or_warn(fault: str, repair: str, disconnected: str, search: Search) -> None:
    """Report a fault in the neighbour graph, as an error unless it is to be repaired."""
    remedy = "Raise n_neighbors or radius."
    if search.metric.precomputed and sp.issparse(search.X) and repair:
        remedy = "Sparse distances cannot repair it: store more of them, or pass them all."
    elif disconnected == "connect":
        warn(f"{fault} {repair} {remedy}")
        return
    raise DisconnectedGraphError(f"{fault} {remedy}")


def joining_links(
    graph: Graph, search: Search, disconnected: str, workers: Workers
) -> Links | None:
    """Return the links that connect a graph, or None if it is connected.

    They are the shortest between every two pieces or, past 100 pieces, a minimum spanning tree.
    """
    count, piece = pieces_of(graph)
    if count == 1:
        return None
    fault = (
        f"The number of connected components of the neighbors graph is {count} > 1: row "
        f"{np.argmax(piece != piece[0])} has no path to row 0."
    )
    refuse_or_warn(fault, "The pieces are joined by their shortest links.", disconnected, search)
    link = _link_every_pair if count <= MOST_PAIRED_PIECES else _link_spanning_tree
    return link(search, count, piece, workers)


def closed_groups(graph: Graph) -> tuple[int, np.ndarray]:
    """Count the strongly connected groups that no edge leaves, and mark their rows."""
    count, group = connected_components(graph.to_csr(), connection="strong")
    closed = np.ones(count, bool)
    if count > 1:
        tails = group[graph.tails]
        closed[tails[tails != group[graph.head]]] = False
    return int(closed.sum()), closed[group]


def with_one_core(
    graph: Graph, search: Search, disconnected: str, workers: Workers
) -> tuple[Graph, np.ndarray]:
    """Repair a directed graph until it has one closed group, its core. Mark the core's rows.

    Pieces are joined both ways, and closed groups gain the reverses of the edges that enter them.
    """
    count, closed = closed_groups(graph)
    if count > 1 and (links := joining_links(graph, search, disconnected, workers)):
        graph = graph.plus(*_joined([links, (links[1], links[0], links[2])]))
        count, closed = closed_groups(graph)
    elif count > 1:
        fault = (
            f"In the neighbors graph, {count} groups of rows have no edge leading out, the first "
            f"at row {closed.argmax()}."
        )
        refuse_or_warn(
            fault, "They gain the reverses of the edges into them.", disconnected, search
        )
    while count > 1:
        entering = graph.where(closed[graph.head] & ~closed[graph.tails])
        graph = graph.plus(entering.head, entering.tails, entering.weight)
        count, closed = closed_groups(graph)
    return graph, closed


def with_enough_edges(
    graph: Graph, least: int, search: Search, disconnected: str, workers: Workers
) -> Graph:
    """Give rows with under `least` edges their `least` nearest. Refuse if most rows are such."""
    if not len(short := np.flatnonzero(np.diff(graph.start) < least)):
        return graph
    fault = f"{len(short)} rows have fewer than {least} neighbours within the radius, "
    fault += f"first row {short[0]}."
    disconnected = "raise" if 2 * len(short) > graph.n else disconnected
    refuse_or_warn(fault, f"They take their {least} nearest.", disconnected, search)
    lengths, heads = map(
        np.ravel, without_own(search.nearest(search.X[short], least + 1, workers), short)
    )
    return graph.where(~np.isin(graph.tails, short)).plus(np.repeat(short, least), heads, lengths)


def with_centres_where_needed(graph: Graph) -> Graph:
    """Add a row to its own patch if no chain of overlapping patches ties it to that patch.

    A row that is nobody's neighbour is the common case. Left out, it would be free to go anywhere.
    """
    anchors = graph.head[graph.start[:-1]]
    _, piece = pieces_of(Graph.from_edges(graph.n, anchors[graph.tails], graph.head, graph.weight))
    loose = np.flatnonzero(piece != piece[anchors])
    return graph.plus(loose, loose, np.zeros(len(loose))) if len(loose) else graph
