"""Run the sweep, and list its cases from the worst ratio up."""

import argparse
import os
import re
import time
import warnings
from collections import defaultdict
from itertools import count
from statistics import geometric_mean
from typing import NamedTuple
from unittest import mock

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.page import duration, ratio, write_section
from benchmarks.wide import estimators, functions, inputs, interfaces
from benchmarks.wide.race import run
from fastdr.runtime.threads import thread_count

CALLS = functions.CALLS + estimators.CALLS + interfaces.CALLS
MANIFOLD = ("Isomap", "LocallyLinearEmbedding", "MDS", "Sammon")


class Result(NamedTuple):
    name: str
    case: str
    rows: int
    seconds: float
    peer: str
    theirs: float
    differs: bool

    @property
    def gain(self):
        return self.theirs / self.seconds

    @property
    def slower(self):
        return self.peer != "direct" and self.seconds > 1.1 * self.theirs + 2e-4

    def __str__(self):
        times = f"{duration(self.seconds)} / {self.peer} {duration(self.theirs)}"
        notes = " SLOWER" * self.slower + " DIFFERS" * self.differs
        return f"{self.gain:8.2f}x {self.name} {self.case}: {times}{notes}"


def draw(seed, index, longest):
    """Return a case's call, input, threads and race. A few cases are as large as allowed."""
    rng, call = np.random.default_rng([seed, index]), CALLS[index % len(CALLS)]
    large = rng.random() < (0.15 if call.name in MANIFOLD else 0.01)
    seconds = longest * rng.uniform(0.1, 1) if large else min(longest, 2)
    given = inputs.draw(rng, call.cost, seconds, call.sparse)
    threads = 1 if rng.random() < 0.3 else thread_count(None)
    return call, given, threads, call.race(given, rng, threads)


def measure(seed, index, longest):
    call, given, threads, race = draw(seed, index, longest)
    with mock.patch.dict(os.environ, OMP_NUM_THREADS=str(threads)), threadpool_limits(threads):
        seconds, peer, theirs, gap = run(race)
    case = f"#{index} {race.settings}, {given}, {threads} thread{'s' * (threads > 1)}"
    large = given.X.shape[0] * race.settings.startswith("fit")
    return Result(call.name, case, large, seconds, peer, theirs, bool(gap > race.tolerance))


def summary(results, options):
    groups = defaultdict(list)
    for result in results:
        groups[result.name].append(result)
    groups["**all direct calls**"] = [r for r in results if r.peer != "direct"]
    groups["**manifold fits from 5,000 rows**"] = [
        r for r in results if r.name in MANIFOLD and r.rows >= 5000
    ]
    sample = f"seed {options.seed}, {options.minutes:g} minutes"
    yield f"| call ({sample}) | cases | geometric mean | worst | slower | answers differ |"
    yield "|---|---|---|---|---|---|"
    for name, group in groups.items():
        if gains := [result.gain for result in group]:
            cells = [name, len(group), ratio(geometric_mean(gains)), ratio(min(gains))]
            cells += [sum(r.slower for r in group), sum(r.differs for r in group)]
            yield f"| {' | '.join(map(str, cells))} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--minutes", type=float, default=19, help="after which no case starts")
    parser.add_argument("--longest", type=float, default=60, help="seconds for a peer, roughly")
    parser.add_argument("--only", default="", help="a pattern for the calls' names")
    parser.add_argument("--cases", type=int, nargs="+", help="the numbers of the cases to run")
    options, results = parser.parse_args(), []
    deadline = time.monotonic() + 60 * options.minutes
    warnings.simplefilter("ignore")
    for index in options.cases or count():
        if time.monotonic() > deadline:
            break
        if re.search(options.only, name := CALLS[index % len(CALLS)].name):
            try:
                print(result := measure(options.seed, index, options.longest), flush=True)
            except (ValueError, TimeoutError) as error:
                print(f"{'no race':>9} {name} #{index}: {error}", flush=True)
            else:
                results += [result] * (result.peer != "none")
    results.sort(key=lambda result: (not result.slower, result.peer == "direct", result.gain))
    table = list(summary(sorted(results, key=lambda result: result.name.lower()), options))
    print("\nThe worst:", *results[:30], "", *table, sep="\n")
    if not (options.only or options.cases):
        write_section("wide", lambda _: table)


if __name__ == "__main__":
    main()
