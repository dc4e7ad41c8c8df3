"""A Tanimoto SVC, against scikit-learn's with a precomputed matrix, its making included.

python -m benchmarks.fingerprints 30000

scikit-learn's matrix takes 8 bytes for each pair of rows.
"""

import resource
import sys
import time

import numpy as np
import sklearn.svm

import pylinclf

from .synthetic import fingerprints


def by_matrix(X, y):
    rows = X.astype(np.float32)  # exact for these counts, and twice as fast
    counts, K = rows.sum(axis=1), np.empty((len(X), len(X)))
    for first in range(0, len(X), 1000):
        part = slice(first, first + 1000)
        shared = rows[part] @ rows.T
        np.divide(shared, counts[part, None] + counts - shared, out=K[part], dtype=float)
    return sklearn.svm.SVC(kernel="precomputed", cache_size=2000).fit(K, y)


def main(rows=30_000):
    X, y = fingerprints(int(rows))
    print("| library | fit | support vectors | peak memory so far |\n| :-- | --: | --: | --: |")
    for name, fit in ("pylinclf", pylinclf.SVC(kernel="tanimoto").fit), ("scikit-learn", by_matrix):
        start = time.perf_counter()
        support = len(fit(X, y).support_)
        seconds = time.perf_counter() - start
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        print(f"| {name} | {seconds:.3g} s | {support:,} | {peak:,.0f} MB |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
