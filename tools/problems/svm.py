"""The claims of an SVC, against the KKT conditions, weak duality and LIBSVM."""

import itertools

import numpy as np

from . import peers
from .hinge import best_intercepts
from .verdict import EPSILON

MOST_ROWS_FOR_LIBSVM = 800


class PairSolution:
    """A beta of one class pair, in the notation of docs/solvers.md. Each value has its error."""

    def __init__(self, gram, rows, signs, costs, beta):
        self.signs, self.costs, self.alpha = signs, costs, signs * beta
        self.scores, self.score_errors = gram.product(rows[beta != 0], beta[beta != 0])
        self.gradient = signs - self.scores[rows]
        self.errors = self.score_errors[rows] + EPSILON
        self.low, self.high, _ = best_intercepts(self.gradient, signs, costs)
        self.middle = (self.low + self.high) / 2
        # What is left of the equality constraint, times its multiplier, is in the dual's value.
        self.imbalance = abs(beta.sum()) + len(beta) * EPSILON * self.alpha.sum()
        self.dual = beta @ (signs + self.gradient) / 2
        self.dual_error = self.alpha @ self.errors + self.imbalance * (1 + abs(self.middle))

    def violation(self, errors):
        """The KKT violation, with each gradient moved by `errors` in its favour."""
        can_grow, can_shrink = self.alpha < self.costs * (1 - 4 * EPSILON), self.alpha > 0
        rises = np.where(self.signs > 0, can_grow, can_shrink)
        falls = np.where(self.signs > 0, can_shrink, can_grow)
        highest = (self.gradient - errors)[rises].max(initial=-np.inf)
        return max(highest - (self.gradient + errors)[falls].min(initial=np.inf), 0)

    def gap(self, intercept, intercept_error=0):
        """Primal minus dual, as a sum of terms that are not negative, and its error."""
        shortfall, errors = self.signs * (self.gradient - intercept), self.errors + intercept_error
        room = self.costs - self.alpha
        terms = np.maximum(room * shortfall, -self.alpha * shortfall)
        slopes = np.maximum(room * (shortfall > -errors), self.alpha * (shortfall < errors))
        rounding = 4 * EPSILON * self.costs @ shortfall.clip(0) + len(terms) * EPSILON * terms.sum()
        return terms.sum(), slopes @ errors + rounding + self.imbalance * abs(intercept)

    def upper_bound(self):
        return self.dual + self.dual_error + sum(self.gap(self.middle))

    def distance(self):
        """From the optimal w, at most. The primal is strongly convex, and the dual concave in w."""
        return np.sqrt(sum(self.gap(self.middle)) + self.dual_error)


def votes(decisions, classes):
    """LIBSVM's rule: a pair's first class needs a positive decision, and wins a tied vote."""
    tally = np.zeros((len(decisions), classes))
    for decision, pair in zip(decisions.T, itertools.combinations(range(classes), 2), strict=True):
        tally[np.arange(len(tally)), np.where(decision > 0, *pair)] += 1
    return tally.argmax(axis=1)


class SvmCheck:
    """Decisions and intercepts have LIBSVM's sign here: positive is a pair's first class."""

    def __init__(self, case, model, verdict):
        self.case, self.model, self.verdict, self.report = case, model, verdict, model.report_
        self.sign = -1 if len(model.classes_) == 2 else 1
        self.coef = np.zeros((len(case.data.y), len(model.classes_) - 1))
        self.coef[model.support_] = self.sign * model.dual_coef_.T
        self.intercepts = self.sign * model.intercept_
        self.intercept_errors = 2 * EPSILON * np.abs(self.intercepts)
        self.is_linear = case.gram.named.get("kernel") == "linear"
        if self.is_linear:  # move them to the centre of the check's Gram matrix
            X = case.rows
            self.intercepts = self.intercepts + self.sign * model.coef_ @ X.mean(axis=0)
            reach = np.abs(model.coef_) @ np.abs(X).max(axis=0)
            self.intercept_errors += 2 * (X.shape[1] + 2) * EPSILON * reach
        # A linear fit that fails may keep a primal solver's model, which dual_coef_ is not.
        self.is_expansion = self.report.converged or not self.is_linear
        shape = model.decision_function_shape
        self.decisions = self.sign * case.outputs(model.set_params(decision_function_shape="ovo"))
        model.set_params(decision_function_shape=shape)

    def run(self):
        classes = len(self.model.classes_)
        pairs = enumerate(itertools.combinations(range(classes), 2))
        totals = np.sum([self.check_pair(number, *pair) for number, pair in pairs], axis=0)
        gap, gap_error, lower, upper = totals
        verdict, claimed = self.verdict, self.report.duality_gap
        if not self.case.gram.is_mercer:
            verdict.require("gap claimed for an indefinite kernel", claimed is None)
        elif claimed is not None:
            if self.is_expansion:
                verdict.at_most("primal - dual over duality_gap", gap, claimed, gap_error)
            distance = max(lower - self.report.objective, self.report.objective - upper)
            verdict.at_most("objective further than duality_gap from optimum", distance, claimed)
        wrong = self.model.predict(self.case.inputs()) != votes(self.decisions, classes)
        is_tie = (self.decisions[wrong] == 0).any(axis=1).all()
        kind = "tie broken unlike LIBSVM" if is_tie else "predict against decisions"
        verdict.require(kind, not wrong.any(), f"rows {np.flatnonzero(wrong)[:5]}")

    def check_pair(self, number, first, second):
        """Returns its gap, the gap's error, and bounds on its optimum."""
        y, gram, weights = self.case.data.y, self.case.gram, self.case.weights
        rows = np.flatnonzero(np.isin(y, (first, second)) & (weights > 0))
        signs, costs = np.where(y[rows] == first, 1.0, -1.0), self.model.C * weights[rows]
        beta = self.coef[rows, np.where(signs > 0, second - 1, first)]
        ours = PairSolution(gram, rows, signs, costs, beta)
        if self.is_linear:  # centres differ, and an imbalance multiplies their distance
            shift = 4 * ours.imbalance * np.square(np.ptp(self.case.rows, axis=0)).sum()
            ours.errors, ours.score_errors = ours.errors + shift, ours.score_errors + shift
        self.check_feasible(number, ours)
        self.check_optimal(number, ours)
        solutions = [ours]
        if gram.is_mercer and len(rows) <= MOST_ROWS_FOR_LIBSVM:
            beta = peers.libsvm(gram.values[np.ix_(rows, rows)], signs, costs)
            solutions.append(PairSolution(gram, rows, signs, costs, beta))
            if self.report.converged:
                self.compare_decisions(number, rows, *solutions)
        lower = max(solution.dual - solution.dual_error for solution in solutions)
        upper = min(solution.upper_bound() for solution in solutions)
        gap = ours.gap(self.intercepts[number], self.intercept_errors[number])
        return *gap, lower - ours.dual_error, upper + ours.dual_error

    def check_feasible(self, number, ours):
        kind, costs = "dual_coef_ infeasible", ours.costs
        self.verdict.at_most(kind, -ours.alpha, 0)
        self.verdict.at_most(kind, ours.alpha, costs, 4 * EPSILON * costs)
        # Each step rounds two alphas. While the dual rises from zero, their sum is at most five
        # times its optimum. A warm start may be anywhere in the box.
        largest = costs.sum()
        if self.case.earlier is None and self.case.gram.is_mercer:
            largest = min(largest, 5 * ours.upper_bound())
        rounding = (self.model.n_iter_[number] + len(costs)) * EPSILON * largest
        self.verdict.at_most(kind, abs(ours.signs @ ours.alpha), 0, rounding)

    def check_optimal(self, number, ours):
        verdict, tol = self.verdict, self.model.tol
        intercept, intercept_error = self.intercepts[number], self.intercept_errors[number]
        if self.is_expansion:
            errors = ours.score_errors + intercept_error
            difference = np.abs(self.decisions[:, number] - ours.scores - intercept)
            verdict.at_most("decisions are not the attributes' model", difference, 0, errors)
        violation = ours.violation(0)
        rounding = violation - ours.violation(ours.errors)
        # The report need not resolve less than the tol that was asked for.
        reported = self.report.kkt_violation + tol
        verdict.at_most("KKT violation over the reported one", violation, reported, rounding)
        if not self.report.converged:
            return
        verdict.at_most("KKT violation over tol", violation, tol, rounding)
        # If the interval is wider than the violation, no alpha is free, and LIBSVM takes its
        # middle. If not, all of it is within the violation of every free row's gradient.
        is_interval = ours.high - ours.low > 2 * tol
        kind = "intercept off the middle of its interval" if is_interval else "intercept off"
        verdict.at_most(
            kind, abs(intercept - ours.middle), tol, ours.errors.max() + intercept_error
        )
        free = np.count_nonzero((ours.alpha > 0) & (ours.alpha < ours.costs))
        notes = {
            "an interval of intercepts": is_interval,
            "over 320 rows in a pair": len(ours.alpha) > 320,
            "over 1,536 free variables": free > 1536,
            "rounding allowance exceeds the claim": ours.errors.max() > tol,
        }
        verdict.notes |= {note for note, holds in notes.items() if holds}

    def compare_decisions(self, number, rows, ours, peer):
        """A decision moves by |w - w'| |phi(x)|, and the middle intercept by the most of those."""
        lengths = np.sqrt(np.abs(self.case.gram.values.diagonal()))
        reach = np.sqrt(2) * (ours.distance() + peer.distance()) * (lengths + lengths[rows].max())
        errors = ours.score_errors + peer.score_errors
        rounding = errors + 2 * errors[rows].max() + 2 * self.intercept_errors[number]
        difference = np.abs(self.decisions[:, number] - peer.scores - peer.middle)
        self.verdict.at_most(
            "decisions unlike LIBSVM's", difference, reach + self.model.tol, rounding
        )


def check_svm(case, model, verdict):
    SvmCheck(case, getattr(model, "best_estimator_", model), verdict).run()
