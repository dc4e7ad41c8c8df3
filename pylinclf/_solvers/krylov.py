"""The largest eigenpairs, A v = lambda v, of a symmetric matrix that is known by its products.

It is a block Krylov method with Rayleigh-Ritz extraction and thick restarts: each step adds the
residuals to the basis, and a full basis is cut back to its leading Ritz vectors. A product
that computes its kernel values costs about the same for one vector as for dozens, so there blocks
take far less time than the single vectors of ARPACK or lanczos.py. (Wu and Simon, 2000.)
"""

import math
from collections.abc import Callable

import numpy as np

from .._data.points import Array
from .._model.report import HISTORY_LENGTH, Report
from .._runtime.run import OutOfTimeError, Run
from .lapack import eigenpairs
from .spectrum import require_no_overflow
from .steps import Steps

_BLOCKS_BEFORE_RESTART = 8
_IDLE_STEPS = 60
# A residual is measured against this multiple of its own eigenvalue, so that small components are
# accurate too. That scale is kept between _LEAST_SCALE times the matrix's norm and the norm.
_SMALL_VALUE_SLACK = 1e4
_LEAST_SCALE = 3e-4
# The noise in each entry of a warm start, as a multiple of tol.
_WARM_NOISE = 1e3


def block_size(count: int) -> int:
    """More vectors than are wanted: convergence depends on the gap to the first one left out."""
    return count + max(count // 4, 14)


def basis_size(count: int) -> int:
    return _BLOCKS_BEFORE_RESTART * block_size(count)


def starting_block(rows: int, count: int, known: Array | None, tol: float) -> Array:
    """Random vectors, of which the first are near the ``known`` ones."""
    block = np.random.default_rng(0).normal(size=(rows, block_size(count)))
    if known is not None:
        # They may be exact eigenvectors, but no longer the largest, and would then pass at once.
        # With noise, their residuals stay above tol until a larger one has been found.
        block[:, : known.shape[1]] = known + _WARM_NOISE * tol * block[:, : known.shape[1]]
    return block


def residual_scales(values: Array, count: int) -> Array:
    norm = np.abs(values).max() or 1
    return np.asarray(
        np.clip(_SMALL_VALUE_SLACK * np.abs(values[:count]), _LEAST_SCALE * norm, norm)
    )


def _orthonormal_to(basis: Array, block: Array, steps: Steps) -> Array:
    for _ in range(2):  # once leaves rounding errors, which a dependent block magnifies
        block = np.linalg.qr(block - steps.product(basis, steps.product(basis.T, block)))[0]
    return block


def largest_eigenpairs(
    multiply: Callable[[Array], Array],
    start: Array,
    count: int,
    tol: float,
    max_iter: int,
    run: Run,
) -> tuple[Array, Array, Report]:
    """Returns all the estimates of eigenvalues, falling, and the first ``count`` vectors.

    It stops when their residuals are under ``tol`` times the matrix's norm, or less for small ones.
    It raises OutOfTimeError if the deadline comes before the first estimates.
    """
    steps, size = Steps.of(run), start.shape[1]
    basis = images = np.empty((len(start), 0))
    projected = np.empty((0, 0))  # basis' A basis, where images = A basis
    block, reason = start, None
    history: list[tuple[int, float, float]] = []
    best, best_step = math.inf, 0
    try:
        while True:
            block = _orthonormal_to(basis, block, steps)
            image = multiply(block)
            require_no_overflow(image)
            basis, images = np.hstack([basis, block]), np.hstack([images, image])
            border = steps.product(basis.T, image)
            projected = np.block([[projected, border[:-size]], [border.T]])
            estimates, mixes = eigenpairs(projected.copy(), steps, 3 * size)
            vectors = steps.product(basis, mixes[:, :size])
            block = steps.product(images, mixes[:, :size]) - vectors * estimates[:size]
            values, leading = estimates, vectors[:, :count]
            error = np.linalg.norm(block[:, :count] / residual_scales(values, count), axis=0).max()
            step = len(history) + 1
            history.append((step, values[:count].sum(), error))
            if error < best / 2:
                best, best_step = error, step
            reasons = {
                "converged": error <= tol,
                "max_iter": 0 <= max_iter <= step,
                "stalled": step - best_step > _IDLE_STEPS,
            }
            if reason := next((name for name, holds in reasons.items() if holds), None):
                break
            run.show(math.log(error) / math.log(tol))
            if basis.shape[1] >= basis_size(count):
                basis, images = steps.product(basis, mixes), steps.product(images, mixes)
                projected = steps.product(basis.T, images)
    except OutOfTimeError:
        if not history:
            raise
    kept = np.array(history[:: -(len(history) // HISTORY_LENGTH + 1)][::-1])
    return (
        values,
        leading,
        Report("block_krylov", reason or "max_time", len(history), history[-1][1], kept),
    )
