// Small helpers for everything above the SIMD layer.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <span>
#include <stdexcept>
#include <vector>

#include "types.hpp"

namespace pylinclf {

using Indices = std::span<const Index>;
using Values = std::span<const double>;
using Vector = std::vector<double>;

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();
inline constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();
inline constexpr double kEpsilon = std::numeric_limits<double>::epsilon();
inline constexpr Index kMegabyte = Index{1} << 20;
inline constexpr Index kCacheLine = 64;
template <class T>
inline constexpr Index kLineValues = kCacheLine / sizeof(T);
inline constexpr Index kNone = -1;  // in place of an index

// A relative difference under this may be rounding alone.
inline constexpr double kFewRoundings = 8 * kEpsilon;
// The most steps of a search along one variable. Bisection exhausts a double in fewer.
inline constexpr int kMostScalarSteps = 60;
// Enough rows for a statistic that need only be right within a small factor.
inline constexpr Index kSampleRows = 128;
// Limits on working memory: for sums in progress, and for copies that only save time.
inline constexpr Index kPartialSumBytes = 16 * kMegabyte, kSpareCopyBytes = 64 * kMegabyte;

constexpr Index ceil_div(Index count, Index size) { return (count + size - 1) / size; }
constexpr Index round_up(Index count, Index size) { return ceil_div(count, size) * size; }

// Throws std::invalid_argument, which Python sees as a ValueError.
inline void require(bool condition, const char* message) {
  if (!condition) throw std::invalid_argument(message);
}

// Each argument is valid, but together they are too large or too small for float64.
struct MagnitudeError : std::invalid_argument {
  using std::invalid_argument::invalid_argument;
};

inline void require_in_range(bool condition, const char* message) {
  if (!condition) throw MagnitudeError(message);
}

inline std::vector<Index> index_range(Index begin, Index end) {
  std::vector<Index> indices(end - begin);
  std::iota(indices.begin(), indices.end(), begin);
  return indices;
}

// At most `count` indices, spread evenly over [0, total).
inline std::vector<Index> spread_indices(Index total, Index count) {
  std::vector<Index> indices(count < total ? count : total);
  for (Index i = 0; i < std::ssize(indices); ++i) indices[i] = i * total / std::ssize(indices);
  return indices;
}

// Up to `size` items, starting at `begin`.
template <class T>
std::span<T> slice(std::span<T> items, Index begin, Index size) {
  const Index left = std::ssize(items) - begin;
  return items.subspan(begin, size < left ? size : left);
}

// The sum of the magnitudes.
inline double total_size(Values values) {
  double sum = 0;
  for (const double value : values) sum += value < 0 ? -value : value;
  return sum;
}

// The upper one, if there are two.
inline double median(Vector values) {
  const auto middle = values.begin() + values.size() / 2;
  std::ranges::nth_element(values, middle);
  return *middle;
}

template <class Items>
auto gather(const Items& items, Indices indices) {
  std::vector<typename Items::value_type> picked(indices.size());
  for (Index i = 0; i < std::ssize(indices); ++i) picked[i] = items[indices[i]];
  return picked;
}

// The same for a table whose rows are `width` long, and the way back.
inline Vector gather_rows(Values table, Indices rows, Index width) {
  Vector picked(rows.size() * width);
  for (Index k = 0; k < std::ssize(rows); ++k) {
    for (Index j = 0; j < width; ++j) picked[k * width + j] = table[rows[k] * width + j];
  }
  return picked;
}

inline void add_rows_back(Values picked, Indices rows, Index width, std::span<double> table) {
  for (Index k = 0; k < std::ssize(rows); ++k) {
    for (Index j = 0; j < width; ++j) table[rows[k] * width + j] += picked[k * width + j];
  }
}

}  // namespace pylinclf
