import warnings
from types import SimpleNamespace

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.colors import to_rgb
from matplotlib.contour import ContourSet
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import pdist
from scipy.stats import loguniform
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

from pylinclf import (
    SVC,
    SVCCV,
    ElasticNetCV,
    LassoCV,
    LogisticRegression,
    OneClassSVM,
    RidgeClassifierCV,
    metrics,
    plot,
    regularization_path,
)
from pylinclf.preprocessing import make_table_encoder

from ..frames import polars

matplotlib.use("agg")
pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")


@pytest.fixture
def ax():
    """Axes that must render, and be labelled if they were drawn on."""
    axes = Figure(figsize=(4, 3), dpi=40).subplots()
    yield axes
    axes.figure.draw_without_rendering()
    assert not axes.has_data() or (axes.get_xlabel() and axes.get_ylabel())


def blobs(n_classes=2):
    y = np.arange(60) % n_classes
    centres = 3 * np.array([[0, 0], [1, 0], [0, 1]])
    return np.random.default_rng(0).normal(size=(60, 2)) + centres[y], y


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def scattered(ax, label):
    (points,) = (item.get_offsets() for item in ax.collections if item.get_label() == label)
    return np.asarray(points)


def contours(ax, filled):
    return [c for c in ax.collections if isinstance(c, ContourSet) and c.filled == filled]


def tick_labels(axis):
    return [label.get_text() for label in axis.get_ticklabels()]


def test_a_binary_svm_shows_boundary_margins_and_support_vectors(ax):
    X, y = blobs()
    model = SVC(kernel="linear").fit(X, y)
    assert plot.decision_boundary(model, X, y, resolution=30, ax=ax) is ax
    assert legend(ax) == ["0", "1", "Margin", "Support vector"]
    assert_array_equal(scattered(ax, "1"), X[y == 1])
    assert_array_equal(scattered(ax, "Support vector"), model.support_vectors_)
    lines = [
        pair for c in contours(ax, False) for pair in zip(c.levels, c.get_paths(), strict=True)
    ]
    assert {level for level, _ in lines} == {-1, 0, 1}
    for level, path in lines:
        assert_allclose(model.decision_function(path.vertices), level, atol=1e-9)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("model", [SVC(kernel="linear"), LogisticRegression()], ids=["svc", "lr"])
def test_each_region_holds_its_class(ax, model, n_classes):
    X, y = blobs(n_classes)
    model.fit(X, np.array(["c", "a", "b"])[y])
    plot.decision_boundary(model, X, resolution=60, ax=ax)
    assert ("Margin" in legend(ax)) == (isinstance(model, SVC) and n_classes == 2)
    centres = np.array([X[y == k].mean(axis=0) for k in range(n_classes)])
    for label, region in zip(model.classes_, contours(ax, True), strict=True):
        inside = region.get_paths()[0].contains_points(centres)
        assert_array_equal(inside, model.predict(centres) == label)
        assert_array_equal(scattered(ax, label), X[model.predict(X) == label])


@pytest.mark.parametrize("frame", [pd.DataFrame, polars.DataFrame], ids=["pd", "pl"])
def test_a_searched_pipeline_is_drawn_in_the_units_of_its_input(ax, frame):
    X, y = blobs()
    X = 1000 + 50 * X
    pipeline = make_pipeline(make_table_encoder(), "passthrough", PolynomialFeatures(), SVC())
    table = frame({"height": X[:, 0], "weight": X[:, 1]})
    search = GridSearchCV(pipeline, {"svc__C": [1]}, cv=2).fit(table, y)
    plot.decision_boundary(search, table[20:], y[20:], resolution=20, ax=ax)
    support = np.sort(search.best_estimator_[-1].support_)
    assert_array_equal(scattered(ax, "Support vector"), X[support[support >= 20]])
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("height", "weight")


@pytest.mark.parametrize(
    ("kernel", "form"), [(lambda A, B: A @ B.T, np.asarray), ("rbf", sparse.csr_matrix)]
)
def test_support_vectors_of_callable_kernels_and_sparse_data(ax, kernel, form):
    X, y = blobs()
    model = SVC(kernel=kernel).fit(form(X), y)
    plot.decision_boundary(model, form(X), y, resolution=20, ax=ax)
    assert_array_equal(scattered(ax, "Support vector"), X[model.support_])


def test_a_view_inside_one_region_has_no_boundary(ax):
    model = SVC(kernel="linear").fit(*blobs())
    plot.decision_boundary(model, [[-20.0, 0.0]], resolution=5, ax=ax)
    assert (len(contours(ax, True)), len(contours(ax, False))) == (1, 0)


def test_boundary_errors_name_their_cause(ax):
    X, y = blobs()
    model = SVC().fit(X, y)
    with pytest.raises(NotFittedError):
        plot.decision_boundary(SVC(), X, ax=ax)
    with pytest.raises(TypeError, match="not a classifier"):
        plot.decision_boundary(StandardScaler().fit(X), X, ax=ax)
    for args, cause in [
        ((np.hstack([X, X]),), "exactly two features"),
        ((pd.DataFrame({"a": [1], "b": ["text"]}),), "must be numbers"),
        ((X, y[1:]), "59 labels"),
        ((X, y + 1), "y holds 2"),
    ]:
        with pytest.raises(ValueError, match=cause):
            plot.decision_boundary(model, *args, ax=ax)


@pytest.mark.parametrize(
    ("draw", "area", "name"),
    [
        (plot.roc, metrics.roc_auc_score, "AUC"),
        (plot.precision_recall, metrics.average_precision_score, "AP"),
    ],
)
def test_curves_enclose_the_area_in_their_legend(ax, draw, area, name):
    X, y = blobs(3)
    options = {"pos_label": 1, "sample_weight": np.arange(60) % 4}
    draw(y, X[:, 0].round(), label="first", ax=ax, **options)
    draw(y, X[:, 1], ax=ax, **options)
    areas = [area(y, scores, **options) for scores in (X[:, 0].round(), X[:, 1])]
    assert legend(ax) == ["Chance", f"first ({name} {areas[0]:.3f})", f"{name} {areas[1]:.3f}"]
    assert len({line.get_color() for line in ax.lines}) == 3
    for line, expected in zip(ax.lines[1:], areas, strict=True):
        xs, ys = line.get_path().vertices.T
        assert abs(np.diff(xs) @ (ys[1:] + ys[:-1]) / 2) == pytest.approx(expected)


def test_without_axes_a_new_figure_is_made():
    first, second = (plot.roc([0, 1], [0, 1]) for _ in range(2))
    pyplot.close("all")
    assert first.figure is not second.figure


def report(*criteria, stop_reason="converged"):
    lengths = [len(values) for values in criteria]
    iterations = np.array([step for length in lengths for step in range(length)], dtype=int)
    history = {
        "subproblem": np.repeat(np.arange(len(criteria)), lengths),
        "iteration": iterations,
        "objective": 10.0 - iterations,
        "criterion": np.array([value for values in criteria for value in values], dtype=float),
    }
    converged = stop_reason == "converged"
    return SimpleNamespace(
        converged=converged, stop_reason=stop_reason, duality_gap=0.0, history=history
    )


def test_convergence_draws_each_subproblem_against_tol(ax):
    model = SVC(tol=1e-3)
    model.report_ = report([1, 0.1, 1e-4], [np.inf, 2, np.nan, 1e-5])
    plot.convergence(make_pipeline(StandardScaler(), model), ax=ax)
    assert legend(ax) == ["Subproblem 0", "Subproblem 1", "tol = 0.001"]
    assert_array_equal(ax.lines[1].get_xydata(), [[1, 2], [3, 1e-5]])
    assert (ax.get_ylabel(), ax.get_yscale()) == ("KKT violation", "log")


@pytest.mark.parametrize("values", [[0.5, 0.01, 0], [0], [3]])
def test_convergence_keeps_the_last_value_in_view(ax, values):
    plot.convergence(report(values), ax=ax)
    assert ax.get_ylim()[0] < values[-1] < ax.get_ylim()[1]


def test_many_subproblems_share_one_legend_entry(ax):
    plot.convergence(report(*[[1, 0.1]] * 44, [np.nan], stop_reason="max_iter"), ax=ax)
    assert (len(ax.lines), legend(ax)) == (45, ["45 subproblems"])
    assert ax.get_title() == "Not converged: max_iter"


def test_convergence_falls_back_on_the_objective(ax):
    plot.convergence(report([np.nan, np.inf]), ax=ax)
    assert ax.get_ylabel() == "Objective"
    assert_array_equal(ax.lines[0].get_ydata(), [10, 9])


def test_a_direct_solve_gets_a_note(ax):
    plot.convergence(report([]), ax=ax)
    assert [text.get_text() for text in ax.texts] == ["No iterations were recorded"]


def test_convergence_needs_a_report(ax):
    with pytest.raises(NotFittedError):
        plot.convergence(SVC(), ax=ax)
    with pytest.raises(TypeError, match="StandardScaler has no report_"):
        plot.convergence(StandardScaler().fit([[1.0]]), ax=ax)


def test_surface_puts_each_score_at_its_c_and_gamma(ax):
    Cs, gammas = [1000, 0.01, 1], [10, 0.1]
    grid = {"svc__C": Cs, "svc__gamma": gammas, "svc__kernel": ["rbf"]}
    search = GridSearchCV(make_pipeline(SVC()), grid, cv=2).fit(*blobs())
    plot.search_surface(search, ax=ax)
    assert tick_labels(ax.xaxis) == ["0.01", "1", "1000"]
    assert (ax.get_ylabel(), tick_labels(ax.yaxis)) == ("gamma", ["0.1", "10"])

    def cell(params):
        return sorted(gammas).index(params["svc__gamma"]), sorted(Cs).index(params["svc__C"])

    results = search.cv_results_
    drawn = [ax.images[0].get_array()[cell(params)] for params in results["params"]]
    assert_array_equal(drawn, results["mean_test_score"])
    assert_allclose(ax.patches[0].get_xy()[:4].mean(axis=0)[::-1], cell(search.best_params_))


def test_surface_gives_each_kernel_its_rows(ax):
    grid = [{"kernel": ["rbf"], "gamma": [1, 0.5], "C": [1, 2]}, {"kernel": ["linear"], "C": [1]}]
    search = GridSearchCV(SVC(), grid, cv=2, scoring=["accuracy", "f1"], refit="f1")
    plot.search_surface(make_pipeline(StandardScaler(), search).fit(*blobs()), ax=ax)
    assert tick_labels(ax.yaxis) == ["linear", "rbf, 0.5", "rbf, 1"]
    assert np.argwhere(ax.images[0].get_array().mask).tolist() == [[0, 1]]


def test_surface_needs_a_fitted_search_over_c(ax):
    search = GridSearchCV(SVC(), {"gamma": [1]}, cv=2)
    with pytest.raises(NotFittedError):
        plot.search_surface(search, ax=ax)
    with pytest.raises(ValueError, match="named C"):
        plot.search_surface(search.fit(*blobs()), ax=ax)
    with pytest.raises(TypeError, match="no cv_results_"):
        plot.search_surface(search.best_estimator_, ax=ax)


def test_a_real_search_and_its_fit_can_be_drawn(ax):
    search = SVCCV(Cs=[1, 10], gammas=[0.1, 1, 10], cv=2).fit(*blobs())
    plot.search_surface(search, ax=ax)
    scores = search.cv_results_["mean_test_score"].reshape(2, 3).T
    assert_allclose(ax.images[0].get_array(), scores)

    other = Figure().subplots()
    plot.convergence(search, ax=other)
    assert_array_equal(other.lines[0].get_xdata(), search.report_.history["iteration"])


AWKWARD_NAMES = ["_other", "__label__a", "$5-$10", "$$", r"a\$b", "_child0"]


def assert_literal(texts, names):
    """Each name is in a text that is as wide as it would be with no maths."""
    for name in names:
        text = next(text for text in texts if name in text.get_text())
        width = text.get_window_extent().width
        text.set_parse_math(False)
        assert text.get_window_extent().width == width


def test_class_and_feature_names_are_shown_literally(ax):
    table = pd.DataFrame(blobs()[0], columns=["$ in, $ out", "_$$"])
    y = np.resize(AWKWARD_NAMES, 60)
    ax.plot([], [], label="$x^2$")
    plot.decision_boundary(LogisticRegression().fit(table, y), table, y, resolution=10, ax=ax)
    assert legend(ax) == ["$x^2$", *sorted(AWKWARD_NAMES)]
    own, *entries = ax.get_legend().get_texts()
    assert own.get_parse_math()
    assert_literal([*entries, ax.xaxis.label, ax.yaxis.label], [*AWKWARD_NAMES, *table.columns])


@pytest.mark.parametrize("draw", [plot.roc, plot.precision_recall])
def test_curve_names_are_shown_literally(ax, draw):
    for name in AWKWARD_NAMES:
        draw([0, 1, 1], [0.1, 0.5, 0.9], label=name, ax=ax)
    assert [entry.partition(" (")[0] for entry in legend(ax)] == ["Chance", *AWKWARD_NAMES]
    assert_literal(ax.get_legend().get_texts(), AWKWARD_NAMES)


def test_parameter_names_and_values_are_shown_literally(ax):
    search = GridSearchCV(SVC(), {"C": [1]}, cv=2).fit(*blobs())
    search.cv_results_ = {
        "params": [{"C": 1, "$a$": name} for name in AWKWARD_NAMES],
        "mean_test_score": np.linspace(1, 0.5, len(AWKWARD_NAMES)),
    }
    plot.search_surface(search, ax=ax)
    assert_literal([*ax.get_yticklabels(), ax.yaxis.label], [*AWKWARD_NAMES, "$a$"])


@pytest.mark.parametrize("classes", [10, 26])
def test_many_classes_get_regions_of_distinct_colours(ax, classes):
    y = np.arange(classes)
    X = np.column_stack([y % 5, y // 5])
    plot.decision_boundary(SVC(C=100, gamma=1).fit(X, y), X, y, resolution=20, ax=ax)
    fills = [region.get_facecolor()[0] for region in contours(ax, filled=True)]
    tints = np.array([fill[3] * np.array(to_rgb(fill)) for fill in fills])
    assert len(tints) == classes
    assert pdist(tints).min() > 0.05


def test_a_one_class_boundary_is_where_the_decision_is_zero(ax):
    X, _ = blobs()
    model = OneClassSVM(nu=0.2, gamma=0.1).fit(X)
    plot.decision_boundary(model, X, ax=ax)
    assert legend(ax) == ["Inside", "Outside", "Support vector"]
    outline = next(each for each in ax.collections if not getattr(each, "filled", True))
    assert np.abs(model.decision_function(outline.get_paths()[0].vertices)).max() < 1e-3


@pytest.mark.parametrize("layout", [None, "constrained"])
def test_a_crowded_boundary_stays_readable(layout):
    random = np.random.default_rng(0)
    y = np.arange(4000) % 2
    X = random.normal(size=(4000, 2)) + y[:, None] / 2
    figure = pyplot.figure(layout=layout)
    ax = plot.decision_boundary(SVC().fit(X, y), X, y, resolution=30, ax=figure.subplots())
    figure.canvas.draw()
    legend, box = ax.get_legend().get_window_extent(), ax.get_window_extent()
    assert box.x1 <= legend.x0 < legend.x1 <= figure.bbox.x1
    x, y = ax.transData.transform((0.25, 0.25)).astype(int)
    middle = np.asarray(figure.canvas.buffer_rgba())[::-1][y - 30 : y + 30, x - 30 : x + 30, :3]
    assert np.mean(middle.max(axis=2) < 100) < 0.1
    pyplot.close(figure)


def test_one_parameter_is_a_curve_with_its_spread(ax):
    search = RidgeClassifierCV([100, 0.01, 1], cv=3, scoring="roc_auc")
    with warnings.catch_warnings(action="ignore"):
        results = search.fit(*blobs()).cv_results_
    plot.search_surface(search, ax=ax)
    means, spreads = (results[f"{kind}_test_score"][[1, 2, 0]] for kind in ("mean", "std"))
    assert_array_equal(ax.lines[0].get_xydata(), np.column_stack([[0.01, 1, 100], means]))
    assert ax.collections[0].get_paths()[0].vertices[:, 1].max() == (means + spreads).max()
    assert (ax.get_xlabel(), ax.get_xscale()) == ("alpha", "log")


def test_a_randomised_search_is_points(ax):
    ranges = {"gamma": loguniform(1e-3, 10), "C": loguniform(0.1, 100)}
    search = RandomizedSearchCV(SVC(), ranges, n_iter=9, cv=2, random_state=0).fit(*blobs())
    points = plot.search_surface(search, ax=ax).collections[0]
    expected = [[each["C"], each["gamma"]] for each in search.cv_results_["params"]]
    assert_array_equal(points.get_offsets(), expected)
    assert_array_equal(points.get_array(), search.cv_results_["mean_test_score"])


def test_a_search_by_one_standard_error_shows_its_first_metric(ax):
    search = LassoCV(alphas=[0.01, 0.1], scoring=["r2", "explained_variance"], refit="1se")
    line = plot.search_surface(search.fit(*blobs()), ax=ax).lines[0]
    assert_array_equal(line.get_ydata(), search.cv_results_["mean_test_r2"][::-1])


def test_long_paths_with_their_own_alphas_are_points(ax):
    search = ElasticNetCV(l1_ratio=[0.3, 1], cv=2).fit(*blobs())
    assert not plot.search_surface(search, ax=ax).images
    assert len(ax.collections[0].get_offsets()) == 200


def test_a_path_names_its_largest_coefficients(ax):
    X, y = blobs(3)
    frame = pd.DataFrame({"_a": X[:, 0], "$b$": X[:, 1] / 10, "constant": 1})
    path = regularization_path(LogisticRegression(l1_ratio=1), frame, np.array(list("pqr"))[y], 6)
    plot.coefficient_path(path[::-1], top=2, ax=ax)
    sizes = np.abs([model.coef_ for model in path]).max(axis=0)
    names = [text.get_text() for text in ax.get_legend().get_texts()]
    assert (len(names), names[0]) == (2, "$b$ (r)")
    assert len(ax.lines) == 1 + np.count_nonzero(sizes)
    assert_array_equal(ax.lines[-2].get_xydata(), [[m.C, m.coef_[2, 1]] for m in path])
    with pytest.raises(ValueError, match="2 names, for 3 features"):
        plot.coefficient_path(path, feature_names=["a", "b"])
    with pytest.raises(TypeError, match="SVC has no coef_"):
        plot.coefficient_path(regularization_path(SVC(), X, y, 2))
