"""What a worker can see of the order of rows: in one step, and in one partition's index."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .._data.points import Array

_TABLES = (pd.DataFrame, pd.Series)


def _hashes(rows: Any) -> Array:
    return np.asarray(pd.util.hash_pandas_object(rows, index=False, categorize=False))


def _joined(value: Any) -> Any:
    """Dask keeps the pieces of a split partition in a dictionary."""
    is_split = type(value) is dict and value and all(isinstance(v, _TABLES) for v in value.values())
    return pd.concat(value.values()) if is_split else value


def _keeps_order(result: Any, source: Any) -> bool:
    """Whether the result's rows are the source's, or some of them, in the same order."""
    if not isinstance(result, _TABLES):
        return bool(getattr(result, "shape", ())[:1] == (len(source),))
    # Equal indexes would prove nothing, since a merge numbers its rows afresh.
    if result.index.is_(source.index):
        return True
    tables = pd.DataFrame(result), pd.DataFrame(source)
    kept, offered = (np.zeros(len(rows), np.uint64) for rows in tables)
    is_compared = False
    for name in tables[0].columns.intersection(tables[1].columns):
        with suppress(TypeError, ValueError):  # pandas cannot hash cells such as lists
            kept, offered = kept + _hashes(tables[0][name]), offered + _hashes(tables[1][name])
            is_compared = True
    if len(kept) >= len(offered):
        return is_compared and np.array_equal(kept, offered)
    # A filter keeps the index too. Without it, a few distinct values would match by chance.
    remaining = iter((offered + _hashes(source.index)).data)
    return is_compared and all(row in remaining for row in (kept + _hashes(result.index)).data)


def with_order_sources(result: Any, inputs: list[Any], is_run: bool) -> tuple[Any, Any]:
    """A step's result, and the places of the inputs whose order it has. None if it has its own.

    ``is_run`` says that the inputs are consecutive partitions of one collection.
    """
    rows, inputs = _joined(result), list(map(_joined, inputs))
    tables = {k: each for k, each in enumerate(inputs) if isinstance(each, _TABLES)}
    if not tables:
        return result, range(len(inputs))
    if isinstance(rows, _TABLES) and len(rows) == 0:
        return result, ()
    if is_run and len(tables) > 1:
        return result, list(tables) if _keeps_order(rows, pd.concat(tables.values())) else None
    for source in tables.values():
        if _keeps_order(rows, source):
            # In a + b, both have a say. In a - a.mean(), the mean has none.
            return result, [k for k, each in tables.items() if each.index.equals(source.index)]
    return result, None


@dataclass(frozen=True)
class IndexSummary:
    rises: bool
    ends: list[Any]  # the first and the last label, of those that there are
    total: int  # of the hashes of the labels
    moment: int  # of each hash times its position

    @classmethod
    def of(cls, partition: Any) -> "IndexSummary":
        index = partition.index
        hashes = _hashes(index)
        moment = hashes @ np.arange(len(hashes), dtype=np.uint64)
        rises = index.is_monotonic_increasing and index.is_unique
        ends = list(index[[0, -1]] if len(index) > 1 else index)
        return cls(rises, ends, int(hashes.sum()), int(moment))


def rises_throughout(summaries: list[IndexSummary]) -> bool:
    """It takes two partitions to tell labels from row numbers, which start again in each."""
    ends = pd.Index([label for each in summaries for label in each.ends])
    has_several = sum(bool(each.ends) for each in summaries) > 1
    rises = all(each.rises for each in summaries) and ends.is_monotonic_increasing
    return bool(has_several and rises and ends.is_unique)


def index_checksums(summaries: list[IndexSummary], heights: list[int]) -> tuple[int, int]:
    """Of all partitions, however they are cut. The first ignores order, and the second does not."""
    total = moment = start = 0
    for each, height in zip(summaries, heights, strict=True):
        total += each.total
        moment += each.moment + start * each.total
        start += height
    return total % 2**64, moment % 2**64
