"""What each optional route gains: a job's time with it switched off, over its usual time.

python -m benchmarks.routes              # all of them
python -m benchmarks.routes duels ...    # some

A route earns its place by about 1.3 times on two different data sets.
"""

import sys
import time
import warnings
from functools import partial

import numpy as np
from sklearn.metrics.pairwise import rbf_kernel

import pylinclf as pl
from pylinclf._runtime.routes import overridden

from . import datasets, synthetic
from .workloads import load

SECONDS_EACH, FEWEST_TURNS = 0.7, 2
PATIENCE = 6  # seconds for a fit without its route


def head(data, rows):
    X, y = data
    return X[:rows], y[:rows]


def fit(kind, data, **params):
    return partial(kind(**params, max_time=PATIENCE).fit, *data)


def workload(name, kind=pl.SVC, rows=None):
    X, y, params = load(name)
    return fit(kind, head((X, y), rows), **params)


def path(data, Cs=10, **params):
    return partial(pl.regularization_path, pl.LogisticRegression(**params), *data, Cs)


def predict(kind, data, rows=None, **params):
    X, y = head(data, rows)
    return partial(kind(**params).fit(X, y).predict, data[0][:10_000])


def rbf(A, B):
    return rbf_kernel(A, B, gamma=1e-3)


Logistic, L1 = pl.LogisticRegression, {"l1_ratio": 1}
Ridge, RBF = pl.RidgeClassifier, {"kernel": "rbf"}
d = datasets

# For each route, the jobs on which it should gain most.
JOBS = {
    "row_space": {
        "arcene": lambda: path(d.arcene_standardised()),
        "embeddings": lambda: fit(Logistic, synthetic.embeddings(600, 4000, 100), C=100),
    },
    "row_factor": {
        "plane": lambda: fit(pl.LinearSVC, synthetic.noisy_plane(1000, 1500)),
        "fashion": lambda: fit(pl.LinearSVC, (d.fashion(700)[0], d.fashion(700)[1] == 6), C=10),
    },
    "packed_columns": {
        "news": lambda: path(d.news_binary()),
        "news, 5 groups": lambda: path(head(d.news(), 3000), 4),
        "bigrams": lambda: path((d.news_bigrams()[0][::2], d.news_bigrams()[1][::2] < 10), 6),
        "made-up words": lambda: path(
            synthetic.table(0, 5000, 100_000, 4, 1e-3, 0, 0, "float64", "C"), 6
        ),
    },
    "kept_hessian": {
        "covtype": lambda: path(head(d.covtype_standardised(), 100_000), 20),
        "w8a": lambda: path(d.w8a(), 20),
        "plane, L1": lambda: path(synthetic.noisy_plane(50_000, 100), 20, **L1),
    },
    "rounded_rows": {
        "usps": lambda: path(d.usps()),
        "fashion": lambda: path(d.fashion(10_000), [0.001, 0.01, 0.1, 1]),
        "embeddings": lambda: path(synthetic.embeddings(20_000, 384, 10), 5),
    },
    "lbfgs_blocks": {
        "usps": lambda: fit(Logistic, d.usps(), C=100),
        "letter": lambda: fit(Logistic, d.letter(), C=1000),
        "fashion": lambda: fit(Logistic, d.fashion(10_000), C=1),
    },
    "newton_blocks": {
        "usps": lambda: fit(Logistic, d.usps(), C=100, solver="newton"),
        "letter": lambda: fit(Logistic, d.letter(), C=np.inf),
    },
    "screening": {
        "arcene path": lambda: path(d.arcene_standardised(), 50, **L1),
        "plane path": lambda: path(
            synthetic.noisy_plane(1000, 10_000), np.geomspace(0.02, 0.06, 10), **L1
        ),
        "arcene": lambda: workload("logit-l1-arcene", Logistic),
        "plane": lambda: fit(Logistic, synthetic.noisy_plane(1000, 10_000), C=0.04, **L1),
    },
    "dense_model": {
        "ijcnn1": lambda: fit(Logistic, d.ijcnn1(), **L1),
        "a9a": lambda: fit(Logistic, d.a9a(), **L1),
    },
    "quadratic_sum": {
        "protein": lambda: fit(pl.ElasticNetCV, d.protein()),
        "usps": lambda: fit(pl.Lasso, d.usps(), alpha=1e-3),
    },
    "class_blocks": {
        "usps": lambda: fit(Logistic, d.usps(), **L1),
        "fashion": lambda: fit(Logistic, d.fashion(3000), C=0.1, **L1),
    },
    "conjugate_gradients": {  # a search with a deadline does not take it
        "news": lambda: partial(pl.LogisticRegressionCV().fit, *d.news_binary()),
        "bigrams": lambda: partial(
            pl.LogisticRegressionCV(Cs=6).fit,
            d.news_bigrams()[0][::2],
            d.news_bigrams()[1][::2] < 10,
        ),
    },
    "live_rows": {
        "usps": lambda: fit(pl.LogisticRegressionCV, d.usps(), cv=3),
        "letter": lambda: fit(pl.LogisticRegressionCV, d.letter(), cv=3),
        "ijcnn1": lambda: fit(pl.LogisticRegressionCV, d.ijcnn1(), cv=3),
    },
    "working_hessian": {
        "fashion": lambda: fit(pl.LinearSVC, d.fashion(2000), penalty="l1", C=0.1),
        "arcene": lambda: fit(Logistic, d.arcene_standardised(), C=100, **L1),
    },
    "lapack": {
        "usps": lambda: fit(Ridge, d.usps()),
        "omniglot": lambda: fit(Ridge, d.omniglot()),
    },
    "class_sums": {
        "letter": lambda: fit(Ridge, d.letter()),
        "embeddings": lambda: fit(Ridge, synthetic.embeddings(20_000, 256, 1000)),
    },
    "rounded_scores": {
        "omniglot": lambda: predict(Ridge, d.omniglot()),
        "embeddings": lambda: predict(Ridge, synthetic.embeddings(10_000, 384, 100)),
    },
    "equal_rows": {"a9a": lambda: workload("a9a"), "w8a": lambda: workload("w8a")},
    "clusters": {
        "covtype": lambda: workload("covtype-50k", rows=30_000),
        "ijcnn1": lambda: workload("large-gamma"),
    },
    "regions": {
        "covtype": lambda: workload("covtype-50k"),
        "ijcnn1": lambda: workload("large-gamma"),
    },
    "grid": {
        "a9a": lambda: workload("a9a"),
        "usps": lambda: workload("usps-poly"),
        "fashion": lambda: workload("fashion-20k"),
    },
    "neighbourhoods": {
        "covtype": lambda: workload("covtype-50k"),
        "ijcnn1": lambda: workload("large-gamma"),
        "protein": lambda: workload("svr-protein", pl.SVR),
    },
    "free_steps": {
        "abalone": lambda: fit(pl.SVR, d.abalone(), C=1000, gamma=0.01),
        "letter": lambda: fit(
            pl.SVC, (d.letter()[0][:2000], d.letter()[1][:2000] % 2), C=1e4, gamma=0.05
        ),
        "plane": lambda: fit(pl.SVC, synthetic.noisy_plane(2000, 3), C=10_000),
    },
    "stored_gram": {
        "usps, in Python": lambda: fit(pl.SVC, d.usps(2000), kernel=rbf),
        "embeddings": lambda: fit(pl.SVC, synthetic.embeddings(2000, 512, 100)),
    },
    "shared_gram": {
        "fashion": lambda: fit(pl.SVCCV, d.fashion(2000), Cs=[1, 10], gammas=[0.01, 0.03]),
        "arcene": lambda: fit(pl.SVCCV, d.arcene_standardised()),
        "embeddings": lambda: fit(pl.SVCCV, synthetic.embeddings(1500, 512, 5), Cs=[1, 10]),
    },
    "rounded_votes": {
        "ijcnn1": lambda: predict(pl.SVC, d.ijcnn1(), 20_000, C=32, gamma=2),
        "usps": lambda: predict(pl.SVC, d.usps(), C=10),
    },
    "duels": {
        "letter": lambda: predict(pl.SVC, d.letter(), C=16, gamma=4),
        "usps": lambda: predict(pl.SVC, d.usps(), C=10),
        "fashion": lambda: predict(pl.SVC, d.fashion(10_000), C=10, gamma=0.01),
    },
    "rounded_products": {
        "ijcnn1": lambda: fit(pl.KernelRidgeClassifier, head(d.ijcnn1(), 15_000), gamma=2, **RBF),
        "a9a": lambda: fit(pl.KernelRidgeClassifier, head(d.a9a(), 15_000), **RBF),
        "usps": lambda: fit(pl.KernelLogisticRegression, d.usps(), C=10, cache_size=50),
    },
    "kept_tiles": {
        "usps": lambda: fit(pl.KernelPCA, d.usps(4000), n_components=10, **RBF),
        "letter": lambda: fit(pl.KernelPCA, head(d.letter(), 4000), n_components=10, **RBF),
    },
    "lanczos": {
        "usps": lambda: fit(pl.KernelPCA, d.usps(4000), n_components=10, **RBF),
        "letter": lambda: fit(pl.KernelPCA, head(d.letter(), 4000), n_components=10, **RBF),
    },
    "pilot": {
        "ijcnn1": lambda: fit(pl.KernelLogisticRegression, head(d.ijcnn1(), 20_000), C=32, gamma=2),
        "w8a": lambda: fit(pl.KernelLogisticRegression, head(d.w8a(), 15_000), C=10),
        "a9a": lambda: fit(pl.KernelLogisticRegression, head(d.a9a(), 15_000)),
    },
    "quick_steps": {
        "ijcnn1": lambda: fit(pl.KernelLogisticRegression, head(d.ijcnn1(), 10_000), C=10, gamma=2),
        "usps": lambda: fit(pl.KernelLogisticRegression, d.usps(4000), C=10),
    },
}


def timed(job):
    start = time.perf_counter()
    job()
    return time.perf_counter() - start


def gain(route, job):
    """The best times of both, taken in turns."""
    turns = []
    while len(turns) < FEWEST_TURNS or np.sum(turns) < SECONDS_EACH:
        with overridden(**{route: False}):
            without = timed(job)
        turns.append([without, timed(job)])
        if without > 3 * turns[-1][1] > SECONDS_EACH:
            break
    return np.min(turns, axis=0)


def main(*routes):
    warnings.simplefilter("ignore")
    print("| route | data | time | gain |\n| :-- | :-- | --: | --: |")
    for route in routes or JOBS:
        for name, make_job in JOBS[route].items():
            try:
                without, usual = gain(route, make_job())
            except LookupError:
                print(f"| {route} | {name} | | not taken |", flush=True)
                continue
            least = "over " * bool(without >= PATIENCE)
            print(
                f"| {route} | {name} | {usual:.2g} s | {least}{without / usual:.2f} |", flush=True
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
