#include "linear_problem.hpp"

namespace pylinclf {

void LinearProblem::check(const Matrix& X) const {
  const bool has_label_sets = label_sets.count() > 0;
  const bool is_regression = traits().is_regression, is_softmax = traits().is_softmax;
  require_row_for_each_class(rows.classes, has_label_sets || is_regression ? 2 : X.rows);
  require(!is_softmax || rows.classes > 2, "softmax needs three classes or more");
  require(is_regression != rows.real.values.empty() &&
              !(has_label_sets && (is_regression || is_softmax)),
          "the targets do not suit the loss");
  require(!traits().is_least_squares || rows.real.epsilon == 0, "least squares has no epsilon");
  penalty.check(X.cols);
  require(rule.tol >= 0, "tol must not be negative");
  require(steps() > 0 && scales[0] > 0 && std::ranges::is_sorted(scales),
          "scales must be positive, and must not fall");
  require_finite(scales, steps(), "scales");
  require(steps() == 1 || !(penalty.is_none() || is_hard), "a path needs a penalty");
  require(!is_hard || (is_regression && traits().is_svm), "only a tube can be hard");
  const double largest_cost = simd::max_magnitude(rows.costs);
  require_in_range(!std::isfinite(largest_cost) || std::isfinite(largest_cost * scales.back()),
                   "C times the weights overflows: their magnitude is too large");
  if (!start.empty()) require_finite(start, all_outputs() * (X.cols + 1), "start");
  if (!has_label_sets) return rows.check(X.rows);
  require_costs(rows.costs, X.rows);
  label_sets.check(X.rows);
}

}  // namespace pylinclf
