// Truncated Newton's method (Lin, Weng and Keerthi, 2008) on a linear model with a smooth loss:
//
//   minimise  loss_sum(W, b) + l2 ||W||^2 / 2,  where l2 may be zero.
#pragma once

#include "linear_solver.hpp"

namespace pylinclf {

// About what one subproblem costs, by factors of the Hessian or by conjugate gradients.
double newton_cost(const Design& design, Index outputs);
// The same for an L2 penalty, which may let it factor over the rows.
double newton_cost(const LinearProblem& problem, const Design& design);

// About how many passes conjugate gradients or L-BFGS need, on no more than a few rows for each
// feature.
double passes_without_factor(double stiffness);

// For a loss on the task's rows, if that is the cheapest way to take Newton's steps.
std::optional<RowFactor> row_factor_for(const LinearTask& task, const RowLossSum& data);

// The rows may be on a cluster. With no penalty, it needs the smallest positive cost of a row.
Report train_by_newton(L2Objective& objective, const LossTraits& loss, double least_cost,
                       std::span<double> model, Monitor& monitor);

}  // namespace pylinclf
