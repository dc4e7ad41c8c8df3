"""Probabilities from one-vs-one decision values, in two stages.

Platt scaling (Platt, 1999) fits a sigmoid to each pair's held-out decision values. Pairwise
coupling (Wu, Lin and Weng, 2004) then turns the pairs' probabilities into the classes'.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.special import expit
from sklearn.utils import check_random_state

from .._data.points import Array
from .._data.targets import Targets
from .._model.pairs import pair_count, pairs_of_classes
from .._model.svm import LEAST_PAIR_PROBABILITY

FOLDS = 5
# A class needs so many rows for its pairs to have sigmoids of their own.
_FEWEST_ROWS = 10
# The A of pairs whose decisions give no evidence. A row on the margin then has odds of e to 1.
_DEFAULT_SLOPE = -1.0
BYTES_PER_DECISION = 96  # while the sigmoids are fitted
_MOST_NEWTON_STEPS = 100


def folds(
    targets: Targets, groups: Array | None, random_state: Any
) -> Iterator[tuple[Array, Array]]:
    """The rows that each fold judges, and the weights that it is fitted with."""
    labels = targets.labels
    order = check_random_state(random_state).permutation(np.flatnonzero(targets.weights))
    order = order[np.argsort(labels[order], kind="stable")]
    if groups is None:
        # All classes deal their rows from the first fold on. If one lost a row where another did
        # not, the fold's intercept would lean against just the rows that it judges.
        turns = np.arange(len(order)) - np.searchsorted(labels[order], labels[order])
    else:
        _, firsts, own = np.unique(groups[order], return_index=True, return_inverse=True)
        turns = firsts.argsort().argsort()[own]
    for fold in range(min(turns.max() + 1, FOLDS)):
        rows, weights = np.sort(order[turns % FOLDS == fold]), targets.weights.copy()
        weights[rows] = 0
        is_last = (np.bincount(labels, weights) == 0)[labels[rows]]
        if groups is None:
            # A class's only row cannot be held out, so it is judged by a model that has seen it.
            weights[rows[is_last]] = targets.weights[rows[is_last]]
        elif is_last.any():
            continue
        yield rows, weights


def fit_sigmoids(decisions: Array, labels: Array, weights: Array) -> tuple[Array, Array]:
    """A and B of each pair, with P(first class) = 1 / (1 + exp(A decision + B)).

    Each minimises the cross-entropy to Platt's smoothed targets. A few rows cannot tell a pair's A
    from its B, or even its sign. So the pairs of a small class have B = 0, and share one A.
    """
    classes, pairs = decisions.shape[1] + 1, pair_count(decisions.shape[1] + 1)
    A, B = np.full(pairs, _DEFAULT_SLOPE), np.zeros(pairs)
    if not (is_used := weights > 0).any():
        return A, B
    # Platt's smoothing treats weights as counts, so scale them up to a mean of at least 1.
    labels, weights = labels[is_used], weights[is_used] / min(weights[is_used].mean(), 1)
    f, weight = decisions[is_used].ravel(), np.repeat(weights, classes - 1)
    pair = pairs_of_classes(classes)[labels].ravel()
    is_first = (np.arange(classes - 1) >= labels[:, None]).ravel()
    totals = np.bincount(labels, weights, classes)
    target = np.repeat(1 / (totals[labels] + 2), classes - 1)
    target = np.where(is_first, 1 - target, target)

    sides = np.array(np.triu_indices(classes, 1))
    fewest = np.bincount(labels, minlength=classes)[sides].min(axis=0)
    weight *= fewest[pair] > 0  # a class with no rows loses, whatever the decision
    sigmoid = np.where(fewest < _FEWEST_ROWS, pairs, np.arange(pairs))
    priors = np.append(np.log((totals[sides[1]] + 1) / (totals[sides[0]] + 1)), 0)
    A, B = _fit_by_newton(f, target, weight, sigmoid[pair], priors)
    # Decisions that seem to point the wrong way are noise.
    A[-1] = A[-1] if A[-1] < 0 else _DEFAULT_SLOPE
    return np.minimum(A, 0)[sigmoid], np.where(A < 0, B, priors)[sigmoid]


def _fit_by_newton(
    f: Array, target: Array, weight: Array, sigmoid: Array, B: Array
) -> tuple[Array, Array]:
    """Fit all sigmoids at once, with a backtracking line search. The last one's B is fixed."""

    def total(terms: Array | float) -> Array:
        return np.bincount(sigmoid, weight * terms, len(B))

    def loss(A: Array, B: Array) -> Array:
        z = A[sigmoid] * f + B[sigmoid]
        return total(np.logaddexp(0, z) - (1 - target) * z)

    unit = np.sqrt(total(f**2) / (total(1) + 1e-300)) + 1e-12
    f = f / unit[sigmoid]
    A, ridge = np.zeros(len(B)), 1e-10 * total(1) + 1e-100
    for _ in range(_MOST_NEWTON_STEPS):
        p = expit(-(A[sigmoid] * f + B[sigmoid]))
        slope_a, slope_b = total((target - p) * f), total(target - p)
        aa, ab, bb = (total(p * (1 - p) * factor) for factor in (f * f, f, 1))
        slope_b[-1] = ab[-1] = 0
        determinant = (aa + ridge) * (bb + ridge) - ab**2
        step_a = (ab * slope_b - (bb + ridge) * slope_a) / determinant
        step_b = (ab * slope_a - (aa + ridge) * slope_b) / determinant
        gain, value = -(slope_a * step_a + slope_b * step_b), loss(A, B)
        length = (gain > 1e-12 * value).astype(float)
        while (too_far := loss(A + length * step_a, B + length * step_b) > value).any():
            length[too_far] /= 2
        if not length.any():
            break
        A, B = A + length * step_a, B + length * step_b
    return A / unit, B


def couple(log_odds: Array, classes: int) -> Array:
    """Class probabilities from each pair's log-odds (Wu, Lin and Weng, 2004):

    minimise  sum over i != j of (r_ji p_i - r_ij p_j)^2,  subject to  sum(p) = 1.
    """
    first, second = np.triu_indices(classes, 1)
    wins = expit(log_odds).clip(LEAST_PAIR_PROBABILITY, 1 - LEAST_PAIR_PROBABILITY)
    r = np.zeros((len(log_odds), classes, classes))
    r[:, first, second], r[:, second, first] = wins, 1 - wins
    # Adding 1 to every entry of Q changes the objective by a constant where sum(p) = 1, and makes Q
    # invertible.
    Q = 1 - r * r.transpose(0, 2, 1)
    Q[:, range(classes), range(classes)] += np.square(r).sum(axis=1)
    p = np.linalg.solve(Q, np.ones((len(Q), classes, 1)))[:, :, 0].clip(np.finfo(float).eps)
    return np.asarray(p / p.sum(axis=1, keepdims=True))
