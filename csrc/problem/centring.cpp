#include "centring.hpp"

#include "../simd/finite.hpp"

namespace pylinclf {
namespace {

// Wide rows get a smaller sample, which would otherwise take longer than the fit.
constexpr Index kSampleEntries = 1 << 17, kSmallestSample = 16;
// Subtracting a mean this many times an entry's size would round six of its digits away.
constexpr double kSwampingRatio = 1e6;

// Calls visit(k, value) for each of the rising `columns` that a row stores.
template <class Visitor>
void for_each_of(Indices columns, const Matrix& X, Index row, Visitor visit) {
  if (!X.sparse) return for_each_entry(X, row, visit);
  size_t k = 0;
  for_each_entry(X, row, [&](Index col, double value) {
    while (k < columns.size() && columns[k] < col) ++k;
    if (k < columns.size() && columns[k] == col) visit(k, value);
  });
}

std::vector<Index> full_columns(const Matrix& X) {
  if (!X.sparse) return index_range(0, X.cols);
  std::vector<Index> columns;
  for_each_entry(X, 0, [&](Index col, double) { columns.push_back(col); });
  for (Index row = 1; row < X.rows && !columns.empty(); ++row) {
    Index kept = 0;
    for_each_of(columns, X, row, [&](Index k, double) { columns[kept++] = columns[k]; });
    columns.resize(kept);
  }
  return columns;
}

}  // namespace

Vector find_centre(const Matrix& X, Values weights) {
  require_size(weights, X.rows, "weights");
  std::vector<Index> sample = index_range(0, X.rows);
  std::erase_if(sample, [&](Index row) { return weights[row] == 0; });
  if (sample.empty()) return {};
  const Index affordable = kSampleEntries * X.rows / (stored_entries(X) + 1);
  sample = gather(sample, spread_indices(std::ssize(sample),
                                         std::clamp(affordable, kSmallestSample, kSampleRows)));
  const std::vector<Index> columns = full_columns(X);
  const Index count = std::ssize(columns), size = std::ssize(sample);
  if (count == 0) return {};

  // Measured from one row, a constant column has exactly its value for a mean.
  Vector middle(count), sums(count), squares(count), smallest(count, kInfinity);
  for_each_of(columns, X, sample[0], [&](Index k, double value) { middle[k] = value; });
  double spread = 0;  // the sparse columns that cannot move count as spread
  for (const Index row : sample) {
    if (X.sparse)
      for_each_entry(X, row, [&](Index, double value) { spread += value * value / size; });
    for_each_of(columns, X, row, [&](Index k, double value) {
      sums[k] += value - middle[k];
      squares[k] += (value - middle[k]) * (value - middle[k]);
      smallest[k] = std::min(smallest[k], value == 0 ? kInfinity : std::abs(value));
      if (X.sparse) spread -= value * value / size;
    });
  }
  spread = std::max(spread, 0.0);

  // Where outliers, such as sentinels, drag the mean, the middle is the median.
  std::vector<Vector> swamped(count);
  bool has_swamped = false;
  for (Index k = 0; k < count; ++k) {
    middle[k] += sums[k] / size;
    if (std::abs(middle[k]) / kSwampingRatio <= smallest[k]) continue;
    swamped[k].resize(size);
    has_swamped = true;
  }
  for (Index i = 0; has_swamped && i < size; ++i) {
    for_each_of(columns, X, sample[i], [&](Index k, double value) {
      if (!swamped[k].empty()) swamped[k][i] = value;
    });
  }

  // Centring must repay its cost, in conditioning overall or in one column's digits.
  double offset = 0;
  bool saves_digits = false;
  for (Index k = 0; k < count; ++k) {
    if (!swamped[k].empty()) middle[k] = median(std::move(swamped[k]));
    const double variance = std::max(squares[k] - sums[k] * sums[k] / size, 0.0) / size;
    spread += variance;
    offset += middle[k] * middle[k];
    saves_digits |= middle[k] * middle[k] > 100 * variance + 1;
  }
  if (!(saves_digits || offset > spread / 4)) return {};
  Vector centre(X.cols);
  add_rows_back(middle, columns, 1, centre);
  return centre;
}

void move_to_centre(Values centre, std::span<double> tables, double sign) {
  for (size_t first = 0; !centre.empty() && first < tables.size(); first += centre.size() + 1)
    tables[first + centre.size()] += sign * simd::dot(centre, tables.subspan(first, centre.size()));
}

}  // namespace pylinclf
