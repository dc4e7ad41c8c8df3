// Products with X X' for wide sparse rows, from a copy of X by columns:
//
//   X X' V = the sum over the columns x of x (x' V).
//
// Only V and the result are read out of order. They have an entry for each row, and so stay in
// cache where X' V would not. A few vectors, side by side in V, then take little longer than one.
#pragma once

#include <functional>
#include <tuple>

#include "../simd/ops.hpp"
#include "design.hpp"

namespace pylinclf {

class SparseGram {
 public:
  // Gets a feature and its row of X' V, on any thread. Empty columns are left out.
  template <class T>
  using Visitor = std::function<void(Index feature, const T* sums)>;

  static constexpr Index kWidth = simd::kNarrowWidth;  // of V

  SparseGram(const Design& design, Team& team);

  // Both are [row][kWidth], in float32 or float64. With no `product`, it only visits.
  template <class T>
  void multiply(const T* vectors, T* product, const Visitor<T>& visit = {}) const;

 private:
  template <class T>
  void pass(Index begin, Index end, const T* vectors, T* sums, const Visitor<T>& visit) const;

  const Index rows_;
  Team& team_;
  // The columns go from the longest down, which makes the ends of the loops predictable.
  std::vector<Index> features_, starts_;
  Buffer<Column> places_;
  std::tuple<Buffer<float>, Buffer<double>> values_;
  std::vector<Index> edges_;  // of the tasks, up to the columns with one entry
  Vector diagonal_;           // what those add to X X'
  mutable std::tuple<Pool<Buffer<float>>, Pool<Buffer<double>>> partial_sums_;
};

}  // namespace pylinclf
