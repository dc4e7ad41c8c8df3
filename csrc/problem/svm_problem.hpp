// A support vector machine's optimisation problem. With f = w . phi(x) + b, it minimises
// ||w||^2 / 2 plus
//
//   C-SVC:        sum_i C_i max(0, 1 - y_i f(x_i)),  for each pair of classes
//   nu-SVC:       sum_i C_i (max(0, rho - y_i f(x_i)) - nu rho),  over the margin rho too
//   epsilon-SVR:  sum_i C_i max(0, |y_i - f(x_i)| - epsilon)
//   nu-SVR:       the same plus nu epsilon sum_i C_i,  over epsilon too
//   one class:    sum_i C_i (max(0, -f(x_i)) + nu b)
//
// A Gram gives phi(x_i) . phi(x_j).
#pragma once

#include "linear_problem.hpp"

namespace pylinclf {

enum class Machine { kClassifier, kRegressor, kOneClass };

struct SvmProblem {
  Machine machine;
  Indices labels;     // of a classifier
  Index classes = 2;  // any other machine counts as one pair
  RealTargets real;   // of a regressor
  // C_i, which bounds a row's dual variables. Zero drops the row. Infinity asks for a hard margin
  // or a hard tube.
  Values bounds;
  // Asks for a nu machine, as one class always is. Where a class is too light for it, a pair gets
  // the largest nu that it can have.
  std::optional<double> nu;
  StopRule rule;  // `tol` bounds the KKT violation
  // A path: the bounds times each of these. Each is one step, and starts from the one before.
  Values scales = kOneScale;

  Values start;                         // dual coefficients, [row][classes - 1]; or empty
  const Matrix* linear_rows = nullptr;  // X, if the kernel is the plain x . z
  Index cache_bytes = 200 * kMegabyte;
  bool shrinking = true;

  // Throws std::invalid_argument unless it is a problem on so many rows.
  void check(Index rows) const;

  Index steps() const { return std::ssize(scales); }
};

}  // namespace pylinclf
