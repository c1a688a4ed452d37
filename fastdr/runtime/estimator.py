"""The estimator protocol as fastdr follows it."""

import inspect
from collections.abc import Callable
from functools import partial, wraps
from typing import Any, TypeVar, cast

import numpy as np
import scipy.sparse as sp
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import validate_data

from fastdr.runtime.arrays import Matrix, as_matrix, check_finite, float_type
from fastdr.runtime.chunks import Chunked, is_chunked, map_rows
from fastdr.runtime.cluster import is_dask
from fastdr.runtime.stored import FORMAT, check_format
from fastdr.runtime.threads import Workers

Method = TypeVar("Method", bound=Callable[..., Any])


def _atomic(method: Method, forget: bool) -> Method:
    @wraps(method)
    def guarded(self: "Estimator", *args: Any, **kwargs: Any) -> Any:
        before = dict(vars(self))
        try:
            for name in before if forget else ():
                if name.endswith("_") or name in self._derived:
                    delattr(self, name)
            return method(self, *args, **kwargs)
        except BaseException:
            self.__dict__ = before
            raise

    return cast(Method, guarded)


def fits(method: Method) -> Method:
    """Start a method from an unfitted estimator, and undo all of it if it fails."""
    return _atomic(method, forget=True)


def updates(method: Method) -> Method:
    """Undo a method's assignments if it fails. It must change no array in place."""
    return _atomic(method, forget=False)


def _transform_block(model: "Estimator", block: Any) -> Any:
    return inspect.unwrap(type(model).transform)(model, block)


def _in_blocks(method: Method) -> Method:
    @wraps(method)
    def transform(self: "Estimator", X: Any, *args: Any, **kwargs: Any) -> Any:
        if type(X) is np.ndarray or not (is_chunked(X) or (is_dask(X) and X.ndim == 2)):
            return method(self, X, *args, **kwargs)
        self._check_fitted()
        validate_data(self, np.empty((0, X.shape[1])), reset=False, skip_check_array=True)
        # A copy, so that a later fit cannot change a result that is still to be computed.
        model, empty = object.__new__(type(self)), self._no_rows(X.dtype)
        model.__dict__ = {k: v for k, v in vars(self).items() if k != "feature_names_in_"}
        return map_rows(partial(_transform_block, model), X, empty)

    return cast(Method, transform)


def private_copy(array: Matrix, given: Any) -> Matrix:
    """Return `array`, checked from `given`, in memory that the caller cannot change later."""
    arrays = isinstance(array, np.ndarray) and isinstance(given, np.ndarray)
    return array if arrays and not np.may_share_memory(array, given) else array.copy()


class Estimator(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """The base of every fastdr estimator."""

    # Cached properties: rebuilt from the fitted arrays when needed, and left out of pickles.
    _derived: tuple[str, ...] = ()
    _takes_sparse = True
    _fits_in_blocks = False  # whether fitting takes `Chunked` rows
    _n_features_out: int
    n_jobs: int | None
    verbose: bool | None
    transform: Callable[..., Any]

    def __init_subclass__(cls, public: bool = False, **kwargs: Any) -> None:
        if public:
            cls.__module__ = "fastdr"  # pickles name the package alone, so files can move
            cls.transform = _in_blocks(inspect.unwrap(cls.transform))
        super().__init_subclass__(**kwargs)

    def __getstate__(self) -> dict[str, Any]:
        state = {name: value for name, value in vars(self).items() if name not in self._derived}
        return state | {"_format": FORMAT}

    def __setstate__(self, state: dict[str, Any]) -> None:
        check_format(state["_format"], f"This {type(self).__name__}")
        self.__dict__ = {name: value for name, value in state.items() if name != "_format"}
        for name in ("_rows", "X_fit_"):
            if sp.issparse(state.get(name)):
                as_matrix(state[name], "The stored X", finite=False)
        if self.__sklearn_is_fitted__() and not self._is_consistent():
            raise ValueError(f"This stored {type(self).__name__} is damaged: its arrays disagree.")

    def _is_consistent(self) -> bool:
        # Whether the sizes and indices that kernels take on trust agree with one another.
        return True

    def __sklearn_is_fitted__(self) -> bool:
        return "n_features_in_" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        tags.input_tags.sparse = self._takes_sparse
        metric = getattr(self, "metric", getattr(self, "kernel", None))
        tags.input_tags.pairwise = metric in ("precomputed", "similarity")
        tags.input_tags.positive_only = getattr(self, "metric", None) == "precomputed"
        tags.input_tags.allow_nan = metric == "nan_euclidean"
        return tags

    def _workers(self) -> Workers:
        return Workers(self.n_jobs, self.verbose)

    def _no_rows(self, dtype: np.dtype) -> Any:
        # What `transform` would give for no rows of this type.
        return np.empty((0, self._n_features_out), float_type(np.empty(0, dtype)))

    def _check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(
                f"This {type(self).__name__} instance is not fitted yet. Call 'fit' first."
            )

    def _read(
        self,
        X: Any,
        *,
        first: bool,
        finite: bool = False,
        least_rows: int = 1,
        fitting: bool = False,
    ) -> Matrix:
        # Convert X, and record its columns or compare them with those recorded.
        if not first:
            self._check_fitted()
        matrix: Matrix
        if self._fits_in_blocks and (first or fitting) and is_chunked(X) and X.shape[0] != 1:
            matrix = Chunked(X)
            validate_data(self, np.empty((0, matrix.shape[1])), reset=first, skip_check_array=True)
            return matrix
        matrix = as_matrix(X, sparse=self._takes_sparse, finite=False, least_rows=least_rows)
        plain = type(X) is np.ndarray and "feature_names_in_" not in vars(self)
        if plain and first:
            self.n_features_in_ = matrix.shape[1]
        elif not plain or matrix.shape[1] != self.n_features_in_:
            if not first and matrix.shape[1] != self.n_features_in_:
                check_finite(matrix, "X")  # scikit-learn's protocol reports this first
            named = X if hasattr(X, "columns") else matrix
            validate_data(self, named, reset=first, skip_check_array=True)
        if finite:
            check_finite(matrix, "X")
        return matrix
