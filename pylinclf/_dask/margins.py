"""Where rows stand against the KKT conditions of an SVM, in each class pair that they belong to.

As in the core, a riser is a dual variable that is below its upper bound, and a faller one that is
above its lower bound. The KKT violation of a pair is the highest gradient of a riser less the
lowest of a faller. Gradients are measured from the intercept, so those of free variables are zero.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from .._data.points import Array, Points
from .._data.targets import Targets
from .._data.values import RealTargets
from .._model.pairs import pair_count, pairs_of_classes
from .._runtime.memory import batch_rows

# Between two checks for a reason to stop. Fewer rows would not repay packing the support vectors.
_VALUES_PER_BATCH = 10**8
_FEWEST_ROWS = 1024


@dataclass(frozen=True)
class Ends:
    """For each pair, the highest gradient of a riser and the lowest of a faller."""

    highest: Array
    lowest: Array

    @classmethod
    def of_none(cls, pairs: int) -> Self:
        return cls(np.full(pairs, -np.inf), np.full(pairs, np.inf))

    def include(self, others: Iterable["Ends"]) -> Self:
        for other in others:
            np.maximum(self.highest, other.highest, out=self.highest)
            np.minimum(self.lowest, other.lowest, out=self.lowest)
        return self

    @property
    def violation(self) -> Array:
        return np.asarray(np.maximum(self.highest - self.lowest, 0))

    def widened(self, tol: float) -> "Ends":
        """Limits within which other rows leave the violation at most ``tol``, or twice ours."""
        slack = np.maximum(tol - self.violation, self.violation) / 2
        return Ends(self.highest + slack, self.lowest - slack)


@dataclass(frozen=True)
class Gradients:
    """Each array is (rows, classes - 1). An infinity rules a variable out."""

    pairs: Array
    as_riser: Array
    as_faller: Array

    def extend(self, ends: Ends) -> None:
        np.maximum.at(ends.highest, self.pairs.ravel(), self.as_riser.ravel())
        np.minimum.at(ends.lowest, self.pairs.ravel(), self.as_faller.ravel())

    def excess(self, limits: Ends) -> Array:
        """How far each row is beyond the limits, in its worst pair. A violator's is positive."""
        with np.errstate(invalid="ignore"):  # a class with no weight leaves its pairs one end
            above = self.as_riser - limits.highest[self.pairs]
            below = limits.lowest[self.pairs] - self.as_faller
        return np.asarray(np.fmax.reduce(np.fmax(above, below), axis=1, initial=-np.inf))

    def losses(self, weights: Array, pairs: int) -> Array:
        """Each pair's weighted hinge or tube loss, if no row is a support vector."""
        shortfalls = np.maximum(np.maximum(self.as_riser, -self.as_faller), 0)
        return np.bincount(self.pairs.ravel(), (weights[:, None] * shortfalls).ravel(), pairs)


@dataclass(frozen=True)
class Judge:
    """A model, as what gives rows their gradients."""

    decide: Callable[[Points], Array]  # each pair's decisions, with LIBSVM's signs
    classes: int
    vectors: int
    C: float

    @property
    def pairs(self) -> int:
        return pair_count(self.classes)

    def batches(self, rows: Array, points: Points) -> Iterator[Array]:
        """They grow, so that little is wasted if the first ones settle the matter."""
        width = points.data.size // len(points) + self.pairs
        most = min(batch_rows(width), _FEWEST_ROWS + _VALUES_PER_BATCH // (self.vectors + 1))
        done = 0
        while done < len(rows):
            size = min(_FEWEST_ROWS + done, most)
            yield np.sort(rows[done : done + size])
            done += size

    def gradients(
        self, points: Points, targets: Targets | RealTargets, rows: Array, coef: Array | float = 0
    ) -> Gradients:
        """Of some rows, whose dual coefficients are ``coef``."""
        labels = targets.labels[rows] if isinstance(targets, Targets) else np.zeros_like(rows)
        weights = targets.weights[rows, None]
        pairs = pairs_of_classes(self.classes)[labels]
        decisions = np.take_along_axis(self.decide(points.take(rows)), pairs, axis=1)
        bounds = np.multiply(self.C, weights, out=np.zeros_like(weights), where=weights > 0)
        if isinstance(targets, RealTargets):
            residuals, epsilon = targets.values[rows, None] - decisions, targets.epsilon
            lower, upper = -bounds, bounds
        else:
            is_first = np.arange(self.classes - 1) >= labels[:, None]
            residuals, epsilon = np.where(is_first, 1, -1) - decisions, 0
            lower, upper = np.where(is_first, 0, -bounds), np.where(is_first, bounds, 0)
        # The dual of a tube has the term -epsilon |coef|.
        rising = residuals - np.where(coef >= 0, epsilon, -epsilon)
        falling = residuals + np.where(coef <= 0, epsilon, -epsilon)
        return Gradients(
            pairs, np.where(coef < upper, rising, -np.inf), np.where(coef > lower, falling, np.inf)
        )
