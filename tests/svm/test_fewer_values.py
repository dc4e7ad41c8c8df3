"""Merged rows and left-out kernel values, against LIBSVM and plain float64 arithmetic."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import clone, svm

import pylinclf as pl
from pylinclf import _reference as ref

from ..common import blobs, each, islands, outputs
from ..estimator.test_certificate import assert_report_is_true

MACHINES = [
    pl.SVC(C=3, gamma=0.5, tol=1e-7, decision_function_shape="ovo"),
    pl.NuSVC(nu=0.3, gamma=0.5, tol=1e-7, decision_function_shape="ovo"),
    pl.SVR(C=3, gamma=0.5, tol=1e-7),
    pl.NuSVR(C=3, gamma=0.5, tol=1e-7),
    pl.OneClassSVM(nu=0.3, gamma=0.5, tol=1e-7),
]


def libsvm_like(estimator):
    peer = getattr(svm, type(estimator).__name__)()
    own = estimator.get_params()
    return peer.set_params(**{name: own[name] for name in peer.get_params() if name in own})


def with_repeats(classes):
    """Rows occur up to several times, and some with another label."""
    X, y = blobs(150, classes, sep=1)
    random = np.random.default_rng(1)
    rows = random.integers(150, size=600)
    return X[rows], np.where(random.random(600) < 0.1, (y[rows] + 1) % classes, y[rows])


@each(MACHINES)
@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_repeated_rows_give_libsvms_model(estimator):
    X, y = with_repeats(3)
    weights = np.random.default_rng(2).uniform(0.5, 2, len(y))
    ours, theirs = (m.fit(X, y, weights) for m in (clone(estimator), libsvm_like(estimator)))
    assert_allclose(outputs(ours, X), outputs(theirs, X), atol=2e-4)
    assert_array_equal(ours.support_vectors_, X[ours.support_])


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_repeated_rows_are_filled_one_by_one(form):
    X, y = with_repeats(2)
    model = pl.SVC(C=0.3, gamma=0.5, warm_start=True)
    for C in 0.3, 0.7:
        assert_report_is_true(model.set_params(C=C).fit(form(X), y), ref.rbf(X, X, 0.5), y)
        alphas = np.abs(model.dual_coef_[0])
        free = model.support_[alphas != C]
        assert alphas.max() == C
        assert len(np.unique(np.column_stack([X, y])[free], axis=0)) == len(free) > 0


def test_equal_rows_stay_apart_if_the_kernel_sees_more():
    X, y = with_repeats(2)
    factors = 1 + np.arange(len(y)) % 2
    kernel = pl.kernels.RBF(0.5).on(slice(3)).scaled_by(lambda rows: rows[:, 3])
    model = pl.SVC(kernel=kernel).fit(np.column_stack([X, factors]), y)
    assert_report_is_true(model, factors * ref.rbf(X, X, 0.5) * factors[:, None], y)


# At gamma=7.7, values between islands are just small enough to be left out in float32.
@pytest.mark.parametrize(("C", "gamma"), [(1, 7.7), (1000, 7.7), (30, 40)])
@pytest.mark.parametrize("tol", [1e-3, 1e-8])
def test_left_out_values_are_in_the_certificate(C, gamma, tol):
    X, y = islands(2400)
    model = pl.SVC(C=C, gamma=gamma, tol=tol).fit(X, y)
    assert model.report_.converged
    assert_report_is_true(model, ref.rbf(X, X, gamma), y)


def test_left_out_values_count_even_if_none_cancel():
    X, y = islands(2400)
    model = pl.OneClassSVM(nu=0.9, gamma=7.7, tol=1e-9).fit(X)
    scores = ref.rbf(X, model.support_vectors_, 7.7) @ model.dual_coef_[0]
    alphas = np.zeros(len(y))
    alphas[model.support_] = model.dual_coef_[0]
    violation = scores[alphas > 0].max() - scores[alphas < 1].min()
    assert violation <= model.report_.kkt_violation + 1e-11 <= 1.1e-9


@each(MACHINES)
def test_islands_give_the_model_of_the_whole_matrix(estimator):
    X, y = islands(2400, classes=3)
    model = clone(estimator).set_params(gamma=8, **({"nu": 0.8} if "nu" in vars(estimator) else {}))
    K = ref.rbf(X, X, 8)
    expected = outputs(clone(model).set_params(kernel="precomputed").fit(K, y), K)
    assert_allclose(outputs(model.fit(X, y), X), expected, atol=2e-5)


def test_islands_have_the_same_bits_for_any_threads_and_storage():
    X, y = islands(2400)
    first = pl.SVC(C=10, gamma=8, n_jobs=1, cache_size=1).fit(X, y)
    second = pl.SVC(C=10, gamma=8, n_jobs=3).fit(sparse.csr_array(X), y)
    assert_array_equal(first.dual_coef_, second.dual_coef_)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_a_few_steps_reach_every_island():
    X, y = islands(6000)
    model = pl.SVC(gamma=8, max_iter=300).fit(X, y)
    assert model.support_vectors_[:, 2:].any(axis=0).all()


def test_merged_rows_keep_the_intercept_in_the_middle_of_its_interval():
    """Balanced classes that cannot be told apart make every intercept in (-1, 1) optimal."""
    for first in range(41, 90, 3):
        y = np.arange(first + 40) >= first
        model = pl.SVC(C=7.2e-5, gamma=1, class_weight="balanced").fit(np.zeros((len(y), 1)), y)
        assert abs(model.intercept_[0]) < 1e-3
