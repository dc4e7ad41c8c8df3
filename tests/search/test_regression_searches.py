"""RidgeCV, LassoCV and ElasticNetCV, against scikit-learn and refits."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import linear_model as theirs
from sklearn.metrics import get_scorer

import pylinclf as pl

from ..common import blobs
from ..linear.test_regression import EXACT, problem

pytestmark = pytest.mark.filterwarnings("ignore:The best alpha")


@pytest.mark.parametrize(
    ("name", "shared"),
    [
        ("LassoCV", {}),
        ("LassoCV", {"fit_intercept": False, "eps": 0.1}),
        ("LassoCV", {"alphas": [0.01, 1, 0.1], "positive": True}),
        ("ElasticNetCV", {"cv": 3}),
        ("ElasticNetCV", {"l1_ratio": [0.2, 1]}),
        ("ElasticNetCV", {"l1_ratio": [0.2, 1], "alphas": [0.01, 1, 0.1]}),
    ],
)
def test_elastic_nets_equal_scikit_learns(name, shared):
    X, y, weights = problem(70, 12, ())
    expected = getattr(theirs, name)(**shared, **EXACT).fit(X, y, weights)
    for rows in X, sparse.csr_array(X):
        search = getattr(pl, name)(**shared, tol=1e-14).fit(rows, y, weights)
        for attribute in "alphas_", "mse_path_", "alpha_", "coef_", "intercept_":
            found, wanted = getattr(search, attribute), getattr(expected, attribute)
            assert np.shape(found) == np.shape(wanted)
            assert_allclose(found, wanted, rtol=1e-5, atol=1e-7)
        assert getattr(search, "l1_ratio_", None) == getattr(expected, "l1_ratio_", None)
        assert search.score(X, y) == pytest.approx(expected.score(X, y))


@pytest.mark.parametrize("shape", [(60, 5), (25, 40)])
@pytest.mark.parametrize("targets", [(), (1,), (3,)])
@pytest.mark.parametrize(
    "shared",
    [
        {"store_cv_results": True},
        {"store_cv_results": True, "scoring": "neg_mean_absolute_error"},
        {"alpha_per_target": True},
        {"alpha_per_target": True, "scoring": "r2"},
        {"cv": 4},
        {"cv": 4, "scoring": "neg_mean_squared_error", "fit_intercept": False},
    ],
)
def test_ridges_equal_scikit_learns(shape, targets, shared):
    if targets in ((), (1,)) and "alpha_per_target" in shared:
        targets = (2,)  # scikit-learn mishandles a single target there
    X, y, _ = problem(*shape, targets)
    search, expected = (m.RidgeCV(np.logspace(-1, 2, 7), **shared).fit(X, y) for m in (pl, theirs))
    stored = ["cv_results_"] * shared.get("store_cv_results", False)
    for attribute in "alpha_", "best_score_", "coef_", "intercept_", *stored:
        found, wanted = getattr(search, attribute), getattr(expected, attribute)
        assert np.shape(found) == np.shape(wanted), attribute
        assert_allclose(found, wanted, rtol=1e-5, atol=1e-7)


@pytest.mark.parametrize(
    ("rows", "features", "alpha", "error"), [(40, 60, 1e-15, 0.735), (51, 50, 1e-14, 24.9)]
)
def test_leave_one_out_with_next_to_no_penalty(rows, features, alpha, error):
    X, y = blobs(rows, d=features)
    assert -pl.RidgeCV([alpha]).fit(X, 2.0 * y - 1).best_score_ == pytest.approx(error, rel=2e-3)


@pytest.mark.parametrize(
    "search",
    [pl.RidgeCV(), pl.LassoCV(), pl.ElasticNetCV(), pl.ElasticNetCV(l1_ratio=0, alphas=20)],
)
@pytest.mark.parametrize("units", [1e-4, 1e4, [1e3, 1e-3, 1]])
@pytest.mark.parametrize("target_unit", [1e-5, 1, 1e5])
def test_default_grids_follow_the_units(search, units, target_unit):
    X = blobs(200, sep=1)[0]
    X, y = X * units, X @ [1, -2, 0.5] * target_unit
    assert search.fit(X, y).score(X, y) > 0.98


@pytest.mark.parametrize("name", ["LassoCV", "ElasticNetCV"])
def test_searches_have_scikit_learns_path(name):
    X, y, _ = problem(70, 12, ())
    expected = getattr(theirs, name).path(X, y, alphas=[1, 0.1], **EXACT)[1]
    assert_allclose(getattr(pl, name).path(X, y, alphas=[1, 0.1])[1], expected, atol=1e-5)


@pytest.mark.parametrize("scoring", ["r2", "neg_mean_squared_error"])
def test_a_path_is_scored_as_its_models_are_one_by_one(scoring):
    random = np.random.default_rng(0)
    X, weights = random.normal(size=(60, 4)), random.uniform(0.5, 2, 60)
    y, scorer = X[:, 0] + random.normal(size=60), get_scorer(scoring)

    def one_by_one(model, X, y, sample_weight=None):
        return scorer(model, X, y, sample_weight=sample_weight)

    together, expected = (
        pl.LassoCV(alphas=[1, 0.1, 0.01, 0], scoring=each).fit(X, y, weights).cv_results_
        for each in (scoring, one_by_one)
    )
    assert_allclose(together["mean_test_score"], expected["mean_test_score"], rtol=1e-12)
