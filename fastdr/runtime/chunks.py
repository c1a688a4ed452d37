"""Rows that are only ever met a block at a time: large memmaps, and Dask arrays."""

import copy
from collections.abc import Callable, Iterator
from functools import partial, reduce
from typing import Any, Self, TypeVar

import numpy as np
import scipy.sparse as sp

from fastdr.runtime.arrays import as_matrix, float_type
from fastdr.runtime.cluster import as_task, is_dask
from fastdr.runtime.threads import Workers

Result = TypeVar("Result")
BLOCK_BYTES = 1 << 25  # of a memmap's block as float64; a memmap no larger is an ordinary array
_FAN_IN = 4


def is_chunked(X: Any) -> bool:
    """Tell whether X is a table that should not be converted whole."""
    if isinstance(X, np.memmap):
        return X.ndim == 2 and 8 * X.size > BLOCK_BYTES
    return is_dask(X) and X.ndim == 2 and X.size != 0


def _at_row(start: int, task: Callable[..., Result], *args: Any) -> Result:
    try:
        return task(*args)
    except ValueError as error:
        if not start:
            raise
        raise ValueError(f"Counting rows from row {start}, where a block starts: {error}") from None


def _on_block(task: Callable[..., Result], convert: Callable, block: Any, *columns: Any) -> Result:
    return task(convert(block), *columns)


class Chunked:
    """A matrix whose blocks of whole rows are converted to floats as they are needed."""

    def __init__(self, X: Any) -> None:
        if is_dask(X):
            X = X.copy().compute_chunk_sizes() if np.isnan(X.shape).any() else X
            X = X.rechunk({1: -1})
            edges = np.cumsum([0, *X.chunks[0]]).tolist()
        else:
            edges = [*range(0, len(X), max(1, BLOCK_BYTES // 8 // X.shape[1])), len(X)]
        self.source, self.shape, self.dtype = X, X.shape, np.dtype(float_type(X))
        self.spans = [slice(*edges[at : at + 2]) for at in range(len(edges) - 1)]
        self.convert: Callable[[Any], Any] = partial(as_matrix, finite=False)

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: Any) -> Any:
        return self.convert(self.source[rows])

    def __iter__(self) -> Iterator[tuple[slice, Any]]:
        return ((span, self[span]) for span in self.spans if span.stop > span.start)

    def mapped(self, function: Callable[[Any], Any], columns: int) -> Self:
        """Return the rows as a function of each block makes them."""
        other = copy.copy(self)
        other.convert = partial(_on_block, function, self.convert)
        other.shape = (len(self), columns)
        return other

    def reduce(
        self,
        task: Callable[..., Result],
        merge: Callable[[Result, Result], Result],
        workers: Workers,
        *columns: np.ndarray | None,
    ) -> Result:
        """Merge the results of `task(block, *its part of each column)`: for Dask, in a tree."""

        def arguments(span: slice, block: Any) -> tuple:
            parts = (None if column is None else column[span] for column in columns)
            return span.start, _on_block, task, self.convert, block, *parts

        if not is_dask(self.source):
            spans = workers.steps(self.spans, "reading blocks")
            return reduce(merge, (_at_row(*arguments(span, self.source[span])) for span in spans))
        from dask import delayed

        blocks = zip(self.spans, self.source.to_delayed().ravel(), strict=True)
        run = delayed(partial(as_task, _at_row))
        level = [run(*arguments(span, block)) for span, block in blocks if span.stop > span.start]
        combine = delayed(partial(as_task, reduce, merge))
        while len(level) > 1:
            level = [combine(level[at : at + _FAN_IN]) for at in range(0, len(level), _FAN_IN)]
        return level[0].compute()


def as_rows(X: Any, name: str = "X") -> Any:
    """Return a large memmap as `Chunked`, and anything else as a matrix with unchecked values."""
    return (
        Chunked(X)
        if isinstance(X, np.memmap) and is_chunked(X)
        else as_matrix(X, name, finite=False)
    )


def blocks_of(X: Any) -> Iterator[tuple[slice, Any]]:
    """Yield the blocks of `Chunked` rows, or all of a matrix as one."""
    return iter(X) if isinstance(X, Chunked) else iter([(slice(0, X.shape[0]), X)])


def _lazy_block(block: Any, function: Callable[[Any], Any], empty: Any) -> Any:
    return as_task(function, block) if block.shape[0] else empty


def map_rows(function: Callable[[Any], Any], X: Any, empty: Any) -> Any:
    """Apply a function of rows to a memmap block by block, or lazily to a Dask array.

    `empty` is its result for no rows.
    """
    if is_dask(X):
        from dask import delayed

        X = X.rechunk({1: -1})
        chunks, task = (X.chunks[0], empty.shape[1:]), partial(_lazy_block, empty=empty)
        return X.map_blocks(task, delayed(function), chunks=chunks, meta=empty, dtype=empty.dtype)
    spans = Chunked(X).spans
    results = (_at_row(span.start, function, np.asarray(X[span])) for span in spans)
    if sp.issparse(empty):
        return sp.vstack(list(results), format="csr")
    out = np.empty((len(X), empty.shape[1]), empty.dtype)
    for span, result in zip(spans, results, strict=True):
        out[span] = result
    return out
