#include "../../design/passes.hpp"
#include "../../simd/dispatch.hpp"
#include "linear_solver.hpp"

namespace pylinclf {

Values SharedRows::squared_norms() {
  const std::lock_guard lock(mutex_);
  if (squared_norms_.empty()) squared_norms_ = squared_row_norms(design, team_);
  return squared_norms_;
}

const Columns& SharedRows::columns() {
  const std::lock_guard lock(mutex_);
  return columns_ ? *columns_ : columns_.emplace(design, team_);
}

Values SharedRows::products() {
  const std::lock_guard lock(mutex_);
  if (!row_products_.empty()) return row_products_;
  Vector upper(design.rows() * design.rows());  // the deadline may abandon it
  row_products(design, upper, team_);
  return row_products_ = std::move(upper);
}

Gram& SharedRows::gram() {
  const std::lock_guard lock(mutex_);
  if (gram_) return *gram_;
  Matrix X = design.matrix();
  if (const double* centre = design.centre()) {
    centred_values_.reserve(design.entries());
    for (Index row = 0; row < X.rows; ++row) {
      for_each_entry(X, row,
                     [&](Index col, double x) { centred_values_.push_back(x - centre[col]); });
    }
    X.values = centred_values_.data();
    X.value_bytes = sizeof(double);
    X.row_stride = X.cols;
    X.col_stride = 1;
  }
  products_.emplace(X.rows, X.rows);
  products_->leaf(products_->compare(X, X, simd::Overlap::kProduct, false),
                  simd::make_formula("power"));
  gram_.emplace(*products_, team_).try_single_precision();
  return *gram_;
}

double stiffness(const LinearProblem& problem, SharedRows& rows, double scale) {
  return scale * simd::dot(problem.rows.costs, rows.squared_norms()) / rows.design.rows();
}

}  // namespace pylinclf
