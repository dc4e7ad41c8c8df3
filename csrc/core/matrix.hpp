// Checked ways to make a Matrix, and typed access to one, so that code which walks its entries is
// written once for every dtype and storage. A Matrix copies nothing: its arrays must outlive it.
#pragma once

#include <algorithm>

#include "common.hpp"

namespace pylinclf {

template <class T>
concept Real = std::is_same_v<T, float> || std::is_same_v<T, double>;

inline void require_column_count(Index cols) {
  require(cols >= 0 && cols <= std::numeric_limits<Column>::max(),
          "a matrix can have at most 2^31 - 1 columns");
}

// Entry (i, j) is values[i * row_stride + j * col_stride].
template <class T>
  requires Real<T> || std::is_same_v<T, uint8_t>
Matrix dense_matrix(const T* values, Index rows, Index cols, Index row_stride, Index col_stride) {
  require_column_count(cols);
  require(rows >= 0, "a matrix cannot have a negative number of rows");
  require(values || rows == 0 || cols == 0, "the matrix's values are a null pointer");
  return {.rows = rows,
          .cols = cols,
          .values = values,
          .value_bytes = sizeof(T),
          .row_stride = row_stride,
          .col_stride = col_stride};
}

// Row-major float64 values.
inline Matrix dense_matrix(Values values, Index cols) {
  require(cols > 0 && std::ssize(values) % cols == 0, "the values do not fill whole rows");
  return dense_matrix(values.data(), std::ssize(values) / cols, cols, cols, 1);
}

// Rejects a malformed CSR structure, given how many values and columns it has. Returns whether each
// row's indices are sorted and distinct.
bool is_canonical(std::span<const int32_t> indices, std::span<const int32_t> indptr, Index values,
                  Index cols);
bool is_canonical(std::span<const int64_t> indices, std::span<const int64_t> indptr, Index values,
                  Index cols);

// Only predict_scores() takes rows whose indices are unsorted or repeated.
enum class IndexOrder { kCanonical, kAny };
void require_csr(std::span<const int32_t> indices, std::span<const int32_t> indptr, Index values,
                 Index cols);
void require_csr(std::span<const int64_t> indices, std::span<const int64_t> indptr, Index values,
                 Index cols);

// Compressed sparse rows, as in SciPy. I is int32_t or int64_t.
template <Real T, class I>
Matrix csr_matrix(std::span<const T> values, std::span<const I> indices, std::span<const I> indptr,
                  Index cols, IndexOrder order = IndexOrder::kCanonical) {
  require_column_count(cols);
  if (order == IndexOrder::kAny) require_csr(indices, indptr, std::ssize(values), cols);
  require(order == IndexOrder::kAny || is_canonical(indices, indptr, std::ssize(values), cols),
          "each row's indices must be sorted and distinct");
  return {.rows = std::ssize(indptr) - 1,
          .cols = cols,
          .values = values.data(),
          .value_bytes = sizeof(T),
          .sparse = true,
          .wide = sizeof(I) == 8,
          .indptr = indptr.data(),
          .indices = indices.data()};
}

// Whether two matrices of one width read the same memory in the same way.
inline bool is_same_view(const Matrix& a, const Matrix& b) {
  return a.values == b.values && a.value_bytes == b.value_bytes && a.rows == b.rows &&
         a.row_stride == b.row_stride && a.col_stride == b.col_stride && a.indices == b.indices &&
         a.indptr == b.indptr;
}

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
  const auto as_dense = [&]<class T>(const T* values) {
    visit(DenseEntries<T>{values + row * matrix.row_stride, matrix.cols, matrix.col_stride});
  };
  if (matrix.value_bytes == 1) return as_dense(static_cast<const uint8_t*>(matrix.values));
  const auto with_values = [&]<class T>(const T* values) {
    if (!matrix.sparse) return as_dense(values);
    const Index first = entries_before(matrix, row);
    const auto with_columns = [&]<class I>(const I* columns) {
      visit(SparseEntries<T, I>{values + first, columns + first, entries_in_row(matrix, row)});
    };
    matrix.wide ? with_columns(static_cast<const int64_t*>(matrix.indices))
                : with_columns(static_cast<const int32_t*>(matrix.indices));
  };
  matrix.value_bytes == 4 ? with_values(static_cast<const float*>(matrix.values))
                          : with_values(static_cast<const double*>(matrix.values));
}

// Calls visit(column, value) for each stored entry of a row.
template <class Visitor>
void for_each_entry(const Matrix& matrix, Index row, Visitor&& visit) {
  with_entries(matrix, row, [&](const auto entries) {
    for (Index k = 0; k < entries.size; ++k) visit(entries.column(k), entries.value(k));
  });
}

// One row with all its zeros, in float64.
inline void load_dense(const Matrix& matrix, Index row, double* out) {
  if (matrix.sparse) std::fill_n(out, matrix.cols, 0);
  for_each_entry(matrix, row, [=](Index col, double value) { out[col] = value; });
}

// Calls visit(u, v) with the values of two rows, for each column that either stores.
template <class Visitor>
void for_each_entry_of_both(const Matrix& left, Index left_row, const Matrix& right,
                            Index right_row, Visitor&& visit) {
  with_entries(left, left_row, [&](const auto x) {
    with_entries(right, right_row, [&](const auto z) {
      for (Index i = 0, j = 0; i < x.size || j < z.size;) {
        const Index x_column = i < x.size ? x.column(i) : right.cols;
        const Index z_column = j < z.size ? z.column(j) : right.cols;
        const double u = x_column <= z_column ? x.value(i++) : 0;
        visit(u, z_column <= x_column ? z.value(j++) : 0);
      }
    });
  });
}

}  // namespace pylinclf
