"""How many principal axes to keep."""

from numbers import Integral
from typing import Any

import numpy as np
from scipy.special import gammaln

from fastdr.linalg.principal import Choice, Principal
from fastdr.runtime.checks import check_choice, check_int, check_real


def check_request(n_components: Any, min_variance: Any) -> tuple[Any, float]:
    """Check the two arguments that choose the number of axes."""
    if isinstance(n_components, str):
        check_choice("n_components", n_components, ("mle",))
    elif isinstance(n_components, Integral):
        n_components = check_int("n_components", n_components, 0)
    elif n_components is not None and check_real("n_components", n_components, above=True) >= 1:
        raise ValueError(f"n_components={n_components} must be an integer, or a share below 1.")
    return n_components, 0.0 if min_variance is None else check_real("min_variance", min_variance)


def minka(values: np.ndarray, n: float) -> int:
    """Return the rank with the greatest evidence, by Minka's Laplace approximation (2000)."""
    d, rank = len(values), int(np.count_nonzero(values))
    if rank < d or d == 1:
        return rank
    values, k = values / values[0], np.arange(1, d)
    rest = np.cumsum(values[::-1])[::-1][1:] / (d - k)
    halves, free = (d - k + 1) / 2, d * k - k * (k + 1) / 2

    def logs(gaps: np.ndarray) -> np.ndarray:
        return np.log(np.maximum(gaps, 1e-300))

    # The log determinant of the Hessian sums over pairs i < j with i among the first k.
    hessian = (
        np.cumsum(np.triu(logs(values[:, None] - values), 1).sum(axis=1))[:-1]
        + np.cumsum(np.triu(logs(1 / values - 1 / values[:, None]), 1).sum(axis=0))[:-1]
        + (d - k) * np.tril(logs(1 / rest[:, None] - 1 / values[:-1])).sum(axis=1)
        + free * np.log(n)
    )
    prior = np.cumsum(gammaln(halves) - halves * np.log(np.pi) - np.log(2))
    fit = -n / 2 * (np.cumsum(np.log(values))[:-1] + (d - k) * np.log(rest))
    evidence = prior + fit + (free + k) / 2 * np.log(2 * np.pi) - hessian / 2 - k / 2 * np.log(n)
    return int(k[evidence.argmax()])


def plan(request: tuple[Any, float], weight: float, d: int) -> tuple[int, Choice]:
    """Return how many axes to compute, and the rule that then says how many to keep."""
    wanted, least_variance = request
    most = min(d, int(weight * (1 + 1e-12)))
    if weight <= 1 + 1e-12:
        raise ValueError(
            f"A variance needs more than one row, but n_samples={weight:g}. With sample_weight, "
            "that is the sum of the weights."
        )
    if isinstance(wanted, int) and wanted > most:
        raise ValueError(
            f"n_components={wanted} must be between 0 and min(n_samples, n_features)={most}, "
            f"with n_samples={weight:g} and n_features={d}."
        )
    if wanted == "mle" and most < d:
        raise ValueError("n_components='mle' is only supported if n_samples >= n_features.")
    k = wanted if isinstance(wanted, int) else most

    def choose(found: Principal) -> int:
        count, values = k, found.values
        if wanted == "mle":
            count = minka(values, weight) if len(values) == d else k
        elif wanted is not None and not isinstance(wanted, int):
            reached = np.searchsorted(
                np.cumsum(values / (found.squares.sum() or 1)), wanted, "right"
            )
            count = min(k, int(reached) + 1, max(found.most, 1))
        if least_variance:
            deviations = np.sqrt(values / (weight - 1)) * found.unit
            count = min(count, int(np.count_nonzero(deviations >= least_variance**0.5)))
        return count

    return k, choose
