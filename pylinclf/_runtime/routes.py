"""The private override of the plan, by which tests and benchmarks take each route in turn."""

import contextlib
from collections.abc import Iterator

from .. import _core


@contextlib.contextmanager
def overridden(**routes: bool) -> Iterator[None]:
    """In the whole process, take each named route wherever it applies, or nowhere.

    It is an error if no fit within came to choose about one of them.
    """
    for name, is_taken in routes.items():
        _core.override_route(name, is_taken)
    try:
        yield
    finally:
        were_asked = _core.lift_overrides()
    if not were_asked:
        raise LookupError(f"The plan was not asked about all of {list(routes)}.")
