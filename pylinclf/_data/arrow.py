"""Arrow's encoded columns as plain ones.

On their way to numpy, a dictionary's nulls can become values, and string views raise.
"""

import sys
from typing import Any

import narwhals.stable.v2 as nw


def decoded(data: Any) -> Any:
    """The same column or table, of pyarrow or pandas, with no encoding. Anything else is kept."""
    if (pa := sys.modules.get("pyarrow")) is None:
        return data
    if isinstance(data, pa.Array | pa.ChunkedArray):
        return _plain(data)
    if isinstance(data, pa.Table | pa.RecordBatch):
        return type(data).from_arrays(list(map(_plain, data.columns)), data.column_names)
    if nw.dependencies.is_pandas_dataframe(data):
        for place in [k for k, dtype in enumerate(data.dtypes) if _wraps_encoding(dtype)]:
            data = data.copy(deep=False)
            data.isetitem(place, decoded(data.iloc[:, place]))
    elif _wraps_encoding(getattr(data, "dtype", None)):
        return sys.modules["pandas"].arrays.ArrowExtensionArray(_plain(pa.array(data)))
    return data


def _wraps_encoding(dtype: Any) -> bool:
    kind = getattr(dtype, "pyarrow_dtype", None)
    return kind is not None and kind != _plain_type(kind)


def _plain_type(kind: Any) -> Any:
    pa = sys.modules["pyarrow"]
    if pa.types.is_dictionary(kind) or pa.types.is_run_end_encoded(kind):
        return _plain_type(kind.value_type)
    return {"string_view": pa.large_string(), "binary_view": pa.large_binary()}.get(str(kind), kind)


def _plain(column: Any) -> Any:
    pa = sys.modules["pyarrow"]
    if (kind := _plain_type(column.type)) == column.type:
        return column
    if isinstance(column, pa.ChunkedArray):
        return pa.chunked_array(list(map(_plain, column.chunks)), kind)
    if pa.types.is_dictionary(column.type):
        return _plain(column.dictionary).take(column.indices)
    if pa.types.is_run_end_encoded(column.type):
        return pa.array(column.to_pylist(), kind)
    return column.cast(kind)
