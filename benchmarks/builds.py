"""Two builds of pylinclf against each other, such as a wheel and a local build.

python -m benchmarks.builds .venv/bin/python build/test-wheel/bin/python kernel linear

Each interpreter runs in a process of its own. They take turns, so that a slow spell of the machine
meets both, and the best time of each counts.
"""

import subprocess
import sys
import time
from pathlib import Path

import numpy as np

from .workloads import GROUPS, WORKLOADS

SECONDS_EACH, FEWEST_TURNS, PREDICTED_ROWS = 1.0, 3, 5000
# The clone comes last on the path, so that the installed pylinclf is the one that is imported.
WORKER = f"""import sys; sys.path.append({str(Path(__file__).parents[1])!r})
from benchmarks.builds import serve; serve()"""


def serve():
    """For each workload's name on standard input, print the times of fit and of predict."""
    import pylinclf

    loaded = None
    for name in map(str.strip, sys.stdin):
        workload = WORKLOADS[name]
        if name != loaded:
            (X, y), loaded = workload.load(), name
        model, rows = getattr(pylinclf, workload.model)(**workload.params), X[:PREDICTED_ROWS]
        fit = timed(model.fit, X, y)
        print(fit, min(timed(model.predict, rows) for _ in range(2)), flush=True)


def timed(function, *arguments):
    start = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start


def best_times(workers, name):
    """A row for each worker, with the times of fit and of predict."""
    turns = []
    while len(turns) < FEWEST_TURNS * len(workers) or np.sum(turns) < SECONDS_EACH * len(workers):
        for worker in workers:
            print(name, file=worker.stdin, flush=True)
            turns.append([float(word) for word in worker.stdout.readline().split()])
    return np.reshape(turns, (-1, len(workers), 2)).min(axis=0)


def main(first, second, *names):
    workers = [
        subprocess.Popen(
            [python, "-P", "-c", WORKER], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )
        for python in (first, second)
    ]
    print("| workload | first: fit | second over first: fit | predict |\n| :-- | --: | --: | --: |")
    ratios = []
    for workload in (each for name in names for each in GROUPS.get(name) or [WORKLOADS[name]]):
        times = best_times(workers, workload.name)
        ratios.append(times[1] / times[0])
        fit, predict = ratios[-1]
        print(f"| {workload.name} | {times[0, 0]:.3g} s | {fit:.2f} | {predict:.2f} |", flush=True)
    fit, predict = np.exp(np.log(ratios).mean(axis=0))
    print(f"| **geometric mean** | | **{fit:.2f}** | **{predict:.2f}** |")
    for worker in workers:
        worker.communicate()


if __name__ == "__main__":
    main(*sys.argv[1:])
