"""Peak memory, as Linux counts it."""

import ctypes
import gc
import re
import threading
from contextlib import contextmanager
from pathlib import Path

STATUS = Path("/proc/self/status")


def memory(field):
    return (
        1024 * int(re.search(rf"{field}:\s+(\d+)", STATUS.read_text())[1]) if STATUS.exists() else 0
    )


def reset_peak():
    gc.collect()
    if STATUS.exists():
        ctypes.CDLL(None).malloc_trim(0)
        Path("/proc/self/clear_refs").write_text("5")
    return memory("VmRSS")


@contextmanager
def private_memory(wanted):
    """Linux keeps no peak of it, so it is sampled."""
    samples, done = [], threading.Event()

    def watch():
        while wanted and not done.wait(0.005):
            samples.append(memory("RssAnon"))

    (thread := threading.Thread(target=watch)).start()
    try:
        yield samples
    finally:
        done.set()
        thread.join()
