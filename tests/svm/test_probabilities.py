"""Platt's probabilities, where rows or memory are scarce."""

import numpy as np
import pytest

from pylinclf import SVC, NuSVC, _core
from pylinclf._runtime import memory

from ..common import blobs


@pytest.mark.parametrize(
    ("model", "sizes", "features"),
    [
        (SVC(), [2], 20),
        (NuSVC(), [2], 20),
        (SVC(), [3], 200),
        (SVC(C=0.1), [4], 20),
        (SVC(C=100), [2, 3], 20),
        (SVC(kernel="linear"), [1, 2, 7, 12], 200),
    ],
    ids=str,
)
def test_with_few_rows_the_likeliest_class_is_as_good_as_predict(model, sizes, features):
    X, y = blobs(1000, 20, features, 4 if features == 20 else 6)
    rank = np.arange(1000) // 20
    train, test = rank < np.resize(sizes, 20)[y], rank >= 12
    model.set_params(probability=True, random_state=0).fit(X[train], y[train])
    likeliest = model.predict_proba(X[test]).argmax(axis=1)
    assert np.mean(likeliest == y[test]) > model.score(X[test], y[test]) - 0.05 > 0.4


def test_decisions_that_are_noise_give_the_classes_shares():
    X, _ = blobs(300, d=100, sep=0)
    model = SVC(probability=True, random_state=0).fit(X, np.arange(300) % 10 == 0)
    assert model.probA_ <= 0
    assert model.predict_proba(blobs(300, d=100, sep=0, seed=1)[0])[:, 1].mean() < 0.15


def test_probabilities_that_cannot_fit_in_memory_are_refused_before_any_fit(monkeypatch):
    monkeypatch.setattr(memory, "available_bytes", lambda: 400 * 2**20)
    monkeypatch.setattr(_core, "fit_svm", lambda *_: pytest.fail("a fit has begun"))
    with pytest.raises(MemoryError, match="400 classes"):
        SVC(probability=True).fit(*blobs(4000, 400))
