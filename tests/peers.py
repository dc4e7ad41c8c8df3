"""Other libraries that some tests need, and that may lag behind a new Python or scikit-learn."""

import importlib
import tomllib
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
