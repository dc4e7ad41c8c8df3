// Trains a linear model, at one C or along a path of them. solver_choice.hpp has the rules that
// choose its solver.
#pragma once

#include "linear_problem.hpp"

namespace pylinclf {

// `tables` is [step][all_outputs()][features + 1], with the intercepts last. Its first slice is the
// start. `slopes`, unless empty, gets the dual points: [step][subproblem][row][output]. The reports
// are [step][subproblem].
std::vector<Report> train_linear(const Design& design, const LinearProblem& problem,
                                 std::span<double> tables, std::span<double> slopes, Team& team);

}  // namespace pylinclf
