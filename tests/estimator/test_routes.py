"""Every route takes every problem that it accepts to one optimum, and the report names it."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.special import log_softmax
from sklearn import clone

import pylinclf as pl
from pylinclf._runtime.routes import overridden

from ..common import blobs, dense

TIGHT = {"tol": 1e-10, "C": 0.5}
SMOOTH = ["newton", "lbfgs", "dual_descent"]
KINKED = ["augmented_lagrangian", "dual_descent", "smo"]
# Each problem, with all the solvers that take it.
PROBLEMS = {
    "logistic": (pl.LogisticRegression(**TIGHT), SMOOTH),
    "elastic net": (pl.LogisticRegression(l1_ratio=0.5, **TIGHT), ["proximal_newton"]),
    "squared hinge": (pl.LinearSVC(**TIGHT), SMOOTH),
    "l1": (pl.LinearSVC(penalty="l1", **TIGHT), ["proximal_newton"]),
    "hinge": (pl.LinearSVC(loss="hinge", **TIGHT), KINKED),
    "squares": (pl.RidgeClassifier(), [*SMOOTH, "lapack"]),
    "tube": (pl.LinearSVR(epsilon=0.2, **TIGHT), KINKED),
    "squared tube": (pl.LinearSVR(loss="squared_epsilon_insensitive", **TIGHT), SMOOTH),
}
SOLVERS = sorted({solver for _, solvers in PROBLEMS.values() for solver in solvers})


def thinned(X):
    return sparse.csr_array(X * (np.abs(X) > 1))


# Rows, classes, features, and what is done to X.
SHAPES = {
    "tall": (120, 2, 6, np.asarray),
    "off centre": (60, 3, 8, lambda X: np.asfortranarray(X + 50, dtype=np.float32)),
    "wide": (30, 3, 90, np.asarray),
    "sparse": (80, 2, 40, thinned),
}


def sample(shape):
    *sizes, form = SHAPES[shape]
    X, y = blobs(*sizes, sep=1.5)
    return form(X), y, np.arange(len(y)) % 5 / 2


def objective(model, X, y, weights):
    """From the fitted attributes alone."""
    coef = np.atleast_2d(model.coef_)
    scores = dense(X).astype(float) @ coef.T + model.intercept_
    margins = np.where(y[:, None] == np.unique(y)[-len(coef) :], scores, -scores)
    ratio = getattr(model, "l1_ratio", getattr(model, "penalty", "") == "l1")
    penalty = ratio * np.abs(coef).sum() + (1 - ratio) * np.square(coef).sum() / 2
    if isinstance(model, pl.RidgeClassifier):
        return weights @ np.square(1 - margins).sum(axis=1) + 2 * model.alpha * penalty
    if isinstance(model, pl.LogisticRegression):
        logits = scores if len(coef) > 1 else scores * [0, 1]
        losses = -log_softmax(logits, axis=1)[np.arange(len(y)), y]
    else:
        is_tube = isinstance(model, pl.LinearSVR)
        excess = np.abs(scores - y[:, None]) - model.epsilon if is_tube else 1 - margins
        losses = (excess.clip(0) ** (2 if "squared" in model.loss else 1)).sum(axis=1)
    return model.C * weights @ losses + penalty


def assert_at_the_optimum(model, usual, data):
    found, report = objective(model, *data), model.report_
    assert report.converged
    assert found == pytest.approx(report.objective, rel=1e-9)
    assert found == pytest.approx(objective(usual, *data), rel=2.1 * model.tol)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("problem", PROBLEMS)
@pytest.mark.parametrize("solver", SOLVERS)
def test_a_solver_runs_on_just_the_problems_that_it_takes(solver, problem, shape):
    (model, takers), data = PROBLEMS[problem], sample(shape)
    usual, forced = clone(model).fit(*data), clone(model)
    assert set(usual.report_.route.split("+")) <= set(takers)
    routes = {"lapack": False} if problem == "squares" else {}
    if solver not in takers:
        with pytest.raises(LookupError), overridden(**routes | {solver: True}):
            forced.fit(*data)
        return
    with overridden(**routes | {solver: True}):
        forced.fit(*data)
    assert forced.report_.route.split("+")[0] == solver
    assert_at_the_optimum(forced, usual, data)


@pytest.mark.parametrize("is_taken", [False, True])
@pytest.mark.parametrize(
    ("rewrite", "shape"), [("row_space", "wide"), ("packed_columns", "sparse")]
)
@pytest.mark.parametrize("problem", ["logistic", "squared hinge", "hinge", "tube", "squared tube"])
def test_a_rewrite_keeps_the_optimum(problem, rewrite, shape, is_taken):
    model, data = PROBLEMS[problem][0], sample(shape)
    with overridden(**{rewrite: is_taken}):
        forced = clone(model).fit(*data)
    assert_at_the_optimum(forced, clone(model).fit(*data), data)


@pytest.mark.parametrize("has_intercept", [False, True])
@pytest.mark.parametrize("shape", ["tall", "off centre", "wide"])
@pytest.mark.parametrize("problem", ["squared hinge", "hinge", "tube", "squared tube"])
def test_newton_over_the_rows_takes_the_steps_of_newton_over_the_columns(
    problem, shape, has_intercept
):
    (model, (solver, *_)), data = PROBLEMS[problem], sample(shape)
    by_columns, by_rows = (clone(model).set_params(fit_intercept=has_intercept) for _ in range(2))
    for each in by_columns, by_rows:
        with overridden(**{solver: True}, row_factor=each is by_rows):
            each.fit(*data)
    assert_at_the_optimum(by_rows, by_columns, data)
    assert by_rows.n_iter_ <= by_columns.n_iter_ + 1


@pytest.mark.parametrize("unit", [1, 1e3, 1e5, 1e9])
@pytest.mark.parametrize("problem", ["logistic", "squared hinge"])
def test_newton_over_the_rows_copes_with_a_huge_column(problem, unit):
    (X, y), model = blobs(60, 2, 80, sep=0.3), PROBLEMS[problem][0]
    X[:, 0] *= unit
    with overridden(newton=True, row_factor=True):
        forced = clone(model).fit(X, y)
    assert_at_the_optimum(forced, clone(model).fit(X, y), (X, y, np.ones(60)))


@pytest.mark.parametrize(("C", "route"), [(0.001, "dual_descent"), (0.02, "smo")])
def test_a_stiff_hinge_goes_to_smo(C, route):
    X, y = blobs(1000, 2, 300, sep=0.1)
    assert pl.SVC(C=C, kernel="linear").fit(X, y).report_.route == route


@pytest.mark.parametrize("device", ["equal_rows", "clusters"])
def test_an_svm_is_the_same_without_a_device(device):
    X, y = blobs(2400, sep=0.5)
    X, model = X.round(1), pl.SVC(gamma=30, tol=1e-7)
    with overridden(**{device: False}):
        plain = clone(model).fit(X, y)
    assert model.fit(X, y).report_.route == "smo"
    assert_allclose(model.decision_function(X), plain.decision_function(X), atol=1e-5)


def test_a_solver_that_is_too_slow_hands_over():
    X, y = blobs(1200, d=4, sep=1)
    route = pl.LogisticRegression(solver="cd").fit(X * [1, 1, 1e4, 1], y).report_.route
    assert route == "dual_descent+newton"


def test_a_fit_with_nothing_to_solve_has_no_route():
    X, y = blobs(20)
    assert pl.LinearSVC().fit(X, y, sample_weight=y).report_.route == "none"
