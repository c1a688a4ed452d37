"""Kernel matrices."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastdr.kernels.metrics import Metric, Norm, unit_rows
from fastdr.kernels.pairwise.distances import (
    compared_pair,
    copy_precomputed,
    fill_in_blocks,
    read_pair,
)
from fastdr.kernels.pairwise.foreign import ForeignTiles
from fastdr.kernels.pairwise.tiles import Link, Recipe, Tiles, compiled_tiles
from fastdr.runtime.arrays import Matrix, check_finite
from fastdr.runtime.checks import check_real
from fastdr.runtime.threads import Workers

# The sum, the link and the parameters of each kernel.
_KERNELS = {
    "linear": (Norm.DOT, Link.SCALE, ()),
    "cosine": (Norm.DOT, Link.SCALE, ()),
    "poly": (Norm.DOT, Link.POWER, ("gamma", "coef0", "degree")),
    "polynomial": (Norm.DOT, Link.POWER, ("gamma", "coef0", "degree")),
    "sigmoid": (Norm.DOT, Link.TANH, ("gamma", "coef0")),
    "rbf": (Norm.SQEUCLIDEAN, Link.DECAY, ("gamma",)),
    "laplacian": (Norm.CITYBLOCK, Link.DECAY, ("gamma",)),
    "precomputed": (None, None, ()),
}


@dataclass(frozen=True)
class Kernel:
    """A kernel by name, or a function, with its parameters."""

    name: Any
    params: dict[str, Any]

    def tiles(self, X: Matrix, Y: Matrix, dtype: Any, workers: Workers) -> Tiles:
        """Prepare the kernel's values between rows, to be computed in `dtype` or better."""
        if callable(self.name):
            function = Metric(self.name, self.params)
            return ForeignTiles(function, *compared_pair(function, X, Y, dtype, workers)[:2])
        norm, link, takes = _KERNELS[self.name]
        assert norm is not None and link is not None
        gamma = self.params.get("gamma", 1 / X.shape[1]) if takes else 1.0
        left, right, magnitude = compared_pair(Metric("kernel", {}, norm), X, Y, dtype, workers)
        if self.name == "cosine":
            same, left = left is right, _directions(left, dtype, workers)
            right = left if same else _directions(right, dtype, workers)
        elif left.dtype == np.float32 and not (magnitude < 1e15 and 1e-30 < gamma < 1e30):
            return self.tiles(X, Y, np.float64, workers)
        offset, degree = self.params.get("coef0", 1.0), self.params.get("degree", 3.0)
        return compiled_tiles(Recipe(norm, 2.0, link, gamma, offset, degree), left, right, workers)


def _directions(X: Matrix, dtype: Any, workers: Workers) -> Matrix:
    rows = unit_rows(X, dtype, workers)
    if not isinstance(rows, np.ndarray):
        return rows[:, :-1]
    rows[:, -1] = 0  # a zero row is similar to nothing
    return rows


def parse_kernel(kernel: Any, params: dict[str, Any], *, filter_params: bool = False) -> Kernel:
    """Check a kernel and its parameters. With `filter_params`, drop those that it lacks."""
    if callable(kernel):
        return Kernel(kernel, params)
    if not isinstance(kernel, str) or kernel not in _KERNELS:
        known = ", ".join(_KERNELS)
        raise ValueError(f"Unknown kernel {kernel!r}. Pass a callable or one of: {known}.")
    takes = _KERNELS[kernel][2]
    if (unknown := sorted(set(params) - set(takes))) and not filter_params:
        known = ", ".join(takes) or "none"
        raise TypeError(f"Kernel {kernel!r} has no parameter {unknown[0]!r}; it takes: {known}.")
    checked = {
        name: check_real(name, params[name], -math.inf if name == "coef0" else 0)
        for name in takes
        if params.get(name) is not None
    }
    return Kernel(kernel, checked)


def pairwise_kernels(
    X: Any,
    Y: Any = None,
    metric: Any = "linear",
    *,
    filter_params: bool = False,
    out: np.ndarray | None = None,
    n_jobs: int | None = None,
    **params: Any,
) -> np.ndarray:
    """Compute a kernel between each row of X and each row of Y.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (m, d)
        The first rows.
    Y : array-like or sparse matrix of shape (n, d), optional
        The second rows. By default, X.
    metric : str or callable, default="linear"
        "linear", "poly" ("polynomial"), "rbf", "laplacian", "sigmoid", "cosine", "precomputed",
        or a function of two rows.
    filter_params : bool, default=False
        Whether to ignore parameters that the kernel does not take.
    out : ndarray of shape (m, n), optional
        A C-contiguous float32 or float64 array, or memmap, to hold the result.
    n_jobs : int, optional
        The number of threads. By default, all usable cores.
    **params
        The kernel's parameters: `gamma` (by default 1 / d), `coef0` (1) and `degree` (3).

    Returns
    -------
    ndarray of shape (m, n)
        float32 if the input is. A named kernel's self-comparison is exactly symmetric.

    Examples
    --------
    >>> from fastdr import pairwise_kernels
    >>> pairwise_kernels([[0.0], [1.0]], metric="rbf", gamma=1).round(3)
    array([[1.   , 0.368],
           [0.368, 1.   ]])
    """
    kernel, workers = parse_kernel(metric, params, filter_params=filter_params), Workers(n_jobs)
    X, Y, dtype, target = read_pair(X, Y, out, kernel.name == "precomputed")
    if kernel.name == "precomputed":
        check_finite(X, "X", workers)
        copy_precomputed(X, Y, target)
    else:
        fill_in_blocks(kernel.tiles, X, Y, dtype, target, workers)
    return target if out is None else out
