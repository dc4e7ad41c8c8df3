"""X in the forms that the core reads in place."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray
from sklearn.utils import check_array

from . import _core
from ._sparse import canonical_csr

Array = NDArray[Any]

_FLOATS = (np.dtype(np.float64), np.dtype(np.float32))


class Points:
    """The rows of X: a float array, a canonical CSR matrix, or objects for a user's function."""

    def __init__(
        self, data: Any, names: Sequence[Any] | None = None, *, is_table: bool = True
    ) -> None:
        self.data = data
        self.names = names
        self.is_table = is_table
        self.is_sparse = not isinstance(data, np.ndarray)
        self.is_integer = False  # whether X was, before it became floats
        self.magnitude = math.nan  # of the largest entry, once it has been checked

    def __len__(self) -> int:
        return int(self.data.shape[0])

    @property
    def features(self) -> int:
        return int(self.table.shape[1])

    @property
    def table(self) -> Any:
        if not self.is_table:
            raise ValueError("This kernel needs a 2-D table of numbers, and X is not one.")
        return self.data

    @cached_property
    def matrix(self) -> _core.Matrix:
        table = self.table
        if self.is_sparse:
            return _core.Matrix(table.data, table.indices, table.indptr, table.shape[1])
        return _core.Matrix(table)

    def take(self, rows: Array | slice) -> "Points":
        return Points(self.data[rows], self.names, is_table=self.is_table)

    def exact(self, rows: Array) -> Any:
        """A copy of these rows, in float64 if they are numbers."""
        picked = self.data[rows]
        return picked.astype(np.float64, copy=False) if self.is_table else picked

    def as_given(self, rows: Array) -> Any:
        """The same for a user's function, to which integers may be indices or codes."""
        return self.data[rows].astype(np.int64) if self.is_integer else self.exact(rows)

    def dense(self, rows: Array | slice = slice(None)) -> Array:
        picked = self.table[rows]
        return np.array(picked.toarray() if self.is_sparse else picked, dtype=np.float64)


def is_dask(data: object) -> bool:
    return hasattr(type(data), "__dask_graph__")


def refuse_dask(data: object, name: str) -> None:
    if is_dask(data):
        raise ValueError(
            f"{name} is a Dask collection, and this job is not distributed. On a Dask X, use "
            "LogisticRegression (L2 or no penalty), LinearSVC (squared hinge, L2) or "
            f"RidgeClassifier, with Nystroem ahead of it for a kernel; or pass {name}.compute()."
        )


def is_plain_table(X: Any) -> bool:
    return type(X) is np.ndarray and X.ndim == 2 and X.dtype in _FLOATS and X.size > 0


def unchecked_table(X: Any, name: str = "X", *, may_be_empty: bool = False) -> Points:
    """Convert X, if it needs that. Its values are not looked at."""
    names, is_integer = None, False
    if not is_plain_table(X):
        refuse_dask(X, name)
        if isinstance(X, np.ma.MaskedArray) and np.ma.is_masked(X):
            raise ValueError(f"Input {name} has masked entries. Impute them, or drop their rows.")
        names = list(X.columns) if hasattr(X, "columns") else None
        if not sp.issparse(X):
            X = np.asarray(X) if isinstance(X, (list, tuple)) else X
            is_integer = isinstance(X, np.ndarray) and X.dtype.kind == "i"
            X = check_array(
                X,
                accept_sparse=True,
                dtype=list(_FLOATS),
                ensure_all_finite=False,
                ensure_min_samples=0 if may_be_empty else 1,
                input_name=name,
            )
        if sp.issparse(X):
            return Points(canonical_csr(X, may_be_empty=may_be_empty), names)
    points = Points(X if X.flags.aligned else X.copy(), names)
    points.is_integer = is_integer
    return points


def as_table(X: Any, execution: _core.Execution, name: str = "X") -> Points:
    """X as a table of finite numbers."""
    points = unchecked_table(X, name)
    points.magnitude = points.matrix.max_magnitude(execution)
    if math.isnan(points.magnitude):
        raise ValueError(f"Input {name} contains NaN. Impute missing values, or drop their rows.")
    if math.isinf(points.magnitude):
        raise ValueError(f"Input {name} contains infinity.")
    return points


def looks_like_table(X: Any) -> bool:
    if sp.issparse(X) or is_dask(X) or not hasattr(X, "__len__") or len(X) == 0:
        return True
    if isinstance(X, (list, tuple)) and isinstance(X[0], (str, bytes)):
        return False
    try:
        array = np.asarray(X)
        if array.ndim == 2 and array.dtype == object:
            array = array.astype(float)
    except (TypeError, ValueError):
        return False
    return array.ndim == 2 and array.dtype.kind in "biufc"


def as_objects(X: Any) -> Points:
    """X as a sequence of anything, such as strings."""
    if isinstance(X, (str, bytes)) or len(X) == 0:
        raise ValueError("X must be a sequence with at least one sample.")
    data = np.asarray(X) if hasattr(X, "shape") else np.fromiter(X, dtype=object, count=len(X))
    return Points(data, list(X.columns) if hasattr(X, "columns") else None, is_table=False)


def as_points(X: Any, execution: _core.Execution, takes_objects: bool, name: str = "X") -> Points:
    if takes_objects and not looks_like_table(X):
        return as_objects(X)
    return as_table(X, execution, name)
