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
from sklearn.base import TransformerMixin
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import Binarizer, OneHotEncoder, OrdinalEncoder, StandardScaler

from .._runtime.warning import warn
from ..preprocessing import TableEncoder

# Stands for a missing number on its way to the marker. It is exact in float32 and in int64.
_GAP = -(2.0**62)

# A transformer, and the positions of the columns that it reads.
Part = tuple[Any, list[int]]


def encoder_to_sklearn(encoder: TableEncoder) -> ColumnTransformer:
    _require_exportable(encoder)
    is_sparse = encoder.sparse_output_ and not encoder._outputs_frame()
    parts = list(_parts(encoder, is_sparse))
    labels = encoder.columns_ if hasattr(encoder, "feature_names_in_") else None
    whole = ColumnTransformer(
        [
            (f"part{number}", part, [labels[j] for j in columns] if labels else columns)
            for number, (part, columns) in enumerate(parts)
        ],
        sparse_threshold=float(is_sparse),
        verbose_feature_names_out=False,
    )
    # A fit on one made-up row sets scikit-learn's private state. The scales are then replaced.
    whole.fit(_example_row(encoder))
    whole.sparse_output_ = False
    for (_, fitted, _), (_, columns) in zip(whole.transformers_, parts, strict=False):
        if isinstance(fitted, Pipeline) and isinstance(fitted[-1], SimpleImputer):
            scaler = fitted[0]
            scaler.mean_, scaler.scale_ = encoder.mean_[columns], encoder.scale_[columns]
            with np.errstate(over="ignore"):
                scaler.var_ = scaler.scale_**2
        else:  # it can stack only if some part is sparse, as these one-hot ones are
            whole.sparse_output_ = is_sparse
    # Only the whole makes a frame. Its parts would number unnamed columns from 0 again.
    TransformerMixin.set_output(whole, **getattr(encoder, "_sklearn_output_config", {}))
    return whole


def _require_exportable(encoder: TableEncoder) -> None:
    by_position = [f"x{j}" for j in range(encoder.n_features_in_)]
    if not hasattr(encoder, "feature_names_in_") and encoder.columns_ != by_position:
        raise ValueError(
            "scikit-learn finds columns by name only if all the names are text. Set "
            "table.columns = table.columns.astype(str), and refit."
        )
    if encoder._spelled_columns:
        raise ValueError(
            f"The categories of column {encoder._spelled_columns[0]!r} are neither text nor "
            "numbers, so scikit-learn could not match them. Convert the column to text, and refit."
        )
    for j in np.flatnonzero(encoder.marks_missing_):
        own = encoder.categories_[j]
        integers = own.tolist() if own is not None and own.dtype.kind in "iu" else []
        if any(float(value) != value for value in integers):
            raise ValueError(
                f"Column {encoder.columns_[j]!r} has missing values, so scikit-learn would round "
                "its categories to float64. Convert the column to text, and refit."
            )
    has_text = any(own is not None and own.dtype == object for own in encoder.categories_)
    if encoder._spelled_columns is None and has_text:
        warn(
            "This encoder is from an earlier release, which stored any category as text. Pass the "
            "export those that are neither text nor numbers, such as intervals, as text."
        )


def _parts(encoder: TableEncoder, is_sparse: bool) -> Iterator[Part]:
    """Neighbouring columns of one type share a transformer, since each costs time in every call."""
    marker_names = encoder.get_feature_names_out()[np.cumsum(encoder._widths()) - 1]

    def kind(j: int) -> tuple[str, int]:
        categories = encoder.categories_[j]
        markers_before = int(encoder.marks_missing_[:j].sum())
        return "numbers" if categories is None else categories.dtype.kind, markers_before

    for (dtype, _), run in itertools.groupby(np.flatnonzero(encoder._widths()).tolist(), kind):
        columns = list(run)
        if dtype == "numbers":
            yield make_pipeline(StandardScaler(), _filling_in(0.0)), columns
        else:
            yield _one_hot([encoder.categories_[j] for j in columns], is_sparse), columns
        if encoder.marks_missing_[last := columns[-1]]:
            finders = _text_gap_finders(encoder) if dtype == "O" else _number_gap_finders()
            marker = _one_hot([np.array([1.0 if dtype == "O" else _GAP])], is_sparse)
            # The name is given by a method of str, which unpickles anywhere.
            name = marker_names[last].replace("{", "{{").replace("}", "}}")
            marker.set_params(feature_name_combiner=name.format)
            yield make_pipeline(*finders, marker), [last]


def _filling_in(value: float) -> SimpleImputer:
    return SimpleImputer(strategy="constant", fill_value=value, keep_empty_features=True)


def _one_hot(categories: list[Any], is_sparse: bool) -> OneHotEncoder:
    copies = [own.copy() for own in categories]
    return OneHotEncoder(categories=copies, handle_unknown="ignore", sparse_output=is_sparse)


def _number_gap_finders() -> list[Any]:
    """Steps that give _GAP for a missing value. The scaler only turns booleans into numbers."""
    return [StandardScaler(with_mean=False, with_std=False), _filling_in(_GAP)]


def _text_gap_finders(encoder: TableEncoder) -> list[Any]:
    """Steps that give 1 for each spelling of a missing value, and 0 for anything else."""
    # pandas.NA makes the pickle need pandas, so it is left out for users of other tables.
    pandas = nw.dependencies.get_pandas() if encoder._expects_pandas else None
    gaps = np.array([None, *([pandas.NA] if pandas else []), np.nan], dtype=object)
    codes = OrdinalEncoder(
        categories=[gaps],
        handle_unknown="use_encoded_value",
        unknown_value=-1,
        encoded_missing_value=len(gaps) - 1,
    )
    return [codes, Binarizer(threshold=-0.5)]


def _example_row(encoder: TableEncoder) -> Any:
    values = [0.0 if own is None or not len(own) else own.item(0) for own in encoder.categories_]
    if not hasattr(encoder, "feature_names_in_"):
        return np.array([values], dtype=object)
    library = next(filter(importlib.util.find_spec, ("pandas", "polars", "pyarrow")), "pandas")
    columns = {name: [value] for name, value in zip(encoder.columns_, values, strict=True)}
    return nw.from_dict(columns, backend=importlib.import_module(library)).to_native()
