"""X, y and weights on Dask, as the client of a kernel SVM sees them. Each method is one pass."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from .. import _core
from .._data.labels import positions_in
from .._data.points import Array, Points, column_names
from .._data.targets import Targets, as_labels, require_some_weight
from .._data.values import RealTargets, as_values
from .._data.variance import pooled_variance
from .._runtime.run import Run
from ..kernels._base import Kernel
from .blocks import Blocks
from .lazy import CHANGING_ROWS, CHECKSUM_TOLERANCE, as_row_blocks, no_rows_of
from .svm_tasks import Block, Findings, Question, Reader, Reply, Rows, fetch, scan, summarise
from .targets import class_totals

# Violators fall unevenly among many blocks, and so many rows cost less than their task does.
_LEAST_QUOTA = 16


class SvmRows:
    """A context, at whose end the workers hold nothing of ours.

    ``y`` and ``weights`` stand in for the real ones: each class with its total weight, or the least
    and the greatest target.
    """

    def __init__(self, X: Any, y: Any, sample_weight: Any, kernel: Kernel, has_classes: bool):
        X = as_row_blocks(X)
        self.no_rows, self._has_classes = no_rows_of(X), has_classes
        self._reader = Reader(kernel, column_names(self.no_rows))
        read_y = as_labels if has_classes else as_values
        self._blocks = Blocks(X, y, sample_weight, read_y, self._reader.frame_cells)
        self._checksums: Array | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._blocks.release()

    def survey(self) -> None:
        """Check and summarise each block."""
        blocks, arguments = self._blocks, (self._reader, self._has_classes)
        found = blocks.map(summarise, *arguments)
        if blocks.persist_if_small(sum(each.size for each in found if each)):
            found = blocks.map(summarise, *arguments)  # the kept evaluation may have other rows
        blocks.kept = [k for k, each in enumerate(found) if each]
        if not (found := [found[k] for k in blocks.kept]):
            raise ValueError("X has no rows.")
        self.heights = np.array([each.rows for each in found], np.int64)
        self.count, self._firsts = int(self.heights.sum()), self.heights.cumsum() - self.heights
        self.entries = sum(each.entries for each in found)
        self._moments = np.array([each.moments for each in found if each.totals.any()])
        y = np.concatenate([each.y for each in found])
        totals = np.concatenate([each.totals for each in found])
        require_some_weight(totals)
        examples = np.concatenate(
            [first + each.examples for first, each in zip(self._firsts, found, strict=True)]
        )
        if self._has_classes:
            self.y, self.weights = class_totals(y, totals)
            places = np.unique(positions_in(self.y, y[totals > 0]), return_index=True)[1]
            self._examples = examples[totals > 0][places]
        else:
            places = np.array([y.argmin(), y.argmax()])
            self.y, self.weights, self._examples = y[places], totals[places], examples[places]

    def draw(self, whole: Targets | RealTargets, count: int, wanted: Array | None) -> Rows:
        """``count`` rows at random, those wanted, and one for each of ``y`` that has weight."""
        self._whole = whole
        drawn = np.random.default_rng(0).choice(self.count, min(count, self.count), replace=False)
        positions = np.union1d(drawn, self._examples)
        positions = positions if wanted is None else np.union1d(positions, wanted)
        blocks = self._split(positions, np.zeros_like(self.heights))
        replies = self._blocks.map(fetch, self._reader, whole, own=blocks)
        self._require_same_rows(replies)
        return Rows.joined([each.rows for each in replies])

    def resolved_kernel(self, held: Rows, work: _core.Execution) -> Kernel:
        """With gamma="scale" worked out from all rows."""
        by_leaf = iter(self._moments.swapaxes(0, 1))

        def variance(points: Points, weights: Array, _: _core.Execution) -> float:
            return pooled_variance(next(by_leaf), points, weights)

        points = self._reader.points(held.X)
        return self._reader.kernel._resolve(points, held.weights, work, variance)

    def scan(self, question: Question, held: Rows, quotas: Array, run: Run) -> list[Findings]:
        """What each block has to say of the rows that are not held, or ``OutOfTimeError``."""
        least = _LEAST_QUOTA if question.may_stop else 0
        blocks = self._split(held.positions, np.maximum(np.ceil(quotas), least))
        arguments = self._reader, self._whole, question
        found: list[Findings] = self._blocks.map_in_time(run, scan, *arguments, own=blocks)
        self._require_same_rows(found)
        return found

    def _split(self, positions: Array, quotas: Array) -> list[Block]:
        groups = np.split(positions, np.searchsorted(positions, self._firsts[1:]))
        return [
            Block(int(first), rows - first, int(quota))
            for first, rows, quota in zip(self._firsts, groups, quotas, strict=True)
        ]

    def _require_same_rows(self, replies: Sequence[Reply]) -> None:
        """Rows are known by their positions, so each pass must find them in the same order."""
        checksums, norms = np.array([each.checksum for each in replies]).T
        if self._checksums is None:
            self._checksums = checksums
        with np.errstate(invalid="ignore"):
            if np.any(np.abs(checksums - self._checksums) > CHECKSUM_TOLERANCE * norms):
                raise ValueError(CHANGING_ROWS)
