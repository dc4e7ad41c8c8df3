"""Model files as users have them, damaged ones, and models that no file can hold."""

import pickle
import random
import re
from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import clone
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline

import pylinclf as pl
from pylinclf.io import read_model, write_model

from ..common import blobs, each, outputs

X, y = blobs(30, 3)
KERNEL = (
    "svm_type c_svc\nkernel_type linear\nnr_class 2\ntotal_sv 2\nrho 0.25\nlabel 0 1\nnr_sv 1 1\n"
    "SV\n0.5 1:2 3:1.5 \n-0.5 2:4.25 \n"
)
LINEAR = "solver_type L2R_LR\nnr_class 2\nlabel 0 1\nnr_feature 2\nbias 10\nw\n1.5 \n-2 \n0.25 \n"
MODELS = [
    pl.SVC(probability=True, random_state=0),
    pl.NuSVC(kernel="poly", coef0=1),
    pl.SVR(kernel="linear"),
    pl.NuSVR(kernel="sigmoid", gamma=0.01),
    pl.OneClassSVM(),
    pl.LinearSVC(),
    pl.LinearSVR(),
]


@pytest.fixture
def read(tmp_path):
    def from_text(text, **options):
        (tmp_path / "model").write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_model(tmp_path / "model", **options)

    return from_text


def rewritten(model, folder):
    write_model(model, folder / "model")
    return read_model(folder / "model")


def test_worked_examples(read):
    # A positive decision in the file is for its first label, and ours is for the greater.
    assert_allclose(read(KERNEL).decision_function([[1, 1, 2]]), -(1 - 2.125 + 1.5 - 0.25))
    assert_allclose(read(LINEAR).decision_function([[1, 1]]), -(1.5 - 2 + 2.5))
    one_class = read(
        "solver_type ONECLASS_SVM\nnr_class 2\nnr_feature 2\nbias -1\nrho 3\nw\n1\n2\n"
    )
    assert_allclose(one_class.decision_function([[1, 2], [0, 1]]), [2, -1])
    assert_array_equal(one_class.coef_, [[1, 2]])


@each(MODELS)
def test_a_model_that_was_read_is_an_ordinary_estimator(estimator, tmp_path):
    original = clone(estimator).fit(X, y)
    model = rewritten(original, tmp_path)
    assert type(model) is type(original)
    for same in model, pickle.loads(pickle.dumps(model)), model.to_sklearn():
        assert_allclose(outputs(same, X), outputs(original, X), atol=1e-10)
    fresh = clone(model).fit(X, y)
    assert vars(model.set_params(warm_start=True).fit(X, y)).keys() == vars(fresh).keys()
    with pytest.raises(ValueError, match="4 features"):
        model.predict(np.ones((1, 4)))


@each([pl.SVC(), pl.LinearSVC()])
def test_dask_rows_have_the_same_rule_for_their_width(estimator, tmp_path):
    original, array = clone(estimator).fit(X, y), pytest.importorskip("dask.array")
    write_model(original, tmp_path / "model")
    model = read_model(tmp_path / "model", zero_based=False)
    lazy = model.predict(array.from_array(np.c_[X, 0 * y], 10))
    assert_array_equal(lazy.compute(scheduler="sync"), original.predict(X))
    with pytest.raises(ValueError, match="X has 4 features"):
        model.predict(array.from_array(np.c_[y, X], 10)).compute(scheduler="sync")


@each([*MODELS, pl.LogisticRegression()])
@pytest.mark.parametrize("zero_based", ["auto", False])
@pytest.mark.parametrize("form", [np.asarray, np.ndarray.tolist, pd.DataFrame])
def test_dense_rows_of_another_width_are_refused(estimator, zero_based, form, tmp_path):
    write_model(clone(estimator).fit(X, y % 2), tmp_path / "model")
    model = read_model(tmp_path / "model", zero_based=zero_based)
    methods = {"predict", "decision_function", "predict_proba", "score_samples"}
    for rows in X[:, 1:], np.c_[np.arange(30), X], np.c_[0 * y, X][:1]:
        for method in filter(partial(hasattr, model), sorted(methods)):
            with pytest.raises(
                ValueError, match=r"X has [24] features, but the model's file has 3"
            ):
                getattr(model, method)(form(rows))


@each(MODELS)
def test_a_file_of_ours_keeps_columns_that_no_vector_uses(estimator, tmp_path):
    padded = np.c_[0 * y, X, 0 * y]
    original = clone(estimator).fit(padded, y)
    model = rewritten(original, tmp_path)
    assert model.n_features_in_ == 5
    assert_allclose(outputs(model, padded + 1), outputs(original, padded + 1), atol=1e-10)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_precomputed_kernel_needs_a_column_for_each_vector(read, form):
    text = KERNEL.replace("1:2 3:1.5", "0:3").replace("2:4.25", "0:1")
    model = read(text.replace("linear", "precomputed"))
    assert_allclose(model.decision_function(form([[1, 2, 4, 8]])), -(2 - 0.5 - 0.25))
    with pytest.raises(ValueError, match="X has 2 features"):
        model.predict(form([[1, 2]]))


def test_zero_based_is_checked(read):
    with pytest.raises(ValueError, match=r"line 10: .*index 0, but zero_based is False"):
        read(KERNEL.replace("2:4.25", "0:4.25"), zero_based=False)
    with pytest.raises(ValueError, match="zero_based must be"):
        read(KERNEL, zero_based="yes")


def test_each_value_is_read_at_its_index_in_any_order(read):
    text = KERNEL.replace("linear", "rbf\ngamma 0.1")
    model = read(text.replace("1:2 3:1.5", "3:1.5 2:0 1:2"))
    assert_array_equal(model.support_vectors_.toarray(), [[2, 0, 1.5], [0, 4.25, 0]])
    for same in model, model.to_sklearn():
        assert_allclose(outputs(same, sparse.csr_array(X)), outputs(read(text), X))


@each([*MODELS, pl.SVC(kernel="precomputed")])
@pytest.mark.parametrize("line_end", [" \n", "\r\n"])
def test_a_cut_at_any_byte_is_refused_or_harmless(estimator, line_end, read, tmp_path):
    rows = X[:6] @ X[:6].T if estimator.get_params().get("kernel") == "precomputed" else X[:6]
    expected = outputs(rewritten(clone(estimator).fit(rows, y[:6]), tmp_path), rows)
    text = re.sub(" ?\n", line_end, (tmp_path / "model").read_text())
    for length in range(len(text)):
        try:
            model = read(text[:length])
        except ValueError:
            continue
        assert_array_equal(outputs(model, rows), expected)


def test_a_huge_index_costs_no_memory(read):
    model = read(KERNEL.replace("linear", "rbf\ngamma 0.1").replace("3:1.5", "2147483647:1.5"))
    expected = 0.25 - 0.5 * np.exp(-0.1 * 2.25) + 0.5 * np.exp(-0.1 * (4 + 4.25**2))
    assert_allclose(model.decision_function(sparse.csr_array([[2, 0]])), expected)


def test_a_search_is_written_as_its_best_model(tmp_path):
    search = pl.SVCCV(Cs=2, gammas=2, cv=2).fit(X, y)
    assert_array_equal(rewritten(search, tmp_path).predict(X), search.predict(X))


@pytest.mark.parametrize("text", [KERNEL, LINEAR])
@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.replace(" \n", "\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: "\n" + text.replace(" ", "\t").replace("\n", "\n\n"),
    ],
    ids=["windows", "trimmed", "old mac", "tabs and blank lines"],
)
def test_other_ways_to_save_a_file_read_the_same(read, text, save):
    rows = sparse.csr_array(X)
    assert_array_equal(outputs(read(save(text)), rows), outputs(read(text), rows))


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("", 1, "is empty"),
        (KERNEL[:30], 2, "ends before"),
        ("+1 1:0.5 2:1\n", 1, "starts with svm_type"),
        (KERNEL.encode("utf-16"), 1, "starts with svm_type"),
        (KERNEL.replace("0.25", "0,25"), 5, "decimal sign"),
        (KERNEL.replace("1.5", "1,5"), 9, "decimal sign"),
        (LINEAR.replace("1.5", "1,5"), 7, "decimal sign"),
        (KERNEL.replace("-0.5 2:4.25 \n", ""), 9, "after 1 of the 2 lines"),
        (KERNEL[:-3], 10, "may have been cut"),
        (KERNEL + "1 1:1\n", 11, "more than the 2 lines"),
        (KERNEL[:-1], 10, "end it with a line break"),
        (KERNEL.replace("1:2 3", "3:2 1:1 3"), 9, "must differ"),
        (KERNEL.replace("0.25", "-nan"), 5, "not a finite number"),
        (KERNEL.replace("0.25", "inf").replace("c_svc", "nu_svr"), 5, "not a finite number"),
        (KERNEL.replace("3:1.5", "3:inf"), 9, "not a finite number"),
        (KERNEL.replace("3:1.5", "3:nan"), 9, "not a finite number"),
        (KERNEL.replace("3:1.5", "3:1e999"), 9, "not a finite number"),
        (KERNEL.replace("3:1.5", "3 1.5"), 9, "index:value"),
        (KERNEL.replace("-0.5 ", ""), 10, "0 coefficients"),
        (KERNEL.replace("linear", "rbf"), 8, "without a line for gamma"),
        (KERNEL.replace("linear", "precomputed"), 9, "0:row"),
        (KERNEL.replace("label 0 1", "label 0 0"), 6, "same label"),
        (KERNEL.replace("label 0 1", "label 0.2 0.7"), 6, "integers"),
        (KERNEL.replace("nr_sv 1 1", "nr_sv 1 2"), 7, "adds up to 3"),
        (KERNEL.replace("nr_class 2", "nr_class 2000000000"), 5, "rho has 1 values"),
        (KERNEL.replace("sv 2", "sv 2000000001").replace("1 1", "1 2000000000"), 10, "ends after"),
        (KERNEL.replace("total_sv 2", "total_sv 1e30"), 4, "integers"),
        (LINEAR.replace("nr_feature 2", "nr_feature 2000000000"), 9, "ends after 3"),
        (LINEAR.replace("L2R_LR", "L3"), 1, "not one of"),
        (LINEAR.replace("-2 ", "-2 1"), 8, "2 weights"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 30 else "",
)
def test_a_damaged_file_gives_its_line(read, text, line, cause):
    with pytest.raises(ValueError, match=f"model, line {line}: .*{cause}"):
        read(text)


@pytest.mark.filterwarnings("error")
def test_a_fuzzed_file_is_read_or_raises_a_value_error(read, tmp_path):
    texts = [KERNEL, LINEAR, KERNEL.replace("1:2 3:1.5", "0:2").replace("2:4.25", "0:1")]
    texts[2] = texts[2].replace("linear", "precomputed")
    for model in MODELS:
        write_model(clone(model).fit(X[:6], y[:6]), tmp_path / "seed")
        texts.append((tmp_path / "seed").read_text())
    chance, outcomes = random.Random(0), []
    strays = ["", "0", "1", "-1", "3", "1e308", "9" * 400, "nan", ":", "\0", "\n", "w", "SV", "٣"]
    for _ in range(4000):
        words = re.split(r"([\s:])", chance.choice(texts))
        for _ in range(chance.randint(1, 2)):
            start = chance.randrange(len(words))
            stray = chance.choice(chance.choice([strays, words]))
            words[start : start + chance.choice([0, 1, 1, 1, 9])] = [stray]
        try:
            read("".join(words)).predict(sparse.csr_array(X[:2]))
            outcomes.append(True)
        except ValueError:
            outcomes.append(False)
    assert 0.05 < np.mean(outcomes) < 0.5


@pytest.mark.parametrize(
    ("model", "labels", "cause"),
    [
        (pl.SVC(), np.array(list("abc"))[y], "32-bit integers.*'a'"),
        (pl.LinearSVC(), y + 2**31, "32-bit integers"),
        (pl.SVC(kernel="laplacian"), y, "no kernel like Laplacian"),
        (pl.SVC(break_ties=True), y, "break_ties"),
        (pl.LinearSVC(), np.eye(3)[y], "multilabel"),
        (make_pipeline(pl.Nystroem(n_components=5), pl.LinearSVC()), y, "pipeline"),
        (pl.KernelRidge(), y, "KernelRidge is neither"),
    ],
)
def test_what_a_file_cannot_hold_is_refused_and_the_old_file_stays(model, labels, cause, tmp_path):
    (path := tmp_path / "model").write_text(KERNEL)
    with pytest.raises(ValueError, match=cause):
        write_model(clone(model).fit(X, labels), path)
    assert path.read_text() == KERNEL


def test_fractional_labels_and_unfitted_models_are_refused(tmp_path):
    model = pl.LinearSVC()
    with pytest.raises(NotFittedError):
        write_model(model, tmp_path / "model")
    model.coef_, model.intercept_, model.classes_ = np.ones((1, 3)), 0.0, np.array([0.2, 0.7])
    with pytest.raises(ValueError, match=r"this model has 0\.7"):
        write_model(model, tmp_path / "model")
