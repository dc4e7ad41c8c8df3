"""A loss near the fitted coefficients: its information H, and the Newton step that is left.

The step is H^-1 times the score equations, so it is zero only for the rows that were fitted.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import scipy.special

from .._data.points import Array
from .design import Design, gram, unit_diagonal

# Curvatures, as shares of a row's weight. Under the first, a direction has none that float64 could
# tell from rounding. The second only keeps H invertible.
_FLAT, _FLOOR = 1e-12, 1e-20


@dataclass(frozen=True)
class Information:
    """Its parameters are the coefficients of ``columns`` in each score, one score after another."""

    columns: Any
    change: Array  # from the coefficients of ``columns`` to those of the design
    root: Array  # root @ root.T is H^-1

    @classmethod
    def of_squares(cls, design: Design, among: Array, weights: Array) -> Self:
        columns, change = design.basis(among, weights)
        return cls(columns, change, _inverse_root(gram(columns, weights)))

    @classmethod
    def of_classes(cls, design: Design, among: Array, weights: Array, chances: "Chances") -> Self:
        floor = _FLOOR * weights * design.balance
        columns, change = design.basis(among, weights * chances.variances.sum(axis=1) + floor)
        information = block_gram(
            columns, chances.outputs, lambda j, k: weights * chances.cov(j, k) + floor * (j == k)
        )
        return cls(columns, change, _inverse_root(information))

    def newton_step(self, slopes: Array) -> tuple[Array, float]:
        """From weighted residuals: a column for each score, and its squared length under H."""
        whitened = self.root.T @ (self.columns.T @ slopes).ravel("F")
        step = (self.root @ whitened).reshape(self.columns.shape[1], slopes.shape[1], order="F")
        return step, float(whitened @ whitened)

    def flat_direction(self, weights: Array, outputs: int) -> Array | None:
        """A step that moves the scores, though the loss has no curvature along it."""
        motion = np.kron(np.eye(outputs), gram(self.columns, weights))
        values, vectors = np.linalg.eigh(self.root.T @ motion @ self.root)
        if not np.any(values * _FLAT > 1):
            return None
        return np.asarray(self.root @ vectors[:, -1]).reshape(-1, outputs, order="F")


class Chances:
    """A softmax of scores that are contrasts with the first class. Two classes have one score."""

    def __init__(self, scores: Array, labels: Array) -> None:
        self.outputs = scores.shape[1]
        self.all = scipy.special.softmax(with_first_class(scores), axis=1)
        self.is_own = labels[:, None] == np.arange(self.outputs + 1)
        # Near 1, a chance has lost the digits of its complement, which the others still have.
        is_likely = self.all > 0.75
        rest = np.where(is_likely, (self.all * ~is_likely).sum(axis=1)[:, None], 1 - self.all)
        self.residuals = np.where(self.is_own, rest, -self.all)[:, 1:]
        self.variances = (self.all * rest)[:, 1:]

    def cov(self, j: int, k: int) -> Array:
        if j == k:
            return np.asarray(self.variances[:, j])
        return np.asarray(-self.all[:, j + 1] * self.all[:, k + 1])

    def log_changes(self, moves: Array) -> Array:
        """To first order, how the logarithm of each chance follows a move of the scores."""
        moves = with_first_class(moves)
        return np.asarray(moves - (self.all * moves).sum(axis=1, keepdims=True))

    def is_separated_by(self, moves: Array) -> bool:
        """Whether no row's own class loses against another, to three digits."""
        moves = with_first_class(moves)
        gains = moves[self.is_own][:, None] - moves
        return bool(gains.min() >= -1e-3 * gains.max())


def with_first_class(scores: Array) -> Array:
    return np.column_stack([np.zeros(len(scores)), scores])


def block_gram(columns: Any, outputs: int, weights: Callable[[int, int], Array]) -> Array:
    """The symmetric matrix whose block (j, k) is X' W X, for the weights of that pair of scores."""
    lower = [[gram(columns, weights(j, k)) for k in range(j + 1)] for j in range(outputs)]
    return np.block([[lower[max(j, k)][min(j, k)] for k in range(outputs)] for j in range(outputs)])


def _inverse_root(information: Array) -> Array:
    scaled, lengths = unit_diagonal(information)
    values, vectors = np.linalg.eigh(scaled)
    return np.asarray(vectors / np.sqrt(values.clip(np.finfo(float).eps)) / lengths[:, None])
