"""A search's scores in GridSearchCV's form, and what they say about its grid."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from .._data.points import Array, is_number
from .._runtime.warning import warn
from .grid import FEWEST_WITH_AN_EDGE, FIRST, LAST, Grid, Index
from .scoring import Scoring

# Folds are solved to about this share of a score, so a smaller gain means nothing.
_LEAST_GAIN = 1e-4
# A gain must be this share of what the whole grid gains, or the score has levelled off. With one
# split, which shows no noise, it must be this share of the score.
_LEVEL = 1e-2
_TIE = 1e-12
# A few wild rows can rule a regression's score. In a grid that the search chose, a candidate cannot
# win if it leaves this much more of the other rows' variance than the best one on those does.
_WORST_EXCESS = 0.05
_BREAKERS = ("loss", "is_constant")  # the facts that break a tie


@dataclass
class Measures:
    """What fits have shown. Each array has a grid's axes, or a path's one, and then the folds."""

    shape: Index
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
        self.fitted = part.fitted

    def score(self, metric: str) -> Array:
        return self.scores.get(metric, np.full(self.shape, np.nan))

    def fact(self, name: str) -> Array:
        return self.facts.get(name, np.full(self.shape, np.nan))


def _masked(values: list[Any]) -> Any:
    is_numeric = all(value is None or is_number(value) for value in values)
    filled = [math.nan if value is None else value for value in values]
    array = np.fromiter(filled, dtype=float if is_numeric else object, count=len(values))
    return np.ma.masked_array(array, [value is None for value in values])


def _near_best(means: Array) -> Array:
    best = np.fmax.reduce(means)
    return np.asarray((means == best) | (best - means <= _TIE * abs(best)))


def _is_improving(edge: Array, inner: Array, everywhere: Array, unit: float | None) -> bool:
    """Whether a candidate beats its neighbour by more than noise, given each fold's scores."""
    with np.errstate(invalid="ignore"):
        gains, size = edge - inner, abs(edge.mean())
        whole_gain = edge.mean() - np.fmin.reduce(everywhere.mean(axis=-1), axis=None)
        noise = gains.std() / math.sqrt(len(gains)) if len(gains) > 1 else _LEVEL * size
    whole_gain = unit or min(whole_gain, max(size, 1))  # the worst R^2 can be ruinous
    return bool(gains.mean() > max(noise, _LEAST_GAIN * size, _LEVEL * whole_gain))


class Table:
    """The candidates of all grids, in GridSearchCV's order, with their scores."""

    def __init__(self, grids: list[Grid], measures: list[Measures], scoring: Scoring) -> None:
        self.grids, self.measures, self.unit = grids, measures, scoring.unit
        self.guards_usual_rows = not scoring.reads_rows  # a user's function may want anything
        # A user's scorer names its metrics only by returning them.
        self.metrics = list(
            {name: 0 for each in measures for name in each.scores} or scoring.metrics
        )

    @property
    def places(self) -> list[tuple[int, Index]]:
        return [(g, index) for g, grid in enumerate(self.grids) for index in np.ndindex(grid.shape)]

    @property
    def stop_reasons(self) -> set[str]:
        return {reason for each in self.measures for reason in each.stop_reasons}

    @property
    def is_cut(self) -> bool:
        return "max_time" in self.stop_reasons

    def _by_candidate(self, get: Callable[[Measures, str], Array], name: str) -> Array:
        """(candidates, folds)"""
        return np.vstack([get(each, name).reshape(-1, each.shape[-1]) for each in self.measures])

    def _counted_folds(self, metric: str) -> Array:
        """A fold on which no candidate has a finite score says nothing about any of them."""
        is_counted = np.isfinite(self._by_candidate(Measures.score, metric)).any(axis=0)
        return np.asarray(is_counted | ~is_counted.any())

    def _means(self, metric: str, get: Any = Measures.score, name: str | None = None) -> Array:
        scores = self._by_candidate(get, name or metric)
        return np.asarray(scores[:, self._counted_folds(metric)].mean(axis=1))

    def drop_unfinished_folds(self) -> None:
        """A fold that max_time has cut short would favour the candidates that went first."""
        is_scored = ~np.isnan(self._by_candidate(Measures.fact, "score_time"))
        is_cut = ~is_scored[is_scored[:, is_scored.sum(axis=0).argmax()]].all(axis=0)
        for scores in (each for measures in self.measures for each in measures.scores.values()):
            scores[..., is_cut] = np.nan

    def report_failures(self, subject: str) -> None:
        overflows = [message for each in self.measures for message in each.overflows]
        by_metric = np.isnan([self._by_candidate(Measures.score, each) for each in self.metrics])
        is_missing: Any = by_metric.any(axis=0)
        if overflows:
            # As in the ranking, a fold that has no score at all counts against no candidate.
            counted = is_missing[:, ~is_missing.all(axis=0)]
            if not (self.is_cut or (counted.size and not counted.any(axis=1).all())):
                raise ValueError(
                    f"Every candidate of {subject} failed. The first error: {overflows[0]}"
                )
            warn(
                f"{len(overflows)} of {subject}'s {is_missing.size} fits overflowed, and score "
                f"NaN. The first error: {overflows[0]}"
            )
        if self.is_cut:
            return
        if any(np.isnan(self._means(metric)).all() for metric in self.metrics):
            raise ValueError(
                "No fold could be fitted and scored: there are too few rows, or too few of a "
                "class, for the scorer. Use fewer folds, or another scorer."
            )
        if is_missing.sum() > len(overflows):
            warn(
                "Some folds could not be scored, for lack of a class or a hard margin, and are "
                "NaN. A fold on which no candidate has a score is left out of the means."
            )

    def results(self) -> dict[str, Any]:
        places = [(self.grids[g], index) for g, index in self.places]
        labels = [grid.labels | grid.values_at(index) for grid, index in places]
        results: dict[str, Any] = {"params": [grid.params(index) for grid, index in places]}
        for name in labels[0]:
            results[f"param_{name}"] = _masked([each[name] for each in labels])
        for metric in self.metrics:
            scores = self._by_candidate(Measures.score, metric)
            for fold, split in enumerate(scores.T):
                results[f"split{fold}_test_{metric}"] = split.copy()
            means = results[f"mean_test_{metric}"] = self._means(metric)
            results[f"std_test_{metric}"] = scores[:, self._counted_folds(metric)].std(axis=1)
            ranks = 1 + np.searchsorted(np.sort(-means), -means)  # NaN sorts last
            results[f"rank_test_{metric}"] = ranks.astype(np.int32)
        for name in "fit_time", "score_time":
            times = np.nan_to_num(self._by_candidate(Measures.fact, name))
            results[f"mean_{name}"], results[f"std_{name}"] = times.mean(axis=1), times.std(axis=1)
        return results

    def _winners(self, metric: str) -> Array:
        """The candidates with the best score, and of those, the ones with the least loss.

        In a user's own grid the order decides, as in GridSearchCV, unless the first is constant.
        """
        is_open = any(axis.open_ends for grid in self.grids for axis in grid.axes)
        means, errors = self._means(metric), self._means(metric, Measures.fact, "usual_error")
        has_wild_rows = np.any(self._by_candidate(Measures.fact, "has_wild_rows") == 1)
        if is_open and has_wild_rows and self.guards_usual_rows:
            means[errors > np.fmin.reduce(errors) + _WORST_EXCESS] = np.nan
        tied = np.flatnonzero(_near_best(means))
        losses, constancy = (self._means(metric, Measures.fact, each)[tied] for each in _BREAKERS)
        if np.isnan(losses).all() or not (is_open or constancy[0] == 1):
            return tied
        return tied[_near_best(-losses)]

    def best(self, metric: str) -> int:
        """If time ran out before any score, the middle of the first grid."""
        if (winners := self._winners(metric)).size:
            return int(winners[0])
        return self.places.index((0, tuple(size // 2 for size in self.grids[0].shape)))

    def simplest(self, metric: str) -> int:
        """The most regularised candidate whose mean is within a standard error of the best one's.

        Other kernels' values of C are not comparable, so it keeps the best one's kernel.
        """
        best, means = self.best(metric), self._means(metric)
        scores = self._by_candidate(Measures.score, metric)[best, self._counted_folds(metric)]
        if len(scores) < 2 and not self.is_cut:
            raise ValueError('refit="1se" needs scores on two folds or more. Pass a cv, such as 5.')
        error = scores.std(ddof=1) / math.sqrt(len(scores)) if len(scores) > 1 else 0
        places, least = self.places, means[best] - error - _TIE * abs(means[best])
        grid = self.grids[own := places[best][0]]

        def freedom(k: int) -> tuple[float, ...]:
            values = grid.values_at(places[k][1])
            gamma = values.get("gamma", 0)
            return (
                grid.Cs[places[k][1][0]],
                gamma if is_number(gamma) else math.inf,
                -values.get("epsilon", 0),
                -values.get("l1_ratio", 0),
            )

        near = [k for k, mean in enumerate(means) if mean >= least and places[k][0] == own]
        return min(near or [best], key=freedom)

    def _rising_edges(self, metric: str) -> Iterator[tuple[int, int, int, str]]:
        """Where the best candidate is at an end of an axis, and still improving there.

        Yields the grid, the axis, the value's position on it, and "smaller" or "larger".
        """
        g, index = self.places[self.best(metric)]
        measures, folds = self.measures[g], self._counted_folds(metric)
        for a, axis in enumerate(self.grids[g].axes):
            numbers = {value: k for k, value in enumerate(axis.values) if is_number(value)}
            values, own = sorted(numbers), axis.values[index[a]]
            if len(values) < FEWEST_WITH_AN_EDGE or own in (0, math.inf) or axis.name == "l1_ratio":
                continue
            line: Any = (*index[:a], slice(None), *index[a + 1 :])
            every = measures.score(metric)[..., folds]
            if _near_best(every[line].mean(axis=1)).all():
                every = -measures.fact("loss")[..., folds]
            for edge, inner, way in (0, 1, "smaller"), (-1, -2, "larger"):
                pair = every[index], every[line][numbers[values[inner]]]
                if own == values[edge] and _is_improving(*pair, every, self.unit):
                    yield g, a, index[a], way

    def extend(self, metric: str, measure: Callable[[list[Grid]], list[Measures]]) -> bool:
        """Add a value beyond an open end at which the score is rising, if there is one."""
        for g, a, position, _ in self._rising_edges(metric):
            grid, end = self.grids[g], FIRST if position == 0 else LAST
            if end in grid.axes[a].open_ends:
                added = grid.with_values(a, (grid.axes[a].value_beyond(end),))
                self._join(g, a, end, added, *measure([added]))
                return True
        return False

    def try_reserves(self, metric: str, measure: Callable[[list[Grid]], list[Measures]]) -> None:
        """Measure the values that all first axes hold in reserve, and keep them if one wins."""
        if not self.grids[0].axes[0].reserve:
            return
        grids = [grid.with_values(0, grid.axes[0].reserve) for grid in self.grids]
        measures, folds = measure(grids), self._counted_folds(metric)
        own = self._by_candidate(Measures.score, metric)[:, folds]
        new = np.vstack([each.score(metric).reshape(-1, len(folds)) for each in measures])[:, folds]
        best = new[np.nan_to_num(new.mean(axis=1), nan=-np.inf).argmax()]
        if _is_improving(best, own[self.best(metric)], own, self.unit):
            for g, added in enumerate(zip(grids, measures, strict=True)):
                self._join(g, 0, LAST, *added)

    def _join(self, g: int, a: int, end: int, added: Grid, new: Measures) -> None:
        parts = [(self.grids[g], self.measures[g]), (added, new)][:: -1 if end == FIRST else 1]
        (first, earlier), (last, later) = parts
        self.grids[g] = first.with_values(a, first.axes[a].values + last.axes[a].values)
        self.measures[g] = both = Measures((*self.grids[g].shape, new.shape[-1]))
        before = (slice(None),) * a
        both.include((*before, slice(first.shape[a])), earlier)
        both.include((*before, slice(first.shape[a], None)), later)

    def warn_of_poor_grid(self, metric: str, subject: str) -> None:
        if len(self._winners(metric)) == len(self.places) > 1:
            warn(
                f"All {len(self.places)} candidates of {subject} tie, at a score of "
                f"{self._means(metric)[0]:.6g}, so its choice is arbitrary. Use another grid, or a "
                "finer scorer than this one."
            )
        for g, a, position, way in self._rising_edges(metric):
            axis = self.grids[g].axes[a]
            warn(
                f"The best {axis.name} of {subject}, {axis.values[position]:.3g}, is on the edge "
                f"of the grid, and the score is still improving there. Try {way} values too."
            )
