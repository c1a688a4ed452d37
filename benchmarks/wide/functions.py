"""The races of the public functions."""

from functools import partial
from importlib import import_module

import numpy as np
import scipy.sparse as sp
from scipy.spatial import cKDTree
from scipy.spatial.distance import cdist, pdist
from sklearn import manifold, neighbors
from sklearn.manifold._locally_linear import barycenter_kneighbors_graph
from sklearn.metrics import pairwise

import fastdr
from benchmarks.wide.inputs import log_uniform
from benchmarks.wide.race import Call, Race, differ
from tests.support import dense

METRICS = ["euclidean"] * 4 + ["cityblock", "cosine", "sqeuclidean", "chebyshev", "correlation"]


def sides(given, rng):
    return [("self", given.X, None), ("queries", given.queries, given.X),
            ("one row", given.queries[:1], given.X)][rng.choice([0, 0, 1, 2])]  # fmt: skip


def metric_for(given, rng):
    return str(rng.choice(METRICS[:6] if sp.issparse(given.X) else METRICS))


def few_rows_differ(found, expected):
    return differ(found[:50], expected[:50])


def distances(given, rng, threads):
    (kind, X, Y), metric = sides(given, rng), metric_for(given, rng)
    contenders = {"fastdr": partial(fastdr.pairwise_distances, X, Y, metric)}
    for jobs in {1, threads}:
        contenders[f"scikit-learn {jobs}"] = partial(
            pairwise.pairwise_distances, X, Y, metric, n_jobs=jobs
        )
    if X.shape[1] < 50 or kind == "one row":
        contenders["SciPy"] = partial(cdist, X, X if Y is None else Y, metric)
    return Race(f"{metric} {kind}", contenders, few_rows_differ, 1e-3)


def kernels(given, rng, threads):
    kind, X, Y = sides(given, rng)
    metric = str(rng.choice(["linear", "rbf", "rbf", "poly", "sigmoid", "cosine", "laplacian"]))
    contenders = {"fastdr": partial(fastdr.pairwise_kernels, X, Y, metric)}
    for jobs in {1, threads}:
        contenders[f"scikit-learn {jobs}"] = partial(
            pairwise.pairwise_kernels, X, Y, metric, n_jobs=jobs
        )
    return Race(f"{metric} {kind}", contenders, few_rows_differ, 1e-3)


def nearest(given, rng, threads):
    (kind, queries, Y), X = sides(given, rng), given.X
    metric, k, own = metric_for(given, rng), log_uniform(rng, 1, 60), Y is None

    def searched(module, algorithm):
        options = {"algorithm": algorithm, "metric": metric, "n_jobs": threads}
        model = import_module(module).NearestNeighbors(**options).fit(X)
        return model.kneighbors(None if own else queries, k)[0]

    def from_faiss():
        return np.sqrt(import_module("faiss").knn(queries, X, k + own)[0][:, own:])

    def from_tree(build, **options):
        return build(X).query(queries, k + own, **options)[0].reshape(-1, k + own)[:, own:]

    contenders = {
        "fastdr": lambda: fastdr.kneighbors(X, k, queries=None if own else queries, metric=metric)[
            0
        ],
        "scikit-learn": partial(searched, "sklearn.neighbors", "auto"),
    }
    if metric == "euclidean" and not sp.issparse(X):
        if X.shape[1] < 16:
            contenders["SciPy"] = partial(from_tree, cKDTree, workers=threads)
            contenders["pykdtree"] = lambda: from_tree(import_module("pykdtree.kdtree").KDTree)
        if X.shape[0] < 30_000:
            contenders["intelex"] = partial(searched, "sklearnex.neighbors", "brute")
            contenders |= {"faiss": from_faiss} if X.dtype == np.float32 else {}
    return Race(f"k={k} {metric} {kind}", contenders, differ, 1e-2)


def graph(name):
    def race(given, rng, threads):
        X, metric, reach = given.X, metric_for(given, rng), log_uniform(rng, 2, 60)
        if "radius" in name:
            reach = float(np.median(fastdr.kneighbors(X, reach, metric=metric)[0][:, -1])) * 1.001
        options = {"mode": "distance", "metric": metric, "n_jobs": threads}
        contenders = {
            "fastdr": partial(getattr(fastdr, name), X, reach, **options),
            "scikit-learn": partial(getattr(neighbors, name), X, reach, **options),
        }
        return Race(
            f"{reach:.3g} {metric}", contenders, lambda a, b: differ(a.sum(), b.sum()), 1e-2
        )

    return race


def paths(given, rng, threads):
    n, k = given.X.shape[0], log_uniform(rng, 3, 30)
    edges = fastdr.kneighbors_graph(given.X, k, mode="distance")
    count, routes = rng.choice([1, 10, n, n]), bool(rng.random() < 0.3)
    options = {"directed": bool(rng.random() < 0.3), "return_predecessors": routes}
    options["indices"] = None if count == n else np.arange(count)
    contenders = {
        "fastdr": partial(fastdr.shortest_path, edges, **options),
        "SciPy": partial(sp.csgraph.shortest_path, edges, **options),
    }
    settings = f"k={k} sources={count}{' directed' * options['directed']}{' routes' * routes}"
    return Race(
        settings, contenders, lambda *both: few_rows_differ(*(r[0] if routes else r for r in both))
    )


def barycenters(given, rng, threads):
    X, k = given.X, log_uniform(rng, 4, 40)
    contenders = {
        "fastdr": partial(fastdr.barycenter_graph, X, k),
        "scikit-learn": partial(barycenter_kneighbors_graph, X, k, n_jobs=threads),
    }
    return Race(f"k={k}", contenders, lambda a, b: differ((a @ X)[:99], (b @ X)[:99]), 1e-2)


def quality(name, peer):
    def race(given, rng, threads):
        X = given.X
        points = fastdr.PCA(2).fit_transform(X) + rng.normal(size=(X.shape[0], 2)) / 1e3
        contenders = {
            "fastdr": partial(getattr(fastdr, name), X, points),
            "scikit-learn": partial(peer, X, points),
        }
        return Race("", contenders, lambda a, b: abs(a - b) / max(abs(b), 1), 1e-2)

    return Call(name, race, lambda n, d: n * n * (3e-8 + 1e-11 * d), sparse=True)


def pairs(X):
    if X.shape[1] < 30:
        return pdist(dense(X))
    return pairwise.euclidean_distances(X)[np.triu_indices(X.shape[0], 1)]


def by_matrix(n, d):
    return n * n * (6e-9 + 1e-10 * d) if n < 15_000 else np.inf


def by_search(n, d):
    return 3e-6 * n * d * d if d < 5 else n * n * (4e-9 + 1e-10 * d)


CALLS = [
    Call("pairwise_distances", distances, by_matrix, sparse=True),
    Call("pairwise_kernels", kernels, by_matrix, sparse=True),
    Call("kneighbors", nearest, by_search, sparse=True),
    Call("kneighbors_graph", graph("kneighbors_graph"), by_search, sparse=True),
    Call("radius_neighbors_graph", graph("radius_neighbors_graph"), by_search, sparse=True),
    Call("shortest_path", paths, lambda n, d: 2e-7 * n * n),
    Call("barycenter_graph", barycenters, lambda n, d: by_search(n, d) + 4e-5 * n),
    quality("trustworthiness", manifold.trustworthiness),
    quality("continuity", lambda X, points: manifold.trustworthiness(points, X)),
    quality("stress", lambda X, points: np.square(pairs(X) - pdist(points)).sum()),
    quality("residual_variance", lambda X, Z: 1 - np.corrcoef(pairs(X), pdist(Z))[0, 1] ** 2),
]
