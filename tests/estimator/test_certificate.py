"""What an SVM's report claims, against plain float64 arithmetic on the returned model."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn import svm
from sklearn.datasets import load_iris
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import scale

import pylinclf as pl
from pylinclf import kernels as k

from ..common import blobs


def far_clump(seed):
    """A dozen rows that a sample misses, and whose float32 distances have three digits."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(600, 5))
    y = (X[:, 0] + 0.3 * random.normal(size=600) > 0).astype(int)
    clump = random.choice(600, 12, replace=False)
    X[clump] *= 0.01
    X[clump, 1] += 48
    y[clump] = random.random(12) < 0.5
    return X, y


def rbf(X, gamma):
    return np.exp(-gamma * cdist(X, X, "sqeuclidean"))


def assert_report_is_true(model, K, y):
    sign, beta = 2.0 * y - 1, np.zeros(len(y))
    beta[model.support_] = model.dual_coef_[0]
    gradient, report = sign - K @ beta, model.report_
    may_rise, may_fall = beta < model.C * y, beta > model.C * (y - 1)
    violation = gradient[may_rise].max() - gradient[may_fall].min()
    dual = beta @ (sign + gradient) / 2
    hinges = np.maximum(sign * (gradient - model.intercept_), 0)
    primal = beta @ K @ beta / 2 + model.C * hinges.sum()

    noise = 1e-13 * (abs(K) @ abs(beta)).max()  # float64 kernel values have 13 digits or more
    assert violation <= report.kkt_violation + noise
    assert report.converged == (report.kkt_violation <= model.tol)
    if report.duality_gap is not None:
        gap = report.duality_gap + noise * model.C * len(y)
        assert primal - dual <= gap
        assert abs(report.objective - dual) <= gap


@pytest.mark.parametrize("seed", range(40))
def test_a_far_clump_does_not_escape_the_certificate(seed):
    X, y = far_clump(seed)
    model = pl.SVC(C=1000, gamma=0.2).fit(X, y)
    assert model.report_.converged
    assert_report_is_true(model, rbf(X, 0.2), y)


@pytest.mark.parametrize("seed", [3, 12, 19])
def test_warm_starts_and_composed_kernels_are_certified_too(seed):
    X, y = far_clump(seed)
    model = pl.SVC(kernel=(k.RBF(0.1) ** 2 + 0.5).normalized(), warm_start=True)
    for C in (300, 1000, 100):
        assert_report_is_true(model.set_params(C=C).fit(X, y), (rbf(X, 0.2) + 0.5) / 1.5, y)


def test_the_gap_covers_the_reported_objective():
    X, y = blobs(400, sep=0)
    assert_report_is_true(pl.SVC(C=0.01, gamma=0.3).fit(X, y), rbf(X, 0.3), y)


@pytest.mark.parametrize("seed", range(4))
def test_a_fit_that_is_cut_short_reports_the_truth(seed):
    X, y = blobs(500, d=2, sep=0, seed=seed)
    with pytest.warns(ConvergenceWarning):
        model = pl.SVC(C=1e5, gamma=0.4, max_iter=3000).fit(X, y)
    assert_report_is_true(model, rbf(X, 0.4), y)


@pytest.mark.parametrize("rows", [200, 1500])
def test_a_nearly_symmetric_matrix_is_certified_as_it_predicts(rows):
    X, y = blobs(rows, sep=1)
    K = rbf(X, 1) + 1e-6 * np.random.default_rng(0).normal(size=(rows, rows))
    assert_report_is_true(pl.SVC(C=1000, kernel="precomputed").fit(K, y), K, y)


def test_values_far_above_the_diagonal_count_as_noise():
    """Minus a distance is a valid SVM kernel, and its diagonal says nothing of its size."""
    X, y = blobs(4, sep=0)
    X, y = np.vstack([X, X[:2]]), np.r_[y, 1 - y[:2]]
    K = -1e12 * cdist(X, X, "sqeuclidean")
    with pytest.warns(ConvergenceWarning, match="stalled"):
        pl.SVC(C=1e4, kernel="precomputed").fit(K, y)


def hinge_models(C, **params):
    return pl.SVC(kernel="linear", C=C, **params), pl.LinearSVC(loss="hinge", C=C, **params)


SQUARE = np.array([(-2, 0), (-1, -1), (0, -2), (0, 2), (1, 1), (2, 0)]), [1, 1, 1, 2, 2, 2]
IRIS = scale(load_iris().data[50:]), load_iris().target[50:]


@pytest.mark.parametrize(("data", "C"), [(SQUARE, 0.01), (SQUARE, 0.003), (IRIS, 1e-4)])
def test_the_intercept_is_the_middle_of_the_optimal_ones(data, C):
    expected = svm.SVC(kernel="linear", C=C, tol=1e-9).fit(*data)
    for model in hinge_models(C):
        assert_allclose(model.fit(*data).intercept_, expected.intercept_, atol=1e-6)


@pytest.mark.parametrize("seed", range(5))
def test_classes_that_balance_only_to_rounding_get_the_middle_too(seed):
    X = np.random.default_rng(seed).normal(size=(600, 3))
    balanced = {"class_weight": "balanced"}
    for model in (*hinge_models(1e-5, **balanced), pl.SVC(C=1e-5, **balanced)):
        # All scores are tiny, so the optimal intercepts run from about -1 to 1.
        assert abs(model.fit(X, X[:, 0] > 0.5).intercept_[0]) < 0.02


def test_a_tie_goes_to_libsvms_class():
    X, y, far = [[-1], [1]], [0, 1], [[100]]
    model = pl.SVC().fit(X, y)
    assert model.decision_function(far) == 0
    assert model.predict(far) == svm.SVC().fit(X, y).predict(far) == model.to_sklearn().predict(far)


@pytest.mark.parametrize("kernel", ["cosine", k.Polynomial(2, 0.01, 1).normalized()], ids=repr)
def test_a_scaled_kernel_gives_the_same_bits_for_any_cache_and_threads(kernel):
    X, y = blobs(3000, 2, 150, 1) if kernel == "cosine" else blobs(2100, 3, 150, 1)
    first, *others = (
        pl.SVC(kernel=kernel, cache_size=size, n_jobs=threads).fit(X, y).dual_coef_
        for size, threads in [(200, 1), (0.2, 1), (2, 3)]
    )
    for coef in others:
        assert_array_equal(coef, first)


def test_a_warm_start_forgets_the_rows_that_have_lost_their_weight():
    X, y, weights = [[-2], [-1], [1], [2]], [0, 0, 1, 1], [1, 0, 1, 1]
    model = pl.SVC(kernel="linear", warm_start=True).fit(X, y).fit(X, y, weights)
    assert_allclose(model.coef_, [[2 / 3]], atol=1e-3)


@pytest.mark.parametrize("limit", [{"max_iter": 1}, {"max_iter": 3}, {"max_time": 0}])
def test_an_unfinished_linear_model_exports_its_own_decisions(limit):
    X, y = blobs(600, 3, d=10, sep=1)
    with pytest.warns(ConvergenceWarning):
        model = pl.SVC(kernel="linear", decision_function_shape="ovo", **limit).fit(X, y)
    assert_allclose(model.to_sklearn().decision_function(X), model.decision_function(X), atol=1e-9)


@pytest.mark.parametrize("offset", [1, 1.7e9])
def test_a_full_column_among_hashed_ones_leaves_the_model_small_and_right(offset):

    narrow, y = blobs(120, 6, d=40)
    narrow[abs(narrow) < 1] = 0
    full = np.arange(120)[:, None] % 7 / 10
    X = sparse.hstack([narrow, sparse.csr_array((120, 2**20)), full + offset], format="csr")
    params = {"kernel": "linear", "tol": 1e-6, "decision_function_shape": "ovo"}
    model = pl.SVC(**params).fit(X, y)
    assert len(pickle.dumps(model)) < 200_000
    expected = svm.SVC(**params).fit(rows := np.hstack([narrow, full]), y).decision_function(rows)
    assert_allclose(model.decision_function(X), expected, atol=1e-4)
    assert_allclose(model.to_sklearn().decision_function(sparse.csr_matrix(X)), expected, atol=1e-4)


@pytest.mark.parametrize("seed", [2, 12, 22, 44])
def test_softmax_on_separable_rows_reports_its_own_objective(seed):
    """A shift that all intercepts share changes no probability, but a huge one loses digits."""
    X, y = blobs(14, 4, 5, sep=4, seed=seed)
    X *= [0.1, 3, 1e3, 200, 100]
    model = pl.LogisticRegression(C=1000, solver="newton").fit(X, y)
    scores = model.decision_function(X)
    rivals = np.exp(scores - scores[np.arange(14), y][:, None]) * (y[:, None] != np.arange(4))
    objective = 1000 * np.log1p(rivals.sum(axis=1)).sum() + np.square(model.coef_).sum() / 2
    assert model.report_.objective == pytest.approx(objective, rel=1e-13, abs=0)


@pytest.mark.parametrize("seed", range(4))
def test_kernel_logistic_regression_reports_the_objective_of_its_coefficients(seed):
    """Newton's method updates K a step by step, and after a far start that drifts from a."""
    X, y = blobs(16, d=19, seed=seed)
    model = pl.KernelLogisticRegression(C=1, gamma=0.05, tol=1e-4, warm_start=True).fit(X, y)
    model.set_params(C=1e9).fit(X, y)
    K, a = np.exp(-0.05 * cdist(X, X, "sqeuclidean")), model.dual_coef_[0]
    margins = (2 * y - 1) * (K @ a + model.intercept_)
    objective = 1e9 * np.logaddexp(0, -margins).sum() + a @ K @ a / 2
    assert model.report_.objective == pytest.approx(objective, rel=1e-13)
