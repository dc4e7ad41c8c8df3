"""The perceptron, in its primal and dual forms.

Both look for a function with y_i f(x_i) > 0 on every row. They visit the rows in order, correct
each mistake (y * score <= 0), and stop after a pass with no mistake or after max_iter passes.
With average=True the answer is the mean of the model after every visit, that last pass included.
"""

import numpy as np

from .arrays import Array


def perceptron(
    X: Array,
    y: Array,
    *,
    learning_rate: float = 1.0,
    fit_intercept: bool = True,
    average: bool = False,
    max_iter: int = 1000,
) -> tuple[Array, float, int]:
    """Return (w, b, passes). A mistake adds learning_rate * y * (x, 1) to (w, b)."""
    w, b = np.zeros(X.shape[1]), 0.0
    w_total, b_total = np.zeros(X.shape[1]), 0.0
    passes, separated = 0, False
    while passes < max_iter and not separated:
        passes, separated = passes + 1, True
        for x, label in zip(X, y, strict=True):
            if label * (x @ w + b) <= 0:
                w += learning_rate * label * x
                b += learning_rate * label * fit_intercept
                separated = False
            if average:
                w_total += w
                b_total += b
    if average:
        w, b = w_total / (passes * len(y)), b_total / (passes * len(y))
    return w, float(b), passes


def dual_perceptron(
    K: Array,
    y: Array,
    *,
    fit_intercept: bool = True,
    average: bool = False,
    max_iter: int = 1000,
) -> tuple[Array, float, int]:
    """Return (alpha, b, passes), where alpha counts mistakes and f(X) = K @ (y * alpha) + b."""
    alpha, alpha_total = np.zeros(len(y)), np.zeros(len(y))
    scores = np.zeros(len(y))
    passes, separated = 0, False
    while passes < max_iter and not separated:
        passes, separated = passes + 1, True
        for i, label in enumerate(y):
            if label * scores[i] <= 0:
                alpha[i] += 1
                scores += label * (K[i] + fit_intercept)
                separated = False
            if average:
                alpha_total += alpha
    if average:
        alpha = alpha_total / (passes * len(y))
    return alpha, float(y @ alpha) if fit_intercept else 0.0, passes
