"""Other libraries that some tests need, and that may lag behind a new Python or scikit-learn."""

import importlib
import tomllib
from importlib.util import find_spec
from pathlib import Path

import pytest

SETTINGS = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())
PEERS = SETTINGS["project"]["optional-dependencies"]["peers"]


def import_peer(name):
    """Return the module, or skip the test with the reason why it does not import."""
    __tracebackhide__ = True
    try:
        return importlib.import_module(name)
    except Exception as error:  # An outdated peer fails in more ways than ImportError.
        pytest.skip(f"{name} does not import: {type(error).__name__}: {error}")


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
