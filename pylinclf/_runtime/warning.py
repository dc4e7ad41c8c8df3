"""Warnings that point at the user's line, however deep in the package their cause was found."""

import sys
import warnings
from pathlib import Path

_PACKAGE = Path(__file__).parents[1]


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    level = 1
    while Path(sys._getframe(level - 1).f_code.co_filename).is_relative_to(_PACKAGE):
        level += 1
    warnings.warn(message, category, stacklevel=level)
