// A linear model's optimisation problem:
//
//   minimise  sum_i c_i loss(y_i, x_i W + b) + penalty(W)
#pragma once

#include "../core/report.hpp"
#include "../losses/penalty.hpp"

namespace pylinclf {

inline constexpr double kOneScale[] = {1};

struct LinearProblem {
  LossKind loss;
  LabelledRows rows;
  Penalty penalty;  // a ridge has the most solvers if l2 is one
  bool has_intercept;
  StopRule rule;
  LabelSets label_sets;  // if there are any, they take the place of rows.labels
  // A path: the costs times each of these, which must not fall. Each is one step of the path.
  Values scales = kOneScale;

  Values start;  // a coefficient table, [all_outputs()][features + 1]; or empty
  // Asks for a tube that holds every row with a cost. If there is none, the fit ends as unbounded.
  bool is_hard = false;
  bool wants_slopes = false;        // which are the dual point
  std::string_view method, barred;  // a solver to begin with, and one to leave out, by name

  // Throws std::invalid_argument unless it is a problem on these rows.
  void check(const Matrix& X) const;

  const LossTraits& traits() const { return traits_of(loss); }
  Index steps() const { return std::ssize(scales); }
  Index all_outputs() const {
    return label_sets.count() ? label_sets.count() : output_count(rows.classes);
  }
  // Softmax is one problem with all the outputs. Any other loss has one problem for each output.
  Index outputs() const { return traits().is_softmax ? all_outputs() : 1; }
  Index subproblems() const { return all_outputs() / outputs(); }
};

}  // namespace pylinclf
