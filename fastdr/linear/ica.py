"""Independent component analysis."""

from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state

from fastdr.kernels.metrics import densify
from fastdr.linalg.centred import project
from fastdr.linalg.eigen import axis_signs
from fastdr.linalg.principal import principal_axes
from fastdr.linear import fixed_point
from fastdr.linear.base import InvertibleMap
from fastdr.runtime.arrays import Matrix, as_matrix, check_finite, rounded, with_zero_rows
from fastdr.runtime.blas import serial_blas
from fastdr.runtime.checks import check_choice, check_int, check_real
from fastdr.runtime.chunks import Chunked
from fastdr.runtime.estimator import fits
from fastdr.runtime.notices import warn
from fastdr.runtime.threads import Workers


def _whitened(
    mean: np.ndarray, forward: np.ndarray | None, dtype: Any, threads: int, X: Matrix
) -> np.ndarray:
    if forward is not None:
        return project(X, mean, forward, Workers(threads, verbose=False), dtype)
    check_finite(X, "X")
    return densify(X).astype(dtype, copy=False)


class FastICA(InvertibleMap, public=True):
    """Unmix the columns into sources that are as far from Gaussian as possible.

    Parameters
    ----------
    n_components : int, optional
        The number of sources. By default, the data's rank; any beyond it are zero.
    algorithm : {"parallel", "deflation"}, default="parallel"
        Whether to find the sources together or one by one.
    whiten : {"unit-variance", "arbitrary-variance"} or False, default="unit-variance"
        Whether the sources have variance 1 or length 1. False takes X as already white.
    fun : {"logcosh", "exp", "cube"} or callable, default="logcosh"
        The contrast. A callable takes an array and returns its derivative g at each entry, and
        the mean of g' along the last axis.
    fun_args : dict, optional
        Its arguments. "logcosh" takes `alpha`, from 1 (the default) to 2.
    max_iter : int, default=200
        The most iterations.
    tol : float, default=1e-4
        Stop when no unit's cosine with its last value is farther than this from 1.
    w_init : array-like of shape (n_components, n_components), optional
        The unmixing matrix to start from. By default, a random one.
    whiten_solver : {"svd", "eigh"}, default="svd"
        Accepted as in scikit-learn. The whitening is always exact.
    random_state : int or RandomState, optional
        Seeds the start, which is then the same as scikit-learn's.
    n_jobs : int, optional
        The number of threads. By default, all usable cores.
    verbose : bool, optional
        Whether to show progress. By default it shows on a terminal or notebook after two seconds.

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_features)
        The map from centred rows to sources, in order of `negentropy_`.
    mixing_ : ndarray of shape (n_features, n_components)
        Its pseudo-inverse.
    negentropy_ : ndarray of shape (n_components,)
        (E log cosh s - E log cosh v)**2, for each source s at unit variance and a Gaussian v.
    whitening_ : ndarray of shape (n_components, n_features)
        The principal axes over their singular values. Only if `whiten`.
    mean_ : ndarray of shape (n_features,)
        The mean row. Only if `whiten`.
    n_iter_ : int
        The iterations taken; with "deflation", the most for one source.
    n_features_in_ : int
        The number of columns seen in `fit`.
    feature_names_in_ : ndarray of str
        Their names, if X had any.

    Examples
    --------
    >>> import numpy as np
    >>> from fastdr import FastICA
    >>> time = np.arange(4000)
    >>> sources = np.column_stack([np.sign(np.sin(time / 7)), time % 101])
    >>> found = FastICA(random_state=0).fit_transform(sources @ [[9, 5], [1, 2]])
    >>> abs(np.corrcoef(found.T, sources.T)[:2, 2:]).round(1)
    array([[1., 0.],
           [0., 1.]])
    """

    def __init__(
        self,
        n_components: int | None = None,
        *,
        algorithm: str = "parallel",
        whiten: str | bool = "unit-variance",
        fun: Any = "logcosh",
        fun_args: dict[str, Any] | None = None,
        max_iter: int = 200,
        tol: float = 1e-4,
        w_init: Any = None,
        whiten_solver: str = "svd",
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: bool | None = None,
    ) -> None:
        self.n_components = n_components
        self.algorithm = algorithm
        self.whiten = whiten
        self.fun = fun
        self.fun_args = fun_args
        self.max_iter = max_iter
        self.tol = tol
        self.w_init = w_init
        self.whiten_solver = whiten_solver
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    @fits
    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the unmixing matrix.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The mixtures, one a column.
        y : None
            Ignored.

        Returns
        -------
        self
        """
        options = self._check_settings()
        X, workers = self._read(X, first=True, least_rows=2), self._workers()
        (n, d), k = X.shape, self._count(*X.shape)
        precision = X.dtype if self.tol >= 1e-5 else np.dtype(np.float64)
        axes, lengths, self._mean = np.eye(d * (not self.whiten)), np.full(d, n**0.5), np.zeros(d)
        if self.whiten:
            axes, lengths, self._mean = self._whitening(X, k, workers)
        forward = axes / lengths[:, None] * n**0.5 if self.whiten else None
        whiten = partial(_whitened, self._mean, forward, precision, workers.threads)
        white: Any = X.mapped(whiten, len(axes)) if isinstance(X, Chunked) else whiten(X)

        # scikit-learn signs its axes by their first entries; the start is given in those terms.
        start = self._start(k, len(axes)) * np.where(axes[:, 0] < 0, -1, 1)
        with serial_blas():
            newton = fixed_point.Newton(white, self.fun, options, self.tol, self.max_iter, workers)
            units = getattr(fixed_point, self.algorithm)(newton, start)
            negentropy = fixed_point.negentropy(white, units, workers)
        self.n_iter_ = newton.iterations
        if not newton.converged:
            warn("FastICA did not converge. Raise max_iter or tol.", ConvergenceWarning)

        order = np.argsort(-negentropy, kind="stable")
        scales = lengths[:, None] / (1 if self.whiten == "arbitrary-variance" else n**0.5)
        units = units[order] * axis_signs(units[order] @ (axes / scales))[:, None]
        k = len(axes) if self.n_components is None else k
        self._forward = with_zero_rows(units @ (axes / scales), k)
        self._backward, self._n_features_out = with_zero_rows(units @ (axes * scales), k), k
        self.components_ = rounded(self._forward, X.dtype)
        self.mixing_ = rounded(self._backward.T, X.dtype)
        self.negentropy_ = with_zero_rows(negentropy[order], k).astype(X.dtype)
        if self.whiten:
            self.mean_ = self._mean.astype(X.dtype)
            self.whitening_ = rounded(with_zero_rows(axes / lengths[:, None], k), X.dtype)
        return self

    def _check_settings(self) -> dict[str, Any]:
        check_choice("algorithm", self.algorithm, ("parallel", "deflation"))
        check_choice("whiten_solver", self.whiten_solver, ("svd", "eigh"))
        if self.whiten is not False:
            check_choice("whiten", self.whiten, ("unit-variance", "arbitrary-variance"))
        check_int("max_iter", self.max_iter)
        check_real("tol", self.tol)
        options = dict(self.fun_args or {})
        if not callable(self.fun):
            check_choice("fun", self.fun, fixed_point.CONTRASTS)
            if not 1 <= check_real("alpha", options.get("alpha", 1.0)) <= 2:
                raise ValueError("fun_args: alpha must be in [1,2].")
        return options

    def _count(self, n: int, d: int) -> int:
        if self.n_components is None:
            return min(n, d) if self.whiten else d
        k = check_int("n_components", self.n_components)
        if not self.whiten:
            warn("Ignoring n_components with whiten=False.")
        elif k > min(n, d):
            raise ValueError(f"n_components={k} is more than min(n_samples={n}, n_features={d}).")
        return k if self.whiten else d

    def _whitening(self, X: Matrix, k: int, workers: Workers) -> tuple[np.ndarray, ...]:
        found, _ = principal_axes(X, k, workers)
        if not (rank := int(np.count_nonzero(found.values))):
            raise ValueError("Every column of X is constant, so there is nothing to unmix.")
        if rank < k and self.n_components is not None:
            warn(f"X has rank {rank}, so only that many of the {k} sources are not zero.")
        return found.axes[:rank], np.sqrt(found.values[:rank]) * found.unit, found.mean

    def _start(self, k: int, rank: int) -> np.ndarray:
        if self.w_init is None:
            return check_random_state(self.random_state).normal(size=(rank, rank))
        start = as_matrix(self.w_init, "w_init", sparse=False).astype(np.float64)
        if start.shape not in ((k, k), (rank, rank)):
            raise ValueError(f"w_init has invalid shape {start.shape}; it should be {(k, k)}.")
        if not start[:rank, :rank].any(axis=1).all():
            raise ValueError("w_init has a row of zeros, which gives no direction to start from.")
        return start[:rank, :rank]

    def transform(self, X: Any, copy: bool = True) -> np.ndarray:
        """Return the rows' sources, of shape (n_queries, n_components). X is never changed."""
        return super().transform(X)

    def inverse_transform(self, X: Any, copy: bool = True) -> np.ndarray:
        """Mix sources into rows, of shape (n_queries, n_features). X is never changed."""
        return super().inverse_transform(X)
