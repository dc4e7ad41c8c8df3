"""The linear models' losses and their common objective."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .arrays import Array, row_weights


def expit(scores: Array) -> Array:
    """1 / (1 + exp(-scores)), without overflow."""
    probabilities: Array = np.exp(-np.logaddexp(0, -scores))
    return probabilities


def log_softmax(scores: Array) -> Array:
    shifted = scores - scores.max(axis=1, keepdims=True)
    log_probabilities: Array = shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True))
    return log_probabilities


_LOSSES: dict[str, Callable[[Array, Any], Any]] = {
    "logistic": lambda scores, y: np.logaddexp(0, -y * scores),
    "hinge": lambda scores, y: np.maximum(0, 1 - y * scores),
    "squared_hinge": lambda scores, y: np.maximum(0, 1 - y * scores) ** 2,
    "softmax": lambda scores, y: -log_softmax(scores)[np.arange(len(y)), y],
}


def linear_objective(
    X: Any,
    y: Any,
    w: Array,
    b: float | Array = 0.0,
    *,
    loss: str,
    C: float = 1.0,
    l1_ratio: float = 0.0,
    sample_weight: Array | None = None,
) -> float:
    """C sum(weight * loss) + (1 - l1_ratio) |w|^2 / 2 + l1_ratio |w|_1, for dense or sparse X.

    For "logistic", "hinge" and "squared_hinge", w is a vector and y is +1 or -1. For "softmax",
    w has a row for each class and y holds class indices.
    """
    w = np.asarray(w, np.float64)
    losses = _LOSSES[loss](X @ w.T + b, y)
    penalty = (1 - l1_ratio) * (w**2).sum() / 2 + l1_ratio * np.abs(w).sum()
    return float(C * row_weights(sample_weight, len(y)) @ losses + penalty)
