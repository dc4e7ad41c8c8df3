"""Probabilities from one-vs-one decision values, in two stages.

Platt scaling fits a sigmoid to each pair's held-out decision values. Pairwise coupling, by the
second method of Wu, Lin and Weng, then turns the pairs' probabilities into the classes'.
"""

import numpy as np
from scipy.special import expit

from .. import _core
from .._data.centring import NO_CENTRE
from .._data.points import Array
from .._data.targets import Targets
from .._estimator.report import Outcome
from .._runtime.memory import batches
from .._runtime.run import Run
from .pairs import pair_count, pairs_of_classes
from .svm import Solution, SvmTraining

FOLDS = 5
_MOST_NEWTON_STEPS = 100
# Coupling needs each pair's probability strictly between 0 and 1. The limit is LIBSVM's.
_LEAST_PAIR_PROBABILITY = 1e-7


def held_out_decisions(
    training: SvmTraining,
    targets: Targets,
    C: float,
    solution: Solution,
    random: np.random.RandomState,
    run: Run,
) -> tuple[Array, list[Outcome]]:
    """Each row's decisions against the other classes, from models that were fitted without it."""
    gram, labels, classes = training.gram, training.labels, training.classes
    order = random.permutation(np.flatnonzero(targets.weights))
    order = order[np.argsort(labels[order], kind="stable")]
    own_pairs = pairs_of_classes(classes)
    decisions = np.zeros_like(solution.coef)
    outcomes: list[Outcome] = []
    for fold in range(FOLDS):
        # A class's only row cannot be held out, so it is judged by a model that has seen it.
        rows, weights = np.sort(order[fold::FOLDS]), targets.weights.copy()
        weights[rows[np.bincount(labels[order])[labels[rows]] > 1]] = 0
        (model,) = training.solve(weights, [C], solution.coef, run, 1 / (FOLDS + 1))
        outcomes += model.outcomes
        support = np.flatnonzero(model.coef.any(axis=1) & (weights > 0))
        support = support[np.argsort(labels[support], kind="stable")]
        sizes = np.bincount(labels[support], minlength=classes)
        for batch in map(rows.__getitem__, batches(len(rows), pair_count(classes))):
            if model.linear_coef is None:
                of_all_pairs = _core.BoundMachine(
                    expression=gram.expression,
                    support=support,
                    class_sizes=sizes,
                    coef=model.coef[support],
                    intercepts=model.intercepts,
                    execution=run.untimed,
                ).decisions(batch)
            else:
                design = _core.Design(gram.centred.take(batch).matrix, NO_CENTRE)
                of_all_pairs = design.scores(model.linear_coef, model.intercepts, run.untimed)
            decisions[batch] = np.take_along_axis(of_all_pairs, own_pairs[labels[batch]], axis=1)
    return decisions, outcomes


def fit_sigmoids(decisions: Array, labels: Array, weights: Array) -> tuple[Array, Array]:
    """A and B of each pair, with P(first class) = 1 / (1 + exp(A decision + B)).

    Minimises the cross-entropy to Platt's smoothed targets, for all pairs at once, by Newton's
    method with a backtracking line search.
    """
    classes = decisions.shape[1] + 1
    pair = pairs_of_classes(classes)[labels].ravel()
    is_first = (np.arange(classes - 1) >= labels[:, None]).ravel()
    # Platt's smoothing treats weights as counts, so scale them up to a mean of at least 1.
    weight = np.repeat(weights / min(weights[weights > 0].mean(), 1), classes - 1)

    def total(terms: Array | float) -> Array:
        return np.bincount(pair, weight * terms, pair_count(classes))

    firsts, seconds = total(is_first), total(~is_first)
    target = np.where(is_first, ((firsts + 1) / (firsts + 2))[pair], (1 / (seconds + 2))[pair])
    unit = np.sqrt(total(decisions.ravel() ** 2) / (firsts + seconds + 1e-300)) + 1e-12
    f = decisions.ravel() / unit[pair]

    def loss(A: Array, B: Array) -> Array:
        z = A[pair] * f + B[pair]
        return total(np.logaddexp(0, z) - (1 - target) * z)

    A, B = np.zeros(len(unit)), np.log((seconds + 1) / (firsts + 1))
    ridge = 1e-10 * (firsts + seconds) + 1e-100
    for _ in range(_MOST_NEWTON_STEPS):
        p = expit(-(A[pair] * f + B[pair]))
        slope_a, slope_b = total((target - p) * f), total(target - p)
        aa, ab, bb = (total(p * (1 - p) * factor) for factor in (f * f, f, 1))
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
    wins = expit(log_odds).clip(_LEAST_PAIR_PROBABILITY, 1 - _LEAST_PAIR_PROBABILITY)
    r = np.zeros((len(log_odds), classes, classes))
    r[:, first, second], r[:, second, first] = wins, 1 - wins
    # Adding 1 to every entry of Q changes the objective by a constant where sum(p) = 1, and makes Q
    # invertible.
    Q = 1 - r * r.transpose(0, 2, 1)
    Q[:, range(classes), range(classes)] += np.square(r).sum(axis=1)
    p = np.linalg.solve(Q, np.ones((len(Q), classes, 1)))[:, :, 0].clip(np.finfo(float).eps)
    return np.asarray(p / p.sum(axis=1, keepdims=True))
