"""Kernel ridge regression, and classification by it."""

from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import MultiOutputMixin
from sklearn.utils import check_array

from .. import _core
from .._api.parameters import NON_NEGATIVE, Rule
from .._data.arrow import decoded
from .._data.points import Array, Points
from .._data.targets import Targets, as_training_weights, require_length, require_target
from .._estimator.base import by_rows, fits, require_finite
from .._estimator.kernel import KERNEL_RULES, KernelEstimator, with_intercepts
from .._estimator.regressor import Regressor
from .._estimator.watched import Watched
from .._model.expansion import Expansion
from .._model.kernel import KernelModel
from .._runtime.run import Run, execution
from .._solvers.kernel_ridge import KernelRidgeProblem
from ..kernels._training import TrainingGram
from .base import KernelClassifier, require_output_memory
from .rows import in_row_order


def _as_targets(y: Any, rows: int) -> Array:
    require_target(y)
    is_plain = type(y) is np.ndarray and y.dtype.kind in "biuf" and y.size and y.ndim in (1, 2)
    if not (is_plain and np.isfinite(y).all()):  # scikit-learn's check is slow beside a small fit
        y = check_array(decoded(y), ensure_2d=False, dtype=np.float64, input_name="y")
    require_length("y", len(y), rows)
    return np.asarray(y, np.float64)


class KernelRidge(MultiOutputMixin, KernelEstimator, Regressor):
    """Kernel ridge regression, for one target or several.

    It minimises, over functions f in the kernel's feature space,

        sum_i weight_i (y_i - f(x_i) - b)^2 + alpha ||f||^2

    by a Cholesky factorisation if the kernel matrix fits in ``cache_size``, and otherwise by
    conjugate gradients with a Nystroem preconditioner.

    Parameters
    ----------
    alpha : float or array-like of shape (n_targets,), default=1
        The strength of the penalty, or each target's own. 0 is no penalty.
    {kernel/pairwise, gamma, degree, coef0, kernel_params, fit_intercept}
    tol : float, default=1e-11
        The fit stops once it has proved that (primal - dual) / primal, the relative duality gap, is
        at most this. With ``alpha=0`` or an indefinite kernel there is no dual. It then bounds the
        squared residual of the linear system over that of the zero model or, for the linear kernel,
        how far the objective can still fall.
    {cache_size/ridge, max_iter, max_time, verbose, warm_start, n_jobs}

    Attributes
    ----------
    {X_fit_}
    dual_coef_ : ndarray of shape (n_samples,) or (n_samples, n_targets)
        The factor on each training row's kernel value in f. It has the shape of y.
    intercept_ : float, or ndarray of shape (n_targets,)
        The intercept b of each target. It is zero without ``fit_intercept``.
    {kernel_, n_iter_/ridge, report_, n_features_in_, feature_names_in_}

    Examples
    --------
    >>> from pylinclf import KernelRidge
    >>> model = KernelRidge(alpha=1e-6, kernel="poly", degree=2)
    >>> model.fit([[0], [1], [2], [3]], [0, 1, 4, 9]).predict([[4]]).round(2).tolist()
    [16.0]
    """

    _rules: ClassVar = KERNEL_RULES | {
        "alpha": NON_NEGATIVE
        | Rule(
            "one such number for each target",
            lambda x: np.ndim(x) == 1 and all(map(NON_NEGATIVE.accepts, x)),
        )
    }
    _has_kernel_params = True
    X_fit_ = Watched()
    dual_coef_ = Watched()

    def __init__(
        self,
        alpha: Any = 1,
        *,
        kernel: Any = "linear",
        gamma: float | str | None = None,
        degree: int = 3,
        coef0: float = 1,
        kernel_params: dict[str, Any] | None = None,
        fit_intercept: bool = False,
        tol: float = 1e-11,
        cache_size: float = 1000,
        max_iter: int | None = None,
        max_time: float | None = None,
        verbose: int = 0,
        warm_start: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self._store(locals())

    @fits
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model, and return it.

        Parameters
        ----------
        {X/kernel, y/regression, sample_weight}
        """
        with Run(self) as run:
            points = in_row_order(self._read_kernel_rows(X, run.untimed), self.kernel)
            y = _as_targets(y, len(points))
            problem = self._problem(points, y, sample_weight, run.untimed)
            model = problem.solve(run)
        self.X_fit_ = self._kept_rows(points, np.arange(len(points)))
        self.dual_coef_ = np.ascontiguousarray(model.coef).reshape(y.shape)
        intercepts = self._keep_linear_coef(
            problem.gram, model.coef, model.intercepts, run.untimed, model.linear_coef
        )
        self.intercept_ = intercepts if y.ndim == 2 else float(intercepts[0])
        self.n_iter_ = max(report.iterations for report in model.reports)
        self._conclude(model.reports)
        return self

    def _problem(
        self, points: Points, y: Array, sample_weight: Any, work: _core.Execution
    ) -> KernelRidgeProblem:
        targets, alphas = y.reshape(len(y), -1), np.asarray(self.alpha, np.float64)
        require_output_memory(*targets.shape)
        weights, has_intercept = (
            as_training_weights(sample_weight, len(y)),
            bool(self.fit_intercept),
        )
        if alphas.size not in (1, targets.shape[1]):
            raise ValueError(f"alpha must be one number or {targets.shape[1]}, one per target.")
        alpha = alphas.item() if alphas.size == 1 else alphas
        gram = self._bind(points, weights, work, has_intercept=has_intercept)
        is_warm = self.warm_start and np.shape(getattr(self, "dual_coef_", ())) == y.shape
        start = np.reshape(self.dual_coef_, targets.shape) if is_warm else np.zeros(targets.shape)
        return KernelRidgeProblem(
            gram, targets, weights, alpha, has_intercept, self._limits(), start
        )

    @by_rows
    def predict(self, X: Any) -> Array:
        """Return the predicted targets.

        Parameters
        ----------
        {X/new}

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_targets)
            It has as many dimensions as y had in ``fit``.
        """
        coef = np.asarray(vars(self)["dual_coef_"])
        table = coef.reshape(len(coef), -1)
        values = self._few_kernel_scores(X, vars(self).get("X_fit_"), table.T, self.intercept_)
        if values is None:
            work = execution(self.n_jobs)
            points = self._read_new_rows(X, work)
            if (sums := self._linear_sums(points, work)) is None:
                points = in_row_order(points, self.kernel_)
                sums = self._expansion(points, self.X_fit_, np.arange(len(coef)), table, work)
            values = require_finite(with_intercepts(sums, self.intercept_))
        return values if coef.ndim == 2 else values[:, 0]

    def _model(self) -> KernelModel:
        rows = len(self.dual_coef_)
        return KernelModel(
            kernel=self.kernel_,
            vectors=self.X_fit_,
            support=np.arange(rows),
            coef=np.reshape(self.dual_coef_, (rows, -1)).T,
            intercepts=np.array(self.intercept_, ndmin=1),
            linear_coef=self._linear_coef,
        )

    def _empty_result(self, method: str, dtype: Any) -> Array:
        return np.empty((0, *np.shape(self.dual_coef_)[1:]))


class KernelRidgeClassifier(KernelClassifier):
    """Kernel ridge regression on targets of +1 and -1, one-vs-rest for more than two classes.

    With an intercept this is the least-squares SVM. It minimises

        sum_i weight_i (y_i - f(x_i) - b)^2 + alpha ||f||^2

    by a Cholesky factorisation if the kernel matrix fits in ``cache_size``, and otherwise by
    conjugate gradients with a Nystroem preconditioner.

    Parameters
    ----------
    alpha : float, default=1.0
        The strength of the penalty. 0 is no penalty.
    {kernel, degree, gamma, coef0, fit_intercept}
    tol : float, default=1e-10
        The fit stops once it has proved that (primal - dual) / primal, the relative duality gap, is
        at most this. With ``alpha=0`` or an indefinite kernel there is no dual, and it bounds the
        relative squared residual of the linear system.
    {cache_size/ridge, class_weight, max_iter, max_time, verbose, warm_start, n_jobs}

    Attributes
    ----------
    {classes_, support_, support_vectors_, dual_coef_, intercept_, kernel_, n_iter_/ridge}
    {report_, n_features_in_, feature_names_in_}

    Examples
    --------
    >>> from pylinclf import KernelRidgeClassifier
    >>> model = KernelRidgeClassifier().fit([[0, 0], [1, 1], [0, 1], [1, 0]], [0, 0, 1, 1])
    >>> model.predict([[0.9, 0.9], [0.1, 0.9]]).tolist()
    [0, 1]
    """

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        fit_intercept: bool = True,
        tol: float = 1e-10,
        cache_size: float = 1000,
        class_weight: Any = None,
        max_iter: int | None = None,
        max_time: float | None = None,
        verbose: int = 0,
        warm_start: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self._store(locals())

    def _problem(
        self, gram: TrainingGram, targets: Targets, start: Expansion
    ) -> KernelRidgeProblem:
        alpha, has_intercept = float(self.alpha), bool(self.fit_intercept)
        return KernelRidgeProblem(
            gram, targets.signs(), targets.weights, alpha, has_intercept, self._limits(), start.coef
        )
