// Rosenblatt's perceptron. For each row in turn, if y (w . x + b) <= 0:  w += c y x,  b += c y.
#pragma once

#include "solvers/linear/design.hpp"
#include "solvers/mistake_rule.hpp"

namespace pylinclf {

// The mean of the model over all visits so far is model - lag / visits.
struct PerceptronState {
  std::span<double> model;
  std::span<double> lag;
  Index& visits;
};

Report train_perceptron(const Design& design, Targets targets, const PerceptronOptions& options,
                        PerceptronState state, Control& control);

}  // namespace pylinclf
