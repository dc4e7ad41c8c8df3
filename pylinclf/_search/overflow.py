"""A candidate that overflows scores NaN. Any other error ends the search."""

import contextlib
from collections.abc import Iterator

from .._core import MagnitudeError


@contextlib.contextmanager
def noting_overflow(messages: list[str]) -> Iterator[None]:
    try:
        yield
    except MagnitudeError as error:
        messages.append(str(error))
