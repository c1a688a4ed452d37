"""What the selectors share."""

from numbers import Integral
from typing import Any

import numpy as np
from sklearn.feature_selection import SelectorMixin

from fastdr.runtime import compiled
from fastdr.runtime.checks import check_choice, check_int, check_real
from fastdr.runtime.estimator import Estimator
from fastdr.runtime.threads import Workers


def count_to_select(wanted: Any, d: int) -> int:
    """Resolve `n_features_to_select`: a number, a share, or "auto" for half."""
    if isinstance(wanted, str):
        check_choice("n_features_to_select", wanted, ("auto",))
        return max(d // 2, 1)
    if isinstance(wanted, Integral):
        if (count := check_int("n_features_to_select", wanted)) > d:
            raise ValueError(f"n_features_to_select={count} is more than n_features={d}.")
        return count
    if (share := check_real("n_features_to_select", wanted, above=True)) > 1:
        raise ValueError(f"n_features_to_select={wanted} must be an integer, or a share up to 1.")
    return max(int(d * share), 1)


def _finite_columns(X: np.ndarray, columns: np.ndarray, workers: Workers) -> np.ndarray | None:
    # Some columns of X, unless it is empty or has a value that is not finite.
    if not X.flags.c_contiguous:
        return X.T[columns].T if compiled.checks.extremes(X.ravel("K"))[0] <= 0 else None
    out = np.empty((len(X), len(columns)), X.dtype)
    seconds = 2e-10 * X.shape[1] + 5e-10 * len(columns)
    parts = workers.split(
        lambda a, b: compiled.checks.take_columns(X[a:b], columns, out[a:b]),
        len(X),
        seconds,
        "selecting",
    )
    return out if parts and all(parts) else None


class Selector(SelectorMixin, Estimator):
    """An estimator whose `transform` keeps the columns that `support_` marks."""

    support_: np.ndarray

    def transform(self, X: Any) -> Any:
        """Keep the chosen columns of X, in its own dtype."""
        self._check_fitted()
        kept = None
        plain = type(X) is np.ndarray and X.dtype in (np.float64, np.float32) and X.flags.aligned
        if plain and X.shape[1:] == self.support_.shape and "feature_names_in_" not in vars(self):
            kept = _finite_columns(X, self.support_.nonzero()[0], self._workers())
        return super().transform(X) if kept is None else kept  # which takes all, or names the fault

    def _no_rows(self, dtype: np.dtype) -> np.ndarray:
        return np.empty((0, self.support_.sum()), dtype)

    def _get_support_mask(self) -> np.ndarray:
        self._check_fitted()
        return self.support_
