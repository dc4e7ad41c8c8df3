"""Dask collections as blocks of whole rows, and methods that run on each block."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import dask
import dask.array as da
import numpy as np
import scipy.sparse as sp
from sklearn.utils.validation import validate_data

from .._data.points import Array, unchecked_table

# The change that a checksum may have, as a share of its norm. Recomputing float32 features moves it
# by about 1e-7, and replacing one of n rows by about 1 / sqrt(n).
CHECKSUM_TOLERANCE = 1e-5
CHANGING_ROWS = (
    "The Dask input has other rows each time that it is computed, as after an unseeded random "
    "step, or after sample or drop_duplicates on shuffled rows. Call persist() on it first, or "
    "write it to files and read those."
)


@dataclass(frozen=True)
class Origin:
    """How a lazy result came about: it is ``rebuild(source)``, row by row."""

    source: Any
    rebuild: Callable[[Any], Any]


def origin_of(data: Any) -> Origin:
    """The collection that a result of ``map_rows`` came from, or else the data itself.

    Predictions can then be rebuilt on the same evaluation of it as the labels.
    """
    # Assigning to an array's entries changes its name, and makes the record void.
    if isinstance(data, da.Array) and getattr(data, "_pylinclf_name", None) == data.name:
        origin: Origin = data._pylinclf_origin
        return origin
    return Origin(data, lambda same: same)


def is_frame(data: Any) -> bool:
    return hasattr(data, "map_partitions")


def as_row_blocks(X: Any) -> Any:
    """A DataFrame, or an array whose chunks are whole rows. Their heights may be unknown."""
    if not (is_frame(X) or isinstance(X, da.Array)) or X.ndim != 2:
        raise ValueError("A Dask X must be a 2-D array or a DataFrame.")
    if is_frame(X):
        return X
    if np.isnan(X.shape[1]):
        X = X.copy().compute_chunk_sizes()
    return X.rechunk({1: -1}) if X.numblocks[1] > 1 else X


def no_rows_of(X: Any) -> Any:
    """An empty table in memory, with X's columns."""
    if not is_frame(X):
        return np.empty((0, X.shape[1]))
    from dask.dataframe.utils import make_meta

    return make_meta(X)


def frame_values(frame: Any) -> Any:
    return unchecked_table(frame, may_be_empty=True).data


def readable(block: Any) -> Any:
    """A chunk of the PyData ``sparse`` package as SciPy's CSR, and any other as it is."""
    is_pydata = hasattr(type(block), "asformat") and not sp.issparse(block)
    return block.asformat("coo").tocsr() if is_pydata else block


def _apply(block: Any, model: Any, method: str, empty: Array) -> Array:
    if block.shape[0] == 0:
        return empty
    result = getattr(model, method)(readable(block))
    return np.asarray(result.toarray() if sp.issparse(result) else result, dtype=empty.dtype)


def map_rows(model: Any, method: str, X: Any) -> Any:
    """A lazy array of ``method`` on each block of rows."""
    model = model._single_threaded()
    if is_frame(X):
        _check_columns(model, method, no_rows_of(X))
        empty = model._empty_result(
            method, np.float32 if np.all(X.dtypes == np.float32) else np.float64
        )
    else:
        if X.ndim > 1 or hasattr(model, "n_features_in_"):
            X = as_row_blocks(X)
            _check_columns(model, method, no_rows_of(X))
        empty = model._empty_result(method, X.dtype)
    result = _map_blocks(model, method, X.optimize() if is_frame(X) else X, empty)
    earlier = origin_of(X)
    result._pylinclf_name = result.name
    result._pylinclf_origin = Origin(
        earlier.source, lambda source: _map_blocks(model, method, earlier.rebuild(source), empty)
    )
    return result


def _map_blocks(model: Any, method: str, X: Any, empty: Array) -> Any:
    # Optimising would rename the tasks that X shares with the labels.
    blocks = X.to_delayed(optimize_graph=False)
    if is_frame(X):
        heights = [np.nan] * len(blocks)
    else:
        blocks, heights = blocks.ravel(), X.chunks[0]
    shared = dask.delayed(model, traverse=False)  # one task, so it goes to each worker once
    apply = dask.delayed(_apply, pure=False)
    return da.concatenate(
        [
            da.from_delayed(
                apply(block, shared, method, empty), (rows, *empty.shape[1:]), meta=empty
            )
            for block, rows in zip(blocks, heights, strict=True)
        ],
        allow_unknown_chunksizes=True,
    )


def _check_columns(model: Any, method: str, no_rows: Any) -> None:
    """Fail now, and not when the result is computed."""
    is_fixed = hasattr(model, "n_features_in_") and not getattr(model, "_takes_any_width", False)
    if method != "inverse_transform" and is_fixed:
        validate_data(model, no_rows, reset=False, skip_check_array=True)


def _take(block: Any, rows: Array) -> Any:
    if rows[-1] >= height(block):
        raise ValueError(CHANGING_ROWS)
    block = readable(block)
    return (
        block.iloc[rows]
        if hasattr(block, "iloc")
        else (block.tocsr() if sp.issparse(block) else block)[rows]
    )


def height(block: Any) -> int:
    return int(block.shape[0])


def sample_rows(X: Any, count: int, random: np.random.RandomState) -> tuple[Any, Array]:
    """Up to ``count`` rows, drawn evenly and in memory, and their positions in X."""
    blocks = X.to_delayed() if is_frame(X) else as_row_blocks(X).to_delayed().ravel()
    heights = [np.nan] if is_frame(X) else X.chunks[0]
    if np.isnan(heights).any():
        heights = dask.compute(*map(dask.delayed(height), blocks))
    starts = np.concatenate([[0], np.cumsum(heights)])
    if starts[-1] == 0:
        raise ValueError("X has no rows.")
    generator = np.random.default_rng(random.randint(2**31))
    positions = np.sort(generator.choice(starts[-1], min(count, starts[-1]), replace=False))
    groups = np.split(positions, np.searchsorted(positions, starts[1:-1]))
    parts = dask.compute(
        *(
            dask.delayed(_take)(block, rows - start)
            for block, rows, start in zip(blocks, groups, starts, strict=False)
            if rows.size
        )
    )
    if is_frame(X):
        import pandas as pd

        return pd.concat(parts), positions
    return sp.vstack(parts) if any(map(sp.issparse, parts)) else np.concatenate(parts), positions


def stacked(parts: Sequence[Any]) -> Any:
    """Blocks of rows as one table, which is sparse if any of them is."""
    if any(map(sp.issparse, parts)):
        return sp.vstack([X if sp.issparse(X) else sp.csr_array(X) for X in parts], format="csr")
    return np.concatenate(parts)
