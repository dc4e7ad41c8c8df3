"""What all the CV classes share, against ``GridSearchCV`` over the plain estimator."""

import time
from types import SimpleNamespace

import joblib
import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import clone, linear_model
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.feature_selection import RFE
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import pylinclf as pl
from pylinclf._search import folds
from pylinclf.preprocessing import make_table_encoder

from ..common import blobs, each, outputs

CS = [1, 0.01, 30]
# With balanced weights, two classes that a larger L1 penalty leaves with no coefficient would tie.
ALPHAS = [1, 0.01, 5]
PAIRS = [
    (pl.LogisticRegressionCV(Cs=CS), pl.LogisticRegression(), {"C": CS}),
    (
        pl.LogisticRegressionCV(alphas=ALPHAS, l1_ratios=[1, 0.5], class_weight="balanced"),
        pl.LogisticRegression(class_weight="balanced"),
        {"alpha": ALPHAS, "l1_ratio": [1, 0.5]},
    ),
    (pl.LinearSVCCV(Cs=CS), pl.LinearSVC(), {"C": CS}),
    (
        pl.LinearSVCCV(Cs=CS, loss="hinge", tol=1e-11),
        pl.LinearSVC(loss="hinge", tol=1e-11),
        {"C": CS},
    ),
    (pl.RidgeClassifierCV(CS), pl.RidgeClassifier(), {"alpha": CS}),
    (pl.SVCCV(Cs=CS, gammas=[0.1, 1], tol=1e-7), pl.SVC(tol=1e-7), {"C": CS, "gamma": [0.1, 1]}),
    (
        pl.SVRCV(Cs=CS, gammas=[0.1, 1], epsilons=[0.3, 0], tol=1e-7),
        pl.SVR(tol=1e-7),
        {"C": CS, "gamma": [0.1, 1], "epsilon": [0.3, 0]},
    ),
]
SEARCHES = [clone(search).set_params(cv=3) for search, _, _ in PAIRS]
X, y = blobs(90, 3, sep=1.5)
WEIGHTS, GROUPS = 1 + np.arange(90) % 4, np.arange(90) % 7


def smooth(model, X, y, sample_weight=None):
    """A score that shows the last bit of the model."""
    values = outputs(model, X).reshape(len(y), -1)
    return -np.average(np.abs(np.tanh(values[:, 0]) - y), weights=sample_weight)


def split_scores(search, metric="score"):
    return [search.cv_results_[f"split{k}_test_{metric}"] for k in range(search.n_splits_)]


@pytest.mark.parametrize(("search", "model", "grid"), PAIRS)
@pytest.mark.parametrize("scoring", [None, smooth])
@pytest.mark.parametrize("scales", [False, True])
def test_scores_equal_grid_searchs(search, model, grid, scoring, scales):
    shared = {"cv": GroupKFold(3), "scoring": scoring}
    ours = clone(search).set_params(**shared, preprocessor=StandardScaler() if scales else None)
    ours.fit(3 * X, y, groups=GROUPS)
    pipeline = make_pipeline(StandardScaler() if scales else None, model)
    step = pipeline.steps[-1][0]
    theirs = GridSearchCV(
        pipeline, {f"{step}__{name}": each for name, each in grid.items()}, **shared
    )
    theirs.fit(3 * X, y, groups=GROUPS)
    listed = [{key.partition("__")[2]: p[key] for key in p} for p in theirs.cv_results_["params"]]
    assert ours.cv_results_["params"] == listed
    assert_allclose(split_scores(ours), split_scores(theirs), atol=1e-4)
    assert ours.best_params_ == listed[theirs.best_index_]
    assert_array_equal(outputs(ours, X), outputs(theirs, X))
    is_ridge = isinstance(ours, pl.RidgeClassifierCV)
    assert ours.score(X, y) == (theirs.best_estimator_ if is_ridge else theirs).score(X, y)


def test_a_fold_is_weighted_in_its_fit_and_its_score():
    train, test = np.arange(60), np.arange(60, 90)
    search = pl.LogisticRegressionCV(Cs=[2], cv=[(train, test)], scoring="neg_log_loss")
    model = pl.LogisticRegression(C=2).fit(X[train], y[train], WEIGHTS[train])
    expected = log_loss(y[test], model.predict_proba(X[test]), sample_weight=WEIGHTS[test])
    assert search.fit(X, y, WEIGHTS).best_score_ == pytest.approx(-expected, abs=1e-5)


@each(SEARCHES)
def test_scores_have_the_same_bits_for_any_n_jobs(estimator):
    search = clone(estimator).set_params(scoring=smooth)
    expected = split_scores(search.set_params(n_jobs=1).fit(X, y, WEIGHTS))
    assert_array_equal(split_scores(search.set_params(n_jobs=2).fit(X, y, WEIGHTS)), expected)
    with joblib.parallel_config("threading", n_jobs=3):
        assert_array_equal(
            split_scores(search.set_params(n_jobs=None).fit(X, y, WEIGHTS)), expected
        )


@pytest.mark.external
@each(SEARCHES[::2])
def test_processes_give_the_same_bits(estimator):
    search = clone(estimator).set_params(scoring="neg_mean_absolute_error")
    expected = split_scores(search.fit(X, y))
    with joblib.parallel_config("loky", n_jobs=2):
        assert_array_equal(split_scores(search.fit(X, y)), expected)


@each(SEARCHES)
def test_several_metrics(estimator):
    scoring = {"error": "neg_mean_absolute_error", "smooth": smooth}
    search = clone(estimator).set_params(scoring=scoring, refit="smooth").fit(X, y)
    for name, scorer in scoring.items():
        single = clone(estimator).set_params(scoring=scorer).fit(X, y)
        assert_array_equal(split_scores(search, name), split_scores(single))
    assert (search.best_params_, search.best_score_) == (single.best_params_, single.best_score_)
    assert search.score(X, y) == single.score(X, y)
    assert search.set_params(refit=lambda results: 1).fit(X, y).best_index_ == 1
    assert not hasattr(search, "best_score_")
    with pytest.raises(ValueError, match=r"refit must name.*'error', 'smooth'"):
        search.set_params(refit=True).fit(X, y)


def test_a_scorer_may_return_several_metrics():
    def both(model, X, y):
        return {"size": -model.n_support_.sum(), "accuracy": model.score(X, y)}

    search = pl.SVCCV(Cs=CS, gammas=1, scoring=both, refit="size").fit(X, y)
    assert search.best_index_ == search.cv_results_["mean_test_size"].argmax()
    assert search.score(X, y) == -search.best_estimator_.n_support_.sum()


def test_without_a_refit_there_are_only_scores():
    search = pl.SVCCV(Cs=CS, gammas=1).fit(X, y)
    best = search.best_params_
    assert search.set_params(refit=False).fit(X, y).best_params_ == best
    with pytest.raises(NotFittedError, match="refit=False"):
        search.predict(X)


@pytest.mark.filterwarnings("error:.*feature names")
@each(SEARCHES)
@pytest.mark.parametrize("has_words", [False, True])
def test_a_scorer_gets_rows_of_the_frame(estimator, has_words):
    frame = pd.DataFrame(X, columns=["a", "b", "price"], index=np.arange(90)[::-1])
    frame = frame.assign(kind=np.array(["x", "y"])[y % 2]) if has_words else frame
    seen = []

    def revenue(model, rows, y):
        seen.extend(rows.index)
        return rows["price"] @ model.predict(rows)

    preprocessor = make_table_encoder() if has_words else None
    search = clone(estimator).set_params(scoring=revenue, preprocessor=preprocessor).fit(frame, y)
    assert np.bincount(seen).tolist() == [len(search.cv_results_["params"])] * 90


@each(
    [*SEARCHES[:5], pl.SVCCV(Cs=CS, kernels="linear"), pl.SVRCV(Cs=2, epsilons=1, kernels="linear")]
)
def test_rfe_reads_the_coefficients(estimator):
    X, y = blobs(200, d=5, sep=1)
    assert RFE(estimator, n_features_to_select=2, step=2).fit(X, y).support_[:2].all()
    assert not hasattr(pl.SVCCV(Cs=1, gammas=1).fit(X, y), "coef_")


def test_assigned_coefficients_are_the_model():
    search = pl.LogisticRegressionCV(Cs=CS).fit(X, y)
    search.coef_, search.intercept_ = np.eye(3), np.zeros(3)
    search.coef_[0, 0] = 2
    assert_allclose(search.decision_function(X), X * [2, 1, 1])


@each(SEARCHES)
def test_groups_are_routed_without_a_request(estimator):
    search = clone(estimator).set_params(cv=GroupKFold(2))
    expected = clone(search).fit(X, y, groups=GROUPS).best_score_
    with sklearn.config_context(enable_metadata_routing=True):
        assert make_pipeline(None, search).fit(X, y, groups=GROUPS)[-1].best_score_ == expected
        nested = cross_validate(search, X, y, cv=GroupKFold(2), params={"groups": GROUPS})
    assert np.isfinite(nested["test_score"]).all()


@each(SEARCHES[:5])
def test_several_labels_on_each_row(estimator):
    tags = (X > 0.5).astype(int)
    search = clone(estimator).set_params(scoring="f1_micro").fit(X, tags)
    expected = cross_validate(search.best_estimator_, X, tags, cv=3, scoring="f1_micro")
    assert search.best_score_ == pytest.approx(expected["test_score"].mean())
    assert search.predict(X).shape == tags.shape


def test_folds_that_lack_a_class_are_left_out():
    X, y = blobs(100)
    y[0] = 2
    with (
        pytest.warns(UserWarning, match="could not be scored"),
        pytest.warns(UserWarning, match="least populated"),
    ):
        search = pl.LogisticRegressionCV(scoring="roc_auc_ovr").fit(X, y)
    assert np.isnan(search.scores_).all(axis=(1, 2)).sum() == 4
    assert search.best_score_ == np.nanmean(search.scores_, axis=0).max()
    with pytest.raises(ValueError, match="No fold could be"):
        search.set_params(cv=[(np.arange(50), np.arange(50, 100))]).fit(X, y)


def test_a_scorers_own_error_is_not_hidden():
    with pytest.raises(ValueError, match="multi_class must be"):
        pl.LogisticRegressionCV(scoring="roc_auc").fit(X, y)


def test_badly_scaled_columns_get_exact_scores():
    X, y = blobs(200)
    X *= [1, 1e-3, 1e3]
    search = pl.LogisticRegressionCV(scoring="neg_log_loss").fit(X, y)
    exact = linear_model.LogisticRegression(solver="newton-cholesky", tol=1e-12)
    name, values = ("alpha", search.alphas_) if "alpha" in exact.get_params() else ("C", search.Cs_)
    theirs = GridSearchCV(exact, {name: values}, scoring="neg_log_loss").fit(X, y)
    assert_allclose(split_scores(search), split_scores(theirs), atol=1e-4)


def test_a_tie_of_all_candidates_is_reported():
    X, y = blobs(100)
    with pytest.warns(UserWarning, match="All 10 candidates of LogisticRegressionCV tie"):
        pl.LogisticRegressionCV(Cs=np.arange(1, 11), scoring="roc_auc").fit(X[:, :1], y)


@pytest.mark.parametrize(
    ("search", "message"),
    [
        (
            pl.LogisticRegressionCV(Cs=[1e-3, 1e-2, 1e-4], scoring="neg_log_loss"),
            "C .*0.01.*larger",
        ),
        (pl.RidgeClassifierCV([1e3, 1e4, 1e5]), "alpha .*smaller"),
        (pl.SVCCV(Cs=[1], gammas=[10, 100, 1000]), "gamma .*10.*smaller"),
        (pl.SVRCV(Cs=[1], gammas=[0.1], epsilons=[0.4, 0.7, 0.9]), "epsilon .*smaller"),
    ],
)
def test_a_best_value_on_the_edge_is_reported(search, message):
    with pytest.warns(UserWarning, match=message):
        clone(search).fit(*blobs(300, 3))


@pytest.mark.filterwarnings("error")
def test_a_sufficient_grid_is_not_reported():
    X, y = blobs(2000, sep=1)
    assert pl.LogisticRegressionCV(scoring="neg_log_loss").fit(X, y).C_ > 1e-4
    # The score has levelled off at this edge.
    assert pl.LogisticRegressionCV(Cs=[1e3, 1e4, 1e5], scoring="neg_log_loss").fit(X, y).C_ in (
        1e3,
        1e5,
    )


@each([pl.SVCCV(kernels="linear"), pl.LinearSVCCV(), pl.SVRCV(gammas=2, epsilons=2)])
def test_default_grids_follow_the_units(estimator):
    X, y = blobs(60, d=300, sep=4)
    factor = 256 if isinstance(estimator, pl.SVRCV) else 1
    usual, large = clone(estimator).fit(X, y), clone(estimator).fit(64 * X, factor * y)
    assert_allclose(split_scores(usual), split_scores(large), atol=2e-3)
    sizes = clone(estimator).set_params(scoring=smooth).fit(X, y).cv_results_["mean_test_score"]
    assert len(set(sizes.round(3))) > 2


@each([pl.SVCCV(kernels="linear"), pl.LinearSVCCV()])
def test_default_grids_follow_the_weights_and_not_the_storage(estimator):
    X, y = blobs(60, d=4)
    X[:, 3] *= 1000
    usual = clone(estimator).fit(X, y).cv_results_["param_C"]
    assert_allclose(clone(estimator).fit(sparse.csr_array(X), y).cv_results_["param_C"], usual)
    assert_allclose(clone(estimator).fit(X, y, 2**-12).cv_results_["param_C"], 2**12 * usual)


def test_a_scorer_without_weights_is_used_unweighted():
    search = pl.LinearSVCCV(
        Cs=CS, scoring=lambda model, X, y: model.score(X, y), cv=[(GROUPS < 4, GROUPS >= 4)]
    )
    with pytest.warns(UserWarning, match="takes no sample_weight"):
        search.fit(X, y, WEIGHTS)
    model = clone(search.best_estimator_).fit(X, y, WEIGHTS * (GROUPS < 4))
    assert search.best_score_ == model.score(X[GROUPS >= 4], y[GROUPS >= 4])


def test_a_weightless_row_does_not_shape_the_preprocessor():
    search = pl.SVCCV(Cs=[1], gammas=[0.3], preprocessor=StandardScaler(), scoring=smooth)
    weights, spoilt = np.arange(90) > 0, np.vstack([np.full(3, 1e6), X[1:]])
    usual, found = (clone(search).fit(rows, y, weights) for rows in (X, spoilt))
    assert found.best_score_ == pytest.approx(usual.best_score_, abs=1e-3)
    assert_allclose(found.decision_function(X), usual.decision_function(X), atol=1e-2)


def test_folds_that_ran_out_of_time_do_not_count(monkeypatch):
    scored = []

    def counting(model, X, y):
        scored.append(model)
        return model.score(X, y)

    # The deadline passes after the first fold, and one candidate of the second.
    monkeypatch.setattr(
        folds,
        "time",
        SimpleNamespace(time=lambda: 1e18 * (len(scored) > 2), perf_counter=time.perf_counter),
    )
    search = pl.SVCCV(Cs=[1], gammas=[30, 0.1], cv=3, scoring=counting, max_time=99, n_jobs=1)
    with pytest.warns(ConvergenceWarning, match="max_time"):
        search.fit(X, y)
    assert np.isnan(split_scores(search)).tolist() == [[False] * 2, [True] * 2, [True] * 2]
    assert search.best_params_["gamma"] == 0.1
