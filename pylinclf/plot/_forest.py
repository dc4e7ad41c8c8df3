"""Estimates and their intervals, one to a line."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ._style import GUIDE, axes_or_new, colour
from ._text import show_literally

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_LINES = 200
_INCHES_PER_LINE, _MARGIN_INCHES = 0.28, 0.9


def forest(
    names: list[str],
    spans: NDArray[Any],
    notes: list[str],
    label: str,
    is_log: bool,
    ax: Axes | None,
) -> Axes:
    """``spans`` has the rows (lower, estimate, upper). A note says why a row has no interval."""
    if len(names) > _MOST_LINES:
        raise ValueError(
            f"A forest plot has room for {_MOST_LINES} rows, and the table has {len(names):,}. "
            "Pick some from to_frame(), and draw them with matplotlib's errorbar."
        )
    is_new, ax = ax is None, axes_or_new(ax)
    if is_new:
        ax.figure.figure.set_figheight(max(2, _MARGIN_INCHES + _INCHES_PER_LINE * len(names)))
    (lower, estimates, upper), places = spans.T, np.arange(len(names))
    has_interval = ~np.isnan(lower)
    ax.set(xscale="log" if is_log else "linear", xlabel=label)
    ax.axvline(1 if is_log else 0, **GUIDE)
    ax.hlines(places[has_interval], lower[has_interval], upper[has_interval], color=colour(0))
    for rows, face in (has_interval, colour(0)), (~has_interval, "white"):
        ax.plot(estimates[rows], places[rows], "o", color=colour(0), markerfacecolor=face)
    labels = [f"{name} [{note}]" if note else name for name, note in zip(names, notes, strict=True)]
    ax.set_yticks(places, labels)
    ax.set_ylim(max(len(names), 1) - 0.5, -0.5)
    show_literally(*ax.get_yticklabels())
    if is_log:
        _use_plain_numbers(ax)
    return ax


def _use_plain_numbers(ax: Axes) -> None:
    from matplotlib import ticker

    low, high = np.log10(ax.get_xlim())
    if high - low < 1:
        ax.xaxis.set_major_locator(ticker.MaxNLocator(9, steps=[1, 2, 2.5, 5, 10]))
        ax.xaxis.set_minor_locator(ticker.NullLocator())
    elif high - low < 3:
        ax.xaxis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5)))
    ax.xaxis.set_major_formatter("{x:g}")
    ax.xaxis.set_minor_formatter(ticker.NullFormatter())
