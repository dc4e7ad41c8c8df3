"""In place of the path that LogisticRegression and each fold of LogisticRegressionCV ask for."""

from numbers import Integral
from typing import Any

import numpy as np

from .._data.points import Array
from .._data.targets import as_training_weights, score_count
from .._linear.logistic import LogisticRegression
from .substitute import NotCoveredError, decline_if
from .twins import (
    class_factors,
    iterations_of,
    path_for,
    require_numpy,
    require_plain_run,
    require_weight_in_each,
    twin_of,
)


def path(
    X: Any,
    y: Array,
    *,
    Cs: Any = 10,
    solver: str = "lbfgs",
    check_input: bool = True,
    penalty: str | None = "l2",
    l1_ratio: float | None = None,
    fit_intercept: bool = True,
    tol: float = 1e-4,
    max_iter: int = 100,
    coef: Array | None = None,
    **options: Any,
) -> tuple[Array, Array, Array]:
    """For each C, the coefficients and then any intercept; ``Cs``; and the steps for each."""
    if solver == "liblinear" or check_input:  # the first has its own substitute
        raise NotCoveredError
    require_numpy(X, y)
    require_plain_run(max_iter, 100, options.get("verbose"))
    decline_if(hasattr(options.get("estimator"), "_skl_callbacks"), "it has callbacks")
    labels, weights, outputs = _targets(y, **options)
    Cs = np.logspace(-4, 4, Cs) if isinstance(Cs, Integral) else np.asarray(Cs)
    ratio = {"l1": 1, "elasticnet": l1_ratio}.get(penalty or "", 0)
    twin = twin_of(LogisticRegression, tol, l1_ratio=ratio, fit_intercept=fit_intercept)
    width, start = X.shape[1] + fit_intercept, None
    if coef is not None:
        shapes = [(outputs, width), (width,)] if outputs == 1 else [(outputs, width)]
        decline_if(coef.shape not in shapes, "the warm start has another shape")
        start = np.zeros((outputs, X.shape[1] + 1))
        start[:, :width] = coef
    models = path_for(twin, X, labels, weights, Cs, start)
    # Each table is column-major, as theirs are, which sparse rows read fastest.
    tables = np.empty((len(Cs), width, outputs), X.dtype).transpose(0, 2, 1)
    for table, model in zip(tables, models, strict=True):
        table[:, : X.shape[1]] = model.dense_coef()
        table[:, X.shape[1] :] = model.intercepts[:, None]
    steps = np.array([iterations_of(model, max_iter) for model in models], dtype=np.int32)
    return tables if outputs > 1 else tables[:, 0], Cs, steps


def _targets(
    y: Array,
    classes: Array | None = None,
    pos_class: Any = None,
    multi_class: str | None = None,
    class_weight: Any = None,
    sample_weight: Any = None,
    **_: Any,
) -> tuple[Array, Array, int]:
    """The labels, the weights and the number of scores.

    Before 1.8 there are no ``classes``, and the problem may be ``pos_class`` against the rest.
    """
    classes = np.unique(y) if classes is None else classes
    labels, weights = np.searchsorted(classes, y), as_training_weights(sample_weight, len(y))
    if multi_class == "multinomial":
        decline_if(len(classes) == 2, "it asks for a softmax of two classes")
    is_binarised = multi_class == "ovr"
    if is_binarised and class_weight == "balanced":
        classes, y, pos_class = np.arange(2), (y == pos_class).astype(np.int64), 1
        labels = y
    if class_weight is not None:
        weights = weights * class_factors(class_weight, classes, y, weights)[labels]
    if is_binarised:
        classes, labels = np.arange(2), (y == pos_class).astype(np.int64)
    require_weight_in_each(labels, weights, max(len(classes), 2))
    return labels, weights, score_count(classes)
