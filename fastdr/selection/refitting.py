"""Score sets of columns by fitting any estimator on every fold."""

import time
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from sklearn.base import clone
from sklearn.utils.parallel import Parallel, delayed

_WORTH_PROCESSES = 3.0  # seconds of work ahead; starting them takes about one


def _take(data: Any, rows: Any, columns: Any = None) -> Any:
    if hasattr(data, "iloc"):
        return data.iloc[rows] if columns is None else data.iloc[:, columns]
    if hasattr(data, "columns"):  # polars
        return data[rows] if columns is None else data[:, columns.tolist()]
    data = data if sp.issparse(data) else np.asarray(data)
    return data[rows] if columns is None else data[:, columns]


class Folds(NamedTuple):
    """One cross-validation. Parameters with an entry for each row are split along with X."""

    estimator: Any
    X: Any
    y: Any
    splits: list[tuple[np.ndarray, np.ndarray]]
    scorer: Any
    fit_params: dict[str, Any]
    score_params: dict[str, Any]

    def _part(self, X: Any, rows: np.ndarray, params: dict[str, Any]) -> tuple[tuple, dict]:
        n = X.shape[0]
        split = {k: _take(v, rows) if np.shape(v)[:1] == (n,) else v for k, v in params.items()}
        return (_take(X, rows), *([] if self.y is None else [_take(self.y, rows)])), split

    def evaluate(self, chosen: np.ndarray) -> tuple[float, str]:
        """Return the mean score of some columns, or NaN and what went wrong."""
        X, scores = _take(self.X, slice(None), np.flatnonzero(chosen)), []
        try:
            for train, test in self.splits:
                data, params = self._part(X, train, self.fit_params)
                model = clone(self.estimator)
                model.fit(*data, **params)
                data, params = self._part(X, test, self.score_params)
                scores.append(self.scorer(model, *data, **params))
        except Exception as error:  # it may be these columns' fault, so the search goes on
            return np.nan, f"The last error was {type(error).__name__}: {error}"
        return float(np.mean(scores)), ""

    def evaluate_flips(self, chosen: np.ndarray, columns: np.ndarray) -> list[tuple[float, str]]:
        """Evaluate the mask with each column in turn flipped."""
        return [self.evaluate(chosen ^ (np.arange(len(chosen)) == column)) for column in columns]


class Refitting:
    """A judge for any estimator. Long searches go to joblib's processes."""

    def __init__(self, folds: Folds, jobs: int, steps: int) -> None:
        self.folds, self.jobs, self.steps, self.failure = folds, jobs, steps, ""

    def score(self, chosen: np.ndarray) -> float:
        """Score the columns that a mask marks."""
        return self.folds.evaluate(chosen)[0]

    def toggled(self, chosen: np.ndarray, candidates: np.ndarray) -> np.ndarray:
        """Score the mask with each candidate in turn flipped."""
        started = time.perf_counter()
        results, rest = self.folds.evaluate_flips(chosen, candidates[:1]), candidates[1:]
        ahead = (time.perf_counter() - started) * len(rest) * self.steps
        if self.jobs > 1 and len(rest) > 1 and ahead > _WORTH_PROCESSES:
            shares = np.array_split(rest, min(4 * self.jobs, len(rest)))
            tasks = (delayed(self.folds.evaluate_flips)(chosen, share) for share in shares)
            results += [result for share in Parallel(self.jobs)(tasks) for result in share]
        else:
            results += self.folds.evaluate_flips(chosen, rest)
        self.failure = next((failure for _, failure in reversed(results) if failure), self.failure)
        return np.array([score for score, _ in results])
