"""Probabilities from one-vs-one decision values, in two stages.

Platt scaling fits a sigmoid to each pair's held-out decision values. Pairwise coupling, by the
second method of Wu, Lin and Weng, then turns the pairs' probabilities into the classes'.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from .. import _core
from .._data.centring import NO_CENTRE
from .._data.points import Array
from .._data.targets import Targets
from .._model.pairs import pair_count, pairs_of_classes
from .._model.report import worst_reason
from .._model.svm import LEAST_PAIR_PROBABILITY
from .._runtime.memory import batches
from .._runtime.run import OutOfTimeError, Run
from .machines import NoMarginError
from .svm import Solution, SvmTraining

FOLDS = 5
# A class needs so many rows for its pairs to have sigmoids of their own.
_FEWEST_ROWS = 10
# The A of pairs whose decisions give no evidence. A row on the margin then has odds of e to 1.
_DEFAULT_SLOPE = -1.0
_BYTES_PER_DECISION = 96  # while the sigmoids are fitted
_MOST_NEWTON_STEPS = 100


@dataclass(frozen=True)
class HeldOut:
    """Each row's decisions against the other classes, from models that were fitted without it."""

    decisions: Array
    is_judged: Array  # whether a row has them
    stop_reason: str


def require_memory(training: SvmTraining) -> None:
    """A fold's solution is held beside the whole fit's."""
    training.require_memory(2, _BYTES_PER_DECISION * len(training.labels) * training.classes)


def held_out(
    training: SvmTraining,
    targets: Targets,
    C: float,
    solution: Solution,
    random: np.random.RandomState,
    run: Run,
) -> HeldOut:
    """A fold that has no margin, or that max_time cuts short, judges no rows."""
    labels = training.labels
    order = random.permutation(np.flatnonzero(targets.weights))
    order = order[np.argsort(labels[order], kind="stable")]
    # All classes deal their rows from the first fold on. If one lost a row where another did not,
    # the fold's intercept would lean against just the rows that it judges.
    folds = (np.arange(len(order)) - np.searchsorted(labels[order], labels[order])) % FOLDS
    has_others = np.bincount(labels[order], minlength=training.classes)[labels] > 1
    decisions, is_judged = np.zeros_like(solution.coef), np.zeros(len(labels), bool)
    reasons = {"converged"}
    for fold in range(folds.max() + 1):
        # A class's only row cannot be held out, so it is judged by a model that has seen it.
        rows, weights = np.sort(order[folds == fold]), targets.weights.copy()
        weights[rows[has_others[rows]]] = 0
        try:
            run.check()
            (model,) = training.solve(weights, [C], solution.coef, run, 1 / (FOLDS + 1))
            if model.is_cut:
                raise OutOfTimeError
            decisions[rows] = _own_decisions(training, model, rows, run.abandonable)
        except NoMarginError:
            continue
        except OutOfTimeError:
            return HeldOut(decisions, is_judged, "max_time")
        is_judged[rows] = True
        reasons.update(outcome.stop_reason for outcome in model.outcomes)
        del model
    return HeldOut(decisions, is_judged, worst_reason(reasons))


def _own_decisions(
    training: SvmTraining, model: Solution, rows: Array, work: _core.Execution
) -> Array:
    """These training rows' decisions in the pairs of their own class."""
    gram, labels, classes = training.gram, training.labels, training.classes
    support = np.flatnonzero(model.coef.any(axis=1))
    support = support[np.argsort(labels[support], kind="stable")]
    sizes, own_pairs = np.bincount(labels[support], minlength=classes), pairs_of_classes(classes)
    coef, parts = model.coef[support], []
    for batch in map(rows.__getitem__, batches(len(rows), pair_count(classes))):
        if model.linear_coef is None:
            of_all_pairs = _core.BoundMachine(
                expression=gram.expression,
                support=support,
                class_sizes=sizes,
                coef=coef,
                intercepts=model.intercepts,
                execution=work,
            ).decisions(batch)
        else:
            design = _core.Design(gram.centred.take(batch).matrix, NO_CENTRE)
            of_all_pairs = design.scores(model.linear_coef, model.intercepts, work)
        parts.append(np.take_along_axis(of_all_pairs, own_pairs[labels[batch]], axis=1))
    return np.concatenate(parts)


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
