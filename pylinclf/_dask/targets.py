"""A block's y: class labels, several labels for each row, or the values of a regression.

An estimator poses its problem on a few rows that stand in for the real ones. They have the same
classes, the same total weight for each class or label, and the same least and greatest targets.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from .. import _core
from .._data.label_sets import LabelSets, as_indicators, is_indicator_shaped
from .._data.labels import positions_in
from .._data.points import Array
from .._data.targets import Targets, as_labels, distinct_labels, require_target
from .._data.values import RealTargets, as_values

_QUANTILES = np.linspace(0, 1, 9)


def read_labels(y: Any, rows: int) -> Any:
    require_target(y)
    if not is_indicator_shaped(y):
        return as_labels(y, rows)
    marks = as_indicators(y, rows)
    return marks.tocsr() if sp.issparse(y) else marks.toarray()


def read_values(y: Any, rows: int) -> Array:
    return as_values(y, rows, takes_many=True)


def class_totals(labels: Array, weights: Array) -> tuple[Array, Array]:
    """The classes, and the sum of each one's weights."""
    classes = distinct_labels(labels)
    return classes, np.bincount(positions_in(classes, labels), weights, len(classes))


class LabelTotals(NamedTuple):
    with_label: Array  # the weight of the rows that have each
    of_all: float
    has_one_label: bool
    is_sparse: bool


def describe_y(y: Any, weights: Array, has_classes: bool) -> Any:
    """One block's part in ``stand_in``."""
    if not has_classes:
        live = read_values(y, len(weights))
        live = live if weights.all() else live[weights > 0]
        values = np.quantile(live, _QUANTILES, axis=0) if len(live) else live
        return values, np.full(len(values), weights.sum() / len(_QUANTILES))
    if not is_indicator_shaped(y):
        return class_totals(as_labels(y, len(weights)), weights)
    marks, is_live, total = as_indicators(y, len(weights)), np.sign(weights), weights.sum()
    is_on_all = marks.T @ is_live == is_live.sum()  # which rounding must not hide
    has_one_label = bool(np.all(marks.sum(axis=1)[weights > 0] == 1))
    with_label = np.where(is_on_all, total, np.minimum(marks.T @ weights, total))
    return LabelTotals(with_label, total, has_one_label, sp.issparse(y))


def stand_in(described: list[Any], has_classes: bool) -> tuple[Any, Array]:
    """A y and its weights."""
    if not isinstance(described[0], LabelTotals):
        y, weights = map(np.concatenate, zip(*described, strict=True))
        return class_totals(y, weights) if has_classes else (y, weights)
    sums = np.sum([np.append(each.with_label, each.of_all) for each in described], axis=0)
    if all(each.has_one_label for each in described):
        marks, weights = np.eye(len(sums) - 1, dtype=bool), sums[:-1]
    else:
        # A staircase: each label is on the first rows, whose weights add up to its total.
        steps = np.unique(sums)
        marks, weights = sums[:-1] >= steps[:, None], np.diff(steps, prepend=0)
    return sp.csr_array(marks) if any(each.is_sparse for each in described) else marks, weights


class CoreTargets(NamedTuple):
    """What one subproblem is to predict, as ``_core.Targets`` takes it."""

    labels: Array
    classes: int
    positive: int
    costs: Array
    real: tuple[Array, float] | None = None

    @property
    def values(self) -> Array:
        """A regression's targets, or the signs of two classes."""
        return self.real[0] if self.real else np.where(self.labels == self.positive, 1.0, -1.0)

    @property
    def epsilon(self) -> float:
        return self.real[1] if self.real else 0


@dataclass(frozen=True)
class BlockLabels:
    classes: Array
    class_weights: Array
    live: Array

    def least_factor(self, output: int) -> float:
        return float(self.class_weights[self.live].min())

    def read(self, y: Any) -> Array:
        y = np.asarray(y).ravel()
        if len(self.classes) == 2:
            return np.asarray(y == self.classes[1:], np.int64)
        return positions_in(self.classes, y).clip(max=len(self.classes) - 1)

    def marks(self, codes: Array) -> Array:
        return codes + 1

    def for_core(self, codes: Array, costs: Array, output: int) -> CoreTargets:
        costs = costs * self.class_weights[codes]
        if len(self.live) < len(self.classes):
            codes = np.searchsorted(self.live, codes).clip(max=len(self.live) - 1)
        return CoreTargets(codes, len(self.live), output, costs)


@dataclass(frozen=True)
class BlockLabelSets:
    factors: Array
    live: Array

    def least_factor(self, output: int) -> float:
        return float(self.factors[self.live[output]].min())

    def read(self, y: Any) -> Any:
        return as_indicators(y, y.shape[0])

    def marks(self, indicators: Any) -> Array:
        return np.asarray(indicators @ np.cos(np.arange(len(self.factors))) + np.pi)

    def for_core(self, indicators: Any, costs: Array, output: int) -> CoreTargets:
        label = self.live[output]
        codes = indicators[:, [label]].toarray().ravel().astype(np.int64)
        return CoreTargets(codes, 2, 1, costs * self.factors[label, codes])


@dataclass(frozen=True)
class BlockValues:
    """Each target is in the units of ``_core.target_units``."""

    centres: Array
    spreads: Array
    epsilon: float

    def least_factor(self, output: int) -> float:
        return 1

    def read(self, y: Any) -> Array:
        columns = np.asarray(y, np.float64).reshape(len(y), -1)
        return np.asarray((columns - self.centres) / self.spreads)

    def marks(self, values: Array) -> Array:
        return np.asarray(values.sum(axis=1) + np.pi)

    def for_core(self, values: Array, costs: Array, output: int) -> CoreTargets:
        real = values[:, output], self.epsilon / self.spreads[output]
        return CoreTargets(np.empty(0, int), 2, 1, costs, real)


BlockTargets = BlockLabels | BlockLabelSets | BlockValues


def for_blocks(targets: Targets | LabelSets | RealTargets, has_intercept: bool) -> BlockTargets:
    """What the workers need to read their own y as the estimator has read the stand-in."""
    if isinstance(targets, Targets):
        return BlockLabels(targets.classes, targets.class_weights, targets.live)
    if isinstance(targets, LabelSets):
        return BlockLabelSets(targets.factors, targets.live)
    units = [_core.target_units(column, has_intercept) for column in targets.columns.T]
    centres, spreads = np.transpose(units)
    return BlockValues(centres, spreads, targets.epsilon)
