"""Turn labels, scores and weights, as users hold them, into checked arrays."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from .._data.label_sets import as_marks
from .._data.labels import (
    as_array,
    comparable,
    kind_of,
    require_same_kind,
    unboxed,
)
from .._data.points import Array

Floats: TypeAlias = NDArray[np.float64]
Label: TypeAlias = int | float | str | bytes | bool | np.generic
# Either a vector of labels, or a boolean CSR array with one column per label.
Target: TypeAlias = Any


def as_target(values: ArrayLike, name: str) -> Target:
    """Read a vector of labels or a multilabel indicator matrix."""
    array: Any = values if sparse.issparse(values) else _as_array(values, name)
    if array.ndim == 2 and array.shape[1] > 1:
        return sparse.csr_array(as_marks(array, name))
    if sparse.issparse(array):
        array = _as_array(array.toarray(), name)
    if array.dtype.kind == "f" and (array != np.floor(array)).any():
        raise ValueError(f"{name} holds continuous values, where class labels are expected.")
    return array


def as_labels(values: ArrayLike, name: str) -> Array:
    """Read a vector of labels."""
    labels: Array = as_target(values, name)
    if labels.ndim != 1:
        raise ValueError(f"{name} must be a vector of labels, but has shape {labels.shape}.")
    return labels


def as_label_choice(labels: ArrayLike, y_true: Array) -> Array:
    """Read a metric's ``labels`` argument."""
    chosen = as_labels(labels, "labels")
    if len(np.unique(chosen)) != len(chosen):
        raise ValueError(f"labels holds duplicates: {chosen.tolist()}.")
    require_same_kind(y_true, chosen, "y_true and labels")
    return chosen


def as_target_pair(y_true: ArrayLike, y_pred: ArrayLike) -> tuple[Target, Target]:
    """Read true and predicted targets of the same form."""
    truth, predicted = as_target(y_true, "y_true"), as_target(y_pred, "y_pred")
    check_same_shape(truth, predicted, "y_pred")
    require_same_kind(truth, predicted, "y_true and y_pred")
    return comparable(truth, predicted) if truth.ndim == 1 else (truth, predicted)


def as_numbers(values: ArrayLike, name: str) -> Array:
    """Read a vector or matrix of finite numbers, keeping their dtype."""
    array = _as_array(values, name)
    if array.dtype == object and kind_of(array) == "numbers":
        array = array.astype(np.float64)
    if array.dtype.kind not in "biuf":
        raise ValueError(f"{name} must hold numbers, but holds text such as '{array.flat[0]}'.")
    return array


def as_weights(sample_weight: ArrayLike | None, n_samples: int) -> Array | None:
    """Read weights as int64 if they are integers, and otherwise as float64."""
    if sample_weight is None:
        return None
    weights = as_numbers(sample_weight, "sample_weight")
    if weights.shape != (n_samples,):
        raise ValueError(
            f"sample_weight has shape {weights.shape}, but there are {n_samples} rows."
        )
    if weights.min() < 0:
        raise ValueError(f"sample_weight holds a negative weight, {weights.min()}.")
    if not weights.any():
        raise ValueError("sample_weight is zero for every row.")
    return weights.astype(np.float64 if weights.dtype.kind == "f" else np.int64, copy=False)


def check_same_shape(y_true: Target, other: Target, name: str) -> None:
    if y_true.shape != other.shape:
        raise ValueError(f"y_true has shape {y_true.shape}, but {name} has shape {other.shape}.")


def check_option(name: str, value: object, options: tuple[str | None, ...]) -> None:
    if value not in options:
        raise ValueError(f"{name} must be one of {options} for this input, not {value!r}.")


def positive_label(classes: Array, pos_label: Label | None) -> Label:
    """Choose the positive one among the sorted classes that are present."""
    present: list[Label] = classes.tolist()
    if pos_label is None:
        if not (set(present) <= {0, 1} or set(present) <= {-1, 1}):
            shown = present if len(present) <= 2 else f"of {len(present)} classes"
            raise ValueError(
                f"The labels are {shown}, so pass pos_label to say which is positive. It is 1 by "
                "default only for booleans, 0 and 1, or -1 and 1."
            )
        return 1
    if len(present) > 1 and pos_label not in present:
        raise ValueError(f"pos_label={pos_label!r} is not one of the labels {present}.")
    return pos_label


def _as_array(values: ArrayLike, name: str) -> Array:
    """Give a vector or a matrix of text or finite numbers. A single column becomes a vector."""
    try:
        array = as_array(values)
    except ValueError as error:
        raise ValueError(f"{name} has rows of different lengths.") from error
    if array.ndim not in (1, 2):
        raise ValueError(
            f"{name} must be a vector or a matrix, not a {type(values).__name__} "
            f"with {array.ndim} dimensions."
        )
    if array.size == 0:
        raise ValueError(f"{name} is empty.")
    if array.dtype.kind in "OT":
        array = unboxed(array.astype(object, copy=False), name)
    if array.dtype.kind not in "biufUSO":
        raise ValueError(f"{name} must hold numbers, booleans, text or bytes, not {array.dtype}.")
    if array.dtype.kind == "f" and not np.isfinite(array).all():
        cause = "missing values (NaN)" if np.isnan(array).any() else "infinite values"
        raise ValueError(f"{name} holds {cause}.")
    return array[:, 0] if array.shape[1:] == (1,) else array
