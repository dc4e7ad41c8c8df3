"""The last step of a model: our estimators, and the wrappers that scikit-learn puts round them."""

from dataclasses import dataclass
from functools import reduce, singledispatch
from typing import Any

import numpy as np
from sklearn.base import is_outlier_detector
from sklearn.calibration import CalibratedClassifierCV
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier
from sklearn.pipeline import Pipeline

from ..._data.points import Array
from ..._model.access import model_of, public_name
from ..._model.classes import Classes
from ..._model.linear import LinearModel
from ..._model.pairs import pairs_of_classes, reordered_pairs
from ..._model.svm import LEAST_PAIR_PROBABILITY, SvmModel
from ..parts import exported_part, library_of
from .graph import Tensor, constant, side_by_side
from .inputs import Rows
from .kernels import kernel_sums, kernel_values, linear_sums
from .steps import transformed


@dataclass(frozen=True)
class Answers:
    """Each is a matrix with a row for each row."""

    scores: Tensor | None  # of decision_function, or a regressor's predictions
    choices: Tensor | None = None  # a position in classes_, or a mark for each of many labels
    probabilities: Tensor | None = None


def answers(model: Any, rows: Rows) -> Answers:
    estimator = exported_part(model)
    return _ours(estimator, rows) if public_name(estimator) else _convert(estimator, rows)


@singledispatch
def _convert(model: Any, rows: Rows) -> Answers:
    raise ValueError(
        f"to_onnx cannot convert {library_of(type(model))}'s "
        f"{type(model).__name__}. It takes pylinclf's estimators, also in a pipeline, a search, a "
        "threshold, a calibrator, or a one-vs-rest or one-vs-one classifier."
    )


@_convert.register(Pipeline)
def _pipeline(model: Any, rows: Rows) -> Answers:
    for _, step in model.steps[:-1]:
        rows = transformed(step, rows)
    return answers(model.steps[-1][1], rows)


def _expit(X: Tensor) -> Tensor:
    # onnxruntime's Sigmoid loses the digits of small results.
    return constant(1) / (Tensor("Exp", -X) + 1)


def _ours(estimator: Any, rows: Rows) -> Answers:
    model = model_of(estimator)
    if isinstance(model, SvmModel) and model.classes:
        return _pairwise(estimator, rows, model, model.classes)
    if isinstance(model, LinearModel):
        scores = linear_sums(estimator, rows, model.coef, model.intercepts)
        if model.classes and np.any(model.classes.labels != estimator.classes_):
            places = np.searchsorted(model.classes.labels, estimator.classes_)  # assigned unsorted
            scores = scores.take(places) if len(model.intercepts) > 1 else -scores
    else:
        scores = kernel_sums(estimator, rows, model)
    if model.classes:
        return _from_scores(model.classes, scores)
    return Answers(scores, scores > 0 if is_outlier_detector(estimator) else None)


def _tie_order(classes: Classes) -> Array:
    order = classes.tie_order
    return np.array(range(len(classes.labels)) if order is None else order, dtype=np.int64)


def _from_scores(classes: Classes, scores: Tensor) -> Answers:
    count = len(classes.labels)
    is_binary = count == 2 and not classes.label_format
    both = scores * [-1, 1] if is_binary else scores
    if classes.has_one_label:
        choices = Tensor("Equal", scores.argmax(), np.arange(count, dtype=np.int64))
    elif classes.label_format:
        choices = scores > 0
    else:
        order = _tie_order(classes)
        choices = Tensor("Gather", order, both.take(order).argmax())
    if not classes.is_softmax:
        return Answers(scores, choices)
    if is_binary or classes.label_format:
        return Answers(scores, choices, _expit(both))
    if classes.is_one_vs_rest:
        rest = Tensor("Log", Tensor("Exp", -Tensor("Abs", both)) + 1)
        both = Tensor("Min", both, constant(0)) - rest
    return Answers(scores, choices, Tensor("Softmax", both, axis=1))


def _pair_decisions(estimator: Any, rows: Rows, model: SvmModel) -> Tensor:
    """Each is positive for the pair's first class."""
    if (count := len(model.sizes)) == 2 or model.linear_coef is not None:
        return kernel_sums(estimator, rows, model)
    runs = np.split(np.arange(len(model.support)), np.cumsum(model.sizes)[:-1])
    values = kernel_values(estimator, rows, model, np.concatenate([run[:4] for run in runs]))
    sums = side_by_side(values.take(run) @ model.coef[:, run].T for run in runs)
    places = np.argsort(pairs_of_classes(count).ravel()).reshape(-1, 2)
    return sums.take(places).sum(2, keepdims=False) + constant(model.intercepts)


def _net(by_pair: Tensor, count: int) -> Tensor:
    """Each class's sum over the pairs in which it is first, less that over its other pairs."""
    signs = np.where(np.arange(count - 1) >= np.arange(count)[:, None], 1, -1)
    return (by_pair.take(pairs_of_classes(count)) * signs).sum(2, keepdims=False)


def _votes(first_wins: Tensor, count: int) -> Tensor:
    return _net(first_wins.cast(), count) + np.arange(count)


def _class_scores(first_wins: Tensor, decisions: Tensor, count: int) -> Tensor:
    sums = _net(decisions, count)
    return _votes(first_wins, count) + sums / ((Tensor("Abs", sums) + 1) * 3)


def _pairwise(estimator: Any, rows: Rows, model: SvmModel, classes: Classes) -> Answers:
    if (count := len(classes.labels)) == 1:
        raise ValueError(f"to_onnx cannot convert a {type(estimator).__name__} of one class.")
    decisions = _pair_decisions(estimator, rows, model)
    by_class = _class_scores(decisions > 0, decisions, count)
    if estimator.break_ties and count > 2:
        choices = by_class.argmax()
    else:
        order = np.arange(count, dtype=np.int64) if estimator.break_ties else _tie_order(classes)
        pairs, signs = reordered_pairs(order)
        choices = Tensor("Gather", order, _votes(decisions.take(pairs) * signs > 0, count).argmax())
    by_shape = decisions if estimator.decision_function_shape == "ovo" else by_class
    scores = -decisions if count == 2 else by_shape
    if not hasattr(estimator, "predict_proba") or not model.slopes.size:
        return Answers(scores, choices)
    live, log_odds = np.asarray(model.live), -(decisions * model.slopes + model.offsets)
    log_odds = log_odds.take(np.flatnonzero(model.are_live().all(axis=0)))
    probabilities = _expit(log_odds * [1, -1]) if len(live) == 2 else _coupled(log_odds, len(live))
    return Answers(scores, choices, probabilities @ np.eye(count)[live])


def _coupled(log_odds: Tensor, count: int) -> Tensor:
    """As ``platt.couple``. ONNX has no solver, so this is Gauss-Jordan elimination, unrolled."""
    least, eye = LEAST_PAIR_PROBABILITY, np.eye(count)
    wins = Tensor("Min", Tensor("Max", _expit(log_odds), constant(least)), constant(1 - least))
    pairs = np.zeros((count, count), dtype=int)
    pairs[np.triu_indices(count, 1)] = np.arange(count * (count - 1) // 2)
    first = np.triu(1 - eye)
    r = wins.take(pairs + pairs.T) * (first - first.T) + first.T
    Q = (r * r).sum() * eye - r * Tensor("Transpose", r, perm=[0, 2, 1]) + 1
    system = Q @ np.eye(count, count + 1) + np.eye(count + 1)[count]
    for k in range(count):
        row = system.take([k])
        system -= (system.take([k], 2) - eye[:, [k]]) * (row / row.take([k], 2))
    solution = Tensor("Max", system.take(count, 2), constant(np.finfo(float).eps))
    return solution / solution.sum()


def _parts(wrapper: Any, estimators: Any, rows: Rows) -> list[Any]:
    """The answers of a wrapper's classifiers, each of which has scores."""
    parts = [answers(estimator, rows) for estimator in estimators]
    if any(part.scores is None or part.choices is None for part in parts):
        raise ValueError(
            f"to_onnx converts {type(wrapper).__name__} only round a classifier that has a "
            "decision_function."
        )
    return parts


@_convert.register(OneVsRestClassifier)
def _one_vs_rest(model: Any, rows: Rows) -> Answers:
    parts = _parts(model, model.estimators_, rows)
    scores = side_by_side(part.scores for part in parts)
    choices = scores > 0 if model.multilabel_ or len(parts) == 1 else scores.argmax()
    if parts[0].probabilities is None or len(parts) == 1:
        return Answers(scores, choices, parts[0].probabilities)
    each = side_by_side(part.probabilities.take([1]) for part in parts)
    total = Tensor("Max", each.sum(), constant(np.finfo(float).tiny))
    return Answers(scores, choices, each if model.multilabel_ else each / total)


@_convert.register(OneVsOneClassifier)
def _one_vs_one(model: Any, rows: Rows) -> Answers:
    if model.pairwise_indices_ is not None:
        raise ValueError("to_onnx cannot convert OneVsOneClassifier on a precomputed kernel.")
    parts, count = _parts(model, model.estimators_, rows), len(model.classes_)
    first_wins = -side_by_side(part.choices.cast() for part in parts) + 1
    scores = _class_scores(first_wins, -side_by_side(part.scores for part in parts), count)
    if count == 2:
        return Answers(scores.take([1]), scores.take([1]) > 0)
    return Answers(scores, scores.argmax())


@_convert.register(FixedThresholdClassifier)
@_convert.register(TunedThresholdClassifierCV)
def _thresholded(model: Any, rows: Rows) -> Answers:
    if isinstance(model, FixedThresholdClassifier):
        threshold, positive = model.threshold, model.pos_label
    else:  # nothing public says which class is positive
        threshold, positive = model.best_threshold_, model._curve_scorer._get_pos_label()
    inner: Any = answers(getattr(model, "estimator_", model.estimator), rows)
    is_second = positive is None or positive != model.classes_[0]
    if inner.probabilities is None or model.response_method == "decision_function":
        values, middle = inner.scores if is_second else -inner.scores, 0.0
    else:
        values, middle = inner.probabilities.take([int(is_second)]), 0.5
    is_positive = values >= (middle if isinstance(threshold, str) else threshold)
    choices = is_positive if is_second else Tensor("Not", is_positive)
    return Answers(inner.scores, choices, inner.probabilities)


@_convert.register(CalibratedClassifierCV)
def _calibrated(model: Any, rows: Rows) -> Answers:
    folds, count = model.calibrated_classifiers_, len(model.classes_)
    if model.method not in ("sigmoid", "isotonic"):
        raise ValueError(f"to_onnx cannot convert CalibratedClassifierCV(method={model.method!r}).")
    if any(len(fold.estimator.classes_) < count for fold in folds):
        raise ValueError(
            "to_onnx cannot convert a CalibratedClassifierCV whose folds lack classes."
        )
    by_fold = []
    for fold, part in zip(folds, _parts(model, [f.estimator for f in folds], rows), strict=True):
        curves = enumerate(fold.calibrators[:count])
        each = side_by_side(_calibration(curve, part.scores.take([k])) for k, curve in curves)
        if count == 2:
            by_fold.append(each * [-1, 1] + [1, 0])
        else:
            each = Tensor("Where", each.sum() > 0, each, constant(1))
            by_fold.append(each / each.sum())
    probabilities = reduce(Tensor.__add__, by_fold) / len(by_fold)
    return Answers(None, probabilities.rounded().argmax(), probabilities)


def _calibration(curve: Any, scores: Tensor) -> Tensor:
    if hasattr(curve, "a_"):
        return _expit(-(scores * curve.a_ + curve.b_))
    # Flat stretches must come out exact, since they make ties.
    x, y = curve.X_thresholds_.astype(float), curve.y_thresholds_.astype(float)
    scores = Tensor("Max", scores, constant(x[0]))
    knot = ((scores >= x).cast().sum() - 1).cast(np.int64)
    slopes = np.append(np.diff(y) / np.diff(x), 0)
    start, height, slope = (Tensor("Gather", values, knot) for values in (x, y, slopes))
    return (scores - start) * slope + height
