"""Linear discriminant analysis (Fisher, 1936; Rao, 1948)."""

from functools import cached_property, reduce
from typing import Any, Self

import numpy as np
from scipy.special import log_softmax, softmax
from sklearn.base import ClassifierMixin, clone

from fastdr.kernels.metrics import densify
from fastdr.linalg.centred import project
from fastdr.linalg.eigen import axis_signs
from fastdr.linalg.moments import Moments, moments_of
from fastdr.linear.base import LinearMap, Streaming
from fastdr.linear.covariance import Covariance, ledoit_wolf, weighted_sum, whitener
from fastdr.runtime.arrays import Matrix, as_weights, rounded
from fastdr.runtime.blas import serial_blas
from fastdr.runtime.checks import check_choice, check_flag, check_int, check_real
from fastdr.runtime.estimator import fits, updates
from fastdr.runtime.notices import warn
from fastdr.runtime.targets import as_labels, as_priors


class LinearDiscriminantAnalysis(ClassifierMixin, LinearMap, Streaming, public=True):
    """Find the axes that best separate classes with one shared covariance, and classify by it.

    Parameters
    ----------
    solver : {"svd", "lsqr", "eigen"}, default="svd"
        Accepted as in scikit-learn. All give the same answer, and support every method.
    shrinkage : float or "auto", optional
        The share, from 0 to 1, by which each class's covariance moves towards a multiple of the
        identity. "auto" is Ledoit and Wolf's choice, on standardised columns.
    priors : array-like of shape (n_classes,), optional
        The classes' probabilities. By default, their shares of the rows.
    n_components : int, optional
        The number of axes: at most min(n_classes - 1, n_features), and by default as many as the
        class means span.
    store_covariance : bool, default=False
        Whether `covariance_` is available with `solver="svd"`.
    tol : float, default=1e-4
        A direction whose standardised deviation within the classes is smaller counts as having
        none. It is dropped, unless the classes differ along it.
    covariance_estimator : estimator, optional
        Fitted to each class, to give its `covariance_`, in place of `shrinkage`.
    n_jobs : int, optional
        The number of threads. By default, all usable cores.
    verbose : bool, optional
        Whether to show progress. By default it shows on a terminal or notebook after two seconds.

    Attributes
    ----------
    scalings_ : ndarray of shape (n_features, min(n_classes - 1, n_features))
        The axes, scaled to unit variance within the classes. Zero beyond the means' rank.
    explained_variance_ratio_ : ndarray of shape (n_components,)
        Each axis's share of the variance between the classes.
    coef_, intercept_ : ndarray
        `decision_function` is X @ coef_.T + intercept_; one row for two classes.
    classes_, priors_, means_ : ndarray
        Each class's label, probability and mean.
    xbar_ : ndarray of shape (n_features,)
        The mean of the means, weighted by the priors. `transform` measures from it.
    covariance_ : ndarray of shape (n_features, n_features)
        The classes' covariances, weighted by the priors and shrunk.
    within_scatter_, between_scatter_ : ndarray of shape (n_features, n_features)
        Sums of outer products, of rows about their class's mean and of those means about the
        mean of all rows. They add up to the total scatter. Computed when first read.
    n_features_in_ : int
        The number of columns seen in `fit`.
    feature_names_in_ : ndarray of str
        Their names, if X had any.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from fastdr import LinearDiscriminantAnalysis
    >>> X, y = load_iris(return_X_y=True)
    >>> LinearDiscriminantAnalysis().fit(X, y).score(X, y)
    0.98
    """

    classes_: np.ndarray
    _apart: bool
    _derived = ("within_scatter_", "between_scatter_", "covariance_")
    _results = (
        "scalings_", "explained_variance_ratio_", "coef_", "intercept_", "priors_", "means_",
        "xbar_", "_mean", "_forward", "_slopes", "_levels", "_n_features_out",
    )  # fmt: skip

    def __init__(
        self,
        solver: str = "svd",
        shrinkage: float | str | None = None,
        priors: Any = None,
        n_components: int | None = None,
        store_covariance: bool = False,
        tol: float = 1e-4,
        covariance_estimator: Any = None,
        *,
        n_jobs: int | None = None,
        verbose: bool | None = None,
    ) -> None:
        self.solver = solver
        self.shrinkage = shrinkage
        self.priors = priors
        self.n_components = n_components
        self.store_covariance = store_covariance
        self.tol = tol
        self.covariance_estimator = covariance_estimator
        self.n_jobs = n_jobs
        self.verbose = verbose

    @fits
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the classes' means and their covariance.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The rows.
        y : array-like of shape (n_samples,)
            Their classes.
        sample_weight : array-like of shape (n_samples,), optional
            How many times each row counts.

        Returns
        -------
        self
        """
        self._add(self._read(X, first=True, least_rows=2), y, None, sample_weight, first=True)
        self._solve()
        return self

    @updates
    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Add a batch of rows. The model is solved when next needed, and equals that of one `fit`.

        Parameters
        ----------
        X, y, sample_weight
            As in `fit`. A batch may have any number of rows and classes.
        classes : array-like, optional
            Labels to list in `classes_` even before they are seen.

        Returns
        -------
        self
        """
        if self._needs_rows():
            raise ValueError(
                "partial_fit cannot use shrinkage='auto' or a covariance_estimator, which need "
                "all the rows. Use fit, or a fixed shrinkage."
            )
        first = not self.__sklearn_is_fitted__()
        self._add(self._read(X, first=first, fitting=True), y, classes, sample_weight, first)
        return self

    def _needs_rows(self) -> bool:
        return isinstance(self.shrinkage, str) or self.covariance_estimator is not None

    def _check_settings(self) -> None:
        check_choice("solver", self.solver, ("svd", "lsqr", "eigen"))
        if isinstance(self.shrinkage, str):
            check_choice("shrinkage", self.shrinkage, ("auto",))
        elif self.shrinkage is not None and check_real("shrinkage", self.shrinkage) > 1:
            raise ValueError(f"shrinkage must be at most 1, not {self.shrinkage}.")
        if self.covariance_estimator is not None and self.shrinkage:
            raise ValueError("Give only one of covariance_estimator and shrinkage.")
        self._shrinkage, self._tol = self.shrinkage, max(check_real("tol", self.tol), 1e-7)
        self._wanted = (
            None if self.n_components is None else check_int("n_components", self.n_components)
        )
        self._priors = None if self.priors is None else as_priors(self.priors)
        self._stores = check_flag("store_covariance", self.store_covariance) or self.solver != "svd"

    def _add(self, X: Matrix, y: Any, declared: Any, sample_weight: Any, first: bool) -> None:
        self._check_settings()
        weights = as_weights(sample_weight, X.shape[0], all_zero=not first)
        workers = self._workers()
        known = [] if first else [self.classes_]
        classes, labels = as_labels(
            y, X.shape[0], weights, known + [declared] * (declared is not None)
        )
        count = len(classes)
        # Priors and Ledoit-Wolf weigh each class's covariance by itself.
        apart = self._needs_rows() or self._priors is not None
        if not first and (self._fixed is not None or apart > self._apart):
            raise ValueError("The earlier fit kept other moments than these settings need; refit.")
        apart = apart if first else self._apart
        masks = (np.where(labels == c, c, -1) for c in range(count)) if apart else [labels]
        groups = [moments_of(X, workers, weights, mask, count) for mask in masks]
        if not first:
            places = np.asarray(np.searchsorted(classes, self.classes_))
            for place, old in zip(places if apart else [0], self._moments, strict=True):
                groups[place] = Moments(*old).relabelled(places, count).merged(groups[place])
        self.classes_ = classes
        self._apart = apart
        self._moments = [tuple(group) for group in groups]
        self._dtype = X.dtype if first else np.result_type(self._dtype, X.dtype)
        self._fixed: tuple | None = None
        self._forget_results()
        if self._needs_rows():
            self._fixed = self._estimate(X, labels, weights)

    def _groups(self) -> tuple[list[Moments], np.ndarray, np.ndarray]:
        # The moments in one unit, and each class's weight and prior.
        groups = [Moments(*group) for group in self._moments]
        unit = max(group.unit for group in groups if group.weights.any())
        counts = np.sum([group.weights for group in groups], axis=0)
        if np.count_nonzero(counts) < 2:
            raise ValueError("Discriminant analysis needs at least two classes, but y has 1 class.")
        if self._priors is not None and len(self._priors) != len(counts):
            raise ValueError(f"priors has {len(self._priors)} entries for {len(counts)} classes.")
        priors = counts if self._priors is None else self._priors * (counts > 0)
        groups = [g.in_unit(unit) if g.weights.any() else g._replace(unit=unit) for g in groups]
        return groups, counts, priors / priors.sum()

    def _estimate(self, X: Matrix, labels: np.ndarray, weights: np.ndarray | None) -> tuple:
        groups, counts, priors = self._groups()
        shares, ridge = priors / counts, np.zeros(X.shape[1])
        for c, group in enumerate(groups):
            rows = np.flatnonzero(labels == c)
            if self.covariance_estimator is None:
                shrinkage, target = ledoit_wolf(X, rows, weights, group)
                shares[c], ridge = (
                    shares[c] * (1 - shrinkage),
                    ridge + priors[c] * shrinkage * target,
                )
            elif weights is not None:
                raise ValueError("A covariance_estimator cannot take sample_weight.")
            else:
                fitted = clone(self.covariance_estimator, safe=False)
                fitted.fit(densify(X[rows]))
                if not hasattr(fitted, "covariance_"):
                    raise ValueError(
                        f"{type(fitted).__name__} does not have a covariance_ attribute."
                    )
                matrix = np.asarray(fitted.covariance_, float) * (counts[c] / group.unit**2)
                groups[c] = group._replace(matrix=matrix, factored=False)
        # A column that varies in no class has no scale to shrink towards.
        ridge *= np.any([group.squares > 0 for group in groups], axis=0)
        return tuple(weighted_sum(groups, shares)), ridge

    def _covariance(self, by_priors: bool) -> Covariance:
        if self._fixed is not None:
            return Covariance(Moments(*self._fixed[0]), self._fixed[1])
        groups, counts, priors = self._groups()
        shares = np.full(len(groups), 1 / counts.sum())
        if by_priors and self._apart:
            shares = priors / np.where(counts > 0, counts, 1)
        shrinkage = float(self._shrinkage or 0)
        level = shares @ [group.squares.mean() for group in groups]
        ridge = np.full(self.n_features_in_, shrinkage * level)
        return Covariance(weighted_sum(groups, shares * (1 - shrinkage)), ridge)

    def _solve(self) -> None:
        _, counts, priors = self._groups()
        present = np.count_nonzero(counts)
        most = min(len(counts) - 1, self.n_features_in_)
        if (self._wanted or 0) > most:
            raise ValueError(
                f"n_components cannot be larger than min(n_features, n_classes - 1) = {most}."
            )
        if counts.sum() <= present:
            raise ValueError("The number of samples must be more than the number of classes.")
        covariance = self._covariance(by_priors=bool(self._shrinkage))
        moments, unit = covariance.moments, covariance.moments.unit
        centre, means = _centred_means(moments, priors)

        with serial_blas():
            whiten, unwhiten = whitener(
                covariance, means, counts.sum() - present, self._tol, self._workers()
            )
            white = whiten(means)
            _, lengths, axes = np.linalg.svd(white * np.sqrt(priors)[:, None], full_matrices=False)
            real = lengths[:most] > max(self._tol * min(lengths[0], 1), 1e-13 * lengths[0])
            scalings, slopes = unwhiten(axes[:most] * real[:, None]) / unit, unwhiten(white) / unit
        k = self._wanted or max(int(real.sum()), 1)
        if self._wanted and not real[:k].all():
            warn(f"The class means span only {real.sum()} of the {k} axes. The others are zero.")
        scalings *= axis_signs(scalings)[:, None]
        with np.errstate(divide="ignore"):
            levels = np.log(priors) - np.vecdot(white, white) / 2
        if len(counts) == 2:
            slopes, levels = np.diff(slopes, axis=0), np.diff(levels)

        dtype, variances = self._dtype, np.square(lengths[:most] * real)
        self.explained_variance_ratio_ = (variances[:k] / (variances.sum() or 1)).astype(dtype)
        self.priors_, self.means_ = priors.astype(dtype), moments.means.astype(dtype)
        self.xbar_, self.scalings_ = centre.astype(dtype), rounded(scalings.T, dtype)
        self.coef_ = rounded(slopes, dtype)
        self.intercept_ = (levels - slopes @ centre).astype(dtype)
        self._mean, self._forward, self._slopes, self._levels = centre, scalings[:k], slopes, levels
        self._n_features_out = k

    @cached_property
    def covariance_(self) -> np.ndarray:
        """The classes' covariances, weighted by the priors and shrunk."""
        self._check_fitted()
        if not self._stores:
            raise AttributeError("covariance_ needs store_covariance=True.")
        covariance = self._covariance(by_priors=True)
        return rounded(covariance.dense() * covariance.moments.unit**2, self._dtype)

    @cached_property
    def within_scatter_(self) -> np.ndarray:
        """The sum of the outer products of the rows about their class's mean."""
        self._check_fitted()
        moments = reduce(Moments.merged, self._groups()[0])
        return rounded(moments.scatter() * moments.unit**2, self._dtype)

    @cached_property
    def between_scatter_(self) -> np.ndarray:
        """The sum, over rows, of the outer product of their class's mean about the mean of all."""
        self._check_fitted()
        moments = reduce(Moments.merged, self._groups()[0])
        _, means = _centred_means(moments, moments.weights / moments.weights.sum())
        rows = means * np.sqrt(moments.weights)[:, None] * moments.unit
        return rounded(moments._replace(matrix=rows, factored=True).scatter(), self._dtype)

    def _scores(self, X: Any) -> tuple[np.ndarray, np.dtype]:
        X = self._read(X, first=False)
        scores = project(X, self._mean, self._slopes, self._workers(), np.float64)
        scores += self._levels
        return scores, X.dtype

    def _logits(self, X: Any) -> np.ndarray:
        scores, dtype = self._scores(X)
        scores = np.hstack([-scores, scores]) / 2 if len(self.classes_) == 2 else scores
        return (scores - scores.max(axis=1, keepdims=True)).astype(dtype, copy=False)

    def decision_function(self, X: Any) -> np.ndarray:
        """Return each class's log posterior, up to a constant for each row.

        Returns
        -------
        ndarray of shape (n_queries, n_classes), or (n_queries,)
            For two classes, the log odds of the second.
        """
        scores, dtype = self._scores(X)
        return (scores[:, 0] if len(self.classes_) == 2 else scores).astype(dtype, copy=False)

    def predict(self, X: Any) -> np.ndarray:
        """Return each row's most probable class."""
        best = self._logits(X).argmax(axis=1)
        return self.classes_[best]

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return each class's posterior probability, in the order of `classes_`."""
        return softmax(self._logits(X), axis=1)

    def predict_log_proba(self, X: Any) -> np.ndarray:
        """Return the logarithm of `predict_proba`, accurate where that underflows."""
        return log_softmax(self._logits(X), axis=1)


def _centred_means(moments: Moments, shares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    # The weighted mean of the class means, and each of those about it in the moments' unit.
    first = int(moments.weights.argmax())
    means = (moments.anchors - moments.anchors[first]) / moments.unit + moments.shifts
    means[moments.weights == 0] = 0
    middle = shares @ means
    centred = (means - middle) * (moments.weights > 0)[:, None]
    return moments.anchors[first] + middle * moments.unit, centred
