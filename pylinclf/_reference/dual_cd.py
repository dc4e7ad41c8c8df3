"""Linear SVMs by coordinate descent on the dual (Hsieh, Chang, Lin, Keerthi and Sundararajan).

    minimise  |w|^2 / 2 + sum_i ridge_i alpha_i^2 / 2 - sum(alpha),  w = sum_i y_i alpha_i x_i
    subject to  0 <= alpha <= bound

    hinge:          bound = C weight,  ridge = 0
    squared hinge:  bound = infinity,  ridge = 1 / (2 C weight)

An intercept adds the constraint y'alpha = 0, which no single coordinate can keep. It enters
as the augmented Lagrangian terms b y'alpha + rho (y'alpha)^2 / 2, whose multiplier b is the
intercept.
"""

import numpy as np

from .arrays import Array, row_weights


def dual_coordinate_descent(
    X: Array,
    y: Array,
    C: float = 1.0,
    *,
    loss: str = "hinge",
    fit_intercept: bool = True,
    sample_weight: Array | None = None,
    tol: float = 1e-8,
    max_iter: int = 100_000,
    seed: int = 0,
) -> tuple[Array, float]:
    """Return (w, b) once no projected gradient in a pass exceeds tol."""
    costs = C * row_weights(sample_weight, len(y))
    X, y, costs = X[costs > 0], y[costs > 0], costs[costs > 0]
    bound, ridge = {
        "hinge": (costs, np.zeros(len(y))),
        "squared_hinge": (np.full(len(y), np.inf), 1 / (2 * costs)),
    }[loss]
    rho = float(fit_intercept)
    curvature = (X**2).sum(axis=1) + ridge + rho

    rng = np.random.default_rng(seed)
    alpha, w, b = np.zeros(len(y)), np.zeros(X.shape[1]), 0.0
    imbalance = 0.0  # y'alpha
    for _ in range(max_iter):
        violation = 0.0
        for i in rng.permutation(len(y)):
            gradient = y[i] * (X[i] @ w + b + rho * imbalance) - 1 + ridge[i] * alpha[i]
            if (alpha[i] == 0 and gradient >= 0) or (alpha[i] == bound[i] and gradient <= 0):
                continue
            violation = max(violation, abs(gradient))
            target = alpha[i] - gradient / curvature[i] if curvature[i] > 0 else bound[i]
            target = min(max(target, 0.0), bound[i])
            change = y[i] * (target - alpha[i])
            alpha[i] = target
            w += change * X[i]
            imbalance += change

        multiplier_step = rho * imbalance
        if violation <= max(abs(multiplier_step), tol):
            b += multiplier_step
            if abs(multiplier_step) <= tol:
                return w, float(b)
    raise RuntimeError(f"dual coordinate descent did not converge in {max_iter} passes")
