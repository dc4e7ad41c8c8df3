"""A fitted table encoder."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._data.points import Array


class Encoding(NamedTuple):
    """How one column becomes features: a scaled number or its kept categories, then a marker."""

    name: str
    categories: Array | None  # None for numbers
    dropped: int | None  # the position of the category that has no feature
    mean: float
    scale: float
    marks_missing: bool

    @property
    def kept(self) -> Array:
        categories = np.empty(0) if self.categories is None else self.categories
        return categories if self.dropped is None else np.delete(categories, self.dropped)

    @property
    def width(self) -> int:
        count = 1 if self.categories is None else len(self.categories)
        return count - (self.dropped is not None) + self.marks_missing


@dataclass(slots=True)
class TableModel:
    columns: list[Encoding]
    is_sparse: bool  # what transform returns
    expects_pandas: bool  # whether a missing value may be pandas.NA
    # The columns whose categories are the names of other objects. The first format did not say.
    spelled: tuple[str, ...] | None
