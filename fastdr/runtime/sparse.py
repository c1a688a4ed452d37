"""Check sparse matrices before compiled code, SciPy's included, trusts their indices."""

from typing import Any

import numpy as np
import scipy.sparse as sp

MOST_ROWS = 2**31 - 128  # rows and columns are numbered in 32 bits, with room for padding


def _out_of_range(indices: np.ndarray, size: int) -> bool:
    if indices.ndim != 1 or indices.dtype.kind not in "iu":
        return True
    return len(indices) > 0 and (indices.min() < 0 or indices.max() >= size)


def _fault(X: Any) -> str | None:
    if X.format == "coo":
        if any(len(indices) != len(X.data) for indices in X.coords):
            return "its coordinates and data differ in length"
        if any(map(_out_of_range, X.coords, X.shape)):
            return "a coordinate is out of range"
    elif X.format == "lil":
        if list(map(len, X.rows)) != list(map(len, X.data)) or len(X.rows) != X.shape[0]:
            return "its rows and data differ in length"
    elif X.format in ("csr", "csc", "bsr"):
        block = X.blocksize if X.format == "bsr" else (1, 1)
        major, minor = np.floor_divide(X.shape, block)[:: -1 if X.format == "csc" else 1]
        if X.indptr.shape != (major + 1,) or X.indptr[0] != 0:
            return f"indptr must hold {major + 1} offsets and start at 0"
        if _out_of_range(X.indptr, len(X.data) + 1) or len(X.indices) != len(X.data):
            return "indptr, indices and data do not agree in length"
        if (X.indptr[1:] < X.indptr[:-1]).any():
            return "indptr decreases"
        if _out_of_range(X.indices[: X.indptr[-1]], minor):
            return "an index is out of range"
    return None


def as_csr(X: Any, name: str, *, canonical: bool) -> Any:
    """Return a new CSR array that may share `X`'s buffers, with its stored zeros.

    With `canonical`, rows are sorted and repeated entries summed.
    """
    if max(X.shape) > MOST_ROWS:
        raise ValueError(f"{name} has shape {X.shape}; the limit is {MOST_ROWS:,} on each side.")
    fault = _fault(X)
    if not fault and X.format not in ("csr", "csc"):
        X = X.tocsr()
        fault = _fault(X)
    if fault:
        raise ValueError(f"{name} is a malformed sparse matrix: {fault}.")
    X = X.tocsr()
    parts = (X.data[: X.indptr[-1]], X.indices[: X.indptr[-1]], X.indptr)
    # Built anew, since the flags that X has cached may be stale.
    result = sp.csr_array(tuple(map(np.ascontiguousarray, parts)), shape=X.shape)
    if canonical and not result.has_canonical_format:
        result = result.copy()
        result.sum_duplicates()
    return result


def csr_parts(X: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return indptr, indices and data in the types that the kernels take."""
    return (
        X.indptr.astype(np.int64, copy=False),
        X.indices.astype(np.int32, copy=False),
        X.data.astype(np.float64, copy=False),
    )
