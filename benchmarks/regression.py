"""Time regression beside scikit-learn, and L1 paths beside adelie, celer and skglm.

    PEERS_PYTHON=... python -m benchmarks.regression [jobs shapes paths]

Every answer's objective is checked here. `paths` needs a Python that has the three peers.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
from scipy import sparse
from sklearn import linear_model
from sklearn.datasets import load_diabetes

import pylinclf as pl

from . import datasets, path_peers
from .same_call import geometric_mean
from .tuning import covtype_100k

BLAS_SPIN_SECONDS = 0.15
PATIENCE = 2  # a peer's run is cut off at this many times ours, and a little more


def made(rows, features, targets=(), dtype=float, order="C", density=None):
    """Columns that share a factor, of which a tenth matter."""
    random = np.random.default_rng(0)
    if density:
        X = sparse.random(rows, features, density, "csr", random_state=random)
    else:
        X = random.normal(size=(rows, features)) + random.normal(size=(rows, 1)) / 2
        X = np.asarray(X, dtype, order)
    w = random.normal(size=(features, *targets))
    w[np.arange(features) % 10 > 0] = 0
    y = X @ w
    return X, (y / y.std() + random.normal(size=y.shape) / 2).astype(dtype)


JOBS = {
    "lasso-cv-arcene": (datasets.arcene_standardised, "LassoCV", {}),
    "lasso-news": (datasets.news_binary, "Lasso", {"alpha": 2e-5}),
    "ridge-news": (datasets.news_binary, "Ridge", {}),
    "enet-cv-protein": (datasets.protein, "ElasticNetCV", {}),
}
SHAPES = {
    "diabetes": partial(load_diabetes, return_X_y=True),
    "tall": partial(made, 50_000, 50),
    "float32": partial(made, 50_000, 50, dtype=np.float32),
    "column-major": partial(made, 50_000, 50, order="F"),
    "square": partial(made, 500, 500),
    "wide": partial(made, 100, 3000),
    "sparse": partial(made, 5000, 2000, density=0.005),
    "20 targets": partial(made, 5000, 100, (20,)),
}


def objective(model, X, y):
    """scikit-learn's, of either library's model."""
    coef = np.atleast_2d(model.coef_).astype(float)
    errors = X.astype(float) @ coef.T + model.intercept_ - y.reshape(len(y), -1)
    alpha, name = getattr(model, "alpha_", getattr(model, "alpha", 0)), type(model).__name__
    if name.startswith(("Ridge", "Linear")):
        return np.square(errors).sum() + np.sum(alpha * np.square(coef).sum(axis=1))
    ratio = getattr(model, "l1_ratio_", getattr(model, "l1_ratio", 1))
    penalty = ratio * np.abs(coef).sum() + (1 - ratio) * np.square(coef).sum() / 2
    return np.square(errors).sum() / (2 * len(y)) + alpha * penalty


def same_call(X, y, name, parameters, repeat_seconds):
    """Our time and scikit-learn's. At our alpha, its objective must not be lower."""
    best, models = [], []
    for library in pl, linear_model:
        time.sleep(BLAS_SPIN_SECONDS)
        model, times = getattr(library, name)(**parameters), []
        while sum(times) < repeat_seconds:
            times.append(path_peers.timed(partial(model.fit, X, y))[0])
        best.append(min(times))
        models.append(model)
    ours, theirs = models
    if hasattr(ours, "alpha_"):
        theirs.alpha_ = ours.alpha_
    allowed = 1e-8 * objective(theirs, X, y) + 1e-16 * np.square(y).sum()
    assert ours.report_.converged
    assert objective(ours, X, y) <= objective(theirs, X, y) + allowed
    return best


def jobs():
    print("| job | ours | scikit-learn | speed-up |")
    ratios = []
    for title, (load, name, parameters) in JOBS.items():
        X, y = load()
        ours, theirs = same_call(X, y.astype(float), name, parameters, repeat_seconds=1.5)
        ratios.append(theirs / ours)
        print(f"| {title} | {ours:.3f} s | {theirs:.3f} s | {ratios[-1]:.1f} |", flush=True)
    print(f"| geometric mean | | | {geometric_mean(ratios):.1f} |")


def calls_on(X, y):
    """None stands for a call that scikit-learn refuses, or that would take it very long."""
    alpha = float(np.abs(X.T @ (y - y.mean(axis=0))).max() / len(y) / 50)
    is_dense, has_one_target = not sparse.issparse(X), y.ndim == 1
    return {
        "LinearRegression": ("LinearRegression", {}),
        "positive": ("LinearRegression", {"positive": True}) if is_dense else None,
        "Ridge": ("Ridge", {}),
        "RidgeCV": ("RidgeCV", {"alpha_per_target": not has_one_target}) if is_dense else None,
        "Lasso": ("Lasso", {"alpha": alpha}),
        "positive Lasso": ("Lasso", {"alpha": alpha, "positive": True}),
        "ElasticNet": ("ElasticNet", {"alpha": alpha}),
        "LassoCV": ("LassoCV", {}) if has_one_target else None,
    }


def shapes():
    """Speed-ups."""
    print(f"| data | {' | '.join(calls_on(np.ones((1, 1)), np.ones(1)))} |")
    for title, load in SHAPES.items():
        X, y = load()
        times = [call and same_call(X, y, *call, 0.1) for call in calls_on(X, y).values()]
        cells = [f"{each[1] / each[0]:.1f}" if each else "-" for each in times]
        print(f"| {title} | {' | '.join(cells)} |", flush=True)


PATHS = {  # the loss, the data, how many alphas, and the ratio of the first to the last
    "lasso-arcene": ("lasso", datasets.arcene_standardised, 100, 100),
    "lasso-news": ("lasso", datasets.news_binary, 20, 100),
    "logistic-arcene": ("logistic", datasets.arcene_standardised, 20, 1000),
    "logistic-news": ("logistic", datasets.news_binary, 20, 100),
    "logistic-covtype-100k": ("logistic", covtype_100k, 20, 1000),
}


def our_path(loss, X, y, alphas, tol):
    options = {"tol": tol, "fit_intercept": False}
    if loss == "lasso":
        return pl.Lasso.path(X, y, l1_ratio=1, alphas=alphas, tol=tol)[1]
    model = pl.LogisticRegression(l1_ratio=1, **options)
    path = pl.regularization_path(model, X, y, 1 / (len(y) * alphas))
    return np.vstack([each.coef_ for each in path]).T


def pose_path(title, folder):
    """Saves the problem for the peers, and returns our time."""
    loss, load, count, span = PATHS[title]
    X, y = load()
    y = np.where(y > 0, 1.0, -1.0)
    largest = np.abs(X.T @ y).max() / len(y) / (1 if loss == "lasso" else 2)
    alphas = largest / np.geomspace(1, span, count)
    solve, values = (partial(f, loss, X, y, alphas) for f in (our_path, path_peers.objectives))
    optima = values(solve(1e-10))
    seconds = path_peers.time_to_accuracy(
        solve,
        10.0 ** -np.arange(2, 10),
        lambda coef: np.all(values(coef) <= optima * (1 + path_peers.ACCURACY)),
    )
    given = {"loss": loss, "y": y, "alphas": alphas, "optima": optima}
    if sparse.issparse(X):
        sparse.save_npz(Path(folder, f"{title}.X.npz"), sparse.csc_matrix(X), compressed=False)
    else:
        given["X"] = X
    np.savez(Path(folder, title), **given, patience=PATIENCE * seconds)
    return seconds


def paths():
    """Each side gets the loosest tol, by powers of ten, at which every objective is accurate."""
    print(f"| path | ours | {' | '.join(path_peers.PEERS)} | speed-up |")
    with tempfile.TemporaryDirectory() as folder:
        times = {title: pose_path(title, folder) for title in PATHS}
        command = [os.environ["PEERS_PYTHON"], "-P", path_peers.__file__, folder, *PATHS]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as peers:
            for (title, ours), line in zip(times.items(), peers.stdout, strict=True):
                results = json.loads(line).values()
                cells = [f"{'' if is_done else 'over '}{time:.3f} s" for time, is_done in results]
                best, is_done = min(results)
                ratio = f"{'' if is_done else 'over '}{best / ours:.1f}"
                print(f"| {title} | {ours:.3f} s | {' | '.join(cells)} | {ratio} |", flush=True)


PARTS = {part.__name__: part for part in (jobs, shapes, paths)}

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for name in sys.argv[1:] or PARTS:
        PARTS[name]()
