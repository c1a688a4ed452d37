"""Merge similar columns by hierarchical clustering."""

import heapq
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from scipy.cluster import hierarchy
from sklearn.cluster import linkage_tree, ward_tree

from fastdr.kernels.dissimilarities import distance_matrix
from fastdr.kernels.metrics import Metric, Norm, parse_metric, unit_rows
from fastdr.linalg.centred import project
from fastdr.linalg.moments import moments_of
from fastdr.runtime import memory
from fastdr.runtime.arrays import as_real, check_finite, power_of_two
from fastdr.runtime.checks import check_choice, check_flag, check_int, check_real
from fastdr.runtime.estimator import Estimator, fits
from fastdr.runtime.threads import Workers


def column_distances(X: np.ndarray, metric: Metric, workers: Workers) -> np.ndarray:
    """Return the float64 distances between the columns of X, as SciPy lists pairs."""

    def directly(columns: np.ndarray) -> np.ndarray:
        return distance_matrix(
            np.ascontiguousarray(columns.T, np.float64), metric, np.float64, workers
        )[0]

    n, d = X.shape
    memory.require(20 * d * d, f"Clustering {d:,} columns", "Pass a sparse connectivity.")
    if metric.norm != Norm.EUCLIDEAN or n < max(d, 1000):
        distances = directly(X)
    else:  # from the scatter, which needs no transposed copy
        moments = moments_of(X, workers)
        sizes = np.add.outer(moments.squares, moments.squares)
        anchor, shift = moments.anchors[0], moments.shifts[0]
        gaps = np.subtract.outer(anchor, anchor) / moments.unit + np.subtract.outer(shift, shift)
        squares = sizes - 2 * moments.matrix + n * gaps**2
        np.fill_diagonal(sizes, 0)
        distances = np.sqrt(np.maximum(squares, 0)) * moments.unit
        if len(spoiled := np.flatnonzero((squares < 1e-5 * sizes).any(axis=1))):
            distances[np.ix_(spoiled, spoiled)] = directly(X[:, spoiled])
    distances = np.concatenate([row[at:] for at, row in enumerate(distances, 1)])
    # Whole numbers tie often, and rounding must not be what breaks those ties.
    if (
        metric.norm == Norm.EUCLIDEAN
        and distances.max() < 1e5
        and not (X[0] % 1).any()
        and (np.rint(X) == X).all()
    ):
        distances *= distances
        np.sqrt(np.rint(distances, out=distances), out=distances)
    return np.maximum(distances, 0, out=distances)


def _labels(children: np.ndarray, count: int, by_node: bool) -> np.ndarray:
    # Undo the last merges. The clusters keep the order of the heap, as in scikit-learn.
    d = len(children) + 1
    heads = [-(2 * d - 2)]
    for _ in range(count - 1):
        left, right = children[-heads[0] - d].tolist()
        heapq.heappush(heads, -left)
        heapq.heappushpop(heads, -right)
    labels = np.empty(2 * d - 1, np.intp)
    labels[np.negative(sorted(heads, reverse=True) if by_node else heads)] = np.arange(count)
    for merge in range(d - count - 1, -1, -1):
        labels[children[merge]] = labels[d + merge]
    return labels[:d].copy()


class FeatureAgglomeration(Estimator, public=True):
    """Cluster the columns, and replace each cluster by one pooled column.

    Parameters
    ----------
    n_clusters : int or None, default=2
        The number of clusters. None if `distance_threshold` is given.
    metric : str or callable, default="euclidean"
        The distance between columns, as in `pairwise_distances`. Ward's linkage needs "euclidean".
    connectivity : array-like, sparse matrix or callable, optional
        Which columns may merge. Such a tree is built by scikit-learn.
    linkage : {"ward", "complete", "average", "single"}, default="ward"
        The distance between clusters.
    pooling_func : callable, default=np.mean
        Reduces a cluster's columns, given `axis=1`.
    distance_threshold : float, optional
        Merge only clusters that are nearer than this.
    compute_full_tree : bool or "auto", default="auto"
        With `connectivity`, whether `children_` goes on past `n_clusters`.
    compute_distances : bool, default=False
        Whether to keep `distances_` even without a threshold.
    memory : None
        Accepted as in scikit-learn. Nothing is cached.
    n_jobs : int, optional
        The number of threads. By default, all usable cores.
    verbose : bool, optional
        Whether to show progress. By default it shows on a terminal or notebook after two seconds.

    Attributes
    ----------
    labels_ : ndarray of shape (n_features,)
        Each column's cluster.
    children_ : ndarray of shape (n_merges, 2)
        The nodes of each merge, where merge i makes node n_features + i.
    distances_ : ndarray of shape (n_merges,)
        The distance at each merge, if asked for or if there is a threshold.
    n_clusters_, n_leaves_, n_connected_components_, n_features_in_ : int
        The numbers of clusters, of columns, of pieces in `connectivity`, and of columns again.
    feature_names_in_ : ndarray of str
        The columns' names, if X had any.

    Examples
    --------
    >>> from fastdr import FeatureAgglomeration
    >>> FeatureAgglomeration(2).fit_transform([[1, 2, 9], [3, 4, 0]])
    array([[1.5, 9. ],
           [3.5, 0. ]])
    """

    _takes_sparse = False

    def __init__(
        self,
        n_clusters: int | None = 2,
        *,
        metric: Any = "euclidean",
        memory: Any = None,
        connectivity: Any = None,
        compute_full_tree: bool | str = "auto",
        linkage: str = "ward",
        pooling_func: Any = np.mean,
        distance_threshold: float | None = None,
        compute_distances: bool = False,
        n_jobs: int | None = None,
        verbose: bool | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.metric = metric
        self.memory = memory
        self.connectivity = connectivity
        self.compute_full_tree = compute_full_tree
        self.linkage = linkage
        self.pooling_func = pooling_func
        self.distance_threshold = distance_threshold
        self.compute_distances = compute_distances
        self.n_jobs = n_jobs
        self.verbose = verbose

    @fits
    def fit(self, X: Any, y: Any = None) -> Self:
        """Cluster the columns of X.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows, or with `metric="precomputed"` the distances between columns.
        y : None
            Ignored.

        Returns
        -------
        self
        """
        metric, threshold = self._check_settings(), self.distance_threshold
        X, workers = self._read(X, first=True), self._workers()
        d = self.n_leaves_ = X.shape[1]
        if (self.n_clusters or 1) > d:
            raise ValueError(f"n_clusters={self.n_clusters} is more than n_features={d}.")
        check_finite(X, "X", workers)
        children, heights, self.n_connected_components_ = np.empty((0, 2), np.intp), np.empty(0), 1
        if d > 1 and self.connectivity is not None:
            children, heights = self._constrained_tree(X, metric, workers)
        elif d > 1:
            pairs = column_distances(X, metric, workers)
            unit = power_of_two(pairs.max() or 1.0)  # Ward's linkage squares them
            tree = hierarchy.linkage(np.divide(pairs, unit, out=pairs), self.linkage)
            children, heights = tree[:, :2].astype(np.intp), tree[:, 2] * unit

        count = self.n_clusters or 1 + int(np.count_nonzero(heights >= (threshold or 0)))
        full = self.compute_full_tree
        if full == "auto":
            full = threshold is not None or count < max(100, 0.02 * d)
        full = bool(full) or self.connectivity is None
        self.labels_ = _labels(children, count, not full)
        merges = slice(None if full else d - count)
        self.children_, self.n_clusters_, self._n_features_out = children[merges], count, count
        if self.compute_distances or threshold is not None:
            self.distances_ = heights[merges]
        return self

    def _check_settings(self) -> Metric:
        check_choice("linkage", self.linkage, ("ward", "complete", "average", "single"))
        check_flag("compute_distances", self.compute_distances)
        if (self.n_clusters is None) == (self.distance_threshold is None):
            raise ValueError("Exactly one of n_clusters and distance_threshold has to be set.")
        if self.distance_threshold is None:
            check_int("n_clusters", self.n_clusters)
        elif (
            check_real("distance_threshold", self.distance_threshold) >= 0
            and not self.compute_full_tree
        ):
            raise ValueError("compute_full_tree must be True if distance_threshold is set.")
        if not callable(self.pooling_func):
            raise TypeError(f"pooling_func must be callable, not {self.pooling_func!r}.")
        metric = parse_metric(self.metric)
        if self.linkage == "ward" and metric.norm != Norm.EUCLIDEAN:
            raise ValueError(
                f"Ward can only work with euclidean distances, not metric={self.metric!r}."
            )
        return metric

    def _constrained_tree(
        self, X: np.ndarray, metric: Metric, workers: Workers
    ) -> tuple[np.ndarray, np.ndarray]:
        columns, affinity = np.ascontiguousarray(X.T, np.float64), metric.name
        graph = self.connectivity(columns) if callable(self.connectivity) else self.connectivity
        options = {
            "connectivity": graph if sp.issparse(graph) else np.asarray(graph),
            "return_distance": True,
        }
        if metric.angular:  # which gives a zero column a distance too
            columns = unit_rows(columns, np.float64, workers, centred=metric.name == "correlation")
            affinity = "cosine"
        elif metric.name not in ("euclidean", "cityblock", "precomputed") and not callable(
            affinity
        ):
            raise ValueError(
                f"With connectivity, metric={self.metric!r} is not supported. Use euclidean, "
                "cityblock, cosine, correlation or a callable."
            )
        if self.linkage == "ward":
            tree = ward_tree(columns, **options)
        else:
            tree = linkage_tree(columns, linkage=self.linkage, affinity=affinity, **options)
        self.n_connected_components_ = tree[1]
        return np.asarray(tree[0], np.intp), tree[-1]

    def transform(self, X: Any) -> np.ndarray:
        """Pool each cluster's columns.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_features)
            The rows.

        Returns
        -------
        ndarray of shape (n_queries, n_clusters_)
        """
        X, workers = self._read(X, first=False), self._workers()
        labels, count = self.labels_, self.n_clusters_
        if self.pooling_func is np.mean and count <= 64:
            means = (labels == np.arange(count)[:, None]) / np.bincount(labels)[:, None]
            return project(X, np.zeros(len(labels)), means, workers, np.float64).astype(
                X.dtype, copy=False
            )
        check_finite(X, "X", workers)
        groups = np.split(np.argsort(labels, kind="stable"), np.cumsum(np.bincount(labels))[:-1])
        return np.column_stack([self.pooling_func(X[:, group], axis=1) for group in groups])

    def inverse_transform(self, X: Any) -> np.ndarray:
        """Give every column its cluster's value.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_clusters_) or (n_clusters_,)
            Pooled values.

        Returns
        -------
        ndarray of shape (n_queries, n_features) or (n_features,)
        """
        self._check_fitted()
        if (pooled := as_real(X, "X")).shape[-1:] != (self.n_clusters_,):
            raise ValueError(
                f"X must have {self.n_clusters_} columns, but has shape {pooled.shape}."
            )
        return pooled[..., self.labels_]
