"""What all support vector machines share: their fitted arrays, and the decisions from those."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar

import numpy as np
import scipy.sparse as sp
from sklearn.utils.validation import validate_data

from .. import _core, kernels
from .._api.parameters import FLAG, POSITIVE, number
from .._data.points import Array, Points, is_dask
from .._data.sparse import widened
from .._data.targets import Targets
from .._estimator.base import read_only, require_finite
from .._estimator.kernel import (
    KERNEL_RULES,
    KernelEstimator,
    is_precomputed,
    linear_scores,
    with_intercepts,
)
from .._estimator.posing import dressed
from .._estimator.watched import Watched
from .._export.sklearn.svm import svm_to_sklearn
from .._model.pairs import coef_by_pair, pair_count
from .._model.report import summarise, warn_unless_converged
from .._model.svm import SvmModel
from .._model.svm_dual import KnownSums, SvmDual, labels_of
from .._runtime.memory import batches
from .._runtime.run import Run, execution
from .._solvers.svm import SvmProblem, fit_many
from ..kernels._training import TrainingGram


def wants_probability(model: Any) -> bool:
    probability = getattr(model, "probability", False)
    return not isinstance(probability, str) and bool(probability)


def _require_distributable(model: Any) -> None:
    if hasattr(model, "nu"):
        cause = "the client would hold at least the share nu of all rows, as support vectors"
        remedy = "SVC or SVR, or Nystroem and a linear model"
    elif is_precomputed(model.kernel):
        cause, remedy = "a precomputed kernel has a column for every row", "the kernel itself"
    elif wants_probability(model):
        cause = "probability=True needs five more fits, and every row's decisions on the client"
        remedy = "probability=False, or Nystroem and LogisticRegression"
    else:
        return
    raise ValueError(
        f"X is a Dask collection, and this {type(model).__name__} is not distributed: {cause}. "
        f"Use {remedy}; or pass X.compute()."
    )


def _index_type(rows: int) -> type:
    return np.int32 if rows < 2**31 else np.int64


def _equally_wide(points: Points, vectors: Any) -> tuple[Points, Any]:
    """The narrower of the two gets columns of zeros, which a sparse matrix does not store."""
    width = max(points.features, vectors.shape[1])
    if points.features < width:
        points = Points(widened(points.data, width))
    return points, widened(vectors, width)


@dataclass(frozen=True)
class _LinearMachine:
    """As ``_core.BoundMachine``, from each pair's w. It takes consecutive rows only."""

    points: Points
    coef: Any
    intercepts: Array
    work: _core.Execution

    def decisions(self, rows: Array) -> Array:
        part = self.points
        if len(rows) < len(part):
            part = part.take(slice(rows[0], rows[-1] + 1))
        if sp.issparse(self.coef):
            sums = (sp.csr_array(part.data) @ self.coef.T).toarray()
        else:
            sums = linear_scores(part, self.coef, self.work)
        return with_intercepts(sums, self.intercepts)

    def clear_winners(self) -> None:
        return None


Machine = _core.BoundMachine | _LinearMachine


class SupportVectorMachine(KernelEstimator):
    """A subclass names its ``_machine``, and reads its ``_targets``.

    A machine with one decision value has the layout of two classes, the second of them empty.
    """

    _machine: ClassVar[_core.Machine]
    _rules: ClassVar = KERNEL_RULES | {
        "nu": number("a number above 0 and at most 1", lambda x: 0 < x <= 1),
        "shrinking": FLAG,
        "tol": POSITIVE,
    }
    _fitted_attribute = "dual_coef_"  # a model from a file has no report_
    support_: Array
    shape_fit_: tuple[int, ...]
    support_vectors_, dual_coef_, n_support_ = Watched(), Watched(), Watched()
    intercept_: Array
    n_iter_: Any
    _fitted_C: float

    @property
    def coef_(self) -> Array:
        """The coefficients w of each decision value, for the linear kernel only. Read-only."""
        self._require_fitted()
        if type(self.kernel_) is not kernels.Linear:
            raise AttributeError("coef_ is only available when using a linear kernel.")
        if (coef := self._linear_coef) is None:
            coef = coef_by_pair(self.support_vectors_, self._support_labels(), self.dual_coef_.T)
        return read_only(np.array(coef.toarray() if sp.issparse(coef) else coef))

    def to_sklearn(self) -> Any:
        """Return scikit-learn's class of the same name, fitted, with the same predictions.

        The kernel must be linear, polynomial, RBF, sigmoid or precomputed.
        """
        return svm_to_sklearn(self)

    def _cost(self) -> float:
        """What a row's weight is multiplied by, to give the bound on its dual variable."""
        return float(getattr(self, "C", 1))

    def _sign(self) -> int:
        """The factor from LIBSVM's decisions to ours."""
        return 1

    def _class_count(self) -> int:
        return 2

    def _class_sizes(self) -> Array:
        return np.append(self.n_support_, [0])

    def _support_labels(self) -> Array:
        return np.repeat(np.arange(self._class_count()), self._class_sizes())

    def _targets(self, y: Any, sample_weight: Any, rows: int) -> Any:
        raise NotImplementedError

    def _problem(
        self,
        rows: Points | TrainingGram,
        y: Any,
        sample_weight: Any,
        work: _core.Execution | None = None,
    ) -> SvmProblem:
        if isinstance(rows, TrainingGram):
            targets, gram = self._targets(y, sample_weight, len(rows.points)), rows
        else:
            targets = self._targets(y, sample_weight, len(rows))
            weights = getattr(targets, "sample_weights", targets.weights)
            # One class is separated from the origin, so its rows cannot be centred.
            has_intercept = self._machine is not _core.Machine.ONE_CLASS
            gram = self._bind(rows, weights, work or self._execution(), has_intercept=has_intercept)
        return self._problem_on(gram, targets)

    def _problem_on(self, gram: TrainingGram, targets: Any) -> SvmProblem:
        # At an infinite price a tube has no width, whatever nu is.
        C = self._cost()
        nu = float(self.nu) if hasattr(self, "nu") and np.inf > C else None
        limits = self.tol, self.max_iter, self.cache_size
        problem = SvmProblem(self._machine, gram, targets, C, nu, *limits, bool(self.shrinking))
        if wants_probability(self):
            problem.has_probabilities, problem.random_state = True, self.random_state
        return problem

    def _fit(self, X: Any, y: Any, sample_weight: Any, groups: Array | None = None) -> None:
        with Run(self) as run:
            if is_dask(X):
                problem = self._fit_partitions(X, y, sample_weight, run)
            else:
                points = self._read_kernel_rows(X, run.untimed)
                problem = self._problem(points, y, sample_weight, run.untimed)
                problem.groups = groups
                if (support := self._earlier_support(len(points))) is not None:
                    problem.start = self._start(problem.targets, support)
                ((model,),) = fit_many([problem], run)
                self._adopt(model)
        self._review(problem)

    def _fit_partitions(self, X: Any, y: Any, sample_weight: Any, run: Run) -> SvmProblem:
        """Returns the problem on the rows that the client held, with a stand-in for all targets."""
        from .._dask.svm_rows import SvmRows
        from .._dask.svm_training import LEAST_INTAKE, Chunking

        _require_distributable(self)
        chosen: Any = self._chosen_kernel()
        has_classes, work = self._machine is _core.Machine.CLASSIFIER, run.untimed
        with SvmRows(X, y, sample_weight, chosen, has_classes) as rows:
            rows.survey()
            whole = self._targets(rows.y, rows.weights, len(rows.y))
            support = self._earlier_support(rows.count)
            held = rows.draw(whole, LEAST_INTAKE, support)
            kernel = rows.resolved_kernel(held, work)

            def pose(held: Any) -> SvmProblem:
                points = self._read_kernel_rows(held.X, work)
                if hasattr(rows.no_rows, "columns"):
                    validate_data(self, rows.no_rows, "no_validation", skip_check_array=True)
                gram = self._bind(points, held.weights, work, has_intercept=True, kernel=kernel)
                return self._problem_on(gram, held.targets(whole))

            problem = pose(held)
            if support is not None:
                problem.start = self._start(problem.targets, held.positions.searchsorted(support))
            model, positions = Chunking(rows, held, problem, pose, self._decider, run).solve()
        self._adopt(model)
        self.support_ = positions[self.support_].astype(_index_type(rows.count))
        self.shape_fit_ = (rows.count, *self.shape_fit_[1:])
        return replace(problem, targets=whole)

    def _decider(self, model: SvmDual, threads: int) -> Callable[[Points], Array]:
        """The decisions that the fitted estimator will give, so that a proof is about those."""
        fitted = dressed(self, model)
        fitted.n_jobs = threads
        return partial(SupportVectorMachine._libsvm_decisions, fitted)

    def _libsvm_decisions(self, points: Points) -> Array:
        return self._sign() * self._map_decisions(points, np.asarray)

    def _review(self, problem: SvmProblem) -> None:
        """Warn of a fit's result, or refuse it."""
        warn_unless_converged(self.report_.stop_reason, type(self).__name__)

    def _earlier_support(self, rows: int) -> Array | None:
        """For a warm start: the last fit's support vectors, if they can be among so many rows."""
        if not (self.warm_start and hasattr(self, "_fitted_C")):
            return None
        return self.support_ if self.support_.max(initial=0) < rows else None

    def _start(self, targets: Any, support: Array) -> Array | None:
        """The last fit's dual coefficients for the rows ``support``, if they can belong there."""
        labels = labels_of(targets)
        if not np.array_equal(labels[support], self._support_labels()):
            return None
        start = np.zeros((len(labels), self._class_count() - 1))
        # Most nonzero alphas are at their bound C, and stay there as it changes, so scale them.
        growth = self._cost() / self._fitted_C if np.isfinite(self._cost() + self._fitted_C) else 1
        start[support] = self._sign() * growth * self.dual_coef_.T
        return start

    def _adopt(self, model: SvmDual) -> None:
        (support, sizes, coef), sign = model.support(), self._sign()
        iterations = [each.iterations for each in model.reports]
        has_pairs = type(model.targets) is Targets
        self.n_iter_ = np.array(iterations) if has_pairs else iterations[0]
        self.n_support_ = (sizes if has_pairs else sizes[:1]).astype(np.int32)
        self.kernel_, self._fitted_C = model.kernel, self._cost()
        self.shape_fit_ = model.points.data.shape
        self.support_ = support.astype(_index_type(len(model.coef)))
        self.support_vectors_ = self._kept_rows(model.points, support)
        self.dual_coef_ = (coef if sign > 0 else -coef).T
        self._linear_coef = None if model.linear_coef is None else sign * model.linear_coef
        self.report_ = summarise(model.reports, has_dual=model.has_dual)
        self.fit_status_, intercepts = int(not self.report_.converged), sign * model.intercepts
        if self.fit_status_ and (is_left := np.isnan(intercepts)).any():  # at a warm start
            intercepts = np.where(is_left, getattr(self, "intercept_", 0), intercepts)
        self.intercept_ = intercepts

    def _model(self) -> SvmModel:
        sign, linear_coef = self._sign(), self._linear_coef
        return SvmModel(
            kernel=self.kernel_,
            vectors=self.support_vectors_,
            support=np.asarray(self.support_),
            sizes=self._class_sizes(),
            coef=np.multiply(sign, self.dual_coef_, order="C"),
            intercepts=sign * np.array(self.intercept_, ndmin=1),
            linear_coef=None if linear_coef is None else sign * linear_coef,
            features=self.n_features_in_ if self._reads_tables else 0,
            is_converged=not self.fit_status_,
            first_index=self._first_index,
        )

    def _restore(self, model: SvmModel) -> None:
        """Set the fitted attributes from a model that was trained elsewhere."""
        self.kernel_, self._reads_tables = model.kernel, True
        self.n_features_in_, self.fit_status_ = model.features, 0
        rows = model.features if isinstance(self.kernel_, str) else len(model.support)
        self.shape_fit_ = (rows, model.features)
        self.support_, self.support_vectors_ = model.support, model.vectors
        self.dual_coef_ = self._sign() * model.coef
        self.intercept_ = self._sign() * model.intercepts
        self.n_support_, self.n_iter_ = model.sizes[:1], 0
        self._linear_coef = None

    def _map_decisions(
        self, X: Any, reduce: Callable[[Array], Array], intercepts: Array | None = None
    ) -> Array:
        """Apply ``reduce`` to the pairs' decisions, a batch at a time."""
        intercepts = self.intercept_ if intercepts is None else intercepts
        if type(X) is KnownSums:
            return reduce(require_finite(with_intercepts(self._sign() * X.by_pair, intercepts)))
        state = self.__dict__
        few = self._few_kernel_scores(
            X,
            state.get("support_vectors_"),
            state.get("dual_coef_"),
            intercepts,
            state.get("n_support_", ()),
        )
        if few is not None and few.shape[1] == pair_count(self._class_count()):
            return reduce(few)
        work = execution(self.n_jobs)
        points = self._read_new_rows(X, work)
        machine = self._machine_for(points, intercepts, work)
        return self._reduce_decisions(machine, np.arange(len(points)), reduce)

    def _reduce_decisions(
        self, machine: Machine, rows: Array, reduce: Callable[[Array], Array]
    ) -> Array:
        parts = map(rows.__getitem__, batches(len(rows), pair_count(self._class_count())))
        return np.concatenate([reduce(require_finite(machine.decisions(part))) for part in parts])

    def _machine_for(self, points: Points, intercepts: Array, work: _core.Execution) -> Machine:
        pairs = pair_count(self._class_count())
        linear_coef = self._linear_coef if type(self.kernel_) is kernels.Linear else None
        if linear_coef is not None:
            if linear_coef.shape[0] != pairs:
                raise ValueError("The model's coefficients do not match its classes_.")
            return _LinearMachine(points, linear_coef, intercepts, work)
        sizes = np.asarray(self._class_sizes(), dtype=np.int64)
        if sizes.shape != (self._class_count(),):
            raise ValueError("n_support_ does not match classes_.")
        vectors = self.support_vectors_
        if self._takes_any_width:
            points, vectors = _equally_wide(points, vectors)
        expression, columns = self._bind_new_rows(points, vectors, self.support_, work)
        return _core.BoundMachine(
            expression=expression,
            support=columns,
            class_sizes=sizes,
            coef=np.ascontiguousarray(np.transpose(self.dual_coef_), dtype=np.float64),
            intercepts=np.array(intercepts, dtype=np.float64, ndmin=1),
            execution=work,
        )
