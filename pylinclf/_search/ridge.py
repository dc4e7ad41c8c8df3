"""The choice of a ridge classifier's alpha, by exact leave-one-out or by folds."""

import copy
import time
from typing import Any, ClassVar

import numpy as np

from .._data.centring import NO_CENTRE, find_centre, shift_of
from .._data.label_sets import LabelSets
from .._data.magnitudes import require_moderate
from .._data.points import Array, Points
from .._data.sparse import on_columns, used_columns
from .._data.targets import Targets
from .._estimator.parameters import FLAG, NON_NEGATIVE, NONE
from .._estimator.report import summarise, warn_unless_converged
from .._linear.ridge import RidgeClassifier
from .._runtime.blas import one_blas_thread
from .._runtime.run import Run
from .._runtime.warning import warn
from .._solvers.least_squares import LeastSquares
from .._solvers.leave_one_out import LeaveOneOut
from .._solvers.steps import Steps
from .base import SEARCH_RULES, LinearModelSearch
from .grid import Column, list_of
from .results import Measures, Table
from .scoring import ONLY_METRIC, HeldOut, Scoring
from .tasks import Dataset


class RidgeClassifierCV(LinearModelSearch):
    """A ``RidgeClassifier`` whose alpha is chosen by cross-validation.

    By default each row is left out in turn. That is exact, or else it warns of rounding, and takes
    one factorisation for all rows and all values of alpha.

    Parameters
    ----------
    alphas : list of float, default=(0.1, 1.0, 10.0)
        The strengths of the penalty to try. For leave-one-out they must be above 0.
    {fit_intercept}
    scoring : str, callable, list, dict or None, default=None
        What to maximise: the name of a scikit-learn scorer, or a function ``f(model, X, y)``. A
        list or a dict gives several metrics. None is the accuracy on folds, and for leave-one-out
        minus the mean of weight times squared error. There a function is called once, with a model
        that takes each row's leave-one-out scores as its X.
    cv : int, splitter, iterable of splits or None, default=None
        The number of stratified folds, a scikit-learn splitter, or pairs of training and test
        indices. None is leave-one-out, or five folds if there is a preprocessor.
    {class_weight}
    store_cv_results : bool, default=False
        Whether ``cv_results_`` is the array that scikit-learn stores, for leave-one-out.
    {preprocessor, refit, tol/gap, max_iter}
    max_time : float or None, default=None
        A limit in seconds on the search. The final fit gets as many again. Leave-one-out always
        finishes its factorisation, and scores one alpha.
    {verbose, warm_start/search, n_jobs/search}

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
            "store_cv_results": FLAG | NONE,  # None is the default in scikit-learn 1.6
        }
    )

    def __init__(
        self,
        alphas: Any = (0.1, 1.0, 10.0),
        *,
        fit_intercept: bool = True,
        scoring: Any = None,
        cv: Any = None,
        class_weight: Any = None,
        store_cv_results: bool = False,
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

    def _columns(self, data: Dataset) -> list[Column]:
        return [Column({}, list(map(float, np.ravel(self.alphas))), "alpha")]

    def _measure(
        self, data: Dataset, columns: list[Column], scoring: Scoring, groups: Any
    ) -> Measures:
        if self.cv is not None or self.preprocessor is not None:
            if self.store_cv_results:
                raise ValueError(
                    "store_cv_results needs leave-one-out: no cv, and no preprocessor."
                )
            return super()._measure(data, columns, scoring, groups)
        alphas = np.array(columns[0].values)
        if not alphas.all():
            raise ValueError("For leave-one-out, alphas must be above 0. Remove 0, or pass a cv.")
        if groups is not None:
            warn("Leave-one-out ignores groups. To keep them together, pass cv=GroupKFold().")
        self.n_splits_ = 1
        with Run(self) as run, one_blas_thread():
            return self._leave_one_out(data, alphas, scoring, run)

    def _leave_one_out(self, data: Dataset, alphas: Array, scoring: Scoring, run: Run) -> Measures:
        started, model, points = time.perf_counter(), self._model(), data.points
        targets = model._encode(model._formulation(), data.y, data.weights, len(points))
        require_moderate(points.magnitude)
        weights, signs = _weights_and_signs(targets)
        if np.count_nonzero(weights) < 2:
            raise ValueError("Leave-one-out needs at least 2 rows with a weight above zero.")
        used = used_columns(points.data) if points.is_sparse else None
        points = points if used is None else Points(on_columns(points.data, used))
        centre = find_centre(points, weights) if self.fit_intercept else NO_CENTRE
        problem = LeastSquares(
            points, centre, signs, weights, 0, bool(self.fit_intercept), run.untimed
        )
        solver = LeaveOneOut.of(problem, alphas, Steps(run.untimed.threads))
        measures = Measures((1, 1, len(alphas)))
        fit_time = (time.perf_counter() - started) / len(alphas)
        for c, errors in enumerate(solver.errors()):
            started = time.perf_counter()
            if self.scoring is None:
                kept = np.square(errors, out=errors) * weights[:, None]
                scores = {ONLY_METRIC: -kept.mean()}
            else:
                kept = signs - errors
                scores = _score_decisions(scoring, copy.copy(model), kept, targets, data.y, weights)
                kept[weights == 0] = np.nan
            facts = {"fit_time": fit_time, "score_time": time.perf_counter() - started}
            measures.record(
                (0, 0, c), scores, facts | ({"rows": kept} if self.store_cv_results else {})
            )
            run.show((c + 1) / len(alphas))
            if run.seconds_left == 0 and c + 1 < len(alphas):
                warn_unless_converged("max_time", "The search of RidgeClassifierCV")
                break
        if not solver.is_resolved:
            warn(
                "Rounding has spoilt the leave-one-out errors: some values of X are too large "
                "beside the others and the smallest alpha. Scale X, or pass cv=5."
            )

        def fitted(alpha: float) -> Any:
            problem.alpha, best = alpha, copy.copy(model)
            best.alpha, best.max_time = alpha, self.max_time
            with one_blas_thread():
                table = problem.with_intercepts(solver.coef(alpha))
            coef = np.zeros((len(table), data.points.features))
            coef[:, slice(None) if used is None else used] = table[:, :-1]
            best.classes_ = targets.classes
            best._set_coefficients(coef, table[:, -1] - shift_of(table[:, :-1], centre))
            outcomes = problem.judge(table, self.tol)
            best.report_, best.n_iter_ = summarise(outcomes), np.ones(len(table), dtype=np.int64)
            if best.report_.converged and len(targets.live) == len(targets.classes):
                best._expect_rows_like(data.points, data.X)
                return best
            best.set_params(warm_start=True).fit(data.X, data.y, data.weights)
            return best.set_params(warm_start=False)

        measures.fitted = fitted
        return measures

    def _best_model(self, table: Table, data: Dataset, X: Any, last_best: Any) -> Any:
        if hasattr(self, "best_params_"):
            self.alpha_ = self.best_params_["alpha"]
        if self.store_cv_results:
            self.cv_results_ = np.moveaxis(table.measures.facts["rows"][0, 0], 0, -1)
        if self.refit and table.measures.fitted:
            return table.measures.fitted(self.alpha_)
        return super()._best_model(table, data, X, last_best)


def _weights_and_signs(targets: Targets | LabelSets) -> tuple[Array, Array]:
    """The weights, and +1 or -1 for each row and each score of the model."""
    if isinstance(targets, Targets):
        scored = np.arange(len(targets.classes))[len(targets.classes) == 2 :]
        return targets.weights, np.where(targets.labels[:, None] == scored, 1.0, -1.0)
    if not targets.shares_weights:
        raise ValueError("With class_weight, each label has its own weights. Pass a cv, such as 5.")
    return targets.weights, np.where(targets.indicators.toarray(order="C"), 1.0, -1.0)


def _score_decisions(
    scoring: Scoring,
    model: Any,
    decisions: Array,
    targets: Targets | LabelSets,
    y: Any,
    weights: Array,
) -> dict[str, float]:
    """Scores them through a model whose decision function is the identity."""
    outputs = decisions.shape[1]
    model.classes_, model.n_features_in_ = targets.classes, outputs
    model._set_coefficients(np.eye(outputs), np.zeros(outputs))
    codes = targets.labels if isinstance(targets, Targets) else None
    counts = None if np.all(weights == 1) else weights
    return scoring(model, HeldOut(Points(decisions), np.arange(len(weights)), y, counts, codes))
