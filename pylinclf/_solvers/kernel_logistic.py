"""Logistic and softmax regression in a kernel's feature space:

    minimise  sum_i cost_i log_loss(y_i, f(x_i) + b) + ||f||^2 / 2,  where f = K a

and cost_i is C times row i's weight. The method runs in C++: Newton's, or on many rows nonlinear
conjugate gradients. This file prepares its start and its preconditioner, both from a Nystroem
approximation of K on a few sampled rows, the landmarks. The rows that matter are those with
curvature, so a pilot model on a few landmarks guides the choice of the rest.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import softmax

from .. import _core
from .._api.parameters import Limits, iteration_limit, stop_rule
from .._data.centring import NO_CENTRE, shift_of
from .._data.points import Array, Points
from .._data.targets import Targets
from .._model.linear import LinearModel
from .._model.report import Report
from .._runtime.memory import cache_bytes
from .._runtime.run import OutOfTimeError, Run
from ..kernels._training import TrainingGram
from .landmarks import (
    Landmarks,
    affordable_landmarks,
    choose_landmarks,
    pilot_count,
    quick_count,
    quick_landmarks,
)
from .linear import LinearProblem, Objective, solve_in_core
from .solution import KernelSolution, KernelStart
from .steps import Steps

# The preconditioner has landmarks times outputs unknowns, and is factored at every step.
_MOST_UNKNOWNS = 2000
_ROWS_PER_LANDMARK = 10
_FEWEST_LANDMARKS = 64
_STIFF_COST = 1000  # above this cost, small eigenvalues of K matter, so use more landmarks
_EXTRA_ACCURACY = 1e-3
_START_TOL = 1e-3
_START_SHARE = 0.1  # of the progress bar, for each round of landmarks
# Newton steps on a few landmarks, once the set-up has run out of time.
_QUICK_STEPS = 4


@dataclass(frozen=True)
class KernelLogisticProblem:
    gram: TrainingGram
    targets: Targets
    C: float
    has_intercept: bool
    limits: Limits
    run: Run

    @cached_property
    def costs(self) -> Array:
        return self.targets.costs(self.C)

    def solve(self, start: KernelStart) -> tuple[KernelSolution, bool]:
        """Also returns whether the kernel allows a duality gap."""
        if self.gram.is_linear:
            rule, work = (self.limits.tol, self.limits.max_iter), self.run.stage()
            w = start.linear_coef
            w = self.gram.linear_coef(start.coef, self.run.untimed) if w is None else w
            table = np.column_stack([w, start.intercepts + shift_of(w, self.gram.centre)])
            table, duals, report = self._solve_on(self.gram.centred, table, rule, work)
            return KernelSolution(duals, table[:, -1], report, table[:, :-1].copy()), True
        # The landmarks' own problem needs no Gram product, so it is a cheap start. If the kernel
        # has low rank it is the solution, and steps in the null space would only add rounding.
        count, solution = self._landmark_count(), None
        is_warm = start.coef.any()
        first_count = pilot_count(count) if _core.is_chosen("pilot") else count
        landmarks = self._draw(np.sign(self.costs), first_count)
        if first_count < count and self.run.seconds_left > 0:
            solution = self._solve_on_landmarks(landmarks, start, _START_TOL)
            start = start if is_warm else KernelStart(solution.coef, solution.intercepts)
            if self.run.seconds_left > 0:
                chances = landmarks.chances(self.gram, self._curvatures(landmarks, solution))
                del landmarks
                landmarks = self._draw(chances, count)
        has_dual = self.gram.seems_mercer and not landmarks.refutes_mercer(self.gram)
        spans_all = landmarks.spans(self.gram)
        if self.run.seconds_left > 0 and (spans_all or not is_warm):
            tol = self.limits.tol * _EXTRA_ACCURACY if spans_all else _START_TOL
            solution = self._solve_on_landmarks(landmarks, start, tol)
            start = KernelStart(solution.coef, solution.intercepts)
        if self.run.seconds_left == 0 and not is_warm:
            return solution or self._solve_on_landmarks(landmarks, start, _START_TOL), has_dual
        return KernelSolution(*self._solve_by_newton(landmarks, start, spans_all)), has_dual

    def _solve_on(
        self, features: Points, start: Array, rule: tuple[float, int | None], work: _core.Execution
    ) -> tuple[Array, Array, _core.Report]:
        """Solve on explicit features. Returns the coefficient table, the duals and the outcome."""
        objective = Objective(_core.Loss.LOGISTIC, self.C, method="newton")
        problem = LinearProblem(features, self.targets, objective, self.has_intercept, *rule)
        problem.start, problem.wants_slopes = start if start.any() else None, True
        ((columns, (table,), slopes, (report,)),) = solve_in_core([problem], work)
        table = LinearModel(table[:, :-1], table[:, -1], features.features, None, columns).table()
        return table, -np.reshape(slopes, (len(features), -1)), report

    def _landmark_count(self) -> int:
        rows, outputs = len(self.gram.points), self.targets.outputs
        count = max(rows // _ROWS_PER_LANDMARK // outputs, _FEWEST_LANDMARKS)
        # The set-up takes time as rows times the count squared, and a product as rows squared.
        count = min(count, int(math.sqrt(rows * self.gram.expression.cost)))
        count = rows if self.costs.max() > _STIFF_COST else count
        affordable = affordable_landmarks(self.limits.cache_size, rows)
        return min(count, _MOST_UNKNOWNS // outputs, affordable)

    def _draw(self, chances: Array, count: int) -> Landmarks:
        try:
            landmarks = choose_landmarks(self.gram, chances, count, Steps.of(self.run))
        except OutOfTimeError:
            landmarks = quick_landmarks(self.gram, self.targets.weights, Steps.of(self.run))
        if landmarks.is_indefinite:
            raise ValueError(
                "The kernel is not positive semi-definite on these rows, so the objective has no "
                "minimum. See kernels.check_mercer."
            )
        return landmarks

    def _curvatures(self, landmarks: Landmarks, solution: KernelSolution) -> Array:
        """The trace of each row's Hessian, for a model in the landmarks' span."""
        w = landmarks.features[landmarks.rows].T @ solution.coef[landmarks.rows]
        scores = landmarks.features @ w + solution.intercepts
        probabilities = softmax(scores * [0, 1] if scores.shape[1] == 1 else scores, axis=1)
        return np.asarray(self.costs * (probabilities * (1 - probabilities)).sum(axis=1))

    def _solve_on_landmarks(
        self, landmarks: Landmarks, start: KernelStart, tol: float
    ) -> KernelSolution:
        """The best model in the landmarks' span, with the outcome to report if time ends there."""
        features = landmarks.features
        if self.run.seconds_left > 0:
            rule, work = (tol, self.limits.max_iter), self.run.stage(_START_SHARE)
        else:
            # The basis is triangular, so its first columns are a basis of the first landmarks.
            features = features[:, : quick_count(len(features))]
            rule, work = (_START_TOL, _QUICK_STEPS), self.run.untimed
        projected = np.column_stack([start.coef.T @ features, start.intercepts])
        table, _, report = self._solve_on(Points(features), projected, rule, work)
        coef = np.zeros((len(features), len(table)))
        coef[landmarks.rows] = landmarks.basis[:, : features.shape[1]] @ table[:, :-1].T
        # The linear solver's gap holds only in the landmarks' span. The full problem's optimum is
        # not negative, so the objective itself bounds its gap.
        objective = report.objective
        outcome = Report(
            "landmarks", "max_time", 0, objective, np.array([[0, objective, 1]]), objective
        )
        return KernelSolution(coef, table[:, -1], outcome)

    def _solve_by_newton(
        self, landmarks: Landmarks, start: KernelStart, spans_all: bool
    ) -> tuple[Array, Array, Report]:
        is_free = iteration_limit(self.limits.max_iter) < 0  # quick steps are too many to count
        # This cache only saves time, so free memory may shrink it.
        budget = cache_bytes(self.limits.cache_size, len(self.costs))
        return _core.train_kernel_logistic(
            expression=self.gram.expression,
            labels=self.targets.live_labels,
            classes=len(self.targets.live),
            costs=self.costs,
            has_intercept=self.has_intercept,
            landmarks=landmarks.rows,
            basis=_core.Design(_core.Matrix(landmarks.basis), NO_CENTRE),
            features=_core.Design(_core.Matrix(landmarks.features), NO_CENTRE),
            coef=start.coef,
            intercepts=start.intercepts,
            rule=stop_rule(self.limits.tol, self.limits.max_iter),
            cache_bytes=max(budget - landmarks.features.nbytes, 0),
            starts_quick=_core.is_chosen(
                "quick_steps", is_free and len(self.costs) > _MOST_UNKNOWNS and not spans_all
            ),
            execution=self.run.stage(1 - 2 * _START_SHARE),
        )
