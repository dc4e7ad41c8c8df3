"""Scoring a fold's models on its held-out rows."""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.metrics import get_scorer
from sklearn.pipeline import Pipeline

from .._data.points import Array, Points
from .._data.variance import target_variance
from .._estimator.parameters import CALLABLE, NONE, Rule
from .overflow import is_overflow

ONLY_METRIC = "score"
_ONE_SCORER = Rule("a name", lambda x: isinstance(x, str)) | CALLABLE | NONE
SCORING = (
    _ONE_SCORER
    | Rule(
        "a list of names",
        lambda x: (
            isinstance(x, (list, tuple, set)) and len(x) > 0 and all(isinstance(e, str) for e in x)
        ),
    )
    | Rule(
        "a dict of names or callables",
        lambda x: (
            isinstance(x, Mapping) and len(x) > 0 and all(map(_ONE_SCORER.accepts, x.values()))
        ),
    )
)


@dataclass(frozen=True)
class HeldOut:
    """A fold's test rows."""

    all_points: Points
    rows: Array
    y: Any
    weights: Array | None
    codes: Array | None  # positions in classes_, unless y is a regression's or multilabel
    # If X is a frame: these rows of it, and the preprocessor that they have still to go through.
    frame: Any = None
    preprocessor: Any = None

    @cached_property
    def points(self) -> Points:
        return self.all_points.take(self.rows)

    @cached_property
    def spread(self) -> float:
        """The variance of a regression's targets."""
        return target_variance(self.y, self.weights)

    def as_given(self, model: Any) -> tuple[Any, Any]:
        """The model and the rows that a user's scorer gets."""
        if self.frame is None:
            return model, self.all_points.as_given(self.rows)
        names = self.all_points.names
        if names and all(isinstance(name, str) for name in names):
            model.feature_names_in_ = np.array(names, dtype=object)
        return after(self.preprocessor, model), self.frame


def after(preprocessor: Any, model: Any) -> Any:
    if preprocessor is None:
        return model
    return Pipeline([("preprocessor", preprocessor), (type(model).__name__.lower(), model)])


def _is_users(scorer: Any) -> bool:
    """scikit-learn's scorers only pass X on to the model, so X can have any form that it takes."""
    return callable(scorer) and not type(scorer).__module__.startswith("sklearn.metrics")


class Scoring:
    """A ``scoring`` parameter, as scorers by the name of their metric."""

    def __init__(self, scoring: Any) -> None:
        self.scorers = {ONLY_METRIC: scoring}
        if isinstance(scoring, Mapping):
            self.scorers = dict(scoring)
        elif isinstance(scoring, (list, tuple, set)):
            self.scorers = {
                name: name for name in (sorted(scoring) if isinstance(scoring, set) else scoring)
            }
        for scorer in self.scorers.values():
            get_scorer(scorer)  # refuses an unknown name
        self.reads_rows = any(map(_is_users, self.scorers.values()))

    def __call__(self, model: Any, held: HeldOut, stand_in: Any = None) -> dict[str, float]:
        """``stand_in`` is what the model takes in place of the rows, if there is such a thing."""
        scores: dict[str, Any] = {}
        for metric, scorer in self.scorers.items():
            try:
                if _is_users(scorer):
                    score = apply_scorer(scorer, *held.as_given(model), held.y, held.weights)
                else:
                    score = _score(
                        scorer, model, held.points if stand_in is None else stand_in, held
                    )
            except ValueError as error:
                if is_overflow(error) or not _lacks_class(model, held):
                    raise
                if _is_users(scorer) and metric == ONLY_METRIC:
                    continue  # the names of its metrics are not known
                score = np.nan
            scores |= score if isinstance(score, Mapping) else {metric: score}
        return {metric: float(score) for metric, score in scores.items()}


def takes_weights(scorer: Any) -> bool:
    if scorer is None:
        return True
    scorer = get_scorer(scorer)
    parameters = inspect.signature(getattr(scorer, "_score_func", scorer)).parameters.values()
    return any(each.name == "sample_weight" or each.kind == each.VAR_KEYWORD for each in parameters)


def apply_scorer(scorer: Any, model: Any, X: Any, y: Any, weights: Any) -> Any:
    if scorer is None:
        return model.score(X, y, sample_weight=weights)
    extra = {"sample_weight": weights} if weights is not None and takes_weights(scorer) else {}
    return get_scorer(scorer)(model, X, y, **extra)


def _score(scorer: Any, model: Any, X: Any, held: HeldOut) -> Any:
    """The usual scorers are computed here, since scikit-learn's checks can outlast a fit."""
    if held.codes is not None and scorer in (None, "accuracy"):
        return np.average(model.predict(X) == held.y, weights=held.weights)
    if held.codes is not None and scorer == "neg_log_loss":
        own = np.take_along_axis(model.predict_proba(X), held.codes[:, None], axis=1)[:, 0]
        least = np.finfo(float).eps  # where scikit-learn clips
        return np.average(np.log(own.clip(least, 1 - least)), weights=held.weights)
    if isinstance(model, RegressorMixin) and scorer in (None, "r2") and (spread := held.spread) > 0:
        return 1 - np.average((model.predict(X) - held.y) ** 2, weights=held.weights) / spread
    return apply_scorer(scorer, model, X, held.y, held.weights)


def _lacks_class(model: Any, held: HeldOut) -> bool:
    if held.codes is None:
        return False
    return not np.bincount(held.codes, held.weights, len(model.classes_)).all()
