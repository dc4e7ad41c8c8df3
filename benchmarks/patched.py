"""What the patch gains and costs: python -m benchmarks.patched [programs | group | workload]...

First, three unchanged programs with and without it. Then, if PYLINCLF_DATA is set, each workload's
patched class beside our own, whose speed it should reach to 90%.
"""

import contextlib
import importlib
import os
import sys
import time
import warnings
from functools import partial

import numpy as np

import pylinclf
from pylinclf._export.sklearn.counterpart import COUNTERPARTS
from pylinclf._patch import log

from .programs import PROGRAMS
from .workloads import GROUPS, WORKLOADS

LEAST_SHARE = 0.9
REPEAT_SECONDS = 2  # a short call is repeated for about this long, and its best time counts
PAUSE = 0.2  # for BLAS's threads to stop spinning


@contextlib.contextmanager
def patched():
    pylinclf.patch_sklearn()
    try:
        yield
    finally:
        pylinclf.unpatch_sklearn()


def timed(call):
    start = time.perf_counter()
    result = call()
    return time.perf_counter() - start, result


def second_run(program):
    """The first starts joblib's processes, and makes their imports."""
    program()
    time.sleep(PAUSE)
    return timed(program)


def best_times(*calls):
    """The calls take turns, so that a drift in the machine's speed touches all alike."""
    rounds = []
    while np.sum(rounds) < REPEAT_SECONDS * len(calls) or len(rounds) < 2:
        rounds.append([timed(call)[0] for call in calls])
    return np.min(rounds, axis=0)


def time_programs():
    print("| program | scikit-learn | patched | gain | largest change in a score |")
    print("|---|--:|--:|--:|--:|")
    for name, make in PROGRAMS.items():
        try:
            program = make()
        except ImportError as error:
            print(f"| {name} | needs {error.name} | | | |")
            continue
        before, expected = second_run(program)
        with patched():
            after, scores = second_run(program)
        change = np.abs(scores - expected).max()
        print(f"| {name} | {before:.3g} s | {after:.3g} s | {before / after:.1f}x | {change:.1g} |")


def time_workloads(workloads):
    print("| workload | our class | patched class | share of the speed | |")
    print("|---|--:|--:|--:|---|")
    for workload in (each for each in workloads if each.model in COUNTERPARTS):
        (X, y), params = workload.load(), workload.params
        package = importlib.import_module(f"sklearn.{COUNTERPARTS[workload.model][0]}")
        theirs = getattr(package, workload.model)(**params)
        if params.get("l1_ratio"):
            theirs.solver = "saga"  # its default solver refuses an L1 penalty
        ours = getattr(pylinclf, workload.model)(**params)
        with patched():
            own, patch = best_times(partial(ours.fit, X, y), partial(theirs.fit, X, y))
            notes = {call.reason for call in log.counts} - {None}
        note = ", ".join(notes) or ("" if own / patch >= LEAST_SHARE else "short of the aim")
        print(f"| {workload.name} | {own:.3g} s | {patch:.3g} s | {own / patch:.0%} | {note} |")


def main(names):
    warnings.simplefilter("ignore")
    sys.stdout.reconfigure(line_buffering=True)
    names = names or ["programs", *(GROUPS if "PYLINCLF_DATA" in os.environ else ())]
    if "programs" in names:
        time_programs()
    if groups := [GROUPS.get(name) or [WORKLOADS[name]] for name in names if name != "programs"]:
        print()
        time_workloads([workload for group in groups for workload in group])


if __name__ == "__main__":
    main(sys.argv[1:])
