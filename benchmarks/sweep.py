"""Look for losses: draw shapes at random, and race the same call in pylinclf and scikit-learn.

python -m benchmarks.sweep FIRST_SEED LAST_SEED [ESTIMATOR ...]

A draw depends on its seed alone. scikit-learn is cut off once it has clearly lost, which ">" marks.
The exit status is 1 if a fit of ours does not converge.
"""

import sys
from functools import partial

import numpy as np

from . import synthetic
from .same_call import SKLEARN_HOMES, Job, measure

MOST_ROWS = {"KernelPCA": 3000, "KernelRidge": 5000, "SVC": 8000}
# Sizes stay within these, so that a draw takes seconds: entries of X, and those times the classes.
MOST_ENTRIES, MOST_WORK = 1e7, 2e8
WORST_SHOWN = 15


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


def main(first, last, models):
    results = []
    for job in map(draw, range(first, last + 1)):
        if models and job.model not in models:
            continue
        ours = measure(job, "pylinclf", limit=300)
        theirs = measure(job, "sklearn", limit=max(2 * ours.fit, 0.5))
        converged = ours.converged and not ours.is_cut_off
        ratio = theirs.fit / ours.fit
        verdict = "" if converged else ", NOT CONVERGED"
        line = (
            f"fit {'>' * theirs.is_cut_off}{ratio:.2f}x in {ours.fit:.3g} s, predict "
            f"{theirs.predict / ours.predict:.2f}x{verdict}; {job.name}"
        )
        print(line, file=sys.stderr, flush=True)
        results.append((ratio, theirs.predict / ours.predict, converged, line))
    fits, predictions, converged, lines = map(np.array, zip(*sorted(results), strict=True))
    print("The worst:", *lines[:WORST_SHOWN], sep="\n")
    for name, ratios in ("fit", fits), ("predict", predictions[~np.isnan(predictions)]):
        print(
            f"{name}: {np.sum(ratios >= 1)} of {len(ratios)} at least as fast, "
            f"{np.sum(ratios < 0.5)} under half as fast"
        )
    print(f"{converged.sum()} of {len(converged)} fits converged")
    return int(not converged.all())


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]), int(sys.argv[2]), sys.argv[3:]))
