"""A linear model is what ``coef_``, ``intercept_`` and ``classes_`` say, whoever has set them."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import clone
from sklearn.exceptions import NotFittedError

import pylinclf as pl

from ..common import blobs, each

CONVEX = [pl.LogisticRegression(), pl.LinearSVC(), pl.RidgeClassifier()]
PERCEPTRONS = [pl.Perceptron(shuffle=False), pl.Perceptron(shuffle=False, average=True)]


def assigned(estimator, **attributes):
    model = clone(estimator)
    vars(model).update(attributes)
    return model


def textbook_pass(X, y, w, b, average):
    model, history = np.append(w, b), []
    for row, sign in zip(np.column_stack([X, np.ones(len(X))]), 2 * y - 1, strict=True):
        model = model + sign * row * (sign * row @ model <= 0)
        history.append(model)
    return np.mean(history, axis=0) if average else model


@each([*CONVEX, pl.Perceptron()])
@pytest.mark.parametrize("names", [["spam", "ham"], ["b", "c", "a"]])
@pytest.mark.parametrize("form", [np.array, np.ndarray.tolist])
def test_a_new_model_predicts_exports_and_pickles(estimator, names, form):
    X, names = blobs(40)[0] - 1, np.array(names)
    table = np.random.default_rng(1).normal(size=(3 if len(names) == 3 else 1, 4))
    coef, intercept = table[:, :-1], table[:, -1]
    scores = X @ coef.T + intercept
    expected = names[scores.argmax(axis=1) if len(names) == 3 else 1 * (scores[:, 0] > 0)]
    model = assigned(estimator, coef_=form(coef), intercept_=form(intercept), classes_=form(names))
    assert_allclose(model.decision_function(sparse.csr_array(X)), scores.squeeze())
    for same in model, pickle.loads(pickle.dumps(model)), model.to_sklearn():
        assert_array_equal(same.predict(X), expected)
        assert same.score(X, expected) == 1
    with pytest.raises(ValueError, match="2 features, but coef_ has 3"):
        model.predict(X[:, :2])
    del model.classes_
    with pytest.raises(NotFittedError):
        model.predict(X)


@each(CONVEX[:2])
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("order", ["sorted", "reversed", "absent"])
def test_a_warm_fit_starts_from_assigned_weights(estimator, classes, order):
    X, y = blobs(90, classes)
    optimum = clone(estimator).set_params(tol=1e-13).fit(X, y)
    state = {"coef_": optimum.coef_, "intercept_": optimum.intercept_, "classes_": optimum.classes_}
    if order == "reversed":
        state = {name: value[::-1] if len(value) > 1 else -value for name, value in state.items()}
    elif order == "absent":
        del state["classes_"]
    model = assigned(estimator, warm_start=True, **state).fit(X, y)
    assert np.max(model.n_iter_) == 0 < np.min(optimum.n_iter_)
    assert_allclose(model.coef_, optimum.coef_)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@each(PERCEPTRONS)
@pytest.mark.parametrize("method", ["partial_fit", "fit"])
@pytest.mark.parametrize("change", ["new", "assign", "edit", "edit intercept"])
def test_a_perceptron_goes_on_from_its_attributes(estimator, method, change):
    X, y = blobs(60, sep=1)
    model = clone(estimator).set_params(warm_start=True, max_iter=1)
    if change == "new":
        model.coef_, model.intercept_, model.classes_ = [[5, -7, 2]], [3], [0, 1]
    elif change == "assign":
        model.partial_fit(X, y, [0, 1]).coef_ = np.array([[5.0, -7, 2]])
    elif change == "edit":
        model.partial_fit(X, y, [0, 1]).coef_[0, 1] -= 40
    else:
        model.partial_fit(X, y, [0, 1]).intercept_ += 40
    expected = textbook_pass(X, y, model.coef_[0], model.intercept_[0], model.average)
    getattr(model, method)(X, y)
    assert_allclose(np.append(model.coef_, model.intercept_), expected)
    assert model.t_ == (61 if change == "new" else 121)


@each(PERCEPTRONS)
def test_partial_fit_follows_the_order_of_assigned_classes(estimator):
    X, y = blobs(60, sep=1)
    names = np.array(["spam", "ham"])
    model = assigned(estimator, coef_=np.ones((1, 3)), intercept_=0.0, classes_=names)
    model.partial_fit(X, names[y], classes=names)
    expected = textbook_pass(X, y, np.ones(3), 0, model.average)
    assert_allclose(np.append(model.coef_, model.intercept_), expected)


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("coef_", np.ones((1, 5)), "shape"),
        ("intercept_", np.ones(2), "shape"),
        ("coef_", np.full((1, 3), np.nan), "NaN"),
    ],
)
def test_partial_fit_refuses_weights_that_cannot_serve(name, value, cause):
    X, y = blobs(20)
    model = pl.Perceptron().fit(X, y)
    setattr(model, name, value)
    with pytest.raises(ValueError, match=f"{name}.*{cause}"):
        model.partial_fit(X, y)
    assert getattr(model, name) is value
