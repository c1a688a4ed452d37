"""Principal component analysis (Pearson, 1901; Hotelling, 1933), at once or from a stream."""

from typing import Any, Self

import numpy as np

from fastdr.linalg.moments import Moments, moments_of
from fastdr.linalg.principal import Principal, axes_of_moments, finished, principal_axes
from fastdr.linear.base import InvertibleMap, Streaming, gaussian_log_density
from fastdr.linear.dimension import check_request, plan
from fastdr.runtime import memory
from fastdr.runtime.arrays import as_weights, rounded, squares_in
from fastdr.runtime.checks import check_choice, check_flag, check_int
from fastdr.runtime.estimator import fits, updates
from fastdr.runtime.notices import warn

_SOLVERS = ("auto", "full", "covariance_eigh", "arpack", "randomized")
_STREAM_FLOOR = 1e-10  # of the largest variance
_MOST_KEPT = 1024  # columns, for which `PCA.fit` keeps a scatter matrix that it has made


class _Components(InvertibleMap, Streaming):
    n_components: Any
    whiten: bool
    min_variance: float | None
    _always_keeps_moments = False
    _results = (
        "components_", "explained_variance_", "explained_variance_ratio_", "singular_values_",
        "noise_variance_", "n_components_", "_deviations", "_noise", "_mean", "_forward",
        "_backward", "_n_features_out",
    )  # fmt: skip

    def _check_settings(self) -> None:
        self._request = check_request(self.n_components, self.min_variance)
        self._whiten = check_flag("whiten", self.whiten)

    @fits
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Find the principal axes of X.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The rows.
        y : None
            Ignored.
        sample_weight : array-like of shape (n_samples,), optional
            How many times each row counts. The number of rows is then their sum.

        Returns
        -------
        self
        """
        self._check_settings()
        X = self._read(X, first=True)
        weights, self._dtype = as_weights(sample_weight, X.shape[0]), X.dtype
        k, choose = plan(
            self._request, X.shape[0] if weights is None else weights.sum(), X.shape[1]
        )
        keep = self._always_keeps_moments
        found, moments = principal_axes(X, k, self._workers(), weights, choose, need_moments=keep)
        keep |= moments is not None and not moments.factored and X.shape[1] <= _MOST_KEPT
        self._moments = tuple(moments) if moments is not None and keep else None
        self._record_columns(found.weight, found.mean, found.squares, found.unit)
        self._record_axes(found)
        return self

    @updates
    def partial_fit(
        self, X: Any, y: Any = None, check_input: bool = True, sample_weight: Any = None
    ) -> Self:
        """Add a batch of rows. The axes are found when next needed, and equal those of one `fit`.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            Any number of rows.
        y : None
            Ignored.
        check_input : bool, default=True
            Accepted as in scikit-learn. Input is always checked.
        sample_weight : array-like of shape (n_samples,), optional
            How many times each row counts.

        Returns
        -------
        self
        """
        self._check_settings()
        first = not self.__sklearn_is_fitted__()
        if not first and self._moments is None:
            raise ValueError(
                "partial_fit cannot continue this fit, which kept its axes but no moments. Use "
                "partial_fit for every batch, or IncrementalPCA."
            )
        X = self._read(X, first=first, fitting=True)
        plan(self._request, 2**62, X.shape[1])  # refuses more axes than columns at once
        weights = as_weights(sample_weight, X.shape[0], all_zero=not first)
        moments = moments_of(X, self._workers(), weights)
        if not first:
            moments = Moments(*self._moments).merged(moments)
        self._dtype = X.dtype if first else np.result_type(self._dtype, X.dtype)
        self._moments = tuple(moments)
        self._forget_results()
        self._record_columns(moments.weights[0], moments.means[0], moments.squares, moments.unit)
        return self

    def _solve(self) -> None:
        moments = Moments(*self._moments)
        k, choose = plan(self._request, moments.weights[0], self.n_features_in_)
        found = finished(axes_of_moments(moments, k, self._workers()), k, self._dtype)
        found = found.top(choose(found))
        possible = found.values[: min(found.most, len(moments.matrix), int(found.weight) - 1)]
        if weak := np.count_nonzero(possible < _STREAM_FLOOR * found.values[:1].sum()):
            warn(
                f"{weak} of the axes asked for have under {_STREAM_FLOOR:g} of the largest "
                "variance, which a stream cannot resolve. Ask for fewer, or use fit."
            )
        self._record_axes(found)

    def _record_columns(self, n: float, mean: np.ndarray, squares: np.ndarray, unit: float) -> None:
        self.n_samples_ = int(n) if n == int(n) else float(n)
        self.mean_ = rounded(mean, self._dtype)

    def _record_axes(self, found: Principal) -> None:
        (k, d), n, dtype = found.axes.shape, found.weight, self._dtype
        deviations = np.sqrt(found.values / (n - 1)) * found.unit
        others = min(d, int(n * (1 + 1e-12))) - k
        self._noise = (found.rest / (n - 1) / others) ** 0.5 * found.unit if others else 0.0
        self.components_, self.n_components_ = found.axes.astype(dtype), k
        self.explained_variance_ = squares_in(deviations, dtype)
        self.noise_variance_ = float(squares_in(np.array(self._noise), np.float64))
        self.explained_variance_ratio_ = (found.values / (found.squares.sum() or 1)).astype(dtype)
        self.singular_values_ = rounded(np.sqrt(found.values) * found.unit, dtype)
        scales = np.where(deviations > 0, deviations if self._whiten else 1.0, 0)[:, None]
        self._forward = found.axes / np.where(scales > 0, scales, np.inf)
        self._backward = found.axes * scales if self._whiten else found.axes
        self._mean, self._deviations, self._n_features_out = found.mean, deviations, k

    def _model(self) -> tuple[np.ndarray, np.ndarray]:
        # The axes that stand out from the noise, and their standard deviations.
        self._check_fitted()
        strong = self._deviations > self._noise
        deviations = self._deviations[strong]
        return self._backward[strong] / (deviations[:, None] if self._whiten else 1), deviations

    def _power(self, exponent: int) -> np.ndarray:
        axes, deviations = self._model()
        d = self.n_features_in_
        memory.require(16 * d * d, f"A matrix of {d:,} x {d:,}", "Work with components_ instead.")
        if len(axes) < d and not self._noise and exponent < 0:
            raise np.linalg.LinAlgError("The covariance is singular. Keep fewer components.")
        with np.errstate(all="ignore"):  # `rounded` reports overflow
            floor = np.float64(self._noise) ** exponent if len(axes) < d else 0.0
            matrix = axes.T * (deviations**exponent - floor) @ axes
            matrix.flat[:: d + 1] += floor
        return rounded(matrix, self._dtype)

    def get_covariance(self) -> np.ndarray:
        """Return the covariance of probabilistic PCA: the kept axes, and equal noise on the rest.

        Returns
        -------
        ndarray of shape (n_features, n_features)
        """
        return self._power(2)

    def get_precision(self) -> np.ndarray:
        """Return the inverse of `get_covariance`.

        Returns
        -------
        ndarray of shape (n_features, n_features)
        """
        return self._power(-2)

    def score_samples(self, X: Any) -> np.ndarray:
        """Return each row's log-likelihood under probabilistic PCA (Tipping and Bishop, 1999).

        Returns
        -------
        ndarray of shape (n_queries,)
            If the axes leave no variance at all, the noise is taken as eps times the largest.
        """
        X, (axes, deviations) = self._read(X, first=False), self._model()
        if not (len(axes) or self._noise):
            return np.full(X.shape[0], -np.inf, X.dtype)
        floor = deviations[:1].sum() * float(np.finfo(self._dtype).eps) ** 0.5
        scale = deviations[-1] if len(axes) == X.shape[1] else self._noise or floor
        variances = (deviations / scale) ** 2
        return gaussian_log_density(X, self._mean, scale, axes, variances, self._workers())

    def score(self, X: Any, y: Any = None) -> float:
        """Return the mean of `score_samples`."""
        return float(np.mean(self.score_samples(X), dtype=np.float64))


class PCA(_Components, public=True):
    """Project rows on the directions in which they vary most.

    Parameters
    ----------
    n_components : int, float, "mle" or None, default=None
        A number of axes; or the share of the variance, below 1, that they must exceed; or "mle"
        for Minka's choice. By default min(n_samples, n_features).
    whiten : bool, default=False
        Whether `transform` gives every axis unit variance.
    copy, svd_solver, tol, iterated_power, n_oversamples, power_iteration_normalizer, random_state
        Accepted as in scikit-learn. The answer is always exact and repeatable, and X unchanged.
    min_variance : float, optional
        Drop the axes with a smaller variance.
    n_jobs : int, optional
        The number of threads. By default, all usable cores.
    verbose : bool, optional
        Whether to show progress. By default it shows on a terminal or notebook after two seconds.

    Attributes
    ----------
    components_ : ndarray of shape (n_components_, n_features)
        Orthonormal axes. Those beyond the data's rank have no variance, and transform to 0.
    explained_variance_, explained_variance_ratio_, singular_values_ : ndarray
        Each axis's variance (over n_samples - 1), share of the total, and singular value.
    noise_variance_ : float
        The mean variance of the other min(n_samples, n_features) - n_components_ axes.
    mean_ : ndarray of shape (n_features,)
        The mean row.
    n_components_, n_samples_, n_features_in_ : int
        The numbers of axes, rows and columns. With weights, `n_samples_` is their sum.
    feature_names_in_ : ndarray of str
        The columns' names, if X had any.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from fastdr import PCA
    >>> PCA(0.95).fit(load_iris().data).explained_variance_ratio_.round(3)
    array([0.925, 0.053])
    """

    def __init__(
        self,
        n_components: int | float | str | None = None,
        *,
        copy: bool = True,
        whiten: bool = False,
        svd_solver: str = "auto",
        tol: float = 0.0,
        iterated_power: int | str = "auto",
        n_oversamples: int = 10,
        power_iteration_normalizer: str = "auto",
        random_state: Any = None,
        min_variance: float | None = None,
        n_jobs: int | None = None,
        verbose: bool | None = None,
    ) -> None:
        self.n_components = n_components
        self.copy = copy
        self.whiten = whiten
        self.svd_solver = svd_solver
        self.tol = tol
        self.iterated_power = iterated_power
        self.n_oversamples = n_oversamples
        self.power_iteration_normalizer = power_iteration_normalizer
        self.random_state = random_state
        self.min_variance = min_variance
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _check_settings(self) -> None:
        super()._check_settings()
        check_choice("svd_solver", self.svd_solver, _SOLVERS)


class IncrementalPCA(_Components, public=True):
    """PCA whose `fit` keeps its moments, so that `partial_fit` can always continue it.

    The moments take min(n_samples, n_features) x n_features numbers, and lose nothing: any split
    into batches gives the same axes.

    Parameters
    ----------
    n_components, whiten, min_variance, n_jobs, verbose
        As in `PCA`.
    copy, batch_size
        Accepted as in scikit-learn. They do not change the answer.

    Attributes
    ----------
    var_ : ndarray of shape (n_features,)
        Each column's variance, over n_samples.
    n_samples_seen_ : int or float
        The number of rows so far, or the sum of their weights.
    batch_size_ : int
        `batch_size`, or 5 * n_features.
    components_, explained_variance_, explained_variance_ratio_, singular_values_, noise_variance_
        As in `PCA`, whose other attributes are here too.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from fastdr import IncrementalPCA
    >>> model = IncrementalPCA(2)
    >>> for row in load_iris().data:
    ...     _ = model.partial_fit([row])
    >>> model.explained_variance_ratio_.round(3)
    array([0.925, 0.053])
    """

    _always_keeps_moments = True

    def __init__(
        self,
        n_components: int | float | str | None = None,
        *,
        whiten: bool = False,
        copy: bool = True,
        batch_size: int | None = None,
        min_variance: float | None = None,
        n_jobs: int | None = None,
        verbose: bool | None = None,
    ) -> None:
        self.n_components = n_components
        self.whiten = whiten
        self.copy = copy
        self.batch_size = batch_size
        self.min_variance = min_variance
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _record_columns(self, n: float, mean: np.ndarray, squares: np.ndarray, unit: float) -> None:
        super()._record_columns(n, mean, squares, unit)
        self.n_samples_seen_ = self.n_samples_
        self.var_ = squares_in(np.sqrt(squares / n) * unit, self._dtype)
        size = self.batch_size
        self.batch_size_ = 5 * len(mean) if size is None else check_int("batch_size", size)
