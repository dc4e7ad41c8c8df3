"""Products with a model read X in any form, and work in proportion to what a batch touches."""

import copy

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import expit

import pylinclf as pl
from pylinclf._runtime.routes import overridden

from ..common import blobs, dense

FORMS = {
    "by rows": np.asarray,
    "by columns": np.asfortranarray,
    "padded rows": lambda X: np.hstack([X, np.nan * X])[:, : X.shape[1]],
    "padded columns": lambda X: np.asfortranarray(np.vstack([X, np.nan * X]))[: len(X)],
    "reversed": lambda X: X[::-1].copy()[::-1],
    "strided": lambda X: np.repeat(X, 2, axis=1)[:, ::2],
    "sparse": lambda X: sparse.csr_array(X * (np.abs(X) > 0.5)),
}


def model_of(classes, features):
    random, model = np.random.default_rng(0), pl.LogisticRegression()
    outputs = 1 if classes == 2 else classes
    model.coef_, model.intercept_ = random.normal(size=(outputs, features)), random.random(outputs)
    model.classes_, model.n_features_in_ = np.arange(classes), features
    return model


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("shape", [(1, 70), (1031, 1), (1030, 3), (37, 45)])
@pytest.mark.parametrize("classes", [2, 3, 8, 41])
def test_scores_are_float64_products(classes, shape, form, dtype):
    X = FORMS[form](np.random.default_rng(1).normal(size=shape).astype(dtype))
    model = model_of(classes, shape[1])
    expected = dense(X).astype(float) @ model.coef_.T + model.intercept_
    assert_allclose(model.decision_function(X).reshape(expected.shape), expected, atol=1e-13)


def test_the_scores_of_a_thousand_classes():
    X, model = np.random.default_rng(1).normal(size=(1100, 9)), model_of(1000, 9)
    assert_allclose(model.decision_function(X), X @ model.coef_.T + model.intercept_, atol=1e-13)


@pytest.mark.parametrize("shift", [0, 100])
@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("solver", ["newton", "lbfgs", "dual_descent"])
def test_a_fit_to_float32_rows_has_no_slope(solver, form, shift):
    X, y = blobs(1100, 2, 11, sep=0.5)
    X = FORMS[form]((X + shift).astype(np.float32))
    with overridden(**{solver: True}):
        model = pl.LogisticRegression(C=0.1, tol=1e-12).fit(X, y)
    X, w = dense(X).astype(float), model.coef_[0]
    slopes = model.C * (expit(X @ w + model.intercept_) - y)
    assert_allclose(slopes @ (X - X.mean(axis=0)) + w, 0, atol=2e-4)


@pytest.mark.parametrize("edit", [None, "coef_", "intercept_", "average"])
def test_a_running_mean_on_hashed_columns_is_that_of_dense_rows(edit):
    random = np.random.default_rng(0)
    X = sparse.csr_array(random.integers(1, 4, (60, 5000)) * (random.random((60, 5000)) < 0.01))
    y, model, expected = np.arange(60) % 3, pl.Perceptron(average=True), pl.Perceptron(average=True)
    for step, rows in enumerate(np.split(np.arange(60), 6)):
        for each, batch in (model, X[rows]), (expected, X[rows].toarray()):
            if edit == "average":
                each.set_params(average=step < 3)
            elif edit and step == 3:
                getattr(each, edit)[..., -1] += 1
            each.partial_fit(batch, y[rows], [0, 1, 2])
        if step == 1:
            shallow, deep = copy.copy(model), copy.deepcopy(model)
    assert_allclose(model.coef_, expected.coef_, atol=1e-12)
    assert_allclose(model.intercept_, expected.intercept_, atol=1e-12)
    assert_array_equal(shallow.partial_fit(X, y).coef_, deep.partial_fit(X, y).coef_)


def test_a_small_batch_does_not_copy_the_running_sums():
    X, model = sparse.eye(6, 5000, format="csr"), pl.Perceptron(average=True)
    model.partial_fit(X, np.arange(6) % 2, [0, 1])
    places = model._models.ctypes.data, model._lags.ctypes.data
    model.partial_fit(X, np.arange(6) % 2)
    assert (model._models.ctypes.data, model._lags.ctypes.data) == places
