"""Seeded problems with factors and bounds, against SciPy's L-BFGS-B and cvxopt's QP solver."""

import numpy as np
import pytest
from scipy import optimize, sparse, special
from sklearn import clone
from sklearn.exceptions import ConvergenceWarning

import pylinclf as pl

from ..common import blobs
from ..peers import import_peer


def softmax_loss(scores, y):
    own = np.eye(scores.shape[1])[y]
    return special.logsumexp(scores, 1) - (own * scores).sum(1), special.softmax(scores, 1) - own


def of_margin(loss, slope):
    return lambda s, y: (loss(m := (2 * y - 1) * s[:, 0]), ((2 * y - 1) * slope(m))[:, None])


def squared_error(scores, y):
    return (scores[:, 0] - y) ** 2, 2 * (scores - y[:, None])


LOG = of_margin(lambda m: np.logaddexp(0, -m), lambda m: -special.expit(-m))
SQUARED_HINGE = of_margin(lambda m: (1 - m).clip(0) ** 2, lambda m: -2 * (1 - m).clip(0))
# The model, its classes and loss, and the factors on the loss, on |w| and on w^2 / 2. A factor of
# None is 1 over twice the weights' sum.
SMOOTH = [
    (pl.LogisticRegression(C=0.5), 2, LOG, 0.5, 0, 1),
    (pl.LogisticRegression(l1_ratio=1), 2, LOG, 1, 1, 0),
    (pl.LogisticRegression(C=np.inf), 2, LOG, 1, 0, 0),
    (pl.LogisticRegression(l1_ratio=0.5), 3, softmax_loss, 1, 0.5, 0.5),
    (pl.LinearSVC(), 2, SQUARED_HINGE, 1, 0, 1),
    (pl.LinearSVC("l1", C=0.2), 2, SQUARED_HINGE, 0.2, 1, 0),
    (pl.RidgeClassifier(3), 2, of_margin(lambda m: (1 - m) ** 2, lambda m: 2 * m - 2), 1, 0, 6),
    (pl.LinearRegression(), 0, squared_error, 1, 0, 0),
    (pl.Ridge(3), 0, squared_error, 1, 0, 6),
    (pl.Lasso(0.05), 0, squared_error, None, 0.05, 0),
    (pl.ElasticNet(0.1), 0, squared_error, None, 0.05, 0.05),
]


def drawn(model, classes, seed, features=None):
    """The model with its factors and bounds, and rows that no free column separates."""
    random = np.random.default_rng(seed)
    is_wide = seed % 4 == 3 and "alpha" in model.get_params() and classes == 0
    rows, features = (40, 150) if is_wide else (300, features or random.choice([3, 12, 40]))
    X = random.normal(size=(rows, features)) * (random.random((rows, features)) < 0.5)
    X += random.normal(size=(rows, 1)) * random.choice([0, 0.5])
    y = X[:, :3] @ random.normal(size=3) + 1.5 * random.normal(size=rows)
    if classes:
        y = np.digitize(y, np.quantile(y, np.arange(1, classes) / classes))
    X = X * 10.0 ** random.uniform(-1, 1, features) + random.choice([0, 3]) * (seed % 5 > 0)
    factors = random.choice([0, 0.3, 1, 5], features, p=[0.1, 0.2, 0.5, 0.2])
    factors[random.integers(features)] = 0
    sides = np.array([(-np.inf, np.inf), (0, np.inf), (-np.inf, 0), (-0.1, 0.2), (0.05, 9)])
    lower, upper = sides[random.choice(5, features, p=[0.6, 0.1, 0.1, 0.1, 0.1])].T
    lower[0], upper[0] = (0.1, 0.1) if seed % 3 else (0, np.inf)
    parameters = {
        "penalty_factor": factors,
        "bounds": (lower, upper),
        "fit_intercept": seed % 5 > 0,
    }
    model = clone(model).set_params(**{k: v for k, v in parameters.items() if k in vars(model)})
    return model, X, y, random.integers(3, size=rows), factors


def assert_optimal(model, objective, least):
    """`least` is an independent solver's objective, and so at least the optimum."""
    report, (lower, upper) = model.report_, model.bounds
    assert report.converged
    assert np.all((lower <= model.coef_) & (model.coef_ <= upper))
    assert report.objective == pytest.approx(objective, rel=1e-9)
    assert objective - report.duality_gap <= least * (1 + 1e-11)
    assert objective == pytest.approx(least, rel=1e-5)


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize(("model", "classes", "loss", "C", "l1", "l2"), SMOOTH)
def test_smooth_losses(model, classes, loss, C, l1, l2, seed):
    model, X, y, weights, factors = drawn(model, classes, seed)
    costs, outputs = weights * (C or 0.5 / weights.sum()), classes if classes > 2 else 1
    means = X.mean(axis=0) * model.fit_intercept
    units = np.sqrt(np.mean((X - means) ** 2, axis=0))

    def objective(coef, intercepts, sizes):
        values, slopes = loss(X @ coef.T + intercepts, y)
        return costs @ values + np.sum(factors * (l1 * sizes + l2 * coef**2 / 2)), slopes

    def with_gradient(point):
        """Of the coefficients' positive and negative parts, for standardised columns."""
        up, down = point[:-outputs].reshape(2, outputs, -1) / units
        value, slopes = objective(coef := up - down, point[-outputs:] - coef @ means, up + down)
        smooth = (costs * slopes.T) @ (X - means) + l2 * factors * coef
        parts = (np.array([smooth, -smooth]) + l1 * factors) / units
        return value, np.append(parts, costs @ slopes)

    ends = np.array(model.bounds) * units
    parts = [np.tile(each.clip(0).T, (outputs, 1)) for each in (ends, -ends[::-1])]
    box = np.vstack([*parts, [(-np.inf, np.inf) if model.fit_intercept else (0, 0)] * outputs])
    options = {"ftol": 1e-14, "gtol": 0, "maxiter": 3000}
    least = optimize.minimize(
        with_gradient, np.zeros(len(box)), jac=True, bounds=box, options=options
    ).fun
    model.fit(sparse.csr_array(X) if seed % 2 else X, y, weights)
    coef = np.atleast_2d(model.coef_)
    assert_optimal(model, objective(coef, model.intercept_, np.abs(coef))[0], least)


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("model", [pl.LinearSVC(loss="hinge"), pl.LinearSVR(epsilon=0.3)])
def test_the_hinge_and_the_tube(model, seed):
    cvxopt, is_tube = import_peer("cvxopt"), isinstance(model, pl.LinearSVR)
    model, X, y, weights, factors = drawn(model, 0 if is_tube else 2, seed)
    X, y, weights = X[:120], y[:120], weights[:120] + 1
    ones = np.column_stack([X, np.full(len(X), float(model.fit_intercept))])
    # Each loss is the greatest of 0 and some pieces, slope . (w, b) + height.
    pieces = [(-ones, y - 0.3), (ones, -y - 0.3)] if is_tube else [(ones.T * (1 - 2 * y), 1)]
    pieces = [(a if is_tube else a.T, np.broadcast_to(h, len(y))) for a, h in pieces]
    pieces.append((0 * ones, np.zeros(len(y))))

    def objective(point):
        losses = np.max([slopes @ point + heights for slopes, heights in pieces], axis=0)
        return weights @ losses + factors @ point[:-1] ** 2 / 2

    width, (lower, upper) = ones.shape[1], model.bounds
    box = np.eye(width + len(y))[: width - 1]
    G = np.vstack([*(np.hstack([slopes, -np.eye(len(y))]) for slopes, _ in pieces), box, -box])
    h = np.hstack([*(-heights for _, heights in pieces), upper + 1e-9, 1e-9 - lower])
    P = np.diag(np.hstack([factors, not model.fit_intercept, np.zeros(len(y))]))
    program = P, np.append(np.zeros(width), weights), G[h < np.inf], h[h < np.inf]
    options = {"show_progress": False, "reltol": 1e-9}
    point = np.ravel(cvxopt.solvers.qp(*map(cvxopt.matrix, program), options=options)["x"])[:width]
    point[:-1] = point[:-1].clip(lower, upper)
    model.fit(sparse.csr_array(X) if seed % 2 else X, y, weights)
    assert_optimal(model, objective(np.append(model.coef_, model.intercept_)), objective(point))


@pytest.mark.parametrize("l1_ratio", [0, 1])
@pytest.mark.parametrize("rows", [5, 200])
def test_a_free_column_that_separates_has_no_optimum(l1_ratio, rows):
    X, y = blobs(200, sep=1)
    X = np.column_stack([X, y * (np.arange(200) < rows)])
    model = pl.LogisticRegression(l1_ratio=l1_ratio, penalty_factor=[1, 1, 1, 0])
    with pytest.warns(ConvergenceWarning, match="separable"):
        model.fit(X, y)
    assert model.set_params(bounds=(None, 30 if rows < 200 else 8)).fit(X, y).report_.converged


def test_an_outlier_in_a_free_column_is_no_separation():
    X, y = blobs(200, sep=1)
    expected = pl.LogisticRegression(penalty_factor=[0, 1, 1]).fit(X[1:], y[1:])
    X[0, 0] = 1e9
    assert clone(expected).fit(X, y).coef_ == pytest.approx(expected.coef_, abs=1e-4)


@pytest.mark.parametrize("noise", [0, 1e-9, 1e-6, 1e-3])
@pytest.mark.parametrize("shape", [(200, 5), (300, 120), (40, 90)])
def test_non_negative_least_squares(noise, shape):
    random = np.random.default_rng(0)
    X = random.normal(size=shape)
    y = X @ random.normal(size=shape[1]).clip(0) + noise * random.normal(size=len(X))
    model = pl.LinearRegression(positive=True, fit_intercept=False).fit(X, y)
    assert model.predict(X) == pytest.approx(X @ optimize.nnls(X, y)[0], abs=1e-4)
    assert model.report_.duality_gap <= 1e-10 * y @ y


def test_aliased_free_columns_are_named():
    X, y = blobs(200, sep=1)
    with pytest.warns(UserWarning, match=r"not unique: columns \[1, 3\]"):
        model = pl.Lasso(0.1, penalty_factor=[1, 0, 1, 0]).fit(np.column_stack([X, X[:, 1]]), y)
    assert model.report_.converged
