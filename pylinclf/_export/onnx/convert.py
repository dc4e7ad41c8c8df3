"""A model's outputs, named and shaped as skl2onnx has them with ``zipmap=False``."""

import itertools
import math
import warnings
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from ..._data.points import Array
from ..parts import exported_part
from .check import verified_model
from .graph import Outputs, Tensor
from .inputs import Inputs, Rows, rows_at_once
from .predictors import answers
from .probes import Prober
from .steps import transformed


def convert(model: Any, X: Any) -> Any:
    if isinstance(model, type) or not hasattr(model, "fit"):
        raise TypeError(f"to_onnx needs a fitted estimator, not a {type(model).__name__}.")
    check_is_fitted(model)
    model = exported_part(model)
    # If the model refuses X, its own error says why.
    shape = np.shape(model.predict(X) if hasattr(model, "predict") else model.transform(X))
    width = math.prod(shape[1:])
    inputs = Inputs(X)
    if inputs.is_matrix and inputs.width != getattr(model, "n_features_in_", inputs.width):
        raise ValueError(
            f"X has {inputs.width} features, but the model has {model.n_features_in_}."
        )
    # Warnings about made-up rows would only puzzle.
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        methods, outputs = _outputs(model, inputs, width)
        arguments = inputs.finish()
        probes = Prober(model, inputs).rows()
        step = rows_at_once(inputs.width + width, 512)
        batches = itertools.chain(
            ((inputs.rows(slice(start, start + step)), True) for start in range(0, shape[0], step)),
            ((probes[start : start + step], False) for start in range(0, len(probes), step)),
        )
        return verified_model(model, methods, inputs, arguments, outputs, batches)


def _outputs(model: Any, inputs: Inputs, width: int) -> tuple[list[str], Outputs]:
    """The methods of the model that the graph stands for, and its output for each."""
    rows = Rows.of(inputs)
    is_transformer = not hasattr(model, "predict")
    result: Any = (
        transformed(model, rows).numbers(model) if is_transformer else answers(model, rows)
    )
    dtypes = [tensor.attributes["dtype"] for tensor in inputs.tensors]
    real = np.float64 if np.float64 in dtypes else np.float32
    if is_transformer:
        return ["transform"], {"variable": (result, real, [None, width])}
    if result.choices is None:
        return ["predict"], {"variable": (result.scores, real, [None, width])}
    choices, methods = result.choices.cast(np.int64), ["predict", "decision_function"]
    if not hasattr(model, "classes_"):
        signs = Tensor("Gather", np.array([-1, 1], np.int64), choices)
        return methods, {
            "label": (signs, np.int64, [None, 1]),
            "scores": (result.scores, real, [None, 1]),
        }
    labels, values = _labels(np.asarray(model.classes_)), result.probabilities
    if values is not None:
        methods[1] = "predict_proba"
    else:
        values = result.scores * [-1, 1] if len(labels) == 2 and width == 1 else result.scores
    label: Any = (Tensor("Gather", labels, choices.flat()), labels.dtype, [None])
    return methods, {
        "label": label if width == 1 else (choices, np.int64, [None, width]),
        "probabilities": (values, real, [None, None]),
    }


def _labels(classes: Array) -> Array:
    """As text, int64 or float64, whichever is the first to hold them."""
    if all(isinstance(label, str) for label in classes):
        return np.array([str.__str__(label) for label in classes], dtype=object)
    if (numbers := np.array(classes.tolist())).dtype.kind in "biuf":
        for dtype in np.int64, np.float64:
            if numbers.astype(dtype).tolist() == classes.tolist():
                return numbers.astype(dtype)
    raise ValueError(f"ONNX has no type for labels such as {classes[-1]!r}. Use text or integers.")
