"""Ridge regression on many targets, by one factorisation.

Targets of +1 and -1 are given by where they are +1. For tall X they are never written out: the
normal equations need only each target's sum of rows, and they certify their own solution.
"""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import scipy.sparse as sp

from .. import _core
from .._data.centring import CentredRows
from .._data.points import Array
from .._data.values import RealTargets
from .._model.report import Report
from .._runtime.blas import one_blas_thread
from .._runtime.memory import batch_rows
from .._runtime.run import OutOfTimeError, Run
from .least_squares import LeastSquares
from .steps import Steps, bands

# Written-out targets go in groups, to bound the memory. Each group costs a pass over X, so it has
# at least this many.
_LEAST_GROUP = 16
_TARGET_ARRAYS = 4  # the targets, their weighted copy, the scores and the errors
# The normal equations give the objective as a difference. It may lose this many times its own size.
_TOLERABLE_CANCELLATION = 500
# After a call, BLAS's threads spin for a while and slow ours. Only a large system repays that.
_SIDE_FOR_ONE_THREAD = 1200


def solve_for_targets(
    rows: CentredRows,
    parts: Sequence[tuple[Any, float]],
    has_intercept: bool,
    tol: float,
    run: Run,
) -> Iterator[tuple[Array, list[Report]]]:
    """For each part, which is targets and their alpha, the table for X itself.

    All targets have the same weights. A table has no reports if its solve has failed.
    """
    weights, last = parts[0][0].weights, None
    first = LeastSquares(
        rows.points, rows.centre, np.empty(0), weights, 0, has_intercept, Steps.of(run)
    )
    is_small = min(rows.points.data.shape) <= _SIDE_FOR_ONE_THREAD
    for problem, (targets, _) in zip(first.path([each[1] for each in parts]), parts, strict=True):
        if targets is not last:
            (values, means), last = _values_and_means(targets, has_intercept), targets
        table, reports = np.zeros((1, rows.points.features + 1)), list[Report]()
        threads = one_blas_thread() if is_small else contextlib.nullcontext()
        with threads, contextlib.suppress(OutOfTimeError):
            table, reports = _solve(problem, values, tol)
        table[:, -1] += means if reports else 0
        yield rows.uncentred(table) if reports else table, reports


def _values_and_means(targets: Any, has_intercept: bool) -> tuple[Any, Any]:
    if not isinstance(targets, RealTargets):
        return targets.positives(), 0
    means = has_intercept * np.einsum(
        "i,ij", targets.weights / targets.weights.sum(), targets.columns
    )
    return targets.columns - means, means


def _solve(problem: LeastSquares, values: Any, tol: float) -> tuple[Array, list[Report]]:
    """``values`` has a column for each target. If it is sparse, it marks the +1s."""
    (rows, features), has_signs = problem.points.data.shape, sp.issparse(values)
    if (
        has_signs
        and problem.alpha > 0
        and rows >= features
        and _core.is_chosen("class_sums")
        and (found := _by_sums(problem, values, tol))
    ):
        return found
    table = np.empty((values.shape[1], features + 1))
    outcomes: list[Report] = []
    # With alpha = 0 each group repeats the SVD, which takes more memory than a large group anyway.
    length = rows if problem.alpha == 0 else max(rows, features)
    size = max(batch_rows(_TARGET_ARRAYS * length), _LEAST_GROUP)
    for group in bands(len(table), size):
        own = values[:, group]
        problem.targets = np.where(own.toarray(order="C"), 1.0, -1.0) if has_signs else own
        if (solution := problem.solve_directly()) is None:
            return table, []
        table[group] = solution
        outcomes += problem.judge(solution, tol)
    return table, outcomes


def _by_sums(
    problem: LeastSquares, positives: Any, tol: float
) -> tuple[Array, list[Report]] | None:
    """None if the normal equations cannot show that their solution meets ``tol``."""
    matrix, weights = problem.normal_matrix, problem.weights
    sides = 2 * problem.design.group_sums(
        weights, positives.indptr, positives.indices, problem.work
    )
    if problem.has_intercept:
        # Targets of 2 and 0 change only the intercept, and are small where positives are rare.
        target_squares = 2 * sides[:, -1]
    else:
        sides -= matrix[-1]
        sides[:, -1] = 0
        target_squares = np.full(len(sides), matrix[-1, -1])
    if (table := problem.solve_normal_equations(sides, 0)) is None:
        return None
    residuals = sides - problem.times_normal_matrix(table)
    objectives = target_squares - np.einsum("ij,ij->i", table, sides + residuals)
    sizes = np.square(np.abs(table) @ np.sqrt(matrix.diagonal())) + target_squares
    if not np.all(sizes <= _TOLERABLE_CANCELLATION * objectives):
        return None
    outcomes = problem.outcomes(objectives, residuals, tol, np.finfo(float).eps * sizes)
    table[:, -1] -= problem.has_intercept
    return (table, outcomes) if all(each.stop_reason == "converged" for each in outcomes) else None
