"""An exact SVM on rows that stay on Dask, by chunking (Boser, Guyon and Vapnik, 1992).

The problem is that of ``_solvers/svm.py``. A row whose dual variables are zero has no say in the
model, so the client solves the problem on the rows that it holds, with all others fixed at zero.
A pass then scores those others, and brings in some that violate the KKT conditions. Each round
raises the dual objective, and a pass that finds no violator proves the optimum of the whole.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from .._api.parameters import iteration_limit
from .._data.points import Array, Points
from .._data.targets import Targets
from .._data.values import RealTargets
from .._model.report import HISTORY_LENGTH, Report, summarise
from .._model.svm_dual import SvmDual
from .._runtime.memory import require_memory
from .._runtime.run import OutOfTimeError, Run
from .._solvers.svm import SvmProblem, fit_many
from .margins import Ends, Judge
from .svm_rows import SvmRows
from .svm_tasks import Findings, Question, Rows, largest

# A round takes in this many rows, or this many for each support vector if that is more.
LEAST_INTAKE = 4000
_INTAKE_PER_VECTOR = 2
# The held rows get this share of tol. The rest is room for the other rows.
_SHARE_OF_TOL = 0.5
# A held row is copied as it is joined, converted and packed, and the solver has arrays of its own.
_BYTES_PER_ENTRY, _BYTES_PER_VARIABLE = 48, 200
# A forecast of the support vectors is believed once two rounds have left this share of it.
_SETTLED_SHARE = 0.75


def _unit_of(targets: Targets | RealTargets) -> float:
    """What tol is a share of, as in the core: the spread of real targets, if that is under 1."""
    if isinstance(targets, Targets):
        return 1.0
    values = targets.values[targets.weights > 0]
    deviations = np.abs(values - np.median(values))
    return min(1.5 * float(np.median(deviations[deviations > 0])), 1) if deviations.any() else 1


class Chunking:
    """One fit. ``held`` are the rows on the client, in order, and ``problem`` is that on them.

    ``pose`` gives the problem on other rows. ``decider`` gives a model's decision function on so
    many threads, which goes to the workers.
    """

    def __init__(
        self,
        rows: SvmRows,
        held: Rows,
        problem: SvmProblem,
        pose: Callable[[Rows], SvmProblem],
        decider: Callable[[SvmDual, int], Callable[[Points], Array]],
        run: Run,
    ) -> None:
        self._rows, self._held, self._problem = rows, held, problem
        self._pose, self._decider, self._run = pose, decider, run
        self._unit = _unit_of(problem.targets)  # these rows are a fair sample
        self._tol = problem.tol * self._unit
        limit = iteration_limit(problem.max_iter)
        self._max_iter = math.inf if limit < 0 else limit
        self._violators: Array = rows.heights  # in each block, at the last pass
        self._forecasts: list[float] = []
        self._iterations: Any = 0  # of each pair
        self._history: list[Array] = []  # for each round, (3, pairs)

    def solve(self) -> tuple[SvmDual, Array]:
        """The model, with the reports of the whole problem, and the positions of its rows."""
        earlier, best = None, -math.inf
        while True:
            model = self._solve_held(earlier)
            reasons = {report.stop_reason for report in model.reports}
            is_last = "max_iter" in reasons or self._iterations.max() >= self._max_iter
            intake = max(LEAST_INTAKE, _INTAKE_PER_VECTOR * _vectors(model))
            try:
                ends, limits, excess = self._judge_held(model)
                found = self._scan(model, limits, 0 if is_last else intake)
            except OutOfTimeError:
                unknown = np.full(len(model.reports), np.inf)
                self._record(model, unknown)
                return self._reported(model, "max_time", unknown, unknown), self._held.positions
            outside = Ends.of_none(len(model.reports)).include(each.ends for each in found)
            violations = np.maximum(ends.include([outside]).violation, _all("kkt_violation", model))
            self._record(model, violations)
            if is_last or not self._violators.any():
                reason = "max_iter" if is_last else "stalled"
                gaps = self._gaps(model, outside, np.sum([each.losses for each in found], axis=0))
                return self._reported(model, reason, gaps, violations), self._held.positions
            self._require_room(model, intake)
            # Rows leave only while the objective rises, so the rounds cannot cycle.
            objective = _all("objective", model).sum()
            spare = max(LEAST_INTAKE, _vectors(model)) if objective > best else len(excess)
            self._exchange(model, excess, spare, found)
            earlier, best = model, max(best, objective)

    def _solve_held(self, earlier: SvmDual | None) -> SvmDual:
        problem = self._problem
        left = self._max_iter - np.max(self._iterations)
        problem.tol = _SHARE_OF_TOL * self._tol / _unit_of(problem.targets)
        problem.max_iter = None if left == math.inf else int(left)
        ((model,),) = fit_many([problem], self._run.without_progress())
        if earlier is not None:  # max_time may have left some pairs as they were
            is_left = np.isnan(model.intercepts)
            model.intercepts[is_left] = earlier.intercepts[is_left]
            model.squared_norms[is_left] = earlier.squared_norms[is_left]
        self._iterations = self._iterations + _all("iterations", model)
        return model

    def _judge(self, model: SvmDual, threads: int) -> Judge:
        decide = self._decider(model, threads)
        return Judge(decide, self._problem.classes, _vectors(model), self._problem.C)

    def _judge_held(self, model: SvmDual) -> tuple[Ends, Ends, Array]:
        """The held rows' ends, the limits that those set, and each row's excess over them."""
        if model.is_cut:
            raise OutOfTimeError
        judge, parts = self._judge(model, self._run.untimed.threads), []
        ends = Ends.of_none(judge.pairs)
        for batch in judge.batches(np.arange(len(self._held)), model.points):
            self._run.check()
            parts.append(judge.gradients(model.points, model.targets, batch, model.coef[batch]))
            parts[-1].extend(ends)
        limits = ends.widened(self._tol)
        return ends, limits, np.concatenate([part.excess(limits) for part in parts])

    def _scan(self, model: SvmDual, limits: Ends, intake: int) -> list[Findings]:
        """Half of the intake goes by the blocks' sizes, and half by where violators have been."""
        rows, violators = self._rows, self._violators
        quotas = intake * (rows.heights / rows.count + violators / violators.sum()) / 2
        question = Question(self._judge(model, 1), limits, intake > 0, seed=len(self._history))
        found = rows.scan(question, self._held, quotas, self._run)
        self._violators = np.array([each.violators for each in found])
        # Their number falls about geometrically.
        self._run.show(1 - math.log(2 + self._violators.sum()) / math.log(2 + rows.count))
        return found

    def _require_room(self, model: SvmDual, intake: int) -> None:
        """Rows that stay violators, however many are taken in, will be support vectors."""
        rows, forecasts = self._rows, self._forecasts
        forecasts.append(min([_vectors(model) + self._violators.sum(), *forecasts[-1:]]))
        is_believed = len(forecasts) > 2 and forecasts[-1] > _SETTLED_SHARE * forecasts[-3]
        needed = max(forecasts[-1] * is_believed, min(len(self._held) + intake, rows.count))
        variables = max(self._problem.classes - 1, 2)
        row_bytes = _BYTES_PER_ENTRY * rows.entries / rows.count + _BYTES_PER_VARIABLE * variables
        require_memory(
            needed * row_bytes,
            f"Holding the support vectors, about {needed:,.0f} of {rows.count:,} rows,",
            "Noisy targets and a small C or epsilon make many. Use Nystroem and a linear model, "
            "or fewer rows.",
        )

    def _exchange(self, model: SvmDual, excess: Array, spare: int, found: list[Findings]) -> None:
        """Keep the support vectors and the ``spare`` rows nearest to them, and add those found."""
        is_kept = np.asarray(model.coef.any(axis=1))
        others = np.flatnonzero(~is_kept)
        is_kept[others[largest(excess[others], spare)]] = True
        kept = np.flatnonzero(is_kept)
        rows = Rows.joined([self._held.take(kept), *(each.rows for each in found)])
        start = np.zeros((len(rows), model.coef.shape[1]))
        start[: len(kept)] = model.coef[kept]
        order = np.argsort(rows.positions)
        self._held = rows.take(order)
        self._problem = self._pose(self._held)
        self._problem.start = start[order]

    def _gaps(self, model: SvmDual, outside: Ends, losses: Array) -> Array:
        """The rows outside add nothing to the dual objective, and their loss to the primal one."""
        gaps = _all("duality_gap", model)
        if model.linear_coef is not None:  # such a pair's w may not be the one that its gap is for
            gaps[_all("stop_reason", model) == "stalled"] += np.inf
        if math.isfinite(self._problem.C):
            return np.asarray(gaps + self._problem.C * losses)
        # With a hard margin, w is scaled up until they are all beyond it.
        reach = 1 - np.maximum(np.maximum(outside.highest, -outside.lowest), 0)
        with np.errstate(divide="ignore", invalid="ignore"):
            growth = np.where(reach > 0, model.squared_norms * (reach**-2.0 - 1) / 2, np.inf)
        return np.asarray(gaps + growth)

    def _record(self, model: SvmDual, violations: Array) -> None:
        point = self._iterations, _all("objective", model), violations / self._unit
        self._history.append(np.array(point))

    def _reported(self, model: SvmDual, reason: str, gaps: Array, violations: Array) -> SvmDual:
        """``reason`` is for the pairs that have not converged."""
        history = np.array(self._history[-HISTORY_LENGTH:])
        route = f"chunking+{summarise(model.reports).route}".removesuffix("+none")
        reports = [
            Report(
                route,
                "converged" if violations[pair] <= self._tol else reason,
                int(self._iterations[pair]),
                own.objective,
                np.ascontiguousarray(history[:, :, pair]),
                gaps[pair],
                violations[pair],
            )
            for pair, own in enumerate(model.reports)
        ]
        return replace(model, reports=reports)


def _all(field: str, model: SvmDual) -> Array:
    return np.array([getattr(report, field) for report in model.reports])


def _vectors(model: SvmDual) -> int:
    return int(np.count_nonzero(model.coef.any(axis=1)))
