// Lower bounds on penalised least squares, from its value L and gradient g alone.
//
// The slopes of the rows at any model w, times t, are a dual point. Their share of the dual
// objective is t (2 L - g'w) - t^2 L, and their correlation with X is t g. So there is no pass over
// the rows, and w need not be the model that is being judged.
#pragma once

#include "free_weights.hpp"
#include "model_solver.hpp"

namespace pylinclf {

class SquaresBound {
 public:
  SquaresBound(LossSum& data, Penalty penalty, const FreeWeights& free)
      : data_(data), penalty_(penalty), free_(free) {}

  // From the model with its best intercept. As for dual_bound(), free weights must have settled.
  double at(Values model, Vector gradient, double loss);

  // Under a very weak penalty, rounding the optimum to float64 already moves its slopes by a fair
  // share of l1. This takes the dual point from the model plus a correction that is kept apart. It
  // stops once the bound is `enough`.
  double beyond_rounding(Values model, Vector gradient, double loss, double enough,
                         ModelSolver& solver);

 private:
  LossSum& data_;
  const Penalty penalty_;
  const FreeWeights& free_;
  Vector intercept_row_;  // of the Hessian
};

}  // namespace pylinclf
