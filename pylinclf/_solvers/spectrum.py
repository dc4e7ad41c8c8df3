"""What the methods that factor a Gram matrix need of it."""

import numpy as np

from .. import _core
from .._data.points import Array
from .._runtime.blas import one_blas_thread
from .._runtime.memory import MEGABYTE, require_memory
from .lapack import eigenpairs
from .steps import Steps

# Eigenvalues, as shares of the largest.
NEGLIGIBLE = 1e-12  # below this is zero
CLEARLY_NEGATIVE = -1e-5  # below this is too negative to be a rounding error


def fits_in_cache(cache_size: float, rows: int) -> bool:
    """Whether to store the matrix. Free memory is ignored, so that results repeat exactly."""
    return 8 * rows**2 <= float(cache_size) * MEGABYTE


def stored_matrix(expression: _core.Expression, steps: Steps) -> Array:
    rows = expression.shape[0]
    require_memory(
        8 * rows**2,
        f"The kernel matrix of {rows:,} rows",
        "With a cache_size under that, it is not stored.",
    )
    return expression.symmetric(steps.execution())


def inverse_root(matrix: Array, steps: Steps) -> tuple[Array, Array]:
    """The matrix's positive part to the power -1/2, and its eigenvalues with negligible ones 0."""
    with one_blas_thread():
        values, vectors = eigenpairs(matrix, steps)
        values[np.abs(values) <= NEGLIGIBLE * np.abs(values).max()] = 0
        vectors = vectors[:, values > 0]
        return steps.product(vectors / np.sqrt(values[values > 0]), vectors.T), values


def require_no_overflow(values: Array) -> Array:
    if not np.isfinite(values).all():
        raise _core.MagnitudeError(
            "The kernel values overflow: their magnitude is too large. Scale X."
        )
    return values
