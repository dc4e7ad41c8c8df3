"""Drawing the folds. No group is ever on both sides of one."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sklearn.model_selection import GroupKFold, StratifiedGroupKFold, check_cv

from .._data.labels import as_array, is_missing
from .._data.points import Array, is_number
from .._data.targets import encode_targets

DEFAULT_FOLDS = 5
# Stratifying more groups is slow, and chance spreads their classes nearly as evenly.
_MOST_STRATIFIED_GROUPS = 500


@dataclass(frozen=True)
class Fold:
    train: Array
    test: Array
    metadata: dict[str, Any] = field(default_factory=dict)  # of the test rows, for the scorers
    groups: Array | None = None  # of all rows, for any folds within a fit
    # For a user's scorer, if X is a frame: its test rows, and the fold's fitted preprocessor.
    frame: Any = None
    preprocessor: Any = None


def encode_groups(groups: Any, rows: int) -> Array | None:
    if groups is None:
        return None
    groups = as_array(groups)
    if groups.shape not in ((rows,), (rows, 1)):
        raise ValueError(f"groups must have one value for each of {rows} rows; got {groups.shape}.")
    values = groups.ravel().tolist()  # any hashable values will do, such as tuples
    codes = {value: code for code, value in enumerate(dict.fromkeys(values))}
    if any(map(is_missing, codes)):
        raise ValueError("groups has missing values.")
    return np.array([codes[value] for value in values])


def group_splitter(folds: int, codes: Array, *, has_classes: bool) -> Any:
    if (count := codes.max() + 1) < folds:
        raise ValueError(f"{folds} folds that keep groups together need as many; got {count}.")
    is_stratified = has_classes and count <= _MOST_STRATIFIED_GROUPS
    return (StratifiedGroupKFold if is_stratified else GroupKFold)(folds)


def require_whole_groups(splitter: Any, codes: Array | None, train: Array, test: Array) -> None:
    """A user's own splitter has been given the groups, and may mean something else by them."""
    is_checked = type(splitter).__module__.startswith("sklearn.")
    if is_checked and codes is not None and np.isin(codes[test], codes[train]).any():
        raise ValueError(
            "cv ignores the groups: it puts rows of one group in both the training and the "
            "test rows. Pass a number of folds, or a splitter such as GroupKFold; or no groups."
        )


def draw_splits(
    cv: Any, X: Any, y: Any, groups: Any, *, has_classes: bool
) -> list[tuple[Array, Array]]:
    """The training and test rows of each fold."""
    rows = np.arange(y.shape[0])
    most = len(rows) if y.ndim > 1 else len(rows) // 2  # R^2 needs two test rows
    if has_classes:
        codes = encode_targets(y, None, None, len(y)).labels
        most = np.bincount(codes).max()
        # Splitters refuse bytes, StringDType and boxed numbers, so for those they get the codes.
        y = codes if y.dtype.kind in "ST" or isinstance(y[0], (bytes, int)) else y
    group_codes = encode_groups(groups, len(rows))
    if cv is None:
        most = most if group_codes is None else min(most, group_codes.max() + 1)
        cv = int(np.clip(most, 2, DEFAULT_FOLDS))
    if group_codes is not None and is_number(cv):
        cv, groups = group_splitter(cv, group_codes, has_classes=has_classes), group_codes
    splitter = check_cv(cv, y, classifier=has_classes)
    splits = [(rows[train], rows[test]) for train, test in splitter.split(X, y, groups)]
    if not splits:
        raise ValueError("cv gave no splits. A generator can be used only once.")
    for train, test in splits:
        require_whole_groups(splitter, group_codes, train, test)
    return splits
