"""Weightless classes, unusual labels and assigned weights, on Dask."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning

import pylinclf as pl

from ..common import blobs

pytestmark = pytest.mark.external
da = pytest.importorskip("dask.array")
X, y = blobs(60, 3)


def lazy(array):
    return da.from_array(array, (25, *array.shape[1:]))


@pytest.mark.parametrize("kind", [pl.LogisticRegression, pl.LinearSVC, pl.RidgeClassifier])
@pytest.mark.parametrize("live", [[1], [0, 2]])
def test_weightless_classes(kind, live):
    weights = 1.0 * np.isin(y, live)
    model = kind(tol=1e-12).fit(lazy(X), lazy(y), lazy(weights))
    expected = kind(tol=1e-12).fit(X, y, weights).decision_function(X)
    assert_allclose(model.decision_function(X), expected, atol=1e-5)


@pytest.mark.parametrize("names", [[b"a", b"b", b"c"], [2**60, 2**60 + 1, 2**60 + 2]])
def test_labels(names):
    labels = lazy(np.array(names)[y])
    score = pl.LinearSVC().fit(lazy(X), labels).score(lazy(X), labels)
    assert score == pytest.approx(pl.LinearSVC().fit(X, y).score(X, y))


def test_assigned_weights():
    model = pl.LinearSVC()
    model.coef_, model.intercept_, model.classes_ = [[1, 0, 0]], 0, ["no", "yes"]
    assert_array_equal(model.predict(lazy(X)).compute(), np.where(X[:, 0] > 0, "yes", "no"))


def test_every_row_counts_in_a_columns_magnitude():
    X, y = blobs(1280, sep=1)
    X = np.column_stack([X, 1e-200 * (np.arange(1280) % 10 == 9)])
    with pytest.raises(ValueError, match="too small"):
        pl.RidgeClassifier(alpha=0).fit(da.from_array(X, -1), y)


@pytest.mark.parametrize("kind", [pl.LogisticRegression, pl.LinearSVC, pl.RidgeClassifier])
def test_classes_add_no_passes_after_the_time_limit(kind, monkeypatch):
    monkeypatch.setattr("pylinclf._dask.blocks._SHARE_TO_PERSIST", 0)

    def passes(classes):
        reads = []
        counted = da.from_array(X, -1).map_blocks(lambda rows: reads.append(1) or rows, meta=X[:0])
        with pytest.warns(ConvergenceWarning, match="max_time"):
            model = kind(max_time=0).fit(counted, np.arange(60) % classes)
        assert model.predict(X).shape == (60,)
        return len(reads)

    assert passes(20) == passes(3) <= 5
