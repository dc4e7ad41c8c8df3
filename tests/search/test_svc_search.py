"""``SVCCV``: its kernels, its shared Gram matrices, and candidates that fail."""

import threading
import time

import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.feature_selection import SelectKBest
from sklearn.model_selection import GridSearchCV, GroupKFold, ShuffleSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from pylinclf import SVC, SVCCV, kernels
from pylinclf import _reference as ref
from pylinclf._runtime import memory
from pylinclf.preprocessing import make_table_encoder

from ..common import blobs

CS, GAMMAS = [10, 0.1, 1], [0.01, "scale", 1]


@pytest.mark.parametrize(
    ("d", "search", "model"),
    [
        (3, {}, {}),
        (500, {"cv": 3}, {}),
        (3, {"cv": GroupKFold(3), "scoring": "f1_macro"}, {"class_weight": "balanced"}),
        (3, {"cv": ShuffleSplit(2, train_size=0.4, random_state=0)}, {}),
    ],
)
def test_results_equal_grid_searchs(d, search, model):
    X, y = blobs(150, 3, d)
    groups = np.arange(150) % 7 if isinstance(search.get("cv"), GroupKFold) else None
    model = {"tol": 1e-7, **model}
    ours = SVCCV(Cs=CS, gammas=GAMMAS, **search, **model).fit(X, y, groups=groups)
    theirs = GridSearchCV(SVC(**model), {"C": CS, "gamma": GAMMAS}, **search)
    theirs.fit(X, y, groups=groups)
    assert ours.cv_results_.keys() >= theirs.cv_results_.keys()
    assert ours.cv_results_["params"] == theirs.cv_results_["params"]
    for name in "split1_test_score", "mean_test_score", "std_test_score", "rank_test_score":
        assert_allclose(ours.cv_results_[name], theirs.cv_results_[name], atol=1e-12)
    assert (ours.best_params_, ours.best_score_) == (theirs.best_params_, theirs.best_score_)
    assert_array_equal(ours.decision_function(X), theirs.decision_function(X))
    assert ours.score(X, y) == theirs.score(X, y)


def test_the_preprocessor_is_fitted_inside_each_fold():
    X, y = blobs(60, d=2000, sep=0)
    ours = SVCCV(Cs=[1], gammas=[0.1], preprocessor=SelectKBest(k=10)).fit(X, y)
    pipeline = make_pipeline(SelectKBest(k=10), SVC(gamma=0.1))
    assert ours.best_score_ == GridSearchCV(pipeline, {"svc__C": [1]}).fit(X, y).best_score_ < 0.7
    assert ours.predict(X).shape == y.shape


def test_a_raw_table_with_default_grids():
    X, y = blobs(80, sep=5)
    table = pd.DataFrame({"size": 1000 * X[:, 0], "kind": np.where(X[:, 1] > 2, "a", "b")})
    search = SVCCV(preprocessor=make_table_encoder(), probability=True).fit(table, y)
    assert len(search.cv_results_["params"]) == 42
    assert search.feature_names_in_.tolist() == ["size", "kind"]
    assert np.mean(search.predict_proba(table).argmax(axis=1) == y) > 0.95


def test_gammas_apply_to_names_and_leaves_only():
    X, y = blobs(60)
    listed = ["linear", "rbf", kernels.Laplacian(), kernels.RBF() + 1]
    results = SVCCV(Cs=[1], gammas=[0.1, 2], kernels=listed, tol=1e-7).fit(X, y).cv_results_
    assert results["param_gamma"].tolist() == [None, 0.1, 2, 0.1, 2, None]
    grid = [{name: [value] for name, value in params.items()} for params in results["params"]]
    expected = GridSearchCV(SVC(tol=1e-7), grid).fit(X, y).cv_results_["mean_test_score"]
    assert_allclose(results["mean_test_score"], expected)


def test_folds_share_a_costly_gram_matrix():
    X, y = blobs(200)
    values = []

    def rbf(A, B):
        values.append(len(A) * len(B))
        return ref.rbf(A, B, 0.5)

    shared = SVCCV(Cs=CS, kernels=[rbf], tol=1e-7).fit(X, y)
    assert sum(values) < 6 * 200**2
    stored = SVCCV(Cs=CS, kernels=["precomputed"], tol=1e-7).fit(ref.rbf(X, X, 0.5), y)
    assert_allclose(shared.cv_results_["mean_test_score"], stored.cv_results_["mean_test_score"])


def test_progress_is_shown(capsys):
    SVCCV(Cs=2, gammas=2, verbose=1).fit(*blobs(40))
    assert "100%" in capsys.readouterr().err


def test_a_missing_hard_margin_scores_nan():
    search = SVCCV(Cs=[np.inf, 1], kernels=["linear"], max_time=np.float32(99))
    with pytest.warns(UserWarning, match="hard margin"):
        search.fit(*blobs(80, sep=1))
    assert np.isnan(search.cv_results_["mean_test_score"]).tolist() == [True, False]
    assert search.best_params_["C"] == 1


def mean_margin(model, X, y):
    """A score that shows the last bit of the model."""
    return np.mean(model.decision_function(X) * (2 * y - 1))


def split_scores(search):
    return [search.cv_results_[f"split{k}_test_score"] for k in range(search.n_splits_)]


@pytest.mark.parametrize("cache_size", [0.1, 1])
def test_scores_have_the_same_bits_for_any_n_jobs(cache_size):
    X, y = blobs(300, d=500)  # a costly Gram matrix of 0.7 MB
    search = SVCCV(Cs=[1], gammas=[1e-3, 2e-3], cv=2, scoring=mean_margin)
    expected = split_scores(search.set_params(n_jobs=1, cache_size=1).fit(X, y))
    for n_jobs in 2, 5:
        search.set_params(n_jobs=n_jobs, cache_size=cache_size)
        assert_array_equal(split_scores(search.fit(X, y)), expected)


def test_free_memory_does_not_change_the_scores(monkeypatch):
    X, y = blobs(300, d=500)
    search = SVCCV(Cs=[1], gammas=[1e-3], cv=2, scoring=mean_margin, n_jobs=1)
    expected = split_scores(search.fit(X, y))
    monkeypatch.setattr(memory, "_ALWAYS_AVAILABLE", 0)
    monkeypatch.setattr(memory, "available_bytes", lambda: 1_400_000)  # under two Gram matrices
    assert_array_equal(split_scores(search.fit(X, y)), expected)


def test_tasks_do_not_race_for_a_random_state():
    X, y = blobs(200, sep=1)
    search = SVCCV(Cs=3, gammas=3, cv=2, probability=True, scoring="neg_log_loss")
    first, second = (
        split_scores(search.set_params(n_jobs=n, random_state=np.random.RandomState(0)).fit(X, y))
        for n in (1, 4)
    )
    assert_array_equal(first, second)


@pytest.mark.parametrize("backend", [{}, {"backend": "threading", "n_jobs": 3}])
@pytest.mark.parametrize(
    "make_kernel",
    [
        lambda visit: lambda A, B: visit(ref.rbf(A, B, 0.5)),
        lambda visit: kernels.RBF() + kernels.Function(lambda A, B: visit(A @ B.T)),
        lambda visit: kernels.RBF().warped(visit),
        lambda visit: kernels.RBF(1.0).scaled_by(lambda A: visit(np.ones(len(A)))),
    ],
    ids=["callable", "sum", "warped", "scaled_by"],
)
def test_a_python_kernel_gets_one_call_at_a_time(make_kernel, backend):
    inside, crowds = set(), []

    def visit(result):
        inside.add(threading.get_ident())
        time.sleep(0.001)  # lets another thread in, if there is one
        crowds.append(len(inside))
        inside.discard(threading.get_ident())
        return result

    listed = [make_kernel(visit), make_kernel(visit)]
    with joblib.parallel_config(**backend):
        SVCCV(Cs=[1], kernels=listed, cv=3, n_jobs=None if backend else 3).fit(*blobs(30))
    assert max(crowds) == 1


@pytest.mark.parametrize("preprocessor", [None, FunctionTransformer()])
@pytest.mark.parametrize("first_id", [0, 2**60])
def test_a_python_kernel_gets_the_callers_integers_in_each_fold(preprocessor, first_id):
    y, seen = np.arange(20) % 2, set()

    def same_id(A, B):
        seen.update(map(repr, A.ravel().tolist()))
        return A == B.T

    search = SVCCV(Cs=[1], gammas=[1], kernels=[same_id, "rbf"], preprocessor=preprocessor, cv=2)
    assert search.fit(first_id + y[:, None], y).cv_results_["mean_test_score"][0] == 1
    assert seen == {repr(first_id), repr(first_id + 1)}


@pytest.mark.parametrize(
    "grid",
    [
        {"kernels": ["poly"], "gammas": [1e200, 0.1], "Cs": [1]},
        {"kernels": [kernels.Polynomial(3, 1e200).normalized(), "linear"], "Cs": [1]},
        {"kernels": [lambda A, B: np.exp(1e3 * A @ B.T), "linear"], "Cs": [1]},
        {"gammas": [0.1], "Cs": [1e308, 1]},
    ],
    ids=["gamma", "normalized", "callable", "C"],
)
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_an_overflowing_candidate_scores_nan(grid):
    X, y = blobs(60)
    weights = np.full(60, 4.0)
    with pytest.warns(UserWarning, match="5 of SVCCV's 10 fits overflowed.*first error"):
        search = SVCCV(**grid).fit(X, y, weights)
    assert np.isnan(search.cv_results_["mean_test_score"]).tolist() == [True, False]
    sound = {name: values[-1:] for name, values in grid.items()}
    assert search.best_score_ == SVCCV(**sound).fit(X, y, weights).best_score_


def test_a_search_in_which_all_overflow_says_why():
    with pytest.raises(ValueError, match=r"Every candidate.*kernel values overflow"):
        SVCCV(kernels=["poly"], gammas=[1e200, 1e250], Cs=2).fit(*blobs(40))


def test_other_errors_of_a_candidate_end_the_search():
    with pytest.raises(ValueError, match="must return real numbers"):
        SVCCV(kernels=["linear", lambda A, B: A], Cs=1).fit(*blobs(40))


@pytest.mark.external
@pytest.mark.parametrize("backend", ["multiprocessing", "loky"])
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_backends_of_processes_give_the_same_scores(backend):
    X, y = blobs(60)
    search = SVCCV(Cs=2, gammas=2, cv=2)
    expected = split_scores(search.fit(X, y))
    with joblib.parallel_config(backend, n_jobs=2):
        assert_array_equal(split_scores(search.fit(X, y)), expected)


@pytest.mark.parametrize("preprocessor", [None, StandardScaler()], ids=["plain", "preprocessed"])
def test_the_folds_for_probabilities_keep_groups_together(preprocessor):
    """Each group is near copies of a row with a random label, so only a leak gives confidence."""
    random, groups = np.random.default_rng(0), np.arange(400) // 5
    X = random.normal(size=(80, 10))[groups] + random.normal(0, 0.01, (400, 10))
    search = SVCCV(Cs=[10], gammas=[0.2], probability=True, scoring="neg_log_loss", random_state=0)
    search.set_params(preprocessor=preprocessor).fit(X, groups % 2, groups=groups)
    assert search.best_score_ > -0.8
    assert search.predict_proba(X).max() < 0.85
