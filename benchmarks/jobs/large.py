import os
import tempfile
from unittest import mock

import numpy as np
from scipy.sparse.csgraph import dijkstra
from scipy.spatial import procrustes

import fastdr
from benchmarks.harness import Job, Prepared, peer
from tests.support import axis_error, fashion, roll

ONCE = {"rounds": 1, "peer_rounds": 1, "whole_process": True}


def scipy_rows(count):
    def prepare(X):
        graph = fastdr.kneighbors_graph(X, 10, mode="distance").astype(np.float64)
        return lambda: dijkstra(graph, directed=False, indices=np.arange(count))

    return Prepared(prepare)


def eigen_residual(Z, rows):
    """How far an embedding is from satisfying the eigenproblem on SciPy's first rows."""
    Z = Z.astype(np.float64)
    gaps = -0.5 * rows**2 @ (Z - Z.mean(axis=0)) / np.square(Z).sum(axis=0) - Z[: len(rows)]
    return float(np.ptp(gaps, axis=0).max() / Z[:, 0].std())


def exact(name, make, n, target=None, tolerance=1e-6, budget="1GB"):
    contenders = {
        "fastdr": lambda X: fastdr.Isomap(n_neighbors=10, max_memory=budget).fit_transform(X),
        "SciPy": scipy_rows(100),
    }
    name = f"exact Isomap, {name}, `max_memory` {budget}"
    return Job(
        "large",
        name,
        make,
        contenders,
        eigen_residual,
        tolerance,
        target,
        scaled={"SciPy": n / 100},
        **ONCE,
    )


def landmarks(X):
    return fastdr.Isomap(n_neighbors=10, n_landmarks=200).fit_transform(X)


def on_workers(X):
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with mock.patch.dict(os.environ):  # starting them sets OMP_NUM_THREADS=1 in this process too
        client = peer("distributed").Client(n_workers=2, **options)
    fastdr.Isomap(n_neighbors=10, max_memory="1MB").fit(X[:1000])  # so that they have imported

    def run():
        with client:
            return on_threads(X)

    return run


def on_threads(X):
    return fastdr.Isomap(n_neighbors=10, max_memory="1GB", n_jobs=2).fit_transform(X)


def memmap():
    labels, rng = np.arange(12_500_000) % 5, np.random.default_rng(0)
    with tempfile.TemporaryFile() as file:
        block = rng.normal(size=(100_000, 100)) + labels[:100_000, None] * rng.normal(size=100)
        for step in range(125):
            file.write((block + step / 100).data)
        file.flush()
        return np.memmap(file, np.float64, "r", shape=(len(labels), 100)), labels.astype(np.int8)


def alone(name, make, run, **options):
    return Job("large", name, make, {"fastdr": run}, axis_error, 0, **ONCE | options)


def kernel_pca(X):
    return fastdr.KernelPCA(2, kernel="rbf", max_memory="1GB").fit_transform(X)


JOBS = [
    exact("roll 10k", lambda: roll(10_000), 10_000, budget="100MB"),
    exact("roll 30k", lambda: roll(30_000), 30_000),
    exact("roll 100k", lambda: roll(100_000), 100_000, 25),
    exact("fashion 70k, float32", lambda: fashion(70_000, np.float32), 70_000, 6, 1e-4),
    Job(
        "large",
        "Isomap, 200 landmarks, roll 1M",
        lambda: roll(10**6),
        {"fastdr": landmarks, "SciPy": scipy_rows(10)},
        eigen_residual,
        np.inf,  # it is approximate; the next job measures by how much
        5,
        scaled={"SciPy": 20},
        **ONCE,
    ),
    Job(
        "large",
        "Isomap, 200 landmarks, roll 20k",
        lambda: roll(20_000),
        {"fastdr": landmarks, "exact fastdr": on_threads},
        lambda found, expected: procrustes(expected, found)[2],
        1e-3,
        **ONCE,
    ),
    alone("exact `KernelPCA`, rbf, roll 100k, `max_memory` 1GB", lambda: roll(100_000), kernel_pca),
    Job(
        "large",
        "exact Isomap on two Dask workers, roll 60k",
        lambda: roll(60_000),
        {"fastdr": Prepared(on_workers), "two threads": on_threads},
        axis_error,
        1e-6,
        0.77,
        **ONCE,
    ),
    alone(
        "`PCA(2)`, 10 GB memmap", memmap, lambda given: fastdr.PCA(2).fit(given[0]), private=True
    ),
    alone(
        "LDA, 10 GB memmap",
        memmap,
        lambda given: fastdr.LinearDiscriminantAnalysis().fit(*given),
        private=True,
    ),
]
