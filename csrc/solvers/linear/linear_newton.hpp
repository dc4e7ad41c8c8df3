// Truncated Newton's method (Lin, Weng and Keerthi, 2008) on a linear model with a smooth loss:
//
//   minimise  loss_sum(W, b) + l2 ||W||^2 / 2,  where l2 may be zero.
#pragma once

#include "linear_solver.hpp"

namespace pylinclf {

// About what one subproblem costs, by factors of the Hessian or by conjugate gradients.
double newton_cost(const Design& design, Index outputs);
// The same for an L2 penalty or none, with the costs times `scale`. It may factor over the rows.
double newton_cost(const LinearProblem& problem, SharedRows& rows, double scale);

// Whether there is one output, and too few rows to estimate the features' covariance from. If so,
// conjugate gradients and L-BFGS need about wide_passes().
bool is_wide(const LinearProblem& problem, const Design& design);
double wide_passes(double stiffness);

// For a loss on the task's rows, if that is the cheapest way to take Newton's steps.
std::optional<RowFactor> row_factor_for(const LinearTask& task, const RowLossSum& data);

// The rows may be on a cluster. With no penalty, it needs the smallest positive cost of a row.
Report train_by_newton(L2Objective& objective, const LossTraits& loss, double least_cost,
                       std::span<double> model, Monitor& monitor);

}  // namespace pylinclf
