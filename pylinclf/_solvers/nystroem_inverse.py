"""The inverse of S F F' S + alpha I, by the Woodbury identity, as a preconditioner.

(Frangella, Tropp and Udell, 2023.)
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from .._data.points import Array
from .._runtime.memory import batches
from .lapack import cholesky, cholesky_solve
from .spectrum import require_no_overflow
from .steps import Steps

_INVERSE_ITERATIONS = 4


def nystroem_inverse(
    features: Array, roots: Array, alpha: float, steps: Steps
) -> Callable[[Array], Array]:
    """``features`` is F, and is overwritten. ``roots`` is the diagonal of S, as a column.

    Products with F are in its own dtype, so their other sides are scaled to a size near 1.
    """
    largest = float(roots.max())

    def weigh(part: slice) -> None:
        features[part] *= (roots[part] / largest).astype(features.dtype)

    steps.each(weigh, batches(*features.shape))
    square = steps.column_products(features)
    require_no_overflow(square)

    def inverse_with(shift: float) -> Callable[[Array], Array]:
        L = np.array(square, order="F")
        L[np.diag_indices(len(L))] += shift
        if not cholesky(L, steps):  # rounding can leave the square slightly indefinite
            return inverse_with(4 * shift)
        return partial(cholesky_solve, L, steps=steps)

    # The approximation's smallest eigenvalue stands in for the part of K that it misses, and is
    # added to the diagonal. Inverse iteration estimates it.
    floor = max(alpha / largest**2, 1e-10 * square.trace(), 1e-300)
    core, weakest = inverse_with(floor), np.random.default_rng(0).normal(size=(len(square), 1))
    for _ in range(_INVERSE_ITERATIONS):
        weakest = floor * core(weakest / np.linalg.norm(weakest))
    floor /= float(np.linalg.norm(weakest))
    core = inverse_with(floor)

    def times(table: Array, sides: Array) -> Array:
        units = np.ldexp(1.0, np.frexp(np.abs(sides).max(axis=0))[1])
        return np.asarray(units * steps.product(table, (sides / units).astype(table.dtype)))

    def inverse(sides: Array) -> Array:
        mixes = core(times(features.T, sides))
        return np.asarray((sides - times(features, mixes)) / (floor * largest**2))

    return inverse
