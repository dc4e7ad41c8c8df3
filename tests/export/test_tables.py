"""Pipelines that start at a raw table, exported to scikit-learn and on to ONNX."""

import pickle
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import clone
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline

from pylinclf import SVC, SVCCV, LogisticRegression, to_sklearn
from pylinclf.preprocessing import make_table_encoder

from ..common import dense, run_python
from ..frames import FRAME_LIBRARIES, polars
from ..peers import import_peer
from ..preprocessing.test_preprocessing import read_data

TRAIN = {
    "age": [20, 40, None, 20, 41],
    "height": [1.5, 1.9, 1.7, 1.6, 1.8],
    "children": [0, 1, 2, 0, 5],
    "town": ["a", "b", "a", "b", "c"],
    "job": ["cook", "missing", "cook", None, "None"],
    "owner": [True, False, True, True, False],
    "{voted}": [True, None, False, True, False],
    "constant": [3.0] * 5,
}
NEW = {
    "age": [None, 99, 30],
    "height": [None, 1.0, 2.0],
    "children": [7, None, 1],
    "town": [None, "unseen", "c"],
    "job": [None, "unseen", "missing"],
    "owner": [None, True, False],
    "{voted}": [False, True, None],
    "constant": [4.0, 3.0, None],
}
TABLES = {
    "pandas": pd.DataFrame,
    "objects": lambda columns: pd.DataFrame(columns, dtype=object),
    "nullable": lambda columns: pd.DataFrame(columns).convert_dtypes(),
    "categorical": lambda columns: pd.DataFrame(columns).astype(
        dict.fromkeys(["job", "age", "children"], "category")
    ),
    "decimal": lambda columns: pd.DataFrame(
        columns | {"age": [age and Decimal(age) for age in columns["age"]]}
    ),
    "polars": polars.DataFrame,
    "numbered": lambda columns: pd.DataFrame(dict(enumerate(columns.values()))),
    "rows": lambda columns: [list(row) for row in zip(*columns.values(), strict=True)],
    "array": lambda columns: pd.DataFrame(columns)[["town", "job"]].astype("string").to_numpy(),
}


@pytest.mark.parametrize("is_sparse", [False, True])
@pytest.mark.parametrize("form", TABLES)
@pytest.mark.parametrize("min_frequency", [None, 2, 4])
def test_the_exported_encoder_gives_the_same_features(form, is_sparse, min_frequency):
    train, new = TABLES[form](TRAIN), TABLES[form](NEW)
    if form == "polars":
        try:
            make_column_transformer(("passthrough", ["job"])).fit(train)
        except AttributeError:
            pytest.skip("this scikit-learn cannot read the frames of this polars")
    encoder = make_table_encoder(min_frequency=min_frequency, sparse_output=is_sparse).fit(train)
    exported = pickle.loads(pickle.dumps(to_sklearn(encoder)))
    assert_array_equal(exported.get_feature_names_out(), encoder.get_feature_names_out())
    for table in train, new:
        features = exported.transform(table)
        assert sparse.issparse(features) == is_sparse
        assert_allclose(dense(features).astype(float), dense(encoder.transform(table)), atol=1e-14)


def test_columns_are_found_by_name_and_empty_ones_are_left_out():
    with pytest.warns(UserWarning, match="only missing"):
        encoder = make_table_encoder().fit(pd.DataFrame({"void": [None] * 5} | TRAIN))
    new = pd.DataFrame(NEW | {"void": 1, "extra": "x"}).iloc[:, ::-1]
    assert_allclose(dense(to_sklearn(encoder).transform(new)), dense(encoder.transform(new)))


@pytest.mark.parametrize("output", ["default", *FRAME_LIBRARIES])
@pytest.mark.parametrize("is_sparse", [False, True])
@pytest.mark.parametrize("estimator", [SVC(), SVC(kernel="linear"), LogisticRegression()], ids=repr)
@pytest.mark.parametrize("columns", [list(TRAIN), ["height", "children"]], ids=["all", "numbers"])
def test_a_pipeline_decides_the_same(estimator, is_sparse, output, columns):
    model = make_pipeline(make_table_encoder(sparse_output=is_sparse), clone(estimator))
    model.set_output(transform=output).fit(pd.DataFrame(TRAIN)[columns], list("ababb"))
    new = pd.DataFrame(NEW)[columns]
    assert_allclose(to_sklearn(model).decision_function(new), model.decision_function(new))


def test_categories_that_are_matched_by_their_names_are_refused():
    encoder = make_table_encoder().fit(pd.DataFrame({"band": pd.cut([1, 5, 9], 2)}))
    with pytest.raises(ValueError, match=r"'band'.*Convert the column to text"):
        to_sklearn(encoder)


def test_integer_categories_that_a_missing_value_would_merge_are_refused():
    table = pd.DataFrame({"id": pd.Categorical([2**53, 2**53 + 1, None])})
    with pytest.raises(ValueError, match=r"'id'.*Convert the column to text"):
        to_sklearn(make_table_encoder().fit(table))
    encoder = make_table_encoder().fit(table[:2])
    assert_array_equal(dense(to_sklearn(encoder).transform(table[:2])), np.eye(2))
    table = pd.DataFrame({"id": pd.Categorical([2**53, 2**53 + 1, 2**53 + 1])})
    for least in 2, 3:
        encoder = make_table_encoder(min_frequency=least).fit(table)
        assert_array_equal(dense(to_sklearn(encoder).transform(table)), encoder.transform(table))


@pytest.mark.parametrize("form", ["numbered", "rows"])
def test_unnamed_columns_come_out_as_a_frame(form):
    train = TABLES[form](TRAIN)
    encoder = make_table_encoder().set_output(transform="pandas").fit(train)
    pd.testing.assert_frame_equal(to_sklearn(encoder).transform(train), encoder.transform(train))


@pytest.mark.parametrize("names", [[1, 0], [5, 3], [0, "a"]])
def test_columns_with_numbers_for_names_are_refused_out_of_order(names):
    encoder = make_table_encoder().fit(pd.DataFrame([[1, 2], [3, 5]], columns=names))
    with pytest.raises(ValueError, match=r"astype\(str\)"):
        to_sklearn(encoder)


def test_an_encoder_of_the_first_format_is_refused_for_what_it_did_not_record():
    state = make_table_encoder().fit(pd.DataFrame({"band": pd.cut([1, 5, 9], 2)})).__getstate__()
    del state["_spelled_columns"], state["_expects_pandas"]
    encoder = make_table_encoder()
    encoder.__setstate__(state | {"_format_version": 1})
    with pytest.raises(ValueError, match="earlier release"):
        to_sklearn(encoder)


def test_an_export_needs_pandas_only_if_the_fit_did():
    assert b"pandas" not in pickle.dumps(
        to_sklearn(make_table_encoder().fit(TABLES["polars"](TRAIN)))
    )


@pytest.mark.filterwarnings("ignore:.*not seen in fit")
@pytest.mark.parametrize("form", ["pandas", "categorical", "rows"])
@pytest.mark.parametrize("drop", ["first", "if_binary"])
@pytest.mark.parametrize("is_sparse", [False, True])
def test_a_dropped_category_stays_dropped(form, drop, is_sparse):
    train = TABLES[form](TRAIN | {"one": ["x"] * 5, "one or none": ["x", None, "x", "x", "x"]})
    new = TABLES[form](NEW | {"one": ["x", "y", None], "one or none": ["x", "y", None]})
    encoder = make_table_encoder(drop=drop, sparse_output=is_sparse).fit(train)
    exported = to_sklearn(encoder)
    assert_array_equal(exported.get_feature_names_out(), encoder.get_feature_names_out())
    for table in train, new:
        assert_allclose(dense(exported.transform(table)), dense(encoder.transform(table)))


def test_a_float32_column_far_from_zero_is_not_blurred():
    table = pd.DataFrame({"time": np.float32(2**24) + np.float32([0, 2, 2, 4, 6, 6, 8])})
    encoder = make_table_encoder().fit(table[1:])
    assert_allclose(to_sklearn(encoder).transform(table), encoder.transform(table), atol=1e-6)


def test_text_among_numeric_categories_does_not_pass_as_unseen():
    exported = to_sklearn(make_table_encoder().fit(pd.DataFrame({"zone": pd.Categorical([1, 2])})))
    assert_array_equal(exported.transform(pd.DataFrame({"zone": ["2", "1"]})), [[0, 1], [1, 0]])
    with pytest.raises(ValueError, match="north"):
        exported.transform(pd.DataFrame({"zone": ["north"]}))


def test_nat_among_text_is_missing():
    table = pd.DataFrame({"job": ["cook", pd.NaT, "pilot"]}, dtype=object)
    encoder = make_table_encoder().fit(table)
    exported = pickle.loads(pickle.dumps(to_sklearn(encoder)))
    assert_array_equal(dense(exported.transform(table)), dense(encoder.transform(table)))


def onnx_labels(exported, table):
    """skl2onnx can take the export too."""
    skl2onnx, runtime = import_peer("skl2onnx"), import_peer("onnxruntime")
    numbers = table.select_dtypes("number").columns
    table = table.astype({name: "float32" if name in numbers else object for name in table})
    session = runtime.InferenceSession(skl2onnx.to_onnx(exported, table[:1]).SerializeToString())
    names = (column.name for column in session.get_inputs())
    return session.run(None, dict(zip(names, (table[[c]].to_numpy() for c in table), strict=True)))[
        0
    ]


@pytest.mark.external
@pytest.mark.parametrize("estimator", [LogisticRegression(), SVC()], ids=repr)
@pytest.mark.parametrize("is_sparse", [False, True])
def test_gaps_and_unseen_values_reach_onnx(estimator, is_sparse):
    random = np.random.default_rng(0)
    table = pd.DataFrame({"size": random.normal(size=400), "kind": random.choice(list("abc"), 400)})
    table = table.mask(random.random(table.shape) < 0.3)
    y = (table["size"].isna() | table["kind"].isna()).astype(int)  # so the markers decide
    model = make_pipeline(make_table_encoder(sparse_output=is_sparse), clone(estimator))
    model.fit(table, y)
    table.loc[:20, "kind"] = "unseen"
    assert_array_equal(onnx_labels(to_sklearn(model), table), model.predict(table))


@pytest.mark.external
@pytest.mark.parametrize("gaps", ["?", None])
def test_adult_reaches_onnx(gaps):
    with read_data("adult.data.csv.xz") as file:
        table = pd.read_csv(file, header=None, skipinitialspace=True, na_values=gaps)
    y, table = table.pop(14), table.add_prefix("column")
    model = make_pipeline(make_table_encoder(), LogisticRegression()).fit(table, y)
    assert_array_equal(onnx_labels(to_sklearn(model), table), model.predict(table))


@pytest.mark.external
def test_bank_is_served_without_pylinclf(tmp_path):
    with read_data("bank-full.csv.xz") as file:
        table = pd.read_csv(file, sep=";").sample(4000, random_state=0)
    y = table.pop("y")
    model = SVCCV(Cs=2, gammas=2, cv=2, preprocessor=make_table_encoder()).fit(table, y)
    job = to_sklearn(model), table[:500], model.decision_function(table[:500])
    (tmp_path / "job").write_bytes(pickle.dumps(job))
    script = """
        import os, pickle, sys
        from numpy.testing import assert_allclose
        sys.modules["pylinclf"] = None  # importing it is now an error
        model, table, expected = pickle.load(open(os.environ["JOB"], "rb"))
        assert_allclose(model.decision_function(table), expected, atol=1e-9)
    """
    run_python(script, JOB=str(tmp_path / "job"))
