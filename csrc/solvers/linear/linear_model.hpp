// Picks the solver for a linear model, and runs its one-vs-rest problems side by side:
//
//   minimise  sum_i c_i loss(y_i, x_i W + b) + l1 ||W||_1 + l2 ||W||^2 / 2
#pragma once

#include "core/report.hpp"
#include "solvers/linear/penalty.hpp"

namespace pylinclf {

enum class Method { kAuto, kCoordinateDescent, kNewton };

struct LinearProblem {
  LossKind loss;
  Indices labels;
  Index classes;
  Values costs;
  Penalty penalty;  // if l1 is zero, l2 is one or zero
  bool has_intercept;
  Method method;
  StopRule rule;

  // Softmax is one problem with many outputs. Two classes are one problem, of class 1.
  Index subproblems() const { return loss == LossKind::kSoftmax || classes == 2 ? 1 : classes; }
  Index outputs() const { return loss == LossKind::kSoftmax ? classes : 1; }
  Targets targets(Index subproblem) const {
    return {labels, costs, classes, classes == 2 ? 1 : subproblem};
  }
};

// `models` holds one model per subproblem, as start and as result. `slopes`, unless empty, gets
// each subproblem's dual point.
std::vector<Report> train_linear(const Design& design, const LinearProblem& problem,
                                 std::span<double> models, std::span<double> slopes, Team& team);

// The smooth, L2 or unpenalised case, for rows that may be anywhere.
// `least_cost` is the smallest positive cost of a row.
Report train_by_newton(LossSum& data, LossKind loss, double l2, double least_cost,
                       std::span<double> model, Monitor& monitor, Team& team);

}  // namespace pylinclf
