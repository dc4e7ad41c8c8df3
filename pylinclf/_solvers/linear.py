"""Linear problems, and their way to the plan in the core:

    minimise  C sum_i weight_i loss(y_i, x_i W + b) + sum_j factor_j (l1 |W_j| + l2 W_j^2 / 2)
    subject to  lower_j <= W_j <= upper_j

Least squares is reported as scikit-learn states it: a ridge divided by C, as  sum_i weight_i
error_i^2 + alpha ||W||^2, and an elastic net divided by twice the weights' sum as well.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self, cast

import numpy as np

from .. import _core
from .._api.parameters import stop_rule
from .._core import Loss
from .._data.centring import CentredRows
from .._data.features import FeaturePenalties
from .._data.label_sets import LabelSets, to_all_labels
from .._data.magnitudes import column_magnitudes, require_moderate, require_resolvable
from .._data.points import Array, Points
from .._data.targets import Targets, score_handicap, to_all_classes
from .._data.values import RealTargets
from .._model.classes import classes_of
from .._model.linear import LinearModel
from .._model.report import CONSTANT_MODEL, NoMarginError, Report
from .._runtime.memory import require_memory
from .._runtime.run import Run
from .many_targets import solve_for_targets

_BYTES_PER_REPORT = 800


class Objective(NamedTuple):
    """The part of a problem that parameters alone decide."""

    loss: Loss
    C: float = 1  # infinity asks for a hard tube
    l1: float = 0
    l2: float = 1
    method: str = ""  # a solver that the user has asked for
    is_mean: bool = False  # whether the weights count as shares of their sum

    @classmethod
    def ridge(cls, alpha: float, loss: Loss = Loss.SQUARED) -> Self:
        return cls(loss, 0.5 / alpha) if alpha else cls(loss, l2=0)

    @property
    def is_least_squares(self) -> bool:
        return self.loss in (Loss.SQUARED, Loss.SQUARED_ERROR)

    @property
    def is_penalised(self) -> bool:
        return self.l1 > 0 or self.l2 > 0


class Solution(NamedTuple):
    """Of the outputs that have a problem, at each step of a path."""

    columns: Array | None  # those that the tables have, unless they have all
    tables: Array  # (steps, outputs, columns + 1), with the intercepts last
    slopes: Array | None  # the dual points, flat
    reports: list[Report]  # step by step


@dataclass(slots=True)
class LinearProblem:
    rows: Any  # Points, or rows on Dask, which ``solve`` the problem themselves
    targets: Targets | LabelSets | RealTargets
    objective: Objective
    has_intercept: bool
    tol: float
    max_iter: int | None
    scales: Sequence[float] = (1,)  # a path: C times each of these, rising
    start: Array | None = None  # a coefficient table
    by_output: Sequence[Objective] = ()  # if each score has an objective of its own
    wants_slopes: bool = False
    features: FeaturePenalties | None = None

    @property
    def C(self) -> float:
        """What multiplies the weights."""
        objective = self.objective
        return objective.C / self.targets.weights.sum() if objective.is_mean else objective.C

    @property
    def free_columns(self) -> Array:
        """Marks the features that neither a penalty nor a bound restrains."""
        is_free = np.full(self.rows.features, not self.objective.is_penalised)
        if self.features is None:
            return is_free
        return np.asarray((is_free | (self.features.factors == 0)) & ~self.features.is_bounded)

    @property
    def has_free_columns(self) -> bool:
        if self.features is None:
            return not self.objective.is_penalised
        return bool(self.free_columns.any())

    @property
    def loss(self) -> Loss:
        loss, targets = self.objective.loss, self.targets
        has_rivals = isinstance(targets, Targets) and len(targets.live) > 2
        return Loss.SOFTMAX if has_rivals and loss is Loss.LOGISTIC else loss

    def for_core(self) -> _core.LinearProblem:
        C, (l1, l2, method) = self.C, self.objective[2:5]
        costs, is_hard = self.targets.weights, math.inf == C and self.objective.loss is Loss.TUBE
        if 0 < C < 1:
            costs = C * costs  # which cannot overflow
        elif not (C == 1 or is_hard):
            with np.errstate(over="ignore", invalid="ignore"):
                costs = C * costs
        labels, classes, label_sets, real = self.targets.for_core()
        rule = stop_rule(self.tol, self.max_iter)
        posed = _core.LinearProblem(
            *(self.loss, labels, classes, costs, label_sets, real, l1, l2, self.has_intercept),
            *(rule, self.scales, self.start, method, is_hard, self.wants_slopes),
        )
        if self.features is not None:
            posed.set_features(np.array(self.features))
        return posed

    def in_own_units(self, reports: list[Report]) -> list[Report]:
        """Restate the reports of the core."""
        if not self.objective.is_least_squares:
            return reports
        count, C = len(reports) // len(self.scales), self.C
        return [each.rescaled(1 / (C * self.scales[k // count])) for k, each in enumerate(reports)]


def fit_many(problems: Sequence[LinearProblem], run: Run) -> list[list[LinearModel]]:
    """For each of some problems that share their rows, the model at each step of its path."""
    return list(map(_models, problems, _solve(problems, run, 1 / len(problems))))


def gains_together(problem: LinearProblem, count: int, work: _core.Execution) -> bool:
    """Whether ``fit_many`` would share X X', or its products, among so many problems like this."""
    if _constant_model(problem) is not None or problem.by_output:
        return False
    return _core.gains_together(problem.rows.matrix, problem.for_core(), count, work)


def _solve(problems: Sequence[LinearProblem], run: Run, share: float) -> list[Solution]:
    found, left, posed = [], [], []
    for problem in problems:
        found.append(own := _solved_or_posed(problem, run, share, len(problems)))
        if not isinstance(own, Solution):
            left.append(problem)
            posed.append(own)
    solved = solve_in_core(left, run.stage(share * len(left)), posed) if left else []
    return [own if isinstance(own, Solution) else solved.pop(0) for own in found]


def require_model_memory(points: Points, outputs: int, size: float) -> None:
    require_memory(
        size + _BYTES_PER_REPORT * outputs,
        lambda: (
            f"A linear model of {max(outputs, 2):,} classes, on {len(points):,} rows of "
            f"{points.features:,} features,"
        ),
        "Use fewer features or classes. If y is a regression target, use a regressor.",
    )


def solve_in_core(
    problems: Sequence[LinearProblem],
    work: _core.Execution,
    posed: Sequence[_core.LinearProblem] = (),
) -> list[Solution]:
    """``posed`` is the same problems as the core takes them, if the caller has those."""
    points, outputs = problems[0].rows, problems[0].targets.outputs
    found = _core.fit_linear(
        points.matrix,
        posed or [problem.for_core() for problem in problems],
        work,
        lambda size: require_model_memory(points, outputs, size),
    )
    return [
        Solution(columns, tables, slopes, problem.in_own_units(reports))
        for problem, (columns, tables, slopes, reports) in zip(problems, found, strict=True)
    ]


def _solved_or_posed(
    problem: LinearProblem, run: Run, share: float, count: int
) -> Solution | _core.LinearProblem:
    """The solution if that is found outside the core, and otherwise the problem for the core."""
    rows, targets, is_local = problem.rows, problem.targets, type(problem.rows) is Points
    require_moderate(rows.magnitude)
    if (intercept := _constant_model(problem)) is not None:
        outputs = targets.outputs if isinstance(targets, RealTargets) else min(targets.outputs, 1)
        tables = np.zeros((len(problem.scales), outputs, 1)) + intercept
        reports = [CONSTANT_MODEL] * len(tables) * max(outputs, 1)
        return Solution(np.empty(0, int), tables, None, reports)
    if not problem.objective.is_penalised:
        require_resolvable(column_magnitudes(rows, targets.weights) if is_local else rows.largest)
    if not is_local:
        return rows.solve(problem, run)  # type: ignore[no-any-return]
    if problem.by_output and not _has_many_lapack_values(problem):
        return _joined(_solve(_by_output(problem), run, share / len(targets.live)))
    if problem.by_output:
        return _by_alphas(problem, run, share)
    posed, is_squared = problem.for_core(), problem.objective.is_least_squares
    if (
        is_squared
        and _core.prefers_lapack(rows.without_empty_columns()[1].matrix, posed)
        # LAPACK would compute a dense X X' again for each problem.
        and (count == 1 or rows.is_sparse or not gains_together(problem, count, run.untimed))
    ):
        steps = [replace(problem, scales=[scale]) for scale in problem.scales]
        columns, by_step, reports = _by_lapack(steps, run, share)
        stacked = np.stack(by_step) if len(by_step) > 1 else by_step[0][None]
        return Solution(columns, stacked, None, reports)
    return _iteratively(problem, run, share) if _has_many_values(problem) else posed


def _has_many_values(problem: LinearProblem) -> bool:
    return isinstance(problem.targets, RealTargets) and problem.targets.outputs > 1


def _has_many_lapack_values(problem: LinearProblem) -> bool:
    """Whether a regression's targets, which have an alpha each, can share X'X or X X'."""
    return (
        _has_many_values(problem)
        and len(problem.scales) == 1
        and problem.objective.is_penalised
        and _core.prefers_lapack(problem.rows.without_empty_columns()[1].matrix, problem.for_core())
    )


def _constant_model(problem: LinearProblem) -> float | None:
    """Its intercept, if only one class has weight, no label varies, or one tube holds all of y."""
    targets, features = problem.targets, problem.features
    allows_zero = features is None or not features.nearest_zero.any()
    if isinstance(targets, RealTargets):
        lowest, highest = targets.span(problem.has_intercept)
        is_constant = allows_zero and highest - lowest <= 2 * targets.epsilon
        return (lowest + highest) / 2 if is_constant else None
    if len(targets.live) >= (2 if isinstance(targets, Targets) else 1):
        return None
    if not allows_zero:
        raise ValueError("Only one class has weight, and bounds rule out a constant model.")
    return 0


def _by_output(problem: LinearProblem) -> list[LinearProblem]:
    targets: Any = problem.targets
    start, parts = problem.start, []
    for k, label in enumerate(targets.live):
        objective = problem.by_output[label] if problem.by_output else problem.objective
        own = replace(problem, targets=targets.only(label), objective=objective, by_output=())
        own.start = None if start is None or len(start) != len(targets.live) else start[k : k + 1]
        parts.append(own)
    return parts


def _joined(parts: list[Solution]) -> Solution:
    """Of one output each. They have the same columns, but for a constant model, which has none."""
    widest = max(parts, key=lambda part: part.tables.shape[2])
    steps, _, width = widest.tables.shape
    tables = np.zeros((steps, len(parts), width))
    for k, part in enumerate(parts):
        tables[:, k, width - part.tables.shape[2] :] = part.tables[:, 0]
    reports = [part.reports[step] for step in range(steps) for part in parts]
    return Solution(widest.columns, tables, None, reports)


def _iteratively(problem: LinearProblem, run: Run, share: float) -> Solution:
    if not _has_many_values(problem):
        return solve_in_core([problem], run.stage(share))[0]
    return _joined(solve_in_core(_by_output(problem), run.stage(share)))


def _by_alphas(problem: LinearProblem, run: Run, share: float) -> Solution:
    """Targets that have the same alpha share a factor too."""
    groups: dict[Objective, Any] = {}
    for target, objective in enumerate(problem.by_output):
        groups.setdefault(objective, []).append(target)
    alike, targets = replace(problem, by_output=(), start=None), cast(Any, problem.targets)
    parts = [
        replace(alike, objective=key, targets=targets.only(own)) for key, own in groups.items()
    ]
    columns, tables, reports = _by_lapack(parts, run, share)
    order = np.argsort(np.concatenate(list(groups.values())))
    return Solution(columns, np.vstack(tables)[None, order], None, [reports[k] for k in order])


def _by_lapack(
    parts: list[LinearProblem], run: Run, share: float
) -> tuple[Array | None, list[Array], list[Report]]:
    """The columns, tables and reports of problems of one step, with the same rows and weights."""
    first, outputs = parts[0], max(each.targets.outputs for each in parts)
    points, has_intercept = first.rows, first.has_intercept
    rows = CentredRows.of(points, first.targets.weights, has_intercept)
    size = sum(each.targets.outputs for each in parts) * rows.points.features
    require_model_memory(points, outputs, 8 * (size + outputs * points.features))
    posed = [(each.targets, each.objective.l2 / (2 * each.C) / each.scales[0]) for each in parts]
    found = solve_for_targets(rows, posed, has_intercept, first.tol, run)
    tables, every = [], []
    for part, (table, reports) in zip(parts, found, strict=True):
        # Where rounding has hurt the direct solution, Newton's method repairs it. With no penalty,
        # its steps would drift from the shortest solution.
        is_hurt = any(each.stop_reason != "converged" for each in reports)
        if not reports or (is_hurt and part.objective.is_penalised):
            near = LinearModel(table[:, :-1], table[:, -1], points.features, None, rows.columns)
            start = near.table() if reports and np.isfinite(table).all() else part.start
            _, (table,), _, reports = _iteratively(
                replace(part, start=start), run, share / len(parts)
            )
        tables.append(table)
        every += reports
    return rows.columns, tables, every


def _models(problem: LinearProblem, solution: Solution) -> list[LinearModel]:
    """With scores for the classes that have no weight, and the labels that never vary."""
    targets, rows, (columns, tables, _, reports) = problem.targets, problem.rows, solution
    is_softmax, count = problem.objective.loss is Loss.LOGISTIC, len(reports) // len(tables)
    classes = (
        None if isinstance(targets, RealTargets) else classes_of(targets, is_softmax=is_softmax)
    )
    models, per_row = [], 0.5 / targets.weights.sum() if problem.objective.is_mean else 1
    for step in range(len(tables)):
        own = reports[step * count : (step + 1) * count]
        coef, intercepts = tables[step, :, :-1], tables[step, :, -1].copy()
        if isinstance(targets, Targets):
            if is_softmax and len(coef) > 1:
                # Softmax does not see a shift that all classes share. Take the one that sums to 0.
                intercepts -= intercepts.mean()
                if problem.features is not None:
                    coef = problem.features.centred(coef, columns, problem.objective.is_penalised)
                elif not problem.objective.is_penalised:
                    coef -= coef.mean(axis=0)
            coef, intercepts = to_all_classes(
                coef, intercepts, targets.live, len(targets.classes), is_softmax=is_softmax
            )
        elif isinstance(targets, LabelSets):
            coef, intercepts = to_all_labels(coef, intercepts, targets, score_handicap(is_softmax))
        elif own[0].stop_reason == "unbounded":
            raise NoMarginError(
                "There is no hard tube (C=inf): no linear function is within "
                f"epsilon={targets.epsilon:g} of every target. Raise epsilon, or use a finite C."
            )
        elif problem.objective.is_mean:
            own = [each.rescaled(per_row) for each in own]
        models.append(LinearModel(coef, intercepts, rows.features, classes, columns, own))
        models[-1].has_target_axis = isinstance(targets, RealTargets) and targets.values.ndim > 1
        # A fit that has run out of time spends none on transposing its coefficients.
        if rows.is_sparse and all(each.stop_reason != "max_time" for each in own):
            models[-1].order = "F"
    return models
