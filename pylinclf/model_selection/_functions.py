"""The public functions."""

import contextlib
from collections.abc import Iterator
from typing import Any

import numpy as np
import sklearn.model_selection
from sklearn.utils import _safe_indexing, check_random_state, get_tags, indexable
from sklearn.utils.parallel import Parallel, delayed

from .._api.parameters import COUNT
from .._data.points import Array, column_names
from .._data.selection import positions_of
from ._splitter import Splitter
from ._study import Split, Study
from ._trials import Trials, columns_of, progress, sees_only_responses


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
    if trials := _trials(estimator, X, y, scoring, params, n_jobs):
        cv = Splitter(cv, estimator, y, groups)
        # What a fit or a scorer refuses is tried again below, which applies error_score.
        with (
            contextlib.suppress(ValueError, AttributeError),
            progress("cross_val_score" if verbose else None, cv.get_n_splits(X, y)) as show,
        ):
            return np.asarray(trials.scores(cv.splits(X, y), show)[0])
    return sklearn.model_selection.cross_val_score(  # type: ignore[no-any-return]
        estimator,
        X,
        y,
        groups=groups,
        scoring=scoring,
        cv=Splitter.for_sklearn(cv, estimator, y, groups),
        n_jobs=n_jobs,
        verbose=verbose,
        params=params,
        pre_dispatch=pre_dispatch,
        error_score=error_score,
    )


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
    study = Study.of(estimator, X, y, params, n_jobs)
    is_response = method in ("predict", "decision_function", "predict_proba", "predict_log_proba")
    if study and is_response and hasattr((stand_in := study.stand_in()).estimator, method):
        cv, tests, parts = Splitter(cv, estimator, y, groups), [], []
        with progress("cross_val_predict" if verbose else None, cv.get_n_splits(X, y)) as show:
            for batch in study.batches(cv.splits(X, y), None, show):
                tests += [split.test for split in batch.splits]
                parts.append(batch.scores[0])
        if tests and np.isfinite(scores := np.concatenate(parts)).all():
            rows = np.concatenate(tests)
            if np.array_equal(np.sort(rows), np.arange(len(y))):
                return stand_in.respond(method, scores[np.argsort(rows)])
    return sklearn.model_selection.cross_val_predict(  # type: ignore[no-any-return]
        estimator,
        X,
        y,
        groups=groups,
        cv=Splitter.for_sklearn(cv, estimator, y, groups),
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
    if not sklearn.get_config()["enable_metadata_routing"]:
        cv = Splitter(cv, estimator, y, groups, may_divide=True)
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
    random, rounds = check_random_state(random_state), list[int]()

    def splits() -> Iterator[Split]:
        for number in range(int(n_permutations) + 1):
            order = _permutation(len(y), groups, random) if number else None
            shuffled = y if order is None else _safe_indexing(y, order)
            for split in cv.splits(X, shuffled, order):
                rounds.append(number)
                yield split

    total = (int(n_permutations) + 1) * cv.get_n_splits(X, y)
    with progress("permutation_test_score" if verbose else None, total) as show:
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
    if hasattr(column_sets, "tocsr"):
        marks = (column_sets != 0).tocsr().sorted_indices()
        column_sets = np.split(marks.indices, marks.indptr[1:-1])
    names, width = column_names(X), np.shape(X)[1]
    sets = [
        positions_of(each, names, width, f"Column set {k}") for k, each in enumerate(column_sets)
    ]
    if not sets:
        raise ValueError("column_sets is empty.")
    cv, title = Splitter(cv, estimator, y, groups), "column_set_scores" if verbose else None
    if trials := _trials(estimator, X, y, scoring, None, n_jobs, sets):
        with progress(title, len(sets) * cv.get_n_splits(X, y)) as show:
            return trials.scores(cv.splits(X, y), show)
    options = {"scoring": scoring, "cv": list(cv.split(X, y)), "error_score": "raise"}
    score = delayed(sklearn.model_selection.cross_val_score)
    calls = (score(estimator, columns_of(X, each), y, **options) for each in sets)
    return np.array(Parallel(n_jobs, verbose=verbose)(calls))
