"""Write the results into docs/benchmarks.md. Jobs that did not run keep their rows."""

from collections import defaultdict
from functools import partial
from typing import NamedTuple

import pytest

from benchmarks.page import duration, ratio, write_section

HEADER = [
    "| job | fastdr | fastest peer | ratio | target | difference | extra memory | others |",
    "|---|---|---|---|---|---|---|---|",
]


class Result(NamedTuple):
    seconds: float
    peak: int
    difference: float | None


results = defaultdict(dict)


@pytest.fixture
def record():
    def add(job, name, *result):
        results[job.family, job.name][name] = Result(*result)
        # At once, so that a long run can be cut short.
        write_section(job.family, partial(family_rows, job.family))

    return add


def row(job, times):
    def size(result):
        return (
            f"{result.peak / job.square:.2f} n²" if job.square else f"{result.peak / 1e6:,.0f} MB"
        )

    ours = times.pop("fastdr")
    ranked = sorted(times, key=lambda name: (name == "reference", times[name].seconds))
    cells = [job.name, duration(ours.seconds), "", "", "", "", size(ours), ""]
    if ranked and ranked[0] != "reference":
        best = times[name := ranked.pop(0)]
        gain = best.seconds / ours.seconds
        target = f"{job.target:g}x" + " **missed**" * (gain < job.target) if job.target else ""
        cells[2:7] = [
            f"{name} {duration(best.seconds)}",
            f"**{ratio(gain)}**",
            target,
            f"{best.difference:.0e}" if best.difference else "0",
            f"{size(ours)} / {size(best)}",
        ]
    cells[7] = ", ".join(f"{name} {ratio(times[name].seconds / ours.seconds)}" for name in ranked)
    return f"| {' | '.join(cells)} |"


def family_rows(family, lines):
    from benchmarks.test_speed import JOBS

    old, rows = {line.split(" | ")[0][2:]: line for line in lines}, []
    for job in (job for job in JOBS if job.family == family):
        times = results.get((family, job.name), {})
        rows.append(row(job, dict(times)) if "fastdr" in times else old.get(job.name))
    return [*HEADER, *filter(None, rows)]
