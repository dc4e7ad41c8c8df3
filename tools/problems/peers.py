"""Independent solvers, with capped work.

None is trusted: the checks take only the objective of a peer's answer, which they evaluate
themselves. A peer that stops early weakens a check, and cannot refute a true claim.
"""

import contextlib

import numpy as np
from sklearn import svm

LIBSVM_STEPS = 20_000
INTERIOR_STEPS = 40
STEP_LENGTHS = 4.0 ** -np.arange(8)


def libsvm(K, signs, costs):
    """A feasible beta of the SVM's dual."""
    peer = svm.SVC(kernel="precomputed", tol=1e-8, max_iter=LIBSVM_STEPS)
    beta = np.zeros(len(signs))
    with contextlib.suppress(ValueError):  # its float32 kernel values can overflow
        peer.fit(K, signs, costs)
        beta[peer.support_] = peer.dual_coef_[0]
    alpha = np.clip(signs * beta, 0, costs)
    totals = np.array([alpha[signs < 0].sum(), alpha[signs > 0].sum()])
    return signs * alpha * (totals.min() / np.maximum(totals, 1e-300))[(signs > 0).astype(int)]


def solve_scaled(matrix, side):
    """A solution of a semi-definite system whose unknowns are in any units."""
    scales = 1 / np.sqrt(np.where(matrix.diagonal() > 0, matrix.diagonal(), 1))
    matrix = matrix * np.outer(scales, scales) + 1e-13 * np.eye(len(side))
    return scales * np.linalg.solve(matrix, scales * side)


def interior_point(design, signs, costs, is_penalised, margins=1):
    """The weights of the linear hinge problem, by a primal-dual path-following method.

    The constraints are A w + slack - surplus = margins, with multipliers alpha on surplus >= 0 and
    costs - alpha (`rest`) on slack >= 0.
    """
    A, w = signs[:, None] * design, np.zeros(design.shape[1])
    positives = np.array([costs / 2, costs / 2, np.ones(len(A)), np.full(len(A), 2.0)])
    centring = 0.3
    for _ in range(INTERIOR_STEPS):
        alpha, rest, surplus, slack = positives
        gap = alpha @ surplus + rest @ slack
        if not gap > 1e-13 * (costs @ slack + is_penalised @ w**2):
            break
        target = centring * gap / (2 * len(A))
        stiffness = 1 / (surplus / alpha + slack / rest)
        residual = margins - A @ w + target / alpha - target / rest
        hessian = np.diag(is_penalised) + A.T @ (stiffness[:, None] * A)
        step = solve_scaled(hessian, A.T @ (alpha + stiffness * residual) - is_penalised * w)
        rise = stiffness * (residual - A @ step)
        to_surplus = (target - surplus * rise) / alpha - surplus
        moves = np.array([rise, -rise, to_surplus, (target + slack * rise) / rest - slack])
        length = 1 / max(1, (-moves / positives).max() / 0.995)
        w, positives = w + length * step, positives + length * moves
        centring = np.clip((1 - length) ** 2, 0.02, 0.5)
    return w


def descend(objective, propose, point, steps=3):
    """Damped Newton steps. `propose(point)` gives a function from a step length to a point."""
    value = objective(point)
    for _ in range(steps):
        at_length = propose(point)
        trials = ((objective(trial), trial) for trial in map(at_length, STEP_LENGTHS))
        previous = value
        value, point = next((pair for pair in trials if pair[0] < value), (value, point))
        if value >= previous * (1 - 1e-13):
            break
    return point
