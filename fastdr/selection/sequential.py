"""Sequential feature selection."""

from typing import Any, Self

import numpy as np
from sklearn import get_config
from sklearn.base import MetaEstimatorMixin, is_classifier, is_regressor
from sklearn.metrics import check_scoring
from sklearn.model_selection import check_cv
from sklearn.utils import get_tags
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing
from sklearn.utils.validation import validate_data

from fastdr.runtime.arrays import as_matrix, as_real, check_finite
from fastdr.runtime.checks import check_choice, check_flag, check_real
from fastdr.runtime.estimator import fits
from fastdr.runtime.targets import as_target
from fastdr.selection import least_squares
from fastdr.selection.base import Selector, count_to_select
from fastdr.selection.refitting import Folds, Refitting
from fastdr.selection.stepwise import Judge, search

_MOST_MASKED = 2**25  # rows times folds


class SequentialFeatureSelector(MetaEstimatorMixin, Selector, public=True):
    """Add or remove one column at a time, by an estimator's cross-validated score.

    Plain `LinearRegression` and `Ridge`, scored by r2 or squared error, are never refitted: all
    candidates of a step are scored at once from the moments of each fold.

    Parameters
    ----------
    estimator : estimator
        Any unfitted estimator. A frame reaches it as a frame.
    n_features_to_select : int, float or "auto", default="auto"
        A number of columns, or a share of them. "auto" is half, unless `tol` is given.
    tol : float, optional
        With "auto", stop at the first step that raises the score by less. For backward search it
        may be negative.
    direction : {"forward", "backward"}, default="forward"
        Whether to start from no columns or from all.
    scoring : str or callable, optional
        Any of scikit-learn's scorers. A candidate that fails or scores NaN ranks last.
    cv : int, splitter or iterable, default=5
        The folds, which are drawn once and serve every candidate.
    floating : bool, default=False
        Whether to undo earlier steps while that beats the best set of the same size.
    n_jobs : int, optional
        The number of joblib workers for a long search. By default, all usable cores.
    verbose : bool, optional
        Whether to show progress. By default it shows on a terminal or notebook after two seconds.

    Attributes
    ----------
    support_ : ndarray of bool, of shape (n_features,)
        The chosen columns.
    order_ : ndarray of int
        The columns added, or for backward search those removed, in order.
    scores_ : ndarray
        The best score found after one such step, two, and so on.
    n_features_to_select_ : int
        The number chosen.
    n_features_in_ : int
        The number of columns seen in `fit`.
    feature_names_in_ : ndarray of str
        Their names, if X had any.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import LinearRegression
    >>> from fastdr import SequentialFeatureSelector
    >>> selector = SequentialFeatureSelector(LinearRegression(), n_features_to_select=3)
    >>> selector.fit(*load_diabetes(return_X_y=True)).order_
    array([2, 8, 3])
    """

    def __init__(
        self,
        estimator: Any,
        *,
        n_features_to_select: int | float | str = "auto",
        tol: float | None = None,
        direction: str = "forward",
        scoring: Any = None,
        cv: Any = 5,
        floating: bool = False,
        n_jobs: int | None = None,
        verbose: bool | None = None,
    ) -> None:
        self.estimator = estimator
        self.n_features_to_select = n_features_to_select
        self.tol = tol
        self.direction = direction
        self.scoring = scoring
        self.cv = cv
        self.floating = floating
        self.n_jobs = n_jobs
        self.verbose = verbose

    @fits
    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        """Choose the columns.

        Parameters
        ----------
        X : array-like, frame or sparse matrix of shape (n_samples, n_features)
            The rows.
        y : array-like, optional
            The target, unless the estimator needs none.
        **params
            `groups`, for the splitter. With metadata routing on, anything that the estimator, the
            splitter or the scorer has requested.

        Returns
        -------
        self
        """
        check_choice("direction", self.direction, ("forward", "backward"))
        backward, floating = self.direction == "backward", check_flag("floating", self.floating)
        if self.tol is not None and check_real("tol", self.tol, -np.inf) < 0 and not backward:
            raise ValueError("tol must be strictly positive when doing forward selection.")
        if hasattr(X, "columns"):
            validate_data(self, X, skip_check_array=True)
        else:
            X = self._read(X, first=True, finite=not get_tags(self).input_tags.allow_nan)
        d, workers = self.n_features_in_, self._workers()
        count, tol = count_to_select(self.n_features_to_select, d), None
        if self.n_features_to_select == "auto" and self.tol is not None:
            count, tol = 1 if backward else d, self.tol
        elif self.n_features_to_select == "auto" and backward:
            count = d - d // 2  # as in scikit-learn, it is the steps that are halved
        steps, self.support_ = d - count if backward else count, np.full(d, backward)

        judge = self._judge(Refitting(self._folds(X, y, params), workers.threads, steps))
        with workers.counting(steps, "selecting") as report:
            order, scores = search(judge, self.support_, steps, tol, floating, report)
        self.order_, self.scores_ = np.array(order, np.intp), np.array(scores)
        self.n_features_to_select_ = int(self.support_.sum())
        return self

    def _folds(self, X: Any, y: Any, params: dict[str, Any]) -> Folds:
        if is_classifier(self.estimator) or is_regressor(self.estimator):
            table = y if y is None else np.asarray(y)
            columns = table.T if table is not None and table.ndim == 2 else [table]
            targets = [as_target(column, X.shape[0]) for column in columns]
            if all((target == target[0]).all() for target in targets):
                raise ValueError(
                    f"y is constant (1 class, n_samples={X.shape[0]}): nothing to predict."
                )
        split, fit, score = params, {}, {}
        if get_config()["enable_metadata_routing"]:
            routed = process_routing(self, "fit", **params)
            split, fit, score = routed.splitter.split, routed.estimator.fit, routed.scorer.score
        elif others := sorted(set(params) - {"groups"}):
            raise ValueError(
                f"{others[0]} could be meant for the fit or the score, so it is only supported if "
                "you route it: sklearn.set_config(enable_metadata_routing=True)."
            )
        splits = check_cv(self.cv, y, classifier=is_classifier(self.estimator)).split(X, y, **split)
        return Folds(
            self.estimator,
            X,
            y,
            list(splits),
            check_scoring(self.estimator, self.scoring),
            fit,
            score,
        )

    def _judge(self, general: Refitting) -> Judge:
        folds = general.folds
        if (
            not least_squares.suits(self.estimator, self.scoring)
            or folds.fit_params
            or folds.score_params
        ):
            return general
        X = as_matrix(folds.X, finite=False)
        if not isinstance(X, np.ndarray) or len(X) * len(folds.splits) > _MOST_MASKED:
            return general
        check_finite(X, "X")
        return least_squares.LeastSquares(X, as_real(folds.y, "y"), self.scoring, general)

    def get_metadata_routing(self) -> MetadataRouter:
        """Route `fit`'s parameters to the estimator, the splitter and the scorer."""
        router = MetadataRouter(owner=type(self).__name__)
        splitter = check_cv(self.cv, classifier=is_classifier(self.estimator))
        for name, part, method in [
            ("estimator", self.estimator, "fit"),
            ("splitter", splitter, "split"),
            ("scorer", check_scoring(self.estimator, self.scoring), "score"),
        ]:
            router.add(
                method_mapping=MethodMapping().add(caller="fit", callee=method), **{name: part}
            )
        return router

    def __sklearn_tags__(self) -> Any:
        tags, inner = super().__sklearn_tags__(), get_tags(self.estimator).input_tags
        tags.input_tags.allow_nan, tags.input_tags.sparse = inner.allow_nan, inner.sparse
        return tags
