"""Memmaps and Dask arrays give what arrays in memory do."""

import os
import signal
import threading
import time
import tracemalloc

import dask.array as da
import numpy as np
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

import fastdr
from fastdr.runtime import chunks
from tests.support import normal, roll
from tests.test_estimators import dense, every_estimator

X = np.round(normal(600, 5) ** 3 * 8 + normal(600, 1, seed=1) * 20)
y, WEIGHTS = np.arange(600) // 200, np.arange(600) % 4.0
LINEAR = [
    fastdr.PCA(3),
    fastdr.IncrementalPCA(),
    fastdr.LinearDiscriminantAnalysis(),
    fastdr.LinearDiscriminantAnalysis(shrinkage="auto"),
    fastdr.FactorAnalysis(1),
    fastdr.FastICA(random_state=0),
]


@pytest.fixture
def on_disk(tmp_path, monkeypatch):
    monkeypatch.setattr(chunks, "BLOCK_BYTES", 5000)

    def write(values, dtype="i2"):
        np.save(tmp_path / "rows.npy", values.astype(dtype))
        return np.load(tmp_path / "rows.npy", mmap_mode="r")

    return write


@pytest.fixture
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        Client(cluster) as client,
    ):
        yield client


def untidy(values):
    return da.from_array(values, chunks=((1, 0, 2, 300, 297), (2, 3)))


@pytest.mark.parametrize("model", LINEAR, ids=repr)
@pytest.mark.parametrize("source", ["memmap", "dask", "unknown chunks"])
def test_linear_methods_fit_in_blocks(model, source, on_disk):
    given = on_disk(X) if source == "memmap" else untidy(X)
    given = given[given[:, 0] < 1e9] if source == "unknown chunks" else given
    options = {} if isinstance(model, fastdr.FastICA) else {"sample_weight": WEIGHTS}
    expected = clone(model).fit_transform(X, y, **options)
    found = clone(model).fit_transform(given, da.from_array(y, 77), **options)
    assert isinstance(found, np.ndarray if source == "memmap" else da.Array)
    assert_allclose(found, expected, atol=1e-6)


@pytest.mark.filterwarnings("ignore:.*neighbors graph")
@every_estimator
def test_every_transform_streams(model, on_disk):
    model = clone(model).fit(da.from_array(X[:150], 40), np.arange(150) % 3)
    expected, lazy = dense(model.transform(X)), model.transform(untidy(X))
    assert_allclose(dense(model.transform(on_disk(X))), expected, atol=1e-7)
    model.fit(X[150:300, :4], np.arange(150) % 3)
    assert lazy.shape == expected.shape
    assert_allclose(dense(lazy.compute()), expected, atol=1e-7)


@pytest.mark.parametrize("dtype", ["i2", ">f8", "f4"])
@pytest.mark.parametrize("metric", ["euclidean", "cityblock", "hamming"])
def test_kernels_stream(dtype, metric, on_disk):
    rows = on_disk(np.round(X / 16), dtype)
    plain = np.array(rows)
    for function in (
        lambda Z: fastdr.pairwise_distances(Z, metric=metric),
        lambda Z: fastdr.pairwise_kernels(plain[:7], Z),
        lambda Z: fastdr.kneighbors(Z, 130, metric=metric),
        lambda Z: fastdr.kneighbors(plain[:50], 3, queries=Z, metric=metric),
        lambda Z: fastdr.kneighbors_graph(Z, 4, include_self=True, metric=metric).indices,
        lambda Z: fastdr.radius_neighbors_graph(Z, 0.9, metric=metric).indices,
    ):
        assert_array_equal(function(rows), function(plain))


def test_a_memmap_is_never_copied_whole(on_disk, monkeypatch):
    rows, labels = on_disk(normal(20_000, 100) * 9, "i1"), np.arange(20_000) % 3
    monkeypatch.setattr(chunks, "BLOCK_BYTES", 1 << 19)
    tracemalloc.start()
    fastdr.PCA(2).fit_transform(rows)
    fastdr.LinearDiscriminantAnalysis().fit_transform(rows, labels)
    fastdr.kneighbors(rows, 3, queries=rows[:5])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.3 * 8 * rows.size


def test_nan_in_a_late_chunk(on_disk):
    bad, model = X.copy(), fastdr.PCA(2).fit(X)
    bad[590, 3], before = np.nan, model.components_
    for given, where in (
        (on_disk(bad, "f8"), "row 500.*row 90"),
        (untidy(bad), "row 303.*row 287"),
    ):
        for method in (model.fit, model.partial_fit):
            with pytest.raises(ValueError, match=f"{where}, column 3"):
                method(given)
    assert model.components_ is before


def test_gathering_checks_that_it_fits():
    with pytest.raises(MemoryError, match="gathers X"):
        fastdr.MDS().fit(da.zeros((10**9, 1000)))


def ran(client):
    return client.run(lambda dask_worker: dask_worker.state.executed_count)


@pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore:Sending large graph")
def test_on_a_cluster(client):
    rows = roll(1500)
    for model in [
        fastdr.Isomap(n_neighbors=9, max_memory="1MB"),
        fastdr.Isomap(n_neighbors=None, radius=4.0),
        fastdr.KernelPCA(2, kernel="rbf", gamma=0.01, max_memory="1MB"),
        fastdr.ClassicalMDS(metric="cityblock", max_memory="1MB"),
        fastdr.PCA(2),
    ]:
        before = sum(ran(client).values())
        found = clone(model).fit(lazy := da.from_array(rows, 400)).transform(lazy).compute()
        assert sum(ran(client).values()) > before + 10
        assert_allclose(found, client.submit(model.fit_transform, rows).result(), atol=1e-6)

    # Ending one of its own workers in the middle of a fit changes nothing.
    model, rows = fastdr.Isomap(n_neighbors=9, max_memory="20MB"), roll(9000)
    (address, pid), ended = client.run(os.getpid).popitem(), threading.Event()
    expected, before = client.submit(model.fit_transform, rows).result(), ran(client)[address]

    def end_a_worker():
        deadline = time.monotonic() + 30
        while ran(client)[address] < before + 20 and time.monotonic() < deadline:
            time.sleep(0.005)
        os.kill(pid, signal.SIGKILL)
        ended.set()

    (thread := threading.Thread(target=end_a_worker)).start()
    found, in_time = model.fit_transform(rows), ended.is_set()
    thread.join()
    assert in_time
    assert_allclose(found, expected, atol=1e-6)
