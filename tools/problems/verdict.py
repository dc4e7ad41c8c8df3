"""What the checks of one run have found."""

import numpy as np

EPSILON = np.finfo(float).eps


class Verdict:
    def __init__(self):
        self.refutations = {}  # the first evidence of each kind
        self.notes = set()  # what the run has exercised, or left open

    def require(self, kind, holds, evidence=""):
        if not holds:
            self.refutations.setdefault(kind, evidence)

    def at_most(self, kind, measured, claimed, rounding=0.0):
        """Require measured <= claimed + rounding, for each element. NaN is refuted."""
        columns = [np.ravel(part) for part in np.broadcast_arrays(measured, claimed, rounding)]
        excess = columns[0] - columns[1] - columns[2]
        if not (excess <= 0).all():
            worst = [column[excess.argmax()] for column in columns]
            self.require(kind, False, "{:.9g} > {:.9g} + rounding of {:.3g}".format(*worst))


def is_judged_by_zero(model):
    """Whether tol is a share of the objective at zero: if no weight has a penalty, or if those
    that have none leave next to no objective."""
    factors = (
        0 if type(model).__name__ == "LinearRegression" else getattr(model, "penalty_factor", 1)
    )
    is_free = np.equal(factors, 0)
    return is_free.all() or (is_free.any() and model.report_.objective < 1e-12)


def check_report(model, warned, verdict):
    """The report agrees with itself, and with the warnings."""
    report, name = model.report_, type(model).__name__
    kind = "report contradicts itself"
    verdict.require(kind, report.converged == (report.stop_reason == "converged"), repr(report))
    verdict.require(kind, np.isfinite(report.objective), repr(report))
    for bound in (report.duality_gap, report.kkt_violation):
        verdict.require(kind, bound is None or bound >= 0, repr(report))
    if not report.converged:
        is_usual_end = "Perceptron" in name and report.stop_reason == "stalled"
        verdict.require("stopped early in silence", warned or is_usual_end, report.stop_reason)
    elif hasattr(getattr(model, "best_estimator_", model), "shrinking"):
        verdict.at_most(kind, report.kkt_violation, model.tol)
    elif report.duality_gap is not None and not is_judged_by_zero(model):
        allowed = model.tol * report.objective
        verdict.at_most(kind, report.duality_gap, allowed, 8 * EPSILON * allowed)
