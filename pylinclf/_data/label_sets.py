"""Several labels for each row: y as an indicator matrix, with a binary problem for each column."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from .arrow import decoded
from .labels import as_array
from .points import Array
from .targets import (
    Targets,
    as_training_weights,
    class_factors,
    encode_targets,
    require_length,
    require_target,
)


def is_indicator_shaped(y: Any) -> bool:
    shape = y.shape if hasattr(y, "shape") else np.asarray(decoded(y), dtype=object).shape
    return len(shape) == 2 and shape[1] > 1


def as_marks(y: Any, name: str) -> Any:
    """Where a dense or sparse matrix of 0 and 1, or of -1 and 1, is 1."""
    if sp.issparse(y):
        y = sp.csc_array(y, copy=True)
        y.sum_duplicates()
    values = y.data if sp.issparse(y) else y
    try:
        is_binary = values.dtype.kind in "biufO" and (
            np.all((values == 0) | (values == 1))
            or (values.size == math.prod(y.shape) and np.all((values == -1) | (values == 1)))
        )
    except TypeError:  # pandas' missing value is neither true nor false
        is_binary = False
    if not is_binary:
        raise ValueError(
            f"{name} has shape {y.shape}, so it must be a multilabel matrix of 0 and 1, or of -1 "
            "and 1, but it holds other or missing values. For one label on each row, "
            f"{name} should be a 1d array."
        )
    return y == 1


def as_indicators(y: Any, rows: int) -> Any:
    """y as a canonical CSC matrix of booleans."""
    y = y if sp.issparse(y) else as_array(y)
    require_length("y", y.shape[0], rows)
    return sp.csc_array(as_marks(y, "y"))


def label_set_matches(predicted: Any, y: Any) -> Array:
    """Whether each row has every label right."""
    require_target(y)
    if np.shape(y)[1:] != predicted.shape[1:]:
        raise ValueError(
            f"The model is multilabel, so y must have {predicted.shape[1]} columns, but it has "
            f"shape {np.shape(y)}."
        )
    mistakes = as_indicators(y, predicted.shape[0]) != sp.csc_array(predicted)
    return np.asarray(mistakes.sum(axis=1) == 0)


@dataclass(frozen=True)
class LabelSets:
    """The counterpart of ``Targets`` for a multilabel y."""

    indicators: Any  # CSC, (rows, labels)
    weights: Array
    factors: Array  # (labels, 2): the class weights of the rows without a label, and with it
    totals: Array  # (labels, 2): the sum of the weights of those rows, factors included
    live: Array  # the labels that have a problem to solve
    format: str  # of y: "dense" or "sparse"

    @property
    def classes(self) -> Array:
        return np.arange(self.indicators.shape[1])

    @property
    def outputs(self) -> int:
        return len(self.live)

    @property
    def shares_weights(self) -> bool:
        return bool(np.all(self.factors == 1))

    @property
    def has_one_label(self) -> bool:
        """Whether y is one-hot: every row that has weight has exactly one label."""
        counts = np.bincount(self.indicators.indices, minlength=len(self.weights))
        return bool(np.all(counts[self.weights > 0] == 1))

    def positives(self) -> Any:
        """CSC, with a column for each output that marks the rows where its y is +1."""
        return self.indicators[:, self.live]

    def only(self, label: int) -> "LabelSets":
        return replace(self, live=np.array([label]))

    def for_core(self) -> tuple[Array, int, tuple[Array, Array, Array], None]:
        marks = self.positives()
        return np.empty(0, int), 2, (marks.indptr, marks.indices, self.factors[self.live]), None


def encode_labels(y: Any, sample_weight: Any, class_weight: Any, rows: int) -> Targets | LabelSets:
    """For a y with either one label on each row, or several."""
    if not is_indicator_shaped(y):
        return encode_targets(y, sample_weight, class_weight, rows)
    require_target(y)
    return _encode_label_sets(y, sample_weight, class_weight, rows)


def _encode_label_sets(y: Any, sample_weight: Any, class_weight: Any, rows: int) -> LabelSets:
    """A label is not live if all rows with weight have it, or none does."""
    indicators, weights = as_indicators(y, rows), as_training_weights(sample_weight, rows)
    with_label = indicators.T @ weights
    is_on_all = indicators.T @ np.sign(weights) == np.count_nonzero(weights)
    without = np.where(is_on_all, 0, np.maximum(weights.sum() - with_label, np.finfo(float).tiny))
    totals = np.column_stack([without, with_label])
    if isinstance(class_weight, Mapping) and not set(class_weight) <= {0, 1}:
        raise ValueError("With a multilabel y, class_weight's keys are 0 (absent) and 1 (present).")
    factors = np.array([class_factors(class_weight, np.arange(2), each) for each in totals])
    if not factors.any():
        raise ValueError("Every weight is zero: class_weight leaves no class with any.")
    live = np.flatnonzero((totals * factors).all(axis=1))
    return LabelSets(
        indicators,
        weights,
        factors,
        totals * factors,
        live,
        "sparse" if sp.issparse(y) else "dense",
    )


def to_all_labels(
    coef: Array, intercepts: Array, labels: LabelSets, handicap: float
) -> tuple[Array, Array]:
    """Extend a model of the live labels. Each of the others gets a constant score.

    If y is one-hot, the best score wins however low it is, so theirs stay under the mean instead.
    """
    if len(labels.live) == len(labels.classes):
        return coef, intercepts
    all_coef = np.zeros_like(coef, shape=(len(labels.classes), coef.shape[1]))
    all_intercepts = np.where(labels.totals[:, 1] > 0, handicap, -handicap)
    if labels.outputs and labels.has_one_label:
        all_coef[:], all_intercepts[:] = coef.mean(axis=0), intercepts.mean() - handicap
    all_coef[labels.live], all_intercepts[labels.live] = coef, intercepts
    return all_coef, all_intercepts
