"""Any SciPy sparse form to canonical CSR, with the input left as it was."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from .. import _core

# The core indexes every column of a sparse matrix, which is free up to this many.
_NARROW = 2**18


def _native_parts(X: Any) -> tuple[Any, Any, Any]:
    """The arrays of a CSR or CSC matrix, copied only if the core cannot read them."""
    if X.dtype.kind == "c":
        raise ValueError("Complex data not supported.")
    if X.indices.dtype.kind not in "iu" or X.indptr.dtype.kind not in "iu":
        raise ValueError("The sparse matrix is malformed: its indices are not integers.")
    values = np.float32 if X.dtype == np.float32 else np.float64
    index = np.int32 if X.indices.dtype == X.indptr.dtype == np.int32 else np.int64
    return (
        np.require(X.data, values, ("C", "A", "E")),
        np.require(X.indices, index, ("C", "A", "E")),
        np.require(X.indptr, index, ("C", "A", "E")),
    )


def _are_own(parts: tuple[Any, Any, Any], X: Any) -> bool:
    """Identity would miss the views that numpy makes of unpickled and memory-mapped arrays."""
    return all(map(np.may_share_memory, parts, (X.data, X.indices, X.indptr)))


def _compressed(X: Any) -> Any:
    """Other formats as CSR or CSC. SciPy's conversions trust the indices, so they are checked."""
    if X.format == "bsr":
        X = X.copy()
        X.check_format(full_check=True)
    elif X.format == "coo":
        kind = np.result_type(X.dtype, np.float32) if X.dtype != bool else bool
        X = type(X)((X.data.astype(kind), (X.row, X.col)), shape=X.shape)
    return X if X.format in ("csr", "csc") else X.tocsr()


def canonical_csr(
    X: Any, work: _core.Execution | None = None, *, may_be_empty: bool = False
) -> Any:
    """float32 or float64, with each row's indices sorted and duplicates summed."""
    if len(X.shape) != 2:
        raise ValueError(f"Expected 2D input, got sparse shape {X.shape}. Reshape your data.")
    if X.shape[1] == 0 or (X.shape[0] == 0 and not may_be_empty):
        lacking = "feature(s)" if X.shape[0] else "sample(s)"
        raise ValueError(f"Found 0 {lacking} (shape={X.shape}) while a minimum of 1 is required.")
    X = _compressed(X)
    data, indices, indptr = parts = _native_parts(X)
    major, minor = X.shape if X.format == "csr" else X.shape[::-1]
    if indptr.shape != (major + 1,):
        raise ValueError("The sparse matrix is malformed: indptr does not match its shape.")
    is_canonical = _core.is_canonical(indices, indptr, data.size, minor)
    if X.format == "csr" and is_canonical and _are_own(parts, X):
        return X
    if X.format == "csr" and not is_canonical:
        data, indices = _core.sorted_rows(data, indices, indptr, minor, work or _core.Execution(1))
        index = np.int32 if max(*X.shape, data.size) < 2**31 else np.int64
        parts = data, indices.astype(index, copy=False), indptr.astype(index)
    X = type(X)(parts, shape=X.shape).tocsr()
    X.sum_duplicates()
    return X


def is_native_csr(X: Any) -> bool:
    """Whether the core can read X's arrays as they are. Its indices may be in any order."""
    if not (sp.issparse(X) and X.format == "csr" and len(X.shape) == 2 and all(X.shape)):
        return False
    return _are_own(_native_parts(X), X) and len(X.indptr) == X.shape[0] + 1


def is_sound_csr(X: Any) -> bool:
    """Whether X is a native CSR matrix of finite values. A malformed one raises an error."""
    if not is_native_csr(X):
        return False
    _core.is_canonical(X.indices, X.indptr, X.data.size, X.shape[1])
    return bool(np.isfinite(X.data).all())


def on_columns(X: Any, used: Any) -> Any:
    """X[:, used], where no other column has an entry. The values are shared."""
    positions = np.empty(X.shape[1], dtype=X.indices.dtype)
    positions[used] = np.arange(len(used))
    parts = X.data[: X.nnz], positions[X.indices[: X.nnz]], X.indptr
    return sp.csr_array(parts, shape=(X.shape[0], len(used)))


def widened(X: Any, width: int) -> Any:
    """X as a CSR matrix, with empty columns added."""
    X = sp.csr_array(X)
    return sp.csr_array((X.data, X.indices, X.indptr), shape=(X.shape[0], width))


def without_unused_columns(*matrices: Any) -> tuple[Any, ...]:
    """Narrower matrices with the same products and distances, as hashed features need."""
    entries = matrices[0].nnz + matrices[-1].nnz
    if matrices[0].shape[1] <= max(_NARROW, 4 * entries):
        return matrices
    indices = [X.indices[: X.nnz] for X in matrices]
    used, places = np.unique(np.concatenate(indices), return_inverse=True)
    width = max(4 * used.size, _NARROW // 16)  # still so wide that the core's layout is the same
    parts = np.split(places, np.cumsum([len(own) for own in indices[:-1]], dtype=int))
    return tuple(
        sp.csr_array((X.data[: X.nnz], own, X.indptr.astype(np.int64)), shape=(X.shape[0], width))
        for X, own in zip(matrices, parts, strict=True)
    )
