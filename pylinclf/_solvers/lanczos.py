"""The largest eigenpairs of a stored symmetric matrix, by the Lanczos method.

One product with a stored matrix costs far less for one vector than for a block, so this beats
krylov.py there. Each new vector is orthogonalised against all earlier ones, and nothing restarts.
"""

from collections.abc import Callable

import numpy as np
import scipy.linalg

from .._data.points import Array
from .krylov import residual_scales

# Steps before the first test, for each eigenpair; then the basis grows by a share between tests.
_STEPS_PER_PAIR, _FEWEST_STEPS, _GROWTH = 2, 12, 1.2
# A vector that orthogonalisation has cut to this share of the matrix's norm is rounding noise.
_BREAKDOWN = 1e-14
_SECOND_RUN_STEPS = 12


class _Recurrence:
    """An orthonormal basis, in rows, on which the matrix is tridiagonal."""

    def __init__(self, multiply: Callable[[Array], Array], locked: Array, most: int) -> None:
        self.multiply, self.first = multiply, len(locked)
        self.basis = np.empty((len(locked) + most + 1, locked.shape[1]))
        self.basis[: self.first] = locked
        self.diagonal: list[float] = []
        self.beside: list[float] = []
        self.random, self.norm = np.random.default_rng(len(locked)), 0.0
        self._append(self.random.normal(size=locked.shape[1:]), self.first)

    def _append(self, vector: Array, place: int) -> float:
        earlier = self.basis[:place]
        for _ in range(2):  # once leaves rounding errors
            vector -= (earlier @ vector) @ earlier
        length = float(scipy.linalg.norm(vector, check_finite=False))
        if length > _BREAKDOWN * self.norm:
            self.basis[place] = vector / length
            return length
        # The basis spans an invariant subspace, so go on from a new direction.
        self._append(self.random.normal(size=len(vector)) * (self.norm or 1), place)
        return 0

    def grow(self, size: int) -> None:
        while len(self.diagonal) < size:
            place = self.first + len(self.diagonal)
            image = self.multiply(self.basis[place])
            self.diagonal.append(float(image @ self.basis[place]))
            self.norm = max(self.norm, abs(self.diagonal[-1]))
            self.beside.append(self._append(image, place + 1))

    def ritz_pairs(self) -> tuple[Array, Array]:
        """Falling values, and their vectors' coordinates in columns."""
        matrix = np.diag(self.diagonal) + np.diag(self.beside[:-1], -1)
        values, mixes = np.linalg.eigh(matrix)
        return values[::-1], mixes[:, ::-1]


def lanczos_eigenpairs(
    multiply: Callable[[Array], Array], rows: int, count: int, tol: float
) -> tuple[Array, Array, int] | None:
    """All the estimates of eigenvalues, the first ``count`` vectors, and the number of products.

    It is None if the method is slow here, or has missed an eigenvalue. The caller checks residuals.
    """
    most = min(rows // 2, 20 * count + 200)
    run, size = (
        _Recurrence(multiply, np.empty((0, rows)), most),
        _STEPS_PER_PAIR * count + _FEWEST_STEPS,
    )
    while size <= most:
        run.grow(size)
        values, mixes = run.ritz_pairs()
        if np.all(
            np.abs(run.beside[-1] * mixes[-1, :count]) <= tol / 2 * residual_scales(values, count)
        ):
            break
        size = int(_GROWTH * size) + 1
    else:
        return None
    vectors = mixes[:, :count].T @ run.basis[:size]
    # One vector sees a repeated eigenvalue only once. A second run, away from the vectors that were
    # found, must meet nothing larger than the least of them.
    second = _Recurrence(multiply, vectors, _SECOND_RUN_STEPS)
    second.norm = run.norm
    second.grow(_SECOND_RUN_STEPS)
    if second.ritz_pairs()[0][0] > values[count - 1] + tol * np.abs(values).max():
        return None
    return values, vectors.T, size + _SECOND_RUN_STEPS
