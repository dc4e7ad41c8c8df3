"""Kernel ridge regression:

    minimise  sum_i weight_i (y_i - f(x_i) - b)^2 + alpha ||f||^2,  where f = K a.

With S = diag(sqrt(weights)) and a = S u, the optimum solves (S K S + alpha I) u = S (y - b), and a
free b adds the constraint sum(a) = 0. The squared residual of that system is the duality gap.

The method is preconditioned conjugate gradients, for all targets at once, projected onto the
constraint. If K fits in ``cache_size``, the preconditioner is the system's Cholesky factor, and one
step is enough. If not, it is a Nystroem approximation (landmarks.py), and each step costs one
product with K. Those may be in float32. The residual is recomputed in float64 before each test of
convergence, which is iterative refinement. With the linear kernel and few features, the problem
is least squares on X itself. (Saunders, Gammerman and Vovk, 1998; Hestenes and Stiefel, 1952.)
"""

import contextlib
import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import scipy.linalg

from .. import _core
from .._api.parameters import Limits, iteration_limit
from .._data.centring import NO_CENTRE
from .._data.distinct import distinct
from .._data.magnitudes import require_moderate
from .._data.points import Array
from .._model.expansion import Expansion
from .._model.report import HISTORY_LENGTH, Report
from .._runtime.blas import one_blas_thread
from .._runtime.memory import batches, cache_bytes, require_memory
from .._runtime.run import OutOfTimeError, Run
from ..kernels._training import TrainingGram
from .landmarks import (
    Landmarks,
    affordable_landmarks,
    choose_landmarks,
    pilot_count,
    quick_landmarks,
)
from .lapack import cholesky, cholesky_solve, eigenpairs, upper_product
from .least_squares import LARGEST_CAREFUL_SIDE, LeastSquares
from .nystroem_inverse import nystroem_inverse
from .spectrum import NEGLIGIBLE, fits_in_cache, require_no_overflow, stored_matrix
from .steps import Steps

Operator = Callable[[Array], Array]

_ROWS_PER_LANDMARK = 8
# Steps for each unit of the root of the condition number; and the derivative of the set-up's
# multiply-adds in one row, over the number of landmarks.
_STEPS_PER_ROOT, _SET_UP_COST = 6, 5
# The fit has stalled after this many steps, and then this many restarts, that do not halve the gap.
_IDLE_STEPS = 300
_IDLE_RESTARTS = 2
# The error of a rough product, as a share of alpha.
_TOLERABLE_SHARE = 0.1


@dataclass(frozen=True)
class KernelRidgeProblem:
    gram: TrainingGram
    targets: Array  # (rows, outputs)
    weights: Array
    alpha: float | Array  # one for all the outputs, or one for each
    has_intercept: bool
    limits: Limits
    start: Array  # dual coefficients

    def solve(self, run: Run) -> Expansion:
        with one_blas_thread():
            if isinstance(self.alpha, float):
                return _by_best_route(self, run)
            groups = {each: np.flatnonzero(self.alpha == each) for each in distinct(self.alpha)}
            parts = [_by_best_route(self._only(own, alpha), run) for alpha, own in groups.items()]
        places = np.argsort(np.concatenate(list(groups.values())))
        known = [part.linear_coef for part in parts if part.linear_coef is not None]
        return Expansion(
            np.hstack([part.coef for part in parts])[:, places],
            np.hstack([part.intercepts for part in parts])[places],
            [report for part in parts for report in part.reports],
            np.vstack(known)[places] if len(known) == len(parts) else None,
        )

    def _only(self, outputs: Array, alpha: float) -> "KernelRidgeProblem":
        targets, start = self.targets[:, outputs], self.start[:, outputs]
        return replace(self, targets=targets, alpha=float(alpha), start=start)


def _by_best_route(problem: KernelRidgeProblem, run: Run) -> Expansion:
    """The outputs share one alpha."""
    gram, targets, weights = problem.gram, problem.targets, problem.weights
    offsets = np.zeros(targets.shape[1])
    if problem.has_intercept:
        # Measured from one row, a constant target has exactly its value for a mean.
        first = targets[weights.argmax()]
        offsets = first + weights @ (targets - first) / weights.sum()
    # The stopping rule compares squares, which must not underflow. So small targets are scaled up,
    # each by a power of two (its "unit"), which is exact.
    sizes = np.abs(np.sqrt(weights)[:, None] * (targets - offsets)).max(axis=0)
    units = np.ldexp(1.0, np.minimum(np.frexp(sizes)[1], 0))
    targets = np.where(weights[:, None] > 0, targets - offsets, 0) / units
    model = None
    if gram.is_linear and gram.points.features <= min(len(weights), LARGEST_CAREFUL_SIDE):
        with contextlib.suppress(OutOfTimeError):
            model = _by_features(problem, targets, units, run)
    model = model or _System(problem, units, run).solve(targets, problem.start / units)
    model.coef, model.intercepts = units * model.coef, offsets + units * model.intercepts
    return model


def _require_finite(*sums: Array) -> None:
    if not all(np.isfinite(each).all() for each in sums):
        raise _core.MagnitudeError("The objective overflows: the magnitude of X or y is too large.")


def _by_features(problem: KernelRidgeProblem, targets: Array, units: Array, run: Run) -> Expansion:
    """X X' would be larger than X, and would round away a small column beside a large one."""
    gram, weights, alpha = problem.gram, problem.weights, float(problem.alpha)
    require_moderate(gram.points.magnitude)
    _require_finite(weights @ np.square(targets))
    squares = LeastSquares(
        gram.centred, NO_CENTRE, targets, weights, alpha, problem.has_intercept, Steps.of(run)
    )
    table = squares.solve_tall()
    errors = squares.errors(table)
    # A feasible dual point needs errors that sum to zero, so shift the intercepts until they do.
    shifts = weights @ errors / weights.sum() * problem.has_intercept
    errors -= shifts
    table[:, -1] += shifts
    reports = squares.judge(table, problem.limits.tol, errors)
    return Expansion(
        weights[:, None] * errors / alpha if alpha else squares.as_sums_of_rows(table[:, :-1]),
        table[:, -1],
        [report.rescaled(unit**2) for report, unit in zip(reports, units, strict=True)],
        units[:, None] * table[:, :-1],
    )


class _System:
    """The system (S K S + alpha I) u = S (y - b), and its solution by conjugate gradients.

    The targets are centred if there is an intercept, and each is divided by its entry of ``units``.
    ``sides`` are the right-hand sides S y, with a column for each target.
    """

    def __init__(self, problem: KernelRidgeProblem, units: Array, run: Run) -> None:
        self.gram, self.units, self.alpha = problem.gram, units, float(problem.alpha)
        self.run, self.steps = run, Steps.of(run)
        self.has_intercept, self.cache_size = problem.has_intercept, problem.limits.cache_size
        self.tol, self.max_iter = problem.limits.tol, iteration_limit(problem.limits.max_iter)
        self.weights, self.roots = problem.weights, np.sqrt(problem.weights)[:, None]
        self.ones = self.roots / np.linalg.norm(self.roots)  # S 1, of length one
        self.product = _core.RepeatedProduct(self.gram.expression, 0, 0)
        self.stored: Operator | None = None  # the product with the system's matrix
        self.is_definite = self.alpha > 0 and self.gram.seems_mercer

    def _prepare(self) -> str:
        """Choose the preconditioner, and return the name of the route."""
        is_stored = fits_in_cache(self.cache_size, len(self.weights))
        inverse = self._cholesky() if is_stored else self._landmark_inverse()
        self.inverse, self.is_singular = inverse or self._pseudo_inverse(), inverse is None
        if self.is_singular:
            return "pseudo_inverse"
        if self.has_intercept:
            self.inverse_of_ones = self.inverse(self.ones)
        return "cholesky" if is_stored else "conjugate_gradients"

    def solve(self, targets: Array, start: Array) -> Expansion:
        leftover = sides = self.roots * targets
        u = np.zeros_like(sides)
        if start.any():
            u = self._project(np.divide(start, self.roots, out=u, where=self.roots > 0))
            leftover = self._leftover(u, sides)
            # Keep a warm start only for the outputs where it beats zero.
            is_good = (u * (sides + leftover)).sum(axis=0) > 0
            u, leftover = u * is_good, np.where(is_good, leftover, sides)
        try:
            route = self._prepare()
        except OutOfTimeError:
            route = "" if u.any() else "landmarks"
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
        gap = gap if self.is_definite else math.nan
        report = Report(route, reason, self.iterations, objective, history, gap)
        return Expansion(self.roots * u, intercepts, [report])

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
        _require_finite(gaps, scales)
        with np.errstate(over="ignore"):
            criterion = float((gaps / np.maximum(scales, 1e-300)).max())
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
        diagonal, steps = matrix.diagonal().copy(), self.steps
        if not cholesky(matrix, steps):
            return None
        roots = matrix.diagonal().copy()
        if self.alpha == 0 and np.any(roots**2 < NEGLIGIBLE * diagonal):
            return None
        self._look_for_small_values(roots**2)

        def solve(sides: Array) -> Array:
            np.fill_diagonal(matrix, roots)
            return cholesky_solve(matrix, sides, steps)

        def multiply(u: Array) -> Array:
            np.fill_diagonal(matrix, diagonal)
            return upper_product(matrix, u, steps.untimed)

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
            count = min(count, self._balanced_count(pilot))
            del pilot
        landmarks = choose_landmarks(self.gram, chances, count, steps, tolerable_error)
        self.is_definite = self.is_definite and not landmarks.refutes_mercer(self.gram)
        if landmarks.is_indefinite:
            return None
        spare_bytes = max(cache_bytes(self.cache_size, rows) - landmarks.features.nbytes, 0)
        self.product = _core.RepeatedProduct(self.gram.expression, tolerable_error, spare_bytes)
        return nystroem_inverse(landmarks.features, self.roots, self.alpha, steps)

    def _balanced_count(self, pilot: Landmarks) -> int:
        """The number of landmarks m at which the set-up and the steps take least time together.

        The set-up grows as m^2. The steps fall about as 1 / m, and as the root of alpha over the
        largest eigenvalue that the landmarks miss.
        """
        gram, size = self.gram, len(pilot.rows)
        missed = 2 * self.weights[gram.live_rows] @ pilot.remainders(gram).clip(0) / size
        steps = _STEPS_PER_ROOT * math.sqrt(1 + missed / max(self.alpha, 1e-12 * missed, 1e-300))
        product = len(self.weights) * (gram.expression.cost + 2 * len(self.units)) / 2  # per row
        return max(int((steps * size * product / _SET_UP_COST) ** (1 / 3)), size)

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
        values, vectors = eigenpairs(matrix, self.steps)
        kept = np.abs(values) > rows * np.finfo(float).eps * np.abs(values).max()
        self.is_definite &= bool(np.all(values[kept] > 0))
        self._look_for_small_values(values[kept])
        product, divisors = self.steps.product, np.where(kept, values, np.inf)[:, None]
        return lambda sides: product(vectors, product(vectors.T, sides) / divisors)
