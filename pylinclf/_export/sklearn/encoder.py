"""The table encoder as a ``ColumnTransformer``, with the same features in the same order.

It is built only of transformers that skl2onnx converts, which leaves out ``MissingIndicator``.
"""

import importlib
import importlib.util
import itertools
from collections.abc import Iterator
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from sklearn.pipeline import Pipeline, make_pipeline

from ..._data.points import Array
from ..._model.access import model_of
from ..._model.table import Encoding, TableModel
from .counterpart import stock, with_output_of

# Stands for a missing number on its way to the marker. It is exact in float32 and in int64.
_GAP = -(2.0**62)

# A transformer, and the positions of the columns that it reads.
Part = tuple[Any, list[int]]


def encoder_to_sklearn(encoder: Any) -> Any:
    model, has_names = model_of(encoder), hasattr(encoder, "feature_names_in_")
    _require_exportable(model, has_names)
    parts = list(_parts(model, encoder.get_feature_names_out()))
    whole = stock("compose", "ColumnTransformer")(
        [
            (f"part{number}", part, [model.columns[j].name if has_names else j for j in columns])
            for number, (part, columns) in enumerate(parts)
        ],
        sparse_threshold=float(model.is_sparse),
        verbose_feature_names_out=False,
    )
    # A fit on one made-up row sets scikit-learn's private state. The scales are then replaced.
    whole.fit(_example_row(model, has_names))
    whole.sparse_output_ = False
    for (_, fitted, _), (_, columns) in zip(whole.transformers_, parts, strict=False):
        last = fitted[-1] if hasattr(fitted, "steps") else fitted
        if hasattr(last, "categories"):
            # The fit gave them the type of the made-up row, which would show in their names.
            last.categories_ = [own.copy() for own in last.categories]
            steps = getattr(fitted, "named_steps", {})
            _count_nat_as_missing(steps.get("ordinalencoder"))
            _keep_pandas_gaps_from_pool(steps.get("frequent"), model)
            whole.sparse_output_ = model.is_sparse  # it can stack only if some part is sparse
            continue
        for scaler, (mean, scale) in zip(fitted[:-1], _scalings(model, columns), strict=True):
            scaler.mean_, scaler.scale_ = mean, scale
            with np.errstate(over="ignore"):
                scaler.var_ = scale**2
    return with_output_of(encoder, whole)


def _require_exportable(model: TableModel, has_names: bool) -> None:
    if not has_names and any(own.name != f"x{j}" for j, own in enumerate(model.columns)):
        raise ValueError(
            "scikit-learn finds columns by name only if all the names are text. Set "
            "table.columns = table.columns.astype(str), and refit."
        )
    if model.spelled:
        raise ValueError(
            f"The categories of column {model.spelled[0]!r} are neither text nor "
            "numbers, so scikit-learn could not match them. Convert the column to text, and refit."
        )
    for own in model.columns:
        if own.had_gaps and _float64_would_round(own.categories):
            raise ValueError(
                f"Column {own.name!r} has missing values, so scikit-learn would round "
                "its categories to float64. Convert the column to text, and refit."
            )
    if model.spelled is None and "O" in map(_kind, model.columns):
        raise ValueError(
            "This encoder is from an earlier release, which did not record whether its categories "
            "were truly text, so scikit-learn might not match them. Refit it, or use to_onnx."
        )


def _kind(column: Encoding) -> str:
    return "numbers" if column.categories is None else column.categories.dtype.kind


def _float64_would_round(categories: Array | None) -> bool:
    if categories is None or categories.dtype.kind not in "iu":
        return False
    return any(float(value) != value for value in categories.tolist())


def _scalings(model: TableModel, columns: list[int]) -> list[tuple[Array, Array]]:
    """The mean and scale of each scaler in turn.

    scikit-learn rounds a mean to float32 for float32 columns. Where that would show, a first scaler
    subtracts the rounded mean, which is exact, and a second one the rest.
    """
    mean, scale = np.array(
        [(model.columns[j].mean, model.columns[j].scale) for j in columns]
    ).T.copy()
    largest = np.finfo(np.float32).max
    rounded = np.where(np.abs(mean) < largest, mean, 0).astype(np.float32).astype(float)
    if np.all(np.abs(mean - rounded) <= 1e-6 * scale):
        return [(mean, scale)]
    return [(rounded, np.ones(len(columns))), (mean - rounded, scale)]


def _parts(model: TableModel, names: Array) -> Iterator[Part]:
    """Neighbouring columns of one type share a transformer, since each costs time in every call."""
    widths, kept = [own.width for own in model.columns], [own.kept for own in model.columns]
    ends, is_sparse = np.cumsum(widths), model.is_sparse
    markers_before = np.cumsum([0, *(own.marks_missing or own.has_pool for own in model.columns)])
    runs = itertools.groupby(
        np.flatnonzero(widths).tolist(), lambda j: (_kind(model.columns[j]), markers_before[j])
    )
    for (dtype, _), run in runs:
        columns = list(run)
        if dtype == "numbers":
            scalers = [_step("StandardScaler") for _ in _scalings(model, columns)]
            yield make_pipeline(*scalers, _filling_in(0.0)), columns
        elif used := [j for j in columns if len(kept[j])]:
            one_hot = _one_hot([kept[j] for j in used], is_sparse)
            is_as_given = dtype == "O" or any(_float64_would_round(kept[j]) for j in used)
            yield one_hot if is_as_given else make_pipeline(_to_numbers(), one_hot), used
        own = model.columns[last := columns[-1]]
        if own.has_pool:
            pool = _marker(-1.0, names[ends[last] - 1 - own.marks_missing], is_sparse)
            yield Pipeline([*_frequent_finders(own), ("pool", pool)]), [last]
        if own.marks_missing:
            finders = (
                _text_gap_finders(model) if dtype == "O" else [_to_numbers(), _filling_in(_GAP)]
            )
            marker = _marker(1.0 if dtype == "O" else _GAP, names[ends[last] - 1], is_sparse)
            yield make_pipeline(*finders, marker), [last]


def _step(name: str, **parameters: Any) -> Any:
    return stock("preprocessing", name)(**parameters)


def _filling_in(value: float) -> Any:
    imputer = stock("impute", "SimpleImputer")
    return imputer(strategy="constant", fill_value=value, keep_empty_features=True)


def _one_hot(categories: list[Any], is_sparse: bool) -> Any:
    copies = [own.copy() for own in categories]
    return _step(
        "OneHotEncoder", categories=copies, handle_unknown="ignore", sparse_output=is_sparse
    )


def _marker(value: float, name: str, is_sparse: bool) -> Any:
    # The name is given by a method of str, which unpickles anywhere.
    give_name = name.replace("{", "{{").replace("}", "}}").format
    return _one_hot([np.array([value])], is_sparse).set_params(feature_name_combiner=give_name)


def _frequent_finders(column: Encoding) -> list[tuple[str, Any]]:
    """Steps that give -1 for a value that belongs in the pool."""
    known, is_text = column.frequent, _kind(column) == "O"
    is_as_given = is_text or _float64_would_round(known)
    if is_text:
        known = np.array([*known, *[None] * column.marks_missing, np.nan], dtype=object)
    elif not is_as_given:
        known = np.append(known.astype(float), np.nan)
    codes = _step(
        "OrdinalEncoder",
        categories=[known],
        handle_unknown="use_encoded_value",
        unknown_value=-1,
        encoded_missing_value=len(known) if column.marks_missing else -1,
    )
    return [*[("numbers", _to_numbers())] * (not is_as_given), ("frequent", codes)]


def _to_numbers() -> Any:
    """It reads booleans and digits as numbers, and refuses text that would pass as unseen."""
    return _step("StandardScaler", with_mean=False, with_std=False)


def _text_gap_finders(model: TableModel) -> list[Any]:
    """Steps that give 1 for each spelling of a missing value, and 0 for anything else."""
    # pandas.NA makes the pickle need pandas, so it is left out for users of other tables.
    pandas = nw.dependencies.get_pandas() if model.expects_pandas else None
    gaps = np.array([None, *([pandas.NA] if pandas else []), np.nan], dtype=object)
    codes = _step(
        "OrdinalEncoder",
        categories=[gaps],
        handle_unknown="use_encoded_value",
        unknown_value=-1,
        encoded_missing_value=len(gaps) - 1,
    )
    return [codes, _step("Binarizer", threshold=-0.5)]


def _count_nat_as_missing(codes: Any) -> None:
    """A fit refuses it as a category, since it cannot be sorted."""
    if codes is not None and (pandas := nw.dependencies.get_pandas()):
        (gaps,) = codes.categories_
        if any(gap is pandas.NA for gap in gaps):
            codes.categories_ = [np.array([pandas.NaT, *gaps], dtype=object)]


def _keep_pandas_gaps_from_pool(codes: Any, model: TableModel) -> None:
    """A fit refuses them beside text, with which they cannot be sorted."""
    pandas = nw.dependencies.get_pandas() if model.expects_pandas else None
    if codes is not None and pandas and None in (known := codes.categories_[0].tolist()):
        codes.categories_ = [np.array([*known, pandas.NA, pandas.NaT], dtype=object)]


def _example_row(model: TableModel, has_names: bool) -> Any:
    categories = [own.categories for own in model.columns]
    values = [0.0 if own is None or not len(own) else own.item(0) for own in categories]
    if not has_names:
        return np.array([values], dtype=object)
    library = next(filter(importlib.util.find_spec, ("pandas", "polars", "pyarrow")), "pandas")
    columns = {own.name: [value] for own, value in zip(model.columns, values, strict=True)}
    return nw.from_dict(columns, backend=importlib.import_module(library)).to_native()
