"""Every type of label gives the results that small integers do."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn import clone

import pylinclf as pl
from pylinclf import metrics

from ..common import blobs, dense, each

X, y = blobs(60, 3, sep=1.5)
WORDS = ["a", "a word too long to be stored inline", "b" * 300]
BIG = [2**60, 2**60 + 1, 2**60 + 2]


def string_array(values, **options):
    if not hasattr(np.dtypes, "StringDType"):
        pytest.skip("StringDType needs numpy 2")
    return np.array(values, dtype=np.dtypes.StringDType(**options))


TYPES = {
    "StringDType": (WORDS, string_array),
    "bytes array": ([b"a", b"b", b"\xff"], np.array),
    "bytes column": ([b"a", b"b", b"\xff"], pd.Series),
    "bytes with zeros": ([b"\0", b"\0\0", b"\1"], list),
    "Int64": (BIG, lambda values: pd.Series(values, dtype="Int64")),
    "UInt64": (
        [1, 2**63, 2**63 + 1],
        lambda values: pd.Series(np.array(values, "u8"), dtype="UInt64"),
    ),
    "beyond one dtype": ([-1, 2**63, 2**63 + 1], list),
}


@pytest.fixture(params=TYPES)
def rename(request):
    names, container = TYPES[request.param]
    return lambda codes: container([names[code] for code in codes])


@each([pl.LogisticRegression(), pl.SVC(), pl.KernelPerceptron(), pl.SVCCV(Cs=2, gammas=1, cv=2)])
@pytest.mark.parametrize("classes", [2, 3])
def test_fit_score_and_class_weight(estimator, rename, classes):
    codes = y.clip(3 - classes)
    plain = clone(estimator).set_params(class_weight={1: 3}).fit(X, codes)
    heavy = next(iter(rename([1])))
    model = clone(estimator).set_params(class_weight={heavy: 3}).fit(X, rename(codes))
    assert model.predict(X).tolist() == list(rename(plain.predict(X)))
    assert model.score(X + 1, rename(codes)) == np.mean(plain.predict(X + 1) == codes) < 1
    weights = np.arange(60)
    expected = np.average(plain.predict(X + 1) == codes, weights=weights)
    assert model.score(X + 1, rename(codes), weights) == pytest.approx(expected)


def test_partial_fit(rename):
    plain, model = pl.Perceptron(), pl.Perceptron()
    for rows in np.s_[:30], y == 1:
        plain.partial_fit(X[rows], y[rows], classes=[0, 1, 2])
        model.partial_fit(X[rows], rename(y[rows]), classes=rename([2, 0, 1]))
    assert_array_equal(model.coef_, plain.coef_)


def test_metrics(rename):
    guess, shares = np.roll(y, 1) * (X[:, 0] > 0), np.exp(X) / np.exp(X).sum(axis=1)[:, None]
    for measure in (
        lambda name: metrics.accuracy_score(name(y), name(guess)),
        lambda name: metrics.confusion_matrix(name(y), name(guess), labels=name([2, 1])),
        lambda name: metrics.f1_score(name(y), name(guess), average=None),
        lambda name: metrics.recall_score(
            name(y.clip(1)), name(guess.clip(1)), pos_label=next(iter(name([2])))
        ),
        lambda name: metrics.roc_auc_score(name(y), shares, multi_class="ovr"),
        lambda name: metrics.roc_auc_score(name(y), X[:, 0], pos_label=next(iter(name([1])))),
    ):
        assert_array_equal(measure(rename), measure(np.array))


def test_signed_and_unsigned_labels_meet_exactly():
    signed = np.array(BIG)[y]
    unsigned = signed.astype(np.uint64)
    assert_array_equal(metrics.confusion_matrix(signed, unsigned), 20 * np.eye(3))
    model = pl.Perceptron().partial_fit(X, unsigned, classes=BIG)
    assert_array_equal(model.coef_, pl.Perceptron().partial_fit(X, y, classes=[0, 1, 2]).coef_)


def test_score_takes_a_column_and_dates():
    model = pl.LinearSVC().fit(X, y)
    dates = y.astype("datetime64[D]")
    expected = np.mean(model.predict(X) == y)
    assert model.score(X, y[:, None]) == pl.LinearSVC().fit(X, dates).score(X, dates) == expected


def test_labels_that_cannot_match_are_refused():
    words = np.array(["a", "b", "c"])[y]
    model = pl.LinearSVC().fit(X, words)
    for labels, cause in [(y, "numbers"), (words.astype(bytes), "bytes"), (y + 0.5, "continuous")]:
        with pytest.raises(ValueError, match=cause):
            model.score(X, labels)
    with pytest.raises(ValueError, match="text and the other bytes"):
        metrics.accuracy_score(words, words.astype(bytes))
    with pytest.raises(ValueError, match="missing"):
        model.fit(X, string_array([*words[1:].tolist(), None], na_object=None))


def test_arrow_nulls_are_missing_in_targets_groups_and_tables():
    pa = pytest.importorskip("pyarrow")
    X, y = blobs(100)
    column = pa.chunked_array([pa.array([1.0, 2.0, None, 1.0] * 25).dictionary_encode()])
    with pytest.raises(ValueError, match="NaN"):
        pl.KernelRidge().fit(X, column)
    with pytest.raises(ValueError, match="NaN"):
        pl.SVR().fit(X, y).score(X, column)
    with pytest.raises(ValueError, match="groups has missing"):
        pl.LogisticRegressionCV().fit(X, y, groups=column)
    words = pa.array(["a", "b", None, "a"] * 25)
    plain, coded = (
        pl.preprocessing.make_table_encoder().fit_transform(pa.table({"word": each}))
        for each in (words, pa.chunked_array([words.dictionary_encode()]))
    )
    assert_array_equal(dense(coded), dense(plain))
