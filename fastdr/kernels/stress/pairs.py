"""Checks of dissimilarities and weights in which some pairs may be missing."""

from typing import Any

import numpy as np

from fastdr.kernels.dissimilarities import check_dissimilarities, refuse_sparse
from fastdr.kernels.stress.triangle import rows_of
from fastdr.runtime import compiled
from fastdr.runtime.arrays import (
    as_matrix,
    check_finite,
    check_square,
    check_symmetric,
    refuse_entry,
    values_of,
)
from fastdr.runtime.threads import Workers


def check_partial(X: np.ndarray, name: str, workers: Workers) -> tuple[float, bool]:
    """Refuse anything but a distance matrix with NaN for missing pairs.

    Returns its greatest entry, and whether any is missing.
    """
    refuse_sparse(X)
    if compiled.checks.extremes(values_of(X))[0] <= 0:
        return check_dissimilarities(X, name, workers), False
    check_square(X, name)
    missing = np.isnan(X)
    for i, j in np.argwhere(missing > missing.T)[:1]:
        raise ValueError(
            f"{name} must be symmetric, but {name}[{i}, {j}] is NaN and {name}[{j}, {i}] is not."
        )
    return check_dissimilarities(np.where(missing, 0, X), name, workers), True


def as_pair_weights(weights: Any, n: int, workers: Workers) -> tuple[np.ndarray, float]:
    """Return a checked square matrix of weights, and the greatest."""
    weights = as_matrix(weights, "weights", sparse=False, finite=False)
    if weights.shape != (n, n):
        raise ValueError(
            f"weights must have shape ({n}, {n}), one for each pair, not {weights.shape}."
        )
    least, greatest = check_finite(weights, "weights", workers)
    if least < 0:
        refuse_entry(weights, "weights", lambda values: values < 0, "None may be negative.")
    check_symmetric(weights, "weights", greatest, workers)
    return weights, greatest or 1.0


def check_linked(targets: np.ndarray, n: int) -> None:
    """Refuse a triangle whose known pairs do not tie all points together."""
    group = np.arange(n)
    for i, row in enumerate(rows_of(targets, n)):
        if len(linked := group[:i][row == row]):
            group[i] = first = linked.min()
            if linked.max() > first:
                group[np.isin(group, linked)] = first
    if (alone := np.flatnonzero(np.bincount(group)[group] == 1)).size:
        raise ValueError(
            f"Row {alone[0]} has no known pair with any weight ({len(alone)} such rows in all), so "
            "nothing says where it goes. Drop it, or give it distances."
        )
    if group.any():
        raise ValueError(
            f"The known pairs fall into {len(np.unique(group))} separate groups: nothing links row "
            f"0 with row {np.argmax(group > 0)}. Embed each by itself, or link them."
        )
