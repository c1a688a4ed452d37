"""Choose between the dense and the sparse algorithms, and handle negative edges."""

import numpy as np

from fastdr.kernels.graph import Graph
from fastdr.kernels.paths.floyd import floyd_seconds, floyd_warshall, negative_cycle
from fastdr.kernels.paths.geodesics import Geodesics, relaxation_seconds
from fastdr.runtime import compiled, memory
from fastdr.runtime.threads import Workers

Edges = Graph | np.ndarray  # an array is float64, infinite where there is no edge, and ours


def _as_graph(edges: Edges) -> Graph:
    if isinstance(edges, Graph):
        return edges
    present = edges < np.inf
    start = np.concatenate([[0], np.cumsum(np.count_nonzero(present, axis=1))])
    heads = np.broadcast_to(np.arange(len(edges), dtype=np.int32), edges.shape)
    return Graph(start, heads[present], edges[present])


def _dense_paths(
    edges: Edges, directed: bool, out: np.ndarray | None, workers: Workers
) -> np.ndarray:
    # Works in `out` if it is given.
    if isinstance(edges, Graph):
        if out is None:
            memory.require(8 * edges.n**2, "Floyd-Warshall", "Use method='auto'.")
            out = np.empty((edges.n, edges.n))
        out[:] = np.inf
        edges = edges.simplified(backward=not directed)
        out[edges.tails, edges.head] = edges.weight
    elif not directed:
        out = np.minimum(edges, edges.T, out=out)
    elif out is None:
        out = edges
    else:
        out[:] = edges
    floyd_warshall(out, workers)
    return out


def _floyd_is_faster(edges: Edges, directed: bool, sources: int) -> bool:
    if isinstance(edges, Graph):
        n, count = edges.n, len(edges.head)
    else:
        n, count = len(edges), int(np.count_nonzero(edges < np.inf))
    count = min(count * (2 - directed), n * n)
    sparse = sources * relaxation_seconds(n, count) + 1e-8 * count + 1e-4
    return floyd_seconds(n) + 2e-9 * n * n < sparse


def solve_paths(
    edges: Edges,
    directed: bool,
    method: str,
    sources: np.ndarray,
    out: np.ndarray,
    workers: Workers,
    predecessors: np.ndarray | None = None,
) -> None:
    """Write the distances from distinct sources to `out`. `method` is "auto", "D" or "FW"."""
    n = out.shape[1]
    negative = (edges.weight if isinstance(edges, Graph) else edges).min(initial=0) < 0
    if negative and method == "D":
        raise ValueError("csgraph has a negative edge, which method='D' cannot take; use 'auto'.")
    if negative and not directed:
        raise negative_cycle()
    dense = method == "FW" or (method == "auto" and _floyd_is_faster(edges, directed, len(sources)))

    height = None
    if negative and not (dense and predecessors is None and isinstance(edges, np.ndarray)):
        # Johnson's reweighting: every path between two vertices changes by the same amount.
        edges = _as_graph(edges)
        if (height := compiled.graph.potentials(edges)) is None:
            raise negative_cycle()
        weight = edges.weight + (height[edges.tails] - height[edges.head])
        edges = edges._replace(weight=np.maximum(weight, 0))
    # Undoing it cancels, so it is done before any rounding to float32.
    target = out if height is None or out.dtype == np.float64 else np.empty(out.shape)

    if dense and predecessors is None:
        in_place = target.dtype == np.float64 and np.array_equal(sources, np.arange(n))
        lengths = _dense_paths(edges, directed, target if in_place else None, workers)
        if not in_place:
            with np.errstate(over="ignore"):  # as in the other routes
                for row, source in enumerate(sources):
                    target[row] = lengths[source]
    else:
        graph = _as_graph(edges)
        if dense:  # predecessors need only the edges that are shortest paths themselves
            lengths = _dense_paths(graph, directed, None, workers)
            graph = graph.where(graph.weight <= lengths[graph.tails, graph.head] * (1 + 1e-14))
        route = "dijkstra" if method == "D" else None
        geodesics = Geodesics(graph, directed, len(sources), workers.threads, route)
        geodesics.fill(sources, target, workers, predecessors)

    if height is not None:
        for row, source in enumerate(sources):
            out[row] = target[row] + (height - height[source])
