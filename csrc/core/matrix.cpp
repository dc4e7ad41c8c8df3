#include "matrix.hpp"

#include <algorithm>

namespace pylinclf {

namespace {

template <class I>
void check_bounds(std::span<const I> indices, std::span<const I> indptr, Index values, Index cols) {
  require(
      !indptr.empty() && indptr[0] == 0 && std::ranges::is_sorted(indptr) &&
          indptr.back() <= std::min(values, static_cast<Index>(indices.size())),
      "the sparse matrix is malformed: indptr must rise from 0 to at most the number of entries");
  // An index is out of range if it, or cols - 1 less it, has the sign bit. This form vectorises.
  using Bits = std::make_unsigned_t<I>;
  const Bits last = std::min<Index>(cols - 1, std::numeric_limits<I>::max());
  Bits signs = 0;
  for (const Bits index : indices.first(indptr.back())) signs |= index | (last - index);
  require(static_cast<I>(signs) >= 0, "the sparse matrix is malformed: an index is out of range");
}

// A pass over all entries vectorises, where a pass row by row would not. It counts the places where
// the index does not rise, which is allowed only at the start of a row.
template <class I>
bool inspect(std::span<const I> indices, std::span<const I> indptr, Index values, Index cols) {
  check_bounds(indices, indptr, values, cols);
  const Index entries = indptr.back();
  I falls = 0;
  for (Index k = 1; k < entries; ++k) falls += indices[k] <= indices[k - 1];
  for (size_t row = 1; row < indptr.size(); ++row) {
    const Index k = indptr[row];
    if (k > indptr[row - 1] && k < entries) falls -= indices[k] <= indices[k - 1];
  }
  return falls == 0;
}

}  // namespace

void require_csr(std::span<const int32_t> indices, std::span<const int32_t> indptr, Index values,
                 Index cols) {
  check_bounds(indices, indptr, values, cols);
}

void require_csr(std::span<const int64_t> indices, std::span<const int64_t> indptr, Index values,
                 Index cols) {
  check_bounds(indices, indptr, values, cols);
}

bool is_canonical(std::span<const int32_t> indices, std::span<const int32_t> indptr, Index values,
                  Index cols) {
  return inspect(indices, indptr, values, cols);
}

bool is_canonical(std::span<const int64_t> indices, std::span<const int64_t> indptr, Index values,
                  Index cols) {
  return inspect(indices, indptr, values, cols);
}

}  // namespace pylinclf
