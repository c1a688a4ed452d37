"""Multidimensional scaling by stress (Kruskal, 1964), and Sammon's mapping (1969)."""

from typing import Any

import numpy as np

from fastdr.kernels.stress.objective import RankStress, Stress
from fastdr.manifold.stress_embedding import StressEmbedding
from fastdr.manifold.stress_problem import Problem
from fastdr.runtime.checks import check_choice, check_flag
from fastdr.runtime.threads import Workers


class MDS(StressEmbedding, public=True):
    """Embed points so that their distances match the dissimilarities, or their order.

    Parameters
    ----------
    n_components : int, default=2
        The number of axes.
    metric_mds : bool, default=True
        Whether to match the dissimilarities themselves, by least squares. If False, any rising
        function of them will do, and a dissimilarity of 0 counts as missing.
    n_init : int, default=1
        The number of random starts, of which the best is kept.
    init : {"classical_mds", "random"} or array-like, default="classical_mds"
        The start. For the classical one, missing pairs are filled in by shortest paths.
    max_iter : int, default=300
        The most L-BFGS iterations from one start.
    eps : float, default=1e-6
        Stop when an iteration lowers the stress by less than this share of it.
    random_state : int or RandomState, optional
        Seeds random starts.
    metric : str or callable, default="euclidean"
        As in `pairwise_distances`. With "precomputed", X is the matrix of dissimilarities.
    metric_params : dict, optional
        The metric's parameters.
    normalized_stress : bool or "auto", default="auto"
        Whether `stress_` is Kruskal's stress-1. By default it is for non-metric MDS only.
    ties : {"secondary", "primary"}, default="secondary"
        In non-metric MDS, whether equal dissimilarities ask for equal distances, or are free.
    n_jobs : int, optional
        The number of threads. By default, all usable cores.
    verbose : bool, optional
        Whether to show progress. By default it shows on a terminal or notebook after two seconds.

    Attributes
    ----------
    embedding_ : ndarray of shape (n_samples, n_components)
        The training rows' centred coordinates; repeated rows share theirs. A non-metric embedding
        is scaled to a root mean square distance of 1.
    stress_ : float
        The sum over pairs of weight * (distance - target)**2 or, as stress-1, the root of that
        over the sum of weight * distance**2.
    dissimilarity_matrix_ : ndarray of shape (n_samples, n_samples)
        Computed when first read. A precomputed matrix is not copied.
    n_iter_ : int
        The iterations from the best start.
    n_features_in_ : int
        The number of columns seen in `fit`.
    feature_names_in_ : ndarray of str
        Their names, if X had any.

    Examples
    --------
    >>> import numpy as np
    >>> from fastdr import MDS
    >>> given = [[0, 3, 4, np.nan], [3, 0, 5, 4], [4, 5, 0, 3], [np.nan, 4, 3, 0]]
    >>> corners = MDS(metric="precomputed").fit_transform(given)
    >>> print(np.linalg.norm(corners[0] - corners[3]).round(3))
    5.0
    """

    def __init__(
        self,
        n_components: int = 2,
        *,
        metric_mds: bool = True,
        n_init: int = 1,
        init: Any = "classical_mds",
        max_iter: int = 300,
        eps: float = 1e-6,
        random_state: Any = None,
        metric: Any = "euclidean",
        metric_params: dict[str, Any] | None = None,
        normalized_stress: bool | str = "auto",
        ties: str = "secondary",
        n_jobs: int | None = None,
        verbose: bool | None = None,
    ) -> None:
        self.n_components = n_components
        self.metric_mds = metric_mds
        self.n_init = n_init
        self.init = init
        self.max_iter = max_iter
        self.eps = eps
        self.random_state = random_state
        self.metric = metric
        self.metric_params = metric_params
        self.normalized_stress = normalized_stress
        self.ties = ties
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _check_settings(self) -> None:
        super()._check_settings()
        if isinstance(self.metric, bool):
            raise TypeError(f"metric names a distance. Did you mean metric_mds={self.metric}?")
        check_flag("metric_mds", self.metric_mds)
        check_choice("ties", self.ties, ("secondary", "primary"))
        if self.normalized_stress != "auto":
            check_flag("normalized_stress", self.normalized_stress)

    def _stress(self, problem: Problem, workers: Workers) -> Stress:
        if self.metric_mds:
            return super()._stress(problem, workers)
        n = len(problem.first_copy)
        return RankStress(n, problem.targets, problem.weights, self.ties == "primary", workers)

    def _record(
        self, stress: Stress, problem: Problem, value: float, points: np.ndarray
    ) -> np.ndarray:
        sums, _ = stress.sums(points)
        if isinstance(stress, RankStress):
            points = points * (sums.weight / (sums.squares or 1)) ** 0.5
            raw, share, self._curve = value * sums.weight, value, stress.curve(points)
        else:
            points, self._curve = points * problem.unit, None
            raw = sums.misfit * problem.unit * problem.unit
            share = sums.misfit / (sums.squares or 1)
        normalized = (
            not self.metric_mds if self.normalized_stress == "auto" else self.normalized_stress
        )
        self.stress_ = float(share**0.5 if normalized else raw * problem.weight_unit)
        return points


class Sammon(StressEmbedding, public=True):
    """Metric MDS that weighs each pair by one over its dissimilarity, and so favours near pairs.

    Parameters
    ----------
    n_components, n_init, init, max_iter, eps, random_state, metric, metric_params, n_jobs, verbose
        As in `MDS`.

    Attributes
    ----------
    stress_ : float
        The sum of weight * (distance - dissimilarity)**2 / dissimilarity, over the sum of
        weight * dissimilarity. Rows within 1e-6 of the greatest dissimilarity share a point.
    embedding_, dissimilarity_matrix_, n_iter_, n_features_in_, feature_names_in_
        As in `MDS`.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from fastdr import Sammon
    >>> round(Sammon().fit(load_iris().data).stress_, 3)
    0.004
    """

    _sammon = True

    def __init__(
        self,
        n_components: int = 2,
        *,
        n_init: int = 1,
        init: Any = "classical_mds",
        max_iter: int = 300,
        eps: float = 1e-6,
        random_state: Any = None,
        metric: Any = "euclidean",
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        verbose: bool | None = None,
    ) -> None:
        self.n_components = n_components
        self.n_init = n_init
        self.init = init
        self.max_iter = max_iter
        self.eps = eps
        self.random_state = random_state
        self.metric = metric
        self.metric_params = metric_params
        self.n_jobs = n_jobs
        self.verbose = verbose
