"""Least squares converges, with a true gap, where the penalty or the noise is next to nothing."""

from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, sparse
from sklearn import linear_model as theirs

import pylinclf as pl
from pylinclf._runtime.routes import overridden

COLUMNS = {
    "plain": lambda X: X,
    "units": lambda X: X * np.resize([1e3, 1e-3, 1], X.shape[1]),
    "shifted": lambda X: X + 1e5,
    "correlated": lambda X: X.cumsum(axis=1),
}


def problem(rows, features, noise=0, columns="plain"):
    random = np.random.default_rng(rows)
    X = COLUMNS[columns](random.normal(size=(rows, features)))
    return X, X[:, :3] @ [1, -2, 3] + noise * random.normal(size=rows)


def largest_alpha(X, y):
    return np.abs((X - X.mean(axis=0)).T @ y).max() / len(y)


def exact_excess(model, X, y, l1, l2):
    """Of S / 2 + l1 |w| + l2 |w|^2 / 2 over its least value with the model's signs, as a share."""
    exact = np.vectorize(Fraction, otypes=[object])
    A, y = exact(np.column_stack([X, np.ones(len(y))])), exact(y)
    point, is_weight = exact(np.append(model.coef_, model.intercept_)), np.r_[[1] * X.shape[1], 0]
    l1, l2, errors = Fraction(l1), Fraction(l2), A @ point - y
    value = errors @ errors / 2 + is_weight @ (l1 * abs(point) + l2 * point**2 / 2)
    slopes = A.T @ errors + is_weight * (l1 * np.sign(point) + l2 * point)
    kept = point != 0
    hessian = (A.T @ A + l2 * np.diag(is_weight))[np.ix_(kept, kept)].astype(float)
    slopes = slopes[kept].astype(float)
    return slopes @ np.linalg.solve(hessian, slopes) / 2 / float(value)


@pytest.mark.parametrize("columns", ["plain", "units", "correlated"])
@pytest.mark.parametrize("noise", [0, 1])
@pytest.mark.parametrize("share", [1e-6, 1e-12])
def test_a_tall_fit_is_as_near_the_optimum_as_it_says(columns, noise, share):
    X, y = problem(40, 5, noise, columns)
    l1, l2 = share * largest_alpha(X, y), share * np.square(X).sum(axis=0).max()
    for model, penalty in (pl.Lasso(l1), (len(y) * l1, 0)), (pl.Ridge(l2), (0, l2)):
        report = model.fit(X, y).report_
        assert report.converged
        claimed = report.duality_gap / report.objective
        assert exact_excess(model, X, y, *penalty) <= claimed + 1e-13


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_wide_lasso_tends_to_the_exact_fit_of_least_size(form):
    X, y = problem(30, 400, noise=1)
    model = pl.Lasso(1e-10 * largest_alpha(X, y), fit_intercept=False).fit(form(X), y)
    least = optimize.linprog(np.ones(800), A_eq=np.hstack([X, -X]), b_eq=y).x
    assert model.report_.converged
    assert_allclose(model.coef_, least[:400] - least[400:], atol=1e-6)


@pytest.mark.parametrize("columns", COLUMNS)
@pytest.mark.parametrize("shape", [(30, 80), (3000, 60)])
def test_a_ridge_with_no_noise_converges(columns, shape):
    X, y = problem(*shape, columns=columns)
    model = pl.Ridge(1e-12 * len(y) * X.var(axis=0).max()).fit(X, y)
    assert model.report_.converged
    assert_allclose(model.predict(X), y, atol=1e-5 * y.std())


@pytest.mark.parametrize("noise", [0, 1e-6])
def test_free_features_may_explain_nearly_all(noise):
    X, y = problem(200, 6, noise)
    model = pl.Lasso(1e-9, penalty_factor=[0, 0, 1, 1, 1, 1]).fit(X, y)
    assert model.report_.converged
    assert_allclose(model.coef_, [1, -2, 3, 0, 0, 0], atol=1e-6)


@pytest.mark.parametrize("noise", [0, 1])
@pytest.mark.parametrize("is_taken", [False, True])
def test_a_path_is_the_same_on_the_rows_and_on_their_products(noise, is_taken):
    X, y = problem(45, 4, noise, "correlated")
    alphas, weights = largest_alpha(X, y) * np.geomspace(1, 1e-9, 15), np.arange(45) % 3
    with overridden(quadratic_sum=is_taken):
        path = pl.regularization_path(pl.Lasso(), X, y, 1 / alphas, weights)
    for model in path:
        errors = y - X @ model.coef_ - model.intercept_
        value = np.average(errors**2, weights=weights) / 2 + model.alpha * abs(model.coef_).sum()
        assert model.report_.converged
        assert model.report_.objective == pytest.approx(value, rel=1e-11)
        assert (
            exact_excess(model, X.repeat(weights, 0), y.repeat(weights), 45 * model.alpha, 0) < 1e-9
        )


def test_a_sparse_path_that_keeps_its_columns_equals_scikit_learns():
    random = np.random.default_rng(0)
    X = sparse.random(150, 8000, 0.02, "csr", random_state=random)
    y = X[:, :300] @ random.normal(size=300)
    alphas, coefs, _ = pl.Lasso.path(X, y, l1_ratio=1, eps=0.1, alphas=15, tol=1e-12)
    expected = theirs.lasso_path(X.tocsc(), y, alphas=alphas, tol=1e-13, max_iter=10**5)[1]
    assert_allclose(coefs, expected, atol=1e-7)


def test_targets_that_share_an_alpha_keep_their_order():
    X, y = problem(2000, 80, noise=1)
    Y, alphas = y[:, None] + X[:, 3:8], np.array([300, 1, 300, 2000, 1])
    model = pl.Ridge(alphas).fit(X, Y)
    assert model.report_.route == "lapack"
    assert_allclose(model.coef_, theirs.Ridge(alphas).fit(X, Y).coef_, atol=1e-10)


@pytest.mark.parametrize("rows", [20, 60])
@pytest.mark.parametrize("fit_intercept", [False, True])
def test_wide_least_squares_has_the_shortest_solution_and_its_rank(rows, fit_intercept):
    X, y = problem(rows, 60, noise=1)
    ours, expected = (
        m.LinearRegression(fit_intercept=fit_intercept).fit(X, y) for m in (pl, theirs)
    )
    assert ours.rank_ == rows - fit_intercept
    assert_allclose(ours.coef_, expected.coef_, atol=1e-7)
    assert_allclose(ours.singular_, expected.singular_, atol=1e-9)


def test_a_step_on_the_products_is_exact():
    X, y = problem(300, 12, 1, "correlated")
    with overridden(quadratic_sum=True):
        assert pl.Lasso(1e-4 * largest_alpha(X, y)).fit(X, y).n_iter_ <= 2
