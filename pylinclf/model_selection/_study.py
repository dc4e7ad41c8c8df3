"""A study in the core: one estimator, fitted on each split of the rows for each set of columns."""

import copy
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import sklearn
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from .. import _core, kernels
from .._data.magnitudes import require_moderate
from .._data.points import Array, Points, as_table, is_dask
from .._data.targets import Targets, as_training_weights, class_factors
from .._estimator import posing
from .._linear.base import LinearEstimator
from .._linear.perceptron import Perceptron
from .._model.access import objective_of
from .._model.pairs import pair_count
from .._runtime.memory import batch_rows
from .._runtime.threads import thread_count
from .._solvers.linear import LinearProblem
from .._svm.base import SupportVectorMachine
from .._svm.one_class import OneClassSVM
from ..kernels._training import bind_training_rows
from ._stand_in import StandIn

# Beyond these sizes a fit takes far longer than its Python, and a plain loop needs less memory.
_MOST_ENTRIES = 2**23
_MOST_ROWS, _MOST_ROWS_OF_COSTLY_KERNEL, _COSTLY_FEATURES = 1000, 3600, 100

Show = Callable[[float], Any] | None  # it is told how many trials are done


class Split(NamedTuple):
    order: Array | None  # the permutation of y, if any
    train: Array
    test: Array


@dataclass(frozen=True)
class Batch:
    """The held-out scores of some sets on some splits. The test rows follow split by split."""

    sets: range
    splits: Sequence[Split]
    starts: Array  # of each split's test rows, and their end
    truth: Array  # each test row's target, or its position in the classes
    scores: Array  # (sets, test rows, outputs)

    @property
    def is_open(self) -> Array:
        """For each set and split, whether the core has left the trial to a plain fit."""
        return np.logical_or.reduceat(~np.isfinite(self.scores).all(axis=2), self.starts[:-1], 1)


def _steps(estimator: Any) -> tuple[Any, Any, str]:
    """Any scaler, the model, and the prefix of its fit's parameters."""
    steps = estimator.steps if type(estimator) is Pipeline else [("", estimator)]
    if len(steps) == 2 and type(steps[0][1]) is StandardScaler:
        return steps[0][1], steps[1][1], f"{steps[1][0]}__"
    return None, estimator, ""


def _is_native(model: Any) -> bool:
    return (
        isinstance(model, (LinearEstimator, SupportVectorMachine))
        and not isinstance(model, (Perceptron, OneClassSVM))
        and type(model).__module__ == "pylinclf"  # a subclass may fit in any way
        and model.max_time is None
        and getattr(model, "_treats_features_alike", True)
    )


class Study:
    def __init__(self, estimator: Any, X: Any, y: Any, weights: Any, n_jobs: int | None) -> None:
        self.scaler, model, _ = _steps(estimator)
        self.model = model = posing.checked(clone(model))
        self.work = _core.Execution(thread_count(model.n_jobs if n_jobs is None else n_jobs))
        self.points = as_table(X, self.work)
        require_moderate(self.points.magnitude)
        self.weights = as_training_weights(weights, len(self.points))
        # Each split has its own rows and class weights, so the problem is posed without either.
        plain = copy.copy(model)
        vars(plain).update(class_weight=None, kernel="linear")
        is_linear = isinstance(model, LinearEstimator)
        self.kernel: Any = None if is_linear else posing.kernel_of(model)
        if not is_linear and type(self.kernel) is not kernels.Linear:
            plain.kernel = kernels.Constant()
        self.problem = posing.problem_of(plain, Points(np.zeros((len(self.points), 1))), y, weights)
        self.targets: Any = self.problem.targets

    @classmethod
    def of(
        cls,
        estimator: Any,
        X: Any,
        y: Any,
        params: Any,
        n_jobs: int | None,
        width: int | None = None,
    ) -> "Study | None":
        """None leaves the job to scikit-learn's loop. ``width`` is that of the largest set."""
        _, model, prefix = _steps(estimator)
        params = dict(params or {})
        weights = params.pop(f"{prefix}sample_weight", None)
        is_routed = sklearn.get_config()["enable_metadata_routing"]
        if params or is_routed or is_dask(X) or not _is_native(model):
            return None
        try:
            study = cls(estimator, X, y, weights, n_jobs)
            return study if study._suits_problem() and study._prepare_rows(width) else None
        except (TypeError, ValueError):  # the plain fits will report it, in scikit-learn's way
            return None

    def _suits_problem(self) -> bool:
        if not (self._has_classes or np.ndim(getattr(self.targets, "values", 0)) == 1):
            return False
        if isinstance(self.problem, LinearProblem):
            objective = objective_of(self.model)
            return (
                objective.is_penalised and math.isfinite(objective.C) and not self.problem.by_output
            )
        return math.isfinite(self.problem.C)

    def _prepare_rows(self, width: int | None) -> bool:
        """Whether the core takes rows of this form and size. It may store the kernel matrix."""
        points, rows, is_whole = (
            self.points,
            len(self.points),
            width is None and self.scaler is None,
        )
        if self.scaler is not None and self.scaler.with_mean and points.is_sparse:
            return False
        entries = points.data.size if is_whole else rows * (width or points.features)
        if self.kernel is None:
            return bool(entries <= _MOST_ENTRIES)
        is_stored = isinstance(self.kernel, str) or self._formula() is None
        is_costly = is_stored or entries >= _COSTLY_FEATURES * rows
        if rows > (_MOST_ROWS_OF_COSTLY_KERNEL if is_costly else _MOST_ROWS):
            return False
        if not is_stored:
            return bool(entries <= 8 * _MOST_ENTRIES)
        if not is_whole or (not isinstance(self.kernel, str) and not _is_fixed(self.kernel)):
            return False
        gram = bind_training_rows(self.kernel, points, self.weights, np.empty(0), self.work)
        self.points, self.kernel = Points(gram.expression.symmetric(self.work)), "precomputed"
        return True

    def _formula(self) -> _core.Formula | None:
        """With a gamma of 1 in place of one that depends on the rows."""
        kernel = self.kernel
        has_rule = isinstance(vars(kernel).get("gamma"), str)
        return (kernel._with(gamma=1.0) if has_rule else kernel)._direct_formula()  # type: ignore[no-any-return]

    def stand_in(self) -> StandIn:
        return StandIn(self.model, self.targets, self._outputs)

    @property
    def _outputs(self) -> int:
        return self.targets.outputs if self.kernel is None else pair_count(self.problem.classes)

    def batches(
        self,
        splits: Iterable[Split],
        column_sets: Sequence[Array] | None = None,
        show: Show = None,
    ) -> Iterator[Batch]:
        """All sets on a few splits, and then on the next few."""
        splits, rows, done = iter(splits), len(self.points), 0
        while some := list(islice(splits, batch_rows(rows * (4 + self._outputs)))):
            tests = np.concatenate([split.test for split in some])
            starts = np.cumsum([0, *(len(split.test) for split in some)])
            targets, counts, factors, is_usual = self._tables(some)
            owners = np.repeat(np.arange(len(some)), np.diff(starts))
            kept, unused = is_usual[owners], np.empty((0, rows), int)
            tables: dict[str, Any] = {
                "labels": targets[is_usual] if self._has_classes else unused,
                "values": unused if self._has_classes else targets[is_usual],
                "counts": counts[is_usual],
                "factors": factors[is_usual],
                "test_starts": np.append(0, np.diff(starts)[is_usual].cumsum()),
                "tests": tests[kept],
                "subtracts_mean": bool(self.scaler and self.scaler.with_mean),
                "divides_by_deviation": bool(self.scaler and self.scaler.with_std),
            }
            for sets, points, set_starts in self._groups_of_sets(column_sets, len(tests)):
                scores = np.full((len(sets), len(tests), self._outputs), np.nan)
                trials = len(sets) * len(some)
                if is_usual.any():
                    study = _core.Study(X=points.matrix, set_starts=set_starts, **tables)
                    scores[:, kept] = self._run(study, self._stage(show, done, trials))
                done += trials
                yield Batch(sets, some, starts, targets[owners, tests], scores)

    def _stage(self, show: Show, done: int, trials: int) -> _core.Execution:
        if show is None:
            return self.work
        return _core.Execution(self.work.threads, math.inf, lambda part: show(done + part * trials))

    @property
    def _has_classes(self) -> bool:
        return isinstance(self.targets, Targets)

    def _run(self, study: _core.Study, work: _core.Execution) -> Array:
        posed: Any = self.problem.for_core()
        if self.kernel is None:
            return _core.run_linear_study(study, posed, work)
        is_stored, gamma = isinstance(self.kernel, str), getattr(self.kernel, "gamma", None)
        return _core.run_svm_study(
            study=study,
            problem=posed,
            formula=_core.Formula("power") if is_stored else self._formula(),
            is_distance=not is_stored and self.kernel._is_distance,
            is_stored=is_stored,
            is_over_columns=isinstance(gamma, str),
            is_over_variance=gamma == "scale",
            weights=self.weights,
            execution=work,
        )

    def _tables(self, splits: Sequence[Split]) -> tuple[Array, Array, Array, Array]:
        """Each split's targets, counts and factors; and whether it needs no special treatment."""
        own = self.targets.labels if self._has_classes else self.targets.values
        targets = np.array([own if split.order is None else own[split.order] for split in splits])
        counts = np.array([np.bincount(split.train, minlength=len(own)) for split in splits], float)
        weights = counts * self.weights
        if not self._has_classes:
            highest = targets.max(axis=1, where=weights > 0, initial=-np.inf)
            lowest = targets.min(axis=1, where=weights > 0, initial=np.inf)
            factors = counts
            if self.kernel is None and self.problem.objective.is_mean:
                shares = weights.sum(axis=1, keepdims=True) / self.weights.sum()
                factors = counts / np.where(shares > 0, shares, 1)
            return targets, counts, factors, highest - lowest > 2 * self.targets.epsilon
        classes, by_class = self.targets.classes, self.model.class_weight
        cells = targets + len(classes) * np.arange(len(splits))[:, None]
        totals = np.bincount(cells.ravel(), weights.ravel(), len(classes) * len(splits))
        totals, factors = totals.reshape(len(splits), -1), counts
        if by_class is not None:
            # A split with no weight is left to a plain fit, whatever its factors are.
            each = np.array([class_factors(by_class, classes, row + ~row.any()) for row in totals])
            totals, factors = totals * each, counts * each.ravel()[cells]
        lightest, heaviest, nu = (
            totals.min(axis=1),
            totals.max(axis=1),
            getattr(self.model, "nu", 0),
        )
        return targets, counts, factors, nu * (lightest + heaviest) < 2 * lightest

    def _groups_of_sets(
        self, column_sets: Sequence[Array] | None, test_rows: int
    ) -> Iterator[tuple[range, Points, Array]]:
        """A few sets at a time, with their columns side by side."""
        if column_sets is None:
            yield range(1), self.points, np.array([0, self.points.features])
            return
        X = self.points.data.tocsc() if self.points.is_sparse else self.points.data
        each = max(len(self.points) * max(map(len, column_sets)), 8 * test_rows * self._outputs)
        for first in range(0, len(column_sets), step := batch_rows(each)):
            some = column_sets[first : first + step]
            picked = X[:, np.concatenate(some)]
            points = Points(picked.toarray() if self.points.is_sparse else picked)
            yield range(first, first + len(some)), points, np.cumsum([0, *map(len, some)])


def _is_fixed(kernel: kernels.Kernel) -> bool:
    """Whether a kernel value depends on its two rows alone, and not on the fold or the batch."""
    rules = [value for name, value in kernel.get_params().items() if name.endswith("gamma")]
    return "scale" not in rules and not kernel._calls_python()
