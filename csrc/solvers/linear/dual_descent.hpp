// Coordinate descent on the dual of an L2-penalised linear model:
//
//   maximise  sum_i -conjugate_i(r_i) - ||W||^2 / 2,  where W = -X' r,
//
// and sum(r) = 0 if there is an intercept. A step solves for one row's r_i exactly, at the cost of
// reading that row. Rows that are pinned at a bound are shrunk away. The intercept is the
// multiplier of its constraint, in an augmented Lagrangian that is renewed after every pass.
#pragma once

#include "../../core/report.hpp"
#include "../../losses/loss_sum.hpp"

namespace pylinclf {

// The data's slopes are r, as start and as result. Gives up, and returns nothing, as soon as it
// looks like needing more work than `max_passes` passes over X.
std::optional<Report> solve_by_dual_descent(RowLossSum& data, LossKind kind, Values squared_norms,
                                            std::span<double> model, double max_passes,
                                            Monitor& monitor, Team& team);

}  // namespace pylinclf
