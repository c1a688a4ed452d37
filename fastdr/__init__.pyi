from fastdr import plot as plot
from fastdr import reference as reference
from fastdr.kernels.neighbors.api import kneighbors as kneighbors
from fastdr.kernels.neighbors.api import kneighbors_graph as kneighbors_graph
from fastdr.kernels.neighbors.api import radius_neighbors_graph as radius_neighbors_graph
from fastdr.kernels.pairwise.distances import pairwise_distances as pairwise_distances
from fastdr.kernels.pairwise.similarities import pairwise_kernels as pairwise_kernels
from fastdr.kernels.patches import barycenter_graph as barycenter_graph
from fastdr.kernels.paths.api import shortest_path as shortest_path
from fastdr.linear.discriminant import LinearDiscriminantAnalysis as LinearDiscriminantAnalysis
from fastdr.linear.factor_analysis import FactorAnalysis as FactorAnalysis
from fastdr.linear.ica import FastICA as FastICA
from fastdr.linear.pca import PCA as PCA
from fastdr.linear.pca import IncrementalPCA as IncrementalPCA
from fastdr.manifold.classical_mds import ClassicalMDS as ClassicalMDS
from fastdr.manifold.isomap import Isomap as Isomap
from fastdr.manifold.kernel_pca import KernelPCA as KernelPCA
from fastdr.manifold.locally_linear import LocallyLinearEmbedding as LocallyLinearEmbedding
from fastdr.manifold.mds import MDS as MDS
from fastdr.manifold.mds import Sammon as Sammon
from fastdr.manifold.neighbors_transformer import KNeighborsTransformer as KNeighborsTransformer
from fastdr.neural.autoencoder import Autoencoder as Autoencoder
from fastdr.neural.som import SelfOrganizingMap as SelfOrganizingMap
from fastdr.quality import continuity as continuity
from fastdr.quality import residual_variance as residual_variance
from fastdr.quality import stress as stress
from fastdr.quality import trustworthiness as trustworthiness
from fastdr.runtime.config import show_config as show_config
from fastdr.selection.agglomeration import FeatureAgglomeration as FeatureAgglomeration
from fastdr.selection.correlation import CorrelationSelector as CorrelationSelector
from fastdr.selection.sequential import SequentialFeatureSelector as SequentialFeatureSelector

__all__: list[str]
__version__: str
