"""to_onnx: what it converts gives the model's answers on new rows, and the rest is refused."""

import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn import clone, ensemble
from sklearn import preprocessing as steps
from sklearn.calibration import CalibratedClassifierCV
from sklearn.decomposition import PCA
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.feature_selection import SelectFromModel, SelectKBest
from sklearn.frozen import FrozenEstimator
from sklearn.impute import KNNImputer, SimpleImputer
from sklearn.metrics import f1_score, make_scorer
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    TunedThresholdClassifierCV,
)
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier, OutputCodeClassifier
from sklearn.pipeline import make_pipeline, make_union

import pylinclf as pl
from pylinclf.preprocessing import make_table_encoder

from ..common import ESTIMATORS, blobs, each, run_python
from ..peers import import_peer
from .serving import assert_serves_the_same, serve, to_onnx

X, y = blobs(90, 3)
NEW = blobs(300, 3, seed=1)[0]
MULTILABEL = [pl.LinearSVC(), pl.LogisticRegression(), pl.RidgeClassifier()]

CLASSIFIERS = [
    *MULTILABEL,
    pl.Perceptron(max_iter=20, random_state=0),
    pl.SVC(),
    pl.SVC(kernel="linear", break_ties=True),
    pl.SVC(kernel="poly", degree=2, coef0=1, C=0.1),
    pl.SVC(probability=True, random_state=0),
    pl.SVC(kernel="laplacian"),
    pl.KernelLogisticRegression(),
    pl.KernelRidgeClassifier(kernel="cosine"),
    pl.RidgeClassifierCV(),
]
WRAPPERS = [
    lambda model: model,
    OneVsRestClassifier,
    OneVsOneClassifier,
    lambda model: CalibratedClassifierCV(model, cv=2),
    lambda model: CalibratedClassifierCV(model, cv=2, method="isotonic", ensemble=False),
    lambda model: make_pipeline(steps.StandardScaler(), model),
    lambda model: make_pipeline(make_table_encoder(), SelectKBest(k="all"), model),
    lambda model: GridSearchCV(model, {}, cv=2),
    lambda model: TunedThresholdClassifierCV(model, cv=2),
    lambda model: FixedThresholdClassifier(model, threshold=0.3),
]
LABELS = [
    lambda y: y,
    lambda y: 7 - 3 * y,
    lambda y: y + 1.0,
    lambda y: np.char.add("é", y.astype(str)),
    lambda y: np.char.add("k", y.astype(str)).astype(object),
]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("seed", range(60))
def test_any_model_on_any_data_is_served_the_same_from_one_row(seed):
    random = np.random.default_rng(seed)
    estimator = CLASSIFIERS[random.integers(len(CLASSIFIERS))]
    model = WRAPPERS[seed % len(WRAPPERS)](clone(estimator))
    is_binary = hasattr(model, "response_method")
    classes, d = 2 if is_binary else random.choice([2, 3, 7]), random.choice([1, 4, 12])
    rows, labels = blobs(40 * classes, classes, d, seed=seed)
    if getattr(estimator, "kernel", "") not in ("poly", "cosine", "linear"):
        rows = rows * 10 ** random.uniform(-3, 3, random.choice([1, d]))
        rows += random.choice([0, 1e4]) * rows.std()
    rows = rows.astype(random.choice(["f4", "f8"]))
    train = slice(20 * classes)
    model.fit(rows[train], LABELS[random.integers(len(LABELS))](labels[train]))
    assert_serves_the_same(model, rows[:1], rows)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@each(
    [
        *ESTIMATORS,
        pl.SVR(epsilon=99),
        pl.SVC(kernel="sigmoid"),
        pl.KernelPCA(2),
        pl.KernelRidge(fit_intercept=True),
        pl.SVCCV(Cs=2, gammas=2, cv=2, preprocessor=steps.StandardScaler(with_mean=False)),
        make_pipeline(
            make_union(pl.KernelPCA(2, kernel="rbf"), pl.Nystroem(n_components=5)), pl.SVC()
        ),
        make_pipeline(SelectFromModel(pl.LinearSVC()), "passthrough", pl.SVC()),
    ]
)
def test_each_estimator_converts(estimator, form):
    assert_serves_the_same(clone(estimator).fit(form(X), y), form(X), NEW)


@pytest.mark.parametrize("positive", ["no", "yes"])
@pytest.mark.parametrize("method", ["auto", "decision_function"])
@each(
    [
        pl.LogisticRegression(),
        pl.LinearSVC(),
        pl.SVC(class_weight="balanced", probability=True, random_state=0),
    ]
)
def test_a_threshold_is_kept(estimator, method, positive):
    X, y = blobs(600, sep=1)
    y = np.where(y * (np.arange(600) % 10 < 3), "yes", "no")
    scorer, fitted = make_scorer(f1_score, pos_label=positive), clone(estimator).fit(X, y)
    fixed = {"threshold": 0.2, "pos_label": positive, "response_method": method}
    for model in (
        TunedThresholdClassifierCV(estimator, scoring=scorer, response_method=method, cv=2),
        FixedThresholdClassifier(FrozenEstimator(fitted), **fixed),
    ):
        assert_serves_the_same(model.fit(X, y), X[:1], X)


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize(
    "Y",
    [
        X > [1, 1, 0],
        X[:, :2] > 1,
        np.eye(3)[y],
        sparse.csr_array(X > 1),
        np.c_[y == 0, y < 0, y < 9],
    ],
    ids=["three", "two", "one-hot", "sparse", "constant"],
)
@each(MULTILABEL)
def test_many_labels_are_kept(estimator, Y, fit_intercept):
    model = clone(estimator).set_params(fit_intercept=fit_intercept).fit(X, Y)
    assert_serves_the_same(model, X[:1], NEW)


@pytest.mark.parametrize(
    "y", [y % 2, y + 1, np.array(list("abc"))[y]], ids=["two", "from 1", "text"]
)
@pytest.mark.parametrize("wrapper", [OneVsRestClassifier, OneVsOneClassifier])
@each([pl.SVC(), pl.LinearSVC(), pl.LogisticRegression()])
def test_one_vs_rest_and_one_vs_one(estimator, wrapper, y):
    assert_serves_the_same(wrapper(estimator).fit(X, y), X[:1], NEW)


def test_one_vs_rest_on_many_labels():
    assert_serves_the_same(OneVsRestClassifier(pl.LogisticRegression()).fit(X, X > 1), X[:1], NEW)


@each([pl.LinearSVC(), pl.SVC(kernel="linear"), FixedThresholdClassifier(pl.LinearSVC())])
def test_a_tie_falls_as_in_the_model(estimator):
    model = clone(estimator).fit([[-1.0], [1.0]], ["a", "b"])
    getattr(model, "estimator_", model).intercept_ = np.zeros(1)
    assert_serves_the_same(model, [[1.0]], np.zeros((1, 1)))


@each([pl.LogisticRegression(), pl.SVC(probability=True, random_state=0)])
def test_many_classes_of_which_one_has_no_weight(estimator):
    X, y = blobs(300, 30, 8, 4)
    assert_serves_the_same(clone(estimator).fit(X, y, sample_weight=y != 1), X[:1], X)


@each([pl.SVC(gamma=1), pl.SVR(gamma=1), pl.LogisticRegression(), pl.SVC(kernel="linear")])
@pytest.mark.parametrize("offsets", [1e9, 1e7 * (np.arange(90)[:, None] % 2)], ids=["one", "two"])
def test_data_far_from_zero(estimator, offsets):
    if np.ndim(offsets) and getattr(estimator, "gamma", 0) != 1:
        offsets = offsets / 1e4
    rows = X + offsets
    model = clone(estimator).fit(rows, y)
    (labels, *_) = serve(to_onnx(model, rows), rows + 0.1)
    np.testing.assert_allclose(labels.ravel(), model.predict(rows + 0.1), atol=1e-6)


@pytest.mark.parametrize("kernel", ["rbf", "laplacian"])
def test_rows_so_far_away_that_every_score_is_zero(kernel):
    model = pl.KernelRidgeClassifier(kernel=kernel, fit_intercept=False).fit(X, y)
    assert_serves_the_same(model, X[:1], NEW * np.geomspace(1, 1e4, len(NEW))[:, None])


def test_classes_that_a_calibrator_ties_but_for_rounding():
    X, y = blobs(140, 7, 4, seed=93)
    assert_serves_the_same(CalibratedClassifierCV(pl.LinearSVC(), cv=2).fit(X, y), X[:1], X)


def test_a_step_that_was_fitted_in_float32():
    import_peer("skl2onnx")
    rows = (X + 1000).astype("f4")
    model = make_pipeline(PCA(), pl.SVC()).fit(rows, y)
    assert_array_equal(serve(to_onnx(model, rows), rows)[0], model.predict(rows))


def test_a_precomputed_kernel_and_integers():
    gram = np.rint(10 * X).astype(int) @ np.rint(10 * X).astype(int).T
    assert_serves_the_same(pl.SVC(kernel="precomputed", C=0.01).fit(gram, y), gram[:1], gram)


@each([pl.SVC(probability=True, random_state=0), pl.LogisticRegression()])
@pytest.mark.parametrize("classes", [2, 3])
def test_a_model_from_a_file(estimator, classes, tmp_path):
    model = clone(estimator).fit(X, y % classes)
    if isinstance(model, pl.LogisticRegression):
        model._is_one_vs_rest = classes > 2
    pl.io.write_model(model, tmp_path / "model")
    assert_serves_the_same(pl.io.read_model(tmp_path / "model"), X[:1], NEW)


@pytest.mark.parametrize("classes", [["b", "a"], ["b", "c", "a"]])
def test_assigned_classes_need_not_be_sorted(classes):
    model = pl.LogisticRegression().fit(X, y % len(classes))
    model.classes_ = np.array(classes)
    assert_serves_the_same(model, X[:1], NEW)


@pytest.mark.parametrize("add_indicator", [False, True])
def test_an_imputer(add_indicator):
    rows = np.where(NEW > 2, np.nan, NEW + 1e7)
    imputer = SimpleImputer(add_indicator=add_indicator)
    model = make_pipeline(imputer, steps.StandardScaler(), pl.SVC()).fit(rows[:90], y)
    assert_serves_the_same(model, rows[:1], rows)


@pytest.mark.parametrize("shift", [0, 1000])
@each(
    [
        PCA(2),
        steps.MinMaxScaler(),
        steps.RobustScaler(),
        steps.MaxAbsScaler(),
        steps.Normalizer(),
        steps.PolynomialFeatures(),
        steps.Binarizer(),
    ]
)
def test_other_steps_go_through_skl2onnx(estimator, shift):
    import_peer("skl2onnx")
    model = make_pipeline(clone(estimator), pl.SVC()).fit(X + shift, y)
    labels, _ = serve(to_onnx(model, X[:1] + shift), NEW + shift)
    assert_array_equal(labels, model.predict(NEW + shift))


def test_inputs_and_outputs_are_named_and_typed_as_by_skl2onnx():
    def signature(model, X):
        proto = to_onnx(model.fit(X, y), X).SerializeToString()
        session = import_peer("onnxruntime").InferenceSession(proto)
        return [
            (v.name, v.type, len(v.shape)) for v in session.get_inputs() + session.get_outputs()
        ]

    single, double, whole = "tensor(float)", "tensor(double)", "tensor(int64)"
    assert signature(pl.SVC(), X.astype("f4")) == [
        ("X", single, 2),
        ("label", whole, 1),
        ("probabilities", single, 2),
    ]
    assert signature(pl.SVR(), X) == [("X", double, 2), ("variable", double, 2)]


@pytest.mark.parametrize(
    ("estimator", "cause"),
    [
        (ensemble.BaggingClassifier(pl.SVC(), n_estimators=2), "BaggingClassifier"),
        (ensemble.VotingClassifier([("a", pl.SVC())]), "VotingClassifier"),
        (OutputCodeClassifier(pl.SVC(), random_state=0), "OutputCodeClassifier"),
        (OneVsRestClassifier(pl.SVR()), "OneVsRestClassifier"),
        (pl.SVC(kernel=pl.kernels.RBF() + pl.kernels.Linear()), "kernel RBF"),
        (make_pipeline(steps.FunctionTransformer(np.cbrt), pl.SVC()), "FunctionTransformer"),
        (make_pipeline(steps.SplineTransformer(), pl.SVC()), "SplineTransformer"),
        (make_pipeline(KNNImputer(), pl.SVC()), "KNNImputer"),
        (pl.SVCCV(Cs=2, gammas=2, cv=2, refit=False), "refit=False"),
    ],
)
def test_what_cannot_be_converted_is_named(estimator, cause):
    with pytest.raises(ValueError, match=cause):
        to_onnx(clone(estimator).fit(X, y), X[:1])


def test_documents_are_refused():
    texts = ["good film", "bad film"]
    with pytest.raises(ValueError, match="TfidfVectorizer"):
        to_onnx(make_pipeline(TfidfVectorizer(), pl.LinearSVC()).fit(texts, [1, 0]), texts)


def test_bad_arguments():
    with pytest.raises(NotFittedError):
        to_onnx(pl.SVC(), X)
    with pytest.raises(TypeError, match="fitted estimator"):
        to_onnx(pl.SVC, X)
    with pytest.raises(ValueError, match="features"):
        to_onnx(pl.SVC().fit(X, y), X[:, :2])


def spoil(model, method, change):
    """Make the model answer differently from its attributes, which are what is converted."""
    original = getattr(model, method)
    setattr(model, method, lambda X: change(original(X), X))
    return model


@pytest.mark.parametrize("d", [1, 2, 30])
@pytest.mark.parametrize(
    "estimator",
    [
        pl.LogisticRegression(),
        pl.SVC(),
        OneVsRestClassifier(pl.LogisticRegression(C=100)),
        make_pipeline(make_table_encoder(), pl.LogisticRegression()),
    ],
    ids=["linear", "kernel", "one-vs-rest", "pipeline"],
)
def test_one_row_is_enough_to_try_every_class(estimator, d, monkeypatch):
    random, y = np.random.default_rng(0), np.arange(240) % 24
    X = 5000 + 30 * random.normal(size=(24, d))[y] + random.normal(size=(240, d))
    model, tried = clone(estimator).fit(X, y), set()
    session = import_peer("onnxruntime").InferenceSession
    original = session.run

    def run(*arguments):
        outputs = original(*arguments)
        tried.update(outputs[0])
        return outputs

    monkeypatch.setattr(session, "run", run)
    to_onnx(model, X[:1])
    assert tried >= set(model.predict(X))


@pytest.mark.parametrize("shift", [0, 1e6])
@each([pl.LinearSVC(), pl.SVC(), make_pipeline(steps.StandardScaler(), pl.SVC())])
def test_one_row_is_enough_to_find_a_boundary_that_is_slightly_off(estimator, shift):
    model = clone(estimator).fit(X + shift, y % 2)
    for offset in -1e-3, 1e-3:
        model.predict = lambda X, offset=offset: (model.decision_function(X) > offset).astype(int)
        with pytest.raises(ValueError, match="differs from its predict"):
            to_onnx(model, X[:1] + shift)


@pytest.mark.parametrize("shift", [0, 1e6])
@pytest.mark.parametrize(
    ("estimator", "method"),
    [
        (pl.LogisticRegression(), "predict_proba"),
        (pl.SVC(), "decision_function"),
        (pl.SVR(), "predict"),
    ],
)
def test_values_that_are_slightly_off_are_found(estimator, method, shift):
    model = spoil(clone(estimator).fit(X + shift, y), method, lambda values, _: values * 1.00002)
    with pytest.raises(ValueError, match=f"differs from its {method}"):
        to_onnx(model, X[:1] + shift)


def test_skl2onnx_is_left_as_it_was():
    registry = import_peer("skl2onnx._supported_operators").sklearn_operator_name_map
    before = dict(registry)
    to_onnx(make_pipeline(PCA(2), pl.SVC()).fit(X, y), X[:1])
    assert registry == before


def test_only_other_steps_need_skl2onnx(monkeypatch):
    monkeypatch.setitem(sys.modules, "skl2onnx", None)
    assert_serves_the_same(make_pipeline(steps.StandardScaler(), pl.SVC()).fit(X, y), X[:1], NEW)
    with pytest.raises(ValueError, match="leaves PCA to skl2onnx"):
        to_onnx(make_pipeline(PCA(2), pl.SVC()).fit(X, y), X[:1])


@pytest.mark.parametrize("library", ["onnx", "onnxruntime"])
def test_a_missing_library_names_the_extra(library, monkeypatch):
    monkeypatch.setitem(sys.modules, library, None)
    with pytest.raises(ImportError, match="'onnx' extra"):
        pl.to_onnx(pl.SVC().fit(X, y), X)


@pytest.mark.external
def test_importing_the_package_does_not_import_onnx():
    code = """
        import sys
        from pylinclf import to_onnx
        print({"onnx", "onnxruntime", "skl2onnx"}.isdisjoint(sys.modules))
    """
    assert run_python(code).split() == ["True"]
