"""The common scorers, for all trials of a batch at once. NaN leaves one to scikit-learn's own."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .._data.labels import positions_in
from .._data.points import Array
from ._stand_in import StandIn
from ._study import Batch


@dataclass
class Outcomes:
    """Its arrays are (sets, test rows), and its results (sets, splits)."""

    batch: Batch
    stand_in: StandIn

    def total(self, values: Array) -> Array:
        values = np.broadcast_to(values, self.batch.scores.shape[:2])
        return np.add.reduceat(values, self.batch.starts[:-1], axis=1, dtype=float)

    def mean(self, values: Array) -> Array:
        return np.asarray(self.total(values) / np.diff(self.batch.starts))

    def by_row(self, by_split: Array) -> Array:
        return np.repeat(by_split, np.diff(self.batch.starts), axis=1)

    def respond(self, method: str) -> Array:
        return self.stand_in.respond(method, self.batch.scores)

    @property
    def classes(self) -> Array:
        return np.asarray(self.stand_in.estimator.classes_)

    @cached_property
    def predicted(self) -> Array:
        return positions_in(self.classes, self.respond("predict"))

    def counts(self) -> tuple[Array, Array, Array]:
        """For each class: its rows, the rows that are given it, and those that are both."""
        truth, labels = self.batch.truth, range(len(self.classes))
        return (
            np.array([self.total(truth == k) for k in labels]),
            np.array([self.total(self.predicted == k) for k in labels]),
            np.array([self.total((self.predicted == k) & (truth == k)) for k in labels]),
        )

    def errors(self) -> Array:
        return np.asarray(self.batch.scores[..., 0] - self.batch.truth)


def _balanced_accuracy(outcomes: Outcomes) -> Array:
    actual, _, right = outcomes.counts()
    return np.asarray(np.mean(right / actual, axis=0))


def _f1_by_class(outcomes: Outcomes) -> Array:
    actual, given, right = outcomes.counts()
    return np.asarray(2 * right / (actual + given))


def _f1(outcomes: Outcomes) -> Array | float:
    is_binary = outcomes.classes.tolist() in ([0, 1], [-1, 1])
    return _f1_by_class(outcomes)[1] if is_binary else np.nan


def _roc_auc(outcomes: Outcomes) -> Array | float:
    """From the ranks of the positive rows within their trial, with ties sharing theirs."""
    if len(outcomes.classes) != 2:
        return np.nan
    scores, starts = outcomes.respond("decision_function"), outcomes.batch.starts
    firsts = np.broadcast_to(outcomes.by_row(starts[None, :-1]), scores.shape)
    order, places = np.lexsort((scores, firsts)), np.arange(scores.shape[1])
    ranked = np.take_along_axis(scores, order, axis=1)
    begins = (places == firsts) | (np.diff(ranked, prepend=0) != 0)
    ties = begins.cumsum().reshape(scores.shape) - 1
    ranks = np.bincount(ties.ravel(), (places - firsts).ravel()) / np.bincount(ties.ravel())
    is_positive = outcomes.batch.truth[order] == 1
    positives, negatives = outcomes.total(is_positive), outcomes.total(~is_positive)
    wins = outcomes.total(ranks[ties] * is_positive) - positives * (positives - 1) / 2
    return np.asarray(wins / (positives * negatives))


def _neg_log_loss(outcomes: Outcomes) -> Array:
    truth, least = outcomes.batch.truth, np.finfo(float).eps  # where scikit-learn clips
    own = outcomes.respond("predict_proba")[:, np.arange(len(truth)), truth]
    has_all = np.all([outcomes.total(truth == k) for k in range(len(outcomes.classes))], axis=0)
    return np.where(has_all, outcomes.mean(np.log(own.clip(least, 1 - least))), np.nan)


def _r2(outcomes: Outcomes) -> Array:
    truth = outcomes.batch.truth
    spread = outcomes.total(np.square(truth - outcomes.by_row(outcomes.mean(truth))))
    is_varied = spread > 1e-20 * outcomes.total(np.square(truth))
    return np.where(is_varied, 1 - outcomes.total(np.square(outcomes.errors())) / spread, np.nan)


Metric = Callable[[Outcomes], Array | float]
OF_CLASSIFIERS: dict[str | None, Metric] = {
    "accuracy": lambda each: each.mean(each.predicted == each.batch.truth),
    "balanced_accuracy": _balanced_accuracy,
    "f1": _f1,
    "f1_macro": lambda each: _f1_by_class(each).mean(axis=0),
    "neg_log_loss": _neg_log_loss,
    "roc_auc": _roc_auc,
}
OF_REGRESSORS: dict[str | None, Metric] = {
    "neg_mean_absolute_error": lambda each: -each.mean(np.abs(each.errors())),
    "neg_mean_squared_error": lambda each: -each.mean(np.square(each.errors())),
    "neg_root_mean_squared_error": lambda each: -np.sqrt(each.mean(np.square(each.errors()))),
    "r2": _r2,
}
OF_CLASSIFIERS[None], OF_REGRESSORS[None] = OF_CLASSIFIERS["accuracy"], _r2
