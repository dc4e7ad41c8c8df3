// Preconditioned L-BFGS, for several problems in step:
//
//   minimise  sum_i c_i loss(y_i, x_i W + b) + ||W||^2 / 2,  for a smooth loss.
//
// Each problem has its own curvature pairs and step length, but one pass over X evaluates them all.
// Passes are in float32 until its rounding would show. The verdict is a duality gap in float64.
#pragma once

#include "../../core/report.hpp"
#include "../../losses/joint_loss.hpp"

namespace pylinclf {

// `model` is the start and the result. A problem gets no report if another solver should take over:
// when L-BFGS stalls, or looks like costing more than `fallback_cost` for each unsolved problem.
std::vector<std::optional<Report>> solve_by_lbfgs(const Design& design, JointLoss& loss,
                                                  bool has_intercept, WideModel<double>& model,
                                                  double fallback_cost, std::span<Monitor> monitors,
                                                  Team& team);

}  // namespace pylinclf
