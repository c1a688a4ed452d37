"""What a benchmark job is, and how answers are compared."""

from collections.abc import Callable
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any

import numpy as np
import pytest


@dataclass
class Job:
    """One input, and the contenders that run on it. The first is fastdr; the rest are peers.

    A contender is a function of the input. One that has to prepare, such as a fit before a timed
    `transform`, is `Prepared`. "reference" is shown apart, and is no peer.
    """

    family: str
    name: str
    make: Callable[[], Any]
    contenders: dict[str, Callable]
    difference: Callable[[Any, Any], float]  # of fastdr's digest from another's
    tolerance: float
    target: float | None = None
    digest: Callable[[Any, Any], Any] = lambda result, given: result
    peer_rounds: int = 3
    rounds: int = 5
    looser: dict[str, float] = field(default_factory=dict)  # for peers that approximate
    square: int | None = None  # bytes in an n x n matrix, if memory is to be given in those
    scaled: dict[str, float] = field(default_factory=dict)  # for peers that do part of the job
    whole_process: bool = False  # whether memory is the process's peak, rather than its rise
    private: bool = False  # whether to leave out the pages of mapped files


@dataclass
class Prepared:
    prepare: Callable[[Any], Callable[[], Any]]


def peer(module):
    """Import a peer, or skip it by name."""
    pytest.importorskip(module.split(".")[0], reason=f"{module} is not installed")
    return import_module(module)


def some_rows(matrix, _given=None):
    return np.array(matrix[:: max(1, len(matrix) // 50)], float)


def relative(found, expected):
    return float(np.abs(found - expected).max() / (np.abs(expected).max() or 1))
