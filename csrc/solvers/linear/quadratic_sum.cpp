#include "quadratic_sum.hpp"

#include <cmath>

#include "../../simd/dispatch.hpp"

namespace pylinclf {
namespace {

// The terms of a value may be this many times its size, and their rounding this share of `tol`.
constexpr double kTolerableCancellation = 500, kShareOfTol = 0.01;

void multiply(std::span<double> values, double factor) {
  for (double& value : values) value *= factor;
}

}  // namespace

double size_of_terms(Values vector, Values diagonal) {
  double size = 0;
  for (size_t j = 0; j < vector.size(); ++j) size += std::abs(vector[j]) * std::sqrt(diagonal[j]);
  return size;
}

QuadraticSum::QuadraticSum(RowLossSum& rows, double tol)
    : LossSum(rows.shape),
      rows_(rows),
      most_cancellation_(std::min(kTolerableCancellation, kShareOfTol * tol / kEpsilon)) {}

double QuadraticSum::evaluate(Values model, std::span<double> gradient) {
  if (!std::ranges::equal(model, at_.model)) {
    at_.model.assign(model.begin(), model.end());
    at_.gradient.resize(model.size());
    if (hessian_.empty() || !move_from_anchor()) {
      at_.value = rows_.evaluate(model, at_.gradient);
      anchor_ = at_;
    }
  }
  std::ranges::copy(at_.gradient, gradient.begin());
  multiply(gradient, scale_);
  return scale_ * at_.value;
}

// Returns whether the result is accurate.
bool QuadraticSum::move_from_anchor() {
  Vector step = at_.model;
  simd::add_scaled(-1, anchor_.model, step);
  at_.gradient = anchor_.gradient;
  add_product(1, step, at_.gradient);
  at_.value =
      anchor_.value + (simd::dot(anchor_.gradient, step) + simd::dot(at_.gradient, step)) / 2;
  const double size = size_of_terms(step, diagonal_) + std::sqrt(2 * anchor_.value);
  return size * size / 2 <= most_cancellation_ * at_.value && std::isfinite(at_.value);
}

void QuadraticSum::add_product(double factor, Values vector, std::span<double> out) const {
  const size_t side = vector.size();
  for (size_t j = 0; j < side; ++j) {
    if (vector[j] != 0)
      simd::add_scaled(factor * vector[j], Values(hessian_).subspan(j * side, side), out);
  }
}

void QuadraticSum::hessian_product(Values vector, std::span<double> out) {
  if (hessian_.empty()) {
    rows_.hessian_product(vector, out);
    return multiply(out, scale_);
  }
  std::ranges::fill(out, 0);
  add_product(scale_, vector, out);
}

void QuadraticSum::hessian_diagonal(std::span<double> out) {
  if (hessian_.empty()) {
    rows_.hessian_diagonal(out);
  } else {
    std::ranges::copy(diagonal_, out.begin());
  }
  multiply(out, scale_);
}

const Vector& QuadraticSum::hessian() {
  const Index side = shape.size(), moving = shape.features + shape.has_intercept;
  if (hessian_.empty()) {
    Vector matrix(side * side);  // the deadline may abandon it
    rows_.add_hessian(matrix);
    for (Index i = 0; i < side; ++i) {
      for (Index j = 0; j <= i; ++j)
        matrix[i * side + j] = matrix[j * side + i] = i < moving ? matrix[j * side + i] : 0;
      diagonal_.push_back(matrix[i * (side + 1)]);
    }
    hessian_ = std::move(matrix);
  }
  return hessian_;
}

void QuadraticSum::add_hessian(std::span<double> upper) {
  simd::add_scaled(scale_, hessian(), upper);
}

Vector QuadraticSum::hessian_on(Indices set) {
  const Values whole = hessian();
  Vector part;
  part.reserve(set.size() * set.size());
  for (const Index i : set) {
    for (const Index j : set) part.push_back(scale_ * whole[i * shape.size() + j]);
  }
  return part;
}

void QuadraticSum::aim(Values direction) {
  Vector bend(direction.size());
  hessian_product(direction, bend);
  line_ = {scale_ * at_.value, scale_ * simd::dot(at_.gradient, direction),
           simd::dot(direction, bend)};
}

Vector QuadraticSum::class_flows() {
  rows_.move_to(at_.model);
  return rows_.class_flows();
}

double QuadraticSum::dual_sums(Values factors, std::span<double> correlation) {
  rows_.move_to(at_.model);
  const double share = rows_.dual_sums(factors, correlation);
  multiply(correlation, scale_);
  return scale_ * share;
}

}  // namespace pylinclf
