"""What each split makes of each row: its target, and how much it counts."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .._data.points import Array
from .._data.targets import Targets, class_factors
from .._solvers.linear import LinearProblem
from ._splitter import Split


class Tables(NamedTuple):
    """All but the last are (splits, rows)."""

    targets: Array  # values, or positions in the classes
    counts: Array  # how often the row is among the training rows
    factors: Array  # on its cost
    is_usual: Array  # for each split, whether the core can fit it. The others get a plain fit.


def tables_of(splits: Sequence[Split], model: Any, problem: Any, weights: Array) -> Tables:
    """``problem`` is the model's on all rows, with these weights and no class weights."""
    has_classes = isinstance(problem.targets, Targets)
    own = problem.targets.labels if has_classes else problem.targets.values
    targets = np.array([own if split.order is None else own[split.order] for split in splits])
    counts = np.array([np.bincount(split.train, minlength=len(own)) for split in splits], float)
    if has_classes:
        return _of_classes(targets, counts, weights, model, problem.targets.classes)
    return _of_values(targets, counts, weights, problem)


def _of_values(values: Array, counts: Array, weights: Array, problem: Any) -> Tables:
    """A split is unusual if a constant fits its targets."""
    is_trained = counts * weights > 0
    highest = values.max(axis=1, where=is_trained, initial=-np.inf)
    lowest = values.min(axis=1, where=is_trained, initial=np.inf)
    factors = counts
    if isinstance(problem, LinearProblem) and problem.objective.is_mean:
        shares = (counts * weights).sum(axis=1, keepdims=True) / weights.sum()
        factors = counts / np.where(shares > 0, shares, 1)
    return Tables(values, counts, factors, highest - lowest > 2 * problem.targets.epsilon)


def _of_classes(labels: Array, counts: Array, weights: Array, model: Any, classes: Array) -> Tables:
    """A split is unusual if a class has no weight, or too little for the model's nu."""
    cells = labels + len(classes) * np.arange(len(labels))[:, None]  # in a (splits, classes) table
    totals = np.bincount(cells.ravel(), (counts * weights).ravel(), len(labels) * len(classes))
    totals, factors = totals.reshape(len(labels), -1), counts
    if model.class_weight is not None:
        by_class = np.ones_like(totals)
        for split in np.flatnonzero(totals.any(axis=1)):
            by_class[split] = class_factors(model.class_weight, classes, totals[split])
        totals, factors = totals * by_class, counts * by_class.ravel()[cells]
    lightest, heaviest = totals.min(axis=1), totals.max(axis=1)
    is_usual = getattr(model, "nu", 0) * (lightest + heaviest) < 2 * lightest
    return Tables(labels, counts, factors, is_usual)
