"""The linear kernel's one-vs-one problems, by the solvers of ``LinearSVC``. For each pair:

    minimise  ||w||^2 / 2 + sum_i bound_i max(0, 1 - y_i (w . x_i + b))

where bound_i is C times row i's weight. The core uses dual coordinate descent, or an augmented
Lagrangian method where that is slow. SMO then starts from the dual coefficients.
"""

import itertools
from dataclasses import dataclass

import numpy as np

from .. import _core
from .._data.centring import NO_CENTRE
from .._data.points import Array, Points
from .._estimator.parameters import Limits, stop_rule
from .._runtime.run import Run
from .pairs import pair_count

# A relative duality gap of this share of SMO's `tol` leaves SMO few steps to take.
_GAP_PER_TOL = 1e-4
_SMALLEST_GAP = 1e-10
# The pairs' own coefficients are a fallback for when SMO stalls. They are not kept beyond this many
# values: problems so wide are well conditioned anyway.
_MOST_KEPT_VALUES = 2**22


@dataclass(frozen=True)
class PrimalSolution:
    coef: Array  # the duals, in the layout of ``pairs``
    models: dict[int, tuple[Array, float]]  # [w, b] of each pair, and its duality gap
    iterations: Array


def solve_primal(
    points: Points,
    labels: Array,
    classes: int,
    bounds: Array,
    is_wanted: Array,
    limits: Limits,
    run: Run,
    share: float,
) -> PrimalSolution:
    """``is_wanted`` says which pairs to solve, or with one entry, whether to solve all."""
    pairs = pair_count(classes)
    is_wanted = np.broadcast_to(is_wanted, pairs)
    solution = PrimalSolution(np.zeros((len(points), classes - 1)), {}, np.zeros(pairs, dtype=int))
    if pairs * points.features > _MOST_KEPT_VALUES + 100 * classes * points.data.size:
        return solution  # so wide that a model costs more than the kernel values
    members = [np.flatnonzero((labels == label) & (bounds > 0)) for label in range(classes)]
    for pair, (first, second) in enumerate(itertools.combinations(range(classes), 2)):
        if not (is_wanted[pair] and members[first].size and members[second].size):
            continue
        rows = np.concatenate([members[first], members[second]])
        rows = np.arange(len(points)) if classes == 2 else np.sort(rows)
        is_first = labels[rows] == first
        tables, slopes, (outcome,) = _core.train_linear(
            design=_core.Design((points if classes == 2 else points.take(rows)).matrix, NO_CENTRE),
            loss=_core.Loss.HINGE,
            labels=is_first.astype(np.int64),
            classes=2,
            costs=bounds[rows],
            l1=0,
            l2=1,
            has_intercept=True,
            method=_core.Method.AUTO,
            start=None,
            rule=stop_rule(max(_GAP_PER_TOL * limits.tol, _SMALLEST_GAP), limits.max_iter),
            wants_slopes=True,
            execution=run.stage(share / pairs),
        )
        solution.coef[rows, np.where(is_first, second - 1, first)] = -slopes.ravel()
        solution.iterations[pair] = outcome.iterations
        if pairs * points.features <= _MOST_KEPT_VALUES:
            solution.models[pair] = tables[0], outcome.duality_gap
    return solution
