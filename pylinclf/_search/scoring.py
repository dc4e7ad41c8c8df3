"""Scoring a fold's models on its held-out rows. ``Metric`` alone knows what a scorer needs."""

import copy
import inspect
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp
import sklearn
from scipy.special import logsumexp
from sklearn.base import RegressorMixin
from sklearn.metrics import get_scorer
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing
from sklearn.utils.metadata_routing import get_routing_for_object

from .._api.parameters import CALLABLE, NONE, Rule
from .._data.points import Array, Points
from .._data.variance import target_variance
from .._estimator.posing import classes_in
from .._runtime.warning import warn
from .scales import usual_shares

ONLY_METRIC = "score"
WEIGHTS = "sample_weight"
SQUARED_ERROR = "neg_mean_squared_error"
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
# The library metrics that are a mean over rows. The others compare rows or classes.
_ROW_MEANS = (
    *("accuracy_score", "top_k_accuracy_score", "zero_one_loss", "hamming_loss", "hinge_loss"),
    *("log_loss", "brier_score_loss", "mean_"),
)
_WORST_LOSS = 16  # of one row, so that no wild one breaks a tie alone


@dataclass(frozen=True)
class HeldOut:
    """A fold's test rows."""

    all_points: Points
    rows: Array
    y: Any
    metadata: dict[str, Any]  # the weights, and whatever scorers have requested
    codes: Array | None  # positions in classes_, unless y is a regression's or multilabel
    # If X is a frame: these rows of it, and the preprocessor that they have still to go through.
    frame: Any = None
    preprocessor: Any = None

    @cached_property
    def points(self) -> Points:
        return self.all_points.take(self.rows)

    @cached_property
    def is_uniform(self) -> bool:
        """Whether there is only one class, or only one row."""
        return len(self.rows) == 1 or (self.codes is not None and np.ptp(self.codes) == 0)

    @cached_property
    def usual_shares(self) -> Array:
        """A regression's weights, with zeros for the rows that are wild in X or in y."""
        weights = self.metadata.get(WEIGHTS, np.ones(len(self.rows)))
        if self.points.is_table and not self.points.is_sparse:
            weights = usual_shares(self.points.dense(), weights)
        return usual_shares(self.y[:, None], weights)

    def as_given(self, model: Any) -> tuple[Any, Any]:
        """The model and the rows that a user's scorer gets."""
        if self.frame is None:
            return model, self.all_points.as_given(self.rows)
        names = self.all_points.names
        if names and all(isinstance(name, str) for name in names):
            model.feature_names_in_ = np.array(names, dtype=object)
        return after(self.preprocessor, model), self.frame


def rows_of(metadata: dict[str, Any], rows: Array, count: int) -> dict[str, Any]:
    """What does not have an entry for each of ``count`` rows is passed on whole."""
    return {
        name: _safe_indexing(value, rows) if np.shape(value)[:1] == (count,) else value
        for name, value in metadata.items()
    }


def after(preprocessor: Any, model: Any) -> Any:
    if preprocessor is None:
        return model
    return Pipeline([("preprocessor", preprocessor), (type(model).__name__.lower(), model)])


class Metric:
    """One scorer. None is the model's own ``score``.

    What ``make_scorer`` was given shows only in its result's ``_score_func`` and ``_kwargs``.
    """

    def __init__(self, scoring: Any) -> None:
        self.name = scoring if isinstance(scoring, str) else None
        self.scorer = scorer = get_scorer(scoring)
        # scikit-learn's scorers only pass X on to the model, so X can have any form that it takes.
        self.reads_rows = callable(scorer) and not type(scorer).__module__.startswith("sklearn.")
        function = getattr(scorer, "_score_func", scorer) or RegressorMixin.score
        self._chosen = getattr(function, "keywords", {}) | getattr(scorer, "_kwargs", {})
        inner = getattr(function, "func", function)  # of a partial
        self.title = self.name or getattr(inner, "__name__", "")
        self.compares_rows = (
            hasattr(scorer, "_score_func")
            and getattr(inner, "__module__", "").startswith(("sklearn.", "pylinclf."))
            and not getattr(inner, "__name__", "").startswith(_ROW_MEANS)
        )
        parameters = inspect.signature(function).parameters.values()
        self._defaults = {each.name: each.default for each in parameters}
        self.takes_weights = WEIGHTS in self._defaults or any(
            each.kind == each.VAR_KEYWORD for each in parameters
        )
        # For each argument that the scorer wants, its name in the search's metadata.
        self.requests = {WEIGHTS: WEIGHTS} if self.takes_weights else {}
        if sklearn.get_config()["enable_metadata_routing"]:
            routing = getattr(get_routing_for_object(scorer), "score", None)
            for name, alias in getattr(routing, "requests", {}).items():
                if alias is False:
                    self.requests.pop(name, None)
                elif alias is not None:
                    self.requests[name] = name if alias is True else alias

    def _arguments(self, metadata: Mapping[str, Any]) -> dict[str, Any]:
        return {name: metadata[alias] for name, alias in self.requests.items() if alias in metadata}

    def _class_arguments(self, model: Any, y: Any, is_fold: bool) -> dict[str, Any]:
        """All the labels, since a fold may lack some, and the greater of two as the positive."""
        if not hasattr(model, "classes_") or np.shape(y)[1:] not in ((), (1,)):
            return {}
        chosen = self._chosen
        unset = {name: default for name, default in self._defaults.items() if name not in chosen}
        is_averaged = self._defaults.get("average") == "binary" != chosen.get("average", "binary")
        arguments = {}
        # Outside a fold, an average over classes is over those that the user's y has.
        is_wanted = is_fold or "average" not in self._defaults
        if is_wanted and "labels" in unset and not np.iterable(unset["labels"]):
            arguments["labels"] = model.classes_
        if len(model.classes_) == 2 and unset.get("pos_label", "") in (1, None) and not is_averaged:
            arguments["pos_label"] = model.classes_[1]
        return arguments

    def __call__(
        self, model: Any, X: Any, y: Any, metadata: Mapping[str, Any], is_fold: bool = True
    ) -> Any:
        arguments, scorer = self._arguments(metadata), self.scorer
        if scorer is None:
            return model.score(X, y, **arguments)
        if not hasattr(scorer, "_score_func"):
            return scorer(model, X, y, **self._class_arguments(model, y, is_fold) | arguments)
        scorer = copy.copy(scorer)
        scorer._kwargs = scorer._kwargs | self._class_arguments(model, y, is_fold)
        return scorer(model, X, y, **arguments)

    def on_fold(self, model: Any, X: Any, held: HeldOut) -> Any:
        """The usual scorers are computed here, since scikit-learn's checks can outlast a fit."""
        if self.reads_rows:
            return self(*held.as_given(model), held.y, held.metadata)
        if self.compares_rows and held.is_uniform and "labels" not in self._defaults:
            return np.nan  # it would be some other metric, as balanced accuracy would be a recall
        weights = self._arguments(held.metadata).get(WEIGHTS)
        if held.codes is not None and (self.scorer is None or self.name == "accuracy"):
            return np.average(model.predict(X) == held.y, weights=weights)
        if held.codes is not None and self.name == "neg_log_loss":
            own = np.take_along_axis(model.predict_proba(X), held.codes[:, None], axis=1)[:, 0]
            least = np.finfo(float).eps  # where scikit-learn clips
            return np.average(np.log(own.clip(least, 1 - least)), weights=weights)
        if isinstance(model, RegressorMixin) and self.needs_only_errors(held):
            return self.of_squared_errors(np.square(model.predict(X) - held.y), held)
        return self(model, X, held.y, held.metadata)

    def needs_only_errors(self, held: HeldOut) -> bool:
        """Whether a regressor's score follows from its mean squared error."""
        if held.y.ndim > 1:
            return False
        is_r2 = self.scorer is None or self.name == "r2"
        return self.name == SQUARED_ERROR or (is_r2 and self._variance(held) > 0)

    def _variance(self, held: HeldOut) -> float:
        return target_variance(held.y, self._arguments(held.metadata).get(WEIGHTS))

    def of_squared_errors(self, squares: Array, held: HeldOut) -> Any:
        """``squares`` has a column for each of several models, or is one model's vector."""
        weights = self._arguments(held.metadata).get(WEIGHTS, np.ones(len(squares)))
        error = _sum_rows(weights / weights.sum(), squares)
        return -error if self.name == SQUARED_ERROR else 1 - error / self._variance(held)


def _sum_rows(shares: Array, values: Array) -> Any:
    return np.einsum("i,i...", shares, values)  # BLAS would round by its number of threads


def usual_errors(squares: Array, held: HeldOut) -> dict[str, Any]:
    """The share of the variance that a regressor leaves on the rows that are not wild."""
    shares = held.usual_shares
    usual = slice(None) if shares.all() else shares > 0
    error = _sum_rows(shares[usual], squares[usual]) / (target_variance(held.y, shares) or np.inf)
    return {"usual_error": error, "has_wild_rows": not shares.all()}


def _misordered_share(scores: Array, is_positive: Array, weights: Array) -> float:
    """1 - the area under the ROC curve."""
    ranks = np.unique(scores, return_inverse=True)[1]
    positive, negative = (
        np.bincount(ranks, weights * each) for each in (is_positive, ~is_positive)
    )
    return float(negative @ (positive.cumsum() - positive / 2) / (positive.sum() * negative.sum()))


def tie_breakers(model: Any, X: Any, held: HeldOut) -> dict[str, Any]:
    """A classifier's loss, which is finer than its accuracy; and whether it has one answer."""
    if isinstance(model, RegressorMixin):
        with np.errstate(over="ignore"):
            return (
                {} if held.y.ndim > 1 else usual_errors(np.square(model.predict(X) - held.y), held)
            )
    scores = model.decision_function(X)
    scores = scores.reshape(len(scores), -1)
    labels, is_softmax = scores > 0, classes_in(model).is_softmax
    if held.codes is None:
        margins = np.where(held.y.toarray() if sp.issparse(held.y) else held.y, scores, -scores)
    elif scores.shape[1] == 1:
        margins = np.where(held.codes[:, None], scores, -scores)
    else:
        labels, is_own = scores.argmax(axis=1), held.codes[:, None] == np.arange(scores.shape[1])
        rival = logsumexp if is_softmax else np.max
        margins = (scores[is_own] - rival(np.where(is_own, -np.inf, scores), axis=1))[:, None]
    if is_softmax:
        losses = np.logaddexp(0, -margins)
    else:
        losses = np.square(1 - margins.clip(-_WORST_LOSS, 1))
    weights = held.metadata.get(WEIGHTS, np.ones(len(scores)))
    loss = np.average(losses.clip(max=_WORST_LOSS).mean(axis=1), weights=weights)
    is_hinge = hasattr(model, "kernel") or getattr(model, "loss", None) == "hinge"
    if is_hinge and scores.shape[1] == 1 and not held.is_uniform:
        # The hinge leaves a rare class's scores all but constant, so only their order tells.
        loss += _misordered_share(scores[:, 0], np.asarray(held.codes) == 1, weights)
    return {"loss": loss, "is_constant": np.all(labels == labels[0])}


class Scoring:
    """A ``scoring`` parameter, as metrics by their names."""

    def __init__(self, scoring: Any) -> None:
        self.is_default = scoring is None
        self.unit: float | None = None  # what a perfect model gains, if the search knows that
        if isinstance(scoring, (list, tuple, set)):
            scoring = {
                name: name for name in (sorted(scoring) if type(scoring) is set else scoring)
            }
        named = scoring if isinstance(scoring, Mapping) else {ONLY_METRIC: scoring}
        self.metrics = {name: Metric(each) for name, each in named.items()}
        self.reads_rows = any(each.reads_rows for each in self.metrics.values())
        self.requested = {name for each in self.metrics.values() for name in each.requests.values()}

    def metadata(self, weights: Any, groups: Any, params: dict[str, Any]) -> dict[str, Any]:
        """What the scorers are to get, out of the arguments of a search's ``fit`` or ``score``."""
        if unwanted := sorted(params.keys() - self.requested):
            raise TypeError(
                f"Got unexpected arguments {unwanted}. A search takes only what its scorers "
                "request, by set_score_request with metadata routing enabled."
            )
        if weights is not None and not all(each.takes_weights for each in self.metrics.values()):
            warn("A scorer takes no sample_weight, so its scores are not weighted. The fits are.")
        given = params | {
            WEIGHTS: weights,
            "groups": groups if "groups" in self.requested else None,
        }
        return {name: value for name, value in given.items() if value is not None}

    def require_variety(self, lack: str) -> None:
        """For folds that all have only one row, or only one class."""
        for metric in self.metrics.values():
            if metric.compares_rows:
                raise ValueError(
                    f"The metric {metric.title!r} needs more than one {lack} in a fold, and no "
                    "test fold has that. Use fewer folds, or a mean over rows, such as 'accuracy' "
                    "or 'neg_mean_squared_error'."
                )

    def __call__(self, model: Any, X: Any, held: HeldOut) -> dict[str, float]:
        """``X`` is the held-out rows, or what the model takes in their place."""
        scores: dict[str, Any] = {}
        for name, metric in self.metrics.items():
            score = metric.on_fold(model, X, held)
            scores |= score if isinstance(score, Mapping) else {name: score}
        return {name: float(score) for name, score in scores.items()}
