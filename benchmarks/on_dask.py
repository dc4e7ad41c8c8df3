"""logit-covtype on two local Dask workers, against dask-ml's L-BFGS.

python -m benchmarks.on_dask
"""

import time

import dask.array as da
import numpy as np
from dask_ml.linear_model import LogisticRegression
from distributed import Client, wait

import pylinclf as pl

from .workloads import WORKLOADS

ACCURACY = 1e-6


def main():
    workload = WORKLOADS["logit-covtype"]
    X, y = workload.load()
    y = y == y.max()

    def error(coef):
        coef = np.ravel(coef)
        objective = np.logaddexp(0, (1 - 2 * y) * (X @ coef)).sum() + coef @ coef / 2
        return objective / workload.optimum - 1

    # Each gets more and more effort, until it is accurate enough.
    contenders = {
        "pylinclf": [pl.LogisticRegression(tol=0.1**k, **workload.params) for k in range(1, 10)],
        "dask-ml": [
            LogisticRegression(solver="lbfgs", tol=1e-12, max_iter=50 * 2**k, **workload.params)
            for k in range(5)
        ],
    }
    with Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None):
        rows = da.from_array(X, (-(-len(y) // 4), -1)).persist()
        blocks = [rows, da.from_array(y, rows.chunks[:1]).persist()]
        wait(blocks)
        for name, models in contenders.items():
            models[0].fit(*(block[:2000] for block in blocks))  # to warm up
            for model in models:
                start = time.perf_counter()
                model.fit(*blocks)
                duration, reached = time.perf_counter() - start, error(model.coef_)
                print(f"{name:9} {duration:5.1f} s, error {reached:.0e}", flush=True)
                if reached <= ACCURACY:
                    break


if __name__ == "__main__":
    main()
