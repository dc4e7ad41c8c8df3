// Picks the solver for a linear model, and runs its one-vs-rest problems side by side:
//
//   minimise  sum_i c_i loss(y_i, x_i W + b) + l1 ||W||_1 + l2 ||W||^2 / 2
#pragma once

#include "../../core/report.hpp"
#include "../../losses/penalty.hpp"

namespace pylinclf {

enum class Method { kAuto, kCoordinateDescent, kNewton };

struct LinearProblem {
  LossKind loss;
  LabelledRows rows;
  Penalty penalty;  // if l1 is zero, l2 is one or zero
  bool has_intercept;
  Method method;
  StopRule rule;

  // Softmax is one problem with all the outputs. Any other loss has one problem for each output.
  Index outputs() const { return loss == LossKind::kSoftmax ? output_count(rows.classes) : 1; }
  Index subproblems() const { return output_count(rows.classes) / outputs(); }
};

// `table` is [output_count(classes)][features + 1], with the intercepts last, as start and as
// result. `slopes`, unless empty, gets the dual point: [subproblem][row][output].
std::vector<Report> train_linear(const Design& design, const LinearProblem& problem,
                                 std::span<double> table, std::span<double> slopes, Team& team);

// Newton's method for a smooth loss with an L2 penalty or none. The rows may be on a cluster.
// `least_cost` is the smallest positive cost of a row.
Report train_by_newton(LossSum& data, LossKind loss, double l2, double least_cost,
                       std::span<double> model, Monitor& monitor, Team& team);

}  // namespace pylinclf
