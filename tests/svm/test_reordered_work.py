"""The devices that reorder SMO's work reach the optimum, with the same bits on any threads."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pylinclf as pl
from pylinclf._runtime.routes import overridden


def violation(model, X, y):
    """The KKT violation, from the model's attributes alone."""
    signs, beta = np.where(y == model.classes_[1], 1, -1), np.zeros(len(y))
    beta[model.support_] = model.dual_coef_[0]
    squares = np.square(X).sum(axis=1)
    K = np.exp(
        -model.gamma * (squares[:, None] + squares[model.support_] - 2 * X @ X[model.support_].T)
    )
    gradient = signs - K @ model.dual_coef_[0]
    upper, lower = np.maximum(signs * model.C, 0), np.minimum(signs * model.C, 0)
    return gradient[beta < upper].max() - gradient[beta > lower].min()


@pytest.mark.parametrize("rare_share", [0.5, 0.001])
def test_the_optimum_is_that_of_the_plain_solver(rare_share):
    random = np.random.default_rng(0)
    X = random.normal(size=(5000, 8))
    scores = X[:, 0] * X[:, 1] + X[:, 2] + 0.3 * random.normal(size=len(X))
    y = scores > np.quantile(scores, 1 - rare_share)
    model = pl.SVC(C=5, gamma=0.7)
    with overridden(neighbourhoods=False):
        plain = model.fit(X, y).report_.objective
    alone = model.set_params(n_jobs=1).fit(X, y).dual_coef_
    assert_array_equal(model.set_params(n_jobs=3).fit(X, y).dual_coef_, alone)
    assert_allclose(model.report_.objective, plain, rtol=1e-5)
    assert violation(model, X, y) <= model.report_.kkt_violation + 1e-12 <= model.tol


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_regions_share_one_limit_on_the_steps():
    random, rows = np.random.default_rng(0), 2400
    X = np.hstack([random.random((rows, 2)), 10 * np.eye(4)[random.integers(4, size=rows)]])
    model = pl.SVC(C=1e5, gamma=30, max_iter=100 * rows).fit(X, random.random(rows) < 0.5)
    assert model.n_iter_[0] <= model.max_iter
