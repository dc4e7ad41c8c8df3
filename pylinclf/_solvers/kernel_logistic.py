"""Logistic and softmax regression in a kernel's feature space:

    minimise  sum_i cost_i log_loss(y_i, f(x_i) + b) + ||f||^2 / 2,  where f = K a

and cost_i is C times row i's weight. The method is Newton's, with preconditioned conjugate
gradients for each step, and runs in C++. This file prepares its start and its preconditioner, both
from a Nystroem approximation of K on a few sampled rows, the landmarks.
"""

from dataclasses import dataclass

import numpy as np

from .. import _core
from .._data.centring import NO_CENTRE
from .._data.points import Array
from .._data.targets import Targets
from .._estimator.parameters import Limits, stop_rule
from .._estimator.report import Outcome, PythonOutcome
from .._runtime.memory import cache_bytes
from .._runtime.run import Run
from ..kernels._training import TrainingGram
from .landmarks import (
    Landmarks,
    affordable_landmarks,
    choose_landmarks,
    quick_count,
    quick_landmarks,
)
from .solution import KernelSolution
from .steps import OutOfTimeError, Steps

# The preconditioner has landmarks times outputs unknowns, and is factored at every step.
_MOST_UNKNOWNS = 2000
_ROWS_PER_LANDMARK = 10
_FEWEST_LANDMARKS = 64
_STIFF_COST = 1000  # above this cost, small eigenvalues of K matter, so use more landmarks
_EXTRA_ACCURACY = 1e-3
_START_TOL = 1e-3
_START_SHARE = 0.2  # of the progress bar
# Newton steps on a few landmarks, once the set-up has run out of time.
_QUICK_STEPS = 4


@dataclass(frozen=True)
class KernelLogisticProblem:
    gram: TrainingGram
    targets: Targets
    costs: Array
    has_intercept: bool
    limits: Limits
    run: Run

    def solve(self, dual_coef: Array, intercepts: Array) -> tuple[KernelSolution, bool]:
        """Solve from this start. Also returns whether the kernel allows a duality gap."""
        if self.gram.is_linear:
            rule = stop_rule(self.limits.tol, self.limits.max_iter)
            table, duals, report = self._solve_on(self.gram.centred.matrix, rule, self.run.stage())
            return KernelSolution(duals, table[:, -1], report, table[:, :-1].copy()), True
        landmarks = self._landmarks()
        has_dual = self.gram.seems_mercer and not landmarks.refutes_mercer(self.gram)
        return KernelSolution(*self._solve_by_newton(landmarks, dual_coef, intercepts)), has_dual

    def _solve_on(
        self, features: _core.Matrix, rule: _core.StopRule, work: _core.Execution
    ) -> tuple[Array, Array, _core.Report]:
        """Solve on explicit features. Returns the coefficient table, the duals and the outcome."""
        table, slopes, (outcome,) = _core.train_linear(
            design=_core.Design(features, NO_CENTRE),
            loss=_core.Loss.SOFTMAX if len(self.targets.live) > 2 else _core.Loss.LOGISTIC,
            labels=self.targets.live_labels,
            classes=len(self.targets.live),
            costs=self.costs,
            l1=0,
            l2=1,
            has_intercept=self.has_intercept,
            method=_core.Method.NEWTON,
            start=None,
            rule=rule,
            wants_slopes=True,
            execution=work,
        )
        return table, -slopes[0], outcome

    def _landmarks(self) -> Landmarks:
        rows, outputs = len(self.gram.points), self.targets.outputs
        count = max(rows // _ROWS_PER_LANDMARK // outputs, _FEWEST_LANDMARKS)
        count = rows if self.costs.max() > _STIFF_COST else count
        count = min(
            count, _MOST_UNKNOWNS // outputs, affordable_landmarks(self.limits.cache_size, rows)
        )
        try:
            landmarks = choose_landmarks(self.gram, self.targets.weights, count, Steps.of(self.run))
        except OutOfTimeError:
            landmarks = quick_landmarks(self.gram, self.targets.weights, Steps.of(self.run))
        if landmarks.is_indefinite:
            raise ValueError(
                "The kernel is not positive semi-definite on these rows, so the objective has no "
                "minimum. See kernels.check_mercer."
            )
        return landmarks

    def _solve_on_landmarks(self, landmarks: Landmarks) -> tuple[Array, Array, Outcome]:
        """The best model in the landmarks' span, and the outcome to report if time ends there."""
        features = landmarks.features
        if self.run.seconds_left > 0:
            tol = self.limits.tol * _EXTRA_ACCURACY if landmarks.has_low_rank else _START_TOL
            rule, work = stop_rule(tol, self.limits.max_iter), self.run.stage(_START_SHARE)
        else:
            # The basis is triangular, so its first columns are a basis of the first landmarks.
            features = features[:, : quick_count(len(features))]
            rule, work = stop_rule(_START_TOL, _QUICK_STEPS), self.run.untimed
        table, _, start = self._solve_on(_core.Matrix(features), rule, work)
        coef = np.zeros((len(features), len(table)))
        coef[landmarks.rows] = landmarks.basis[:, : features.shape[1]] @ table[:, :-1].T
        # The linear solver's gap holds only in the landmarks' span. The full problem's optimum is
        # not negative, so the objective itself bounds its gap.
        objective = start.objective
        outcome = PythonOutcome("max_time", 0, objective, np.array([[0, objective, 1]]), objective)
        return coef, table[:, -1], outcome

    def _solve_by_newton(
        self, landmarks: Landmarks, coef: Array, intercepts: Array
    ) -> tuple[Array, Array, Outcome]:
        # The landmarks' own problem needs no Gram product, so it is a cheap start. If the kernel
        # has low rank it is the solution, and steps in the null space would only add rounding.
        if not coef.any() or (landmarks.has_low_rank and self.run.seconds_left > 0):
            coef, intercepts, outcome = self._solve_on_landmarks(landmarks)
            if self.run.seconds_left == 0:
                return coef, intercepts, outcome
        # This cache only saves time, so free memory may shrink it.
        budget = cache_bytes(self.limits.cache_size, len(coef))
        return _core.train_kernel_logistic(
            expression=self.gram.expression,
            labels=self.targets.live_labels,
            classes=len(self.targets.live),
            costs=self.costs,
            has_intercept=self.has_intercept,
            landmarks=landmarks.rows,
            basis=_core.Design(_core.Matrix(landmarks.basis), NO_CENTRE),
            features=_core.Design(_core.Matrix(landmarks.features), NO_CENTRE),
            coef=coef,
            intercepts=intercepts,
            rule=stop_rule(self.limits.tol, self.limits.max_iter),
            cache_bytes=max(budget - landmarks.features.nbytes, 0),
            execution=self.run.stage(1 - _START_SHARE),
        )
