"""summary's numbers, against statsmodels and published values."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, PolynomialFeatures, StandardScaler

import pylinclf as pl
from pylinclf.preprocessing import make_table_encoder

from ..common import blobs
from ..peers import import_peer

X, y = blobs(200, sep=1)
t = X @ [1, -2, 0.5] + np.sin(np.arange(200))
each_kind = pytest.mark.parametrize("classes", [0, 2, 4], ids=["squares", "logistic", "softmax"])


def logistic(**options):
    return pl.LogisticRegression(C=np.inf, **options)


def unpenalised(classes, **options):
    return logistic(**options) if classes else pl.LinearRegression(**options)


def summarised(model, X, y, weights=None, **options):
    return pl.summary(model.fit(X, y, sample_weight=weights), X, y, weights, **options)


def draw(classes, seed=0, rows=300):
    """Correlated columns, and noise that differs from row to row."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, 4)) @ (np.eye(4) + 0.4 * random.normal(size=(4, 4))) + 1
    X[random.random(X.shape) < 0.3] = 0
    scores = X @ random.normal(0, 0.4, (4, max(classes, 1)))
    if not classes:
        return X, scores[:, 0] + random.normal(size=rows) * (1 + np.abs(X[:, 0]))
    return X, (scores + random.gumbel(size=scores.shape)).argmax(axis=1)


def theirs(classes, X, y, has_intercept=True, **options):
    sm = import_peer("statsmodels.api")
    X = np.column_stack([np.ones(len(X)), X]) if has_intercept else X
    if not classes:
        return sm.OLS(y, X).fit(use_t=True, **options)
    return (sm.Logit if classes == 2 else sm.MNLogit)(y, X).fit(disp=0, tol=1e-12, **options)


def assert_agrees(table, result, rows=slice(None)):
    """To a thousandth of a standard error, which is as near as the default tol takes a fit."""
    coef, errors, p_values = (np.ravel(a, "F") for a in (result.params, result.bse, result.pvalues))
    lower, upper = np.reshape(result.conf_int(1 - table.confidence), (-1, 2)).T
    assert_allclose(table.std_error[rows], errors, rtol=1e-4)
    for own, expected in (table.coef, coef), (table.lower, lower), (table.upper, upper):
        assert_allclose(own[rows] / errors, expected / errors, atol=1e-3)
    assert_allclose(table.statistic[rows], coef / errors, atol=1e-3)
    assert_allclose(table.p_value[rows], p_values, rtol=1e-2)
    assert not any(table.reason[rows])


def assert_same(table, other, rows=slice(None), rtol=1e-4):
    assert np.isfinite(other.std_error[rows]).all()
    assert_allclose(table.std_error[rows], other.std_error[rows], rtol=rtol)
    assert_allclose(table.p_value[rows], other.p_value[rows], rtol=100 * rtol)


def test_spectors_data_give_the_published_values():
    data = import_peer("statsmodels.api").datasets.spector.load_pandas()
    table = summarised(logistic(), data.exog, data.endog)
    assert table.name.tolist() == ["intercept", "GPA", "TUCE", "PSI"]
    assert_allclose(table.coef, [-13.021347, 2.826113, 0.095158, 2.378688], rtol=2e-5)
    assert_allclose(table.std_error, [4.931324, 1.262941, 0.141554, 1.064564], rtol=2e-5)


@each_kind
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, sparse.csc_matrix, np.float32])
@pytest.mark.parametrize("errors", ["model", "sandwich", "clusters"])
@pytest.mark.parametrize("seed", range(2))
def test_it_agrees_with_statsmodels(classes, form, errors, seed):
    X, y = draw(classes, seed)
    X, groups = X.astype(np.float32).astype(float), np.random.default_rng(0).integers(25, size=300)
    ours, options = {
        "model": ({}, {}),
        "sandwich": ({"errors": "sandwich"}, {"cov_type": "HC0" if classes else "HC1"}),
        "clusters": ({"groups": groups}, {"cov_type": "cluster", "cov_kwds": {"groups": groups}}),
    }[errors]
    model = unpenalised(classes, fit_intercept=seed == 0)
    table = summarised(model, form(X), y, confidence=0.9, **ours)
    assert_agrees(table, theirs(classes, X, y, seed == 0, **options))


@each_kind
@pytest.mark.parametrize("errors", ["model", "sandwich", "clusters"])
def test_whole_weights_count_rows(classes, errors):
    X, y = draw(classes)
    groups = np.arange(300) % 30
    weights = np.random.default_rng(0).integers(4, size=300) * (groups > 0)

    def options(rows):
        return {"groups": groups[rows]} if errors == "clusters" else {"errors": errors}

    rows = np.arange(300).repeat(weights)
    repeated = summarised(unpenalised(classes), X[rows], y[rows], **options(rows))
    table = summarised(unpenalised(classes), X, y, weights, **options(slice(None)))
    assert_same(table, repeated)
    assert table.title == repeated.title


def test_rows_without_weight_add_no_freedom_and_heavy_ones_do():
    table = summarised(pl.LinearRegression(), X, t, np.arange(200) < 50)
    assert table.std_error[0] == pytest.approx(0.127, abs=5e-4)
    errors = [summarised(logistic(), X, y, np.full(200, k)).std_error[0] for k in (1, 4)]
    assert_allclose(errors, [0.2116, 0.1058], atol=5e-5)


@pytest.mark.parametrize("unit", [1e-6, 1, 1e6])
def test_other_weights_are_relative(unit):
    sm, weights = import_peer("statsmodels.api"), np.random.default_rng(0).uniform(0.2, 3, 200)
    wls = sm.WLS(t, sm.add_constant(X), weights)
    assert_agrees(summarised(pl.LinearRegression(), X, t, unit * weights), wls.fit())
    table = summarised(pl.LinearRegression(), X, t, unit * weights, errors="sandwich")
    assert_agrees(table, wls.fit(cov_type="HC1", use_t=True))
    glm = sm.GLM(y, sm.add_constant(X), sm.families.Binomial(), var_weights=weights)
    table = summarised(logistic(), X, y, unit * weights, errors="sandwich")
    assert_agrees(table, glm.fit(cov_type="HC0"))


@pytest.mark.parametrize("classes", [3, 4])
@pytest.mark.parametrize("has_intercept", [True, False])
def test_a_class_without_weight_is_left_out(classes, has_intercept):
    X, y = draw(classes)
    table = summarised(logistic(fit_intercept=has_intercept), X, y, y > 0)
    assert_agrees(table, theirs(classes - 1, X[y > 0], y[y > 0] - 1, has_intercept))
    assert "against 1" in table.title


@each_kind
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("errors", ["model", "sandwich"])
def test_units_and_origins_cost_no_digits(classes, form, errors):
    X, y = draw(classes)
    scales, shifts = np.array([1e-12, 1, 1e12, 1]), np.array([0, 1e8, 0, -1e6])
    table = summarised(unpenalised(classes), form(X * scales + shifts), y, errors=errors)
    plain = summarised(unpenalised(classes), X, y, errors=errors)
    slopes = [each.std_error.reshape(-1, 5)[:, 1:] for each in (table, plain)]
    assert_allclose(slopes[0] * scales, slopes[1], rtol=1e-4)
    assert not any(table.reason)


@each_kind
def test_nearly_parallel_columns_keep_their_digits(classes):
    X, y = draw(classes)
    close = np.column_stack([X[:, :3], X[:, 2] + 1e-5 * X[:, 3]])
    table, plain = (summarised(unpenalised(classes), rows, y) for rows in (close, X))
    errors = [each.std_error.reshape(-1, 5)[:, [0, 1, 2, 4]] for each in (table, plain)]
    assert_allclose(errors[0] * [1, 1, 1, 1e-5], errors[1], rtol=1e-4)


def test_a_row_of_sentinels_that_is_predicted_rightly_changes_nothing():
    rows = np.vstack([X, [-1e9, 1e9, 0]])
    assert_same(summarised(logistic(), rows, np.append(y, 1)), summarised(logistic(), X, y))


def test_an_offset_is_not_estimated():
    sm, offset = import_peer("statsmodels.api"), np.linspace(-2, 2, 200) + 2 * y
    rows = pd.DataFrame(X, columns=list("abc")).assign(offset=offset)
    table = summarised(logistic(bounds={"offset": (1, 1)}), rows, y)
    assert_allclose(table.coef, [-0.7146, -1.1186, 0.3385, 0.0716, 1], atol=1e-4)
    assert_agrees(table, sm.Logit(y, sm.add_constant(X), offset=offset).fit(disp=0), slice(4))
    assert table.reason[4].startswith("fixed")
    assert np.isnan(table.std_error[4])
    table = summarised(pl.LinearRegression(bounds={"offset": (1, 1)}), rows, t)
    assert_agrees(table, theirs(0, X, t - offset), slice(4))


@pytest.mark.parametrize("classes", [0, 2])
def test_a_coefficient_at_a_bound_has_no_error(classes):
    target = y if classes else y + 0.0
    table = summarised(unpenalised(classes, bounds=(0, None)), X, target)
    if classes:
        assert_allclose(table.coef[1:], [0, 0.524, 0.120], atol=5e-4)
    assert table.reason[1].startswith("at a bound")
    assert np.isnan([table.std_error[1], table.p_value[1], table.lower[1], table.upper[1]]).all()
    assert_agrees(table, theirs(classes, X[:, 1:], target), [0, 2, 3])


def test_one_bound_does_not_restrain_a_softmax():
    X, y = draw(3)
    assert_agrees(summarised(logistic(bounds=(0, None)), X, y), theirs(3, X, y))


@pytest.mark.parametrize(
    "model", [pl.Ridge(0), pl.Lasso(0), pl.ElasticNet(0), pl.Ridge(penalty_factor=0)], ids=repr
)
def test_other_ways_to_say_least_squares(model):
    assert_agrees(summarised(model, X, t), theirs(0, X, t))


def test_several_targets_follow_one_another():
    targets = pd.DataFrame({"first": t, "second": y})
    table = summarised(pl.LinearRegression(), X, targets)
    assert table.output.tolist() == ["first"] * 4 + ["second"] * 4
    assert_agrees(table, theirs(0, X, t), slice(4))
    assert_agrees(table, theirs(0, X, y), slice(4, 8))
    table = summarised(pl.Ridge([0, 1]), X, targets)
    assert_agrees(table, theirs(0, X, t), slice(4))
    assert np.isnan(table.std_error[4:]).all()


def test_a_softmax_names_its_classes():
    X, y = draw(3)
    table = summarised(logistic(), X, np.array(["c", "a", "b"])[y])
    assert table.output.tolist() == ["b"] * 5 + ["c"] * 5
    assert_agrees(table, theirs(3, X, (y + 2) % 3))


@pytest.mark.parametrize("is_sparse", [False, True])
@pytest.mark.parametrize("wrap", ["pipeline", "nested", "grid", "preprocessor"])
def test_pipelines_and_searches_give_names(wrap, is_sparse):
    raw = pd.DataFrame({"age": X[:, 0], "job": np.array(list("abc"))[np.arange(200) % 3]})
    encoder = make_table_encoder(drop="first", sparse_output=is_sparse)
    model = {
        "pipeline": make_pipeline(encoder, "passthrough", logistic()),
        "nested": make_pipeline(make_pipeline(encoder), make_pipeline(logistic())),
        "grid": GridSearchCV(make_pipeline(encoder, logistic()), {}, cv=2),
        "preprocessor": pl.LogisticRegressionCV(Cs=[np.inf], cv=2, preprocessor=encoder),
    }[wrap]
    table = pl.summary(model.fit(raw, y), raw[["job", "age"]], y)
    assert table.name.tolist() == ["intercept", "age", "job_b", "job_c"]
    assert_agrees(table, theirs(2, make_table_encoder(drop="first").fit_transform(raw), y))


def test_names_pass_through_steps_that_return_arrays():
    raw, steps = (
        pd.DataFrame({"a": X[:, 0]}),
        [StandardScaler(), PolynomialFeatures((2, 3), include_bias=False)],
    )
    model = make_pipeline(*steps, pl.LinearRegression()).fit(raw, t)
    assert pl.summary(model, raw, t).name.tolist() == ["intercept", "a^2", "a^3"]
    model = make_pipeline(FunctionTransformer(np.asarray), pl.LinearRegression()).fit(raw, t)
    assert pl.summary(model, raw, t).name.tolist() == ["intercept", "x0"]


def test_it_changes_neither_the_model_nor_the_rows():
    rows = sparse.csc_array(X + 100)
    model = logistic().fit(rows, y).sparsify()
    before = pickle.dumps(model)
    pl.summary(model, rows, y)
    assert pickle.dumps(model) == before
    assert_array_equal(rows.toarray(), X + 100)
