"""The duals of the other support vector machines, as in Chang and Lin's LIBSVM paper. Each is

    maximise    linear'z - beta' K beta / 2
    subject to  lower <= z <= upper,  and a fixed sum of z over each group

where beta_i, the factor on row i's kernel value, is the sum of that row's one or two variables.
The measures take ``scores``, which is K beta, so that K need not be formed.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from .arrays import Array

_LEAST_CURVATURE = 1e-12
_ROUNDING = 1e-9  # a variable or a sum this near to its limit, relatively, is at it


@dataclass(frozen=True)
class Dual:
    rows: NDArray[np.intp]
    linear: Array
    lower: Array
    upper: Array
    groups: NDArray[np.intp]
    sums: tuple[float, ...]

    def variables(self, beta: Array) -> Array:
        return np.clip(beta[self.rows], self.lower, self.upper)

    def objective(self, beta: Array, scores: Array) -> float:
        return float(self.linear @ self.variables(beta) - beta @ scores / 2)

    def _multiplier_bounds(self, beta: Array, scores: Array) -> list[tuple[float, float]]:
        """For each group, the least and the greatest multiplier that the KKT conditions allow."""
        z, gradient = self.variables(beta), self.linear - scores[self.rows]
        can_rise, can_fall = z < self.upper * (1 - _ROUNDING), z > self.lower * (1 - _ROUNDING)
        return [
            (
                gradient[can_rise & (self.groups == group)].max(initial=-np.inf),
                gradient[can_fall & (self.groups == group)].min(initial=np.inf),
            )
            for group in range(len(self.sums))
        ]

    def kkt_violation(self, beta: Array, scores: Array) -> float:
        """LIBSVM's stopping measure: the steepest slope along any feasible pair."""
        bounds = self._binding(beta)._multiplier_bounds(beta, scores)
        return float(max(0, *(least - greatest for least, greatest in bounds)))

    def duality_gap(self, beta: Array, scores: Array) -> float:
        """How far the objective's tangent at beta can rise. The optimum is no further."""
        gradient = self.linear - scores[self.rows]
        return float(gradient @ (self._best_vertex(gradient) - self.variables(beta)))

    def solve(
        self, K: Array, *, tol: float = 1e-3, max_iter: int = 1_000_000
    ) -> tuple[Array, Array]:
        """Return beta and each group's multiplier, by SMO with second-order selection."""
        z, diagonal = self._best_vertex(self.linear), K.diagonal()[self.rows]
        gradient = self.linear - (K @ np.bincount(self.rows, z))[self.rows]
        members = self.groups == np.arange(len(self.sums))[:, None]
        for _ in range(max_iter):
            rising = np.where(members & (z < self.upper), gradient, -np.inf)
            falling = np.where(members & (z > self.lower), gradient, np.inf)
            violations = rising.max(axis=1) - falling.min(axis=1)
            if violations.max() <= tol:
                beta = np.bincount(self.rows, z).astype(np.float64)
                return beta, (rising.max(axis=1) + falling.min(axis=1)) / 2
            group = violations.argmax()
            i = rising[group].argmax()
            slope, column = gradient[i] - falling[group], K[self.rows[i], self.rows]
            curvature = np.maximum(diagonal[i] + diagonal - 2 * column, _LEAST_CURVATURE)
            j = (np.maximum(slope, 0) ** 2 / curvature).argmax()
            room_i, room_j = self.upper[i] - z[i], z[j] - self.lower[j]
            step = min(slope[j] / curvature[j], room_i, room_j)
            z[i] = self.upper[i] if step == room_i else z[i] + step
            z[j] = self.lower[j] if step == room_j else z[j] - step
            gradient -= step * (column - K[self.rows[j], self.rows])
        raise RuntimeError(f"SMO did not converge in {max_iter} steps")

    def _best_vertex(self, slopes: Array) -> Array:
        """The feasible z with the greatest slopes'z: each group's sum goes to its steepest."""
        z = self.lower.copy()
        for group, total in enumerate(self.sums):
            members = np.flatnonzero(self.groups == group)
            members = members[np.argsort(-slopes[members], kind="stable")]
            widths = (self.upper - self.lower)[members]
            left = total - z[members].sum() - (np.cumsum(widths) - widths)
            z[members] += np.clip(left, 0, widths)
        return z

    def _binding(self, beta: Array) -> "Dual":
        """If nu-SVR leaves part of its sum unused, its tube has no width, and its groups merge."""
        if np.abs(beta).sum() >= (1 - _ROUNDING) * np.abs(self.sums).sum():
            return self
        return replace(self, groups=np.zeros_like(self.groups), sums=(0,))


def svr_dual(y: Array, bounds: Array, epsilon: float) -> Dual:
    """The multiplier is the intercept."""
    rows, zeros = np.tile(np.arange(len(y)), 2), np.zeros(len(y))
    lower, upper = np.append(zeros, -bounds), np.append(bounds, zeros)
    return Dual(rows, np.append(y - epsilon, y + epsilon), lower, upper, 0 * rows, (0,))


def nu_svr_dual(y: Array, bounds: Array, nu: float) -> Dual:
    """The multipliers are the intercept plus and minus epsilon."""
    half = nu * bounds.sum() / 2
    return replace(svr_dual(y, bounds, 0), groups=np.arange(2).repeat(len(y)), sums=(half, -half))


def nu_svc_dual(y: Array, bounds: Array, nu: float) -> Dual:
    """The multipliers are the intercept minus and plus the margin rho."""
    half, ends = nu * bounds.sum() / 2, y * bounds
    lower, upper, groups = np.minimum(ends, 0), np.maximum(ends, 0), (y < 0).astype(np.intp)
    return Dual(np.arange(len(y)), np.zeros(len(y)), lower, upper, groups, (half, -half))


def one_class_dual(bounds: Array, nu: float) -> Dual:
    """The multiplier is the intercept, -rho."""
    rows, zeros = np.arange(len(bounds)), np.zeros(len(bounds))
    return Dual(rows, zeros, zeros, bounds, 0 * rows, (nu * bounds.sum(),))


def tube_objective(
    X: Array, y: Array, w: Array, b: float, costs: float | Array, epsilon: float, power: int = 1
) -> float:
    """The primal of linear support vector regression, with the loss to this power."""
    excess = np.maximum(np.abs(y - X @ w - b) - epsilon, 0)
    return float(w @ w / 2 + np.sum(costs * excess**power))


def linear_svr(
    X: Array, y: Array, C: float, epsilon: float, power: int = 1, *, tol: float = 1e-8
) -> tuple[Array, float]:
    """Return (w, b). The squared loss has no bounds, and adds 1 / 2C to the kernel's diagonal."""
    K, bound = X @ X.T, C
    if power == 2:
        # beta_i is 2C times an excess, whose square is at most the objective at 0 over C.
        K, bound = K + np.eye(len(y)) / (2 * C), 2 * C * float(np.linalg.norm(y)) + 1
    beta, (b,) = svr_dual(y, np.full(len(y), float(bound)), epsilon).solve(K, tol=tol)
    return beta @ X, float(b)
