"""The scatter matrix of some rows as an operator, for a few axes or for sparse data."""

import math
from functools import cached_property, reduce

import numpy as np
import scipy.sparse as sp

from fastdr.linalg.centred import as_columns, column_summary, shifted
from fastdr.linalg.dense import top_of_dense
from fastdr.linalg.lanczos import EPS, Operator, Ritz, block_widths, step_seconds
from fastdr.runtime import compiled, memory
from fastdr.runtime.arrays import Matrix, check_finite, power_of_two, values_of
from fastdr.runtime.blas import serial_blas
from fastdr.runtime.sparse import csr_parts
from fastdr.runtime.threads import Workers

_SAMPLE = 160


def pass_seconds(X: Matrix, k: int) -> float:
    """Estimate one step of the iteration for k axes, on one core."""
    (n, d), width = X.shape, block_widths(k)[0]
    product = X.nnz * 2e-10 * width if sp.issparse(X) else n * d * (2e-10 + 4e-11 * width)
    return product + 8e-5 + step_seconds(min(n, d) if sp.issparse(X) else d, k, width)


class ScatterOperator:
    """Products with the weighted scatter of X over unit**2, in one pass over X each."""

    def __init__(self, X: Matrix, weights: np.ndarray | None, workers: Workers) -> None:
        self.X, self.weights, self.workers = X, weights, workers
        self.by_rows = False

    @cached_property
    def _sample(self) -> tuple[np.ndarray, np.ndarray]:
        # The spectrum of a few rows, and its axes: so few as to cost little beside any route.
        n, d = self.X.shape
        count = min(n, _SAMPLE, max(24, min(n // 6, 2**22 // d)))
        rows = self.X[np.sort(np.random.default_rng(0).choice(n, count, replace=False))]
        if not np.isfinite(values_of(rows)).all():
            check_finite(self.X, "X")
        rows = shifted(rows, np.zeros(d), power_of_two(float(abs(rows).max()) or 1.0))
        rows -= rows.mean(axis=0)
        with serial_blas():
            values, vectors, _ = top_of_dense(rows @ rows.T, min(count, 80))
            return values, vectors[:16] @ rows

    def predicted_passes(self, k: int) -> float:
        """Predict the passes for k axes from the gaps in a sample's spectrum, which run small."""
        values, width = self._sample[0], block_widths(k)[0]
        if k + width >= len(values) or values[k + width] <= 1e-12 * values[0]:
            return 12 + 2 * k / width
        gap = 2 * values[k - 1] / values[k + width] - 1
        return k / width + 20 / max(math.acosh(max(gap, 1)), 0.1)

    def prepare(self) -> Operator:
        """Summarise the `columns`, and return the operator."""
        X, weights, (n, d) = self.X, self.weights, self.X.shape
        self.columns = column_summary(X, weights, self.workers)
        if not sp.issparse(X):
            return Operator(self._dense_product, d, guess=self._guess, seconds=5e-10 * n * d)
        self.mass, self.by_rows = np.ones(n) if weights is None else weights, n < d
        self.parts = csr_parts(self.columns.rows.tocsc() if self.by_rows else self.columns.rows)
        product, size = (self._gram_product, n) if self.by_rows else (self._scatter_product, d)
        return Operator(product, size, seconds=1.6e-9 * X.nnz)

    def axes(self, found: Ritz) -> tuple[np.ndarray, np.ndarray]:
        """Return the scatter's eigenvalues and vectors, given those of the operator."""
        if not self.by_rows:
            return np.maximum(found.values, 0), found.vectors
        real = found.values > 16 * EPS * found.values[0]
        mixes = self._balanced(found.vectors[real]) / np.sqrt(found.values[real, None])
        return found.values[real], np.ascontiguousarray(mixes @ self.columns.rows)

    def _guess(self, count: int) -> np.ndarray | None:
        return self._sample[1][:count] if count <= len(self._sample[1]) else None

    def _dense_product(self, block: np.ndarray) -> np.ndarray:
        (n, d), weights = self.X.shape, self.weights
        vectors = memory.aligned_empty((len(block), -(-d // 16) * 16))
        vectors[:, :d], vectors[:, d:] = block, 0

        def multiply(start: int, stop: int) -> np.ndarray:
            out = memory.aligned_empty(vectors.shape)
            some = weights if weights is None else weights[start:stop]
            out[:] = 0
            compiled.products.scatter_product(
                self.X[start:stop], self.columns.mean, 1 / self.columns.unit, some, vectors, out
            )
            return out

        seconds = d * (2e-10 + 4e-11 * len(block))
        return np.sum(self.workers.split(multiply, n, seconds, "principal axes", 96), axis=0)[:, :d]

    def _balanced(self, block: np.ndarray) -> np.ndarray:
        # Mixes of the centred, weighted rows as mixes of the stored ones.
        block = block * np.sqrt(self.mass)
        return block - block.sum(axis=1, keepdims=True) * (self.mass / self.mass.sum())

    def _gram_product(self, block: np.ndarray) -> np.ndarray:
        # Wide sparse rows have the same spectrum in their Gram matrix, whose vectors are shorter.
        image = self._twice(self._balanced(block), np.zeros(len(block)), np.ones(self.X.shape[1]))
        return (image - (image @ self.mass / self.mass.sum())[:, None]) * np.sqrt(self.mass)

    def _scatter_product(self, block: np.ndarray) -> np.ndarray:
        # The weighted scores sum to zero, so the second product needs no centring.
        return self._twice(block, block @ self.columns.shift, self.mass)

    def _twice(self, block: np.ndarray, offset: np.ndarray, weights: np.ndarray) -> np.ndarray:
        (start, head, weight), vectors, n = self.parts, as_columns(block), len(weights)
        seconds = 2e-10 * len(head) * len(block)
        step = -(-n // self.workers.threads) if seconds > 1e-3 else n

        def multiply(at: int) -> np.ndarray:
            out = memory.aligned_empty(vectors.shape)
            rows = (start[at : at + step + 1], head, weight)
            out[:] = 0
            compiled.products.sparse_scores(rows, vectors, offset, weights[at:], out)
            return out

        return reduce(
            np.add, self.workers.each(multiply, range(0, n, step), seconds, "principal axes")
        ).T
