"""A linear fit whose sums over rows are Dask tasks. The solvers run on the client.

The problem is rewritten as in memory: empty columns are dropped, rows that lie far from zero are
centred, and a regression's targets are put in units of their spread.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from .. import _core
from .._api.parameters import stop_rule
from .._core import Loss
from .._data.centring import shift_of
from .._data.features import FeaturePenalties
from .._data.points import Array
from .._data.targets import Targets
from .._model.report import Report
from .._runtime.memory import MEGABYTE, require_memory
from .._runtime.run import Run
from .._solvers.linear import LinearProblem, Objective, Solution
from .intercept import ANSWER_SIZE, Kinks, move_to_middle
from .lazy import CHANGING_ROWS, CHECKSUM_TOLERANCE
from .lockstep import in_lockstep
from .margin_rows import NearRows, Shortcut
from .partition import BlockProblem, Sums, answer_requests
from .running import Leash
from .targets import BlockValues, for_blocks

# Subproblems share their passes, so many at once, or as many as have answers of this size in all.
_MOST_TOGETHER, _MOST_TO_ANSWER = 64, 32 * MEGABYTE
_LARGEST_HESSIAN = 2500  # as in the core
_MODEL_COPIES = 16  # that a solver and its passes hold


class Training:
    """Of a problem whose rows are ``PartitionedRows``."""

    def __init__(self, problem: LinearProblem, run: Run) -> None:
        self._problem, self._rows, self._run = problem, problem.rows, run
        rows, used = self._rows, problem.rows.used.copy()
        if problem.features is not None:
            used |= problem.features.nearest_zero != 0
        used[0] |= not used.any()
        self._columns, centre = np.flatnonzero(used), rows.centre(problem.has_intercept)
        self._of_blocks = BlockProblem(
            for_blocks(problem.targets, problem.has_intercept),
            problem.loss,
            None if used.all() else np.packbits(used),
            centre[used] if centre.size else centre,
            problem.has_intercept,
            rows.is_sparse,
            not rows.is_persisted,
        )
        self._stand_in = self._of_blocks.targets.read(rows.y)
        self._checksum: float | None = None
        self._leash = Leash()

    def solve(self) -> Solution:
        problem, targets, width = self._problem, self._problem.targets, len(self._columns) + 1
        scores = len(targets.live) if problem.by_output else targets.outputs
        count = 1 if problem.loss is Loss.SOFTMAX else scores
        size = width * scores // count
        answer = 8 * max(size, size**2 // 2 * (size <= _LARGEST_HESSIAN))
        together = min(count, _MOST_TOGETHER, max(_MOST_TO_ANSWER // answer, 1))
        require_memory(
            8 * (scores * (width + self._rows.features) + _MODEL_COPIES * size * together),
            f"A linear model of {scores:,} scores and {self._rows.features:,} features",
            "Use fewer features or classes. If y is a regression target, use a regressor.",
        )
        table = np.zeros((scores, width))
        if problem.start is not None and len(problem.start) == scores:
            table[:] = problem.start[:, np.append(self._columns, -1)]
            table[:, -1] += shift_of(table[:, :-1], self._of_blocks.centre)
        self._progress, self._together = np.zeros(count), together
        solvers = [partial(self._solve, *each) for each in enumerate(np.split(table, count))]
        reports: list[Report] = []
        for first in range(0, count, together):
            reports += in_lockstep(solvers[first : first + together], self._answer, self._leash)
        table[:, -1] -= shift_of(table[:, :-1], self._of_blocks.centre)
        columns = None if self._of_blocks.used is None else self._columns
        return Solution(columns, table[None], None, reports)

    def _solve(self, number: int, table: Array, ask: Callable[..., Any]) -> Report:
        """One subproblem. Its rows of the coefficient table are the start and the result."""
        problem, rows, targets = self._problem, self._rows, self._of_blocks.targets
        if problem.by_output:
            problem = replace(problem, objective=problem.by_output[problem.targets.live[number]])
        # Of two classes, the second is the positive one.
        output = number + (isinstance(problem.targets, Targets) and len(self._progress) == 1)
        shift, unit = 0.0, 1.0
        if isinstance(targets, BlockValues):
            shift, unit = targets.centres[output], targets.spreads[output]
        C = problem.C / unit if problem.loss is Loss.TUBE else problem.C
        features = np.empty((3, 0))
        if problem.features is not None:
            features = np.array(problem.features)[:, self._columns] / [[1], [unit], [unit]]
        if table.any():
            table[:, -1] -= shift
        shortcut, is_svm = None, problem.loss in (Loss.HINGE, Loss.TUBE)
        if is_svm and _core.is_chosen("margin_rows"):
            whole = LinearProblem(
                None,
                problem.targets,
                Objective(problem.loss),
                problem.has_intercept,
                problem.tol / 2,
                None,
            )
            whole.features = FeaturePenalties(*features) if features.size else None
            shortcut = Shortcut(
                whole,
                getattr(targets, "epsilon", 0) / unit,
                NearRows(output, C),
                rows.spare_bytes / self._together,
                ask,
                self._execution,
            )
        found, report = _core.train_remote(
            total=lambda question, size: ask(Sums(output, C, question), size),
            shortcut=shortcut,
            loss=problem.loss,
            stand_in=_core.Targets(*targets.for_core(self._stand_in, rows.weights, output)),
            l1=problem.objective.l1 / unit,
            l2=problem.objective.l2,
            features=features,
            has_intercept=problem.has_intercept,
            is_sparse=rows.is_sparse,
            costs=rows.pass_costs(len(self._columns), len(table)),
            least_cost=C * rows.least_weight * targets.least_factor(output),
            start=table / unit,
            rule=stop_rule(problem.tol, problem.max_iter),
            execution=self._execution(partial(self._progress.put, number)),
        )
        needs_middle = is_svm and problem.has_intercept and report.stop_reason == "converged"
        if needs_middle and (kinks := ask(Kinks(output, found[0]), ANSWER_SIZE)):
            found[0, -1] += move_to_middle(*kinks)
        table[:] = unit * found
        table[:, -1] += shift
        self._progress[number] = 1
        return problem.in_own_units([report.rescaled(unit**2)])[0]

    def _execution(self, note: Callable[[float], None] = lambda _: None) -> _core.Execution:
        """For a solver's own work on the client. ``note`` is told its progress."""

        def poll(progress: float) -> None:
            self._leash.check()
            note(progress)

        threads = math.ceil(self._run.untimed.threads / self._together)
        return _core.Execution(threads, self._run.seconds_left, poll)

    def _answer(self, asked: dict[int, tuple[Any, int]]) -> list[Any]:
        """One pass over the rows."""
        self._run.show(self._progress.mean())
        requests, sizes = zip(*asked.values(), strict=True)
        task = self._of_blocks, requests
        *answers, (checksum, squared_norm) = self._rows.blocks.total_in_time(
            self._run, answer_requests, task, sum(sizes)
        )
        # Data that is recomputed in each pass must hold the same rows each time, in any order.
        self._checksum = checksum if self._checksum is None else self._checksum
        if abs(checksum - self._checksum) > CHECKSUM_TOLERANCE * np.sqrt(squared_norm):
            raise ValueError(CHANGING_ROWS)
        return list(answers)
