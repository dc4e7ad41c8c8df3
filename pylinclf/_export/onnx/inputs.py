"""The example X as a graph's inputs, and rows in the forms that the graph and the model take.

In between, rows are "cells": a matrix of float64, or of objects if the columns differ in type.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import scipy.sparse as sp

from ..._data.columns import Table
from ..._data.points import Array, column_names
from .graph import Tensor, ancestors, dense, side_by_side

_CELLS_AT_ONCE = 2**21


def rows_at_once(width: int, most: int) -> int:
    return int(np.clip(_CELLS_AT_ONCE // max(width, 1), 4, most))


def _input(name: str, dtype: Any, width: int) -> Tensor:
    return Tensor("Input", name=name, dtype=np.dtype(dtype), shape=[None, width])


def _onnx_type(dtype: Any) -> Any:
    if dtype.kind == "f":
        return np.float32 if dtype.itemsize <= 4 else np.float64
    return np.int64 if dtype.kind in "iu" and dtype != np.int32 else dtype


class Inputs:
    """One input "X" for a matrix, and one for each column of a table."""

    def __init__(self, X: Any) -> None:
        # What the model's parts want to be tried on: the positions of some columns, and values.
        self.hints: list[tuple[Array, Array]] = []
        self.headers = column_names(X)
        self._library = None
        if nw.dependencies.is_into_dataframe(X):
            self._library = nw.from_native(X).implementation
        elif not sp.issparse(X) and (matrix := np.asarray(X)).dtype.kind in "biuf":
            X = matrix
        self.is_matrix = self._library is None and getattr(X, "dtype", np.dtype("O")).kind in "biuf"
        if self.is_matrix:
            self.cells = sp.csr_array(X) if sp.issparse(X) else X
            self.tensors = [_input("X", _onnx_type(X.dtype), X.shape[-1])]
        else:
            self._read(Table(X if np.ndim(X) > 1 else np.array(X, dtype=object)[:, None]))
        self.width, self._cell_type = self.cells.shape[1], float if self.is_matrix else object
        self.is_category = np.zeros(self.width, dtype=bool)

    def _read(self, table: Table) -> None:
        columns = {}
        for position, header in enumerate(self.headers or table.names):
            try:
                columns[header] = table.column(position)
            except TypeError as error:  # such as dates, which the model may ignore in a frame
                if self.headers is None:
                    raise ValueError("ONNX takes only rows of numbers and text.") from error
        self.headers = self.headers and list(columns)
        self.cells = np.full((table.n_rows, len(columns)), np.nan, dtype=object)
        self.tensors = []
        for cells, column in zip(self.cells.T, columns.values(), strict=True):
            cells[column.present] = column.values
            holds_gaps = column.values.dtype.kind in "fO" or column.present.all()
            dtype = _onnx_type(column.values.dtype) if holds_gaps else np.float64
            self.tensors.append(_input(column.name, dtype if len(column.values) else float, 1))

    def dtype(self, position: int) -> Any:
        return self.tensors[0 if self.is_matrix else position].attributes["dtype"]

    def finish(self) -> list[Tensor]:
        """The graph's inputs. Columns of an array that have one type become one input."""
        self.dtypes = [tensor.attributes["dtype"] for tensor in self.tensors]
        self._is_one_input = self._library is None and len(set(self.dtypes)) == 1
        if self.is_matrix or not self._is_one_input:
            return self.tensors
        whole = _input("X", self.dtypes[0], self.width)
        for position, tensor in enumerate(self.tensors):
            vars(tensor).update(vars(whole.take([position])))
        return [whole]

    def rows(self, which: Any) -> Array:
        """Some of X, as cells."""
        return np.asarray(dense(self.cells[which]), self._cell_type)

    def _blocks(self, cells: Array) -> list[Array]:
        """The cells as each input holds them."""
        parts = [cells] if self.is_matrix else np.hsplit(cells, self.width)
        return [_nearest(part, dtype) for part, dtype in zip(parts, self.dtypes, strict=True)]

    def for_graph(self, cells: Array) -> list[Array]:
        blocks = self._blocks(cells)
        if self._library and not self._library.is_pandas():
            blocks = list(map(_with_none, blocks))
        return [np.hstack(blocks)] if self._is_one_input else blocks

    def ask(self, model: Any, method: str, cells: Array) -> Array:
        """The model's answers. The scores of two classes are the columns -s and s."""
        result = dense(getattr(model, method)(self._for_model(cells)))
        is_binary = (
            method == "decision_function" and result.ndim == 1 and hasattr(model, "classes_")
        )
        return result[:, None] * [-1, 1] if is_binary else result

    def _for_model(self, cells: Array) -> Any:
        """The very numbers that the graph gets, but in float64, so that no step rounds them."""
        blocks = [b.astype(float) if b.dtype.kind == "f" else b for b in self._blocks(cells)]
        if self._library is None:
            return np.hstack(blocks, dtype=self._cell_type)
        library = self._library.to_native_namespace()
        columns = zip(self.headers or [], blocks, strict=True)
        if self._library.is_pandas():
            return library.DataFrame(
                {h: library.Series(b[:, 0], dtype=b.dtype) for h, b in columns}
            )
        lists = {header: _with_none(block)[:, 0].tolist() for header, block in columns}
        return nw.from_dict(lists, backend=library).to_native()


def _with_none(block: Array) -> Array:
    return np.where(block != block, None, block) if block.dtype == object else block  # type: ignore[call-overload]


def _nearest(cells: Array, dtype: Any) -> Array:
    if dtype.kind == "O":
        return cells
    numbers = cells.astype(float)
    if dtype.kind == "f":
        return np.asarray(numbers.clip(np.finfo(dtype).min, np.finfo(dtype).max), dtype)
    low, high = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max - 1024)
    whole = np.nan_to_num(numbers).round().clip(low, high)
    # float64 would round large integers.
    return np.where(whole == numbers, cells, whole).astype(dtype)


@dataclass(frozen=True)
class Rows:
    """What a step of the model is given."""

    inputs: Inputs
    data: Tensor | list[Tensor]  # a matrix of float64, or columns of the types of the inputs
    # The columns of the inputs that these are, if no step has moved their values.
    origin: Array | None = None

    @classmethod
    def of(cls, inputs: Inputs) -> "Rows":
        data = inputs.tensors[0].cast() if inputs.is_matrix else inputs.tensors
        return cls(inputs, data, np.arange(inputs.width))

    def suggest(self, points: Array) -> None:
        """Ask for probes with these values, if this step reads the inputs' own."""
        if self.origin is not None:
            self.inputs.hints.append((self.origin, points))

    def dtype(self, j: int) -> Any:
        return np.dtype(float) if self.origin is None else self.inputs.dtype(self.origin[j])

    def expect(
        self, j: int, has_gaps: bool, is_text: bool = False, is_category: bool = False
    ) -> None:
        """A few rows may not show that a column is text, or that it must be able to hold NaN."""
        if self.origin is None:
            return
        inputs, position = self.inputs, self.origin[j]
        inputs.is_category[position] |= is_category
        if not inputs.is_matrix and (is_text or (has_gaps and self.dtype(j).kind in "bi")):
            inputs.tensors[position].attributes["dtype"] = np.dtype(object if is_text else float)

    def column(self, j: int) -> Tensor:
        return self.data[j] if isinstance(self.data, list) else self.data.take([j])

    def numbers(self, reader: Any) -> Tensor:
        if not isinstance(self.data, list):
            return self.data
        if any(self.dtype(j).kind == "O" for j in range(len(self.data))):
            raise ValueError(
                f"to_onnx cannot convert {type(reader).__name__} on text. Encode categories with "
                "make_table_encoder or OneHotEncoder, and turn documents into numbers beforehand."
            )
        return side_by_side(column.cast() for column in self.data)

    def has_float32(self) -> bool:
        """Whether the model may compute in float32, where the graph does not."""
        return any(given.attributes["dtype"] == np.float32 for given in self.inputs.tensors)

    def require_exact(self, step: Any) -> None:
        """A step whose output jumps must get the model's very numbers, or it may jump elsewhere."""
        tensors = self.data if isinstance(self.data, list) else [self.data]
        if self.origin is None and any(each.operator == "Rounded" for each in ancestors(tensors)):
            raise ValueError(
                f"to_onnx cannot convert this {type(step).__name__}: its output jumps, and the "
                "graph would round the steps before it differently. Put it first, or after only "
                "imputers, encoders, selectors and a StandardScaler of float64 rows."
            )

    def take(self, positions: Sequence[int], names: Sequence[str] | None) -> "Rows":
        """Some of the columns that a step was fitted on, which may have ``names``."""
        if self.origin is not None and self.inputs.headers and names is not None:
            own = [self.inputs.tensors[j].attributes["name"] for j in self.origin]
            places = {name: place for place, name in enumerate(own)}
            if absent := [names[j] for j in positions if names[j] not in places]:
                raise ValueError(f"X lacks the columns {absent}, or ONNX has no type for them.")
            positions = [places[names[j]] for j in positions]
        data = self.data
        part = [data[j] for j in positions] if isinstance(data, list) else data.take(positions)
        origin = None if self.origin is None else self.origin[list(positions)]
        return Rows(self.inputs, part, origin)
