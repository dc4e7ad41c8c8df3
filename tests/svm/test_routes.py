"""Each route that svm_choice.py can pick reaches LIBSVM's model."""

import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import svm

from pylinclf import SVC
from pylinclf import _reference as ref
from pylinclf._solvers.machines import OneVsOne

from ..common import blobs

OVO = {"decision_function_shape": "ovo"}


@pytest.fixture
def handed_over(monkeypatch):
    """For each call of the linear solver: which class pairs it was given."""
    calls, solve_primal = [], OneVsOne._solve_primal

    def watched(self, route, bounds, is_open):
        calls.append(is_open.tolist())
        return solve_primal(self, route, bounds, is_open)

    monkeypatch.setattr(OneVsOne, "_solve_primal", watched)
    return calls


@pytest.mark.parametrize("shape", [(150, 30, 250), (40, 2, 3000), (2400, 2, 3)], ids=str)
def test_a_linear_svc_equals_libsvm_on_either_route(shape, handed_over):
    X, y = blobs(*shape)
    ours = SVC(kernel="linear", tol=1e-8, **OVO).fit(X, y)
    theirs = svm.SVC(kernel="linear", tol=1e-8, **OVO).fit(X, y)
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-4)
    assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-3)
    assert bool(handed_over) == (len(X) > 2000)


def test_only_the_pairs_that_smo_has_not_finished_are_handed_over(handed_over, monkeypatch):
    monkeypatch.setattr("pylinclf._solvers.svm.smo_trial_steps", lambda *_: 60)
    X, y = blobs(600, 3, sep=0.5)
    X[y == 2] += 30
    ours = SVC(kernel="linear", tol=1e-7, **OVO).fit(X, y)
    assert handed_over == [[True, False, False]]
    theirs = svm.SVC(kernel="linear", tol=1e-7, **OVO).fit(X, y)
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-3)


def test_a_python_kernel_on_few_rows_gets_few_calls_whatever_the_cache():
    X, y = blobs(1400, 4, 5)
    shapes = []

    def rbf(A, B):
        shapes.append((len(A), len(B)))
        return ref.rbf(A, B, 0.1)

    model = SVC(kernel=rbf, tol=1e-7, **OVO).fit(X, y)
    assert len(shapes) <= 6  # the test for symmetry, and five tiles
    assert sum(a * b for a, b in shapes) < 0.8 * len(X) ** 2
    small_cache = SVC(kernel=rbf, tol=1e-7, cache_size=0.1).fit(X, y)
    assert_array_equal(small_cache.dual_coef_, model.dual_coef_)
    theirs = svm.SVC(gamma=0.1, tol=1e-7, **OVO).fit(X, y)
    assert_allclose(model.decision_function(X), theirs.decision_function(X), atol=1e-4)
