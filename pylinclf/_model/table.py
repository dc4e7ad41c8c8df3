"""A fitted table encoder."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._data.points import Array


class Encoding(NamedTuple):
    """How one column becomes features: a number, or kept categories and a pool; then a marker."""

    name: str
    categories: Array | None  # None for numbers
    dropped: int | None  # the position of the category that has no feature
    mean: float
    scale: float
    marks_missing: bool
    # Marks the rare categories, and then whether missing values were rare. None if nothing was.
    # The pool takes every value that is neither a frequent category nor marked as missing.
    rare: Array | None

    @property
    def frequent(self) -> Array:
        categories = np.empty(0) if self.categories is None else self.categories
        return categories if self.rare is None else categories[~self.rare[:-1]]

    @property
    def is_kept(self) -> Array:
        """Marks the categories that have a feature to themselves."""
        count = 0 if self.categories is None else len(self.categories)
        is_kept = np.ones(count, bool) if self.rare is None else ~self.rare[:-1]
        if self.dropped is not None:
            is_kept[self.dropped] = False
        return is_kept

    @property
    def kept(self) -> Array:
        return np.empty(0) if self.categories is None else self.categories[self.is_kept]

    @property
    def has_pool(self) -> bool:
        """Whether the pool has a feature. It is the one dropped if no category is frequent."""
        return self.rare is not None and (self.dropped is None or not self.rare[self.dropped])

    @property
    def had_gaps(self) -> bool:
        return self.marks_missing or (self.rare is not None and bool(self.rare[-1]))

    @property
    def width(self) -> int:
        count = 1 if self.categories is None else len(self.frequent) + (self.rare is not None)
        return count - (self.dropped is not None) + self.marks_missing


@dataclass(slots=True)
class TableModel:
    columns: list[Encoding]
    is_sparse: bool  # what transform returns
    expects_pandas: bool  # whether a missing value may be pandas.NA
    # The columns whose categories are the names of other objects. The first format did not say.
    spelled: tuple[str, ...] | None
