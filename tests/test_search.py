import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.feature_selection import SelectKBest
from sklearn.model_selection import GridSearchCV, GroupKFold, ShuffleSplit
from sklearn.pipeline import make_pipeline

from pylinclf import SVC, SVCCV, kernels
from pylinclf import _reference as ref
from pylinclf.preprocessing import make_table_encoder

from .common import blobs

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
@pytest.mark.filterwarnings("ignore:The groups parameter")
def test_results_equal_grid_searchs(d, search, model):
    X, y = blobs(150, 3, d)
    groups, model = np.arange(150) % 7, {"tol": 1e-7, **model}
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
