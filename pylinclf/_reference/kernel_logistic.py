"""Kernel logistic regression, with scores K @ dual_coef + b.

    minimise  C sum_i weight_i (-log P(y_i | x_i)) + trace(dual_coef' K dual_coef) / 2

This is the linear model on any features F with F F' = K. At its optimum, dual_coef is
C * weight * (target - probability).
"""

import numpy as np

from .arrays import Array, Indices, row_weights
from .gradient_ascent import logistic_regression, softmax_regression
from .losses import expit, log_softmax


def kernel_logistic_regression(
    K: Array,
    y: Array,
    C: float = 1.0,
    *,
    fit_intercept: bool = True,
    sample_weight: Array | None = None,
    tol: float = 1e-8,
) -> tuple[Array, float]:
    """Return (dual_coef, b), where y is +1 or -1."""
    F = _square_root(K)
    w, b = logistic_regression(
        F, y, C, fit_intercept=fit_intercept, sample_weight=sample_weight, tol=tol
    )
    errors = y * expit(-y * (F @ w + b))
    return C * row_weights(sample_weight, len(y)) * errors, b


def kernel_softmax_regression(
    K: Array,
    y: Indices,
    C: float = 1.0,
    *,
    fit_intercept: bool = True,
    sample_weight: Array | None = None,
    tol: float = 1e-8,
) -> tuple[Array, Array]:
    """Return (dual_coef, b) with a column for each class, where y holds class indices."""
    F = _square_root(K)
    W, b = softmax_regression(
        F, y, C, fit_intercept=fit_intercept, sample_weight=sample_weight, tol=tol
    )
    errors = np.eye(len(W))[y] - np.exp(log_softmax(F @ W.T + b))
    return C * row_weights(sample_weight, len(y))[:, None] * errors, b


def _square_root(K: Array) -> Array:
    eigenvalues, eigenvectors = np.linalg.eigh(K)
    features: Array = eigenvectors * np.sqrt(np.maximum(eigenvalues, 0))
    return features
