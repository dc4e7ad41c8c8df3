"""The tables that ``summary`` gives, and how they show."""

from __future__ import annotations

import html
import importlib
import textwrap
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import narwhals.stable.v2 as nw
import numpy as np

from .._data.points import Array
from ..plot._forest import forest

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_TEXTS = ("output", "name", "reason")
_MOST_SHOWN = 200


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class _Table:
    title: str
    confidence: float
    output: Array | None
    name: Array
    p_value: Array
    lower: Array
    upper: Array
    reason: Array

    def _headings(self) -> dict[str, str]:
        """The columns of numbers that precede the interval, and what each is headed by."""
        raise NotImplementedError

    def __len__(self) -> int:
        return len(self.name)

    def to_frame(self, library: str = "pandas") -> Any:
        """Return a frame with a column for each array.

        Parameters
        ----------
        library : {"pandas", "polars", "pyarrow"}, default="pandas"
            Whose frame it is.
        """
        if library not in ("pandas", "polars", "pyarrow"):
            raise ValueError(f"library must be 'pandas', 'polars' or 'pyarrow'; got {library!r}.")
        columns = {key: getattr(self, key).tolist() for key in self._columns()}
        return nw.from_dict(columns, backend=importlib.import_module(library)).to_native()

    def __repr__(self) -> str:
        keys, rows = self._cells()
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        pads = [str.ljust if key in _TEXTS else str.rjust for key in keys]
        lines = [
            "  ".join(pad(*cell) for pad, *cell in zip(pads, row, widths, strict=True)).rstrip()  # type: ignore[arg-type]
            for row in rows
        ]
        notes = [textwrap.fill(note, 100, subsequent_indent="  ") for note in self._notes()]
        return "\n".join([self.title, "", *lines, *[""] * bool(notes), *notes])

    def _repr_html_(self) -> str:
        keys, (head, *body) = self._cells()

        def row(tag: str, cells: list[str]) -> str:
            sides = ("left" if key in _TEXTS else "right" for key in keys)
            parts = (
                f'<{tag} style="text-align: {side}">{html.escape(cell)}</{tag}>'
                for side, cell in zip(sides, cells, strict=True)
            )
            return f"<tr>{''.join(parts)}</tr>"

        # The classes keep a notebook from setting names with dollar signs as maths.
        return (
            '<div class="tex2jax_ignore mathjax_ignore"><table>'
            f"<caption>{html.escape(self.title)}</caption><thead>{row('th', head)}</thead>"
            f"<tbody>{''.join(row('td', cells) for cells in body)}</tbody></table>"
            f"{''.join(f'<p>{html.escape(note)}</p>' for note in self._notes())}</div>"
        )

    def _columns(self) -> dict[str, str]:
        tail = 50 * (1 - self.confidence)
        return {
            **({} if self.output is None else {"output": ""}),
            "name": "",
            **self._headings(),
            "lower": f"{tail:.6g}%",
            "upper": f"{100 - tail:.10g}%",
            "reason": "",
        }

    def _cells(self) -> tuple[list[str], list[list[str]]]:
        """The columns' keys, and rows of text of which the first is the headings."""
        columns = self._columns()
        cells = [
            [heading, *(_text(key, value) for value in getattr(self, key)[:_MOST_SHOWN])]
            for key, heading in columns.items()
        ]
        return list(columns), [list(row) for row in zip(*cells, strict=True)]

    def _notes(self) -> list[str]:
        hidden = len(self) - _MOST_SHOWN
        notes = [f"{hidden:,} more rows are in to_frame()."] * (hidden > 0)
        return notes + list(filter(None, dict.fromkeys(self.reason)))

    def _forest(self, values: Array, shown: Any, what: str, is_log: bool, ax: Axes | None) -> Axes:
        names = self.name if self.output is None else map("{} ({})".format, self.name, self.output)
        return forest(
            np.array(list(names), dtype=object)[shown].tolist(),
            np.column_stack([self.lower, values, self.upper])[shown],
            [_text("reason", each) for each in self.reason[shown]],
            f"{what}, with its {100 * self.confidence:.10g}% interval",
            is_log,
            ax,
        )


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Summary(_Table):
    """A model's coefficients, as ``summary`` returns them. Each array has an entry for each row.

    Attributes
    ----------
    name : ndarray of str
        "intercept", and then the features.
    output : ndarray or None
        The class or target, if there are several.
    coef, std_error, statistic : ndarray
        The estimate, its standard error, and their ratio.
    p_value : ndarray
        Of the two-sided test that the coefficient is zero.
    lower, upper : ndarray
        The ends of the interval.
    reason : ndarray of str
        Why the row has NaN, or "" if it has none.
    confidence : float
        The level of the intervals.
    title : str
        The kind of model and of errors, and the number of rows.
    """

    coef: Array
    std_error: Array
    statistic: Array
    _is_logistic: bool
    _is_feature: Array

    def _headings(self) -> dict[str, str]:
        letter = "z" if self._is_logistic else "t"
        return {"coef": "coef", "std_error": "std error", "statistic": letter, "p_value": "p"}

    def odds_ratios(self) -> OddsRatios:
        """Return a table of exp(coef) for the features of a logistic or softmax regression."""
        if not self._is_logistic:
            raise ValueError("Only logistic and softmax regression have odds ratios.")
        kept = self._is_feature
        with np.errstate(over="ignore"):
            lower, ratio, upper = np.exp([self.lower[kept], self.coef[kept], self.upper[kept]])
        return OddsRatios(
            title=self.title,
            confidence=self.confidence,
            output=None if self.output is None else self.output[kept],
            name=self.name[kept],
            odds_ratio=ratio,
            p_value=self.p_value[kept],
            lower=lower,
            upper=upper,
            reason=self.reason[kept],
        )

    def plot(self, *, intercept: bool = False, ax: Axes | None = None) -> Axes:
        """Draw each coefficient and its interval as a forest plot, and return the axes.

        Parameters
        ----------
        intercept : bool, default=False
            Whether to draw the intercept too.
        ax : matplotlib.axes.Axes or None, default=None
            Where to draw. None makes a new figure.
        """
        return self._forest(self.coef, self._is_feature | bool(intercept), "Coefficient", False, ax)


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class OddsRatios(_Table):
    """By what factor one unit of each feature multiplies the odds.

    Its arrays are ``name``, ``output``, ``odds_ratio``, ``p_value``, ``lower``, ``upper`` and
    ``reason``. The interval is that of the ratio.
    """

    odds_ratio: Array

    def _headings(self) -> dict[str, str]:
        return {"odds_ratio": "odds ratio", "p_value": "p"}

    def plot(self, *, ax: Axes | None = None) -> Axes:
        """Draw each ratio and its interval on a logarithmic axis, and return the axes.

        Parameters
        ----------
        ax : matplotlib.axes.Axes or None, default=None
            Where to draw. None makes a new figure.
        """
        return self._forest(self.odds_ratio, slice(None), "Odds ratio", True, ax)


def _text(key: str, value: Any) -> str:
    if key in _TEXTS:
        return str(value).partition(":")[0] if key == "reason" else str(value)
    if np.isnan(value):
        return ""
    if key == "p_value":
        return "<1e-300" if value < 1e-300 else f"{value:.4f}" if value >= 1e-4 else f"{value:.1e}"
    if key == "statistic" and abs(value) < 1e6:
        return f"{value:.2f}"
    if 0 < abs(value - 1) < 1e-3:  # as the odds ratio of a small unit is
        return f"{value:.8f}"
    return f"{value:.4f}" if value == 0 or 1e-2 <= abs(value) < 1e6 else f"{value:.3e}"
