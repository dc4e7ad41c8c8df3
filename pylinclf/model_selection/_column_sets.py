"""Sets of columns, in the forms that a user may give."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.utils import _safe_indexing

from .._data.points import Array, column_names
from .._data.selection import positions_of


def read_column_sets(column_sets: Any, X: Any) -> list[Array]:
    """The positions in each set."""
    if sp.issparse(column_sets):
        marks = (column_sets != 0).tocsr().sorted_indices()
        column_sets = np.split(marks.indices, marks.indptr[1:-1])
    elif isinstance(column_sets, Mapping):
        column_sets = column_sets.values()
    elif hasattr(column_sets, "columns"):
        raise ValueError("column_sets is a frame. Pass its to_numpy(), with a row for each set.")
    names, width, sets = column_names(X), np.shape(X)[1], []
    for k, each in enumerate(column_sets):
        sets.append(positions := positions_of(each, names, width, f"Column set {k}"))
        if len(positions) == width > 2 and positions.max() <= 1:
            raise ValueError(f"Column set {k} has a 0 or 1 for each column. A mask needs booleans.")
    if not sets:
        raise ValueError("column_sets is empty.")
    return sets


def columns_of(X: Any, columns: Array) -> Any:
    if sp.issparse(X):
        return X.tocsr()[:, columns]
    return _safe_indexing(np.asarray(X) if isinstance(X, (list, tuple)) else X, columns, axis=1)
