"""The model with no coefficients, which an L1 penalty gives for every C up to some value."""

from dataclasses import replace
from typing import Any

import numpy as np

from .. import _core
from .._api.parameters import COMMON_RULES, one_of
from .._data.centring import NO_CENTRE, find_centre
from .._data.features import FeaturePenalties
from .._data.label_sets import LabelSets, encode_labels
from .._data.points import Array, Points, as_table
from .._data.targets import Targets
from .._data.values import RealTargets
from .._runtime.memory import batches
from .._runtime.run import execution
from .._solvers.linear import LinearProblem, solve_in_core

_LOSSES = {"log": _core.Loss.LOGISTIC, "squared_hinge": _core.Loss.SQUARED_HINGE}
# A sum this far under the size of its terms is rounding error.
_NEGLIGIBLE = 1e-13
_NULL_TOL = 1e-14  # slopes are accurate to about its square root


def _sides(targets: Targets | LabelSets) -> tuple[Array, Array]:
    """Each output's total weight, and its class weights, on the rows where y is -1 and +1."""
    if isinstance(targets, LabelSets):
        return targets.totals[targets.live], targets.factors[targets.live]
    totals = np.bincount(targets.labels, targets.weights, len(targets.classes))[targets.live]
    sides = np.column_stack([totals.sum() - totals, totals])[-targets.outputs :]
    return sides, np.ones_like(sides)


def _slope_of_classes(
    points: Points,
    targets: Targets | LabelSets,
    loss: _core.Loss,
    has_intercept: bool,
    work: _core.Execution,
) -> float:
    """The largest derivative of the summed loss by a coefficient, at the null model."""
    totals, factors = _sides(targets)
    is_softmax = loss == _core.Loss.LOGISTIC and isinstance(targets, Targets)
    shares = np.full(len(totals), 1 / len(targets.live) if is_softmax else 0.5)
    if has_intercept:
        shares = totals[:, 1] / totals.sum(axis=1)
    # The log loss's slope is share - [y = +1]. The squared hinge's is four times that.
    pulls = factors * np.column_stack([shares, 1 - shares])
    centre = find_centre(points, targets.weights) if has_intercept else NO_CENTRE
    design, positives = _core.Design(points.matrix, centre), targets.positives()
    total, largest = design.weighted_sums(targets.weights[:, None], work)[:, :-1], 0.0
    for part in batches(len(totals), points.features):
        own = positives[:, part]
        sums = design.group_sums(targets.weights, own.indptr, own.indices, work)[:, :-1]
        down, up = pulls[part, :1] * (total - sums), pulls[part, 1:] * sums
        slopes = np.abs(down - up)
        largest = max(largest, slopes.max(where=slopes > _NEGLIGIBLE * np.abs(up), initial=0))
    return float(largest * (1 if loss == _core.Loss.LOGISTIC else 4))


def null_slope(problem: LinearProblem, work: _core.Execution) -> float:
    """The least ``l1`` at which no penalised coefficient moves, with the free ones fitted."""
    points, targets = problem.rows, problem.targets
    if problem.features is None and not isinstance(targets, RealTargets):
        loss, has_intercept = problem.objective.loss, problem.has_intercept
        return problem.C * _slope_of_classes(points, targets, loss, has_intercept, work)
    endless = np.full(points.features, np.inf)
    features = problem.features or FeaturePenalties(np.ones(points.features), -endless, endless)
    factors, lower, upper = features
    rest, is_free = features.nearest_zero, factors == 0
    held = np.where(is_free, [factors, lower, upper], [factors, rest, rest])
    kept = np.flatnonzero(is_free | (rest != 0))
    null = replace(problem, tol=_NULL_TOL, max_iter=None, scales=[1], wants_slopes=True)
    null.objective = problem.objective._replace(l1=0, l2=1, method="newton")
    null.rows = Points(points.data[:, kept] if kept.size else np.zeros((len(points), 1)))
    null.features = FeaturePenalties(*held[:, kept]) if kept.size else None
    parts = [null]
    if isinstance(targets, RealTargets):
        parts = [replace(null, targets=targets.only(k)) for k in targets.live]
    elif len(targets.live) < 1 + isinstance(targets, Targets):
        return 0
    slopes = np.hstack([np.asarray(each.slopes) for each in solve_in_core(parts, work)])
    is_joint = problem.loss is _core.Loss.SOFTMAX
    slopes = slopes.reshape(len(points), -1) if is_joint else slopes.reshape(-1, len(points)).T
    centre = find_centre(points, targets.weights) if problem.has_intercept else NO_CENTRE
    sums = _core.Design(points.matrix, centre).weighted_sums(slopes, work)[:, :-1]
    pulls = np.maximum(-sums * (rest < upper), sums * (rest > lower)).max(axis=0)
    return float(np.max(pulls[~is_free] / factors[~is_free], initial=0))


def l1_min_c(
    X: Any,
    y: Any,
    *,
    loss: str = "squared_hinge",
    fit_intercept: bool = True,
    intercept_scaling: float = 1.0,
    sample_weight: Any = None,
    class_weight: Any = None,
) -> float:
    """Return the largest C at which an L1-penalised classifier has only zero coefficients.

    Any greater C selects a feature. The intercept is not penalised, so with one the value differs
    from that of scikit-learn's function.

    Parameters
    ----------
    {X, y/multilabel}
    loss : {"squared_hinge", "log"}, default="squared_hinge"
        "squared_hinge" is for ``LinearSVC(penalty="l1")``, and "log" for
        ``LogisticRegression(l1_ratio=1)``. For an elastic net, multiply the result by ``l1_ratio``.
    {fit_intercept, intercept_scaling/unused, sample_weight, class_weight}

    Returns
    -------
    float

    Examples
    --------
    >>> from pylinclf import LogisticRegression, l1_min_c
    >>> X, y = [[0], [1], [3], [4]], [0, 0, 1, 1]
    >>> C = l1_min_c(X, y, loss="log")
    >>> [bool(LogisticRegression(C=k * C, l1_ratio=1).fit(X, y).coef_.any()) for k in (1, 1.01)]
    [False, True]
    """
    one_of(*_LOSSES).check("loss", loss, "l1_min_c")
    for name, value in {"fit_intercept": fit_intercept, "class_weight": class_weight}.items():
        COMMON_RULES[name].check(name, value, "l1_min_c")
    points = as_table(X, execution())
    targets = encode_labels(y, sample_weight, class_weight, len(points))
    slope = _slope_of_classes(points, targets, _LOSSES[loss], bool(fit_intercept), execution())
    if slope == 0:
        raise ValueError("No feature is correlated with y, so every C gives zero coefficients.")
    return 1 / slope
