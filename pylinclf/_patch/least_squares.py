"""In place of the fits of LinearRegression and the ridge family. ``self`` is scikit-learn's."""

from dataclasses import replace
from typing import Any

import numpy as np
import scipy.linalg
import scipy.sparse as sp
from sklearn.base import _fit_context, is_classifier
from sklearn.utils.validation import validate_data

from .._data.centring import CentredRows
from .._data.magnitudes import require_moderate
from .._data.points import Array
from .._estimator.posing import dressed, problem_of
from .._export.sklearn.counterpart import fill_shared
from .._export.sklearn.linear import fill_regression
from .._linear.least_squares import LinearRegression
from .._linear.ridge import Ridge, RidgeClassifier
from .._model.linear import LinearModel
from .._runtime.blas import one_blas_thread
from .._runtime.run import Run
from .._solvers.least_squares import LeastSquares
from .._solvers.leave_one_out import LeaveOneOut
from .._solvers.singular_values import singular_values
from .._solvers.steps import Steps
from .substitute import decline_if
from .twins import (
    DIRECT_TOL,
    iterations_of,
    release,
    require_converged,
    require_numpy,
    require_plain_run,
    require_size,
    rows_for,
    solve,
    twin_of,
)

_DIRECT_SOLVERS, _COUNTING_SOLVERS = ("cholesky", "svd"), ("lsqr", "sag", "saga")
_USUAL_STEPS = 1000
_OWN_RULE = "it has its own rule for this solver and input"
_RANK_TYPE = type(scipy.linalg.lstsq(np.eye(1), np.ones(1))[2])  # it varies by SciPy release


def _float_type(X: Any) -> Any:
    return np.float32 if getattr(X, "dtype", None) == np.float32 else np.float64


@_fit_context(prefer_skip_nested_validation=True)  # type: ignore[untyped-decorator]
def fit_ordinary(self: Any, X: Any, y: Any, sample_weight: Any = None) -> Any:
    decline_if(sp.issparse(X) or self.positive, "its solver chooses among equally good models")
    require_numpy(X)
    require_size(X, values=20_000)
    X, y = validate_data(self, X, y, y_numeric=True, multi_output=True, ensure_all_finite=False)
    decline_if(X.shape[0] <= X.shape[1], "it is faster with more features than rows")
    twin, dtype = twin_of(LinearRegression, fit_intercept=self.fit_intercept), _float_type(X)
    problem = problem_of(twin, rows := rows_for(twin, X), y, sample_weight)
    with Run(twin) as run:
        values, rank = singular_values(rows, problem.targets.weights, self.fit_intercept, run)
    cutoff = self.tol if release() >= (1, 9) else max(X.shape) * np.finfo(dtype).eps
    decline_if(np.sum(values > cutoff * values[0]) != rank, "it cuts off small singular values")
    ((model,),) = solve(twin, [problem])
    fitted = dressed(twin, model)
    is_shortest = rank == X.shape[1] or fitted.report_.route == "lapack"
    decline_if(not is_shortest, "its solver chooses among equally good models")
    fitted.singular_, fitted.rank_ = values, _RANK_TYPE(rank)
    del fitted.n_iter_
    fill_shared(self, fitted, dtype)
    fill_regression(self, fitted, dtype)
    return self


def fit_ridge(self: Any, X: Any, y: Any, sample_weight: Any = None) -> Any:
    """X and y have been checked. A classifier's y is +1 or -1, with a column for each score."""
    require_numpy(X)
    solver = _their_solver(self, sp.issparse(X))
    is_direct = solver in _DIRECT_SOLVERS
    require_plain_run(None if is_direct else self.max_iter, _USUAL_STEPS)
    decline_if(not np.all(self.alpha), "with alpha=0, its solver chooses among equally good models")
    parameters = {name: getattr(self, name) for name in ("fit_intercept", "positive")}
    alpha = np.ravel(self.alpha).tolist()
    twin = twin_of(Ridge, DIRECT_TOL if is_direct else self.tol, alpha=alpha, **parameters)
    if (labels := _labels_in(y, sample_weight) if is_classifier(self) else None) is None:
        model = _ridge_model(twin, X, y, sample_weight, is_direct=is_direct)
    else:  # the classes then share their passes over X
        classifier = RidgeClassifier(**twin.get_params())
        model = _ridge_model(classifier, X, labels, sample_weight, is_direct=is_direct)
        model = replace(model, classes=None, has_target_axis=True)
    fill_regression(self, dressed(twin, model), _float_type(X))
    steps = iterations_of(model, self.max_iter or _USUAL_STEPS)
    has_count, self.solver_ = solver in _COUNTING_SOLVERS, solver
    self.n_iter_ = np.full(len(model.intercepts), steps, np.int32) if has_count else None
    return self


def _ridge_model(twin: Any, X: Any, y: Any, weights: Any, *, is_direct: bool) -> Any:
    """A gap bounds only half of a direct solve's digits. Newton's method, or LAPACK, gives all."""
    problem = problem_of(twin, rows_for(twin, X), y, weights)
    if is_direct:
        problem.objective = problem.objective._replace(method="newton")
        problem.by_output = [each._replace(method="newton") for each in problem.by_output]
    return solve(twin, [problem])[0][0]


def _labels_in(signs: Array, sample_weight: Array) -> Array | None:
    """Each row's class, if it has just one, and each of three or more classes has weight."""
    if signs.shape[1] < 3 or np.any(signs.sum(axis=1) != 2 - signs.shape[1]):
        return None
    labels = signs.argmax(axis=1)
    return labels if np.all(np.bincount(labels, sample_weight, signs.shape[1]) > 0) else None


def _their_solver(self: Any, is_sparse: bool) -> str:
    """``solver_``. The first name of each list is what "auto" means."""
    if self.positive:
        names = ["lbfgs"]
    elif not is_sparse:
        names = ["cholesky", "svd", "sparse_cg", *_COUNTING_SOLVERS]
    elif self.fit_intercept:
        names = ["sparse_cg", "lsqr"]
    else:
        names = ["sparse_cg", "cholesky", *_COUNTING_SOLVERS]
    solver = names[0] if self.solver == "auto" else str(self.solver)
    decline_if(solver not in names, _OWN_RULE)
    return solver


def fit_by_leave_one_out(
    self: Any, X: Any, y: Any, sample_weight: Any = None, score_params: Any = None
) -> Any:
    """``self`` is the helper of RidgeCV and RidgeClassifierCV, which scores our errors."""
    require_numpy(X)
    require_size(X, values=50_000)
    decline_if(self.gcv_mode == "svd" and sp.issparse(X), _OWN_RULE)
    dtype = _float_type(X) if release() >= (1, 8) else np.float64
    X, y = validate_data(
        self, X, y, accept_sparse="csr", multi_output=True, y_numeric=True, ensure_all_finite=False
    )
    twin = twin_of(Ridge, fit_intercept=self.fit_intercept)
    points, alphas = rows_for(twin, X), np.array(self.alphas, dtype=np.float64, ndmin=1)
    targets = problem_of(twin, points, y, sample_weight).targets
    require_moderate(points.magnitude)
    weights, has_intercept = targets.weights, bool(self.fit_intercept)
    decline_if(np.count_nonzero(weights) < 2, "there is only one row")
    decline_if(self.scoring and not weights.all(), "it scores rows that have no weight")
    rows = CentredRows.of(points, weights, has_intercept)
    with Run(twin) as run, one_blas_thread():
        steps = Steps.of(run)
        problem = LeastSquares(
            rows.points, rows.centre, targets.columns, weights, 0, has_intercept, steps
        )
        solver, scores, kept = LeaveOneOut.of(problem, alphas, steps), [], []
        for errors in solver.errors():
            score, values = _scored(self, errors, y, weights, score_params or {})
            scores.append(score)
            kept += [values] * self.store_cv_results
        decline_if(np.isnan(scores).any(), "a score is NaN")
        is_by_target = np.size(scores[0]) > 1
        best = np.argmax(scores, axis=0 if is_by_target else None)
        alpha = alphas[best]
        if solver.is_resolved:
            model = _model_at(alpha, solver, rows, twin.tol, X.shape[1])
        else:
            twin = twin_of(Ridge, DIRECT_TOL, fit_intercept=has_intercept)
            twin.alpha = np.ravel(alpha).tolist()
            model = _ridge_model(twin, X, y, sample_weight, is_direct=True)
    fill_regression(self, dressed(twin, replace(model, has_target_axis=y.ndim > 1)), dtype)
    self.alpha_ = np.ravel(self.alphas)[best]
    if release() >= (1, 8):
        self.alpha_ = alpha if is_by_target else float(alpha)
    self.best_score_ = np.max(scores, axis=0) if is_by_target else scores[best]
    if self.store_cv_results:
        self.cv_results_ = np.stack(kept, axis=-1).astype(dtype, copy=False)
    return self


def _scored(self: Any, errors: Array, y: Array, weights: Array, params: Any) -> tuple[Any, Array]:
    """One alpha's score, and its part of ``cv_results_``."""
    if self.scoring is None:
        values = (np.square(errors) * weights[:, None]).reshape(y.shape)
        score = self._score_without_scorer(squared_errors=values)
    else:
        values = y - errors.reshape(y.shape)
        score = self._score(
            predictions=values, y=y, n_y=errors.shape[1], scorer=self.scoring, score_params=params
        )
    return score, values


def _model_at(
    alpha: Any, solver: LeaveOneOut, rows: CentredRows, tol: float, features: int
) -> LinearModel:
    """The fit to all rows, at one alpha or each target's, from the same factorisation."""
    problem, table = solver.problem, np.zeros(())
    for value in np.unique(alpha).tolist():
        problem.alpha = value
        own = problem.with_intercepts(solver.coef(value))
        require_converged(problem.judge(own, tol))
        table = np.where(np.reshape(alpha == value, (-1, 1)), own, table)
    return LinearModel(table[:, :-1], rows.uncentred(table)[:, -1], features, columns=rows.columns)
