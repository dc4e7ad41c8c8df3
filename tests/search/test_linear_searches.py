"""``LogisticRegressionCV`` and ``RidgeClassifierCV``, against scikit-learn's and brute force."""

import pickle
from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import linear_model
from sklearn.metrics import roc_auc_score
from sklearn.utils.class_weight import compute_sample_weight

from pylinclf import LogisticRegression, LogisticRegressionCV, RidgeClassifier, RidgeClassifierCV

from ..common import blobs

ALPHAS = [10, 1e-3, 0.3]


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("refit", [True, False])
@pytest.mark.parametrize("is_legacy", [False, True])
def test_logistic_attributes_are_scikit_learns(classes, fit_intercept, refit, is_legacy):
    if "use_legacy_attributes" not in linear_model.LogisticRegressionCV().get_params():
        pytest.skip("this scikit-learn has only the legacy attributes")
    X, y = blobs(90, classes, d=4, sep=1)
    shared = {"Cs": [0.01, 1, 0.1, 30], "cv": 3, "scoring": "neg_log_loss", "refit": refit}
    shared |= {
        "fit_intercept": fit_intercept,
        "use_legacy_attributes": is_legacy,
        "l1_ratios": (0,),
    }
    theirs = linear_model.LogisticRegressionCV(**shared, solver="newton-cg", tol=1e-10).fit(X, y)
    ours = LogisticRegressionCV(**shared, tol=1e-13).fit(X, y)
    assert ours.n_iter_.shape == theirs.n_iter_.shape
    for name in "C_", "Cs_", "coef_", "intercept_", "scores_", "coefs_paths_":
        found, expected = getattr(ours, name), getattr(theirs, name)
        if isinstance(expected, dict):
            assert found.keys() == expected.keys()
            found, expected = list(found.values()), list(expected.values())
        assert np.shape(found) == np.shape(expected)
        assert_allclose(found, expected, atol=1e-4)
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-4)


def test_logistic_paths_are_by_fold_ratio_and_strength():
    X, y = blobs(90, 3, d=4)
    train, test = np.arange(60), np.arange(60, 90)
    search = LogisticRegressionCV(
        alphas=[5, 0.5, 20], l1_ratios=[0, 1], cv=[(test, train), (train, test)]
    )
    search.fit(X, y)
    model = LogisticRegression(alpha=20, l1_ratio=1).fit(X[train], y[train])
    assert search.coefs_paths_.shape == (2, 2, 3, 3, 5)
    assert_allclose(search.coefs_paths_[1, 1, 2, :, :4], model.coef_, atol=1e-3)
    assert search.scores_[1, 1, 2] == model.score(X[test], y[test])
    assert search.best_params_ == {"alpha": search.alpha_, "l1_ratio": search.l1_ratio_}
    assert (search.C_, search.Cs_.tolist()) == (1 / search.alpha_, [0.2, 2, 0.05])
    with pytest.raises(ValueError, match="not both"):
        search.set_params(Cs=3).fit(X, y)


def left_out_decisions(X, y, weights, alpha, fit_intercept):
    """By least squares on the other rows, with the penalty as extra rows."""
    rows, features = X.shape
    signs = np.where(y[:, None] == np.unique(y)[len(set(y)) == 2 :], 1.0, -1.0)
    table = np.column_stack([X - X.mean(axis=0), np.ones(rows)]) if fit_intercept else X
    sizes = np.linalg.norm(table, axis=0)
    penalty = np.sqrt(alpha) * np.eye(features, table.shape[1])
    decisions = []
    for row in range(rows):
        roots = np.sqrt(weights * (np.arange(rows) != row))[:, None]
        sides = np.vstack([roots * signs, np.zeros((features, signs.shape[1]))])
        coef = np.linalg.lstsq(np.vstack([roots * table, penalty]) / sizes, sides, rcond=None)[0]
        decisions.append(table[row] / sizes @ coef)
    return np.array(decisions)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize(("classes", "features"), [(2, 4), (3, 4), (2, 60), (3, 30)])
def test_leave_one_out_is_exact(classes, features, fit_intercept, form):
    X, y = blobs(30, classes, features)
    X, weights = X + 2, np.arange(30) % 4 / 2
    search = RidgeClassifierCV(
        ALPHAS, fit_intercept=fit_intercept, scoring="accuracy", store_cv_results=True
    )
    search.fit(form(X), y, weights)
    for c, alpha in enumerate(ALPHAS):
        expected = left_out_decisions(X, y, weights, alpha, fit_intercept)
        assert_allclose(search.cv_results_[weights > 0, :, c], expected[weights > 0], atol=1e-8)
    best = RidgeClassifier(search.alpha_, fit_intercept=fit_intercept).fit(X, y, weights)
    assert_allclose(search.decision_function(X), best.decision_function(X), atol=1e-8)
    assert search.report_.converged


def test_leave_one_out_survives_columns_of_any_scale():
    X, y = blobs(40, d=4)
    X = X * [1, 1e-3, 1e9, 1e6] + [0, 0, 0, 1.7e9]
    alphas = [1e-8, 1, 1e8]
    search = RidgeClassifierCV(alphas, scoring="roc_auc", store_cv_results=True, refit=False).fit(
        X, y
    )
    expected = np.stack([left_out_decisions(X, y, np.ones(40), each, True) for each in alphas], -1)
    assert_allclose(search.cv_results_, expected, atol=1e-6)
    assert search.best_score_ == max(roc_auc_score(y, each) for each in expected[:, 0].T)


@pytest.mark.parametrize(
    ("rows", "classes", "features"), [(50, 2, 5), (50, 4, 5), (50, 3, 80), (950, 2, 960)]
)
def test_leave_one_out_is_scikit_learns(rows, classes, features):
    X, y = blobs(rows, classes, features)
    weights = 1 + np.arange(rows) % 3
    ours, theirs = (
        kind(ALPHAS, class_weight={0: 2}, store_cv_results=True).fit(X, y, sample_weight=weights)
        for kind in (RidgeClassifierCV, linear_model.RidgeClassifierCV)
    )
    for name in "alpha_", "best_score_", "cv_results_", "intercept_":
        assert np.shape(getattr(ours, name)) == np.shape(getattr(theirs, name))
        assert_allclose(getattr(ours, name), getattr(theirs, name), rtol=1e-6, atol=1e-9)
    assert_array_equal(ours.predict(X), theirs.predict(X))


def test_leave_one_out_refuses_what_it_cannot_do():
    X, y = blobs(20)
    with pytest.raises(ValueError, match="above 0"):
        RidgeClassifierCV([0, 1]).fit(X, y)
    with pytest.raises(ValueError, match="store_cv_results needs"):
        RidgeClassifierCV(cv=2, store_cv_results=True).fit(X, y)
    with pytest.raises(ValueError, match="store_cv_results needs"):
        RidgeClassifierCV(store_cv_results=True).fit(X, y, groups=np.arange(20) // 2)


def exact_left_out_errors(X, signs, alpha):
    """By refits, in rational arithmetic."""
    n = len(X)
    rows = np.vectorize(Fraction)(X)
    system = np.full((n + 1, n + 2), Fraction(1))
    system[:n, :n] = rows @ rows.T + Fraction(alpha) * np.eye(n, dtype=int)
    system[n, n:], system[:n, -1] = Fraction(0), list(map(Fraction, signs))
    errors = []
    for row in range(n):
        own = np.delete(np.delete(system, row, 0), row, 1)
        for k in range(n):
            own[k] /= own[k, k]
            own[np.arange(n) != k] -= np.outer(np.delete(own[:, k], k), own[k])
        errors.append(float(signs[row] - np.delete(system[row, :-1], row) @ own[:, -1]))
    return np.array(errors)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("features", [4, 20])
@pytest.mark.parametrize(
    "cells", [np.s_[:, 3], np.s_[:, 2:4], np.s_[0, 3], np.s_[0], np.s_[:2, 1:3]], ids=str
)
def test_leave_one_out_is_exact_whatever_the_magnitudes(cells, features, form):
    X, y = blobs(10, d=features)
    X = np.round(16 * X) / 16
    X[cells] *= 2**30
    search = RidgeClassifierCV([0.25], store_cv_results=True, refit=False).fit(form(X), y)
    expected = exact_left_out_errors(X, (2 * y - 1).tolist(), 0.25)
    assert_allclose(search.cv_results_[:, 0, 0], expected**2, rtol=1e-4)


@pytest.mark.parametrize("absent", [0, -1])
@pytest.mark.parametrize("class_weight", [None, "balanced"])
def test_leave_one_out_weights_each_label_by_itself(class_weight, absent):
    X = blobs(40)[0]
    marks = X > [1, 1, 0]
    search = RidgeClassifierCV(
        ALPHAS, class_weight=class_weight, scoring="f1_micro", store_cv_results=True
    ).fit(X, np.where(marks, 1, absent))
    for label, y in enumerate(marks.T):
        weights = compute_sample_weight(class_weight, y)
        expected = left_out_decisions(X, y, weights, ALPHAS[2], True)
        assert_allclose(search.cv_results_[:, label, 2], expected[:, 0], atol=1e-8)
    best = RidgeClassifier(search.alpha_, class_weight=class_weight).fit(X, marks)
    assert_allclose(search.decision_function(X), best.decision_function(X), atol=1e-8)


def test_a_ridge_searchs_score_is_the_accuracy():
    X, y = blobs(200, sep=1)
    y = y * (np.arange(200) % 10 < 3)
    search = RidgeClassifierCV(scoring="balanced_accuracy", cv=5).fit(X, y)
    assert search.score(X, y) == np.mean(search.predict(X) == y) == 0.9


@pytest.mark.parametrize("refit", [True, False])
def test_paths_of_empty_columns_are_not_stored(refit):
    X, y = blobs(40, 3)
    wide = sparse.hstack([sparse.csr_array((40, 20_000)), sparse.csr_array(X)])
    narrow, search = (
        LogisticRegressionCV(Cs=[0.1, 1], refit=refit).fit(each, y) for each in (X, wide)
    )
    assert_allclose(search.coefs_paths_[..., -4:], narrow.coefs_paths_, atol=1e-2)
    assert_allclose(search.predict_proba(wide), narrow.predict_proba(X), atol=1e-3)
    assert not search.coefs_paths_[..., :-4].any()
    assert len(pickle.dumps(search)) < 2 * search.coef_.nbytes
