"""Time fastdr beside its peers on the user's machine, on data that needs no download."""

import time
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from sklearn import datasets, decomposition, manifold

import fastdr

_REFERENCE_ROWS = 200


def _timed(model: Any, X: np.ndarray) -> tuple[np.ndarray, float]:
    with warnings.catch_warnings(action="ignore"):
        model.fit_transform(X[:30])  # so that no library is timed while it loads
    started = time.perf_counter()
    return model.fit_transform(X), time.perf_counter() - started


def _race(title: str, model: Any, peer: Any, name: str, X: np.ndarray) -> np.ndarray:
    (ours, seconds), (theirs, slower) = _timed(model, X), _timed(peer, X)
    difference = np.abs(ours * np.sign((ours * theirs).sum(axis=0)) - theirs).max() / theirs.std()
    times = f"{seconds:>8.4f} s  {name:<13}{slower:>8.3f} s{slower / seconds:>8.1f}x"
    print(f"{title:<24}{len(X):>7,}{times}{difference:>12.0e}", flush=True)
    return ours


def _heading() -> None:
    print(f"{'':<24}{'rows':>7}{'fastdr':>10}  {'against':<23}{'ratio':>9}{'difference':>12}")


def _roll(rows: int) -> tuple[np.ndarray, np.ndarray]:
    return datasets.make_swiss_roll(rows, noise=0.05, random_state=0)


def demonstrate(picture: Path, rows: int = 5000) -> None:
    """Run both libraries' Isomap. The difference is the largest, over the coordinates' spread."""
    digits, labels = datasets.load_digits(return_X_y=True)
    # Integer pixels tie, and scikit-learn breaks ties arbitrarily; a little noise removes them.
    digits = digits + np.random.default_rng(0).normal(scale=1e-3, size=digits.shape)
    inputs = {"Isomap, Swiss roll": _roll(rows), "Isomap, digits": (digits, labels)}
    figure = Figure(figsize=(10, 4), layout="constrained")
    _heading()
    for ax, (title, (X, colours)) in zip(figure.subplots(1, 2), inputs.items(), strict=True):
        peer = manifold.Isomap(n_neighbors=10, n_jobs=-1)
        points = _race(title, fastdr.Isomap(n_neighbors=10), peer, "scikit-learn", X)
        fastdr.plot.embedding(points, colours, ax=ax).set_title(title)
    figure.savefig(picture, dpi=90)


def time_methods(rows: int) -> None:
    """Run each method on a Swiss roll, and on one small enough for the reference."""
    methods: dict[str, tuple[Any, dict[str, Any]]] = {
        "Isomap": (manifold, {"n_neighbors": 10}),
        "LocallyLinearEmbedding": (manifold, {"n_neighbors": 12}),
        "KernelPCA": (decomposition, {"n_components": 2, "kernel": "rbf", "gamma": 0.01}),
        "ClassicalMDS": (manifold, {"metric": "cityblock"}),
        "PCA": (decomposition, {"n_components": 2}),
    }
    _heading()
    for name, (module, options) in methods.items():
        for source, library, size in (
            (module, "scikit-learn", rows),
            (fastdr.reference, "pure Python", _REFERENCE_ROWS),
        ):
            if hasattr(source, name):
                ours, peer = (getattr(home, name)(**options) for home in (fastdr, source))
                _race(name, ours, peer, library, _roll(size)[0])
