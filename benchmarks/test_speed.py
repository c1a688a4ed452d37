"""Time every contender of every job, and check its answer against fastdr's."""

import ctypes
import gc
import pkgutil
import re
import threading
import time
from contextlib import contextmanager
from functools import lru_cache
from importlib import import_module
from pathlib import Path

import pytest

from benchmarks import jobs
from benchmarks.harness import Prepared

JOBS = [
    job
    for module in pkgutil.iter_modules(jobs.__path__)
    for job in import_module(f"benchmarks.jobs.{module.name}").JOBS
]
STATUS = Path("/proc/self/status")
answers = {}


@lru_cache(maxsize=1)
def input_of(index):
    return JOBS[index].make()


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


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("index", "name"),
    [
        pytest.param(index, name, id=re.sub(r"\W+", "_", f"{job.family} {job.name} {name}"))
        for index, job in enumerate(JOBS)
        for name in job.contenders
    ],
)
def test_speed(index, name, benchmark, record):
    job, given = JOBS[index], input_of(index)
    contender, last = job.contenders[name], []
    run = contender.prepare(given) if isinstance(contender, Prepared) else lambda: contender(given)
    rounds = {"fastdr": job.rounds, "reference": 1}.get(name, job.peer_rounds)
    benchmark.group = f"{job.family}: {job.name}"
    before = reset_peak()
    time.sleep(0.3)  # the last library's threads stop spinning
    with private_memory(job.private) as samples:
        benchmark.pedantic(lambda: last.append(run()), setup=last.clear, rounds=rounds)
    peak = max(samples, default=memory("VmHWM")) - before * (not job.whole_process)

    answer, difference = job.digest(last.pop(), given), None
    if name == "fastdr":
        answers[index] = answer
    elif index in answers:
        difference = job.difference(answers[index], answer)
        assert difference <= job.looser.get(name, job.tolerance)
    record(job, name, benchmark.stats.stats.min * job.scaled.get(name, 1), peak, difference)
