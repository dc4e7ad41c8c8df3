"""One estimator fitted at many strengths of its penalty."""

import math
import time
from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.base import clone, is_regressor

from .._api.parameters import POSITIVE_OR_INFINITE
from .._data.points import Array, Points, is_dask, refuse_dask
from .._data.targets import as_training_weights
from .._data.values import as_values
from .._estimator.base import Estimator
from .._estimator.posing import checked, fit_path, pose, read_rows, with_C
from .._kernel_methods.pca import KernelPCA
from .._linear.base import LinearEstimator
from .._linear.classifier import LinearClassifier
from .._linear.null_model import null_slope
from .._linear.perceptron import Perceptron
from .._linear.svr import LinearSVR
from .._model.access import objective_of
from .._runtime.run import execution
from .._svm.base import SupportVectorMachine
from .._svm.svr import SupportVectorRegressor
from .grid import SIZE, is_count, list_of
from .scales import factor_unit, finest_unit, squared_radii, target_unit, weight_unit

# An L1 path spans this factor. With more features than rows, it fits them all much sooner.
_L1_SPAN, _WIDE_L1_SPAN = 1e4, 1e3
# It goes on to this many times the C at which noise in its smallest column would be selected.
_L1_REACH = 10
# An L2 path ends where C times the rows' squared radius is this.
_STIFFEST = 1e3
_UNPENALISED = (KernelPCA, Perceptron)  # though they have an alpha


def range_of_C(
    model: Any, points: Points, y: Any, weights: Array, wide_span: float = _WIDE_L1_SPAN
) -> tuple[float, float]:
    """From a penalty that leaves next to no model, to one that hardly restrains it."""
    work = execution(model.n_jobs)
    objective = objective_of(with_C(model, 1)) if isinstance(model, LinearEstimator) else None
    # The C that has the effect of 1 on a summed loss, with factors of 1.
    per_sum = 2 * weights.sum() if objective and objective.is_mean else 1
    per_sum *= factor_unit(model, points)
    if objective and objective.l1 and (slope := null_slope(pose(model, points, y, weights), work)):
        span = wide_span if points.features > np.count_nonzero(weights) else _L1_SPAN
        noise = finest_unit(points, weights, model.fit_intercept) / per_sum
        noise *= math.sqrt(weights.sum() * weight_unit(weights))
        if is_regressor(model):
            noise *= target_unit(as_values(y, len(points), takes_many=True), weights)
        return objective.l1 / slope, objective.l1 * max(span / slope, _L1_REACH / noise)
    units = per_sum / squared_radii(model, points, weights, work)
    is_tube = isinstance(model, LinearSVR) and model.loss == "epsilon_insensitive"
    if is_tube or isinstance(model, SupportVectorRegressor):
        units *= target_unit(as_values(y, len(points)), weights)
    return units[0] / weights.sum(), units[1] * _STIFFEST / weight_unit(weights)


def regularization_path(
    estimator: Any, X: Any, y: Any, Cs: Any = 20, sample_weight: Any = None
) -> list[Any]:
    """Fit copies of an estimator at many values of C, each starting from those before it.

    Every copy meets the estimator's ``tol``, or warns, as a fit of its own would. ``max_time``
    limits the whole path.

    Parameters
    ----------
    estimator : estimator
        One of this library's models that has a ``C``, or an ``alpha``, which is set to 1 / C. It
        is not changed.
    {X/search, y/search}
    Cs : list of float, or int, default=20
        The values of C, or how many to space geometrically over the range in which the model
        changes on this data. With an L1 penalty, that starts where the first penalised feature
        enters.
    {sample_weight}

    Returns
    -------
    list of estimators
        The fitted copies, from the smallest C, which is the strongest penalty, to the largest.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from sklearn.preprocessing import scale
    >>> from pylinclf import LogisticRegression, regularization_path
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> path = regularization_path(LogisticRegression(l1_ratio=1), scale(X), y, Cs=5)
    >>> [int((model.coef_ != 0).sum()) for model in path][:3]
    [0, 5, 13]
    """
    Cs = 20 if Cs is None else Cs
    (list_of(POSITIVE_OR_INFINITE) | SIZE).check("Cs", Cs, "regularization_path")
    has_penalty = hasattr(estimator, "C") or hasattr(estimator, "alpha")
    if not (isinstance(estimator, Estimator) and has_penalty) or isinstance(
        estimator, _UNPENALISED
    ):
        raise TypeError(
            "A path needs one of pylinclf's models with a C or an alpha; got a "
            f"{type(estimator).__name__}. For a pipeline, transform X, and pass the last step."
        )
    model = checked(with_C(clone(estimator), 1))
    if isinstance(model, LinearClassifier) and not objective_of(model).is_penalised:
        raise ValueError("With penalty=None, C has no effect, so there is no path.")
    if is_count(Cs):
        refuse_dask(X, "X")
    if is_dask(X):
        return list(_by_warm_starts(model, X, y, sample_weight, sorted(map(float, Cs))))
    points = read_rows(model, X, execution(model.n_jobs))
    if is_count(Cs):
        ends = range_of_C(model, points, y, as_training_weights(sample_weight, len(points)))
        Cs = np.geomspace(*ends, Cs) if Cs > 1 else [math.sqrt(ends[0]) * math.sqrt(ends[1])]
    Cs = sorted(map(float, Cs))
    checked(with_C(model, Cs[-1]))
    if not isinstance(model, (LinearEstimator, SupportVectorMachine)):
        return list(_by_warm_starts(model, X, y, sample_weight, Cs))
    return fit_path(model, points, y, sample_weight, Cs)


def _by_warm_starts(model: Any, X: Any, y: Any, weights: Any, Cs: list[float]) -> Iterator[Any]:
    wanted, started = {"warm_start": model.warm_start, "max_time": model.max_time}, time.time()
    for C in Cs:
        left = wanted["max_time"] and max(wanted["max_time"] - (time.time() - started), 0)
        model = with_C(model, C).set_params(warm_start=True, max_time=left).fit(X, y, weights)
        yield model.set_params(**wanted)
