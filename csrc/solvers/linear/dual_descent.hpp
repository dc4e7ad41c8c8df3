// Dual coordinate descent with shrinking, as in LIBLINEAR, for an L2-penalised linear model:
//
//   maximise  sum_i -conjugate_i(r_i) - ||W||^2 / 2,  where W = -X' r,
//
// subject to sum(r) = 0 if there is an intercept. A step solves for one row's r_i, at the cost of
// reading that row, and a sweep takes one step on each active row. The intercept is not penalised.
// It is the Lagrange multiplier of the constraint, and is updated after every sweep as in an
// augmented Lagrangian method.
#pragma once

#include "../../core/report.hpp"
#include "../../losses/loss_sum.hpp"

namespace pylinclf {

// The data's slopes are r, as start and as result. Returns nothing as soon as its rate of
// convergence suggests that it needs more than `max_passes` passes over X.
std::optional<Report> solve_by_dual_descent(RowLossSum& data, LossKind kind, Values squared_norms,
                                            std::span<double> model, double max_passes,
                                            Monitor& monitor, Team& team);

}  // namespace pylinclf
