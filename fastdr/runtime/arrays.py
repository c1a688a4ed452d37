"""Turn users' arrays into what the kernels take, or say what is wrong with them."""

from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np
import scipy.sparse as sp

from fastdr.runtime import compiled
from fastdr.runtime.cluster import is_dask
from fastdr.runtime.memory import require
from fastdr.runtime.sparse import as_csr
from fastdr.runtime.threads import Workers

Matrix = Any  # a C-contiguous ndarray or a CSR array, of float32 or float64
_FLOATS = np.dtype(np.float64), np.dtype(np.float32)


def float_type(*arrays: Any) -> type[np.floating]:
    """Return float32 if every array is of that type, and float64 otherwise."""
    return np.float32 if {array.dtype.char for array in arrays} == {"f"} else np.float64


def _by_rows(array: np.ndarray) -> np.ndarray:
    # Frames are stored by columns, and NumPy turns them several times more slowly.
    flags = array.flags
    if array.ndim != 2 or flags.c_contiguous or not (flags.f_contiguous and flags.aligned):
        return np.require(array, requirements=["C", "A"])
    compiled.pairwise.transpose(array.T, rows := np.empty(array.shape, array.dtype))
    return rows


def as_real(X: Any, name: str) -> np.ndarray:
    """Return `X` as a C-contiguous float array of any shape, copying only if that is needed."""
    if type(X) is np.ndarray and X.dtype in _FLOATS and X.flags.c_contiguous and X.flags.aligned:
        return X
    if is_dask(X):
        size = (X.copy().compute_chunk_sizes() if np.isnan(X.size) else X).size * (
            8 + 2 * X.itemsize
        )
        require(
            size,
            f"This method gathers {name} in one process, which",
            "Fit on a sample of the rows.",
        )
    try:
        array = np.asarray(X)
        if array.dtype.kind not in "biufOUSc":
            raise TypeError(f"its dtype is {array.dtype}")
        if array.dtype.kind == "c":
            raise ValueError("Complex data not supported")
        if array.dtype.kind == "O" and hasattr(X, "isna"):  # pandas' NA is no float
            array = np.where(np.asarray(X.isna()), np.nan, array)
        with np.errstate(over="ignore"):
            array = _by_rows(array.astype(float_type(array), copy=False))
    except (TypeError, ValueError, OverflowError) as error:
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(f"{name} must be a rectangular array of real numbers: {error}.") from None
    return np.where(X.mask, np.nan, array) if np.ma.is_masked(X) else array


def as_matrix(
    X: Any, name: str = "X", *, sparse: bool = True, finite: bool = True, least_rows: int = 1
) -> Matrix:
    """Return `X` as a non-empty float matrix. Sparse input becomes CSR, without repeats.

    The result may share memory with `X` and must not be changed. A caller that passes
    `finite=False` deals with NaN and infinity itself.
    """
    stored = type(X) is not np.ndarray and sp.issparse(X)
    if stored and not sparse:
        raise TypeError(f"{name} is sparse, but dense data is required; use {name}.toarray().")
    array = X if stored else as_real(X, name)
    if array.ndim != 2:
        raise ValueError(
            f"Expected a 2D array for {name}, got shape {array.shape}. Reshape your data to one "
            "row a sample: reshape(-1, 1) for one feature, reshape(1, -1) for one sample."
        )
    for what, size, least in ("sample", array.shape[0], least_rows), ("feature", array.shape[1], 1):
        if size < least:
            raise ValueError(
                f"{name} {'is too small' if size else 'is empty'}: it has {size} {what}(s) "
                f"(shape={array.shape}) while a minimum of {least} is required."
            )
    if stored:
        array = as_csr(array, name, canonical=True)
        array.data = as_real(array.data, name)
    if finite:
        check_finite(array, name)
    return array


def values_of(X: Matrix) -> np.ndarray:
    """Return the stored values of a matrix as a flat view."""
    return X.reshape(-1) if isinstance(X, np.ndarray) else X.data


def refuse_entry(
    X: Matrix, name: str, is_bad: Callable[[np.ndarray], np.ndarray], remedy: str
) -> NoReturn:
    """Raise ValueError, naming the first entry that `is_bad`."""
    values = values_of(X)
    at = int(np.argmax(is_bad(values)))
    if sp.issparse(X):
        row, column = int(np.searchsorted(X.indptr, at, side="right")) - 1, X.indices[at]
    else:
        row, column = divmod(at, X.shape[1])
    what = "NaN" if np.isnan(values[at]) else str(values[at]).replace("inf", "infinity")
    raise ValueError(f"{name} contains {what} at row {row}, column {column}. {remedy}")


def check_finite(X: Matrix, name: str, workers: Workers | None = None) -> tuple[float, float]:
    """Refuse NaN and infinity. Return the least and the greatest of zero and the values."""
    values = values_of(X)
    extremes = compiled.checks.extremes
    if workers is None or len(values) < 1 << 21:
        least, greatest = extremes(values)
    else:
        parts = workers.split(lambda a, b: extremes(values[a:b]), len(values), 3e-10, "checking")
        least, greatest = float(np.min(parts)), float(np.max(parts))
    if least != least:
        refuse_entry(X, name, lambda v: ~np.isfinite(v), "Remove or fill in such values.")
    return least, greatest


def check_square(X: Matrix, name: str) -> None:
    """Refuse a matrix that is not square."""
    if X.shape[0] != X.shape[1]:
        raise ValueError(f"{name} must be square, but its shape is {X.shape}.")


def check_distances(X: Matrix, name: str, workers: Workers | None = None) -> float:
    """Refuse distances that are not finite, or negative beyond rounding; return the greatest."""
    least, greatest = check_finite(X, name, workers)
    margin = -100 * float(np.finfo(X.dtype).eps) * greatest
    if least < margin:
        remedy = "Negative values in data are not allowed for distances."
        refuse_entry(X, name, lambda values: values < margin, remedy)
    return greatest


def check_symmetric(X: np.ndarray, name: str, magnitude: float, workers: Workers) -> float:
    """Refuse a matrix of some magnitude that is not about symmetric. Return the largest gap."""
    check_square(X, name)
    margin = magnitude * (1e-5 if X.dtype == np.float32 else 1e-7)

    def measure(start: int, stop: int) -> tuple[float, int, int]:
        return compiled.checks.asymmetry(X, start, stop), start, stop

    parts = workers.split(measure, len(X), 5e-10 * len(X), "checking", multiple=64, most=256)
    for start, stop in (span for gap, *span in parts if gap > margin):
        gaps = np.abs(X[start:stop] - X[:, start:stop].T)
        i, j = divmod(start * len(X) + int(np.argmax(gaps > margin / 2)), len(X))
        raise ValueError(
            f"{name} must be symmetric, but {name}[{i}, {j}] is {X[i, j]} and {name}[{j}, {i}] is "
            f"{X[j, i]}. If both are meant, pass ({name} + {name}.T) / 2."
        )
    return max(parts)[0]


def output_array(out: Any, shape: tuple[int, ...], *inputs: Any) -> np.ndarray:
    """Check the user's `out` and return it as a plain ndarray."""
    if not isinstance(out, np.ndarray) or out.dtype not in (np.float32, np.float64):
        raise TypeError("out must be a NumPy array of float32 or float64, in native byte order.")
    if out.shape != shape:
        raise ValueError(f"out must have shape {shape}, not {out.shape}.")
    if not (out.flags.c_contiguous and out.flags.writeable and out.flags.aligned):
        raise ValueError("out must be writable, aligned and C-contiguous.")
    for source in inputs:
        values = getattr(source, "data", None) if sp.issparse(source) else source
        if hasattr(values, "__array__") and np.may_share_memory(out, np.asarray(values)):
            raise ValueError("out overlaps the input in memory; pass a separate array.")
    return np.asarray(out)


def as_weights(sample_weight: Any, n: int, all_zero: bool = False) -> np.ndarray | None:
    """Return float64 weights for n rows, or None if there are none."""
    if sample_weight is None:
        return None
    weights = as_real(sample_weight, "sample_weight").astype(np.float64, copy=False)
    weights = np.full(n, weights) if weights.ndim == 0 else weights
    if weights.shape != (n,):
        raise ValueError(f"sample_weight must have shape ({n},), not {weights.shape}.")
    if not (sound := (weights >= 0) & (weights < 1e100)).all():
        row = sound.argmin()
        raise ValueError(
            f"sample_weight is {weights[row]} at row {row}; it must be from 0 to 1e100."
        )
    if not (all_zero or weights.any()):
        raise ValueError("Every sample_weight is zero; at least one must be a non-zero number.")
    return weights


def power_of_two(magnitude: float, dtype: Any = np.float64) -> float:
    """Return a normal power of two near `magnitude`. Dividing by it changes no digit."""
    return 2.0 ** max(int(np.frexp(magnitude)[1]) - 1, np.finfo(dtype).minexp)


def rounded(values: np.ndarray, dtype: Any) -> np.ndarray:
    """Return results in the input's float type, unless they would overflow it."""
    with np.errstate(over="ignore"):
        result = np.ascontiguousarray(values, dtype)
    if not compiled.checks.extremes(result.reshape(-1))[0] <= 0:
        raise ValueError(f"The result overflows {result.dtype}. Rescale the data.")
    return result


def with_zero_rows(values: np.ndarray, count: int) -> np.ndarray:
    """Return a copy, continued with zeros to `count` rows."""
    return np.concatenate([values, np.zeros((count - len(values), *values.shape[1:]))])


def squares_in(lengths: np.ndarray, dtype: Any) -> np.ndarray:
    """Return squares in the input's float type, or in float64 if float32 cannot hold them."""
    largest = lengths.max(initial=0)
    with np.errstate(over="ignore"):
        return np.square(lengths).astype(dtype if not largest or 1e-15 < largest < 1e18 else float)
