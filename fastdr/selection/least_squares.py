"""Score every candidate of a linear model at once, from the moments of each fold.

With A the training rows' scatter and B the test rows' about the training mean, one column more or
less changes the coefficients by a rank-one term, and the test error by a quadratic in its size.
"""

from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from sklearn.linear_model import LinearRegression, Ridge

from fastdr.linalg.centred import shifted
from fastdr.runtime.blas import serial_blas
from fastdr.selection.refitting import Refitting

_SCORINGS = (None, "r2", "neg_mean_squared_error", "neg_root_mean_squared_error")
# As shares of a column's sum of squares: less is an exact dependence, and up to the second a
# doubtful one, which the estimator's own solver has to settle.
_NULL, _SOUND = 1e-13, 1e-7


def suits(estimator: Any, scoring: Any) -> bool:
    """Tell whether the estimator is plain least squares or ridge, scored by squared error."""
    if type(estimator) not in (LinearRegression, Ridge) or estimator.positive is not False:
        return False
    alpha, solver = getattr(estimator, "alpha", 0), getattr(estimator, "solver", "auto")
    plain = (
        isinstance(alpha, Real)
        and 0 <= float(alpha) < np.inf
        and solver in ("auto", "cholesky", "svd")
    )
    return plain and isinstance(scoring, str | None) and scoring in _SCORINGS


def _inner(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return (a * b).sum(axis=1)  # over the chosen columns


class _Fit(NamedTuple):
    # For each fold: the chosen columns' rows of A and B, the pseudo-inverse of their block of A,
    # and which of them the others determine.
    A: np.ndarray
    B: np.ndarray
    inverse: np.ndarray
    dependent: np.ndarray


class LeastSquares:
    """A judge for linear models. It passes what it cannot be sure of to `fallback`."""

    def __init__(
        self, X: np.ndarray, y: np.ndarray, scoring: str | None, fallback: Refitting
    ) -> None:
        self.fallback, self.scoring, self.d = fallback, scoring or "r2", X.shape[1]
        estimator, splits, (n, d) = fallback.folds.estimator, fallback.folds.splits, X.shape
        table = np.column_stack([X, y])
        origin = table[0].astype(np.float64) * estimator.fit_intercept
        self.Z = shifted(table, origin)
        self.masks = np.array(
            [np.bincount(rows, minlength=n) for part in zip(*splits, strict=True) for rows in part],
            float,
        )
        self.counts = self.masks.sum(axis=1).reshape(2, -1, 1)
        with serial_blas(), np.errstate(all="ignore"):
            self.sums = (self.masks @ self.Z).reshape(2, len(splits), -1)
            self.raw = (self.masks @ np.square(self.Z)).reshape(self.sums.shape)
            self.mean = self.sums[0] / self.counts[0] * estimator.fit_intercept
            self.diagonals = self._about_the_mean(self.raw, self.sums, self.mean)
            self.totals = (self.raw[1] - self.sums[1] ** 2 / self.counts[1])[:, d:]
        self.constant = self.diagonals[0, :, :d] <= _NULL * self.raw[0, :, :d]
        self.alpha, self.cutoff = float(getattr(estimator, "alpha", 0)), 0.0
        if type(estimator) is LinearRegression:  # its solver drops small singular values
            self.cutoff = (10 * max(getattr(estimator, "tol", 0), n * np.finfo(X.dtype).eps)) ** 2
        sizes = self.raw[self.raw > 0]
        self.usable = bool(
            np.isfinite(self.diagonals).all()
            and 1e-140 < sizes.min(initial=1) <= sizes.max(initial=1) < 1e140
            and (self.scoring != "r2" or (self.totals > _SOUND * self.raw[1, :, d:]).all())
        )
        self.rows: dict[int, np.ndarray] = {}

    @property
    def failure(self) -> str:
        """What went wrong in the fallback, if anything."""
        return self.fallback.failure

    def _about_the_mean(
        self, products: np.ndarray, sums: np.ndarray, mean: np.ndarray
    ) -> np.ndarray:
        return products - mean * self.sums - sums * self.mean + self.counts * mean * self.mean

    def _rows(self, columns: Any) -> np.ndarray:
        # Rows of A and B, as (2, folds, columns, all). Only those asked for are ever computed.
        for j in columns:
            if j not in self.rows:
                products = (self.masks * self.Z[:, j] @ self.Z).reshape(self.sums.shape)
                self.rows[j] = self._about_the_mean(
                    products, self.sums[..., [j]], self.mean[:, [j]]
                )
                self.rows[j][0, :, j] += self.alpha * (j < self.d)
        none = np.empty((*self.sums.shape[:2], 0, self.sums.shape[2]))
        return np.stack([self.rows[j] for j in columns], axis=2) if len(columns) else none

    def _fit(self, columns: np.ndarray) -> _Fit | None:
        A, B = self._rows(columns.tolist())
        sizes = self.raw[0][:, columns] + self.alpha
        sizes = np.where(self.constant[:, columns], np.inf, np.where(sizes > 0, sizes, 1))
        scale = sizes[:, :, None] ** -0.5
        values, vectors = np.linalg.eigh(A[:, :, columns] * scale * scale.mT)
        null, axes = values <= _NULL * len(columns), vectors * scale
        unseen = _inner(axes, B[:, :, columns] @ axes)
        if (~null & (values < _SOUND)).any() or (null & (unseen > 10 * _NULL * len(columns))).any():
            return None
        inverse = axes / np.where(null, np.inf, values)[:, None] @ axes.mT
        spread = self.diagonals[0][:, columns].sum(axis=1) * np.trace(inverse, axis1=1, axis2=2)
        if (spread * self.cutoff > 1).any():
            return None
        return _Fit(A, B, inverse, (np.square(vectors) * null[:, None]).sum(axis=2) > 1e-12)

    def _scores(self, errors: np.ndarray) -> np.ndarray:
        # From squared errors, as (folds, candidates, targets).
        errors = np.maximum(errors, 0)
        if self.scoring == "r2":
            return 1 - (errors / self.totals[:, None]).mean(axis=(0, 2))
        errors = errors / self.counts[1][:, None]
        return -(np.sqrt(errors) if "root" in self.scoring else errors).mean(axis=(0, 2))

    def score(self, chosen: np.ndarray) -> float:
        """Score the columns that a mask marks."""
        return self.fallback.score(chosen)

    def toggled(self, chosen: np.ndarray, candidates: np.ndarray) -> np.ndarray:
        """Score the mask with each candidate in turn flipped."""
        columns, y = np.flatnonzero(chosen), slice(self.d, None)
        with serial_blas():
            if not self.usable or (fit := self._fit(columns)) is None:
                doubtful, scores = np.ones(len(candidates), bool), np.empty(len(candidates))
            else:
                A_y, B_y = self._rows(range(self.d, self.Z.shape[1]))
                B_chosen, beta = fit.B[:, :, columns], fit.inverse @ fit.A[:, :, y]
                slope = fit.B[:, :, y] - B_chosen @ beta  # test products with the residual
                errors = self.diagonals[1][:, y] - _inner(beta, fit.B[:, :, y] + slope)
                if chosen[candidates[0]]:
                    at = np.searchsorted(columns, candidates)
                    way, pivot = fit.inverse[:, :, at], fit.inverse[:, at, at]
                    step = -beta[:, at] / np.where(fit.dependent[:, at], np.inf, pivot)[:, :, None]
                    cross, bend = way.mT @ slope, _inner(way, B_chosen @ way)
                    doubtful = np.zeros(len(candidates), bool)
                else:
                    step, cross, bend, doubtful = self._additions(
                        fit, columns, candidates, beta, slope, A_y, B_y
                    )
                scores = self._scores(
                    errors[:, None] - 2 * step * cross + step**2 * bend[:, :, None]
                )
        if doubtful.any():
            scores[doubtful] = self.fallback.toggled(chosen, candidates[doubtful])
        return scores

    def _additions(
        self,
        fit: _Fit,
        columns: np.ndarray,
        candidates: np.ndarray,
        beta: np.ndarray,
        slope: np.ndarray,
        A_y: np.ndarray,
        B_y: np.ndarray,
    ) -> tuple[np.ndarray, ...]:
        # Each candidate enters as what the chosen columns leave of it.
        A, B = fit.A[:, :, candidates], fit.B[:, :, candidates]
        shares, size = fit.inverse @ A, self.raw[:, :, candidates]
        pivot = self.diagonals[0][:, candidates] + self.alpha - _inner(shares, A)
        bend = self.diagonals[1][:, candidates] - _inner(
            shares, 2 * B - fit.B[:, :, columns] @ shares
        )
        cross = B_y[:, :, candidates].mT - B.mT @ beta - shares.mT @ slope
        idle = self.constant[:, candidates] | (
            (pivot <= _NULL * size[0]) & (bend <= _NULL * size[1])
        )
        step = (A_y[:, :, candidates].mT - A.mT @ beta) / np.where(
            idle | (pivot <= 0), np.inf, pivot
        )[:, :, None]
        spread = (
            self.diagonals[0][:, columns].sum(axis=1, keepdims=True)
            + self.diagonals[0][:, candidates]
        )
        weakest = np.trace(fit.inverse, axis1=1, axis2=2)[:, None]
        sound = (pivot > _SOUND * size[0]) & (spread * self.cutoff * (1 + weakest * pivot) < pivot)
        return step, cross, bend, ~(idle | sound).all(axis=0)
