"""The claims of a model that minimises a convex primal, against a solver that tries to beat it.

These models publish no dual point. But the optimum is at most any point's objective, so a peer
that gains more than duality_gap refutes it.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from . import peers
from .hinge import best_intercepts
from .verdict import EPSILON


@dataclass
class Loss:
    """sum of costs * loss. `targets` is (rows, outputs): signs, or a regression's values."""

    name: str
    targets: np.ndarray
    costs: np.ndarray
    epsilon: float = 0

    def terms(self, scores):
        """Each row's loss, slopes (outputs) and Hessian (outputs, outputs), before its cost."""
        if self.name == "softmax":
            is_own = self.targets > 0
            others = np.where(is_own, -np.inf, scores - scores[is_own][:, None])
            values = np.logaddexp(0, np.logaddexp.reduce(others, axis=1))
            slopes = np.exp(others - values[:, None])
            shares = np.where(is_own, np.exp(-values)[:, None], slopes)
            hessians = shares[:, :, None] * (np.eye(scores.shape[1]) - shares[:, None, :])
            return values, slopes - is_own * slopes.sum(axis=1, keepdims=True), hessians
        signs = self.targets
        slack, wrong = (1 - signs * scores).clip(0), special.expit(-signs * scores)
        side, excess = np.sign(scores - signs), (np.abs(scores - signs) - self.epsilon).clip(0)
        values, slopes, curvatures = {
            "epsilon_insensitive": lambda: (excess, side * (excess > 0), 0 * excess),
            "squared_epsilon_insensitive": lambda: (
                excess**2,
                2 * side * excess,
                2.0 * (excess > 0),
            ),
            "logistic": lambda: (
                np.logaddexp(0, -signs * scores),
                -signs * wrong,
                wrong - wrong**2,
            ),
            "hinge": lambda: (slack, -signs * (slack > 0), 0 * slack),
            "squared_hinge": lambda: (slack**2, -2 * signs * slack, 2.0 * (slack > 0)),
            "squared": lambda: ((scores - signs) ** 2, 2 * (scores - signs), 0 * slack + 2),
        }[self.name]()
        return values[:, 0], slopes, curvatures[:, :, None]

    def value(self, scores):
        return self.costs @ self.terms(scores)[0]

    def error(self, scores, errors):
        """The most that scores within `errors` change it. It is convex, so the rise is the most."""
        errors = errors + 2 * EPSILON * (1 + np.abs(scores))
        is_regression = self.name == "squared" or "epsilon" in self.name
        worse = np.sign(scores - self.targets) if is_regression else -self.targets
        highest = self.value(scores + np.where(worse < 0, -errors, errors))
        return highest - self.value(scores) + (len(scores) + 4) * EPSILON * highest

    def derivatives(self, scores):
        _, slopes, hessians = self.terms(scores)
        return self.costs[:, None] * slopes, self.costs[:, None, None] * hessians


class LinearProblem:
    """A point is (features + 1, outputs): the weights, and then the intercepts."""

    def __init__(self, X, loss, has_intercept, l1, dual_coef=None, factors=1, bounds=None):
        """``dual_coef`` is given if the solver worked on it, and not on the weights."""
        self.X, self.loss, self.has_intercept, self.l1, self.l2 = X, loss, has_intercept, l1, 1 - l1
        ones = np.ones(X.shape[1])
        self.factors = np.r_[factors * ones, 0]
        self.least_curvature = self.l2 * self.factors[:-1].min()
        lower, upper = bounds or (-np.inf, np.inf)
        self.lower, self.upper = (
            np.c_[np.r_[lower * ones, -np.inf]],
            np.c_[np.r_[upper * ones, np.inf]],
        )
        self.training = slice(len(loss.costs))
        self.centre = np.median(X, axis=0) * has_intercept
        self.design = np.column_stack([X - self.centre, np.full(len(X), has_intercept)])
        self.design = self.design[self.training]
        self.reach = np.abs(X) + has_intercept * np.abs(X).max(axis=0)  # from any centre
        self.dual_coef = dual_coef

    def scores(self, point):
        """Of all rows, and their errors."""
        w, b = point[:-1], point[-1]
        return self.X @ w + b, (len(w) + 4) * EPSILON * (self.reach @ np.abs(w) + np.abs(b))

    def penalty(self, point):
        return self.factors @ (self.l1 * np.abs(point) + self.l2 * np.square(point) / 2).sum(axis=1)

    def value(self, point):
        if np.any((point < self.lower) | (point > self.upper)):
            return np.inf
        return self.loss.value(self.X[self.training] @ point[:-1] + point[-1]) + self.penalty(point)

    def error(self, point):
        scores, errors = (part[self.training] for part in self.scores(point))
        if self.dual_coef is not None:
            reach = self.reach[self.training]
            errors = errors + sum(reach.shape) * EPSILON * reach @ (
                reach.T @ np.abs(self.dual_coef)
            )
        return self.loss.error(scores, errors) + point.size * EPSILON * self.penalty(point)

    def distance(self, point, other):
        return np.linalg.norm((point - other)[:-1])

    def uncentred(self, point):
        return np.vstack([point[:-1], point[-1] - self.centre @ point[:-1]])

    def improve(self, point):
        if self.loss.name not in ("hinge", "epsilon_insensitive"):
            return peers.descend(self.value, self.newton_line, point)
        kept = np.flatnonzero(self.loss.costs)
        signs, margins = self.loss.targets[kept, 0], 1
        if self.loss.name != "hinge":  # a tube is a hinge on each side
            kept, signs = np.tile(kept, 2), np.repeat([1.0, -1.0], len(kept))
            margins = signs * self.loss.targets[kept, 0] - self.loss.epsilon
        costs = self.loss.costs[kept]
        w = peers.interior_point(self.design[kept], signs, costs, self.factors, margins)
        return self.uncentred(w[:, None])

    def newton_line(self, point):
        """The step stays within the bounds, and for L1 in the orthant of steepest descent."""
        slopes, hessians = self.loss.derivatives(self.scores(point)[0][self.training])
        is_weight = np.broadcast_to(self.factors[:, None], point.shape)
        gradient, l1 = self.design.T @ slopes + self.l2 * is_weight * point, self.l1 * is_weight
        orthant = np.where(point != 0, np.sign(point), -np.sign(gradient))
        is_held = point == np.where(gradient + l1 * orthant > 0, self.lower, self.upper)
        moves = (((point != 0) | (np.abs(gradient) >= l1)) & ~is_held).ravel()
        bent = self.design[:, None, :, None] * hessians[:, :, None, :]
        hessian = (self.design.T @ bent.reshape(len(bent), -1)).reshape(point.size, point.size)
        hessian += np.diag(self.l2 * is_weight.ravel())
        step = np.zeros(point.size)
        pull = -(gradient + l1 * orthant).ravel()
        step[moves] = peers.solve_scaled(hessian[np.ix_(moves, moves)], pull[moves])

        def at_length(length):
            change = length * step.reshape(point.shape)
            crosses = l1 * orthant * (point + change) < 0
            change = np.where(crosses, -point, change).clip(self.lower - point, self.upper - point)
            return (point + self.uncentred(change)).clip(self.lower, self.upper)

        return at_length


class KernelProblem:
    """A point is (rows + 1, outputs): the coefficients, and then the intercepts."""

    least_curvature = 1

    def __init__(self, gram, loss, has_intercept):
        self.gram, self.loss, self.has_intercept = gram, loss, has_intercept
        self.training = slice(len(loss.costs))
        self.K = gram.values[self.training, self.training]

    def scores(self, point):
        sums, errors = self.gram.product(self.training, point[:-1])
        return sums + point[-1], errors + 2 * EPSILON * np.abs(point[-1])

    def value(self, point):
        sums = self.K @ point[:-1]
        return self.loss.value(sums + point[-1]) + np.vdot(point[:-1], sums) / 2

    def error(self, point):
        scores, errors = (part[self.training] for part in self.scores(point))
        return self.loss.error(scores, errors) + np.vdot(np.abs(point[:-1]), errors)

    def distance(self, point, other):
        change = (point - other)[:-1]
        sums, errors = (part[self.training] for part in self.gram.product(self.training, change))
        return np.sqrt(max(np.vdot(change, sums) - np.vdot(np.abs(change), errors), 0))

    def improve(self, point):
        return peers.descend(self.value, self.newton_line, point, steps=2)

    def newton_line(self, point):
        """Linearises coef + slopes = 0 and, with an intercept, sum(coef) = 0."""
        (rows, outputs), coef = point[:-1].shape, point[:-1]
        slopes, hessians = self.loss.derivatives(self.K @ coef + point[-1])
        design = np.column_stack([self.K, np.full(rows, self.has_intercept)])
        system = np.eye(point.size)
        bent = design[:, None, :, None] * hessians[:, :, None, :]
        system[:-outputs] += bent.reshape(coef.size, point.size)
        if self.has_intercept:
            system[-outputs:, :-outputs] = np.tile(np.eye(outputs), rows)
            system[-outputs:, -outputs:] = outputs > 1  # softmax ignores a shared shift
        side = np.vstack([coef + slopes, self.has_intercept * coef.sum(axis=0)])
        try:
            step = np.linalg.solve(system, -side.ravel()).reshape(point.shape)
        except np.linalg.LinAlgError:
            step = 0
        return lambda length: point + length * step


def is_linear(case):
    return case.gram is None or type(case.gram.kernel).__name__ == "Linear"


def coef_by_row(case, model):
    if case.name == "KernelRidge":
        return model.dual_coef_
    coef = np.zeros((len(case.data.y), len(model.dual_coef_)))
    coef[model.support_] = model.dual_coef_.T
    return coef


def fitted_point(case, model):
    """The model in the form of its Problem, with all outputs side by side."""
    features = case.data.X.shape[1]
    if case.gram is None:
        coef = np.atleast_2d(model.coef_).T
    elif is_linear(case):  # a score so far out is a weight alone, and the scaling is exact
        score = getattr(model, "decision_function", model.predict)
        far = 2.0**90
        coef = (score(far * np.eye(features)) - model.intercept_).reshape(features, -1) / far
    else:
        coef = coef_by_row(case, model)
    return np.vstack([coef, np.broadcast_to(model.intercept_, coef.shape[1])])


def subproblems(case, model):
    """Yields each one, and its outputs. Ridge's objective is 2 alpha times theirs."""
    y, classes = case.data.y, case.data.y.max() + 1
    targets = np.where(y[:, None] == (np.arange(classes) if classes > 2 else 1), 1.0, -1.0)
    targets = targets if hasattr(model, "classes_") else case.targets.reshape(len(y), -1)
    factors, bounds = getattr(model, "penalty_factor", None), getattr(model, "bounds", None)
    factors = 1 if factors is None else factors
    if case.name == "LinearRegression":
        name, C, factors = "squared", 1, 0
    elif case.name in ("Lasso", "ElasticNet"):
        name, C = "squared", 0.5 / model.alpha / case.weights.sum()
    elif "Ridge" in case.name:
        name, C = "squared", 0.5 / model.alpha
    elif "Logistic" in case.name:
        name, C = "softmax" if classes > 2 else "logistic", model.C
    else:
        name, C = getattr(model, "loss", "hinge"), getattr(model, "C", 1)
    l1 = getattr(model, "l1_ratio", float(getattr(model, "penalty", None) == "l1"))
    outputs = np.arange(targets.shape[1])
    is_solved_by_rows = "KernelRidge" in case.name and case.data.X.shape[1] > len(y)
    for own in [outputs] if name == "softmax" else outputs[:, None]:
        loss = Loss(name, targets[:, own], C * case.weights, getattr(model, "epsilon", 0))
        if is_linear(case):
            dual_coef = coef_by_row(case, model)[:, own] if is_solved_by_rows else None
            penalty = l1, dual_coef, factors, bounds
            yield LinearProblem(case.rows, loss, bool(model.fit_intercept), *penalty), own
        else:
            yield KernelProblem(case.gram, loss, bool(model.fit_intercept)), own


def check_decisions(case, model, verdict):
    """The outputs are those of the fitted attributes, and the labels follow them."""
    point, outputs = fitted_point(case, model), case.outputs(model)
    scores, errors = next(subproblems(case, model))[0].scores(point)
    verdict.at_most("decisions are not the attributes' model", np.abs(outputs - scores), 0, errors)
    if hasattr(model, "classes_"):
        labels = outputs.argmax(axis=1) if outputs.shape[1] > 1 else outputs[:, 0] > 0
        is_same = np.array_equal(model.predict(case.inputs()), labels)
        verdict.require("predict against decisions", is_same)
    return point, scores, errors


def check_hinge_intercept(problem, point, gap, verdict):
    """The optimal w is within sqrt(2 gap), which bounds how far the interval's ends may move."""
    kept = np.flatnonzero(problem.loss.costs > 0)
    signs, costs = problem.loss.targets[kept, 0], problem.loss.costs[kept]
    scores, errors = (part[kept, 0] for part in problem.scores(point))
    low, high, least_slope = best_intercepts(signs - scores, signs, costs)
    radius = np.linalg.norm(problem.design[kept, :-1], axis=1).max()
    allowed = 2 * np.sqrt(2 * gap) * radius + gap / least_slope
    if high - low > 2 * allowed:
        verdict.notes.add("an interval of intercepts")
    kind = "intercept off the middle of its interval"
    verdict.at_most(kind, abs(low + high) / 2, allowed, errors.max() + 4 * EPSILON)


def check_convex(case, model, verdict):
    report, all_outputs = model.report_, check_decisions(case, model, verdict)[0]
    if report.duality_gap is None:
        verdict.notes.add("no gap claimed")
        return
    scale = {"Lasso": 1, "ElasticNet": 1}.get(case.name, 2 * ("Ridge" in case.name))
    scale = scale * model.alpha if scale else 1
    gap, objective = report.duality_gap / scale, report.objective / scale
    value = error = best = 0
    for problem, own in subproblems(case, model):
        point = all_outputs[:, own]
        own_value, own_error = problem.value(point), problem.error(point)
        peer = problem.improve(point)
        peer_value = np.nan_to_num(problem.value(peer) + problem.error(peer), nan=np.inf)
        value, error = value + own_value, error + own_error
        best += min(peer_value, own_value + own_error)
        if problem.least_curvature > 0 and peer_value < np.inf:
            # By strong convexity, a point within g of the optimum is within sqrt(2 g / l2) of it.
            gaps = gap + 2 * own_error + np.array([0, max(peer_value - own_value, 0)])
            allowed = np.sqrt(2 * gaps / problem.least_curvature).sum()
            verdict.at_most("weights unlike the peer's", problem.distance(point, peer), allowed)
        is_plain_hinge = problem.loss.name == "hinge" and problem.least_curvature >= 1
        if is_plain_hinge and problem.has_intercept and report.converged:
            check_hinge_intercept(problem, point, gap + 2 * own_error, verdict)
    verdict.at_most("a peer gains more than duality_gap", value - best, gap, 2 * error)
    verdict.at_most("objective further than duality_gap from optimum", objective - best, gap, error)
    verdict.at_most("objective is not the model's", abs(objective - value), gap, 2 * error)
    if report.converged and error > model.tol * value:
        verdict.notes.add("rounding allowance exceeds the claim")


def check_perceptron(case, model, verdict):
    _, scores, errors = check_decisions(case, model, verdict)
    if model.report_.converged:
        kept = np.flatnonzero(case.weights)
        for problem, own in subproblems(case, model):
            margins = problem.loss.targets[kept] * scores[kept][:, own]
            verdict.at_most("converged with a mistake", -margins, 0, errors[kept][:, own])
