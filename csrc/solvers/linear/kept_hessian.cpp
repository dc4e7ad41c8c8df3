#include "kept_hessian.hpp"

#include <cmath>

#include "../../simd/dispatch.hpp"
#include "l2_objective.hpp"

namespace pylinclf {
namespace {

// A step with the kept matrix shrinks the gradient by about its relative error.
constexpr double kLargestError = 0.03;

}  // namespace

void KeptHessianSum::keep_hessian() {
  keeps_hessian_ = shape.size() <= kLargestHessian && costs().hessian > cholesky_cost(shape.size());
}

void KeptHessianSum::scale_costs(double factor) {
  for (double& entry : hessian_) entry *= factor;
  for (double& slope : last_gradient_) slope *= factor;
}

double KeptHessianSum::evaluate(Values model, std::span<double> gradient) {
  const double value = RowLossSum::evaluate(model, gradient);
  if (!keeps_hessian_) return value;
  if (!hessian_.empty()) update(model, gradient);
  last_model_.assign(model.begin(), model.end());
  last_gradient_.assign(gradient.begin(), gradient.end());
  return value;
}

void KeptHessianSum::add_hessian(std::span<double> upper) {
  if (!keeps_hessian_) return RowLossSum::add_hessian(upper);
  const Index side = shape.size();
  if (hessian_.empty()) {
    hessian_.resize(side * side);
    RowLossSum::add_hessian(hessian_);
    for (Index i = 0; i < side; ++i) {
      for (Index j = 0; j < i; ++j) hessian_[i * side + j] = hessian_[j * side + i];
    }
  }
  for (Index i = 0; i < side; ++i) {
    simd::add_scaled(1, Values(hessian_).subspan(i * (side + 1), side - i),
                     upper.subspan(i * (side + 1)));
  }
}

void KeptHessianSum::update(Values model, Values gradient) {
  const Index side = shape.size(), moving = shape.has_intercept ? side : shape.weight_count();
  const auto row = [&](Index i) { return std::span(hessian_).subspan(i * side, side); };
  Vector step(side), change(side), expected(side);
  for (Index i = 0; i < side; ++i) step[i] = model[i] - last_model_[i];
  if (simd::max_magnitude(step) == 0) return;
  double errors = 0, sizes = 0;  // squared, in the metric of the diagonal
  for (Index i = 0; i < moving; ++i) {
    change[i] = gradient[i] - last_gradient_[i];
    expected[i] = simd::dot(row(i), step);
    errors += std::pow(change[i] - expected[i], 2) / (row(i)[i] + 1);
    sizes += std::pow(expected[i], 2) / (row(i)[i] + 1);
  }
  const double curvature = simd::dot(step, change), expected_curvature = simd::dot(step, expected);
  if (!(errors <= kLargestError * kLargestError * sizes && curvature > 0 && expected_curvature > 0))
    return hessian_.clear();
  for (Index i = 0; i < moving; ++i) {
    simd::add_scaled(change[i] / curvature, change, row(i));
    simd::add_scaled(-expected[i] / expected_curvature, expected, row(i));
  }
}

}  // namespace pylinclf
