"""What a worker does with a block for a kernel SVM. It keeps nothing, so any task can run again."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import scipy.sparse as sp

from .. import _core
from .._data.centring import NO_CENTRE
from .._data.labels import positions_in
from .._data.points import Array, Points, as_points
from .._data.targets import Targets, as_labels, as_weights
from .._data.values import RealTargets, as_values
from .._data.variance import entry_moments
from ..kernels._base import Kernel
from .lazy import CHANGING_ROWS, stacked
from .margins import Ends, Judge
from .partition import ONE_THREAD
from .running import Leash
from .targets import class_totals


@dataclass(frozen=True)
class Rows:
    """Some rows in memory, as the user gave them but for y: labels are positions in the classes."""

    X: Any
    y: Array
    weights: Array
    positions: Array  # among all rows

    def __len__(self) -> int:
        return len(self.y)

    def take(self, rows: Array) -> Self:
        return type(self)(self.X[rows], self.y[rows], self.weights[rows], self.positions[rows])

    @classmethod
    def joined(cls, parts: Sequence["Rows"]) -> Self:
        tables, *vectors = zip(*(vars(part).values() for part in parts), strict=True)
        return cls(stacked(tables), *map(np.concatenate, vectors))

    def targets(self, whole: Targets | RealTargets) -> Targets | RealTargets:
        """With the classes, their weights and the tube of the whole problem."""
        if isinstance(whole, RealTargets):
            return RealTargets(self.y, self.weights, whole.epsilon)
        products = self.weights * whole.class_weights[self.y]
        return replace(whole, labels=self.y, sample_weights=self.weights, weights=products)


@dataclass(frozen=True)
class Reader:
    """How X is read: as the kernel wants it, and with the names that a frame had."""

    kernel: Kernel
    names: list[Any] | None

    def frame_cells(self, frame: Any) -> Any:
        return self.points(frame).data if len(frame) else np.empty(frame.shape)

    def points(self, X: Any) -> Points:
        points = as_points(X, ONE_THREAD, self.kernel._takes_objects())
        points.names = self.names
        return points


@dataclass(frozen=True)
class Summary:
    """What the client needs to know of a block before it starts.

    ``y`` is each class, or the least and the greatest target that has weight.
    """

    rows: int
    entries: int
    size: int  # in bytes
    y: Array
    totals: Array  # the weight of each of those
    examples: Array  # a row of each, which has weight if any has
    moments: list[tuple[float, float, float]]  # for each gamma="scale" in the kernel


def summarise(X: Any, y: Any, weights: Any, reader: Reader, has_classes: bool) -> Summary | None:
    """Check a block as any input is checked. An empty one has nothing to say."""
    if X.shape[0] == 0:
        return None
    points = reader.points(X)
    weights, moments = as_weights(weights, len(points)), []
    live = np.flatnonzero(weights)
    if has_classes:
        labels = as_labels(y, len(points))
        described, totals = class_totals(labels, weights)
        examples = np.zeros(len(described), int)
        np.maximum.at(examples, positions_in(described, labels[live]), live)
    else:
        values = as_values(y, len(points))
        examples = live[[values[live].argmin(), values[live].argmax()]] if live.size else live
        described, totals = values[examples], weights[examples]

    def note_moments(*arguments: Any) -> float:
        moments.append(entry_moments(*arguments))
        return 1.0

    if live.size:
        reader.kernel._resolve(points, weights, ONE_THREAD, note_moments)
    size = points.data.size * (points.data.dtype.itemsize + 4 * points.is_sparse)
    return Summary(len(points), points.data.size, size, described, totals, examples, moments)


@dataclass(frozen=True)
class Block:
    """Where a block stands in the whole, and which of its rows the client has or wants."""

    first: int
    rows: Array  # counted from ``first``
    quota: int = 0  # of other rows to send


@dataclass(frozen=True)
class Reply:
    rows: Rows
    checksum: tuple[float, float]  # and its norm


@dataclass(frozen=True)
class Findings(Reply):
    """About the rows that the client lacks. The sums are partial unless ``is_whole``."""

    ends: Ends
    losses: Array  # of each pair, before C
    violators: float  # an estimate, if the scan has stopped early
    is_whole: bool


@dataclass(frozen=True)
class Question:
    """What one pass asks of every block."""

    judge: Judge
    limits: Ends  # a row beyond them is a violator
    may_stop: bool  # once the block has its quota
    seed: int


def _read(X: Any, y: Any, weights: Any, first: int, whole: Targets | RealTargets) -> Rows:
    if (rows := X.shape[0]) == 0:
        raise ValueError(CHANGING_ROWS)
    if isinstance(whole, RealTargets):
        y = as_values(y, rows)
    elif (y := positions_in(whole.classes, as_labels(y, rows))).max() == len(whole.classes):
        raise ValueError(CHANGING_ROWS)
    X = X.tocsr() if sp.issparse(X) else np.asarray(X)
    return Rows(X, y, as_weights(weights, rows), first + np.arange(rows))


def _checksum(rows: Rows, points: Points) -> tuple[float, float]:
    """An arbitrary function of each row with its y, weight and position."""
    terms = (rows.y + np.pi) * rows.weights * np.cos(rows.positions)
    with np.errstate(over="ignore", invalid="ignore"):
        if points.is_table:
            points = points.without_empty_columns()[1]
            design = _core.Design(points.matrix, NO_CENTRE)
            direction = np.cos(np.arange(points.features))[None]
            terms *= design.scores(direction, np.ones(1), ONE_THREAD).ravel()
        return float(terms.sum()), float(np.sqrt(np.square(terms).sum()))


def fetch(X: Any, y: Any, weights: Any, block: Block, reader: Reader, whole: Any) -> Reply:
    """The rows that the client wants."""
    rows = _read(X, y, weights, block.first, whole)
    if block.rows.max(initial=0) >= len(rows):
        raise ValueError(CHANGING_ROWS)
    return Reply(rows.take(block.rows), _checksum(rows, reader.points(X)))


def scan(
    X: Any,
    y: Any,
    weights: Any,
    block: Block,
    reader: Reader,
    whole: Targets | RealTargets,
    question: Question,
    leash: Leash,
) -> Findings:
    """Score the rows that the client lacks, in random order, until it has its quota of violators.

    Random violators lie all along the margin, where the worst ones would crowd in a few places
    (Clarkson, 1995). If there are too few, the rows nearest to the margin make up the quota, since
    those are the next to violate.
    """
    leash.check()
    rows, points, judge = _read(X, y, weights, block.first, whole), reader.points(X), question.judge
    targets = rows.targets(whole)
    others = np.flatnonzero((targets.weights > 0) & ~np.isin(np.arange(len(rows)), block.rows))
    np.random.default_rng([question.seed, block.first]).shuffle(others)
    ends, losses = Ends.of_none(judge.pairs), np.zeros(judge.pairs)
    excess, scored, violators = np.full(len(rows), -np.inf), 0, 0
    for batch in judge.batches(others, points):
        leash.check()
        gradients = judge.gradients(points, targets, batch)
        gradients.extend(ends)
        losses += gradients.losses(targets.weights[batch], judge.pairs)
        excess[batch] = gradients.excess(question.limits)
        scored += len(batch)
        violators += int(np.count_nonzero(excess[batch] > 0))
        if question.may_stop and violators > block.quota:
            break
    if violators > block.quota:
        chosen = others[excess[others] > 0][: block.quota]
    else:
        chosen = others[largest(excess[others], block.quota)]
    estimate = violators * len(others) / max(scored, 1)
    is_whole = scored == len(others)
    return Findings(rows.take(chosen), _checksum(rows, points), ends, losses, estimate, is_whole)


def largest(values: Array, count: int) -> Array:
    """The places of up to ``count`` of the largest values."""
    if count >= len(values):
        return np.arange(len(values))
    return np.argpartition(-values, count)[:count]
