// A fitted support vector machine: f(x) = sum_i coef_i k(x_i, x) + b, for each pair of classes.
//
// The layout is LIBSVM's. Pairs are ordered (0, 1), (0, 2), ..., and a positive decision is for the
// first class. A row of class c keeps its coefficient against class o in column o - (o > c). A
// machine that is not a classifier has one pair, and one coefficient for each row.
#pragma once

#include "../core/report.hpp"

namespace pylinclf {

// What a fit returns: a model for each step of its path.
//
// A pair that a fit has not begun keeps its start. Unless that is zero, its intercept and squared
// norm are NaN.
struct SvmModel {
  Vector coef;                  // [step][row][classes - 1]
  Vector intercepts;            // [step][pair]
  Vector squared_norms;         // [step][pair]: ||w||^2
  std::vector<Report> reports;  // [step][pair]
  // [step][pair][feature]: w, given `linear_rows`, unless it would be much larger than they are.
  Vector weights;
};

// The rows that have a coefficient, class by class, as predictions take them.
struct Support {
  std::vector<Index> rows, class_sizes;
  Vector coef;  // [support vector][classes - 1]
};

// From one step's `coef`.
Support support_of(Values coef, Indices labels, Index classes);

// The column in which a row of class `own` keeps its coefficient against a rival, and the inverse.
constexpr Index column_against(Index rival, Index own) { return rival - (rival > own); }
constexpr Index rival_in(Index column, Index own) { return column + (column >= own); }

constexpr Index pair_count(Index classes) { return classes * (classes - 1) / 2; }

// The same, for a number of classes that comes from outside the library.
inline Index checked_pair_count(Index classes) {
  require(classes >= 2 && classes <= (1 << 20), "one-vs-one takes from 2 to 2^20 classes");
  return pair_count(classes);
}

// The pair of a class and of one column of its coefficients.
constexpr Index pair_of(Index own, Index column, Index classes) {
  const Index rival = rival_in(column, own);
  const Index first = std::min(own, rival), second = std::max(own, rival);
  return pair_count(classes) - pair_count(classes - first) + second - first - 1;
}

}  // namespace pylinclf
