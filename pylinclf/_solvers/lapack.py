"""LAPACK's factorisations of symmetric matrices (Anderson et al., 1999), run as ``Steps``.

Most wrappers in ``scipy.linalg.lapack`` hold the GIL, so no other thread could answer Ctrl-C. These
calls go to the same routines through SciPy's Cython interface, which also works in place on a block
of a matrix. Arrays are float64 in Fortran order, and a symmetric one is read by its lower triangle.
"""

import ctypes
from functools import cache, partial
from typing import Any

import numpy as np
import scipy.linalg
from scipy import LowLevelCallable
from scipy.linalg import cython_blas, cython_lapack

from .._data.points import Array
from .._runtime.blas import one_blas_thread
from .steps import Steps, bands

_BLAS = ("dgemm", "dsymm", "dsyrk", "dtrsm")
_BAND = 256  # columns in one step
_LARGE = 4096  # from this size, passes over memory matter more than the unshared work of a band
_WORKSPACE = 64  # for each column, enough for LAPACK's blocked methods
# It pays to find only the wanted vectors if the matrix is this large, and this many times as large.
_SMALLEST_FOR_FEW, _ROWS_PER_FEW = 80, 4


@cache
def _routine(name: str) -> Any:
    exported = LowLevelCallable.from_cython(cython_blas if name in _BLAS else cython_lapack, name)
    unwrap = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
        ("PyCapsule_GetPointer", ctypes.pythonapi)
    )
    return ctypes.CFUNCTYPE(None)(unwrap(exported.function, exported.signature.encode()))


def _call(name: str, *arguments: bytes | int | float | Array) -> int:
    """Call a routine without the GIL. A matrix stands for itself and its leading dimension.

    Returns LAPACK's last argument, ``info``, which is 0 for success.
    """
    info, pointers = ctypes.c_int(), list[Any]()
    for each in arguments:
        if isinstance(each, np.ndarray):
            pointers.append(ctypes.c_void_p(each.ctypes.data))
            if each.ndim == 1:
                continue
            each = max(each.strides[1] // each.itemsize, len(each), 1)
        if isinstance(each, bytes):
            pointers.append(each)
        else:
            kind = ctypes.c_double if isinstance(each, float) else ctypes.c_int
            pointers.append(ctypes.byref(kind(each)))  # type: ignore[arg-type]
    _routine(name)(*pointers, *([] if name in _BLAS else [ctypes.byref(info)]))
    return info.value


def cholesky(A: Array, steps: Steps) -> bool:
    """Overwrite A's lower triangle with L, where A = L L'. False if A is not positive definite.

    Each band of columns is subtracted from the later ones in parallel, as one call to LAPACK could
    use more threads only by rounding differently for each number of them.
    """
    size = len(A)

    def divide(done: slice, rows: slice) -> None:
        part = A[rows, done]
        _call("dtrsm", b"R", b"L", b"T", b"N", *part.shape, 1.0, A[done, done], part)

    def subtract(done: slice, cols: slice) -> None:
        L, below = A[cols, done], A[cols.stop :, cols]
        _call("dsyrk", b"L", b"N", *L.shape, -1.0, L, 1.0, A[cols, cols])
        _call("dgemm", b"N", b"T", len(below), *L.shape, -1.0, A[cols.stop :, done], L, 1.0, below)

    if size <= 2 * _BAND:
        return not _call("dpotrf", b"L", size, A)
    depth = _BAND if size < _LARGE else 2 * _BAND
    with one_blas_thread():
        for band in bands(size, depth):
            if not cholesky(A[band, band], steps):
                return False
            steps.each(partial(divide, band), bands(size, 2 * _BAND, band.stop))
            cost = (size - band.stop) * depth * _BAND
            steps.each(partial(subtract, band), bands(size, _BAND, band.stop), cost)
    return True


def cholesky_solve(L: Array, sides: Array, steps: Steps) -> Array:
    """The inverse of L L', times ``sides``."""
    x = np.array(sides, np.float64, order="F")
    steps.by_columns(lambda cols: _call("dpotrs", b"L", *x[:, cols].shape, L, x[:, cols]), x)
    return x


def upper_product(A: Array, vectors: Array, steps: Steps) -> Array:
    """The symmetric matrix that has A's upper triangle, times ``vectors``."""
    x, y = np.asfortranarray(vectors, np.float64), np.empty(vectors.shape, order="F")

    def multiply(cols: slice) -> None:
        _call("dsymm", b"L", b"U", *x[:, cols].shape, 1.0, A, x[:, cols], 0.0, y[:, cols])

    steps.by_columns(multiply, x)
    return y


def invert_triangle(L: Array, steps: Steps) -> Array:
    """The inverse of L's lower triangle, which is overwritten."""
    steps.whole(lambda: _call("dtrtri", b"L", b"N", len(L), L), len(L) ** 3 / 6)
    return np.tril(L)


class Tridiagonal:
    """A = Q T Q', by Householder reflections, which overwrite A."""

    def __init__(self, A: Array, steps: Steps) -> None:
        size = len(A)
        self._A, self._steps = A, steps
        self.diagonal, self.beside, self._taus = np.zeros((3, size))  # the last two have one spare
        outputs = self.diagonal, self.beside, self._taus, *_space(_WORKSPACE * size)
        steps.whole(lambda: _call("dsytrd", b"L", size, A, *outputs), size**3)
        # LAPACK may set these to 1 and restore them, which must not show to another thread.
        np.fill_diagonal(A[1:], 1)

    def basis(self) -> Array:
        """Q"""
        Q, size = np.eye(len(self._A), order="F"), len(self._A)

        def form(cols: slice) -> None:  # later reflections leave these columns as they are
            self._reflect(Q[:, cols], cols.stop - 1)

        self._steps.each(form, bands(size, _BAND)[::-1], _BAND * size**2)
        return Q

    def eigenpairs(self, count: int) -> tuple[Array, Array]:
        """The eigenvalues, falling, and the first ``count`` vectors.

        Values between the ``count`` first and the last may be left out.
        """
        size = len(self._A)
        few = self._steps.whole(partial(self._few_pairs, count), _WORKSPACE * 8 * size**2)
        values, vectors = few or self._steps.whole(self._all_pairs, size**3)
        vectors = np.asfortranarray(vectors[:, ::-1][:, :count])
        self._steps.by_columns(lambda cols: self._reflect(vectors[:, cols], size - 1), vectors)
        return values[::-1], vectors

    def _reflect(self, vectors: Array, count: int) -> None:
        """Multiply in place by the first ``count`` reflections."""
        part, space = vectors[1:], _space(_WORKSPACE * (vectors.shape[1] + 2 * _WORKSPACE))
        _call("dormqr", b"L", b"N", *part.shape, count, self._A[1:], self._taus, part, *space)

    def _all_pairs(self) -> tuple[Array, Array]:
        """T's, by divide and conquer."""
        size, values = len(self._A), self.diagonal.copy()
        vectors = np.empty((size, size), order="F")
        spaces = *_space(size**2 + 4 * size + 1), *_space(5 * size + 3, np.intc)
        if _call("dstedc", b"I", size, values, self.beside.copy(), vectors, *spaces):
            raise np.linalg.LinAlgError("The eigenvalues did not converge.")
        return values, vectors

    def _few_pairs(self, count: int) -> tuple[Array, Array] | None:
        """T's, by the MRRR method. None if they are many, or if it fails, as on a cluster."""
        size = len(self._A)
        if not _is_few(count, size):
            return None
        values, vectors = np.empty(size), np.empty((size, count), order="F")
        failure = _call(
            *("dstemr", b"V", b"I", size, self.diagonal.copy(), self.beside.copy(), 0.0, 0.0),
            *(size - count + 1, size, 0, values, vectors, count),
            *(np.empty(2 * count, np.intc), 1, *_space(18 * size), *_space(10 * size, np.intc)),
        )
        _, least, _, _, has_failed = scipy.linalg.lapack.dstebz(
            self.diagonal, self.beside[:-1], 2, 0, 0, 1, 1, 0, "E"
        )
        return None if failure or has_failed else (np.append(least[0], values[:count]), vectors)


def _space(size: int, dtype: Any = np.float64) -> tuple[Array, int]:
    return np.empty(size, dtype), size


def _is_few(count: int, size: int) -> bool:
    return size >= _SMALLEST_FOR_FEW and 0 < _ROWS_PER_FEW * count <= size


def eigenpairs(matrix: Array, steps: Steps, count: int | None = None) -> tuple[Array, Array]:
    """As ``Tridiagonal.eigenpairs``. The matrix is overwritten.

    Unlike the others, it takes a matrix in C order.
    """
    count = len(matrix) if count is None else count
    if len(matrix) > _BAND or _is_few(count, len(matrix)):
        return Tridiagonal(np.asfortranarray(matrix.T), steps).eigenpairs(count)
    values, vectors = np.linalg.eigh(matrix)
    return values[::-1], np.ascontiguousarray(vectors[:, ::-1][:, :count])
