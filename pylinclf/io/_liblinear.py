"""LIBLINEAR's model file. After the header, each feature has a line with its weight in each score.

Unless ``bias`` is negative, one more line follows, for a constant feature of that value. Of two
classes the first wins if the first score is positive. Of more, the first with the top score does.
"""

from array import array
from typing import Any

import numpy as np
import scipy.sparse as sp

from .._data.points import Array
from .._linear.classifier import LinearClassifier
from .._linear.logistic import LogisticRegression
from .._linear.svc import LinearSVC
from .._linear.svr import LinearSVR
from .._model.access import model_of, objective_of, with_model
from .._model.classes import Classes
from .._model.linear import LinearModel
from .._model.svm import SvmModel
from .._runtime.warning import warn
from .._svm.one_class import OneClassSVM
from ..kernels import Linear
from ._text import ModelText, spelled, spelled_labels

_CRAMMER_SINGER = "MCSVM_CS"  # the only type with two scores for two classes
_SOLVERS: dict[str, tuple[Any, dict[str, Any]]] = {
    "L2R_LR": (LogisticRegression, {}),
    "L2R_LR_DUAL": (LogisticRegression, {}),
    "L1R_LR": (LogisticRegression, {"l1_ratio": 1.0}),
    "L2R_L2LOSS_SVC": (LinearSVC, {}),
    "L2R_L2LOSS_SVC_DUAL": (LinearSVC, {}),
    "L2R_L1LOSS_SVC_DUAL": (LinearSVC, {"loss": "hinge"}),
    "L1R_L2LOSS_SVC": (LinearSVC, {"penalty": "l1"}),
    _CRAMMER_SINGER: (LinearSVC, {"loss": "hinge"}),
    "L2R_L2LOSS_SVR": (LinearSVR, {"loss": "squared_epsilon_insensitive"}),
    "L2R_L2LOSS_SVR_DUAL": (LinearSVR, {"loss": "squared_epsilon_insensitive"}),
    "L2R_L1LOSS_SVR_DUAL": (LinearSVR, {}),
    "ONECLASS_SVM": (OneClassSVM, {"kernel": "linear"}),
}
_HEADINGS = ("solver_type", "nr_class", "label", "nr_feature", "bias", "rho", "w")


def read_liblinear(text: ModelText, first_index: int | None) -> Any:
    text.allow_only(_HEADINGS)
    solver = text.choice("solver_type", _SOLVERS)
    kind, parameters = _SOLVERS[solver]
    is_classifier = issubclass(kind, LinearClassifier)
    count = text.class_count(is_classifier)
    labels = text.labels(count) if is_classifier else np.empty(0)
    scores = 1 if count == 2 and solver != _CRAMMER_SINGER else count
    coef, intercepts, has_bias = _read_weights(text, scores)
    if first_index == 0:  # LIBLINEAR trains only on rows without index 0
        coef = np.pad(coef, [(0, 0), (1, 0)])
    columns: dict[str, Any] = {
        "features": coef.shape[1],
        "first_index": int(first_index != 0),
        "is_first_index_known": first_index is not None,
    }
    if kind is OneClassSVM:  # a kernel machine whose only support vector is w
        machine = SvmModel(
            kernel=Linear(),
            vectors=sp.csr_array(coef),
            support=np.zeros(1, np.int32),
            sizes=np.array([1, 0], np.int32),
            coef=np.ones((1, 1)),
            intercepts=intercepts - text.numbers("rho", 1),
            **columns,
        )
        return with_model(kind(**parameters), machine)
    classes = None
    if is_classifier:
        order = np.argsort(labels)
        classes = Classes(labels[order], tie_order=np.argsort(order))
        if count == 2:  # a score of zero goes to the second label
            sign, classes.tie_order = 1 if labels[0] > labels[1] else -1, order[::-1]
            coef, intercepts = sign * coef[:1], sign * intercepts[:1]
        else:
            coef, intercepts = coef[order], intercepts[order]
            classes.is_one_vs_rest = kind is LogisticRegression
    model = LinearModel(coef, intercepts, classes=classes, **columns)
    return with_model(kind(**parameters, fit_intercept=has_bias), model)


def _read_weights(text: ModelText, scores: int) -> tuple[Array, Array, bool]:
    """The coefficients, the intercepts, and whether the model has any."""
    features, bias = text.integer("nr_feature"), text.numbers("bias", 1).item()
    lines, weights = text.body(features + (bias >= 0), "nr_feature", " \t\n"), array("d")
    text.require_memory(24 * min(features * scores, len(text.content)))  # three float64 copies
    for number, line in lines:
        if len(words := line.split()) != scores:
            text.fail(number, f"the line has {len(words)} weights, and needs {scores}")
        weights.extend(text.number(word, number) for word in words)
    table = np.reshape(weights, (-1, scores))
    with np.errstate(over="ignore"):
        intercepts = bias * table[-1] if bias >= 0 else np.zeros(scores)
    if not np.isfinite(intercepts).all():
        text.fail_at("bias", "bias times its weight overflows")
    return (table[:features] if features else np.zeros((1, scores))).T, intercepts, bias >= 0


def liblinear_lines(estimator: Any) -> list[str]:
    model = model_of(estimator)
    coef, intercepts, count, label_lines = model.dense_coef(), model.intercepts, 2, []
    if model.classes:
        labels, coef, intercepts = _in_file_order(model.classes, coef, intercepts)
        count, label_lines = len(labels), [f"label {spelled_labels(labels)}"]
    if model.first_index == 0:
        if coef[:, 0].any():
            raise ValueError("The model was read as zero-based, and LIBLINEAR has no index 0.")
        coef = coef[:, 1:]
    if not model.classes and len(coef) > 1:
        raise ValueError("A LIBLINEAR file holds one target, and this model has several.")
    has_bias = intercepts.any()
    table = np.vstack([coef.T, intercepts]) if has_bias else coef.T
    body = [f"{spelled(row)} " for row in table]
    return [
        f"solver_type {_solver_type(estimator, model.classes)}",
        f"nr_class {count}",
        *label_lines,
        f"nr_feature {coef.shape[1]}",
        f"bias {1 if has_bias else -1}",
        "w",
        *body,
    ]


def _in_file_order(classes: Classes, coef: Array, intercepts: Array) -> tuple[Array, Array, Array]:
    """The labels, coefficients and intercepts, so ordered that ties end as they do here."""
    if classes.label_format:
        raise ValueError(
            "LIBLINEAR gives each row one label, so its file cannot hold a multilabel model."
        )
    labels = classes.labels
    order = np.arange(len(labels)) if classes.tie_order is None else classes.tie_order
    if len(order) != 2:
        return labels[order], coef[order], intercepts[order]
    sign = -1 if order[0] else 1
    return labels[order[::-1]], sign * coef, sign * intercepts


def _solver_type(estimator: Any, classes: Classes | None) -> str:
    """The nearest of LIBLINEAR's. It decides only whether the file gives probabilities."""
    if classes is None:
        is_squared = getattr(estimator, "loss", "squared").startswith("squared")
        return "L2R_L2LOSS_SVR" if is_squared else "L2R_L1LOSS_SVR_DUAL"
    if not classes.is_softmax:
        if getattr(estimator, "loss", None) == "hinge":
            return "L2R_L1LOSS_SVC_DUAL"
        return "L1R_L2LOSS_SVC" if getattr(estimator, "penalty", None) == "l1" else "L2R_L2LOSS_SVC"
    if len(classes.labels) <= 2 or classes.is_one_vs_rest:
        return "L1R_LR" if objective_of(estimator).l1 == 1 else "L2R_LR"
    warn(
        "LIBLINEAR has no softmax, and would give other probabilities for more than two classes. "
        f"The file is of type {_CRAMMER_SINGER}, which gives this model's labels and scores only."
    )
    return _CRAMMER_SINGER
