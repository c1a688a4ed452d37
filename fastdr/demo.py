"""Embed a Swiss roll and handwritten digits, beside scikit-learn: `python -m fastdr.demo`."""

import time
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from sklearn import datasets, manifold

import fastdr


def _timed(model: Any, X: np.ndarray) -> tuple[np.ndarray, float]:
    model.fit(X[:: len(X) // 200])  # so that neither library is timed while it loads
    started = time.perf_counter()
    return model.fit_transform(X), time.perf_counter() - started


def main(picture: str = "demo.png", rows: int = 5000) -> None:
    """Print both libraries' times and how far their answers differ, and save a picture."""
    digits, labels = datasets.load_digits(return_X_y=True)
    # Integer pixels tie, and scikit-learn breaks ties arbitrarily; a little noise removes them.
    digits = digits + np.random.default_rng(0).normal(scale=1e-3, size=digits.shape)
    inputs = {
        "Swiss roll": (*datasets.make_swiss_roll(rows, noise=0.05, random_state=0), "Spectral"),
        "digits": (digits, labels, "tab10"),
    }
    figure = Figure(figsize=(10, 4), layout="constrained")
    print(f"{'Isomap':<22}{'fastdr':>10}{'scikit-learn':>15}{'ratio':>8}{'difference':>12}")
    for axes, (name, (X, colours, palette)) in zip(
        figure.subplots(1, 2), inputs.items(), strict=True
    ):
        ours, seconds = _timed(fastdr.Isomap(n_neighbors=10), X)
        theirs, slower = _timed(manifold.Isomap(n_neighbors=10, n_jobs=-1), X)
        signs = np.sign((ours * theirs).sum(axis=0))
        difference = np.abs(ours * signs - theirs).max() / theirs.std()
        title = f"{name}, {len(X):,} rows"
        times = f"{seconds:>8.3f} s{slower:>13.3f} s{slower / seconds:>7.0f}x"
        print(f"{title:<22}{times}{difference:>12.0e}")
        axes.scatter(*ours.T, c=colours, cmap=palette, s=5, linewidths=0)
        axes.set(title=title, xticks=[], yticks=[])
    figure.savefig(picture, dpi=100)
    print(f"The difference is the largest in any coordinate, over their spread. Saved {picture}.")


if __name__ == "__main__":
    main()
