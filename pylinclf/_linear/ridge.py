"""Least squares on targets of +1 and -1."""

import contextlib
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np

from .._core import Loss
from .._data.label_sets import LabelSets
from .._data.points import Array, Points, is_dask
from .._data.targets import Targets
from .._estimator.base import fits
from .._estimator.parameters import COMMON_RULES, FALSE, NON_NEGATIVE, Rule, one_of
from .._estimator.report import Outcome, PythonOutcome
from .._runtime.blas import one_blas_thread
from .._runtime.run import Run
from .._solvers.least_squares import LeastSquares
from .._solvers.signs import solve_for_signs
from .convex import ConvexClassifier, Formulation

_SOLVER_HINTS = ("auto", "svd", "cholesky", "lsqr", "sparse_cg", "sag", "saga", "lbfgs")
# After a call, BLAS's threads spin for a while and slow ours. Only a large system repays that.
_SIDE_FOR_ONE_THREAD = 1200
_ALPHAS = Rule(
    "an array of them",
    lambda value: (
        (isinstance(value, (list, tuple)) or np.ndim(value) == 1)
        and len(value) > 0
        and all(map(NON_NEGATIVE.accepts, value))
    ),
)


def _formulation_for(alpha: float) -> Formulation:
    if alpha == 0:
        return Formulation(Loss.SQUARED, 1, l2=0)
    return Formulation(Loss.SQUARED, 0.5 / alpha, scale=2 * alpha)


def _has_converged(outcome: Outcome) -> bool:
    return outcome.stop_reason == "converged"


def _rescaled(outcome: Outcome, scale: float) -> Outcome:
    return PythonOutcome(
        outcome.stop_reason,
        outcome.iterations,
        scale * outcome.objective,
        outcome.history * [1, scale, 1],
        scale * outcome.duality_gap,
        scale * outcome.kkt_violation,
    )


class RidgeClassifier(ConvexClassifier):
    """Ridge regression on targets of +1 and -1, one-vs-rest for more than two classes.

    It minimises, with an unpenalised intercept,

        sum_i weight_i (y_i - w . x_i - b)^2 + alpha ||w||^2

    by a Cholesky factorisation if there are few features or few rows, and otherwise iteratively.

    Parameters
    ----------
    alpha : float or array-like of shape (n_classes,), default=1.0
        The strength of the penalty. With more than two classes, each may have its own. 0 is plain
        least squares, which warns if columns are linearly dependent, since their coefficients are
        then not unique.
    {fit_intercept, copy_X/unused, max_iter}
    tol : float, default=1e-10
        The fit stops once it has proved that (primal - dual) / primal, the relative duality gap, is
        at most this. With ``alpha=0`` there is no dual, and it bounds the Newton decrement (how far
        the objective can still fall) over the objective of the zero model.
    {class_weight}
    solver : str, default="auto"
        Has no effect. scikit-learn's names are accepted, and the solver is chosen by its cost.
    positive : bool, default=False
        Must be False. Coefficients cannot be constrained to be positive.
    {random_state/unused, max_time, verbose, warm_start, n_jobs}

    Attributes
    ----------
    {classes_}
    coef_ : ndarray of shape (n_features,) or (n_classes, n_features)
        The coefficients w of each score. Two classes share one score, positive for ``classes_[1]``.
    {intercept_/scalar}
    n_iter_ : ndarray of shape (1,) or (n_classes,)
        The number of the solver's steps for each score, at least 1.
    {report_, n_features_in_, feature_names_in_}

    Examples
    --------
    >>> from pylinclf import RidgeClassifier
    >>> model = RidgeClassifier(alpha=2).fit([[0], [1], [3], [4]], [0, 0, 1, 1])
    >>> model.coef_.round(2).tolist(), model.predict([[1.5], [2.5]]).tolist()
    ([0.5], [0, 1])
    """

    _rules: ClassVar = COMMON_RULES | {
        "alpha": NON_NEGATIVE | _ALPHAS,
        "positive": FALSE,
        "solver": one_of(*_SOLVER_HINTS),
    }
    _has_flat_coef = True

    def __init__(
        self,
        alpha: Any = 1.0,
        *,
        fit_intercept: bool = True,
        copy_X: bool = True,
        max_iter: int | None = None,
        tol: float = 1e-10,
        class_weight: Any = None,
        solver: str = "auto",
        positive: bool = False,
        random_state: Any = None,
        max_time: float | None = None,
        verbose: int = 0,
        warm_start: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self._store(locals())

    def _upgrade(self, version: int) -> None:
        super()._upgrade(version)
        if version < 3:
            self.positive = False

    def _alphas(self) -> Array:
        return np.ravel(np.asarray(self.alpha, dtype=np.float64))

    def _formulation(self) -> Formulation:
        """With an alpha for each class, the problem of the smallest sets the report's units."""
        return _formulation_for(float(self._alphas().min()))

    def _report_scale(self) -> float:
        return self._formulation().scale

    def _solve(
        self,
        formulation: Formulation,
        points: Points,
        centre: Array,
        targets: Targets | LabelSets,
        start: Array | None,
        run: Run,
        share: float = 1,
    ) -> tuple[Array, Sequence[Outcome]]:
        alphas, classes = self._alphas(), len(targets.classes)
        if len(alphas) == 1:
            alpha, scales = float(alphas[0]), formulation.scales
            return self._solve_for(alpha, scales, points, centre, targets, start, run, share)
        if len(alphas) != self._score_count(targets.classes):
            raise ValueError(
                f"alpha has {len(alphas)} values, and a model of {classes} classes takes "
                + (
                    "one."
                    if self._score_count(targets.classes) == 1
                    else "one, or one for each class."
                )
            )
        table = np.empty((len(targets.live), points.features + 1))
        outcomes = []
        for k, label in enumerate(targets.live):
            alpha, binary = float(alphas[label]), targets.only(label)
            own_start = start[k : k + 1] if start is not None and len(start) == len(table) else None
            table[k : k + 1], (outcome,) = self._solve_for(
                alpha, (1,), points, centre, binary, own_start, run, share / len(table)
            )
            outcomes.append(_rescaled(outcome, _formulation_for(alpha).scale / formulation.scale))
        return table, outcomes

    def _solve_for(
        self,
        alpha: float,
        scales: tuple[float, ...],
        points: Points,
        centre: Array,
        targets: Targets | LabelSets,
        start: Array | None,
        run: Run,
        share: float,
    ) -> tuple[Array, Sequence[Outcome]]:
        has_intercept = bool(self.fit_intercept)
        problem = LeastSquares(
            points, centre, np.empty(0), targets.weights, alpha, has_intercept, run.untimed
        )
        if not (targets.shares_weights and problem.is_direct(targets.outputs * len(scales))):
            formulation = replace(_formulation_for(alpha), scales=scales)
            return super()._solve(formulation, points, centre, targets, start, run, share)
        tables, every = [], list[Outcome]()
        outcomes: Sequence[Outcome]
        for own in problem.path([alpha / scale for scale in scales]):
            formulation = _formulation_for(own.alpha)
            is_small = min(points.data.shape) <= _SIDE_FOR_ONE_THREAD
            with one_blas_thread() if is_small else contextlib.nullcontext():
                table, outcomes = solve_for_signs(own, targets.positives(), self.tol)
            # For alpha = 0, Newton steps would drift from the minimum-norm solution.
            if outcomes and (alpha == 0 or all(map(_has_converged, outcomes))):
                outcomes = [_rescaled(outcome, 1 / formulation.scale) for outcome in outcomes]
            else:
                # Rounding has hurt the direct solution, and the iterative solver repairs it.
                near = table if outcomes and np.isfinite(table).all() else start
                table, outcomes = super()._solve(
                    formulation, points, centre, targets, near, run, share / len(scales)
                )
            tables.append(table)
            every += outcomes
        return tables[0] if len(tables) == 1 else np.vstack(tables), every

    def _set_coefficients(self, coef: Array, intercepts: Array) -> None:
        super()._set_coefficients(coef[0] if len(coef) == 1 else coef, intercepts)

    @fits
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model, and return it. With one alpha, the input may be on Dask.

        Parameters
        ----------
        {X, y/multilabel, sample_weight}
        """
        if is_dask(X) and len(self._alphas()) > 1:
            raise ValueError("On Dask, alpha must be one number. Pass one, or X.compute().")
        return self._fit(X, y, sample_weight)

    def _count_iterations(self, iterations: list[int]) -> Array:
        return np.maximum(iterations, 1)
