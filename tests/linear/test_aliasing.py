"""With no penalty, a fit names the columns whose coefficients are not unique."""

import re
import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import clone

import pylinclf as pl

from ..common import each

UNPENALISED = [
    pl.LogisticRegression(C=np.inf),
    pl.LogisticRegression(None),
    pl.RidgeClassifier(alpha=0),
]


def message(estimator, X, weights=None):
    y = np.random.default_rng(1).integers(2, size=X.shape[0])
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        clone(estimator).fit(X, y, weights)
    return "".join(str(each.message) for each in caught if "not unique" in str(each.message))


def named(*arguments):
    found = re.search(r"\[(.*)\]", message(*arguments))
    return found and list(map(int, found[1].split(",")))


def noise(rows=600, features=5):
    return np.random.default_rng(0).normal(size=(rows, features))


def one_hot(rows=600):
    return np.column_stack([noise(rows, 2), np.eye(3)[np.arange(rows) % 3]])


@each(UNPENALISED)
@pytest.mark.parametrize("form", [np.asarray, np.float32, sparse.csr_array])
@pytest.mark.parametrize("rows", [60, 3000])
def test_a_full_set_of_categories_is_aliased_with_the_intercept(estimator, form, rows):
    X = one_hot(rows)
    assert named(estimator, form(X)) == [2, 3, 4]
    assert not named(estimator, form(X[:, :-1]))
    assert not named(clone(estimator).set_params(fit_intercept=False), form(X))


@each(UNPENALISED)
def test_a_frames_columns_go_by_name(estimator):
    assert "['c', 'd', 'e']" in message(estimator, pd.DataFrame(one_hot(), columns=list("abcde")))


@each(UNPENALISED)
def test_sums_constants_and_zeros_in_any_units(estimator):
    X = noise(features=8)
    X[:, 3], X[:, 5], X[:, 6] = X[:, 0] - 3 * X[:, 2], 0.1, 0
    assert named(estimator, X * np.logspace(-8, 8, 8)) == [0, 2, 3, 5, 6]


@each(UNPENALISED)
def test_only_rows_with_weight_count(estimator):
    X = noise(3000)
    X[:, 4] = X[:, 1]
    X[7, 4] += 1
    assert not named(estimator, X)
    assert named(estimator, X, np.arange(3000) != 7) == [1, 4]


@each(UNPENALISED)
def test_independent_columns_that_look_parallel_are_not_named(estimator):
    X = noise()
    close, sentinels = X.copy(), X.copy()
    close[:, 1] = X[:, 0] + 1e-5 * X[:, 1]
    sentinels[::9, :3] = 999_999_999
    for independent in close, sentinels, X + 1e9, X * np.logspace(-9, 9, 5):
        assert not named(estimator, independent)


@each(UNPENALISED[1:])
def test_many_sparse_columns(estimator):
    groups = np.random.default_rng(0).integers(750, size=(2, 15_000))
    first, second = (sparse.eye_array(750, format="csr")[group] for group in groups)
    X = sparse.hstack([first[:, 1:], second[:, 1:]], format="csr")
    assert not named(estimator, X)
    assert named(estimator, sparse.hstack([X, X[:, [5]] + 2 * X[:, [900]]])) == [5, 900, 1498]
    assert "and 720 more" in message(estimator, sparse.hstack([first[:, 1:], second]))


@each(UNPENALISED)
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_more_columns_than_rows(estimator, form):
    assert named(estimator, form(noise(10, 20))) == list(range(20))


@each(UNPENALISED[1:])
def test_on_dask(estimator):
    array = pytest.importorskip("dask.array")
    assert named(estimator, array.from_array(one_hot(), (200, -1))) == [2, 3, 4]
    assert not named(estimator, array.from_array(one_hot()[:, :-1] + 1e6, (200, -1)))


@each([pl.LogisticRegression(C=1e6), pl.RidgeClassifier(alpha=1e-6)])
def test_a_penalty_settles_the_coefficients(estimator):
    assert not named(estimator, one_hot())
