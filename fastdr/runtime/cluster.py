"""Run pieces of a job as Dask tasks. Dask is imported only if the user has done so."""

import sys
import threading
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import Any

in_task: ContextVar[bool] = ContextVar("in_task", default=False)


def is_dask(X: Any) -> bool:
    """Tell whether X is a Dask array."""
    return isinstance(X, getattr(sys.modules.get("dask.array"), "Array", ()))


def active_client() -> Any:
    """Return the user's `distributed.Client`, or None. A task has none, lest it wait on itself."""
    distributed = sys.modules.get("distributed")
    if distributed is None or in_task.get():
        return None
    try:
        distributed.get_worker()
    except ValueError:
        try:
            return distributed.default_client()
        except ValueError:
            pass
    return None


def as_task(function: Callable[..., Any], *args: Any) -> Any:
    """Call a function on one thread, since Dask gives each of its own a core."""
    from fastdr.runtime.blas import serial_blas

    token = in_task.set(True)
    try:
        with serial_blas():
            return function(*args)
    finally:
        in_task.reset(token)


class Shared:
    """The recipe for an object that each worker builds once. Only the recipe travels."""

    def __init__(self, build: Callable[..., Any], *args: Any) -> None:
        self.build, self.args, self.lock = build, args, threading.Lock()
        self.built: Any = None
        self.future: Any = None

    def __reduce__(self) -> tuple:
        return Shared, (self.build, *self.args)

    def _call(self, task: Callable[..., Any], common: Any, start: int, stop: int) -> Any:
        with self.lock:
            self.built = self.build(*self.args) if self.built is None else self.built
        return task(self.built, common, start, stop)

    def over_rows(
        self,
        task: Callable[..., Any],
        common: Any,
        count: int,
        client: Any,
        report: Callable[[int], None],
    ) -> Sequence[Any]:
        """Run `task(object, common, start, stop)` over `range(count)`, and report the rows done."""
        from distributed import as_completed

        # Every worker gets a copy, so that losing one loses nothing.
        client.wait_for_workers(1)
        if self.future is None:
            self.future = client.scatter(
                [Shared(self.build, *self.args)], broadcast=True, hash=False
            )[0]
        common = client.scatter([(common,)], broadcast=True, hash=False)[0]
        step = 32 * -(-count // (32 * 12 * max(sum(client.nthreads().values()), 1)))
        futures = [
            client.submit(_run, self.future, task, common, at, min(at + step, count), pure=False)
            for at in range(0, count, step)
        ]
        try:
            for done, future in enumerate(as_completed(futures), 1):
                if future.status != "finished":
                    future.result()
                report(min(done * step, count))
            return client.gather(futures)
        finally:
            client.cancel(futures)


def _run(shared: Shared, task: Callable[..., Any], common: tuple, start: int, stop: int) -> Any:
    return as_task(shared._call, task, common[0], start, stop)
