"""The variants of LLE, each as the quadratic form that it asks every patch to keep small."""

import numpy as np

from fastdr.kernels.graph import Graph
from fastdr.kernels.patches import LocalBlocks, Patches
from fastdr.runtime.threads import Workers

_MODIFIED_REG = 1e-3  # fixed, as in scikit-learn


def _tangent_basis(patches: Patches, d: int, workers: Workers) -> np.ndarray:
    # The constant, and the members' coordinates on the d main axes of their patch.
    _, tangents = patches.axes(d, workers, about_mean=True)
    return np.column_stack([np.ones(len(tangents)), tangents])


def ltsa(patches: Patches, d: int, workers: Workers) -> LocalBlocks:
    """Penalise what is not affine in the tangent coordinates (Zhang and Zha, 2004)."""
    affine = patches.orthonormal(_tangent_basis(patches, d, workers), workers)
    return LocalBlocks(patches.graph, np.ones(len(affine)), affine, -np.ones(d + 1))


def hessian(patches: Patches, d: int, workers: Workers) -> LocalBlocks:
    """Penalise what is purely quadratic in the tangent coordinates (Donoho and Grimes, 2003)."""
    affine = _tangent_basis(patches, d, workers)
    i, j = np.triu_indices(d)
    basis = np.empty((len(affine), d + 1 + len(i)))
    basis[:, : d + 1], basis[:, d + 1 :] = affine, affine[:, i + 1] * affine[:, j + 1]
    quadratic = patches.orthonormal(basis, workers)[:, d + 1 :]
    return LocalBlocks(patches.graph, np.zeros(len(basis)), quadratic, np.ones(len(i)))


def modified(patches: Patches, d: int, workers: Workers) -> LocalBlocks:
    """Penalise the misfit of s nearly optimal weight vectors at once (Zhang and Wang, 2006).

    With P the projector on the Gram matrix's s weakest axes, w the regularised weights and
    alpha = |P 1| / sqrt(s), the vectors are the columns of W, where W W' = P - p p' / s + g g' / s
    for p = P 1 / alpha and g = W 1 = p + (1 - alpha) s w. The block is [-1'; W] [-1'; W]'.
    """
    values, axes = patches.axes(patches.rank, workers, about_mean=False)
    heads = np.cumsum(values, axis=1)
    tails = np.cumsum(values[:, ::-1], axis=1)[:, ::-1] - values
    ratios = tails / np.where(heads > 0, heads, 1)
    # An axis is strong while what follows it is no less than in the typical patch's first d.
    typical = np.median(ratios[:, min(d, patches.rank) - 1])
    strong = np.minimum(1 + ((ratios >= typical) & (ratios > 0)).sum(axis=1), patches.sizes - 1)
    strong = np.minimum(strong, np.count_nonzero(values, axis=1))
    axes = axes[:, : strong.max()] * (np.arange(strong.max()) < patches.spread(strong)[:, None])

    root = np.sqrt(patches.sizes - strong)
    p = 1 - np.vecdot(axes, patches.spread(patches.sums(axes)))
    alpha = np.sqrt(patches.sums(p * p)) / root
    p *= patches.spread(np.where(alpha > 1e-12, 1 / np.maximum(alpha, 1e-12), 0) / root)
    g = p + patches.spread((1 - alpha) * root) * patches.barycenters(_MODIFIED_REG, workers).weight

    # The centre joins its patch, as its first member.
    (start, head, _), n = patches.graph, patches.graph.n
    members = Graph(
        start + np.arange(n + 1), np.insert(head, start[:-1], np.arange(n)), np.empty(0)
    )
    diagonal, factors = np.ones(len(members.head)), np.zeros((len(members.head), axes.shape[1] + 2))
    diagonal[members.start[:-1]], factors[members.start[:-1], -1] = 0, -patches.sums(g)
    factors[np.flatnonzero(diagonal)] = np.column_stack([axes, p, g])
    return LocalBlocks(members, diagonal, factors, np.append(-np.ones(axes.shape[1] + 1), 1))
