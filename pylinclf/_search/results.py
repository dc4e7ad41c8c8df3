"""A search's scores in GridSearchCV's form, and what they say about its grid."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from .._data.points import Array, is_number
from .._runtime.warning import warn
from .grid import Column

# Folds are solved to about this share of a score, so a smaller gain means nothing.
_LEAST_GAIN = 1e-4
_TIE = 1e-12
# The parameters whose grids can be extended, unless they end at 0 or infinity.
_OPEN_ENDED = ("C", "alpha", "gamma", "epsilon")


@dataclass
class Measures:
    """What fits have shown. Each array is (columns, folds, Cs), or a task's (folds, Cs)."""

    shape: tuple[int, ...]
    scores: dict[str, Array] = field(default_factory=dict)  # by metric
    facts: dict[str, Array] = field(default_factory=dict)  # times, and what else a search keeps
    stop_reasons: set[str] = field(default_factory=set)
    overflows: list[str] = field(default_factory=list)  # a message for each score lost to one
    # Gives the model of all rows at a value of the grid, if the search has all but solved that too.
    fitted: Callable[[float], Any] | None = None

    def record(self, place: Any, scores: dict[str, Any], facts: dict[str, Any]) -> None:
        """What is never recorded stays NaN."""
        depth = np.empty(self.shape, dtype=bool)[place].ndim
        for store, values in (self.scores, scores), (self.facts, facts):
            for name, value in values.items():
                if name not in store:
                    store[name] = np.full(self.shape + np.shape(value)[depth:], np.nan)
                store[name][place] = value

    def include(self, place: Any, part: Self) -> None:
        self.record(place, part.scores, part.facts)
        self.stop_reasons |= part.stop_reasons
        self.overflows += part.overflows

    def drop_unfinished_folds(self) -> None:
        """A fold that max_time has cut short would favour the candidates that went first."""
        is_cut = (self.facts["is_cut"] == 1).any(axis=(0, 2))
        for scores in self.scores.values():
            if not np.isnan(scores[:, ~is_cut]).all():
                scores[:, is_cut] = np.nan


def report_failures(measures: Measures, subject: str) -> None:
    overflows, fits = measures.overflows, math.prod(measures.shape)
    by_metric = np.isnan([*measures.scores.values()] or [np.full(measures.shape, np.nan)])
    is_missing: Any = by_metric.any(axis=0)
    if overflows:
        # As in the ranking, a fold that has no score at all counts against no candidate.
        counted = is_missing[:, ~is_missing.all(axis=(0, 2))]
        if not counted.size or counted.any(axis=1).all():
            raise ValueError(
                f"Every candidate of {subject} failed. The first error: {overflows[0]}"
            )
        warn(
            f"{len(overflows)} of {subject}'s {fits} fits overflowed, and score NaN. The first "
            f"error: {overflows[0]}"
        )
    if by_metric.all(axis=(1, 2, 3)).any():
        raise ValueError(
            "No fold could be fitted and scored: there are too few rows, or too few of a class, "
            "for the scorer. Use fewer folds, or another scorer."
        )
    if is_missing.sum() > len(overflows):
        warn(
            "Some folds could not be scored, for lack of a class or a hard margin, and are NaN. A "
            "fold on which no candidate has a score is left out of the means."
        )


def _masked(values: list[Any]) -> Any:
    is_numeric = all(value is None or is_number(value) for value in values)
    filled = [math.nan if value is None else value for value in values]
    array = np.fromiter(filled, dtype=float if is_numeric else object, count=len(values))
    return np.ma.masked_array(array, [value is None for value in values])


class Table:
    """The candidates, in GridSearchCV's order, with their scores."""

    def __init__(self, columns: list[Column], measures: Measures) -> None:
        self.columns, self.measures = columns, measures
        steps = range(measures.shape[2])
        order = sorted((column.position, c, k) for k, column in enumerate(columns) for c in steps)
        self.places = [(k, c) for _, c, k in order]

    def _by_candidate(self, values: Array) -> Array:
        return np.array([values[k, :, c] for k, c in self.places])

    def _scores(self, metric: str) -> Array:
        """(candidates, folds). A fold with no score says nothing about any of them, and is cut."""
        scores = self._by_candidate(self.measures.scores[metric])
        return scores[:, ~np.isnan(scores).all(axis=0)]

    def _labels(self, k: int, c: int) -> dict[str, Any]:
        column = self.columns[k]
        return {column.name: column.values[c], **column.params, **column.labels}

    def results(self) -> dict[str, Any]:
        columns, labels = self.columns, [self._labels(*place) for place in self.places]
        params = [
            {columns[k].name: columns[k].values[c], **columns[k].params} for k, c in self.places
        ]
        results: dict[str, Any] = {"params": params}
        for name in labels[0]:
            results[f"param_{name}"] = _masked([each[name] for each in labels])
        for metric, scores in self.measures.scores.items():
            for fold, split in enumerate(self._by_candidate(scores).T):
                results[f"split{fold}_test_{metric}"] = split.copy()
            counted = self._scores(metric)
            means = results[f"mean_test_{metric}"] = counted.mean(axis=1)
            results[f"std_test_{metric}"] = counted.std(axis=1)
            ranks = 1 + np.searchsorted(np.sort(-means), -means)  # NaN sorts last
            results[f"rank_test_{metric}"] = ranks.astype(np.int32)
        for name in "fit_time", "score_time":
            times = np.nan_to_num(self._by_candidate(self.measures.facts[name]))
            results[f"mean_{name}"], results[f"std_{name}"] = times.mean(axis=1), times.std(axis=1)
        return results

    def warn_of_poor_grid(self, metric: str, best: int, subject: str) -> None:
        scores = self._scores(metric)
        means = scores.mean(axis=1)
        if len(means) > 1 and np.ptp(means) <= _TIE * abs(means[best]):
            warn(
                f"All {len(means)} candidates of {subject} tie, at a score of {means[best]:.6g}, "
                "so its choice is arbitrary. Use another grid, or a finer scorer than this one."
            )
        for name in _OPEN_ENDED:
            if (found := self._inner_neighbour(best, name)) is None:
                continue
            gains = scores[best] - scores[found[0]]
            noise = max(gains.std() / math.sqrt(len(gains)), _LEAST_GAIN * abs(means[best]))
            if gains.mean() > noise:
                value = self._labels(*self.places[best])[name]
                warn(
                    f"The best {name} of {subject}, {value:.3g}, is on the edge of the grid, and "
                    f"the score is still improving there. Try {found[1]} values too."
                )

    def _inner_neighbour(self, best: int, name: str) -> tuple[int, str] | None:
        """If ``best`` is at an end of the values of ``name``: the next candidate, and which end."""

        def rest(k: int, c: int) -> tuple[Any, ...]:
            labels = self._labels(k, c)
            others = (labels.get(key) for key in ("gamma", "epsilon", "l1_ratio") if key != name)
            return self.columns[k].position, name == self.columns[k].name or c, *others

        own, own_rest = self._labels(*self.places[best]).get(name), rest(*self.places[best])
        if not is_number(own) or own in (0, math.inf):
            return None
        line = {
            value: index
            for index, place in enumerate(self.places)
            if is_number(value := self._labels(*place)[name]) and rest(*place) == own_rest
        }
        values = sorted(line)
        # Of two values, the better is always on an edge.
        if len(values) < 3 or own not in (values[0], values[-1]):
            return None
        return (line[values[1]], "smaller") if own == values[0] else (line[values[-2]], "larger")
