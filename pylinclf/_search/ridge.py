"""The choice of a ridge classifier's alpha, by exact leave-one-out or by folds."""

from typing import Any, ClassVar

import numpy as np

from .._api.parameters import DEPRECATED, FLAG, NON_NEGATIVE, NONE
from .._estimator.classifier import Classifier
from .._linear.ridge import RidgeClassifier
from .base import SEARCH_RULES, LinearModelSearch, Measure
from .folds import Search
from .grid import FIRST, Axis, Grid, list_of
from .leave_one_out import score_left_out_rows
from .results import Table
from .scales import penalty_unit
from .tasks import Dataset

_DEFAULT_ALPHAS = (0.1, 1.0, 10.0)


class RidgeClassifierCV(LinearModelSearch):
    """A ``RidgeClassifier`` whose alpha is chosen by cross-validation.

    By default each row is left out in turn. That is exact, and takes one factorisation for all rows
    and all values of alpha.

    Parameters
    ----------
    alphas : list of float, default=(0.1, 1.0, 10.0)
        The strengths of the penalty to try. For leave-one-out they must be above 0. The default
        takes other units if all columns are far from 1, and grows while its least value is best.
    {fit_intercept}
    scoring : str, callable, list, dict or None, default=None
        What to maximise: the name of a scikit-learn scorer, or a function ``f(model, X, y)``. A
        list or a dict gives several metrics. None is the accuracy on folds, and for leave-one-out
        minus the mean of weight times squared error. There a function is called once, with a model
        that takes each row's leave-one-out scores as its X.
    cv : int, splitter, iterable of splits or None, default=None
        The number of stratified folds, a scikit-learn splitter, or pairs of training and test
        indices. None is leave-one-out, or five folds with groups, a preprocessor or
        ``refit="1se"``.
    {class_weight}
    store_cv_results : bool, default=False
        Whether ``cv_results_`` is the array that scikit-learn stores, for leave-one-out. It has
        an entry for each of ``alphas``, which are then taken as they are.
    store_cv_values : {"deprecated"}, default="deprecated"
        scikit-learn 1.6's default. Use ``store_cv_results``.
    {preprocessor, refit, tol/gap, max_iter}
    {max_time/search, verbose, warm_start/search, n_jobs/search}

    Attributes
    ----------
    {best_estimator_, best_params_, best_score_, best_index_}
    cv_results_ : dict, or ndarray of shape (n_samples, 1 or n_classes, n_alphas)
        Columns with an entry for each alpha, as in ``GridSearchCV``. Leave-one-out counts as one
        split there. With ``store_cv_results``, it is each row's weighted squared errors instead, or
        its leave-one-out scores if there is a scorer.
    n_splits_ : int
        The number of folds, or 1 for leave-one-out.
    alpha_ : float
        The best alpha.
    {classes_, coef_/search, intercept_/search, n_iter_/search, report_}
    {n_features_in_, feature_names_in_}

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from pylinclf import RidgeClassifierCV
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> RidgeClassifierCV(alphas=[1e-4, 1e-3, 1e-2, 1e-1, 1]).fit(X, y).alpha_
    0.01
    """

    _kind = RidgeClassifier
    _passed_on = ("fit_intercept", "class_weight", "tol", "max_iter")
    _rules: ClassVar = (
        RidgeClassifier._rules
        | SEARCH_RULES
        | {
            "alphas": list_of(NON_NEGATIVE) | NON_NEGATIVE,
            "store_cv_values": DEPRECATED,
            "store_cv_results": FLAG | NONE,  # None is the default in scikit-learn 1.6
        }
    )

    def __init__(
        self,
        alphas: Any = _DEFAULT_ALPHAS,
        *,
        fit_intercept: bool = True,
        scoring: Any = None,
        cv: Any = None,
        class_weight: Any = None,
        store_cv_results: bool = False,
        store_cv_values: str = "deprecated",
        preprocessor: Any = None,
        refit: Any = True,
        tol: float = 1e-10,
        max_iter: int | None = None,
        max_time: float | None = None,
        verbose: int = 0,
        warm_start: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self._store(locals())

    def _upgrade(self, version: int) -> None:
        super()._upgrade(version)
        if version < 3:
            self.store_cv_values = "deprecated"

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:  # type: ignore[override]
        """Return the accuracy, whatever ``scoring`` is, as scikit-learn's class does.

        Parameters
        ----------
        {X/new, y/search, sample_weight/metric}
        """
        return Classifier.score(self, X, y, sample_weight)

    def _grids(self, data: Dataset) -> list[Grid]:
        is_default = type(self.alphas) is tuple and self.alphas == _DEFAULT_ALPHAS
        if not is_default or self.store_cv_results:
            return [Grid((Axis.listed("alpha", np.ravel(self.alphas)),))]
        unit = penalty_unit(data.points, data.all_weights, self.fit_intercept)
        # One wild row's left-out error falls with every rise of alpha, so that end stays shut.
        return [Grid((Axis.chosen("alpha", np.multiply(self.alphas, unit), (FIRST,)),))]

    def _measure(
        self, data: Dataset, search: Search, groups: Any, metadata: dict[str, Any]
    ) -> Measure:
        needs_folds = self.preprocessor is not None or groups is not None or self.refit == "1se"
        if self.cv is not None or needs_folds:
            if self.store_cv_results:
                raise ValueError(
                    'store_cv_results needs leave-one-out: no cv, groups, preprocessor or "1se".'
                )
            return super()._measure(data, search, groups, metadata)
        if not np.all(self.alphas):
            raise ValueError("For leave-one-out, alphas must be above 0. Remove 0, or pass a cv.")
        self.n_splits_ = 1
        model = self._model(max_time=self.max_time, verbose=self.verbose)
        return lambda grids: [
            score_left_out_rows(
                model, data, grids[0].axes[0].values, search, metadata, self.store_cv_results
            )
        ]

    def _best_model(self, table: Table, data: Dataset, X: Any, last_best: Any) -> Any:
        (measures,) = table.measures
        if hasattr(self, "best_params_"):
            self.alpha_ = self.best_params_["alpha"]
        if self.store_cv_results:
            self.cv_results_ = np.moveaxis(measures.fact("rows")[:, 0], 0, -1)
        if self.refit and measures.fitted and (model := measures.fitted(self.alpha_)):
            return model
        return super()._best_model(table, data, X, last_best)
