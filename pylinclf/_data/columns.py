"""Read frames and arrays into one plain form."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray

from .arrow import decoded
from .labels import is_missing, is_number_type, unboxed
from .points import column_names, is_dask


@dataclass(frozen=True)
class Column:
    """One column, split into which rows have a value and what those values are."""

    name: str
    present: NDArray[np.bool_]
    values: NDArray[Any]  # Numbers, booleans, or Python strings.
    is_categorical: bool
    is_spelled: bool = False  # whether the values are the names of other objects

    @property
    def is_text(self) -> bool:
        return self.values.dtype == object

    def numbers(self) -> NDArray[np.float64]:
        if self.is_text:
            raise ValueError(
                f"Column {self.name!r} held numbers in fit, but now holds text such as "
                f"{self.values[0]!r}."
            )
        numbers = self.values.astype(np.float64)
        if np.isinf(numbers).any():
            raise ValueError(f"Column {self.name!r} holds infinity. Clip it or mark it as missing.")
        return numbers


class Table:
    """A table whose columns are read on demand, so that unused ones may hold anything."""

    def __init__(self, X: Any) -> None:
        self._is_array = not nw.dependencies.is_into_dataframe(X)
        self._data: Any = _as_matrix(X) if self._is_array else X
        self.n_rows, n_columns = self._data.shape
        if self.n_rows == 0 or n_columns == 0:
            raise ValueError(f"The table is empty: its shape is {self._data.shape}.")
        headers = column_names(X) or range(n_columns)
        self.has_text_headers = all(isinstance(header, str) for header in headers)
        self.names = [f"x{h}" if isinstance(h, Integral) else str(h) for h in headers]
        repeated = [name for name, count in Counter(self.names).items() if count > 1]
        if repeated:
            raise ValueError(f"More than one column is named {repeated[0]!r}.")
        if not self._is_array:
            self._data = nw.from_native(decoded(X), eager_only=True)
            # Indexing a frame for one column takes time for all of them.
            self._series = list(self._data.iter_columns())

    def may_hold_pandas_na(self) -> bool:
        """Whether it is a pandas frame, or an array that has ``pandas.NA`` in it."""
        if not self._is_array:
            return bool(self._data.implementation.is_pandas())
        pandas = nw.dependencies.get_pandas()
        holds_objects = self._data.dtype == object
        return bool(pandas and holds_objects and type(pandas.NA) in map(type, self._data.flat))

    def locate(self, names: Sequence[str]) -> list[int]:
        """Find columns by name in a frame, and by position in an array."""
        if self._is_array:
            if len(self.names) != len(names):
                raise ValueError(f"X has {len(self.names)} columns, but had {len(names)} in fit.")
            return list(range(len(names)))
        positions = {name: position for position, name in enumerate(self.names)}
        absent = [name for name in names if name not in positions]
        if absent:
            raise ValueError(f"The table lacks columns that it had in fit: {absent}.")
        return [positions[name] for name in names]

    def column(self, position: int) -> Column:
        name = self.names[position]
        if self._is_array:
            return _from_numpy(name, self._data[:, position])
        return _from_series(name, self._series[position])


def _as_matrix(X: object) -> NDArray[Any]:
    if nw.dependencies.is_polars_lazyframe(X):
        raise TypeError("X is a polars LazyFrame. Call its collect() first.")
    if is_dask(X):
        raise TypeError("X is a Dask collection. Call its compute() first, with the labels in it.")
    if not isinstance(X, np.ndarray | list | tuple):
        raise TypeError(
            f"X must be a pandas, polars or pyarrow table or a 2-D array, not a {type(X).__name__}."
        )
    if isinstance(X, np.ma.MaskedArray):
        X = X.tolist()
    # As objects, the numbers in rows such as [1.5, "a"] stay numbers.
    matrix = np.asarray(X) if isinstance(X, np.ndarray) else np.array(X, dtype=object)
    if matrix.ndim != 2:
        raise ValueError(f"X must be rows of equal length, but has shape {matrix.shape}.")
    return matrix


def _from_series(name: str, series: Any) -> Column:
    if series.dtype.is_nested() or series.dtype.is_temporal():
        raise _unsupported(name, str(series.to_native().dtype))
    if series.dtype in (nw.Int128, nw.UInt128):
        series = series.cast(nw.Float64)  # numpy has no such integer
    # Narwhals would give text a fixed width, which one long value makes huge.
    values = series.drop_nulls().to_native().to_numpy()
    is_declared = series.dtype in (nw.Categorical, nw.Enum)
    kinds = set(map(type, values)) if is_declared else set()
    is_spelled = False
    if not all(map(is_number_type, kinds)):
        # Declared categories may be anything with a name, such as the intervals of pandas.cut.
        values = np.array(list(map(str, series.drop_nulls().to_list())), dtype=object)
        is_spelled = not kinds <= {str, np.str_}
    column = _column(name, ~series.is_null().to_numpy(), values, is_declared)
    return replace(column, is_spelled=is_spelled)


def _from_numpy(name: str, values: NDArray[Any]) -> Column:
    if values.dtype.kind not in "OUT":
        return _column(name, np.ones(len(values), dtype=bool), values)
    values = values.astype(object)
    present = ~np.array(list(map(is_missing, values)))
    return _column(name, present, values[present])


def _column(
    name: str, present: NDArray[np.bool_], values: NDArray[Any], is_declared: bool = False
) -> Column:
    if values.dtype == object:
        values = _numbers_or_text(name, values)
    if values.dtype.kind not in "biufO":
        raise _unsupported(name, str(values.dtype))
    # polars and pandas' nullable types tell NaN from null. Both are missing here.
    if values.dtype.kind == "f" and (is_nan := np.isnan(values)).any():
        present = present.copy()
        present[np.flatnonzero(present)[is_nan]] = False
        values = values[~is_nan]
    return Column(name, present, values, is_declared or values.dtype.kind in "bO")


def _numbers_or_text(name: str, objects: NDArray[Any]) -> NDArray[Any]:
    kinds = set(map(type, objects))
    are_text = [issubclass(kind, str) for kind in kinds if not is_number_type(kind)]
    found = " and ".join(sorted(kind.__name__ for kind in kinds))
    if not all(are_text):
        raise _unsupported(name, found)
    if not are_text:
        numbers = unboxed(objects, name)
        return numbers.astype(np.float64) if numbers.dtype == object else numbers
    if len(are_text) < len(kinds):
        raise TypeError(f"Column {name!r} mixes {found}. Convert it to numbers or to text.")
    # Subclasses, such as enums, would otherwise end up in the saved encoder.
    return objects if kinds == {str} else np.array(list(map(str.__str__, objects)), dtype=object)


def _unsupported(name: str, contents: str) -> TypeError:
    return TypeError(
        f"Column {name!r} holds {contents}, which cannot be encoded. Derive numbers or categories "
        "from it (from a date, its year or weekday, say), or drop it."
    )
