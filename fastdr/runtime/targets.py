"""Checks of class labels and priors."""

from typing import Any

import numpy as np
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d

from fastdr.runtime.arrays import as_real
from fastdr.runtime.cluster import is_dask
from fastdr.runtime.notices import warn


def as_target(y: Any, n: int) -> np.ndarray:
    """Return one value for each of n rows, none of them missing."""
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    y = np.asarray(y) if is_dask(y) else y
    y = y if type(y) is np.ndarray and y.ndim == 1 else column_or_1d(y, warn=True)
    if len(y) != n:
        raise ValueError(f"X has {n} rows, but y has {len(y)}: inconsistent numbers of samples.")
    if y.dtype.kind == "c":
        raise ValueError("Complex data not supported in y.")
    missing = ~np.isfinite(y) if y.dtype.kind == "f" else np.zeros(n, bool)
    if y.dtype.kind == "O":
        missing = np.array([value is None or (value == value) is not True for value in y.tolist()])
    if missing.any():
        raise ValueError(f"Input y contains NaN, infinity or no value at row {missing.argmax()}.")
    return y


def as_labels(
    y: Any, n: int, weights: np.ndarray | None, known: list[Any]
) -> tuple[np.ndarray, np.ndarray]:
    """Return the sorted classes, those `known` included, and each row's number among them.

    A row without weight has no class, and the number -1.
    """
    y = as_target(y, n)
    if y.dtype.kind not in "iubU":
        check_classification_targets(y)
    counted = slice(None) if weights is None else weights > 0
    sets = [np.unique(y[counted]), *map(np.asarray, known)]
    if len({isinstance(part.tolist()[0], str) for part in sets if len(part)}) > 1:
        raise ValueError("y mixes text and numbers with the classes already known.")
    classes = np.unique(np.concatenate(sets))
    labels = np.full(n, -1, np.min_scalar_type(-len(classes) - 1))  # small, for very many rows
    labels[counted] = np.searchsorted(classes, y[counted])
    return classes, labels


def as_priors(priors: Any) -> np.ndarray:
    """Return probabilities that sum to 1."""
    values = as_real(priors, "priors").astype(np.float64)
    if values.ndim != 1 or not (np.isfinite(values) & (values >= 0)).all() or not values.any():
        raise ValueError("priors must be non-negative numbers, one for each class, and not all 0.")
    if abs(values.sum() - 1) > 1e-5:
        warn("The priors do not sum to 1. Renormalizing.")
    return values / values.sum()
