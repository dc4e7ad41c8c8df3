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
    release,
    require_numpy,
    require_plain_run,
    require_weight_in_each,
    twin_of,
)


def path(
    X: Any,
    y: Array,
    *,
    solver: str = "lbfgs",
    check_input: bool = True,
    fit_intercept: bool = True,
    tol: float = 1e-4,
    max_iter: int = 100,
    coef: Array | None = None,
    **options: Any,
) -> tuple[Array | None, ...]:
    """For each C, the coefficients and then any intercept; the grid; and the steps for each."""
    if solver == "liblinear" or check_input:  # the first has its own substitute
        raise NotCoveredError
    require_numpy(X, y)
    require_plain_run(max_iter, 100, options.get("verbose"))
    decline_if(hasattr(options.get("estimator"), "_skl_callbacks"), "it has callbacks")
    labels, weights, outputs = _targets(y, **options)
    Cs, ratio, grids = _penalties(X.dtype, **options)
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
    return tables if outputs > 1 else tables[:, 0], *grids, steps


def _penalties(
    dtype: Any,
    Cs: Any = None,
    alphas: Any = None,
    l1_ratio: Any = None,
    penalty: str | None = "elasticnet",
    **_: Any,
) -> tuple[Array, Any, list[Array | None]]:
    """Each C, the L1 part, and the grid as their path returns it.

    From 1.10 there is no ``penalty``, and the grid is either ``alphas`` or ``Cs``.
    """
    ratio = {"l1": 1, "elasticnet": l1_ratio}.get(penalty or "", 0)
    if Cs is None:
        alphas = np.logspace(4, -4, alphas) if isinstance(alphas, Integral) else alphas
        with np.errstate(divide="ignore", over="ignore"):
            return 1 / np.asarray(alphas, np.float64), ratio, [np.asarray(alphas, dtype), None]
    Cs = np.logspace(-4, 4, Cs) if isinstance(Cs, Integral) else np.asarray(Cs)
    return Cs, ratio, [None, np.asarray(Cs, dtype)] if release() >= (1, 10) else [Cs]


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
    From 1.10, y holds positions in ``classes``, and the weights include the classes' own.
    """
    classes = np.unique(y) if classes is None else classes
    classes = np.arange(len(classes)) if release() >= (1, 10) else classes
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
