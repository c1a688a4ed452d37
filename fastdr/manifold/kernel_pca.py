"""Kernel PCA (Schoelkopf, Smola and Mueller, 1998)."""

import math
from typing import Any, Self

import numpy as np
import scipy.linalg
from sklearn.exceptions import NotFittedError

from fastdr.kernels.metrics import densify, parse_metric
from fastdr.kernels.pairwise.similarities import Kernel, parse_kernel
from fastdr.linalg.eigen import Spectrum, top_eigenpairs
from fastdr.linalg.rows import ComputedRows, Rows, StoredRows, SymmetricRows
from fastdr.manifold.landmarks import measure_in, measure_similar, spread_rows
from fastdr.manifold.spectral import SpectralEmbedding, check_iteration
from fastdr.runtime.arrays import (
    Matrix,
    as_matrix,
    check_finite,
    check_symmetric,
    rounded,
    squares_in,
)
from fastdr.runtime.checks import check_choice, check_flag, check_int, check_real
from fastdr.runtime.estimator import fits, private_copy
from fastdr.runtime.memory import require, square_matrix
from fastdr.runtime.threads import Workers

_SOLVERS = ("auto", "dense", "arpack", "randomized")
_SINGLE_MARGIN = 1e4  # float32 kernel values serve eigenvalues this far above their rounding


def _checked(matrix: np.ndarray, name: str, workers: Workers) -> tuple[type[StoredRows], float]:
    # How to read a kernel matrix that comes from the user, and its largest magnitude.
    least, greatest = check_finite(matrix, name, workers)
    try:
        gap = check_symmetric(matrix, name, largest := max(-least, greatest), workers)
    except ValueError as error:
        try:  # centring removes whatever was added to a whole row or column
            check_symmetric(matrix - matrix[0] - matrix[:, :1], name, largest, workers)
        except ValueError:
            raise error from None
        return StoredRows, largest
    return SymmetricRows if gap <= 4 * np.finfo(matrix.dtype).eps * largest else StoredRows, largest


class KernelPCA(SpectralEmbedding, public=True):
    """Principal component analysis in the feature space of a kernel.

    Parameters
    ----------
    n_components : int, optional
        The number of axes. By default, all that have a positive eigenvalue.
    kernel : str or callable, default="linear"
        As in `pairwise_kernels`. With "precomputed", X is the kernel matrix.
    gamma : float, optional
        The scale of the "rbf", "laplacian", "poly" and "sigmoid" kernels; by default
        1 / n_features.
    degree : float, default=3
        The degree of "poly".
    coef0 : float, default=1
        The constant in "poly" and "sigmoid".
    kernel_params : dict, optional
        Keyword arguments for a callable kernel.
    alpha : float, default=1.0
        The ridge penalty of the inverse map. The linear kernel's inverse is exact and has none.
    fit_inverse_transform : bool, default=False
        Whether to learn `inverse_transform`.
    eigen_solver, tol, iterated_power, random_state
        Accepted as in scikit-learn. The answer is always exact and repeatable.
    max_iter : int, optional
        The most passes of the eigensolver. By default it runs until it converges.
    remove_zero_eig : bool, default=False
        Whether to drop axes without a positive eigenvalue, which are otherwise zero.
    copy_X : bool, default=True
        Whether `X_fit_` is a copy. X is never changed.
    n_jobs : int, optional
        The number of threads. By default, all usable cores.
    n_landmarks : int, optional
        Approximate: find the axes of only so many rows, spread over the data, and place all rows
        as `transform` does. The eigenvalues are then those of the landmarks.
    max_memory : int or str, optional
        The most bytes, or text such as "2GB", for the n x n matrix. A larger one is recomputed on
        each pass, with the same answer. By default, half of what the process can still use.
    verbose : bool, optional
        Whether to show progress. By default it shows on a terminal or notebook after two seconds.

    Attributes
    ----------
    eigenvalues_ : ndarray of shape (n_components,)
        Of the centred kernel matrix, from the largest down.
    eigenvectors_ : ndarray of shape (n_samples, n_components)
        Their unit eigenvectors.
    explained_variance_ratio_ : ndarray of shape (n_components,)
        The eigenvalues over the centred matrix's trace, or over their own sum if an indefinite
        kernel makes that larger.
    dual_coef_ : ndarray of shape (n_samples, n_features)
        The inverse map's coefficients, if it was fitted.
    X_transformed_fit_ : ndarray of shape (n_samples, n_components)
        The training rows' coordinates, if the inverse map was fitted.
    X_fit_ : ndarray or sparse matrix of shape (n_samples, n_features)
        The training rows. A precomputed matrix is neither copied nor needed after `fit`.
    gamma_ : float
        The `gamma` used.
    landmarks_ : ndarray of int, or None
        The rows that served as landmarks.
    n_features_in_ : int
        The number of columns seen in `fit`.
    feature_names_in_ : ndarray of str
        Their names, if X had any.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from fastdr import KernelPCA
    >>> KernelPCA(2, kernel="rbf", gamma=0.2).fit(load_iris().data).eigenvalues_.round(2)
    array([48.73, 17.86])
    """

    def __init__(
        self,
        n_components: int | None = None,
        *,
        kernel: Any = "linear",
        gamma: float | None = None,
        degree: float = 3,
        coef0: float = 1,
        kernel_params: dict[str, Any] | None = None,
        alpha: float = 1.0,
        fit_inverse_transform: bool = False,
        eigen_solver: str = "auto",
        tol: float = 0,
        max_iter: int | None = None,
        iterated_power: int | str = "auto",
        remove_zero_eig: bool = False,
        random_state: Any = None,
        copy_X: bool = True,
        n_jobs: int | None = None,
        n_landmarks: int | None = None,
        max_memory: int | str | None = None,
        verbose: bool | None = None,
    ) -> None:
        self.n_components = n_components
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.kernel_params = kernel_params
        self.alpha = alpha
        self.fit_inverse_transform = fit_inverse_transform
        self.eigen_solver = eigen_solver
        self.tol = tol
        self.max_iter = max_iter
        self.iterated_power = iterated_power
        self.remove_zero_eig = remove_zero_eig
        self.random_state = random_state
        self.copy_X = copy_X
        self.n_jobs = n_jobs
        self.n_landmarks = n_landmarks
        self.max_memory = max_memory
        self.verbose = verbose

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the principal axes of the rows of X in feature space.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The rows, or with `kernel="precomputed"` their square kernel matrix.
        y : None
            Ignored.

        Returns
        -------
        self
        """
        self._fit(X)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> np.ndarray:
        """Fit as in `fit`, and return the rows' coordinates.

        Returns
        -------
        ndarray of shape (n_samples, n_components)
        """
        return self._fit(X)

    @fits
    def _fit(self, given: Any) -> np.ndarray:
        check_choice("eigen_solver", self.eigen_solver, _SOLVERS)
        check_real("alpha", self.alpha)
        max_iter = check_iteration(self.tol, self.max_iter)
        drop = check_flag("remove_zero_eig", self.remove_zero_eig) or self.n_components is None
        inverse = check_flag("fit_inverse_transform", self.fit_inverse_transform)
        X, workers = self._read(given, first=True), self._workers()
        k = (
            X.shape[0]
            if self.n_components is None
            else check_int("n_components", self.n_components)
        )
        kernel = self._fit_kernel(X.shape[1])
        if inverse and kernel.name == "precomputed":
            raise ValueError("Cannot fit_inverse_transform with a precomputed kernel.")
        copy = check_flag("copy_X", self.copy_X) and kernel.name != "precomputed"
        self.X_fit_ = private_copy(X, given) if copy else X

        self.landmarks_: np.ndarray | None = None
        self._plan(X.shape[0], k, X.dtype)  # bad settings are refused on every route
        if inverse and kernel.name != "linear":
            require(8 * X.shape[0] ** 2, "fit_inverse_transform", "Fit on fewer rows.")
        if kernel.name == "linear":
            embedding, shares = self._keep_linear_axes(X, k, workers, drop_null=drop)
        else:
            self._precision = X.dtype
            spectrum, trace = self._solve(kernel, k, max_iter, workers)
            weak = spectrum.values[-1] < _SINGLE_MARGIN * spectrum.noise
            if weak and X.dtype == np.float32 and kernel.name != "precomputed":
                self._precision = np.dtype(np.float64)
                spectrum, trace = self._solve(kernel, k, max_iter, workers)
            embedding = self._keep_axes(spectrum, X.dtype, drop_null=drop)
            if self.landmarks_ is not None:
                embedding = self._place(self._kernel_rows(X, workers), X.dtype, workers)
            values = np.square(self._lengths / spectrum.unit**0.5)
            shares = values / (max(trace, values.sum()) or 1.0)
        self.eigenvalues_ = squares_in(self._lengths, X.dtype)
        self.eigenvectors_ = rounded(self._vectors.T, X.dtype)
        if self.landmarks_ is not None:
            self.eigenvectors_ = rounded(
                embedding / np.where(self._lengths > 0, self._lengths, 1), X.dtype
            )
        self.explained_variance_ratio_ = shares.astype(X.dtype)
        if inverse:
            self._fit_inverse(kernel, embedding, workers)
        return embedding

    def _fit_kernel(self, d: int) -> Kernel:
        self.gamma_ = 1 / d if self.gamma is None else check_real("gamma", self.gamma)
        params = {
            "gamma": self.gamma_,
            "degree": check_real("degree", self.degree),
            "coef0": check_real("coef0", self.coef0, -math.inf),
        }
        if callable(self.kernel):
            params = dict(self.kernel_params or {})
        kernel = parse_kernel(self.kernel, params, filter_params=True)
        self._kernel = kernel.name, kernel.params
        return kernel

    def _solve(
        self, kernel: Kernel, k: int, max_iter: int | None, workers: Workers
    ) -> tuple[Spectrum, float]:
        # The top of the centred kernel matrix's spectrum, and its trace in the same unit.
        X, given = self.X_fit_, kernel.name == "precomputed"
        count, budget = self._plan(X.shape[0], k, self._precision)
        if given:
            kind, largest = _checked(X := densify(X), "X", workers)
        if count is not None:
            measure = (
                measure_similar(X) if given else measure_in(X, parse_metric("euclidean"), workers)
            )
            chosen = self.landmarks_ = spread_rows(measure, X.shape[0], count, workers)
            X = X[np.ix_(chosen, chosen)] if given else X[chosen]
        rows: Rows = (
            kind(X, False)
            if given
            else self._square(kernel.tiles, X, self._precision, False, budget, workers)
        )
        diagonal, n = rows.diagonal(), X.shape[0]
        if callable(kernel.name) and isinstance(rows, StoredRows):
            kind, largest = _checked(rows.matrix, "kernel", workers)
            rows = kind(rows.matrix, False)
        elif not given:  # by Cauchy-Schwarz; tanh may be nearer 1 elsewhere, by a modest factor
            largest = float(max(np.abs(diagonal).max(), np.abs(rows.block(0, 1)).max()))
        spectrum = top_eigenpairs(rows, k, largest, workers, max_iter=max_iter)
        means = rows.times(np.full((1, n), 1 / n / spectrum.unit), workers)[:, 0]
        return spectrum, float(np.sum(rows.entries(diagonal, spectrum.unit) - means))

    def _fit_inverse(self, kernel: Kernel, embedding: np.ndarray, workers: Workers) -> None:
        # Kernel ridge regression from the coordinates to the rows (Bakir, Weston, Schoelkopf).
        X, self.X_transformed_fit_ = self.X_fit_, embedding.copy()
        if self._linear is not None:
            weights = self._vectors.T / np.where(self._lengths > 0, self._lengths, np.inf)
            self.dual_coef_ = weights @ self._linear[1]
            return
        if not embedding.shape[1]:
            raise ValueError(
                "No axis has a positive eigenvalue, so there is no inverse map to fit."
            )
        points = embedding.astype(np.float64)
        matrix = square_matrix(len(points), np.float64, "The inverse map")

        def ridged() -> np.ndarray:
            kernel.tiles(points, points, np.float64, workers).fill(matrix, workers)
            matrix.flat[:: len(matrix) + 1] += self.alpha
            return matrix.T

        root, failed = scipy.linalg.lapack.dpotrf(ridged(), overwrite_a=True)
        if failed or root.diagonal().min() < 1e-7 * root.diagonal().max():  # indefinite or singular
            self.dual_coef_ = np.linalg.lstsq(ridged(), densify(X))[0]
        else:
            self.dual_coef_ = scipy.linalg.cho_solve((root, False), densify(X), check_finite=False)

    def transform(self, X: Any) -> np.ndarray:
        """Project rows on the axes.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_queries, n_features)
            The rows, or with `kernel="precomputed"` their kernel values with the training rows.

        Returns
        -------
        ndarray of shape (n_queries, n_components)
        """
        X, workers = self._read(X, first=False), self._workers()
        if self._linear is not None:
            return self._place_linear(X, workers)
        return self._place(self._kernel_rows(X, workers), X.dtype, workers)

    def _kernel_rows(self, X: Matrix, workers: Workers) -> Rows:
        kernel = Kernel(*self._kernel)
        chosen = slice(None) if self.landmarks_ is None else self.landmarks_
        if kernel.name == "precomputed":
            check_finite(X, "X", workers)
            return StoredRows(np.ascontiguousarray(densify(X[:, chosen])), distances=False)
        dtype = np.result_type(X.dtype, self._precision)
        return ComputedRows(kernel.tiles, X, self.X_fit_[chosen], dtype, False, workers)

    def inverse_transform(self, X: Any) -> np.ndarray:
        """Estimate the rows that have the given coordinates.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_components)
            Coordinates.

        Returns
        -------
        ndarray of shape (n_queries, n_features)
        """
        self._check_fitted()
        if not hasattr(self, "dual_coef_"):
            raise NotFittedError("inverse_transform needs a fit with fit_inverse_transform=True.")
        points, workers = densify(as_matrix(X)), self._workers()
        if points.shape[1] != self._n_features_out:
            raise ValueError(f"X has {points.shape[1]} columns, not {self._n_features_out}.")
        if self._linear is not None:
            return rounded(points @ self._linear[1] + self._linear[0], points.dtype)
        make = Kernel(*self._kernel).tiles
        rows = ComputedRows(make, points, self.X_transformed_fit_, np.float64, False, workers)
        return rounded(rows.times(self.dual_coef_.T, workers), points.dtype)
