#include "sorted_rows.hpp"

#include <array>
#include <numeric>

#include "../core/checks.hpp"

namespace pylinclf {
namespace {

// Neither sort below branches on the columns. Comparison sorts lose most of their time that way.
constexpr Index kLongestRankedRow = 80;

struct Entry {
  Column column;
  uint32_t place;  // in its row as given
};

// An entry's rank is the number of entries that belong before it.
void sort_by_rank(std::span<const Column> columns, Entry* sorted) {
  const uint32_t size = columns.size();
  for (uint32_t k = 0; k < size; ++k) sorted[k].column = -1;
  for (uint32_t k = 0; k < size; ++k) {
    uint32_t rank = 0;
    for (const Column other : columns) rank += other < columns[k];
    while (sorted[rank].column >= 0) ++rank;  // past its duplicates
    sorted[rank] = {columns[k], k};
  }
}

// Least significant byte first.
void sort_by_radix(std::span<const Column> columns, Index column_count, std::vector<Entry>& sorted,
                   std::vector<Entry>& spare) {
  for (uint32_t k = 0; k < columns.size(); ++k) sorted[k] = {columns[k], k};
  for (int shift = 0; (column_count - 1) >> shift; shift += 8) {
    const std::span entries(sorted.data(), columns.size());
    std::array<uint32_t, 256> next{};
    for (const Entry entry : entries) ++next[entry.column >> shift & 255];
    std::exclusive_scan(next.begin(), next.end(), next.begin(), 0u);
    for (const Entry entry : entries) spare[next[entry.column >> shift & 255]++] = entry;
    sorted.swap(spare);
  }
}

template <class T>
void copy_sorted_range(const Matrix& matrix, Index begin, Index end, T* values, Column* columns) {
  std::vector<Entry> sorted, spare;
  for (Index row = begin; row < end; ++row) {
    const Index first = entries_before(matrix, row), size = entries_in_row(matrix, row);
    require(size <= std::numeric_limits<uint32_t>::max(), "a sparse row has too many entries");
    const std::span own(columns + first, size);
    if (std::ssize(sorted) < size) {
      sorted.resize(size);
      spare.resize(size);
    }
    with_entries(matrix, row, [&](const auto entries) {
      for (Index k = 0; k < size; ++k) own[k] = entries.column(k);
      size <= kLongestRankedRow ? sort_by_rank(own, sorted.data())
                                : sort_by_radix(own, matrix.cols, sorted, spare);
      for (Index k = 0; k < size; ++k) {
        own[k] = sorted[k].column;
        values[first + k] = entries.value(sorted[k].place);
      }
    });
  }
}

}  // namespace

template <class T>
void copy_sorted_rows(const Matrix& matrix, std::span<T> values, std::span<Column> columns,
                      Team& team) {
  require(matrix.sparse, "only sparse rows can be sorted");
  require_size(values, stored_entries(matrix), "values");
  require_size(columns, stored_entries(matrix), "columns");
  team.run_ranges(matrix.rows, kTaskRows, kScalarCost * values.size(), [&](Index begin, Index end) {
    copy_sorted_range(matrix, begin, end, values.data(), columns.data());
  });
}

template void copy_sorted_rows(const Matrix&, std::span<float>, std::span<Column>, Team&);
template void copy_sorted_rows(const Matrix&, std::span<double>, std::span<Column>, Team&);

}  // namespace pylinclf
