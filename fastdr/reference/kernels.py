"""Distances, kernels, neighbours and shortest paths."""

import heapq
import math
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import NegativeCycleError

Row = list[float]


def _dot(x: Row, y: Row) -> float:
    return sum(a * b for a, b in zip(x, y, strict=True))


def _gaps(x: Row, y: Row) -> Row:
    return [abs(a - b) for a, b in zip(x, y, strict=True)]


def _square(x: Row, y: Row) -> float:
    return sum(gap * gap for gap in _gaps(x, y))


def _cosine(x: Row, y: Row) -> float:
    return _dot(x, y) / math.sqrt(_dot(x, x) * _dot(y, y))


def _centred(x: Row) -> Row:
    mean = sum(x) / len(x)
    return [a - mean for a in x]


def _table(function: Callable[[Row, Row], float], X: Any, Y: Any) -> np.ndarray:
    left, right = np.asarray(X, float).tolist(), np.asarray(X if Y is None else Y, float).tolist()
    return np.array([[function(x, y) for y in right] for x in left])


def pairwise_distances(
    X: Any, Y: Any = None, metric: str = "euclidean", p: float = 2
) -> np.ndarray:
    """Return the distance from each row of X to each row of Y."""
    formulas: dict[str, Callable[[Row, Row], float]] = {
        "euclidean": lambda x, y: math.sqrt(_square(x, y)),
        "sqeuclidean": _square,
        "cityblock": lambda x, y: sum(_gaps(x, y)),
        "chebyshev": lambda x, y: max(_gaps(x, y)),
        "minkowski": lambda x, y: sum(gap**p for gap in _gaps(x, y)) ** (1 / p),
        "cosine": lambda x, y: 1 - _cosine(x, y),
        "correlation": lambda x, y: 1 - _cosine(_centred(x), _centred(y)),
    }
    return np.array(X, float) if metric == "precomputed" else _table(formulas[metric], X, Y)


def pairwise_kernels(
    X: Any,
    Y: Any = None,
    metric: str = "linear",
    gamma: float | None = None,
    degree: float = 3,
    coef0: float = 1,
) -> np.ndarray:
    """Return a kernel between each row of X and each row of Y."""
    scale = 1 / np.shape(X)[1] if gamma is None else gamma
    formulas: dict[str, Callable[[Row, Row], float]] = {
        "linear": _dot,
        "poly": lambda x, y: (scale * _dot(x, y) + coef0) ** degree,
        "rbf": lambda x, y: math.exp(-scale * _square(x, y)),
        "laplacian": lambda x, y: math.exp(-scale * sum(_gaps(x, y))),
        "sigmoid": lambda x, y: math.tanh(scale * _dot(x, y) + coef0),
        "cosine": _cosine,
    }
    return np.array(X, float) if metric == "precomputed" else _table(formulas[metric], X, Y)


def kneighbors(
    X: Any, n_neighbors: int, *, queries: Any = None, metric: str = "euclidean"
) -> tuple[np.ndarray, np.ndarray]:
    """Return the distances and indices of each query's nearest rows, by sorting them all."""
    table = pairwise_distances(X if queries is None else queries, X, metric).tolist()
    nearest = [
        sorted((d, j) for j, d in enumerate(row) if queries is not None or j != i)[:n_neighbors]
        for i, row in enumerate(table)
    ]
    pairs = np.array(nearest)
    return pairs[:, :, 0], pairs[:, :, 1].astype(np.intp)


def _dijkstra(edges: list[dict[int, float]], source: int) -> Row:
    distance, heap = [math.inf] * len(edges), [(0.0, source)]
    distance[source] = 0.0
    while heap:
        length, u = heapq.heappop(heap)
        if length == distance[u]:
            for v, weight in edges[u].items():
                if length + weight < distance[v]:
                    distance[v] = length + weight
                    heapq.heappush(heap, (distance[v], v))
    return distance


def _floyd_warshall(edges: list[dict[int, float]]) -> list[Row]:
    n = len(edges)
    distance = [[edges[u].get(v, math.inf) for v in range(n)] for u in range(n)]
    for u in range(n):
        distance[u][u] = min(distance[u][u], 0.0)
    for k in range(n):
        for row in distance:
            for v in range(n):
                row[v] = min(row[v], row[k] + distance[k][v])
    if any(distance[u][u] < 0 for u in range(n)):
        raise NegativeCycleError("The graph has a cycle of negative length.")
    return distance


def shortest_path(csgraph: Any, method: str = "auto", directed: bool = True) -> np.ndarray:
    """Return the lengths of all shortest paths, by Dijkstra's algorithm or Floyd-Warshall."""
    matrix = sp.coo_array(csgraph)
    edges: list[dict[int, float]] = [{} for _ in range(matrix.shape[0])]
    for u, v, weight in zip(
        matrix.row.tolist(), matrix.col.tolist(), matrix.data.tolist(), strict=True
    ):
        for tail, head in [(u, v)] if directed else [(u, v), (v, u)]:
            edges[tail][head] = min(weight, edges[tail].get(head, math.inf))
    if method == "FW" or (matrix.data < 0).any():
        return np.array(_floyd_warshall(edges))
    return np.array([_dijkstra(edges, source) for source in range(len(edges))])
