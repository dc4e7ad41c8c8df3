"""The fit of a linear classifier that minimises a convex loss plus a penalty."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from sklearn.utils.validation import validate_data

from .. import _core
from .._data.centring import NO_CENTRE, find_centre
from .._data.label_sets import LabelSets, encode_labels, to_all_labels
from .._data.magnitudes import column_magnitudes, require_moderate, require_resolvable
from .._data.points import Array, Points, is_dask
from .._data.sparse import on_columns, used_columns
from .._data.targets import (
    NEVER,
    Targets,
    class_factors,
    live_classes,
    require_some_weight,
    score_count,
    score_handicap,
    to_all_classes,
)
from .._estimator.parameters import stop_rule
from .._estimator.report import CONSTANT_MODEL, Outcome, summarise, warn_unless_converged
from .._runtime.run import Run
from .aliasing import aliased_columns, aliased_in, block_share, warn_if_aliased
from .base import centred, require_model_memory, uncentred, uncentred_in_haste
from .classifier import LinearClassifier
from .null_model import null_table

_LBFGS_COPIES = 12


@dataclass(frozen=True)
class Formulation:
    """The problem to solve, and the method to solve it by:

    minimise  scale * (C sum_i weight_i loss_i + l1 ||w||_1 + l2 ||w||^2 / 2)

    ``scale`` does not move the optimum. It puts the report in the estimator's own units. A path
    solves for C times each of ``scales``.
    """

    loss: _core.Loss
    C: float
    l1: float = 0
    l2: float = 1
    scale: float = 1
    method: _core.Method = _core.Method.AUTO
    scales: tuple[float, ...] = (1,)

    @property
    def is_penalised(self) -> bool:
        return self.l1 > 0 or self.l2 > 0

    @property
    def is_smooth(self) -> bool:
        return self.l1 == 0 and self.loss != _core.Loss.HINGE

    def loss_for(self, classes: int) -> _core.Loss:
        is_softmax = self.loss == _core.Loss.LOGISTIC and classes > 2
        return _core.Loss.SOFTMAX if is_softmax else self.loss


class ConvexClassifier(LinearClassifier):
    """A linear classifier whose subclass states its problem, by ``_formulation``."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def _formulation(self) -> Formulation:
        raise NotImplementedError

    def _report_scale(self) -> float:
        """The formulation's ``scale``, without the checks and warnings of making one."""
        return 1

    def _count_iterations(self, iterations: list[int]) -> Any:
        """``n_iter_``, from the iterations of each subproblem."""
        raise NotImplementedError

    def _fit(self, X: Any, y: Any, sample_weight: Any) -> Self:
        formulation = self._formulation()
        self._forget("_label_format", "_has_one_label")
        with Run(self) as run:
            if is_dask(X) and formulation.is_smooth:
                self._keep_report(self._fit_on_dask(formulation, X, y, sample_weight, run))
            else:
                points = self._read_training_rows(X, run.untimed)
                (finish,) = self._solve_problem(formulation, points, y, sample_weight, run)
                finish(self)
                if not formulation.is_penalised and run.seconds_left:
                    weights = self._encode(formulation, y, sample_weight, len(points)).weights
                    aliased = aliased_columns(points, weights, bool(self.fit_intercept), run)
                    warn_if_aliased(aliased, self)
        warn_unless_converged(self.report_.stop_reason, type(self).__name__)
        return self

    def _solve_rows(
        self, points: Points, y: Any, sample_weight: Any, scales: Sequence[float], run: Run
    ) -> list[Callable[[Self], None]]:
        """Solve at C times each of ``scales``. Each result sets the attributes of such a model."""
        formulation = replace(self._formulation(), scales=tuple(scales))
        return self._solve_problem(formulation, points, y, sample_weight, run)

    def _solve_problem(
        self, formulation: Formulation, points: Points, y: Any, sample_weight: Any, run: Run
    ) -> list[Callable[[Self], None]]:
        steps = len(formulation.scales)
        targets = self._encode(formulation, y, sample_weight, len(points))
        require_moderate(points.magnitude)
        if isinstance(targets, Targets) and len(targets.live) == 1:
            classes, live = targets.classes, targets.live
            return [lambda model: model._keep_report(model._adopt_constant(classes, live))] * steps
        # An empty column's coefficients are zero, and hashed features leave most columns empty.
        used = used_columns(points.data) if points.is_sparse else None
        peak = self._peak_values(formulation, points, used, targets)
        require_model_memory(points, len(targets.classes), peak)
        if not formulation.is_penalised:
            require_resolvable(column_magnitudes(points, targets.weights))
        start = self._start(targets.classes, targets.live)
        if used is not None:
            points = Points(on_columns(points.data, used))
            start = None if start is None else start[:, np.append(used, -1)]
        centre = find_centre(points, targets.weights) if self.fit_intercept else NO_CENTRE
        outcomes: Sequence[Outcome] = [CONSTANT_MODEL] * steps
        tables: Array = np.zeros((0, points.features + 1))
        if targets.outputs:
            start = None if start is None else centred(start, centre)
            if start is None and formulation.l1 and self.fit_intercept:
                start = null_table(targets, formulation.loss, points.features)
            tables, outcomes = self._solve(formulation, points, centre, targets, start, run)
        tables = tables.reshape(steps, len(tables) // steps, points.features + 1)
        count, is_sparse = len(outcomes) // steps, points.is_sparse

        def finish(model: Self, step: int) -> None:
            own = outcomes[step * count : (step + 1) * count]
            if (
                2 * sum(each.stop_reason == "max_time" and not each.iterations for each in own)
                > count
            ):
                coef, intercepts = uncentred_in_haste(tables[step], centre)
            else:
                # Sparse rows are scored fastest if each feature's coefficients lie together.
                coef, intercepts = uncentred(tables[step], centre, "F" if is_sparse else "C")
            if used is not None:
                coef, narrow = np.zeros((len(coef), model.n_features_in_), order="F"), coef
                coef[:, used] = narrow
            if isinstance(targets, Targets):
                model._adopt(
                    coef, intercepts, targets.classes, targets.live, formulation.is_penalised
                )
            else:
                model.classes_, handicap = targets.classes, score_handicap(model._is_softmax)
                model._set_coefficients(*to_all_labels(coef, intercepts, targets, handicap))
            model._keep_report(own)

        return [partial(finish, step=step) for step in range(steps)]

    def _keep_report(self, outcomes: Sequence[Outcome]) -> None:
        self.report_ = summarise(outcomes, scale=self._report_scale())
        self.n_iter_ = self._count_iterations([outcome.iterations for outcome in outcomes])

    def _encode(
        self, formulation: Formulation, y: Any, sample_weight: Any, rows: int
    ) -> Targets | LabelSets:
        targets = encode_labels(y, sample_weight, self.class_weight, rows)
        if isinstance(targets, LabelSets):
            self._label_format = "sparse" if sp.issparse(y) else "dense"
            self._has_one_label = targets.has_one_label
        return targets

    def _fit_on_dask(
        self, formulation: Formulation, X: Any, y: Any, sample_weight: Any, run: Run
    ) -> Sequence[Outcome]:
        from .._dask.partition import BlockProblem
        from .._dask.targets import BlockLabels
        from .._dask.training import PartitionedRows

        rows = PartitionedRows(X, y, sample_weight)
        validate_data(self, rows.no_rows, "no_validation", skip_check_array=True)
        self._reads_tables = True
        require_moderate(rows.magnitude)
        if not formulation.is_penalised:
            require_resolvable(rows.column_magnitudes)
        classes, totals = rows.class_totals()
        require_some_weight(totals)
        factors = class_factors(self.class_weight, classes, totals)
        live = live_classes(classes, totals * factors)
        if len(live) == 1:
            return self._adopt_constant(classes, live)
        centre = rows.centre() if self.fit_intercept else NO_CENTRE
        loss, has_intercept = formulation.loss_for(len(live)), bool(self.fit_intercept)
        problem = BlockProblem(
            BlockLabels(classes, formulation.C * factors, live), loss, centre, has_intercept
        )
        if (table := self._start(classes, live)) is None:
            table = np.zeros((score_count(live), self.n_features_in_ + 1))
        table = centred(table, centre)
        outcomes = rows.train(
            problem, formulation.l2, table, stop_rule(self.tol, self.max_iter), run
        )
        self._adopt(*uncentred(table, centre, "C"), classes, live, formulation.is_penalised)
        if not formulation.is_penalised and run.seconds_left:

            def total(*request: Any) -> Array:
                return rows._blocks.total(block_share, centre, request)

            entries = sum(each.entries for each in rows._summaries)
            warn_if_aliased(
                aliased_in(total, self.n_features_in_, entries, has_intercept, run), self
            )
        return outcomes

    def _peak_values(
        self,
        formulation: Formulation,
        points: Points,
        used: Array | None,
        targets: Targets | LabelSets,
    ) -> int:
        """About how many float64 numbers the fit holds, with the leanest solver that it may use."""
        # One-vs-rest can solve for one output at a time, and softmax only for all together.
        together = targets.outputs if self._is_softmax and not self._label_format else 1
        is_newton = formulation.method == _core.Method.NEWTON or not formulation.is_penalised
        size = (points.features if used is None else len(used)) + 1
        copies = 6 if is_newton else 2 if formulation.l1 else 1
        if copies == 1 and together > 1 and not points.is_sparse:
            # L-BFGS keeps its last steps. On wide data they have an entry for each row instead.
            copies += _LBFGS_COPIES * min(size, 2 * len(points)) // size
        solver = size * together * copies
        arrays = 8 if formulation.l1 and together > 1 else 4 if points.is_sparse or is_newton else 1
        # The coefficient table is held first with the solver's arrays, and then with coef_.
        coef = (points.features + size * (used is not None)) * targets.outputs
        tables = size * targets.outputs * len(formulation.scales)
        return tables + max(solver + len(points) * together * arrays, coef)

    def _solve(
        self,
        formulation: Formulation,
        points: Points,
        centre: Array,
        targets: Targets | LabelSets,
        start: Array | None,
        run: Run,
        share: float = 1,
    ) -> tuple[Array, Sequence[Outcome]]:
        """The tables of the path's steps, one under another, and their outcomes in that order."""
        table, _, outcomes = _core.train_linear(
            design=_core.Design(points.matrix, centre),
            loss=formulation.loss_for(2 if self._label_format else len(targets.live)),
            **targets.core_arguments(formulation.C),
            l1=formulation.l1,
            l2=formulation.l2,
            has_intercept=bool(self.fit_intercept),
            method=formulation.method,
            start=start,
            rule=stop_rule(self.tol, self.max_iter),
            wants_slopes=False,
            execution=run.stage(share),
            scales=np.array(formulation.scales, dtype=np.float64),
        )
        return table, outcomes

    def _start(self, classes: Array, live: Array) -> Array | None:
        """The coefficient table for a warm start, for the live classes."""
        table = self._table(classes, self.n_features_in_) if self.warm_start else None
        if table is None or np.abs(table[:, -1]).max() >= -NEVER:
            return None
        if len(live) < len(classes):
            table = table[live]
            if len(live) == 2 and not self._label_format:
                table = np.diff(table, axis=0) / (1 if self._is_softmax else 2)
        table[:, -1] *= self.fit_intercept
        return table

    def _adopt_constant(self, classes: Array, live: Array) -> list[Outcome]:
        """The model when only one class has weight."""
        self._adopt(np.zeros((1, self.n_features_in_)), np.zeros(1), classes, live)
        return [CONSTANT_MODEL]

    def _adopt(
        self, coef: Array, intercepts: Array, classes: Array, live: Array, is_penalised: bool = True
    ) -> None:
        if self._is_softmax and len(live) > 2:
            # Softmax does not see a shift that all classes share. Take the one that sums to zero.
            intercepts -= intercepts.mean()
            if not is_penalised:
                coef -= coef.mean(axis=0)
        self.classes_ = classes
        self._set_coefficients(
            *to_all_classes(coef, intercepts, live, len(classes), is_softmax=self._is_softmax)
        )

    def _set_coefficients(self, coef: Array, intercepts: Array) -> None:
        # scikit-learn's other linear classifiers have a scalar here.
        is_scalar = not (self.fit_intercept or self._is_softmax or intercepts.any())
        self.coef_, self.intercept_ = coef, 0.0 if is_scalar else intercepts
