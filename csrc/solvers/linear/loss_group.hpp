// The losses of a range of subproblems, at one step of a path.
#pragma once

#include "../../problem/linear_problem.hpp"

namespace pylinclf {

class LossGroup {
 public:
  LossGroup(const LinearProblem& problem, Index first, Index count, Index step)
      : problem_(problem), first_(first), arrays_(count) {
    scale_costs(step);
    for (Index k = 0; k < count; ++k) losses.push_back(make_loss(problem.loss, targets(k)));
  }

  // The costs change in place, so the losses, and the solvers that refer to them, stay valid.
  void move_to(Index step) {
    scale_costs(step);
    for (size_t k = 0; k < losses.size(); ++k) targets(k);
  }

  std::vector<std::unique_ptr<Loss>> losses;

 private:
  void scale_costs(Index step) {
    if (problem_.steps() == 1 && problem_.scales[0] == 1) return;
    scaled_costs_.assign(problem_.rows.costs.begin(), problem_.rows.costs.end());
    for (double& cost : scaled_costs_) cost *= problem_.scales[step];
  }

  Targets targets(Index k) {
    LabelledRows rows = problem_.rows;
    if (!scaled_costs_.empty()) rows.costs = scaled_costs_;
    return problem_.label_sets.count()
               ? problem_.label_sets.targets(first_ + k, rows.costs, arrays_[k])
               : rows.targets(first_ + k);
  }

  const LinearProblem& problem_;
  const Index first_;
  Vector scaled_costs_;
  std::vector<LabelSets::Arrays> arrays_;
};

}  // namespace pylinclf
