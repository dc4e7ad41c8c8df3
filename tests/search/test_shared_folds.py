"""On wide rows, the folds of a linear search share X X', or the products with it."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import clone
from sklearn.model_selection import GridSearchCV, KFold

import pylinclf as pl
from pylinclf._runtime.routes import overridden

CS = [0.01, 1, 100]


def documents(classes=2, rows=150, features=3000):
    """With words of all frequencies, a column that every row has, and an empty row but for that."""
    random, y = np.random.default_rng(0), np.arange(rows) % classes
    chances = np.maximum(2 / np.arange(3, features + 3), 0.012) * np.ones((rows, 1))
    chances[:, 20:80] += 0.1 * (np.arange(60) % classes == y[:, None])
    X = (random.random(chances.shape) < chances) * random.random(chances.shape) / 3
    X[5], X[:, 0] = 0, 100 + random.random(rows)
    return sparse.csr_array(X), y


def spectra(classes=2):
    y = np.arange(60) % classes
    X = np.random.default_rng(0).normal(size=(60, 900)) + 5
    X[:, :30] += np.arange(30) % classes == y[:, None]
    return X, y


def routes_of(search, X, y):
    seen = set()

    def note(model, X, y):
        assert model.report_.converged
        seen.add(model.report_.route)
        return 0.0

    clone(search).set_params(scoring=note).fit(X, y)
    return seen


def mean_margin(model, X, y):
    scores = model.decision_function(X)
    return np.mean(scores[np.arange(len(y)), y] if scores.ndim > 1 else scores * (2 * y - 1))


@pytest.mark.parametrize("has_intercept", [True, False])
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("data", [documents, spectra])
@pytest.mark.parametrize(
    ("search", "model", "name"),
    [
        (pl.LogisticRegressionCV(Cs=CS, tol=1e-13), pl.LogisticRegression(tol=1e-12), "C"),
        (pl.LinearSVCCV(Cs=CS, tol=1e-13), pl.LinearSVC(tol=1e-12), "C"),
        (pl.RidgeClassifierCV(CS), pl.RidgeClassifier(), "alpha"),
    ],
)
@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")
def test_the_scores_are_those_of_separate_fits(search, model, name, data, classes, has_intercept):
    (X, y), shared = data(classes), {"cv": KFold(4), "scoring": mean_margin}
    weights = {"class_weight": {0: 2}, "fit_intercept": has_intercept}
    found = clone(search).set_params(**shared, **weights).fit(X, y)
    expected = GridSearchCV(clone(model).set_params(**weights), {name: CS}, **shared).fit(X, y)
    assert_allclose(*(each.cv_results_["mean_test_score"] for each in (found, expected)), atol=1e-4)


def test_sparse_folds_go_in_step_and_give_the_same_bits_on_any_threads():
    X, y = documents(rows=700, features=6000)
    search = pl.LogisticRegressionCV(Cs=CS, cv=11, n_jobs=1)
    assert routes_of(search, X, y) == {"conjugate_gradients"}
    other = clone(search).set_params(n_jobs=3)
    assert_array_equal(search.fit(X, y).coefs_paths_, other.fit(X, y).coefs_paths_)


@pytest.mark.parametrize("unit", [1e-25, 1e25])
def test_rows_beyond_float32_give_the_same_models(unit):
    X, y = documents()
    plain = pl.LogisticRegressionCV(Cs=CS, tol=1e-12).fit(X, y)
    scaled = pl.LogisticRegressionCV(Cs=[C / unit**2 for C in CS], tol=1e-12).fit(X * unit, y)
    assert_allclose(scaled.coefs_paths_[..., :-1] * unit, plain.coefs_paths_[..., :-1], atol=1e-4)


def test_folds_that_are_too_slow_in_step_go_on_alone():
    X, y = documents(rows=400)
    X = sparse.csr_array(X.multiply(np.logspace(4, -1, X.shape[1])))
    search = pl.LinearSVCCV(Cs=[1e-12, 1e-3, 1e-2], cv=3)
    routes = routes_of(search, X, y)
    assert "conjugate_gradients" in routes
    assert len(routes) > 1


def test_dense_ridge_folds_share_one_row_space():
    assert "lapack" not in routes_of(pl.RidgeClassifierCV(CS, cv=5), *spectra())


@pytest.mark.parametrize("model", [pl.LogisticRegression(), pl.LinearSVR(epsilon=0.1, tol=1e-10)])
def test_a_path_is_the_same_without_its_rows_of_no_weight(model):
    X, y = spectra(3)
    X, weights = np.asfortranarray(X[:, :20]), np.arange(60) % 4
    with overridden(live_rows=False):
        whole = pl.regularization_path(model, X, y, CS, sample_weight=weights)
    live = pl.regularization_path(model, X, y, CS, sample_weight=weights)
    assert_allclose(*([each.report_.objective for each in path] for path in (live, whole)), 3e-9)
