"""to_onnx on pipelines that start at a raw table."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import pylinclf as pl
from pylinclf.preprocessing import make_table_encoder

from ..peers import import_peer
from .serving import assert_serves_the_same, serve, to_onnx
from .test_tables import NEW, TABLES, TRAIN

pytestmark = pytest.mark.filterwarnings("ignore:.*not seen in fit")
TRAIN = TRAIN | {"job": ["cook", "missing", "cook", None, "pilot"]}
LABELS = list("abcab")


def encoded(table, labels=LABELS, **options):
    return make_pipeline(make_table_encoder(**options), pl.LogisticRegression()).fit(table, labels)


@pytest.mark.parametrize("drop", [None, "first"])
@pytest.mark.parametrize("form", ["pandas", "objects", "categorical", "polars"])
@pytest.mark.parametrize("min_frequency", [None, 2])
def test_unseen_and_missing_values_are_served_the_same(form, drop, min_frequency):
    table, new = (
        TABLES[form](TRAIN),
        TABLES[form](NEW | {"children": [7, 0, 1], "owner": [True] * 3}),
    )
    for row in 0, 1, 2, 3:  # a row's only value in a column may be missing
        model = encoded(table, drop=drop, min_frequency=min_frequency)
        assert_serves_the_same(model, table[row : row + 1], new)


@pytest.mark.parametrize("form", TABLES)
def test_each_form_of_table_converts(form):
    table = TABLES[form](TRAIN)
    names = [given.name for given in to_onnx(encoded(table), table).graph.input]
    by_position = [f"x{j}" for j in range(len(TRAIN))]
    assert names == {"array": ["X"], "rows": by_position, "numbered": by_position}.get(
        form, list(TRAIN)
    )


@pytest.mark.parametrize("gap", [None, np.nan, pd.NA])
def test_each_spelling_of_missing_text(gap):
    model = encoded(pd.DataFrame(TRAIN)[["job"]])
    new = pd.DataFrame({"job": [gap, "cook"]}, dtype=object)
    assert_serves_the_same(model, new[1:], new)


def test_columns_are_found_by_name_whatever_they_are_called():
    table = pd.DataFrame(TRAIN).rename(columns={"age": "label", "town": "_1", "job": "a b"})
    other = table.iloc[:, ::-1].assign(extra=1.0, when=pd.Timestamp(0))
    assert_serves_the_same(encoded(table), other[:1], other)


def test_categories_that_are_not_text():
    ids = pd.Categorical(2**60 + np.arange(5))
    table = pd.DataFrame(
        {"id": ids, "band": pd.cut(range(5), 2), "dose": pd.Categorical([0.1, 0.2] * 2 + [0.5])}
    )
    assert_serves_the_same(encoded(table), table[:1], table)
    with pytest.raises(ValueError, match=r"'dose' has the category 0\.1"):
        to_onnx(encoded(table), table.astype({"dose": "float32"}))


def test_a_category_that_looks_missing_is_refused_only_beside_missing_values():
    table = pd.DataFrame({"garage": ["None", "big", "None", "small", "big", None]})
    assert_serves_the_same(encoded(table[:5]), table[:1], table[:5])
    with pytest.raises(ValueError, match=r"'garage'.*'None'"):
        to_onnx(encoded(table[1:]), table[:1])


@pytest.mark.parametrize("is_odd", [pd.isna, lambda job: ~job.isin(TRAIN["job"]) & job.notna()])
def test_one_row_is_enough_to_find_a_fault_in_missing_or_unseen_values(is_odd):
    table = pd.DataFrame(TRAIN)
    model = encoded(table)
    original = model.predict_proba
    model.predict_proba = lambda X: original(X) + 0.001 * is_odd(X["job"]).to_numpy()[:, None]
    with pytest.raises(ValueError, match="differs from its predict_proba"):
        to_onnx(model, table[:1])


@pytest.mark.filterwarnings("ignore:Found unknown categories")
@pytest.mark.parametrize("drop", [None, "first"])
def test_scikit_learns_own_way_with_a_table(drop):
    def one_hot():
        return OneHotEncoder(handle_unknown="ignore", drop=drop)

    columns = make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), ["age", "height"]),
        (make_pipeline(SimpleImputer(strategy="most_frequent"), one_hot()), ["town"]),
        (one_hot(), [2, 4]),
        (make_table_encoder(), slice("owner", "{voted}")),
        remainder="passthrough",
    )
    table = pd.DataFrame(TRAIN).fillna({"job": np.nan})
    new = pd.DataFrame(NEW | {"children": [7, 0, 1], "owner": True, "constant": 1.0})
    new = new.fillna({"job": np.nan, "town": np.nan})
    assert_serves_the_same(make_pipeline(columns, pl.SVC()).fit(table, LABELS), table[:1], new)


def test_a_category_that_the_model_refuses_is_refused_by_the_graph():
    table = pd.DataFrame(TRAIN)[["town"]]
    model = make_pipeline(OneHotEncoder(), pl.SVC()).fit(table, LABELS)
    proto = to_onnx(model, table[:1])
    assert_array_equal(serve(proto, table)[0], model.predict(table))
    errors = import_peer("onnxruntime.capi.onnxruntime_pybind11_state")
    with pytest.raises((errors.InvalidArgument, errors.Fail)):
        serve(proto, pd.DataFrame({"town": ["unseen"]}))


def test_a_frame_of_numbers_needs_no_encoder():
    table = pd.DataFrame(TRAIN)[["height", "children", "owner"]]
    assert_serves_the_same(pl.SVC().fit(table, LABELS), table[:1], table)
