"""Linear models whose coef_ is sparse."""

import copy
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import clone
from sklearn.exceptions import NotFittedError

import pylinclf as pl

from ..common import LINEAR, SEARCHES, blobs, each, outputs

MODELS = [*LINEAR, pl.Perceptron(), pl.Perceptron(average=True), pl.LinearSVR()]
FORMS = [
    np.asarray,
    np.asfortranarray,
    np.float32,
    np.ndarray.tolist,
    sparse.csr_array,
    sparse.coo_matrix,
]


def problem(classes=3):
    X, y = blobs(300, classes, d=6)
    return X * [1, 1, 1, 0, 1, 0], y


def wide_problem():
    random = np.random.default_rng(0)
    y = np.arange(200) % 3
    columns = np.column_stack([1000 * y, random.integers(300_000, size=200)]).ravel()
    return sparse.csr_array((np.ones(400), (np.arange(200).repeat(2), columns)), (200, 300_000)), y


@pytest.mark.parametrize("classes", [2, 3])
@each([*MODELS, *SEARCHES[1:]])
def test_a_sparse_model_predicts_exports_and_comes_back(estimator, classes):
    X, y = problem(classes)
    original = clone(estimator).fit(X, y)
    model = copy.deepcopy(original).sparsify().sparsify()
    assert model.coef_.nnz == np.count_nonzero(original.coef_) < original.coef_.size
    exported = pl.to_sklearn(model)
    for rows in (form(part + 1) for form in FORMS for part in (X, X[:1])):
        expected = outputs(original, rows)
        assert_allclose(outputs(model, rows), expected, atol=1e-12)
        assert_allclose(model.predict(rows), original.predict(rows), atol=1e-12)
        assert_allclose(outputs(exported, rows), expected, atol=1e-12)
    assert_array_equal(model.densify().densify().coef_, original.coef_, strict=True)


@each(MODELS)
def test_a_warm_start_is_that_of_the_dense_model(estimator):
    X, y = problem()
    original = clone(estimator).set_params(warm_start=True).fit(X, y)
    model = copy.deepcopy(original).sparsify()
    assert_array_equal(model.fit(X[:200], y[:200]).coef_, original.fit(X[:200], y[:200]).coef_)
    assert_array_equal(model.n_iter_, original.n_iter_)


@pytest.mark.parametrize("average", [False, True])
@pytest.mark.parametrize("data", [problem, wide_problem])
def test_partial_fit_goes_on(data, average):
    X, y = data()
    original = pl.Perceptron(average=average, shuffle=False).partial_fit(X[:9], y[:9], [0, 1, 2])
    model = copy.deepcopy(original).sparsify()
    assert_array_equal(model.partial_fit(X, y).coef_, original.partial_fit(X, y).coef_)


@each([pl.LogisticRegression(l1_ratio=1), pl.LinearSVC(penalty="l1"), pl.Perceptron()])
def test_a_wide_model_and_its_export_are_small(estimator):
    model = clone(estimator).fit(*wide_problem()).sparsify()
    assert len(pickle.dumps(model)) < 10_000
    assert len(pickle.dumps(model.to_sklearn())) < 10_000


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@each([pl.LogisticRegression(), pl.RidgeClassifier()])
def test_many_labels(estimator, form):
    X, y = problem()
    model = clone(estimator).fit(X, form((y[:, None] != np.arange(3)).astype(int)))
    scores, labels = model.decision_function(X), model.predict(X)
    for other in model.sparsify(), model.to_sklearn():
        assert_allclose(other.decision_function(X), scores, atol=1e-12)
        assert (other.predict(X) != labels).sum() == 0


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_bad_rows_are_refused_where_no_coefficient_meets_them(form):
    X, y = problem()
    model = pl.LinearSVC().fit(X, y).sparsify()
    X[5, 3] = np.nan
    with pytest.raises(ValueError, match="NaN"):
        model.predict(form(X))
    with pytest.raises(ValueError, match="features"):
        model.predict(form(X[:, :3]))


@pytest.mark.parametrize("coef", [sparse.coo_matrix([[0, 2, 0]]), sparse.csc_array((1, 3))])
def test_an_assigned_sparse_coef_is_the_model(coef):
    model = pl.LinearSVC()
    model.coef_, model.intercept_, model.classes_ = coef, np.array([0.5]), np.arange(2)
    assert_array_equal(model.decision_function([[1, 3, 5]]), [0.5 + 3 * coef.sum()])


def test_a_model_file_is_the_same_and_still_takes_any_width(tmp_path):
    X, y = problem()
    model = pl.LinearSVC().fit(X, y)
    pl.io.write_model(model, tmp_path / "dense")
    pl.io.write_model(model.sparsify(), tmp_path / "sparse")
    assert (tmp_path / "sparse").read_bytes() == (tmp_path / "dense").read_bytes()
    model = pl.io.read_model(tmp_path / "dense")
    for rows in map(sparse.csr_array, (X[:, :2], np.hstack([X, X]))):
        expected = model.densify().decision_function(rows)
        assert_allclose(model.sparsify().decision_function(rows), expected, atol=1e-12)


@each([pl.LinearSVC(), pl.LinearSVR(), pl.Perceptron(), pl.RidgeClassifierCV()])
@pytest.mark.parametrize("method", ["sparsify", "densify"])
def test_an_unfitted_model_is_refused(estimator, method):
    with pytest.raises(NotFittedError):
        getattr(estimator, method)()
