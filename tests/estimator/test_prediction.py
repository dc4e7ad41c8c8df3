"""The short cuts for a few rows and for batches give what the general route gives."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn import clone

import pylinclf as pl
from pylinclf import _reference as ref
from pylinclf import kernels as k

from ..common import blobs, each, islands, outputs

MODELS = [
    pl.SVC(decision_function_shape="ovo"),
    pl.SVC(kernel="poly", coef0=1, decision_function_shape="ovo"),
    pl.SVC(kernel="linear", decision_function_shape="ovo"),
    pl.SVC(kernel=k.Laplacian(0.1) + k.RBF(0.1), decision_function_shape="ovo"),
    pl.SVR(),
    pl.OneClassSVM(),
    pl.KernelLogisticRegression(),
    pl.KernelRidge(kernel="rbf"),
    pl.LogisticRegression(),
    pl.LinearSVR(),
]


@each(MODELS)
@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("trained_on", [np.asarray, sparse.csr_array])
def test_a_few_rows_in_any_form_score_as_in_a_batch(estimator, classes, trained_on):
    X, y = blobs(120, classes, d=21)
    X = (X * (np.abs(X) > 1.2)).astype(np.float32).astype(float)
    model = pickle.loads(pickle.dumps(clone(estimator).fit(trained_on(X), y)))
    expected = outputs(model, X)
    forms = np.asarray, np.asfortranarray, np.float32, sparse.csr_array, sparse.coo_array, list
    for form in forms:
        for rows in 1, 2, 5:
            assert_allclose(outputs(model, form(X[:rows])), expected[:rows], rtol=0, atol=1e-12)


@each(MODELS)
@pytest.mark.parametrize(("value", "cause"), [(np.nan, "NaN"), (np.inf, "infinity")])
def test_one_bad_row_is_explained(estimator, value, cause):
    X, y = blobs(60)
    model = clone(estimator).fit(X, y)
    for form in np.asarray, sparse.csr_array:
        with pytest.raises(ValueError, match=cause):
            model.predict(form(np.array([[0, value, 0]])))
    with pytest.raises(ValueError, match="has 2 features"):
        model.predict(X[:1, :2])


@pytest.mark.parametrize("name", ["support_vectors_", "dual_coef_", "intercept_"])
def test_one_row_follows_an_edit_in_place(name):
    X, y = blobs(60)
    model = pl.SVC(gamma=0.3).fit(X, y)
    array = getattr(model, name)
    model.decision_function(X[:1])
    array *= 0.5
    expected = ref.rbf(X[:1], model.support_vectors_, 0.3) @ model.dual_coef_[0] + model.intercept_
    assert_allclose(model.decision_function(X[:1]), expected)


def near_the_boundary(model, X):
    """Pairs of rows, found by bisection, whose labels differ though they are 1e-9 apart."""
    labels = model.predict(X)
    low, high = X[labels == labels[0]][:200].copy(), X[labels != labels[0]][:200].copy()
    for _ in range(30):
        middle = (low + high) / 2
        is_low = np.concatenate([model.predict(part) for part in np.split(middle, 2)]) == labels[0]
        low[is_low], high[~is_low] = middle[is_low], middle[~is_low]
    return np.vstack([low, high])


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize(
    "params",
    [
        {"gamma": 8},
        {"gamma": 8, "C": 3000},
        {"kernel": "poly", "coef0": 1},
        {"kernel": (k.RBF(1) + k.Linear()).normalized(), "break_ties": True},
    ],
)
def test_a_batch_gets_the_labels_of_float64(classes, params):
    X, y = islands(2400, classes)
    model = pl.SVC(**params).fit(X, y)
    rows = np.vstack([near_the_boundary(model, X), islands(5000, seed=1)[0], 1e4 * X[:5]])
    expected = np.concatenate([model.predict(part) for part in np.array_split(rows, 30)])
    assert_array_equal(model.predict(rows), expected)


def libsvm_votes(model, rows):
    """The winners, from plain float64 decisions. A tie goes to the first class."""
    labels = np.repeat(np.arange(len(model.classes_)), model.n_support_)
    K = ref.rbf(rows, model.support_vectors_, model.gamma)
    votes = np.zeros((len(rows), len(model.classes_)))
    for a, b, intercept in zip(*np.triu_indices(votes.shape[1], 1), model.intercept_, strict=True):
        coef = (labels == a) * model.dual_coef_[b - 1] + (labels == b) * model.dual_coef_[a]
        votes[np.arange(len(rows)), np.where(K @ coef + intercept > 0, a, b)] += 1
    return model.classes_[votes.argmax(axis=1)]


@pytest.fixture
def many_classes():
    """Few of its support vectors serve any one class, so a batch is settled by duels."""
    random = np.random.default_rng(0)
    y = np.arange(12_000) % 20
    X = random.normal(size=(len(y), 8)) + 2 * random.normal(size=(20, 8))[y]
    # Class 7 has no weight, and class 3 lies in two places.
    labels = np.where(y == 19, 3, y)[:4000]
    return pl.SVC(gamma=0.02).fit(X[:4000], labels, sample_weight=labels != 7), X[4000:]


@pytest.mark.parametrize("form", [np.asarray, np.asfortranarray, sparse.csr_array])
def test_duels_give_the_winner_of_all_the_votes(many_classes, form):
    model, X = many_classes
    rows = np.vstack([X, near_the_boundary(model, X), 3 * X[:1000], 1e4 * X[:5]])
    assert_array_equal(model.predict(form(rows)), libsvm_votes(model, rows))


def test_duels_follow_edited_intercepts_into_cycles_and_ties(many_classes):
    model, X = many_classes
    model.intercept_ += np.random.default_rng(1).normal(size=model.intercept_.shape)
    assert_array_equal(model.predict(X), libsvm_votes(model, X))


@pytest.mark.parametrize("metric", ["sqeuclidean", "cityblock"])
@each([pl.SVR(), pl.KernelRidge(fit_intercept=True), pl.KernelRidge()])
def test_left_out_values_are_lost_in_rounding(estimator, metric):
    X, y = islands(2100)
    kernel = k.RBF(40) if metric == "sqeuclidean" else k.Laplacian(40)
    model = clone(estimator).set_params(kernel=kernel).fit(X, y)
    rows = np.vstack([islands(3000, seed=1)[0], X[:9] + 1])
    kept = model.X_fit_ if hasattr(model, "X_fit_") else model.support_vectors_
    K, coef = np.exp(-40 * cdist(rows, kept, metric)), np.ravel(model.dual_coef_)
    error = np.abs(model.predict(rows) - K @ coef - model.intercept_)
    assert np.all(error <= 1e-12 * (K @ np.abs(coef) + np.abs(model.intercept_)))


def test_one_row_refuses_coefficients_of_the_wrong_shape():
    X, y = blobs(60)
    model = pl.SVC().fit(X, y)
    model.dual_coef_ = model.dual_coef_[0]
    with pytest.raises(ValueError, match="dual_coef_ has the wrong shape"):
        model.predict(X[:1])
