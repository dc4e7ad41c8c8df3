"""Read pandas, polars and numpy tables into one plain form, without importing either library."""

import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._points import is_dask


@dataclass(frozen=True)
class Column:
    """One column, split into which rows have a value and what those values are."""

    name: str
    present: NDArray[np.bool_]
    values: NDArray[Any]  # Numbers, booleans, or Python strings.
    is_categorical: bool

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
        self._is_array = not (_is_instance(X, "pandas") or _is_instance(X, "polars"))
        self._data: Any = _as_matrix(X) if self._is_array else X
        self.n_rows, n_columns = self._data.shape
        if self.n_rows == 0 or n_columns == 0:
            raise ValueError(f"The table is empty: its shape is {self._data.shape}.")
        headers = range(n_columns) if self._is_array else X.columns
        self.has_text_headers = all(isinstance(header, str) for header in headers)
        self.names = [f"x{h}" if isinstance(h, Integral) else str(h) for h in headers]
        repeated = [name for name, count in Counter(self.names).items() if count > 1]
        if repeated:
            raise ValueError(f"More than one column is named {repeated[0]!r}.")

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
        if _is_instance(self._data, "pandas"):
            return _from_pandas(name, self._data.iloc[:, position])
        return _from_polars(name, self._data.to_series(position))


def _is_instance(X: object, library: str, class_name: str = "DataFrame") -> bool:
    return isinstance(X, getattr(sys.modules.get(library), class_name, ()))


def _as_matrix(X: object) -> NDArray[Any]:
    if _is_instance(X, "polars", "LazyFrame"):
        raise TypeError("X is a polars LazyFrame. Call its collect() first.")
    if is_dask(X):
        raise TypeError("X is a Dask collection. Call its compute() first, with the labels in it.")
    if not isinstance(X, np.ndarray | list | tuple):
        raise TypeError(
            f"X must be a pandas or polars DataFrame or a 2-D array, not a {type(X).__name__}."
        )
    if isinstance(X, np.ma.MaskedArray):
        X = X.tolist()
    # As objects, the numbers in rows such as [1.5, "a"] stay numbers.
    matrix = np.asarray(X) if isinstance(X, np.ndarray) else np.array(X, dtype=object)
    if matrix.ndim != 2:
        raise ValueError(f"X must be rows of equal length, but has shape {matrix.shape}.")
    return matrix


def _from_pandas(name: str, series: Any) -> Column:
    present = series.notna().to_numpy()
    if series.dtype.name != "category":
        return _column(name, present, series.dropna().to_numpy())
    levels = series.cat.categories.to_numpy()
    if levels.dtype.kind not in "biuf" and not all(map(_is_number, set(map(type, levels)))):
        # Declared categories may be anything with a name, such as the intervals of pandas.cut.
        levels = np.array([str(level) for level in series.cat.categories], dtype=object)
    return _column(name, present, levels[series.cat.codes.to_numpy()[present]], is_declared=True)


def _from_polars(name: str, series: Any) -> Column:
    if series.dtype.is_nested() or series.dtype.is_temporal():
        raise _unsupported(name, str(series.dtype))
    if series.dtype.is_integer() and str(series.dtype).endswith("128"):
        series = series.cast(float)  # numpy has no such integer.
    return _column(name, series.is_not_null().to_numpy(), series.drop_nulls().to_numpy())


def _from_numpy(name: str, values: NDArray[Any]) -> Column:
    if values.dtype.kind not in "OUT":
        return _column(name, np.ones(len(values), dtype=bool), values)
    values = values.astype(object)
    pandas_na = getattr(sys.modules.get("pandas"), "NA", None)
    present = np.array(
        [not (v is None or v is pandas_na or (isinstance(v, float) and v != v)) for v in values]
    )
    return _column(name, present, values[present])


def _column(
    name: str, present: NDArray[np.bool_], values: NDArray[Any], is_declared: bool = False
) -> Column:
    if values.dtype == object:
        values = _unbox(name, values)
    if values.dtype.kind not in "biufO":
        raise _unsupported(name, str(values.dtype))
    # polars and pandas' nullable types tell NaN from null. Both are missing here.
    if values.dtype.kind == "f" and (is_nan := np.isnan(values)).any():
        present = present.copy()
        present[np.flatnonzero(present)[is_nan]] = False
        values = values[~is_nan]
    return Column(name, present, values, is_declared or values.dtype.kind in "bO")


def _unbox(name: str, objects: NDArray[Any]) -> NDArray[Any]:
    types = set(map(type, objects))
    if all(map(_is_number, types)):
        numbers = np.array(objects.tolist())
        return numbers.astype(np.float64) if numbers.dtype == object else numbers
    if types == {str}:
        return objects
    if all(issubclass(kind, str) for kind in types):
        # Subclasses, such as enums, would otherwise end up in the saved encoder.
        return np.array([str.__str__(text) for text in objects], dtype=object)
    found = " and ".join(sorted(kind.__name__ for kind in types))
    if all(_is_number(kind) or issubclass(kind, str) for kind in types):
        raise TypeError(f"Column {name!r} mixes {found}. Convert it to numbers or to text.")
    raise _unsupported(name, found)


def _is_number(kind: type) -> bool:
    return issubclass(kind, Real | Decimal | np.bool_) and not issubclass(kind, np.timedelta64)


def _unsupported(name: str, contents: str) -> TypeError:
    return TypeError(
        f"Column {name!r} holds {contents}, which cannot be encoded. Derive numbers or categories "
        "from it (from a date, its year or weekday, say), or drop it."
    )
