"""How penalty_factor and bounds are given, and what they mean."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import clone
from sklearn.model_selection import GridSearchCV

import pylinclf as pl

from ..common import blobs, each

X, y = blobs(200, sep=1)
FRAME = pd.DataFrame(X, columns=["age", "dose", "size"])
MODELS = [pl.LogisticRegression(), pl.LinearSVC(), pl.RidgeClassifier(), pl.Ridge(), pl.Lasso(0.01)]


@each(MODELS)
def test_names_and_positions_agree(estimator):
    by_position = {"penalty_factor": [1, 30, 1], "bounds": ([0, -np.inf, None], [np.inf, 9, 0.01])}
    expected = clone(estimator).set_params(**by_position).fit(X, y).coef_
    assert expected.ravel()[0] == 0
    for factors, bounds in [
        ({"dose": 30}, {"size": (None, 0.01), "age": (0, None), "dose": (-np.inf, 9)}),
        (pd.Series({"dose": 30, "size": 1, "age": 1}), ({"age": 0}, {"size": 0.01, "dose": 9})),
    ]:
        model = clone(estimator).set_params(penalty_factor=factors, bounds=bounds)
        assert_array_equal(model.fit(FRAME, y).coef_.round(9), expected.round(9))


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"penalty_factor": [1, 2]}, "one for each of the 3 features"),
        ({"penalty_factor": [1, -1, 1]}, "at least 0"),
        ({"penalty_factor": [1, np.inf, 1]}, "bounds of 0 and 0"),
        ({"penalty_factor": [1, np.nan, 1]}, "no NaN"),
        ({"penalty_factor": "age"}, "must hold numbers"),
        ({"penalty_factor": {"weight": 0}}, "asks for column 'weight'"),
        ({"bounds": 0}, r"must be \(lower, upper\)"),
        ({"bounds": {"age": 0}}, r"must be \(lower, upper\)"),
        ({"bounds": [(0, 1), (2, 3)]}, "not a pair for each feature"),
        ({"bounds": ((0, None), (0, None))}, "not a pair for each feature"),
        ({"bounds": ([0, 2, 0], 1)}, "column 'dose' is within its bounds"),
        ({"bounds": (np.inf, None)}, "within its bounds"),
        ({"bounds": (None, -1), "positive": True}, "positive=True"),
    ],
)
def test_bad_values_are_named(parameters, message):
    with pytest.raises(ValueError, match=message):
        pl.Lasso(**parameters).fit(FRAME, y)


def test_names_need_a_frame():
    with pytest.raises(ValueError, match="must be a DataFrame"):
        pl.Lasso(penalty_factor={"age": 0}).fit(X, y)


def test_factors_are_not_rescaled():
    model = pl.LogisticRegression(C=1 / (200 * 0.05), l1_ratio=1)
    for factor, expected in (1, [-0.911, 0.158, 0]), (2, [-0.696, 0, 0]):
        found = model.set_params(penalty_factor=np.full(3, factor)).fit(X, y).coef_[0]
        assert_allclose(found, expected, atol=1e-3)


def test_a_path_starts_where_the_first_penalised_feature_enters():
    model = pl.LogisticRegression(l1_ratio=1, penalty_factor=[0, 1, 1])
    first = pl.regularization_path(model, X, y)[0]
    assert pytest.approx(0.0716, abs=1e-4) == 1 / (200 * first.C)
    assert_allclose(first.coef_[0], [-1.253, 0, 0], atol=1e-3)


@pytest.mark.parametrize(
    "model", [pl.LogisticRegression(l1_ratio=1), pl.LinearSVC("l1"), pl.Lasso(), pl.ElasticNet()]
)
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    "parameters",
    [{"penalty_factor": [9, 0.5, 2]}, {"bounds": (0, None)}, {"penalty_factor": [0, 3, 1]}],
)
def test_paths_start_at_the_null_model(model, classes, parameters):
    X, y = blobs(200, classes, sep=1)
    model = clone(model).set_params(**parameters)
    first = pl.regularization_path(model, X, y, 2)[0]
    C = first.C if hasattr(first, "C") else 1 / first.alpha
    penalised = np.array(parameters.get("penalty_factor", [1, 1, 1])) > 0
    assert not first.coef_[..., penalised].any()
    assert (
        np.abs(pl.regularization_path(model, X, y, [1.01 * C])[0].coef_[..., penalised]).max()
        > 1e-5
    )


def test_an_offset_is_a_column_whose_bounds_are_one():
    rows = FRAME.assign(offset=np.linspace(-2, 2, 200) + 2 * y)
    model = pl.LogisticRegression(C=np.inf, bounds={"offset": (1, 1)}).fit(rows, y)
    assert_allclose(model.coef_[0], [-1.1186, 0.3385, 0.0716, 1], atol=1e-4)
    assert model.intercept_[0] == pytest.approx(-0.7146, abs=1e-4)


def test_signs_with_no_penalty():
    model = pl.LogisticRegression(C=np.inf, bounds=(0, None)).fit(X, y)
    assert_allclose(model.coef_[0], [0, 0.524, 0.120], atol=1e-3)


@pytest.mark.parametrize("parameters", [{"C": np.inf}, {"penalty_factor": [0, 0, 0]}])
def test_softmax_takes_the_shift_nearest_to_a_zero_sum(parameters):
    """Bounds that only shift the classes' coefficients together must not leave them to chance."""
    rows, labels = blobs(150, 3, sep=1)
    free = pl.LogisticRegression(tol=1e-12, **parameters).fit(rows, labels).coef_
    for lower, expected in [(-50, free), (0, free - free.min(axis=0))]:
        model = pl.LogisticRegression(tol=1e-12, bounds=(lower, 50), **parameters)
        assert_allclose(model.fit(rows, labels).coef_, expected, atol=1e-4)


@pytest.mark.filterwarnings("ignore:The best")
@pytest.mark.parametrize(
    ("search", "model", "name"),
    [
        (pl.LogisticRegressionCV, pl.LogisticRegression, "C"),
        (pl.LinearSVCCV, pl.LinearSVC, "C"),
        (pl.RidgeClassifierCV, pl.RidgeClassifier, "alpha"),
        (pl.RidgeCV, pl.Ridge, "alpha"),
        (pl.LassoCV, pl.Lasso, "alpha"),
        (pl.ElasticNetCV, pl.ElasticNet, "alpha"),
    ],
)
def test_searches_pass_them_on(search, model, name):
    shared = {"penalty_factor": {"size": 5}, "bounds": {"age": (-0.1, 1)}, "tol": 1e-12}
    values, scoring = [10, 0.1, 0.001], "roc_auc" if hasattr(model, "decision_function") else "r2"
    found = search(**{f"{name}s": values}, scoring=scoring, **shared).fit(FRAME, y)
    expected = GridSearchCV(model(**shared), {name: values}, scoring=scoring).fit(FRAME, y)
    means = (each.cv_results_["mean_test_score"] for each in (found, expected))
    assert_allclose(*means, atol=1e-5)
    assert found.coef_.ravel()[0] >= -0.1


def test_a_series_is_read_by_its_labels():
    factors = pd.Series([50, 0, 9]).sort_values()
    found = pl.Lasso(penalty_factor=factors).fit(pd.DataFrame(X), y).coef_
    assert_array_equal(found != 0, [False, True, False])


@pytest.mark.parametrize("factor", [2.0**-20, 2.0**20])
@each([pl.Ridge(), pl.Lasso(), pl.LogisticRegression(), pl.LinearSVC(penalty="l1")])
def test_a_default_path_follows_the_size_of_the_factors(estimator, factor):
    expected = pl.regularization_path(estimator, X, y, 3)
    path = pl.regularization_path(clone(estimator).set_params(penalty_factor=factor), X, y, 3)
    assert_allclose([m.coef_ for m in path], [m.coef_ for m in expected], atol=1e-4)


def test_reserve_alphas_follow_the_size_of_the_factors():
    rows = X * [1e-5, 1, 1]
    expected = pl.LassoCV(alphas=20).fit(rows, X[:, 0] + y)
    found = pl.LassoCV(alphas=20, penalty_factor=2.0**30).fit(rows, X[:, 0] + y)
    assert_allclose(found.coef_, expected.coef_, rtol=1e-4)


@pytest.mark.filterwarnings("ignore:All 2 candidates")
def test_the_mean_of_the_folds_keeps_empty_columns_within_bounds():
    rows = sparse.hstack([sparse.csr_array(X), sparse.csr_array((200, 100_000))], format="csr")
    search = pl.LogisticRegressionCV(Cs=[1, 2], cv=2, refit=False, bounds=(0.5, 2)).fit(rows, y)
    assert search.coef_.min() == search.coefs_paths_[..., :-1].min() == 0.5


@pytest.mark.filterwarnings("error")
def test_a_tube_with_an_offset_is_not_called_a_constant():
    assert pl.LinearSVR(epsilon=1, bounds={0: (1, 1)}).fit(X, y).coef_[0] == 1


@pytest.mark.parametrize("seed", [0, 5])
def test_a_free_feature_may_leave_the_hinge_no_loss(seed):
    rows = np.random.default_rng(seed).normal(size=(40, 3))
    model = pl.LinearSVC(loss="hinge", penalty_factor=[0, 1, 1]).fit(rows, rows[:, 0] > 0)
    assert model.report_.converged
    assert np.all(np.sign(rows[:, 0]) * model.decision_function(rows) >= 1 - 1e-12)
    assert_allclose(model.coef_[0, 1:], 0, atol=1e-10)
