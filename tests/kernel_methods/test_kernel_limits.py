"""Time, memory and threads may end or refuse a kernel fit, but never change its result."""

import itertools
import math
import threading
import time
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import log_expit
from sklearn import clone
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_info, threadpool_limits

import pylinclf as pl
from pylinclf import _reference as ref
from pylinclf._runtime import memory, run
from pylinclf._solvers import lapack

from ..common import blobs, each, outputs

MODELS = [
    pl.KernelRidge(0.01, kernel="rbf", gamma=0.2),
    pl.KernelRidge(0.01, kernel="rbf", gamma=0.2, fit_intercept=True, cache_size=1),
    pl.KernelRidgeClassifier(0.01, gamma=0.2),
    pl.KernelLogisticRegression(C=100, gamma=0.2),
    pl.KernelPCA(3, kernel="rbf", gamma=0.2),
    pl.KernelPCA(kernel="rbf", gamma=0.2),
]


@each([*MODELS[:3], pl.KernelLogisticRegression(), MODELS[4], pl.KernelPerceptron(max_iter=2)])
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_free_memory_may_refuse_a_fit_but_changes_no_bit(estimator, monkeypatch):
    X, y = blobs(500, d=120)
    estimator = clone(estimator).set_params(gamma=0.01)
    expected = outputs(clone(estimator).fit(X, y), X[:5])
    monkeypatch.setattr(memory, "_ALWAYS_AVAILABLE", 0)
    fitted = 0
    for free in 4.5e6, 3e6, 3e5, 1e5:
        monkeypatch.setattr(memory, "available_bytes", lambda free=free: int(free))
        try:
            model = clone(estimator).fit(X, y)
        except memory.TooLargeError:
            continue
        fitted += 1
        assert_array_equal(outputs(model, X[:5]), expected)
    assert fitted


@each([*MODELS, pl.KernelPerceptron(), pl.Nystroem(n_components=400, random_state=0)])
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_no_count_of_threads_changes_a_bit(estimator):
    X, y = blobs(1050, d=4)
    models = []
    for threads in 1, 3:
        with threadpool_limits(threads):
            limits = threadpool_info()
            models.append(clone(estimator).fit(X, y))
            assert threadpool_info()[: len(limits)] == limits
    assert_array_equal(outputs(models[0], X[:50]), outputs(models[1], X[:50]))


class Clock:
    """It advances by one second each time that a fit looks at it."""

    def __init__(self, monkeypatch, interrupt_at=math.inf):
        self.looks, self.interrupt_at = 0, interrupt_at
        monkeypatch.setattr(run, "time", SimpleNamespace(perf_counter=self.perf_counter))

    def perf_counter(self):
        self.looks += 1
        if self.looks == self.interrupt_at:
            raise KeyboardInterrupt
        return self.looks


def true_objective(model, K, y):
    is_regressor = isinstance(model, pl.KernelRidge)
    a, signs = np.zeros(len(y)), 2 * y - 1
    a[slice(None) if is_regressor else model.support_] = np.ravel(model.dual_coef_)
    scores = K @ a + model.intercept_
    if isinstance(model, pl.KernelLogisticRegression):
        return a @ K @ a / 2 - model.C * log_expit(signs * scores).sum()
    return np.square((y if is_regressor else signs) - scores).sum() + model.alpha * a @ K @ a


@each(MODELS[:4])
@pytest.mark.parametrize("share", [0, 0.2, 0.4, 0.6, 0.8])
def test_a_fit_cut_short_anywhere_gives_a_sound_model(estimator, share, monkeypatch):
    X, y = blobs(600)
    clock = Clock(monkeypatch)
    best = clone(estimator).set_params(n_jobs=1).fit(X, y).report_.objective
    model = clone(estimator).set_params(max_time=int(share * clock.looks), n_jobs=1)
    with pytest.warns(ConvergenceWarning, match="max_time"):
        report = model.fit(X, y).report_
    assert report.objective == pytest.approx(true_objective(model, ref.rbf(X, X, 0.2), y), rel=1e-5)
    assert -1e-9 * best <= report.objective - best <= report.duality_gap + 1e-9 * best
    if share == 0:
        assert np.mean((model.predict(X) > 0.5) == y) > 0.85
    assert model.set_params(max_time=None, warm_start=True).fit(X, y).report_.converged


@pytest.mark.parametrize(
    ("components", "looks"), [*itertools.product([3, 40, None], [0, 4, 9]), (3, 14), (40, 14)]
)
def test_kernel_pca_cut_short_gives_orthonormal_estimates(components, looks, monkeypatch):
    X, _ = blobs(950)
    K = ref.rbf(X, X, 0.1)
    K = K - K.mean(axis=0) - K.mean(axis=1)[:, None] + K.mean()
    Clock(monkeypatch)
    model = pl.KernelPCA(components, kernel="rbf", gamma=0.1, max_time=looks, n_jobs=1)
    with pytest.warns(ConvergenceWarning, match="max_time"):
        model.fit(X)
    values, vectors = model.eigenvalues_, model.eigenvectors_
    assert components in (None, len(values))
    assert_allclose(vectors[:, :3].T @ vectors[:, :3], np.eye(3), atol=1e-12)
    assert_allclose(vectors.T @ K @ vectors, np.diag(values), atol=1e-8)
    assert_allclose(model.transform(X)[:, :3], K @ vectors[:, :3] / values[:3] ** 0.5, atol=1e-8)


@each([*MODELS[:3], pl.KernelLogisticRegression(C=1e4), MODELS[5]])
def test_the_set_up_stops_computing_kernel_values_at_the_deadline(estimator, monkeypatch):
    X, y = blobs(2000)
    values = 0

    def kernel(rows, others):
        nonlocal values
        if values < 2e5 <= values + len(rows) * len(others):
            time.sleep(0.06)  # the core looks at the clock no more often
        values += len(rows) * len(others)
        return ref.rbf(rows, others, 0.2)

    monkeypatch.setattr(run, "time", SimpleNamespace(perf_counter=lambda: values))
    model = clone(estimator).set_params(kernel=pl.kernels.Function(kernel), max_time=2e5)
    with pytest.warns(ConvergenceWarning, match="max_time"):
        model.fit(X, y)
    one_product = len(X) ** 2 * isinstance(model, pl.KernelPCA)
    assert values - one_product < len(X) ** 2 / 3


def test_the_inverse_transform_shares_the_deadline(monkeypatch):
    X, _ = blobs(60)
    clock = Clock(monkeypatch)
    pl.KernelPCA(2, kernel="rbf", max_time=1e9).fit(X)
    model = pl.KernelPCA(2, kernel="rbf", fit_inverse_transform=True, max_time=clock.looks)
    with pytest.warns(ConvergenceWarning, match="max_time"):
        assert model.fit(X).report_.stop_reason == "max_time"


@each([MODELS[0], MODELS[5]])
def test_an_interrupt_in_a_factorisation_leaves_nothing_behind(estimator, monkeypatch):
    X, y = blobs(1100)
    model = clone(estimator).set_params(n_jobs=3)
    with threadpool_limits(2, "blas"):
        limits = threadpool_info()
        clock = Clock(monkeypatch, interrupt_at=12)
        with pytest.raises(KeyboardInterrupt):
            model.fit(X, y)
        assert threadpool_info() == limits
    assert clock.looks < 16
    assert not hasattr(model, "X_fit_")


def test_a_fit_does_not_wait_for_a_long_call_to_lapack(monkeypatch):
    call, started, released = lapack._call, threading.Event(), threading.Event()

    def held(*arguments):
        if not started.is_set():
            started.set()
            released.wait(60)
        return call(*arguments)

    monkeypatch.setattr(lapack, "_call", held)
    monkeypatch.setattr(run, "time", SimpleNamespace(perf_counter=started.is_set))
    running = set(threading.enumerate())
    with threadpool_limits(2, "blas"):
        limits = threadpool_info()
        with pytest.warns(ConvergenceWarning, match="max_time"):
            pl.KernelPCA(max_time=1).fit(blobs(900)[0])
        (abandoned,) = set(threading.enumerate()) - running
        released.set()
        abandoned.join()
        assert threadpool_info() == limits
