// Support vector regression. With f = w . phi(x) + b,
//
//   epsilon-SVR:  minimise  ||w||^2 / 2 + sum_i C_i max(0, |y_i - f(x_i)| - epsilon)
//   nu-SVR:       the same plus nu epsilon sum_i C_i, over epsilon too
//
// In the dual a row has two variables: 0 <= alpha <= C_i for the tube's upper side, and
// -C_i <= -alpha* <= 0 for its lower side. Its coefficient is their sum. In nu-SVR (Schoelkopf,
// Smola, Williamson and Bartlett, 2000) each side is a group, of size nu sum(C_i) / 2.
#pragma once

#include "svm_problem.hpp"

namespace pylinclf {

struct SvrProblem {
  Values targets;
  double epsilon;
  SvmSettings settings;      // if the targets' spread is under 1, `tol` is relative to it
  std::optional<double> nu;  // asks for nu-SVR, which ignores `epsilon`
};

// Infinite bounds ask epsilon-SVR for a hard tube. It ends as unbounded if no tube holds all rows,
// or only one whose ||w|| times the data's radius is over 2e6 times the targets' range.
void train_svr(TiledGram& gram, const SvrProblem& problem, SvmSolution solution, Team& team);

}  // namespace pylinclf
