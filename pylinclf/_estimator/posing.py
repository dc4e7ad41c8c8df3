"""How a search uses an estimator: it poses problems, and copies are dressed with their models."""

import copy
import math
from collections.abc import Sequence
from itertools import chain
from typing import Any, TypeVar, cast

from .. import _core
from .._api.parameters import check_parameters
from .._data.points import Array, Points
from .._model.classes import Classes
from .._model.linear import LinearModel
from .._model.report import warn_unless_converged
from .._model.svm_dual import SvmDual
from .._runtime.run import Run
from .._solvers import linear, svm
from ..kernels._leaves import Linear
from ..kernels._training import FittedKernel, TrainingGram

T = TypeVar("T")
Problem = linear.LinearProblem | svm.SvmProblem
Model = LinearModel | SvmDual
_FIT_MANY: dict[type, Any] = {linear.LinearProblem: linear.fit_many, svm.SvmProblem: svm.fit_many}


def with_C(estimator: Any, C: float) -> Any:
    """A shallow copy at this C. An ``alpha`` counts as 1 / C."""
    estimator = copy.copy(estimator)
    if hasattr(estimator, "C"):
        estimator.C = C
    if hasattr(estimator, "alpha"):
        estimator.alpha = 1.0 if hasattr(estimator, "C") else 1 / C
    return estimator


def checked(estimator: Any) -> Any:
    check_parameters(estimator, estimator._rules)
    return estimator


def kernel_of(estimator: Any) -> FittedKernel:
    """A linear estimator's is the linear kernel."""
    return estimator._chosen_kernel() if hasattr(estimator, "kernel") else Linear()


def read_rows(estimator: Any, X: Any, work: _core.Execution) -> Points:
    """It also sets what the estimator knows of X, such as ``n_features_in_``."""
    read = getattr(estimator, "_read_kernel_rows", estimator._read_training_rows)
    return read(X, work)  # type: ignore[no-any-return]


def expect_rows_like(estimator: Any, points: Points, X: Any = None) -> None:
    """As ``read_rows``, for points that have been read."""
    estimator._expect_rows_like(points, X)


def problem_of(estimator: Any, rows: Points | TrainingGram, y: Any, weights: Any) -> Any:
    return estimator._problem(rows, y, weights)


def pose(
    estimator: Any,
    rows: Points | TrainingGram,
    y: Any,
    weights: Any,
    Cs: Sequence[float] = (1,),
    groups: Array | None = None,
) -> Any:
    """The problem along ``Cs``, which are finite and do not fall, or are one infinite value.

    A weight of zero leaves a row out. Any folds within the fit keep ``groups`` together.
    """
    problem = problem_of(with_C(estimator, Cs[0]), rows, y, weights)
    problem.scales = [1, *(C / Cs[0] for C in Cs[1:])]
    if hasattr(problem, "groups"):
        problem.groups = groups
    return problem


def fit_many(problems: Sequence[Problem], run: Run) -> list[list[Any]]:
    """For each of some problems that share their rows, the model at each step of its path."""
    return _FIT_MANY[type(problems[0])](problems, run)  # type: ignore[no-any-return]


def fit_path(estimator: T, points: Points, y: Any, weights: Any, Cs: Sequence[float]) -> list[T]:
    """A fitted copy for each of ``Cs``, which do not fall."""
    finite = [C for C in Cs if math.isfinite(C)]
    parts = [finite] * bool(finite) + [[math.inf]] * (len(Cs) - len(finite))
    with Run(estimator) as run:
        paths = [fit_many([pose(estimator, points, y, weights, part)], run)[0] for part in parts]
    models: list[Any] = [dressed(estimator, *each) for each in zip(chain(*paths), Cs, strict=True)]
    for reason in sorted({each.report_.stop_reason for each in models}):
        warn_unless_converged(reason, f"A {type(estimator).__name__} on the path")
    return models


def fit(estimator: Any, X: Any, y: Any, weights: Any, groups: Array | None) -> Any:
    """The estimator's own fit, in which any folds keep ``groups`` together."""
    if groups is None or not hasattr(estimator, "probability"):
        return estimator.fit(X, y, weights)
    estimator._fit(X, y, weights, groups)
    return estimator


def dressed(estimator: T, model: Model, C: float | None = None) -> T:
    """A copy with the model's fitted attributes. It has not warned of how the fit ended."""
    own: Any = copy.copy(estimator) if C is None else with_C(estimator, C)
    own._adopt(model)
    return cast(T, own)


def classes_in(classifier: Any) -> Classes:
    return classifier._classes()  # type: ignore[no-any-return]
