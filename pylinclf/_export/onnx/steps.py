"""The transformers of a model. Those with no converter here are left to skl2onnx."""

from collections.abc import Callable
from dataclasses import replace
from functools import singledispatch
from typing import Any

import numpy as np
from sklearn.compose import ColumnTransformer
from sklearn.feature_selection import SelectorMixin
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

from ..._data.labels import is_missing
from ..._data.points import Array
from ..._kernel_methods.nystroem import Nystroem
from ..._kernel_methods.pca import KernelPCA
from ...kernels import Linear
from ...preprocessing import TableEncoder
from ..composite import require_stock_answers, to_sklearn
from .graph import (
    FLOAT32_ERROR,
    FLOAT64_ERROR,
    OPSETS,
    Tensor,
    constant,
    open_session,
    side_by_side,
)
from .inputs import Hint, Rows, rows_at_once
from .kernels import kernel_values, linear_sums

# ONNX has no missing text. onnxruntime passes these words for NaN, None and pandas.NA.
_GAP_WORDS = ["nan", "None", "<NA>"]


def transformed(step: Any, rows: Rows) -> Rows:
    if step is None or step == "passthrough":
        return rows
    require_stock_answers(type(step))
    return _convert(step, rows)


@singledispatch
def _convert(step: Any, rows: Rows) -> Rows:
    """skl2onnx's graph: in float64 if it has one that runs, and otherwise in float32."""
    X, name = rows.numbers(step), type(step).__name__
    if hasattr(step, "categories_"):  # skl2onnx would truncate them to integers
        raise ValueError(f"to_onnx cannot convert {name}. Use make_table_encoder or OneHotEncoder.")
    # A step that was fitted on float32 does some of its own sums in it.
    own_types = [value.dtype for value in vars(step).values() if isinstance(value, np.ndarray)]
    for dtype in np.float64, np.float32:
        error = FLOAT32_ERROR if np.float32 in (dtype, *own_types) else FLOAT64_ERROR
        try:
            import skl2onnx

            example = np.zeros((1, step.n_features_in_), dtype)
            model = skl2onnx.to_onnx(to_sklearn(step), example, target_opset=OPSETS)
            del model.functions[:]  # only the graph is kept, so it must run without them
            open_session(model)
        except Exception as cause:  # neither library has a type for "not supported"
            failure = cause
            continue
        result = Tensor("Model", X.rounded(error).cast(dtype), model=model, step=name)
        return Rows(rows.inputs, result.cast().rounded(FLOAT32_ERROR), undo=_undoing(step, rows))
    raise ValueError(
        f"to_onnx leaves {name} to skl2onnx, which failed: {type(failure).__name__}: {failure}"
    ) from failure


def _undoing(step: Any, rows: Rows) -> Callable[[Array], Hint]:
    def undo(points: Array) -> Hint:
        try:
            return rows.hint(np.asarray(step.inverse_transform(points)))
        except (
            AttributeError,
            IndexError,
            ValueError,
        ):  # it has no inverse, or none for these points
            return []

    return undo


@_convert.register(Pipeline)
def _pipeline(step: Any, rows: Rows) -> Rows:
    for _, part in step.steps:
        rows = transformed(part, rows)
    return rows


@_convert.register(FrozenEstimator)
def _frozen(step: Any, rows: Rows) -> Rows:
    return transformed(step.estimator, rows)


@_convert.register(FunctionTransformer)
def _function(step: Any, rows: Rows) -> Rows:
    if step.func is not None:
        raise ValueError(f"to_onnx cannot convert a FunctionTransformer of {step.func!r}.")
    return rows


def _columns(step: Any, rows: Rows, positions: Any) -> Rows:
    return rows.take(positions, getattr(step, "feature_names_in_", None), step.n_features_in_)


@_convert.register(SelectorMixin)
def _selector(step: Any, rows: Rows) -> Rows:
    return _columns(step, rows, step.get_support(indices=True))


def _joined(step: Any, rows: Rows, parts: dict[str, Rows]) -> Rows:
    weights = step.transformer_weights or {}
    blocks = [part.numbers(step) * weights.get(name, 1) for name, part in parts.items()]
    return Rows(rows.inputs, side_by_side(blocks))


@_convert.register(FeatureUnion)
def _union(step: Any, rows: Rows) -> Rows:
    used = [(name, part) for name, part in step.transformer_list if part != "drop"]
    return _joined(step, rows, {name: transformed(part, rows) for name, part in used})


@_convert.register(ColumnTransformer)
def _column_transformer(step: Any, rows: Rows) -> Rows:
    positions = step._transformer_to_input_indices  # nothing public resolves each way to select
    parts = {
        name: transformed(part, _columns(step, rows, positions[name]))
        for name, part, _ in step.transformers_
        if part != "drop" and len(positions[name])
    }

    def undo(points: Array) -> Hint:
        hints = (part.hint(points[:, step.output_indices_[name]]) for name, part in parts.items())
        return [cells for hint in hints for cells in hint]

    return replace(_joined(step, rows, parts), undo=undo)


@_convert.register(StandardScaler)
def _scaler(step: Any, rows: Rows) -> Rows:
    mean, scale = step.mean_ if step.with_mean else 0, step.scale_ if step.with_std else 1
    X = (rows.numbers(step) - mean) / scale
    return Rows(rows.inputs, X, undo=lambda points: rows.hint(points * scale + mean))


@_convert.register(Nystroem)
def _nystroem(step: Any, rows: Rows) -> Rows:
    values = kernel_values(step, rows, step.components_, step.component_indices_)
    return Rows(rows.inputs, values @ step.normalization_.T)


@_convert.register(KernelPCA)
def _kernel_pca(step: Any, rows: Rows) -> Rows:
    if type(step.kernel_) is Linear and step._linear_coef is not None:
        return Rows(rows.inputs, linear_sums(step, rows, step._linear_coef, step._offsets))
    projection = step._projection()
    values = kernel_values(step, rows, step.X_fit_, np.arange(len(projection)))
    return Rows(rows.inputs, (values - step._means) @ projection)


def _is_nan(X: Tensor) -> Tensor:
    return Tensor("Not", Tensor("Equal", X, X))


def _is_text(values: Any) -> bool:
    return any(isinstance(value, str) for value in values)


def _codes(column: Tensor, words: Any) -> Tensor:
    """The position of each text among the words, or -1."""
    keys = {"keys_strings": list(map(str, words)), "values_int64s": list(range(len(words)))}
    return Tensor("LabelEncoder", column, domain="ai.onnx.ml", default_int64=-1, **keys)


def _expect_categories(rows: Rows, j: int, categories: Any, has_gaps: bool) -> None:
    if rows.origin is not None:
        rows.inputs.expect(rows.origin[j], _is_text(categories), has_gaps)
        rows.inputs.is_category[rows.origin[j]] = True


def _matches(rows: Rows, j: int, categories: Array, name: object) -> Tensor:
    """Whether the column's value is each category. NaN matches NaN."""
    column, dtype = rows.column(j), rows.dtype(j)
    if dtype.kind == "O":
        return Tensor("Equal", _codes(column, categories), np.arange(len(categories), dtype="i8"))
    is_exact = dtype.kind == "i" and isinstance(rows.data, list)
    numbers = categories.astype(float)
    with np.errstate(all="ignore"):
        held = np.where(np.isnan(numbers), 0, categories).astype(dtype)
        held = held.astype(np.int64 if is_exact else float)
    for own, value in zip(categories.tolist(), held.tolist(), strict=True):
        if own != value and not is_missing(own):
            raise ValueError(
                f"Column {name!r} has the category {own!r}, which an ONNX input of {dtype} cannot "
                "hold. Give X the type that it had in fit, or convert the column to text and refit."
            )
    if not np.isnan(numbers).any():
        return Tensor("Equal", column.cast(held.dtype), held)
    is_gap = Tensor("And", _is_nan(column.cast()), np.isnan(numbers))
    return Tensor("Or", Tensor("Equal", column.cast(), numbers), is_gap)


def _suggest_values(rows: Rows, values: list[Any]) -> None:
    """Probe each of each column's values, in random combinations."""
    random, count = np.random.default_rng(0), max(rows_at_once(len(values), 64), *map(len, values))
    columns = [random.permutation(np.resize(np.array(own, dtype=object), count)) for own in values]
    rows.suggest(np.column_stack(columns))


def _with_strangers(categories: Array) -> list[Any]:
    """The categories, one that is not among them, and a missing value."""
    seen = [value for value in categories.tolist() if not is_missing(value)] or [0]
    return [*categories.tolist(), max(seen) + ("?" if _is_text(seen) else 1), np.nan]


@_convert.register(SimpleImputer)
def _imputer(step: Any, rows: Rows) -> Rows:
    fills, gap = step.statistics_, step.missing_values
    if any(map(is_missing, fills)):
        raise ValueError("to_onnx cannot convert a SimpleImputer that drops an empty column.")
    filled, gaps = [], []
    for j, fill in enumerate(fills):
        if rows.origin is not None:
            rows.inputs.expect(rows.origin[j], isinstance(fill, str), is_missing(gap))
        if rows.dtype(j).kind == "O":
            column, value = rows.column(j), np.array([str(fill)], dtype=object)
            gaps.append(Tensor("Equal", _codes(column, [gap]), np.int64(0)))
        else:
            column, value = rows.column(j).cast(), np.array([fill], dtype=float)
            gaps.append(_is_nan(column) if is_missing(gap) else Tensor("Equal", column, float(gap)))
        filled.append(Tensor("Where", gaps[-1], value, column))
    _suggest_values(rows, [[fill, gap] for fill in fills])
    if not step.add_indicator:
        return replace(rows, data=filled)
    marks = [gaps[j].cast() for j in step.indicator_.features_]
    X = side_by_side([replace(rows, data=filled).numbers(step), *marks])
    return Rows(rows.inputs, X, undo=lambda points: rows.hint(points[:, : len(fills)]))


@_convert.register(OneHotEncoder)
def _one_hot(step: Any, rows: Rows) -> Rows:
    if any(own is not None for own in getattr(step, "infrequent_categories_", [])):
        raise ValueError("to_onnx cannot convert a OneHotEncoder with infrequent categories.")
    blocks = []
    for j, categories in enumerate(step.categories_):
        _expect_categories(rows, j, categories, any(map(is_missing, categories)))
        name = getattr(step, "feature_names_in_", range(j + 1))[j]
        marks = _matches(rows, j, categories, name).cast()
        if step.handle_unknown == "error":  # an index out of range is how a graph raises
            marks *= Tensor("Gather", np.ones(1), (-marks.sum() + 1).cast(np.int64))
        dropped = None if step.drop_idx_ is None else step.drop_idx_[j]
        blocks.append(marks.take([k for k in range(len(categories)) if k != dropped]))
    _suggest_values(rows, list(map(_with_strangers, step.categories_)))
    return Rows(rows.inputs, side_by_side(blocks), undo=_undoing(step, rows))


@_convert.register(TableEncoder)
def _table_encoder(step: Any, rows: Rows) -> Rows:
    widths = step._widths()
    used = np.flatnonzero(widths).tolist()
    rows = rows.take(used, step.columns_, len(widths))
    blocks, values = [], []
    for place, j in enumerate(used):
        name, categories, kept = step.columns_[j], step.categories_[j], step._kept_categories(j)
        has_gaps, column = bool(step.marks_missing_[j]), rows.column(place)
        if categories is None:
            if rows.origin is not None:
                rows.inputs.expect(rows.origin[place], False, has_gaps)
            scaled = (column.cast() - step.mean_[j]) / step.scale_[j]
            blocks.append(Tensor("Where", _is_nan(scaled), constant(0), scaled))
            values.append([*(step.mean_[j] + step.scale_[j] * np.linspace(-2, 2, 7)), np.nan])
        else:
            _expect_categories(rows, place, categories, has_gaps)
            blocks += [_matches(rows, place, kept, name).cast()] if len(kept) else []
            values.append(_with_strangers(categories))
        if has_gaps and rows.dtype(place).kind != "O":
            blocks.append(_is_nan(column.cast()).cast())
        elif has_gaps:
            if clashes := set(_GAP_WORDS).intersection(categories):
                raise ValueError(
                    f"Column {name!r} has missing values and the category {min(clashes)!r}, which "
                    "ONNX cannot tell apart. Rename the category, and refit."
                )
            blocks.append((_codes(column, _GAP_WORDS).cast() >= 0).cast())
    _suggest_values(rows, values)

    def undo(points: Array) -> Hint:
        parts = np.hsplit(points, np.cumsum(widths)[:-1])
        return rows.hint(np.column_stack([_decoded(step, j, parts[j]) for j in used]))

    return Rows(rows.inputs, side_by_side(blocks), undo=undo)


def _decoded(encoder: Any, j: int, features: Array) -> Array:
    """The values of a column whose features are nearest to these."""
    if (kept := encoder._kept_categories(j)) is None:
        return np.array(features[:, 0] * encoder.scale_[j] + encoder.mean_[j], dtype=object)
    values = [*kept.tolist(), *[np.nan] * int(encoder.marks_missing_[j])]
    if (dropped := encoder._dropped_code(j)) is not None:
        values.append(encoder.categories_[j].item(dropped))
        features = np.column_stack([features, 1 - features.sum(axis=1)])
    return np.asarray(np.array(values, dtype=object)[features.argmax(axis=1)])
