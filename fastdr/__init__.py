"""Exact classical dimensionality reduction on vectorised, threaded kernels."""

from importlib import import_module
from typing import Any

# Names load on first use, so that the kernel functions never import scikit-learn.
_MODULES = {
    "kernels.neighbors.api": ["kneighbors", "kneighbors_graph", "radius_neighbors_graph"],
    "kernels.pairwise.distances": ["pairwise_distances"],
    "kernels.pairwise.similarities": ["pairwise_kernels"],
    "kernels.patches": ["barycenter_graph"],
    "kernels.paths.api": ["shortest_path"],
    "linear.discriminant": ["LinearDiscriminantAnalysis"],
    "linear.factor_analysis": ["FactorAnalysis"],
    "linear.ica": ["FastICA"],
    "linear.pca": ["PCA", "IncrementalPCA"],
    "manifold.classical_mds": ["ClassicalMDS"],
    "manifold.isomap": ["Isomap"],
    "manifold.kernel_pca": ["KernelPCA"],
    "manifold.locally_linear": ["LocallyLinearEmbedding"],
    "manifold.mds": ["MDS", "Sammon"],
    "manifold.neighbors_transformer": ["KNeighborsTransformer"],
    "neural.autoencoder": ["Autoencoder"],
    "neural.som": ["SelfOrganizingMap"],
    "quality": ["continuity", "residual_variance", "stress", "trustworthiness"],
    "runtime.config": ["show_config"],
    "selection.agglomeration": ["FeatureAgglomeration"],
    "selection.correlation": ["CorrelationSelector"],
    "selection.sequential": ["SequentialFeatureSelector"],
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name in ("plot", "reference"):
        return import_module(f"fastdr.{name}")
    if name == "__version__":
        return import_module("importlib.metadata").version("fastdr")
    if name not in _HOMES:
        raise AttributeError(f"module 'fastdr' has no attribute {name!r}")
    globals()[name] = value = getattr(import_module(f"fastdr.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return sorted({*globals(), *_HOMES})
