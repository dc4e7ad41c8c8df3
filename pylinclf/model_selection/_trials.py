"""The score of every trial: from the core where it can, and otherwise from a plain fit."""

import contextlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.metrics import check_scoring
from sklearn.model_selection import cross_validate
from sklearn.utils import _safe_indexing

from .._data.points import Array
from .._runtime.run import progress_bar
from ._column_sets import columns_of
from ._metrics import OF_CLASSIFIERS, OF_REGRESSORS, Outcomes
from ._splitter import Split
from ._study import Batch, Show, Study


@contextlib.contextmanager
def progress(title: str, verbose: int, count_trials: Callable[[], int]) -> Iterator[Show]:
    if not verbose:
        yield None
        return
    with progress_bar(title, total := count_trials()) as bar:
        yield lambda done: bar.update(max(min(done, total) - bar.n, 0))
        bar.update(total - bar.n)


def sees_only_responses(estimator: Any, scoring: Any) -> bool:
    """Whether a scorer needs no more of a model than what a study can tell about it."""
    if scoring is None:
        return True
    if not isinstance(scoring, str) and not callable(scoring):
        return False
    scorer = check_scoring(estimator, scoring)
    # An SVC's probabilities take folds of their own.
    is_calibrated = any(
        name.endswith("probability") and value is True
        for name, value in estimator.get_params().items()
    )
    return hasattr(scorer, "_score_func") and not (is_calibrated and "proba" in repr(scorer))


@dataclass
class Trials:
    study: Study
    estimator: Any
    X: Any
    y: Any
    scoring: Any
    params: Any = None
    column_sets: Sequence[Array] | None = None

    def scores(self, splits: Iterable[Split], show: Show) -> Array:
        """(sets, splits). A trial's error is raised."""
        parts: list[Array] = []
        for batch in self.study.batches(splits, self.column_sets, show):
            if batch.sets.start == 0:
                parts.append(np.empty((len(self.column_sets or [None]), len(batch.splits))))
            parts[-1][batch.sets] = self._of_batch(batch)
        if not parts:
            raise ValueError("cv gave no splits. A generator can be used only once.")
        return np.hstack(parts)

    def _of_batch(self, batch: Batch) -> Array:
        stand_in, is_open = self.study.stand_in(), batch.is_open
        scorer = check_scoring(stand_in.estimator, self.scoring)
        metrics = OF_CLASSIFIERS if is_classifier(self.estimator) else OF_REGRESSORS
        scores = np.full(is_open.shape, np.nan)
        if not callable(self.scoring) and self.scoring in metrics:
            with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
                scores[:] = metrics[self.scoring](Outcomes(batch, stand_in))
        for k, number in zip(*np.nonzero(is_open | ~np.isfinite(scores)), strict=True):
            order, train, test = batch.splits[number]
            y = self.y if order is None else _safe_indexing(self.y, order)
            if is_open[k, number]:
                scores[k, number] = self._by_plain_fit(batch.sets[k], y, train, test)
            else:
                rows = stand_in.rows(
                    batch.scores[k, batch.starts[number] : batch.starts[number + 1]]
                )
                scores[k, number] = scorer(stand_in.estimator, rows, _safe_indexing(y, test))
        return scores

    def _by_plain_fit(self, number: int, y: Any, train: Array, test: Array) -> Any:
        X = self.X if self.column_sets is None else columns_of(self.X, self.column_sets[number])
        options = {"scoring": self.scoring, "params": self.params, "error_score": "raise"}
        return cross_validate(self.estimator, X, y, cv=[(train, test)], **options)["test_score"][0]
