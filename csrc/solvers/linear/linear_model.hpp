// Trains a linear model: all its subproblems together where that pays, and otherwise side by side.
// solver_choice.hpp has the rules.
#pragma once

#include "linear_problem.hpp"

namespace pylinclf {

// `table` is [all_outputs()][features + 1], with the intercepts last, as start and as
// result. `slopes`, unless empty, gets the dual point: [subproblem][row][output].
std::vector<Report> train_linear(const Design& design, const LinearProblem& problem,
                                 std::span<double> table, std::span<double> slopes, Team& team);

// Newton's method for a smooth loss with an L2 penalty or none. The rows may be on a cluster.
// `least_cost` is the smallest positive cost of a row.
Report train_by_newton(LossSum& data, LossKind loss, double l2, double least_cost,
                       std::span<double> model, Monitor& monitor, Team& team);

}  // namespace pylinclf
