"""Textbook pure-Python versions: the tests' oracle and the benchmarks' baseline.

The loops are Python's own. NumPy holds the results and solves the dense eigenproblems. Nothing
here checks its input, or shares code with the rest of fastdr.
"""

from fastdr.reference.kernels import kneighbors, pairwise_distances, pairwise_kernels, shortest_path
from fastdr.reference.linear import (
    PCA,
    FactorAnalysis,
    FastICA,
    IncrementalPCA,
    LinearDiscriminantAnalysis,
)
from fastdr.reference.locally_linear import LocallyLinearEmbedding, barycenter_graph
from fastdr.reference.neural import Autoencoder, SelfOrganizingMap
from fastdr.reference.selection import (
    CorrelationSelector,
    FeatureAgglomeration,
    SequentialFeatureSelector,
)
from fastdr.reference.spectral import ClassicalMDS, Isomap, KernelPCA
from fastdr.reference.stress import MDS, Sammon

__all__ = [
    "MDS",
    "PCA",
    "Autoencoder",
    "ClassicalMDS",
    "CorrelationSelector",
    "FactorAnalysis",
    "FastICA",
    "FeatureAgglomeration",
    "IncrementalPCA",
    "Isomap",
    "KernelPCA",
    "LinearDiscriminantAnalysis",
    "LocallyLinearEmbedding",
    "Sammon",
    "SelfOrganizingMap",
    "SequentialFeatureSelector",
    "barycenter_graph",
    "kneighbors",
    "pairwise_distances",
    "pairwise_kernels",
    "shortest_path",
]
