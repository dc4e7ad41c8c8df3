"""The axes, colours and line styles that all plots share."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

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
        raise ImportError("Plots need matplotlib: pip install 'pylinclf[plot]'") from error
    return pyplot.subplots(layout="constrained")[1]


def colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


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
