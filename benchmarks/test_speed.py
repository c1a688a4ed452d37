"""Time every contender of every job, and check its answer against fastdr's."""

import pkgutil
import re
import time
from functools import lru_cache
from importlib import import_module

import pytest

from benchmarks import jobs
from benchmarks.harness import Prepared
from benchmarks.memory import memory, private_memory, reset_peak

JOBS = [
    job
    for module in pkgutil.iter_modules(jobs.__path__)
    for job in import_module(f"benchmarks.jobs.{module.name}").JOBS
]
answers = {}


@lru_cache(maxsize=1)
def input_of(index):
    return JOBS[index].make()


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
    # Memory is that of the first call, before the allocator or a fitted model holds any.
    with private_memory(job.private) as samples:
        started = time.perf_counter()
        last.append(run())
        seconds = time.perf_counter() - started
    peak = max(samples, default=memory("VmHWM")) - before * (not job.whole_process)
    if rounds > 1:
        more = max(rounds - 1, min(int(1 / seconds), 100))
        benchmark.pedantic(lambda: last.append(run()), setup=last.clear, rounds=more)
        seconds = min(seconds, benchmark.stats.stats.min)

    answer, difference = job.digest(last.pop(), given), None
    if name == "fastdr":
        answers[index] = answer
    elif index in answers:
        difference = job.difference(answers[index], answer)
        assert difference <= job.looser.get(name, job.tolerance)
    record(job, name, seconds * job.scaled.get(name, 1), peak, difference)
