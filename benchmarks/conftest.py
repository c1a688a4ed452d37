"""Write the results into docs/benchmarks.md. Jobs that did not run keep their rows."""

import platform
import re
from collections import defaultdict
from importlib import metadata
from pathlib import Path
from typing import NamedTuple

import pytest
from threadpoolctl import threadpool_info

from fastdr.runtime import compiled
from fastdr.runtime.threads import thread_count

PAGE = Path(__file__).parents[1] / "docs" / "benchmarks.md"
HEADER = [
    "| job | fastdr | fastest peer | ratio | target | difference | extra memory | others |",
    "|---|---|---|---|---|---|---|---|",
]
LIBRARIES = "numpy scipy scikit-learn scikit-learn-intelex tapkee faiss-cpu pykdtree scikit-bio"
LIBRARIES += " minisom somoclu"


class Result(NamedTuple):
    seconds: float
    peak: int
    difference: float | None


results = defaultdict(dict)


@pytest.fixture
def record():
    def add(job, name, *result):
        results[job.family, job.name][name] = Result(*result)
        write_page()  # at once, so that a long run can be cut short

    return add


def duration(seconds):
    if seconds >= 999:
        return f"{seconds:,.0f} s"
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{seconds * 1e3:.3g} ms"


def ratio(value):
    return f"{value:,.0f}x" if value >= 20 else f"{value:.1f}x"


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


def machine():
    info = Path("/proc/cpuinfo")
    found = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    blas = {p.get("architecture") for p in threadpool_info() if "scipy_openblas" in p["filepath"]}
    installed = {d.name.lower().replace("_", "-"): d.version for d in metadata.distributions()}
    versions = ", ".join(
        f"{name} {installed[name]}" for name in LIBRARIES.split() if name in installed
    )
    return (
        f"{found[1] if found else platform.machine()}, {thread_count(None)} cores, the "
        f"`{compiled.instruction_set}` build, BLAS kernel {'/'.join(map(str, blas))}. "
        f"Python {platform.python_version()}, {versions}."
    )


def write_page():
    from benchmarks.test_speed import JOBS

    text = PAGE.read_text()
    for family in {family for family, _ in results}:
        pattern = re.compile(rf"(?<=<!-- {family} -->\n).*?(?=<!-- end -->)", re.DOTALL)
        old = {line.split(" | ")[0][2:]: line for line in pattern.search(text)[0].splitlines()}
        rows = []
        for job in (job for job in JOBS if job.family == family):
            times = results.get((family, job.name), {})
            rows.append(row(job, dict(times)) if "fastdr" in times else old.get(job.name))
        text = pattern.sub("\n".join([*HEADER, *filter(None, rows), ""]), text, count=1)
    text = re.sub(r"(?<=<!-- machine -->\n).*", machine(), text)
    PAGE.write_text(text)
