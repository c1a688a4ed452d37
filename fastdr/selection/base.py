"""What the selectors share."""

from numbers import Integral
from typing import Any

import numpy as np
from sklearn.feature_selection import SelectorMixin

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

    def _no_rows(self, dtype: np.dtype) -> np.ndarray:
        return np.empty((0, self.support_.sum()), dtype)

    def _get_support_mask(self) -> np.ndarray:
        self._check_fitted()
        return self.support_
