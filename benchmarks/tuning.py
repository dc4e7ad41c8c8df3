"""Time searches and paths beside their peers, and check their answers.

python -m benchmarks.tuning [logistic ridge l1_softmax l2 svc]
"""

import sys
import time
import warnings

import numpy as np
from sklearn import clone, linear_model
from sklearn.model_selection import GridSearchCV

import pylinclf as pl

from . import datasets, synthetic

ROUNDS = 3


def race(*jobs):
    """Each job's best time and its result. They take turns, so that a slow spell meets all."""
    best, results = [np.inf] * len(jobs), [None] * len(jobs)
    for _ in range(ROUNDS):
        for k, job in enumerate(jobs):
            started = time.perf_counter()
            results[k] = job()
            best[k] = min(best[k], time.perf_counter() - started)
    return best, results


def fitting(model, X, y):
    return lambda: clone(model).fit(X, y)


def covtype_100k():
    X, y = datasets.covtype_standardised()
    rows = np.random.RandomState(0).permutation(len(y))[:100_000]
    return X[rows], y[rows]


DATA = {
    "usps": datasets.usps,
    "news": datasets.news_binary,
    "letter": datasets.letter,
    "arcene": datasets.arcene_standardised,
    "covtype-100k": covtype_100k,
    "a9a": datasets.a9a,
    "ijcnn1": datasets.ijcnn1,
}


def logistic():
    """Score errors are against a grid search over exact fits."""
    arguments = {"Cs": 10, "cv": 5, "max_iter": 1000, "scoring": "neg_log_loss"}
    print("| data | ours | scikit-learn | speed-up | our score error | theirs |")
    for name in list(DATA)[:6]:
        X, y = DATA[name]()
        models = (m.LogisticRegressionCV(**arguments, n_jobs=-1) for m in (pl, linear_model))
        (ours, theirs), searches = race(*(fitting(model, X, y) for model in models))
        grid = {"C": searches[0].Cs_}
        exact = GridSearchCV(pl.LogisticRegression(), grid, scoring="neg_log_loss").fit(X, y)
        errors = []
        for search in searches:
            scores = search.scores_
            scores = next(iter(scores.values())) if isinstance(scores, dict) else scores[:, 0]
            errors.append(np.abs(scores.mean(axis=0) - exact.cv_results_["mean_test_score"]).max())
        cells = f"{ours:.2f} s | {theirs:.2f} s | {theirs / ours:.1f}"
        print(f"| {name} | {cells} | {errors[0]:.0e} | {errors[1]:.0e} |", flush=True)


def ridge():
    shapes = {name: DATA[name] for name in ("usps", "covtype-100k", "a9a", "arcene")} | {
        "heart": datasets.heart,
        "3,000 rows of news": lambda: [part[:3000] for part in datasets.news()],
        "5,000 x 1,500, 50 classes": lambda: synthetic.embeddings(5000, 1500, 50),
    }
    print("| data | speed-up for 3 alphas | for 20 |")
    for name, load in shapes.items():
        (X, y), ratios = load(), []
        for alphas in (0.1, 1, 10), np.logspace(-3, 3, 20):
            jobs = (fitting(m.RidgeClassifierCV(alphas), X, y) for m in (pl, linear_model))
            (ours, theirs), (found, expected) = race(*jobs)
            np.testing.assert_allclose(found.best_score_, expected.best_score_, rtol=1e-5)
            ratios.append(f"{theirs / ours:.1f}")
        print(f"| {name} | {' | '.join(ratios)} |", flush=True)


def l1_softmax():
    """Against our own L2 fit, on 10,000 rows of 100 features in 40 classes."""
    y = np.arange(10_000) % 40
    X = np.random.default_rng(0).normal(size=(len(y), 100)) + 2 * np.eye(100)[y]
    print("| columns | L1 | L2 | ratio | objective |")
    for name, rows, optimum in (
        ("as they are", X, 17792.535),
        ("plus 5", X + 5, 17792.535),
        ("in units from 0.01 to 100", X * np.logspace(-2, 2, 100), 20216.491),
    ):
        jobs = (fitting(pl.LogisticRegression(l1_ratio=ratio), rows, y) for ratio in (1, 0))
        (lasso, ridge), (model, _) = race(*jobs)
        assert model.report_.converged
        np.testing.assert_allclose(model.report_.objective, optimum, atol=1e-3)
        cells = f"{lasso:.3f} s | {ridge:.3f} s | {lasso / ridge:.1f}"
        print(f"| {name} | {cells} | {model.report_.objective:.3f} |", flush=True)


def l2():
    print("| data | 20 values from 1e-4 to 1e4 | one fit at 1e4 | ratio |")
    model, Cs = pl.LogisticRegression(), np.logspace(-4, 4, 20)
    for name, load in DATA.items():
        X, y = load()
        (whole, one), (path, cold) = race(
            lambda X=X, y=y: pl.regularization_path(model, X, y, Cs),
            fitting(pl.LogisticRegression(C=Cs[-1]), X, y),
        )
        np.testing.assert_allclose(path[-1].report_.objective, cold.report_.objective, rtol=2e-9)
        print(f"| {name} | {whole:.2f} s | {one:.2f} s | {whole / one:.1f} |", flush=True)


def svc():
    """It uses only what every release has, so run it in a checkout of another to compare."""
    X, y = datasets.covtype_sample(5000)
    wide = {"Cs": 2.0 ** np.arange(-5, 15, 2), "gammas": 2.0 ** np.arange(-15, 5, 2)}
    for name, grid in {"spaced": {"Cs": 10, "gammas": 10}, "C to 2^13": wide}.items():
        (seconds,), (search,) = race(fitting(pl.SVCCV(**grid, cv=5), X, y))
        print(f"{name:10} {seconds:6.2f} s   best score {search.best_score_:.4f}", flush=True)


JOBS = {job.__name__: job for job in (logistic, ridge, l1_softmax, l2, svc)}

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for name in sys.argv[1:] or JOBS:
        JOBS[name]()
