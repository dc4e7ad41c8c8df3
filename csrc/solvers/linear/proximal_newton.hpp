// A smooth loss with an L1 or elastic-net penalty:
//
//   minimise  loss_sum(W, b) + l1 ||W||_1 + l2 ||W||^2 / 2
//
// Each step replaces the loss by its quadratic model, solves that by coordinate descent over the
// nonzero weights and the worst violators, and searches along the result.
#pragma once

#include "../../core/report.hpp"
#include "../../losses/penalty.hpp"
#include "quadratic_model.hpp"

namespace pylinclf {

// Works on `columns` if given, and on the dense Hessian if not.
Report solve_by_proximal_newton(RowLossSum& data, Penalty penalty, const Columns* columns,
                                std::span<double> model, Monitor& monitor, Team& team);

}  // namespace pylinclf
