"""L1 and elastic-net logistic regression by cyclic coordinate descent.

minimise  C sum_i weight_i log(1 + exp(-y_i (w'x_i + b)))
          + (1 - l1_ratio) |w|^2 / 2 + l1_ratio |w|_1
"""

import numpy as np

from .arrays import Array, row_weights
from .losses import expit


def primal_coordinate_descent(
    X: Array,
    y: Array,
    C: float = 1.0,
    *,
    l1_ratio: float = 1.0,
    fit_intercept: bool = True,
    sample_weight: Array | None = None,
    tol: float = 1e-8,
    max_iter: int = 100_000,
) -> tuple[Array, float]:
    """Return (w, b) once no coordinate in a pass has a least subgradient above tol."""
    costs = C * row_weights(sample_weight, len(y))
    # The intercept is the coefficient of a last, constant column, which is zero if there is none.
    design = np.column_stack([X, np.full(len(X), float(fit_intercept))])
    signed_columns = np.ascontiguousarray(design.T * y)
    penalised = np.append(np.ones(X.shape[1]), 0.0)
    l1, l2 = l1_ratio * penalised, (1 - l1_ratio) * penalised

    coef, margins = np.zeros(design.shape[1]), np.zeros(len(y))
    wrong = expit(-margins)  # each row's probability of the other label
    for _ in range(max_iter):
        worst = 0.0
        for j, column in enumerate(signed_columns):
            gradient = l2[j] * coef[j] - (costs * wrong) @ column
            violation = (
                abs(gradient + l1[j] * np.sign(coef[j])) if coef[j] else abs(gradient) - l1[j]
            )
            worst = max(worst, violation)
            if violation <= tol:
                continue

            # Try Newton's step. The loss never curves by more than 1/4, so that step is safe.
            for loss_curvature in (wrong * (1 - wrong), 1 / 4):
                curvature = (costs * loss_curvature) @ column**2 + l2[j]
                new = _soft_threshold(coef[j] - gradient / curvature, l1[j] / curvature)
                moved = margins + (new - coef[j]) * column
                rise = costs @ (np.logaddexp(0, -moved) - np.logaddexp(0, -margins))
                rise += l2[j] * (new**2 - coef[j] ** 2) / 2 + l1[j] * (abs(new) - abs(coef[j]))
                if rise <= 0:
                    break
            coef[j], margins, wrong = new, moved, expit(-moved)

        if worst <= tol:
            return coef[:-1], float(coef[-1])
    raise RuntimeError(f"primal coordinate descent did not converge in {max_iter} passes")


def _soft_threshold(value: float, threshold: float) -> float:
    return value - min(max(value, -threshold), threshold)
