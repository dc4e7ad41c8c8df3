"""The largest eigenpairs of a stored symmetric matrix, by the block Lanczos method.

A product with a stored matrix waits for memory, so two vectors cost little more than one, and the
wide blocks of krylov.py far more. Each new vector is orthogonalised against all earlier ones, and
nothing restarts. (Golub and Underwood, 1977.)
"""

from collections.abc import Callable

import numpy as np
import scipy.linalg

from .._data.points import Array
from .krylov import residual_scales

_GROWTH = 1.15  # of the basis, between two tests
# A vector that orthogonalisation has cut to this share of the matrix's norm is rounding noise.
_BREAKDOWN = 1e-14
# Eigenvalues that differ by less than this many residuals may not have been told apart.
_RESOLUTION = 1e3


class _Recurrence:
    """An orthonormal basis, in rows, and the matrix in that basis.

    The last block of the basis has not been multiplied yet.
    """

    def __init__(
        self, multiply: Callable[[Array], Array], rows: int, width: int, most: int
    ) -> None:
        self.multiply, self.width, self.size = multiply, width, 0
        self.basis = np.empty((most + 2 * width, rows))
        self.projected = np.zeros((0, 0))  # its lower triangle
        self.random, self.norm = np.random.default_rng(0), 0.0
        for place in range(width):
            self._append(self.random.normal(size=rows), place)

    def _append(self, vector: Array, place: int) -> None:
        earlier = self.basis[:place]
        for _ in range(2):  # once leaves rounding errors
            vector = vector - (earlier @ vector) @ earlier
        length = float(scipy.linalg.blas.dnrm2(vector))
        if length > _BREAKDOWN * self.norm:
            self.basis[place] = vector / length
        else:  # the basis spans an invariant subspace, so go on from a new direction
            self._append(self.random.normal(size=len(vector)) * (self.norm or 1), place)

    def grow(self, size: int) -> None:
        self.projected = np.pad(self.projected, (0, size + 2 * self.width - len(self.projected)))
        while self.size < size:
            block = slice(self.size, self.size + self.width)
            images = np.ascontiguousarray(self.multiply(self.basis[block].T).T)
            self.size += self.width
            self.norm = max(self.norm, np.abs(self.basis[block] @ images.T).max())
            for place, image in enumerate(images, self.size):
                self._append(image, place)
            band = slice(block.start, self.size + self.width)
            self.projected[band, block] = self.basis[band] @ images.T

    def ritz_pairs(self) -> tuple[Array, Array, Array]:
        """Falling values, and in columns their vectors' coordinates and those of the residuals."""
        values, mixes = np.linalg.eigh(self.projected[: self.size, : self.size])
        residuals = self.projected[self.size : self.size + self.width, : self.size] @ mixes
        return values[::-1], mixes[:, ::-1], residuals[:, ::-1]


def lanczos_eigenpairs(
    multiply: Callable[[Array], Array], rows: int, count: int, tol: float, width: int = 2
) -> tuple[Array, Array, int] | None:
    """All the estimates of eigenvalues, the first ``count`` vectors, and the number of products.

    It is None if the method is slow here. The caller checks residuals.
    """
    most = min(rows // 2, 20 * count + 200)
    run, size = _Recurrence(multiply, rows, width, most), 2 * count + 8 * width
    while size <= most:
        run.grow(size)
        size = int(_GROWTH * run.size)
        values, mixes, residuals = run.ritz_pairs()
        scales = residual_scales(values, count)
        error = np.linalg.norm(residuals[:, :count] / scales, axis=0).max()
        if error > tol / 2:
            continue
        # A block sees a repeated eigenvalue at most once for each of its vectors. Unseen copies
        # would displace the last eigenvalue, which matters unless that is one of them.
        leading, blur = values[:count], _RESOLUTION * max(error, _BREAKDOWN) * scales
        fills_a_block = leading - values[width - 1 :][:count] <= blur
        if width >= count or not np.any(fills_a_block & (leading - leading[-1] > tol * scales)):
            return values, (mixes[:, :count].T @ run.basis[: run.size]).T, run.size // width
        if error <= _RESOLUTION * _BREAKDOWN:  # more steps would not tell them apart
            return lanczos_eigenpairs(multiply, rows, count, tol, min(2 * width, count))
    return None
