"""The axes, colours and line styles that all plots share."""

from __future__ import annotations

import functools
import itertools
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Okabe and Ito's palette, which stays distinct under the common kinds of colour blindness.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#F0E442")
INK = "#222222"
GUIDE: dict[str, Any] = {"color": "#777777", "linestyle": ":", "linewidth": 1.2}

_LINE_STYLES = ("-", "--", "-.")
_SERIES_PREFIX = "pylinclf-series-"


def axes_or_new(ax: Axes | None) -> Axes:
    if ax is not None:
        return ax
    try:
        from matplotlib import pyplot
    except ImportError as error:
        raise ImportError("Plots need matplotlib: pip install matplotlib") from error
    return pyplot.subplots(layout="constrained")[1]


@functools.cache
def _long_palette() -> tuple[str, ...]:
    """``COLOURS``, and then each time the colour that is farthest from all before it."""
    levels = np.array(list(itertools.product(range(0, 256, 51), repeat=3)))
    brightness = levels @ [0.3, 0.59, 0.11]
    candidates = levels[(brightness > 35) & (brightness < 200)]  # apart from ink and paper
    chosen = [np.array(list(bytes.fromhex(code[1:]))) for code in COLOURS]
    distances = np.full(len(candidates), np.inf)
    for k in range(len(candidates)):
        # The weights are roughly the eye's sensitivity to differences of red, green and blue.
        distances = np.minimum(distances, (candidates - chosen[k]) ** 2 @ [3, 4, 2])
        if k == len(chosen) - 1:
            chosen.append(candidates[distances.argmax()])
    return tuple("#{:02X}{:02X}{:02X}".format(*rgb) for rgb in chosen)


def colour(index: int) -> str:
    palette = COLOURS if index < len(COLOURS) else _long_palette()
    return palette[index % len(palette)]


def count_series(ax: Axes) -> int:
    """Count the lines that were styled by `next_series` on these axes."""
    return sum(str(line.get_gid()).startswith(_SERIES_PREFIX) for line in ax.lines)


def next_series(ax: Axes) -> dict[str, Any]:
    """Style a line so that it differs from those of earlier calls, also in greyscale."""
    index = count_series(ax)
    return {
        "color": colour(index),
        "linestyle": _LINE_STYLES[index % len(_LINE_STYLES)],
        "gid": f"{_SERIES_PREFIX}{index}",
    }
