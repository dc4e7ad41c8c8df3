"""max_time bounds the whole fit. These tests count work, and never wall time."""

import time

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import clone

import pylinclf as pl
from pylinclf import _core
from pylinclf import _reference as ref

from ..common import blobs, each

pytestmark = pytest.mark.filterwarnings("ignore:.*reached max_time")


class CountingKernel:
    """An RBF kernel. It sleeps for ``pause`` seconds, once, when it has given ``budget`` values."""

    def __init__(self, budget=np.inf, pause=0):
        self.values, self.budget, self.pause = 0, budget, pause

    def __deepcopy__(self, memo):
        return self

    def __call__(self, X, Z):
        if self.values < self.budget <= self.values + len(X) * len(Z):
            time.sleep(self.pause)
        self.values += len(X) * len(Z)
        return ref.rbf(X, Z, 0.3)


def nu_objective(model):
    """What a nu machine minimises: ||w||^2, for coefficients of a fixed total size."""
    beta = model.dual_coef_[0] / np.abs(model.dual_coef_).sum()
    return beta @ ref.rbf(model.support_vectors_, model.support_vectors_, 0.3) @ beta


@each([pl.OneClassSVM(), pl.NuSVC()])
def test_a_nu_machine_with_no_time_for_its_start_still_makes_progress(estimator):
    X, y = blobs(6000)
    kernel = CountingKernel()
    model = clone(estimator).set_params(kernel=kernel, max_time=0, warm_start=True)
    objectives = [nu_objective(model.fit(X, y)) for _ in range(3)]
    assert kernel.values / 3 < 0.2 * len(X) ** 2  # the start's gradient alone takes 0.5
    assert objectives[0] > objectives[1] > objectives[2]
    assert (model.report_.stop_reason, model.report_.duality_gap) == ("max_time", np.inf)
    if isinstance(model, pl.NuSVC):
        assert model.score(X[:500], y[:500]) > 0.88
    else:
        assert 0.4 < np.mean(model.predict(X[:500]) == 1) < 0.6


@each([pl.SVC(), pl.NuSVC(), pl.OneClassSVM(), pl.SVR(), pl.KernelLogisticRegression()])
def test_a_limit_that_is_not_reached_changes_no_bit(estimator):
    X, y = blobs(2500 if isinstance(estimator, pl.KernelLogisticRegression) else 14_000, sep=3)
    free, timed = (clone(estimator).set_params(max_time=limit).fit(X, y) for limit in (None, 1e6))
    assert_array_equal(timed.dual_coef_, free.dual_coef_)


@each([pl.SVC(), pl.SVR(), pl.KernelPerceptron()])
def test_a_deadline_inside_a_product_or_a_pass_ends_it(estimator):
    X, y = blobs(20_000, sep=0.5)
    kernel = CountingKernel(budget=1.5e6, pause=1.3)
    model = clone(estimator).set_params(kernel=kernel, max_time=1).fit(X, y)
    assert model.report_.stop_reason == "max_time"
    assert kernel.values < 1.5 * kernel.budget
    if isinstance(model, pl.SVC) and model.support_.size:
        beta, vectors = model.dual_coef_[0], model.support_vectors_
        dual = np.abs(beta).sum() - beta @ ref.rbf(vectors, vectors, 0.3) @ beta / 2
        assert model.report_.objective == pytest.approx(dual)


def test_pairs_are_not_begun_after_the_deadline_and_keep_their_model():
    X, y = blobs(9000, 60, 60, sep=4)
    model = pl.SVC(decision_function_shape="ovo", warm_start=True).fit(X, y)
    expected = model.decision_function(X[:20])
    report = model.set_params(max_time=0).fit(X, y).report_
    assert (report.stop_reason, report.duality_gap) == ("max_time", np.inf)
    assert set(report.history["subproblem"]) <= {0}
    assert_allclose(model.decision_function(X[:20]), expected, atol=1e-2)


def test_no_probability_fold_is_begun_after_the_deadline(monkeypatch):
    X, y = blobs(300)
    model = pl.SVC(probability=True, warm_start=True).fit(X, y)
    fits, train = [], _core.fit_svm
    monkeypatch.setattr(_core, "fit_svm", lambda *job: fits.append(job) or train(*job))
    model.set_params(max_time=0).fit(X, y)
    assert (len(fits), model.report_.stop_reason) == (1, "max_time")
    assert_array_equal(model.predict_proba(X).argmax(axis=1), model.predict(X))


@each([pl.LinearSVC(), pl.LinearSVC(loss="hinge"), pl.LogisticRegression(l1_ratio=1)])
def test_labels_are_not_begun_after_the_deadline(estimator):
    X = sparse.random(10_000, 2000, density=0.003, format="csr", random_state=0)
    Y = sparse.eye(500, format="csr")[np.arange(10_000) % 500]
    report = clone(estimator).set_params(max_time=0).fit(X, Y).report_
    assert (report.stop_reason, report.duality_gap) == ("max_time", np.inf)
    assert set(report.history["subproblem"]) == {0}


def test_a_path_returns_at_the_deadline():
    X, y = blobs(20_000, 10, 50)
    path = pl.regularization_path(pl.LogisticRegression(max_time=0), X, y, Cs=np.logspace(-2, 2))
    assert {model.report_.stop_reason for model in path} == {"max_time"}
    assert sum(len(model.report_.history["objective"]) > 0 for model in path) == 1


def test_a_long_newton_step_is_abandoned():
    """A busy machine only makes the deadline come after less work."""
    X, y = blobs(20_000, 20, 100)

    def work(**limit):
        start = time.thread_time()
        pl.LogisticRegression(solver="newton", n_jobs=1, l1_ratio=1, **limit).fit(X + 50, y)
        return time.thread_time() - start

    with pytest.warns(match="max_iter"):
        one_step = work(max_iter=1)
    assert work(max_time=one_step / 3) < 0.75 * one_step


def test_kernel_pca_does_not_evaluate_all_of_a_python_kernel_after_the_deadline():
    X, _ = blobs(480)
    kernel = CountingKernel()
    pl.KernelPCA(2, kernel=pl.kernels.Function(kernel), max_time=0).fit(X)
    assert kernel.values < 0.5 * len(X) ** 2


def test_kernel_pca_on_many_rows_makes_no_product_after_the_deadline():
    X, _ = blobs(6000)
    kernel = CountingKernel()
    quick = pl.KernelPCA(2, kernel=pl.kernels.Function(kernel), max_time=0).fit(X)
    assert kernel.values < 0.1 * len(X) ** 2
    exact = pl.KernelPCA(2, kernel="rbf", gamma=0.3).fit(X)
    assert_allclose(quick.eigenvalues_, exact.eigenvalues_, rtol=0.05)
