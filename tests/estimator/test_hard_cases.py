"""Inputs on which other libraries hang, lose precision or stop early in silence."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import clone
from sklearn.datasets import load_breast_cancer

import pylinclf as pl
from pylinclf import _reference as ref

from ..common import ESTIMATORS, blobs, each, outputs


def fit_or_advise_scaling(model, X, y):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model.fit(X, y)
    assert model.report_.converged != any("scaling" in str(each.message) for each in caught)
    return model


def test_a_polynomial_kernel_far_from_zero_ends():
    X, y = blobs(40, sep=1)
    fit_or_advise_scaling(pl.SVC(kernel="poly", degree=4, gamma=1), X + 100, y)


@pytest.mark.parametrize("model", [pl.SVC(kernel="linear"), pl.LinearSVC(loss="hinge")])
@pytest.mark.parametrize(("scale", "C"), [(1000, 1), (1, 1e10), (1000, 1e10)])
def test_a_huge_scale_or_C_ends_with_a_good_model(model, scale, C):
    X, y = blobs(200, sep=1)
    fitted = fit_or_advise_scaling(clone(model).set_params(C=C), X * scale, y)
    assert fitted.score(X * scale, y) == pytest.approx(0.75, abs=0.03)


@each(ESTIMATORS)
@pytest.mark.parametrize("scale", [1e90, -1e90, 1e-200, 1e200, 1e25])
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_extreme_magnitudes_give_a_finite_model_or_an_error(estimator, scale):
    X, y = blobs(40)
    try:
        result = outputs(clone(estimator).fit(X * scale, y), X * scale)
    except ValueError as error:
        result = str(error)
    assert "magnitude" in result if isinstance(result, str) else np.isfinite(result).all()


def test_a_small_difference_between_large_rows():
    X = [[3, 7e4], [4, 7e4]]
    model = fit_or_advise_scaling(pl.SVC(kernel="poly", degree=2, gamma=0.5), X, [0, 1])
    assert_allclose(model.decision_function(X), [-1, 1], atol=0.01)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize(("shift", "dtype"), [(1e4, np.float32), (1e4, float), (1e8, float)])
def test_a_shift_changes_no_prediction(kernel, shift, dtype):
    X, y = blobs(1000)
    far = (X + shift).astype(dtype)
    near, model = far.astype(float) - shift, pl.SVC(kernel=kernel, tol=1e-5)
    expected = model.fit(near, y).decision_function(near)
    assert_allclose(model.fit(far, y).decision_function(far), expected, atol=1e-3)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("solver", ["auto", "cd"])
def test_a_timestamp_column_does_not_stop_the_fit(form, solver):
    X, y = blobs(200)
    X = form(np.column_stack([X, 1.7e9 + 1000 * np.arange(200)]))
    assert pl.LogisticRegression(solver=solver).fit(X, y).score(X, y) == 0.905


@pytest.mark.parametrize("model", [pl.SVC(kernel="linear"), pl.LinearSVC(loss="hinge")])
def test_unscaled_breast_cancer_reaches_the_optimum(model):
    X, y = load_breast_cancer(return_X_y=True)
    model.fit(X, y)
    value = ref.linear_objective(
        X, 2 * y - 1, model.coef_[0], model.intercept_[0], loss="hinge", C=1
    )
    assert value == pytest.approx(48.875726, rel=1e-4)


@pytest.mark.parametrize("seed", range(20))
def test_the_perceptron_separates_what_is_separable(seed):
    X = np.random.default_rng(seed).normal(size=(100, 4))
    y = X @ [1, 2, -1, 0.5] > 0.3
    for model in pl.Perceptron(tol=None), pl.KernelPerceptron(kernel="linear", tol=None):
        assert model.fit(X, y).score(X, y) == 1
    default = pl.Perceptron().fit(X, y)
    assert default.report_.stop_reason == "stalled" or default.score(X, y) == 1


def test_a_zero_weight_with_a_precomputed_kernel():
    X, y = blobs(100)
    K = ref.rbf(X, X, 0.5)
    model = pl.SVC(kernel="precomputed", tol=1e-9).fit(K, y, np.arange(100) > 0)
    dropped = pl.SVC(kernel="precomputed", tol=1e-9).fit(K[1:, 1:], y[1:])
    assert_array_equal(model.support_, dropped.support_ + 1)
    assert_allclose(model.decision_function(K), dropped.decision_function(K[:, 1:]), atol=1e-7)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    "model",
    [
        pl.SVC(kernel="linear", probability=True, random_state=0),
        pl.LogisticRegression(),
        pl.KernelLogisticRegression(kernel="linear"),
    ],
)
def test_log_probabilities_are_finite_with_few_rows_and_far_points(model, classes):
    X, y = blobs(4 * classes, classes, sep=6)
    logs = model.fit(X, y).predict_log_proba(np.vstack([X, 1e6 * X]))
    assert np.isfinite(logs).all()
    assert_array_equal(logs[: len(y)].argmax(axis=1), y)


def test_probability_of_a_class_without_weight_is_zero():
    X, y = blobs(80, 4, d=4, sep=4)
    model = pl.SVC(probability=True, random_state=0).fit(X, y, y != 1)
    assert_array_equal(model.predict_proba(X)[:, 1], 0)
    assert np.mean(model.predict_proba(X).argmax(axis=1)[y != 1] == y[y != 1]) > 0.95


def broken(X, Y):
    raise ZeroDivisionError("the user's own")


@pytest.mark.parametrize(
    "kind", [pl.SVC, pl.KernelLogisticRegression, pl.KernelPerceptron, pl.KernelRidge, pl.KernelPCA]
)
@pytest.mark.parametrize(
    ("function", "error", "cause"),
    [
        (lambda X, Y: X @ (Y + 1).T, ValueError, "symmetric"),
        (lambda X, Y: np.nan * X @ Y.T, ValueError, "NaN"),
        (lambda X, Y: X, ValueError, "shape"),
        (broken, ZeroDivisionError, "user's own"),
    ],
)
def test_faulty_kernels(kind, function, error, cause):
    X, y = blobs(50)
    with pytest.raises(error, match=cause):
        kind(kernel=pl.kernels.Function(function)).fit(X, y)
    K = ref.rbf(X, X, 1)
    K[3, 40] += 0.1
    with pytest.raises(ValueError, match="symmetric"):
        kind(kernel="precomputed").fit(K, y)


@pytest.mark.parametrize("rows", [100, 700])
def test_an_indefinite_kernel(rows):
    X, y = blobs(rows)
    K = ref.sigmoid(X, X, 1, -1)
    for model in (
        pl.SVC(kernel="sigmoid", gamma=1, coef0=-1).fit(X, y),
        pl.SVC(kernel="precomputed").fit(K, y),
    ):
        alpha = np.zeros(rows)
        alpha[model.support_] = np.abs(model.dual_coef_[0])
        assert ref.kkt_violation(K, 2.0 * y - 1, alpha, 1) <= 1e-3
        assert model.report_.duality_gap is None
    with pytest.warns(UserWarning, match="negative part"):
        pca = pl.KernelPCA(5, kernel="sigmoid", gamma=1, coef0=-1).fit(X)
    centring = np.eye(rows) - 1 / rows
    assert_allclose(pca.eigenvalues_, np.linalg.eigvalsh(centring @ K @ centring)[:-6:-1])


@pytest.mark.parametrize("alpha", [0, 1e-3])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_the_linear_kernel_keeps_a_small_column_beside_a_large_one(alpha, fit_intercept):
    X, y = blobs(200, sep=1)
    params = {"alpha": alpha, "fit_intercept": fit_intercept}
    for rows in X, X * [1, 1, 1e7]:
        model = pl.KernelRidgeClassifier(kernel="linear", **params).fit(rows, y)
        expected = pl.RidgeClassifier(**params).fit(rows, y).decision_function(rows)
        assert_allclose(model.decision_function(rows), expected, atol=1e-7)
    ridge = pl.KernelRidge(**params).fit(X, y)
    assert_allclose(X @ X.T @ ridge.dual_coef_ + ridge.intercept_, ridge.predict(X), atol=1e-7)
    with pytest.warns(UserWarning, match="scaling"):
        pl.Nystroem("linear", n_components=20).fit(X * [1, 1, 1e7])


def test_one_huge_column_hides_no_others():
    X, y = blobs(40, d=300)
    X[:, 7] *= 1e15
    assert pl.RidgeClassifier(alpha=0).fit(X, y).report_.objective < 1e-12
    X = blobs(1000, d=30)[0] * np.r_[3e5, np.ones(29)]
    expected = np.linalg.svd(X - X.mean(axis=0), compute_uv=False)[:3] ** 2
    assert_allclose(pl.KernelPCA(3).fit(X).eigenvalues_, expected, rtol=1e-3)


@pytest.mark.parametrize("C", [1e-8, 1e-4])
@pytest.mark.parametrize("d", [3, 1000])
def test_the_hinge_at_a_tiny_C_sides_with_the_larger_class(C, d):
    X, y = blobs(150, 3, d, sep=1)
    model = pl.LinearSVC(loss="hinge", C=C).fit(X / np.sqrt(d), y == 0)
    assert model.intercept_[0] == pytest.approx(-1, abs=0.01)


@pytest.mark.parametrize("C", [1e3, 1e4])
def test_a_very_weak_l1_penalty_on_wide_data(C):
    X, y = blobs(40, d=300, sep=0)
    assert np.count_nonzero(pl.LinearSVC(penalty="l1", C=C).fit(X, y).coef_) <= 40


@each([pl.LogisticRegression(), pl.LinearSVC(loss="hinge"), pl.KernelRidgeClassifier()])
def test_a_warm_start_from_other_data_does_no_harm(estimator):
    X, y = blobs(90, 3)
    warm = clone(estimator).set_params(warm_start=True).fit(X, y).fit(100 * X + 1e4, y)
    cold = clone(estimator).fit(100 * X + 1e4, y)
    assert warm.report_.objective == pytest.approx(cold.report_.objective)


def test_small_weights_do_not_flatten_probabilities():
    X, y = blobs(200, sep=1)
    params = {"probability": True, "random_state": 0, "tol": 1e-8}
    small = pl.SVC(C=200, **params).fit(X, y, np.full(200, 1 / 200))
    assert_allclose(small.predict_proba(X), pl.SVC(**params).fit(X, y).predict_proba(X), atol=1e-5)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_shifted_linear_svc_exports_exactly(classes, form):
    X, y = blobs(120, classes)
    X = form(X + 1e7)
    model = pl.SVC(kernel="linear", decision_function_shape="ovo").fit(X, y)
    assert_allclose(model.to_sklearn().decision_function(X), model.decision_function(X), atol=1e-6)
