"""The largest eigenpairs of a symmetric matrix that is known by its products.

A block Krylov method with thick restarts. A Gram product costs about the same for one vector as
for dozens, so blocks take far less time than ARPACK's single vectors.
"""

import math
from collections.abc import Callable

import numpy as np

from .._points import Array
from .._report import HISTORY_LENGTH, PythonOutcome
from .._run import Run
from .spectrum import require_no_overflow

_BLOCKS_BEFORE_RESTART = 8
_IDLE_STEPS = 60
# A small eigenvalue's residual is measured against this multiple of it, as far as rounding allows.
_SMALL_VALUE_SLACK = 1e4
_LEAST_SCALE = 3e-4


def block_size(count: int) -> int:
    """Spare vectors widen the gap in the spectrum that sets the pace."""
    return count + max(count // 4, 14)


def basis_size(count: int) -> int:
    return _BLOCKS_BEFORE_RESTART * block_size(count)


def _orthonormal_to(basis: Array, block: Array) -> Array:
    for _ in range(2):  # once leaves rounding errors, which a dependent block magnifies
        block = np.linalg.qr(block - basis @ (basis.T @ block))[0]
    return block


def largest_eigenpairs(
    multiply: Callable[[Array], Array],
    start: Array,
    count: int,
    tol: float,
    max_iter: int,
    run: Run,
) -> tuple[Array, Array, PythonOutcome]:
    """Returns all the estimates of eigenvalues, falling, and the first ``count`` vectors.

    It stops when their residuals are under ``tol`` times the matrix's norm, or less for small ones.
    """
    basis = images = np.empty((len(start), 0))
    block, size = start, start.shape[1]
    history: list[tuple[int, float, float]] = []
    best, best_step = math.inf, 0
    while True:
        block = _orthonormal_to(basis, block)
        basis, images = np.hstack([basis, block]), np.hstack([images, multiply(block)])
        require_no_overflow(images)
        values, mixes = np.linalg.eigh(basis.T @ images)
        values, mixes = values[::-1], np.ascontiguousarray(mixes[:, ::-1])
        vectors = basis @ mixes[:, :size]
        block = images @ mixes[:, :size] - vectors * values[:size]
        norm = np.abs(values).max() or 1
        scales = np.clip(_SMALL_VALUE_SLACK * np.abs(values[:count]), _LEAST_SCALE * norm, norm)
        error = np.linalg.norm(block[:, :count] / scales, axis=0).max()
        step = len(history) + 1
        history.append((step, values[:count].sum(), error))
        if error < best / 2:
            best, best_step = error, step
        reasons = {
            "converged": error <= tol,
            "max_iter": 0 <= max_iter <= step,
            "max_time": run.seconds_left == 0,
            "stalled": step - best_step > _IDLE_STEPS,
        }
        if reason := next((name for name, holds in reasons.items() if holds), None):
            kept = np.array(history[:: -(step // HISTORY_LENGTH + 1)][::-1])
            return values, vectors[:, :count], PythonOutcome(reason, step, history[-1][1], kept)
        run.show(math.log(error) / math.log(tol))
        if basis.shape[1] >= basis_size(count):
            basis, images = basis @ mixes[:, : 3 * size], images @ mixes[:, : 3 * size]
