// Two sets of rows, how a pair of them is compared, and the layout in which that runs fastest.
// Leaves that differ only in their profile share one Comparison, and so one packed copy.
#pragma once

#include "core/matrix.hpp"
#include "simd/ops.hpp"

namespace pylinclf {

// The layout follows the values and not their storage, so the same data dense or sparse gives the
// same bits. It is chosen from `right` alone, the training rows, so that a prediction does not
// depend on its batch.
class Comparison {
 public:
  static constexpr Column kRare = -1;

  Comparison(const Matrix& left, const Matrix& right, simd::Overlap overlap, bool is_distance);

  // The distance by direct differences of the caller's values, which cannot cancel.
  double exact_distance(Index left_row, Index right_row) const;

  // Rough multiply-adds for one pair.
  double cost() const;
  bool has_rare_features() const { return depth < right.cols; }

  const Matrix left, right;
  const simd::Overlap overlap;
  const bool is_distance;

  // Dense layout: every feature is in the panels, less `origin` if there is one.
  // Sparse layout: rows keep their nonzeros only. Frequent features have a slot in the panels, and
  // rare ones go through an inverted index.
  bool skips_zeros = false;
  Index depth = 0;  // features in the panels
  Vector origin;
  std::vector<Column> slots;
  double entries_per_row = 0;

 private:
  bool is_far_from_zero(Indices sample, Values mean) const;
  void assign_slots(Indices sample);
};

}  // namespace pylinclf
