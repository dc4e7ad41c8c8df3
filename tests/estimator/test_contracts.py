"""What holds for every estimator, whatever form its input has."""

import copy
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import clone
from sklearn.exceptions import ConvergenceWarning

import pylinclf as pl

from ..common import CLASSIFIERS, CONVEX, ESTIMATORS, blobs, each, outputs
from ..frames import polars

# Small whole numbers, which every dtype holds exactly.
X, y = blobs(45, 3, d=4)
X = np.round(2 * X).clip(0)
X[7] = 0
CLOSE = {"rtol": 0, "atol": 2e-4}


def read_only(array):
    array.flags.writeable = False
    return array


def unaligned(X):
    array = np.zeros(X.nbytes + 1, np.uint8)[1:].view(float).reshape(X.shape)
    array[:] = X
    return array


def untidy_csr(X, index=np.int32):
    """Read-only, with each entry in two halves, in falling order."""
    rows, cols = np.nonzero(X[:, ::-1])
    cols = X.shape[1] - 1 - cols
    matrix = sparse.csr_matrix(X.shape)
    matrix.data = read_only(np.repeat(X[rows, cols] / 2, 2))
    matrix.indices = read_only(np.repeat(cols, 2).astype(index))
    matrix.indptr = read_only(2 * np.searchsorted(rows, np.arange(len(X) + 1)).astype(index))
    return matrix


def wide_csr(X):
    matrix = sparse.csr_array(X)
    matrix.indices, matrix.indptr = matrix.indices.astype(np.int64), matrix.indptr.astype(np.int64)
    return matrix


FORMS = {
    "list": np.ndarray.tolist,
    "pandas": lambda X: pd.DataFrame(X, columns=list("abcd")).astype({"a": "Int64", "b": "uint8"}),
    "fortran": np.asfortranarray,
    "strided": lambda X: np.repeat(X[::-1], 2, axis=1)[::-1, ::2],
    "unaligned": unaligned,
    "read-only": lambda X: read_only(X.copy()),
    "untidy csr": untidy_csr,
    "untidy wide csr": lambda X: untidy_csr(X, np.int64),
    "wide csr": wide_csr,
    "sparse integers": lambda X: sparse.csr_matrix(X.astype(np.int8)),
    "sparse float32": lambda X: sparse.csc_array(X.astype(np.float32)),
}
if polars:
    FORMS["polars"] = lambda X: polars.DataFrame(X, schema=list("abcd"))
FORMS |= {kind: lambda X, kind=kind: X.astype(kind) for kind in ("i1", "f2", "f4", ">f8", "O")}
FORMS |= {
    kind: lambda X, kind=kind: sparse.coo_array(X).asformat(kind)
    for kind in ("csr", "csc", "coo", "lil", "dok", "bsr", "dia")
}


@each(ESTIMATORS)
def test_every_form_of_X_gives_the_same_model(estimator, tmp_path):
    expected = outputs(clone(estimator).fit(X, y), X)
    np.save(tmp_path / "X.npy", X)
    mapped = {"mapped": lambda _: np.load(tmp_path / "X.npy", mmap_mode="r")}
    for name, form in (FORMS | mapped).items():
        actual = outputs(clone(estimator).fit(form(X), y), form(X))
        assert_allclose(actual, expected, **CLOSE, err_msg=name)
    booleans = outputs(clone(estimator).fit(X > 1, y), X > 1)
    assert_array_equal(booleans, outputs(clone(estimator).fit(1.0 * (X > 1), y), X > 1))


@each(CLASSIFIERS)
@pytest.mark.parametrize(
    "rename",
    [
        lambda y: np.array(["ant", "bee", "cat"])[y].tolist(),
        lambda y: pd.Series(np.array(["ant", "bee", "cat"])[y], dtype="category"),
        lambda y: polars.Series(np.array(["ant", "bee", "cat"])[y]),
        lambda y: pd.Series(10 * y - 7, dtype=object),
        lambda y: (2.0 * y).astype(">f4"),
    ],
)
def test_labels_are_only_names(estimator, rename):
    expected = clone(estimator).fit(X, y).predict(X)
    assert clone(estimator).fit(X, rename(y)).predict(X).tolist() == list(rename(expected))


@each([model for model in CLASSIFIERS if not isinstance(model, pl.NuSVC)])  # its nu has limits
@pytest.mark.filterwarnings("ignore:The least populated class", "ignore:Some folds")
def test_awkward_tables(estimator):
    flags = clone(estimator).fit(X[:, :1], y == 0).predict(X[:, :1])
    assert flags.dtype == bool
    assert np.mean(flags == (y == 0)) > 0.6

    lone = np.where(np.arange(len(y)) == 0, 9, y)
    assert clone(estimator).fit(X, lone).classes_.tolist() == [0, 1, 2, 9]

    for rows in np.vstack([X, X]), np.ones((90, 2)), sparse.csr_array((90, 3)):
        model = clone(estimator).fit(rows, np.repeat([0, 1], 45))
        assert np.isfinite(model.decision_function(rows)).all()
        assert model.score(rows, np.repeat([0, 1], 45)) == 0.5


@each(CONVEX)
def test_row_order_shifts_and_constant_columns_change_nothing(estimator):
    estimator = clone(estimator)
    if "gamma" in estimator.get_params():
        estimator.set_params(gamma=0.1)
    method = "predict_log_proba" if hasattr(estimator, "predict_proba") else "decision_function"
    scores = getattr(estimator.fit(X, y), method)
    expected, order = scores(X), np.random.default_rng(0).permutation(len(y))
    estimator.fit(X[order], y[order])
    assert_allclose(scores(X), expected, **CLOSE)
    for moved in X + 1e6, sparse.csr_array(X + 1e6), np.column_stack([X, np.full(len(y), 3.3)]):
        estimator.fit(moved, y)
        assert_allclose(scores(moved), expected, **CLOSE)


@each([*CONVEX, pl.KernelRidge(kernel="rbf", gamma="scale", fit_intercept=True)])
def test_a_weight_repeats_a_row(estimator):
    weights = np.arange(len(y)) % 4
    repeated = clone(estimator).fit(X.repeat(weights, axis=0), y.repeat(weights))
    assert_allclose(outputs(clone(estimator).fit(X, y, weights), X), outputs(repeated, X), **CLOSE)


@each(CLASSIFIERS)
@pytest.mark.parametrize("dead", [0, 1, 2])
def test_a_class_without_weight_is_kept_and_never_predicted(estimator, dead):
    model = clone(estimator).fit(X, y, sample_weight=y != dead)
    assert model.classes_.tolist() == [0, 1, 2]
    assert set(model.predict(np.vstack([X, 100 * X, -100 * X]))) == {0, 1, 2} - {dead}
    if hasattr(model, "predict_proba"):
        dropped = clone(estimator).fit(X[y != dead], y[y != dead]).predict_proba(X)
        assert_allclose(model.predict_proba(X), np.insert(dropped, dead, 0, axis=1), **CLOSE)


@each(ESTIMATORS)
def test_threads_and_batches_change_no_result(estimator):
    X, y = blobs(1200, 3, d=20)
    one, many = (clone(estimator).set_params(n_jobs=jobs).fit(X, y) for jobs in (1, 5))
    expected = outputs(one, X)
    assert_array_equal(outputs(many, X), expected)
    with ThreadPoolExecutor(4) as pool:
        parts = list(pool.map(lambda rows: outputs(many, rows), np.split(X, [1, 3, 100, 777])))
    assert_allclose(np.concatenate(parts), expected, rtol=0, atol=1e-12)


@each(ESTIMATORS)
def test_a_model_shares_no_memory_with_its_input(estimator):
    for rows in X.copy(), sparse.csr_array(X):
        model = clone(estimator).fit(rows, y)
        expected = outputs(model, X)
        (rows.data if sparse.issparse(rows) else rows)[:] = np.nan
        assert_array_equal(outputs(model, X), expected)


def spoil(array, value):
    spoilt = np.array(array, dtype=object if value is None else float)
    spoilt.flat[5] = value
    return spoilt


@each(ESTIMATORS)
def test_bad_input_names_its_cause_and_loses_nothing(estimator):
    model = clone(estimator).fit(X, y)
    before = dict(vars(model))
    cases = [
        ((spoil(X, np.nan), y), "NaN"),
        ((sparse.csr_array(spoil(X, -np.inf)), y), "infinity"),
        ((np.ma.masked_equal(X, 1), y), "masked"),
        ((X[:0], y[:0]), "0 sample"),
        ((X[:, :0], y), "0 feature"),
        ((X[:, 0], y), "2D"),
        ((X + 1j, y), "Complex"),
    ]
    if hasattr(model, "score"):
        cases += [
            ((X[:, :2], y[1:]), "inconsistent"),
            ((X, spoil(y, np.nan)), "NaN"),
            ((X, y, spoil(y, -1)), "negative"),
            ((X, y, spoil(y, np.nan)), "NaN"),
            ((X, y, 0 * y), "zero"),
        ]
    if hasattr(model, "classes_"):
        cases += [
            ((X, 0 * y), "one class"),
            ((X, y + 0.5), "continuous"),
            ((X, spoil(y, None)), "missing"),
            ((X, [*"ab" * 22, np.nan]), "missing"),
        ]
    for arguments, cause in cases:
        with pytest.raises(ValueError, match=cause):
            model.fit(*arguments)
        assert vars(model).keys() == before.keys()
        assert all(vars(model)[name] is value for name, value in before.items())
    with pytest.raises(ValueError, match="features"):
        outputs(model, X[:, :2])
    with pytest.raises(ValueError, match="NaN"):
        outputs(model, spoil(X, np.nan))


@each(ESTIMATORS)
def test_every_parameter_is_checked(estimator):
    for name in estimator.get_params(deep=False):
        with pytest.raises(ValueError, match=name):
            clone(estimator).set_params(**{name: "nonsense"}).fit(X, y)


@each([each for each in CLASSIFIERS if not type(each).__name__.startswith("Ridge")])
def test_a_fit_that_stops_early_says_so(estimator):
    with pytest.warns(ConvergenceWarning, match="max_time"):
        report = clone(estimator).set_params(max_time=0).fit(X, y).report_
    assert (report.converged, report.stop_reason) == (False, "max_time")


@each(ESTIMATORS)
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_tampered_model_raises_or_works(estimator, form):
    fitted = clone(estimator).fit(form(X), y)
    refusals = 0
    for name, value in vars(fitted).items():
        if not isinstance(value, np.ndarray) or value.dtype.kind not in "if":
            continue
        for damaged in value[..., :-1], value[:-1], value[:0], value + 10**9, -1 - value:
            model = copy.copy(fitted)
            setattr(model, name, damaged)
            try:
                assert len(outputs(model, X)) == len(X)
            except (ValueError, IndexError):
                refusals += 1
    assert refusals or hasattr(fitted, "best_estimator_")


@pytest.mark.parametrize("kind", ["csr", "csc", "bsr", "coo"])
def test_malformed_sparse_matrices_are_refused(kind):
    damages = [("row", 3, 10**6), ("col", 3, -5)]
    if kind != "coo":
        damages = [
            ("indices", 3, 10**6),
            ("indices", 3, -1),
            ("indptr", 2, 10**6),
            ("indptr", -1, 10**6),
        ]
    for part, position, value in damages:
        matrix = sparse.coo_matrix(X).asformat(kind)
        getattr(matrix, part)[position] = value
        for model in pl.SVC(), pl.LogisticRegression():
            with pytest.raises(ValueError, match=r"malformed|ind|exceeds"):
                model.fit(matrix, y)
