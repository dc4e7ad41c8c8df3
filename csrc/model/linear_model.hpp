// A fitted linear model, and its predictions in one pass over X.
#pragma once

#include "../core/report.hpp"
#include "../design/design.hpp"

namespace pylinclf {

// What a fit returns: a model for each step of its path.
struct LinearModel {
  // The features that have coefficients, or empty if all do. Those of the others are zero.
  std::vector<Index> columns;
  Vector tables;                // [step][output][coefficients, intercept]
  Vector slopes;                // if they were asked for: [step][subproblem][row][output]
  std::vector<Report> reports;  // [step][subproblem]
};

// The caller's arrays, read in place.
struct FittedModel {
  Values weights;      // [outputs][features], unless feature_major
  bool feature_major;  // [features][outputs], which sparse rows read faster
  Values intercepts;
};

// scores = X W + b, as [rows][outputs]. A NaN or an infinity in a row makes its scores not finite.
void predict_scores(const Design& design, FittedModel model, std::span<double> scores, Team& team);

// For dense rows and several outputs: the output with the highest score, from float32 arithmetic.
// It is -1 wherever rounding leaves that in doubt, or a score is not finite.
void predict_winners(const Design& design, FittedModel model, std::span<Index> winners, Team& team);

}  // namespace pylinclf
