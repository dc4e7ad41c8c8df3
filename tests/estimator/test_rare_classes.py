"""Classes that have no weight, as in a bootstrap sample that misses a rare one."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import clone
from sklearn.ensemble import BaggingClassifier

import pylinclf as pl

from ..common import CLASSIFIERS, LINEAR, blobs, each

SCORING = [model for model in CLASSIFIERS if not isinstance(model, (pl.SVC, pl.NuSVC, pl.SVCCV))]


@each(SCORING)
@pytest.mark.parametrize("classes", [3, 5])
def test_a_weightless_class_scores_a_little_under_the_mean(estimator, classes):
    X, y = blobs(60, classes, d=5)
    rows = np.vstack([X, 1e4 * X, -1e4 * X])
    model = clone(estimator).fit(X, y, y != 1)
    scores = model.decision_function(rows)
    shortfall = np.delete(scores, 1, axis=1).mean(axis=1) - scores[:, 1]
    assert np.all((shortfall > 0.5) & (shortfall < 50))
    assert 1 not in model.predict(rows)
    if hasattr(model, "predict_proba"):
        assert model.predict_proba(rows)[:, 1].max() < 1e-13


@each(
    [
        *CLASSIFIERS,
        pl.LinearSVC(fit_intercept=False),
        pl.Perceptron(average=True, fit_intercept=False),
        pl.SVC(probability=True),
        pl.KernelLogisticRegression(kernel="linear"),
    ]
)
@pytest.mark.parametrize(("classes", "live"), [(2, 0), (2, 1), (3, 1)])
def test_one_class_with_weight_gives_a_constant_model(estimator, classes, live):
    X, y = blobs(30, classes)
    rows, by_class = np.vstack([X, 100 * X]), {label: int(label == live) for label in y}
    for model in (
        clone(estimator).fit(X + 5, y, y == live),
        clone(estimator).set_params(class_weight=by_class).fit(X, y),
    ):
        assert model.classes_.tolist() == list(range(classes))
        assert_array_equal(model.predict(rows), live)
        scores = model.decision_function(rows)
        assert np.ptp(scores, axis=0).max() == 0
        assert np.abs(scores).max() < 50
        if hasattr(model, "predict_proba"):
            assert_allclose(model.predict_proba(rows)[:, live], 1, rtol=1e-12)
        if hasattr(model, "to_sklearn"):
            assert_array_equal(model.to_sklearn().predict(rows), live)


def test_no_class_with_weight_is_an_error():
    with pytest.raises(ValueError, match="class_weight"):
        pl.LinearSVC(class_weight={0: 0, 1: 0}).fit(*blobs(10))


@each([pl.LogisticRegression(), pl.LinearSVC(), pl.Perceptron(), pl.KernelRidgeClassifier()])
@pytest.mark.parametrize("classes", [2, 3])
def test_bagging_with_a_rare_class(estimator, classes):
    X, y = blobs(120, classes - 1, sep=6)
    X[:4], y[:4] = X[:4] - 8, classes - 1
    bag = BaggingClassifier(estimator, 20, max_samples=0.3, random_state=0).fit(X, y)
    assert any(rows.min() >= 4 for rows in bag.estimators_samples_)
    assert np.mean(bag.predict(X) == y) > 0.98
    assert bag.predict_proba(X)[:4, -1].min() > 0.4
    scores = bag.decision_function(X)
    rare = scores if classes == 2 else scores[:, -1]
    assert np.abs(scores).max() < 1000
    assert rare[:4].min() > rare[4:].max()


@each([*LINEAR, pl.LogisticRegression(C=np.inf), pl.KernelLogisticRegression()])
@pytest.mark.parametrize("kept", [[0], [0, 2]])
def test_a_warm_start_brings_a_class_back(estimator, kept):
    X, y = blobs(90, 3, sep=1)
    warm = clone(estimator).set_params(warm_start=True).fit(X, y, np.isin(y, kept)).fit(X, y)
    assert warm.report_.objective == pytest.approx(clone(estimator).fit(X, y).report_.objective)


@each([pl.LogisticRegression(), pl.LinearSVC(), pl.Perceptron(), pl.Perceptron(average=True)])
def test_a_format_1_intercept_still_hides_its_class(estimator):
    X, y = blobs(90, 3, sep=5)
    model = clone(estimator).set_params(warm_start=True).fit(X, y, y != 1)
    model.intercept_[1] = -1e30
    old = type(model).__new__(type(model))
    old.__setstate__(pickle.loads(pickle.dumps(model.__getstate__())) | {"_format_version": 1})
    assert set(old.predict(X)) == set(old.to_sklearn().predict(X)) == {0, 2}
    assert old.fit(X, y).score(X, y) > 0.95
