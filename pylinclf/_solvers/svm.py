"""What the training of every support vector machine shares. Each dual has the form

    maximise  p'beta - beta' K beta / 2
    subject to  a box for each beta_i, and fixed sums over one or two groups of them

where the box of row i is C times its weight. The core solves it by sequential minimal optimisation
(SMO) with second-order selection of pairs. With the linear kernel, a linear solver may go first.
"""

import contextlib
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import scipy.sparse as sp

from .. import _core
from .._api.parameters import Limits, stop_rule
from .._data.centring import shift_of
from .._data.points import Array
from .._model.pairs import coef_by_pair, pair_count, pairs_of_classes, sum_by_pair
from .._model.report import Report
from .._runtime.memory import cache_bytes, require_memory
from .._runtime.run import OutOfTimeError, Run
from ..kernels._training import TrainingGram
from .linear_svm import LinearRoute, PrimalSolution, is_too_wide
from .svm_choice import prefers_stored_matrix, smo_trial_steps

_BYTES_PER_PAIR = 2000  # its report and history, in C++ and in Python
# The rounding error that a decision may have, if it is a sum over uncentred support vectors.
_TOLERABLE_CANCELLATION = 1e-9
_NO_OPTIMUM = Report("", "unbounded", 0, 0.0, np.zeros((1, 3)), math.inf, math.inf)


def _sorted(coef: Any) -> Any:
    return coef.sorted_indices() if sp.issparse(coef) else coef


@dataclass(frozen=True)
class Solution:
    """A model of all pairs, for the Gram's centred points, in the layout of pairs.py."""

    coef: Array
    intercepts: Array  # NaN if max_time has left a pair at a warm start
    squared_norms: Array  # of w; likewise
    outcomes: Sequence[Report]
    iterations: Array
    linear_coef: Array | None = None  # the linear kernel's w, unless it is much larger than X

    @property
    def is_cut(self) -> bool:
        return any(outcome.stop_reason == "max_time" for outcome in self.outcomes)

    def resuming(self, intercepts: Array) -> Self:
        """Each pair that has been left at its start gets that start's entry of ``intercepts``."""
        is_left = np.isnan(self.intercepts)
        return replace(self, intercepts=np.where(is_left, intercepts, self.intercepts))

    def conceding(self, is_lost: Array, intercepts: Array, labels: Array) -> Self:
        """These pairs have no optimum. Each gets w = 0, and its entry of ``intercepts``."""
        is_kept = ~is_lost
        return replace(
            self,
            coef=self.coef * is_kept[pairs_of_classes(self.coef.shape[1] + 1)][labels],
            intercepts=np.where(is_lost, intercepts, self.intercepts),
            squared_norms=self.squared_norms * is_kept,
            outcomes=[_NO_OPTIMUM if is_lost[k] else own for k, own in enumerate(self.outcomes)],
            linear_coef=None if self.linear_coef is None else self.linear_coef * is_kept[:, None],
        )


@dataclass(frozen=True)
class SvmTraining:
    """A machine that is not one-vs-one has the layout of two classes, the second of them empty."""

    gram: TrainingGram
    labels: Array
    classes: int
    limits: Limits
    shrinking: bool

    def _train(self, job: _core.SvmJob) -> "_core._SvmResult":
        raise NotImplementedError

    def _solve_primal(self, route: LinearRoute, bounds: Array, is_open: Array) -> PrimalSolution:
        """Solve the pairs that are open by a linear solver."""
        raise NotImplementedError

    def require_memory(self, solutions: int, other_bytes: int = 0) -> None:
        pairs = pair_count(self.classes)
        each = pairs * _BYTES_PER_PAIR + 24 * len(self.labels) * self.classes
        require_memory(
            solutions * each + other_bytes,
            f"One-vs-one over {self.classes:,} classes ({pairs:,} pairs)",
            "If y is a regression target, use SVR. For this many classes, use "
            "LogisticRegression or LinearSVC.",
        )

    def solve(
        self, weights: Array, Cs: Sequence[float], start: Array | None, run: Run, share: float = 1
    ) -> list[Solution]:
        """Solve for each of the rising ``Cs``. A row of weight zero is left out."""
        self.require_memory(len(Cs))
        with np.errstate(over="ignore", invalid="ignore"):
            bounds = np.where(weights > 0, Cs[0] * weights, 0)
        if math.isfinite(Cs[0]) and not np.isfinite(bounds).all():
            raise _core.MagnitudeError(
                "C times the weights overflows: their magnitude is too large."
            )
        scales = np.array([1, *(C / Cs[0] for C in Cs[1:])])
        if not self.gram.is_linear or math.isinf(Cs[0]):
            solutions = self._smo(
                bounds, scales, start, run, share, by_features=self.gram.is_linear
            )
            return list(map(self._with_linear_coef, solutions))
        trials: Sequence[Solution | None] = [None] * len(Cs)
        if steps := smo_trial_steps(self.gram.centred, self.labels, self.classes, bounds):
            share /= 2
            trials = self._smo(bounds, scales, start, run, share, most_steps=steps)
        return [
            self._finish_linear(bounds * scale, trial, run, share / len(Cs))
            for scale, trial in zip(scales, trials, strict=True)
        ]

    def has_dual(self, solution: Solution) -> bool:
        """A duality gap needs a positive semi-definite kernel, which the solution may refute."""
        if self.gram.is_mercer or not self.gram.seems_mercer:
            return self.gram.is_mercer
        squared_norm = np.nansum(solution.squared_norms)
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
        self,
        bounds: Array,
        scales: Array,
        start: Array | None,
        run: Run,
        share: float,
        *,
        most_steps: int | None = None,
        by_features: bool = False,
    ) -> list[Solution]:
        """``by_features`` takes the linear kernel's products as X (X' coef)."""
        limits = [n for n in (self.limits.max_iter, most_steps) if n is not None and n >= 0]
        expression = self.gram.expression
        if not by_features and _core.is_chosen(
            "stored_gram", prefers_stored_matrix(self.gram, self.classes)
        ):
            with contextlib.suppress(OutOfTimeError):
                expression = self.gram.stored(run.abandonable)
        job = _core.SvmJob(
            expression=expression,
            bounds=bounds,
            scales=scales,
            start=start,
            rule=stop_rule(self.limits.tol, min(limits, default=None)),
            cache_bytes=cache_bytes(self.limits.cache_size, len(bounds)),
            shrinking=self.shrinking,
            linear_rows=self.gram.centred.matrix if by_features else None,
            execution=run.stage(share),
        )
        coef, intercepts, norms, outcomes = self._train(job)
        iterations = np.reshape([outcome.iterations for outcome in outcomes], norms.shape)
        pairs = norms.shape[1]
        return [
            Solution(coef[k], intercepts[k], norms[k], outcomes[k * pairs :][:pairs], iterations[k])
            for k in range(len(scales))
        ]

    def _finish_linear(
        self, bounds: Array, trial: Solution | None, run: Run, share: float
    ) -> Solution:
        """A linear solver takes the pairs that SMO has not solved. SMO then confirms ``tol``."""
        reasons = [outcome.stop_reason for outcome in trial.outcomes] if trial else ["max_iter"]
        is_open = np.isin(reasons, ["max_iter", "stalled"])
        if trial and not is_open.any():
            return self._with_linear_coef(trial)
        centred, pairs = self.gram.centred, pair_count(self.classes)
        primal = PrimalSolution.empty(len(centred), self.classes)
        if not is_too_wide(centred, self.classes):
            route = LinearRoute(centred, self.limits, run, share / 2)
            primal = self._solve_primal(route, bounds, np.broadcast_to(is_open, pairs))
        start, intercepts, iterations = primal.coef, primal.intercepts, primal.iterations
        if trial:
            start = np.where(
                is_open[pairs_of_classes(self.classes)][self.labels], start, trial.coef
            )
            intercepts = np.where(is_open, intercepts, trial.intercepts)
            iterations = np.where(is_open, iterations, trial.iterations)
        (solution,) = self._smo(bounds, np.ones(1), start, run, share / 2, by_features=True)
        solution = replace(
            solution.resuming(intercepts), iterations=solution.iterations + iterations
        )
        solution = self._with_linear_coef(solution)
        # SMO stalls when w is lost in the cancellation of huge alphas, and the clock can stop the
        # linear solver before its alphas have caught up with its w. That w is then the better one.
        for pair, (table, gap) in primal.models.items():
            outcome = solution.outcomes[pair]
            is_worse = outcome.stop_reason in ("stalled", "max_time") and gap < outcome.duality_gap
            if is_worse and solution.linear_coef is not None:
                solution.linear_coef[pair], solution.intercepts[pair] = table[:-1], table[-1]
        return solution

    def _with_linear_coef(self, solution: Solution) -> Solution:
        if not self.gram.is_linear:
            return solution
        points = self.gram.centred
        if pair_count(self.classes) * points.features > 4 * points.data.size + 2**20:
            return solution
        return replace(solution, linear_coef=coef_by_pair(*self._support(solution)))
