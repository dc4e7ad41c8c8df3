"""A ``cv`` argument as a splitter that does not ignore groups."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import sklearn
from sklearn.base import is_classifier
from sklearn.model_selection import check_cv
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import type_of_target

from .._data.points import Array, is_number
from .._search.splits import DEFAULT_FOLDS, encode_groups, group_splitter, require_whole_groups


class Split(NamedTuple):
    order: Array | None  # the permutation of y, if any
    train: Array
    test: Array


class Splitter:
    """A number of folds keeps each group in one, and scikit-learn's splitters must do so too."""

    def __init__(self, cv: Any, estimator: Any, y: Any, groups: Any, *, may_divide: bool = False):
        self.groups, self.may_divide = groups, may_divide
        self.codes = None if groups is None else encode_groups(groups, len(groups))
        if self.codes is not None and (cv is None or is_number(cv)):
            has_classes = is_classifier(estimator) and type_of_target(y) in ("binary", "multiclass")
            folds = int(np.clip(self.codes.max() + 1, 2, DEFAULT_FOLDS)) if cv is None else cv
            cv, self.groups = group_splitter(folds, self.codes, has_classes=has_classes), self.codes
        self.inner = check_cv(cv, y, classifier=is_classifier(estimator))
        seed = getattr(self.inner, "random_state", 0)
        is_advanced = seed is None or isinstance(seed, np.random.RandomState)
        self._first_state = check_random_state(seed).get_state() if is_advanced else None

    @classmethod
    def unless_routed(cls, cv: Any, *arguments: Any, may_divide: bool = False) -> Any:
        """With metadata routing, scikit-learn routes the groups itself, and refuses unused ones."""
        is_routed = sklearn.get_config()["enable_metadata_routing"]
        return cv if is_routed else cls(cv, *arguments, may_divide=may_divide)

    def rewind(self) -> None:
        """Let a second attempt draw the random folds that the first one drew."""
        if self._first_state is not None:
            check_random_state(self.inner.random_state).set_state(self._first_state)

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return int(self.inner.get_n_splits(X, y, self.groups))

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[tuple[Array, Array]]:
        for train, test in self.inner.split(X, y, self.groups):
            if not self.may_divide:
                require_whole_groups(self.inner, self.codes, train, test)
            yield _unmasked(train), _unmasked(test)

    def splits(self, X: Any, y: Any, order: Array | None = None) -> Iterator[Split]:
        """``y`` has been permuted by ``order`` already."""
        rows = np.arange(len(y))
        for train, test in self.split(X, y):
            if not len(test):
                raise ValueError("cv gave a split with no test rows.")
            yield Split(order, rows[train], rows[test])


def _unmasked(rows: Any) -> Any:
    return np.flatnonzero(rows) if np.asarray(rows).dtype == bool else rows
