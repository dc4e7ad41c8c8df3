#include "used_columns.hpp"

#include <bit>

namespace pylinclf {
namespace {

// With fewer columns, or more entries for each, dropping some cannot repay the copy.
constexpr Index kFewestToNarrow = 1 << 12, kMostEntriesPerColumn = 8;

}  // namespace

UsedColumns::UsedColumns(const Matrix& X, bool may_drop) : features_(X.cols), rows_(X) {
  const Index entries = stored_entries(X);
  if (!may_drop || !X.sparse || X.cols < kFewestToNarrow ||
      entries > kMostEntriesPerColumn * X.cols || entries > std::numeric_limits<Column>::max())
    return;
  // A bit for each column, and for each word of those bits the number that are set before it.
  std::vector<uint64_t> is_used(ceil_div(X.cols, 64));
  for (Index row = 0; row < X.rows; ++row)
    for_each_entry(X, row,
                   [&](Index col, double) { is_used[col / 64] |= uint64_t{1} << col % 64; });
  std::vector<Column> before(is_used.size() + 1);
  for (size_t k = 0; k < is_used.size(); ++k) before[k + 1] = before[k] + std::popcount(is_used[k]);
  if (entries == 0 || 2 * Index{before.back()} >= X.cols) return;

  columns_.resize(before.back());
  indices_.resize(entries);
  starts_.resize(X.rows + 1);
  for (Index row = 0, at = 0; row < X.rows; starts_[++row] = at) {
    for_each_entry(X, row, [&](Index col, double) {
      const uint64_t lower_bits = is_used[col / 64] & ((uint64_t{1} << col % 64) - 1);
      columns_[indices_[at++] = before[col / 64] + std::popcount(lower_bits)] = col;
    });
  }
  rows_.cols = std::ssize(columns_);
  rows_.wide = false;
  rows_.indptr = starts_.data();
  rows_.indices = indices_.data();
}

void UsedColumns::reduce(Values tables, std::span<double> reduced) const {
  if (columns_.empty()) return void(std::ranges::copy(tables, reduced.begin()));
  for (size_t first = 0, at = 0; first < tables.size(); first += features_ + 1) {
    for (const Index col : columns_) reduced[at++] = tables[first + col];
    reduced[at++] = tables[first + features_];
  }
}

}  // namespace pylinclf
