"""A block's y, as class labels or as the values of a regression."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._data.labels import positions_in
from .._data.points import Array
from .._data.targets import distinct_labels


def class_totals(labels: Array, weights: Array) -> tuple[Array, Array]:
    """The classes, and the sum of each one's weights."""
    classes = distinct_labels(labels)
    return classes, np.bincount(positions_in(classes, labels), weights, len(classes))


def quantiles(values: Array, weights: Array) -> Array:
    """The least, the median and the greatest of the values that have weight, if any do."""
    return np.quantile(values[weights > 0], [0, 0.5, 1]) if weights.any() else np.empty(0)


@dataclass(frozen=True)
class BlockLabels:
    classes: Array
    class_costs: Array
    live: Array

    @property
    def least_cost(self) -> float:
        return float(self.class_costs[self.live].min())

    def core_arguments(self, y: Array, weights: Array) -> dict[str, Any]:
        if len(self.classes) == 2:
            codes = (y == self.classes[1:]).astype(np.int64)
        else:
            codes = positions_in(self.classes, y).clip(max=len(self.classes) - 1)
        costs = self.class_costs[codes] * weights
        if len(self.live) < len(self.classes):
            codes = np.searchsorted(self.live, codes).clip(max=len(self.live) - 1)
        return {"labels": codes, "classes": len(self.live), "costs": costs}


@dataclass(frozen=True)
class BlockValues:
    """For the squared tube, in the units of ``_core.target_units``, which leave its C as it is."""

    centre: float
    spread: float
    epsilon: float
    least_cost: float  # C

    def core_arguments(self, y: Array, weights: Array) -> dict[str, Any]:
        real = (y.astype(np.float64) - self.centre) / self.spread, self.epsilon / self.spread
        costs = self.least_cost * weights
        return {"labels": np.empty(0, int), "classes": 2, "costs": costs, "real": real}
