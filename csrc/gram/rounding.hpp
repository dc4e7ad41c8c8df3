// How far a kernel value that is computed in float32 can be from the exact one.
//
// Each row i gets two numbers, a size s_i and a rounding r_i, such that for every pair of rows
//
//   |K_ij| <= s_i s_j   and   |computed K_ij - K_ij| <= s_i s_j (exp(r_i + r_j) - 1).
//
// The bound splits into a factor for each row, so its sum over any set of columns takes two
// totals and no kernel value. The functions here carry it through the operations that the nodes
// of an expression perform. They assume only that one float32 operation has a relative error of
// at most u = 2^-24, or an absolute one of at most 2^-126 if it underflows. Since
// (1 + u)^k <= exp(k u), k roundings in a row add k u to r_i + r_j, or half of that to each.
#pragma once

#include <algorithm>
#include <cmath>
#include <optional>

#include "../core/common.hpp"

namespace pylinclf {

inline constexpr double kSingleRounding = 0x1p-24;  // u
inline constexpr double kDoubleRounding = 0x1p-53;

struct RoundingBound {
  // At least exp(rounding) - 1.
  double excess() const { return rounding <= 1 ? rounding + rounding * rounding : kInfinity; }

  double size;
  double rounding;
};

// For a value that float32 cannot be trusted with. Every operation below passes it on.
inline constexpr RoundingBound kNoBound{1, kInfinity};

// The bound after `count` more roundings.
//
// A larger size is valid too. From 2^-50 on, u s_i s_j exceeds the error of an underflow, which
// then counts as one more rounding. Up to 2^50, nothing can overflow.
inline RoundingBound rounded(RoundingBound bound, double count = 1) {
  if (!(bound.size <= 0x1p50)) return kNoBound;
  return {std::max(bound.size, 0x1p-50), bound.rounding + count * kSingleRounding / 2};
}

// A number, once it is converted to float32.
inline RoundingBound bound_of_constant(double value) {
  return rounded({std::sqrt(std::abs(value)), 0});
}

// With S = s_i s_j and R = r_i + r_j, the error of a product is at most
// S_a exp(R_a) S_b exp(R_b) - S_a S_b.
inline RoundingBound bound_of_product(RoundingBound a, RoundingBound b) {
  return rounded({a.size * b.size, a.rounding + b.rounding});
}

// The error of a sum is at most (S_a + S_b) (exp(max R) - 1), and by Cauchy-Schwarz
// S_a + S_b <= hypot(a_i, b_i) hypot(a_j, b_j).
inline RoundingBound bound_of_sum(RoundingBound a, RoundingBound b) {
  return rounded({std::sqrt(a.size * a.size + b.size * b.size), std::max(a.rounding, b.rounding)});
}

// (scale v + offset) ^ degree, step by step as simd::power() computes it.
inline RoundingBound bound_of_power(RoundingBound v, double scale, double offset, int degree) {
  RoundingBound base =
      bound_of_sum(bound_of_product(v, bound_of_constant(scale)), bound_of_constant(offset));
  RoundingBound result = degree & 1 ? base : RoundingBound{1, 0};
  while (degree >>= 1) {
    base = bound_of_product(base, base);
    if (degree & 1) result = bound_of_product(result, base);
  }
  return result;
}

// A row as the tile loops see it under one Comparison. An overlap s(x, z) is a sum of terms whose
// magnitudes add up to at most sqrt(s(x, x) s(z, z)), by Cauchy-Schwarz.
struct RowSummary {
  double norm;               // at least the exact s(x, x)
  double norm_roundings;     // that a term of the computed s(x, x) goes through
  double overlap_roundings;  // the same for s(x, z), whatever z is
  // On a grid, the above are about the row's grid point, and the row is at most this far from it.
  std::optional<double> miss;
};

// The relative error of `count` roundings in a row.
inline double relative_error(double count) { return std::expm1(count * kSingleRounding); }

// A pair has no more roundings than either of its rows, and so no more than their mean. Misses
// m change a dot product by at most m_i s_j + m_j s_i, if each size includes its own.
inline RoundingBound bound_of_overlap(RowSummary row) {
  const double miss = row.miss.value_or(0), size = std::sqrt(row.norm) + miss;
  return rounded({size, miss > 0 ? miss / size : 0}, row.overlap_roundings);
}

// exp(-gamma d), for the distance d = s(x, x) + s(z, z) - 2 s(x, z). Its size is 1.
//
// The error in d is not relative to d but to N = s(x, x) + s(z, z), which is why rows far from
// the centre are the inexact ones. In roundings of N, it is at most: those of the norms; those of
// the overlap, since 2 sqrt(s(x, x) s(z, z)) <= N; and one for adding the norms. The subtraction,
// the conversion of gamma and the product with it each round a number of up to 2 N, which makes
// six more. An error e in d multiplies the value by exp(gamma e).
//
// On a grid, d has only relative errors, and each changes exp(-gamma d) by under half as much. A
// miss changes sqrt(d) by at most its length, and the slope in that is under sqrt(gamma).
inline RoundingBound bound_of_decay(RowSummary row, double gamma) {
  // The polynomial in simd::exp2_of_negative() is within u / 4 of 2^t, Horner's rule adds under
  // 2 u, and the final sum and an underflow one each.
  constexpr double kExpRoundings = 5;
  if (!(row.norm <= 0x1p100 && gamma >= 0 && gamma <= 0x1p100)) return kNoBound;
  if (row.miss)
    return rounded({1, std::sqrt(gamma) * *row.miss}, kExpRoundings + row.overlap_roundings);
  const double roundings = row.norm_roundings + row.overlap_roundings + 7;
  return rounded({1, gamma * row.norm * relative_error(roundings)}, kExpRoundings);
}

// s / (n_i + n_j - s), for an overlap s with norms n, and 1 for two empty rows. Its size is 1.
//
// With N = n_i + n_j, |s| <= N / 2. So an error e in s changes the value by at most about 4 e / N.
// If each squared size is about its norm, then s_i s_j is at most about N / 2 too.
inline RoundingBound bound_of_ratio(RoundingBound overlap, double norm) {
  constexpr double kOwnRoundings = 8;     // four through N, and the subtraction and the division
  if (norm == 0) return rounded({1, 0});  // its overlaps are exactly zero
  if (!(overlap.size * overlap.size <= 1.05 * norm)) return kNoBound;
  return rounded({1, 2.5 * overlap.rounding}, kOwnRoundings);
}

}  // namespace pylinclf
