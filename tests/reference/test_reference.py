"""The numpy reference is the other tests' oracle, so it answers to outside solvers."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn import decomposition, kernel_approximation, kernel_ridge, linear_model, metrics, svm
from sklearn.metrics import pairwise

from pylinclf import _reference as reference

from ..peers import import_peer

with_and_without_intercept = pytest.mark.parametrize("fit_intercept", [False, True])

rng = np.random.default_rng(0)
X = rng.normal(size=(60, 5))
X_NEW = rng.normal(size=(7, 5))
SIGNS = np.sign(X[:, 0] - X[:, 1] + 0.5 + rng.normal(size=60))
CLASSES = (X[:, :3] + [0.5, 0, 0] + rng.normal(size=(60, 3))).argmax(axis=1)
TARGETS = X[:, :2] + 3 + rng.normal(size=(60, 2))
WEIGHTS = rng.uniform(0.2, 2, size=60)
K = pairwise.rbf_kernel(X, gamma=0.3)


def solve_svm_dual(Q, bounds, y=None):
    """Minimise a'Qa / 2 - sum(a) over 0 <= a <= bounds, with y'a = 0 if y is given."""
    cvxopt, n = import_peer("cvxopt"), len(Q)
    box = [np.vstack([-np.eye(n), np.eye(n)]), np.append(np.zeros(n), bounds)]
    balance = [] if y is None else [y[None, :], np.zeros(1)]
    options = {"show_progress": False, "abstol": 1e-11, "reltol": 1e-11, "feastol": 1e-11}
    problem = map(cvxopt.matrix, [Q, -np.ones(n), *box, *balance])
    solution = cvxopt.solvers.qp(*problem, options=options)
    assert solution["status"] == "optimal"
    return np.ravel(solution["x"]), -solution["primal objective"]


class TestGram:
    @pytest.mark.parametrize(
        ("ours", "theirs", "params"),
        [
            (reference.linear, pairwise.linear_kernel, {}),
            (
                reference.polynomial,
                pairwise.polynomial_kernel,
                {"degree": 3, "gamma": 0.4, "coef0": 2},
            ),
            (reference.rbf, pairwise.rbf_kernel, {"gamma": 0.4}),
            (reference.sigmoid, pairwise.sigmoid_kernel, {"gamma": 0.4, "coef0": -1}),
            (reference.laplacian, pairwise.laplacian_kernel, {"gamma": 0.4}),
            (reference.exp_chi_square, pairwise.chi2_kernel, {"gamma": 0.4}),
            (reference.cosine, pairwise.cosine_similarity, {}),
        ],
    )
    def test_matches_scikit_learn(self, ours, theirs, params):
        left, right = np.maximum(X, 0), np.maximum(X_NEW, 0)
        left[0] = 0
        assert_allclose(ours(left, right, **params), theirs(left, right, **params), atol=1e-13)

    def test_worked_examples(self):
        u, v = np.array([[1.0, 0, 3]]), np.array([[3.0, 0, 1]])
        assert reference.intersection(u, v) == 2
        assert reference.chi_square(u, v) == 3
        assert reference.bilinear(u, v, np.diag([2.0, 5, 1])) == 9
        assert reference.polynomial(u, v, degree=2, gamma=1, coef0=1) == 49

    def test_distances_do_not_cancel_far_from_the_origin(self):
        far = X + 1e6
        distances = cdist(far, far)
        assert_allclose(reference.rbf(far, far, 0.3), np.exp(-0.3 * distances**2), rtol=1e-12)
        assert_allclose(reference.exp_distance(far, far, 0.3), np.exp(-0.3 * distances), rtol=1e-12)


class TestSMO:
    def test_hard_margin_worked_example(self):
        points = np.array([[4.0, 8], [5, 4], [12, 10], [17, 3], [7, 5], [3, 5]])
        y = np.array([1.0, -1, 1, -1, 1, -1])
        alpha, b = reference.smo(points @ points.T, y, np.inf, tol=1e-9)
        assert_allclose((y * alpha) @ points, [0.5, 3.5])
        assert_allclose(b, -20)
        assert_array_equal(np.flatnonzero(alpha), [3, 4, 5])

    def test_matches_cvxopt_with_a_bound_for_each_row(self):
        alpha, _ = reference.smo(K, SIGNS, 3 * WEIGHTS, tol=1e-9)
        expected, optimum = solve_svm_dual(np.outer(SIGNS, SIGNS) * K, 3 * WEIGHTS, SIGNS)
        assert_allclose(alpha, expected, atol=1e-6)
        assert_allclose(reference.dual_objective(K, SIGNS, alpha), optimum, rtol=1e-10)
        assert reference.kkt_violation(K, SIGNS, alpha, 3 * WEIGHTS) <= 1e-9

    @pytest.mark.parametrize("C", [0.01, 1, 100])
    def test_matches_libsvm(self, C):
        alpha, b = reference.smo(K, SIGNS, C, tol=1e-9)
        libsvm = svm.SVC(kernel="precomputed", C=C, tol=1e-9).fit(K, SIGNS)
        # LIBSVM keeps kernel values in float32.
        assert_allclose(K @ (SIGNS * alpha) + b, libsvm.decision_function(K), atol=1e-5)
        assert_array_equal(np.flatnonzero(alpha), np.sort(libsvm.support_))

    def test_intercept_is_midway_when_no_row_is_free(self):
        points, y = np.array([[1.0], [3]]), np.array([-1.0, 1])
        alpha, b = reference.smo(points @ points.T, y, 0.1)
        assert_array_equal(alpha, [0.1, 0.1])
        assert_allclose(b, -0.4)

    @pytest.mark.parametrize(("alpha", "C", "violation"), [(0, 5, 2), (0.5, 0.5, 0), (3, 5, 4)])
    def test_kkt_violation_worked_examples(self, alpha, C, violation):
        y = np.array([1.0, -1])
        assert reference.kkt_violation(np.eye(2), y, np.full(2, alpha), C) == violation


@with_and_without_intercept
class TestLinearModels:
    @pytest.mark.parametrize(
        ("solve", "y"),
        [(reference.logistic_regression, SIGNS), (reference.softmax_regression, CLASSES)],
    )
    def test_gradient_ascent(self, solve, y, fit_intercept):
        w, b = solve(X, y, 2.0, fit_intercept=fit_intercept, sample_weight=WEIGHTS)
        expected = linear_model.LogisticRegression(
            C=2.0, fit_intercept=fit_intercept, solver="newton-cg", tol=1e-10
        ).fit(X, y, WEIGHTS)
        assert_allclose(w, expected.coef_.squeeze(), atol=1e-7)
        assert_allclose(b, expected.intercept_, atol=1e-7)

    @pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
    def test_dual_coordinate_descent(self, loss, fit_intercept):
        rows = np.vstack([np.zeros(5), X[1:]])
        costs = 0.5 * WEIGHTS
        Q, bounds = np.outer(SIGNS, SIGNS) * (rows @ rows.T), costs
        if loss == "squared_hinge":
            Q, bounds = Q + np.diag(1 / (2 * costs)), np.full(60, 100.0)  # never reached
        alpha, optimum = solve_svm_dual(Q, bounds, SIGNS if fit_intercept else None)

        problem = {"C": 0.5, "loss": loss, "sample_weight": WEIGHTS}
        w, b = reference.dual_coordinate_descent(
            rows, SIGNS, fit_intercept=fit_intercept, **problem
        )
        assert_allclose(w, (SIGNS * alpha) @ rows, atol=1e-6)
        assert_allclose(reference.linear_objective(rows, SIGNS, w, b, **problem), optimum)

    @pytest.mark.parametrize("l1_ratio", [0.4, 1.0])
    def test_primal_coordinate_descent(self, l1_ratio, fit_intercept):
        problem = {"C": 0.2, "l1_ratio": l1_ratio, "fit_intercept": fit_intercept}
        w, b = reference.primal_coordinate_descent(X, SIGNS, sample_weight=WEIGHTS, **problem)
        expected = linear_model.LogisticRegression(
            solver="saga", tol=1e-12, max_iter=9999, random_state=0, l1_ratio=l1_ratio
        ).set_params(fit_intercept=fit_intercept)
        defaults = expected.get_params()
        expected.set_params(**{"alpha": 5} if "alpha" in defaults else {"C": 0.2})
        if defaults.get("penalty") == "l2":  # Before scikit-learn 1.8, that overrides l1_ratio.
            expected.set_params(penalty="elasticnet")
        expected.fit(X, SIGNS, WEIGHTS)
        assert_allclose(w, expected.coef_[0], atol=1e-7)
        assert_allclose(b, expected.intercept_, atol=1e-7)
        assert_array_equal(w == 0, expected.coef_[0] == 0)

    @pytest.mark.parametrize("y", [TARGETS, TARGETS[:, 0]], ids=["matrix", "vector"])
    def test_least_squares(self, y, fit_intercept):
        w, b = reference.least_squares(
            X, y, 3.0, fit_intercept=fit_intercept, sample_weight=WEIGHTS
        )
        expected = linear_model.Ridge(3.0, fit_intercept=fit_intercept).fit(X, y, WEIGHTS)
        assert_allclose(w, expected.coef_)
        assert_allclose(b, expected.intercept_)

    def test_least_squares_splits_a_repeated_column_evenly(self, fit_intercept):
        w, _ = reference.least_squares(np.hstack([X, X]), SIGNS, fit_intercept=fit_intercept)
        expected = linear_model.LinearRegression(fit_intercept=fit_intercept).fit(X, SIGNS)
        assert_allclose(w, np.tile(expected.coef_ / 2, 2))


@pytest.mark.parametrize(
    "solve",
    [
        reference.logistic_regression,
        reference.dual_coordinate_descent,
        reference.primal_coordinate_descent,
    ],
)
def test_integer_weights_equal_repeated_and_dropped_rows(solve):
    counts = np.arange(60) % 3
    weighted = solve(X, SIGNS, 0.3, sample_weight=counts)
    repeated = solve(X.repeat(counts, axis=0), SIGNS.repeat(counts), 0.3)
    assert_allclose(np.append(*weighted), np.append(*repeated), atol=1e-6)


@pytest.mark.parametrize(
    ("solve", "data"),
    [
        (reference.smo, K),
        (reference.logistic_regression, X),
        (reference.dual_coordinate_descent, X),
        (reference.primal_coordinate_descent, X),
    ],
)
def test_an_unfinished_solve_raises(solve, data):
    with pytest.raises(RuntimeError, match="did not converge"):
        solve(data, SIGNS, max_iter=1)


class TestLinearObjective:
    @pytest.mark.parametrize("container", [np.array, sparse.csr_array])
    @pytest.mark.parametrize(
        ("loss", "losses"),
        [
            ("hinge", [0, 3]),
            ("squared_hinge", [0, 9]),
            ("logistic", np.log1p(np.exp([-4, 2]))),
        ],
    )
    def test_worked_example(self, container, loss, losses):
        rows, y, w = container([[1.0, 0], [1, 0.5]]), np.array([1, -1]), np.array([3.0, -4])
        weights = np.array([1, 5])
        objective = reference.linear_objective(
            rows, y, w, 1.0, loss=loss, C=2, l1_ratio=0.2, sample_weight=weights
        )
        assert_allclose(objective, 2 * weights @ losses + 0.8 * 25 / 2 + 0.2 * 7)

    def test_softmax_is_the_log_loss(self):
        model = linear_model.LogisticRegression().fit(X, CLASSES)
        W, b = model.coef_, model.intercept_
        log_loss = metrics.log_loss(CLASSES, model.predict_proba(X), normalize=False)
        objective = reference.linear_objective(X, CLASSES, W, b, loss="softmax")
        assert_allclose(objective, log_loss + (W**2).sum() / 2)


class TestPerceptrons:
    @with_and_without_intercept
    @pytest.mark.parametrize("average", [False, True])
    def test_matches_scikit_learn(self, fit_intercept, average):
        shared = {"fit_intercept": fit_intercept, "average": average, "max_iter": 7}
        w, b, passes = reference.perceptron(X, SIGNS, learning_rate=0.5, **shared)
        expected = linear_model.SGDClassifier(
            "perceptron",
            penalty=None,
            learning_rate="constant",
            eta0=0.5,
            shuffle=False,
            tol=None,
            **shared,
        ).fit(X, SIGNS)
        assert passes == 7
        assert_allclose(w, expected.coef_[0])
        assert_allclose(b, expected.intercept_)

    @with_and_without_intercept
    @pytest.mark.parametrize("average", [False, True])
    def test_dual_makes_the_primal_updates(self, fit_intercept, average):
        integers = np.round(3 * X)
        shared = {"fit_intercept": fit_intercept, "average": average, "max_iter": 7}
        w, b, _ = reference.perceptron(integers, SIGNS, **shared)
        alpha, dual_b, _ = reference.dual_perceptron(integers @ integers.T, SIGNS, **shared)
        assert_allclose((SIGNS * alpha) @ integers, w)
        assert_allclose(dual_b, b)

    def test_quadratic_kernel_learns_xor_and_stops(self):
        corners = np.array([[1.0, 1], [1, -1], [-1, 1], [-1, -1]])
        y = corners.prod(axis=1)
        gram = reference.polynomial(corners, corners, degree=2, gamma=1, coef0=1)
        alpha, b, passes = reference.dual_perceptron(gram, y, fit_intercept=False)
        assert_array_equal(np.sign(gram @ (y * alpha) + b), y)
        assert_array_equal(alpha, [1, 1, 1, 1])
        assert passes == 2  # four mistakes, then a clean pass


class TestKernelMethods:
    @with_and_without_intercept
    @pytest.mark.parametrize(
        ("solve", "y"),
        [
            (reference.kernel_logistic_regression, SIGNS),
            (reference.kernel_softmax_regression, CLASSES),
        ],
    )
    def test_logistic_regression_is_linear_in_feature_space(self, solve, y, fit_intercept):
        dual_coef, b = solve(K, y, 2.0, fit_intercept=fit_intercept, sample_weight=WEIGHTS)
        features = np.linalg.cholesky(K)
        expected = linear_model.LogisticRegression(
            C=2.0, fit_intercept=fit_intercept, solver="newton-cg", tol=1e-10
        ).fit(features, y, WEIGHTS)
        assert_allclose(K @ dual_coef + b, expected.decision_function(features), atol=1e-6)

    @pytest.mark.parametrize("y", [TARGETS, TARGETS[:, 0]], ids=["matrix", "vector"])
    def test_ridge(self, y):
        dual_coef, _ = reference.kernel_ridge(K, y, 0.5, sample_weight=WEIGHTS)
        expected = kernel_ridge.KernelRidge(0.5, kernel="precomputed").fit(K, y, WEIGHTS)
        assert_allclose(dual_coef, expected.dual_coef_)

    @pytest.mark.parametrize("y", [TARGETS, TARGETS[:, 0]], ids=["matrix", "vector"])
    def test_ridge_leaves_the_intercept_unpenalised(self, y):
        dual_coef, b = reference.kernel_ridge(
            X @ X.T, y, 0.5, fit_intercept=True, sample_weight=WEIGHTS
        )
        expected = linear_model.Ridge(0.5).fit(X, y, WEIGHTS)
        assert_allclose(X_NEW @ X.T @ dual_coef + b, expected.predict(X_NEW))

    def test_pca(self):
        expected = decomposition.KernelPCA(4, kernel="rbf", gamma=0.3).fit(X)
        projections, eigenvalues = reference.kernel_pca(K, 4)
        new_projections, _ = reference.kernel_pca(K, 4, reference.rbf(X_NEW, X, 0.3))
        assert_allclose(eigenvalues, expected.eigenvalues_)
        assert_allclose(projections, expected.transform(X))
        assert_allclose(new_projections, expected.transform(X_NEW))

    def test_nystroem(self):
        expected = kernel_approximation.Nystroem(gamma=0.3, n_components=20, random_state=0).fit(X)
        chosen = expected.component_indices_
        features = reference.nystroem(K[np.ix_(chosen, chosen)], K[:, chosen])
        assert_allclose(features, expected.transform(X), atol=1e-12)

    def test_nystroem_is_exact_when_dependent_landmarks_span_the_space(self):
        gram = X @ X.T
        features = reference.nystroem(gram[:20, :20], gram[:, :20])
        assert_allclose(features @ features.T, gram, atol=1e-12)
