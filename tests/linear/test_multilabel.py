"""An indicator matrix y gives what a loop over its columns would."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import clone, linear_model
from sklearn.metrics import accuracy_score
from sklearn.model_selection import cross_val_score

import pylinclf as pl
from pylinclf import SVC, LinearSVC, LogisticRegression, Perceptron, RidgeClassifier

from ..common import LINEAR, blobs, dense, each

FAMILIES = [LogisticRegression(), LinearSVC(), RidgeClassifier()]


def tagged(rows=200, features=12, labels=5, density=1):
    random = np.random.default_rng(0)
    X = random.normal(size=(rows, features)) * (random.random((rows, features)) < density)
    scores = X @ random.normal(size=(features, labels)) + random.normal(size=(rows, labels))
    y = scores > np.quantile(scores, np.linspace(0.5, 0.95, labels), axis=0).diagonal()
    return sparse.csr_array(X) if density < 1 else X, y.astype(int)


@each(LINEAR)
@pytest.mark.parametrize("class_weight", [None, "balanced", {1: 3}], ids=str)
@pytest.mark.parametrize("shape", [(200, 12, 5), (600, 60, 20), (40, 900, 3), (300, 200, 6, 0.1)])
def test_each_label_gets_its_binary_model(estimator, class_weight, shape):
    X, y = tagged(*shape)
    weights = np.random.default_rng(1).integers(1, 4, len(y))
    estimator = clone(estimator).set_params(class_weight=class_weight)
    scores = clone(estimator).fit(X, y, weights).decision_function(X)
    for label in 0, -1:
        alone = clone(estimator).fit(X, y[:, label], weights)
        assert_allclose(scores[:, label], alone.decision_function(X), atol=2e-4)


def test_ridge_equals_scikit_learns():
    X, y = tagged()
    ours, theirs = RidgeClassifier().fit(X, y), linear_model.RidgeClassifier().fit(X, y)
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-10)
    assert_array_equal(ours.predict(X), theirs.predict(X))
    assert_array_equal(ours.classes_, theirs.classes_)


@each(FAMILIES)
@pytest.mark.parametrize(
    "form", [sparse.csr_matrix, sparse.coo_array, pd.DataFrame, np.ndarray.tolist, np.bool_]
)
def test_any_form_of_y_gives_the_same_model(estimator, form):
    X, y = tagged()
    expected, model = clone(estimator).fit(X, y), clone(estimator).fit(X, form(y))
    assert_array_equal(model.coef_, expected.coef_)
    predicted = model.predict(X)
    assert sparse.issparse(predicted) == sparse.issparse(form(y))
    assert_array_equal(sparse.csr_array(predicted).toarray(), expected.decision_function(X) > 0)
    assert model.score(X, form(y)) == accuracy_score(y, expected.predict(X))


@each(FAMILIES)
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_a_label_on_all_rows_or_none_is_constant(estimator, fit_intercept):
    X, y = tagged()
    estimator = clone(estimator).set_params(fit_intercept=fit_intercept)
    y[:, 1], y[:, 3] = 0, 1
    model = clone(estimator).fit(X, y)
    assert_array_equal(model.predict(10 * X)[:, [1, 3]], np.tile([0, 1], (len(X), 1)))
    others = clone(estimator).fit(X, y[:, ::2])
    assert_allclose(model.coef_[::2], others.coef_, atol=1e-3)


@each(FAMILIES)
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, lambda y: 2 * y - 1])
def test_a_one_hot_y_gives_each_row_its_best_label(estimator, form):
    X, y = blobs(600, 6, 6, 1.5)
    marks, weights = np.eye(6)[y], np.sign(np.arange(600) // 2)
    marks[0], marks[1] = 0, 1  # on rows with no weight
    model = clone(estimator).fit(X, form(marks), weights)
    assert_array_equal(dense(model.predict(X)), np.eye(6)[model.decision_function(X).argmax(1)])
    plain = clone(estimator).fit(X, y, weights).score(X, y)
    assert model.score(X, form(marks)) == pytest.approx(plain, abs=0.02)
    assert dense(model.fit(X, form(marks)).predict(X)).sum(axis=1).min() == 0


@each(FAMILIES)
def test_an_empty_column_of_a_one_hot_y_never_wins(estimator):
    X, y = blobs(300, 3)
    model = clone(estimator).fit(X, np.eye(4)[y])
    far = np.random.default_rng(0).normal(scale=3000, size=(2000, 3))
    assert not model.predict(far)[:, 3].any()


@pytest.mark.parametrize("name", ["RidgeClassifier", "RidgeClassifierCV"])
def test_minus_one_marks_an_absent_label(name):
    X, y = tagged()
    ours, theirs = (getattr(each, name)().fit(X, 2 * y - 1) for each in (pl, linear_model))
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-10)
    assert_array_equal(ours.predict(X), theirs.predict(X))
    assert ours.score(X, 2 * y - 1) == ours.score(X, y) == theirs.score(X, y)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("density", [1, 0.2])
def test_labels_that_get_no_time_keep_their_warm_start(density):
    X, y = tagged(density=density)
    X = X + 5 if density == 1 else X
    model = LinearSVC(warm_start=True).fit(X, y)
    shrinkage = np.array([0.9, 0, 0.9, 0.9, 0.9])
    model.coef_, model.intercept_ = model.coef_ * shrinkage[:, None], model.intercept_ * shrinkage
    before = model.decision_function(X)
    model.set_params(max_time=0).fit(X, y)
    assert model.report_.stop_reason == "max_time"
    assert_allclose(model.decision_function(X), before, atol=1e-9)


def test_each_label_has_its_own_probability():
    X, y = tagged()
    model = LogisticRegression(tol=1e-12).fit(X, y)
    alone = linear_model.LogisticRegression(tol=1e-10).fit(X, y[:, 2])
    assert_allclose(model.predict_proba(X)[:, 2], alone.predict_proba(X)[:, 1], atol=1e-5)
    assert_allclose(np.exp(model.predict_log_proba(X)), model.predict_proba(X))


@each(FAMILIES)
@pytest.mark.parametrize("labels", [2, 5])
def test_a_multilabel_model_is_saved_exported_and_cross_validated(estimator, labels):
    X, y = tagged(labels=labels)
    model = clone(estimator).fit(X, y)
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X), model.predict(X))
    assert_array_equal(model.to_sklearn().predict(X), model.predict(X))
    assert cross_val_score(estimator, X, y, cv=2, scoring="f1_micro").min() > 0.6


@each(FAMILIES)
def test_a_refit_follows_the_new_kind_of_y(estimator):
    X, y = tagged(labels=3)
    model = clone(estimator)
    if "warm_start" in model.get_params():
        model.set_params(warm_start=True)
    classes = y.sum(axis=1) % 3
    expected = clone(estimator).fit(X, classes).report_.objective
    assert model.fit(X, y).fit(X, classes).report_.objective == pytest.approx(expected, rel=1e-5)
    assert model.predict(X).shape == classes.shape
    assert model.fit(X, y).predict(X).shape == y.shape


@each(FAMILIES)
def test_bad_indicators_are_refused(estimator):
    X, y = tagged()
    for bad in (
        2 * y,
        y - np.eye(*y.shape),
        np.where(y, np.nan, 0),
        y.astype(str),
        sparse.csr_array(-y),
    ):
        with pytest.raises(ValueError, match="0 and 1"):
            clone(estimator).fit(X, bad)
    with pytest.raises(ValueError, match="199"):
        clone(estimator).fit(X, y[1:])
    with pytest.raises(ValueError, match="class_weight's keys"):
        clone(estimator).set_params(class_weight={2: 1}).fit(X, y)


@each([SVC(), Perceptron()])
def test_other_classifiers_refuse_an_indicator_matrix(estimator):
    with pytest.raises(ValueError, match=r"1d|multilabel"):
        clone(estimator).fit(*tagged())
