"""How a summary prints, converts and draws."""

import pickle

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal

import pylinclf as pl

from ..frames import FRAME_LIBRARIES
from .test_summary import X, draw, logistic, summarised, t, y

NAMES = ["<b>age</b>", "$5_$", "dose"]
COLUMNS = ["name", "coef", "std_error", "statistic", "p_value", "lower", "upper", "reason"]


@pytest.fixture(scope="module")
def table():
    return summarised(logistic(bounds=(0, None)), pd.DataFrame(X, columns=NAMES), y)


def test_it_prints_as_a_table():
    table = summarised(pl.LinearRegression(), [[0], [1], [2], [3], [4]], [1, 3, 4, 8, 9])
    assert str(pickle.loads(pickle.dumps(table))).splitlines() == [
        "Least squares, on 5 rows",
        "",
        "             coef  std error     t       p     2.5%   97.5%",
        "intercept  0.8000     0.6164  1.30  0.2851  -1.1618  2.7618",
        "x0         2.1000     0.2517  8.34  0.0036   1.2991  2.9009",
    ]


def test_an_empty_entry_prints_its_reason(table):
    lines = str(table).splitlines()
    assert lines[4].split() == [NAMES[0], "0.0000", "at", "a", "bound"]
    assert " ".join(" ".join(lines[8:]).split()) == table.reason[1]


def test_html_is_escaped():
    labels = np.array(["<i>", "<u>"])[y]
    page = summarised(logistic(), pd.DataFrame(X, columns=NAMES), labels)._repr_html_()
    assert "&lt;b&gt;age" in page
    assert not any(tag in page for tag in ("<b>", "<i>", "<u>"))
    assert page.count("<tr>") == 5


@pytest.mark.parametrize("library", FRAME_LIBRARIES)
def test_a_frame_has_every_array(library):
    table = summarised(logistic(), *draw(3))
    frame = table.to_frame(library)
    assert list(frame.columns) == ["output", *COLUMNS]
    for name in frame.columns:
        assert_array_equal(frame[name].to_numpy(), getattr(table, name))


def test_an_odds_ratio_is_that_of_a_two_by_two_table():
    counts = np.array([40, 10, 25, 30])
    table = summarised(logistic(), [[0], [0], [1], [1]], [0, 1, 0, 1], counts).odds_ratios()
    ratio, error = 40 * 30 / (10 * 25), np.sqrt((1 / counts).sum())  # Woolf's
    expected = ratio * np.exp(np.array([[-1], [0], [1]]) * 1.959964 * error)
    assert_allclose([table.lower, table.odds_ratio, table.upper], expected, rtol=1e-4)
    assert table.to_frame()["name"].tolist() == ["x0"]
    with pytest.raises(ValueError, match="Only logistic"):
        summarised(pl.LinearRegression(), X, t).odds_ratios()


@pytest.mark.parametrize("is_odds", [False, True])
def test_the_forest_plot_draws_the_intervals(table, is_odds):
    shown, ax = table.odds_ratios() if is_odds else table, Figure().subplots()
    assert shown.plot(ax=ax) is ax
    ax.figure.draw_without_rendering()
    names = [label.get_text() for label in ax.get_yticklabels()]
    assert names == [f"{NAMES[0]} [at a bound]", *NAMES[1:]]
    ends = np.array(ax.collections[0].get_segments())[:, :, 0].T
    assert_allclose(ends, [shown.lower[-2:], shown.upper[-2:]])
    assert ax.get_xscale() == ("log" if is_odds else "linear")
    assert ax.yaxis_inverted()


def test_a_new_figure_grows_with_the_table():
    pyplot.switch_backend("agg")
    tables = summarised(logistic(), X, y), summarised(logistic(), *draw(4))
    small, large = (table.plot(intercept=True) for table in tables)
    assert large.figure.get_figheight() > small.figure.get_figheight()
    assert large.get_yticklabels()[0].get_text() == "intercept (1)"
    pyplot.close("all")
