"""The transformers of a model. Those with no converter here are left to skl2onnx."""

from dataclasses import replace
from functools import singledispatch
from typing import Any

import numpy as np
from sklearn import preprocessing
from sklearn.compose import ColumnTransformer
from sklearn.feature_selection import SelectorMixin
from sklearn.impute import SimpleImputer
from sklearn.pipeline import FeatureUnion, Pipeline

from ..._data.labels import is_missing
from ..._data.points import Array
from ..._model.access import model_of, public_name
from ..._model.table import Encoding, TableModel
from ..parts import exported_part, is_table_encoder
from .graph import (
    FLOAT32_ERROR,
    FLOAT64_ERROR,
    OPSETS,
    Tensor,
    constant,
    foreign_steps,
    open_session,
    side_by_side,
)
from .inputs import Rows, rows_at_once
from .kernels import kernel_sums

# ONNX has no missing text. onnxruntime passes these words for NaN, None and pandas.NA.
_GAP_WORDS = ["nan", "None", "<NA>"]
# skl2onnx rounds thresholds, so it gets only steps that have none: by package, or else by name.
_CONTINUOUS = (
    "cluster cross_decomposition decomposition discriminant_analysis feature_extraction "
    "kernel_approximation random_projection KernelCenterer MaxAbsScaler MinMaxScaler "
    "NeighborhoodComponentsAnalysis PolynomialFeatures PowerTransformer RobustScaler"
)


def transformed(step: Any, rows: Rows) -> Rows:
    if step is None or step == "passthrough":
        return rows
    step = exported_part(step)
    if is_table_encoder(step):
        return _table_encoder(step, rows, model_of(step))
    if public_name(step):
        return Rows(rows.inputs, kernel_sums(step, rows, model_of(step)))
    return _convert(step, rows)


@singledispatch
def _convert(step: Any, rows: Rows) -> Rows:
    """skl2onnx's graph: in float64 if it has one that runs, and otherwise in float32."""
    X, name = rows.numbers(step), type(step).__name__
    kinds = [kind for kind in type(step).__mro__ if kind.__module__.startswith("sklearn.")]
    words = {word for kind in kinds for word in (kind.__module__.split(".")[1], kind.__name__)}
    if words.isdisjoint(_CONTINUOUS.split()):
        raise ValueError(
            f"to_onnx cannot convert {name}, whose output may have jumps that rounding would move. "
            "For those it takes make_table_encoder, OneHotEncoder, Binarizer and KBinsDiscretizer."
        )
    # A step that was fitted on float32 does some of its own sums in it.
    own_types = [value.dtype for value in vars(step).values() if isinstance(value, np.ndarray)]
    for dtype in np.float64, np.float32:
        error = FLOAT32_ERROR if np.float32 in (dtype, *own_types) else FLOAT64_ERROR
        try:
            import skl2onnx

            example = np.zeros((1, step.n_features_in_), dtype)
            model = skl2onnx.to_onnx(step, example, target_opset=OPSETS)
            del model.functions[:]  # only the graph is kept, so it must run without them
            open_session(model)
        except Exception as cause:  # neither library has a type for "not supported"
            failure = cause
            continue
        result = Tensor("Model", X.rounded(error).cast(dtype), model=model, step=name)
        return Rows(rows.inputs, result.cast().rounded(FLOAT32_ERROR))
    raise ValueError(
        f"to_onnx leaves {name} to skl2onnx, which failed: {type(failure).__name__}: {failure}"
    ) from failure


@_convert.register(Pipeline)
def _pipeline(step: Any, rows: Rows) -> Rows:
    for _, part in step.steps:
        rows = transformed(part, rows)
    return rows


@_convert.register(preprocessing.FunctionTransformer)
def _function(step: Any, rows: Rows) -> Rows:
    if step.func is not None:
        raise ValueError(f"to_onnx cannot convert a FunctionTransformer of {step.func!r}.")
    return rows


@_convert.register(SelectorMixin)
def _selector(step: Any, rows: Rows) -> Rows:
    return rows.take(step.get_support(indices=True), getattr(step, "feature_names_in_", None))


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
    names = getattr(step, "feature_names_in_", None)
    parts = {
        name: transformed(part, rows.take(positions[name], names))
        for name, part, _ in step.transformers_
        if part != "drop" and len(positions[name])
    }
    return _joined(step, rows, parts)


@_convert.register(preprocessing.StandardScaler)
def _scaler(step: Any, rows: Rows) -> Rows:
    mean, scale = step.mean_ if step.with_mean else 0, step.scale_ if step.with_std else 1
    X = (rows.numbers(step) - mean) / scale
    shape = rows_at_once(step.n_features_in_, 128), step.n_features_in_
    rows.suggest(np.random.default_rng(0).normal(mean, scale, shape))
    return Rows(rows.inputs, X.rounded() if rows.has_float32() else X)


@_convert.register(preprocessing.Normalizer)
def _normalizer(step: Any, rows: Rows) -> Rows:
    """It jumps at a row of zeros, of which skl2onnx makes NaN."""
    X = rows.numbers(step)
    if rows.has_float32() and "MinMaxScaler" in foreign_steps([X]):
        raise ValueError(
            "to_onnx cannot convert a Normalizer after a MinMaxScaler of float32 rows: the row of "
            "minima is zero only in float32. Fit and serve float64."
        )
    norms = Tensor(f"Reduce{step.norm.title()}", Tensor("Abs", X), np.array([1], np.int64))
    is_zero = constant(10 * np.finfo(float).eps) > norms
    return Rows(rows.inputs, X / Tensor("Where", is_zero, constant(1), norms))


@_convert.register(preprocessing.Binarizer)
def _binarizer(step: Any, rows: Rows) -> Rows:
    rows.require_exact(step)
    if rows.has_float32() and float(np.float32(step.threshold)) > float(step.threshold):
        raise ValueError(
            f"to_onnx cannot convert a Binarizer at {step.threshold} for float32 rows, in which "
            "that number is above itself. Serve float64, or use a threshold that float32 holds."
        )
    return Rows(rows.inputs, (rows.numbers(step) > step.threshold).cast())


@_convert.register(preprocessing.KBinsDiscretizer)
def _bins(step: Any, rows: Rows) -> Rows:
    rows.require_exact(step)
    X, blocks = rows.numbers(step).cast(step.dtype or float).cast(), []
    for j, edges in enumerate(step.bin_edges_):
        codes = (X.take([j]) >= np.append(-np.inf, edges[1:-1])).cast().sum() - 1
        marks = Tensor("Equal", codes, constant(range(len(edges) - 1)))
        blocks.append(codes if step.encode == "ordinal" else marks.cast())
    return Rows(rows.inputs, side_by_side(blocks))


def _is_nan(X: Tensor) -> Tensor:
    return Tensor("Not", Tensor("Equal", X, X))


def _is_text(values: Any) -> bool:
    return any(isinstance(value, str) for value in values)


def _codes(column: Tensor, words: Any) -> Tensor:
    """The position of each text among the words, or -1."""
    keys = {"keys_strings": list(map(str, words)), "values_int64s": list(range(len(words)))}
    return Tensor("LabelEncoder", column, domain="ai.onnx.ml", default_int64=-1, **keys)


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
    if not is_missing(gap):
        rows.require_exact(step)
    filled, gaps = [], []
    for j, fill in enumerate(fills):
        rows.expect(j, is_missing(gap), is_text=isinstance(fill, str))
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
    return Rows(rows.inputs, X)


@_convert.register(preprocessing.OneHotEncoder)
def _one_hot(step: Any, rows: Rows) -> Rows:
    if any(own is not None for own in getattr(step, "infrequent_categories_", [])):
        raise ValueError("to_onnx cannot convert a OneHotEncoder with infrequent categories.")
    rows.require_exact(step)
    blocks = []
    for j, categories in enumerate(step.categories_):
        rows.expect(j, any(map(is_missing, categories)), _is_text(categories), is_category=True)
        name = getattr(step, "feature_names_in_", range(j + 1))[j]
        marks = _matches(rows, j, categories, name).cast()
        if step.handle_unknown == "error":  # an index out of range is how a graph raises
            marks *= Tensor("Gather", np.ones(1), (-marks.sum() + 1).cast(np.int64))
        dropped = None if step.drop_idx_ is None else step.drop_idx_[j]
        blocks.append(marks.take([k for k in range(len(categories)) if k != dropped]))
    _suggest_values(rows, list(map(_with_strangers, step.categories_)))
    return Rows(rows.inputs, side_by_side(blocks))


def _table_encoder(step: Any, rows: Rows, model: TableModel) -> Rows:
    used = [j for j, own in enumerate(model.columns) if own.width]
    rows = rows.take(used, step.columns_)
    if any(own.categories is not None for own in model.columns):
        rows.require_exact(step)
    blocks, values = [], []
    for place, own in enumerate(model.columns[j] for j in used):
        name, has_gaps, column = own.name, own.had_gaps, rows.column(place)
        if own.categories is None:
            rows.expect(place, has_gaps)
            scaled = (column.cast() - own.mean) / own.scale
            blocks.append(Tensor("Where", _is_nan(scaled), constant(0), scaled))
            values.append([*(own.mean + own.scale * np.linspace(-2, 2, 7)), np.nan])
        else:
            rows.expect(place, has_gaps, _is_text(own.categories), is_category=True)
            blocks += [_matches(rows, place, own.kept, name).cast()] if len(own.kept) else []
            values.append(_with_strangers(own.categories))
        is_text = rows.dtype(place).kind == "O"
        if has_gaps and is_text and (clashes := set(_GAP_WORDS).intersection(values[-1])):
            raise ValueError(
                f"Column {name!r} has missing values and the category {min(clashes)!r}, which "
                "ONNX cannot tell apart. Rename the category, and refit."
            )
        markers = []
        if own.marks_missing:
            is_gap = _codes(column, _GAP_WORDS).cast() >= 0 if is_text else _is_nan(column.cast())
            markers.append(is_gap.cast())
        blocks += [_pool(rows, place, own, markers), *markers] if own.has_pool else markers
    _suggest_values(rows, values)
    return Rows(rows.inputs, side_by_side(blocks))


def _pool(rows: Rows, j: int, own: Encoding, markers: list[Tensor]) -> Tensor:
    """1 for a value that is neither a frequent category nor marked as missing."""
    assert own.categories is not None
    if len(own.frequent):
        is_frequent = _matches(rows, j, own.frequent, own.name).cast()
    else:
        is_frequent = _matches(rows, j, own.categories[:1], own.name).cast() * 0
    return -side_by_side([is_frequent, *markers]).sum() + 1
