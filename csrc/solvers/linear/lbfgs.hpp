// Preconditioned L-BFGS (Liu and Nocedal, 1989), for several problems in step:
//
//   minimise  sum_i c_i loss(y_i, x_i W + b) + ||W||^2 / 2,  for a smooth loss.
//
// Each problem has its own curvature pairs and step length, but one pass over X evaluates them all.
// Passes are in float32 until its rounding would show. The verdict is a duality gap in float64.
#pragma once

#include "../../core/report.hpp"
#include "../../losses/joint_loss.hpp"

namespace pylinclf {

// A problem gets no report if another solver should take over: when L-BFGS stalls, or looks like
// costing more than `fallback_cost` for each unsolved problem. On a path, call it again once the
// costs and the model have moved on.
using LbfgsSolve =
    std::function<std::vector<std::optional<Report>>(double fallback_cost, std::span<Monitor>)>;

// The model is the start and the result. A path's many passes repay a float32 copy of X.
LbfgsSolve make_lbfgs(const Design& design, JointLoss& loss, bool has_intercept,
                      WideModel<double>& model, bool is_path, Team& team);

}  // namespace pylinclf
