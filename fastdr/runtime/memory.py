"""How much memory the process can still use, and refusing jobs that need more."""

import math
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from fastdr.runtime import compiled
from fastdr.runtime.checks import check_real

_UNCHECKED_BYTES = 1 << 26  # smaller jobs are not worth the system calls
_CGROUP_FILES = {
    "": ("", "memory.max", "memory.current", "inactive_file"),
    "memory": ("memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
}


def _field(path: Path, name: str) -> int:
    found = re.search(rf"^{name}:?\s+(\d+)", path.read_text(), re.MULTILINE)
    return int(found[1]) if found else 0


def _linux_headroom(root: Path) -> Iterator[int]:
    yield 1024 * _field(root / "proc/meminfo", "MemAvailable")
    if address_space := _field(root / "proc/self/limits", "Max address space"):
        yield address_space - 1024 * _field(root / "proc/self/status", "VmSize")
    for line in (root / "proc/self/cgroup").read_text().splitlines():
        _, controller, group = line.split(":", 2)
        if controller not in _CGROUP_FILES:
            continue
        mount, limit, usage, reclaimable = _CGROUP_FILES[controller]
        for level in (Path(group), *Path(group).parents):
            folder = root / "sys/fs/cgroup" / mount / level.relative_to("/")
            if (folder / limit).exists() and (cap := (folder / limit).read_text().strip()) != "max":
                used = int((folder / usage).read_text())
                yield int(cap) - used + _field(folder / "memory.stat", reclaimable)


def available_bytes(root: Path = Path("/")) -> int:
    """Return what the machine, the container and the process's own limit still allow."""
    if (root / "proc/self/cgroup").exists():
        return max(0, min(_linux_headroom(root)))
    if hasattr(os, "sysconf"):
        return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    return sys.maxsize  # Windows commits memory when it is asked for, and refuses by itself


def format_bytes(size: float) -> str:
    """Write a size for a message."""
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:.3g} MB"


def require(size: float, job: str, remedy: str) -> None:
    """Raise MemoryError unless `size` more bytes fit."""
    if size > _UNCHECKED_BYTES and size > (free := available_bytes()):
        raise MemoryError(
            f"{job} needs {format_bytes(size)}, but only {format_bytes(free)} is available. "
            + remedy
        )


def parse_budget(max_memory: Any) -> float | None:
    """Return `max_memory`, a number of bytes or text such as "2GB" or "512 MiB", in bytes."""
    if not isinstance(max_memory, str):
        return (
            None
            if max_memory is None
            else check_real("max_memory", max_memory, above=True, finite=False)
        )
    found = re.fullmatch(r"(\d+\.?\d*|\.\d+)\s*(?:([kmgt])(i?))?b?", max_memory.strip().lower())
    if not found or not float(found[1]):
        raise ValueError(
            f"max_memory={max_memory!r} is no size; write bytes, or text such as '2GB'."
        )
    return float(found[1]) * (1024 if found[3] else 1000) ** " kmgt".index(found[2] or " ")


def budget_for(max_memory: Any, size: float) -> float:
    """Return the bytes that a job may use, given the `size` that it would like."""
    budget = parse_budget(max_memory)
    if size <= _UNCHECKED_BYTES:
        return size if budget is None else budget
    return available_bytes() / 2 if budget is None else min(budget, available_bytes())


def aligned_empty(shape: tuple[int, ...], dtype: DTypeLike = np.float64) -> np.ndarray:
    """Allocate an array that starts on a cache line, so that no vector load straddles two."""
    raw = np.empty(math.prod(shape) * np.dtype(dtype).itemsize + 64, np.uint8)
    skip = -compiled.checks.address(raw) % 64
    return np.ndarray(shape, dtype, raw, skip)


def square_matrix(n: int, dtype: DTypeLike, job: str) -> np.ndarray:
    """Allocate the n x n matrix of a method, or refuse the job."""
    remedy = "Use fewer rows."
    size = n * n * np.dtype(dtype).itemsize
    require(size, f"{job} on {n:,} rows stores an n x n matrix, which", remedy)
    return aligned_empty((n, n), dtype)
