"""X in the forms that the core reads in place."""

import contextlib
import math
from collections.abc import Sequence
from functools import cached_property
from numbers import Integral
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray
from sklearn.utils import check_array

from .. import _core
from .arrow import decoded
from .sparse import canonical_csr

Array = NDArray[Any]

_FLOATS = (np.dtype(np.float64), np.dtype(np.float32))
# From here on, float64 rounds some integers.
_ROUNDS_INTEGERS = 2.0**53
# Whatever else numpy could read as a row, such as a named tuple, is an object to a user's function.
_ROW_TYPES = {list, tuple, np.ndarray, np.memmap}


class Points:
    """The rows of X, checked and converted.

    Usually they are a table: an array of floats or of uint8, or a CSR matrix with sorted indices
    and no duplicates. Otherwise they are for a user's kernel function, and may be objects, or
    numbers that a table would refuse or round, such as NaN and very large integers.
    """

    _matrix: _core.Matrix | None = None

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
        return self.data if self.is_table else self._converted

    @cached_property
    def _converted(self) -> Any:
        """For a built-in kernel that shares its rows with a user's function."""
        if self.cells.ndim != 2:
            raise ValueError("This kernel needs a 2-D table of numbers, and X is not one.")
        return as_table(self.cells, _core.Execution(1)).data

    @cached_property
    def cells(self) -> Any:
        """The data, in two dimensions if its objects, such as named tuples, are rows of numbers."""
        if self.data.ndim == 1:
            with contextlib.suppress(TypeError, ValueError):
                if (table := np.array(self.data.tolist())).dtype.kind in "biuf":
                    return table
        return self.data

    @property
    def matrix(self) -> _core.Matrix:
        if self._matrix is None:
            X = self.table
            parts = (X.data, X.indices, X.indptr, X.shape[1]) if self.is_sparse else (X,)
            self._matrix = _core.Matrix(*parts)
        return self._matrix

    def take(self, rows: Array | slice) -> "Points":
        part = Points(self.data[rows], self.names, is_table=self.is_table)
        part.is_integer = self.is_integer
        return part

    def view(self, rows: slice) -> "Points":
        """A range of the rows, with no copy of their values."""
        if not self.is_sparse:
            return self.take(rows)
        # SciPy's slices and constructors would both copy the entries.
        X, starts = self.data, self.data.indptr[rows.start : rows.stop + 1]
        view = type(X)((len(starts) - 1, X.shape[1]), dtype=X.dtype)
        view.data, view.indices = X.data[starts[0] : starts[-1]], X.indices[starts[0] : starts[-1]]
        view.indptr = starts - starts[0]
        return Points(view, self.names, is_table=self.is_table)

    def without_empty_columns(self) -> "tuple[Array | None, Points]":
        """The columns in use and the rows on those, or None and all, unless most are empty."""
        if not self.is_sparse or (found := _core.used_columns(self.matrix)) is None:
            return None, self
        (columns, indices), X = found, self.data
        shape = len(self), len(columns)
        return columns, Points(sp.csr_array((X.data[: X.nnz], indices, X.indptr), shape=shape))

    def exact(self, rows: Array) -> Any:
        """A copy of these rows, in float64 if they are numbers."""
        picked = self.data[rows]
        return picked.astype(np.float64, copy=False) if self.is_table else picked

    def as_given(self, rows: Array) -> Any:
        """A copy of these rows for a user's function. Integers, which may be codes, stay so."""
        return self.data[rows].astype(np.int64) if self.is_integer else self.exact(rows)

    def dense(self, rows: Array | slice = slice(None)) -> Array:
        picked = self.table[rows]
        return np.array(picked.toarray() if self.is_sparse else picked, dtype=np.float64)


def is_number(value: object) -> bool:
    return isinstance(value, (int, float, np.integer, np.floating))


def is_dask(data: object) -> bool:
    return type(data) is not np.ndarray and hasattr(type(data), "__dask_graph__")


def refuse_dask(data: object, name: str) -> None:
    if is_dask(data):
        raise ValueError(
            f"{name} is a Dask collection, and this job is not distributed. On a Dask X, use "
            "LogisticRegression, LinearSVC, LinearSVR, LinearRegression, a ridge or a lasso, with "
            f"Nystroem ahead of it for a kernel; SVC or SVR; or pass {name}.compute()."
        )


def column_names(X: Any) -> list[Any] | None:
    if hasattr(type(X), "column_names"):  # in Arrow, ``columns`` are the values
        return list(X.column_names)
    return list(X.columns) if hasattr(X, "columns") else None


def is_plain_table(X: Any) -> bool:
    return type(X) is np.ndarray and X.ndim == 2 and X.dtype in _FLOATS and X.size > 0


def unchecked_table(
    X: Any, name: str = "X", work: _core.Execution | None = None, *, may_be_empty: bool = False
) -> Points:
    """Convert X, if it needs that. Its values are not looked at."""
    names, is_integer = None, False
    if not is_plain_table(X):
        refuse_dask(X, name)
        if isinstance(X, np.ma.MaskedArray) and np.ma.is_masked(X):
            raise ValueError(f"Input {name} has masked entries. Impute them, or drop their rows.")
        names = column_names(X)
        if not sp.issparse(X):
            X = np.asarray(X) if isinstance(X, (list, tuple)) else decoded(X)
            is_integer = isinstance(X, np.ndarray) and X.dtype.kind == "i"
            X = check_array(
                X,
                accept_sparse=True,
                dtype=[*_FLOATS, np.uint8, bool],
                ensure_all_finite=False,
                ensure_min_samples=0 if may_be_empty else 1,
                input_name=name,
            )
        if sp.issparse(X):
            return Points(canonical_csr(X, work, may_be_empty=may_be_empty), names)
    if X.dtype == bool:  # an array that came from raw bytes may hold any of them for True
        X = X.view(np.uint8) if X.view(np.uint8).max(initial=0) <= 1 else X.astype(np.uint8)
    points = Points(X if X.flags.aligned else X.copy(), names)
    points.is_integer = is_integer
    return points


def _measured_table(X: Any, execution: _core.Execution, name: str) -> Points:
    points = unchecked_table(X, name, execution)
    points.magnitude = points.matrix.max_magnitude(execution)
    if points.magnitude == 2.0**63 and not points.is_sparse:  # what NaT is converted to
        missing = (points.data == -(2.0**63)).any(axis=0)
        if missing.any() and _has_times(X):
            column = int(missing.argmax())
            raise ValueError(
                f"Column {points.names[column] if points.names else column!r} of {name} has a "
                "missing date or duration (NaT). Impute missing values, or drop their rows."
            )
    return points


def _has_times(X: Any) -> bool:
    types = list(X.dtypes) if hasattr(X, "iloc") else [np.asarray(decoded(X)).dtype]
    return any(dtype.kind in "mM" for dtype in types)


def as_table(X: Any, execution: _core.Execution, name: str = "X") -> Points:
    """X as a table of finite numbers."""
    points = _measured_table(X, execution, name)
    if math.isnan(points.magnitude):
        raise ValueError(f"Input {name} contains NaN. Impute missing values, or drop their rows.")
    if math.isinf(points.magnitude):
        raise ValueError(f"Input {name} contains infinity.")
    return points


def _unrounded(X: Any, floats: Any) -> Any:
    """X with its integers intact, or None if ``floats``, its conversion, has lost nothing."""
    if sp.issparse(X):
        return X.tocsr() if X.dtype.kind in "iu" else None
    if isinstance(X, np.ndarray) and X.dtype.kind in "iuf":
        return None if X.dtype.kind == "f" else np.asarray(X)
    large = np.isfinite(floats) & (np.abs(floats) >= _ROUNDS_INTEGERS)
    if not large.any():
        return None
    # Converting a frame or a list to one array would round an integer beside a float.
    frame = nw.from_native(X, eager_only=True, pass_through=True)
    cells = np.array(frame.rows() if isinstance(frame, nw.DataFrame) else X, dtype=object)
    is_integer = np.vectorize(lambda cell: isinstance(cell, Integral), otypes=[bool])(cells)
    if not is_integer[large].any():
        return None
    values = floats.astype(object)
    values[is_integer] = [int(cell) for cell in cells[is_integer]]
    for dtype in (np.int64, np.uint64) if is_integer.all() else ():
        if np.iinfo(dtype).min <= values.min() and values.max() <= np.iinfo(dtype).max:
            return values.astype(dtype)
    return values


def as_numbers(X: Any, execution: _core.Execution, name: str = "X") -> Points:
    """Rows of numbers for a user's function: a table, unless that would refuse or round some."""
    points = _measured_table(X, execution, name)
    if points.magnitude < _ROUNDS_INTEGERS:
        return points
    if (values := _unrounded(X, points.data)) is not None:
        return Points(values, points.names, is_table=False)
    if math.isfinite(points.magnitude):
        return points
    return Points(points.data.astype(np.float64, copy=False), points.names, is_table=False)


def looks_like_table(X: Any) -> bool:
    if sp.issparse(X) or is_dask(X) or not hasattr(X, "__len__") or len(X) == 0:
        return True
    if isinstance(X, Sequence) and not set(map(type, X)) <= _ROW_TYPES:
        return False
    try:
        array = np.asarray(decoded(X))
        if array.ndim == 2 and array.dtype == object:
            array = array.astype(float)
    except (TypeError, ValueError, OverflowError):
        return False
    return array.ndim == 2 and array.dtype.kind in "biufc"


def as_objects(X: Any) -> Points:
    """X as a sequence of anything, such as strings."""
    if sp.issparse(X):
        return Points(X.tocsr(), is_table=False)
    if isinstance(X, (str, bytes)) or len(X) == 0:
        raise ValueError("X must be a sequence with at least one sample.")
    data = np.asarray(decoded(X)) if hasattr(X, "shape") else np.fromiter(X, object, len(X))
    return Points(data, column_names(X), is_table=False)


def as_points(X: Any, execution: _core.Execution, takes_objects: bool, name: str = "X") -> Points:
    if not takes_objects:
        return as_table(X, execution, name)
    return as_numbers(X, execution, name) if looks_like_table(X) else as_objects(X)
