"""Logistic and softmax regression in a kernel's feature space:

    minimise  sum_i cost_i log_loss(y_i, f(x_i) + b) + ||f||^2 / 2,  where f = K a

and cost_i is C times row i's weight. The method runs in C++: Newton's, or on many rows nonlinear
conjugate gradients. This file prepares its start and its preconditioner, both from a Nystroem
approximation of K on a few sampled rows, the landmarks. With the linear kernel, the problem is
logistic regression on X itself. (Zhu and Hastie, 2005.)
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
from .._model.expansion import Expansion
from .._model.linear import LinearModel
from .._model.report import Report
from .._runtime.blas import one_blas_thread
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
from .steps import Steps

# The preconditioner has landmarks times outputs unknowns, and is factored at every step.
_MOST_UNKNOWNS = 2000
_ROWS_PER_LANDMARK = 10
_FEWEST_LANDMARKS = 64
_STIFF_COST = 1000  # above this cost, small eigenvalues of K matter, so use more landmarks
_LEAST_CURVATURE = 1e-9  # so that every row with a cost may be a landmark
_EXTRA_ACCURACY = 1e-3
_START_TOL = 1e-3
_START_SHARE = 0.1  # of the progress bar
# Newton steps on a few landmarks, once the set-up has run out of time.
_QUICK_STEPS = 4


@dataclass(frozen=True)
class KernelLogisticProblem:
    gram: TrainingGram
    targets: Targets
    C: float
    has_intercept: bool
    limits: Limits
    start: Expansion  # its intercepts are those for uncentred X

    @cached_property
    def costs(self) -> Array:
        return self.targets.costs(self.C)

    def solve(self, run: Run) -> Expansion:
        if self.gram.is_linear:
            model = self._by_features(run)
        else:
            with one_blas_thread():
                model = self._by_kernel(run)
        if self.targets.outputs > 1:  # softmax does not see a shift that all classes share
            model.intercepts = model.intercepts - model.intercepts.mean()
        return model

    def _by_features(self, run: Run) -> Expansion:
        gram, start, rule = self.gram, self.start, (self.limits.tol, self.limits.max_iter)
        w = start.linear_coef
        w = gram.linear_coef(start.coef, run.untimed) if w is None else w
        table = np.column_stack([w, start.intercepts + shift_of(w, gram.centre)])
        table, duals, report = self._solve_on(gram.centred, table, rule, run.stage())
        return Expansion(duals, table[:, -1], [report], table[:, :-1].copy())

    def _by_kernel(self, run: Run) -> Expansion:
        # The landmarks' own problem needs no Gram product, so it is a cheap start. If the kernel
        # has low rank it is the solution, and steps in the null space would only add rounding.
        model, is_warm, count = self.start, self.start.coef.any(), self._landmark_count()
        chances = np.sign(self.costs)
        if pilot_count(count) < count and _core.is_chosen("pilot"):
            chances = self._by_curvature(self._draw(chances, pilot_count(count), run), run)
        landmarks = self._draw(chances, count, run)
        spans_all = landmarks.spans(self.gram)
        if not is_warm or (spans_all and run.seconds_left):
            tol = self.limits.tol * _EXTRA_ACCURACY if spans_all else _START_TOL
            model = self._on_landmarks(landmarks, tol, run)
        if is_warm or run.seconds_left:
            model = self._by_newton(landmarks, model, spans_all, run)
        model.has_dual = self.gram.seems_mercer and not landmarks.refutes_mercer(self.gram)
        return model

    def _solve_on(
        self, features: Points, start: Array, rule: tuple[float, int | None], work: _core.Execution
    ) -> tuple[Array, Array, Report]:
        """Solve on explicit features. Returns the coefficient table, the duals and the outcome."""
        objective = Objective(_core.Loss.LOGISTIC, self.C, method="newton")
        problem = LinearProblem(features, self.targets, objective, self.has_intercept, *rule)
        problem.start, problem.wants_slopes = start if start.any() else None, True
        ((columns, (table,), slopes, (report,)),) = solve_in_core([problem], work)
        table = LinearModel(table[:, :-1], table[:, -1], features.features, None, columns).table()
        return table, -np.asarray(slopes).reshape(len(features), -1), report

    def _landmark_count(self) -> int:
        rows, outputs = len(self.gram.points), self.targets.outputs
        count = max(rows // _ROWS_PER_LANDMARK // outputs, _FEWEST_LANDMARKS)
        # The set-up takes time as rows times the count squared, and a product as rows squared.
        count = min(count, int(math.sqrt(rows * self.gram.expression.cost)))
        count = rows if self.costs.max() > _STIFF_COST else count
        affordable = affordable_landmarks(self.limits.cache_size, rows)
        return min(count, _MOST_UNKNOWNS // outputs, affordable)

    def _by_curvature(self, pilot: Landmarks, run: Run) -> Array:
        """Each row's chance to be a landmark. A rough model shows which rows have curvature."""
        rough = self._on_landmarks(pilot, _START_TOL, run)
        w = pilot.features[pilot.rows].T @ rough.coef[pilot.rows]
        scores = pilot.features @ w + rough.intercepts
        p = softmax(scores * [0, 1] if scores.shape[1] == 1 else scores, axis=1)
        return np.asarray(self.costs * ((p * (1 - p)).sum(axis=1) + _LEAST_CURVATURE))

    def _draw(self, chances: Array, count: int, run: Run) -> Landmarks:
        steps = Steps.of(run)
        try:
            landmarks = choose_landmarks(self.gram, chances, count, steps)
        except OutOfTimeError:
            landmarks = quick_landmarks(self.gram, chances, steps)
        if landmarks.is_indefinite:
            raise ValueError(
                "The kernel is not positive semi-definite on these rows, so the objective has no "
                "minimum. See kernels.check_mercer."
            )
        return landmarks

    def _on_landmarks(self, landmarks: Landmarks, tol: float, run: Run) -> Expansion:
        """The best model in the landmarks' span, with the report to make if time ends there."""
        features, start = landmarks.features, self.start
        if run.seconds_left > 0:
            rule, work = (tol, self.limits.max_iter), run.stage(_START_SHARE)
        else:
            # The basis is triangular, so its first columns are a basis of the first landmarks.
            features = features[:, : quick_count(len(features))]
            rule, work = (_START_TOL, _QUICK_STEPS), run.untimed
        projected = np.column_stack([start.coef.T @ features, start.intercepts])
        table, _, report = self._solve_on(Points(features), projected, rule, work)
        coef = np.zeros((len(features), len(table)))
        coef[landmarks.rows] = landmarks.basis[:, : features.shape[1]] @ table[:, :-1].T
        # The linear solver's gap holds only in the landmarks' span. The full problem's optimum is
        # not negative, so the objective itself bounds its gap.
        objective = report.objective
        report = Report("landmarks", "max_time", 0, objective, [[0, objective, 1]], objective)
        return Expansion(coef, table[:, -1], [report])

    def _by_newton(
        self, landmarks: Landmarks, start: Expansion, spans_all: bool, run: Run
    ) -> Expansion:
        is_free = iteration_limit(self.limits.max_iter) < 0  # quick steps are too many to count
        # This cache only saves time, so free memory may shrink it.
        budget = cache_bytes(self.limits.cache_size, len(self.costs))
        coef, intercepts, report = _core.train_kernel_logistic(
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
            execution=run.stage(1 - _START_SHARE),
        )
        return Expansion(coef, intercepts, [report])
