"""A kernel model is what its fitted attributes say."""

import copy
import pickle
import zlib

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import clone

import pylinclf as pl

from ..common import blobs, dense, each, outputs

X, y = blobs(60, 3)
MODELS = [
    pl.KernelRidge(fit_intercept=True),
    pl.KernelRidgeClassifier(kernel="linear"),
    pl.KernelLogisticRegression(kernel="linear"),
    pl.KernelPerceptron(kernel="linear"),
]
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def rows_name(model):
    return "X_fit_" if "X_fit_" in vars(model) else "support_vectors_"


def by_formula(model):
    coef = model.dual_coef_ if isinstance(model, pl.KernelRidge) else model.dual_coef_.T
    return X @ dense(getattr(model, rows_name(model))).T @ coef + model.intercept_


def negate(array):
    (array.data if sparse.issparse(array) else array)[...] *= -1


@each(MODELS)
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("which", ["coefficients", "rows"])
def test_changed_arrays_change_the_predictions(estimator, form, which):
    model = clone(estimator).fit(form(X + 3), y)
    name = "dual_coef_" if which == "coefficients" else rows_name(model)
    before = outputs(model, X)
    held = getattr(model, name)
    assert_array_equal(outputs(model, X), before)

    negate(held)  # in place, and after a prediction
    for each_copy in model, copy.copy(model), pickle.loads(pickle.dumps(model)):
        assert_allclose(outputs(each_copy, X), by_formula(model), atol=1e-8)
    negate(held)
    assert_array_equal(outputs(model, X), before)

    unread = clone(estimator).fit(form(X + 3), y)
    setattr(unread, name, 2 * held)
    unread.intercept_ = unread.intercept_ + 1
    assert_allclose(outputs(unread, X), by_formula(unread), atol=1e-8)
    assert_array_equal(outputs(unread.fit(form(X + 3), y), X), before)


def test_a_change_through_a_shallow_copy_is_seen():
    model = pl.KernelRidge().fit(X, y)
    before = model.predict(X)
    negate(copy.copy(model).dual_coef_)
    assert_allclose(model.predict(X), -before)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_components_can_be_flipped_scaled_and_dropped(kernel):
    model = pl.KernelPCA(3, kernel=kernel).fit(X + 5)
    before = model.transform(X + 4)
    model.eigenvectors_[:, 0] *= -1
    assert_allclose(model.transform(X + 4), before * [-1, 1, 1], atol=1e-10)
    model.eigenvalues_, model.eigenvectors_ = 4 * model.eigenvalues_[1:], model.eigenvectors_[:, 1:]
    assert_allclose(model.transform(X + 4), before[:, 1:] / 2, atol=1e-10)


@pytest.mark.parametrize("kernel", ["linear", "poly"])
def test_a_format_1_pca_predicts_as_before_and_can_be_changed(kernel):
    model = pl.KernelPCA(kernel=kernel).fit(X + 5)
    state = model.__getstate__() | {"_format_version": 1}
    state["_weights"] = state.pop("_linear_coef")
    old = pl.KernelPCA.__new__(pl.KernelPCA)
    old.__setstate__({name: state[name] for name in state.keys() - {"_means", "_checksums"}})
    before = model.transform(X)
    assert_allclose(old.transform(X), before, atol=1e-9)
    old.eigenvectors_ = -old.eigenvectors_
    assert_allclose(old.transform(X), -before, atol=1e-9)


def test_reading_and_saving_keep_the_digits_far_from_zero():
    model = pl.KernelRidge(1e-3, fit_intercept=True).fit(X + 1e7, y)
    model.X_fit_, model.dual_coef_ = np.asfortranarray(model.X_fit_), model.dual_coef_.tolist()
    expected = pl.KernelRidge(1e-3, fit_intercept=True).fit(X, y).predict(X)
    assert_allclose(pickle.loads(pickle.dumps(model)).predict(X + 1e7), expected, atol=1e-7)


@each([*MODELS, pl.KernelPCA(2)])
def test_a_model_that_nobody_has_read_takes_no_checksum(estimator, monkeypatch):
    monkeypatch.setattr(zlib, "crc32", lambda *_: pytest.fail("A prediction read the whole model."))
    model = pickle.loads(pickle.dumps(clone(estimator).fit(X, y)))
    assert_array_equal(outputs(model, X[:1]), outputs(model, X)[:1])


@pytest.mark.parametrize("name", ["dual_coef_", "support_vectors_"])
def test_a_linear_svc_follows_its_arrays(name):
    model = pl.SVC(kernel="linear").fit(X + 3, y > 0)
    negate(getattr(model, name))
    assert_allclose(model.decision_function(X), by_formula(model).ravel(), atol=1e-8)
    assert_allclose(model.coef_, model.dual_coef_ @ model.support_vectors_, atol=1e-8)
