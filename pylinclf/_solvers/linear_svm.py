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
from .._data.centring import NO_CENTRE
from .._data.points import Array, Points
from .._estimator.parameters import Limits, stop_rule
from .._runtime.run import Run
from .pairs import pair_count
from .tube import TubeUnits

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
        return self._train(
            None if start is None else start.table,
            loss=_core.Loss.HINGE,
            labels=is_positive.astype(np.int64),
            classes=2,
            costs=bounds,
            has_intercept=has_intercept,
        )

    def tube(
        self,
        y: Array,
        units: TubeUnits,
        bounds: Array,
        epsilon: float,
        start: LinearFit | None = None,
    ) -> LinearFit:
        fit = self._train(
            None if start is None else units.to_solver(start.table),
            **units.core_arguments(_core.Loss.TUBE, y, bounds, epsilon),
            has_intercept=True,
        )
        return replace(
            fit,
            coef=units.spread * fit.coef,
            table=units.from_solver(fit.table),
            duality_gap=units.spread**2 * fit.duality_gap,
        )

    def _train(self, start: Array | None, **problem: Any) -> LinearFit:
        gap = max(_GAP_PER_TOL * self.limits.tol, _SMALLEST_GAP)
        tables, slopes, (outcome,) = _core.train_linear(
            design=_core.Design(self.points.matrix, NO_CENTRE),
            **problem,
            l1=0,
            l2=1,
            method=_core.Method.AUTO,
            start=None if start is None else start[None],
            rule=stop_rule(gap, self.limits.max_iter),
            wants_slopes=True,
            execution=self.run.stage(self.share),
        )
        converged = outcome.stop_reason == "converged"
        return LinearFit(
            -slopes.ravel(), tables[0], outcome.duality_gap, outcome.iterations, converged
        )
