"""The two kinds of study that the core runs: of a linear model, and of an SVM."""

import copy
import math
from typing import Any

import numpy as np

from .. import _core, kernels
from .._data.points import Array, Points
from .._estimator import posing
from .._model.pairs import pair_count
from ..kernels._training import bind_training_rows

# Beyond these sizes a fit takes far longer than its Python, and a plain loop needs less memory.
_MOST_ENTRIES, _MOST_ENTRIES_OF_SVM = 2**23, 2**26
_MOST_ROWS, _MOST_ROWS_OF_COSTLY_KERNEL, _COSTLY_FEATURES = 1000, 3600, 100


def _bare_problem(model: Any, y: Any, weights: Array, **changes: Any) -> Any:
    """Each split has its own rows and class weights, so the problem is posed without either."""
    model = copy.copy(model)
    vars(model).update(class_weight=None, **changes)
    return posing.problem_of(model, Points(np.zeros((len(weights), 1))), y, weights)


class LinearRunner:
    def __init__(self, model: Any, y: Any, weights: Array) -> None:
        self.problem = _bare_problem(model, y, weights)
        self.outputs: int = self.problem.targets.outputs

    def rows_for_core(
        self, points: Points, entries: int, is_whole: bool, work: _core.Execution
    ) -> Points | None:
        """None if the core does not take the job. Each fit reads so many ``entries``.

        ``is_whole`` is whether all fits read the points as they are, with no scaler or sets.
        """
        objective = self.problem.objective
        if not objective.is_penalised or math.isinf(objective.C) or self.problem.by_output:
            return None
        return points if entries <= _MOST_ENTRIES else None

    def run(self, study: _core.Study, work: _core.Execution) -> Array:
        return _core.run_linear_study(study, self.problem.for_core(), work)


class SvmRunner:
    """A kernel is either a formula of dot products or distances, or is stored as a matrix."""

    def __init__(self, model: Any, y: Any, weights: Array) -> None:
        self.kernel: Any = posing.kernel_of(model)
        self.formula, self.weights = _formula_of(self.kernel), weights
        is_linear = type(self.kernel) is kernels.Linear
        kernel = "linear" if is_linear else kernels.Constant()
        self.problem = _bare_problem(model, y, weights, kernel=kernel)
        self.outputs = pair_count(self.problem.classes)

    def rows_for_core(
        self, points: Points, entries: int, is_whole: bool, work: _core.Execution
    ) -> Points | None:
        is_costly = self.formula is None or entries >= _COSTLY_FEATURES * len(points)
        most_rows = _MOST_ROWS_OF_COSTLY_KERNEL if is_costly else _MOST_ROWS
        if len(points) > most_rows or math.isinf(self.problem.C):
            return None
        if self.formula is not None:
            return points if entries <= _MOST_ENTRIES_OF_SVM else None
        if not (is_whole and _is_fixed(self.kernel)):
            return None
        gram = bind_training_rows(self.kernel, points, self.weights, np.empty(0), work)
        return Points(gram.expression.symmetric(work))

    def run(self, study: _core.Study, work: _core.Execution) -> Array:
        is_stored = self.formula is None
        gamma = None if is_stored else getattr(self.kernel, "gamma", None)
        return _core.run_svm_study(
            study=study,
            problem=self.problem.for_core(),
            formula=_core.Formula("power") if self.formula is None else self.formula,
            is_distance=not is_stored and self.kernel._is_distance,
            is_stored=is_stored,
            is_over_columns=isinstance(gamma, str),
            is_over_variance=gamma == "scale",
            weights=self.weights,
            execution=work,
        )


def _formula_of(kernel: Any) -> _core.Formula | None:
    """With a gamma of 1 in place of one that depends on the rows."""
    if isinstance(kernel, str):
        return None
    if isinstance(vars(kernel).get("gamma"), str):
        kernel = kernel._with(gamma=1.0)
    return kernel._direct_formula()  # type: ignore[no-any-return]


def _is_fixed(kernel: kernels.Kernel | str) -> bool:
    """Whether a kernel value depends on its two rows alone, and not on the fold or the batch."""
    if isinstance(kernel, str):
        return True
    rules = [value for name, value in kernel.get_params().items() if name.endswith("gamma")]
    return "scale" not in rules and not kernel._calls_python()
