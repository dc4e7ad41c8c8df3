// Support vector regression (Vapnik, 1995). With f = w . phi(x) + b,
//
//   epsilon-SVR:  minimise  ||w||^2 / 2 + sum_i C_i max(0, |y_i - f(x_i)| - epsilon)
//   nu-SVR:       the same plus nu epsilon sum_i C_i, over epsilon too
//
// In the dual a row has two variables: 0 <= alpha <= C_i for the tube's upper side, and
// -C_i <= -alpha* <= 0 for its lower side. Its coefficient is their sum. In nu-SVR (Schoelkopf,
// Smola, Williamson and Bartlett, 2000) each side is a group, of size nu sum(C_i) / 2.
#pragma once

#include "../../gram/gram.hpp"
#include "../../model/svm_model.hpp"
#include "distinct_rows.hpp"

namespace pylinclf {

// If the targets' spread is under 1, `tol` is relative to it.
//
// Infinite bounds ask epsilon-SVR for a hard tube. It ends as unbounded if no tube holds all rows,
// or only one whose ||w|| times the data's radius is over 2e6 times the targets' range.
void train_regressor(Gram& gram, const DistinctRows& distinct, const SvmProblem& problem,
                     SvmModel& model, Team& team);

}  // namespace pylinclf
