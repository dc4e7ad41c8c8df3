"""The public functions."""

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import sklearn.model_selection
from sklearn.base import clone, is_classifier
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing, check_random_state, get_tags, indexable
from sklearn.utils.parallel import Parallel, delayed

from .._api.parameters import COUNT
from .._data.points import Array, is_number
from ._column_sets import columns_of, read_column_sets
from ._splitter import Split, Splitter
from ._study import Show, Study
from ._trials import Trials, progress, sees_only_responses

_RESPONSES = ("predict", "decision_function", "predict_proba", "predict_log_proba")


def _trials(
    estimator: Any, X: Any, y: Any, scoring: Any, params: Any, n_jobs: int | None, sets: Any = None
) -> Trials | None:
    study = Study.of(estimator, X, y, params, n_jobs, sets and max(map(len, sets)))
    if study is None or not sees_only_responses(estimator, scoring):
        return None
    return Trials(study, estimator, X, y, scoring, params, sets)


def cross_val_score(
    estimator: Any,
    X: Any,
    y: Any = None,
    *,
    groups: Any = None,
    scoring: Any = None,
    cv: Any = None,
    n_jobs: int | None = None,
    verbose: int = 0,
    params: dict[str, Any] | None = None,
    pre_dispatch: int | str = "2*n_jobs",
    error_score: Any = np.nan,
) -> Array:
    """Return the score of each fold, as scikit-learn's function of this name does.

    Parameters
    ----------
    {estimator/study, X/study, y/study, groups/study, scoring/study, cv/study, n_jobs/study}
    {verbose, params/study, pre_dispatch}
    error_score : float or "raise", default=nan
        The score of a fold whose fit or scorer fails, with a warning. "raise" raises its error.

    Returns
    -------
    ndarray of shape (n_splits,)

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from pylinclf import SVC
    >>> from pylinclf.model_selection import cross_val_score
    >>> cross_val_score(SVC(), *load_iris(return_X_y=True), cv=3).round(2).tolist()
    [0.96, 0.98, 0.94]
    """
    X, y, groups = indexable(X, y, groups)
    cv = Splitter.unless_routed(cv, estimator, y, groups)
    is_valid = is_number(error_score) or error_score == "raise"
    if is_valid and (trials := _trials(estimator, X, y, scoring, params, n_jobs)):
        # What a fit or a scorer refuses is tried again below, which applies error_score.
        with (
            contextlib.suppress(Exception),
            progress("cross_val_score", verbose, lambda: cv.get_n_splits(X, y)) as show,
        ):
            return np.asarray(trials.scores(cv.splits(X, y), show)[0])
        cv.rewind()
    return sklearn.model_selection.cross_val_score(  # type: ignore[no-any-return]
        estimator,
        X,
        y,
        groups=groups,
        scoring=scoring,
        cv=cv,
        n_jobs=n_jobs,
        verbose=verbose,
        params=params,
        pre_dispatch=pre_dispatch,
        error_score=error_score,
    )


def _held_out_scores(study: Study, splits: Iterator[Split], show: Show) -> Array | None:
    """Each row's. None unless the core has fitted every split, and each row was tested once."""
    tests, parts = [], []
    for batch in study.batches(splits, None, show):
        if batch.is_open.any():
            return None
        tests += [split.test for split in batch.splits]
        parts.append(batch.scores[0])
    rows = np.concatenate(tests or [np.empty(0, int)])
    is_partition = np.array_equal(np.sort(rows), np.arange(len(study.points)))
    return np.concatenate(parts)[np.argsort(rows)] if is_partition else None


def _weighing_codes(estimator: Any, y: Any) -> Any:
    """For scores, scikit-learn's loop renumbers the classes, so a ``class_weight`` must follow."""
    name = "class_weight"
    if isinstance(estimator, Pipeline):
        name = f"{estimator.steps[-1][0]}__{name}"
    weights = estimator.get_params().get(name)
    if not isinstance(weights, Mapping) or np.ndim(y) != 1:
        return estimator
    codes = {label: code for code, label in enumerate(np.unique(y).tolist())}
    if not weights.keys() <= codes.keys():
        return estimator
    return clone(estimator).set_params(**{name: {codes[key]: weights[key] for key in weights}})


def cross_val_predict(
    estimator: Any,
    X: Any,
    y: Any = None,
    *,
    groups: Any = None,
    cv: Any = None,
    n_jobs: int | None = None,
    verbose: int = 0,
    params: dict[str, Any] | None = None,
    pre_dispatch: int | str = "2*n_jobs",
    method: str = "predict",
) -> Array:
    """Return each row's prediction by the fold that held it out, as scikit-learn's function does.

    Parameters
    ----------
    {estimator/study, X/study, y/study, groups/study, cv/study, n_jobs/study, verbose}
    {params/study, pre_dispatch}
    method : {"predict", "decision_function", "predict_proba", "predict_log_proba"}, \
default="predict"
        The estimator's method to call. Every row must be in exactly one test fold.

    Returns
    -------
    ndarray of shape (n_samples,) or (n_samples, n_outputs)

    Examples
    --------
    >>> from pylinclf import LogisticRegression
    >>> from pylinclf.model_selection import cross_val_predict
    >>> X, y = [[0], [1], [2], [7], [8], [9]], ["a", "a", "a", "b", "b", "b"]
    >>> cross_val_predict(LogisticRegression(), X, y, cv=3).tolist()
    ['a', 'a', 'a', 'b', 'b', 'b']
    """
    X, y, groups = indexable(X, y, groups)
    cv = Splitter.unless_routed(cv, estimator, y, groups)
    study = Study.of(estimator, X, y, params, n_jobs) if method in _RESPONSES else None
    if study and hasattr((stand_in := study.stand_in()).estimator, method):
        with progress("cross_val_predict", verbose, lambda: cv.get_n_splits(X, y)) as show:
            scores = _held_out_scores(study, cv.splits(X, y), show)
        if scores is not None:
            return stand_in.respond(method, scores)
        cv.rewind()
    if method != "predict" and is_classifier(estimator):
        estimator = _weighing_codes(estimator, y)
    return sklearn.model_selection.cross_val_predict(  # type: ignore[no-any-return]
        estimator,
        X,
        y,
        groups=groups,
        cv=cv,
        n_jobs=n_jobs,
        verbose=verbose,
        params=params,
        pre_dispatch=pre_dispatch,
        method=method,
    )


def _permutation(rows: int, groups: Any, random: Any) -> Array:
    """It draws what scikit-learn draws."""
    if groups is None:
        return np.asarray(random.permutation(rows))
    order, codes = np.arange(rows), np.unique(groups, return_inverse=True)[1].ravel()
    for members in np.split(np.argsort(codes, kind="stable"), np.bincount(codes).cumsum()[:-1]):
        order[members] = random.permutation(members)
    return order


def permutation_test_score(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    groups: Any = None,
    cv: Any = None,
    n_permutations: int = 100,
    n_jobs: int | None = None,
    random_state: Any = 0,
    verbose: int = 0,
    scoring: Any = None,
    params: dict[str, Any] | None = None,
) -> tuple[float, Array, float]:
    """Test a cross-validated score against those of shuffled targets, as scikit-learn does.

    Parameters
    ----------
    {estimator/study, X/study, y/study}
    groups : array-like of shape (n_samples,) or None, default=None
        Each row's group, such as its run or subject. Targets are shuffled within each group, and a
        number of folds keeps each group in one. A splitter of your choice may divide them.
    {cv/study}
    n_permutations : int, default=100
        How many times to shuffle. The least p-value is 1 / (n_permutations + 1).
    {n_jobs/study}
    random_state : int, RandomState or None, default=0
        Draws the permutations, which are scikit-learn's for the same value.
    {verbose, scoring/study, params/study}

    Returns
    -------
    score : float
        The mean score over the folds, with the true targets.
    permutation_scores : ndarray of shape (n_permutations,)
        The same for each permutation.
    pvalue : float
        The share of all those scores, the true one included, that are at least the true one.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from pylinclf import SVC
    >>> from pylinclf.model_selection import permutation_test_score
    >>> X, y = load_iris(return_X_y=True)
    >>> float(permutation_test_score(SVC(), X, y, n_permutations=99)[2])
    0.01
    """
    X, y, groups = indexable(X, y, groups)
    COUNT.check("n_permutations", n_permutations, "permutation_test_score")
    cv = Splitter.unless_routed(cv, estimator, y, groups, may_divide=True)
    if not (trials := _trials(estimator, X, y, scoring, params, n_jobs)):
        return sklearn.model_selection.permutation_test_score(  # type: ignore[no-any-return]
            estimator,
            X,
            y,
            groups=groups,
            cv=cv,
            n_permutations=n_permutations,
            n_jobs=n_jobs,
            random_state=random_state,
            verbose=verbose,
            scoring=scoring,
            params=params,
        )
    random, count = check_random_state(random_state), int(n_permutations) + 1
    rounds: list[int] = []  # each split's permutation. The first is none.

    def splits() -> Iterator[Split]:
        for number in range(count):
            order = _permutation(len(y), groups, random) if number else None
            shuffled = y if order is None else _safe_indexing(y, order)
            for split in cv.splits(X, shuffled, order):
                rounds.append(number)
                yield split

    with progress("permutation_test_score", verbose, lambda: count * cv.get_n_splits(X, y)) as show:
        by_fold = trials.scores(splits(), show)[0]
    means = np.array([each.mean() for each in np.split(by_fold, np.bincount(rounds).cumsum()[:-1])])
    return means[0], means[1:], (np.sum(means[1:] >= means[0]) + 1) / len(means)


def column_set_scores(
    estimator: Any,
    X: Any,
    y: Any,
    column_sets: Any,
    *,
    groups: Any = None,
    scoring: Any = None,
    cv: Any = None,
    n_jobs: int | None = None,
    verbose: int = 0,
) -> Array:
    """Cross-validate an estimator on each of many sets of columns, with the same folds for all.

    That is a searchlight over voxels, a scan of gene sets, or a decoding at each point in time.

    Parameters
    ----------
    {estimator/study, X/study, y/study}
    column_sets : iterable
        Each set is a list of positions or of a frame's names, a slice, or a boolean mask. They may
        overlap, and differ in size. A sparse matrix gives a set for each row: its nonzero columns.
        A dict gives its values, in order.
    {groups/study, scoring/study, cv/study, n_jobs/study, verbose}

    Returns
    -------
    ndarray of shape (n_sets, n_splits)
        Each row is what ``cross_val_score`` gives for that set. A fit that fails raises its error.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from pylinclf import SVC
    >>> from pylinclf.model_selection import column_set_scores
    >>> X, y = load_iris(return_X_y=True)
    >>> column_set_scores(SVC(), X, y, [[0, 1], [2, 3], [3]]).mean(axis=1).round(1).tolist()
    [0.8, 1.0, 1.0]
    """
    X, y, groups = indexable(X, y, groups)
    if get_tags(estimator).input_tags.pairwise:
        raise ValueError("Sets of columns need rows of features, and not a precomputed kernel.")
    sets, cv = read_column_sets(column_sets, X), Splitter(cv, estimator, y, groups)
    if trials := _trials(estimator, X, y, scoring, None, n_jobs, sets):
        with progress(
            "column_set_scores", verbose, lambda: len(sets) * cv.get_n_splits(X, y)
        ) as show:
            return trials.scores(cv.splits(X, y), show)
    options = {"scoring": scoring, "cv": list(cv.split(X, y)), "error_score": "raise"}
    score = delayed(sklearn.model_selection.cross_val_score)
    calls = (score(estimator, columns_of(X, each), y, **options) for each in sets)
    return np.array(Parallel(n_jobs, verbose=verbose)(calls))
