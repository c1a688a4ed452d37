"""What the selectors share."""

from numbers import Integral
from typing import Any

import numpy as np
from sklearn.feature_selection import SelectorMixin

from fastdr.runtime import compiled
from fastdr.runtime.checks import check_choice, check_int, check_real
from fastdr.runtime.estimator import Estimator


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


class Selector(SelectorMixin, Estimator):
    """An estimator whose `transform` keeps the columns that `support_` marks."""

    support_: np.ndarray

    def transform(self, X: Any) -> Any:
        """Keep the chosen columns of X, in its own dtype."""
        self._check_fitted()
        plain = type(X) is np.ndarray and X.dtype in (np.float64, np.float32) and X.flags.aligned
        plain = (
            plain and X.shape[1:] == self.support_.shape and "feature_names_in_" not in vars(self)
        )
        if not (plain and len(X) and compiled.checks.extremes(X.ravel("K"))[0] <= 0):
            return super().transform(X)  # frames, sparse matrices, and whatever is amiss
        columns = self.support_.nonzero()[0]
        return X.take(columns, axis=1) if X.flags.c_contiguous else X.T[columns].T

    def _no_rows(self, dtype: np.dtype) -> np.ndarray:
        return np.empty((0, self.support_.sum()), dtype)

    def _get_support_mask(self) -> np.ndarray:
        self._check_fitted()
        return self.support_
