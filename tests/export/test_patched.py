"""to_sklearn while another library has put its own classes under scikit-learn's names."""

import importlib
import pickle

import pytest
from numpy.testing import assert_allclose
from sklearn import clone
from sklearn.metrics import make_scorer
from sklearn.model_selection import TunedThresholdClassifierCV
from sklearn.pipeline import make_pipeline

import pylinclf as pl
from pylinclf.preprocessing import make_table_encoder

from ..common import blobs, each, outputs

PATCHED = {
    "svm": "SVC NuSVC SVR NuSVR OneClassSVM LinearSVC LinearSVR",
    "linear_model": "LogisticRegression RidgeClassifier Perceptron",
    "decomposition": "KernelPCA",
    "preprocessing": "StandardScaler OneHotEncoder",
    "metrics": "roc_auc_score",
}


@pytest.fixture(params=["subclasses", "strangers"])
def patch(request, monkeypatch):
    """As sklearnex.patch_sklearn does it, by setting attributes of the public modules."""
    for package, names in PATCHED.items():
        module = importlib.import_module(f"sklearn.{package}")
        for name in names.split():
            original = getattr(module, name)
            is_subclass = request.param == "subclasses" and isinstance(original, type)
            other = type(name, (original,) * is_subclass, {"__module__": "accelerator"})
            monkeypatch.setattr(module, name, other)


@pytest.mark.usefixtures("patch")
@each(
    [
        *(getattr(pl, name)() for name in f"{PATCHED['svm']} {PATCHED['linear_model']}".split()),
        make_pipeline(make_table_encoder(), pl.KernelPCA(2), pl.SVCCV(Cs=2, gammas=2, cv=2)),
        TunedThresholdClassifierCV(pl.SVC(), scoring=make_scorer(pl.metrics.roc_auc_score), cv=2),
    ]
)
def test_an_export_is_of_scikit_learns_own_classes(estimator):
    X, y = blobs(60)
    model = clone(estimator).fit(X, y)
    saved = pickle.dumps(pl.to_sklearn(model))
    assert b"accelerator" not in saved
    assert_allclose(pickle.loads(saved).predict(X), model.predict(X), atol=1e-9)
    assert_allclose(outputs(pickle.loads(saved), X), outputs(model, X), atol=1e-9)
