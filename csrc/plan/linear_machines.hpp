// With the linear kernel, a pair of classes is a LinearProblem with the hinge loss, and a regressor
// is one with the tube. So they take its route.
#pragma once

#include "../core/team.hpp"
#include "../model/svm_model.hpp"
#include "../problem/svm_problem.hpp"

namespace pylinclf {

// Not if a bound is infinite, or if the pairs' w would cost more than the kernel values.
bool suits_linear_solvers(const SvmProblem& problem);

// The steps that the machine's own SMO gets first, by the route of the largest pair. Or zero.
Index trial_steps(const SvmProblem& problem, Team& team);

// Whether SMO has left a pair for another solver.
inline bool is_open(const Report& report) {
  return report.reason == StopReason::kMaxIter || report.reason == StopReason::kStalled;
}

// Solves the open pairs of one step, and puts their duals, intercepts and reports into the model.
// Returns each pair's [w, b], or nothing for it if that could not go into the model's weights.
std::vector<Vector> solve_open_pairs(const SvmProblem& problem, Index step, SvmModel& model,
                                     Team& team);

// One step's w, from its duals, if the model has room for it.
void set_weights(const SvmProblem& problem, Index step, SvmModel& model, Control& control);

}  // namespace pylinclf
