"""Choosing and merging columns."""

import math
from dataclasses import KW_ONLY, dataclass
from itertools import combinations
from statistics import correlation, mean
from typing import Any

import numpy as np


@dataclass
class SequentialFeatureSelector:
    """Add the column that most raises the cross-validated score, again and again."""

    estimator: Any
    _: KW_ONLY
    n_features_to_select: int

    def fit_transform(self, X: Any, y: Any) -> np.ndarray:
        """Return the chosen columns of X."""
        from sklearn.model_selection import cross_val_score

        X, chosen = np.asarray(X), list[int]()
        while len(chosen) < self.n_features_to_select:
            others = [j for j in range(X.shape[1]) if j not in chosen]
            scores = [
                cross_val_score(self.estimator, X[:, sorted([*chosen, j])], y).mean()
                for j in others
            ]
            chosen.append(others[int(np.argmax(scores))])
        return X[:, sorted(chosen)]


@dataclass
class CorrelationSelector:
    """Add the column with the most correlation with a numeric target, less its redundancy."""

    n_features_to_select: int
    redundancy: float = 0.0

    def fit_transform(self, X: Any, y: Any) -> np.ndarray:
        """Return the chosen columns of X, none of which may be constant."""
        columns, target, chosen = np.asarray(X).T.tolist(), np.asarray(y).tolist(), list[int]()

        def merit(j: int) -> float:
            overlap = mean([abs(correlation(columns[j], columns[i])) for i in chosen] or [0])
            return abs(correlation(columns[j], target)) - self.redundancy * overlap

        while len(chosen) < self.n_features_to_select:
            chosen.append(max((j for j in range(len(columns)) if j not in chosen), key=merit))
        return np.asarray(X)[:, sorted(chosen)]


@dataclass
class FeatureAgglomeration:
    """Merge the two clusters of columns whose union adds least to the sum of squares (Ward)."""

    n_clusters: int = 2

    def fit_transform(self, X: Any) -> np.ndarray:
        """Return each cluster's mean column, in no particular order."""
        clusters = [(1, column) for column in np.asarray(X, float).T.tolist()]

        def cost(pair: tuple[int, int]) -> float:
            (m, a), (n, b) = clusters[pair[0]], clusters[pair[1]]
            return m * n / (m + n) * math.dist(a, b) ** 2

        while len(clusters) > self.n_clusters:
            i, j = min(combinations(range(len(clusters)), 2), key=cost)
            (n, b), (m, a) = clusters.pop(j), clusters.pop(i)
            clusters.append((m + n, [(m * x + n * y) / (m + n) for x, y in zip(a, b, strict=True)]))
        return np.array([column for _, column in clusters]).T
