// A proximal Newton method, for a smooth loss with an L1 or elastic-net penalty:
//
//   minimise  loss_sum(W, b) + l1 ||W||_1 + l2 ||W||^2 / 2
//
// Each step replaces the loss by its quadratic model, and minimises that by coordinate descent over
// a working set: the nonzero weights, and the zero ones that violate optimality most. A
// backtracking line search follows. The scheme is that of newGLMNET (Yuan, Ho and Lin, "An improved
// GLMNET for L1-regularized logistic regression", JMLR 13, 2012).
//
// Features are screened: while the working set is a small part of X, its columns are copied out and
// solved as a problem of their own. X itself is then read only to find new members, and for the
// gap.
#pragma once

#include "linear_problem.hpp"
#include "quadratic_model.hpp"

namespace pylinclf {

// Gives X by columns. It is called only if they are needed.
using ColumnSource = std::function<const Columns&()>;

Report solve_by_proximal_newton(RowLossSum& data, Penalty penalty, Method method,
                                const ColumnSource& columns, std::span<double> model,
                                Monitor& monitor, Team& team);

}  // namespace pylinclf
