// A proximal Newton method, for a smooth loss with an L1 or elastic-net penalty:
//
//   minimise  loss_sum(W, b) + l1 ||W||_1 + l2 ||W||^2 / 2
//
// Each step replaces the loss by its quadratic model, and minimises that by coordinate descent over
// a working set: the nonzero weights, and the zero ones that violate optimality most. A
// backtracking line search follows. The scheme is that of newGLMNET (Yuan, Ho and Lin, "An improved
// GLMNET for L1-regularized logistic regression", JMLR 13, 2012).
#pragma once

#include "../../core/report.hpp"
#include "../../losses/penalty.hpp"
#include "quadratic_model.hpp"

namespace pylinclf {

// Works on `columns` if given, and on the dense Hessian if not.
Report solve_by_proximal_newton(RowLossSum& data, Penalty penalty, const Columns* columns,
                                std::span<double> model, Monitor& monitor, Team& team);

}  // namespace pylinclf
