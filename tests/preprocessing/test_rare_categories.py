"""min_frequency, in the encoder and its exports."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import pylinclf as pl
from pylinclf.preprocessing import make_table_encoder

from ..common import dense
from ..export.serving import assert_serves_the_same
from ..frames import polars
from .test_preprocessing import FORMAT_1, restore

pytestmark = pytest.mark.filterwarnings("ignore:.*(not seen in fit|unknown categories)")
TRAIN = {
    "job": ["actor", "cook", "cook", "cook", "judge", "pilot", "pilot", "pilot", "pilot", "vet"],
    "pair": list("aaaaaaabcd"),
    "id": list("abcdefghij"),
    "town": list("aaaaabbbbb"),
    "zip": [1, 2, 2, 2, 2, 3, 3, 3, 4, 4],
    "owner": [True] * 9 + [False],
    "few_gaps": ["a"] * 5 + ["b"] * 4 + [None],
    "many_gaps": ["a"] * 4 + ["b", "c"] + [None] * 4,
    "coded_gaps": [1.0] * 4 + [2.0, 3.0] + [None] * 4,
    "age": [*range(9), None],
}
WHOLE = list(TRAIN)[:6]
NEW = {
    name: [*values, {"zip": 9, "owner": True, "coded_gaps": 9.0, "age": 9}.get(name, "new"), None]
    for name, values in TRAIN.items()
}
each_drop = pytest.mark.parametrize("drop", [None, "first", "if_binary"])


def frame(columns, form="pandas"):
    if form == "polars":
        return polars.DataFrame(columns)
    table = pd.DataFrame(columns).astype({"zip": "category", "coded_gaps": "category"})
    return table.convert_dtypes() if form == "nullable" else table


@each_drop
@pytest.mark.parametrize("min_frequency", [1, 3, 4, 0.3, 0.25, 11])
def test_it_equals_one_hot_encoder(drop, min_frequency):
    options = {"drop": drop, "min_frequency": min_frequency}
    train = frame(TRAIN)[WHOLE]
    new = frame({name: values[:-1] for name, values in NEW.items()})[WHOLE]
    ours = make_table_encoder(**options).fit(train)
    theirs = OneHotEncoder(handle_unknown="infrequent_if_exist", **options).fit(train)
    assert_array_equal(ours.get_feature_names_out(), theirs.get_feature_names_out())
    assert_array_equal(ours.drop_idx_, theirs.drop_idx_)
    for own, expected in zip(
        ours.infrequent_categories_, theirs.infrequent_categories_, strict=True
    ):
        assert_array_equal(own, expected)
    if len(ours.get_feature_names_out()):
        assert_array_equal(dense(ours.transform(new)), dense(theirs.transform(new)))


def test_missing_values_are_pooled_unless_they_are_frequent():
    encoder = make_table_encoder(min_frequency=3).set_output(transform="pandas")
    encoder.fit(frame(TRAIN)[["job", "town", "few_gaps", "many_gaps", "age"]])
    row = encoder.transform(frame(NEW)).iloc[-1]
    pooled = ["job_infrequent_sklearn", "few_gaps_infrequent_sklearn"]
    assert row.index[row == 1].tolist() == [*pooled, "many_gaps_missing", "age_missing"]


@pytest.mark.filterwarnings("error")
def test_an_unseen_category_joins_the_pool_without_a_warning():
    encoder = make_table_encoder(drop=["pilot"], min_frequency=3).fit(frame(TRAIN)[["job"]])
    assert_array_equal(
        dense(encoder.transform([["new"], ["pilot"], ["cook"]])), [[0, 1], [0, 0], [1, 0]]
    )
    with pytest.raises(ValueError, match="cannot drop 'vet'"):
        encoder.set_params(drop=["vet"]).fit(frame(TRAIN)[["job"]])


@pytest.mark.parametrize("value", [0, -1, 1.0, 2.5, True, "3", np.nan])
def test_a_bad_min_frequency_is_named(value):
    with pytest.raises(ValueError, match="min_frequency must be"):
        make_table_encoder(min_frequency=value).fit(frame(TRAIN))


@each_drop
@pytest.mark.parametrize("is_sparse", [False, True])
@pytest.mark.parametrize("form", ["pandas", "nullable"])
def test_scikit_learn_gives_the_same_features(drop, is_sparse, form):
    encoder = make_table_encoder(drop=drop, min_frequency=3, sparse_output=is_sparse)
    exported = pickle.loads(pickle.dumps(pl.to_sklearn(encoder.fit(frame(TRAIN, form)))))
    assert_array_equal(exported.get_feature_names_out(), encoder.get_feature_names_out())
    new = frame(NEW, form)
    assert_allclose(dense(exported.transform(new)), dense(encoder.transform(new)), atol=1e-14)


@each_drop
@pytest.mark.parametrize("form", ["pandas", "polars"])
def test_onnx_gives_the_same_features(drop, form):
    encoder = make_table_encoder(drop=drop, min_frequency=3).fit(frame(TRAIN, form))
    new = frame(NEW | {"zip": [*NEW["zip"][:-1], 1], "owner": [True, False] * 6}, form)
    assert_serves_the_same(encoder, frame(TRAIN, form)[:1], new)


def test_an_older_encoder_pools_nothing():
    encoder = restore(FORMAT_1)
    assert clone(encoder).min_frequency is None
    assert encoder.infrequent_categories_ == [None] * 3


@pytest.mark.parametrize("is_search", [False, True])
def test_names_reach_the_factors_and_bounds_of_a_model(is_search):
    random = np.random.default_rng(0)
    raw = pd.DataFrame({"age": random.normal(size=90), "job": random.choice(list("abc"), 90)})
    y = raw["age"] - (raw["job"] == "b") + random.normal(size=90)
    encoder = make_table_encoder(drop="first").set_output(transform="pandas")
    named = {"penalty_factor": {"age": 0}, "bounds": {"job_b": (0, None)}}
    if is_search:
        model = pl.RidgeCV([5], cv=2, preprocessor=encoder, **named).fit(raw, y).best_estimator_
    else:
        model = make_pipeline(encoder, pl.Ridge(5, **named)).fit(raw, y)
    expected = pl.Ridge(5, penalty_factor=[0, 1, 1], bounds=([None, 0, None], None))
    assert_allclose(model[-1].coef_, expected.fit(model[0].transform(raw).to_numpy(), y).coef_)
    assert model[-1].coef_[1] == 0
