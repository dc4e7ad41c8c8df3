#include "matrix.hpp"

#include <algorithm>

namespace pylinclf {

namespace {

template <class I>
bool inspect(std::span<const I> indices, std::span<const I> indptr, Index values, Index cols) {
  require(
      !indptr.empty() && indptr[0] == 0 && std::ranges::is_sorted(indptr) &&
          indptr.back() <= std::min(values, static_cast<Index>(indices.size())),
      "the sparse matrix is malformed: indptr must rise from 0 to at most the number of entries");
  // Two passes over all entries vectorise, where a pass row by row would not. The second counts the
  // places where the index does not rise. That is allowed only at the start of a row.
  const Index entries = indptr.back();
  I lowest = 0, highest = -1, falls = 0;
  for (Index k = 0; k < entries; ++k) {
    lowest = std::min(lowest, indices[k]);
    highest = std::max(highest, indices[k]);
  }
  require(lowest >= 0 && highest < cols,
          "the sparse matrix is malformed: an index is out of range");
  for (Index k = 1; k < entries; ++k) falls += indices[k] <= indices[k - 1];
  for (size_t row = 1; row < indptr.size(); ++row) {
    const Index k = indptr[row];
    if (k > indptr[row - 1] && k < entries) falls -= indices[k] <= indices[k - 1];
  }
  return falls == 0;
}

}  // namespace

bool is_canonical(std::span<const int32_t> indices, std::span<const int32_t> indptr, Index values,
                  Index cols) {
  return inspect(indices, indptr, values, cols);
}

bool is_canonical(std::span<const int64_t> indices, std::span<const int64_t> indptr, Index values,
                  Index cols) {
  return inspect(indices, indptr, values, cols);
}

}  // namespace pylinclf
