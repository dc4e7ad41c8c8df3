"""A fitted linear model, and its scores."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import scipy.sparse as sp

from .. import _core
from .._data.centring import NO_CENTRE
from .._data.points import Array, Points
from .._data.sparse import canonical_csr, on_columns
from .._runtime.memory import batches, require_memory
from .classes import Classes
from .report import Report


@dataclass(slots=True)
class LinearModel:
    coef: Any  # dense or CSR: a row for each score, and a column for each of ``columns``
    intercepts: Array
    features: int
    classes: Classes | None = None
    columns: Array | None = None  # None is all the features. The others' coefficients are zero.
    reports: Sequence[Report] = ()  # of its subproblems
    has_target_axis: bool = False  # whether a regression's y had two dimensions
    order: Literal["C", "F"] = "C"  # sparse rows are scored fastest by "F"
    # In a model from a file, the index that the file gives to the first column.
    first_index: int | None = None
    is_first_index_known: bool = False  # a file without index 0 may still count from it

    def dense_coef(self) -> Array:
        """A new array, with a column for every feature."""
        if sp.issparse(self.coef):
            size = 8 * self.coef.shape[0] * self.coef.shape[1]
            require_memory(size, "A dense coef_", "Use the sparse one, which predicts the same.")
            return np.asarray(self.coef.toarray())
        if self.columns is None:
            return np.array(self.coef, order=self.order)
        coef = np.zeros((len(self.coef), self.features), order="F")
        coef[:, self.columns] = self.coef
        return coef

    def table(self) -> Array:
        """The row [coef, intercept] for each score."""
        is_plain = self.columns is None and not sp.issparse(self.coef)
        return np.column_stack([self.coef if is_plain else self.dense_coef(), self.intercepts])

    def scores(self, points: Points, work: _core.Execution) -> Array:
        """A sparse ``coef`` reads only the values that it meets, so X must have been checked."""
        coef, X = self.coef if self.columns is None else self.dense_coef(), points.data
        if sp.issparse(coef):
            return np.asarray(_sparse_products(points, coef) + self.intercepts)
        if not points.is_sparse:
            return _core.Design(points.matrix, NO_CENTRE).scores(coef, self.intercepts, work)
        return _core.csr_scores(
            data=X.data,
            indices=X.indices,
            indptr=X.indptr,
            cols=points.features,
            coef=coef,
            intercepts=self.intercepts,
            execution=work,
        )


def side_by_side(models: Sequence[LinearModel]) -> LinearModel:
    """One model that has the scores of all."""
    coef = np.vstack([each.coef if each.columns is None else each.dense_coef() for each in models])
    return LinearModel(coef, np.concatenate([each.intercepts for each in models]), coef.shape[1])


def as_sparse_coef(coef: Any) -> Any:
    """A float64 CSR array with a row for each score."""
    rows = coef if len(coef.shape) > 1 else coef.reshape(1, -1)
    return sp.csr_array(canonical_csr(rows), dtype=np.float64)


def _sparse_products(points: Points, coef: Any) -> Array:
    if points.is_sparse:
        return np.asarray((points.data @ coef.T).toarray(order="C"))
    used = np.unique(coef.indices[: coef.nnz])
    products = np.zeros((len(points), coef.shape[0]))
    if used.size:
        narrow = on_columns(coef, used)
        for rows in batches(len(points), len(used)):
            products[rows] = (narrow @ points.data[rows].T[used]).T
    return products
