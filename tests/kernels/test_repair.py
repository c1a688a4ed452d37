import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial.distance import cdist

from fastdr.kernels.graph import Graph
from fastdr.kernels.metrics import parse_metric
from fastdr.kernels.neighbors.norm_search import search_in
from fastdr.kernels.repair import joining_links, pieces_of
from fastdr.runtime.threads import Workers
from tests.support import normal


def join(X, metric):
    given = cdist(X, X) if metric == "precomputed" else X
    search = search_in(given, parse_metric(metric), Workers())
    graph = Graph.from_table(*search.nearest(None, 3, Workers()))
    with pytest.warns(UserWarning, match="connected components"):
        links = joining_links(graph, search, "connect", Workers())
    assert pieces_of(graph.plus(*links))[0] == 1
    count, piece = pieces_of(graph)
    table = cdist(X, X, metric.replace("precomputed", "euclidean"))
    assert_allclose(links[2], table[links[0], links[1]])
    gaps = np.full((count, count), np.inf)
    np.minimum.at(gaps, (piece[:, None], piece), table)
    return links[2], gaps


@pytest.mark.parametrize("metric", ["euclidean", "canberra", "precomputed"])
@pytest.mark.parametrize("count", [2, 40, 100, 101, 230])
def test_shortest_links(metric, count):
    X = np.tile(normal(count, 3) * 1e3, (4, 1)) + normal(4 * count, 3, seed=1) * 1e-2
    lengths, gaps = join(X, metric)
    expected = gaps[np.triu_indices(count, 1)] if count <= 100 else minimum_spanning_tree(gaps).data
    assert_allclose(np.sort(lengths), np.sort(expected))


def test_spanning_tree_among_equal_links():
    X = np.repeat(np.indices((12, 12)).reshape(2, -1).T * 1.0, 4, axis=0)
    assert join(X, "euclidean")[0].tolist() == [1] * 143
