"""Logistic and softmax regression by gradient ascent on the penalised log-likelihood.

maximise  C sum_i weight_i log P(y_i | x_i) - |w|^2 / 2
"""

from collections.abc import Callable

import numpy as np

from .arrays import Array, Indices, row_weights
from .losses import expit, log_softmax


def logistic_regression(
    X: Array,
    y: Array,
    C: float = 1.0,
    *,
    fit_intercept: bool = True,
    sample_weight: Array | None = None,
    tol: float = 1e-8,
    max_iter: int = 100_000,
) -> tuple[Array, float]:
    """Return (w, b) for P(y | x) = 1 / (1 + exp(-y (w'x + b))), where y is +1 or -1."""
    costs = C * row_weights(sample_weight, len(y))
    targets = (y[:, None] > 0).astype(np.float64)
    w, b = _ascend(X, targets, costs, expit, 1 / 4, fit_intercept, tol, max_iter)
    return w[0], float(b[0])


def softmax_regression(
    X: Array,
    y: Indices,
    C: float = 1.0,
    *,
    fit_intercept: bool = True,
    sample_weight: Array | None = None,
    tol: float = 1e-8,
    max_iter: int = 100_000,
) -> tuple[Array, Array]:
    """Return (W, b) for P(. | x) = softmax(W x + b), where y holds class indices."""
    costs = C * row_weights(sample_weight, len(y))
    targets = np.eye(y.max() + 1)[y]
    return _ascend(X, targets, costs, _softmax, 1 / 2, fit_intercept, tol, max_iter)


def _softmax(scores: Array) -> Array:
    return np.exp(log_softmax(scores))


def _ascend(
    X: Array,
    targets: Array,
    costs: Array,
    probabilities: Callable[[Array], Array],
    greatest_curvature: float,
    fit_intercept: bool,
    tol: float,
    max_iter: int,
) -> tuple[Array, Array]:
    """Climb with Nesterov's momentum until no entry of the gradient exceeds tol."""
    # The intercept is the coefficient of a last, constant column, which is zero if there is none.
    design = np.column_stack([X, np.full(len(X), float(fit_intercept))])
    penalised = np.append(np.ones(X.shape[1]), 0.0)
    spread = np.linalg.norm(np.sqrt(costs)[:, None] * design, ord=2) ** 2
    step = 1 / (greatest_curvature * spread + 1)

    coef = velocity = np.zeros((targets.shape[1], design.shape[1]))
    run_length = 0
    for _ in range(max_iter):
        ahead = coef + run_length / (run_length + 3) * velocity
        errors = costs[:, None] * (targets - probabilities(design @ ahead.T))
        gradient = errors.T @ design - penalised * ahead
        if np.abs(gradient).max() <= tol:
            return ahead[:, :-1], ahead[:, -1]
        velocity = ahead + step * gradient - coef
        coef = coef + velocity
        # Drop the momentum as soon as it carries us downhill.
        run_length = run_length + 1 if np.vdot(gradient, velocity) > 0 else 0
    raise RuntimeError(f"gradient ascent did not converge in {max_iter} steps")
