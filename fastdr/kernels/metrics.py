"""Metric names and parameters, and the rows on which a compiled norm computes each metric."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any

import numpy as np
import scipy.sparse as sp

from fastdr.runtime import compiled, memory
from fastdr.runtime.arrays import Matrix, check_finite
from fastdr.runtime.checks import check_real
from fastdr.runtime.threads import Workers


class Norm(IntEnum):
    """The sums that the kernels compute, numbered as in `norms.pxi`."""

    EUCLIDEAN = 0
    SQEUCLIDEAN = 1
    CITYBLOCK = 2
    CHEBYSHEV = 3
    MINKOWSKI = 4
    DOT = 5


_ALIASES = {
    "l2": "euclidean",
    "l1": "cityblock",
    "manhattan": "cityblock",
    "infinity": "chebyshev",
    "p": "minkowski",
    "matching": "hamming",
}
_NORMS = {
    "euclidean": Norm.EUCLIDEAN,
    "sqeuclidean": Norm.SQEUCLIDEAN,
    "cityblock": Norm.CITYBLOCK,
    "chebyshev": Norm.CHEBYSHEV,
    "minkowski": Norm.MINKOWSKI,
    "cosine": Norm.SQEUCLIDEAN,
    "correlation": Norm.SQEUCLIDEAN,
}
_ORDERS = {1.0: "cityblock", 2.0: "euclidean", math.inf: "chebyshev"}
BOOLEAN = ("dice", "jaccard", "rogerstanimoto", "russellrao", "sokalsneath", "yule")
_PARAMETERS = {
    **dict.fromkeys((*_NORMS, *BOOLEAN, "braycurtis", "canberra", "hamming"), ("w",)),
    **dict.fromkeys(("jensenshannon", "haversine", "nan_euclidean", "precomputed"), ()),
    "minkowski": ("p", "w"),
    "mahalanobis": ("VI",),
    "seuclidean": ("V",),
}


@dataclass(frozen=True)
class Metric:
    """A metric under its usual name. `norm` is None unless it is compiled."""

    name: str | Callable[..., float]
    params: dict[str, Any] = field(default_factory=dict)
    norm: Norm | None = None

    @property
    def p(self) -> float:
        """The order of a Minkowski metric."""
        return self.params.get("p", 2.0)

    @property
    def precomputed(self) -> bool:
        """Whether the input holds distances rather than features."""
        return self.name == "precomputed"

    @property
    def needs_whole(self) -> bool:
        """Whether a block of rows means nothing without the rest."""
        return self.name in ("precomputed", "seuclidean", "mahalanobis")

    @property
    def angular(self) -> bool:
        """Whether it is half the squared distance between rows of unit length."""
        return self.name in ("cosine", "correlation")


def parse_metric(metric: Any, params: dict[str, Any] | None = None, p: Any = None) -> Metric:
    """Check a metric and its parameters. `p` is the default order for "minkowski"."""
    if not isinstance(params, dict | None):
        raise TypeError(f"metric_params must be a dict or None, not {params!r}.")
    params = dict(params or {})
    if callable(metric):
        return Metric(metric, params)
    name = _ALIASES.get(metric, metric) if isinstance(metric, str) else None
    if name not in _PARAMETERS:
        known = ", ".join(sorted({*_PARAMETERS, *_ALIASES}))
        raise ValueError(f"Unknown metric {metric!r}. Pass a callable or one of: {known}.")
    if name == "euclidean" and metric != "minkowski" and params.pop("squared", False):
        name = "sqeuclidean"
    if unknown := sorted(set(params) - set(_PARAMETERS[name])):
        takes = ", ".join(_PARAMETERS[name]) or "none"
        raise TypeError(f"Metric {metric!r} has no parameter {unknown[0]!r}; it takes: {takes}.")
    params = {key: value for key, value in params.items() if value is not None}
    if name == "minkowski":
        order = params.pop("p", 2 if p is None else p)
        order = check_real("p", order, above=True, finite=False)
        name = _ORDERS.get(order, name)
        params |= {"p": order} if name == "minkowski" else {}
    return Metric(name, params, None if "w" in params else _NORMS.get(name))


def check_columns(X: Matrix, Y: Matrix, names: tuple[str, str]) -> None:
    """Refuse two sets of rows that cannot be compared."""
    if X.shape[1] != Y.shape[1]:
        raise ValueError(
            f"Incompatible dimensions: {names[0]} has {X.shape[1]} columns, but {names[1]} has "
            f"{Y.shape[1]}."
        )


def densify(X: Matrix) -> np.ndarray:
    """Return `X` as a dense array."""
    if not sp.issparse(X):
        return X
    size = X.shape[0] * X.shape[1] * X.dtype.itemsize
    memory.require(size, "This metric takes dense rows, and making them", "Use another metric.")
    return X.toarray()


def stays_sparse(X: Matrix, metric: Metric) -> bool:
    """Tell whether working on the stored entries alone is both possible and faster."""
    if not sp.issparse(X) or metric.norm is None or metric.name == "correlation":
        return False
    return X.shape[1] > 16 and X.nnz < 0.06 * X.shape[0] * X.shape[1]


def in_form(X: Matrix, sparse: bool) -> Matrix:
    """Return `X` as float64 CSR, or dense."""
    return sp.csr_array(X, dtype=np.float64) if sparse else densify(X)


def unit_rows(X: Matrix, dtype: Any, workers: Workers, *, centred: bool = False) -> Matrix:
    """Scale rows to unit length. Zero rows get a unit in one more column, which others lack.

    So a zero row is at right angles to every other row, and equal to its copies.
    """
    n, d = X.shape
    if sp.issparse(X):
        counts, rows = np.diff(X.indptr), X.astype(np.float64)
        largest = abs(rows).max(axis=1).toarray().ravel()
        rows.data /= np.repeat(np.where(largest > 0, largest, 1), counts)
        lengths = np.sqrt(rows.multiply(rows).sum(axis=1))
        rows.data /= np.repeat(np.where(largest > 0, lengths, 1), counts)
        return sp.hstack([rows, sp.csr_array((largest == 0)[:, None] * 1.0)], format="csr")
    out = np.empty((n, d + 1), dtype)

    def scale(start: int, stop: int) -> None:
        compiled.centring.unit_rows(X[start:stop], centred, out[start:stop])

    workers.split(scale, n, 5e-10 * d + 2e-8, "scaling rows")
    return out


def compared_rows(
    X: Matrix, name: str, metric: Metric, sparse: bool, dtype: Any, workers: Workers
) -> tuple[Matrix, float]:
    """Check `X`. Return the rows that the metric's norm compares, and their largest magnitude."""
    least, greatest = (
        (0.0, 0.0) if metric.name == "nan_euclidean" else check_finite(X, name, workers)
    )
    X = in_form(X, sparse)
    if metric.angular and metric.norm is not None:
        return unit_rows(X, dtype, workers, centred=metric.name == "correlation"), 1.0
    return X, max(-least, greatest)
