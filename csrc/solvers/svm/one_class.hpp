// The one-class SVM (Schoelkopf, Platt, Shawe-Taylor, Smola and Williamson, 2001):
//
//   minimise  ||w||^2 / 2 + sum_i C_i (max(0, rho - w . phi(x_i)) - nu rho)
//
// Its dual minimises alpha' K alpha / 2, with 0 <= alpha <= C_i and sum(alpha) = nu sum(C_i).
#pragma once

#include "../../gram/gram.hpp"
#include "../../model/svm_model.hpp"
#include "distinct_rows.hpp"

namespace pylinclf {

// The intercept is -rho, and if rho is under 1, `tol` is relative to it. After convergence, rows
// whose alpha is under its bound have positive decisions, so at most nu of the weight is outside.
void train_one_class(Gram& gram, const DistinctRows& distinct, const SvmProblem& problem,
                     SvmModel& model, Team& team);

}  // namespace pylinclf
