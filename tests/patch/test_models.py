"""A patched fit leaves the object that scikit-learn's own would, if that were run to the end."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import clone, svm
from sklearn import linear_model as lm
from sklearn.decomposition import KernelPCA
from sklearn.exceptions import ConvergenceWarning
from sklearn.kernel_ridge import KernelRidge
from sklearn.utils.estimator_checks import check_estimator

from pylinclf._patch import twins

from ..common import blobs
from .support import patched, reasons

pytestmark = [
    pytest.mark.skipif(not twins.is_release_tested(), reason="this release is not patched"),
    pytest.mark.filterwarnings("ignore::FutureWarning", "ignore:Inconsistent values"),
]
TIGHT = {"tol": 1e-8, "max_iter": 20_000}
WEIGHTS = {0: 1.3, 1: 0.8}


def penalty(name, **since):
    """1.8 has other parameters in its place."""
    return {"penalty": name} if twins.release() < (1, 8) else since


CLASSIFIERS = [
    svm.SVC(tol=1e-6, class_weight="balanced"),
    svm.SVC(tol=1e-6, kernel="linear", class_weight=WEIGHTS, decision_function_shape="ovo"),
    svm.NuSVC(nu=0.6, tol=1e-6, kernel="poly", coef0=1, degree=2, class_weight=WEIGHTS),
    svm.LinearSVC(intercept_scaling=0.3, **TIGHT),
    svm.LinearSVC(loss="hinge", class_weight=WEIGHTS, C=0.1, **TIGHT),
    svm.LinearSVC(penalty="l1", class_weight="balanced", C=0.1, **TIGHT),
    svm.LinearSVC(fit_intercept=False, **TIGHT),
    lm.LogisticRegression(class_weight="balanced", solver="newton-cg", **TIGHT),
    lm.LogisticRegression(class_weight=WEIGHTS, fit_intercept=False, **TIGHT),
    lm.LogisticRegression(**penalty("elasticnet"), l1_ratio=0.4, solver="saga", C=0.1, **TIGHT),
    lm.LogisticRegressionCV(Cs=[1, 0.01, 0.1], cv=3, scoring="neg_log_loss", **TIGHT),
    lm.LogisticRegressionCV(Cs=[0.01, 1], cv=2, refit=False, class_weight="balanced", **TIGHT),
    lm.RidgeClassifier(class_weight="balanced", tol=1e-10),
    lm.RidgeClassifierCV(alphas=[30, 1, 300], store_cv_results=True, class_weight=WEIGHTS),
    lm.RidgeClassifierCV(scoring="accuracy"),
]
BINARY = [
    lm.LogisticRegression(**penalty(None, C=np.inf), solver="newton-cg", **TIGHT),
    lm.LogisticRegression(solver="liblinear", intercept_scaling=2, class_weight=WEIGHTS, **TIGHT),
    lm.LogisticRegressionCV(
        Cs=[0.01, 1], cv=2, solver="liblinear", **penalty("l1", l1_ratios=[1]), **TIGHT
    ),
]
# Before 1.8, logistic regression has one-vs-rest forms too.
if twins.release() < (1, 8):
    CLASSIFIERS += [
        BINARY[1],
        lm.LogisticRegression(multi_class="ovr", class_weight="balanced", **TIGHT),
    ]
# From 1.10 it has alpha for C, and solvers that take X by columns.
if twins.release() >= (1, 10):
    CLASSIFIERS += [
        lm.LogisticRegression(alpha=7, l1_ratio=0.4, solver="newton-cd", **TIGHT),
        lm.LogisticRegressionCV(
            alphas=[3, 100, 10], l1_ratios=[0, 0.5], cv=2, scoring="neg_log_loss", **TIGHT
        ),
    ]
    BINARY += [
        lm.LogisticRegression(alpha=0, l1_ratio=0.5, **TIGHT),
        lm.LogisticRegression(alpha=5, l1_ratio=1, class_weight="balanced", **TIGHT),
        lm.LogisticRegressionCV(
            alphas=2, cv=2, scoring="neg_log_loss", solver="newton-cholesky", **TIGHT
        ),
    ]
REGRESSORS = [
    svm.SVR(tol=1e-6, gamma="auto"),
    svm.NuSVR(tol=1e-6, nu=0.3, C=2),
    svm.OneClassSVM(tol=1e-6, nu=0.3),
    svm.LinearSVR(epsilon=0.2, C=0.1, **TIGHT),
    svm.LinearSVR(epsilon=0.2, loss="squared_epsilon_insensitive", dual=True, **TIGHT),
    lm.LassoCV(cv=3, eps=0.01, **TIGHT),
    lm.ElasticNetCV(l1_ratio=[0.3, 0.9], alphas=[0.01, 1, 0.1], positive=True, cv=2, **TIGHT),
]
MANY_TARGETS = [
    lm.Ridge(3, tol=1e-10),
    lm.Ridge(3, solver="lsqr", fit_intercept=False, tol=1e-10),
    lm.Ridge(3, positive=True, tol=1e-10),
    lm.RidgeCV(alphas=[30, 0.1, 3], store_cv_results=True, alpha_per_target=True),
    lm.RidgeCV(scoring="neg_mean_absolute_error", store_cv_results=True, fit_intercept=False),
    lm.Lasso(0.1, **TIGHT),
    lm.ElasticNet(0.1, fit_intercept=False, positive=True, **TIGHT),
    lm.LinearRegression(),
    KernelRidge(kernel="rbf"),
    KernelRidge(0.3, kernel="poly", degree=2),
]
CASES = [
    *((each, target) for each in CLASSIFIERS for target in ("two", "three")),
    *((each, "two") for each in BINARY),
    *((each, "vector") for each in REGRESSORS),
    *((each, target) for each in MANY_TARGETS for target in ("vector", "column", "matrix")),
    (KernelPCA(3, kernel="rbf"), "vector"),
    (KernelPCA(2, kernel="poly"), "vector"),
]
# Attributes whose values are the solver's own affair.
STEPS = {"n_iter_", "_num_iter", "dual_gap_", "_n_support"}  # the last is padded in two ways


def problem(target, form="dense", rows=90):
    X, labels = blobs(rows, classes=2 if target == "two" else 3, d=4, sep=1.5)
    random = np.random.default_rng(1)
    X, labels = X[7:] + 0.5, np.where(np.arange(rows) % 7, labels, 0)[7:]
    values = X @ random.normal(size=(4, 3)) + 2 + random.normal(size=(len(X), 3))
    y = {"vector": values[:, 0], "column": values[:, :1], "matrix": values}.get(target, labels)
    if form == "float32":
        X, y = X.astype(np.float32), y.astype(np.float32) if y.dtype.kind == "f" else y
    if form == "frame":
        X = pd.DataFrame(X, columns=list("abcd"))
    return sp.csr_matrix(X * (X > 0)) if form == "sparse" else X, y


def assert_alike(ours, theirs, name, tolerance):
    assert type(ours) is type(theirs), name
    if isinstance(theirs, sklearn.base.BaseEstimator):
        ours, theirs = vars(ours), vars(theirs)
    if isinstance(theirs, dict):
        assert ours.keys() == theirs.keys(), name
        for key in theirs:
            assert_alike(ours[key], theirs[key], key, tolerance)
        return
    ours, theirs = (np.asarray(x.toarray() if sp.issparse(x) else x) for x in (ours, theirs))
    assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype), name
    if name in STEPS:
        return
    if theirs.dtype.kind == "f":
        assert_allclose(ours, theirs, rtol=tolerance, atol=tolerance, err_msg=str(name))
    else:
        assert_array_equal(ours, theirs, err_msg=str(name))


def answers(model, X):
    names = ["decision_function", "predict_proba", "transform", "score_samples"]
    names += [] if isinstance(model, svm.OneClassSVM) else ["predict"]  # rows on the boundary
    return {name: getattr(model, name)(X) for name in names if hasattr(model, name)}


def fit_stock(estimator, *data, **weights):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # at these tolerances, its line searches give up
        return clone(estimator).fit(*data, **weights)


@pytest.mark.parametrize("form", ["dense", "weighted", "sparse", "float32", "frame"])
@pytest.mark.parametrize(("estimator", "target"), CASES, ids=lambda x: str(x).partition("(")[0])
def test_the_fitted_object_is_scikit_learns(estimator, target, form):
    (X, y), weights = problem(target, form), {}
    if form == "weighted" and not isinstance(estimator, KernelPCA):
        weights = {"sample_weight": np.random.default_rng(2).uniform(0.2, 3, len(y))}
    if form == "float32" and estimator.get_params().get("max_iter") == TIGHT["max_iter"]:
        estimator = clone(estimator).set_params(tol=1e-6)
    theirs = fit_stock(estimator, X, y, **weights)
    with patched() as calls:
        ours = clone(estimator).fit(X, y, **weights)
        given = answers(ours, X)
    is_left = isinstance(estimator, lm.LinearRegression) and form == "sparse"
    assert is_left or reasons(calls) == {None}
    tolerance = 3e-3 if form == "float32" else 2e-4
    assert_alike(ours, theirs, "model", tolerance)
    assert_alike(given, answers(theirs, X), "answers", tolerance)
    saved = pickle.dumps(ours)
    assert b"pylinclf" not in saved
    assert_alike(given, answers(pickle.loads(saved), X), "answers", tolerance / 100)


@pytest.mark.parametrize("labels", [["b", "c", "a"], [2, 1, 5], [-1.0, 1.0, 0.0]])
@pytest.mark.parametrize("target", ["two", "three"])
def test_labels_need_not_be_positions(target, labels):
    X, y = problem(target)
    y, estimator = np.take(labels, y), lm.LogisticRegression(class_weight={labels[1]: 3}, **TIGHT)
    with patched() as calls:
        ours = clone(estimator).fit(X, y)
    assert reasons(calls) == {None}
    assert_alike(ours, fit_stock(estimator, X, y), "model", 2e-4)


@pytest.mark.parametrize("form", ["dense", "sparse"])
@pytest.mark.parametrize(
    ("estimator", "target"),
    [
        (svm.SVC(probability=True, random_state=0), "two"),
        (svm.SVC(probability=True, random_state=0, break_ties=True), "three"),
        (svm.SVC(kernel="linear", decision_function_shape="ovo"), "three"),
        (svm.SVC(kernel="linear"), "two"),
        (svm.NuSVC(kernel="sigmoid", gamma=0.01), "three"),
        (svm.SVR(kernel="poly"), "vector"),
        (svm.NuSVR(kernel="linear"), "vector"),
        (svm.OneClassSVM(), "vector"),
        (KernelRidge(kernel="laplacian"), "matrix"),
        (KernelPCA(kernel="cosine").set_output(transform="pandas"), "vector"),
    ],
)
def test_a_model_from_before_the_patch_predicts_the_same(estimator, target, form):
    model, (X, _) = fit_stock(estimator, *problem(target, form)), problem(target, form, 1500)
    X = X * 1.01
    with patched() as calls:
        given, labels = answers(model, X), getattr(model, "predict", np.shape)(X)
    assert {call.reason for call in calls} == {None}
    assert_alike(given, answers(model, X), "answers", 1e-9)
    assert_allclose(labels, getattr(model, "predict", np.shape)(X), atol=1e-6)


@pytest.mark.parametrize("target", ["two", "three"])
def test_probabilities_are_libsvms_but_for_the_draw_of_the_folds(target):
    (X, y), estimator = problem(target, rows=600), svm.SVC(probability=True, class_weight=WEIGHTS)
    with patched() as calls:
        ours = clone(estimator).set_params(random_state=0).fit(X, y)
    theirs = fit_stock(estimator.set_params(random_state=0), X, y)
    assert reasons(calls) == {None}
    assert np.abs(ours.predict_proba(X) - theirs.predict_proba(X)).mean() < 0.015


def test_a_precomputed_kernel():
    X, y = problem("three")
    estimator, K = svm.SVC(kernel="precomputed", tol=1e-6), (X @ X.T + 1) ** 2
    with patched() as calls:
        ours = clone(estimator).fit(K, y)
    assert reasons(calls) == {None}
    assert_alike(ours, fit_stock(estimator, K, y), "model", 1e-4)


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_kernel_pca_inverts(kernel):
    (X, _), estimator = problem("two"), KernelPCA(3, kernel=kernel, fit_inverse_transform=True)
    with patched():
        components = (ours := clone(estimator)).fit_transform(X)
    theirs = fit_stock(estimator, X)
    assert_allclose(ours.transform(X + 1), theirs.transform(X + 1), atol=1e-6)
    assert_allclose(ours.inverse_transform(components), theirs.inverse_transform(components), 1e-6)


@pytest.mark.parametrize("estimator", [lm.LogisticRegression(), lm.Lasso(0.1)])
def test_a_warm_start_passes_either_way(estimator):
    (X, y), model = problem("three"), clone(estimator).set_params(warm_start=True)
    with patched():
        coef = model.fit(X, y).coef_.copy()
    assert np.max(model.fit(X, y).n_iter_) <= 2
    with patched() as calls:
        assert_allclose(model.fit(X, y).coef_, coef, atol=1e-4)
    assert reasons(calls) == {None}


def test_a_loose_tol_costs_no_accuracy():
    X, y = problem("three")
    with patched():
        ours = lm.LogisticRegression(tol=0.5).fit(X, y)
    assert_allclose(ours.coef_, fit_stock(lm.LogisticRegression(**TIGHT), X, y).coef_, atol=1e-4)


@pytest.mark.parametrize(
    "estimator",
    [
        svm.SVC(max_iter=2),
        svm.LinearSVC(max_iter=1, random_state=0),
        lm.LogisticRegression(max_iter=2),
        lm.Lasso(1e-3, max_iter=1),
    ],
)
def test_a_fit_that_is_stopped_early_is_scikit_learns(estimator):
    X, y = problem("three")
    with patched() as calls, pytest.warns(ConvergenceWarning):
        ours = clone(estimator).fit(X, y)
    assert None not in reasons(calls)
    assert_alike(ours, fit_stock(estimator, X, y), "model", 0)


class Doubled(KernelRidge):
    def _get_kernel(self, X, Y=None):
        return 2 * super()._get_kernel(X, Y)


@pytest.mark.parametrize(
    "estimator",
    [
        svm.SVC(kernel="sigmoid"),
        svm.SVC(kernel=lambda X, Y: X @ Y.T),
        svm.LinearSVC(multi_class="crammer_singer", random_state=0, max_iter=100_000),
        lm.LinearRegression(positive=True),
        lm.Ridge(0),
        KernelRidge(kernel="sigmoid", gamma=0.001),
        Doubled(),
    ],
)
@pytest.mark.filterwarnings("ignore:Liblinear failed")
def test_what_we_cannot_do_is_left_alone(estimator):
    X, y = problem("three")
    with patched() as calls:
        ours = clone(estimator).fit(X, y)
        given = answers(ours, X)
    assert calls
    assert None not in reasons(calls)
    assert_alike(given, answers(fit_stock(estimator, X, y), X), "answers", 1e-12)


def spoil(X, y, how):
    X, weights = X.copy(), None
    X[0, 0] = {"nan": np.nan, "inf": np.inf}.get(how, 0)
    weights = np.ones(3) if how == "weights" else weights
    return {"flat": X[:, 0], "empty": X[:0]}.get(how, X), y[1:] if how == "short" else y, weights


@pytest.mark.parametrize("how", ["nan", "inf", "flat", "empty", "short", "weights", "parameter"])
@pytest.mark.parametrize(
    "estimator", {type(each): each for each, _ in CASES}.values(), ids=lambda x: type(x).__name__
)
def test_errors_are_scikit_learns(estimator, how):
    X, y, weights = spoil(*problem("two"), how)
    if how == "parameter":
        name = "kernel" if hasattr(estimator, "kernel") else "fit_intercept"
        estimator = clone(estimator).set_params(**{name: "other"})

    def outcome():
        model = clone(estimator)
        try:
            model.fit(X, y, **{} if weights is None else {"sample_weight": weights})
        except Exception as error:
            return type(error), str(error).partition("{")[0], sorted(vars(model))

    expected = outcome()
    with patched():
        assert outcome() == expected


@pytest.mark.parametrize("where", ["X", "y", "sample_weight"])
@pytest.mark.parametrize("estimator", [svm.LinearSVR(max_iter=1), lm.Ridge(solver="lsqr")])
def test_a_nan_in_large_input_is_scikit_learns_error(estimator, where):
    data = {"X": np.ones((1000, 600)), "y": np.ones(1000), "sample_weight": None}
    data[where] = np.ones(1000) if data[where] is None else data[where]
    data[where].flat[-1] = np.nan
    with patched(), pytest.raises(ValueError, match=f"Input {where} contains NaN"):
        estimator.fit(*data.values())


def test_our_scan_of_large_input_leaves_no_trace():
    X, y = blobs(5000, d=100)
    with patched():
        ours = lm.RidgeClassifier().fit(X, y)
    assert not sklearn.get_config()["assume_finite"]
    assert_alike(ours, lm.RidgeClassifier().fit(X, y), "model", 1e-9)


@pytest.mark.parametrize("shape", [(31, 30), (300, 100), (3000, 40), (20, 50)])
def test_a_direct_solve_keeps_its_digits(shape):
    random = np.random.default_rng(0)
    X, y = random.normal(size=shape), random.normal(size=(shape[0], 2))
    with patched() as calls:
        ours = lm.Ridge().fit(X, y)
    assert reasons(calls) == {None}
    assert_allclose(ours.coef_, lm.Ridge().fit(X, y).coef_, rtol=0, atol=1e-11)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("estimator", [lm.RidgeCV(), KernelRidge()])
def test_no_input_of_scikit_learns_checks_is_a_fault_of_ours(estimator):
    with patched() as calls:
        check_estimator(estimator, on_skip=None, on_fail=None)
    assert None in reasons(calls)
    assert not [reason for reason in reasons(calls) if "failed" in str(reason)]
