"""Each route of the SVMs' plan reaches LIBSVM's model."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import svm

from pylinclf import SVC, SVR, LinearSVC, LinearSVR, NuSVC, NuSVR, OneClassSVM
from pylinclf import _reference as ref
from pylinclf._runtime.routes import overridden

from ..common import blobs

OVO = {"decision_function_shape": "ovo"}


@pytest.mark.parametrize("shape", [(150, 30, 250), (40, 2, 3000), (2400, 2, 3)], ids=str)
def test_a_linear_svc_equals_libsvm_on_either_route(shape):
    X, y = blobs(*shape)
    ours = SVC(kernel="linear", tol=1e-8, **OVO).fit(X, y)
    theirs = svm.SVC(kernel="linear", tol=1e-8, **OVO).fit(X, y)
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-4)
    assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-3)


def words():
    X = sparse.random(3000, 5000, density=0.004, format="csr", random_state=0)
    return X, X @ np.random.default_rng(0).normal(size=5000) > 0


@pytest.mark.parametrize(
    "data",
    [
        lambda: blobs(100, 2, 10),
        lambda: blobs(5000, 2, 10),
        lambda: blobs(300, 2, 250),
        lambda: blobs(100, 2, 2000),
        words,
    ],
    ids=["small", "tall", "square", "wide", "sparse"],
)
def test_one_problem_gets_one_route_from_either_estimator(data):
    X, y = data()
    pairs = [
        (SVC(kernel="linear"), LinearSVC(loss="hinge")),
        (SVR(kernel="linear", C=0.1), LinearSVR(C=0.1, epsilon=0.1)),
    ]
    for kernel, linear in pairs:
        assert kernel.fit(X, y).report_.route == linear.fit(X, y).report_.route


@pytest.mark.parametrize("solver", ["smo", "dual_descent", "augmented_lagrangian"])
@pytest.mark.parametrize("kind", [SVC, NuSVC, SVR, NuSVR, OneClassSVM])
def test_each_linear_solver_reaches_libsvms_model(kind, solver):
    X, y = blobs(150, 3, 5)
    X = X + 2
    with overridden(**{solver: True}):
        ours = kind(kernel="linear", tol=1e-7).fit(X, y)
    theirs = getattr(svm, kind.__name__)(kernel="linear", tol=1e-7).fit(X, y)
    assert ours.report_.route.startswith(solver)
    assert_allclose(ours.coef_, theirs.coef_, rtol=1e-3, atol=1e-3)


def test_a_search_for_nu_goes_on_from_a_tube_that_holds_every_row():
    model = NuSVR(kernel="linear").fit(*blobs(6000, 2, 10))
    assert model.report_.converged
    assert model.n_iter_ < 5000  # SMO alone takes 50,000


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
