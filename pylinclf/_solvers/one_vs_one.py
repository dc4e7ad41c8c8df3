"""The one-vs-one problems of an SVC, for one C or a path of them. Each pair's dual is

    maximise  y'beta - beta' K beta / 2
    subject to  sum(beta) = 0  and  0 <= y_i beta_i <= bound_i

where beta_i = y_i alpha_i, and bound_i is C times row i's weight. The core solves it by sequential
minimal optimisation (SMO) with second-order selection of pairs.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from .. import _core
from .._data.centring import shift_of
from .._data.points import Array
from .._estimator.parameters import Limits, stop_rule
from .._runtime.memory import cache_bytes, require_memory
from .._runtime.run import Run
from ..kernels._training import TrainingGram
from .linear_svm import solve_primal
from .pairs import coef_by_pair, pair_count, sum_by_pair

_BYTES_PER_PAIR = 2000  # its report and history, in C++ and in Python
# Up to this many rows, SMO from an earlier solution beats a linear solver from nothing.
_ROWS_FOR_WARM_SMO = 2000
# The rounding error that a decision may have, if it is a sum over uncentred support vectors.
_TOLERABLE_CANCELLATION = 1e-9


def _sorted(weights: Any) -> Any:
    return weights.sorted_indices() if sp.issparse(weights) else weights


class NoMarginError(ValueError):
    """A hard margin was asked for, and there is none."""


@dataclass(frozen=True)
class Solution:
    """A model of all pairs, for the Gram's centred points, in the layout of pairs.py."""

    coef: Array
    intercepts: Array
    margins: Array
    outcomes: Sequence[_core.Report]
    iterations: Array
    linear_coef: Array | None = None  # the linear kernel's w, unless it is much larger than X


@dataclass(frozen=True)
class SvmTraining:
    gram: TrainingGram
    labels: Array
    classes: int
    limits: Limits
    shrinking: bool

    def solve(
        self, weights: Array, Cs: Sequence[float], start: Array | None, run: Run, share: float = 1
    ) -> list[Solution]:
        """Solve for each of the rising ``Cs``. A row of weight zero is left out."""
        require_memory(
            len(Cs)
            * (pair_count(self.classes) * _BYTES_PER_PAIR + 24 * len(weights) * self.classes),
            f"One-vs-one over {self.classes:,} classes ({pair_count(self.classes):,} pairs)",
            "If y is a regression target, use KernelRidge. For this many classes, use "
            "LogisticRegression or LinearSVC.",
        )
        if len(Cs) > 1 and self.gram.is_linear:
            share /= len(Cs)
            return [self.solve(weights, [C], start, run, share)[0] for C in Cs]
        with np.errstate(over="ignore", invalid="ignore"):
            bounds = np.where(weights > 0, Cs[0] * weights, 0)
        if math.isfinite(Cs[0]) and not np.isfinite(bounds).all():
            raise ValueError("C times the weights overflows: their magnitude is too large.")
        if self.gram.is_linear:
            return [self._solve_linear(bounds, start, run, share)]
        scales = np.array([1, *(C / Cs[0] for C in Cs[1:])])
        return self._smo(bounds, scales, start, run.stage(share))

    def has_dual(self, solution: Solution) -> bool:
        """A duality gap needs a positive semi-definite kernel, which the solution may refute."""
        if self.gram.is_mercer or not self.gram.seems_mercer:
            return self.gram.is_mercer
        objective = sum(outcome.objective for outcome in solution.outcomes)
        squared_norm = 2 * (np.abs(solution.coef).sum() - objective)
        return bool(squared_norm >= -self.gram.noise * np.square(solution.coef).sum())

    def uncentre(self, solution: Solution) -> tuple[Any, Array]:
        """The linear kernel's w, if it is worth keeping, and the intercepts for uncentred X."""
        centre = self.gram.centre
        if solution.linear_coef is not None:
            return solution.linear_coef, solution.intercepts - shift_of(
                solution.linear_coef, centre
            )
        if not centre.size:
            return None, solution.intercepts
        # A dense w for each pair would be larger than X, and even a sparse one repeats each row for
        # each of its pairs. Keep it only if the sum over uncentred support vectors would cancel.
        rows, labels, coef = self._support(solution)
        intercepts = solution.intercepts - sum_by_pair(rows @ centre, labels, coef)
        largest_sum = sum_by_pair(np.ones(len(coef)), labels, np.abs(coef)).max()
        cancels = np.finfo(float).eps * largest_sum * (centre @ centre) > _TOLERABLE_CANCELLATION
        return _sorted(sum_by_pair(rows, labels, coef)) if cancels else None, intercepts

    def _support(self, solution: Solution) -> tuple[Any, Array, Array]:
        """The centred support vectors, their labels and their coefficients."""
        support = np.flatnonzero(solution.coef.any(axis=1))
        return self.gram.centred.exact(support), self.labels[support], solution.coef[support]

    def _smo(
        self, bounds: Array, scales: Array, start: Array | None, work: _core.Execution
    ) -> list[Solution]:
        coef, intercepts, margins, outcomes = _core.train_svm(
            expression=self.gram.expression,
            labels=self.labels,
            classes=self.classes,
            bounds=bounds,
            scales=scales,
            start=start,
            rule=stop_rule(self.limits.tol, self.limits.max_iter),
            cache_bytes=cache_bytes(self.limits.cache_size, len(bounds)),
            shrinking=self.shrinking,
            linear_rows=self.gram.centred.matrix if self.gram.is_linear else None,
            execution=work,
        )
        if any(outcome.stop_reason == "unbounded" for outcome in outcomes):
            raise NoMarginError(
                "The hard margin (C=inf) vanishes: with this kernel the classes are not separable, "
                "or only by under 1e-6 of the data's radius. Use a finite C, and scale X if its "
                "magnitude is extreme."
            )
        iterations = np.reshape([outcome.iterations for outcome in outcomes], margins.shape)
        pairs = margins.shape[1]
        return [
            Solution(
                coef[k], intercepts[k], margins[k], outcomes[k * pairs :][:pairs], iterations[k]
            )
            for k in range(len(scales))
        ]

    def _solve_linear(self, bounds: Array, start: Array | None, run: Run, share: float) -> Solution:
        """Solve by a linear solver, and then by SMO, which usually only has to confirm ``tol``."""
        points = self.gram.centred
        model_size = pair_count(self.classes) * points.features
        keeps_coef = model_size <= 4 * points.data.size + 2**20
        primal = None
        if np.isfinite(bounds).all() and (start is None or len(points) > _ROWS_FOR_WARM_SMO):
            primal = solve_primal(
                points, self.labels, self.classes, bounds, self.limits, run, share / 2
            )
            start = primal.coef
        (solution,) = self._smo(bounds, np.ones(1), start, run.stage(share / 2))
        if primal is not None:
            solution = replace(solution, iterations=solution.iterations + primal.iterations)
        if not keeps_coef:
            return solution
        linear_coef = coef_by_pair(*self._support(solution))
        # SMO stalls when w is lost in the cancellation of huge alphas, and the clock can stop the
        # linear solver before its alphas have caught up with its w. That w is then the better one.
        for pair, (table, gap) in primal.models.items() if primal is not None else ():
            outcome = solution.outcomes[pair]
            if outcome.stop_reason in ("stalled", "max_time") and gap < outcome.duality_gap:
                linear_coef[pair], solution.intercepts[pair] = table[:-1], table[-1]
        return replace(solution, linear_coef=linear_coef)
