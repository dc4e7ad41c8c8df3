"""The rows of a linear fit on Dask, as the client knows them."""

from functools import partial, reduce
from typing import Any, Self

import numpy as np
import scipy.sparse as sp

from .. import _core
from .._data.centring import NO_CENTRE
from .._data.points import Array, column_names
from .._data.targets import require_some_weight
from .._runtime.memory import MEGABYTE, available_bytes
from .._runtime.run import Run
from .._solvers.linear import LinearProblem, Objective, Solution
from .blocks import Blocks
from .lazy import as_row_blocks, no_rows_of, stacked
from .partition import BlockSummary, summarise_block
from .targets import read_labels, read_values, stand_in
from .training import Training

# Costs, in dense multiply-adds, by which the plan chooses: of a pass's round trip, of scheduling a
# task, of sending a value, and of reading an entry of X.
_TRIP_COST = 2e8
_TASK_COST = 5e7
_SENDING_COST = 500
_ENTRY_COST = 12
# Rows may come to the client if they take at most this, and this share of its free memory.
_MOST_TO_GATHER, _SHARE_TO_GATHER = 64 * MEGABYTE, 0.1
_SHARE_NEAR_MARGIN = 0.5
# With a Hessian of each step. Without, a step takes about as many passes as this first figure.
_USUAL_PASSES, _SQUARES_PASSES, _HINGE_PASSES = 12, 3, 100


class PartitionedRows:
    """X, y and weights on Dask. It is a context, at whose end the workers hold nothing of ours.

    ``y`` and ``weights`` stand in for the real ones: see ``targets.py``.
    """

    def __init__(self, X: Any, y: Any, sample_weight: Any, has_classes: bool) -> None:
        X = as_row_blocks(X)
        self.no_rows, self._has_classes = no_rows_of(X), has_classes
        self.names, self.features = column_names(self.no_rows), int(self.no_rows.shape[1])
        self.blocks = Blocks(X, y, sample_weight, read_labels if has_classes else read_values)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.blocks.release()

    def __len__(self) -> int:
        return len(self.weights)

    def survey(self, objective: Objective) -> None:
        """Check and summarise each block, and decide where the rows are to be."""
        summarise = partial(summarise_block, self._has_classes, not objective.is_penalised)
        self.is_persisted = self.blocks.persist_if_small(self.blocks.dense_size)
        self._learn(self.blocks.map(summarise))
        self.is_worth_gathering = self._prefers_gathering(objective)
        if not (self.is_persisted or self.is_worth_gathering):
            self.is_persisted = self.blocks.persist_if_small(self._size)
            if self.is_persisted:
                self._learn(self.blocks.map(summarise))  # the kept evaluation may have other rows

    def _learn(self, found: list[BlockSummary | None]) -> None:
        self._kept = [k for k, each in enumerate(found) if each]
        self._summaries = summaries = [each for each in found if each]
        if not summaries:
            raise ValueError("X has no rows.")
        self.magnitude = max(each.magnitude for each in summaries)
        self.least_weight = min(each.least_weight for each in summaries)
        self.entries = sum(each.entries for each in summaries)
        self._size = sum(each.size for each in summaries)
        self.is_sparse = any(each.is_sparse for each in summaries)
        used = reduce(np.bitwise_or, (each.used for each in summaries))
        self.used = np.unpackbits(used, count=self.features).astype(bool)
        self.y, self.weights = stand_in([each.targets for each in summaries], self._has_classes)
        require_some_weight(self.weights)

    def pass_costs(self, features: int, outputs: int) -> tuple[float, float]:
        """The cost of one pass for a Hessian-vector product, and of one for the whole Hessian."""
        size = (features + 1) * outputs
        product = hessian = _TRIP_COST
        for each in self._summaries:
            reading = _TASK_COST + _ENTRY_COST * each.entries
            product += reading + 2 * each.entries * outputs + _SENDING_COST * size
            pairs = each.entry_pairs * (_ENTRY_COST if each.is_sparse else 1)
            hessian += reading + pairs * outputs * (outputs + 1) / 2 + _SENDING_COST * size**2 / 2
        return product, hessian

    @property
    def spare_bytes(self) -> float:
        """How many the rows near a margin may take on the client."""
        return min(_gathering_budget(), _SHARE_NEAR_MARGIN * self._size)

    def _prefers_gathering(self, objective: Objective) -> bool:
        if self._size > _gathering_budget():
            return False
        product, hessian = self.pass_costs(int(self.used.sum()), 1)
        is_svm = objective.loss in (_core.Loss.HINGE, _core.Loss.TUBE)
        passes = _HINGE_PASSES if is_svm else _USUAL_PASSES
        passes = _SQUARES_PASSES if objective.is_least_squares else passes
        moving = _TRIP_COST + _TASK_COST * len(self._summaries) + _SENDING_COST * self._size / 8
        return _core.is_chosen("gather", moving < passes * min(hessian, _USUAL_PASSES * product))

    def gathered(self) -> tuple[Any, Any, Array | None]:
        """X, y and the weights in memory."""
        found = [block for block in self.blocks.map(_as_given) if block[0].shape[0]]
        self.blocks.release()
        X, y, weights = zip(*found, strict=True)
        return stacked(X), stacked(y), None if weights[0] is None else stacked(weights)

    @property
    def largest(self) -> Array:
        """Each column's magnitude, if the objective has no penalty."""
        rows = sp.vstack([each.largest for each in self._summaries])
        return np.asarray(rows.max(axis=0).toarray().ravel())

    def centre(self, has_intercept: bool) -> Array:
        """In the columns that every block would move. A sparse one stores those in full."""
        centres = sp.vstack([each.centre for each in self._summaries], format="csc")
        moved = np.flatnonzero(np.diff(centres.indptr) == len(self._summaries))
        centre = np.zeros(self.features)
        centre[moved] = np.median(centres[:, moved].toarray(), axis=0)
        # A dense block's zeros are not stored once it is made sparse.
        is_mixed = self.is_sparse and not all(each.is_sparse for each in self._summaries)
        return centre if has_intercept and centre.any() and not is_mixed else NO_CENTRE

    def solve(self, problem: LinearProblem, run: Run) -> Solution:
        self.blocks.kept = self._kept
        return Training(problem, run).solve()


def _gathering_budget() -> float:
    return min(_MOST_TO_GATHER, _SHARE_TO_GATHER * available_bytes())


def _as_given(*block: Any) -> tuple[Any, ...]:
    return block
