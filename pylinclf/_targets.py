"""Labels and weights, checked and encoded."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.utils import column_or_1d

from ._parameters import is_number
from ._points import Array, refuse_dask

# The score of a class that has no weight: finite, so that arithmetic on scores stays finite.
NEVER = -1e30


def require_target(y: Any) -> None:
    refuse_dask(y, "y")
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")


def require_length(name: str, length: int, rows: int) -> None:
    if length != rows:
        raise ValueError(
            f"Found inconsistent numbers of samples: X has {rows}, and {name} has {length}."
        )


def _unboxed(y: Array) -> Array:
    """Strings stay as they are, and numbers get a dtype of their own."""
    kinds = set(map(type, y))
    if all(issubclass(kind, str) for kind in kinds):
        return y
    if all(issubclass(kind, (int, float, np.number, np.bool_)) for kind in kinds):
        return np.array(y.tolist())
    names = ", ".join(sorted(kind.__name__ for kind in kinds))
    raise ValueError(
        f"Unknown label type: y mixes {names}. Labels must be all strings or all numbers, with "
        "none missing (None or NaN)."
    )


def as_labels(y: Any, rows: int) -> Array:
    require_target(y)
    if sp.issparse(y):
        raise ValueError("y must be dense, with one label for each row.")
    # numpy would turn a NaN among strings into the string "nan".
    has_strings = isinstance(y, (list, tuple)) and any(isinstance(label, str) for label in y)
    labels = np.asarray(y)
    if has_strings:
        _unboxed(np.array(y, dtype=object))
    if labels.ndim == 2 and labels.shape[1] > 1:
        raise ValueError(
            f"y should be a 1d array, got shape {labels.shape}. For several labels on each row, "
            "wrap the estimator in scikit-learn's OneVsRestClassifier."
        )
    if labels.ndim != 1 or labels.dtype.kind == "c":
        labels = column_or_1d(labels, warn=True)
    require_length("y", len(labels), rows)
    return _unboxed(labels) if labels.dtype == object else labels


def distinct_labels(labels: Array) -> Array:
    is_boxed = labels.dtype == object
    classes = np.array(sorted(set(labels)), dtype=object) if is_boxed else np.unique(labels)
    if classes.dtype.kind == "f":
        if not np.isfinite(classes).all():
            raise ValueError("Input y contains NaN or infinity.")
        if np.any(classes != np.round(classes)):
            raise ValueError(
                "Unknown label type: continuous. A classifier needs discrete classes, and y looks "
                "like a regression target."
            )
    return classes


def as_weights(sample_weight: Any, rows: int) -> Array:
    if sample_weight is None:
        return np.ones(rows)
    refuse_dask(sample_weight, "sample_weight")
    if is_number(sample_weight):
        sample_weight = np.full(rows, sample_weight)
    weights = np.asarray(sample_weight, dtype=np.float64)
    if weights.ndim != 1:
        raise ValueError(f"sample_weight must be 1-D or a scalar; got shape {weights.shape}.")
    require_length("sample_weight", len(weights), rows)
    if not np.isfinite(weights).all():
        raise ValueError("sample_weight contains NaN or infinity.")
    if np.any(weights < 0):
        raise ValueError("sample_weight contains a negative weight.")
    return weights


def require_some_weight(weights: Array) -> None:
    if not weights.any():
        raise ValueError("Every weight is zero: sample_weight must have a positive entry.")


def class_factors(class_weight: Any, classes: Array, totals: Array) -> Array:
    """Each class's multiplier, given the total sample weight that it has."""
    if class_weight is None:
        return np.ones(len(classes))
    if not isinstance(class_weight, Mapping):
        even_share = totals.sum() / np.count_nonzero(totals)
        return np.asarray(even_share / np.where(totals > 0, totals, even_share))
    labels = classes.tolist()
    unknown = [label for label in class_weight if label not in labels]
    # A fold may lack a class, but a stray key beside an unlisted class is a misspelling.
    if unknown and len(class_weight) - len(unknown) < len(labels):
        raise ValueError(f"class_weight names {unknown}, which are not among the classes {labels}.")
    factors = np.array([class_weight.get(label, 1) for label in labels], dtype=np.float64)
    if not (np.isfinite(factors).all() and np.all(factors >= 0)):
        raise ValueError("class_weight must hold finite weights that are not negative.")
    return factors


def live_classes(classes: Array, totals: Array) -> Array:
    """The positions of the classes that have weight."""
    live = np.flatnonzero(totals)
    if len(classes) < 2:
        raise ValueError("A classifier needs at least 2 classes, but y has only one class.")
    if len(live) < 2:
        raise ValueError(
            f"A classifier needs 2 classes with a weight above zero; got {len(live)} class."
        )
    return live


@dataclass(frozen=True)
class Targets:
    classes: Array
    labels: Array  # positions in `classes`
    sample_weights: Array
    class_weights: Array
    live: Array  # the classes that have weight

    @cached_property
    def weights(self) -> Array:
        if np.all(self.class_weights == 1):
            return self.sample_weights
        return np.asarray(self.sample_weights * self.class_weights[self.labels])

    @cached_property
    def live_labels(self) -> Array:
        """Positions in ``live``. Rows of the other classes have no weight, and get any."""
        if len(self.live) == len(self.classes):
            return self.labels
        return np.minimum(np.searchsorted(self.live, self.labels), len(self.live) - 1)

    def signs(self) -> Array:
        """+1 or -1 for each row and one-vs-rest problem."""
        positives = np.arange(len(self.live)) if len(self.live) > 2 else np.array([1])
        return np.where(self.live_labels[:, None] == positives, 1.0, -1.0)

    def costs(self, C: float) -> Array:
        with np.errstate(over="ignore"):
            return C * self.weights


def encode_targets(y: Any, sample_weight: Any, class_weight: Any, rows: int) -> Targets:
    labels = as_labels(y, rows)
    classes = distinct_labels(labels)
    codes = (labels == classes[1]) if len(classes) == 2 else np.searchsorted(classes, labels)
    codes = codes.astype(np.int64, copy=False)
    weights = as_weights(sample_weight, rows)
    totals = np.bincount(codes, weights, len(classes))
    require_some_weight(totals)
    factors = class_factors(class_weight, classes, totals)
    return Targets(classes, codes, weights, factors, live_classes(classes, totals * factors))


def to_all_classes(
    coef: Array, intercepts: Array, live: Array, classes: int, *, is_softmax: bool
) -> tuple[Array, Array]:
    """Widen a model of the live classes, so that the others are never predicted."""
    if len(live) == classes:
        return coef, intercepts
    if len(live) == 2:
        sides = np.array([-1.0, 1.0]) / (2 if is_softmax else 1)
        coef, intercepts = sides[:, None] * coef, sides * intercepts
    all_coef, all_intercepts = np.zeros((classes, coef.shape[1])), np.full(classes, NEVER)
    all_coef[live], all_intercepts[live] = coef, intercepts
    return all_coef, all_intercepts
