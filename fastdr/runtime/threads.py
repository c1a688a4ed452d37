"""A thread pool that lasts for one call, so that nothing is left running across a fork."""

import _thread
import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any, TypeVar

from fastdr.runtime.checks import check_flag, check_int
from fastdr.runtime.cluster import active_client, in_task
from fastdr.runtime.progress import Progress

Item = TypeVar("Item")
Result = TypeVar("Result")

_INLINE_SECONDS = 4e-4  # below this, starting a thread costs more than it gains
_CHUNK_SECONDS = (2e-4, 2e-2)


def thread_count(n_jobs: int | None) -> int:
    """Resolve `n_jobs`: None is every usable core, and negative values count back as in joblib."""
    if n_jobs is not None and check_int("n_jobs", n_jobs, None) == 0:
        raise ValueError("n_jobs=0 asks for no thread; use None or -1 for all cores.")
    if in_task.get():
        return 1
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    cores = cores or 1
    if n_jobs is not None:
        return int(n_jobs) if n_jobs > 0 else max(1, cores + 1 + int(n_jobs))
    cap = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    return min(cores, int(cap) or cores) if cap.isdecimal() else cores


class Workers:
    """The threads, the progress display and, if wanted, the Dask client of one public call."""

    def __init__(
        self, n_jobs: int | None = None, verbose: bool | None = None, *, cluster: bool = False
    ) -> None:
        self.client = active_client() if cluster else None
        if n_jobs is not None:  # checked at once; the default is looked up if work needs it
            self.threads = thread_count(n_jobs)
        self.verbose = None if verbose is None else check_flag("verbose", verbose, counts=True)
        self.started = time.monotonic()

    @cached_property
    def threads(self) -> int:
        """How many threads may work."""
        return thread_count(None)

    @contextmanager
    def counting(self, total: int, label: str) -> Iterator[Callable[[int], None]]:
        """Give a function that reports the steps done on one bar, hiding the bars within them."""
        progress = Progress(label, total, self.verbose, self.started)
        verbose, self.verbose = self.verbose, False
        try:
            yield progress.update
        finally:
            self.verbose = verbose
            progress.close()

    def steps(self, items: Sequence[Item], label: str) -> Iterator[Item]:
        """Yield the items of a serial loop, counting them."""
        with self.counting(len(items), label) as report:
            for done, item in enumerate(items, 1):
                yield item
                report(done)

    def split(
        self,
        task: Callable[[int, int], Result],
        count: int,
        seconds_each: float,
        label: str,
        multiple: int = 1,
        most: int | None = None,
    ) -> list[Result]:
        """Run `task(start, stop)` over chunks of `range(count)`, and return results in order.

        The chunks follow from the estimated cost alone, never from the number of threads, so
        sums over them round alike everywhere. Their length is a multiple of `multiple`, and no
        more than `most` where that allows.
        """
        seconds = count * seconds_each
        size = count
        if seconds <= _INLINE_SECONDS and 0 < count <= (most or count) and not self.verbose:
            return [task(0, count)]
        if seconds > _INLINE_SECONDS:
            size = int(min(max(seconds / 16, _CHUNK_SECONDS[0]), _CHUNK_SECONDS[1]) / seconds_each)
        size = max(1, -(-min(size, most or size) // multiple)) * multiple
        starts = range(0, count, size)
        return self.each(lambda at: task(at, min(at + size, count)), starts, seconds, label)

    def each(
        self, task: Callable[[Item], Result], items: Sequence[Item], seconds: float, label: str
    ) -> list[Result]:
        """Run `task` on every item, given an estimate of the whole; return results in order.

        The calling thread takes its share, so Ctrl-C arrives between two items. Any exception
        stops the other threads after their current item and is raised here.
        """
        if len(items) == 1 and not self.verbose:
            return [task(items[0])]
        results: list[Any] = [None] * len(items)
        waiting = list(range(len(items) - 1, -1, -1))
        failures: list[BaseException] = []
        progress = Progress(label, len(items), self.verbose, self.started)

        def work(reports: bool) -> None:
            try:
                while not failures:
                    try:
                        at = waiting.pop()
                    except IndexError:
                        return
                    results[at] = task(items[at])
                    if reports:
                        progress.update(len(items) - len(waiting))
            except BaseException as failure:
                failures.append(failure)

        def help_out(busy: Any) -> None:
            with busy:
                work(False)

        # `Thread.start` would wait for an idle core to wake, which takes as long as a small job.
        # A helper that wakes too late finds nothing left, and nobody waits for it.
        helpers = min(self.threads, len(items)) - 1 if seconds > _INLINE_SECONDS else 0
        locks = [_thread.allocate_lock() for _ in range(helpers)]
        try:
            for lock in locks:
                _thread.start_new_thread(help_out, (lock,))
            work(True)
        finally:
            waiting.clear()
            for lock in locks:
                with lock:
                    pass
            progress.close()
        if failures:
            raise failures[0]
        return results
