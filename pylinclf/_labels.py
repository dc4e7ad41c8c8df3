"""Holding and comparing labels so that no two of them merge."""

from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

_EXACT_IN_FLOAT64 = 2**53
_KINDS = {"U": "text", "T": "text", "S": "bytes", "M": "dates", "m": "durations"}


def unboxed_numbers(objects: Array) -> Array:
    """Numbers with a dtype of their own, or as Python's integers if no dtype holds them all."""
    array = np.array(objects.tolist())
    if _may_be_rounded(array) and any(isinstance(value, Integral) for value in objects.flat):
        values = [int(value) if value == int(value) else value for value in objects.flat]
        if values != array.ravel().tolist():
            return np.array(values, dtype=object).reshape(objects.shape)
    return array


def as_array(values: Any) -> Array:
    """``np.asarray``, but objects where numpy's choice of a dtype could change a value.

    It would turn a NaN or a number among strings into a string, and round large integers.
    """
    array = np.asarray(values)
    if isinstance(values, (list, tuple)) and (array.dtype.kind in "US" or _may_be_rounded(array)):
        return np.array(values, dtype=object)
    return array


def _may_be_rounded(array: Array) -> bool:
    return array.dtype == float and _EXACT_IN_FLOAT64 <= np.abs(array).max(initial=0) < np.inf


def unboxed_strings(objects: Array, kind: type) -> Array:
    """``str`` or ``bytes`` at a fixed width, unless that would strip zeros from the end of one."""
    zero = "\0" if kind is str else b"\0"
    has_zeros = any(value.endswith(zero) for value in set(objects.flat))
    return objects if has_zeros else objects.astype(kind)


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
