"""A fitted estimator that takes a trial's held-out scores in place of X."""

import copy
from typing import Any

import numpy as np

from .. import kernels
from .._data.points import Array
from .._data.targets import Targets
from .._estimator.posing import dressed
from .._linear.base import LinearEstimator
from .._model.access import with_model
from .._model.classes import classes_of
from .._model.linear import LinearModel
from .._model.svm import SvmModel
from .._model.svm_dual import KnownSums


class StandIn:
    """It turns scores into labels and probabilities by the estimator's own rules."""

    def __init__(self, estimator: Any, targets: Any, outputs: int) -> None:
        self._is_linear = isinstance(estimator, LinearEstimator)
        classes = classes_of(targets, is_softmax=False) if isinstance(targets, Targets) else None
        if self._is_linear:
            identity = LinearModel(np.eye(outputs), np.zeros(outputs), outputs, classes)
            self.estimator = dressed(estimator, identity)
            return
        sizes = np.zeros(2 if classes is None else len(classes.labels), np.int32)
        no_vectors = SvmModel(
            kernel=kernels.Constant(),
            vectors=np.empty((0, 1)),
            support=np.empty(0, int),
            coef=np.empty((len(sizes) - 1, 0)),
            intercepts=np.zeros(outputs),
            classes=classes,
            sizes=sizes,
            features=1,
        )
        self.estimator = with_model(copy.copy(estimator), no_vectors)

    def rows(self, scores: Array) -> Any:
        return scores if self._is_linear else KnownSums(scores)

    def respond(self, method: str, scores: Array) -> Array:
        """For scores of any shape, whose last axis is the outputs. Those not finite count as 0."""
        flat = np.where(np.isfinite(scores), scores, 0).reshape(-1, scores.shape[-1])
        result = getattr(self.estimator, method)(self.rows(flat))
        return np.reshape(result, scores.shape[:-1] + result.shape[1:])
