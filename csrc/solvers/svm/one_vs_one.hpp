// Support vector classification, one BoxQp for each pair of classes. With f = w . phi(x) + b,
//
//   C-SVC:   minimise  ||w||^2 / 2 + sum_i C_i max(0, 1 - y_i f(x_i))
//   nu-SVC:  minimise  ||w||^2 / 2 + sum_i C_i (max(0, rho - y_i f(x_i)) - nu rho)
//
// nu-SVC (Schoelkopf, Smola, Williamson and Bartlett, 2000) has the margin rho as a variable. In
// its dual each class is a group, whose alphas add up to nu sum(C_i) / 2. The result is divided by
// rho, which makes it the C-SVC of the bounds C_i / rho.
//
// Pairs are ordered (0, 1), (0, 2), ..., and the first class of a pair has y = +1. As in LIBSVM, a
// row of class c keeps its coefficient against class o in column o - (o > c).
#pragma once

#include "svm_problem.hpp"

namespace pylinclf {

struct SvmProblem {
  Indices labels;
  Index classes;
  SvmSettings settings;  // infinite bounds ask for a hard margin
  // Asks for nu-SVC. Where a class is too light for it, a pair gets the largest nu that it can
  // have.
  std::optional<double> nu;
};

// The column in which a row of class `own` keeps its coefficient against a rival, and the inverse.
constexpr Index column_against(Index rival, Index own) { return rival - (rival > own); }
constexpr Index rival_in(Index column, Index own) { return column + (column >= own); }

constexpr Index pair_count(Index classes) { return classes * (classes - 1) / 2; }

// The same, for a number of classes that comes from outside the library.
inline Index checked_pair_count(Index classes) {
  require(classes >= 2 && classes <= (1 << 20), "one-vs-one takes from 2 to 2^20 classes");
  return pair_count(classes);
}

// A pair ends as unbounded if it has no margin, or one under 1e-6 of the data's radius. For nu-SVC
// that is 1e-4, if many steps have not found it. The report of nu-SVC is about the problem above,
// but for its KKT violation, which is divided by rho.
//
// No pair is begun after an unbounded one, nor after the deadline unless all are brief. Such a pair
// keeps its start. Unless that is zero, its intercept and squared norm are NaN.
void train_svm(TiledGram& gram, const SvmProblem& problem, SvmSolution solution, Team& team);

}  // namespace pylinclf
