"""Names from the user's data, shown as they are.

matplotlib sets text between dollar signs as maths, and leaves a label that starts with an
underscore out of the legend.
"""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any
from weakref import WeakSet

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes
    from matplotlib.text import Text

_TEX_SYNTAX = re.compile(r"[$_\\%&#^{}~<>|]")
_LEGEND_ROWS = 20
_literally_named: WeakSet[Artist] = WeakSet()


def show_literally(*texts: Text) -> None:
    """Harmless texts are left alone, since the caller may later put maths in them."""
    for text in texts:
        if _TEX_SYNTAX.search(text.get_text()):
            text.set_usetex(False)
        if "$" in text.get_text():
            text.set_parse_math(False)


def name_literally(artist: Artist, name: str) -> None:
    """Give the artist an entry in the legends that `draw_legend` makes."""
    artist.set_label(name)
    _literally_named.add(artist)


def draw_legend(ax: Axes, **options: Any) -> None:
    """List our named artists, and those that matplotlib would, in the order they were added."""
    usual = ax.get_legend_handles_labels()[0]
    handles = [each for each in ax.get_children() if each in _literally_named or each in usual]
    handles += [each for each in usual if each not in handles]
    # Before matplotlib 3.10, even a label that is passed explicitly may not start with "_".
    legend = ax.legend(handles, ["entry"] * len(handles), **options)
    for handle, text in zip(handles, legend.get_texts(), strict=True):
        text.set_text(handle.get_label())
        if handle in _literally_named:
            show_literally(text)


def draw_legend_beside(ax: Axes, entries: int) -> None:
    """To the right of the axes, where it covers nothing. They shrink if the figure has no room."""
    columns = 1 + (entries - 1) // _LEGEND_ROWS
    place = {"loc": "upper left", "bbox_to_anchor": (1.02, 1), "borderaxespad": 0}
    draw_legend(ax, fontsize="small", frameon=False, ncols=columns, **place)
    legend = ax.get_legend()
    if legend is None or ax.figure.figure.get_layout_engine() is not None:
        return
    # The axes keep the place that they were first given, however often this is called.
    cell = ax.get_subplotspec()
    box = ax.get_position() if cell is None else cell.get_position(ax.figure.figure)
    width = legend.get_window_extent().width / ax.figure.bbox.width
    ax.set_position((box.x0, box.y0, max(box.width - width, box.width / 2), box.height))
