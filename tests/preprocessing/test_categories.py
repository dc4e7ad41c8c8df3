"""Reference categories, and categories that change between fit and transform."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from pylinclf import LogisticRegression
from pylinclf.preprocessing import make_table_encoder

from ..frames import polars
from .test_preprocessing import FORMAT_1, each_library, restore

ROWS = np.arange(420)
JOBS = np.where(ROWS % 7, np.array(["cook", "pilot"])[ROWS % 2], "nurse").tolist()
TABLE = pd.DataFrame(
    {"job": JOBS, "same": "a", "owner": ROWS % 3 == 0, "zip": pd.Categorical(ROWS % 4), "end": "z"}
)


@pytest.mark.parametrize("sparse_output", [False, True])
@pytest.mark.parametrize("drop", ["first", "if_binary", ["nurse", "a", True, 3, "z"]], ids=str)
def test_drop_equals_one_hot_encoders(drop, sparse_output):
    ours = make_table_encoder(drop=drop, sparse_output=sparse_output).fit(TABLE)
    theirs = OneHotEncoder(drop=drop, sparse_output=False).fit(TABLE)
    encoded = ours.transform(TABLE)
    assert_array_equal(encoded.toarray() if sparse_output else encoded, theirs.transform(TABLE))
    assert_array_equal(ours.get_feature_names_out(), theirs.get_feature_names_out())
    assert_array_equal(ours.drop_idx_, theirs.drop_idx_)


@pytest.mark.parametrize(
    ("drop", "names", "last_row"),
    [
        ("first", ["x", "c_b", "c_missing", "d_missing"], [0, 0, 1, 1]),
        ("if_binary", ["x", "c_a", "c_b", "c_missing", "d_missing"], [0, 0, 0, 1, 1]),
        ([None, "b", None], ["x", "c_a", "c_missing", "d_a", "d_missing"], [0, 0, 1, 0, 1]),
    ],
)
def test_drop_keeps_numbers_and_the_marks_of_missing_values(drop, names, last_row):
    table = pd.DataFrame({"x": [1, 3, 2], "c": ["a", "b", None], "d": ["a", "a", None]})
    encoder = make_table_encoder(drop=drop, sparse_output=False).fit(table)
    assert encoder.get_feature_names_out().tolist() == names
    assert_allclose(encoder.transform(table)[-1], last_row)


def test_coefficients_are_log_odds_ratios_against_the_dropped_category():
    group = ROWS % 3
    y = np.random.default_rng(0).random(len(ROWS)) < np.array([0.2, 0.5, 0.8])[group]
    model = make_pipeline(make_table_encoder(drop="first"), LogisticRegression(C=np.inf, tol=1e-10))
    model.fit(pd.DataFrame({"group": pd.Categorical(group)}), y)
    odds = np.array([y[group == k].sum() / (~y[group == k]).sum() for k in range(3)])
    assert_allclose(np.exp(model[-1].coef_[0]), odds[1:] / odds[0], rtol=1e-5)


def test_a_new_category_is_said_to_count_as_the_dropped_one():
    encoder = make_table_encoder(drop="first", sparse_output=False).fit(TABLE[["job"]])
    with pytest.warns(UserWarning, match="'job'.*dropped one, 'cook'"):
        assert_array_equal(encoder.transform([["judge"], ["pilot"]]), [[0, 0], [0, 1]])


@pytest.mark.parametrize(
    ("drop", "cause"),
    [
        ("last", "drop must be"),
        (True, "drop must be"),
        (["cook"], "each of the 2 columns"),
        ([None, "judge"], "'job' has no category 'judge'"),
        ([0, None], "'x' has no category 0"),
    ],
)
def test_a_bad_drop_is_named(drop, cause):
    with pytest.raises(ValueError, match=cause):
        make_table_encoder(drop=drop).fit(pd.DataFrame({"x": ROWS, "job": JOBS}))


@each_library
@pytest.mark.parametrize(
    ("old", "new"),
    [
        (JOBS, [f" {job}" for job in JOBS]),
        (JOBS, [job.upper() if job != "nurse" else job for job in JOBS]),
        (JOBS, [None, "Cook"] * 50),
        ([str(k % 20) for k in ROWS], [f"{k % 20}.0" for k in ROWS]),
    ],
    ids=["padded", "most in capitals", "beside missing values", "codes as floats"],
)
def test_a_large_batch_of_respelled_categories_is_refused(frame, old, new):
    encoder = make_table_encoder().fit(frame({"job": old}))
    with pytest.raises(ValueError, match=r"Column 'job' had categories such as.*are now others"):
        encoder.transform(frame({"job": new}))


def test_numeric_categories_that_shift_are_refused():
    encoder = make_table_encoder().fit(TABLE)
    with pytest.raises(ValueError, match="Column 'zip'"):
        encoder.transform(TABLE.assign(zip=ROWS % 4 + 100))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (JOBS, ["judge"] * 10),
        (JOBS, ["judge", "cook"] * 200),
        ([f"id{k}" for k in ROWS], [f"new{k}" for k in ROWS]),
    ],
    ids=["a few rows", "half of the rows", "identifiers"],
)
def test_new_categories_that_are_no_surprise_set_no_feature(old, new):
    encoder = make_table_encoder(sparse_output=False).fit(polars.DataFrame({"job": old}))
    assert_array_equal(encoder.transform(pd.DataFrame({"job": new})).sum(1), np.isin(new, old))


def test_an_older_encoder_drops_and_refuses_nothing():
    encoder = restore(FORMAT_1)
    assert encoder.get_params()["drop"] is None
    assert not encoder.transform([[30, "judge", None]] * 100).any()
