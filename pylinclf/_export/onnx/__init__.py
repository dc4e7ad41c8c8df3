"""A fitted model as an ONNX graph that has been seen to give the same answers."""

import importlib
from typing import Any


def to_onnx(model: Any, X: Any) -> Any:
    """Convert a fitted model, pipeline or search to ONNX, and check the result in onnxruntime.

    The check is on X, and on rows that are made up to reach each class, both sides of the
    boundaries, and unseen and missing categories. It needs the ``onnx`` extra.

    Parameters
    ----------
    model : estimator
        Fitted. It is left as it was.
    X : array-like, sparse matrix or DataFrame of shape (n_samples, n_features)
        One row or more, of the types that will be served. A matrix gives one dense input, "X", and
        a frame gives an input for each column.

    Returns
    -------
    onnx.ModelProto
        A classifier's outputs are "label" and "probabilities", which holds the scores if the model
        has no ``predict_proba``. A regressor's or a transformer's output is "variable".

    Raises
    ------
    ValueError
        If a part cannot be converted, or the graph's answers differ from the model's by more than
        float32 explains.

    Examples
    --------
    >>> from pylinclf import SVC, to_onnx
    >>> model = SVC().fit([[0.0], [1.0], [4.0], [5.0]], ["low", "low", "high", "high"])
    >>> [output.name for output in to_onnx(model, [[2.0]]).graph.output]  # doctest: +SKIP
    ['label', 'probabilities']
    """
    for library in "onnx", "onnxruntime":
        try:
            importlib.import_module(library)
        except ImportError as error:
            raise ImportError(
                f"to_onnx needs {library}, which is in pylinclf's 'onnx' extra. Run: "
                "pip install onnx onnxruntime skl2onnx"
            ) from error
    from .convert import convert  # it imports much of scikit-learn

    return convert(model, X)
