// Runs the trials of a Study. Threads take whole fits, and trials share what their rows allow.
#pragma once

#include "../problem/study.hpp"
#include "../problem/svm_problem.hpp"
#include "../simd/ops.hpp"

namespace pylinclf {

class Team;

// The scores of the held-out rows, as [set][test row][output]. An SVM has an output for each pair.
// They are NaN for a trial that has not converged, or that a plain fit might refuse.
//
// The problem gives all but the targets. Its costs are multiplied by each split's factors.
Vector run_study(const Study& study, const LinearProblem& problem, Team& team);

// An SVM's kernel, as a formula of the rows' dot products or squared distances.
struct StudyKernel {
  simd::Formula formula;
  bool is_distance = false;
  bool is_stored = false;  // X is itself the symmetric matrix, in row-major float64
  // The formula's scale is divided by the number of columns, and also by the variance of the
  // training rows' entries. Each of those rows counts by its weight.
  bool is_over_columns = false, is_over_variance = false;
  Values weights;
};

Vector run_study(const Study& study, const SvmProblem& problem, const StudyKernel& kernel,
                 Team& team);

}  // namespace pylinclf
