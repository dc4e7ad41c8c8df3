"""Sequential minimal optimisation of the SVM dual, and the measures that judge an answer.

    maximise    sum(alpha) - (y alpha)' K (y alpha) / 2
    subject to  0 <= alpha <= C  and  y'alpha = 0

C is one bound or one for each row, and may be infinite. A point x scores
sum_i y_i alpha_i k(x_i, x) + b.
"""

import numpy as np
from numpy.typing import NDArray

from .arrays import Array

# Stands in for the curvature between duplicate rows, or under an indefinite kernel.
_LEAST_CURVATURE = 1e-12


def smo(
    K: Array, y: Array, C: float | Array = 1.0, *, tol: float = 1e-3, max_iter: int = 1_000_000
) -> tuple[Array, float]:
    """Return (alpha, b), choosing each pair by the second-order rule of Fan, Chen and Lin."""
    bound = np.broadcast_to(C, len(y))
    diagonal = K.diagonal()
    alpha = np.zeros(len(y))
    residual = y.astype(np.float64)  # y - K @ (y * alpha)

    for _ in range(max_iter):
        can_rise, can_fall = _movable(y, alpha, bound)
        i = np.where(can_rise, residual, -np.inf).argmax()
        slope = np.where(can_fall, residual[i] - residual, -np.inf)
        if slope.max() <= tol:
            free = can_rise & can_fall
            b = residual[free].mean() if free.any() else residual[i] - slope.max() / 2
            return alpha, float(b)

        curvature = np.maximum(diagonal[i] + diagonal - 2 * K[i], _LEAST_CURVATURE)
        j = (np.maximum(slope, 0) ** 2 / curvature).argmax()

        # y_i alpha_i rises and y_j alpha_j falls by the same step, which keeps y'alpha = 0.
        end_i = bound[i] if y[i] > 0 else 0.0
        end_j = 0.0 if y[j] > 0 else bound[j]
        room_i, room_j = abs(end_i - alpha[i]), abs(end_j - alpha[j])
        step = min(slope[j] / curvature[j], room_i, room_j)
        alpha[i] = end_i if step == room_i else alpha[i] + y[i] * step
        alpha[j] = end_j if step == room_j else alpha[j] - y[j] * step
        residual -= step * (K[i] - K[j])
    raise RuntimeError(f"SMO did not converge in {max_iter} steps")


def dual_objective(K: Array, y: Array, alpha: Array) -> float:
    coef = y * alpha
    return float(alpha.sum() - coef @ (K @ coef) / 2)


def kkt_violation(K: Array, y: Array, alpha: Array, C: float | Array) -> float:
    """LIBSVM's stopping measure: the steepest slope along any feasible pair, 0 at the optimum."""
    residual = y - K @ (y * alpha)
    can_rise, can_fall = _movable(y, alpha, C)
    highest = np.where(can_rise, residual, -np.inf).max()
    lowest = np.where(can_fall, residual, np.inf).min()
    return max(float(highest - lowest), 0.0)


def _movable(
    y: Array, alpha: Array, C: float | Array
) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """The rows where y * alpha has room to rise, and those where it has room to fall."""
    below_bound, above_zero = alpha < C, alpha > 0
    return np.where(y > 0, below_bound, above_zero), np.where(y > 0, above_zero, below_bound)
