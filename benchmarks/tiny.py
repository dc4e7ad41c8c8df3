"""The share of a tiny fit, of 100 rows and 10 features, that is spent outside the core.

python -m benchmarks.tiny

The core's time is that of all the fit's calls into the extension. Each time is the best of many.
"""

import time
from contextlib import ExitStack
from unittest import mock

import pylinclf as pl
from pylinclf import _core

from .synthetic import noisy_plane

MODELS = [
    pl.LogisticRegression(),
    pl.LogisticRegression(l1_ratio=1),
    pl.LinearSVC(),
    pl.LinearSVC(loss="hinge"),
    pl.LinearSVR(),
    pl.RidgeClassifier(),
    pl.SVC(),
    pl.SVC(kernel="linear"),
    pl.SVR(),
]


FITS = 2000


def entry_points():
    """Each function, constructor and method of the core, as its owner and its name."""
    for name, value in vars(_core).items():
        if type(value) is type(_core.Matrix) and not hasattr(value, "__members__"):
            methods = [own for own, each in vars(value).items() if callable(each) and own[0] != "_"]
            yield from ((value, own) for own in methods)
        elif type(value) is not type(_core.summarise):
            continue
        yield _core, name


def best_times(job):
    """Of the whole job, and then of its calls into the core."""
    laps = []

    def timed(function):
        def call(*arguments, **keywords):
            start = time.perf_counter()
            result = function(*arguments, **keywords)
            laps.append(time.perf_counter() - start)
            return result

        return call

    def best(job):
        totals = []
        for _ in range(FITS):
            laps.clear()
            job()
            totals.append(sum(laps))
        return min(totals)

    whole = best(timed(job))
    with ExitStack() as patches:
        for owner, name in list(entry_points()):
            patches.enter_context(mock.patch.object(owner, name, timed(getattr(owner, name))))
        return whole, best(job)


def main():
    X, y = noisy_plane(100, 10)
    print("| model | fit | outside the core |\n| :-- | --: | --: |")
    for model in MODELS:
        whole, inside = best_times(lambda model=model: model.fit(X, y))
        print(f"| `{model}` | {1e6 * whole:.0f} µs | {1 - inside / whole:.0%} |")


if __name__ == "__main__":
    main()
