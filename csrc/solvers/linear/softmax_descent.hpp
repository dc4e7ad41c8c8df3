// Minimises the penalised quadratic model of the softmax loss, over a working set:
//
//   minimise  g' (v - w) + (v - w)' H (v - w) / 2 + penalty(v)
//
// It needs only products with H, each of which serves all classes. Two kinds of step take turns, as
// in GPCG (More and Toraldo, 1991). A proximal step finds out which weights are at zero or at a
// bound. The others are the face, on which the problem is smooth, and conjugate gradients solve it.
// Both work in the metric of each class's own block of H: at first its diagonal, and a sample of
// the whole block once the products have cost more than that would.
#pragma once

#include "class_block.hpp"

namespace pylinclf {

// It lives for all the steps of a Newton method.
class SoftmaxDescent {
 public:
  SoftmaxDescent(const RowLossSum& data, Penalty penalty, Team& team);

  // Takes the model at the data's current point. The set must rise, and hold any intercepts.
  void pose(Indices set, Values point, Values gradient);

  // Returns whether the violation has fallen far enough, within `max_work` multiply-adds.
  bool solve(double max_work);

  Vector values() const;  // v, for the working set

 private:
  // A change of v, and the change that it makes to the slopes.
  struct Move {
    Vector step, bend;
  };
  // Squared, and in the metric of the diagonal.
  struct Violation {
    double on_face = 0, off_face = 0;
    double total() const { return on_face + off_face; }
  };

  // A direction with few entries, and the inverse of its curvature.
  struct Shift {
    std::vector<std::pair<Index, double>> entries;
    double factor;
  };

  Vector bend(Values step);
  Violation violation(Values slopes, Values step) const;
  double overshoot(Values step) const;
  Move conjugate_gradients(double target, double max_work);
  Vector precondition(Values residual, std::span<const Shift> shifts) const;
  std::vector<Shift> soft_shifts(Values residual) const;
  double take_proximal_step(const Move& lead);
  void shift_full_rows();
  double blocks_cost() const;
  void make_blocks(bool are_sampled);

  template <class Items>
  auto of_class(Items& items, Index output) const {
    return std::span(items).subspan(starts_[output], starts_[output + 1] - starts_[output]);
  }
  template <class Visitor>
  void for_each_class(Visitor visit) const;

  const RowLossSum& data_;
  const ModelShape shape_;
  const Penalty penalty_;
  Team& team_;
  Vector reaches_;  // the most that a unit step on each feature moves a score

  // What one model leaves to the next.
  double most_work_ = 0;       // of any model so far
  double length_ = 1;          // of a proximal step
  double last_violation_ = 0;  // at its start

  // The working set, class by class.
  std::vector<Index> set_, starts_;
  std::vector<Index> places_;  // of each in the caller's order
  std::vector<ClassWeight> weights_;
  std::vector<std::vector<Index>> rows_;  // the members of each feature that has several
  std::optional<SoftmaxHessian> hessian_;
  std::vector<std::unique_ptr<ClassBlock>> blocks_;
  bool has_samples_ = false;
  Vector values_, slopes_;  // v, and the quadratic's gradient there
  double work_ = 0;
};

}  // namespace pylinclf
