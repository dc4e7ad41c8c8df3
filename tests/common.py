"""Data, estimators and independent checks that several test files use."""

import itertools
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import load_svmlight_file

import pylinclf as pl

LINEAR = [
    pl.LogisticRegression(tol=1e-12),
    pl.LogisticRegression(l1_ratio=0.5, tol=1e-12),
    pl.LinearSVC(tol=1e-12),
    pl.LinearSVC(loss="hinge", tol=1e-11),
    pl.RidgeClassifier(),
]
# Each has one optimum, and gets close enough to it that two fits can be compared.
CONVEX = [
    *LINEAR,
    pl.SVC(tol=1e-9, decision_function_shape="ovo"),
    pl.SVC(kernel="linear", tol=1e-9, decision_function_shape="ovo"),
    pl.NuSVC(nu=0.4, tol=1e-9, decision_function_shape="ovo"),
    pl.KernelLogisticRegression(tol=1e-12),
    pl.KernelRidgeClassifier(),
]
SEARCHES = [
    pl.SVCCV(Cs=2, gammas=2, cv=2),
    pl.LogisticRegressionCV(Cs=[0.1, 1], cv=2, tol=1e-12),
    pl.LinearSVCCV(Cs=[0.1, 1], cv=2, tol=1e-12),
    pl.RidgeClassifierCV(),
]
CLASSIFIERS = [*CONVEX, pl.Perceptron(), pl.KernelPerceptron(), *SEARCHES]
REGRESSORS = [
    pl.SVR(tol=1e-9),
    pl.NuSVR(tol=1e-9),
    pl.LinearSVR(epsilon=0.1, tol=1e-11),
    pl.LinearSVR(epsilon=0.1, loss="squared_epsilon_insensitive", tol=1e-12),
    pl.LinearRegression(),
    pl.Ridge(),
    pl.Lasso(0.05, tol=1e-12),
    pl.ElasticNet(0.05, tol=1e-12),
]
ESTIMATORS = [
    *CLASSIFIERS,
    *REGRESSORS,
    pl.SVRCV(Cs=2, gammas=2, epsilons=1, cv=2, tol=1e-9),
    pl.RidgeCV(),
    pl.LassoCV(alphas=3, cv=2, tol=1e-12),
    pl.ElasticNetCV(alphas=3, cv=2, tol=1e-12),
    pl.OneClassSVM(tol=1e-9),
    pl.KernelRidge(kernel="rbf"),
    pl.KernelPCA(2, kernel="rbf"),
    pl.Nystroem(n_components=8, random_state=0),
]


def each(estimators):
    """Parametrise a test, which gets `estimator`, and must clone it."""
    return pytest.mark.parametrize("estimator", estimators, ids=lambda value: type(value).__name__)


def blobs(n, classes=2, d=3, sep=2.0, seed=0):
    y = np.arange(n) % classes
    noise = np.random.default_rng(seed).normal(size=(n, d))
    return noise + sep * np.eye(max(classes, d))[y][:, :d], y


def islands(n, classes=2, seed=0):
    """Two continuous columns and six one-hot ones, which a large gamma makes nearly independent."""
    random = np.random.default_rng(seed)
    plane, island = random.random((n, 2)), random.integers(6, size=n)
    wave = np.sin(6 * plane[:, 0] + island) + plane[:, 1] + 0.3 * random.normal(size=n)
    y = np.digitize(wave, np.quantile(wave, np.arange(1, classes) / classes))
    return np.column_stack([plane, np.eye(6)[island]]), y


def wavy_plane(n=200):
    X = blobs(n)[0]
    return X, X @ [1, -2, 0.5] + 0.3 * np.sin(np.arange(n))


def outputs(model, X):
    """Whichever numbers the estimator gives for each row."""
    name = next(n for n in ("decision_function", "transform", "predict") if hasattr(model, n))
    return getattr(model, name)(X)


def dense(X):
    return X.toarray() if sparse.issparse(X) else np.asarray(X)


def svm_pairs(model, y):
    """Each pair's rows, their signs, and their alphas."""
    labels = np.searchsorted(model.classes_, y)
    coef = np.zeros((len(y), len(model.classes_) - 1))
    coef[model.support_] = np.abs(model.dual_coef_.T)
    for first, second in itertools.combinations(range(len(model.classes_)), 2):
        rows = np.flatnonzero((labels == first) | (labels == second))
        is_first = labels[rows] == first
        yield rows, np.where(is_first, 1.0, -1.0), coef[rows, np.where(is_first, second - 1, first)]


def read_libsvm(name, features=None):
    if "PYLINCLF_DATA" not in os.environ:
        pytest.skip("PYLINCLF_DATA does not name the data directory")
    import lzma

    with lzma.open(Path(os.environ["PYLINCLF_DATA"]) / f"{name}.xz") as file:
        X, y = load_svmlight_file(file, n_features=features)
    return X.toarray(), y


def run_python(code, **environment):
    """Run a script in a new interpreter, and return what it printed."""
    result = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(code)],
        env=os.environ | environment,
        cwd=Path(__file__).parents[1],
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout
