"""One changed import: scikit-learn's checks, parameters and tools."""

from collections import UserDict

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import clone, decomposition, kernel_approximation, kernel_ridge, linear_model, svm
from sklearn.model_selection import GridSearchCV
from sklearn.utils.estimator_checks import check_estimator

import pylinclf as pl

from ..common import blobs, each
from ..peers import import_peer

PUBLIC = [getattr(pl, name) for name in pl.__all__ if hasattr(getattr(pl, name), "fit")]
WEIGHT_CHECKS = {f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")}
# Repeating a row changes the order of a perceptron's steps.
EXEMPT = (pl.Perceptron, pl.KernelPerceptron)
TWINS = [
    getattr(module, name)
    for module in (svm, linear_model, kernel_ridge, decomposition, kernel_approximation)
    for name in pl.__all__
    if hasattr(getattr(module, name, None), "fit")
]


def failures(estimator):
    results = check_estimator(estimator, on_fail=None, on_skip=None)
    return {each["check_name"]: each["exception"] for each in results if each["status"] == "failed"}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", PUBLIC)
def test_check_estimator(kind):
    failed = failures(kind())
    assert {name: error for name, error in failed.items() if name not in WEIGHT_CHECKS} == {}
    if failed and kind not in EXEMPT:
        # The weights of those checks allow no nu above 0.35. That leaves another's rows no margin.
        nu, marginless = (
            ({"nu": 0.3}, {"check_estimator_sparse_tag"}) if kind is pl.NuSVC else ({}, set())
        )
        assert failures(kind(tol=1e-12, **nu)).keys() <= marginless


@pytest.mark.parametrize("theirs", TWINS)
def test_shared_classes_take_the_same_parameters(theirs):
    shared = theirs().get_params()
    ours = getattr(pl, theirs.__name__)
    differing = {name for name, value in shared.items() if ours().get_params()[name] != value}
    retiring = {name for name, value in shared.items() if value in ("deprecated", "warn")}
    if "store_cv_values" in shared:  # while it had two names, the new one's default was None
        retiring.add("store_cv_results")
    assert differing - retiring <= {"tol", "max_iter", "solver", "penalty", "l1_ratio", "l1_ratios"}

    X, y = blobs(120, 3)
    copied = clone(ours(**shared))
    assert shared.items() <= copied.get_params().items()
    assert copied.fit(X, y).n_features_in_ == 3


@pytest.mark.parametrize(
    ("kind", "name", "value"),
    [
        (pl.LinearSVC, "multi_class", "crammer_singer"),
        (pl.LogisticRegression, "multi_class", "ovr"),
        (pl.LogisticRegression, "penalty", "none"),
        (pl.Perceptron, "penalty", "l2"),
        (pl.Perceptron, "early_stopping", True),
    ],
)
def test_a_value_that_we_lack_is_refused_by_name(kind, name, value):
    with pytest.raises(ValueError, match=f"'{name}' parameter of {kind.__name__}"):
        kind(**{name: value}).fit(*blobs(20))


def test_a_stored_penalty_of_none_in_quotes_is_upgraded():
    X, y = blobs(60, sep=1)
    model, stored = pl.LogisticRegression(None).fit(X, y), object.__new__(pl.LogisticRegression)
    stored.__setstate__(vars(model) | {"penalty": "none", "_format_version": 2})
    assert stored.penalty is None
    assert_array_equal(clone(stored).fit(X, y).coef_, model.coef_)


def fitted_shapes(model):
    names = (name for name in dir(model) if name.endswith("_") and not name.startswith("_"))
    return {name: np.shape(getattr(model, name)) for name in names if hasattr(model, name)}


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize(
    ("theirs", "params"),
    [
        (svm.SVC, {"tol": 1e-9}),
        (svm.SVC, {"tol": 1e-9, "kernel": "linear", "probability": True}),
        (svm.NuSVC, {"tol": 1e-9, "kernel": "linear", "probability": True}),
        (svm.SVR, {"tol": 1e-9, "kernel": "linear"}),
        (svm.NuSVR, {"tol": 1e-9}),
        (svm.OneClassSVM, {"tol": 1e-9}),
        (svm.LinearSVR, {"max_iter": 100_000}),
        (svm.LinearSVR, {"max_iter": 100_000, "fit_intercept": False}),
        (svm.LinearSVC, {}),
        (svm.LinearSVC, {"fit_intercept": False}),
        (linear_model.LogisticRegression, {}),
        (linear_model.LogisticRegression, {"fit_intercept": False}),
        (linear_model.RidgeClassifier, {"solver": "lsqr"}),
        (linear_model.RidgeClassifier, {"solver": "lsqr", "fit_intercept": False}),
        (linear_model.Perceptron, {}),
        (linear_model.Perceptron, {"fit_intercept": False}),
        (kernel_ridge.KernelRidge, {}),
        (decomposition.KernelPCA, {}),
        (decomposition.KernelPCA, {"n_components": 3, "fit_inverse_transform": True}),
        (kernel_approximation.Nystroem, {"n_components": 7}),
    ],
)
def test_fitted_attributes_have_scikit_learns_shapes(theirs, params, classes):
    X, y = blobs(60, classes, d=5)
    expected = fitted_shapes(theirs(**params).fit(X, y))
    expected.pop("solver_", None)
    actual = fitted_shapes(getattr(pl, theirs.__name__)(**params).fit(X, y))
    assert len(expected) >= 3
    assert {name: actual.get(name) for name in expected} == expected


@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
@pytest.mark.parametrize(("alpha", "C"), [(4, 0.25), (np.float32(0.125), 8), (0, np.inf)])
@pytest.mark.parametrize("unset_C", [1.0, "deprecated"])
def test_alpha_is_the_inverse_of_c(alpha, C, unset_C, l1_ratio):
    X, y = blobs(90, 3, sep=1)
    model = clone(pl.LogisticRegression(C=unset_C, l1_ratio=l1_ratio).set_params(alpha=alpha))
    expected = pl.LogisticRegression(C=C, l1_ratio=l1_ratio).fit(X, y)
    assert_array_equal(model.fit(X, y).coef_, expected.coef_)
    assert (model.alpha, model.C) == (alpha, unset_C)


def test_alpha_multiplies_the_penalty_of_the_summed_loss():
    X, y = blobs(90, sep=1)
    model = pl.LogisticRegression(alpha=7, tol=1e-14).fit(X, y)
    assert_allclose(X.T @ (y - model.predict_proba(X)[:, 1]), 7 * model.coef_[0], atol=1e-5)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"alpha": 2, "C": 0.5}, "either 'alpha' or 'C', but not both"),
        ({"alpha": 0, "C": np.inf}, "not both"),
        *(({"alpha": bad}, "'alpha' parameter") for bad in (-1, np.inf, np.nan, None, [1, 2])),
    ],
)
def test_a_bad_alpha_is_refused(params, message):
    with pytest.raises(ValueError, match=message):
        pl.LogisticRegression(**params).fit(*blobs(20))


@pytest.mark.parametrize("solver", ["newton-cd", "newton-cd-gram"])
def test_the_parameters_of_scikit_learn_1_10_are_taken_on_any_release(solver):
    X, y = blobs(60)
    retiring = dict.fromkeys(["C", "dual", "intercept_scaling"], "deprecated")
    model = pl.LogisticRegression(l1_ratio=1, solver=solver, **retiring).fit(X, y)
    assert_array_equal(model.coef_, pl.LogisticRegression(l1_ratio=1).fit(X, y).coef_)


@pytest.mark.parametrize("transformer", [pl.KernelPCA(2), pl.Nystroem(n_components=2)])
def test_set_output(transformer):
    frame = pd.DataFrame(blobs(20)[0], columns=list("abc"), index=range(5, 25))
    transformer = clone(transformer).set_output(transform="pandas")
    for result in transformer.fit_transform(frame), transformer.transform(frame):
        assert result.index.equals(frame.index)
        assert result.columns[1] == f"{type(transformer).__name__.lower()}1"


def test_metadata_routing_reaches_fit():
    X, y = blobs(60)
    weights = 1 + 9 * y
    with sklearn.config_context(enable_metadata_routing=True):
        model = pl.SVC().set_fit_request(sample_weight=True).set_score_request(sample_weight=False)
        search = GridSearchCV(model, {"C": [1]}, cv=2).fit(X, y, sample_weight=weights)
    assert_array_equal(search.best_estimator_.dual_coef_, pl.SVC().fit(X, y, weights).dual_coef_)


@pytest.mark.filterwarnings("error")
@each(
    [
        pl.SVC(probability=True),
        pl.SVC(kernel="linear"),
        pl.SVC(kernel=pl.kernels.Polynomial(2, 0.3, 1), decision_function_shape="ovo"),
        pl.LogisticRegression(l1_ratio=0.5),
        pl.LinearSVC(),
        pl.RidgeClassifier(),
        pl.Perceptron(),
    ]
)
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("form", [np.asfortranarray, sparse.csr_array])
def test_to_sklearn_predicts_the_same(estimator, classes, form):
    X, y = blobs(90, classes)
    X, y = form(X), np.array(list("abc"))[y]
    model = clone(estimator).fit(X, y)
    exported = model.to_sklearn()
    assert type(exported).__module__.startswith("sklearn.")
    assert_array_equal(exported.predict(X), model.predict(X))
    assert_allclose(exported.decision_function(X), model.decision_function(X), atol=1e-10)
    if hasattr(model, "predict_proba"):
        # LIBSVM couples the pairs by an iteration that it stops at about this error.
        assert_allclose(exported.predict_proba(X), model.predict_proba(X), atol=1e-2)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    "estimator",
    [
        pl.LogisticRegression(),
        pl.LogisticRegression(C=0.1, dual=True, intercept_scaling=2, n_jobs=1, solver="liblinear"),
        pl.LogisticRegression(C=np.inf, l1_ratio=1),
        pl.LogisticRegression(None, C=0.1),
        pl.LogisticRegression("l2", l1_ratio=None, class_weight="balanced"),
        pl.LogisticRegression("l1", C=0.1),
        pl.LogisticRegression(C=0.1, l1_ratio=1, fit_intercept=0),
        pl.LogisticRegression("elasticnet", C=0.1, l1_ratio=0.3),
        pl.LogisticRegression(alpha=10, l1_ratio=0.6),
        pl.LogisticRegression(alpha=0),
        # With an intercept, LIBLINEAR poses another problem.
        pl.LinearSVC("l1", C=0.1, fit_intercept=False),
        pl.LinearSVC(loss="hinge", C=10, fit_intercept=False),
        pl.RidgeClassifier(30, class_weight={0: 3}, copy_X=1),
        pl.SVC(C=3, tol=1e-9, class_weight=UserDict({0: 3}), cache_size=np.inf, shrinking=0),
        pl.SVC(kernel=pl.kernels.Polynomial(2, 0.3, 1), tol=1e-9, decision_function_shape="ovo"),
        pl.Perceptron(shuffle=False, eta0=0.5, tol=0.1, n_iter_no_change=2.0),
    ],
    ids=repr,
)
def test_an_export_refits_to_the_same_model_with_no_warning(estimator, classes):
    X, y = blobs(60, classes, sep=1)
    model = clone(estimator).set_params(random_state=0).fit(X, y)
    exported = model.to_sklearn()
    assert_array_equal(exported.predict(X), model.predict(X))
    clone(exported).fit(X, y)
    # Its default tolerances are too loose to tell one problem from another.
    tighter = {} if isinstance(model, pl.Perceptron) else {"tol": 1e-8}
    refitted = clone(exported).set_params(**tighter).fit(X, y)
    assert_allclose(refitted.decision_function(X), model.decision_function(X), atol=1e-3)


def test_an_export_keeps_the_values_that_were_given():
    X, y = blobs(40)
    params = pl.LogisticRegression(alpha=49).fit(X, y).to_sklearn().get_params()
    assert params["alpha"] == 49 if "alpha" in params else params["C"] == 1 / 49
    assert pl.LinearSVC(intercept_scaling=2.5).fit(X, y).to_sklearn().intercept_scaling == 2.5
    assert pl.Perceptron(max_iter=77).fit(X, y).to_sklearn().max_iter == 77


def test_to_sklearn_refuses_other_kernels():
    with pytest.raises(ValueError, match="no kernel like Laplacian"):
        pl.SVC(kernel="laplacian").fit(*blobs(20)).to_sklearn()


@pytest.mark.external
@pytest.mark.filterwarnings("ignore::FutureWarning")
@each([pl.SVC(), pl.LogisticRegression()])
def test_onnx_gives_our_labels(estimator):
    onnxruntime, skl2onnx = import_peer("onnxruntime"), import_peer("skl2onnx")
    X, y = blobs(90, 3)
    X = X.astype(np.float32)
    model = clone(estimator).fit(X, y)
    graph = skl2onnx.to_onnx(model.to_sklearn(), X[:1]).SerializeToString()
    assert_array_equal(onnxruntime.InferenceSession(graph).run(None, {"X": X})[0], model.predict(X))


@pytest.mark.parametrize(("ours", "theirs"), [(pl.svm, svm), (pl.linear_model, linear_model)])
def test_scikit_learns_modules_have_counterparts(ours, theirs):
    assert set(ours.__all__) == set(theirs.__all__) & set(pl.__all__)
    assert all(getattr(ours, name) is getattr(pl, name) for name in ours.__all__)
    assert not hasattr(ours, "Nonsense")


def test_a_class_that_we_lack_is_an_ordinary_missing_name():
    assert not hasattr(pl.linear_model, "SGDClassifier")
    with pytest.raises(ImportError, match="LassoLars"):
        from pylinclf.linear_model import LassoLars  # noqa: F401
