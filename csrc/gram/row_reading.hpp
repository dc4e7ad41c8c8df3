// Reading one of the caller's rows, by the SIMD loops where its storage allows.
#pragma once

#include <bit>

#include "../core/matrix.hpp"
#include "../simd/dispatch.hpp"

namespace pylinclf {

// Calls visit(k) for the stored entries, less any zeros that are quick to pass over.
template <class Entries>
void visit_candidates(const Entries& entries, auto visit) {
  if constexpr (requires { entries.stride; }) {
    if (entries.stride == 1) {
      constexpr Index kWord = 64;
      const auto nonzero_bits = simd::ops().rows.nonzero_bits;
      for (Index first = 0; first < entries.size; first += kWord) {
        uint64_t bits = nonzero_bits(entries.values + first, sizeof(*entries.values),
                                     std::min(kWord, entries.size - first));
        for (; bits; bits &= bits - 1) visit(first + std::countr_zero(bits));
      }
      return;
    }
  }
  for (Index k = 0; k < entries.size; ++k) visit(k);
}

// Calls visit(column, value).
void for_each_nonzero(const Matrix& matrix, Index row, auto visit) {
  with_entries(matrix, row, [&](const auto entries) {
    visit_candidates(entries, [&](Index k) {
      if (const double value = entries.value(k); value != 0) visit(entries.column(k), value);
    });
  });
}

// The row with all its zeros, less `origin` unless that is null.
template <class T>
void load_shifted(const Matrix& matrix, Index row, const double* origin, T* out) {
  if (!matrix.sparse) return simd::tile_ops<T>().load_row(matrix, row, origin, out);
  for (Index col = 0; col < matrix.cols; ++col) out[col] = origin ? 0 - origin[col] : 0;
  for_each_entry(matrix, row,
                 [&](Index col, double value) { out[col] = value - (origin ? origin[col] : 0); });
}

}  // namespace pylinclf
