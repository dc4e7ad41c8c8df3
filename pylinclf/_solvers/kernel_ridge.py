"""Kernel ridge regression:

    minimise  sum_i weight_i (y_i - f(x_i) - b)^2 + alpha ||f||^2,  where f = K a.

With S = diag(sqrt(weights)) and a = S u, the optimum solves (S K S + alpha I) u = S (y - b), and a
free b adds the constraint sum(a) = 0. The squared residual of that system is the duality gap.

The method is preconditioned conjugate gradients, for all targets at once, projected onto the
constraint. If K fits in ``cache_size``, the preconditioner is the system's Cholesky factor, and one
step is enough. If not, it is a Nystroem approximation (landmarks.py), and each step costs one
product with K. Those may be in float32. The residual is recomputed in float64 before each test of
convergence, which is iterative refinement.
"""

import contextlib
import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import scipy.linalg

from .. import _core
from .._api.parameters import Limits, iteration_limit
from .._data.centring import NO_CENTRE
from .._data.magnitudes import require_moderate
from .._data.points import Array
from .._model.report import HISTORY_LENGTH, Report
from .._runtime.memory import batches, cache_bytes, require_memory
from .._runtime.run import OutOfTimeError, Run
from ..kernels._training import TrainingGram
from .landmarks import affordable_landmarks, choose_landmarks, pilot_count, quick_landmarks
from .lapack import cholesky, cholesky_solve, eigenpairs, upper_product
from .least_squares import LARGEST_CAREFUL_SIDE, LeastSquares
from .nystroem_inverse import nystroem_inverse
from .solution import KernelSolution
from .spectrum import NEGLIGIBLE, fits_in_cache, require_no_overflow, stored_matrix
from .steps import Steps

Operator = Callable[[Array], Array]

_ROWS_PER_LANDMARK = 8
# The fit has stalled after this many steps, and then this many restarts, that do not halve the gap.
_IDLE_STEPS = 300
_IDLE_RESTARTS = 2
# The error of a rough product, as a share of alpha.
_TOLERABLE_SHARE = 0.1


def solve_kernel_ridge(
    limits: Limits,
    has_intercept: bool,
    gram: TrainingGram,
    targets: Array,
    weights: Array,
    alpha: float,
    start: Array,
    run: Run,
) -> KernelSolution:
    """``targets`` and ``start`` are (rows, outputs)."""
    offsets = np.zeros(targets.shape[1])
    if has_intercept:
        # Measured from one row, a constant target has exactly its value for a mean.
        first = targets[weights.argmax()]
        offsets = first + np.average(targets - first, axis=0, weights=weights)
    # The stopping rule compares squares, which must not underflow. So small targets are scaled up,
    # each by a power of two (its "unit"), which is exact.
    sizes = np.abs(np.sqrt(weights)[:, None] * (targets - offsets)).max(axis=0)
    units = np.ldexp(1.0, np.minimum(np.frexp(sizes)[1], 0))
    targets = np.where(weights[:, None] > 0, targets - offsets, 0) / units
    solution = None
    if gram.is_linear and gram.points.features <= min(len(weights), LARGEST_CAREFUL_SIDE):
        with contextlib.suppress(OutOfTimeError):
            solution = _solve_by_features(
                limits, has_intercept, gram, targets, units, weights, alpha, run
            )
    if solution is None:
        system = KernelRidgeSystem(limits, has_intercept, gram, units, weights, alpha, run)
        try:
            solution = system.solve(targets, start / units)
        finally:
            vars(system).clear()  # it holds its own methods, a cycle that would keep the matrix
    return replace(
        solution,
        coef=units * solution.coef,
        intercepts=offsets + units * solution.intercepts,
        linear_coef=None if solution.linear_coef is None else units[:, None] * solution.linear_coef,
    )


def _worst_ratio(errors: Array, scales: Array) -> float:
    """The largest of the outputs' relative errors, which is what ``tol`` bounds."""
    if not (np.isfinite(errors).all() and np.isfinite(scales).all()):
        raise _core.MagnitudeError("The objective overflows: the magnitude of X or y is too large.")
    with np.errstate(over="ignore"):
        return float(np.max(errors / np.maximum(scales, 1e-300)))


def _solve_by_features(
    limits: Limits,
    has_intercept: bool,
    gram: TrainingGram,
    targets: Array,
    units: Array,
    weights: Array,
    alpha: float,
    run: Run,
) -> KernelSolution:
    """Solve the linear kernel's problem as least squares on X, which has few features.

    X X' would be larger than X, and would round away a small column beside a large one.
    """
    require_moderate(gram.points.magnitude)
    steps, work = Steps.of(run), run.abandonable
    problem = LeastSquares(gram.centred, NO_CENTRE, targets, weights, alpha, has_intercept, steps)
    table = problem.solve_tall()
    w, errors = table[:, :-1].copy(), problem.errors(table)
    # A feasible dual point needs errors that sum to zero, so shift the intercepts until they do.
    shifts = np.average(errors, axis=0, weights=weights) * has_intercept
    errors -= shifts
    objectives = weights @ np.square(errors) + alpha * np.square(w).sum(axis=1)
    gradients = gram.linear_coef(weights[:, None] * errors, work) - alpha * w
    if alpha > 0:
        coef = weights[:, None] * errors / alpha
        gaps = np.square(gradients / math.sqrt(alpha)).sum(axis=1)
        # The optimum is not negative, so the objective is a bound too.
        gaps = np.minimum(gaps, objectives)
        gap, criterion = float(gaps @ units**2), _worst_ratio(gaps, objectives)
    else:
        size = w.shape[1] + has_intercept
        square = problem.design.weighted_gram(weights, work)[:size, :size]
        lengths = np.sqrt(np.where(square.diagonal() > 0, square.diagonal(), 1))
        # Any a with X'a = w will do, and one lies in the span of X's columns.
        inverse = scipy.linalg.pinvh(square / lengths / lengths[:, None], lower=False)
        mixes = np.zeros_like(table)
        sides = np.column_stack([w, np.zeros(len(w))])[:, :size]
        mixes[:, :size] = sides / lengths @ inverse / lengths
        coef = weights[:, None] * problem.design.scores(mixes[:, :-1], mixes[:, -1], work)
        # There is no dual. The errors must be orthogonal to each column.
        gains = np.square(gradients / lengths[: w.shape[1]]).max(axis=1)
        gap, criterion = math.nan, _worst_ratio(gains, weights @ np.square(targets))
    objective = float(objectives @ units**2)
    reason = "converged" if criterion <= limits.tol else "stalled"
    outcome = Report("lapack", reason, 1, objective, np.array([[1, objective, criterion]]), gap)
    return KernelSolution(coef, table[:, -1] + shifts, outcome, w)


class KernelRidgeSystem:
    """The system (S K S + alpha I) u = S (y - b), and its solution by conjugate gradients.

    The targets are centred if there is an intercept, and each is divided by its entry of ``units``.
    ``sides`` are the right-hand sides S y, with a column for each target.
    """

    def __init__(
        self,
        limits: Limits,
        has_intercept: bool,
        gram: TrainingGram,
        units: Array,
        weights: Array,
        alpha: float,
        run: Run,
    ) -> None:
        self.gram, self.units, self.alpha = gram, units, alpha
        self.run, self.steps = run, Steps.of(run)
        self.has_intercept, self.cache_size = has_intercept, limits.cache_size
        self.tol, self.max_iter = limits.tol, iteration_limit(limits.max_iter)
        self.weights, self.roots = weights, np.sqrt(weights)[:, None]
        self.ones = self.roots / np.linalg.norm(self.roots)  # S 1, of length one
        self.product = _core.RepeatedProduct(gram.expression, 0, 0)
        self.stored: Operator | None = None  # the product with the system's matrix
        self.is_definite = alpha > 0 and gram.seems_mercer

    def _prepare(self) -> None:
        if fits_in_cache(self.cache_size, len(self.weights)):
            self.inverse = self._cholesky() or self._pseudo_inverse()
        else:
            self.inverse = self._landmark_inverse() or self._pseudo_inverse()
        self.is_singular = self.inverse == self._apply_pseudo_inverse
        if self.has_intercept and not self.is_singular:
            self.inverse_of_ones = self.inverse(self.ones)

    def solve(self, targets: Array, start: Array) -> KernelSolution:
        sides = self.roots * targets
        u = self._project(np.divide(start, self.roots, out=0 * sides, where=self.roots > 0))
        leftover = self._leftover(u, sides)
        # Keep a warm start only for the outputs where it beats zero.
        is_good = (u * (sides + leftover)).sum(axis=0) > 0
        u, leftover = u * is_good, np.where(is_good, leftover, sides)
        try:
            self._prepare()
        except OutOfTimeError:
            if not u.any():
                u = self._quick_solution(targets)
                leftover = self._leftover(u, sides)
        self.history: list[tuple[int, float, float]] = []
        self.iterations, idle_restarts, best = 0, 0, math.inf
        kept = None
        while True:
            residual = self._project(leftover)
            self._look_for_negative_curvature(u, sides - leftover)
            objective, gap, criterion = self._measure(u, sides, residual)
            idle_restarts = 0 if criterion < best / 2 else idle_restarts + 1
            if criterion > _TOLERABLE_SHARE * best:
                self.product.become_exact()
            if kept is None or gap < kept[0]:
                kept = gap, u, leftover, objective
            best = min(best, criterion)
            if reason := self._stop_reason(criterion, idle_restarts >= _IDLE_RESTARTS):
                break
            # The residual that conjugate gradients update drifts by rounding, so it is recomputed
            # before each test of convergence.
            if (better := self._conjugate_gradients(u, sides, residual)) is not u:
                u, leftover = better, self._leftover(better, sides)
        if reason == "stalled":  # rounding may have led the last steps astray
            gap, u, leftover, objective = kept
        intercepts = (self.roots.T @ leftover)[0] / self.weights.sum() * self.has_intercept
        history = np.array(self.history[:: len(self.history) // HISTORY_LENGTH + 1])
        history[-1] = self.history[-1]
        outcome = Report(
            "conjugate_gradients",
            reason,
            self.iterations,
            objective,
            history,
            gap if self.is_definite else math.nan,
        )
        return KernelSolution(self.roots * u, intercepts, outcome)

    def _leftover(self, u: Array, sides: Array) -> Array:
        """The residual with b = 0. It ignores the deadline, because the report needs it."""
        return (
            sides - self._multiply(u, self.product.exact, self.steps.untimed) if u.any() else sides
        )

    def _quick_solution(self, targets: Array) -> Array:
        """The best u on a few landmarks, for when the set-up has run out of time."""
        landmarks = quick_landmarks(self.gram, self.weights, self.steps)
        basis, features = landmarks.basis, self._project(self.roots * landmarks.features)
        if self.has_intercept:
            free = scipy.linalg.null_space(basis.sum(axis=0, keepdims=True))  # keeps sum(a) = 0
            basis, features = basis @ free, features @ free
        u = np.zeros_like(targets)
        if basis.size:
            square = features.T @ features + self.alpha * np.eye(basis.shape[1])
            mixes = np.linalg.lstsq(square, features.T @ (self.roots * targets), rcond=None)[0]
            u[landmarks.rows] = basis @ mixes / self.roots[landmarks.rows]
        return u

    def _stop_reason(self, criterion: float, is_idle: bool) -> str | None:
        if criterion <= self.tol:
            return "converged"
        if 0 <= self.max_iter <= self.iterations:
            return "max_iter"
        if self.run.seconds_left == 0:
            return "max_time"
        return "stalled" if is_idle else None

    def _look_for_negative_curvature(self, vectors: Array, images: Array) -> None:
        """Give up the duality gap if some v'Kv is negative, which shows that K is indefinite.

        ``images`` are the system's matrix times ``vectors``.
        """
        if self.is_definite and not self.gram.is_mercer:
            curvatures = (vectors * (images - self.alpha * vectors)).sum(axis=0)
            lengths = self.weights @ np.square(vectors)
            rounding = 1e-12 * np.abs(vectors * images).sum(axis=0)
            self.is_definite = bool(np.all(curvatures >= -self.gram.noise * lengths - rounding))

    def _look_for_small_values(self, values: Array) -> None:
        """Pivots and eigenvalues are at least alpha, if the kernel is positive semi-definite."""
        if self.is_definite and not self.gram.is_mercer:
            least = self.alpha * (1 - 1e-9) - self.gram.noise * self.weights.max()
            self.is_definite = bool(np.all(values >= least))

    def _measure(self, u: Array, sides: Array, residual: Array) -> tuple[float, float, float]:
        """The objective, the gap, and the worst output's ratio that ``tol`` bounds."""
        gaps = np.square(residual).sum(axis=0)
        objectives = gaps + self.alpha * (u * (sides + residual)).sum(axis=0)
        scales = objectives if self.is_definite else np.square(sides).sum(axis=0)
        criterion = _worst_ratio(gaps, scales)
        objective = float(objectives @ self.units**2)
        self.history.append((self.iterations, objective, criterion))
        if 0 < self.tol < criterion < 1:
            self.run.show(math.log(criterion) / math.log(self.tol))
        return objective, float(gaps @ self.units**2), criterion

    def _conjugate_gradients(self, start: Array, sides: Array, residual: Array) -> Array:
        """Returns ``start`` itself if there was no time for a step."""

        def ratio(above: Array, below: Array) -> Array:
            return np.asarray(np.divide(above, below, out=np.zeros_like(above), where=below != 0))

        u, search, size = start, np.zeros_like(start), np.zeros(start.shape[1])
        best, best_step = math.inf, self.iterations
        patience = 1 if self.is_singular else _IDLE_STEPS
        while True:
            try:
                pull = self._precondition(residual)
                size, previous = (residual * pull).sum(axis=0), size
                search = pull + ratio(size, previous) * search
                bent = self._project(self._multiply(search, self.product.rough, self.steps))
            except OutOfTimeError:
                return u if u is start else self._project(u)
            self._look_for_negative_curvature(search, bent)
            length = ratio(size, (search * bent).sum(axis=0))
            u, residual = u + length * search, residual - length * bent
            self.iterations += 1
            criterion = self._measure(u, sides, residual)[2]
            if criterion < best / 2:
                best, best_step = criterion, self.iterations
            if self._stop_reason(2 * criterion, self.iterations - best_step > patience):
                return self._project(u)

    def _project(self, vectors: Array) -> Array:
        """Project onto the constraint sum(a) = 0, if there is an intercept."""
        return vectors - self.ones @ (self.ones.T @ vectors) if self.has_intercept else vectors

    def _precondition(self, residual: Array) -> Array:
        pull = self.inverse(residual)
        if self.has_intercept and not self.is_singular:
            pull -= (
                self.inverse_of_ones * (self.ones.T @ pull) / (self.ones.T @ self.inverse_of_ones)
            )
        return self._project(pull)

    def _multiply(
        self, u: Array, by_kernel: Callable[[Array, _core.Execution], Array], steps: Steps
    ) -> Array:
        if self.stored is not None:
            return self.stored(u)
        sums = by_kernel(self.roots * u, steps.execution())
        return np.asarray(self.roots * sums + self.alpha * u)

    def _matrix(self) -> Array:
        """S K S + alpha I"""
        matrix = stored_matrix(self.gram.expression, self.steps)
        require_no_overflow(matrix.diagonal())

        def weigh(rows: slice) -> None:
            matrix[rows] *= self.roots[rows] * self.roots.T

        if np.any(self.weights != 1):
            self.steps.each(weigh, batches(len(matrix), len(matrix)))
        matrix[np.diag_indices(len(matrix))] += self.alpha
        return matrix

    def _cholesky(self) -> Operator | None:
        # L takes the lower triangle, the system keeps the upper, and they share the diagonal.
        matrix = self._matrix().T
        diagonal = matrix.diagonal().copy()
        if not cholesky(matrix, self.steps):
            return None
        roots = matrix.diagonal().copy()
        if self.alpha == 0 and np.any(roots**2 < NEGLIGIBLE * diagonal):
            return None
        self._look_for_small_values(roots**2)

        def solve(sides: Array) -> Array:
            np.fill_diagonal(matrix, roots)
            return cholesky_solve(matrix, sides, self.steps)

        def multiply(u: Array) -> Array:
            np.fill_diagonal(matrix, diagonal)
            return upper_product(matrix, u, self.steps.untimed)

        self.stored = multiply
        return solve

    def _landmark_inverse(self) -> Operator | None:
        """The Nystroem preconditioner. None if K is indefinite."""
        rows, steps = len(self.weights), self.steps
        count = min(rows // _ROWS_PER_LANDMARK, affordable_landmarks(self.cache_size, rows))
        tolerable_error = _TOLERABLE_SHARE * self.alpha / self.weights.max()
        chances = np.sign(self.weights)
        if pilot_count(count) < count:
            pilot = choose_landmarks(self.gram, chances, pilot_count(count), steps)
            chances = pilot.chances(self.gram, self.weights)
            del pilot
        landmarks = choose_landmarks(self.gram, chances, count, steps, tolerable_error)
        self.is_definite = self.is_definite and not landmarks.refutes_mercer(self.gram)
        if landmarks.is_indefinite:
            return None
        spare_bytes = max(cache_bytes(self.cache_size, rows) - landmarks.features.nbytes, 0)
        self.product = _core.RepeatedProduct(self.gram.expression, tolerable_error, spare_bytes)
        return nystroem_inverse(landmarks.features, self.roots, self.alpha, steps)

    def _pseudo_inverse(self) -> Operator:
        """The pseudo-inverse by a full eigendecomposition, for a singular or indefinite system."""
        rows = len(self.weights)
        require_memory(
            32 * rows**2,
            f"Kernel ridge regression with a singular or indefinite kernel on {rows:,} rows",
            "Use a positive semi-definite kernel, and a larger alpha.",
        )
        matrix = self._matrix()
        if self.has_intercept:  # project both sides
            image = self.steps.product(matrix, self.ones)
            image -= self.ones @ (self.ones.T @ image) / 2

            def project(part: slice) -> None:
                matrix[part] -= image[part] * self.ones.T + self.ones[part] * image.T

            self.steps.each(project, batches(rows, rows))
        values, self.vectors = eigenpairs(matrix, self.steps)
        kept = np.abs(values) > rows * np.finfo(float).eps * np.abs(values).max()
        self.values = np.where(kept, values, np.inf)[:, None]
        self.is_definite &= bool(np.all(values[kept] > 0))
        self._look_for_small_values(values[kept])
        return self._apply_pseudo_inverse

    def _apply_pseudo_inverse(self, sides: Array) -> Array:
        mixes = self.steps.product(self.vectors.T, sides) / self.values
        return self.steps.product(self.vectors, mixes)
