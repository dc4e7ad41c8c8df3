#pragma once

#include <cmath>

#include "core/matrix.hpp"
#include "core/team.hpp"

namespace pylinclf {

// The mean of term(entry) over all entries, with a weight for each row.
template <class Term>
double mean_over_entries(const Matrix& matrix, Values weights, Team& team, Term term) {
  constexpr Index kTaskRows = 1024;
  Vector sums(ceil_div(matrix.rows, kTaskRows));
  team.run_ranges(matrix.rows, kTaskRows, kGatherCost * stored_entries(matrix),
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
                    sums[begin / kTaskRows] = total;
                  });
  return std::accumulate(sums.begin(), sums.end(), 0.0) /
         (std::accumulate(weights.begin(), weights.end(), 0.0) * matrix.cols);
}

// The variance of all entries together, with a weight for each row: what gamma="scale" divides by.
inline double entry_variance(const Matrix& matrix, Values weights, Team& team) {
  const double mean = mean_over_entries(matrix, weights, team, [](double value) { return value; });
  const double variance = mean_over_entries(
      matrix, weights, team, [=](double value) { return (value - mean) * (value - mean); });
  // Constant data leaves the square of the mean's rounding error.
  constexpr double kMeanError = 8 * kEpsilon;
  return std::sqrt(variance) <= kMeanError * std::abs(mean) ? 0 : variance;
}

}  // namespace pylinclf
