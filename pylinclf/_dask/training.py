"""A smooth linear fit whose sums over rows are Dask tasks. Newton's method runs on the client."""

from functools import partial
from typing import Any

import numpy as np

from .. import _core
from .._api.parameters import stop_rule
from .._data.centring import NO_CENTRE, shift_of
from .._data.points import Array
from .._data.targets import as_labels, require_some_weight
from .._data.values import RealTargets, as_values
from .._model.report import Report
from .._runtime.run import Run
from .._solvers.linear import LinearProblem
from .blocks import Blocks
from .lazy import CHANGING_ROWS, as_row_blocks, no_rows_of
from .partition import BlockProblem, BlockSummary, block_sum, summarise_block
from .targets import BlockLabels, BlockValues, class_totals, quantiles

# Costs, in dense multiply-adds, by which the core chooses between forming the Hessian and using
# Hessian-vector products: of scheduling a task, sending a value, and reading an entry of X.
_TASK_COST = 5e7
_SENDING_COST = 500
_ENTRY_COST = 12
# The change that a checksum may have, as a share of its norm. Recomputing float32 features moves it
# by about 1e-7, and replacing one of n rows by about 1 / sqrt(n).
_CHECKSUM_TOLERANCE = 1e-5
# Even to measure a class's starting point would take passes over the data.
_NOT_STARTED = Report("", "max_time", 0, np.nan, np.array([[0, np.nan, np.nan]]), np.inf, np.inf)


def _pass_costs(summaries: list[BlockSummary], features: int, outputs: int) -> tuple[float, float]:
    """The cost of one pass for a Hessian-vector product, and of one for the whole Hessian."""
    size = (features + 1) * outputs
    product = hessian = 0.0
    for each in summaries:
        reading = _TASK_COST + _ENTRY_COST * each.entries
        product += reading + 2 * each.entries * outputs + _SENDING_COST * size
        pairs = each.entry_pairs * (_ENTRY_COST if each.is_sparse else 1)
        hessian += reading + pairs * outputs * (outputs + 1) / 2 + _SENDING_COST * size**2
    return product, hessian


class PartitionedRows:
    """X, y and weights on Dask. One pass has checked and summarised each block.

    ``y`` and ``weights`` stand in for the real ones: each class with its total weight, or a few
    targets among which are the least and the greatest.
    """

    def __init__(self, X: Any, y: Any, sample_weight: Any, has_classes: bool) -> None:
        X = as_row_blocks(X)
        read_y, describe_y = (as_labels, class_totals) if has_classes else (as_values, quantiles)
        summarise = partial(summarise_block, read_y, describe_y)
        self.no_rows = no_rows_of(X)
        blocks = Blocks(X, y, sample_weight, read_y)
        found = blocks.map(summarise)
        self._is_persisted = blocks.persist_if_small(sum(each.size for each in found if each))
        if self._is_persisted:
            found = blocks.map(summarise)  # the kept evaluation may have other rows
        blocks.kept = [k for k, each in enumerate(found) if each]
        self._summaries: list[BlockSummary] = [found[k] for k in blocks.kept]
        if not self._summaries:
            raise ValueError("X has no rows.")
        self.magnitude = max(each.magnitude for each in self._summaries)
        self.largest = np.max([each.largest for each in self._summaries], axis=0)
        self.features, self.entries = len(self.largest), sum(e.entries for e in self._summaries)
        self.is_sparse, self.total = any(each.is_sparse for each in self._summaries), blocks.total
        described = [each.targets for each in self._summaries]
        if has_classes:
            self.y, self.weights = class_totals(*map(np.concatenate, zip(*described, strict=True)))
        else:
            self.y = np.concatenate(described)
            self.weights = np.ones(len(self.y))
        require_some_weight(self.weights)

    def __len__(self) -> int:
        return len(self.y)

    def centre(self, has_intercept: bool) -> Array:
        """In the columns that every block would move. A sparse one stores those in full."""
        centres = np.array([each.centre for each in self._summaries])
        centre = np.median(centres, axis=0) * centres.all(axis=0)
        # A dense block's zeros are not stored once it is made sparse.
        is_mixed = self.is_sparse and not all(each.is_sparse for each in self._summaries)
        return centre if has_intercept and centre.any() and not is_mixed else NO_CENTRE

    def solve(self, problem: LinearProblem, run: Run) -> tuple[Array, list[Report]]:
        """The coefficient table, and the reports in the units of the core."""
        targets: Any = problem.targets
        C, has_intercept = problem.objective.C, problem.has_intercept
        centre, shift, unit = self.centre(has_intercept), 0.0, 1.0
        if isinstance(targets, RealTargets):
            shift, unit = _core.target_units(targets.values, has_intercept)
            of_blocks: Any = BlockValues(shift, unit, targets.epsilon, C)
        else:
            of_blocks = BlockLabels(targets.classes, C * targets.class_weights, targets.live)
        table = np.zeros((targets.outputs, self.features + 1))
        if problem.start is not None:
            table = problem.start / unit
            table[:, -1] += shift_of(table[:, :-1], centre) - shift / unit
        blocks = BlockProblem(
            of_blocks, problem.loss, centre, has_intercept, self.is_sparse, not self._is_persisted
        )
        reports = self._train(problem, blocks, table, run)
        table *= unit
        table[:, -1] += shift - shift_of(table[:, :-1], centre)
        return table, [each.rescaled(unit**2) for each in reports]

    def _train(
        self, problem: LinearProblem, blocks: BlockProblem, table: Array, run: Run
    ) -> list[Report]:
        """Minimise the objective, starting from the coefficient table and overwriting it."""
        least_weight, first = min(each.least_weight for each in self._summaries), None

        def total(positive: int, point: Array, name: str, *arguments: Array) -> Array:
            nonlocal first
            sums = self.total(block_sum, blocks, (positive, point, name, arguments))
            if not blocks.has_checksum:
                return sums
            # Data that is recomputed in each pass must hold the same rows each time, in any order.
            checksum, squared_norm = sums[-2:]
            first = checksum if first is None else first
            if abs(checksum - first) > _CHECKSUM_TOLERANCE * np.sqrt(squared_norm):
                raise ValueError(CHANGING_ROWS)
            return sums[:-2]

        starts = [table] if problem.loss == _core.Loss.SOFTMAX else np.split(table, len(table))
        outcomes: list[Report] = []
        for positive, start in enumerate(starts, 1 if len(table) == 1 else 0):
            if outcomes and run.seconds_left == 0:
                outcomes.append(_NOT_STARTED)
                continue
            start[:], outcome = _core.train_remote(
                total=partial(total, positive),
                loss=problem.loss,
                l2=problem.objective.l2,
                has_intercept=problem.has_intercept,
                is_sparse=self.is_sparse,
                costs=_pass_costs(self._summaries, self.features, len(start)),
                least_cost=least_weight * blocks.targets.least_cost,
                start=start,
                rule=stop_rule(problem.tol, problem.max_iter),
                execution=run.stage(1 / len(starts)),
            )
            outcomes.append(outcome)
        return outcomes
