"""Maximum-likelihood factors of a correlation matrix (Joreskog, 1967)."""

from typing import NamedTuple

import numpy as np
import scipy.optimize
from scipy.linalg import lapack

from fastdr.linalg.dense import top_of_dense
from fastdr.linalg.principal import top_of_scatter
from fastdr.runtime.blas import serial_blas
from fastdr.runtime.threads import Workers

LEAST_UNIQUENESS = 0.005  # as in R's factanal


class Factors(NamedTuple):
    """A fitted model R = L L' + diag(uniquenesses)."""

    loadings: np.ndarray
    uniquenesses: np.ndarray
    at_bound: np.ndarray
    history: list[float]  # log det of the model + trace(model^-1 R), after each iteration
    log_det: float  # of R; minus infinity if it is singular
    converged: bool


def _unexplained(matrix: np.ndarray, factored: bool) -> tuple[np.ndarray | None, float]:
    # The share of each variable's variance that the others cannot predict, and log det R.
    if not factored:
        root, failed = lapack.dpotrf(matrix, lower=True)
        if not failed:
            shares = 1 / np.square(lapack.dtrtri(root, lower=True)[0]).sum(axis=0)
            if shares.min() > 1e-11:
                return shares, 2 * float(np.log(root.diagonal()).sum())
    return None, -np.inf


def fit_factors(
    matrix: np.ndarray,
    factored: bool,
    k: int,
    start: np.ndarray | None,
    max_iter: int,
    workers: Workers,
) -> Factors:
    """Fit k factors to R, or to F'F from rows F, by quasi-Newton on the log uniquenesses.

    Given those, the best loadings are the top eigenvectors of R scaled by them.
    """
    d = matrix.shape[1]

    def loadings_at(logs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        scale = np.exp(-logs / 2)
        scaled = matrix * scale if factored else matrix * scale * scale[:, None]
        if not factored and d <= 200:  # too small to be worth choosing a solver
            values, axes, _ = top_of_dense(scaled, min(max(k, 1), d))
        else:
            values, axes = top_of_scatter(scaled, factored, max(k, 1), workers)
        values = np.maximum(values[:k], 1)
        return values, axes[:k].T * np.sqrt(values - 1) / scale[:, None]

    def objective(logs: np.ndarray) -> tuple[float, np.ndarray]:
        (values, loadings), inverse = loadings_at(logs), np.exp(-logs)
        value = np.sum(np.log(values) + 1 - values) + np.sum(logs + inverse)
        return float(value), (np.vecdot(loadings, loadings) - 1) * inverse + 1

    def record(intermediate_result: scipy.optimize.OptimizeResult) -> None:
        history.append(intermediate_result.fun)
        report(len(history))

    history: list[float] = []
    with serial_blas(), workers.counting(max_iter, "factors") as report:
        shares, log_det = _unexplained(matrix, factored)
        # Where the others predict a variable almost perfectly, a tiny uniqueness is no fault.
        least = (
            np.full(d, LEAST_UNIQUENESS)
            if shares is None
            else np.minimum(LEAST_UNIQUENESS, shares / 4)
        )
        if start is None:
            start = np.full(d, 0.5) if shares is None else (1 - k / d / 2) * shares
        result = scipy.optimize.minimize(
            objective,
            np.log(np.clip(start, least, 1)),
            jac=True,
            method="L-BFGS-B",
            bounds=scipy.optimize.Bounds(np.log(least), np.zeros(d)),
            callback=record,
            options={
                "maxiter": max_iter,
                "ftol": 1e-15,
                "gtol": 1e-7,
                "maxcor": 20,
                "maxls": 8,
            },
        )
        loadings = loadings_at(result.x)[1]
    loadings = np.pad(loadings, ((0, 0), (0, k - loadings.shape[1])))
    at_bound = result.x <= np.log(least) + 1e-6
    return Factors(
        loadings, np.exp(result.x), at_bound, history or [result.fun], log_det, result.status != 1
    )
