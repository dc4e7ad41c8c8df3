// The perceptron in feature space. For each row i in turn, if y_i f(x_i) <= 0:  alpha_i += c_i,
// where f(x) = sum_j alpha_j y_j (k(x_j, x) + 1), and the 1 is there only with an intercept.
#pragma once

#include "gram/gram.hpp"
#include "solvers/mistake_rule.hpp"

namespace pylinclf {

// `coef` is y alpha. Its mean over all visits so far is coef - lag / visits.
struct DualPerceptronState {
  std::span<double> coef;
  std::span<double> lag;
  std::span<Index> mistakes;
  Index& visits;
};

Report train_dual_perceptron(Gram& gram, Targets targets, const PerceptronOptions& options,
                             DualPerceptronState state, Control& control);

}  // namespace pylinclf
