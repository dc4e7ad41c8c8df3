"""Scores from a sparse ``coef_``, with no dense copy of it."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from .._data.points import Array, Points
from .._data.sparse import canonical_csr, on_columns
from .._runtime.memory import batches


def as_sparse_coef(coef: Any) -> Any:
    """A float64 CSR array with a row for each score."""
    rows = coef if len(coef.shape) > 1 else coef.reshape(1, -1)
    return sp.csr_array(canonical_csr(rows), dtype=np.float64)


def sparse_products(points: Points, coef: Any) -> Array:
    """X coef', where X has been checked: values that meet no coefficient are not read."""
    if points.is_sparse:
        return np.asarray((points.data @ coef.T).toarray(order="C"))
    used = np.unique(coef.indices[: coef.nnz])
    products = np.zeros((len(points), coef.shape[0]))
    if used.size:
        narrow = on_columns(coef, used)
        for rows in batches(len(points), len(used)):
            products[rows] = (narrow @ points.data[rows].T[used]).T
    return products
