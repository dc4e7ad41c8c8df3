"""Fit random, awkward problems, and check every claim of convergence independently.

    python tools/random_problems.py FIRST_SEED LAST_SEED

It prints each problem that fails, and the count of each outcome. A hang or a crash ends it with a
traceback.
"""

import collections
import faulthandler
import itertools
import sys
import warnings

import numpy as np
from scipy import optimize, sparse, special
from scipy.spatial.distance import cdist

import pylinclf as pl

SECONDS_PER_PROBLEM = 120
EPSILON = np.finfo(float).eps


def random_data(random):
    rows, d = int(np.exp(random.uniform(1.7, 6.5))), int(np.exp(random.uniform(0, 4.5)))
    y = np.arange(rows) % random.choice([2, 2, 3, 4])
    X = random.normal(size=(rows, d)) + random.choice([0, 1, 4]) * random.normal(size=(4, d))[y]
    spoilers = [
        lambda: X * (random.random(X.shape) < 0.2),
        lambda: np.round(X),
        lambda: X[random.integers(rows // 2, size=rows)],
        lambda: X * 10 ** random.uniform(-3, 3, d),
        lambda: X + 10 ** random.uniform(0, 4),
        lambda: np.column_stack([X, X[:, 0], np.ones(rows)]),
        lambda: X.astype(np.float32),
    ]
    for spoil in spoilers:
        X = spoil() if random.random() < 0.2 else X
    weights = random.integers(4, size=rows) if random.random() < 0.3 else np.ones(rows)
    weights[:4] = 1
    return X, y, weights


def random_kernel(random, X):
    """Parameters, and the Gram matrix by direct formulas."""
    name = random.choice(["linear", "rbf", "rbf", "poly", "laplacian"])
    gamma = 10 ** random.uniform(-1, 1) / (X.shape[1] * X.var() or 1)
    K = {
        "linear": lambda: X @ X.T,
        "rbf": lambda: np.exp(-gamma * cdist(X, X, "sqeuclidean")),
        "poly": lambda: (gamma * X @ X.T + 1) ** 2,
        "laplacian": lambda: np.exp(-gamma * cdist(X, X, "cityblock")),
    }[name]()
    return {"kernel": str(name), "gamma": gamma, "degree": 2, "coef0": 1}, K


def check_svm(model, K, y, costs):
    coef = np.zeros((len(y), len(model.classes_) - 1))
    coef[model.support_] = np.abs(model.dual_coef_.T)
    for first, second in itertools.combinations(model.classes_, 2):
        rows = np.flatnonzero(np.isin(y, (first, second)) & (costs > 0))
        signs = np.where(y[rows] == first, 1, -1)
        alpha, block = coef[rows, np.where(signs > 0, second - 1, first)], K[np.ix_(rows, rows)]
        gradient = signs - block @ (signs * alpha)
        rises = np.where(signs > 0, alpha < costs[rows], alpha > 0)
        falls = np.where(signs > 0, alpha > 0, alpha < costs[rows])
        own_rounding = 4 * EPSILON * (np.abs(block) @ alpha).max()
        violation = gradient[rises].max(initial=-np.inf) - gradient[falls].min(initial=np.inf)
        assert violation <= 2 * model.tol + own_rounding, f"KKT violation {violation}"
        assert abs(signs @ alpha) <= 1e-9 * alpha.sum(), "the equality fails"


def losses(name, scores, y):
    """Each row's loss, and its derivative by the scores."""
    signs = np.where(
        y[:, None] == (np.arange(scores.shape[1]) if scores.shape[1] > 1 else 1), 1, -1
    )
    slack = 1 - signs * scores
    if name == "logistic" and scores.shape[1] > 1:
        logs = special.log_softmax(scores, axis=1)
        return -logs[signs > 0], np.exp(logs) - (signs > 0)
    values, slopes = {
        "logistic": lambda: (np.logaddexp(0, slack - 1), special.expit(slack - 1)),
        "hinge": lambda: (slack.clip(0), slack > 0),
        "squared_hinge": lambda: (slack.clip(0) ** 2, 2 * slack.clip(0)),
        "squared": lambda: (slack**2, 2 * slack),
    }[name]()
    return values.sum(axis=1), -signs * slopes


def check_primal(model, X, coef, scores, y, costs, loss, l1=0.0):
    """SciPy starts from our answer, and must not improve on it."""

    def objective(step):
        change, shift = np.split(step.reshape(len(coef), -1), [-1], axis=1)
        w = coef + change / scale
        moved = scores + centred @ (change / scale).T + shift.T * model.fit_intercept
        values, slopes = losses(loss, moved, y)
        slopes = costs[:, None] * slopes
        pull = (slopes.T @ centred + l1 * np.sign(w) + (1 - l1) * w) / scale
        value = costs @ values + l1 * np.abs(w).sum() + (1 - l1) * (w**2).sum() / 2
        return value, np.column_stack([pull, slopes.sum(axis=0) * model.fit_intercept]).ravel()

    centred = X - X.mean(axis=0) * model.fit_intercept
    scale = np.sqrt(np.square(centred).mean(axis=0)) + 1e-3
    start = np.zeros(len(coef) * (X.shape[1] + 1))
    options = {"maxiter": 25, "ftol": 0, "gtol": 0}
    best = optimize.minimize(objective, start, jac=True, method="L-BFGS-B", options=options).fun
    assert objective(start)[0] - best <= 1e-5 * best + 1e-9, f"{objective(start)[0]} > {best}"


def check_expansion(model, X, K, scores, y, costs, loss):
    """The same check, on explicit features of the kernel."""
    coef = np.zeros_like(scores)
    coef[model.support_] = model.dual_coef_.T
    values, vectors = np.linalg.eigh(K)
    kept = values > 1e-12 * values[-1]
    features = vectors[:, kept] * np.sqrt(values[kept])
    weights = getattr(model, "_weights", None)
    if weights is not None:
        return check_primal(model, X, weights, scores, y, costs, loss)
    check_primal(model, features, coef.T @ features, scores, y, costs, loss)


def run(seed):
    random = np.random.default_rng(seed)
    stored, y, weights = random_data(random)
    X, C = stored.astype(float), 10 ** random.uniform(-3, 4)
    stored = sparse.csr_array(stored) if random.random() < 0.3 else stored
    kernel, K = random_kernel(random, X)
    free = {"fit_intercept": bool(random.random() < 0.8)}
    l1, solver = random.choice([0, 0, 0.5, 1]), str(random.choice(["auto", "cd", "newton"]))
    model = [
        pl.SVC(C=C, **kernel),
        pl.SVC(C=C, tol=1e-5, shrinking=False, **kernel),
        pl.LogisticRegression(C=C, l1_ratio=l1, solver=solver, **free),
        pl.LinearSVC(C=C, penalty="l1" if l1 == 1 else "l2", **free),
        pl.LinearSVC(C=C, loss="hinge", **free),
        pl.RidgeClassifier(0.5 / C, **free),
        pl.Perceptron(**free),
        pl.KernelPerceptron(**kernel, **free),
        pl.KernelLogisticRegression(C=C, **kernel, **free),
        pl.KernelRidgeClassifier(0.5 / C, cache_size=random.choice([0.1, 100]), **kernel, **free),
        pl.KernelRidge(0.5 / C, **kernel),
        pl.KernelPCA(2, **kernel),
        pl.Nystroem(n_components=len(y), **kernel),
        pl.SVCCV(Cs=[C, C / 10], gammas=[kernel["gamma"]]),
    ][seed % 14]
    name = type(model).__name__
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model.fit(stored, y, *[weights] * hasattr(model, "score"))
    if name != "Nystroem" and not model.report_.converged:
        assert caught or "Perceptron" in name, "it stopped early in silence"
        return name, model.report_.stop_reason

    if hasattr(model, "classes_") and "SVC" not in (name, name[:-2]):
        scores = model.decision_function(stored).reshape(len(y), -1)
    if name == "SVC":
        check_svm(model, K, y, C * weights)
    elif name == "SVCCV":
        K = np.exp(-kernel["gamma"] * cdist(X, X, "sqeuclidean"))
        check_svm(model.best_estimator_, K, y, model.best_params_["C"] * weights)
    elif "Perceptron" in name:
        assert np.array_equal(model.predict(stored)[weights > 0], y[weights > 0]), "a mistake"
    elif name in ("LogisticRegression", "LinearSVC", "RidgeClassifier"):
        loss = getattr(model, "loss", "squared" if name == "RidgeClassifier" else "logistic")
        l1 = getattr(model, "l1_ratio", getattr(model, "penalty", None) == "l1")
        check_primal(model, X, np.atleast_2d(model.coef_), scores, y, C * weights, loss, float(l1))
    elif hasattr(model, "classes_"):
        loss = "squared" if "Ridge" in name else "logistic"
        check_expansion(model, X, K, scores, y, C * weights, loss)
    elif name == "KernelRidge" and model.kernel == "linear":
        roots = np.sqrt(weights)
        tall = np.vstack([roots[:, None] * X, np.sqrt(model.alpha) * np.eye(X.shape[1])])
        expected = X @ np.linalg.lstsq(tall, np.r_[roots * y, np.zeros(X.shape[1])], rcond=None)[0]
        assert np.allclose(roots * model.predict(stored), roots * expected, atol=1e-5), "the fit"
    elif name == "KernelRidge":
        error = weights * (y - K @ model.dual_coef_) - model.alpha * model.dual_coef_
        assert np.linalg.norm(error) <= 1e-4 * np.linalg.norm(weights * y), "a residual"
    elif name == "KernelPCA":
        centring = np.eye(len(y)) - 1 / len(y)
        values = np.linalg.eigvalsh(centring @ K @ centring)[:-3:-1]
        rounding = 10 * EPSILON * np.linalg.norm(K)
        assert np.allclose(model.eigenvalues_, values, atol=1e-8 * values[0] + rounding), "spectrum"
    else:
        features = model.transform(X)
        assert np.abs(features @ features.T - K).max() <= 1e-9 * np.linalg.norm(K), "the features"
    return name, "checked"


if __name__ == "__main__":
    faulthandler.enable()
    counts = collections.Counter()
    for seed in range(int(sys.argv[1]), int(sys.argv[2]) + 1):
        faulthandler.dump_traceback_later(SECONDS_PER_PROBLEM, exit=True)
        try:
            outcome = run(seed)
        except Exception as error:
            outcome = "any", "refuted" if isinstance(error, AssertionError) else "raised"
            print(seed, seed % 14, repr(error), flush=True)
        counts[outcome] += 1
    for (name, outcome), count in sorted(counts.items()):
        print(f"{name:26}{outcome:12}{count}")
    sys.exit(any(name == "any" for name, _ in counts))
