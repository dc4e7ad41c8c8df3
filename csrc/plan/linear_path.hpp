// Trains all subproblems of a linear model along its path: in groups that share their passes over X
// where that pays, and otherwise side by side.
//
// Each step starts from the last two solutions, extrapolated in log C, or for a lasso in 1 / C.
// Solvers keep what they have learnt between steps: preconditioners, Hessians, dual points and
// packed copies of X.
#pragma once

#include "../losses/joint_loss.hpp"
#include "../solvers/linear/linear_solver.hpp"

namespace pylinclf {

// The arrays and the result are those of a LinearModel. The first table is the start.
std::vector<Report> train_path(SharedRows& rows, const LinearProblem& problem,
                               std::span<double> tables, std::span<double> slopes, Team& team);

// The certificates of L2-penalised models that were found some other way, as [step][subproblem].
// The dual points come from `slopes`, or from the models if that is empty.
std::vector<Certificate> certify_path(const Design& design, const LinearProblem& problem,
                                      Values tables, Values slopes, Team& team);

}  // namespace pylinclf
