"""Penalised least squares, on features and on a Gram matrix.

    minimise  sum_i weight_i |y_i - f(x_i) - b|^2 + alpha |f|^2

y is a vector, or has a column for each output.
"""

import numpy as np

from .arrays import Array, row_weights


def least_squares(
    X: Array,
    y: Array,
    alpha: float = 0.0,
    *,
    fit_intercept: bool = True,
    sample_weight: Array | None = None,
) -> tuple[Array, Array]:
    """Return (w, b) for f(X) = X @ w.T; the shortest w if several are optimal."""
    weights = row_weights(sample_weight, len(y))
    x_mean = fit_intercept * np.average(X, axis=0, weights=weights)
    y_mean = fit_intercept * np.average(y, axis=0, weights=weights)
    root = np.sqrt(weights)

    U, singular, Vt = np.linalg.svd(root[:, None] * (X - x_mean), full_matrices=False)
    kept = singular > singular[0] * max(X.shape) * np.finfo(np.float64).eps
    gain = singular[kept] / (singular[kept] ** 2 + alpha)
    w = (((y - y_mean).T * root) @ U[:, kept] * gain) @ Vt[kept]
    return w, y_mean - w @ x_mean


def kernel_ridge(
    K: Array,
    y: Array,
    alpha: float = 1.0,
    *,
    fit_intercept: bool = False,
    sample_weight: Array | None = None,
) -> tuple[Array, Array]:
    """Return (dual_coef, b) for f(X) = K @ dual_coef."""
    weights = row_weights(sample_weight, len(y))
    # At the optimum, alpha * dual_coef = weight * (y - K @ dual_coef - b).
    system = weights[:, None] * K + alpha * np.eye(len(y))
    right_side = (y.T * weights).T
    if not fit_intercept:
        return np.asarray(np.linalg.solve(system, right_side)), np.zeros(y.shape[1:])

    # The intercept is one more unknown, and its equation is sum(dual_coef) = 0.
    bordered = np.block([[system, weights[:, None]], [np.ones(len(y)), 0.0]])
    solution = np.linalg.solve(bordered, np.concatenate([right_side, np.zeros_like(y[:1])]))
    return solution[:-1], solution[-1]
