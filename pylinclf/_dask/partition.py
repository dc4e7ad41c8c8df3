"""A worker's part in a linear fit. It keeps nothing, so any task can be run again."""

import math
import operator
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from .. import _core
from .._data.centring import find_centre
from .._data.magnitudes import column_magnitudes
from .._data.points import Array, Points, as_table, unchecked_table
from .._data.targets import as_weights
from .lazy import CHANGING_ROWS
from .running import Leash
from .targets import BlockTargets, CoreTargets, describe_y

# Dask has a task on each core.
ONE_THREAD = _core.Execution(1)


@dataclass(frozen=True)
class BlockSummary:
    """What the client needs to know of a block before it starts."""

    targets: Any  # what ``describe_y`` made of y
    least_weight: float
    magnitude: float
    is_sparse: bool
    entries: int
    entry_pairs: float  # within rows: the work of X'X
    size: int  # in bytes
    used: Array  # a bit for each column, which is set if a row stores it
    centre: Any  # a sparse row, which is zero where the block needs none
    largest: Any  # likewise, of all rows that have weight, if it was asked for


def summarise_block(
    has_classes: bool, wants_largest: bool, X: Any, y: Any, sample_weight: Any
) -> BlockSummary | None:
    """Check a block as any input is checked. An empty one has nothing to say."""
    if X.shape[0] == 0:
        return None
    points = as_table(X, ONE_THREAD)
    X, weights = points.data, as_weights(sample_weight, len(points))
    counts = np.diff(X.indptr) if points.is_sparse else np.full(len(points), points.features)
    used = np.zeros(points.features, bool)
    used[X.indices[: X.nnz] if points.is_sparse else slice(None)] = True
    centre = find_centre(points, weights if weights.any() else weights + 1)
    y_size = y.data.nbytes + 4 * y.nnz if sp.issparse(y) else np.asarray(y).nbytes
    return BlockSummary(
        describe_y(y, weights, has_classes),
        float(weights.min(where=weights > 0, initial=np.inf)),
        points.magnitude,
        points.is_sparse,
        int(counts.sum()),
        float(np.square(counts, dtype=float).sum() / 2),
        int(counts.sum()) * (X.dtype.itemsize + 4 * points.is_sparse) + y_size,
        np.packbits(used),
        sp.csr_array(centre[None] if centre.size else (1, points.features)),
        sp.csr_array(column_magnitudes(points, weights)[None]) if wants_largest else None,
    )


@dataclass(frozen=True)
class BlockProblem:
    """What turns a block into its share of the objective."""

    targets: BlockTargets
    loss: _core.Loss
    used: Array | None  # a bit for each column that the model has, unless it has all
    centre: Array  # of those columns
    has_intercept: bool
    is_sparse: bool
    has_checksum: bool

    def points(self, X: Any) -> Points:
        # The model's layout depends on the storage, so all blocks must have the same.
        points = unchecked_table(sp.csr_array(X) if self.is_sparse and not sp.issparse(X) else X)
        if self.used is None:
            return points
        X, used = points.data, np.flatnonzero(np.unpackbits(self.used).view(bool))
        places = np.full(points.features, -1, X.indices.dtype)
        places[used] = np.arange(len(used))
        if (columns := places.take(X.indices[: X.nnz])).min(initial=0) < 0:
            raise ValueError(CHANGING_ROWS)
        return Points(sp.csr_array((X.data[: X.nnz], columns, X.indptr), (len(points), len(used))))


class Block:
    """A block's rows and y, as the problem reads them."""

    def __init__(self, X: Any, y: Any, sample_weight: Any, problem: BlockProblem, leash: Leash):
        self.problem, self.points = problem, problem.points(X)
        self.design = _core.Design(self.points.matrix, problem.centre)
        self.work = _core.Execution(1, math.inf, lambda _: leash.check())
        self._y = problem.targets.read(y)
        weights = np.ones(len(self.points)) if sample_weight is None else sample_weight
        self._weights = np.asarray(weights, np.float64)

    def targets(self, output: int, C: float) -> CoreTargets:
        with np.errstate(over="ignore"):
            return self.problem.targets.for_core(self._y, C * self._weights, output)

    def scores(self, table: Array) -> Array:
        return self.design.scores(table[:, :-1], table[:, -1].copy(), self.work)

    def checksum(self) -> Array:
        """The sum, and the sum of squares, of an arbitrary function of each row, y and weight."""
        if not self.problem.has_checksum:
            return np.zeros(2)
        scores = self.scores(np.cos(np.arange(self.points.features + 1))[None]).ravel()
        with np.errstate(over="ignore"):
            terms = scores * self.problem.targets.marks(self._y) * self._weights
            return np.array([terms.sum(), np.square(terms).sum()])


class Sums(NamedTuple):
    """A request for what one subproblem's solver wants of a pass."""

    output: int
    C: float
    question: dict[str, Array]  # see csrc/solvers/linear/partition_sums.hpp

    def answer(self, block: Block) -> Array:
        problem, targets = block.problem, _core.Targets(*block.targets(self.output, self.C))
        return _core.partition_sums(
            block.design, problem.loss, targets, problem.has_intercept, self.question, block.work
        )


class Terms(tuple[Any, ...]):
    """It adds up item by item."""

    __slots__ = ()

    def __add__(self, other: Any) -> "Terms":
        return Terms(map(operator.add, self, other))

    def __radd__(self, zero: Any) -> "Terms":
        return self


def answer_requests(
    X: Any, y: Any, sample_weight: Any, task: tuple[BlockProblem, Sequence[Any]], leash: Leash
) -> Terms:
    """One block's part in the answer to each request, and then in the checksum."""
    problem, requests = task
    block, answers = Block(X, y, sample_weight, problem, leash), []
    for request in requests:
        leash.check()
        answers.append(request.answer(block))
    return Terms([*answers, block.checksum()])
