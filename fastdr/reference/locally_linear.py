"""Locally linear embedding and its variants, one patch at a time."""

from dataclasses import dataclass
from itertools import combinations_with_replacement
from typing import Any

import numpy as np
import scipy.linalg
import scipy.sparse as sp

from fastdr.reference.kernels import kneighbors


def _weights(gaps: np.ndarray, reg: float) -> np.ndarray:
    gram = gaps @ gaps.T
    gram += reg * (np.trace(gram) or 1) * np.eye(len(gram))
    weights = np.linalg.solve(gram, np.ones(len(gram)))
    return weights / weights.sum()


def barycenter_graph(X: Any, n_neighbors: int, *, reg: float = 1e-3) -> sp.csr_matrix:
    """Return the weights that best rebuild each row from its neighbours."""
    X = np.asarray(X, float)
    weights = sp.lil_matrix((len(X), len(X)))
    for i, patch in enumerate(kneighbors(X, n_neighbors)[1]):
        weights[i, patch] = _weights(X[patch] - X[i], reg)
    return weights.tocsr()


def _tangent_misfits(points: np.ndarray, d: int, method: str) -> np.ndarray:
    # Columns that span what the method penalises on a patch.
    tangents = np.linalg.svd(points - points.mean(axis=0))[0][:, :d].T
    products = [a * b for a, b in combinations_with_replacement(tangents, 2)]
    basis = np.linalg.qr(np.column_stack([np.ones(len(points)), *tangents, *products]), "complete")
    return basis.Q[:, d + 1 : d + 1 + len(products) if method == "hessian" else None]


def _multiple_weights(gaps: np.ndarray, typical: float) -> np.ndarray:
    values, vectors = np.linalg.eigh(gaps @ gaps.T)
    s = max(
        s for s in range(1, len(gaps)) if s == 1 or values[:s].sum() < typical * values[s:].sum()
    )
    weak = vectors[:, :s]
    alpha = np.linalg.norm(weak.sum(axis=0)) / np.sqrt(s)
    normal = alpha - weak.sum(axis=0)
    mirror = np.eye(s) - 2 * np.outer(normal, normal) / max(normal @ normal, 1e-24)
    return (1 - alpha) * _weights(gaps, 1e-3)[:, None] + weak @ mirror


@dataclass(kw_only=True)
class LocallyLinearEmbedding:
    """The lowest eigenvectors, beside the constant, of a sum of local penalties."""

    n_neighbors: int = 5
    n_components: int = 2
    reg: float = 1e-3
    method: str = "standard"

    def fit_transform(self, X: Any) -> np.ndarray:
        """Return the embedding of the rows of X, whose neighbour graph must be sound."""
        X, d = np.asarray(X, float), self.n_components
        patches, total = kneighbors(X, self.n_neighbors)[1], np.zeros((len(X), len(X)))
        spectra = [np.linalg.svd(X[patch] - X[i])[1] ** 2 for i, patch in enumerate(patches)]
        typical = float(np.median([values[d:].sum() / values[:d].sum() for values in spectra]))
        for i, patch in enumerate(patches.tolist()):
            if self.method in ("ltsa", "hessian"):
                members = patch if i in patches else [*patch, i]
                misfits = _tangent_misfits(X[members], d, self.method)
            else:
                members, gaps = [i, *patch], X[patch] - X[i]
                if self.method == "modified":
                    weights = _multiple_weights(gaps, typical)
                else:
                    weights = _weights(gaps, self.reg)[:, None]
                misfits = np.vstack([-np.ones(weights.shape[1]), weights])
            total[np.ix_(members, members)] += misfits @ misfits.T
        others = scipy.linalg.null_space(np.ones((1, len(X))))
        return others @ np.linalg.eigh(others.T @ total @ others)[1][:, :d]
