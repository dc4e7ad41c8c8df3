"""Fit random, awkward problems, and check every claim of each fit independently.

    python tools/random_problems.py FIRST_SEED LAST_SEED

It tests the pylinclf that Python imports. It prints each refuted run and then the counts, and exits
with 1 if any run was refuted. A hang or a crash ends it with a traceback.

A run depends on its seed alone. To study one, with tools/ on the path:

    case = problems.cases.random_case(seed)
    model = case.fit()  # on case.data.X, case.data.y and case.data.weights
"""

import collections
import faulthandler
import sys
import traceback
import warnings

from problems.bits import check_bits
from problems.cases import random_case
from problems.convex import check_convex, check_perceptron
from problems.family import check_family
from problems.spectral import check_nystroem, check_pca
from problems.svm import check_svm
from problems.verdict import Verdict, check_report
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

import pylinclf
from pylinclf._model.report import NoMarginError

SECONDS_PER_RUN = 300
CHECKS = {
    "SVC": check_svm,
    "SVCCV": check_svm,
    **dict.fromkeys(("SVR", "NuSVR", "NuSVC", "OneClassSVM"), check_family),
    "Perceptron": check_perceptron,
    "KernelPerceptron": check_perceptron,
    "KernelPCA": check_pca,
    "Nystroem": check_nystroem,
}


def judge(case):
    """Returns how the fit ended, and the Verdict on it."""
    verdict = Verdict()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            model = case.fit()
        except NoMarginError:
            verdict.require("raised", case.name in ("NuSVC", "OneClassSVM"), "no margin")
            return "no margin", verdict
        except ValueError as error:
            # Values that are beyond float64 may be refused, by a message that says so.
            verdict.require("raised", "magnitude" in str(error), repr(error))
            return "refused", verdict
        outcome = "fitted"
        if hasattr(model, "report_"):
            outcome = model.report_.stop_reason
            check_report(model, any(w.category is ConvergenceWarning for w in caught), verdict)
        CHECKS.get(case.name, check_convex)(case, model, verdict)
        if case.checks_bits:
            check_bits(case, model, verdict)
    return outcome, verdict


def show_counts(title, counts):
    print(f"\n{title}")
    for key, count in sorted(counts.items()):
        print(f"{count:7}  {key}")


def main(first, last):
    print(f"Seeds {first} to {last}, on {pylinclf.__file__}")
    outcomes, notes, refutations = (collections.Counter() for _ in range(3))
    refuted_runs = 0
    for seed in range(first, last + 1):
        faulthandler.dump_traceback_later(SECONDS_PER_RUN, exit=True, file=sys.__stderr__)
        case = random_case(seed)
        try:
            outcome, verdict = judge(case)
        except Exception:
            outcome, verdict = "raised", Verdict()
            verdict.require("raised", False, traceback.format_exc())
        outcomes[f"{case.name}: {outcome}"] += 1
        notes.update(verdict.notes)
        refutations.update(f"{kind}: {case.name}" for kind in verdict.refutations)
        if verdict.refutations:
            refuted_runs += 1
            print(f"seed {seed}, {outcome}: {case}")
            for kind, evidence in verdict.refutations.items():
                print(f"    {kind}: {evidence}", flush=True)
    faulthandler.cancel_dump_traceback_later()
    show_counts("Outcomes", outcomes)
    show_counts("Coverage", notes)
    show_counts(f"Refuted: {refuted_runs} of {outcomes.total()} runs", refutations)
    return int(refuted_runs > 0)


if __name__ == "__main__":
    faulthandler.enable()
    with threadpool_limits(1):  # steps in SciPy agree only to rounding across its thread counts
        sys.exit(main(int(sys.argv[1]), int(sys.argv[2])))
