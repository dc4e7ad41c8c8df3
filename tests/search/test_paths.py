"""``regularization_path`` and ``l1_min_c``, against single fits and scikit-learn."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import clone, svm
from sklearn.exceptions import ConvergenceWarning
from sklearn.pipeline import make_pipeline

import pylinclf as pl

from ..common import CONVEX, REGRESSORS, blobs, each, outputs

PENALISED = [
    *(model for model in CONVEX if not isinstance(model, pl.NuSVC)),
    *(model for model in REGRESSORS if not isinstance(model, pl.LinearRegression)),
    pl.LinearSVC("l1", tol=1e-12),
    pl.KernelRidge(kernel="rbf"),
]
CS = [0.01, 0.1, 0.3, 0.3, 1, 30]


def alone(estimator, C):
    return clone(estimator).set_params(**{"C": C} if hasattr(estimator, "C") else {"alpha": 1 / C})


@each(PENALISED)
@pytest.mark.parametrize("classes", [2, 3])
def test_each_point_is_the_fit_at_its_c(estimator, classes):
    X, y = blobs(90, classes, d=4, sep=1)
    X, weights = pd.DataFrame(X + 5, columns=list("abcd")), np.arange(90) % 4
    path = pl.regularization_path(estimator, X, y, Cs=CS[::-1], sample_weight=weights)
    assert not hasattr(estimator, "report_")
    for model, C in zip(path, CS, strict=True):
        expected = alone(estimator, C).fit(X, y, weights)
        assert model.get_params() == expected.get_params()
        assert vars(model).keys() == vars(expected).keys()
        assert model.report_.converged
        assert_allclose(model.report_.objective, expected.report_.objective, rtol=1e-7)
        assert_allclose(outputs(model, X), outputs(expected, X), atol=2e-4)


def words(rows, columns, classes):
    """Sparse counts in which most columns have one entry, as in text."""
    random = np.random.default_rng(0)
    y = np.arange(rows) % classes
    tokens = (random.zipf(1.2, (rows, 40)) + y[:, None]) % columns
    parts = random.uniform(0.1, 0.4, tokens.size), tokens.ravel(), 40 * np.arange(rows + 1)
    return sparse.csr_array(parts, (rows, columns)), y


def tags():
    X = blobs(400, d=40)[0]
    return X, (X[:, :20] + X[:, 20:] > 1).astype(int)


def correlated(rows, classes, features):
    X, y = blobs(rows, classes, features, sep=3)
    return np.cumsum(X, axis=1) / 3, y


# Each reaches another of the devices that a path keeps between its steps.
SHAPES = {
    "packed columns": lambda: words(500, 6000, 2),
    "packed columns, classes": lambda: words(400, 6000, 3),
    "row space, screening": lambda: blobs(60, 2, 3000),
    "row space, screening, classes": lambda: blobs(60, 3, 3000),
    "kept Hessian": lambda: blobs(6000, 2, 12, sep=1),
    "blocks": lambda: correlated(3000, 8, 30),
    "one output in float32": lambda: blobs(1500, 2, 400),
    "labels": tags,
}


@pytest.mark.parametrize("shape", SHAPES)
@each(
    [
        pl.LogisticRegression(class_weight="balanced"),
        pl.LogisticRegression(l1_ratio=1),
        pl.LinearSVC(fit_intercept=False),
        pl.LinearSVC(loss="hinge"),
        pl.RidgeClassifier(),
    ]
)
def test_the_certificates_hold_on_every_route(estimator, shape):
    X, y = SHAPES[shape]()
    weights, Cs = (np.arange(len(y)) % 5 > 0) * 1.0, np.geomspace(0.003, 1, 6)
    path, on_threads = (
        pl.regularization_path(clone(estimator).set_params(n_jobs=n), X, y, Cs, weights)
        for n in (1, 3)
    )
    for model, twin in zip(path, on_threads, strict=True):
        assert_array_equal(model.coef_, twin.coef_)
    for model, C in list(zip(path, Cs, strict=True))[2::3]:
        expected, found = alone(estimator, C).fit(X, y, weights), model.report_
        assert found.duality_gap <= model.tol * found.objective
        gaps = found.duality_gap + expected.report_.duality_gap + 1e-12 * found.objective
        assert abs(found.objective - expected.report_.objective) <= gaps
        # With an L1 penalty, softmax can have a range of optimal shifts that all classes share.
        method = "predict_proba" if hasattr(model, "predict_proba") else "decision_function"
        assert_allclose(getattr(model, method)(X), getattr(expected, method)(X), atol=0.01)


def test_an_svm_path_to_a_large_c_meets_tol_in_float64():
    """Its steps cost enough to get fresh gradients, anchors and extrapolated starts."""
    X, y = blobs(900, d=5, sep=1)
    signs, gram = 2.0 * y - 1, pl.kernels.RBF(0.3)(X)
    for model in pl.regularization_path(pl.SVC(gamma=0.3), X, y, np.geomspace(1, 4096, 7)):
        beta = np.zeros(len(y))
        beta[model.support_] = model.dual_coef_[0]
        gradient, room = signs - gram @ beta, model.C * (1 - 1e-12)
        rising, falling = beta < room * (signs > 0), beta > -room * (signs < 0)
        violation = gradient[rising].max() - gradient[falling].min()
        assert violation <= model.report_.kkt_violation + 1e-9 <= model.tol + 1e-9
        assert abs(beta.sum()) < 1e-9 * model.C
        assert np.abs(beta).max() <= model.C * (1 + 1e-12)


@each([pl.LogisticRegression(), pl.LinearSVC(), pl.SVC(kernel="linear"), pl.RidgeClassifier()])
def test_the_default_grid_follows_the_units_of_x(estimator):
    X, y = blobs(80, sep=1)
    usual, large = (pl.regularization_path(estimator, factor * X, y) for factor in (1, 1024))
    assert len(usual) == 20
    for one, other in zip(usual[::6], large[::6], strict=True):
        assert_allclose(one.decision_function(X), other.decision_function(1024 * X), atol=1e-2)
    assert np.abs(usual[0].coef_).max() < 0.5 * np.abs(usual[-1].coef_).max()


def test_the_default_grid_reaches_the_small_columns():
    X, y = blobs(200, d=4)
    X[:, 3] *= 1000
    assert pl.regularization_path(pl.LogisticRegression(), X, y)[-1].score(X, y) > 0.9


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("class_weight", [None, "balanced"])
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("classes", [2, 4, "labels"])
@pytest.mark.parametrize("loss", ["log", "squared_hinge"])
def test_l1_min_c_is_where_the_first_feature_enters(
    loss, classes, fit_intercept, class_weight, form
):
    X, y = blobs(90, 3 if classes == "labels" else classes, d=6)
    y = (X[:, :3] > 1).astype(int) if classes == "labels" else y
    X, weights = form(X + 3), np.arange(90) % 5 * (1 + (np.arange(90) % 4 == 1))
    shared = {"fit_intercept": fit_intercept, "class_weight": class_weight}
    C = pl.l1_min_c(X, y, loss=loss, sample_weight=weights, **shared)
    model = pl.LogisticRegression("l1", **shared) if loss == "log" else pl.LinearSVC("l1", **shared)
    below, above = (clone(model).set_params(C=k * C).fit(X, y, weights) for k in (0.99, 1.01))
    assert (below.coef_.any(), above.coef_.any()) == (False, True)
    first, second = pl.regularization_path(model, X, y, 20, weights)[:2]
    assert (first.C, first.coef_.any(), second.coef_.any()) == (pytest.approx(C), False, True)


@pytest.mark.parametrize("loss", ["log", "squared_hinge"])
def test_without_an_intercept_l1_min_c_is_scikit_learns(loss):
    X, y = blobs(50)
    expected = svm.l1_min_c(X, y, loss=loss, fit_intercept=False)
    assert pl.l1_min_c(X, y, loss=loss, fit_intercept=False) == pytest.approx(expected)


def test_l1_min_c_refuses_useless_features():
    with pytest.raises(ValueError, match="every C gives zero"):
        pl.l1_min_c(np.full((9, 2), 0.1), np.arange(9) % 2)


def test_an_infinite_c_comes_last():
    X, y = blobs(60, sep=1)
    path = pl.regularization_path(pl.LogisticRegression(alpha=3), X, y, [np.inf, 1])
    assert [(model.C, model.alpha) for model in path] == [(1, 1), (np.inf, 1)]
    assert_allclose(path[1].coef_, pl.LogisticRegression(None).fit(X, y).coef_)


def test_a_path_that_stops_early_says_so():
    with pytest.warns(ConvergenceWarning, match="on the path.*max_time"):
        path = pl.regularization_path(pl.LinearSVC(max_time=0), *blobs(60))
    assert {model.report_.stop_reason for model in path} == {"max_time"}


@pytest.mark.parametrize(
    ("estimator", "Cs", "message"),
    [
        (pl.Perceptron(), 3, "with a C or an alpha"),
        (pl.KernelPCA(), 3, "with a C or an alpha"),
        (make_pipeline(pl.SVC()), 3, "pass the last step"),
        (pl.LogisticRegression(None), 3, "no path"),
        (pl.LinearSVC(), [1, np.inf], "'C' parameter"),
        (pl.LinearSVC(tol=-1), 3, "'tol' parameter"),
        *((pl.SVC(), bad, "'Cs' parameter") for bad in ([], [0, 1], [np.nan], 0, 2.5)),
    ],
)
def test_what_has_no_path_is_refused(estimator, Cs, message):
    with pytest.raises((TypeError, ValueError), match=message):
        pl.regularization_path(estimator, *blobs(20), Cs=Cs)
