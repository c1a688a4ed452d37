"""Forks, threads, interrupts and memory: how a call behaves inside a larger program."""

import ctypes
import gc
import multiprocessing
import signal
import subprocess
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

import joblib
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from threadpoolctl import threadpool_info

import fastdr
from fastdr.runtime.progress import Progress
from tests.estimators import ESTIMATORS, every_estimator
from tests.support import dense, normal, roll

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs fork, glibc and /proc")
X = normal(600, 6) ** 3 + normal(600, 1, seed=1) * 3
y = np.arange(600) % 3


def embed(model):
    return dense(clone(model).fit_transform(X, y))


def blas_threads():
    return [pool["num_threads"] for pool in threadpool_info()]


@on_linux
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_fork_while_another_thread_fits():
    expected, before, done = list(map(embed, ESTIMATORS)), blas_threads(), threading.Event()

    def keep_busy():
        while not done.is_set():
            fastdr.Isomap(n_neighbors=8).fit(roll(900))

    (thread := threading.Thread(target=keep_busy)).start()
    try:
        with multiprocessing.get_context("fork").Pool(2) as pool:
            done.set()
            assert pool.apply_async(blas_threads).get(60) == before
            for pair in zip(pool.map_async(embed, ESTIMATORS).get(120), expected, strict=True):
                assert_array_equal(*pair)
    finally:
        done.set()
        thread.join()


@pytest.mark.parametrize("backend", ["loky", "threading"])
def test_under_joblib(backend):
    def fit(model):
        with warnings.catch_warnings(action="ignore") if backend == "loky" else nullcontext():
            return dense(clone(model).set_params(n_jobs=2).fit_transform(X, y))

    before = blas_threads()
    found = joblib.Parallel(2 if backend == "loky" else 6, backend)(
        map(joblib.delayed(fit), ESTIMATORS)
    )
    assert blas_threads() == before
    for model, result in zip(ESTIMATORS, found, strict=True):
        assert_allclose(result, fit(model), atol=1e-6 * result.std())


@every_estimator
def test_threads_share_one_estimator(model):
    # Unequal batches make a search change its route, and a stream is solved on first use.
    fit = "partial_fit" if hasattr(model, "partial_fit") else "fit"
    shared, alone = (getattr(clone(model), fit)(X, y) for _ in range(2))
    batches, before = [X[at :: [600, 90, 2][at % 3]] + 0.1 for at in range(24)], blas_threads()
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(8) as pool:
            found = list(pool.map(shared.transform, batches, timeout=120))
    finally:
        sys.setswitchinterval(interval)
    assert blas_threads() == before
    for batch, result in zip(batches, found, strict=True):
        assert_array_equal(dense(result), dense(alone.transform(batch)))


@pytest.mark.parametrize(
    "model",
    [
        fastdr.Isomap(n_neighbors=8, max_memory="10MB"),
        fastdr.KernelPCA(2, kernel="rbf"),
        fastdr.LocallyLinearEmbedding(n_neighbors=10),
        fastdr.MDS(),
    ],
    ids=repr,
)
@pytest.mark.parametrize("moment", [1, 4, 12])
def test_ctrl_c_leaves_the_estimator_as_it_was(model, moment, monkeypatch):
    model, updates, threads = clone(model).fit(roll(100)), iter(range(10**9)), blas_threads()
    before = dict(vars(model))
    monkeypatch.setattr(
        Progress,
        "update",
        lambda *_: next(updates) == moment and signal.raise_signal(signal.SIGINT),
    )
    with pytest.raises(KeyboardInterrupt):
        model.fit(roll(3000))
    assert vars(model).keys() == before.keys() and blas_threads() == threads
    assert all(vars(model)[name] is value for name, value in before.items())


class MallocInfo(ctypes.Structure):
    _fields_ = [("fields", ctypes.c_size_t * 10)]


def bytes_in_use():
    gc.collect()
    (read := ctypes.CDLL(None).mallinfo2).restype = MallocInfo
    fields = read().fields
    return fields[4] + fields[7] + 64 * sys.getallocatedblocks()  # mapped, heap, Python's own


@on_linux
def test_a_thousand_fits_leak_nothing():
    def fit_all(rounds):
        for model in ESTIMATORS * rounds:
            clone(model).fit(X[:150], y[:150]).transform(X[:50])
        return bytes_in_use()

    warm = fit_all(5)
    assert fit_all(-(-1000 // len(ESTIMATORS))) - warm < 100_000


@on_linux
def test_jobs_beyond_a_memory_cap_are_refused():
    code = """
import resource, numpy as np, fastdr
X = np.random.default_rng(0).random((60_000, 3))
graph, wide = fastdr.kneighbors_graph(X, 5), np.ascontiguousarray(X.T)
jobs = [
    (fastdr.pairwise_distances, X),
    (fastdr.pairwise_kernels, X),
    (fastdr.shortest_path, graph),
    (lambda X: fastdr.kneighbors(X, 50_000), X),
    (lambda X: fastdr.radius_neighbors_graph(X, 9), X),
    (lambda X: fastdr.stress(X, X, kind="nonmetric"), X),
    (fastdr.MDS().fit, X),
    (fastdr.Sammon(metric="cityblock").fit, X),
    (fastdr.KernelPCA(kernel="rbf").fit, X),
    (fastdr.KernelPCA(2, kernel="rbf", fit_inverse_transform=True).fit, X),
    (fastdr.Isomap(n_landmarks=30_000).fit, X),
    (fastdr.LocallyLinearEmbedding(n_neighbors=9000).fit, X),
    (fastdr.FeatureAgglomeration().fit, wide),
    (lambda X: fastdr.PCA(1).fit(X).get_covariance(), wide),
    (fastdr.FactorAnalysis().fit, wide),
    (fastdr.SelfOrganizingMap((9000, 9000)).fit, X),
    (fastdr.Autoencoder(2, (30_000, 30_000)).fit, X),
]
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 2 * 10**9,) * 2)
for job, given in jobs:
    try:
        job(given)
    except MemoryError as error:
        print(error, flush=True)
print(len(jobs), open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert not result.returncode, result.stderr
    *messages, last = result.stdout.splitlines()
    count, kilobytes = map(int, last.split())
    assert len(messages) == count and all(" GB" in text and " need" in text for text in messages)
    assert kilobytes < 600_000  # so nothing large was begun
