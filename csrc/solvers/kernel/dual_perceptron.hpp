// The kernel perceptron (Aizerman, Braverman and Rozonoer, 1964), which seeks y_i f(x_i) > 0 in all
// rows. For each row i in turn, if y_i f(x_i) <= 0:  alpha_i += c_i,
// where f(x) = sum_j alpha_j y_j (k(x_j, x) + 1), and the 1 is there only with an intercept.
#pragma once

#include "../../gram/gram.hpp"
#include "../mistake_rule.hpp"

namespace pylinclf {

// The start and the result of each one-vs-rest problem. `coef` is y alpha, and its mean over all
// visits to rows so far is coef - lags / visits.
struct DualPerceptronState {
  std::span<double> coef;     // [problem][row]
  std::span<double> lags;     // [problem][row]
  std::span<Index> mistakes;  // [problem][row]
  std::span<Index> visits;    // [problem]
};

// `gram` is the kernel matrix of the labelled rows with themselves.
std::vector<Report> train_dual_perceptron(Gram& gram, LabelledRows rows,
                                          const PerceptronOptions& options,
                                          DualPerceptronState state, Index cache_bytes, Team& team);

}  // namespace pylinclf
