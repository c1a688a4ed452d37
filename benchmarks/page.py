"""Write figures into docs/benchmarks.md."""

import platform
import re
from importlib import metadata
from pathlib import Path

from threadpoolctl import threadpool_info

from fastdr.runtime import compiled
from fastdr.runtime.threads import thread_count

PAGE = Path(__file__).parents[1] / "docs" / "benchmarks.md"
LIBRARIES = "numpy scipy scikit-learn scikit-learn-intelex tapkee faiss-cpu pykdtree scikit-bio"
LIBRARIES += " minisom somoclu"


def duration(seconds):
    if seconds >= 999:
        return f"{seconds:,.0f} s"
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{seconds * 1e3:.3g} ms"


def ratio(value):
    return f"{value:,.0f}x" if value >= 20 else f"{value:#.2g}x" if value < 1 else f"{value:.1f}x"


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


def write_section(name, rewrite):
    """Replace the lines between a section's marks by what `rewrite` makes of them."""
    pattern = re.compile(rf"(?<=<!-- {name} -->\n).*?(?=<!-- end -->)", re.DOTALL)
    text = pattern.sub(
        lambda old: "\n".join([*rewrite(old[0].splitlines()), ""]), PAGE.read_text(), count=1
    )
    PAGE.write_text(re.sub(r"(?<=<!-- machine -->\n).*", machine(), text))
