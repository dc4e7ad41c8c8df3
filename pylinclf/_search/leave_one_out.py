"""Scoring a ridge's values of alpha on each row in turn, with no fit for each."""

import copy
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from .._data.centring import CentredRows
from .._data.label_sets import LabelSets
from .._data.magnitudes import require_moderate
from .._data.points import Array, Points
from .._data.targets import Targets
from .._data.values import RealTargets
from .._estimator.posing import dressed, expect_rows_like, pose
from .._model.classes import classes_of
from .._model.linear import LinearModel
from .._runtime.blas import one_blas_thread
from .._runtime.run import OutOfTimeError, Run
from .._solvers.least_squares import LeastSquares
from .._solvers.leave_one_out import LeaveOneOut
from .._solvers.steps import Steps
from .folds import Search
from .results import Measures
from .scoring import ONLY_METRIC, WEIGHTS, HeldOut, rows_of, tie_breakers
from .tasks import Dataset


def _values_and_weights(targets: Any) -> tuple[Array, Array]:
    """The target of each row and score; and the weights, in one column or one for each score."""
    weights = targets.weights[:, None]
    if isinstance(targets, RealTargets):
        return targets.columns, weights
    if isinstance(targets, Targets):
        scored = np.arange(len(targets.classes))[len(targets.classes) == 2 :]
        return np.where(targets.labels[:, None] == scored, 1.0, -1.0), weights
    marks = targets.indicators.toarray(order="C")
    if not targets.shares_weights:
        weights = weights * np.where(marks, targets.factors[:, 1], targets.factors[:, 0])
    return np.where(marks, 1.0, -1.0), weights


def score_left_out_rows(
    model: Any,
    data: Dataset,
    alphas: Sequence[float],
    search: Search,
    metadata: dict[str, Any],
    *,
    keeps_rows: bool,
    by_target: bool,
) -> Measures:
    started, points, measures = time.perf_counter(), data.points, Measures((len(alphas), 1))
    targets = pose(model, points, data.y, data.weights).targets
    require_moderate(points.magnitude)
    values, weights = _values_and_weights(targets)
    if np.count_nonzero(weights, axis=0).min() < 2:
        raise ValueError("Leave-one-out needs more than 1 sample with a weight above zero.")
    rows = CentredRows.of(points, targets.weights, model.fit_intercept)

    def solver_for(values: Array, weights: Array) -> LeaveOneOut:
        has_intercept = bool(model.fit_intercept)
        problem = LeastSquares(
            rows.points, rows.centre, values, weights, 0, has_intercept, Steps.of(run).untimed
        )
        return LeaveOneOut.of(problem, np.array(alphas), Steps.of(run))

    def all_errors() -> Iterator[Array]:
        if weights.shape[1] > 1:
            by_label = zip(values.T[..., None], weights.T.copy(), strict=True)
            errors = [list(solver_for(*each).errors()) for each in by_label]
            yield from map(np.hstack, zip(*errors, strict=True))
            return
        solver = solver_for(values, weights[:, 0])
        yield from solver.errors()
        is_whole = isinstance(targets, RealTargets) or len(targets.live) == len(targets.classes)
        if solver.is_resolved and is_whole:
            measures.fitted = partial(_fitted, model, data, rows, targets, solver)

    timed = copy.copy(model).set_params(max_time=search.seconds_left())
    with Run(timed) as run, one_blas_thread():
        try:
            for c, errors in enumerate(all_errors()):
                solved = time.perf_counter()
                # A label that all rows have, or none, is constant.
                if isinstance(targets, LabelSets):
                    errors[:, np.isin(targets.classes, targets.live, invert=True)] = 0
                if search.scoring.is_default:
                    kept = np.square(errors, out=errors) * weights
                    scores, facts = {ONLY_METRIC: -kept.mean()}, dict[str, Any]()
                else:
                    kept = values - errors
                    scores, facts = _score_decisions(model, kept, targets, data.y, search, metadata)
                if by_target and kept.shape[1] > 1:
                    facts["by_target"] = _by_target(model, kept, targets, search, metadata)
                if not search.scoring.is_default:
                    kept[targets.weights == 0] = np.nan
                facts |= {"fit_time": solved - started, "score_time": time.perf_counter() - solved}
                measures.record((c, 0), scores, facts | ({"rows": kept} if keeps_rows else {}))
                run.show((c + 1) / len(alphas))
                started = time.perf_counter()
                if c + 1 < len(alphas):
                    Steps.of(run).check()
        except OutOfTimeError:
            measures.stop_reasons.add("max_time")
    return measures


def _model_of(targets: Any, coef: Array, intercepts: Array, features: int) -> LinearModel:
    if isinstance(targets, RealTargets):
        return LinearModel(coef, intercepts, features, has_target_axis=targets.values.ndim > 1)
    return LinearModel(coef, intercepts, features, classes_of(targets, is_softmax=False))


def _by_target(
    model: Any, kept: Array, targets: RealTargets, search: Search, metadata: dict[str, Any]
) -> Array:
    """``kept`` is the weighted squared errors, or for a scorer the predictions."""
    if search.scoring.is_default:
        return np.asarray(-kept.mean(axis=0))
    found = (
        _score_decisions(model, kept[:, [k]], own, own.values, search, metadata)[0]
        for k, own in enumerate(map(targets.only, targets.live))
    )
    return np.array([next(iter(scores.values())) for scores in found])


def _score_decisions(
    model: Any,
    decisions: Array,
    targets: Any,
    y: Any,
    search: Search,
    metadata: dict[str, Any],
) -> tuple[dict[str, float], dict[str, Any]]:
    """Scores them through a model whose decision function is the identity."""
    outputs, rows = decisions.shape[1], np.flatnonzero(targets.weights)
    model = dressed(model, _model_of(targets, np.eye(outputs), np.zeros(outputs), outputs))
    if np.any(targets.weights != 1):
        metadata = metadata | {WEIGHTS: targets.weights}
    codes = targets.labels[rows] if isinstance(targets, Targets) else None
    held = HeldOut(Points(decisions), rows, y[rows], rows_of(metadata, rows, len(decisions)), codes)
    return search.scoring(model, held.points, held), tie_breakers(model, held.points, held)


def _fitted(
    model: Any, data: Dataset, rows: CentredRows, targets: Any, solver: LeaveOneOut, alpha: float
) -> Any:
    """The model of all rows from the same factorisation, or None if it does not meet ``tol``."""
    model, problem = copy.copy(model).set_params(alpha=alpha, verbose=0), solver.problem
    problem.alpha, solver.steps = alpha, solver.steps.untimed
    with one_blas_thread():
        table = problem.with_intercepts(solver.coef(alpha))
    reports = problem.judge(table, model.tol)
    coef, intercepts = table[:, :-1], rows.uncentred(table)[:, -1].copy()
    record = _model_of(targets, coef, intercepts, data.points.features)
    model = dressed(model, replace(record, columns=rows.columns, reports=reports))
    expect_rows_like(model, data.points, data.X)
    return model if model.report_.converged else None
