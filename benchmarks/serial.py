"""The share of a fit in which only one thread works. It caps what more cores can gain.

python -m benchmarks.serial kernel

The share is of the whole call of ``fit``, Python included, and the median of a few.
"""

import sys
import time

import numpy as np

import pylinclf
from pylinclf import _core

from .workloads import GROUPS, WORKLOADS

FITS = 5


def serial_share(model, X, y):
    _core.start_occupancy()
    start = time.perf_counter()
    model.fit(X, y)
    seconds = time.perf_counter() - start
    return seconds, 1 - _core.stop_occupancy() / seconds


def main(*names):
    print("| workload | fit | on one thread |\n| :-- | --: | --: |")
    for workload in (each for name in names for each in GROUPS.get(name) or [WORKLOADS[name]]):
        model, (X, y) = getattr(pylinclf, workload.model)(**workload.params), workload.load()
        seconds, share = np.median([serial_share(model, X, y) for _ in range(FITS)], axis=0)
        print(f"| {workload.name} | {seconds:.3g} s | {share:.0%} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:] or ["kernel"])
