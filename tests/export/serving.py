"""Serving an ONNX model as a user would, with nothing of pylinclf."""

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

import pylinclf as pl

from ..common import dense
from ..peers import import_peer

TYPES = {"float": "f4", "double": "f8", "int64": "i8", "int32": "i4", "bool": "?", "string": "O"}


def to_onnx(model, X):
    import_peer("onnxruntime")
    onnx = import_peer("onnx")
    proto = pl.to_onnx(model, X)
    assert isinstance(proto, onnx.ModelProto)
    onnx.checker.check_model(proto, full_check=True)
    return proto


def serve(proto, X):
    session = import_peer("onnxruntime").InferenceSession(proto.SerializeToString())
    feed = {}
    for given in session.get_inputs():
        values = X[given.name].to_numpy()[:, None] if hasattr(X, "columns") else dense(X)
        feed[given.name] = np.asarray(values, TYPES[given.type.removeprefix("tensor(")[:-1]])
    return session.run(None, feed)


def assert_serves_the_same(model, example, X):
    """Export with the example, and compare on X."""
    first, *others = serve(to_onnx(model, example), X)
    if getattr(X, "dtype", None) == np.float32:
        X = X.astype(float)  # or scikit-learn's steps would round
    expected = dense(model.predict(X) if hasattr(model, "predict") else model.transform(X))
    if not others:
        assert_allclose(first, expected.reshape(len(first), -1), rtol=1e-6, atol=1e-6)
        return
    assert_array_equal(first if hasattr(model, "classes_") else first[:, 0], expected)
    if hasattr(model, "predict_proba"):
        assert_allclose(others[0], model.predict_proba(X), atol=1e-6)
    else:
        scores = model.decision_function(X).reshape(len(first), -1)
        assert_allclose(others[0][:, -scores.shape[1] :], scores, rtol=1e-6, atol=1e-6)
