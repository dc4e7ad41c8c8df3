"""Columns as a user selects them."""

from typing import Any

import numpy as np

from .points import Array


def positions_of(columns: Any, names: Any, width: int, subject: str) -> Array:
    """From a slice, a boolean mask, or one or more positions or names."""
    if isinstance(columns, (set, frozenset)):
        columns = sorted(columns)
    if isinstance(columns, slice):
        columns = np.arange(width)[columns]
    items = np.atleast_1d(columns)
    if items.ndim > 1 or not items.size:
        raise ValueError(f"{subject} selects no column of X: it is {columns!r}.")
    if items.dtype.kind not in "biu":
        given = np.atleast_1d(np.asarray(columns, dtype=object))
        items = np.array(
            [_position(each, names, subject) if isinstance(each, str) else each for each in given]
        )
    if items.dtype == bool:
        if len(items) != width:
            raise ValueError(f"{subject} has a mask of {len(items)} for {width} columns.")
        return positions_of(np.flatnonzero(items), names, width, subject)
    if items.dtype.kind not in "iu":
        raise ValueError(f"{subject} must hold positions, names or booleans; got {columns!r}.")
    if (outside := items[(items >= width) | (items.astype(np.int64) < -width)]).size:
        raise ValueError(f"{subject} asks for column {outside[0]}, but X has {width} columns.")
    return items.astype(np.int64) % width


def _position(name: str, names: Any, subject: str) -> int:
    if not names or not any(isinstance(each, str) for each in names):
        raise ValueError(f"{subject} asks for column {name!r} by name, so X must be a DataFrame.")
    if list(names).count(name) != 1:
        raise ValueError(
            f"{subject} asks for column {name!r}, but X has the columns {list(names)}."
        )
    return list(names).index(name)
