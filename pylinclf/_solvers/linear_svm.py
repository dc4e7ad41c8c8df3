"""The linear kernel's problems, by the solvers of ``LinearSVC`` and ``LinearSVR``:

    minimise  ||w||^2 / 2 + sum_i bound_i loss_i(w . x_i + b)

where bound_i is C times row i's weight, and the loss is a hinge or a tube. The core uses dual
coordinate descent, or an augmented Lagrangian method where that is slow. SMO then starts from the
dual coefficients.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from .. import _core
from .._api.parameters import Limits
from .._data.points import Array, Points
from .._data.targets import Targets
from .._data.values import RealTargets
from .._model.linear import LinearModel
from .._model.pairs import pair_count
from .._runtime.run import Run
from .linear import LinearProblem, Objective, solve_in_core

# A relative duality gap of this share of SMO's `tol` leaves SMO few steps to take.
_GAP_PER_TOL = 1e-4
_SMALLEST_GAP = 1e-10
# The pairs' own coefficients are a fallback for when SMO stalls. They are not kept beyond this many
# values: problems so wide are well conditioned anyway.
_MOST_KEPT_VALUES = 2**22


def is_too_wide(points: Points, classes: int) -> bool:
    """Whether the pairs' w would cost more than the kernel values."""
    values = pair_count(classes) * points.features
    return bool(values > _MOST_KEPT_VALUES + 100 * classes * points.data.size)


@dataclass(frozen=True)
class LinearFit:
    coef: Array  # the duals
    table: Array  # [w, b]
    duality_gap: float
    iterations: int
    converged: bool


@dataclass(frozen=True)
class PrimalSolution:
    coef: Array  # the duals, in the layout of ``pairs``
    models: dict[int, tuple[Array, float]]  # [w, b] of each pair, and its duality gap
    intercepts: Array
    iterations: Array

    @classmethod
    def empty(cls, rows: int, classes: int) -> Self:
        pairs = pair_count(classes)
        return cls(np.zeros((rows, classes - 1)), {}, np.zeros(pairs), np.zeros(pairs, dtype=int))

    @classmethod
    def of(cls, fit: LinearFit) -> Self:
        solution = cls.empty(len(fit.coef), 2)
        solution.add(0, (slice(None), 0), fit)
        return solution

    def add(self, pair: int, places: Any, fit: LinearFit) -> None:
        self.coef[places], self.iterations[pair] = fit.coef, fit.iterations
        self.intercepts[pair] = fit.table[-1]
        if len(self.iterations) * len(fit.table) <= _MOST_KEPT_VALUES:
            self.models[pair] = fit.table, fit.duality_gap


@dataclass(frozen=True)
class LinearRoute:
    """Linear fits on some rows. Each takes ``share`` of the run, and may start from an earlier."""

    points: Points
    limits: Limits
    run: Run
    share: float

    def split(self, parts: int) -> Self:
        return replace(self, share=self.share / parts)

    def hinge(
        self, is_positive: Array, bounds: Array, has_intercept: bool, start: LinearFit | None = None
    ) -> LinearFit:
        targets = Targets(
            np.arange(2), is_positive.astype(np.int64), bounds, np.ones(2), bounds, np.arange(2)
        )
        return self._train(targets, _core.Loss.HINGE, has_intercept, start)

    def tube(
        self, y: Array, bounds: Array, epsilon: float, start: LinearFit | None = None
    ) -> LinearFit:
        return self._train(RealTargets(y, bounds, epsilon), _core.Loss.TUBE, True, start)

    def _train(
        self, targets: Any, loss: _core.Loss, has_intercept: bool, start: LinearFit | None
    ) -> LinearFit:
        gap = max(_GAP_PER_TOL * self.limits.tol, _SMALLEST_GAP)
        problem = LinearProblem(
            self.points, targets, Objective(loss), has_intercept, gap, self.limits.max_iter
        )
        problem.start, problem.wants_slopes = start and start.table[None], True
        ((columns, (table,), slopes, (report,)),) = solve_in_core(
            [problem], self.run.stage(self.share)
        )
        table = LinearModel(
            table[:, :-1], table[:, -1], self.points.features, None, columns
        ).table()
        converged = report.stop_reason == "converged"
        return LinearFit(-slopes, table[0], report.duality_gap, report.iterations, converged)
