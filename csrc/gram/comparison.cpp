#include "comparison.hpp"

#include <algorithm>
#include <cmath>

namespace pylinclf {
namespace {

using simd::Overlap;

// A sparse tile loads an operand for every multiply-add, so it wins only well below half full.
constexpr double kSparseDensity = 0.3;
// A feature is frequent if this share of the rows has it. In a panel it costs one vector operation
// per sixteen columns, and in the inverted index one scalar operation per entry.
constexpr double kFrequentShare = 0.1;
// This many features fit in the second-level cache as panels, however rare they are.
constexpr Index kPanelFeatures = 512;
// Without centring, rounding errors grow by the ratio of the squared norms to the variance.
constexpr double kTolerableOffset = 16;

struct Cloud {
  Vector centre;
  bool is_far_from_zero;
};

Cloud describe(const Matrix& matrix, Indices rows) {
  Vector mean(matrix.cols), mean_square(matrix.cols);
  const double share = 1.0 / std::max<Index>(std::ssize(rows), 1);
  for (const Index row : rows) {
    for_each_entry(matrix, row, [&, share](Index col, double value) {
      mean[col] += share * value;
      mean_square[col] += share * value * value;
    });
  }
  const double squares = std::accumulate(mean_square.begin(), mean_square.end(), 0.0);
  const double variance = squares - std::inner_product(mean.begin(), mean.end(), mean.begin(), 0.0);
  return {std::move(mean), !(squares <= kTolerableOffset * variance)};
}

}  // namespace

Comparison::Comparison(const Matrix& left_rows, const Matrix& right_rows, Overlap kind,
                       bool distance, Team& team)
    : left(left_rows), right(right_rows), overlap(kind), is_distance(distance), depth(right.cols) {
  require(left.cols == right.cols, "the two sets of rows have different numbers of features");
  // The layout needs only rough statistics, and a full pass would double the time to predict a row.
  const std::vector<Index> sample =
      spread_indices(right.rows, std::clamp(right.rows / 32, kSampleRows / 8, kSampleRows));
  const double dense_count = kSparseDensity * right.cols * sample.size();
  Index nonzeros = 0;
  size_t counted = 0;
  for (; counted < sample.size() && nonzeros < dense_count; ++counted) {
    for_each_entry(right, sample[counted], [&](Index, double value) { nonzeros += value != 0; });
  }
  nonzeros_per_row = 1.0 * nonzeros / std::max<size_t>(counted, 1);
  skips_zeros = nonzeros < dense_count;

  const bool may_shift = is_distance && overlap != Overlap::kHarmonic;
  if (may_shift && (!skips_zeros || right.cols <= kPanelFeatures)) {
    Cloud cloud = describe(right, sample);
    is_far_from_zero_ = cloud.is_far_from_zero;
    skips_zeros &= !is_far_from_zero_;
    if (!skips_zeros) centre_ = std::move(cloud.centre);
  }
  if (skips_zeros && right.cols > kPanelFeatures) assign_slots(sample);
  grid_ = Grid::find(*this, sample, team);
}

void Comparison::assign_slots(Indices sample) {
  slots.assign(right.cols, 0);
  for (const Index row : sample) {
    for_each_entry(right, row, [&](Index col, double value) { slots[col] += value != 0; });
  }
  const double frequent_count = std::max(kFrequentShare * sample.size(), 1.0);
  depth = 0;
  for (Column& slot : slots) slot = slot > frequent_count ? depth++ : kRare;
}

double Comparison::cost() const {
  constexpr double kSparsePenalty = 2, kMinimumPenalty = 2, kDivisionPenalty = 10;
  if (grid_) return grid_->cost;
  return (skips_zeros ? kSparsePenalty * nonzeros_per_row : right.cols) *
         (overlap == Overlap::kProduct   ? 1
          : overlap == Overlap::kMinimum ? kMinimumPenalty
                                         : kDivisionPenalty);
}

double Comparison::exact_distance(Index left_row, Index right_row) const {
  double sum = 0;
  for_each_entry_of_both(left, left_row, right, right_row,
                         [&](double u, double v) { sum += difference_term(overlap, u, v); });
  return sum;
}

}  // namespace pylinclf
