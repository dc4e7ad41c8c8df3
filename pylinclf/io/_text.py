"""The syntax that both formats share: headings with values, then a body of lines of numbers."""

import math
import re
from collections.abc import Collection, Iterator
from typing import Any, NoReturn

import numpy as np

from .._data.points import Array

LARGEST_INT = 2**31 - 1  # the programs keep labels, counts and indices in a C int
# Python's float() would also take "nan", "1_000" and other scripts' digits.
NUMBER = r"[-+]?+(?:[0-9]++\.?+[0-9]*+|\.[0-9]++)(?:[eE][-+]?+[0-9]++)?+"
_LAST_HEADINGS = ("SV", "w")
_FIRST_HEADINGS = ("svm_type", "solver_type")


class ModelText:
    """A file's text. Nothing is allocated from a size that it claims, only from what it holds."""

    def __init__(self, name: str, content: str) -> None:
        self._name, self._lines = name, content.split("\n")
        self._headings: dict[str, tuple[int, list[str]]] = {}
        filled = [number for number, line in enumerate(self._lines, 1) if line.strip()]
        self._last_line = filled[-1] if filled else 1
        for place, number in enumerate(filled):
            heading, *values = self._lines[number - 1].split()
            if not place and heading not in _FIRST_HEADINGS:
                self.fail(number, "a model file starts with svm_type or solver_type")
            if heading in self._headings:
                self.fail(number, f"{_shown(heading)} appears for the second time")
            self._headings[heading] = number, values
            if heading in _LAST_HEADINGS:
                self.last_heading, self._body = heading, filled[place + 1 :]
                self._values(heading, 0)
                return
        self.fail(self._last_line, "the file ends before its line SV or w")

    def fail(self, number: int, problem: str) -> NoReturn:
        raise ValueError(f"{self._name}, line {number}: {problem}.")

    def fail_at(self, heading: str, problem: str) -> NoReturn:
        self.fail(self._headings[heading][0], problem)

    def __contains__(self, heading: str) -> bool:
        return heading in self._headings

    def allow_only(self, headings: Collection[str]) -> None:
        for heading in self._headings:
            if heading not in headings:
                self.fail_at(heading, f"{_shown(heading)} is not a heading of this format")

    def _values(self, heading: str, count: int) -> list[str]:
        if heading not in self:
            self.fail_at(self.last_heading, f"the header ends without a line for {heading}")
        values = self._headings[heading][1]
        if len(values) != count:
            self.fail_at(heading, f"{heading} has {len(values)} values, and needs {count}")
        return values

    def choice(self, heading: str, options: Collection[str]) -> str:
        (word,) = self._values(heading, 1)
        if word not in options:
            self.fail_at(heading, f"{_shown(word)} is not one of {', '.join(options)}")
        return word

    def numbers(self, heading: str, count: int) -> Array:
        words = self._values(heading, count)
        return np.array([self.number(word, self._headings[heading][0]) for word in words])

    def integers(self, heading: str, count: int, least: int = 0) -> Array:
        values = self.numbers(heading, count)
        if np.any((values != values.round()) | (values < least) | (values > LARGEST_INT)):
            self.fail_at(heading, f"{heading} takes integers from {least} to {LARGEST_INT}")
        return values.astype(np.int64)

    def integer(self, heading: str, least: int = 0) -> int:
        return int(self.integers(heading, 1, least)[0])

    def labels(self, count: int) -> Array:
        labels = self.integers("label", count, -LARGEST_INT - 1)
        if len(np.unique(labels)) < count:
            self.fail_at("label", "two classes have the same label")
        return labels

    def number(self, word: str, line: int) -> float:
        if not re.fullmatch(NUMBER, word) or not math.isfinite(float(word)):
            hint = " (the decimal sign must be a point)" if "," in word else ""
            self.fail(line, f"{_shown(word)} is not a finite number{hint}")
        return float(word)

    def body(self, count: int, source: str) -> Iterator[tuple[int, str]]:
        """The lines after the header, with their numbers. ``source`` is what has promised them."""
        if len(self._body) < count:
            self.fail(
                self._last_line,
                f"the file ends after {len(self._body)} of the {count} lines of {source}",
            )
        if len(self._body) > count:
            self.fail(self._body[count], f"there are more than the {count} lines of {source}")
        # The programs end each line with a space, so a last one without it may lack digits.
        is_open = self._lines[-1] and not self._lines[-1][-1].isspace()
        if is_open and count > 1 and self._lines[self._body[-2] - 1].endswith(" "):
            self.fail(self._last_line, "the file ends inside this line, so it may have been cut")
        return ((number, self._lines[number - 1]) for number in self._body)


def _shown(word: str) -> str:
    return repr(word if len(word) <= 30 else f"{word[:30]}...")


def spelled(values: Any) -> str:
    """Each number with all the digits that it needs to be read back exactly."""
    values = np.ravel(values)
    require_writable(values)
    return " ".join(map(repr, values.tolist()))


def require_writable(values: Array) -> None:
    if not np.isfinite(values).all():
        raise ValueError("The model contains NaN or infinity, which a model file cannot hold.")


def spelled_labels(classes: Any) -> str:
    labels = np.asarray(classes).tolist()
    for label in labels:
        is_whole = isinstance(label, (int, float, np.integer)) and label % 1 == 0
        if not (is_whole and -LARGEST_INT - 1 <= label <= LARGEST_INT):
            raise ValueError(
                f"A model file holds only 32-bit integers as labels, and this model has {label!r}. "
                "Fit it to integer codes, such as those of LabelEncoder."
            )
    return " ".join(str(int(label)) for label in labels)
