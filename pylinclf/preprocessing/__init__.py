"""Turn a raw table into the numeric matrix that a classifier needs."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import repeat
from numbers import Integral, Real
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from sklearn import get_config
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from .._api.saving import Saved
from .._data.columns import Column, Table
from .._data.variance import is_rounding_noise
from .._estimator.base import FEWER_ROWS
from .._model.table import Encoding, TableModel
from .._runtime.memory import refuse_after_failure, require_memory
from .._runtime.warning import warn

__all__ = ["make_table_encoder"]

# A constant column is only centred, unless its rounding noise would then exceed this.
_LARGEST_ENCODED_NOISE = 1e-4
# A batch of this many values is refused if nearly all are new, and new ones were rare in fit.
_LARGE_BATCH, _NEARLY_ALL, _RARE = 30, 0.8, 0.2

_Drop = Literal["first", "if_binary"] | Sequence[Any] | None


def make_table_encoder(
    *,
    drop: _Drop = None,
    min_frequency: float | None = None,
    sparse_output: bool | Literal["auto"] = "auto",
) -> "TableEncoder":
    """Make a scikit-learn transformer for a pandas or polars table.

    Numbers are scaled to mean 0 and variance 1, and a missing one becomes 0. Text, booleans and
    categoricals get a 0/1 feature per value seen in ``fit``, and any other value sets none of them.
    A column with missing values in ``fit`` also gets a 0/1 feature that marks them. Anything else,
    such as a date or a list, is an error that names the column.

    Parameters
    ----------
    drop : {"first", "if_binary"}, list or None, default=None
        Which category of each column gets no feature, and so is the reference for the others: the
        first in sorted order, or that only in columns of two. A list has an entry for each column
        of the table, which is a category or None. Rare categories are passed over.
    min_frequency : int, float or None, default=None
        A count, or a share of the rows. A column's categories that are rarer than this share one
        feature, ``<name>_infrequent_sklearn``, as in ``OneHotEncoder``. If a column has that
        feature, unseen categories set it too, and so do missing values unless they were frequent.
    sparse_output : bool or "auto", default="auto"
        Whether ``transform`` returns a CSR array. "auto" does if that is smaller for the training
        table. A frame requested by ``set_output`` is always dense.

    Returns
    -------
    transformer
        Unfitted. Its ``transform`` finds columns by name, and ignores those not seen in ``fit``.
        It refuses a large batch in which nearly all of a column's categories are unexpectedly new.

    Examples
    --------
    >>> import pandas as pd
    >>> from pylinclf.preprocessing import make_table_encoder
    >>> table = pd.DataFrame({"age": [20, 40, None], "job": ["cook", "pilot", "cook"]})
    >>> make_table_encoder().fit(table).get_feature_names_out().tolist()
    ['age', 'age_missing', 'job_cook', 'job_pilot']
    """
    return TableEncoder(drop=drop, min_frequency=min_frequency, sparse_output=sparse_output)


# Saved models name this class by its path and hold its attributes, so both must stay as they are.
# That is also why it keeps arrays and no scikit-learn encoders, whose pickles last one release.
class TableEncoder(Saved, TransformerMixin, BaseEstimator):
    """The transformer that `make_table_encoder` returns, and describes.

    Attributes
    ----------
    columns_ : list of str
        The input columns. Those with no name, or a number for one, are "x0", "x1" and so on.
    categories_ : list of ndarray or None
        Each column's sorted categories: None for numbers, and empty if it had no values.
    infrequent_categories_ : list of ndarray or None
        Each column's rare categories, or None if it has no pool. It is empty if only missing values
        were rare.
    drop_idx_ : ndarray of shape (n_features_in_,) or None
        The position in ``categories_`` of each column's dropped category, or None if it has none.
        It is None itself if ``drop`` is.
    mean_, scale_ : ndarray of shape (n_features_in_,)
        What is subtracted from each numeric column, and what it is then divided by.
    marks_missing_ : ndarray of shape (n_features_in_,)
        Whether each column has a feature for missing values.
    sparse_output_ : bool
        Whether the output is sparse.
    n_features_in_ : int
        The number of input columns.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if those are all strings.
    """

    # What an export must know of the training table. The first stored format has neither.
    _expects_pandas = True
    _spelled_columns: tuple[str, ...] | None = None
    # For encoders that were stored before there were pools.
    min_frequency: float | None = None
    _rare: Sequence[NDArray[np.bool_] | None] = ()

    def __init__(
        self,
        *,
        drop: _Drop = None,
        min_frequency: float | None = None,
        sparse_output: bool | Literal["auto"] = "auto",
    ) -> None:
        self.drop = drop
        self.min_frequency = min_frequency
        self.sparse_output = sparse_output

    def fit(self, X: Any, y: object = None) -> Self:
        """Learn each column's scale or categories, and return the encoder.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_columns)
            The table, of numbers, text, booleans and categoricals. Values may be missing.
        y : object, default=None
            Not used. A pipeline passes it to every step.
        """
        if self.sparse_output not in (True, False, "auto"):
            raise ValueError(
                f"sparse_output must be True, False or 'auto', not {self.sparse_output!r}."
            )
        table = Table(X)
        columns = [table.column(position) for position in range(len(table.names))]
        least = _least_count(self.min_frequency, table.n_rows)
        _report_empty(columns)
        moments = [_mean_and_scale(column) for column in columns]
        categories, novelties, rare = zip(*(_tally(each, least) for each in columns), strict=True)
        dropped = _dropped(self.drop, columns, categories, rare)
        marks_missing = [
            0 < len(column.values) < table.n_rows and (own is None or not own[-1])
            for column, own in zip(columns, rare, strict=True)
        ]

        self.columns_ = table.names
        self.categories_, self.drop_idx_ = list(categories), dropped
        self._novelties, self._rare = np.array(novelties), list(rare)
        self.mean_ = np.array([mean for mean, _ in moments])
        self.scale_ = np.array([scale for _, scale in moments])
        self.marks_missing_ = np.array(marks_missing)
        is_smaller = _is_smaller_sparse(_widths(self._encodings()))
        self.sparse_output_ = bool(
            is_smaller if self.sparse_output == "auto" else self.sparse_output
        )
        self.n_features_in_ = len(columns)
        self._expects_pandas = table.may_hold_pandas_na()
        self._spelled_columns = tuple(column.name for column in columns if column.is_spelled)
        if table.has_text_headers:
            self.feature_names_in_ = np.array(table.names, dtype=object)
        else:
            self.__dict__.pop("feature_names_in_", None)
        return self

    def transform(self, X: Any) -> Any:
        """Encode a table as float64, with a column for each output feature.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_columns)
            A table with the columns seen in ``fit``: by name in a frame, and by position in an
            array.
        """
        check_is_fitted(self)
        table, model = Table(X), self._model()
        widths, is_dense = _widths(model.columns), not model.is_sparse
        job = f"Encoding {table.n_rows:,} rows as {widths.sum():,} features"
        advice = FEWER_ROWS
        if is_dense and _is_smaller_sparse(widths):
            advice = "Use sparse_output=True without set_output, or drop columns of identifiers."
        require_memory(
            table.n_rows * (12 * len(widths) + 8 * int(widths.sum()) * is_dense), job, advice
        )
        try:
            matrix = self._sparse_features(table, model.columns, widths)
            return matrix.toarray() if is_dense else matrix
        except MemoryError as error:
            refuse_after_failure(error, job, advice)

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> NDArray[np.object_]:
        """Name the output features: ``age``, ``age_missing``, ``job_cook``.

        Parameters
        ----------
        input_features : array-like of str or None, default=None
            Names for the input columns, for an encoder that was fitted without them.
        """
        check_is_fitted(self)
        columns = self.columns_ if input_features is None else np.asarray(input_features).tolist()
        is_renamed = hasattr(self, "feature_names_in_") and columns != self.columns_
        if is_renamed or len(columns) != self.n_features_in_:
            raise ValueError(f"input_features does not match the fitted columns {self.columns_}.")
        names = []
        for name, own in zip(columns, self._encodings(), strict=True):
            names += [str(name)] if own.categories is None else [f"{name}_{c}" for c in own.kept]
            names += [f"{name}_infrequent_sklearn"] if own.has_pool else []
            names += [f"{name}_missing"] if own.marks_missing else []
        return np.array(_made_unique(names), dtype=object)

    @property
    def infrequent_categories_(self) -> list[NDArray[Any] | None]:
        return [
            None if own.categories is None or own.rare is None else own.categories[own.rare[:-1]]
            for own in self._encodings()
        ]

    def __sklearn_is_fitted__(self) -> bool:
        return "columns_" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.categorical = tags.input_tags.string = True
        return tags

    def _upgrade(self, version: int) -> None:
        super()._upgrade(version)
        if version < 3:
            self.drop = None
            if self.__sklearn_is_fitted__():
                self.drop_idx_, self._novelties = None, np.ones(self.n_features_in_)

    def _sparse_features(
        self, table: Table, encodings: list[Encoding], widths: NDArray[np.intp]
    ) -> Any:
        positions, starts = table.locate(self.columns_), np.cumsum(widths) - widths
        # A column sets at most one feature per row, so these two arrays are a CSR matrix already.
        shape = (table.n_rows, len(widths))
        index_type = np.int32 if max(shape[0] * shape[1], widths.sum()) < 2**31 else np.int64
        values, features = np.zeros(shape), np.zeros(shape, dtype=index_type)
        for j in np.flatnonzero(widths).tolist():
            column = replace(table.column(positions[j]), name=self.columns_[j])
            if len(column.values):
                offsets, values[column.present, j] = _encode(
                    column, encodings[j], self._novelties[j]
                )
                features[column.present, j] = starts[j] + offsets
            if self.marks_missing_[j] or encodings[j].has_pool:  # whichever is last takes them
                values[~column.present, j] = 1.0
                features[~column.present, j] = starts[j] + widths[j] - 1

        row_starts = np.arange(0, values.size + 1, len(widths), dtype=index_type)
        matrix = sparse.csr_array(
            (values.ravel(), features.ravel(), row_starts), shape=(table.n_rows, widths.sum())
        )
        matrix.eliminate_zeros()
        return matrix

    def _encodings(self) -> list[Encoding]:
        dropped = repeat(None) if self.drop_idx_ is None else self.drop_idx_
        numbers = self.mean_.tolist(), self.scale_.tolist(), self.marks_missing_.tolist()
        rare = self._rare or repeat(None)
        return list(map(Encoding, self.columns_, self.categories_, dropped, *numbers, rare))

    def _model(self) -> TableModel:
        own_setting = getattr(self, "_sklearn_output_config", {})
        output = own_setting.get("transform", get_config()["transform_output"])
        is_sparse = self.sparse_output_ and output == "default"
        return TableModel(self._encodings(), is_sparse, self._expects_pandas, self._spelled_columns)


def _encode(column: Column, encoding: Encoding, novelty: float) -> tuple[Any, NDArray[Any]]:
    """Give, for each value, which of its column's features it sets, and to what."""
    categories = encoding.categories
    if categories is None:
        return 0, (column.numbers() - encoding.mean) / encoding.scale
    # 1 and "1" never match, so every value would silently count as unseen.
    if column.is_text != (categories.dtype == object):
        raise ValueError(
            f"Column {column.name!r} had categories such as {categories.item(0)!r} in fit, "
            f"but now holds another type, such as {column.values.item(0)!r}."
        )
    code_of = {category: code for code, category in enumerate(categories.tolist())}
    codes = np.fromiter(map(code_of.get, column.values.tolist(), repeat(-1)), dtype=np.intp)
    is_seen = codes >= 0
    unseen = column.values[~is_seen]
    is_all_new = len(codes) >= _LARGE_BATCH and len(unseen) >= _NEARLY_ALL * len(codes)
    if is_all_new and novelty < _RARE:
        raise ValueError(
            f"Column {column.name!r} had categories such as {categories[:3].tolist()} in fit, "
            f"but {len(unseen):,} of its {len(codes):,} values are now others, such as "
            f"{unseen.item(0)!r}. Spell them as in fit. If they are truly new, mark them as "
            "missing, or fit without the column."
        )
    if encoding.rare is not None:
        # For each category, and last for the code -1, its feature or else -1.
        is_kept = np.append(encoding.is_kept, False)
        features = np.where(is_kept, np.cumsum(is_kept) - 1, -1)
        if encoding.has_pool:
            features[np.append(encoding.rare[:-1], True)] = np.count_nonzero(is_kept)
        return features.clip(min=0)[codes], (features >= 0)[codes]
    if (dropped := encoding.dropped) is None:
        return codes.clip(min=0), is_seen
    if len(unseen):
        warn(
            f"Column {column.name!r} has categories that were not seen in fit. They set no "
            f"feature, and so count as the dropped one, {categories.item(dropped)!r}."
        )
    return (codes - (codes >= dropped)).clip(min=0), is_seen & (codes != dropped)


def _widths(encodings: list[Encoding]) -> NDArray[np.intp]:
    return np.array([encoding.width for encoding in encodings])


def _is_smaller_sparse(widths: NDArray[np.intp]) -> bool:
    # Bytes per row: CSR stores a value and an index per column in use, and one row pointer.
    return bool(12 * np.count_nonzero(widths) + 4 < 8 * widths.sum())


def _report_empty(columns: list[Column]) -> None:
    empty = [column.name for column in columns if len(column.values) == 0]
    if len(empty) == len(columns):
        raise ValueError(f"Every value is missing, in all of the columns {empty}.")
    if empty:
        warn(f"Columns {empty} hold only missing values, and are left out.")


def _least_count(min_frequency: Any, rows: int) -> float:
    if min_frequency is None:
        return 0
    if isinstance(min_frequency, Integral) and min_frequency is not True and int(min_frequency) > 0:
        return int(min_frequency)
    if isinstance(min_frequency, Real) and 0 < float(min_frequency) < 1:
        return rows * float(min_frequency)
    raise ValueError(
        "min_frequency must be an integer of at least 1, a share between 0 and 1, or None, not "
        f"{min_frequency!r}."
    )


def _tally(column: Column, least: float) -> tuple[NDArray[Any] | None, float, NDArray[Any] | None]:
    """The categories, their novelty, and ``Encoding.rare``.

    Novelty is the chance that one more value is a new category, by Good and Turing's rule.
    """
    if len(column.values) and not column.is_categorical:
        return None, 1.0, None
    counts = Counter(column.values.tolist())
    novelty = (list(counts.values()).count(1) + 1) / (len(column.values) + 1)
    categories, gaps = sorted(counts), len(column.present) - len(column.values)
    rare = np.array([*(counts[each] < least for each in categories), 0 < gaps < least])
    has_pool = bool(categories) and rare.any()
    return np.array(categories, dtype=column.values.dtype), novelty, rare if has_pool else None


def _dropped(
    drop: Any, columns: list[Column], categories: Sequence[Any], rare: Sequence[Any]
) -> NDArray[Any] | None:
    if drop is None:
        return None
    is_rule = isinstance(drop, str) and drop in ("first", "if_binary")
    if not is_rule and np.array(drop, dtype=object).shape != (len(columns),):
        raise ValueError(
            "drop must be 'first', 'if_binary', None, or a list with a category or None for each "
            f"of the {len(columns)} columns, not {drop!r}."
        )
    codes = np.full(len(columns), None)
    for j, (column, entry) in enumerate(
        zip(columns, repeat(None) if is_rule else drop, strict=False)
    ):
        own = [] if categories[j] is None else categories[j].tolist()
        is_rare = np.zeros(len(own) + 1, bool) if rare[j] is None else rare[j]
        if is_rule:
            # As in OneHotEncoder, "missing" and the pool are each one of a binary column's values.
            occurs = np.append(np.ones(len(own), bool), not column.present.all())
            is_binary = np.count_nonzero(occurs & ~is_rare) + is_rare.any() == 2
            if own and (drop == "first" or is_binary):
                codes[j] = int(is_rare[:-1].argmin())
        elif entry is not None:
            category = str(entry) if column.is_spelled else entry
            if category not in own:
                raise ValueError(f"Column {column.name!r} has no category {entry!r} to drop.")
            codes[j] = own.index(category)
            if is_rare[codes[j]]:
                raise ValueError(
                    f"Column {column.name!r} cannot drop {entry!r}, which is rarer than "
                    "min_frequency. Name a frequent category."
                )
    return codes


def _mean_and_scale(column: Column) -> tuple[float, float]:
    if column.is_categorical or len(column.values) == 0:
        return 0.0, 1.0
    numbers = column.numbers()
    # In units near the largest value, squares neither overflow nor vanish. A power of two, and
    # offsets from one of the values, keep the last digits of a small spread around a large mean.
    largest = np.abs(numbers).max() or 1.0
    unit = np.ldexp(0.5, np.frexp(largest)[1])
    first = numbers[0] / unit
    offsets = numbers / unit - first
    mean, spread = float((first + offsets.mean()) * unit), float(offsets.std() * unit)
    if is_rounding_noise(spread / largest, column.values):
        return mean, max(1.0, spread / _LARGEST_ENCODED_NOISE)
    return mean, spread


def _made_unique(names: list[str]) -> list[str]:
    """Add underscores where names collide, as a category "missing" does with the marker."""
    unique: dict[str, None] = {}
    for name in names:
        while name in unique:
            name += "_"
        unique[name] = None
    return list(unique)
