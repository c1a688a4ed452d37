"""The self-organising map, trained in batches (Kohonen, 1982 and 2013)."""

from functools import reduce
from operator import iadd
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from sklearn.utils import check_random_state

from fastdr.kernels.metrics import densify, parse_metric
from fastdr.kernels.neighbors.blocks import Tables
from fastdr.kernels.neighbors.norm_search import search_in
from fastdr.linalg.principal import principal_axes
from fastdr.runtime import memory
from fastdr.runtime.arrays import Matrix, as_matrix, check_finite, refuse_entry
from fastdr.runtime.blas import serial_blas
from fastdr.runtime.checks import check_choice, check_int, check_real
from fastdr.runtime.estimator import Estimator, fits
from fastdr.runtime.threads import Workers


def _best_units(prototypes: np.ndarray, X: Matrix, count: int, workers: Workers) -> Tables:
    search = search_in(prototypes, parse_metric("euclidean"), workers)
    count = min(count, len(prototypes))
    step = max(1, 2**23 // X.shape[1]) if sp.issparse(X) else X.shape[0]
    parts = [search.nearest(X[at : at + step], count, workers) for at in range(0, X.shape[0], step)]
    return np.vstack([part[0] for part in parts]), np.vstack([part[1] for part in parts])


def _unit_sums(X: Matrix, units: np.ndarray, count: int, workers: Workers) -> np.ndarray:
    def add(start: int, stop: int) -> np.ndarray:
        parts = np.ones(stop - start), units[start:stop], np.arange(stop - start + 1)
        return densify(sp.csc_array(parts, (count, stop - start)) @ X[start:stop])

    return reduce(iadd, workers.split(add, len(units), 5e-10 * X.shape[1], "", 4 * count))


class SelfOrganizingMap(Estimator, public=True):
    """Lay a grid of prototypes through the data, so that neighbours on the grid are alike.

    Parameters
    ----------
    grid_shape : tuple of int, default=(10, 10)
        The units along each of the grid's axes.
    n_epochs : int, default=20
        The passes over the data. In each, a prototype becomes the mean of the rows, weighted by a
        Gaussian of their best unit's distance from it on the grid.
    sigma : float, optional
        That Gaussian's first width, in units. By default a sixth of the longest side, or half of
        it from a random start.
    final_sigma : float, default=0.7
        Its last. Smaller values fit the rows more closely, and keep the grid less smooth.
    init : {"pca", "random"}, default="pca"
        Whether to start on the principal plane, or from random rows.
    random_state : int or RandomState, optional
        Seeds the random start.
    n_jobs : int, optional
        The number of threads. By default, all usable cores.
    verbose : bool, optional
        Whether to show progress. By default it shows on a terminal or notebook after two seconds.

    Attributes
    ----------
    prototypes_ : ndarray of shape (n_units, n_features)
        One for each unit, numbered row by row.
    labels_ : ndarray of shape (n_samples,)
        Each training row's best unit.
    quantization_error_, topographic_error_ : float
        Those methods' results on the training rows.
    u_matrix_ : ndarray of shape `grid_shape`
        Each prototype's mean distance from those next to it along the grid's axes.
    n_features_in_ : int
        The number of columns seen in `fit`.
    feature_names_in_ : ndarray of str
        Their names, if X had any.

    Examples
    --------
    >>> from fastdr import SelfOrganizingMap
    >>> SelfOrganizingMap((1, 3)).fit_transform([[0.0], [5.0], [10.0]])
    array([[0., 0.],
           [0., 1.],
           [0., 2.]])
    """

    def __init__(
        self,
        grid_shape: tuple[int, ...] = (10, 10),
        *,
        n_epochs: int = 20,
        sigma: float | None = None,
        final_sigma: float = 0.7,
        init: str = "pca",
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: bool | None = None,
    ) -> None:
        self.grid_shape = grid_shape
        self.n_epochs = n_epochs
        self.sigma = sigma
        self.final_sigma = final_sigma
        self.init = init
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    @fits
    def fit(self, X: Any, y: Any = None) -> Self:
        """Train the map.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The rows.
        y : None
            Ignored.

        Returns
        -------
        self
        """
        widths = self._check_settings()
        X, workers = self._read(X, first=True, finite=True), self._workers()
        count, shape = int(np.prod(self._shape, dtype=object)), self._shape
        memory.require(
            64 * count * X.shape[1] + 16 * max(shape) ** 2,
            f"A map of {count:,} units",
            "Use a smaller grid_shape.",
        )
        prototypes = self._start(X, count, workers)
        for width in workers.steps(widths, "training"):
            units = _best_units(prototypes, X, 1, workers)[1][:, 0]
            totals = np.column_stack(
                [_unit_sums(X, units, count, workers), np.bincount(units, minlength=count)]
            )
            with serial_blas():
                for axis, side in enumerate(shape):  # the Gaussian is a product over the axes
                    bell = np.exp(-0.5 * (np.subtract.outer(*[np.arange(side)] * 2) / width) ** 2)
                    totals = (bell * (bell > 1e-30)) @ totals.reshape(
                        int(np.prod(shape[:axis])), side, -1
                    )
            totals = totals.reshape(count, -1)
            np.divide(totals[:, :-1], totals[:, -1:], out=prototypes, where=totals[:, -1:] > 0)

        self.prototypes_, self._n_features_out = prototypes.astype(X.dtype), len(shape)
        distances, units = _best_units(self.prototypes_, X, 2, workers)
        self.labels_, self.quantization_error_ = units[:, 0], float(distances[:, 0].mean())
        self.topographic_error_ = self._torn_share(units)
        self.u_matrix_ = _u_matrix(prototypes, shape).astype(X.dtype)
        return self

    def _check_settings(self) -> list[float]:
        check_choice("init", self.init, ("pca", "random"))
        if not isinstance(self.grid_shape, tuple | list) or not self.grid_shape:
            raise TypeError(f"grid_shape must be a tuple of integers, not {self.grid_shape!r}.")
        self._shape = tuple(check_int("grid_shape", side) for side in self.grid_shape)
        last = check_real("final_sigma", self.final_sigma, above=True)
        first = max(max(self._shape) / (6 if self.init == "pca" else 2), last)
        first = first if self.sigma is None else check_real("sigma", self.sigma, above=True)
        return np.geomspace(last, first, check_int("n_epochs", self.n_epochs))[::-1].tolist()

    def _start(self, X: Matrix, count: int, workers: Workers) -> np.ndarray:
        n = X.shape[0]
        if self.init == "random":
            rows = check_random_state(self.random_state).choice(n, count, replace=count > n)
            return densify(X[rows]).astype(np.float64)
        # The longest side goes along the first axis, and each spans two deviations either way.
        found, _ = principal_axes(X, min(len(self._shape), *X.shape), workers)
        sides = np.argsort(np.negative(self._shape), kind="stable")[: len(found.axes)]
        middle = (np.array(self._shape) - 1) / 2
        spots = ((self._positions(np.arange(count)) - middle) / np.maximum(middle, 0.5))[:, sides]
        return found.mean + 2 * spots * (np.sqrt(found.values / n) * found.unit) @ found.axes

    def _positions(self, units: np.ndarray) -> np.ndarray:
        return np.stack(np.unravel_index(units, self._shape), axis=-1)

    def _torn_share(self, units: np.ndarray) -> float:
        positions = self._positions(units)
        return float(np.mean(np.abs(positions[:, 0] - positions[:, -1]).max(axis=1) > 1))

    def _search(self, X: Any, count: int) -> tuple[np.ndarray, np.ndarray, np.dtype]:
        X, workers = self._read(X, first=False), self._workers()
        check_finite(X, "X", workers)
        return *_best_units(self.prototypes_, X, count, workers), X.dtype

    def predict(self, X: Any) -> np.ndarray:
        """Return the number of each row's best unit, whose prototype is nearest."""
        return self._search(X, 1)[1][:, 0]

    def transform(self, X: Any) -> np.ndarray:
        """Return the grid position of each row's best unit, one column for each axis."""
        _, units, dtype = self._search(X, 1)
        return self._positions(units[:, 0]).astype(dtype)

    def inverse_transform(self, X: Any) -> np.ndarray:
        """Return the prototypes at some grid positions, which are rounded to the nearest unit."""
        self._check_fitted()
        spots = np.rint(as_matrix(X, sparse=False))
        if spots.shape[1] != len(self._shape):
            raise ValueError(f"X must have {len(self._shape)} columns, not {spots.shape[1]}.")
        if (outside := (spots < 0) | (spots >= self._shape)).any():
            refuse_entry(
                spots, "X", lambda _: outside.ravel(), f"The grid's shape is {self._shape}."
            )
        return self.prototypes_[np.ravel_multi_index(tuple(spots.T.astype(np.intp)), self._shape)]

    def quantization_error(self, X: Any) -> float:
        """Return the rows' mean distance from their nearest prototypes."""
        return float(self._search(X, 1)[0].mean())

    def topographic_error(self, X: Any) -> float:
        """Return the share of rows whose two best units do not touch, even at a corner."""
        return self._torn_share(self._search(X, 2)[1])


def _u_matrix(prototypes: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    grid, totals, counts = prototypes.reshape(*shape, -1), np.zeros(shape), np.zeros(shape)
    for axis in range(len(shape)):
        steps = np.hypot.reduce(np.diff(grid, axis=axis), axis=-1, initial=0)
        for side in (slice(1, None), slice(-1)):
            where = (slice(None),) * axis + (side,)
            totals[where] += steps
            counts[where] += 1
    return totals / np.maximum(counts, 1)
