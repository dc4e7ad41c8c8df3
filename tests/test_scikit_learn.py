"""One changed import: scikit-learn's checks, parameters and tools."""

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

from .common import blobs, each

PUBLIC = [getattr(pl, name) for name in pl.__all__ if hasattr(getattr(pl, name), "fit")]
WEIGHT_CHECKS = {f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")}
# Repeating a row changes the order of a perceptron's steps, and the folds of a search.
EXEMPT = (pl.Perceptron, pl.KernelPerceptron, pl.SVCCV)
ABSENT = {
    svm.SVC: set(),
    svm.LinearSVC: {"multi_class"},
    linear_model.LogisticRegression: {"multi_class"},
    linear_model.RidgeClassifier: {"positive"},
    linear_model.Perceptron: {
        "penalty",
        "alpha",
        "l1_ratio",
        "early_stopping",
        "validation_fraction",
    },
    kernel_ridge.KernelRidge: set(),
    decomposition.KernelPCA: set(),
    kernel_approximation.Nystroem: set(),
}


def failures(estimator):
    results = check_estimator(estimator, on_fail=None, on_skip=None)
    return {each["check_name"]: each["exception"] for each in results if each["status"] == "failed"}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", PUBLIC)
def test_check_estimator(kind):
    failed = failures(kind())
    assert {name: error for name, error in failed.items() if name not in WEIGHT_CHECKS} == {}
    if failed and kind not in EXEMPT:
        assert failures(kind(tol=1e-12)) == {}


@pytest.mark.parametrize("theirs", ABSENT)
def test_shared_classes_take_the_same_parameters(theirs):
    defaults = theirs().get_params()
    ours = getattr(pl, theirs.__name__)
    shared = {name: value for name, value in defaults.items() if name not in ABSENT[theirs]}
    differing = {name for name, value in shared.items() if ours().get_params()[name] != value}
    assert differing <= {"tol", "max_iter", "solver", "penalty", "probability", "l1_ratio"}

    X, y = blobs(120, 3)
    fitted, reference = ours(**shared).fit(X, y), theirs().fit(X, y)
    for name, value in vars(reference).items():
        if name.endswith("_") and not name.startswith("_") and name not in ("solver_", "n_iter_"):
            assert np.ndim(getattr(fitted, name)) == np.ndim(value), name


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


def test_to_sklearn_refuses_other_kernels():
    with pytest.raises(ValueError, match="no kernel like Laplacian"):
        pl.SVC(kernel="laplacian").fit(*blobs(20)).to_sklearn()


@pytest.mark.external
@pytest.mark.filterwarnings("ignore::FutureWarning")
@each([pl.SVC(), pl.LogisticRegression()])
def test_onnx_gives_our_labels(estimator):
    import onnxruntime
    import skl2onnx

    X, y = blobs(90, 3)
    X = X.astype(np.float32)
    model = clone(estimator).fit(X, y)
    graph = skl2onnx.to_onnx(model.to_sklearn(), X[:1]).SerializeToString()
    assert_array_equal(onnxruntime.InferenceSession(graph).run(None, {"X": X})[0], model.predict(X))
