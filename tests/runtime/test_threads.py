import _thread
import threading
import time

import pytest
from threadpoolctl import threadpool_info

import fastdr
from fastdr.runtime import progress
from fastdr.runtime.blas import serial_blas
from fastdr.runtime.threads import Workers, thread_count
from tests.support import roll


def test_chunks_do_not_depend_on_threads():
    one, many = (Workers(jobs).split(lambda a, b: (a, b), 1003, 1e-4, "", 8) for jobs in (1, 5))
    assert one == many
    assert [a for a, _ in one] + [1003] == [0] + [b for _, b in one]
    assert all(a % 8 == 0 for a, _ in one)


def test_threads_work_together_and_end():
    barrier, before = threading.Barrier(3, timeout=20), _thread._count()
    assert sorted(Workers(3).each(lambda _: barrier.wait(), range(3), 1, "")) == [0, 1, 2]
    deadline = time.monotonic() + 20
    while _thread._count() > before and time.monotonic() < deadline:
        time.sleep(0.01)
    assert _thread._count() <= before


@pytest.mark.parametrize("failure", [KeyboardInterrupt, ZeroDivisionError])
def test_failure_stops_the_rest(failure):
    done = []

    def task(item):
        if item == 5:
            _thread.interrupt_main() if failure is KeyboardInterrupt else 1 / 0
        time.sleep(0.002)
        done.append(item)

    with pytest.raises(failure):
        Workers(2).each(task, range(5000), 1, "")
    assert len(done) < 2500


def test_thread_count(monkeypatch):
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(8), raising=False)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    assert [thread_count(jobs) for jobs in (None, 3, -1, -2, -99)] == [8, 3, 8, 7, 1]
    monkeypatch.setenv("OMP_NUM_THREADS", "2,1")
    assert [thread_count(jobs) for jobs in (None, 3)] == [2, 3]
    with pytest.raises(ValueError, match="n_jobs"):
        thread_count(0)


def test_overlapping_blas_limits_are_undone():
    def counts():
        return [pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"]

    before, first, second = counts(), serial_blas(), serial_blas()
    first.__enter__(), second.__enter__(), first.__exit__(None, None, None)
    assert set(counts()) == {1}
    second.__exit__(None, None, None)
    assert counts() == before


@pytest.mark.parametrize(
    ("verbose", "terminal", "quiet", "shown"),
    [
        (True, False, 9, True),
        (False, True, 0, False),
        (None, True, 0, True),
        (None, True, 99, False),
        (None, False, 0, False),
    ],
)
def test_progress(verbose, terminal, quiet, shown, capsys, monkeypatch):
    monkeypatch.setattr(progress, "QUIET_SECONDS", quiet)
    monkeypatch.setattr("sys.stderr.isatty", lambda: terminal)
    fastdr.Isomap(n_neighbors=8, verbose=verbose, n_jobs=1).fit(roll(1000))
    printed = capsys.readouterr()
    assert ("shortest paths" in printed.err, printed.out) == (shown, "")
