"""Rows on which to compare a graph with its model, wherever the example X may lie.

They start from what the model's parts suggest, such as support vectors and categories. Then they
climb towards any class that is not yet reached, and close in on the boundaries from both sides.
"""

from typing import Any

import numpy as np

from ..._data.points import Array
from .inputs import Inputs, rows_at_once

_CLIMBS, _HALVINGS = 30, 20


class Prober:
    def __init__(self, model: Any, inputs: Inputs) -> None:
        self.model, self.inputs = model, inputs
        self.random = np.random.default_rng(0)
        self.count = rows_at_once(inputs.width, 128)
        self.is_fixed = inputs.is_category.copy()
        if not inputs.is_matrix:
            self.is_fixed |= [dtype.kind == "O" for dtype in inputs.dtypes]

    def rows(self) -> Array:
        rows = self._accepted(self._suggested())
        gaps = self._some(rows, 4)
        gaps[self.random.random(gaps.shape) < 0.5] = np.nan
        rows = np.vstack([rows, self._accepted(gaps), self._accepted(self._scattered(rows))])
        if not hasattr(self.model, "classes_") and not hasattr(self.model, "decision_function"):
            return rows
        rows = self._with_every_class(rows)
        return np.vstack([rows, self._accepted(self._astride_boundaries(rows))])

    def _accepted(self, rows: Array) -> Array:
        """Those that the model takes. It may refuse a missing, unseen or negative value."""
        if not len(rows):
            return rows
        try:
            self.inputs.ask(
                self.model, "predict" if hasattr(self.model, "predict") else "transform", rows
            )
        except ValueError:
            halves = np.array_split(rows, 2) if len(rows) > 1 else [rows[:0]]
            return np.vstack(list(map(self._accepted, halves)))
        return rows

    def _some(self, rows: Array, count: int) -> Array:
        return rows[self.random.integers(len(rows), size=count)]

    def _suggested(self) -> Array:
        seeds, hints = self.inputs.rows(slice(self.count)), self.inputs.hints
        parts = [seeds]
        for positions, values in hints[:: len(hints) // (2 * self.count) + 1]:
            parts.append(self._some(seeds, len(values)))
            parts[-1][:, positions] = values
        return np.vstack(parts)

    def _numbers(self, rows: Array) -> Array:
        return np.asarray(rows[:, ~self.is_fixed], dtype=float)

    def _moved(self, rows: Array, steps: Array, donors: Array, chance: Any) -> Array:
        """Numbers take the steps, and each category becomes the donor's by the given chance."""
        moved = np.where(self.random.random(rows.shape) < chance, donors, rows)
        numbers = self._numbers(rows) + steps
        moved[:, ~self.is_fixed] = np.where(np.isnan(numbers), self._numbers(moved), numbers)
        return moved

    def _scattered(self, rows: Array) -> Array:
        """Random steps of all lengths, since one row tells nothing of the data's spread."""
        starts, donors = self._some(rows, 2 * self.count), self._some(rows, 2 * self.count)
        numbers = self._numbers(starts)
        spans = np.abs(numbers - self._numbers(donors))
        units = np.where(spans > 0, spans, np.where(numbers, np.abs(numbers), 1))
        lengths = 10 ** self.random.uniform(-2, 1.5, (len(starts), 1))
        return self._moved(
            starts, lengths * units * self.random.normal(size=units.shape), donors, 0.3
        )

    def _with_every_class(self, rows: Array) -> Array:
        """Differential evolution, on how far each absent class's score is from the best."""
        classes = np.asarray(getattr(self.model, "classes_", []))
        method = (
            "decision_function" if hasattr(self.model, "decision_function") else "predict_proba"
        )
        absent, parts, latest = np.arange(len(classes)), [rows], rows
        for _ in range(_CLIMBS):
            labels = self.inputs.ask(self.model, "predict", latest)
            absent = absent[~np.isin(classes[absent], labels)]
            if labels.ndim > 1 or not len(absent):
                break
            scores = self.inputs.ask(self.model, method, latest)
            margins = scores[:, absent] - scores.max(axis=1, keepdims=True)
            best = latest[np.unique(np.argsort(-margins, axis=0)[:4])]
            starts, donors, others = (self._some(own, self.count) for own in (best, rows, rows))
            lengths = 10 ** self.random.uniform(-3, 0.5, (self.count, 1))
            steps = lengths * (self._numbers(donors) - self._numbers(others))
            parts.append(self._accepted(self._moved(starts, steps, donors, lengths)))
            latest = np.vstack([best, parts[-1]])
        return np.vstack(parts)

    def _groups(self, rows: Array) -> Array:
        """A number for each row, the same if the labels are."""
        labels = self.inputs.ask(self.model, "predict", rows)
        keys = labels.tolist() if labels.ndim == 1 else map(bytes, labels.astype(np.uint8))
        numbers: dict[Any, int] = {}
        return np.array([numbers.setdefault(key, len(numbers)) for key in keys])

    def _astride_boundaries(self, rows: Array) -> Array:
        groups = self._groups(rows)
        if not groups.any():
            return rows[:0]
        own = np.arange(self.count) % (groups.max() + 1)
        own = np.append(own, np.arange(self.count, groups.max() + 1))
        near = rows[[self.random.choice(np.flatnonzero(groups == group)) for group in own]]
        far = rows[[self.random.choice(np.flatnonzero(groups != group)) for group in own]]
        for _ in range(_HALVINGS):
            middle = self._moved(near, (self._numbers(far) - self._numbers(near)) / 2, far, 0.5)
            try:
                is_near = np.equal(*np.split(self._groups(np.vstack([near, middle])), 2))
            except ValueError:
                break
            near[is_near], far[~is_near] = middle[is_near], middle[~is_near]
        return np.vstack([near, far])
