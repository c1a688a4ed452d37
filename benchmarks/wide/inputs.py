"""Draw an input: its source, shape, float type and layout."""

import os
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from tests.support import dataset

REAL = [
    "bfi", "coil20", "eeglab_sample", "fashion_mnist", "foetal_ecg", "frey_faces", "isolet",
    "isomap_faces_32", "olivetti_faces", "pcmac", "prostate_ge", "stanford_bunny", "usps",
]  # fmt: skip
LEAST_ROWS, MOST_ENTRIES = 150, 4e7


def _sheet(rng, n, d):
    # A curved surface of two to four dimensions, with a little noise.
    spots = rng.random((n, min(d, rng.integers(2, 5))))
    waves = rng.normal(size=(spots.shape[1], d)) * 2
    return np.sin(spots @ waves + rng.random(d) * 6) + rng.normal(size=(n, d)) / 200


def _blobs(rng, n, d):
    centres = rng.normal(size=(rng.integers(3, 20), d)) * rng.choice([0.5, 2, 10])
    return centres[rng.integers(0, len(centres), n)] + rng.normal(size=(n, d))


def _factors(rng, n, d):
    rank = min(d, 60)
    scores = rng.laplace(size=(n, rank)) / (1 + np.arange(rank)) ** rng.uniform(0.3, 1)
    return scores @ rng.normal(size=(rank, d)) + rng.normal(size=(n, d)) / 3 + 20


def _counts(rng, n, d):
    rates = np.minimum(rng.permutation(2 / (1 + np.arange(d)) ** 0.8), 1)
    return rng.poisson(rates * rng.lognormal(0, 0.5, (n, 1)))


GENERATED = {
    "sheet": _sheet,
    "blobs": _blobs,
    "factors": _factors,
    "counts": _counts,
    "noise": lambda rng, n, d: rng.normal(size=(n, d)),
}


@cache
def _real(name):
    X = dataset(name)
    return X[~np.isnan(X).any(axis=1)]


class Input(NamedTuple):
    source: str
    layout: str
    X: Any
    queries: Any  # other rows from the same source
    y: np.ndarray  # a measurement that depends on a few columns
    classes: np.ndarray

    def __str__(self):
        return f"{self.source} {self.X.shape[0]}x{self.X.shape[1]} {self.X.dtype} {self.layout}"


def log_uniform(rng, low, high):
    return int(np.exp(rng.uniform(np.log(low), np.log(max(high, low) + 1))))


def draw(rng, cost, seconds, sparse):
    """Draw an input for which the peer's `cost(n, d)` is at most about `seconds`."""
    real = os.environ.get("FASTDR_DATA") and rng.random() < 0.5
    source = rng.choice(REAL if real else list(GENERATED))
    d = _real(source).shape[1] if real else log_uniform(rng, 2, 5000)
    most = int(min(len(_real(source)) * 0.8 if real else 10**6, MOST_ENTRIES / d))
    while most > LEAST_ROWS and cost(most, d) > seconds:
        most = int(most * 0.9)
    least = min(LEAST_ROWS, most) if real and most < LEAST_ROWS * 0.9 else LEAST_ROWS
    n = max(most, least) if seconds > 5 else log_uniform(rng, least, most)
    total = n + n // 4
    rows = rng.permutation(_real(source))[:total] if real else GENERATED[source](rng, total, d)
    rows = rows.astype(rng.choice(["f4", "f8"]))
    y = rows[:n] @ (rng.normal(size=d) * (rng.random(d) < 5 / d))
    y = y / (y.std() or 1) + rng.normal(size=n) / 2
    classes = np.argsort(np.argsort(y)) * log_uniform(rng, 2, 10) // n
    layout = rng.choice(["C", "F"], p=[0.7, 0.3])
    if sparse and np.count_nonzero(rows) < 0.1 * rows.size and rng.random() < 0.7:
        layout = "CSR"
    form = {"C": np.ascontiguousarray, "F": np.asfortranarray, "CSR": sp.csr_matrix}[layout]
    return Input(source, layout, form(rows[:n]), form(rows[n:]), y, classes)
