"""Kernel principal component analysis:

    maximise  trace(V' H K H V)  subject to  V'V = I,  where H = I - 1 1' / n subtracts the mean.

The solution is the leading eigenvectors of H K H. A few come from the Lanczos method if K is stored
(lanczos.py) or else a block Krylov method (krylov.py), and many from Householder
tridiagonalisation (lapack.py). (Schoelkopf, Smola and Mueller, 1998.)
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import scipy.linalg

from .. import _core
from .._api.parameters import Limits, iteration_limit
from .._data.points import Array
from .._model.expansion import Components
from .._model.report import Report
from .._runtime.memory import batches, cache_bytes, require_memory
from .._runtime.run import OutOfTimeError, Run
from ..kernels._training import TrainingGram
from .krylov import basis_size, largest_eigenpairs, residual_scales, starting_block
from .lanczos import lanczos_eigenpairs
from .landmarks import quick_landmarks
from .lapack import eigenpairs
from .spectrum import fits_in_cache, require_no_overflow, stored_matrix
from .steps import Steps

_BEST_TOL = 1e-10
# A fit that runs out of time before it has any estimates finds only so many components.
_QUICK_COMPONENTS = 16
# It makes an exact product with K only if that takes at most so many multiply-adds.
_QUICK_WORK = 1e10
# A kernel is nearly constant if its diagonal is within this share of its mean.
_FLAT = 1e-3
_FEW_ROWS = 1500  # a product with their stored matrix is over before a thread could start


@dataclass(frozen=True)
class KernelPcaProblem:
    gram: TrainingGram
    components: int | None  # None asks for all
    limits: Limits
    start: Array | None  # the last fit's eigenvectors

    def solve(self, run: Run) -> Components:
        """Call it inside ``one_blas_thread``."""
        rows = len(self.gram.points)
        count = int(min(self.components or rows, rows))
        start = None if self.start is None else self.start[:, :count]
        try:
            return _by_best_route(self.gram, count, start, self.limits, run)
        except OutOfTimeError:
            return _solve_quickly(self.gram, count, count if self.components else 1, start, run)


def _by_best_route(
    gram: TrainingGram, count: int, start: Array | None, limits: Limits, run: Run
) -> Components:
    rows = len(gram.points)
    # Lanczos steps are too many to count against max_iter, and have no use for a start.
    is_free = start is None and iteration_limit(limits.max_iter) < 0
    if is_free and fits_in_cache(limits.cache_size, rows):
        if rows <= _most_rows_for_householder(count):
            return _solve_all(gram, count, run)
        if _core.is_chosen("lanczos") and (found := _solve_by_lanczos(gram, count, limits, run)):
            return found
    if 2 * basis_size(count) < rows:
        return _solve_by_blocks(gram, count, start, limits, run)
    return _solve_all(gram, count, run)


def _report(route: str, reason: str, iterations: int, values: Array, error: float) -> Report:
    return Report(route, reason, iterations, values.sum(), [[iterations, values.sum(), error]])


def _most_rows_for_householder(count: int) -> int:
    """Up to this size, finding all eigenvalues measures faster than Lanczos steps."""
    return max(10 * count + 100, 280)


def _solve_all(gram: TrainingGram, count: int, run: Run) -> Components:
    rows, steps = len(gram.points), Steps.of(run)
    require_memory(
        40 * rows**2,
        f"KernelPCA with {count:,} components of {rows:,} rows",
        "Ask for a few n_components, or use Nystroem and PCA.",
    )
    matrix, means = stored_matrix(gram.expression, steps), np.empty(rows)

    def average(part: slice) -> None:
        means[part] = require_no_overflow(matrix[part]).mean(axis=1)

    def centre(part: slice) -> None:
        matrix[part] -= means
        matrix[part] -= (means[part] - means.mean())[:, None]

    steps.each(average, batches(rows, rows))
    steps.each(centre, batches(rows, rows))
    values, vectors = eigenpairs(matrix, steps, count)
    return Components(values, vectors, means, _report("lapack", "converged", 1, values[:count], 0))


def _centred_product(
    gram: TrainingGram, limits: Limits, steps: Steps
) -> tuple[Callable[[Array], Array], Array]:
    """A function that multiplies by H K H, and the means of K's columns."""
    rows, may_store = len(gram.points), fits_in_cache(limits.cache_size, len(gram.points))
    average = np.full(rows, 1 / rows)  # a product with it is several times as fast as mean()
    # Values from outside are slow to fetch, and storing them also makes them exactly symmetric.
    is_stored = may_store and (gram.probe is not None or rows <= _FEW_ROWS)
    if not is_stored:
        product = _core.RepeatedProduct(gram.expression, 0, cache_bytes(limits.cache_size, rows))
        means = product.rough(average[:, None], steps.execution())[:, 0]
        require_no_overflow(means)
        is_flat = abs(gram.diagonal.mean() - means.mean()) < _FLAT * abs(means.mean())
        if is_stored := may_store and is_flat:
            del product
    if is_stored:
        matrix = stored_matrix(gram.expression, steps)
        means = scipy.linalg.blas.dsymv(1 / rows, matrix.T, np.ones(rows))
        require_no_overflow(means)
        matrix -= means.mean()  # H K H is the same, and the products cancel fewer digits

    def multiply(block: Array) -> Array:
        steps.check()
        block = block - average @ block
        if not is_stored:
            image = product.exact(block, steps.execution())
        elif block.shape[1] <= 2:  # each reads only half of the matrix
            image = np.array([scipy.linalg.blas.dsymv(1, matrix.T, v) for v in block.T]).T
        else:
            image = steps.product(matrix, block)
        return np.asarray(image - average @ image)

    return multiply, means


def _solve_by_lanczos(
    gram: TrainingGram, count: int, limits: Limits, run: Run
) -> Components | None:
    rows, steps, tol = len(gram.points), Steps.of(run), limits.tol or _BEST_TOL
    multiply, means = _centred_product(gram, limits, steps)
    found = lanczos_eigenpairs(multiply, rows, count, tol)
    if found is None:
        return None
    values, vectors, products = found
    residuals = multiply(vectors) - vectors * values[:count]
    error = np.linalg.norm(residuals / residual_scales(values, count), axis=0).max()
    report = _report("lanczos", "converged", products, values[:count], error)
    return Components(values, vectors, means, report) if error <= tol else None


def _solve_by_blocks(
    gram: TrainingGram, count: int, start: Array | None, limits: Limits, run: Run
) -> Components:
    rows, steps, tol = len(gram.points), Steps.of(run), limits.tol or _BEST_TOL
    require_memory(
        32 * rows * basis_size(count),
        f"KernelPCA with {count:,} components of {rows:,} rows",
        "Ask for fewer n_components.",
    )
    multiply, means = _centred_product(gram, limits, steps)
    start = starting_block(rows, count, start, tol)
    values, vectors, report = largest_eigenpairs(
        multiply, start, count, tol, iteration_limit(limits.max_iter), run
    )
    return Components(values, vectors, means, report)


def _solve_quickly(
    gram: TrainingGram, count: int, least: int, span: Array | None, run: Run
) -> Components:
    """Rough components, for a fit that is out of time, at the cost of one Gram product at most.

    They are the Rayleigh-Ritz estimates in ``span``, which holds the last fit's eigenvectors, or
    else in the span of a few landmarks. On many rows, their approximation stands in for K.
    """
    rows, steps = len(gram.points), Steps.of(run).untimed
    # A user's function may take any time over a value.
    is_known = isinstance(gram.kernel, str) or not gram.kernel._is_user_defined()
    is_exact = is_known and gram.expression.cost * rows**2 <= _QUICK_WORK
    if span is None or not is_exact:
        features = quick_landmarks(gram, np.ones(rows), steps).features
    if span is None:
        centred = features - features.mean(axis=0)
        span = centred @ eigenpairs(centred.T @ centred, steps, _QUICK_COMPONENTS)[1]
    # The first vector is constant. Its image gives the means, and the others are centred.
    basis = np.linalg.qr(np.column_stack([np.ones(rows), span]))[0]
    if is_exact:
        images = require_no_overflow(gram.expression.product(np.arange(rows), basis, run.untimed))
    else:
        images = require_no_overflow(features @ (features.T @ basis))
    means = images[:, 0] / basis[:, 0].sum()
    basis, images = basis[:, 1:], images[:, 1:] - images[:, 1:].mean(axis=0)
    values, mixes = eigenpairs(basis.T @ images, steps, count)
    found = mixes.shape[1]
    residuals = (images @ mixes - basis @ mixes * values[:found]) / (
        np.abs(values).max(initial=0) or 1
    )
    error = np.linalg.norm(residuals, axis=0).max(initial=0) if is_exact else np.nan
    report = _report("landmarks", "max_time", 1, values[:found], error)
    # Components that were not found are zero.
    missing = max(least - found, 0)
    values = np.insert(values, found, np.zeros(missing))
    vectors = np.pad(basis @ mixes, ((0, 0), (0, missing)))
    return Components(values, vectors, means, report)
