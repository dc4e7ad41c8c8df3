"""A classifier's regions, margins and support vectors in the plane."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from scipy.spatial import KDTree
from sklearn.base import is_outlier_detector
from sklearn.utils.validation import check_is_fitted

from .._data.arrow import decoded
from .._data.labels import as_array
from .._data.points import column_names
from ._models import is_kind_of, unwrap
from ._style import COLOURS, INK, axes_or_new, colour
from ._text import draw_legend_beside, name_literally, show_literally

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MARKERS = "os^DvPX<"
# A marker's area, in square points. It shrinks once there are more points than look well at it.
_LARGEST_MARKER, _SMALLEST_MARKER, _FEW_POINTS = 26, 2, 400
_RING_AREA, _FEW_RINGS = 3.5, 150  # the first as a multiple of a marker's


def decision_boundary(
    estimator: Any,
    X: Any,
    y: ArrayLike | None = None,
    *,
    resolution: int = 300,
    ax: Axes | None = None,
) -> Axes:
    """Draw the region of each class for a classifier of two features.

    A binary SVM also gets its margins, where the decision function is -1 and +1. Support vectors
    are ringed, faintly if they are many. In a pipeline they live in another space, so only those
    among ``X`` are shown. A one-class model has two regions: inside, where it predicts 1, and
    outside, where it predicts -1.

    Parameters
    ----------
    estimator : classifier
        A fitted classifier or one-class model, or a pipeline or search that ends in one.
    X : array-like or DataFrame of shape (n_samples, 2)
        The points to draw, as ``estimator`` takes them. They set the plot's extent.
    y : array-like of shape (n_samples,) or None, default=None
        Their labels. None is the predicted ones.
    resolution : int, default=300
        The number of grid points along each axis.
    {ax}

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from pylinclf import SVC, plot
    >>> X, y = [[0, 0], [1, 1], [0, 1], [1, 0]], [0, 0, 1, 1]
    >>> plot.decision_boundary(SVC().fit(X, y), X, y).get_xlabel()
    'Feature 0'
    """
    check_is_fitted(estimator)
    transformers, classifier = unwrap(estimator)
    is_novelty = is_outlier_detector(classifier)
    if not (is_novelty or hasattr(classifier, "classes_")):
        raise TypeError(f"{type(classifier).__name__} is not a classifier: it has no classes_.")
    if resolution < 2:
        raise ValueError(f"resolution must be at least 2, not {resolution!r}.")
    points = _as_points(X)
    labels = as_array(estimator.predict(X) if y is None else y).ravel()
    if len(labels) != len(points):
        raise ValueError(f"X has {len(points)} rows, but y has {len(labels)} labels.")
    classes = np.asarray([1, -1] if is_novelty else classifier.classes_)
    members = _class_members(labels, classes)
    names = ["Inside", "Outside"] if is_novelty else list(map(str, classes))

    xs, ys = (_padded_range(points[:, axis], resolution) for axis in (0, 1))
    grid = _in_form_of(X, np.stack(np.meshgrid(xs, ys), axis=-1).reshape(-1, 2))
    shape = (resolution, resolution)
    if is_novelty:
        scores, inside = None, np.reshape(estimator.decision_function(grid), shape)
        fields = [inside, -inside]
    elif len(classes) == 2 and _has_margins(classifier):
        scores = np.reshape(estimator.decision_function(grid), shape)
        fields = [-scores, scores]
    else:
        scores, predicted = None, np.reshape(estimator.predict(grid), shape)
        fields = [(predicted == label) - 0.5 for label in classes]

    ax = axes_or_new(ax)
    # Pale tints of many colours look alike.
    opacity = 0.2 if len(classes) <= len(COLOURS) else 0.4
    size = max(_LARGEST_MARKER * min(_FEW_POINTS / len(points), 1) ** 0.7, _SMALLEST_MARKER)
    for index, (name, field, rows) in enumerate(zip(names, fields, members, strict=True)):
        _draw_region(ax, xs, ys, field, colour(index), opacity)
        _draw_points(ax, points[rows], index, name, size)
    if scores is not None:
        _draw_margins(ax, xs, ys, scores)
    support = _support_points(transformers, classifier, X, points)
    if len(support):
        _draw_rings(ax, support, size)

    xlabel, ylabel = column_names(X) or (0, 1)
    ax.set(xlim=(xs[0], xs[-1]), ylim=(ys[0], ys[-1]))
    ax.set(xlabel=_axis_name(xlabel), ylabel=_axis_name(ylabel))
    show_literally(ax.xaxis.label, ax.yaxis.label)
    draw_legend_beside(ax, len(classes) + 2)
    for handle in getattr(ax.get_legend(), "legend_handles", ()):
        if hasattr(handle, "set_sizes"):  # as if the points were few
            handle.set(sizes=[1.5 * _LARGEST_MARKER], alpha=1)
    return ax


def _draw_region(
    ax: Axes, xs: NDArray[Any], ys: NDArray[Any], field: NDArray[Any], tint: str, opacity: float
) -> None:
    """Shade and outline where ``field`` is positive."""
    if field.max() > 0:
        ax.contourf(xs, ys, field, levels=[0, np.inf], colors=[tint], alpha=opacity)
    if field.min() < 0 < field.max():
        ax.contour(xs, ys, field, levels=[0], colors=INK, linewidths=0.9, zorder=3)


def _draw_points(ax: Axes, points: NDArray[Any], index: int, label: str, size: float) -> None:
    markers = ax.scatter(
        points[:, 0],
        points[:, 1],
        s=size,
        color=colour(index),
        marker=_MARKERS[index % len(_MARKERS)],
        edgecolors="white",
        linewidths=0.4 * (2 * size > _LARGEST_MARKER),
        zorder=2.5,
    )
    name_literally(markers, label)


def _draw_rings(ax: Axes, support: NDArray[Any], size: float) -> None:
    """They lie under the points, so that a crowd of them is a grey band and hides nothing."""
    ax.scatter(
        support[:, 0],
        support[:, 1],
        s=_RING_AREA * size,
        facecolors="none",
        edgecolors=INK,
        linewidths=0.7 * (size / _LARGEST_MARKER) ** 0.25,
        alpha=min(_FEW_RINGS / len(support), 1) ** 0.5,
        label="Support vector",
        zorder=2,
    )


def _draw_margins(ax: Axes, xs: NDArray[Any], ys: NDArray[Any], scores: NDArray[Any]) -> None:
    levels = [level for level in (-1, 1) if scores.min() < level < scores.max()]
    if levels:
        ax.contour(
            xs, ys, scores, levels=levels, colors=INK, linewidths=0.8, linestyles="dashed", zorder=3
        )
        # Contours have no legend entry of their own.
        ax.plot([], [], color=INK, linewidth=0.8, linestyle="dashed", label="Margin")


def _has_margins(classifier: Any) -> bool:
    is_hinge = getattr(classifier, "loss", None) in ("hinge", "squared_hinge")
    return is_hinge or is_kind_of(classifier, "SVC", "NuSVC")


def _support_points(
    transformers: list[Any], classifier: Any, X: Any, points: NDArray[Any]
) -> NDArray[Any]:
    """Locate the support vectors in the plane of ``X``."""
    vectors = _dense(getattr(classifier, "support_vectors_", []))
    if vectors.size == 0:
        # A model of a callable or precomputed kernel may keep only indices of training rows.
        is_training_data = getattr(classifier, "shape_fit_", (None,))[0] == len(points)
        return points[classifier.support_] if is_training_data else points[:0]
    if not transformers:
        return vectors
    for transformer in transformers:
        X = transformer.transform(X)
    images = _dense(X)
    distances, _ = KDTree(vectors).query(images)
    # A transform may round differently from the fit_transform that made the vectors.
    matches: NDArray[Any] = points[distances <= 1e-6 * np.ptp(vectors, axis=0).max()]
    return matches


def _as_points(X: Any) -> NDArray[np.float64]:
    X = decoded(X)
    shape = np.shape(X)
    if len(shape) != 2 or shape[1] != 2 or shape[0] == 0:
        raise ValueError(
            f"X must have rows of exactly two features, but has shape {shape}. "
            "Fit a model on two columns, or on a projection such as PCA's, and draw that."
        )
    if nw.dependencies.is_pandas_dataframe(X):
        # Without the copy, pandas 3.0 writes to its own read-only view, and raises.
        X = X.to_numpy(dtype=object, copy=True, na_value=np.nan)
    try:
        return _dense(X)
    except (TypeError, ValueError) as error:
        raise ValueError(f"Both features of X must be numbers: {error}") from error


def _class_members(labels: NDArray[Any], classes: NDArray[Any]) -> list[NDArray[np.bool_]]:
    code_of = {label: code for code, label in enumerate(classes.tolist())}
    codes = np.array([code_of.get(label, -1) for label in labels.tolist()])
    if (codes < 0).any():
        raise ValueError(
            f"y holds {labels.item(codes.argmin())!r}, which is not among the fitted classes "
            f"{classes.tolist()}."
        )
    return [codes == code for code in range(len(classes))]


def _padded_range(values: NDArray[Any], size: int) -> NDArray[np.float64]:
    finite = values[np.isfinite(values)]
    if len(finite) == 0:
        raise ValueError("A feature of X has no finite values.")
    padding = 0.1 * (np.ptp(finite) or abs(finite[0]) or 1.0)
    return np.linspace(finite.min() - padding, finite.max() + padding, size)


def _in_form_of(X: Any, grid: NDArray[Any]) -> Any:
    """Give the grid the type and column names of ``X``, which a pipeline may depend on."""
    if not nw.dependencies.is_into_dataframe(X):
        return grid
    frame = nw.from_native(X, eager_only=True)
    columns = dict(zip(frame.columns, grid.T, strict=True))
    return nw.from_dict(columns, backend=frame.implementation).to_native()


def _dense(matrix: Any) -> NDArray[np.float64]:
    return np.asarray(matrix.toarray() if sparse.issparse(matrix) else matrix, dtype=np.float64)


def _axis_name(header: object) -> str:
    return header if isinstance(header, str) else f"Feature {header}"
