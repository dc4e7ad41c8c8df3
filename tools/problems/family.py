"""The claims of SVR, NuSVR, a binary NuSVC and OneClassSVM, against their duals' KKT conditions."""

import numpy as np

from pylinclf import _reference as reference

from .verdict import EPSILON


def dual_of(case, model, beta):
    """The problem, and the factor by which the model has been divided."""
    weights = case.weights
    if case.name == "NuSVC":
        dual = reference.nu_svc_dual(2.0 * case.data.y - 1, weights, model.nu)
        return dual, 2 * dual.sums[0] / np.abs(beta).sum()
    if case.name == "OneClassSVM":
        return reference.one_class_dual(weights, model.nu), 1
    if case.name == "NuSVR":
        return reference.nu_svr_dual(case.targets, model.C * weights, model.nu), 1
    return reference.svr_dual(case.targets, model.C * weights, model.epsilon), 1


def own_scores(case, model, beta):
    """The scores without the intercept, the intercept, and a bound on the error of their sum."""
    scores, errors = case.gram.product(np.flatnonzero(beta), beta[beta != 0])
    intercept = model.intercept_[0]
    errors += 4 * EPSILON * abs(intercept)
    if case.gram.named.get("kernel") == "linear" and case.name != "OneClassSVM":
        X, (w,) = case.rows, model.coef_  # the check's Gram matrix is centred
        intercept += w @ X.mean(axis=0)
        errors += 2 * (X.shape[1] + 2) * EPSILON * np.abs(w) @ np.abs(X).max(axis=0)
        imbalance = abs(beta.sum()) + len(beta) * EPSILON * np.abs(beta).sum()
        errors += 4 * imbalance * np.square(np.ptp(X, axis=0)).sum()
    return scores, intercept, errors


def best_multipliers(dual, scores):
    """For each group, the interval that minimises the primal: a weighted quantile of gradients."""
    intervals = []
    for group, total in enumerate(dual.sums):
        own = (dual.groups == group) & (dual.upper > dual.lower)
        gradient, widths = (dual.linear - scores[dual.rows])[own], (dual.upper - dual.lower)[own]
        order = np.argsort(-gradient)
        filled, wanted = np.r_[0, np.cumsum(widths[order])], total - dual.lower[own].sum()
        slack = len(order) * EPSILON * filled[-1]
        ends = np.r_[np.inf, gradient[order], -np.inf]
        intervals.append(ends[np.searchsorted(filled, [wanted + slack, wanted - slack])])
    return intervals


def check_family(case, model, verdict):
    report, rows = model.report_, len(case.data.y)
    if report.stop_reason == "unbounded":
        return
    beta = np.zeros(rows)
    beta[model.support_] = model.dual_coef_[0]
    scores, intercept, errors = own_scores(case, model, beta)
    decisions = case.outputs(model)[:, 0]
    if report.converged or case.gram.named.get("kernel") != "linear":
        difference = np.abs(decisions - scores - intercept)
        verdict.at_most("decisions are not the attributes' model", difference, 0, errors)

    dual, unit = dual_of(case, model, beta)
    beta, scores, intercept = unit * beta, unit * scores[:rows], unit * intercept
    error = unit * errors[:rows].max() + 4 * EPSILON * np.abs(dual.linear).max()
    box = np.sum(dual.upper - dual.lower)
    drift = (np.sum(model.n_iter_) + rows) * EPSILON * box
    outside = np.abs(np.bincount(dual.rows, dual.variables(beta)) - beta).sum()
    verdict.at_most("dual_coef_ infeasible", [outside, abs(beta.sum() - sum(dual.sums))], 0, drift)
    if report.duality_gap is not None:
        steepest = np.abs(dual.linear - scores[dual.rows]).max()
        rounding = 2 * box * error + 2 * drift * steepest
        gap, objective = dual.duality_gap(beta, scores), dual.objective(beta, scores)
        verdict.at_most("true gap over duality_gap", gap, report.duality_gap, rounding)
        distance = max(objective - report.objective, report.objective - objective - gap)
        kind = "objective further than duality_gap from optimum"
        verdict.at_most(kind, distance, report.duality_gap, rounding)
    if not report.converged:
        return
    tol = model.tol * unit
    verdict.at_most("KKT violation over tol", dual.kkt_violation(beta, scores), tol, 2 * error)
    least, greatest = np.mean(best_multipliers(dual, scores), axis=0)
    allowed = 2 * tol
    if case.name == "OneClassSVM":  # it leaves room for rounding, so that the margin is inside
        diagonal = case.gram.values.diagonal()[:rows]
        allowed += 1e-12 * max(model.nu * case.weights @ diagonal, beta @ diagonal)
        share = np.average(decisions[:rows] <= -errors[:rows], weights=case.weights)
        verdict.at_most("more than nu outside", share, model.nu, rows * EPSILON)
    verdict.at_most("intercept off", [least - intercept, intercept - greatest], allowed, 4 * error)
