"""Saved models open exactly, now and in later releases.

`python -m tests.estimator.test_saving` writes the current format's file under saved/. A
released file is never written again.
"""

import pickle
import pickletools
from pathlib import Path

import joblib
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import clone

import pylinclf as pl
from pylinclf import kernels as k
from pylinclf._api.saving import FORMAT_VERSION

from ..common import ESTIMATORS, blobs, each, outputs
from ..peers import import_peer

SAVED = Path(__file__).parents[1] / "saved"
needs_numpy_2 = pytest.mark.skipif(
    np.lib.NumpyVersion(np.__version__).major < 2, reason="numpy 1 cannot read numpy 2's pickles"
)
X, y = blobs(18, 3)
X = np.abs(X)
EVERY_KERNEL = (
    (2 * k.RBF().on([0, 1]) + k.Laplacian() * k.ExpDistance() + k.ExpChiSquare() ** 2).exp()
    + (k.Intersection() + k.ChiSquare().warped(np.sqrt)).normalized().polynomial([1, 2])
    + k.Linear().on([0]).scaled_by(np.ravel).on([2])
    + k.Bilinear(np.eye(3)) * k.Polynomial(2)
    + 0.01 * k.Sigmoid()
    + k.Function(np.inner)
    + k.Tanimoto() * k.MinMax()
)
MODELS = [
    *ESTIMATORS,
    pl.SVC(kernel=EVERY_KERNEL, probability=True, random_state=0),
    pl.KernelPCA(2, kernel=np.dot, fit_inverse_transform=True),
    pl.Perceptron(average=True),
    pl.Ridge(penalty_factor=[1, 2, 3], bounds=(0, None)),
]


def assert_same(restored, model):
    assert_array_equal(outputs(restored, X), outputs(model, X))
    assert getattr(restored, "report_", None) == getattr(model, "report_", None)


@each(MODELS)
def test_round_trips_are_exact(estimator, tmp_path):
    model = clone(estimator).fit(X, y)
    joblib.dump(model, tmp_path / "model")
    assert_same(pickle.loads(pickle.dumps(model)), model)
    assert_same(joblib.load(tmp_path / "model", mmap_mode="r"), model)


@each([model for model in MODELS if not callable(getattr(model, "kernel", None))])
def test_round_trips_through_skops_are_exact(estimator):
    skops = import_peer("skops.io")
    model = clone(estimator).fit(X, y)
    saved = skops.dumps(model)
    ours = [name for name in skops.get_untrusted_types(data=saved) if "pylinclf." in name]
    assert_same(skops.loads(saved, trusted=ours), model)


@each(MODELS)
def test_pickles_name_public_modules_only(estimator):
    words = [
        str(word) for _, word, _ in pickletools.genops(pickle.dumps(clone(estimator).fit(X, y)))
    ]
    assert {word for word in words if word.startswith("pylinclf")} <= {
        "pylinclf",
        "pylinclf.kernels",
    }


@pytest.mark.parametrize("value", [pl.SVC(), k.RBF()])
def test_a_newer_format_is_refused(value):
    state = value.__getstate__() | {"_format_version": FORMAT_VERSION + 1}
    with pytest.raises(ValueError, match="Upgrade pylinclf"):
        type(value).__new__(type(value)).__setstate__(state)


@needs_numpy_2
@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_released_formats_still_open(version):
    rows, labels, models, compiled = pickle.loads((SAVED / f"format_{version}.pickle").read_bytes())
    assert compiled == k.Compiled("module", "name", (1.5,))
    for model, expected in models:
        assert_allclose(outputs(model, rows), expected, atol=1e-9)
        assert vars(clone(model).fit(rows, labels)).keys() == vars(model).keys()
    estimators = {name for name in pl.__all__ if hasattr(getattr(pl, name), "fit")}
    assert version < FORMAT_VERSION or {type(model).__name__ for model, _ in models} == estimators


@needs_numpy_2
def test_a_logistic_regression_saved_without_alpha_gets_the_default():
    rows, labels, models, _ = pickle.loads((SAVED / "format_1.pickle").read_bytes())
    model = next(model for model, _ in models if type(model) is pl.LogisticRegression)
    assert model.get_params() == pl.LogisticRegression(tol=1e-12, alpha=1).get_params()
    expected = pl.LogisticRegression(C=0.25, tol=1e-12).fit(rows, labels)
    assert_array_equal(model.set_params(alpha=4).fit(rows, labels).coef_, expected.coef_)


if __name__ == "__main__":
    fitted = [clone(model).fit(X, y) for model in MODELS]
    fitted.append(pl.LogisticRegression(l1_ratio=1).fit(X, y).sparsify())
    contents = X, y, [(m, outputs(m, X)) for m in fitted], k.Compiled("module", "name", (1.5,))
    (SAVED / f"format_{FORMAT_VERSION}.pickle").write_bytes(pickle.dumps(contents, protocol=5))
