"""Labels and weights, checked and encoded.

A class is "live" if its rows have some weight. Solvers see only the live classes, and
``to_all_classes`` adds the others back. An "output" is one score of a model.
"""

from collections.abc import Mapping, Sized
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.utils import column_or_1d

from .. import _core
from .distinct import distinct
from .labels import as_array, as_floats, comparable, require_same_kind, unboxed
from .points import Array, is_number, refuse_dask

# A finite stand-in for log(0). In models saved in format 1, it is also the intercept of a class
# with no weight.
NEVER = -1e30
# How far a class with no weight scores under the mean of the others. It is moderate, because
# ensembles average scores. As log-odds, it is a probability under 1e-13.
_MARGIN_HANDICAP = 1.0
_LOG_ODDS_HANDICAP = 30.0


def score_count(classes: Sized) -> int:
    """Two classes share one score, which is positive for the second. More have one each."""
    return len(classes) if len(classes) > 2 else 1


def require_target(y: Any) -> None:
    refuse_dask(y, "y")
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")


def require_length(name: str, length: int, rows: int) -> None:
    if length != rows:
        raise ValueError(
            f"Found inconsistent numbers of samples: X has {rows}, and {name} has {length}."
        )


def as_labels(y: Any, rows: int) -> Array:
    if type(y) is np.ndarray and y.shape == (rows,) and y.dtype.kind in "biufUS":
        return y
    require_target(y)
    if sp.issparse(y):
        raise ValueError("y must be dense, with one label for each row.")
    labels = as_array(y)
    if labels.ndim == 2 and labels.shape[1] > 1:
        raise ValueError(
            f"y should be a 1d array, got shape {labels.shape}. For several labels on each row, "
            "use LinearSVC, LogisticRegression or RidgeClassifier, or wrap the estimator "
            "in scikit-learn's OneVsRestClassifier."
        )
    if labels.dtype.kind == "T" and labels.ndim != 1:
        labels = labels.astype(object)  # scikit-learn cannot read StringDType
    if labels.ndim != 1 or labels.dtype.kind == "c":
        labels = column_or_1d(labels, warn=True)
    require_length("y", len(labels), rows)
    if hasattr(labels.dtype, "na_object"):  # a StringDType that can hold missing values
        unboxed(labels.astype(object), "y", keeps_strings=True)
    if labels.dtype.kind in "mM" and np.isnat(labels).any():
        raise ValueError("y holds missing values (NaT).")
    if labels.dtype != object:
        return labels
    return unboxed(labels, "y", keeps_strings=not isinstance(y, (list, tuple)))


def label_matches(predicted: Array, y: Any) -> Array:
    """Whether each prediction is right."""
    truth = y if y is None or sp.issparse(y) else as_array(y)
    truth = as_labels(truth[:, 0] if np.shape(truth)[1:] == (1,) else truth, len(predicted))
    if truth.dtype.kind == "f":
        distinct_labels(truth)  # refuses NaN, and a regression target
    require_same_kind(truth, predicted, "y and classes_")
    truth, predicted = comparable(truth, predicted)
    return np.asarray(truth == predicted)


def distinct_labels(labels: Array) -> Array:
    is_boxed = labels.dtype == object
    classes = np.array(sorted(set(labels)), dtype=object) if is_boxed else distinct(labels)
    if classes.dtype.kind == "f":
        if not np.isfinite(classes).all():
            raise ValueError("Input y contains NaN or infinity.")
        if np.any(classes != np.round(classes)):
            raise ValueError(
                "Unknown label type: continuous. A classifier needs discrete classes, and y looks "
                "like a regression target."
            )
    return classes


def label_accuracy(predicted: Array, y: Any, sample_weight: Any) -> float:
    """On the labels themselves, scikit-learn would refuse some types and round large integers."""
    return share_of(label_matches(predicted, y), sample_weight)


def share_of(hits: Array, sample_weight: Any) -> float:
    return float(np.average(hits, weights=as_training_weights(sample_weight, len(hits))))


def as_weights(sample_weight: Any, rows: int) -> Array:
    if sample_weight is None:
        return np.ones(rows)
    refuse_dask(sample_weight, "sample_weight")
    if is_number(sample_weight):
        sample_weight = np.full(rows, sample_weight)
    weights = as_floats(sample_weight, "sample_weight")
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


def as_training_weights(sample_weight: Any, rows: int) -> Array:
    weights = as_weights(sample_weight, rows)
    if sample_weight is not None:
        require_some_weight(weights)
    return weights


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
    """The positions of the classes that have weight. If only one has, the model is constant."""
    live = np.flatnonzero(totals)
    if len(classes) < 2:
        raise ValueError("A classifier needs at least 2 classes, but y has only one class.")
    if len(live) == 0:
        raise ValueError("Every weight is zero: class_weight leaves no class with any.")
    return live


@dataclass(slots=True)
class Targets:
    classes: Array
    labels: Array  # positions in `classes`
    sample_weights: Array
    class_weights: Array
    weights: Array  # the product of those two
    live: Array  # the classes that have weight

    @property
    def live_labels(self) -> Array:
        """Each row's class as a position in ``live``. It is arbitrary for other classes' rows."""
        if len(self.live) == len(self.classes):
            return self.labels
        return np.minimum(np.searchsorted(self.live, self.labels), len(self.live) - 1)

    @property
    def outputs(self) -> int:
        """The number of scores in a model of the live classes."""
        return score_count(self.live)

    def signs(self, outputs: slice = slice(None)) -> Array:
        """+1 or -1 for each row and one-vs-rest problem."""
        positives = np.arange(len(self.live))[-self.outputs :]
        return np.where(self.live_labels[:, None] == positives[outputs], 1.0, -1.0)

    def positives(self) -> Any:
        """CSC, with a column for each output that marks the rows where its y is +1."""
        rows = len(self.labels)
        marks = np.ones(rows, bool), self.live_labels, np.arange(rows + 1)
        return sp.csr_array(marks, (rows, len(self.live))).tocsc()[:, -self.outputs :]

    def only(self, label: int) -> "Targets":
        """The problem of one class against the rest."""
        both, is_own = np.arange(2), (self.labels == label).astype(np.int64)
        return Targets(both, is_own, self.weights, np.ones(2), self.weights, both)

    def for_core(self) -> tuple[Array, int, None, None]:
        """The labels, the number of classes, the label sets and the real targets."""
        return self.live_labels, len(self.live), None, None

    def costs(self, C: float) -> Array:
        with np.errstate(over="ignore"):
            return C * self.weights


def _classes_and_codes(labels: Array) -> tuple[Array, Array]:
    if labels.dtype.kind in "bi":
        classes, codes = _core.encode_labels(labels)
        if len(classes):
            return classes.astype(labels.dtype, copy=False), codes
    classes = distinct_labels(labels)
    keys, values = comparable(classes, labels)
    codes = (values == keys[1:]) if len(classes) == 2 else np.searchsorted(keys, values)
    return classes, codes.astype(np.int64, copy=False)


def encode_targets(y: Any, sample_weight: Any, class_weight: Any, rows: int) -> Targets:
    classes, codes = _classes_and_codes(as_labels(y, rows))
    if sample_weight is None and class_weight is None and len(classes) > 1:
        ones = np.ones(rows)
        return Targets(classes, codes, ones, ones[: len(classes)], ones, np.arange(len(classes)))
    weights = as_training_weights(sample_weight, rows)
    totals = np.bincount(codes, weights, len(classes))
    factors = class_factors(class_weight, classes, totals)
    products = weights if class_weight is None else weights * factors[codes]
    live = live_classes(classes, totals * factors)
    return Targets(classes, codes, weights, factors, products, live)


def score_handicap(is_softmax: bool) -> float:
    return _LOG_ODDS_HANDICAP if is_softmax else _MARGIN_HANDICAP


def to_all_classes(
    coef: Array, intercepts: Array, live: Array, classes: int, *, is_softmax: bool
) -> tuple[Array, Array]:
    """Widen a model of the live classes, so that the others are never predicted.

    Those score a constant under the mean of the live scores, and so under the highest. With one
    live class the model is constant, and only the width of ``coef`` is read.
    """
    if len(live) == classes:
        return coef, intercepts
    handicap = score_handicap(is_softmax)
    if len(live) == 1:
        signs = np.where(np.arange(classes) == live[0], 1.0, -1.0)
        scores = handicap * (signs[1:] if classes == 2 else signs / (2 if is_softmax else 1))
        return np.zeros((len(scores), coef.shape[1])), scores
    if len(coef) == 1:
        sides = np.array([-1.0, 1.0]) / (2 if is_softmax else 1)
        coef, intercepts = sides[:, None] * coef, sides * intercepts
    all_coef = np.tile(coef.mean(axis=0), (classes, 1))
    all_intercepts = np.full(classes, intercepts.mean() - handicap)
    all_coef[live], all_intercepts[live] = coef, intercepts
    return all_coef, all_intercepts
