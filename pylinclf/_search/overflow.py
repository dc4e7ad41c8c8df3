"""A candidate that overflows scores NaN. Any other error ends the search."""

import contextlib
import re
from collections.abc import Iterator

# The core has no exception type for overflow, but every such ValueError says one of these words.
_OVERFLOW = re.compile("overflow|magnitude")


def is_overflow(error: ValueError) -> bool:
    return bool(_OVERFLOW.search(str(error)))


@contextlib.contextmanager
def noting_overflow(messages: list[str]) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        if not is_overflow(error):
            raise
        messages.append(str(error))
