"""Support vector machines as problems, and their way to the plan in the core. Each dual is

    maximise  p'beta - beta' K beta / 2
    subject to  a box for each beta_i, and fixed sums over one or two groups of them

where the box of row i is C times its weight (Chang and Lin, 2011).
"""

import contextlib
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from .. import _core
from .._api.parameters import stop_rule
from .._core import Machine
from .._data.centring import NO_CENTRE, shift_of
from .._data.points import Array
from .._data.targets import Targets
from .._data.values import RealTargets
from .._model.pairs import pair_count, pairs_of_classes, sum_by_pair
from .._model.report import NoMarginError, Report, worst_reason
from .._model.svm_dual import KnownSums, SvmDual, labels_of
from .._runtime.memory import batch_rows, batches, cache_bytes, require_memory
from .._runtime.run import OutOfTimeError, Run
from ..kernels._training import TrainingGram
from . import platt

NU_ROUNDING = 1e-12  # of the largest nu that a pair can have
_BYTES_PER_PAIR = 2000  # its report and history, in C++ and in Python
# The rounding error that a decision may have, if it is a sum over uncentred support vectors.
_TOLERABLE_CANCELLATION = 1e-9
_NO_OPTIMUM = Report("", "unbounded", 0, 0.0, np.zeros((1, 3)), math.inf, math.inf)


@dataclass(slots=True)
class SvmProblem:
    machine: Machine
    gram: TrainingGram
    targets: Targets | RealTargets  # one class has weights, and no values
    C: float  # infinity asks for a hard margin or a hard tube
    nu: float | None
    tol: float
    max_iter: int | None
    cache_size: float
    shrinking: bool
    scales: Sequence[float] = (1,)  # a path: C times each of these, rising
    start: Array | None = None  # dual coefficients
    has_probabilities: bool = False
    random_state: Any = None  # draws the folds for those
    groups: Array | None = None  # each row's, which those folds keep together

    @property
    def classes(self) -> int:
        return len(self.targets.classes) if isinstance(self.targets, Targets) else 2

    def for_core(self) -> _core.SvmProblem:
        targets, bounds = self.targets, self.targets.weights
        if self.C != 1:
            with np.errstate(over="ignore", invalid="ignore"):
                bounds = np.where(bounds > 0, self.C * bounds, 0)
        if math.isfinite(self.C) and bounds[bounds.argmax()] == math.inf:
            raise _core.MagnitudeError(
                "C times the weights overflows: their magnitude is too large."
            )
        if isinstance(targets, Targets):  # a class with no weight has its pairs too
            labels, classes, real = targets.labels, len(targets.classes), None
        else:
            labels, classes, _, real = targets.for_core()
        rows = self.gram.centred.matrix if self.gram.is_linear else None
        rule, cache = stop_rule(self.tol, self.max_iter), cache_bytes(self.cache_size, len(bounds))
        return _core.SvmProblem(
            *(self.machine, labels, classes, real, bounds, self.nu, rule),
            *(self.scales, self.start, rows, cache, self.shrinking),
        )


def stored(gram: TrainingGram, run: Run) -> TrainingGram:
    """The same Gram, from a matrix of its values, unless time runs out."""
    with contextlib.suppress(OutOfTimeError):
        return replace(gram, expression=gram.stored(run.abandonable))
    return gram


def fit_many(problems: Sequence[SvmProblem], run: Run) -> list[list[SvmDual]]:
    """For each of some problems that share their Gram, the model at each step of its path."""
    first = problems[0]
    _require_memory(problems)
    # The matrix is kept here, since folds and held-out rows need it after the core has returned.
    if _core.prefers_stored_matrix(first.gram.expression, first.classes):
        gram = stored(first.gram, run)
        for problem in problems:
            problem.gram = gram
    share = 1 / (1 + platt.FOLDS * first.has_probabilities)
    paths = _solve(problems, run.stage(share))
    for problem, path in zip(problems, paths, strict=True):
        for scale, model in zip(problem.scales, path, strict=True):
            if problem.nu is not None and isinstance(problem.targets, Targets):
                _concede_lost_pairs(model, problem.targets, problem.nu)
            if problem.has_probabilities:
                _calibrate(model, problem, scale, run, share / len(path) / len(paths))
            if not problem.gram.is_mercer:
                model.has_dual = _has_dual(model, problem.gram)
            if problem.gram.centre.size:
                _uncentre(model, problem.gram)
    return paths


def known_sums(
    gram: TrainingGram, models: Sequence[SvmDual], rows: Array, work: _core.Execution
) -> list[KnownSums] | None:
    """Some training rows' sums for all steps of a path, which share each kernel value."""
    classes, steps, labels = models[0].coef.shape[1] + 1, len(models), labels_of(models[0].targets)
    if gram.is_linear or len(rows) > batch_rows(steps * pair_count(classes)):
        return None
    is_support = np.any([model.coef.any(axis=1) for model in models], axis=0)
    sums = np.zeros((len(rows), steps, pair_count(classes)))
    for label, pairs in enumerate(pairs_of_classes(classes)):
        own = np.flatnonzero(is_support & (labels == label))
        if own.size:
            coef = np.hstack([model.coef[own] for model in models])
            part = gram.expression.product(own, coef, work, rows)
            sums[:, :, pairs] += part.reshape(len(rows), steps, classes - 1)
    return [KnownSums(sums[:, step]) for step in range(steps)]


def _require_memory(problems: Sequence[SvmProblem]) -> None:
    classes, has_folds = problems[0].classes, problems[0].has_probabilities
    pairs, cells = pair_count(classes), len(problems[0].targets.weights) * classes
    models = has_folds + sum([len(problem.scales) for problem in problems])
    require_memory(
        models * (pairs * _BYTES_PER_PAIR + 24 * cells)
        + has_folds * platt.BYTES_PER_DECISION * cells,
        lambda: f"One-vs-one over {classes:,} classes ({pairs:,} pairs)",
        "If y is a regression target, use SVR. For this many classes, use "
        "LogisticRegression or LinearSVC.",
    )


def _solve(problems: Sequence[SvmProblem], work: _core.Execution) -> list[list[SvmDual]]:
    """The models are for the Gram's centred points."""
    gram, paths = problems[0].gram, []
    found = _core.fit_svm(gram.expression, [problem.for_core() for problem in problems], work)
    for problem, (coef, intercepts, norms, reports, w) in zip(problems, found, strict=True):
        if "unbounded" in [report.stop_reason for report in reports]:
            raise NoMarginError(_why_unbounded(problem))
        pairs, path = norms.shape[1], []
        for step in range(len(coef)):
            arrays = coef[step], intercepts[step], norms[step]
            own, own_w = reports[step * pairs : (step + 1) * pairs], None if w is None else w[step]
            path.append(SvmDual(gram.kernel, gram.points, problem.targets, *arrays, own, own_w))
        paths.append(path)
    return paths


def _why_unbounded(problem: SvmProblem) -> str:
    if problem.machine is Machine.REGRESSOR:
        return (
            "There is no hard tube (C=inf): no function of this model keeps every target in the "
            "tube, or only one that is too steep for float64. Use a finite C, and scale X if its "
            "features differ much in size."
        )
    if problem.nu is None:
        return (
            "The hard margin (C=inf) vanishes: with this kernel the classes are not separable, or "
            "only by under 1e-6 of the data's radius. Use a finite C, and scale X if its magnitude "
            "is extreme."
        )
    return (
        f"There is no margin at nu={problem.nu:g}: with this kernel two classes overlap by more "
        "than that share of their rows, or leave under 1e-4 of the data's radius between them. "
        "Raise nu, or use a more flexible kernel. Scale X if its features differ much in size."
    )


def _concede_lost_pairs(model: SvmDual, targets: Targets, nu: float) -> None:
    """Beyond a pair's largest nu, its primal falls for ever as b favours the heavier class."""
    classes = len(targets.classes)
    totals = np.bincount(targets.labels, targets.weights, classes)
    first, second = totals[np.array(np.triu_indices(classes, 1))]
    lighter = np.minimum(first, second)
    is_lost = (lighter > 0) & (nu * (first + second) > 2 * lighter * (1 + NU_ROUNDING))
    if not is_lost.any():
        return
    model.coef[is_lost[pairs_of_classes(classes)][targets.labels]] = 0
    model.intercepts[is_lost], model.squared_norms[is_lost] = np.sign(first - second)[is_lost], 0
    model.reports = [_NO_OPTIMUM if is_lost[k] else own for k, own in enumerate(model.reports)]
    if model.linear_coef is not None:
        model.linear_coef[is_lost] = 0


def _has_dual(model: SvmDual, gram: TrainingGram) -> bool:
    """A duality gap needs a positive semi-definite kernel, which the solution may refute."""
    return gram.seems_mercer and bool(
        np.nansum(model.squared_norms) >= -gram.noise * np.square(model.coef).sum()
    )


def _uncentre(model: SvmDual, gram: TrainingGram) -> None:
    centre = gram.centre
    if model.linear_coef is not None:
        model.intercepts -= shift_of(model.linear_coef, centre)
        return
    # A dense w for each pair would be larger than X, and even a sparse one repeats each row for
    # each of its pairs. Keep it only if the sum over uncentred support vectors would cancel.
    support, _, coef = model.support()
    rows, labels = gram.centred.exact(support), labels_of(model.targets)[support]
    model.intercepts -= sum_by_pair(rows @ centre, labels, coef)
    largest_sum = sum_by_pair(np.ones(len(coef)), labels, np.abs(coef)).max()
    if np.finfo(float).eps * largest_sum * (centre @ centre) > _TOLERABLE_CANCELLATION:
        w = sum_by_pair(rows, labels, coef)
        model.linear_coef = w.sorted_indices() if sp.issparse(w) else w


def _calibrate(model: SvmDual, problem: SvmProblem, scale: float, run: Run, share: float) -> None:
    """Fit Platt's sigmoids. A fold that has no margin, or that max_time cuts, judges no rows."""
    targets: Any = problem.targets
    decisions, is_judged = np.zeros_like(model.coef), np.zeros(len(model.coef), bool)
    fold = replace(problem, C=scale * problem.C, scales=(1,), start=model.coef)
    reasons = {"converged"}
    for rows, weights in platt.folds(targets, problem.groups, problem.random_state):
        fold.targets = replace(targets, weights=weights)
        try:
            run.check()
            ((without,),) = _solve([fold], run.stage(share))
            if without.is_cut:
                raise OutOfTimeError
            decisions[rows] = _own_decisions(without, problem.gram, rows, run.abandonable)
        except NoMarginError:
            continue
        except OutOfTimeError:
            reasons = {"max_time"}
            break
        is_judged[rows] = True
        reasons.update(report.stop_reason for report in without.reports)
        del without
    # Class weights are left out, so that the probabilities are those of the data.
    counts = targets.sample_weights * is_judged
    model.sigmoids = platt.fit_sigmoids(decisions, targets.labels, counts)
    model.sigmoids_reason = worst_reason(reasons)


def _own_decisions(model: SvmDual, gram: TrainingGram, rows: Array, work: _core.Execution) -> Array:
    """These training rows' decisions in the pairs of their own class."""
    labels, classes = labels_of(model.targets), model.coef.shape[1] + 1
    (support, sizes, coef), own_pairs, parts = model.support(), pairs_of_classes(classes), []
    for batch in map(rows.__getitem__, batches(len(rows), pair_count(classes))):
        if model.linear_coef is None:
            of_all_pairs = _core.BoundMachine(
                expression=gram.expression,
                support=support,
                class_sizes=sizes,
                coef=coef,
                intercepts=model.intercepts,
                execution=work,
            ).decisions(batch)
        else:
            design = _core.Design(gram.centred.take(batch).matrix, NO_CENTRE)
            of_all_pairs = design.scores(model.linear_coef, model.intercepts, work)
        parts.append(np.take_along_axis(of_all_pairs, own_pairs[labels[batch]], axis=1))
    return np.concatenate(parts)
