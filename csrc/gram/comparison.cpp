#include "gram/comparison.hpp"

#include <algorithm>
#include <cmath>

namespace pylinclf {
namespace {

using simd::Overlap;

// The layout needs only rough statistics, and a full pass would double the time to predict a row.
constexpr Index kSampleRows = 128;
// A sparse tile loads an operand for every multiply-add, so it wins only well below half full.
constexpr double kSparseDensity = 0.3;
// A panel slot costs a vector operation per sixteen columns, a posting a scalar one per entry.
constexpr double kFrequentShare = 0.1;
// This many features fit in the second-level cache as panels, however rare they are.
constexpr Index kPanelFeatures = 512;
// Without centring, rounding errors grow by the ratio of the squared norms to the variance.
constexpr double kTolerableOffset = 16;

double difference_term(Overlap overlap, double u, double v) {
  if (u == v) return 0;
  if (overlap == Overlap::kProduct) return (u - v) * (u - v);
  if (overlap == Overlap::kMinimum) return std::abs(u - v);
  return (u - v) * ((u - v) / (u + v));
}

Vector column_means(const Matrix& matrix, Indices rows) {
  Vector mean(matrix.cols);
  const double share = 1.0 / std::max<Index>(std::ssize(rows), 1);
  for (const Index row : rows) {
    for_each_entry(matrix, row, [&](Index col, double value) { mean[col] += share * value; });
  }
  return mean;
}

}  // namespace

Comparison::Comparison(const Matrix& left_rows, const Matrix& right_rows, Overlap kind,
                       bool distance)
    : left(left_rows), right(right_rows), overlap(kind), is_distance(distance), depth(right.cols) {
  require(left.cols == right.cols, "the two sets of rows have different numbers of features");
  const std::vector<Index> sample = spread_indices(right.rows, kSampleRows);
  Index nonzeros = 0;
  for (const Index row : sample) {
    for_each_entry(right, row, [&](Index, double value) { nonzeros += value != 0; });
  }
  const double nonzeros_per_row =
      static_cast<double>(nonzeros) / std::max<size_t>(sample.size(), 1);
  skips_zeros = nonzeros_per_row < kSparseDensity * right.cols;

  const bool may_shift = is_distance && overlap != Overlap::kHarmonic;
  if (may_shift && (!skips_zeros || right.cols <= kPanelFeatures)) {
    Vector mean = column_means(right, sample);
    if (!skips_zeros || is_far_from_zero(sample, mean)) {
      skips_zeros = false;
      origin = std::move(mean);
    }
  }
  entries_per_row = skips_zeros ? nonzeros_per_row : right.cols;
  if (skips_zeros) assign_slots(sample);
}

bool Comparison::is_far_from_zero(Indices sample, Values mean) const {
  double squares = 0;
  for (const Index row : sample) {
    for_each_entry(right, row, [&](Index, double value) { squares += value * value; });
  }
  squares /= sample.size();
  const double variance = squares - std::inner_product(mean.begin(), mean.end(), mean.begin(), 0.0);
  return squares > kTolerableOffset * variance;
}

void Comparison::assign_slots(Indices sample) {
  slots.assign(right.cols, 0);
  if (right.cols <= kPanelFeatures) return std::iota(slots.begin(), slots.end(), 0);
  for (const Index row : sample) {
    for_each_entry(right, row, [&](Index col, double value) { slots[col] += value != 0; });
  }
  const double frequent_count = std::max(kFrequentShare * sample.size(), 1.0);
  depth = 0;
  for (Column& slot : slots) slot = slot > frequent_count ? depth++ : kRare;
}

double Comparison::cost() const {
  constexpr double kSparsePenalty = 2, kMinimumPenalty = 2, kDivisionPenalty = 10;
  return entries_per_row * (skips_zeros ? kSparsePenalty : 1) *
         (overlap == Overlap::kProduct   ? 1
          : overlap == Overlap::kMinimum ? kMinimumPenalty
                                         : kDivisionPenalty);
}

double Comparison::exact_distance(Index left_row, Index right_row) const {
  double sum = 0;
  with_entries(left, left_row, [&](const auto x) {
    with_entries(right, right_row, [&](const auto z) {
      for (Index i = 0, j = 0; i < x.size || j < z.size;) {
        const Index x_column = i < x.size ? x.column(i) : right.cols;
        const Index z_column = j < z.size ? z.column(j) : right.cols;
        const double u = x_column <= z_column ? x.value(i++) : 0;
        const double v = z_column <= x_column ? z.value(j++) : 0;
        sum += difference_term(overlap, u, v);
      }
    });
  });
  return sum;
}

}  // namespace pylinclf
