// The perceptron (Rosenblatt, 1958), which seeks y (w . x + b) > 0 in all rows.
// For each row in turn, if y (w . x + b) <= 0:  w += c y x,  b += c y.
#pragma once

#include "../../design/design.hpp"
#include "../mistake_rule.hpp"

namespace pylinclf {

// The start and the result of each one-vs-rest problem. The mean of a model over all its visits to
// rows so far is model - lag / visits.
struct PerceptronState {
  std::span<double> models;  // [problem][features + 1]
  std::span<double> lags;    // the same if the options ask for averages, and empty otherwise
  std::span<Index> visits;   // [problem]
};

std::vector<Report> train_perceptron(const Design& design, LabelledRows rows,
                                     const PerceptronOptions& options, PerceptronState state,
                                     Team& team);

// One problem's mean weights after `later` visits that changed none of them. Returns whether `mean`
// is as it should be after `visits`, which shows that nobody has edited it.
bool advance_mean(Values mean, Values model, Values lag, Index visits, Index later,
                  std::span<double> advanced);

}  // namespace pylinclf
