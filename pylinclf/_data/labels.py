"""Holding and comparing labels so that no two of them merge."""

import sys
from decimal import Decimal
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .arrow import decoded
from .points import Array

_EXACT_IN_FLOAT64 = 2**53
_KINDS = {"U": "text", "T": "text", "S": "bytes", "M": "dates", "m": "durations"}


def is_number_type(kind: type) -> bool:
    return issubclass(kind, (Real, Decimal, np.bool_)) and not issubclass(kind, np.timedelta64)


def is_missing(value: object) -> bool:
    pandas_na = getattr(sys.modules.get("pandas"), "NA", None)
    return value is None or value is pandas_na or (isinstance(value, float) and value != value)


def unboxed(objects: Array, name: str, *, keeps_strings: bool = False) -> Array:
    """An array of objects, in a dtype of their own where one holds them all exactly."""
    kinds = set(map(type, objects.flat))
    if all(map(is_number_type, kinds)):
        return _unboxed_numbers(objects)
    for string, zero in (str, "\0"), (bytes, b"\0"):
        if all(issubclass(kind, string) for kind in kinds):
            # A fixed width would strip zeros from the end of a string.
            keeps = keeps_strings or any(value.endswith(zero) for value in set(objects.flat))
            return objects if keeps else objects.astype(string)
    found = " and ".join(sorted(kind.__name__ for kind in kinds))
    cause = "missing values" if any(map(is_missing, objects.flat)) else "a mix of types"
    raise ValueError(
        f"Unknown label type: {name} holds {cause}. It must hold only numbers or only text, with "
        f"none missing (None or NaN), but it mixes {found}."
    )


def _unboxed_numbers(objects: Array) -> Array:
    array = np.array(objects.tolist())
    if _may_be_rounded(array) and any(isinstance(value, Integral) for value in objects.flat):
        values = [int(value) if value == int(value) else value for value in objects.flat]
        if values != array.ravel().tolist():
            return np.array(values, dtype=object).reshape(objects.shape)
    return array


def as_array(values: Any) -> Array:
    """``np.asarray``, but objects where numpy's choice of a dtype could change a value.

    It would turn a NaN or a number among strings into a string, and round large integers.
    A masked entry becomes None.
    """
    if type(values) is np.ndarray:
        return values
    if isinstance(values, np.ma.MaskedArray) and np.ma.is_masked(values):
        return np.array(values.tolist(), dtype=object)
    array = np.asarray(decoded(values))
    if isinstance(values, (list, tuple)) and (array.dtype.kind in "US" or _may_be_rounded(array)):
        return np.array(values, dtype=object)
    return array


def as_floats(values: Any, name: str) -> Array:
    """Numbers as float64, with none missing."""
    array = as_array(values)
    if array.dtype == object and any(map(is_missing, array.flat)):
        raise ValueError(f"Input {name} contains NaN, or another missing value.")
    return np.asarray(array, dtype=np.float64)


def _may_be_rounded(array: Array) -> bool:
    return array.dtype == float and _EXACT_IN_FLOAT64 <= np.abs(array).max(initial=0) < np.inf


def kind_of(labels: Any) -> str:
    """What labels of one kind are, in words."""
    if labels.dtype != object:
        return _KINDS.get(labels.dtype.kind, "numbers")
    first = labels.flat[0]
    if isinstance(first, (Real, np.bool_)):
        return "numbers"
    return "bytes" if isinstance(first, bytes) else "text"


def require_same_kind(first: Any, second: Any, names: str) -> None:
    one, other = sorted([kind_of(first), kind_of(second)], reverse=True)
    if one != other:
        raise ValueError(f"One of {names} holds {one} and the other {other}.")


def comparable(first: Array, second: Array) -> tuple[Array, Array]:
    """Two vectors of labels, in dtypes that numpy compares, sorts and searches exactly."""
    kinds = {first.dtype.kind, second.dtype.kind}
    # Signed and unsigned 64-bit integers meet in float64, as do integers and floats.
    is_rounded = (
        len(kinds) == 2
        and kinds <= set("iuf")
        and any(np.abs(each.astype(float)).max() >= _EXACT_IN_FLOAT64 for each in (first, second))
    )
    if is_rounded or kinds & set("OT"):
        return first.astype(object, copy=False), second.astype(object, copy=False)
    return first, second


def is_label(labels: Array, label: Any) -> Array:
    """``labels == label``, for which numpy would strip the zeros from the end of a string."""
    return np.asarray(labels == (np.array(label, object) if labels.dtype == object else label))


def positions_in(labels: Array, values: Array) -> NDArray[np.intp]:
    """Give each value's index in ``labels``, or ``len(labels)`` if it is not there."""
    labels, values = comparable(labels, values)
    order = np.argsort(labels)
    candidates = order[np.searchsorted(labels[order], values).clip(max=len(labels) - 1)]
    return np.where(labels[candidates] == values, candidates, len(labels))
