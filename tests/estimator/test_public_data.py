"""Published results, on the data sets in the folder that PYLINCLF_DATA names."""

import numpy as np
import pytest
from sklearn import linear_model
from sklearn.preprocessing import MinMaxScaler

import pylinclf as pl
from pylinclf import _reference as ref

from ..common import read_libsvm

pytestmark = pytest.mark.external


def guide(name, features, scaled):
    (X, y), (X_test, y_test) = read_libsvm(name, features), read_libsvm(f"{name}.t", features)
    if scaled:
        scaler = MinMaxScaler((-1, 1)).fit(X)
        X, X_test = scaler.transform(X), scaler.transform(X_test)
    return X, y, X_test, y_test


@pytest.mark.parametrize(
    ("name", "features", "scaled", "params", "percent"),
    [
        ("svmguide1", 4, False, {}, 66.925),
        ("svmguide1", 4, True, {}, 96.15),
        ("svmguide1", 4, True, {"C": 2, "gamma": 2}, 96.875),
        ("svmguide3", 22, False, {}, 2.439),
        ("svmguide3", 22, True, {}, 12.195),
        ("svmguide3", 22, True, {"C": 128, "gamma": 0.125}, 87.805),
    ],
)
def test_the_practical_guides_accuracies(name, features, scaled, params, percent):
    """Hsu, Chang and Lin. One of svmguide1's 4,000 test rows lies on the boundary."""
    X, y, X_test, y_test = guide(name, features, scaled)
    model = pl.SVC(**{"gamma": "auto"} | params).fit(X, y)
    assert 100 * model.score(X_test, y_test) == pytest.approx(percent, abs=0.026)


def test_the_default_search_on_svmguide1():
    X, y, X_test, y_test = guide("svmguide1", 4, scaled=True)
    assert pl.SVCCV().fit(X, y).score(X_test, y_test) >= 0.965


def test_unscaled_german_credit():
    X, y = read_libsvm("german.numer")
    theirs = linear_model.LogisticRegression(solver="newton-cholesky", tol=1e-12).fit(X, y)
    assert np.abs(pl.LogisticRegression().fit(X, y).coef_ - theirs.coef_).max() < 1e-4

    model = pl.LinearSVC(loss="hinge").fit(X, y)
    alpha = ref.smo((X - X.mean(axis=0)) @ (X - X.mean(axis=0)).T, y, 1e-3, tol=1e-4)[0]
    small = pl.LinearSVC(loss="hinge", C=1e-3).fit(X, y).report_.objective
    assert small == pytest.approx(ref.dual_objective(X @ X.T, y, alpha), rel=1e-6)
    assert model.report_.converged
