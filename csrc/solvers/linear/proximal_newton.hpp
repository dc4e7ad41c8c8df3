// A proximal Newton method, for a smooth loss with any penalty:
//
//   minimise  loss_sum(W, b) + penalty(W)
//
// Each step replaces the loss by its quadratic model, and minimises that by coordinate descent over
// a working set: the nonzero weights, and the zero ones that violate optimality most. A
// backtracking line search follows. The scheme is that of newGLMNET (Yuan, Ho and Lin, 2012).
//
// Rows in memory allow two savings. The quadratic model needs no Hessian: it can work on X's
// columns, or for softmax on passes that serve all classes (softmax_descent.hpp). And features are
// screened (screen.hpp). X itself is then read only for new members and the gap.
#pragma once

#include "linear_solver.hpp"

namespace pylinclf {

// For any sum, wherever its rows are. kProximalNewton is the same with those savings.
Report train_by_proximal_newton(LossSum& data, const LossTraits& loss, Penalty penalty,
                                std::span<double> model, Monitor& monitor, Team& team);

struct RoughSolve {
  bool has_finished;  // within the monitor's steps
  double doubt = 0;   // see FreeWeights. It is infinite unless they have settled.
};

// It steps until the gap seems to be `gap`, and proves nothing. `rows` are those of the data, if
// they are in memory.
RoughSolve approach_by_proximal_newton(LossSum& data, SharedRows* rows, Penalty penalty,
                                       std::span<double> model, double gap, Monitor& monitor,
                                       Team& team);

}  // namespace pylinclf
