"""Hypothesis strategies for tables as users might pass them, sound or not."""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from hypothesis import strategies as st


def _with(X, where, value):
    X[where] = value
    return X


CONTENTS = {
    "generic": lambda X, rng: X,
    "few values": lambda X, rng: np.round(X),
    "repeated rows": lambda X, rng: X[rng.integers(0, max(len(X) // 3, 1), len(X))],
    "equal rows": lambda X, rng: X[:1].repeat(len(X), axis=0),
    "zero": lambda X, rng: X * 0,
    "constant column": lambda X, rng: _with(X, np.s_[:, :1], 3),
    "constant rows": lambda X, rng: _with(X, np.s_[::2], 1),
    "rank one": lambda X, rng: np.outer(rng.normal(size=len(X)), rng.normal(size=X.shape[1])),
    "mostly zero": lambda X, rng: X * (rng.random(X.shape) < 0.05),
    "outlier": lambda X, rng: _with(X / 1e9, np.s_[-1:], 1),
    "two clusters": lambda X, rng: X / 1e4 + (np.arange(len(X)) % 2)[:, None],
    "mixed units": lambda X, rng: X * 10.0 ** rng.integers(-12, 1, X.shape[1]),
    "NaN": lambda X, rng: _with(X, np.s_[-1:, -1:], np.nan),
    "infinity": lambda X, rng: _with(X, np.s_[:1, :1], -np.inf),
}


def _unaligned(X):
    return np.frombuffer(b" " + X.tobytes(), X.dtype, offset=1).reshape(X.shape)


DENSE_FORMS = {
    "plain": lambda X: X,
    "Fortran": np.asfortranarray,
    "strided": lambda X: X.repeat(2, axis=1)[:, ::2],
    "reversed": lambda X: X[::-1, ::-1].copy()[::-1, ::-1],
    "swapped bytes": lambda X: X.astype(X.dtype.newbyteorder()),
    "unaligned": _unaligned,
}


def _unsorted(X):
    X = sp.csr_array(X[:, ::-1])
    return sp.csr_array((X.data, X.shape[1] - 1 - X.indices, X.indptr), X.shape)


def _long_indices(X):
    X = sp.csr_array(X)
    X.indices, X.indptr = X.indices.astype(np.int64), X.indptr.astype(np.int64)
    return X


SPARSE_FORMS = {
    "CSR": sp.csr_matrix,
    "CSC": sp.csc_array,
    "COO": sp.coo_array,
    "LIL": sp.lil_array,
    "unsorted": _unsorted,
    "64-bit": _long_indices,
}


class Table(NamedTuple):
    content: str
    form: str
    exponent: int  # of the power of two that scales it
    unscaled: np.ndarray
    plain: np.ndarray
    given: Any

    def __repr__(self):
        kind = f"{self.plain.dtype}{self.plain.shape}"
        return f"<{self.content}, {kind}, {self.form}, times 2**{self.exponent}>"


@st.composite
def tables(draw):
    n = draw(st.sampled_from([25, 40, 7, 12, 170, 0, 1, 2, 3, 4]))
    d = draw(st.sampled_from([3, 5, 2, 1, 20, 70, 130, 0]))
    content = draw(st.sampled_from(["generic"] * 4 + list(CONTENTS)))
    dtype = draw(st.sampled_from([np.float64, np.float64, np.float32]))
    limit = 498 if dtype == np.float64 else 80  # 2**498 is 1e150
    exponent = draw(st.sampled_from([0, 0, limit, -limit]) | st.integers(-limit, limit))
    form = draw(st.sampled_from([*DENSE_FORMS, *SPARSE_FORMS]))
    rng = np.random.default_rng(draw(st.integers(0, 999)))
    start = rng.laplace(size=(n, d)) * 0.8 ** np.arange(d).clip(max=9) + rng.normal(size=(n, 1))
    unscaled = CONTENTS[content](start, rng).astype(dtype)
    plain = np.ldexp(unscaled, exponent)
    given = (DENSE_FORMS | SPARSE_FORMS)[form](plain.copy())
    return Table(content, form, exponent, unscaled, plain, given)


@st.composite
def malformed(draw):
    """A square sparse matrix whose arrays were changed after SciPy checked them."""
    kind = draw(st.sampled_from([sp.csr_array, sp.csc_matrix, sp.coo_array, sp.bsr_array]))
    X = kind(1 - np.eye(8))
    names = ["row", "col"] if X.format == "coo" else ["indices", "indptr"]
    name = draw(st.sampled_from([*names, "data"]))
    if name == "data" or draw(st.booleans()):
        setattr(X, name, getattr(X, name)[:-1])
    else:
        array = getattr(X, name)
        array[draw(st.integers(0, len(array) - 1))] = draw(st.sampled_from([-1, 99, 2**31 - 1]))
    return X
