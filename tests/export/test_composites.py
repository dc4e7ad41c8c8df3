"""to_sklearn on single models, searches and scikit-learn's meta-estimators."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import clone, ensemble, svm
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.feature_selection import SelectFromModel, SequentialFeatureSelector
from sklearn.metrics import make_scorer
from sklearn.model_selection import GridSearchCV, TunedThresholdClassifierCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import pylinclf as pl
from pylinclf.preprocessing import make_table_encoder

from ..common import ESTIMATORS, LINEAR, blobs, each, outputs

X, y = blobs(60, 3)
X, NEW = np.abs(X), np.abs(blobs(20, 3, seed=1)[0])
OURS_ALONE = (pl.KernelLogisticRegression, pl.KernelPerceptron, pl.KernelRidgeClassifier)
COMPOSITES = [
    make_pipeline(StandardScaler(), pl.Nystroem(n_components=9), pl.LinearSVCCV(Cs=2, cv=2)),
    make_pipeline(make_union(pl.KernelPCA(2, kernel="rbf"), make_table_encoder()), pl.SVC()),
    make_pipeline(make_column_transformer((make_table_encoder(), [0, 2])), pl.SVC()),
    make_pipeline(SelectFromModel(pl.LinearSVC()), pl.Perceptron()),
    pl.SVCCV(Cs=2, gammas=2, cv=2, preprocessor=make_table_encoder()),
    GridSearchCV(
        make_pipeline(make_table_encoder(), pl.SVC()), {"svc__kernel": [pl.kernels.RBF(1)]}, cv=2
    ),
    OneVsRestClassifier(pl.LogisticRegressionCV(Cs=2, cv=2)),
    OneVsRestClassifier(GridSearchCV(pl.SVC(), {"C": [1, 2]}, cv=2)),
    CalibratedClassifierCV(pl.LinearSVC(), cv=2),
    ensemble.BaggingClassifier(pl.SVC(), n_estimators=2),
    ensemble.StackingClassifier([("a", pl.SVC()), ("b", pl.SVC(C=9))], pl.LogisticRegression()),
    TransformedTargetRegressor(pl.SVR(), transformer=StandardScaler()),
    make_pipeline(
        SequentialFeatureSelector(pl.RidgeClassifier(), n_features_to_select=1, cv=2), pl.SVC()
    ),
    # Its losing candidates and its scorer play no part in a prediction.
    CalibratedClassifierCV(
        GridSearchCV(
            make_pipeline(pl.SVC()),
            [{"svc__kernel": [pl.kernels.RBF(1)]}, {"svc": [pl.SVC(kernel="sigmoid", gamma=99)]}],
            scoring=make_scorer(pl.metrics.accuracy_score),
            cv=2,
        ),
        ensemble=False,
    ),
]


def answers(model):
    return model.predict_proba(NEW) if hasattr(model, "predict_proba") else outputs(model, NEW)


@each([model for model in ESTIMATORS if not isinstance(model, OURS_ALONE)] + COMPOSITES)
def test_an_export_answers_the_same_and_holds_nothing_of_ours(estimator):
    model = clone(estimator).fit(X, y)
    expected = answers(model)
    exported = pl.to_sklearn(model)
    assert b"pylinclf" not in pickle.dumps(exported)
    assert_allclose(answers(exported), expected, atol=1e-9)
    clone(exported).fit(X, y)
    exported.fit(X[::2], y[::2])
    assert_array_equal(answers(model), expected)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf", "laplacian", "chi2", "cosine"])
@each([pl.Nystroem(n_components=3), pl.KernelPCA(2), pl.KernelRidge()])
def test_kernel_methods_with_each_named_kernel(estimator, kernel, form):
    model = clone(estimator).set_params(kernel=kernel).fit(form(X), np.column_stack([y, -y]))
    assert_allclose(outputs(pl.to_sklearn(model), NEW), outputs(model, NEW), atol=1e-8)


def test_kernel_pca_keeps_its_inverse():
    model = pl.KernelPCA(2, kernel="rbf", fit_inverse_transform=True).fit(X)
    components = model.transform(NEW)
    expected = model.inverse_transform(components)
    assert_allclose(pl.to_sklearn(model).inverse_transform(components), expected)


@each(
    [
        pl.LogisticRegression(C=0.1, fit_intercept=False),
        pl.LinearSVR(epsilon=0.3),
        pl.SVC(kernel="poly", degree=2, C=5),
        pl.NuSVR(kernel=pl.kernels.RBF(0.3), nu=0.2),
    ]
)
def test_an_unfitted_part_keeps_its_own_parameters(estimator):
    selector = SequentialFeatureSelector(estimator, n_features_to_select=1, cv=2)
    model = make_pipeline(selector, type(estimator)()).fit(X, y)
    exported = pl.to_sklearn(model)[0].estimator.set_params(tol=1e-8).fit(X, y)
    expected = clone(estimator).set_params(tol=1e-8).fit(X, y)
    assert_allclose(outputs(exported, NEW), outputs(expected, NEW), atol=1e-2)


def test_an_unfitted_search_keeps_its_preprocessor():
    search = pl.SVCCV(Cs=2, gammas=2, cv=2, preprocessor=StandardScaler())
    exported = pl.to_sklearn(CalibratedClassifierCV(search, cv=2).fit(X, y))
    assert [type(step) for step in exported.estimator] == [StandardScaler, svm.SVC]


def test_a_tuned_threshold_is_no_search():
    options = {"cv": 0.3, "refit": False, "store_cv_results": True, "random_state": 0}
    scorer = make_scorer(pl.metrics.f1_score)
    model = TunedThresholdClassifierCV(pl.SVC(), scoring=scorer, **options).fit(X, y == 0)
    exported = pl.to_sklearn(model)
    assert b"pylinclf" not in pickle.dumps(exported)
    assert_array_equal(exported.predict(NEW), model.predict(NEW))


@each([pl.LogisticRegression(), pl.SVCCV(Cs=2, gammas=2), GridSearchCV(pl.SVC(), {"C": [1]})])
def test_a_subclass_is_refused_if_it_answers_in_its_own_way(estimator):
    class Renamed(type(estimator)):
        pass

    class Contrary(Renamed):
        def predict(self, X):
            return -super().predict(X)

    parameters = estimator.get_params(deep=False)
    model = Renamed(**parameters).fit(X, y)
    assert_array_equal(pl.to_sklearn(model).predict(NEW), model.predict(NEW))
    with pytest.raises(ValueError, match="Contrary has a predict of its own"):
        pl.to_sklearn(Contrary(**parameters).fit(X, y))


def test_a_step_that_cannot_be_pickled_is_kept():
    model = make_pipeline(FunctionTransformer(lambda X: X**2), pl.SVC()).fit(X, y)
    assert_array_equal(pl.to_sklearn(model).predict(NEW), model.predict(NEW))


@pytest.mark.parametrize(
    ("estimator", "cause"),
    [
        *((kind(), kind.__name__) for kind in OURS_ALONE),
        (pl.SVC(kernel=pl.kernels.RBF() + pl.kernels.Linear()), "no kernel like"),
        (pl.Nystroem(pl.kernels.Intersection(), n_components=3), "Intersection"),
        (pl.KernelRidge(fit_intercept=True), "no intercept"),
        (svm.SVC(kernel=pl.kernels.RBF(1)), "pylinclf's RBF"),
        (make_column_transformer(("passthrough", [0]), (pl.KernelPCA(), [])), "unfitted KernelPCA"),
        (pl.SVCCV(Cs=2, gammas=2, cv=2, refit=False), "refit=False"),
        (GridSearchCV(pl.SVC(), {"C": [1]}, cv=2, refit=False), "refit=False"),
    ],
)
def test_what_cannot_be_exported_is_named(estimator, cause):
    with pytest.raises(ValueError, match=cause):
        pl.to_sklearn(make_pipeline(StandardScaler(), clone(estimator)).fit(X, y))


@each([pl.SVC(), pl.SVCCV(), make_table_encoder(), *COMPOSITES])
def test_an_unfitted_model_is_refused(estimator):
    with pytest.raises(NotFittedError):
        pl.to_sklearn(estimator)


@each([*LINEAR, pl.Perceptron()])
def test_coefficients_are_laid_out_for_sparse_rows(estimator):
    """SciPy copies the dense side of a product unless it is row-major."""
    assert pl.to_sklearn(clone(estimator).fit(X, y)).coef_.T.flags.c_contiguous


@each([pl.LinearSVC(), pl.LogisticRegression(), pl.RidgeClassifier(), pl.RidgeClassifierCV()])
def test_a_model_of_a_one_hot_y_is_refused(estimator):
    with pytest.raises(ValueError, match="one-hot y"):
        pl.to_sklearn(clone(estimator).fit(X, np.eye(3)[y]))


@each([pl.LinearSVC(), pl.LogisticRegression(), pl.RidgeClassifier()])
def test_constant_labels_stay_constant_without_an_intercept(estimator):
    model = clone(estimator).set_params(fit_intercept=False).fit(X, np.c_[y == 0, y < 0, y < 9])
    assert_array_equal(pl.to_sklearn(model).predict(NEW - 1)[:, 1:], [[0, 1]] * len(NEW))
