// The Hessian of the softmax loss, on a working set. A product with it is one float32 pass that
// serves all classes. It only steers: the gradient and the duality gap are float64.
#pragma once

#include "../../design/blocked_pass.hpp"
#include "../../design/picked_columns.hpp"
#include "../../losses/loss_sum.hpp"

namespace pylinclf {

class SoftmaxHessian {
 public:
  // At the data's current point. `reaches` has each feature's largest magnitude, and then a one.
  SoftmaxHessian(const RowLossSum& data, Indices set, Values reaches, Team& team);

  // The vector and the product have an entry for each member of the set.
  Vector times(Values vector);
  double product_cost() const { return 2 * pass_.product_cost(); }

  // Each row's curvature in one class's score.
  Vector curvatures(Index output) const;
  // The sum over the rows of those, times a column or its square. The last column is all ones.
  double sum(Index column, Index output) const { return sums_[shape_.index(column, output)]; }
  double diagonal(Index column, Index output) const {
    return diagonal_[shape_.index(column, output)];
  }

  // X, or of sparse rows just the set's features; and which of its columns a member has.
  const Design& design() const { return picked_ ? picked_->design() : data_.design; }
  Index column(Index member) const { return cells_[member] / vector_.width; }
  const ModelShape& shape() const { return shape_; }

 private:
  void sum_curvatures();
  void keep_chances();
  void apply_to_scores(Index first, simd::Tile<float> scores) const;

  const RowLossSum& data_;
  Team& team_;
  const std::vector<Index> features_;  // of the design
  const std::unique_ptr<PickedColumns> picked_;
  const ModelShape shape_;
  BlockedPass<float> pass_;
  WideModel<float> vector_, product_;
  std::vector<Index> cells_;  // each member's place in those
  Vector reaches_;            // of each member
  Vector sums_, diagonal_;
  std::vector<float> chances_;    // [row][width]
  std::vector<Index> likeliest_;  // each row's class with the best chance
  const double largest_cost_;     // the unit of the costs, which keeps them in float32's range
};

}  // namespace pylinclf
