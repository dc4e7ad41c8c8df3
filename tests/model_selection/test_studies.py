"""Each function against a plain loop over the folds."""

import warnings
from unittest import mock

import numpy as np
import pandas as pd
import pytest
import sklearn.model_selection as plain
import sklearn.svm
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import is_classifier
from sklearn.decomposition import PCA
from sklearn.exceptions import ConvergenceWarning, FitFailedWarning
from sklearn.metrics import fbeta_score, hinge_loss, make_scorer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import pylinclf as pl
from pylinclf import model_selection as ours

MODELS = [
    pl.SVC(tol=1e-9),
    pl.SVC(kernel="linear", tol=1e-9, class_weight="balanced"),
    pl.SVC(kernel="poly", gamma="auto", coef0=1, tol=1e-9, break_ties=True),
    pl.SVC(kernel="tanimoto", tol=1e-9),
    pl.NuSVC(nu=0.2, tol=1e-9),
    pl.LogisticRegression(tol=1e-14, class_weight="balanced"),
    pl.LogisticRegression(l1_ratio=0.5, tol=1e-12),
    pl.LinearSVC(tol=1e-13),
    pl.RidgeClassifier(3),
    pl.SVR(tol=1e-9),
    pl.NuSVR(kernel="linear", tol=1e-9),
    pl.LinearSVR(loss="squared_epsilon_insensitive", tol=1e-14),
    pl.KernelRidge(),
]
OF_CLASSES = [
    None,
    "balanced_accuracy",
    "roc_auc",
    "f1",
    "f1_macro",
    "neg_log_loss",
    "jaccard_macro",
]
OF_VALUES = [
    None,
    "neg_mean_squared_error",
    "neg_root_mean_squared_error",
    "neg_mean_absolute_error",
    "explained_variance",
]


def random_study(seed):
    random = np.random.default_rng(seed)
    model, rows = MODELS[seed % len(MODELS)], 60
    X = random.normal(size=(rows, random.choice([5, 150]))) * random.uniform(0.5, 2) + 0.5
    signal = X[:, :3] + 0.5 * random.normal(size=(rows, 3))
    y, scorings = signal[:, 0], OF_VALUES
    if is_classifier(model):
        y, scorings = signal[:, : random.integers(2, 4)].argmax(axis=1), OF_CLASSES
        y[7] = 3 if random.random() < 0.2 else y[7]  # a class that some folds lack
        y = np.array(list("dcba"))[y] if random.random() < 0.3 else y
    is_sparse, prefix = random.random() < 0.3, ""
    if is_sparse:
        X = sparse.csr_array(X * (random.random(X.shape) < 0.8))
    if random.random() < 0.4:
        model = make_pipeline(StandardScaler(with_mean=not is_sparse), model)
        prefix = f"{model.steps[-1][0]}__"
    groups = np.arange(rows) % 4 if random.random() < 0.4 else None
    cv = plain.LeaveOneGroupOut() if groups is not None else [3, plain.KFold(4)][random.integers(2)]
    weights = {f"{prefix}sample_weight": random.integers(4, size=rows)}
    params = weights if random.random() < 0.4 else None
    scoring = scorings[random.integers(len(scorings))]
    return model, X, y, {"groups": groups, "cv": cv}, params, scoring


def assert_alike(ours, theirs):
    """The same result, or an error from both."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            expected = theirs()
        except (ValueError, AttributeError):
            with pytest.raises((ValueError, AttributeError)):
                ours()
            return
        found = ours()
    if expected.dtype.kind == "f":
        assert_allclose(found, expected, rtol=1e-5, atol=1e-5)
    else:
        assert_array_equal(found, expected)


@pytest.mark.parametrize("seed", range(65))
def test_each_function_equals_a_plain_loop(seed):
    model, X, y, folds, params, scoring = random_study(seed)
    methods = (
        ["predict", "decision_function", "predict_proba"] if is_classifier(model) else ["predict"]
    )
    jobs = [
        lambda m: m.cross_val_score(model, X, y, scoring=scoring, params=params, **folds),
        lambda m: m.cross_val_predict(
            model, X, y, method=methods[seed % len(methods)], params=params, **folds
        ),
        lambda m: np.hstack(
            m.permutation_test_score(
                model,
                X,
                y,
                scoring=scoring,
                params=params,
                n_permutations=3,
                random_state=seed,
                **folds,
            )[:2]
        ),
    ]
    for job in jobs:
        assert_alike(lambda job=job: job(ours), lambda job=job: job(plain))
    sets, options = [[0, 1, 4], [2, 0], [4, 3, 2, 1]], folds | {"scoring": scoring}
    assert_alike(
        lambda: ours.column_set_scores(model, X, y, sets, **options),
        lambda: np.array(
            [
                plain.cross_val_score(model, X[:, each], y, error_score="raise", **options)
                for each in sets
            ]
        ),
    )


@pytest.fixture
def data():
    random = np.random.default_rng(0)
    X = random.normal(size=(80, 6))
    return X, (X[:, 0] + random.normal(size=80) > 0).astype(int)


@pytest.mark.parametrize(
    "model",
    [
        pl.SVC(),
        pl.SVC(kernel="linear"),
        pl.SVC(kernel="minmax"),
        pl.LogisticRegression(),
        make_pipeline(StandardScaler(), pl.LinearSVC()),
    ],
)
@pytest.mark.parametrize("scoring", [None, "roc_auc", make_scorer(fbeta_score, beta=2)])
def test_usual_studies_make_no_fit_in_python(data, model, scoring):
    X, y = abs(data[0]), data[1]
    kind = type(model[-1] if hasattr(model, "steps") else model)
    with mock.patch.object(kind, "fit", side_effect=RuntimeError):
        alone, shared = (
            ours.permutation_test_score(model, X, y, scoring=scoring, n_permutations=9, n_jobs=n)[1]
            for n in (1, 3)
        )
    assert_array_equal(alone, shared)


def test_scores_are_those_of_libsvm(data):
    theirs = plain.permutation_test_score(sklearn.svm.SVC(tol=1e-9), *data, n_permutations=9)
    found = ours.permutation_test_score(pl.SVC(tol=1e-9), *data, n_permutations=9)
    assert_array_equal(np.hstack(found), np.hstack(theirs))


@pytest.mark.parametrize(
    ("model", "scoring"),
    [
        (pl.LogisticRegression(tol=1e-12), "roc_auc"),
        # Not roc_auc: all rows on an SVM's margin tie, but for the solver's tolerance.
        (pl.SVC(tol=1e-9), make_scorer(hinge_loss, response_method="decision_function")),
    ],
)
def test_ties_and_repeated_training_rows(data, model, scoring):
    X, y = data[0][:, :2].round(), data[1]
    cv = [(np.random.default_rng(k).integers(50, size=50), np.arange(50, 80)) for k in range(3)]
    model, options = make_pipeline(StandardScaler(), model), {"cv": cv, "scoring": scoring}
    assert_allclose(
        ours.cross_val_score(model, X, y, **options), plain.cross_val_score(model, X, y, **options)
    )


def test_a_precomputed_kernel_is_cut_both_ways(data):
    K, model = pl.kernels.RBF(0.2)(data[0]), pl.SVC(kernel="precomputed", tol=1e-9)
    assert_array_equal(
        ours.cross_val_score(model, K, data[1]), plain.cross_val_score(model, K, data[1])
    )


@pytest.mark.parametrize(
    "model", [pl.SVC(gamma=5), sklearn.svm.SVC(gamma=5), make_pipeline(PCA(3), pl.SVC(gamma=5))]
)
@pytest.mark.filterwarnings("ignore:The groups parameter is ignored")
def test_groups_are_never_ignored(model):
    """Each subject's rows are near copies with one label, so only a leak can predict them."""
    random, groups = np.random.default_rng(0), np.tile(np.arange(40), 5)
    X = random.normal(size=(40, 6))[groups] + 0.01 * random.normal(size=(200, 6))
    y = groups % 2
    assert plain.cross_val_score(model, X, y).mean() == 1
    assert ours.cross_val_score(model, X, y, groups=groups).mean() < 0.75
    assert np.mean(ours.cross_val_predict(model, X, y, groups=groups) == y) < 0.75
    assert ours.column_set_scores(model, X, y, [slice(6)], groups=groups).mean() < 0.75
    assert ours.permutation_test_score(model, X, y, groups=groups, n_permutations=1)[0] < 0.75
    with pytest.raises(ValueError, match="ignores the groups"):
        ours.cross_val_score(model, X, y, groups=groups, cv=plain.KFold())


def test_column_sets_in_every_form(data):
    X, y = data
    expected = ours.column_set_scores(pl.SVC(), X, y, [[0, 1]])[0]
    frame, mask = pd.DataFrame(X, columns=list("abcdef")), np.arange(6) < 2
    sets = [["a", "b"], slice(2), mask, {0, 1}, range(2), np.array([-6, 1])]
    assert_array_equal(ours.column_set_scores(pl.SVC(), frame, y, iter(sets)), [expected] * 6)
    assert_array_equal(
        ours.column_set_scores(pl.SVC(), X.tolist(), y, sparse.csr_array([mask]))[0], expected
    )
    for bad, cause in (
        ([], "selects no column"),
        ([6], "column 6"),
        ([0.5], "positions"),
        (["a"], "DataFrame"),
    ):
        with pytest.raises(ValueError, match=f"Column set 1 .*{cause}"):
            ours.column_set_scores(pl.SVC(), X, y, [[0], bad])


def test_batches_change_no_score(data):
    sets = [[k % 6, (k + 2) % 6] for k in range(7)]
    whole = ours.column_set_scores(pl.LinearSVC(), *data, sets)
    with mock.patch("pylinclf._runtime.memory._BATCH_BYTES", 7000):
        assert_array_equal(ours.column_set_scores(pl.LinearSVC(), *data, sets), whole)


def test_failures_are_reported_as_by_plain_fits(data):
    X, y = data
    with pytest.warns(ConvergenceWarning):
        ours.cross_val_score(pl.SVC(max_iter=2), X, y)
    lone = np.arange(80) == 0
    with pytest.warns(FitFailedWarning):
        scores = ours.cross_val_score(pl.SVC(), X, lone, cv=plain.KFold(), error_score=-1)
    assert scores[0] == -1
    with pytest.raises(ValueError, match="NaN"):
        ours.column_set_scores(pl.SVC(), np.where(X > 2, np.nan, X), y, [slice(6)])


def test_progress_is_shown(data, capsys):
    ours.column_set_scores(pl.SVC(), *data, [[0], [1]], verbose=1)
    assert "100%" in capsys.readouterr().err


@pytest.mark.parametrize(
    "search",
    [
        pl.LogisticRegressionCV(Cs=[100, 1e-4, 0.03, 1]),
        pl.LinearSVCCV(),
        pl.SVCCV(),
        pl.RidgeClassifierCV([1, 100, 1e3, 1e6]),
    ],
)
def test_the_one_standard_error_rule(data, search):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        best = search.set_params(cv=5, refit=True).fit(*data).best_index_
        results = search.set_params(refit="1se").fit(*data).cv_results_
    folds = np.array([results[f"split{k}_test_score"] for k in range(5)])
    is_near = folds.mean(axis=0) >= folds[:, best].mean() - folds[:, best].std(ddof=1) / 5**0.5
    Cs = np.array([each.get("C") or 1 / each["alpha"] for each in results["params"]])
    assert is_near[search.best_index_]
    assert Cs[search.best_index_] == Cs[is_near].min()
    assert search.best_params_.items() <= search.best_estimator_.get_params().items()


@pytest.mark.parametrize("model", [pl.LogisticRegression(tol=1e-12), pl.SVC(tol=1e-9)])
def test_a_permutation_may_give_weight_to_a_class_that_had_none(data, model):
    X, y = data[0], np.arange(80) % 3
    options = {"params": {"sample_weight": 1.0 * (y != 1)}, "n_permutations": 2}
    assert_allclose(
        np.hstack(ours.permutation_test_score(model, X, y, **options)),
        np.hstack(plain.permutation_test_score(model, X, y, **options)),
    )


def test_any_error_of_a_scorer_gives_the_error_score(data):
    scoring = make_scorer(lambda truth, predicted: 1 / 0)
    with pytest.warns(UserWarning, match="Scoring failed"):
        scores = ours.cross_val_score(pl.SVC(), *data, scoring=scoring, error_score=-1)
    assert_array_equal(scores, -1)
    with pytest.raises(ValueError, match="error_score"):
        ours.cross_val_score(pl.SVC(), *data, error_score="ignore")


@pytest.mark.parametrize("function", ["cross_val_score", "cross_val_predict"])
@pytest.mark.filterwarnings("ignore")
def test_an_unusual_fold_does_not_change_the_random_folds(data, function):
    y = np.where(np.arange(80) == 0, 2, data[1] * (function == "cross_val_predict"))
    model = pl.SVC(C=100, class_weight="balanced")
    found, expected = (
        getattr(each, function)(
            model, data[0], y, cv=plain.KFold(shuffle=True, random_state=np.random.RandomState(0))
        )
        for each in (ours, plain)
    )
    assert_array_equal(found, expected)


@pytest.mark.parametrize("max_time", [None, 1e9], ids=["core", "loop"])
def test_predictions_take_masks_as_folds_and_weigh_classes_by_label(data, max_time):
    X, y = data[0], 1 + np.arange(80) % 3
    model = pl.LogisticRegression(class_weight={1: 5}, tol=1e-13, max_time=max_time)
    masks, expected = [np.arange(80) % 2 == k for k in range(2)], np.empty((80, 3))
    for test in masks:
        expected[test] = model.fit(X[~test], y[~test]).predict_proba(X[test])
    for cv in [map(np.flatnonzero, (~m, m)) for m in masks], [(~m, m) for m in masks]:
        found = ours.cross_val_predict(model, X, y, cv=map(tuple, cv), method="predict_proba")
        assert_allclose(found, expected, atol=1e-6)


def test_a_splitter_need_not_know_its_number_of_folds(data):
    cv = mock.Mock(split=plain.KFold().split, **{"get_n_splits.side_effect": NotImplementedError})
    assert len(ours.cross_val_predict(pl.SVC(), *data, cv=cv)) == 80


def test_column_sets_are_not_misread(data):
    assert_array_equal(
        ours.column_set_scores(pl.SVC(), *data, {4: [0, 1], 5: [2]}),
        ours.column_set_scores(pl.SVC(), *data, [[0, 1], [2]]),
    )
    with pytest.raises(ValueError, match=r"Column set 0 .* booleans"):
        ours.column_set_scores(pl.SVC(), *data, np.eye(6, dtype=int))
    with pytest.raises(ValueError, match="to_numpy"):
        ours.column_set_scores(pl.SVC(), *data, pd.DataFrame(np.tri(6, dtype=bool)))
