"""The covariance within classes: pooling it, shrinking it, and whitening by it."""

from collections.abc import Callable
from functools import reduce
from typing import NamedTuple

import numpy as np
import scipy.linalg
from scipy.linalg import lapack

from fastdr.linalg.centred import shifted
from fastdr.linalg.moments import Moments
from fastdr.linalg.principal import top_of_scatter
from fastdr.runtime.arrays import Matrix
from fastdr.runtime.threads import Workers


class Covariance(NamedTuple):
    """The matrix of some moments, plus a diagonal."""

    moments: Moments
    ridge: np.ndarray

    def dense(self) -> np.ndarray:
        """Return it in full, over the moments' unit squared."""
        return self.moments.scatter() + np.diag(self.ridge)


def weighted_sum(groups: list[Moments], shares: np.ndarray) -> Moments:
    """Return the merged moments of separate classes, with each one's scatter times a share."""
    scaled = (
        group._replace(matrix=group.matrix * (share**0.5 if group.factored else share))
        for group, share in zip(groups, shares, strict=True)
    )
    return reduce(Moments.merged, scaled)


def ledoit_wolf(
    X: Matrix, rows: np.ndarray, weights: np.ndarray | None, group: Moments
) -> tuple[float, np.ndarray]:
    """Return the best shrinkage for one class's standardised rows, and its diagonal target."""
    label, n, d = int(group.weights.argmax()), group.weights.sum(), X.shape[1]
    varies = group.squares > 0
    variances = np.where(varies, group.squares / n, min(1 / group.unit, 1e150) ** 2)
    fourth, step = 0.0, max(1, 2**17 // d)
    for at in range(0, len(rows), step):
        some = rows[at : at + step]
        norms = np.square(shifted(X[some], group.means[label], group.unit)) @ (varies / variances)
        fourth += float(norms @ (norms if weights is None else norms * weights[some]))
    standard = group.matrix / np.sqrt(variances * n)
    standard = (
        standard @ standard.T if group.factored else standard / np.sqrt(variances * n)[:, None]
    )
    size, level = float(np.square(standard).sum()), varies.mean()
    distance, error = size - d * level**2, (fourth / n - size) / n
    return (float(np.clip(error / distance, 0, 1)) if distance > 0 else 0.0), level * variances


def whitener(
    covariance: Covariance, means: np.ndarray, freedom: float, tol: float, workers: Workers
) -> tuple[Callable[[np.ndarray], np.ndarray], Callable[[np.ndarray], np.ndarray]]:
    """Return the maps v -> v T and w -> w T', for T T' the inverse of the covariance.

    A direction with no variance is dropped, unless the classes' centred `means` differ along it.
    Then it separates them perfectly, and is given the deviation `tol`. Too few distinct rows
    leave such directions by chance, and more of them than classes; then only whole columns count.
    """
    moments, ridge = covariance
    spread, variances = np.abs(means).max(axis=0), moments.squares + ridge
    perfect = (variances <= (1e-12 * spread) ** 2) & (spread > 0)
    ridge = ridge + perfect * (tol * spread) ** 2
    deviations = np.sqrt(moments.squares + ridge)
    if moments.factored and (ridge[deviations > 0] > 1e-10 * deviations[deviations > 0] ** 2).all():
        # In units of the ridge it is I + F'F, which differs from I along a few axes only.
        scale = 1 / np.where(ridge > 0, np.sqrt(ridge), np.inf)
        values, axes = top_of_scatter(moments.matrix * scale, True, len(moments.matrix), workers)
        gains, across = (1 + values) ** -0.5 - 1, np.ones(len(scale))
    elif moments.factored:
        scale = 1 / np.where(deviations > 0, deviations, np.inf)
        values, axes = top_of_scatter(moments.matrix * scale, True, len(moments.matrix), workers)
        gains, across = _gains(values, axes, means * scale, False, tol), perfect * 1.0
    else:
        scale = 1 / np.where(deviations > 0, deviations, np.inf)
        correlation = moments.matrix * scale
        correlation *= scale[:, None]
        np.fill_diagonal(correlation, 1)
        root, failed = lapack.dpotrf(correlation.T, lower=True)
        if not failed and lapack.dpocon(root, 1.0, uplo="L")[0] > 10 * tol**2:

            def solve(rows: np.ndarray, trans: int) -> np.ndarray:
                return scipy.linalg.solve_triangular(
                    root, rows.T, trans, True, check_finite=False
                ).T

            return (lambda v: solve(v * scale, 0)), (lambda w: solve(w, 1) * scale)
        del root
        values, axes = top_of_scatter(correlation, False, len(scale), workers)
        enough = freedom >= np.count_nonzero(variances) and np.sum(values <= tol**2) <= len(means)
        gains, across = _gains(values, axes, means * scale, bool(enough), tol), np.zeros(len(scale))

    def root_inverse(rows: np.ndarray) -> np.ndarray:
        return rows * across + rows @ axes.T * gains @ axes

    return (lambda v: root_inverse(v * scale)), (lambda w: root_inverse(w) * scale)


def _gains(
    values: np.ndarray, axes: np.ndarray, means: np.ndarray, enough: bool, tol: float
) -> np.ndarray:
    used = (values > tol**2) | (enough & (np.abs(means @ axes.T).max(axis=0, initial=0) > tol))
    return used / np.sqrt(np.maximum(values, tol**2))
