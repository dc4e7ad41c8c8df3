// Truncated Newton's method (Lin, Weng and Keerthi, 2008) on a linear model with a smooth loss:
//
//   minimise  loss_sum(W, b) + l2 ||W||^2 / 2,  where l2 may be zero.
#pragma once

#include "linear_solver.hpp"

namespace pylinclf {

// About what one subproblem costs, by factors of the Hessian or by conjugate gradients.
double newton_cost(const Design& design, Index outputs);

// The rows may be on a cluster. With no penalty, it needs the smallest positive cost of a row.
Report train_by_newton(L2Objective& objective, const LossTraits& loss, double least_cost,
                       std::span<double> model, Monitor& monitor);

}  // namespace pylinclf
