import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import clone, decomposition, kernel_approximation, kernel_ridge
from sklearn.exceptions import ConvergenceWarning, NotFittedError

import pylinclf as pl
from pylinclf import _reference as ref
from pylinclf._solvers.least_squares import LeastSquares

from ..common import blobs

NO_CACHE = {"cache_size": 0.3}


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("shuffle", [False, True])
def test_the_dual_perceptron_makes_the_primals_updates(classes, shuffle):
    X, y = blobs(300, classes, sep=1)
    X = np.round(3 * X)
    params = {"max_iter": 6, "tol": None, "shuffle": shuffle}
    dual, primal = pl.KernelPerceptron(kernel="linear", **params), pl.Perceptron(**params)
    assert_array_equal(dual.fit(X, y).decision_function(X), primal.fit(X, y).decision_function(X))
    assert_array_equal(dual.dual_coef_ @ dual.support_vectors_, primal.coef_)


@pytest.mark.parametrize("average", [False, True])
def test_the_dual_perceptron_equals_the_reference(average):
    X, y = blobs(200, sep=1)
    model = pl.KernelPerceptron(gamma=0.2, max_iter=4, tol=None, shuffle=False, average=average)
    with pytest.warns(ConvergenceWarning):
        model.fit(X, y)
    K, signs = ref.rbf(X, X, 0.2), 2 * y - 1
    alpha, b, _ = ref.dual_perceptron(K, signs, average=average, max_iter=4)
    assert_allclose(model.decision_function(X), K @ (alpha * signs) + b, atol=1e-9)
    assert_array_equal(model.alpha_[0], ref.dual_perceptron(K, signs, max_iter=4)[0])


def test_a_quadratic_kernel_learns_xor():
    X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]
    model = pl.KernelPerceptron(kernel="poly", degree=2, gamma=1, coef0=1, tol=None).fit(X, y)
    assert model.report_.converged
    assert model.predict(X).tolist() == y


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_kernel_logistic_with_a_linear_kernel_is_logistic_regression(classes, fit_intercept):
    X, y = blobs(200, classes)
    params = {"C": 3, "fit_intercept": fit_intercept, "tol": 1e-12}
    kernel = pl.KernelLogisticRegression(kernel="linear", **params).fit(X + 5, y)
    linear = pl.LogisticRegression(**params).fit(X + 5, y)
    assert_allclose(kernel.predict_proba(X + 5), linear.predict_proba(X + 5), atol=1e-5)
    assert kernel.report_.objective == pytest.approx(linear.report_.objective)


@pytest.mark.parametrize(("d", "cache"), [(3, {}), (3, NO_CACHE), (120, {}), (120, NO_CACHE)])
def test_kernel_logistic_is_stationary(d, cache):
    X, y = blobs(600, 3, d)
    model = pl.KernelLogisticRegression(C=20, tol=1e-12, **cache).fit(X, y)
    errors = model.predict_proba(X) - np.eye(3)[y]
    K = model.kernel_(X)
    assert_allclose(K[:, model.support_] @ model.dual_coef_.T, -20 * K @ errors, atol=1e-3)
    assert_allclose(errors.sum(axis=0), 0, atol=1e-5)


def test_kernel_logistic_refuses_an_indefinite_kernel():
    with pytest.raises(ValueError, match="positive semi-definite"):
        pl.KernelLogisticRegression(kernel="sigmoid", gamma=1, coef0=-1).fit(*blobs(100))


@pytest.mark.parametrize("kernel", ["linear", "rbf", "poly", "laplacian", "cosine"])
@pytest.mark.parametrize("cache", [{}, NO_CACHE])
def test_kernel_ridge_equals_scikit_learns(kernel, cache):
    X, _ = blobs(400)
    y, weights = np.sin(X[:, :2]), np.arange(400) % 3
    params = {"alpha": np.array([0.1, 2]), "kernel": kernel}
    ours = pl.KernelRidge(**params, **cache).fit(X, y, weights)
    theirs = kernel_ridge.KernelRidge(**params).fit(X, y, weights)
    assert_allclose(ours.predict(X[:50] + 0.1), theirs.predict(X[:50] + 0.1), atol=1e-5)
    assert_allclose(ours.dual_coef_, theirs.dual_coef_, atol=1e-4)


@pytest.mark.parametrize("cache", [{}, NO_CACHE])
def test_kernel_ridges_intercept_is_free(cache):
    X, labels = blobs(300)
    y, K = np.sin(X[:, 0]) + 1000, ref.rbf(X, X, 0.5)
    model = pl.KernelRidge(0.1, kernel="rbf", gamma=0.5, fit_intercept=True, **cache).fit(X, y)
    coef, b = ref.kernel_ridge(K, y, 0.1, fit_intercept=True)
    assert_allclose(model.predict(X), K @ coef + b, atol=1e-5)
    objective = np.sum((y - K @ coef - b) ** 2) + 0.1 * coef @ K @ coef
    assert model.report_.objective == pytest.approx(objective)

    classifier = pl.KernelRidgeClassifier(0.1, gamma=0.5, **cache).fit(X, labels)
    coef, b = ref.kernel_ridge(K, 2.0 * labels - 1, 0.1, fit_intercept=True)
    assert_allclose(classifier.decision_function(X), K @ coef + b, atol=1e-4)


def test_kernel_ridge_copes_with_singular_and_indefinite_systems():
    X, _ = blobs(50)
    y = np.sin(X[:, 0])
    least_squares = X @ np.linalg.lstsq(X, y, rcond=None)[0]
    assert_allclose(pl.KernelRidge(0).fit(X, y).predict(X), least_squares, atol=1e-9)
    with pytest.warns(ConvergenceWarning, match="regularise more"):
        quadratic = pl.KernelRidge(0, kernel="poly", degree=2).fit(X, y)
    features = pl.kernels.feature_map(quadratic.kernel_, X)
    assert_allclose(
        quadratic.predict(X), features @ np.linalg.lstsq(features, y, rcond=None)[0], atol=1e-8
    )
    model = pl.KernelRidge(0.01, kernel="sigmoid").fit(X, y)
    assert_allclose(model.predict(X) + 0.01 * model.dual_coef_, y, atol=1e-8)
    assert model.report_.duality_gap is None


def test_a_bare_callable_takes_one_pair_as_in_scikit_learn():
    X, y = blobs(20)
    params = {"kernel": lambda u, v, c: (u @ v + c) ** 2, "kernel_params": {"c": 2}}
    theirs = kernel_ridge.KernelRidge(**params).fit(X, y)
    assert_allclose(pl.KernelRidge(**params).fit(X, y).predict(X), theirs.predict(X), atol=1e-9)


@pytest.mark.parametrize(
    ("rows", "params", "cache"),
    [
        (40, {"kernel": "linear"}, {}),
        (40, {"kernel": "poly", "n_components": 4}, {}),
        (500, {"kernel": "rbf", "n_components": 4}, {}),
        (500, {"kernel": "rbf", "n_components": 4}, NO_CACHE),
        (500, {"kernel": "linear", "n_components": 2}, {}),
    ],
)
def test_kernel_pca_equals_scikit_learns(rows, params, cache):
    X, new = blobs(rows, 3)[0], blobs(10, seed=1)[0]
    ours = pl.KernelPCA(fit_inverse_transform=True, **params, **cache)
    theirs = decomposition.KernelPCA(fit_inverse_transform=True, eigen_solver="dense", **params)
    assert_allclose(ours.fit_transform(X), theirs.fit_transform(X), atol=1e-7)
    assert_allclose(ours.eigenvalues_, theirs.eigenvalues_)
    components = theirs.transform(new)
    assert_allclose(ours.transform(new), components, atol=1e-7)
    assert_allclose(
        ours.inverse_transform(components), theirs.inverse_transform(components), atol=1e-4
    )


def test_kernel_pca_beyond_the_rank_and_without_an_inverse():
    X, _ = blobs(600)
    model = pl.KernelPCA(5).fit(X + 1e6)
    assert_allclose(model.eigenvalues_[:3], np.linalg.svd(X - X.mean(axis=0))[1] ** 2)
    assert_array_equal(model.transform(X + 1e6)[:, 3:], 0)
    with pytest.raises(NotFittedError):
        model.inverse_transform(np.ones((1, 5)))


@pytest.mark.parametrize("kernel", ["rbf", "laplacian", "chi2"])
def test_nystroem_equals_scikit_learns(kernel):
    X = np.abs(blobs(100)[0])
    params = {"kernel": kernel, "n_components": 12, "random_state": 3}
    theirs = kernel_approximation.Nystroem(**params).fit_transform(X)
    assert_allclose(pl.Nystroem(**params).fit_transform(X), theirs, atol=1e-8)


def test_nystroem_is_exact_on_its_landmarks():
    X, kernel = blobs(30)[0], pl.kernels.RBF(2) * pl.kernels.Polynomial(2) + 1
    features = pl.Nystroem(kernel, n_components=30).fit_transform(X)
    assert_allclose(features @ features.T, kernel(X), atol=1e-8)


@pytest.mark.parametrize("fit_intercept", [False, True])
@pytest.mark.parametrize(("kernel", "rows"), [("rbf", 1100), ("sigmoid", 950)])
def test_kernel_ridge_solves_a_system_of_many_blocks(kernel, rows, fit_intercept):
    X, _ = blobs(rows)
    y, weights = np.sin(X[:, :2]) + 3, 1 + np.arange(rows) % 3
    model = pl.KernelRidge(0.1, kernel=kernel, fit_intercept=fit_intercept).fit(X, y, weights)
    assert model.n_iter_ == 1
    assert_allclose(model.predict(X) + 0.1 * model.dual_coef_ / weights[:, None], y, atol=1e-7)
    assert_allclose(model.dual_coef_.sum(axis=0) * fit_intercept, 0, atol=1e-8)


@pytest.mark.parametrize(
    "matrix",
    [
        lambda X: ref.rbf(X, X, 0.5),
        lambda X: 1e-140 * (X @ X.T),
        lambda X: np.diag(np.arange(len(X)) % 3.0),
    ],
)
def test_kernel_pca_finds_all_eigenpairs_of_a_large_matrix(matrix):
    K = matrix(blobs(962)[0])
    model = pl.KernelPCA(kernel="precomputed").fit(K)
    K = K - K.mean(axis=0) - K.mean(axis=1)[:, None] + K.mean()
    values, vectors = model.eigenvalues_, model.eigenvectors_
    assert_allclose(vectors.T @ vectors, np.eye(len(values)), atol=1e-11)
    assert_allclose(vectors * values @ vectors.T, K, atol=1e-11 * values[0])


def test_a_warm_start_of_smaller_eigenvectors_does_not_pass():
    axes = np.linalg.qr(np.column_stack([np.ones(400), blobs(400, d=5)[0]]))[0][:, 1:]
    model = pl.KernelPCA(2, kernel="precomputed", warm_start=True)
    model.fit(axes * [5, 4, 3, 2, 1] @ axes.T).fit(axes * [5, 4, 3, 2, 9] @ axes.T)
    assert_allclose(model.eigenvalues_, [9, 5])


@pytest.mark.parametrize("params", [{"kernel": "rbf"}, {"kernel": "rbf", **NO_CACHE}, {}])
def test_tiny_targets_do_not_pass_for_solved(params):
    X, _ = blobs(300)
    y = np.sin(X[:, :2])
    model = pl.KernelRidge(fit_intercept=True, **params)
    expected = model.fit(X, y).predict(X)
    assert_allclose(model.fit(X, y * 1e-170).predict(X) * 1e170, expected, atol=1e-5)
    assert model.fit(X, np.full(300, 0.1)).report_.converged


@pytest.mark.parametrize("alpha", [0, 1e-3])
def test_the_linear_kernels_verdict_is_measured_for_each_target(alpha, monkeypatch):
    X, _ = blobs(100)
    solve = LeastSquares.solve_tall
    monkeypatch.setattr(LeastSquares, "solve_tall", lambda self: solve(self) * [[1], [1.01]])
    with pytest.warns(ConvergenceWarning, match="stalled"):
        pl.KernelRidge(alpha).fit(X, np.sin(X[:, :2]) * [1e12, 1])


def test_unpenalised_dual_coefficients_keep_a_small_column():
    X, _ = blobs(100)
    X, y = X * [1, 1, 1e-9], X.sum(axis=1)
    model = pl.KernelRidge(0).fit(X, y)
    assert model.dual_coef_ @ X[:, 2] == pytest.approx(1e9)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    "model",
    [pl.KernelRidge(5), pl.KernelRidge(5, **NO_CACHE), pl.KernelLogisticRegression(C=0.01)],
)
@pytest.mark.parametrize("fault", ["diagonal", "pair"])
def test_no_gap_is_claimed_for_a_kernel_that_is_indefinite_outside_the_sample(model, fault):
    X, y = blobs(400)
    K = ref.rbf(X, X, 0.5)
    model = clone(model).set_params(kernel="precomputed")
    assert model.fit(K.astype(np.float32), y).report_.duality_gap is not None
    # The sample is every fourth row, and neither solver has row 397 for a landmark.
    if fault == "diagonal":
        K[397, 397] = -0.1
    else:
        K[397, :397] = K[:397, 397] = 3 * K[397, :397]
    assert np.linalg.eigvalsh(K)[0] < -0.05
    assert model.fit(K, y).report_.duality_gap is None


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    ("model", "route"),
    [
        (pl.KernelRidge(), "lapack"),
        (pl.KernelRidge([1, 2], kernel="rbf"), "cholesky"),
        (pl.KernelRidge(0.01, kernel="sigmoid"), "pseudo_inverse"),
        (pl.KernelRidgeClassifier(**NO_CACHE), "conjugate_gradients"),
        (pl.KernelRidgeClassifier(max_time=0), "landmarks"),
        (pl.KernelLogisticRegression(), "kernel_newton"),
        (pl.KernelLogisticRegression(kernel="linear"), "newton"),
        (pl.KernelPerceptron(), "perceptron"),
        (pl.KernelPCA(), "lapack"),
        (pl.KernelPCA(2, kernel="rbf"), "lanczos"),
        (pl.KernelPCA(2, kernel="rbf", **NO_CACHE), "block_krylov"),
    ],
)
def test_the_report_names_the_route(model, route):
    X, y = blobs(400)
    y = X[:, :2] if isinstance(model, pl.KernelRidge) else y
    assert clone(model).fit(X, y).report_.route == route
