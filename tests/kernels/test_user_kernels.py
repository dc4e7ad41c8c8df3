"""What a user's function receives, and the forms that X may come in."""

import pickle
from collections import namedtuple

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import clone, decomposition, kernel_approximation, kernel_ridge
from sklearn.gaussian_process import kernels as process

import pylinclf as pl
from pylinclf.kernels import RBF, ExpDistance, Function, Linear

from ..common import blobs, dense, each, outputs
from ..frames import polars

X, y = blobs(24)
K = RBF(0.5)(X)
MODELS = [
    pl.SVC(),
    pl.KernelRidge(),
    pl.KernelLogisticRegression(),
    pl.KernelPerceptron(),
    pl.KernelPCA(2),
    pl.Nystroem(n_components=9, random_state=0),
]
FIRST = 2**60


def arrow(columns):
    return pytest.importorskip("pyarrow").table(columns)


def positions(rows):
    return [int(row[0]) % FIRST for row in dense(rows)]


def look_up(rows, others):
    return K[np.ix_(positions(rows), positions(others))]


def place(rows):
    return X[positions(rows)]


def distance(row, other):
    return np.square(place([row]) - place([other])).sum()


def gappy(rows, others):
    return np.exp(-np.nansum(np.square(dense(rows)[:, None] - dense(others)), axis=2))


ID_FORMS = {
    "int64": lambda ids: np.array(ids)[:, None],
    "uint64": lambda ids: np.array(ids, dtype=np.uint64)[:, None] + np.uint64(2**63),
    "lists": lambda ids: [[i] for i in ids],
    "lists with floats": lambda ids: [[i, 0.5] for i in ids],
    "beyond 64 bits": lambda ids: [[i + 2**70] for i in ids],
    "sparse": lambda ids: sparse.csr_array(np.array(ids)[:, None]),
    "pandas": lambda ids: pd.DataFrame({"id": ids}),
    "pandas with NaN": lambda ids: pd.DataFrame({"id": ids, "x": np.nan}),
    "polars": lambda ids: polars.DataFrame({"id": ids, "x": [0.5] * len(ids)}),
    "pyarrow": lambda ids: arrow({"id": ids, "x": [0.5] * len(ids)}),
}


@each(MODELS)
@pytest.mark.parametrize("form", ID_FORMS)
def test_large_ids_stay_distinct(estimator, form):
    ids = [FIRST + i for i in range(len(X))]
    train, new = ID_FORMS[form](ids[:18]), ID_FORMS[form](ids[12:])
    model = clone(estimator).set_params(kernel=Function(look_up)).fit(train, y[:18])
    expected = clone(estimator).set_params(kernel="precomputed").fit(K[:18, :18], y[:18])
    for copy in model, pickle.loads(pickle.dumps(model)):
        assert_allclose(outputs(copy, new), outputs(expected, K[12:, :18]), atol=1e-9)
    assert_array_equal(Function(look_up)(new, train), K[12:, :18])


@pytest.mark.parametrize("form", ["int64", "pandas", "lists with floats"])
@pytest.mark.parametrize(
    "kernel",
    [
        Function(look_up).on([0]).normalized(),
        Function(look_up) * RBF(0),
        RBF(0.5).warped(place),
        ExpDistance(distance, 0.5),
    ],
)
def test_ids_reach_every_function_in_an_expression(kernel, form):
    rows = ID_FORMS[form]([FIRST + i for i in range(len(X))])
    expected = K @ np.linalg.solve(K + np.eye(len(K)), y)
    assert_allclose(pl.KernelRidge(kernel=kernel).fit(rows, y).predict(rows), expected, atol=1e-9)


@pytest.mark.parametrize("form", ["int64", "pandas", "lists"])
@pytest.mark.parametrize(("trained", "asked"), [(0, FIRST), (FIRST, 0)])
def test_only_one_side_has_large_ids(form, trained, asked):
    train, new = (ID_FORMS[form]([first + i for i in range(24)]) for first in (trained, asked))
    model = pl.SVC(kernel=look_up).fit(train, y)
    assert_array_equal(model.decision_function(new), model.decision_function(train))
    assert model.n_features_in_ == 1
    wider = pd.DataFrame({"id": [FIRST], "x": 1}) if form == "pandas" else [[FIRST, 1]]
    with pytest.raises(ValueError, match="feature"):
        model.predict(wider)


@pytest.mark.parametrize("form", ["int64", "uint64", "lists with floats"])
def test_a_search_keeps_large_ids(form):
    ids = ID_FORMS[form]([FIRST + i for i in range(len(X))])
    search = pl.SVCCV(Cs=[0.1, 10], kernels=[Function(look_up)], cv=3, n_jobs=1)
    scores = [
        clone(search).fit(rows, y).cv_results_["mean_test_score"]
        for rows in (ids, np.arange(len(X))[:, None])
    ]
    assert_array_equal(*scores)


@each(MODELS)
@pytest.mark.parametrize("form", [np.asarray, pd.DataFrame, sparse.csr_array, np.ndarray.tolist])
@pytest.mark.parametrize("train", [slice(12), slice(None)], ids=["complete", "with NaN"])
def test_nan_reaches_the_function(estimator, form, train):
    rows = np.column_stack([X, np.where(np.arange(len(X)) < 12, 0, np.nan)])
    model = clone(estimator).set_params(kernel=Function(gappy)).fit(form(rows[train]), y[train])
    expected = clone(estimator).set_params(kernel=RBF(1)).fit(X[train], y[train])
    restored = pickle.loads(pickle.dumps(model))
    assert_allclose(outputs(restored, form(rows)), outputs(expected, X), atol=5e-3)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("leaf", [RBF(), Linear().on([1]), ExpDistance("chebyshev")])
def test_a_leaf_beside_a_function_still_refuses_nan(form, leaf):
    rows = X.copy()
    rows[3, 1] = np.nan
    model = pl.SVC(kernel=Function(gappy) + leaf)
    with pytest.raises(ValueError, match="contains NaN"):
        model.fit(form(rows), y)
    with pytest.raises(ValueError, match="contains NaN"):
        model.fit(form(X), y).predict(form(rows))


@pytest.mark.parametrize(
    ("ours", "theirs", "params"),
    [
        (pl.KernelRidge, kernel_ridge.KernelRidge, {}),
        (pl.KernelPCA, decomposition.KernelPCA, {"n_components": 3}),
        (pl.Nystroem, kernel_approximation.Nystroem, {"n_components": 9, "random_state": 0}),
    ],
)
def test_gaussian_process_kernels_are_called_on_blocks(ours, theirs, params):
    kernel = process.Matern(2.0) + process.WhiteKernel()
    model = ours(kernel=kernel, **params).fit(X, y)
    expected = outputs(theirs(kernel=kernel, **params).fit(X, y), X + 0.1)
    model.set_params(kernel__k1__length_scale=9.0)  # which is for the next fit
    assert_allclose(outputs(pickle.loads(pickle.dumps(model)), X + 0.1), expected, atol=1e-9)


def test_columns_of_an_arrow_table_are_found_by_name():
    columns = {"text": ["t"] * len(X), "a": X[:, 0], "b": X[:, 1]}
    kernel = RBF().on(["b"])
    assert_array_equal(kernel(arrow(columns), arrow(columns)), RBF()(X[:, [1]]))
    for names in ["a", "b"], ["text", "b", "a"]:
        table = arrow(columns).select(names)
        model = pl.SVC(kernel=kernel).fit(table, y)
        assert model.feature_names_in_.tolist() == names
        expected = pl.SVC(gamma=1).fit(X[:, [1]], y).decision_function(X[:, [1]])
        assert_allclose(model.decision_function(table), expected)
        with pytest.raises(ValueError, match="same order"):
            model.predict(table.select(names[::-1]))
    with pytest.raises(ValueError, match="column 'a' has a negative"):
        pl.SVC(kernel="chi2").fit(arrow(columns).select(["a", "b"]), y)


@pytest.mark.parametrize("form", [pd.DataFrame, polars.DataFrame, arrow])
def test_a_missing_date_is_refused_by_its_column(form):
    dates = np.arange(len(y)).astype("datetime64[D]").astype("datetime64[us]")
    gapped = np.where(y == 0, dates, np.array("NaT", dates.dtype))
    with pytest.raises(ValueError, match=r"Column 'end' .* missing date"):
        pl.LogisticRegression().fit(form({"start": dates, "end": gapped}), y)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_an_asymmetric_kernel_is_told_how_to_be_symmetric(form):
    with pytest.raises(ValueError, match=r"\(K \+ K\.T\) / 2"):
        pl.SVC(kernel="precomputed").fit(form(np.triu(K)), y)
    with pytest.raises(ValueError, match=r"k\(Z, X\)\.T"):
        pl.SVC(kernel=lambda A, B: dense(A) @ (dense(B) + 1).T).fit(form(X), y)


Point = namedtuple("Point", "a b c")


class Graph:
    """numpy takes it for a row of three numbers."""

    def __init__(self, row):
        self.a, self.b, self.c = row

    def __len__(self):
        return 3

    def __getitem__(self, place):
        return range(3)[place]


def by_attributes(items, others):
    return np.array([[p.a * q.a + p.b * q.b + p.c * q.c for q in others] for p in items])


@pytest.mark.parametrize("make", [Point._make, Graph, lambda row: pd.Series(row, list("abc"))])
@pytest.mark.parametrize("kind", [pl.SVC, pl.SVR, pl.KernelRidge, pl.KernelLogisticRegression])
def test_objects_that_look_like_rows_reach_the_function(kind, make):
    X, y = blobs(24)
    items = list(map(make, X))
    model = kind(kernel=Function(by_attributes)).fit(items, y)
    assert_allclose(outputs(model, items), outputs(kind(kernel="linear").fit(X, y), X), atol=1e-2)


def test_a_built_in_kernel_reads_named_tuples_beside_a_function():
    X, y = blobs(24)
    items, rest = list(map(Point._make, X)), RBF() + RBF().on([0, 2])
    model = pl.SVC(kernel=Function(by_attributes) + rest, tol=1e-9).fit(items, y)
    expected = pl.SVC(kernel=Linear() + rest, tol=1e-9).fit(X, y).decision_function(X)
    assert_allclose(model.decision_function(items), expected, atol=1e-6)
    assert_allclose(rest(items), rest(X))
    assert_allclose(rest(items, X), rest(X, items))


def test_named_tuples_have_a_width_for_a_built_in_kernel():
    items = list(map(Point._make, X))
    model = pl.SVC(kernel=RBF().on([0, 2])).fit(items, y)
    assert_allclose(model.decision_function(items), model.decision_function(X))
    with pytest.raises(ValueError, match="expecting 3 features"):
        model.predict(np.hstack([X, X]))
