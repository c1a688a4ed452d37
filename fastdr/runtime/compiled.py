"""The choice of compiled module: `compiled.paths` is the fastest build that the CPU can run."""

import os
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from fastdr._ext.families import *  # noqa: F403

SUPPORTED: list[str] = import_module("fastdr._ext.cpu_scalar").instruction_sets()
instruction_set = ""
_loaded: set[str] = set()


def use(name: str) -> None:
    """Run every later kernel call on the build for one instruction set."""
    global instruction_set
    if name not in SUPPORTED:
        raise ValueError(f"FASTDR_SIMD={name!r} cannot run on this CPU; choose from {SUPPORTED}.")
    instruction_set = name
    while _loaded:
        del globals()[_loaded.pop()]


def _load(family: str) -> ModuleType:
    for build in (instruction_set, "scalar"):
        if find_spec(name := f"fastdr._ext.{family}_{build}"):
            globals()[family] = module = import_module(name)
            _loaded.add(family)
            return module
    raise AttributeError(f"fastdr has no compiled module {family!r}")


if not TYPE_CHECKING:
    __getattr__ = _load

use(os.environ.get("FASTDR_SIMD") or SUPPORTED[-1])
