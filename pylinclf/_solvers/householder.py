"""All eigenvalues of a symmetric matrix, by Householder tridiagonalisation.

It is LAPACK's method, cut into ``Steps`` so that it can be interrupted. Reflections make the matrix
tridiagonal, one panel (a band of columns) at a time, and are then applied to the tridiagonal
matrix's eigenvectors. Only the tridiagonal problem is one long call.
"""

from functools import partial

import numpy as np
import scipy.linalg
from scipy.linalg import blas, lapack

from .._data.points import Array
from .steps import Steps, bands

_LARGEST_IN_ONE_STEP = 900
# It pays to find only the wanted vectors if the matrix is this large, and this many times as large.
_SMALLEST_FOR_FEW, _ROWS_PER_FEW = 80, 4
_PANEL_WIDTH = 48
_STEP_COLUMNS = 256
# Panels are merged when they are applied to the eigenvectors, since wider products are faster.
_PANELS_AT_ONCE = 4


def eigenpairs(matrix: Array, steps: Steps, count: int | None = None) -> tuple[Array, Array]:
    """All eigenvalues, falling, and the first ``count`` vectors. The matrix is overwritten."""
    if _SMALLEST_FOR_FEW <= len(matrix) <= _LARGEST_IN_ONE_STEP and _is_few(count, len(matrix)):
        return _few_pairs_in_one_step(matrix, count)
    if len(matrix) <= _LARGEST_IN_ONE_STEP:
        values, vectors = np.linalg.eigh(matrix)
        return values[::-1], np.ascontiguousarray(vectors[:, ::-1][:, :count])
    diagonal, beside, panels = _tridiagonalise(np.asfortranarray(matrix.T), steps)
    steps.check()
    values, vectors = _tridiagonal_pairs(diagonal, beside, count)
    for group in reversed(bands(len(panels), _PANELS_AT_ONCE)):
        reflect = partial(_reflect, vectors, *_as_one_reflector(panels[group]))
        steps.each(reflect, bands(vectors.shape[1], _STEP_COLUMNS))
    return values, vectors


def tridiagonal_form(matrix: Array, steps: Steps) -> tuple[Array, Array, Array]:
    """T's diagonal and subdiagonal, and Q, in matrix = Q T Q'. The matrix is overwritten."""
    size = len(matrix)
    basis = np.eye(size, order="F")
    if 1 < size <= _LARGEST_IN_ONE_STEP:
        space = _PANEL_WIDTH * size
        reflections, diagonal, beside, taus, _ = lapack.dsytrd(matrix.T, lwork=space, lower=True)
        basis[1:, 1:] = lapack.dorgqr(reflections[1:, :-1], taus, space)[0]
        return diagonal, beside, basis
    diagonal, beside, panels = _tridiagonalise(np.asfortranarray(matrix.T), steps)
    for group in reversed(bands(len(panels), _PANELS_AT_ONCE)):
        V, T = _as_one_reflector(panels[group])
        # The columns ahead of the group's own are still those of the identity.
        steps.each(partial(_reflect, basis, V, T), bands(size, _STEP_COLUMNS, size - len(V)))
    return diagonal, beside, basis


def _is_few(count: int | None, size: int) -> bool:
    return count is not None and 0 < _ROWS_PER_FEW * count <= size


def _tridiagonal_pairs(diagonal: Array, beside: Array, count: int | None) -> tuple[Array, Array]:
    solve, size = partial(scipy.linalg.eigh_tridiagonal, diagonal, beside), len(diagonal)
    try:
        if count and _is_few(count, size):
            values = solve(eigvals_only=True, lapack_driver="sterf")
            wanted = size - count, size - 1
            vectors = solve(select="i", select_range=wanted, lapack_driver="stemr")[1]
        else:
            values, vectors = solve()
    except np.linalg.LinAlgError:  # MRRR (stemr) can fail on a cluster
        values, vectors = solve(lapack_driver="stev")
    return values[::-1], np.asfortranarray(vectors[:, ::-1][:, :count])


def _few_pairs_in_one_step(matrix: Array, count: int | None) -> tuple[Array, Array]:
    space = _PANEL_WIDTH * len(matrix)
    reflections, diagonal, beside, taus, _ = lapack.dsytrd(matrix.T, lwork=space, lower=True)
    values, vectors = _tridiagonal_pairs(diagonal, beside, count)
    vectors[1:] = lapack.dormqr("L", "N", reflections[1:, :-1], taus, vectors[1:], space)[0]
    return values, vectors


def _tridiagonalise(rest: Array, steps: Steps) -> tuple[Array, Array, list[tuple[Array, Array]]]:
    """The diagonal, the subdiagonal, and each panel's reflections I - tau v v', as (V, taus)."""
    diagonal: list[float] = []
    beside: list[float] = []
    panels = []
    # BLAS needs the unreduced part contiguous, so it moves to and fro between two buffers.
    buffers = [np.zeros(rest.size), rest.ravel(order="F")]
    while (size := len(rest)) > 1:
        width = min(_PANEL_WIDTH, size - 1)
        # The reflections so far have changed ``rest`` by -(V W' + W V').
        V, W = np.zeros((size, width), order="F"), np.zeros((size, width), order="F")
        taus = np.empty(width)
        for j in range(width):
            steps.check()
            column = rest[j:, j] - V[j:, :j] @ W[j, :j] - W[j:, :j] @ V[j, :j]
            v = V[:, j]
            v[j + 1] = 1
            # The QR factorisation of one column is its reflection.
            factor, (tau,), _, _ = lapack.dgeqrf(column[1:, None])
            length, v[j + 2 :], taus[j] = factor[0, 0], factor[1:, 0], tau
            w = blas.dsymv(1, rest, v, lower=True)
            w -= V[:, :j] @ (v @ W[:, :j]) + W[:, :j] @ (v @ V[:, :j])
            W[:, j] = tau * (w - tau / 2 * (w @ v) * v)
            diagonal.append(column[0])
            beside.append(length)
        panels.append((V, taus))
        size -= width
        smaller = buffers[0][: size**2].reshape((size, size), order="F")
        factors = np.hstack([V, W])[width:], np.hstack([W, V])[width:]
        update = partial(_update, smaller, rest[width:, width:], *factors)
        steps.each(update, bands(size, _STEP_COLUMNS))
        rest = smaller
        buffers.reverse()
    return np.array([*diagonal, rest[0, 0]]), np.array(beside), panels


def _update(out: Array, matrix: Array, left: Array, right: Array, cols: slice) -> None:
    """Some columns of the lower triangle of matrix - left right'."""
    rows = slice(cols.start, None)
    np.subtract(matrix[rows, cols], (right[cols] @ left[rows].T).T, out=out[rows, cols])


def _as_one_reflector(panels: list[tuple[Array, Array]]) -> tuple[Array, Array]:
    """V and T such that the product of the reflections is I - V T V'."""
    size = len(panels[0][0])
    V = np.hstack([np.pad(part, ((size - len(part), 0), (0, 0))) for part, _ in panels])
    taus = np.concatenate([part for _, part in panels])
    overlaps, T = V.T @ V, np.diag(taus)
    for j, tau in enumerate(taus):
        T[:j, j] = -tau * (T[:j, :j] @ overlaps[:j, j])
    return V, T


def _reflect(vectors: Array, V: Array, T: Array, cols: slice) -> None:
    part = vectors[-len(V) :, cols].T
    part -= part @ V @ T.T @ V.T
