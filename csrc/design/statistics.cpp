#include "statistics.hpp"

#include <cmath>

#include "../simd/finite.hpp"

namespace pylinclf {

namespace {

// The mean of term(entry) over all entries, with a weight for each row.
template <class Term>
double mean_over_entries(const Matrix& matrix, Values weights, Team& team, Term term) {
  Vector sums(ceil_div(matrix.rows, kLightTaskRows));
  team.run_ranges(matrix.rows, kLightTaskRows, kGatherCost * stored_entries(matrix),
                  [&](Index begin, Index end) {
                    double total = 0;
                    for (Index row = begin; row < end; ++row) {
                      if (weights[row] == 0) continue;
                      double sum = 0;
                      Index zeros = matrix.cols;
                      // Zeros are counted apart, stored or not, so that dense and sparse rows give
                      // the same bits.
                      for_each_entry(matrix, row, [&](Index, double value) {
                        sum += (value != 0) * term(value);
                        zeros -= value != 0;
                      });
                      total += weights[row] * (sum + zeros * term(0));
                    }
                    sums[begin / kLightTaskRows] = total;
                  });
  return std::accumulate(sums.begin(), sums.end(), 0.0) /
         (std::accumulate(weights.begin(), weights.end(), 0.0) * matrix.cols);
}

}  // namespace

double entry_variance(const Matrix& matrix, Values weights, Team& team) {
  require_costs(weights, matrix.rows);
  const double mean = mean_over_entries(matrix, weights, team, [](double value) { return value; });
  const double variance = mean_over_entries(
      matrix, weights, team, [=](double value) { return (value - mean) * (value - mean); });
  // Constant data leaves the square of the mean's rounding error.
  return std::sqrt(variance) <= kFewRoundings * std::abs(mean) ? 0 : variance;
}

void take_rows(const Matrix& matrix, Indices rows, std::span<double> out, Team& team) {
  require_indices(rows, matrix.rows, "rows");
  require_size(out, std::ssize(rows) * matrix.cols, "the output");
  team.run_ranges(std::ssize(rows), kTaskRows, kGatherCost * out.size(),
                  [&](Index begin, Index end) {
                    for (Index k = begin; k < end; ++k)
                      load_dense(matrix, rows[k], &out[k * matrix.cols]);
                  });
}

double max_magnitude(Matrix matrix, Team& team) {
  if (!matrix.sparse && matrix.row_stride == 1 && matrix.col_stride != 1) {
    std::swap(matrix.rows, matrix.cols);
    std::swap(matrix.row_stride, matrix.col_stride);
  }
  const auto of_run = simd::ops().rows.max_magnitude;
  const bool is_flat =
      matrix.sparse || (matrix.col_stride == 1 && matrix.row_stride == matrix.cols);
  const Index entries = stored_entries(matrix);
  constexpr Index kTaskEntries = 1 << 18;  // some ten microseconds
  const Index task_rows = ceil_div(matrix.rows + 1, ceil_div(entries + 1, kTaskEntries));
  Vector largest(ceil_div(matrix.rows, task_rows));
  team.run_ranges(matrix.rows, task_rows, kStreamingCost * entries, [&](Index begin, Index end) {
    double found = 0;
    if (is_flat) {
      const Index first = entries_before(matrix, begin);
      found = of_run(static_cast<const char*>(matrix.values) + first * matrix.value_bytes,
                     matrix.value_bytes, entries_before(matrix, end) - first);
    }
    for (Index row = begin; !is_flat && row < end; ++row) {
      for_each_entry(matrix, row, [&](Index, double value) {
        if (std::abs(value) > found || std::isnan(value)) found = std::abs(value);
      });
    }
    largest[begin / task_rows] = found;
  });
  return simd::max_magnitude(largest);
}

}  // namespace pylinclf
