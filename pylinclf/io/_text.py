"""The syntax that both formats share: headings with values, then a body of lines of numbers."""

import io
import math
import re
from collections.abc import Collection, Iterator
from itertools import islice
from typing import Any, NoReturn

import numpy as np

from .._data.points import Array
from .._runtime.memory import require_memory

LARGEST_INT = 2**31 - 1  # the programs keep labels, counts and indices in a C int
# Python's float() would also take "nan", "1_000" and other scripts' digits.
NUMBER = r"[-+]?+(?:[0-9]++\.?+[0-9]*+|\.[0-9]++)(?:[eE][-+]?+[0-9]++)?+"
MORE_MEMORY = "Read it where there is more memory, or train a smaller model."
_LAST_HEADINGS = ("SV", "w")
_FIRST_HEADINGS = ("svm_type", "solver_type")


class ModelText:
    """A file's text. Nothing is allocated from a size that it claims, only from what it holds."""

    def __init__(self, name: str, content: bytes) -> None:
        self._name, self.content = name, content
        self._headings: dict[str, tuple[int, list[str]]] = {}
        number = 1
        for place, (number, line) in enumerate(self._lines()):
            heading, *values = line.split()
            if not place and heading not in _FIRST_HEADINGS:
                self.fail(number, "a model file starts with svm_type or solver_type")
            if heading in self._headings:
                self.fail(number, f"{_shown(heading)} appears for the second time")
            self._headings[heading] = number, values
            if heading in _LAST_HEADINGS:
                self.last_heading = heading
                self._values(heading, 0)
                return
        if not self._headings:
            self.fail(number, "the file is empty")
        self.fail(number, "the file ends before its line SV or w")

    def _lines(self, start: int = 0) -> Iterator[tuple[int, str]]:
        """Those that are not blank, with their numbers. One at a time, they take no memory."""
        with io.TextIOWrapper(io.BytesIO(self.content), "utf-8-sig", errors="replace") as lines:
            yield from islice(
                (each for each in enumerate(lines, 1) if each[1].strip()), start, None
            )

    def require_memory(self, size: int) -> None:
        require_memory(size, f"The model in {self._name}", MORE_MEMORY)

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

    def numbers(self, heading: str, count: int, infinity: float = math.inf) -> Array:
        words = self._values(heading, count)
        return np.array([self.number(word, self._headings[heading][0], infinity) for word in words])

    def integers(self, heading: str, count: int, least: int = 0) -> Array:
        values = self.numbers(heading, count)
        if np.any((values != values.round()) | (values < least) | (values > LARGEST_INT)):
            self.fail_at(heading, f"{heading} takes integers from {least} to {LARGEST_INT}")
        return values.astype(np.int64)

    def integer(self, heading: str, least: int = 0) -> int:
        return int(self.integers(heading, 1, least)[0])

    def class_count(self, is_classifier: bool) -> int:
        if (count := self.integer("nr_class", 1)) != 2 and not is_classifier:
            self.fail_at("nr_class", "nr_class must be 2 in a model without classes")
        return count

    def labels(self, count: int) -> Array:
        labels = self.integers("label", count, -LARGEST_INT - 1)
        if len(np.unique(labels)) < count:
            self.fail_at("label", "two classes have the same label")
        return labels

    def number(self, word: str, line: int, infinity: float = math.inf) -> float:
        """The result is finite, so "inf" is read only if ``infinity`` gives a number for it."""
        value = float(word) if re.fullmatch(NUMBER, word) else math.nan
        if word.lstrip("+-").lower() in ("inf", "infinity"):
            value = -infinity if word[0] == "-" else infinity
        if not math.isfinite(value):
            hint = " (the decimal sign must be a point)" if "," in word else ""
            self.fail(line, f"{_shown(word)} is not a finite number{hint}")
        return value

    def body(self, count: int, source: str, whole_after: str) -> Iterator[tuple[int, str]]:
        """The lines after the header, with their numbers. ``source`` is what has promised them.

        The last must end in a character of ``whole_after``, since nothing else shows it is not cut.
        """
        found, number, line = 0, self._headings[self.last_heading][0], "\n"
        for found, (number, line) in enumerate(self._lines(len(self._headings)), 1):  # noqa: B007
            if found > count:
                self.fail(number, f"there are more than the {count} lines of {source}")
        if found < count:
            self.fail(number, f"the file ends after {found} of the {count} lines of {source}")
        if line[-1] not in whole_after:
            self.fail(
                number,
                "the file ends inside this line, so it may have been cut. If the line is whole, "
                "end it with a line break",
            )
        return self._lines(len(self._headings))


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
