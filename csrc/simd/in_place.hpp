// The norms of points that are not packed into panels, and their overlaps with one row. As in
// overlaps.hpp, terms are added in order, and zeros change nothing. So a row gets the same kernel
// values alone as among many, however the points are stored.
#pragma once

#include "overlaps.hpp"

namespace pylinclf::simd {
namespace {

// Two neighbouring features of every second point, from `cols` on, side by side.
template <int Points>
PYLINCLF_INLINE auto load_pairs(const double* const* cols, Index k) {
  if constexpr (Points == 1) {
    using Pair = VectorOf<double, 16>;
    return Pair::Type(*reinterpret_cast<const Pair::Unaligned*>(cols[0] + k));
  } else {
    const auto a = load_pairs<Points / 2>(cols, k), b = load_pairs<Points / 2>(cols + Points, k);
    if constexpr (Points == 2) return __builtin_shufflevector(a, b, 0, 1, 2, 3);
    if constexpr (Points == 4) return __builtin_shufflevector(a, b, 0, 1, 2, 3, 4, 5, 6, 7);
  }
}

// Alternates the even lanes of a and b, or the odd ones.
template <int Odd, class V>
PYLINCLF_INLINE V alternate(V a, V b) {
  constexpr int n = sizeof(a) / sizeof(a[0]);
#define PAIR(i) Odd + (i), n + Odd + (i)
  if constexpr (n == 2) return __builtin_shufflevector(a, b, PAIR(0));
  if constexpr (n == 4) return __builtin_shufflevector(a, b, PAIR(0), PAIR(2));
  if constexpr (n == 8) return __builtin_shufflevector(a, b, PAIR(0), PAIR(2), PAIR(4), PAIR(6));
#undef PAIR
}

// The points are transposed in registers, so that each lane sums one point's terms in order.
template <class Term, bool kHasRow>
void sum_dense_in_place(const double* x, const Row<double>* cols, Index count, double* overlaps,
                        double* norms) {
  constexpr int n = kLanes<double>, kPoints = 8, kVectors = kPoints / n;
  const Index depth = cols[0].size;
  for (Index first = 0; first < count; first += kPoints) {
    const double* col[kPoints];
    PYLINCLF_UNROLL for (int j = 0; j < kPoints; ++j) col[j] =
        cols[min(first + j, count - 1)].values;
    // The next points usually follow these in memory, and are too short for the hardware to
    // predict.
    const double* const upcoming = col[kPoints - 1] + depth;
    Vec<double> with_row[kVectors] = {}, with_self[kVectors] = {};
    const auto add = [&](int v, Index k, Vec<double> feature) __attribute__((always_inline)) {
      if constexpr (kHasRow) with_row[v] += Term::template of<double>(splat(x[k]), feature);
      with_self[v] += Term::template of<double>(feature, feature);
    };
    Index k = 0;
    for (; k + 2 <= depth; k += 2) {
      __builtin_prefetch(upcoming + kPoints * k);
      __builtin_prefetch(upcoming + kPoints * (k + 1));
      PYLINCLF_UNROLL for (int v = 0; v < kVectors; ++v) {
        const Vec<double> a = load_pairs<n / 2>(col + v * n, k),
                          b = load_pairs<n / 2>(col + v * n + 1, k);
        add(v, k, alternate<0>(a, b));
        add(v, k + 1, alternate<1>(a, b));
      }
    }
    PYLINCLF_UNROLL for (int v = 0; v < kVectors; ++v) {
      if (k < depth) {
        Vec<double> last{};
        PYLINCLF_UNROLL for (int j = 0; j < n; ++j) last[j] = col[v * n + j][k];
        add(v, k, last);
      }
      if (first + v * n >= count) break;
      if constexpr (kHasRow) store(overlaps + first + v * n, with_row[v]);
      store(norms + first + v * n, with_self[v]);
    }
  }
}

template <class Term, bool kHasRow>
void sum_in_place(const double* x, const Row<double>* cols, Index count, double* overlaps,
                  double* norms) {
  if (!cols[0].columns) return sum_dense_in_place<Term, kHasRow>(x, cols, count, overlaps, norms);
  for (Index j = 0; j < count; ++j) {
    const Row<double> col = cols[j];
    // A scalar sum would be vectorised along k, which splits its fused multiply-adds.
    using Pair = VectorOf<double, 16>::Type;
    Pair sums{kHasRow ? overlaps[j] : 0, norms[j]};
    for (Index k = 0; k < col.size; ++k) {
      const double value = col.values[k];
      sums += Term::template of<double>(Pair{kHasRow ? x[col.columns[k]] : 0, value},
                                        Pair{value, value});
    }
    if constexpr (kHasRow) overlaps[j] = sums[0];
    norms[j] = sums[1];
  }
}

void add_in_place(Overlap overlap, const double* x, const Row<double>* cols, Index count,
                  double* overlaps, double* norms) {
  with_term(overlap, [&]<class Term>(Term) {
    (overlaps ? sum_in_place<Term, true> : sum_in_place<Term, false>)(x, cols, count, overlaps,
                                                                      norms);
  });
}

}  // namespace
}  // namespace pylinclf::simd
