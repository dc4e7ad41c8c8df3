"""On thousands of rows, rough products steer the solvers. The verdict must not rest on them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import logsumexp, softmax
from sklearn import clone

import pylinclf as pl
from pylinclf import _reference as ref
from pylinclf._runtime.routes import overridden

from ..common import blobs, each, islands, outputs

ROWS = 2400


def problem(kind, classes):
    if kind == "islands":
        return *islands(ROWS, classes), 8
    return *blobs(
        ROWS, classes, d=100 if kind == "costly" else 6
    ), 0.01 if kind == "costly" else 0.4


@pytest.mark.parametrize("kind", ["islands", "cheap", "costly"])
@pytest.mark.parametrize(("classes", "C"), [(2, 0.01), (2, 30), (2, 900), (3, 10)])
def test_the_logistic_gap_is_true(kind, classes, C):
    X, y, gamma = problem(kind, classes)
    model = pl.KernelLogisticRegression(C=C, gamma=gamma, fit_intercept=False).fit(X, y)
    K, report = ref.rbf(X, X, gamma), model.report_

    def primal_and_dual():
        a = np.zeros((ROWS, len(model.dual_coef_)))
        a[model.support_] = model.dual_coef_.T
        scores = K @ a * ([0, 1] if classes == 2 else 1)
        losses = logsumexp(scores, axis=1) - scores[np.arange(ROWS), y]
        primal = C * losses.sum() + np.sum(a * (K @ a)) / 2
        # With no intercept, the gap at the loss's own slopes is half the gradient's squared length.
        gradient = a + C * (softmax(scores, axis=1) - np.eye(classes)[y])[:, -a.shape[1] :]
        return primal, primal - np.sum(gradient * (K @ gradient)) / 2

    primal = primal_and_dual()[0]
    assert report.converged
    assert report.objective == pytest.approx(primal, rel=1e-10)
    model.set_params(tol=1e-12, warm_start=True).fit(X, y)
    assert primal - primal_and_dual()[1] <= report.duality_gap + 1e-11 * primal


@pytest.mark.parametrize("kind", ["islands", "cheap", "costly"])
@pytest.mark.parametrize(("alpha", "scale"), [(1, 1), (0.01, 1e100), (1e-4, 1e-100)])
def test_ridge_beyond_its_cache_reaches_the_direct_solution(kind, alpha, scale):
    X, y, gamma = problem(kind, 2)
    model = pl.KernelRidge(alpha, kernel="rbf", gamma=gamma, cache_size=20).fit(X, scale * y)
    K, a = ref.rbf(X, X, gamma), model.dual_coef_ / scale
    residual = y - K @ a - alpha * a
    assert model.report_.converged
    assert residual @ residual <= 1.01 * model.tol * alpha * (a @ y)


@each(
    [
        pl.KernelLogisticRegression(C=10, gamma=0.01),
        pl.KernelRidgeClassifier(gamma=0.01, cache_size=40),
        pl.KernelPCA(3, kernel="rbf", gamma=0.01),
    ]
)
def test_neither_threads_nor_kept_tiles_change_a_bit(estimator, monkeypatch):
    X, y, _ = problem("costly", 3)
    expected = outputs(clone(estimator).set_params(n_jobs=1).fit(X, y), X[:50])
    for name in "kernel_logistic", "kernel_ridge", "kernel_pca":
        monkeypatch.setattr(f"pylinclf._solvers.{name}.cache_bytes", lambda *_: 9_000_000)
    assert_array_equal(outputs(clone(estimator).set_params(n_jobs=3).fit(X, y), X[:50]), expected)


@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf"])
@pytest.mark.parametrize("classes", [2, 3])
def test_a_warm_start_at_the_optimum_takes_no_steps(kernel, classes):
    X, y = blobs(300, classes, sep=1)
    X += 100 * (kernel == "linear")
    model = pl.KernelLogisticRegression(C=100, kernel=kernel, degree=2, coef0=1, warm_start=True)
    expected = model.fit(X, y).decision_function(X)
    assert model.set_params(max_iter=1).fit(X, y).report_.converged
    assert_allclose(model.decision_function(X), expected, atol=1e-4)


def test_a_few_newton_steps_are_still_enough():
    X, y, gamma = problem("cheap", 2)
    assert pl.KernelLogisticRegression(C=30, gamma=gamma, max_iter=12).fit(X, y).report_.converged


def rounded_kernel(rows):
    """Computed in float32, so that it is not quite symmetric."""
    X, y = blobs(rows, d=10)
    X = X.astype(np.float32)
    squares = np.square(X).sum(axis=1)
    return np.exp(-(squares[:, None] - 2 * X @ X.T + squares) / 10), y


def test_components_of_a_rounded_kernel_converge():
    assert pl.KernelPCA(5, kernel="precomputed").fit(rounded_kernel(500)[0]).report_.converged


def test_the_ridge_gap_is_about_the_matrix_as_given():
    K, y = rounded_kernel(1000)
    model = pl.KernelRidge(0.1, kernel="precomputed", cache_size=3, tol=1e-14).fit(K, y)
    residual = y - K.astype(float) @ model.dual_coef_ - 0.1 * model.dual_coef_
    assert residual @ residual <= 1.01 * model.report_.duality_gap


@pytest.mark.parametrize("classes", [2, 3])
def test_the_logistic_optimum_is_the_same_without_a_pilot(classes):
    X, y = blobs(700, classes, d=6)
    model, weights = pl.KernelLogisticRegression(C=2000, gamma=0.4), np.arange(700) % 7 > 0
    with overridden(pilot=False):
        plain = model.fit(X, y, weights).report_
    assert model.fit(X, y, weights).report_.converged
    assert model.report_.objective == pytest.approx(plain.objective, rel=1e-8)
