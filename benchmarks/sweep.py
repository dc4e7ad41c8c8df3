"""Look for losses: draw shapes at random, and race the same call in pylinclf and scikit-learn.

python -m benchmarks.sweep FIRST_SEED LAST_SEED [ESTIMATOR ...]

A draw depends on its seed alone. scikit-learn is cut off once it has clearly lost, which ">" marks.
A job that crashes is listed, and left out of the ratios. The exit status is 1 if a job of ours
crashes or does not converge.
"""

import math
import sys
from functools import partial
from typing import NamedTuple

import numpy as np

from . import synthetic
from .same_call import SKLEARN_HOMES, CrashError, Job, measure

MOST_ROWS = {"KernelPCA": 3000, "KernelRidge": 5000, "SVC": 8000}
# Sizes stay within these, so that a draw takes seconds: entries of X, and those times the classes.
MOST_ENTRIES, MOST_WORK = 1e7, 2e8
WORST_SHOWN = 15
CLEAR_LOSS = 0.7


def draw(seed):
    random = np.random.default_rng(seed)

    def spread(low, high):
        return low * (high / low) ** random.random()

    def pick(*options):
        return options[random.integers(len(options))]

    model = pick(*SKLEARN_HOMES, "LogisticRegression", "LinearSVC", "SVC")
    while True:
        rows = int(spread(100, MOST_ROWS.get(model, 200_000)))
        is_sparse = random.random() < 0.3
        features = int(spread(300, 300_000) if is_sparse else spread(3, 20_000))
        density = min(spread(10, 200) / features, 0.2) if is_sparse else 1
        classes = pick(2, int(spread(3, 300)))
        entries = rows * features * density
        is_small = entries <= MOST_ENTRIES and (entries + 10 * features) * classes <= MOST_WORK
        if is_small and rows >= 5 * classes:
            break
    shape = {"rows": rows, "features": features, "classes": classes, "density": density}
    shape |= {
        "correlation": 0 if is_sparse else pick(0, 0.5, 0.95),
        "scaling": None if is_sparse else pick(None, "unit rows", "mixed units", "off centre"),
        "dtype": pick("float32", "float64"),
        "order": pick("csr", "unsorted csr") if is_sparse else pick("C", "F"),
    }
    params = _parameters(model, pick, pick(1.0, float(f"{spread(0.01, 100):.2g}")), rows)
    name = ", ".join(
        f"{key}={value:.3g}" if key == "density" else f"{key}={value}"
        for key, value in shape.items()
    )
    return Job(
        f"{seed}: {model}({params}) on {name}",
        partial(synthetic.table, seed, **shape),
        model,
        params,
        repeat_seconds=0.15,
        predicted_rows=1000 if "kernel" in params else None,
    )


def _parameters(model, pick, C, rows):
    kernel = pick("rbf", "rbf", "poly", "linear")
    match model:
        case "LogisticRegression":
            return {"C": C} | pick({}, {}, {}, {"l1_ratio": 1, "solver": "saga"})
        case "LinearSVC":
            return {"C": C} | pick({}, {}, {"loss": "hinge"}, {"penalty": "l1"})
        case "RidgeClassifier":
            return {"alpha": 1 / C}
        case "SVC":
            return {"C": C, "kernel": kernel}
        case "KernelRidge":
            return {"alpha": 1 / C, "kernel": kernel}
        case "KernelPCA":
            return {"n_components": pick(2, 10, 50, None), "kernel": kernel}
        case "Nystroem":
            return {
                "n_components": min(pick(100, 300, 1000), rows, int(3e7 / rows)),
                "kernel": kernel,
            }
    return {}


class Result(NamedTuple):
    line: str
    fit: float = math.nan  # scikit-learn's time over ours
    predict: float = math.nan
    converged: bool = False
    has_crashed: bool = False


def race(job):
    converged = False
    try:
        ours = measure(job, "pylinclf", limit=300)
        converged = ours.converged and not ours.is_cut_off
        theirs = measure(job, "sklearn", limit=max(2 * ours.fit, 0.5))
    except CrashError as crash:
        return Result(str(crash), converged=converged, has_crashed=True)
    fit, predict = theirs.fit / ours.fit, theirs.predict / ours.predict
    line = (
        f"fit {'>' * theirs.is_cut_off}{fit:.2f}x in {ours.fit:.3g} s, predict {predict:.2f}x"
        f"{'' if converged else ', NOT CONVERGED'}; {job.name}"
    )
    return Result(line, fit, predict, converged)


def main(first, last, models):
    results = []
    for job in map(draw, range(first, last + 1)):
        if not models or job.model in models:
            results.append(race(job))
            print(results[-1].line, file=sys.stderr, flush=True)
    timed = [each for each in results if not each.has_crashed]
    timed.sort(key=lambda each: np.fmin(each.fit, each.predict))
    crashes = [each for each in results if each.has_crashed]
    print("The worst:", *(each.line for each in crashes + timed[:WORST_SHOWN]), sep="\n")
    for name in "fit", "predict":
        ratios = np.array([getattr(each, name) for each in timed])
        print(
            f"{name}: {np.sum(ratios >= 1)} of {np.sum(~np.isnan(ratios))} at least as fast, "
            f"{np.sum(ratios < CLEAR_LOSS)} under {CLEAR_LOSS} times as fast"
        )
    converged = sum(each.converged for each in results)
    print(f"{converged} of {len(results)} fits converged, and {len(crashes)} jobs crashed")
    return int(converged < len(results))


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]), int(sys.argv[2]), sys.argv[3:]))
