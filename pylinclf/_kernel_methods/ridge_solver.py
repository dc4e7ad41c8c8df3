"""Kernel ridge regression:

    minimise  sum_i weight_i (y_i - f(x_i) - b)^2 + alpha ||f||^2,  where f = K a.

With S = diag(sqrt(weights)) and a = S u, the optimum solves (S K S + alpha I) u = S (y - b), and a
free b adds sum(a) = 0. The squared residual of that system is the duality gap.

Conjugate gradients solve it for all targets at once. If K fits in memory, their preconditioner is
its Cholesky factor, and they take one step. If not, it comes from landmarks, and each step is one
Gram product.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.linalg

from .._centring import NO_CENTRE
from .._linear.base import require_moderate
from .._linear.least_squares import LARGEST_CAREFUL_SIDE, LeastSquares
from .._memory import cache_bytes, require_memory
from .._parameters import iteration_limit
from .._points import Array
from .._report import HISTORY_LENGTH, PythonOutcome
from .._run import Run
from .._training_gram import TrainingGram
from .landmarks import choose_landmarks
from .spectrum import require_no_overflow

Operator = Callable[[Array], Array]

_MOST_LANDMARKS = 2000
_ROWS_PER_LANDMARK = 8
# Steps that may pass without halving the gap, and restarts that may fail to.
_IDLE_STEPS = 300
_IDLE_RESTARTS = 2


@dataclass(frozen=True)
class RidgeSolution:
    coef: Array
    intercepts: Array
    outcome: PythonOutcome
    weights: Array | None = None  # of the linear kernel


def solve_kernel_ridge(
    estimator: Any,
    gram: TrainingGram,
    targets: Array,
    weights: Array,
    alpha: float,
    start: Array,
    run: Run,
) -> RidgeSolution:
    """``targets`` and ``start`` are (rows, outputs)."""
    if gram.is_linear and gram.points.features <= min(len(weights), LARGEST_CAREFUL_SIDE):
        return _solve_by_features(estimator, gram, targets, weights, alpha, run)
    system = KernelRidgeSystem(estimator, gram, weights, alpha, run)
    try:
        return system.solve(targets, start)
    finally:
        vars(system).clear()  # it holds its own methods, a cycle that would keep the matrix alive


def _solve_by_features(
    estimator: Any, gram: TrainingGram, targets: Array, weights: Array, alpha: float, run: Run
) -> RidgeSolution:
    """The linear kernel's matrix is larger than X, and loses a small column beside a large one."""
    require_moderate(gram.points.magnitude)
    has_intercept, work = bool(estimator.fit_intercept), run.untimed
    problem = LeastSquares(gram.centred, NO_CENTRE, targets, weights, alpha, has_intercept, work)
    table = problem.solve_tall()
    w, errors = table[:, :-1].copy(), problem.errors(table)
    objective = float((weights @ np.square(errors)).sum() + alpha * np.square(w).sum())
    if alpha > 0:
        errors -= np.average(errors, axis=0, weights=weights) * has_intercept
        coef = weights[:, None] * errors / alpha
        gap = float(alpha * np.square(gram.weights(coef, work) - w).sum())
    else:
        # Any a with X'a = w will do, and one lies in the span of X's columns.
        square = problem.design.weighted_gram(weights, work)
        size = w.shape[1] + has_intercept
        mixes = np.zeros_like(table)
        sides = np.column_stack([w, np.zeros(len(w))])[:, :size]
        mixes[:, :size] = sides @ scipy.linalg.pinvh(square[:size, :size], lower=False)
        coef, gap = (
            weights[:, None] * problem.design.scores(mixes[:, :-1], mixes[:, -1], work),
            math.nan,
        )
    criterion = gap / objective if gap > 0 and objective > 0 else 0
    reason = "converged" if criterion <= estimator.tol else "stalled"
    outcome = PythonOutcome(reason, 1, objective, np.array([[1, objective, criterion]]), gap)
    return RidgeSolution(coef, table[:, -1], outcome, w)


class KernelRidgeSystem:
    def __init__(
        self, estimator: Any, gram: TrainingGram, weights: Array, alpha: float, run: Run
    ) -> None:
        self.expression, self.alpha, self.run = gram.expression, alpha, run
        self.has_intercept = bool(estimator.fit_intercept)
        self.tol, self.max_iter = estimator.tol, iteration_limit(estimator.max_iter)
        self.weights, self.roots = weights, np.sqrt(weights)[:, None]
        self.ones = self.roots / np.linalg.norm(self.roots)  # S 1, of length one
        self.multiply: Operator = self._multiply_by_tiles
        self.is_definite = alpha > 0 and gram.seems_mercer
        budget = cache_bytes(estimator.cache_size, len(weights))
        if 8 * len(weights) ** 2 <= budget:
            self.inverse = self._cholesky() or self._pseudo_inverse()
        else:
            self.inverse = self._landmark_inverse(budget) or self._pseudo_inverse()
        self.patience = 1 if self.inverse == self._apply_pseudo_inverse else _IDLE_STEPS
        self.inverse_of_ones = self.inverse(self.ones)

    def solve(self, targets: Array, start: Array) -> RidgeSolution:
        offsets = np.average(targets, axis=0, weights=self.weights) * self.has_intercept
        sides = self.roots * (targets - offsets)
        u = self._project(np.divide(start, self.roots, out=0 * sides, where=self.roots > 0))
        if u.any():  # keep a warm start only for the outputs where it beats zero
            u *= (u * (2 * sides - self.multiply(u))).sum(axis=0) > 0
        self.history: list[tuple[int, float, float]] = []
        self.steps, idle_restarts, best = 0, 0, math.inf
        least_gap = math.inf
        while True:
            # The running residual drifts, so each verdict rests on a fresh one.
            leftover = sides - self.multiply(u) if u.any() else sides
            residual = self._project(leftover)
            objective, gap, criterion = self._measure(u, sides, residual)
            idle_restarts = 0 if criterion < best / 2 else idle_restarts + 1
            if gap < least_gap:
                least_gap, kept = gap, (u, leftover, objective)
            best = min(best, criterion)
            if reason := self._stop_reason(criterion, idle_restarts >= _IDLE_RESTARTS):
                break
            u = self._conjugate_gradients(u, sides, residual)
        if reason == "stalled":  # rounding may have led the last steps astray
            gap, (u, leftover, objective) = least_gap, kept
        shifts = (self.roots.T @ leftover)[0] / self.weights.sum() * self.has_intercept
        history = np.array(self.history[:: len(self.history) // HISTORY_LENGTH + 1])
        history[-1] = self.history[-1]
        outcome = PythonOutcome(
            reason, self.steps, objective, history, gap if self.is_definite else math.nan
        )
        return RidgeSolution(self.roots * u, offsets + shifts, outcome)

    def _stop_reason(self, criterion: float, is_idle: bool) -> str | None:
        if criterion <= self.tol:
            return "converged"
        if 0 <= self.max_iter <= self.steps:
            return "max_iter"
        if self.run.seconds_left == 0:
            return "max_time"
        return "stalled" if is_idle else None

    def _measure(self, u: Array, sides: Array, residual: Array) -> tuple[float, float, float]:
        """The objective, the gap, and the worst output's ratio that ``tol`` bounds."""
        gaps = np.square(residual).sum(axis=0)
        objectives = gaps + self.alpha * (u * (sides + residual)).sum(axis=0)
        if not np.isfinite(objectives).all():
            raise ValueError("The objective overflows: the magnitude of X or y is too large.")
        if self.is_definite:
            criterion = np.max(gaps / np.maximum(np.abs(objectives), 1e-300))
        else:
            criterion = np.max(gaps / np.maximum(np.square(sides).sum(axis=0), 1e-300))
        self.history.append((self.steps, objectives.sum(), criterion))
        if 0 < self.tol < criterion < 1:
            self.run.show(math.log(criterion) / math.log(self.tol))
        return float(objectives.sum()), float(gaps.sum()), float(criterion)

    def _conjugate_gradients(self, u: Array, sides: Array, residual: Array) -> Array:
        def ratio(above: Array, below: Array) -> Array:
            return np.asarray(np.divide(above, below, out=np.zeros_like(above), where=below != 0))

        search, size = np.zeros_like(u), np.zeros(u.shape[1])
        best, best_step = math.inf, self.steps
        while True:
            pull = self._precondition(residual)
            size, previous = (residual * pull).sum(axis=0), size
            search = pull + ratio(size, previous) * search
            bent = self._project(self.multiply(search))
            length = ratio(size, (search * bent).sum(axis=0))
            u, residual = u + length * search, residual - length * bent
            self.steps += 1
            criterion = self._measure(u, sides, residual)[2]
            if criterion < best / 2:
                best, best_step = criterion, self.steps
            if self._stop_reason(2 * criterion, self.steps - best_step > self.patience):
                return self._project(u)

    def _project(self, vectors: Array) -> Array:
        """Onto the coefficients that sum to zero, if there is an intercept."""
        return vectors - self.ones @ (self.ones.T @ vectors) if self.has_intercept else vectors

    def _precondition(self, residual: Array) -> Array:
        pull = self.inverse(residual)
        if self.has_intercept and self.inverse != self._apply_pseudo_inverse:
            pull -= (
                self.inverse_of_ones * (self.ones.T @ pull) / (self.ones.T @ self.inverse_of_ones)
            )
        return self._project(pull)

    def _multiply_by_tiles(self, u: Array) -> Array:
        sums = self.expression.product(np.arange(len(u)), self.roots * u, self.run.untimed)
        return np.asarray(self.roots * sums + self.alpha * u)

    def _matrix(self) -> Array:
        """S K S + alpha I, in Fortran order."""
        matrix = self.expression.symmetric(self.run.untimed)
        require_no_overflow(matrix.diagonal())
        if np.any(self.weights != 1):
            matrix *= self.roots
            matrix *= self.roots.T
        matrix[np.diag_indices(len(matrix))] += self.alpha
        return matrix.T

    def _cholesky(self) -> Operator | None:
        matrix = self._matrix()
        diagonal = matrix.diagonal().copy()
        matrix, failure = scipy.linalg.lapack.dpotrf(matrix, lower=1, clean=0, overwrite_a=1)
        pivots = np.square(matrix.diagonal()) / np.maximum(diagonal, 1e-300)
        if failure or (self.alpha == 0 and pivots.min() < 1e-12):
            return None
        # The factor took the lower triangle and the diagonal. The matrix is still above them.
        correction = (diagonal - matrix.diagonal())[:, None]
        self.multiply = lambda u: scipy.linalg.blas.dsymm(1, matrix, u) + correction * u
        return lambda sides: scipy.linalg.cho_solve((matrix, True), sides, check_finite=False)

    def _landmark_inverse(self, budget: int) -> Operator | None:
        rows = len(self.weights)
        count = min(_MOST_LANDMARKS, rows // _ROWS_PER_LANDMARK, max(budget // (10 * rows), 8))
        landmarks = choose_landmarks(self.expression, self.weights, count, self.run.untimed)
        if landmarks.is_indefinite:
            return None
        features = landmarks.features
        features *= self.roots
        values, vectors = np.linalg.eigh(features.T @ features)
        # The directions that the landmarks miss are about as strong as the weakest they have.
        floor = max(self.alpha + values[0], 1e-10 * values[-1], 1e-300)
        core = vectors / (values.clip(0) + floor) @ vectors.T
        return lambda sides: (sides - features @ (core @ (features.T @ sides))) / floor

    def _pseudo_inverse(self) -> Operator:
        """For a singular or an indefinite system."""
        rows = len(self.weights)
        require_memory(
            32 * rows**2,
            f"Kernel ridge regression with a singular or indefinite kernel on {rows:,} rows",
            "Use a positive semi-definite kernel, and a larger alpha.",
        )
        values, vectors = np.linalg.eigh(self._project(self._project(self._matrix()).T))
        kept = np.abs(values) > rows * np.finfo(float).eps * np.abs(values).max()
        self.values, self.vectors = values[kept, None], vectors[:, kept]
        self.is_definite &= bool(np.all(self.values > 0))
        return self._apply_pseudo_inverse

    def _apply_pseudo_inverse(self, sides: Array) -> Array:
        return np.asarray(self.vectors @ (self.vectors.T @ sides / self.values))
