"""However Arrow encodes a column, its values are read, and its nulls are refused."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn import clone

import pylinclf as pl
from pylinclf import metrics

from ..common import ESTIMATORS, blobs, each, outputs

pa = pytest.importorskip("pyarrow")

X, y = blobs(40)
MISSING = "missing|NaN"


def dictionary(values, kind):
    distinct = sorted(set(values) - {None})
    codes = [None if value is None else distinct.index(value) for value in values]
    return pa.DictionaryArray.from_arrays(pa.array(codes, pa.uint32()), pa.array(distinct, kind))


def runs(values, kind):
    return pa.RunEndEncodedArray.from_arrays(np.arange(len(values)) + 1, pa.array(values, kind))


def chunked(array):
    return pa.chunked_array([array[:7], array[7:]])


def series(array):
    return pd.Series(pd.arrays.ArrowExtensionArray(chunked(array)))


def with_null(values):
    return [None, *np.asarray(values).tolist()[1:]]


@pytest.fixture(params=[pa.array, dictionary, runs], ids=["plain", "dictionary", "runs"])
def encode(request):
    return request.param


@pytest.fixture(params=[lambda array: array, chunked, series], ids=["array", "chunked", "series"])
def column(request, encode):
    return lambda values, kind=None: request.param(encode(values, kind))


@pytest.mark.parametrize(
    ("names", "kind"),
    [
        (["a", "b"], pa.string()),
        (["a", "b"], pa.string_view()),
        ([b"a", b"b"], pa.binary_view()),
        ([3, 4], pa.int64()),
        ([False, True], pa.bool_()),
    ],
    ids=str,
)
def test_labels(column, names, kind):
    labels = np.array(names)[y]
    whole, holed = column(labels.tolist(), kind), column(with_null(labels), kind)
    for model in pl.LogisticRegression(), pl.SVC():
        expected = clone(model).fit(X, labels).predict(X)
        assert model.fit(X, whole).predict(X).tolist() == expected.tolist()
        assert model.score(X, whole) == metrics.accuracy_score(whole, expected)
        for method in model.fit, model.score:
            with pytest.raises(ValueError, match=MISSING):
                method(X, holed)
    assert metrics.roc_auc_score(whole, X[:, 1]) == metrics.roc_auc_score(y, X[:, 1])
    with pytest.raises(ValueError, match="y_true holds missing"):
        metrics.roc_auc_score(holed, X[:, 1])


@pytest.mark.parametrize(
    "labels", [pa.array(with_null(y), pa.timestamp("s")), np.ma.masked_array(y, X[:, 0] > 2)]
)
def test_a_missing_date_or_a_masked_label_is_no_class(labels):
    with pytest.raises(ValueError, match="y holds missing"):
        pl.LinearSVC().fit(X, labels)


def test_weights_scores_and_real_targets(column):
    model = pl.LinearSVC().fit(X, y)
    for use in (
        lambda values: clone(model).fit(X, y, values).coef_,
        lambda values: model.score(X + 1, y, values),
        lambda values: pl.SVR().fit(X, values).dual_coef_,
        lambda values: metrics.roc_auc_score(y, values),
        lambda values: metrics.roc_auc_score(y, X[:, 0], sample_weight=values),
    ):
        values = 1 + np.arange(40) % 3
        assert_array_equal(use(column(values.tolist())), use(values))
        with pytest.raises(ValueError, match=MISSING):
            use(column(with_null(values)))


@pytest.fixture(params=["table", "batch", "frame"])
def table(request, encode):
    build, wrap = {
        "table": (pa.table, chunked),
        "batch": (pa.record_batch, lambda array: array),
        "frame": (pd.DataFrame, series),
    }[request.param]
    return lambda *columns: build({f"c{k}": wrap(encode(c, None)) for k, c in enumerate(columns)})


@pytest.mark.filterwarnings("ignore:X.*feature names")
@each([model for model in ESTIMATORS if not hasattr(model, "cv")][::4])
def test_features(estimator, table):
    whole, holed = table(*X.T.tolist()), table(with_null(X[:, 0]), *X.T[1:].tolist())
    model = clone(estimator).fit(whole, y)
    assert outputs(model, whole) == pytest.approx(outputs(clone(estimator).fit(X, y), X), abs=1e-6)
    for use in lambda: clone(estimator).fit(holed, y), lambda: outputs(model, holed):
        with pytest.raises(ValueError, match=MISSING):
            use()


def test_a_multilabel_y(table):
    marks = (X > 1).astype(int)
    model = pl.LinearSVC().fit(X, table(*marks.T.tolist()))
    assert_array_equal(model.coef_, pl.LinearSVC().fit(X, marks).coef_)
    with pytest.raises(ValueError, match=MISSING):
        model.fit(X, table(with_null(marks[:, 0]), marks[:, 1].tolist()))
