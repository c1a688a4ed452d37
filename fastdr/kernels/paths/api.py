"""The public `shortest_path`."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from fastdr.kernels.graph import Graph
from fastdr.kernels.paths.solve import Edges, solve_paths
from fastdr.runtime import memory
from fastdr.runtime.arrays import (
    as_matrix,
    as_real,
    check_square,
    float_type,
    output_array,
    refuse_entry,
    values_of,
)
from fastdr.runtime.checks import check_choice, check_flag
from fastdr.runtime.sparse import as_csr
from fastdr.runtime.threads import Workers

_METHODS = {"auto": "auto", "D": "D", "FW": "FW", "BF": "auto", "J": "auto"}


def _read_edges(csgraph: Any, unweighted: bool) -> tuple[Edges, type[np.floating]]:
    masked = np.ma.isMaskedArray(csgraph)
    if sp.issparse(csgraph) and csgraph.ndim == 2 and min(csgraph.shape) > 0:
        matrix = as_csr(csgraph, "csgraph", canonical=False)  # repeats are parallel edges
        matrix.data = as_real(matrix.data, "csgraph")
    else:
        matrix = as_matrix(csgraph.data if masked else csgraph, "csgraph", finite=False)
    check_square(matrix, "csgraph")
    dtype = float_type(matrix)
    if not sp.issparse(matrix):
        absent = np.ma.getmaskarray(csgraph) if masked else matrix == 0
        matrix = np.where(absent, np.float64(np.inf), matrix)
    weights = values_of(matrix)
    if not weights.min(initial=0) > -np.inf:
        remedy = "Edge lengths must be numbers; mark a missing edge with +infinity."
        refuse_entry(matrix, "csgraph", lambda values: ~(values > -np.inf), remedy)
    if unweighted:
        weights = np.where(weights < np.inf, 1.0, np.inf)
    if sp.issparse(matrix):
        return Graph.from_csr(matrix)._replace(weight=np.asarray(weights, np.float64)), dtype
    return weights.reshape(matrix.shape), dtype


def _read_sources(indices: Any, n: int) -> np.ndarray:
    sources = np.arange(n) if indices is None else np.asarray(indices)
    if sources.size and sources.dtype.kind not in "iu":
        raise TypeError(f"indices must be integers, not {sources.dtype}.")
    if (outside := (sources < -n) | (sources >= n)).any():
        raise ValueError(f"indices has {sources[outside][0]}, out of range for {n} vertices.")
    return (sources.astype(np.int64) % n).astype(np.int32)


def shortest_path(
    csgraph: Any,
    method: str = "auto",
    directed: bool = True,
    return_predecessors: bool = False,
    unweighted: bool = False,
    overwrite: bool = False,
    indices: Any = None,
    *,
    out: np.ndarray | None = None,
    n_jobs: int | None = None,
) -> Any:
    """Find the lengths of the shortest paths in a graph.

    Parameters
    ----------
    csgraph : array-like, masked array or sparse matrix of shape (n, n)
        Edge lengths. There is no edge where a sparse matrix stores nothing, a masked array is
        masked, a plain array is 0, or the length is infinite. Any other zero is an edge.
    method : {"auto", "D", "FW"}, default="auto"
        "D" is Dijkstra's algorithm, which refuses negative lengths; "FW" is Floyd-Warshall;
        "auto" is the fastest exact route. SciPy's "BF" and "J" mean "auto".
    directed : bool, default=True
        If False, every edge can be walked both ways.
    return_predecessors : bool, default=False
        Whether to return the paths too.
    unweighted : bool, default=False
        If True, every edge has length 1.
    overwrite : bool, default=False
        Accepted as in SciPy. The input is never changed.
    indices : int or array-like of int, optional
        The sources. By default, every vertex.
    out : ndarray, optional
        A C-contiguous float32 or float64 array, or memmap, to hold the distances.
    n_jobs : int, optional
        The number of threads. By default, all usable cores.

    Returns
    -------
    distances : ndarray of shape (n_sources, n)
        Infinite where there is no path. Sums are taken in float64; float32 input gives them
        rounded. A single integer for `indices` gives shape (n,).
    predecessors : ndarray of int32, of the same shape
        Only if asked for: the vertex before the last on each path, or -9999 if there is none.

    Raises
    ------
    scipy.sparse.csgraph.NegativeCycleError
        If a cycle has negative length.
    MemoryError
        If the result cannot fit, before any work.

    Examples
    --------
    >>> from fastdr import shortest_path
    >>> shortest_path([[0, 1, 5], [0, 0, 2], [0, 0, 0]], indices=0)
    array([0., 1., 3.])
    """
    check_choice("method", method, _METHODS)
    directed = check_flag("directed", directed, counts=True)
    workers = Workers(n_jobs)
    edges, dtype = _read_edges(csgraph, check_flag("unweighted", unweighted, counts=True))
    n = edges.n if isinstance(edges, Graph) else len(edges)
    sources = _read_sources(indices, n)
    shape, sources = (*sources.shape, n), sources.ravel()

    entry_bytes = (out is None) * np.dtype(dtype).itemsize + 4 * bool(return_predecessors)
    memory.require(
        entry_bytes * len(sources) * n,
        f"A table of shortest paths from {len(sources):,} sources to {n:,} vertices",
        "Ask for fewer with indices=, or pass a memmap as out=.",
    )
    result = np.empty(shape, dtype) if out is None else out
    distances = output_array(result, shape, *([] if out is None else [csgraph])).reshape(-1, n)
    predecessors = np.empty(distances.shape, np.int32) if return_predecessors else None

    # Each distinct source is solved once, into the top rows; its repeats are then copied.
    place: dict[int, int] = {}
    rows = [] if indices is None else [place.setdefault(s, len(place)) for s in sources.tolist()]
    if indices is not None:
        sources = np.array(list(place), np.int32)
    if count := len(sources):
        top = None if predecessors is None else predecessors[:count]
        solve_paths(edges, directed, _METHODS[method], sources, distances[:count], workers, top)
    for row in range(len(rows) - 1, 0, -1) if count < len(rows) else ():
        distances[row] = distances[rows[row]]
        if predecessors is not None:
            predecessors[row] = predecessors[rows[row]]
    return result if predecessors is None else (result, predecessors.reshape(shape))
