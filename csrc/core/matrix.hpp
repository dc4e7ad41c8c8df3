// Typed access to a Matrix, so that code which walks its entries is written once for every
// dtype and storage.
#pragma once

#include "core/common.hpp"

namespace pylinclf {

// The stored entries of one row, in column order.
template <class T>
struct DenseEntries {
  const T* values;
  Index size, stride;

  Index column(Index k) const { return k; }
  double value(Index k) const { return values[k * stride]; }
};

template <class T, class I>
struct SparseEntries {
  const T* values;
  const I* columns;
  Index size;

  Index column(Index k) const { return columns[k]; }
  double value(Index k) const { return values[k]; }
};

// How many entries are stored ahead of `row`.
inline Index entries_before(const Matrix& matrix, Index row) {
  if (!matrix.sparse) return row * matrix.cols;
  return matrix.wide ? static_cast<const int64_t*>(matrix.indptr)[row]
                     : static_cast<const int32_t*>(matrix.indptr)[row];
}

inline Index entries_in_row(const Matrix& matrix, Index row) {
  return entries_before(matrix, row + 1) - entries_before(matrix, row);
}

inline Index stored_entries(const Matrix& matrix) { return entries_before(matrix, matrix.rows); }

// Calls visit(entries) with the kind of entries that the matrix has.
template <class Visitor>
void with_entries(const Matrix& matrix, Index row, Visitor&& visit) {
  const auto with_values = [&]<class T>(const T* values) {
    if (!matrix.sparse) {
      return visit(
          DenseEntries<T>{values + row * matrix.row_stride, matrix.cols, matrix.col_stride});
    }
    const Index first = entries_before(matrix, row);
    const auto with_columns = [&]<class I>(const I* columns) {
      visit(SparseEntries<T, I>{values + first, columns + first, entries_in_row(matrix, row)});
    };
    matrix.wide ? with_columns(static_cast<const int64_t*>(matrix.indices))
                : with_columns(static_cast<const int32_t*>(matrix.indices));
  };
  matrix.single ? with_values(static_cast<const float*>(matrix.values))
                : with_values(static_cast<const double*>(matrix.values));
}

// Calls visit(column, value) for each stored entry of a row.
template <class Visitor>
void for_each_entry(const Matrix& matrix, Index row, Visitor&& visit) {
  with_entries(matrix, row, [&](const auto entries) {
    for (Index k = 0; k < entries.size; ++k) visit(entries.column(k), entries.value(k));
  });
}

}  // namespace pylinclf
