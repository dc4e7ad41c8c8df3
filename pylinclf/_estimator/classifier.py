"""Predictions, probabilities and accuracy, from a classifier's scores."""

from collections.abc import Callable
from dataclasses import fields
from typing import Any, ClassVar

import numpy as np
from scipy.special import expit, log_expit, log_softmax, softmax
from sklearn.base import ClassifierMixin

from .. import _core
from .._data.label_sets import label_set_matches
from .._data.points import Array, Points, is_dask
from .._data.targets import label_accuracy, score_count, share_of
from .._model.classes import Classes
from .._runtime.memory import batch_rows, batches, require_memory
from .._runtime.run import execution
from .base import FEWER_ROWS, Estimator, by_rows, require_finite

# Softmax holds this many arrays of the scores' size.
_SCORE_ARRAYS = 4
_ROWS_WORTH_FLOAT32 = 256
_STORED_AS = [(each.name, f"_{each.name}") for each in fields(Classes)[2:]]


def is_batch(X: Any) -> bool:
    """Whether X has enough rows to repay bounding the errors of float32 scores."""
    shape = getattr(X, "shape", ())
    return bool(shape and shape[0] >= _ROWS_WORTH_FLOAT32)


class Classifier(ClassifierMixin, Estimator):
    """A classifier with one score for two classes, and otherwise one for each class."""

    classes_: Array
    _is_softmax: ClassVar[bool] = False  # whether the scores are log-odds
    # The fields of ``Classes``, which are stored only where they differ from these.
    _label_format: str | None = None
    _has_one_label = _is_one_vs_rest = False
    _tie_order: Array | None = None

    def _classes(self) -> Classes:
        stored = (getattr(self, name) for _, name in _STORED_AS)
        return Classes(np.asarray(self.classes_), self._is_softmax, *stored)

    def _adopt_classes(self, classes: Any) -> None:
        self.classes_, state = classes.labels, self.__dict__
        for name, stored in _STORED_AS:
            if (value := getattr(classes, name)) is not None and value is not False:
                state[stored] = value
            elif stored in state:
                del state[stored]

    def _score_count(self, classes: Array) -> int:
        return len(classes) if self._label_format else score_count(classes)

    def _rows_to_score(self, X: Any, work: _core.Execution) -> Points:
        return self._read_new_rows(X, work)

    def _scores(self, X: Any) -> Array:
        """The scores, of shape (rows, 1 or classes). X may be ``Points`` that were read already."""
        raise NotImplementedError

    def _few_scores(self, X: Any) -> Array | None:
        """A short cut to the finite scores of a few plain rows. None leaves them to ``_scores``."""
        return None

    def _checked_scores(self, X: Any) -> Array:
        scores = self._scores(X)
        if scores.shape[1] != self._score_count(self.classes_):
            raise ValueError("The model's coefficients do not match its classes_.")
        return require_finite(scores)

    def _map_scores(self, X: Any, reduce: Callable[[Array], Array]) -> Array:
        """Apply ``reduce`` to the scores, a batch of rows at a time."""
        scores = self._few_scores(X)
        if scores is not None and scores.shape[1] == self._score_count(self.classes_):
            return reduce(scores)
        points = self._rows_to_score(X, execution(self.n_jobs))
        width = _SCORE_ARRAYS * len(self.classes_)
        if len(points) <= batch_rows(width):
            return reduce(self._checked_scores(points))
        job = f"The result for {len(points):,} rows and {len(self.classes_):,} classes"
        if reduce is _decisions:  # the scores are the result, so batches would save nothing
            require_memory(8 * len(points) * self._score_count(self.classes_), job, FEWER_ROWS)
            return reduce(self._checked_scores(points))
        for rows in batches(len(points), width):
            part = reduce(self._checked_scores(points.view(rows)))
            if rows.start == 0:
                require_memory(len(points) * part[:1].nbytes, job, FEWER_ROWS)
                result = np.empty((len(points), *part.shape[1:]), part.dtype)
            result[rows] = part
        return result

    def _empty_result(self, method: str, dtype: Any) -> Array:
        reduce = {"predict": self._best_classes, "decision_function": _decisions}.get(method)
        if reduce:
            return reduce(np.empty((0, self._score_count(self.classes_))))
        return np.empty((0, len(self.classes_)))

    def _can_warm_start(self, classes: Array) -> bool:
        return (
            self.warm_start
            and self.__sklearn_is_fitted__()
            and np.array_equal(classes, self.classes_)
        )

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy: the weighted share of rows that ``predict`` gets right.

        Parameters
        ----------
        {X/new, y, sample_weight/metric}

        Returns
        -------
        float
            From 0 to 1. On Dask, each block is scored on the worker that has it.
        """
        if any(map(is_dask, (X, y, sample_weight))):
            from .._dask.score import accuracy

            return accuracy(self.predict(X), y, sample_weight)
        if self._label_format:
            return share_of(label_set_matches(self.predict(X), y), sample_weight)
        return label_accuracy(self.predict(X), y, sample_weight)

    @by_rows
    def decision_function(self, X: Any) -> Array:
        """Return the scores that ``predict`` compares.

        Parameters
        ----------
        {X/new}

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_classes)
            For two classes, one score, positive for ``classes_[1]``. Otherwise one for each class.
        """
        return self._map_scores(X, _decisions)

    @by_rows
    def predict(self, X: Any) -> Array:
        """Return the class with the highest score for each row.

        Parameters
        ----------
        {X/new}

        Returns
        -------
        ndarray of shape (n_samples,)
            Labels from ``classes_``. After a fit to a multilabel y, it is a matrix of 0 and 1 that
            marks the positive scores, or the best score if y was one-hot. It is sparse if y was.
        """
        return self._predict(X)

    def _predict(self, X: Any) -> Array:
        return self._map_scores(X, self._best_classes)

    def _marks(self, scores: Array) -> Array:
        """The labels that a multilabel model gives to each row."""
        if self._has_one_label:
            return np.asarray(scores.argmax(1)[:, None] == np.arange(scores.shape[1]))
        return scores > 0

    def _best_classes(self, scores: Array) -> Array:
        if self._label_format:
            return self._marks(scores).astype(int)
        if (order := self._tie_order) is not None:
            best: Array = order[
                (scores * [-1, 1] if len(order) == 2 else scores)[:, order].argmax(1)
            ]
        else:
            best = scores[:, 0] > 0 if scores.shape[1] == 1 else scores.argmax(1)
        return np.asarray(self.classes_).take(best)


class LogisticClassifier(Classifier):
    """A classifier whose scores are log-odds."""

    _is_softmax = True

    @by_rows
    def predict_proba(self, X: Any) -> Array:
        """Return the probability of each class for each row.

        Parameters
        ----------
        {X/new}

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            The columns are in the order of ``classes_``, and each row sums to 1. After a fit to a
            multilabel y, each label has its own probability.
        """
        if self._is_one_vs_rest:
            return np.asarray(np.exp(self.predict_log_proba(X)))
        return self._map_scores(X, expit if self._label_format else _probabilities)

    @by_rows
    def predict_log_proba(self, X: Any) -> Array:
        """Return the logarithm of ``predict_proba``. It is finite even where that underflows.

        Parameters
        ----------
        {X/new}

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            The columns are in the order of ``classes_``.
        """
        if self._is_one_vs_rest:
            return self._map_scores(X, lambda scores: log_softmax(log_expit(scores), 1))
        return self._map_scores(X, log_expit if self._label_format else _log_probabilities)


def _decisions(scores: Array) -> Array:
    return scores[:, 0] if scores.shape[1] == 1 else scores


def _probabilities(scores: Array) -> Array:
    return np.asarray(expit(scores * [-1, 1]) if scores.shape[1] == 1 else softmax(scores, 1))


def _log_probabilities(scores: Array) -> Array:
    is_binary = scores.shape[1] == 1
    return np.asarray(log_expit(scores * [-1, 1]) if is_binary else log_softmax(scores, 1))
