"""Regression with C=inf."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, sparse
from sklearn import clone, svm

from pylinclf import SVR, LinearSVR, NuSVR

from ..common import blobs, each

pytestmark = pytest.mark.filterwarnings("error")

X = blobs(100)[0]
t = X @ [1, -2, 0.5]
noise = np.sin(np.arange(100))
LINEAR = [SVR(C=np.inf, kernel="linear", tol=1e-8), LinearSVR(C=np.inf, epsilon=0.1)]


def test_a_hard_tube_equals_libsvms():
    ours, theirs = (kind(C=np.inf, tol=1e-7).fit(X, t) for kind in (SVR, svm.SVR))
    assert_allclose(ours.predict(X), theirs.predict(X), atol=1e-4)
    assert np.abs(ours.predict(X) - t).max() <= 0.1 + 1e-7


@each([*LINEAR, LinearSVR(C=np.inf, epsilon=0.1, fit_intercept=False)])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_linear_hard_tube_is_the_flattest_that_holds_the_rows_with_weight(estimator, form):
    y, weights = t + 0.08 * noise, np.arange(100) % 3
    y[weights == 0] = 99
    rows = np.column_stack([X, np.full(100, getattr(estimator, "fit_intercept", True))])
    kept = weights > 0
    tube = optimize.LinearConstraint(rows[kept], y[kept] - 0.1, y[kept] + 0.1)
    best = optimize.minimize(lambda w: w[:3] @ w[:3], [1, -2, 0.5, 0], constraints=tube, tol=1e-12)
    model = clone(estimator).fit(form(X), y, weights)
    assert_allclose(model.predict(X), rows @ best.x, atol=1e-5)


@each([NuSVR(C=np.inf, tol=1e-6), LinearSVR(C=np.inf)])
def test_a_tube_of_no_width_passes_through_the_targets(estimator):
    assert_allclose(clone(estimator).fit(X, t).predict(X), t, atol=1e-6)


def test_a_linear_hard_tube_is_found_in_any_units():
    units = np.array([1e4, 1, 1e-3])
    assert_allclose(LinearSVR(C=np.inf).fit(X * units, t).coef_ * units, [1, -2, 0.5], rtol=1e-6)


@each([*LINEAR, NuSVR(C=np.inf, kernel="linear")])
@pytest.mark.parametrize("size", [0.11, 1, 1e4])
def test_targets_that_no_tube_holds_are_refused(estimator, size):
    with pytest.raises(ValueError, match="no hard tube"):
        clone(estimator).fit(X, t + size * noise)


def test_no_kernel_has_a_tube_for_equal_rows_with_distant_targets():
    with pytest.raises(ValueError, match="no hard tube"):
        SVR(C=np.inf).fit(np.vstack([X, X[:1]]), np.append(t, t[0] + 1))
