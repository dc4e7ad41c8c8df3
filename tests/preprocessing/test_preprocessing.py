import datetime
import lzma
import os
import pickle
import subprocess
import sys
from decimal import Decimal
from pathlib import Path

import joblib
import narwhals as nw
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import clone, config_context
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from pylinclf import SVC, SVCCV, LogisticRegression
from pylinclf.metrics import roc_auc_score
from pylinclf.preprocessing import make_table_encoder

from ..frames import FRAME_LIBRARIES, polars
from ..peers import import_peer

PEOPLE = {
    "age": [20, 40, None, 20, 40],
    "job": ["cook", "pilot", "cook", None, "nurse"],
    "owner": [True, False, True, True, False],
}
NAMES = [
    *("age", "age_missing"),
    *("job_cook", "job_nurse", "job_pilot", "job_missing"),
    *("owner_False", "owner_True"),
]
ENCODED = [
    [-1, 0, 1, 0, 0, 0, 0, 1],
    [+1, 0, 0, 0, 1, 0, 1, 0],
    [+0, 1, 1, 0, 0, 0, 0, 1],
    [-1, 0, 0, 0, 0, 1, 0, 1],
    [+1, 0, 0, 1, 0, 0, 1, 0],
]
TABLES = {
    "pandas": pd.DataFrame(PEOPLE, index=[7, 7, 3, 1, 0]),
    "pandas-objects": pd.DataFrame(PEOPLE, dtype=object),
    "pandas-nullable": pd.DataFrame(PEOPLE).convert_dtypes(),
    "pandas-category": pd.DataFrame(PEOPLE).astype(
        {"job": pd.CategoricalDtype(["pilot", "unused", "nurse", "cook"]), "owner": "category"}
    ),
}
if polars:
    TABLES |= {
        "polars": (_table := polars.DataFrame(PEOPLE)),
        "polars-nan": _table.with_columns(polars.col("age").cast(float).fill_null(np.nan)),
        "polars-category": _table.cast({"job": polars.Categorical, "age": polars.Decimal(9, 2)}),
        "polars-enum": _table.cast(
            {"job": polars.Enum(["pilot", "nurse", "cook"]), "age": polars.Int128}
        ),
    }

each_library = pytest.mark.parametrize("frame", [pd.DataFrame, polars.DataFrame], ids=["pd", "pl"])


def dense_encoder():
    return make_table_encoder(sparse_output=False)


@pytest.mark.parametrize("table", TABLES.values(), ids=TABLES)
def test_every_form_of_a_table_encodes_alike(table):
    encoder = dense_encoder().fit(table)
    assert encoder.get_feature_names_out().tolist() == NAMES
    assert encoder.feature_names_in_.tolist() == list(PEOPLE)
    for other in TABLES.values():
        assert_allclose(encoder.transform(other), ENCODED)


def test_equals_sklearns_scaler_and_one_hot_encoder():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.normal(5, 3, 60), "c": rng.choice(list("abcdefgh"), 60)})
    expected = make_column_transformer(
        (StandardScaler(), ["x"]),
        (OneHotEncoder(handle_unknown="ignore"), ["c"]),
        sparse_threshold=0,
    ).fit(table[:9])
    assert_allclose(dense_encoder().fit(table[:9]).transform(table), expected.transform(table))


def test_arrays_and_numbered_columns_go_by_position():
    rows = [list(row) for row in zip(*PEOPLE.values(), strict=True)]
    encoder = dense_encoder().fit(pd.DataFrame(PEOPLE))
    assert_allclose(encoder.transform(rows), ENCODED)
    for table in (rows, np.array(rows, dtype=object), pd.DataFrame(rows)):
        assert_allclose(encoder.fit_transform(table), ENCODED)
        assert not hasattr(encoder, "feature_names_in_")
        assert encoder.get_feature_names_out()[:3].tolist() == ["x0", "x0_missing", "x1_cook"]
        assert encoder.get_feature_names_out(list(PEOPLE)).tolist() == NAMES


@each_library
def test_columns_are_found_by_name(frame):
    encoder = dense_encoder().fit(frame(PEOPLE))
    shuffled = {"day": [datetime.date(2020, 1, 1)] * 5, **dict(reversed(PEOPLE.items()))}
    assert_allclose(encoder.transform(frame(shuffled)), ENCODED)
    with pytest.raises(ValueError, match=r"lacks.*'job'"):
        encoder.transform(frame({"age": [1], "owner": [True]}))


@each_library
def test_unseen_and_newly_missing_values_set_no_feature(frame):
    encoder = dense_encoder().fit(frame({"x": [1, 3], "c": ["a", "b"]}))
    new = frame({"x": [None, 4], "c": ["z", None]})
    assert_allclose(encoder.transform(new), [[0, 0, 0], [2, 0, 0]])


@each_library
@pytest.mark.parametrize("missing", [None, np.nan])
def test_a_row_of_missing_values_needs_no_dtype(frame, missing):
    encoder = dense_encoder().fit(frame(PEOPLE))
    row = frame({name: [missing] for name in PEOPLE})
    assert_allclose(encoder.transform(row), [[0, 1, 0, 0, 0, 1, 0, 0]])


@each_library
def test_a_column_with_no_values_is_left_out(frame):
    with pytest.warns(UserWarning, match="'note'"):
        encoder = dense_encoder().fit(frame({"note": [None] * 5, **PEOPLE}))
    assert encoder.get_feature_names_out().tolist() == NAMES
    assert_allclose(encoder.transform(frame({"note": list("abcde"), **PEOPLE})), ENCODED)


def test_declared_categories_may_be_numbers_or_intervals():
    table = pd.DataFrame({"zip": pd.Categorical([10, 9]), "bin": pd.cut([1, 7], [0, 5, 10])})
    encoder = dense_encoder().fit(table)
    names = ["zip_9", "zip_10", "bin_(0, 5]", "bin_(5, 10]"]
    assert encoder.get_feature_names_out().tolist() == names
    assert_array_equal(
        encoder.transform(table.assign(zip=[9.0, None])), [[1, 0, 1, 0], [0, 0, 0, 1]]
    )


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([1e200, 3e200], [-1, 1]),
        ([1e-200, 3e-200], [-1, 1]),
        ([Decimal("0.5"), Decimal("1.5")], [-1, 1]),
        ([10**30, 3 * 10**30], [-1, 1]),
        ([0.1 + 0.2, 0.3], [0, 0]),
        ([0, 0], [0, 0]),
    ],
)
def test_scaling_survives_extreme_and_constant_columns(values, expected):
    encoded = dense_encoder().fit_transform(pd.DataFrame({"x": values}))
    assert_allclose(encoded[:, 0], expected, atol=1e-15)


@each_library
@pytest.mark.parametrize(
    "value",
    [
        datetime.date(2020, 1, 1),
        datetime.datetime(2020, 1, 1),
        datetime.datetime(2020, 1, 1, tzinfo=datetime.UTC),
        datetime.timedelta(days=1),
        [1, 2],
        {"key": 1},
        b"bytes",
        1j,
    ],
    ids=repr,
)
def test_an_unsupported_column_is_named(frame, value):
    with pytest.raises(TypeError, match="Column 'odd' holds"):
        make_table_encoder().fit(frame({"fine": [1, 2], "odd": [value, value]}))


@pytest.mark.parametrize(
    ("table", "error", "cause"),
    [
        (pd.DataFrame({"odd": [1, "a"]}), TypeError, "'odd' mixes int and str"),
        (pd.DataFrame({"odd": [1, np.inf]}), ValueError, "'odd' holds infinity"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), ValueError, "named 'a'"),
        (pd.DataFrame({"a": []}), ValueError, "empty"),
        (pd.DataFrame({"a": [None]}), ValueError, "Every value is missing"),
        *([(polars.LazyFrame({"a": [1]}), TypeError, "collect")] if polars else []),
        (pd.Series([1, 2]), TypeError, "not a Series"),
        ([1, 2], ValueError, "shape"),
    ],
)
def test_fit_errors_name_their_cause(table, error, cause):
    with pytest.raises(error, match=cause):
        make_table_encoder().fit(table)


@each_library
@pytest.mark.parametrize(("name", "value"), [("age", "?"), ("job", 3), ("owner", "True")])
def test_a_column_that_changes_type_is_named(frame, name, value):
    encoder = make_table_encoder().fit(frame(PEOPLE))
    with pytest.raises(ValueError, match=f"Column '{name}'.*in fit"):
        encoder.transform(frame({**PEOPLE, name: [value] * 5}))


def test_transform_needs_a_fit():
    with pytest.raises(NotFittedError):
        make_table_encoder().transform(TABLES["pandas"])


@pytest.mark.parametrize("n_categories", [1, 2, 3, 4, 30])
def test_output_is_sparse_where_that_is_smaller(n_categories):
    rows = np.arange(600)
    table = pd.DataFrame({"x": rows, "c": (rows % n_categories).astype(str)})
    matrix = make_table_encoder(sparse_output=True).fit_transform(table)
    array = dense_encoder().fit_transform(table)
    assert_array_equal(matrix.toarray(), array)
    assert matrix.has_canonical_format
    assert matrix.indices.dtype == np.int32

    is_smaller = matrix.data.nbytes + matrix.indices.nbytes + matrix.indptr.nbytes < array.nbytes
    encoder = make_table_encoder().fit(table)
    assert sparse.issparse(encoder.transform(table)) == is_smaller
    assert sparse.issparse(encoder.transform(table[:1])) == is_smaller


@pytest.mark.parametrize("library", FRAME_LIBRARIES)
def test_set_output_gives_a_named_frame(library):
    table, encoder = TABLES["pandas"], make_table_encoder(sparse_output=True)
    with config_context(transform_output=library):
        by_config = encoder.fit_transform(table)
    by_method = clone(encoder.set_output(transform=library)).fit_transform(table)
    for output in (by_config, by_method):
        assert list(output.columns) == NAMES
        assert_allclose(output.to_numpy(), ENCODED)
        assert library == "polars" or output.index.equals(table.index)


def test_colliding_feature_names_are_told_apart():
    encoder = make_table_encoder().fit(pd.DataFrame({"a": ["missing", None], "a_missing": [1, 2]}))
    assert encoder.get_feature_names_out().tolist() == ["a_missing", "a_missing_", "a_missing__"]


@each_library
def test_works_in_a_grid_search(frame):
    table = frame({name: values * 6 for name, values in PEOPLE.items()})
    grid = {"tableencoder__sparse_output": [False, True], "logisticregression__C": [1, 10]}
    pipeline = make_pipeline(make_table_encoder(), LogisticRegression())
    search = GridSearchCV(pipeline, grid, cv=2, error_score="raise").fit(table, PEOPLE["owner"] * 6)
    assert search.best_score_ == 1
    assert search.best_estimator_[:-1].get_feature_names_out().tolist() == NAMES


@pytest.mark.parametrize("with_skops", [False, True])
def test_saved_encoders_transform_identically(with_skops, tmp_path):
    table = polars.DataFrame(PEOPLE)
    encoder = dense_encoder().fit(table)
    if with_skops:
        skops, trusted = import_peer("skops.io"), ["pylinclf.preprocessing.TableEncoder"]
        copies = [skops.loads(skops.dumps(encoder), trusted=trusted)]
    else:
        joblib.dump(encoder, tmp_path / "encoder")
        mapped = joblib.load(tmp_path / "encoder", mmap_mode="r")
        copies = [pickle.loads(pickle.dumps(encoder)), mapped]
    for copy in copies:
        assert_array_equal(copy.transform(table), encoder.transform(table))
        assert copy.get_feature_names_out().tolist() == NAMES


FORMAT_1 = {
    "_format_version": 1,
    "sparse_output": False,
    "columns_": ["age", "job", "owner"],
    "categories_": [None, np.array(["cook", "nurse", "pilot"], object), np.array([False, True])],
    "mean_": np.array([30.0, 0.0, 0.0]),
    "scale_": np.array([10.0, 1.0, 1.0]),
    "marks_missing_": np.array([True, True, False]),
    "sparse_output_": False,
    "n_features_in_": 3,
    "feature_names_in_": np.array(["age", "job", "owner"], object),
}


def restore(state):
    encoder = object.__new__(pickle.loads(b"cpylinclf.preprocessing\nTableEncoder\n."))
    encoder.__setstate__(state)
    return encoder


def test_format_1_still_opens():
    assert_allclose(restore(FORMAT_1).transform(TABLES["pandas"]), ENCODED)


def test_a_newer_format_is_refused():
    with pytest.raises(ValueError, match="Upgrade pylinclf"):
        restore({**FORMAT_1, "_format_version": 99})


@pytest.mark.external
def test_needs_no_optional_library():
    program = """
import sys

class Absent:
    def find_spec(self, name, *_):
        if name in ("pandas", "polars", "matplotlib"):
            raise ModuleNotFoundError(name)

sys.meta_path.insert(0, Absent())
from pylinclf import metrics, plot, preprocessing
print(preprocessing.make_table_encoder().fit_transform([[1, "a"], [3, None]]).shape)
plot.roc([0, 1], [0, 1])
"""
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert result.stdout.strip() == "(2, 3)"
    assert "pip install matplotlib" in result.stderr


def read_data(name):
    if "PYLINCLF_DATA" not in os.environ:
        pytest.skip("PYLINCLF_DATA does not name the data directory")
    return lzma.open(Path(os.environ["PYLINCLF_DATA"]) / name)


def table_model():
    return make_pipeline(make_table_encoder(), LogisticRegression(max_iter=1000))


@pytest.mark.external
def test_adult_through_pandas():
    tables = []
    for name in ("adult.data.csv.xz", "adult.test.csv.xz"):
        with read_data(name) as file:
            tables.append(pd.read_csv(file, header=None, skipinitialspace=True, na_values="?"))
    labels = [table.pop(14).str.rstrip(".") for table in tables]
    model = table_model().fit(tables[0], labels[0])
    assert roc_auc_score(labels[1], model.decision_function(tables[1])) >= 0.90


@pytest.mark.external
def test_bank_through_polars():
    with read_data("bank-full.csv.xz") as file:
        table = polars.read_csv(file.read(), separator=";")
    # There is no test file, and the AUC of a single random split varies from 0.899 to 0.914.
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    areas = cross_val_score(table_model(), table.drop("y"), table["y"], cv=folds, scoring="roc_auc")
    assert areas.mean() >= 0.90


# 1, as sums that round in different ways.
NOISY_ONES = np.array([np.full(n, 1 / n).cumsum()[-1] for n in range(1, 301)])


@pytest.mark.parametrize(
    "values",
    [
        NOISY_ONES,
        -1e-30 * NOISY_ONES,
        1e20 * NOISY_ONES,
        np.float32([1, 1 - 6e-8, 1 + 1e-7, 1]),
    ],
)
def test_rounding_noise_is_a_constant_column(values):
    assert np.ptp(values) > 0
    encoded = dense_encoder().fit_transform(pd.DataFrame({"x": values}))
    assert np.abs(encoded).max() < 1e-3


def test_a_noisy_constant_does_not_sway_predictions():
    signal = np.random.default_rng(0).normal(size=300)
    table = pd.DataFrame({"signal": signal, "total": NOISY_ONES})
    model = make_pipeline(make_table_encoder(), LogisticRegression()).fit(table, signal > 0)
    assert_array_equal(model.predict(table.assign(total=1 - 1e-9)), model.predict(table))


@pytest.mark.parametrize(
    ("start", "step"),
    [(1e9, 1.0), (1.7e9, 2.0**-10), (1.7e15, 1.0), (1_700_000_000 * 10**9, 1024), (1, 2.0**-36)],
)
def test_a_small_true_spread_around_a_large_mean_is_kept(start, step):
    steps = np.arange(5)
    encoded = dense_encoder().fit_transform(pd.DataFrame({"x": start + step * steps}))
    assert_allclose(encoded[:, 0], (steps - 2) / np.sqrt(2), atol=1e-12)


@pytest.mark.parametrize(
    "gammas_for",
    [
        lambda X, y: SVC().fit(X, y).kernel_.gamma,
        lambda X, y: SVCCV(Cs=1, gammas=1, cv=2).fit(X, y).best_params_["gamma"],
    ],
    ids=["SVC", "SVCCV"],
)
def test_gamma_is_not_scaled_to_rounding_noise(gammas_for):
    y = np.arange(300) % 2
    assert gammas_for(NOISY_ONES[:, None], y) == gammas_for(np.ones((300, 1)), y)
    assert gammas_for(1e13 + y[:, None], y) == pytest.approx(4)


@pytest.mark.parametrize("estimator", [make_table_encoder(), LogisticRegression(), SVC()])
def test_a_missing_date_is_an_error_that_names_its_column(estimator):
    table = pd.DataFrame({"born": pd.to_datetime(["2001-01-01", None, "2003-01-01", "2004-01-01"])})
    with pytest.raises((TypeError, ValueError), match="'born'"):
        clone(estimator).fit(table, [0, 0, 1, 1])


@each_library
def test_work_grows_in_step_with_the_columns(frame, monkeypatch):
    names, listings = nw.DataFrame.columns.fget, []
    counted = property(lambda table: listings.append(1) or names(table))
    monkeypatch.setattr(nw.DataFrame, "columns", counted)
    make_table_encoder().fit_transform(frame({f"c{j}": [0, j] for j in range(200)}))
    assert len(listings) < 50  # each listing of the names takes time for every column
