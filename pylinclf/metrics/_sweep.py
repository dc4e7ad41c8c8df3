"""The sweep behind every curve, area and threshold: cumulative counts down the sorted scores."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import UndefinedMetricWarning

from .._data.labels import is_label
from .._data.points import Array
from .._runtime.warning import warn
from ._inputs import (
    Floats,
    Label,
    as_labels,
    as_numbers,
    as_weights,
    check_same_shape,
    positive_label,
)


@dataclass(frozen=True)
class Sweep:
    """The weight of each class with ``score >= threshold``, at every distinct score, descending."""

    thresholds: Array
    true_positives: Floats
    false_positives: Floats

    @property
    def positives(self) -> float:
        return float(self.true_positives[-1])

    @property
    def negatives(self) -> float:
        return float(self.false_positives[-1])

    @property
    def precision(self) -> Floats:
        return self.true_positives / (self.true_positives + self.false_positives)

    def corners(self, is_inner_corner: Array) -> "Sweep":
        """Keep both ends, and the points between them that the mask selects."""
        keep = np.ones(len(self.thresholds), dtype=bool)
        keep[1:-1] = is_inner_corner
        return Sweep(self.thresholds[keep], self.true_positives[keep], self.false_positives[keep])

    def divisor(self, kind: Literal["positive", "negative"], quantity: str) -> float:
        """A class's weight. If it has none, NaN and a warning that ``quantity`` is undefined."""
        if weight := self.positives if kind == "positive" else self.negatives:
            return weight
        cause = f"y_true has no {kind} samples"
        warn(f"{cause}, so {quantity} is undefined (NaN).", UndefinedMetricWarning)
        return np.nan

    def roc(self, quantity: str) -> tuple[Floats, Floats]:
        """The false and the true positive rates, from zero."""
        return (
            np.append(0.0, self.false_positives) / self.divisor("negative", quantity),
            np.append(0.0, self.true_positives) / self.divisor("positive", quantity),
        )


def sweep_scores(is_positive: Array, scores: Array, weights: Array | None) -> Sweep:
    """Sweep checked vectors."""
    if weights is None:
        return _count(is_positive, scores)
    # A row of no weight must not add a threshold.
    weighted = np.flatnonzero(weights)
    order = weighted[np.argsort(scores[weighted])[::-1]]
    is_positive, scores, weights = is_positive[order], scores[order], weights[order]
    last_of_ties = np.flatnonzero(np.append(scores[:-1] != scores[1:], True))
    return Sweep(
        scores[last_of_ties],
        np.cumsum(weights * is_positive, dtype=np.float64)[last_of_ties],
        np.cumsum(weights * ~is_positive, dtype=np.float64)[last_of_ties],
    )


def ranked_higher(classes: Array, pos_label: Label | None) -> Label | None:
    """The positive class for ROC AUC, which is the same for either class if given its own scores.

    So the default can be the class that ``decision_function`` scores, as in scikit-learn.
    """
    if pos_label is not None or len(classes) > 2:
        return pos_label
    return classes.item(1) if len(classes) == 2 else 1  # with one class, the area is NaN


def sweep_binary(
    y_true: ArrayLike, y_score: ArrayLike, pos_label: Label | None, sample_weight: ArrayLike | None
) -> Sweep:
    """Check a user's binary problem and sweep it."""
    truth, scores = as_labels(y_true, "y_true"), as_numbers(y_score, "y_score")
    weights = as_weights(sample_weight, len(truth))
    return sweep_labels(truth, np.unique(truth), scores, pos_label, weights)


def sweep_labels(
    truth: Array, classes: Array, scores: Array, pos_label: Label | None, weights: Array | None
) -> Sweep:
    """Sweep the positive one of ``classes`` against the rest."""
    if scores.ndim != 1:
        raise ValueError(
            f"y_score has shape {scores.shape}, but a binary problem takes one score per row. "
            "Pass the positive class's column, such as predict_proba(X)[:, 1]."
        )
    check_same_shape(truth, scores, "y_score")
    return sweep_scores(is_label(truth, positive_label(classes, pos_label)), scores, weights)


def _count(is_positive: Array, scores: Array) -> Sweep:
    # Sorting values is several times faster than argsort, and counts need no permutation.
    ascending = np.sort(scores)
    first_of_ties = np.flatnonzero(np.append(True, ascending[1:] != ascending[:-1]))
    thresholds = ascending[first_of_ties]
    positive_scores = np.sort(scores[is_positive])
    true_positives = len(positive_scores) - np.searchsorted(positive_scores, thresholds)
    false_positives = len(scores) - first_of_ties - true_positives
    return Sweep(
        thresholds[::-1],
        true_positives[::-1].astype(np.float64),
        false_positives[::-1].astype(np.float64),
    )
