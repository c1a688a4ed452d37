"""Keep BLAS's own threads, which spin when idle, out of the pool's way."""

import os
import threading
from functools import cache
from typing import Any

import scipy.linalg  # noqa: F401  (loads SciPy's BLAS before the libraries are listed)
from threadpoolctl import ThreadpoolController


@cache
def _libraries() -> list[Any]:
    return ThreadpoolController().select(user_api="blas").lib_controllers


class _Limit:
    # The setting is global, so overlapping callers share one limit and the last restores it.
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.holders = 0
        self.saved: list[tuple[Any, int]] = []

    def __enter__(self) -> None:
        try:
            self._hold()
        except KeyboardInterrupt:
            self.__exit__()
            raise

    def _hold(self) -> None:
        with self.lock:
            self.holders += 1
            if self.holders == 1:
                for library in _libraries():
                    if (threads := library.get_num_threads()) != 1:
                        self.saved.append((library, threads))
                        library.set_num_threads(1)

    def __exit__(self, *_: Any) -> None:
        with self.lock:
            self.holders = max(self.holders - 1, 0)
            while self.saved and not self.holders:
                library, threads = self.saved.pop()
                library.set_num_threads(threads)

    def after_fork(self) -> None:
        # The threads that held the limit do not exist in the child.
        self.lock, self.holders = threading.Lock(), 0
        self.__exit__()


_limit = _Limit()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_limit.after_fork)


def serial_blas() -> _Limit:
    """Run BLAS on its caller's thread alone, for code that calls it from or between pool tasks."""
    return _limit
