"""L1 and elastic-net softmax, whose passes serve all classes at once."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import softmax
from sklearn import clone

import pylinclf as pl
from pylinclf._runtime.routes import overridden

from ..common import blobs, dense


def correlated(X):
    random = np.random.default_rng(1)
    return X + 2 * random.normal(size=(len(X), 2)) @ random.normal(size=(2, X.shape[1]))


def with_a_sentinel(X):
    X = X.copy()
    X[7, 3] = 1e5
    return X


FORMS = {
    "plain": np.asarray,
    "shifted": lambda X: np.asfortranarray(X + 50, dtype=np.float32),
    "units": lambda X: X * np.logspace(-3, 3, X.shape[1]),
    "correlated": correlated,
    "repeated columns": lambda X: np.hstack([X, X[:, :9], 0 * X[:, :1]]),
    "sentinel": with_a_sentinel,
    "sparse": lambda X: sparse.csr_array(X * (X > 1.3)),
}


def assert_optimal(model, X, y, weights):
    """By the KKT conditions, with each slope as a share of its column's size."""
    X, coef, ratio = dense(X).astype(float), model.coef_, model.l1_ratio
    chances = softmax(X @ coef.T + model.intercept_, axis=1)
    slopes = model.C * weights[:, None] * (chances - np.eye(len(coef))[y])
    pull = slopes.T @ X + (1 - ratio) * coef
    excess = np.where(coef == 0, (np.abs(pull) - ratio).clip(0), pull + ratio * np.sign(coef))
    assert model.report_.converged
    assert_allclose(excess / (1 + np.abs(X).max(axis=0)), 0, atol=1e-5 if ratio == 1 else 2e-3)


@pytest.mark.parametrize("has_intercept", [True, False])
@pytest.mark.parametrize(("C", "ratio"), [(1, 1), (0.05, 1), (100, 1), (1, 0.5)])
@pytest.mark.parametrize("form", FORMS)
def test_it_is_optimal_whatever_the_columns(form, C, ratio, has_intercept):
    X, y = blobs(600, 30, 40)
    X, weights = FORMS[form](X), np.arange(600) % 7 / 3
    model = pl.LogisticRegression(C=C, l1_ratio=ratio, fit_intercept=has_intercept)
    assert_optimal(model.fit(X, y, weights), X, y, weights)


def test_sixty_classes_take_few_steps_and_give_the_same_bits_on_any_threads():
    X, y = blobs(3000, 60, 60)
    X = correlated(X) * np.logspace(-2, 2, 60) + 5
    model = pl.LogisticRegression(l1_ratio=1, max_iter=20, n_jobs=1).fit(X, y)
    assert_optimal(model, X, y, np.ones(3000))
    assert_array_equal(clone(model).set_params(n_jobs=3).fit(X, y).coef_, model.coef_)


def test_the_optimum_does_not_rest_on_sampled_blocks():
    X, y = blobs(900, 30, 90)
    model = pl.LogisticRegression(l1_ratio=1)
    with overridden(class_blocks=False):
        assert_optimal(model.fit(correlated(X), y), correlated(X), y, np.ones(900))


def test_each_point_of_a_path_is_optimal():
    X, y = blobs(600, 30, 40)
    path = pl.regularization_path(pl.LogisticRegression(l1_ratio=1), X, y, np.logspace(-2, 2, 5))
    for model in path:
        assert_optimal(model, X, y, np.ones(600))
