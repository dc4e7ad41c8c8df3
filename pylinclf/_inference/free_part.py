"""The columns of a problem that are neither fixed nor penalised, on the rows that have weight."""

from functools import cached_property
from typing import Any

import numpy as np

from .._data.points import Array
from .._runtime.memory import require_memory
from .._solvers.linear import LinearProblem
from .design import Design
from .errors import Sample, standard_errors
from .likelihood import Information


class FreePart:
    """Its methods take and give all the coefficients, of which ``is_used`` marks its own."""

    def __init__(self, problem: LinearProblem, sample: Sample, is_used: Array) -> None:
        self.problem, self.sample, self.is_used = problem, sample, is_used
        self.rows, self._first = np.flatnonzero(problem.targets.weights), int(problem.has_intercept)
        X, width = problem.rows.data, int(is_used.sum())
        side = width * (1 if problem.objective.is_least_squares else problem.targets.outputs)
        entries = 2 * X.nnz if problem.rows.is_sparse else len(self.rows) * width
        require_memory(
            8 * (3 * entries + 8 * side**2),
            f"A summary of {side:,} coefficients on {len(self.rows):,} rows",
            "Use fewer features or classes.",
        )
        self.design = Design(self._columns(is_used), problem.has_intercept)
        self.is_aliased = np.zeros(len(is_used), bool)
        self.is_aliased[is_used] = self.design.aliased()
        self._last: tuple[Array, Information] | None = None

    def _columns(self, which: Array) -> Any:
        return self.problem.rows.data[:, np.flatnonzero(which[self._first :])][self.rows]

    @cached_property
    def _offsets(self) -> Any:
        return self._columns(~self.is_used).astype(np.float64)

    def scores(self, coef: Array) -> Array:
        offsets = self._offsets @ coef[~self.is_used]
        return np.asarray(self.design.scores(coef[self.is_used]) + offsets)

    def magnitudes(self, coef: Array) -> Array:
        """Of the terms in each row's score, which bound its rounding."""
        design, sizes = self.design, np.abs(coef[self.is_used])
        own = abs(design.matrix) @ (sizes * design.scale[:, None]) + np.abs(design.centre) @ sizes
        return np.asarray(own + abs(self._offsets) @ np.abs(coef[~self.is_used]))

    def information_of_squares(self, side: Array) -> Information:
        """Targets share it, unless they are held at different bounds."""
        among = side[self.is_used] == 0
        if self._last is None or np.any(self._last[0] != among):
            self._last = among, Information.of_squares(self.design, among, self.sample.weights)
        return self._last[1]

    def pull(self, side: Array, residuals: Array, curvatures: Array) -> float:
        """Twice what the loss would gain if a coefficient left its bound. It is 0 at an optimum."""
        side = side[self.is_used]
        held = self.design.matrix[:, np.flatnonzero(side)]
        inward = -side[side != 0] * (held.T @ (self.sample.weights * residuals[:, 0]))
        stiffness = ((held**2).T @ curvatures).clip(np.finfo(float).tiny)
        return float((inward.clip(0) ** 2 / stiffness).max(initial=0))

    def errors(
        self, information: Information, residuals: Array, variance: float | None
    ) -> tuple[Array, Array]:
        to_users = np.zeros((len(self.is_used), information.change.shape[1]))
        to_users[self.is_used] = self.design.to_users() @ information.change
        return standard_errors(self.sample, information, to_users, residuals, variance)
