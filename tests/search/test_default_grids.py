"""A default search is never much worse than its plain model, however the data is spoilt."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn import clone
from sklearn.metrics import log_loss, roc_auc_score

import pylinclf as pl

from ..common import blobs, each

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

PAIRS = {
    "svm": (pl.LinearSVCCV(), pl.LinearSVC()),
    "l1 svm": (pl.LinearSVCCV(penalty="l1"), pl.LinearSVC(penalty="l1")),
    "logistic": (pl.LogisticRegressionCV(), pl.LogisticRegression()),
    "l1 logistic": (pl.LogisticRegressionCV(l1_ratios=[1]), pl.LogisticRegression(l1_ratio=1)),
    "ridge": (pl.RidgeClassifierCV(), pl.RidgeClassifier()),
    "rbf": (pl.SVCCV(), pl.SVC()),
    "linear kernel": (pl.SVCCV(kernels="linear"), pl.SVC(kernel="linear")),
}
TRAIN, TEST = slice(250), slice(250, None)
MUCH = 0.05


def wild_cell(X, random):
    X = X.copy()
    X[random.choice([0, random.integers(250)]), random.integers(X.shape[1])] = 999_999_999
    return X


# After these, a search should do as well as the plain model does on the clean data.
HARMLESS = {
    "wild cell": wild_cell,
    "small units": lambda X, random: 1e-6 * X,
    "large units": lambda X, random: 1e5 * X,
    "offsets": lambda X, random: X + 1e3 * random.normal(size=X.shape[1]),
}


def ordinary(seed):
    random = np.random.default_rng(seed)
    features = random.integers(4, 20)
    X = random.normal(size=(1250, features))
    scores = X @ random.normal(size=features)
    return X, scores / scores.std(), random


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("spoil", HARMLESS)
@pytest.mark.parametrize("name", PAIRS)
def test_spoilt_features_cost_a_classifier_little(name, spoil, seed):
    X, scores, random = ordinary(seed)
    y = scores + 0.3 * random.normal(size=len(X)) > 0.4
    search, plain = map(clone, PAIRS[name])
    expected = plain.fit(X[TRAIN], y[TRAIN]).score(X[TEST], y[TEST])
    X = HARMLESS[spoil](X, random)
    if spoil == "wild cell":  # which may take a column from any linear model
        spoilt = plain.fit(X[TRAIN], y[TRAIN]).score(X[TEST], y[TEST])
        expected = expected if name == "rbf" else spoilt
    assert search.fit(X[TRAIN], y[TRAIN]).score(X[TEST], y[TEST]) > expected - MUCH


@pytest.mark.parametrize("loud", [1, 60])
@pytest.mark.parametrize("name", PAIRS)
def test_loud_noise_does_not_hide_the_small_columns(name, loud):
    X, scores, random = ordinary(2)
    X, y = np.column_stack([X, 1e5 * random.normal(size=(len(X), loud))]), scores > 0.4
    search, plain = (clone(each).fit(X[TRAIN], y[TRAIN]) for each in PAIRS[name])
    assert search.score(X[TEST], y[TEST]) > plain.score(X[TEST], y[TEST]) - MUCH


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("spoil", [*HARMLESS, 999, -1e9])
def test_spoilt_data_costs_a_regressor_little(spoil, seed):
    random = np.random.default_rng(seed)
    X = random.uniform(0, 6, (500, 1))
    y = np.sin(X[:, 0]) + 0.1 * random.normal(size=500)
    expected = pl.SVR().fit(X[TRAIN], y[TRAIN]).score(X[TEST], y[TEST])
    if spoil in HARMLESS:
        X = HARMLESS[spoil](X, random)
    else:
        y[random.integers(250)] = spoil
    assert pl.SVRCV().fit(X[TRAIN], y[TRAIN]).score(X[TEST], y[TEST]) > expected - MUCH


def rare_positives(seed):
    random = np.random.default_rng(seed)
    X = random.normal(size=(6000, 10))
    return X, random.random(6000) < expit(X[:, 0] + 0.6 * X[:, 1] - 4.2)


@pytest.mark.parametrize("name", list(PAIRS)[:-1])
def test_rare_positives_are_still_ranked(name):
    X, y = rare_positives(0)
    found, expected = (
        roc_auc_score(y[1500:], clone(each).fit(X[:1500], y[:1500]).decision_function(X[1500:]))
        for each in PAIRS[name]
    )
    assert found > expected - MUCH


@pytest.mark.parametrize("settings", [{}, {"Cs": np.logspace(-4, 4, 10)}, {"refit": False}])
def test_ties_go_to_the_better_loss(settings):
    X, y = rare_positives(1)
    search = pl.LogisticRegressionCV(**settings).fit(X[:2000], y[:2000])
    plain = pl.LogisticRegression().fit(X[:2000], y[:2000])
    found, expected = (log_loss(y[2000:], m.predict_proba(X[2000:])) for m in (search, plain))
    constant = log_loss(y[2000:], np.full(4000, y.mean()))
    assert found - expected < (constant - expected) / 4


@pytest.mark.parametrize("factor", [1e-6, 1, 1e5])
def test_an_l1_grid_starts_at_l1_min_c(factor):
    X, y = blobs(2100, d=200, sep=1.5)
    X *= factor
    search = pl.LogisticRegressionCV(l1_ratios=[1], scoring="neg_log_loss").fit(X[:100], y[:100])
    assert search.Cs_[0] == pytest.approx(pl.l1_min_c(X[:100], y[:100], loss="log"))
    assert search.score(X[100:], y[100:]) > -0.45


def test_ordinary_data_gets_scikit_learns_grids():
    X, y = blobs(200, sep=1)
    assert_allclose(pl.LogisticRegressionCV().fit(X, y).Cs_, np.logspace(-4, 4, 10))
    assert pl.RidgeClassifierCV().fit(X, y).cv_results_["param_alpha"].tolist() == [0.1, 1, 10]


def peak_at(C):
    def closeness(model, X, y):
        return -abs(np.log10(getattr(model, "C", None) or 1 / model.alpha) - np.log10(C))

    return closeness


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("C", [1e-9, 1e7])
@each([pl.LogisticRegressionCV(), pl.LinearSVCCV(Cs=4), pl.SVCCV(gammas=[0.1, 1], cv=2)])
def test_a_grid_grows_until_its_best_is_inside(estimator, C):
    X, y = blobs(40, sep=6)
    search = clone(estimator).set_params(scoring=peak_at(C)).fit(X, y)
    results = search.cv_results_
    Cs = results["param_C"]
    assert Cs.min() < search.best_params_["C"] < Cs.max()
    assert np.all(np.diff(Cs) >= 0)
    assert_allclose(results["split1_test_score"], -np.abs(np.log10(Cs / C)))


def test_added_candidates_have_their_own_scores():
    X = np.random.default_rng(0).uniform(0, 6, (120, 1))
    y = np.sin(5 * X[:, 0])
    search = pl.SVRCV(Cs=[4], cv=3, tol=1e-7).fit(X, y)
    values = {name: np.unique(search.cv_results_[f"param_{name}"]) for name in ("gamma", "epsilon")}
    assert len(values["gamma"]) > 6
    listed = clone(search).set_params(gammas=values["gamma"], epsilons=values["epsilon"]).fit(X, y)
    assert listed.cv_results_["params"] == search.cv_results_["params"]
    assert_allclose(listed.cv_results_["mean_test_score"], search.cv_results_["mean_test_score"])
    assert search.best_score_ > 0.9


def test_a_ridge_grid_grows_towards_a_weaker_penalty():
    X, y = blobs(60, sep=3)
    assert pl.RidgeClassifierCV().fit(0.01 * X, y).alpha_ < 0.1


@pytest.mark.parametrize("scoring", [None, "neg_mean_squared_error"])
@pytest.mark.parametrize("wild", [[0], [0, 40, 80, 120, 160]])
def test_wild_targets_in_the_folds_do_not_choose_the_regressor(wild, scoring):
    random = np.random.default_rng(2)
    X = random.uniform(0, 6, (400, 1))
    y = np.sin(X[:, 0]) + 0.1 * random.normal(size=400)
    y[wild] = 999
    search = pl.SVRCV(scoring=scoring).fit(X[:200], y[:200])
    assert search.best_estimator_.score(X[200:], y[200:]) > 0.98 - 2 * MUCH


def test_a_wild_cell_does_not_shrink_a_linear_regressor():
    X = blobs(400, sep=0)[0]
    y = X @ [1, -2, 0.5] + 0.1 * np.sin(np.arange(400))
    X[0, 0] = 99
    found, expected = (
        each.fit(X[:200], y[:200]).score(X[200:], y[200:])
        for each in (pl.SVRCV(kernels="linear"), pl.SVR(kernel="linear"))
    )
    assert found > expected - 2 * MUCH
