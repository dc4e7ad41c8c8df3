"""Linear fits on two local Dask workers, of one thread each, in four persisted chunks.

    python -m benchmarks.on_dask [JOB ...]

`times` compares with the fit in memory, with the plan's own choice and with no rows gathered.
`families` counts each family's passes after the first, which checks the rows, and the bytes that go
to each worker and come from each chunk. It gathers no rows. Those two jobs are the default.
`dask-ml` compares with its L-BFGS, which you must install.
"""

import pickle
import sys
import time
from unittest import mock

import dask
import dask.array as da
import numpy as np
from distributed import Client, wait
from sklearn import clone

import pylinclf as pl
from pylinclf._dask.blocks import Blocks
from pylinclf._runtime.routes import overridden

from . import datasets
from .workloads import WORKLOADS

CHUNKS, ACCURACY, REPEATS = 4, 1e-6, 3


def persisted(X, y):
    height = -(-X.shape[0] // CHUNKS)
    blocks = [
        da.from_array(each, (height, *each.shape[1:]), asarray=False, name=False) for each in (X, y)
    ]
    blocks = [each.persist() for each in blocks]
    wait(blocks)
    return blocks


def seconds_to_fit(model, X, y):
    start = time.perf_counter()
    model.fit(X, y)
    assert model.report_.converged
    return time.perf_counter() - start


def show_time(name, model, blocks, in_memory, repeats):
    seconds = min(seconds_to_fit(model, *blocks) for _ in range(repeats))
    ratio, route = seconds / in_memory, model.report_.route
    print(f"{name:8}{seconds:6.2f} s, or {ratio:.1f} times that, by {route}", flush=True)


def times():
    for name, load, model in (
        ("hashed", datasets.news_all_hashed, pl.LogisticRegression(C=10)),
        ("covtype", datasets.covtype_standardised, pl.LogisticRegression()),
    ):
        X, y = load()
        blocks = persisted(X, y)
        in_memory = min(seconds_to_fit(model, X, y) for _ in range(REPEATS))
        print(f"{name:8}{in_memory:6.2f} s in memory, by {model.report_.route}")
        show_time(name, model, blocks, in_memory, REPEATS)
        if model.report_.route.startswith("gather"):
            with overridden(gather=False):
                show_time(name, model, blocks, in_memory, 1)


def show_traffic(name, model, X, y):
    traffic, total = [], Blocks.total_in_time

    def counted(blocks, run, function, task, size):
        traffic.append((len(pickle.dumps(task)), 8 * size))
        return total(blocks, run, function, task, size)

    blocks, expected = persisted(X, y), clone(model).fit(X, y).report_.objective
    with overridden(gather=False), mock.patch.object(Blocks, "total_in_time", counted):
        seconds = seconds_to_fit(model, *blocks)
    out, back = np.sum(traffic, axis=0) / 1e3
    error = model.report_.objective / expected - 1
    print(
        f"{name:9}{model!r:48}{len(traffic):7}{out:9,.0f}{back:9,.0f}{seconds:8.1f}{error:9.0e}",
        flush=True,
    )


def families():
    print(f"{'':57} passes   kB out  kB back seconds    error")
    X, y = datasets.covtype_standardised()
    X, y, hinge = X[::5].copy(), y[::5], pl.LinearSVC(loss="hinge")
    lasso = pl.LogisticRegression(l1_ratio=1)
    for model in pl.LogisticRegression(), lasso, pl.LinearSVC(), hinge:
        show_traffic("covtype", model, X, y)
    with overridden(margin_rows=False):
        show_traffic("no fetch", hinge, X, y)
    X, y = datasets.protein()
    for model in pl.Ridge(), pl.Lasso(0.01), pl.LinearRegression(positive=True), pl.LinearSVR():
        show_traffic("protein", model, X, y)
    for model in pl.LogisticRegression(), lasso, pl.LinearSVC():
        show_traffic("letter", model, *datasets.letter())
    X, y = datasets.news_all_hashed()
    for model in pl.LogisticRegression(C=10), lasso:
        show_traffic("hashed", model, X, y)


def against_dask_ml():
    from dask_ml.linear_model import LogisticRegression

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
    blocks = persisted(X, y)
    for name, models in contenders.items():
        models[0].fit(*(block[:2000] for block in blocks))  # to warm up
        for model in models:
            start = time.perf_counter()
            model.fit(*blocks)
            duration, reached = time.perf_counter() - start, error(model.coef_)
            print(f"{name:9} {duration:5.1f} s, error {reached:.0e}", flush=True)
            if reached <= ACCURACY:
                break


JOBS = {"times": times, "families": families, "dask-ml": against_dask_ml}

if __name__ == "__main__":
    dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 GB"})
    with Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None):
        for job in sys.argv[1:] or ["times", "families"]:
            JOBS[job]()
