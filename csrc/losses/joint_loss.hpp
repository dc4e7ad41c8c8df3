// Several problems on the same rows, side by side, so that they share each pass over X: one softmax
// problem, or any number of problems with one output each.
#pragma once

#include "../design/blocked_pass.hpp"
#include "loss.hpp"

namespace pylinclf {

// What the optimum of one problem lies between.
struct Certificate {
  double primal, dual;
  double kkt_violation;  // the largest entry of the gradient, at the dual point's slopes
};

class JointLoss {
 public:
  explicit JointLoss(std::span<const std::unique_ptr<Loss>> losses)
      : problems(std::ssize(losses)), outputs_each(losses[0]->outputs), losses_(losses) {}

  Index outputs() const { return problems * outputs_each; }

  // Makes evaluate<float>() faster, for one more float32 array of the scores' size.
  void tabulate_targets(Team& team);
  void release_table() { signed_costs_ = {}; }

  // Replaces a block's scores by their slopes, and adds each problem's loss to its total. The
  // block's second tile, if it has one, gets the diagonal of each row's Hessian.
  template <class T>
  void evaluate(const typename BlockedPass<T>::Block& block) const;

  // For the penalty ||W||^2 / 2, in float64. The dual point comes from `slopes`, which is
  // [problem][row][output], or from the model's own slopes if that is empty.
  std::vector<Certificate> certify(const Design& design, const WideModel<double>& model,
                                   bool has_intercept, Values slopes, Team& team) const;

  const Index problems, outputs_each;

 private:
  const std::span<const std::unique_ptr<Loss>> losses_;
  Buffer<float> signed_costs_;  // y c, as [row][width]
};

}  // namespace pylinclf
