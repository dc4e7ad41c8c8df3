#include "expression.hpp"

#include "../simd/finite.hpp"
#include "algebra.hpp"
#include "leaf.hpp"
#include "ratio.hpp"

namespace pylinclf {

namespace {

simd::Formula checked(simd::Formula formula) {
  require(
      formula.profile >= 0 && formula.profile < simd::ops().profile_count && formula.degree >= 0,
      "the formula is invalid");
  return formula;
}

Vector copy_of(Values values) { return {values.begin(), values.end()}; }

}  // namespace

Index Expression::add(std::unique_ptr<Node> node) {
  require(node->traits.height < kMaxHeight, "the kernel expression is nested too deeply");
  nodes_.push_back(std::move(node));
  return std::ssize(nodes_) - 1;
}

Index Expression::compare(const Matrix& left, const Matrix& right, simd::Overlap overlap,
                          bool is_distance) {
  Control control;
  Team alone(1, control);
  return compare(left, right, overlap, is_distance, alone);
}

Index Expression::compare(const Matrix& left, const Matrix& right, simd::Overlap overlap,
                          bool is_distance, Team& team) {
  require_shape(left.rows, right.rows);
  comparisons_.emplace_back(left, right, overlap, is_distance, team);
  return std::ssize(comparisons_) - 1;
}

Index Expression::leaf(Index comparison_id, simd::Formula formula) {
  return add(std::make_unique<Leaf>(comparison(comparison_id), comparison_id, checked(formula)));
}

Index Expression::ratio(Index comparison_id, Team& team) {
  const Node& overlap = node(leaf(comparison_id, {}));
  return add(std::make_unique<Ratio>(overlap, comparison(comparison_id), team));
}

Index Expression::constant(double value) { return add(std::make_unique<Constant>(value)); }

Index Expression::mapped(Index child, simd::Formula formula) {
  return add(std::make_unique<Mapped>(node(child), checked(formula)));
}

Index Expression::combined(Indices children, bool is_product) {
  std::vector<const Node*> operands;
  for (const Index child : children) operands.push_back(&node(child));
  return add(std::make_unique<Combined>(std::move(operands), is_product));
}

Index Expression::polynomial(Index child, Values coef) {
  return add(std::make_unique<PolynomialOf>(node(child), copy_of(coef)));
}

Index Expression::scaled(Index child, Values row_factors, Values col_factors) {
  require_finite(row_factors, rows_, "the scaling function's result");
  require_finite(col_factors, cols_, "the scaling function's result");
  return add(std::make_unique<Scaled>(node(child), copy_of(row_factors), copy_of(col_factors)));
}

Index Expression::stored(const Matrix& values, bool is_symmetric) {
  require_shape(values.rows, values.cols);
  return add(make_stored_source(values, is_symmetric));
}

Index Expression::function(BlockFunction block) {
  return add(make_python_source(std::move(block)));
}

Index Expression::compiled(CompiledKernel kernel, const Matrix& left, const Matrix& right,
                           Values params) {
  require_shape(left.rows, right.rows);
  return add(make_compiled_source(kernel, left, right, copy_of(params)));
}

Expression rbf_kernel(const Matrix& left, const Matrix& right, double gamma) {
  require(gamma >= 0 && std::isfinite(gamma), "gamma must be finite and not negative");
  Expression expression(left.rows, right.rows);
  const Index distance = expression.compare(left, right, simd::Overlap::kProduct, true);
  expression.leaf(distance, simd::make_formula("exp", -gamma));
  return expression;
}

}  // namespace pylinclf
