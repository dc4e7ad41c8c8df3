"""The routes for many classes, for wide data and for correlated columns, and batch prediction."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, special
from sklearn import clone, linear_model, svm
from sklearn.exceptions import ConvergenceWarning

from pylinclf import LinearSVC, LogisticRegression, Perceptron, RidgeClassifier

from ..common import blobs, each

# Rows, classes and features. The first two go to L-BFGS, and the last is solved through X X'.
SHAPES = [(900, 37, 70), (3000, 3, 300), (70, 5, 3000)]
SMOOTH = [LogisticRegression(tol=1e-12), LinearSVC(tol=1e-12)]


def primal_and_gradient(model, X, y, weights):
    """The objective in float64, and its gradient in the weights and in the intercepts."""
    scores, is_own = X @ model.coef_.T + model.intercept_, y[:, None] == model.classes_
    if isinstance(model, LogisticRegression):
        losses = special.logsumexp(scores, axis=1) - scores[is_own]
        slopes = special.softmax(scores, axis=1) - is_own
    else:
        signs = 2 * is_own - 1
        slack = (1 - signs * scores).clip(0)
        losses, slopes = np.square(slack).sum(axis=1), -2 * signs * slack
    slopes *= model.C * weights[:, None]
    primal = model.C * weights @ losses + np.square(model.coef_).sum() / 2
    return primal, slopes.T @ X + model.coef_, slopes.sum(axis=0) * model.fit_intercept


@each(SMOOTH)
@pytest.mark.parametrize("shape", SHAPES, ids=str)
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_the_gradient_vanishes_and_a_rough_fits_gap_is_a_bound(estimator, shape, fit_intercept):
    X, y = blobs(*shape)
    X, y = (X + 1).astype(np.float32), np.where(np.arange(len(y)) % 7 < 3, 0, y)  # one large class
    weights = np.random.default_rng(1).integers(4, size=len(y)) + (np.arange(len(y)) < 200)
    model = clone(estimator).set_params(C=0.3, fit_intercept=fit_intercept).fit(X, y, weights)
    optimum, gradient, intercept_slopes = primal_and_gradient(model, X.astype(float), y, weights)
    assert np.square(gradient).sum() / 2 <= 1e-10 * optimum
    assert_allclose(intercept_slopes, 0, atol=1e-3)
    for tol in 1e-2, 1e-6:
        report = model.set_params(tol=tol).fit(X, y, weights).report_
        primal = primal_and_gradient(model, X.astype(float), y, weights)[0]
        assert report.objective == pytest.approx(primal, rel=1e-10)
        assert primal - optimum * (1 + 1e-12) <= report.duality_gap <= tol * primal


@each([LogisticRegression(), LinearSVC(), RidgeClassifier()])
@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_threads_and_storage_change_nothing(estimator, shape):
    X, y = blobs(*shape)
    first = clone(estimator).set_params(n_jobs=1).fit(X, y)
    assert_array_equal(clone(estimator).set_params(n_jobs=3).fit(X, y).coef_, first.coef_)
    by_columns = clone(estimator).fit(np.asfortranarray(X), y)
    assert by_columns.report_.objective == pytest.approx(first.report_.objective, rel=1e-6)


@each(SMOOTH)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_two_classes_in_column_major_order_reach_the_same_optimum(estimator, dtype):
    random = np.random.default_rng(0)
    X = random.normal(size=(1300, 700)).astype(dtype)
    y = X[:, 0] + random.normal(size=len(X)) > 0
    by_rows = clone(estimator).set_params(C=0.01).fit(X, y)
    by_columns = clone(by_rows).set_params(n_jobs=1).fit(np.asfortranarray(X), y)
    assert_allclose(by_columns.coef_, by_rows.coef_, atol=1e-5)
    threaded = clone(by_rows).set_params(n_jobs=3).fit(np.asfortranarray(X), y)
    assert_array_equal(threaded.coef_, by_columns.coef_)


@each(SMOOTH)
def test_max_iter_stops_many_classes_and_a_warm_start_goes_on(estimator):
    X, y = blobs(*SHAPES[0])
    model = clone(estimator).set_params(C=100, max_iter=1, warm_start=True)
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        rough = model.fit(X, y).report_
    optimum = model.set_params(max_iter=None).fit(X, y).report_.objective
    assert 0 < rough.objective - optimum <= rough.duality_gap
    assert np.max(model.set_params(tol=1e-8).fit(X, y).n_iter_) == 0


def test_wide_data_with_the_hinge_equals_liblinear():
    X, y = blobs(*SHAPES[2])
    X[1], y[1] = X[0], 3  # X X' is singular
    params = {"loss": "hinge", "fit_intercept": False, "C": 1e-3}
    theirs = svm.LinearSVC(tol=1e-9, max_iter=10**6, random_state=0, **params).fit(X, y)
    assert_allclose(LinearSVC(tol=1e-12, **params).fit(X, y).coef_, theirs.coef_, atol=1e-7)


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_ridge_equals_scikit_learns_and_reports_its_objective(shape):
    X, y = blobs(*shape)
    weights = np.random.default_rng(1).random(len(y))
    ours, theirs = RidgeClassifier(2), linear_model.RidgeClassifier(2, solver="svd")
    assert_allclose(ours.fit(X, y, weights).coef_, theirs.fit(X, y, weights).coef_, atol=1e-9)
    errors = theirs.decision_function(X) - np.where(y[:, None] == theirs.classes_, 1, -1)
    objective = weights @ np.square(errors).sum(axis=1) + 2 * np.square(theirs.coef_).sum()
    assert ours.report_.objective == pytest.approx(objective, rel=1e-8)


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(("classes", "side"), [(2, 600), (3, 200)])
def test_l1_on_correlated_columns_takes_few_steps(storage, classes, side):
    places = np.arange(side)
    X = np.exp(-np.square(places[:, None] - places) / 50)
    X[X < 1e-9] = 0
    y = np.random.default_rng(0).integers(classes, size=side)
    model = LogisticRegression(C=100, l1_ratio=1, solver="cd", max_iter=25, tol=1e-10)
    weights = model.fit(storage(X), y).coef_
    slopes = 100 * (model.predict_proba(X) - np.eye(classes)[y]).T[-len(weights) :] @ X
    assert_allclose(slopes[weights != 0], -np.sign(weights[weights != 0]), atol=1e-3)
    assert np.abs(slopes).max() <= 1 + 1e-3


def assigned_model(coef):
    model = LinearSVC()
    model.coef_, model.intercept_, model.classes_ = coef, np.zeros(len(coef)), np.arange(len(coef))
    return model


@pytest.mark.parametrize("scale", [1e-30, 1, 1e30])
@pytest.mark.parametrize("order", ["C", "F"])
def test_batch_prediction_settles_near_ties_in_float64(scale, order):
    random = np.random.default_rng(0)
    X = np.asarray(scale * random.normal(size=(700, 50)), order=order)
    coef = scale * random.normal(size=(20, 50))
    coef[10:] = coef[:10] * (1 + 1e-9 * random.normal(size=(10, 50)))
    assert_array_equal(assigned_model(coef).predict(X), (X @ coef.T).argmax(axis=1))


@pytest.mark.parametrize(("value", "message"), [(np.nan, "NaN"), (np.inf, "infinity")])
@pytest.mark.parametrize("storage", [np.asarray, np.asfortranarray, sparse.csr_array])
@pytest.mark.parametrize("method", ["predict", "decision_function"])
def test_a_batch_is_refused_for_a_bad_value_that_has_no_weight(value, message, storage, method):
    X, coef = np.ones((400, 9)), np.random.default_rng(0).normal(size=(12, 9))
    X[321, 4], coef[:, 4] = value, 0
    with pytest.raises(ValueError, match=message):
        getattr(assigned_model(coef), method)(storage(X))


@pytest.mark.parametrize("entries_per_row", [5, 300])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_unsorted_rows_with_duplicates_give_the_dense_result(entries_per_row, dtype):
    random, rows, features = np.random.default_rng(0), 60, 700
    values = random.integers(1, 9, rows * entries_per_row).astype(dtype)
    columns = random.integers(features, size=len(values), dtype=np.int32)
    starts = np.arange(rows + 1, dtype=np.int32) * entries_per_row
    X = sparse.csr_array((values, columns.copy(), starts), (rows, features))
    y = np.arange(rows) % 3
    expected = Perceptron().fit(X.toarray(), y)  # whole numbers, so its sums are exact
    model = Perceptron().fit(X, y)
    assert_array_equal(model.coef_, expected.coef_)
    for stored in X, pickle.loads(pickle.dumps(X)):
        assert_array_equal(model.decision_function(stored), expected.decision_function(X.toarray()))
    assert_array_equal(X.indices, columns)


def test_empty_columns_get_zero_and_survive_a_warm_start():
    narrow, y = blobs(90, 3, 20)
    used = np.arange(20) * 1000 + 3
    X = sparse.csr_array((narrow.ravel(), np.tile(used, 90), np.arange(91) * 20), (90, 2**15))
    expected = LogisticRegression(tol=1e-12).fit(narrow, y)
    model = LogisticRegression(C=9, tol=1e-12, warm_start=True).fit(X, y).set_params(C=1).fit(X, y)
    assert_allclose(model.coef_[:, used], expected.coef_, atol=1e-5)
    assert np.count_nonzero(model.coef_) == expected.coef_.size


@pytest.mark.parametrize("average", [False, True])
def test_partial_fit_on_hashed_columns_equals_the_narrow_model_and_spares_old_arrays(average):
    narrow, y = blobs(90, 3, 20)
    used = np.arange(20) * 1000 + 3
    X = sparse.csr_array((narrow.ravel(), np.tile(used, 90), np.arange(91) * 20), (90, 2**15))
    model, expected = Perceptron(average=average), Perceptron(average=average)
    for rows in np.split(np.arange(90), 6):
        if rows[0] == 45:
            held, before = model.coef_[0], model.coef_[0].copy()
        model.partial_fit(X[rows], y[rows], [0, 1, 2])
        expected.partial_fit(narrow[rows], y[rows], [0, 1, 2])
    assert_allclose(model.coef_[:, used], expected.coef_, atol=1e-12)
    assert_array_equal(held, before)
    assert not np.array_equal(model.coef_[0], before)
