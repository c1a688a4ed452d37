"""Pictures of embeddings and fitted models. Needs matplotlib: the extra `plot`.

Each function draws on `ax`, or on a new figure, and returns the axes.
"""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from fastdr.kernels.pairwise.distances import pairwise_distances
from fastdr.runtime.arrays import as_matrix
from fastdr.runtime.checks import check_int

_MOST_MARKERS = 30_000  # more points are drawn as an image of their density
_PIXELS = 400
_MOST_CLASSES = 20
_MOST_NAMES = 40
_SHEPARD_ROWS = 1000


def _axes(ax: Axes | None, xlabel: str, ylabel: str) -> Axes:
    ax = plt.subplots(layout="constrained")[1] if ax is None else ax
    ax.set(xlabel=xlabel, ylabel=ylabel)
    return ax


def _cloud(ax: Axes, points: np.ndarray, colours: np.ndarray) -> None:
    n = len(points)
    if n <= _MOST_MARKERS:
        order = np.random.default_rng(0).permutation(n)  # so that no class is always on top
        size = float(np.clip(2e4 / n, 2, 25))
        ax.scatter(points[order, 0], points[order, 1], s=size, c=colours[order], linewidths=0)
        return
    # Each pixel has its points' mean colour, and is more opaque the more there are.
    low, span = points.min(axis=0), np.ptp(points, axis=0)
    span = np.where(span > 0, span, 1)
    cells = np.minimum((points - low) / span * _PIXELS, _PIXELS - 1).astype(np.intp) @ [1, _PIXELS]
    counts = np.bincount(cells, minlength=_PIXELS**2)
    means = [
        np.bincount(cells, colours[:, c], _PIXELS**2) / np.maximum(counts, 1) for c in range(3)
    ]
    opacity = np.where(counts > 0, 0.3 + 0.7 * np.log1p(counts) / np.log1p(counts.max()), 0)
    image = np.clip(np.column_stack([*means, opacity]), 0, 1).reshape(_PIXELS, _PIXELS, 4)
    extent = low[0], low[0] + span[0], low[1], low[1] + span[1]
    ax.imshow(image, origin="lower", extent=extent, aspect="auto")


def _colours(ax: Axes, color: np.ndarray) -> np.ndarray:
    # One RGBA row a point; a legend or a colour bar explains them.
    if color.dtype.kind == "f" or (
        color.dtype.kind in "iu" and len(np.unique(color)) > _MOST_CLASSES
    ):
        known = color[np.isfinite(color)]
        limits = (known.min(), known.max()) if len(known) else (0, 1)
        scale = ScalarMappable(Normalize(*limits), colormaps["viridis"].with_extremes(bad="grey"))
        ax.figure.colorbar(scale, ax=ax)
        return scale.to_rgba(color)
    names, codes = np.unique(
        color.astype(str) if color.dtype.kind == "O" else color, return_inverse=True
    )
    palette = colormaps["tab10" if len(names) <= 10 else "tab20"](np.arange(len(names)) % 20)
    if len(names) <= _MOST_CLASSES:
        marks = [Line2D([], [], marker="o", linestyle="", color=colour) for colour in palette]
        legend = ax.legend(
            marks, ["."] * len(names), loc="upper left", bbox_to_anchor=(1, 1), frameon=False
        )
        for text, name in zip(legend.get_texts(), names, strict=True):
            text.set(text=str(name), parse_math=False, usetex=False)  # labels stay text
    return palette[codes]


def embedding(X_embedded: Any, color: Any = None, *, ax: Axes | None = None) -> Axes:
    """Draw the first two axes of an embedding, or one axis against the row number.

    Parameters
    ----------
    X_embedded : array-like of shape (n, k)
        The points. Over 30,000 are drawn as an image of their density.
    color : array-like of shape (n,), optional
        Floats, and integers with over 20 values, get a colour bar; anything else is a class.
    ax : matplotlib.axes.Axes, optional
        Where to draw.

    Returns
    -------
    matplotlib.axes.Axes
    """
    points = as_matrix(X_embedded, "X_embedded", sparse=False)
    n, single = len(points), points.shape[1] == 1
    if color is not None and (color := np.asarray(color)).shape != (n,):
        raise ValueError(f"color must have shape ({n},), one for each point, not {color.shape}.")
    ax = _axes(ax, "axis 1", "row" if single else "axis 2")
    colours = colormaps["tab10"](np.zeros(n, int)) if color is None else _colours(ax, color)
    _cloud(ax, np.column_stack([points[:, 0], np.arange(n) if single else points[:, 1]]), colours)
    return ax


def _curve(ax: Axes | None, x: np.ndarray, y: Any, xlabel: str, ylabel: str) -> Axes:
    ax = _axes(ax, xlabel, ylabel)
    ax.plot(x, y, marker="o" if len(x) <= _MOST_NAMES else "")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    return ax


def _fitted(model: Any, *names: str) -> tuple[str, Any]:
    for name in names:
        if hasattr(model, name):
            return name, getattr(model, name)
    raise ValueError(f"This picture needs a fitted model with {' or '.join(names)}, not {model!r}.")


def scree(model: Any, *, ax: Axes | None = None) -> Axes:
    """Draw each axis's share of the variance, or its eigenvalue, for a fitted model."""
    name, values = _fitted(model, "explained_variance_ratio_", "eigenvalues_")
    ylabel = "eigenvalue" if name == "eigenvalues_" else "share of the variance"
    ax = _curve(ax, np.arange(1, len(values) + 1), values, "axis", ylabel)
    ax.set_ylim(bottom=0)
    return ax


def residual_variance(model: Any, *, ax: Axes | None = None) -> Axes:
    """Draw a fitted Isomap's residual variance, which levels off at the intrinsic dimension."""
    values = _fitted(model, "residual_variance")[1]()
    ax = _curve(ax, np.arange(1, len(values) + 1), values, "axes", "residual variance")
    ax.set_ylim(bottom=0)
    return ax


def selection(selector: Any, *, ax: Axes | None = None) -> Axes:
    """Draw a fitted selector's scores: against the columns kept, or those of the columns chosen."""
    order = _fitted(selector, "order_")[1]
    steps = np.arange(1, len(order) + 1)
    if not hasattr(selector, "direction"):
        return _curve(ax, steps, selector.scores_[order], "order of choice", "correlation")
    kept = steps if selector.direction == "forward" else selector.n_features_in_ - steps
    return _curve(ax, kept, selector.scores_, "columns kept", "cross-validated score")


def shepard(X: Any, X_embedded: Any, *, metric: Any = "euclidean", ax: Axes | None = None) -> Axes:
    """Draw embedded distances against the dissimilarities of X, among at most 1,000 of its rows."""
    X, points = as_matrix(X, finite=False, least_rows=2), as_matrix(X_embedded, "X_embedded")
    if X.shape[0] != (n := points.shape[0]):
        raise ValueError(f"X has {X.shape[0]} rows, but X_embedded has {n}.")
    rows = np.sort(np.random.default_rng(0).permutation(n)[:_SHEPARD_ROWS])
    given = (
        X[np.ix_(rows, rows)]
        if metric == "precomputed"
        else pairwise_distances(X[rows], metric=metric)
    )
    below = np.tril_indices(len(rows), -1)
    pairs = np.column_stack([given[below], pairwise_distances(points[rows])[below]])
    pairs, ax = pairs[~np.isnan(pairs[:, 0])], _axes(ax, "dissimilarity", "embedded distance")
    _cloud(ax, pairs, colormaps["tab10"](np.zeros(len(pairs), int)))
    ax.axline((0, 0), slope=1, color="black", linewidth=0.8)
    return ax


def loadings(model: Any, n_components: int = 10, *, ax: Axes | None = None) -> Axes:
    """Draw how much each column weighs in a fitted linear model's first components."""
    name, weights = _fitted(model, "loadings_", "scalings_", "components_")
    weights = (weights.T if name == "components_" else weights)[
        :, : check_int("n_components", n_components)
    ]
    (d, k), ax, limit = weights.shape, _axes(ax, "component", "column"), np.abs(weights).max()
    image = ax.imshow(
        weights, cmap="RdBu_r", vmin=-limit, vmax=limit, aspect="auto", interpolation="nearest"
    )
    ax.figure.colorbar(image, ax=ax)
    ax.set_xticks(range(k), [str(c + 1) for c in range(k)])
    if d <= _MOST_NAMES:
        names = getattr(model, "feature_names_in_", range(d))
        ax.set_yticks(range(d), [str(name) for name in names], parse_math=False, usetex=False)
    return ax


def u_matrix(som: Any, *, ax: Axes | None = None) -> Axes:
    """Draw a fitted self-organising map's U-matrix, whose dark ridges part its clusters."""
    heights = np.atleast_2d(_fitted(som, "u_matrix_")[1])
    if heights.ndim != 2:
        raise ValueError(f"Only a grid of one or two axes can be drawn, not {heights.shape}.")
    ax = _axes(ax, "grid column", "grid row")
    ax.figure.colorbar(ax.imshow(heights, cmap="bone_r"), ax=ax, label="distance to neighbours")
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_locator(MaxNLocator(integer=True))
    return ax
