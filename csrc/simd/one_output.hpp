// X w and X' r for one vector, in float64, on rows that are read where they lie.
//
// Such a product waits for memory, so a converted copy of the rows would cost more than it does.
#pragma once

#include "rows.hpp"

namespace pylinclf::simd {
namespace {

// Which way the centre runs. A line is a row of a row-major X, or a column of a column-major one.
enum class Centre { kNone, kAlongLines, kAcrossLines };

template <class T, Centre kCentre>
struct DenseLines {
  // A vector of line i from entry k on, or its first `lanes`.
  PYLINCLF_INLINE Doubles read(Index i, Index k, auto... lanes) const {
    const Doubles x = load_widened(values + i * stride + k, lanes...);
    if constexpr (kCentre == Centre::kAlongLines) return x - load_widened(centre + k, lanes...);
    if constexpr (kCentre == Centre::kAcrossLines) return x - centre[i];
    return x;
  }

  template <int Lines, int Chains>
  PYLINCLF_INLINE void dot_tile(Index first, const double* vector, double* out) const {
    Doubles sums[Lines][Chains] = {};
    const auto step = [&](int chain, Index k, auto... lanes) __attribute__((always_inline)) {
      const Doubles factors = load_widened(vector + k, lanes...);
      PYLINCLF_UNROLL for (int i = 0; i < Lines; ++i) {
        sums[i][chain] += read(first + i, k, lanes...) * factors;
      }
    };
    Index k = 0;
    for (; k + Chains * kDoubles <= size; k += Chains * kDoubles) {
      PYLINCLF_UNROLL for (int c = 0; c < Chains; ++c) step(c, k + c * kDoubles);
    }
    for (; k + kDoubles <= size; k += kDoubles) step(0, k);
    if (k < size) step(0, k, int(size - k));
    PYLINCLF_UNROLL for (int i = 0; i < Lines; ++i) {
      PYLINCLF_UNROLL for (int c = 1; c < Chains; ++c) sums[i][0] += sums[i][c];
      out[first + i] += sum_lanes(sums[i][0]);
    }
  }

  template <int Lines>
  PYLINCLF_INLINE void sum_tile(Index first, const double* factors, double* __restrict out) const {
    const auto sum_at = [&](Index k, auto... lanes) __attribute__((always_inline)) {
      Doubles sum = load_widened(out + k, lanes...);
      PYLINCLF_UNROLL for (int i = 0; i < Lines; ++i) {
        sum += factors[first + i] * read(first + i, k, lanes...);
      }
      return sum;
    };
    Index k = 0;
    for (; k + kDoubles <= size; k += kDoubles) store(out + k, sum_at(k));
    if (k < size) store_first(out + k, sum_at(k, int(size - k)), size - k);
  }

  // out[i] += line i . vector
  void add_dots(const double* vector, double* out) const {
    if (count == 1) return dot_tile<1, kChains>(0, vector, out);
    Index i = 0;
    for (; i + kChains <= count; i += kChains) dot_tile<kChains, 1>(i, vector, out);
    for (; i < count; ++i) dot_tile<1, 1>(i, vector, out);
  }

  // out += the sum of factors[i] line i
  void add_multiples(const double* factors, double* out) const {
    Index i = 0;
    for (; i + kLinesAtOnce <= count; i += kLinesAtOnce) sum_tile<kLinesAtOnce>(i, factors, out);
    for (; i < count; ++i) sum_tile<1>(i, factors, out);
  }

  const T* values;
  Index stride, count, size;
  const double* centre;
};

template <class T, bool Transposes>
void add_typed_product(const Matrix& X, const double* centre, Index first, Index count,
                       const double* in, double* out) {
  const T* values = static_cast<const T*>(X.values);
  if (X.sparse) {
    const Column* starts = static_cast<const Column*>(X.indptr) + first;
    for (Index i = 0; i < count; ++i) {
      const Row<T> row{values + starts[i], static_cast<const Column*>(X.indices) + starts[i],
                       starts[i + 1] - starts[i]};
      if (!Transposes) out[i] += sparse_dot(row, in);
      if (Transposes && in[i] != 0) add_sparse_tail(row, 0, in[i], out);
    }
    return;
  }
  values += first * X.row_stride;
  const auto by_rows = [&]<Centre kCentre>() {
    const DenseLines<T, kCentre> rows{values, X.row_stride, count, X.cols, centre};
    Transposes ? rows.add_multiples(in, out) : rows.add_dots(in, out);
  };
  const auto by_columns = [&]<Centre kCentre>() {
    const DenseLines<T, kCentre> columns{values, X.col_stride, X.cols, count, centre};
    Transposes ? columns.add_dots(in, out) : columns.add_multiples(in, out);
  };
  if (X.col_stride == 1) {
    centre ? by_rows.template operator()<Centre::kAlongLines>()
           : by_rows.template operator()<Centre::kNone>();
  } else {
    centre ? by_columns.template operator()<Centre::kAcrossLines>()
           : by_columns.template operator()<Centre::kNone>();
  }
}

template <bool Transposes>
void add_product(const Matrix& X, const double* centre, Index first, Index count, const double* in,
                 double* out) {
  const auto add = X.value_bytes == sizeof(float) ? add_typed_product<float, Transposes>
                                                  : add_typed_product<double, Transposes>;
  add(X, centre, first, count, in, out);
}

}  // namespace
}  // namespace pylinclf::simd
