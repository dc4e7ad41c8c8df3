"""summary gives no number that is not valid."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.optimize import linprog
from sklearn import linear_model
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.feature_selection import SelectFromModel, SelectKBest
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import make_pipeline

import pylinclf as pl
from pylinclf.preprocessing import make_table_encoder

from ..common import blobs
from .test_summary import (
    X,
    assert_agrees,
    draw,
    each_kind,
    logistic,
    summarised,
    t,
    theirs,
    unpenalised,
    y,
)

pytestmark = [
    pytest.mark.filterwarnings("error::RuntimeWarning"),
    pytest.mark.filterwarnings("ignore:.*(are not unique|did not converge)"),
]


def labels(table):
    """The first words of each reason, once the entries that have one are seen to be empty."""
    numbers = [table.std_error, table.statistic, table.p_value, table.lower, table.upper]
    assert np.all(np.isnan(numbers) == (table.reason != ""))
    return [reason.partition(":")[0] for reason in table.reason]


@pytest.mark.parametrize(
    "model", [pl.LogisticRegression(C=1e6), pl.Ridge(), pl.Lasso(0.01), pl.RidgeCV()], ids=repr
)
def test_penalised_coefficients_have_no_errors(model):
    table = summarised(model, X, y)
    assert labels(table) == ["beside a penalty"] + ["penalised"] * 3
    assert_allclose(table.coef[1:], model.coef_.ravel())


def test_nor_have_free_ones_beside_them():
    table = summarised(pl.LogisticRegression(l1_ratio=1, penalty_factor=[0, 1, 1]), X, y)
    assert labels(table) == ["beside a penalty"] * 2 + ["penalised"] * 2


def test_a_wide_penalised_model_needs_no_square_matrix():
    rows = sparse.hstack([sparse.csr_array(X), sparse.csr_array((200, 200_000))], format="csr")
    assert "199,804 more rows" in repr(summarised(pl.LogisticRegression(), rows, y))


def test_one_hot_columns_beside_an_intercept_are_not_identified():
    group = np.arange(300) % 3
    y = np.random.default_rng(0).random(300) < np.array([0.2, 0.5, 0.8])[group]
    table = summarised(logistic(), np.eye(3)[group], y)
    assert labels(table) == ["aliased"] * 4
    assert np.isnan(table.coef).all()
    table = summarised(logistic(), np.eye(3)[group][:, 1:], y)
    assert_allclose(table.coef[1:], [1.226, 2.595], atol=5e-4)
    assert_allclose(table.std_error[1:], [0.321, 0.345], atol=5e-4)


@each_kind
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("errors", ["model", "sandwich"])
@pytest.mark.parametrize(
    ("extra", "aliased"),
    [
        (lambda X: 3 * X[:, 1], [2]),
        (lambda X: X[:, 0] - X[:, 2], [1, 3]),
        (lambda X: X[:, 0] + 1e-8 * X[:, 2], [1, 3]),
        (lambda X: X[:, 1] + 5, [0, 2]),
        (lambda X: np.full(len(X), 0.1), [0]),
        (lambda X: np.zeros(len(X)), []),
    ],
    ids=["multiple", "difference", "lopsided sum", "shifted copy", "constant", "zero"],
)
def test_identified_coefficients_keep_their_errors(classes, form, errors, extra, aliased):
    X, y = draw(classes)
    rows = form(np.column_stack([X, extra(X)]))
    table = summarised(unpenalised(classes), rows, y, errors=errors)
    is_aliased = np.isin(np.arange(6), [*aliased, 5])
    assert labels(table) == np.where(is_aliased, "aliased", "").tolist() * max(classes - 1, 1)
    plain = summarised(unpenalised(classes), X, y, errors=errors)
    for name in "std_error", "lower":
        own, expected = getattr(table, name).reshape(-1, 6), getattr(plain, name).reshape(-1, 5)
        assert_allclose(own[:, ~is_aliased], expected[:, ~is_aliased[:5]], rtol=1e-4, atol=1e-4)


def test_a_column_that_only_dropped_rows_have_is_aliased():
    rows = np.column_stack([X, np.arange(200) >= 50])
    table = summarised(pl.LinearRegression(), rows, t, np.arange(200) < 50)
    assert labels(table)[4] == "aliased"
    assert_agrees(table, theirs(0, X[:50], t[:50]), slice(4))


def test_a_bound_does_not_identify_a_copy():
    model = pl.LinearRegression(positive=True).fit(X[:, [0, 0, 2]], t)
    model.coef_[:2] = model.coef_[:2].sum(), 0
    assert labels(pl.summary(model, X[:, [0, 0, 2]], t)) == ["", "aliased", "aliased", ""]


def test_a_softmax_between_two_bounds_has_no_errors():
    assert set(labels(summarised(logistic(bounds=(-0.05, 0.05)), *draw(3)))) == {"restrained"}


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("tol", [1e-3, 1e-9, 1e-14])
def test_complete_separation_is_refused(classes, tol):
    with pytest.raises(ValueError, match="classes are separated"):
        summarised(logistic(tol=tol), *blobs(60, classes, sep=12))


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("push", [0, 40, 1000])
def test_a_category_of_one_class_is_refused_by_name(classes, form, push):
    X, y = draw(classes)
    rows = form(np.column_stack([X, (y == classes - 1) & (np.arange(300) < 20)]))
    model = logistic().fit(rows, y)
    model.coef_[-1, -1] += push
    with pytest.raises(ValueError, match=r"separated by the columns \['x4'\].*min_frequency"):
        pl.summary(model, rows, y)


def test_min_frequency_cures_that():
    job = np.array(["cook", "pilot"], dtype=object)[np.arange(200) // 100]
    job[:4] = list("wxyz")
    raw = pd.DataFrame({"job": job})
    with pytest.raises(ValueError, match="'job_w', 'job_x', 'job_y', 'job_z'"):
        pl.summary(make_pipeline(make_table_encoder(drop="first"), logistic()).fit(raw, y), raw, y)
    model = make_pipeline(make_table_encoder(drop="first", min_frequency=2), logistic())
    assert not any(labels(pl.summary(model.fit(raw, y), raw, y)))


@pytest.mark.parametrize("classes", [2, 3])
def test_separation_is_what_a_linear_program_says(classes):
    verdicts = []
    for seed in range(40):
        X, y = draw(classes, seed, rows=9 * classes)
        X = X.round() if seed % 2 else X
        own, rows = np.eye(classes)[y], np.column_stack([np.ones(len(X)), X])
        gains = np.array(
            [np.kron(o - e, x) for o, x in zip(own, rows, strict=True) for e in np.eye(classes)]
        )
        best = linprog(-gains.sum(axis=0), -gains, np.zeros(len(gains)), bounds=(-1, 1))
        if own.any(axis=0).all():
            verdicts.append(best.fun < -1e-6)
            if verdicts[-1]:
                with pytest.raises(ValueError, match="classes are separated"):
                    summarised(logistic(), X, y)
            else:
                assert not any(labels(summarised(logistic(), X, y)))
    assert 5 < sum(verdicts) < len(verdicts) - 5


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("errors", ["model", "sandwich"])
def test_least_squares_needs_residuals(form, errors):
    def reasons(X, y):
        return set(labels(summarised(pl.LinearRegression(), form(X), y, errors=errors)))

    assert reasons(X[:4], t[:4]) == {"no degrees of freedom"}
    assert reasons(X[:2], t[:2]) == {"aliased"}
    for exact in X @ [1, -2, 0.5], np.full(200, 0.1), np.zeros(200):
        assert reasons(X, exact) == {"perfect fit"}
    assert reasons(X + 1e6, X @ [1, -2, 0.5]) == {"perfect fit"}
    assert reasons(X, X @ [1, -2, 0.5] + 1e-8 * np.sin(np.arange(200))) == {""}


@pytest.mark.parametrize("count", [1, 2, 9])
def test_too_few_clusters_give_no_errors(count):
    table = summarised(logistic(), X, y, groups=np.arange(200) % count)
    assert labels(table) == ["too few clusters"] * 4


def test_a_sandwich_cannot_judge_one_row_or_cluster():
    groups = np.arange(200) // 10
    table = summarised(logistic(), np.column_stack([X, groups == 0]), y, groups=groups)
    assert labels(table) == [""] * 4 + ["no spread"]
    rows = np.column_stack([X, np.arange(200) == 0])
    table = summarised(pl.LinearRegression(), rows, t, errors="sandwich")
    assert labels(table) == [""] * 4 + ["no spread"]


@each_kind
@pytest.mark.parametrize(
    "change", ["rows", "one row", "y", "weights", "columns", "coef", "intercept"]
)
def test_only_the_optimum_for_these_rows_is_summarised(classes, change):
    X, y = draw(classes)
    model = unpenalised(classes).fit(X, y)
    arguments = {
        "rows": draw(classes, seed=1),
        "one row": (X[1:], y[1:]),
        "y": (X, y[::-1]),
        "weights": (X, y, 1 + np.arange(300) % 2),
        "columns": (X[:, ::-1], y),
    }.get(change, (X, y))
    if change in ("coef", "intercept"):
        setattr(model, f"{change}_", np.round(getattr(model, f"{change}_"), 1))
    with pytest.raises(ValueError, match="not the optimum for these rows"):
        pl.summary(model, *arguments)


def test_a_fit_that_stopped_early_is_refused():
    with pytest.raises(ValueError, match=r"did not converge.*'max_iter'"):
        summarised(logistic(max_iter=1), X, y)
    with pytest.raises(ValueError, match=r"a tol under 0\.5"):
        summarised(logistic(tol=0.5), X, y)


def test_a_column_of_rounding_is_not_taken_for_a_perfect_fit():
    rows = np.column_stack([X, 1 + np.finfo(float).eps * (np.arange(200) % 3)])
    model = pl.LinearRegression().fit(X, t)
    model.coef_, model.n_features_in_ = np.append(model.coef_, 1e15), 4
    model.intercept_ -= 1e15
    with pytest.raises(ValueError, match=r"\['intercept', 'x3'\] are aliased"):
        pl.summary(model, rows, t)


def test_parameters_that_were_set_after_the_fit_do_not_deceive():
    with pytest.raises(ValueError, match="not the optimum"):
        pl.summary(pl.LogisticRegression().fit(X, y).set_params(C=np.inf), X, y)
    with pytest.raises(ValueError, match="outside the model's bounds"):
        pl.summary(logistic().fit(X, y).set_params(bounds=(0, None)), X, y)
    with pytest.raises(ValueError, match="not what a fit"):
        pl.summary(logistic().fit(X, y).set_params(fit_intercept=False), X, y)
    model = pl.LinearRegression().fit(X * [0, 1, 1], t).set_params(bounds={0: (0, None)})
    with pytest.raises(ValueError, match="not the optimum"):  # it should have left its bound
        pl.summary(model, X, t)


@pytest.mark.parametrize(
    "step",
    [
        SelectKBest(k=2),
        SelectFromModel(pl.Ridge(), threshold=-np.inf, max_features=2),
        make_column_transformer((SelectKBest(k=2), [0, 1, 2])),
    ],
    ids=lambda step: type(step).__name__,
)
def test_columns_that_were_chosen_with_y_have_no_errors(step):
    model = make_pipeline(step, logistic()).fit(X, y)
    assert labels(pl.summary(model, X, y)) == ["chosen with y"] * 3
    model = make_pipeline(FrozenEstimator(step.fit(*blobs(200, seed=1))), logistic()).fit(X, y)
    assert labels(pl.summary(model, X, y)) == [""] * 3


@pytest.mark.parametrize(
    ("model", "arguments", "cause"),
    [
        (logistic(class_weight={1: 2}), (X, y), "class_weight"),
        (logistic(class_weight="balanced"), (X[1:], y[1:]), "class_weight"),
        (logistic(), (X, y, np.full(200, 0.5)), 'errors="sandwich"'),
        (logistic(), (X, y, y), "Only one class"),
        (logistic(), (X, np.column_stack([y, t > 0])), "one label for each row"),
    ],
)
def test_a_loss_that_is_no_likelihood_is_refused(model, arguments, cause):
    with pytest.raises(ValueError, match=cause):
        summarised(model, *arguments)


@pytest.mark.parametrize(
    "model",
    [pl.SVC(), pl.LinearSVC(), pl.RidgeClassifier(0), linear_model.LinearRegression()],
    ids=repr,
)
def test_other_models_are_refused(model):
    with pytest.raises(TypeError, match=f"takes pylinclf's.*{type(model).__name__}"):
        summarised(model, X, y)


@pytest.mark.parametrize("model", [logistic(), pl.RidgeCV(), make_pipeline(logistic())], ids=repr)
def test_an_unfitted_model_is_refused(model):
    with pytest.raises(NotFittedError):
        pl.summary(model, X, y)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"confidence": 95}, "confidence must be"),
        ({"errors": "HC3"}, "errors must be"),
        ({"groups": [1, 2]}, "one value for each"),
        ({"groups": [None, 1] * 100}, "missing values"),
        ({"y": y + 1}, r"classes \[1, 2\]"),
        ({"y": y[1:]}, "inconsistent numbers"),
        ({"X": X[:, :2]}, "2 features"),
        ({"X": X * np.nan}, "NaN"),
    ],
)
def test_bad_arguments_are_named(changes, cause):
    with pytest.raises(ValueError, match=cause):
        pl.summary(logistic().fit(X, y), **{"X": X, "y": y} | changes)
