"""Least squares, ridge, the lasso and the elastic net, against scikit-learn and exact answers."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import linear_model as theirs

import pylinclf as pl

from ..common import blobs, wavy_plane

EXACT = {"tol": 1e-14, "max_iter": 10**6}
MODELS = [
    ("LinearRegression", {}, {}),
    ("Ridge", {"alpha": 3}, {"solver": "svd"}),
    ("Lasso", {"alpha": 0.05}, EXACT),
    ("Lasso", {"alpha": 0.05, "positive": True}, EXACT),
    ("ElasticNet", {"alpha": 0.2, "l1_ratio": 0.3}, EXACT),
    ("ElasticNet", {"alpha": 0.2, "l1_ratio": 0}, EXACT),
]


def problem(rows, features, targets):
    random = np.random.default_rng(rows)
    X = random.normal(size=(rows, features)) * (random.random((rows, features)) < 0.6)
    y = X[:, :3] @ random.normal(size=(3, *targets)) + random.normal(size=(rows, *targets)) + 5
    return X, y, random.integers(4, size=rows)


@pytest.mark.filterwarnings("ignore:::sklearn")
@pytest.mark.parametrize(("name", "shared", "exact"), MODELS)
@pytest.mark.parametrize("shape", [(60, 5), (25, 40), (900, 90)])
@pytest.mark.parametrize("targets", [(), (1,), (3,)])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_models_equal_scikit_learns(name, shared, exact, shape, targets, fit_intercept):
    X, y, weights = problem(*shape, targets)
    shared = shared | {"fit_intercept": fit_intercept}
    expected = getattr(theirs, name)(**shared, **exact).fit(X, y, weights)
    for rows in X, sparse.csc_array(X):
        model = getattr(pl, name)(**shared, tol=1e-13).fit(rows, y, weights)
        assert model.report_.converged
        for found, wanted in [
            (model.coef_, expected.coef_),
            (model.intercept_, expected.intercept_),
            (model.predict(rows), expected.predict(X)),
            (model.to_sklearn().predict(X), expected.predict(X)),
            (model.sparsify().predict(X), expected.predict(X)),
        ]:
            assert np.shape(found) == np.shape(wanted)
            assert_allclose(found, wanted, atol=2e-5)


@pytest.mark.parametrize("l1_ratio", [0, 0.4, 1])
@pytest.mark.parametrize("shape", [(60, 5), (900, 90)])
def test_the_report_is_in_scikit_learns_units(l1_ratio, shape):
    X, y, weights = problem(*shape, ())
    rough, exact = (
        pl.ElasticNet(0.1, l1_ratio=l1_ratio, tol=tol).fit(X, y, weights) for tol in (0.1, 1e-13)
    )
    for model in rough, exact:
        w, loss = model.coef_, np.average((model.predict(X) - y) ** 2, weights=weights) / 2
        penalty = l1_ratio * np.abs(w).sum() + (1 - l1_ratio) * w @ w / 2
        assert model.report_.objective == pytest.approx(loss + 0.1 * penalty)
    assert rough.dual_gap_ == rough.report_.duality_gap
    assert rough.report_.objective - exact.report_.objective <= rough.dual_gap_ + 1e-12


@pytest.mark.parametrize("shape", [(60, 5), (25, 40)])
@pytest.mark.parametrize("is_aliased", [False, True])
def test_rank_and_singular_values(shape, is_aliased):
    X, y, weights = problem(*shape, ())
    X[:, 1] = 2 * X[:, 0] + 7 if is_aliased else X[:, 1]
    model = pl.LinearRegression().fit(X, y, weights)
    centred = (X - np.average(X, 0, weights)) * np.sqrt(weights)[:, None]
    assert model.rank_ == np.linalg.matrix_rank(centred)
    assert_allclose(model.singular_, np.linalg.svd(centred, compute_uv=False), atol=1e-10)
    assert 0 <= model.report_.duality_gap < 1e-15


def test_each_target_may_have_its_own_alpha():
    X, y, _ = problem(60, 5, (3,))
    y[:, 1] = 4
    alphas = np.array([0.1, 10, 300])
    expected = theirs.Ridge(alphas).fit(X, y)
    assert_allclose(pl.Ridge(alphas).fit(X, y).predict(X), expected.predict(X))
    with pytest.raises(ValueError, match="alpha has 2 values, and a model of 3 targets"):
        pl.Ridge([1, 2]).fit(X, y)


def test_a_sparse_ridge_with_offsets_and_units_equals_the_dense_one():
    units = np.logspace(-2, 3, 30)
    X = blobs(300, d=30)[0] * units + 1000
    y = X @ (1 / units)
    model = pl.Ridge(1e-3).fit(sparse.csr_array(X), y)
    assert model.score(X, y) == pytest.approx(0.99996, abs=1e-5)
    assert_allclose(model.coef_, theirs.Ridge(1e-3, solver="svd").fit(X, y).coef_, rtol=1e-6)


@pytest.mark.parametrize("model", [pl.LinearRegression(), pl.Ridge(), pl.Lasso(0.1)])
def test_a_shift_of_y_moves_only_the_intercept(model):
    X, y = wavy_plane()
    expected = model.fit(X, y).coef_
    assert_allclose(model.fit(X, y + 1e9).coef_, expected, atol=1e-5)
    assert model.report_.converged


def test_paths_equal_scikit_learns():
    X, y, _ = problem(60, 8, ())
    alphas, coefs, gaps = pl.ElasticNet.path(X, y, l1_ratio=0.7, tol=1e-13)
    assert alphas[0] == pytest.approx(np.abs(X.T @ y).max() / 60 / 0.7)
    assert_allclose(
        coefs, theirs.enet_path(X, y, l1_ratio=0.7, alphas=alphas, **EXACT)[1], atol=1e-6
    )
    assert gaps.shape == (100,)

    first, second, *_ = pl.regularization_path(pl.Lasso(), X, y)
    assert_array_equal(first.coef_, 0)
    assert second.coef_.any()
    assert first.alpha == pytest.approx(np.abs(X.T @ (y - y.mean())).max() / 60)


def test_a_warm_start_at_the_optimum_stays():
    X, y, _ = problem(60, 8, (2,))
    model = pl.Lasso(0.01, warm_start=True, tol=1e-13).fit(X, y)
    expected = model.coef_
    assert_allclose(model.set_params(max_iter=0, tol=1e-9).fit(X, y).coef_, expected)
