"""polars, for the tests that need it. Others must not import it, since it needs AVX."""

import importlib
from importlib.util import find_spec

import pytest


class Absent:
    """Stands in for a module: it is false, and calling any of its functions skips the test."""

    def __init__(self, module):
        self.reason = f"{module} is not installed"

    def __bool__(self):
        return False

    def __getattr__(self, name):
        if name.startswith("_"):  # pytest looks for fixtures and marks
            raise AttributeError(name)
        return lambda *_, **__: pytest.skip(self.reason)


# It has no wheel for free-threaded Python, and many tests name it among their parameters.
polars = importlib.import_module("polars") if find_spec("polars") else Absent("polars")
FRAME_LIBRARIES = ["pandas", "polars"] if polars else ["pandas"]
