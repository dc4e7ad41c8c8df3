"""What a search gives to its splitter and its scorers, and what it keeps from them."""

import threading
import time
from functools import partial
from types import SimpleNamespace

import joblib
import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose
from sklearn import clone, metrics
from sklearn.decomposition import PCA
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_selection import SelectFromModel
from sklearn.metrics import make_scorer
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    LeaveOneGroupOut,
    LeaveOneOut,
    StratifiedKFold,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import pylinclf as pl
from pylinclf._search import folds

from ..common import blobs, each

SEARCHES = [
    pl.LogisticRegressionCV(Cs=[0.1, 10]),
    pl.LinearSVCCV(Cs=[0.1, 10]),
    pl.RidgeClassifierCV(),
    pl.SVCCV(Cs=[1, 10], gammas=[0.02]),
    pl.SVRCV(Cs=[1, 10], gammas=[0.02], epsilons=[0.1]),
]
X, y = blobs(200, sep=1)
RARE = y * (np.arange(200) % 10 < 3)


def subjects():
    random = np.random.default_rng(0)
    subject = random.permutation(320) // 8
    X = random.normal(size=(40, 60))[subject] + 0.01 * random.normal(size=(320, 60))
    return X, random.integers(2, size=40)[subject], subject


@each(SEARCHES)
@pytest.mark.parametrize("cv", [None, 4])
def test_groups_stay_in_one_fold(estimator, cv):
    X, y, subject = subjects()
    search = clone(estimator).set_params(cv=cv).fit(X, y, groups=[f"s{k}" for k in subject])
    assert search.n_splits_ == (cv or 5)
    assert search.best_score_ < 0.7


@pytest.mark.filterwarnings("ignore:The groups parameter")
@pytest.mark.parametrize(
    ("cv", "spoil", "message"),
    [
        (KFold(), np.asarray, "ignores the groups"),
        ([(np.arange(200), np.arange(200, 320))], np.asarray, "ignores the groups"),
        (5, lambda groups: groups % 3, "need as many; got 3"),
        (None, np.zeros_like, "need as many; got 1"),
        (None, lambda groups: groups[1:], "groups must have one value for each"),
        (None, lambda groups: np.where(groups, groups, np.nan), "groups .*missing"),
        (None, lambda groups: [each or None for each in groups.tolist()], "groups .*missing"),
    ],
)
def test_groups_that_cannot_be_kept_apart_are_refused(cv, spoil, message):
    X, y, subject = subjects()
    with pytest.raises(ValueError, match=message):
        pl.LogisticRegressionCV(cv=cv).fit(X, y, groups=spoil(subject))


def test_few_groups_make_few_folds():
    assert pl.LogisticRegressionCV().fit(X, y, groups=np.arange(200) % 3).n_splits_ == 3


@each([*SEARCHES[:3], pl.SVCCV(Cs=[1], kernels="linear")])
def test_coefficients_behind_a_preprocessor_are_absent(estimator):
    search = clone(estimator).set_params(preprocessor=StandardScaler()).fit(X, y)
    for name in "coef_", "intercept_":
        with pytest.raises(AttributeError, match=rf"best_estimator_\[-1\].{name}"):
            getattr(search, name)
    with pytest.raises(ValueError, match="coef_"):
        SelectFromModel(search.set_params(preprocessor=PCA())).fit(X, y).get_support()


@pytest.mark.filterwarnings("ignore:The least populated", "ignore:.*greater than or equal")
@pytest.mark.parametrize(
    "scoring",
    [
        "top_k_accuracy",
        make_scorer(metrics.log_loss, greater_is_better=False, response_method="predict_proba"),
        lambda model, X, y, labels=None: (
            -metrics.log_loss(y, model.predict_proba(X), labels=labels)
        ),
        # These take more than two classes in the releases that have d2_brier_score.
        *["neg_brier_score", "d2_log_loss_score"] * hasattr(metrics, "d2_brier_score"),
    ],
)
def test_a_scorer_that_takes_labels_scores_every_fold(scoring):
    X, y = blobs(90, 3)
    y[np.flatnonzero(y == 2)[2:]] = 0
    search = pl.LogisticRegressionCV(Cs=[0.1, 1], scoring=scoring).fit(X, y)
    assert np.isfinite(search.scores_).all()
    if not isinstance(scoring, str):
        expected = clone(search).set_params(scoring="neg_log_loss").fit(X, y).scores_
        assert_allclose(search.scores_, expected)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.UndefinedMetricWarning")
@pytest.mark.parametrize("labels", [[1, 2], ["no", "yes"], [2, 4]])
@pytest.mark.parametrize("scoring", ["f1", "recall", "average_precision", "f1_macro"])
@each([SEARCHES[0], SEARCHES[2]])
def test_the_greater_label_is_positive(estimator, scoring, labels):
    search, named = clone(estimator).set_params(scoring=scoring), np.take(labels, RARE)
    expected = clone(search).fit(X, RARE)
    assert search.fit(X, named).best_score_ == expected.best_score_
    assert search.score(X, named) == expected.score(X, RARE)


def test_a_chosen_positive_class_stands():
    def search(**chosen):
        return pl.LogisticRegressionCV(Cs=[1], scoring=make_scorer(metrics.recall_score, **chosen))

    assert search(pos_label=1).fit(X, RARE + 1).best_score_ > 0.9
    assert search().fit(X, RARE + 1).best_score_ < 0.2
    bound = make_scorer(partial(metrics.recall_score, pos_label=1))
    assert search().set_params(scoring=bound).fit(X, RARE + 1).best_score_ > 0.9


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.UndefinedMetricWarning")
def test_score_is_the_metric_of_the_predictions():
    X, y = blobs(300, 3)
    search = pl.LogisticRegressionCV(Cs=[1], scoring="recall_macro").fit(X[y < 2], y[y < 2])
    assert search.score(X, y) == metrics.recall_score(y, search.predict(X), average="macro")
    marks = X > [1, 1, 0]
    assert search.fit(X, 2 * marks - 1).score(X, 2 * marks - 1) == search.score(X, marks) > 0.9


def test_groups_may_be_many_or_tuples():
    X, y = blobs(2400)
    groups = np.fromiter(((k // 4, "site") for k in range(2400)), object)
    found = pl.LogisticRegressionCV(Cs=[1]).fit(X, y, groups=groups).scores_
    search = pl.LogisticRegressionCV(Cs=[1], cv=GroupKFold())
    assert_allclose(found, search.fit(X, y, groups=np.arange(2400) // 4).scores_)


@pytest.mark.parametrize("scoring", ["balanced_accuracy", "f1", "roc_auc"])
def test_a_metric_that_compares_rows_needs_several(scoring):
    X, y = blobs(60, sep=0)[0], np.arange(60) < 10
    search = pl.LogisticRegressionCV(Cs=[1], cv=LeaveOneOut(), scoring=scoring)
    with pytest.raises(ValueError, match=f"'{scoring}' needs more than one row in a fold"):
        search.fit(X, y)
    with pytest.raises(ValueError, match="needs more than one class in a fold"):
        search.set_params(cv=LeaveOneGroupOut()).fit(X, y, groups=np.arange(60) // 5)
    assert search.set_params(cv=LeaveOneOut(), scoring="accuracy").fit(X, y).best_score_ > 0.8


@pytest.mark.filterwarnings("ignore:The least populated")
def test_a_fold_of_one_class_does_not_flatter_a_constant_model():
    search = pl.LogisticRegressionCV(Cs=[1e-6], scoring="balanced_accuracy")
    with pytest.warns(UserWarning, match="could not be scored"):
        assert search.fit(X, np.arange(200) < 3).best_score_ == 0.5


@pytest.mark.filterwarnings("ignore:The least populated")
@pytest.mark.parametrize("y", [y, np.where(np.arange(200) < 10, np.arange(200) // 2, 5 + y)])
def test_a_scorers_error_reaches_the_user_whatever_it_says(y):
    def fussy(model, X, y):
        if model.C > 1:
            raise ValueError("bad magnitude column")
        return 1.0

    with pytest.raises(ValueError, match=r"^bad magnitude column$"):
        pl.LogisticRegressionCV(scoring=fussy).fit(X, y)


def test_a_kernels_error_reaches_the_user_whatever_it_says():
    def fussy(A, B):
        raise ValueError("buffer overflow")

    with pytest.raises(ValueError, match=r"^buffer overflow$"):
        pl.SVCCV(Cs=[1], kernels=["linear", fussy]).fit(X, y)


def test_scorers_and_preprocessors_see_the_callers_config():
    seen = set()

    def note(result):
        seen.add(sklearn.get_config()["working_memory"])
        return result

    search = pl.LogisticRegressionCV(
        Cs=[1], cv=20, scoring=lambda *_: note(1), preprocessor=FunctionTransformer(note), n_jobs=2
    )
    with sklearn.config_context(working_memory=7):
        search.fit(X, y)
    assert seen == {7}


def test_a_parallel_config_gives_its_workers():
    both = threading.Barrier(2, timeout=10)
    with joblib.parallel_config(n_jobs=2):
        search = pl.LogisticRegressionCV(Cs=[1], cv=2, scoring=lambda *_: both.wait()).fit(X, y)
    assert search.best_score_ == 0.5


def earnings(y, predicted, amount):
    return amount @ (y == predicted)


@pytest.fixture
def routing():
    with sklearn.config_context(enable_metadata_routing=True):
        yield


@pytest.mark.usefixtures("routing")
@pytest.mark.parametrize(
    ("function", "requests", "names"),
    [
        (metrics.accuracy_score, {"sample_weight": False}, ["sample_weight"]),
        (metrics.accuracy_score, {"sample_weight": True}, ["sample_weight"]),
        (metrics.accuracy_score, {"sample_weight": "other"}, ["sample_weight", "other"]),
        (earnings, {"amount": True}, ["amount"]),
    ],
)
def test_a_scorers_requests_are_honoured(function, requests, names):
    weights = np.where(y, 10, 1) * np.where(np.arange(200) % 3, 1, 0.1)
    params = dict(zip(names, [weights, np.arange(200.0)], strict=False))
    scorer = make_scorer(function).set_score_request(**requests)
    model = pl.LogisticRegression().set_fit_request(sample_weight=True)
    expected = GridSearchCV(model, {"C": [1]}, scoring=scorer).fit(X, y, **params)
    search = pl.LogisticRegressionCV(Cs=[1], scoring=scorer).set_fit_request(sample_weight=True)
    assert search.fit(X, y, **params).best_score_ == pytest.approx(expected.best_score_)
    assert make_pipeline(clone(search)).fit(X, y, **params)[0].best_score_ == search.best_score_
    wanted = {name: params[name] for name in names[-1:] if requests.get(name) is not False}
    assert search.score(X, y, **wanted) == expected.score(X, y, **wanted)


@pytest.mark.usefixtures("routing")
def test_what_a_search_cannot_route_is_refused_by_name():
    with pytest.raises(TypeError, match="amount"):
        pl.LogisticRegressionCV().fit(X, y, amount=y)
    scaler = StandardScaler().set_fit_request(sample_weight=True)
    with pytest.raises(ValueError, match=r"preprocessor requests.*sample_weight"):
        pl.LogisticRegressionCV(preprocessor=scaler).fit(X, y, 1 + y)


@pytest.mark.filterwarnings("ignore:A scorer takes no sample_weight")
def test_no_scorer_sees_a_weightless_row():
    search = pl.LinearSVCCV(Cs=[1], cv=StratifiedKFold(2), scoring=lambda model, X, y: len(y))
    assert search.fit(X, y, np.arange(200) % 4 < 2).best_score_ == 50


@pytest.mark.parametrize("preprocessor", [None, StandardScaler()])
@each(SEARCHES)
def test_candidates_that_never_ran_score_nan(estimator, preprocessor):
    scored = []
    search = clone(estimator).set_params(
        max_time=0, preprocessor=preprocessor, scoring=lambda *_: scored.append(1) or 1
    )
    with pytest.warns(ConvergenceWarning, match="max_time"):
        search.fit(X, y)
    assert not scored
    assert np.isnan(search.cv_results_["mean_test_score"]).all()
    assert np.isnan(search.best_score_)
    assert search.predict(X).shape == y.shape


def test_no_candidate_is_scored_long_after_the_deadline(monkeypatch):
    scored = []  # each takes ten seconds
    clock = SimpleNamespace(time=lambda: 10 * len(scored), perf_counter=time.perf_counter)
    monkeypatch.setattr(folds, "time", clock)
    search = pl.LogisticRegressionCV(
        Cs=100, max_time=100, n_jobs=1, scoring=lambda model, *_: scored.append(1) or model.C
    )
    with pytest.warns(ConvergenceWarning, match="max_time"):
        search.fit(X, y)
    assert np.isfinite(search.scores_).sum() == len(scored) == 13
    assert search.best_index_ == 12
