// Two sets of rows, the overlap or distance by which a pair of them is compared (see simd/ops.hpp),
// and the layout in which that runs fastest. Leaves that differ only in their profile share one
// Comparison, and so one packed copy.
#pragma once

#include <cmath>

#include "../core/matrix.hpp"
#include "grid.hpp"

namespace pylinclf {

// One feature's term in the distance of an overlap.
inline double difference_term(simd::Overlap overlap, double u, double v) {
  if (u == v) return 0;
  if (overlap == simd::Overlap::kProduct) return (u - v) * (u - v);
  if (overlap == simd::Overlap::kMinimum) return std::abs(u - v);
  return (u - v) * ((u - v) / (u + v));
}

// The layout follows the values and not their storage, so the same data dense or sparse gives the
// same bits. It is chosen from `right` alone, the training rows, so that a prediction does not
// depend on its batch, unless that is large enough for clusters or a grid.
class Comparison {
 public:
  static constexpr Column kRare = -1;

  Comparison(const Matrix& left, const Matrix& right, simd::Overlap overlap, bool is_distance,
             Team& team);

  // The distance by direct differences of the caller's values, which cannot cancel.
  double exact_distance(Index left_row, Index right_row) const;

  // Rough multiply-adds for one pair.
  double cost() const;
  bool has_rare_features() const { return depth < right.cols; }

  // The centre that is subtracted from dense rows to limit cancellation, or null. float32 always
  // uses it. float64 does so only for data far from zero, and otherwise reads the rows in place.
  template <class T>
  const double* origin() const {
    return !centre_.empty() && (sizeof(T) == 4 || is_far_from_zero_) ? centre_.data() : nullptr;
  }

  // The rows as integers, if values of type T may come from those. Otherwise it is null.
  template <class T>
  const Grid* grid() const {
    return grid_ && (sizeof(T) == 4 || grid_->is_exact) ? grid_.get() : nullptr;
  }

  const Matrix left, right;
  const simd::Overlap overlap;
  const bool is_distance;

  // Dense layout: every feature is in the panels, less origin() if there is one.
  // Sparse layout: rows keep their nonzeros only. Frequent features have a slot in the panels, and
  // rare ones go through an inverted index.
  bool skips_zeros = false;
  Index depth = 0;            // features in the panels
  std::vector<Column> slots;  // if there are rare features
  double nonzeros_per_row = 0;

 private:
  void assign_slots(Indices sample);

  std::unique_ptr<const Grid> grid_;
  Vector centre_;
  bool is_far_from_zero_ = false;
};

}  // namespace pylinclf
