"""Factor analysis by maximum likelihood."""

from typing import Any, Self

import numpy as np
from scipy.special import chdtrc
from sklearn.exceptions import ConvergenceWarning

from fastdr.linalg.eigen import axis_signs
from fastdr.linalg.moments import moments_of
from fastdr.linear.base import InvertibleMap, gaussian_log_density
from fastdr.linear.likelihood import Factors, fit_factors
from fastdr.linear.rotation import ROTATIONS
from fastdr.runtime import memory
from fastdr.runtime.arrays import as_real, as_weights, rounded, squares_in
from fastdr.runtime.blas import serial_blas
from fastdr.runtime.checks import check_choice, check_int, check_real
from fastdr.runtime.estimator import fits
from fastdr.runtime.notices import warn

_CONSTANT_DEVIATION = 1e-6  # the model's noise on a constant column, as in scikit-learn


class FactorAnalysis(InvertibleMap, public=True):
    """Explain the columns' correlations by a few common factors, and noise of each one's own.

    The fit and the rotations work on standardised columns, so their units do not matter.

    Parameters
    ----------
    n_components : int, optional
        The number of factors. By default, n_features.
    max_iter : int, default=1000
        The most quasi-Newton iterations.
    noise_variance_init : array-like of shape (n_features,), optional
        Where to start. By default, from what the other columns cannot predict of each.
    rotation : {"varimax", "quartimax", "promax", "oblimin"}, optional
        A rotation towards simple loadings. The last two let the factors correlate.
    scores : {"regression", "bartlett"}, default="regression"
        What `transform` gives: the factors' expected values, or their unbiased estimates.
    tol, copy, svd_method, iterated_power, random_state
        Accepted as in scikit-learn. The fit always runs to convergence, and is repeatable.
    n_jobs : int, optional
        The number of threads. By default, all usable cores.
    verbose : bool, optional
        Whether to show progress. By default it shows on a terminal or notebook after two seconds.

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_features)
        The loadings, in the columns' units. Rotated factors are in order of size.
    loadings_ : ndarray of shape (n_features, n_components)
        The loadings of the standardised columns, as R prints them.
    factor_correlation_ : ndarray of shape (n_components, n_components)
        The identity, unless the rotation is oblique.
    noise_variance_ : ndarray of shape (n_features,)
        Each column's own variance.
    uniquenesses_, communalities_ : ndarray of shape (n_features,)
        The shares of each column's variance that are its own, and the factors'.
    chi_square_, dof_, p_value_ : float
        Bartlett's likelihood-ratio test that this many factors suffice. The statistic and its
        p-value are NaN if there are no degrees of freedom, or the correlations are singular.
    loglike_ : list of float
        The log-likelihood after each iteration.
    n_iter_ : int
        The number of iterations.
    mean_ : ndarray of shape (n_features,)
        The mean row.
    n_features_in_ : int
        The number of columns seen in `fit`.
    feature_names_in_ : ndarray of str
        Their names, if X had any.

    Examples
    --------
    >>> import numpy as np
    >>> from fastdr import FactorAnalysis
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(50_000, 1)) * [1, 2, 3] + rng.normal(size=(50_000, 3))
    >>> FactorAnalysis(1).fit(X).uniquenesses_.round(1)
    array([0.5, 0.2, 0.1])
    """

    def __init__(
        self,
        n_components: int | None = None,
        *,
        tol: float = 1e-2,
        copy: bool = True,
        max_iter: int = 1000,
        noise_variance_init: Any = None,
        svd_method: str = "randomized",
        iterated_power: int = 3,
        rotation: str | None = None,
        random_state: Any = 0,
        scores: str = "regression",
        n_jobs: int | None = None,
        verbose: bool | None = None,
    ) -> None:
        self.n_components = n_components
        self.tol = tol
        self.copy = copy
        self.max_iter = max_iter
        self.noise_variance_init = noise_variance_init
        self.svd_method = svd_method
        self.iterated_power = iterated_power
        self.rotation = rotation
        self.random_state = random_state
        self.scores = scores
        self.n_jobs = n_jobs
        self.verbose = verbose

    @fits
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit the factors.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The rows.
        y : None
            Ignored.
        sample_weight : array-like of shape (n_samples,), optional
            How many times each row counts.

        Returns
        -------
        self
        """
        check_choice("rotation", self.rotation, (None, *ROTATIONS))
        check_choice("scores", self.scores, ("regression", "bartlett"))
        check_choice("svd_method", self.svd_method, ("randomized", "lapack"))
        check_real("tol", self.tol)
        max_iter = check_int("max_iter", self.max_iter)
        X, workers = self._read(X, first=True, least_rows=2), self._workers()
        d, self._dtype = X.shape[1], X.dtype
        k = d if self.n_components is None else check_int("n_components", self.n_components, 0)
        if k > d:
            raise ValueError(f"n_components={k} is more than n_features={d}.")

        memory.require(48 * d * k, f"Fitting {k:,} factors", "Give a smaller n_components.")
        moments = moments_of(X, workers, as_weights(sample_weight, X.shape[0]))
        n, varies = float(moments.weights[0]), moments.squares > 0
        if not varies.any():
            raise ValueError("Every column of X is constant, so there is nothing to explain.")
        lengths = np.sqrt(moments.squares[varies])
        matrix = moments.matrix[:, varies] / lengths
        matrix = np.ascontiguousarray(
            matrix if moments.factored else matrix[varies] / lengths[:, None]
        )
        deviations = np.full(d, _CONSTANT_DEVIATION)
        deviations[varies] = lengths / n**0.5 * moments.unit
        start = None if self.noise_variance_init is None else self._start(deviations)[varies]
        found = fit_factors(matrix, moments.factored, k, start, max_iter, workers)
        if not found.converged:
            warn(
                f"FactorAnalysis did not converge in max_iter={max_iter}. Raise it.",
                ConvergenceWarning,
            )
        if found.at_bound.any():
            warn(
                f"Heywood case: the uniqueness of {found.at_bound.sum()} column(s), first column "
                f"{np.flatnonzero(varies)[found.at_bound][0]}, is at its lower bound. The model "
                "may have too many factors, or too few rows."
            )

        loadings, uniquenesses = np.zeros((d, k)), np.ones(d)
        loadings[varies], uniquenesses[varies] = found.loadings, found.uniquenesses
        self._mean, self.mean_ = moments.means[0], moments.means[0].astype(X.dtype)
        with serial_blas():
            self._record_model(loadings, uniquenesses, deviations)
        constant = d * np.log(2 * np.pi) + 2 * np.log(deviations).sum()
        self.loglike_ = [float(-n / 2 * (constant + value)) for value in found.history]
        self.n_iter_ = len(self.loglike_)
        self._record_test(found, n)
        return self

    def _start(self, deviations: np.ndarray) -> np.ndarray:
        start = as_real(self.noise_variance_init, "noise_variance_init")
        if start.shape != deviations.shape or not (start > 0).all():
            raise ValueError(f"noise_variance_init must be {len(deviations)} positive numbers.")
        return start / deviations / deviations

    def _record_model(
        self, loadings: np.ndarray, uniquenesses: np.ndarray, deviations: np.ndarray
    ) -> None:
        # In units of the noise, the unrotated factors are orthogonal, with these squared lengths.
        self._noise = deviations * np.sqrt(uniquenesses)
        factors = loadings.T / np.sqrt(uniquenesses)
        strengths, k = np.vecdot(factors, factors), len(factors)
        real = strengths > 1e-12
        self._axes = factors[real] / np.sqrt(strengths[real, None])
        self._strengths = strengths[real]

        turn = np.eye(k)
        if self.rotation is not None and real.sum() > 1:
            turn[np.ix_(real, real)] = ROTATIONS[self.rotation](loadings[:, real])
            turn = turn[:, np.argsort(-np.square(loadings @ turn).sum(axis=0), kind="stable")]
        turn *= axis_signs((loadings @ turn).T)
        back = np.linalg.inv(turn)
        shrink = np.where(real, strengths + (self.scores == "regression"), np.inf)
        self._forward = back @ (factors / shrink[:, None]) / self._noise
        self._backward, self._n_features_out = (loadings @ turn).T * deviations, k

        dtype = self._dtype
        self.components_ = rounded(self._backward, dtype)
        self.loadings_ = (loadings @ turn).astype(dtype)
        self.factor_correlation_ = (back @ back.T).astype(dtype)
        self.noise_variance_ = squares_in(self._noise, dtype)
        self.uniquenesses_ = uniquenesses.astype(dtype)
        self.communalities_ = (1 - uniquenesses).astype(dtype)

    def _record_test(self, found: Factors, n: float) -> None:
        d, k = found.loadings.shape
        self.dof_ = ((d - k) ** 2 - d - k) // 2
        self.chi_square_ = self.p_value_ = np.nan
        if self.dof_ > 0 and np.isfinite(found.log_det):
            misfit = max(found.history[-1] - found.log_det - d, 0)
            self.chi_square_ = float((n - 1 - (2 * d + 5) / 6 - 2 * k / 3) * misfit)
            self.p_value_ = float(chdtrc(self.dof_, self.chi_square_))

    def _power(self, exponent: int) -> np.ndarray:
        self._check_fitted()
        d, scale = self.n_features_in_, self._noise**exponent
        memory.require(16 * d * d, f"A matrix of {d:,} x {d:,}", "Work with components_ instead.")
        axes = self._axes * scale
        with np.errstate(all="ignore"):  # `rounded` reports overflow
            matrix = axes.T * ((1 + self._strengths) ** exponent - 1) @ axes
            matrix.flat[:: d + 1] += scale**2
        return rounded(matrix, self._dtype)

    def get_covariance(self) -> np.ndarray:
        """Return the model's covariance, of shape (n_features, n_features)."""
        return self._power(1)

    def get_precision(self) -> np.ndarray:
        """Return the inverse of `get_covariance`."""
        return self._power(-1)

    def score_samples(self, X: Any) -> np.ndarray:
        """Return each row's log-likelihood under the model."""
        X = self._read(X, first=False)
        return gaussian_log_density(
            X, self._mean, self._noise, self._axes, 1 + self._strengths, self._workers()
        )

    def score(self, X: Any, y: Any = None) -> float:
        """Return the mean of `score_samples`."""
        return float(np.mean(self.score_samples(X), dtype=np.float64))
