#include "kernel_objective.hpp"

#include "../../design/passes.hpp"
#include "../../losses/penalty.hpp"
#include "../../simd/dispatch.hpp"
#include "../hessian.hpp"

namespace pylinclf {

KernelObjective::KernelObjective(Gram& gram, const Loss& loss, LandmarkBasis span,
                                 bool has_intercept, Team& team)
    : gram_(gram),
      loss_(loss),
      span_(span),
      team_(team),
      cells_(loss.rows() * loss.outputs),
      all_rows_(index_range(0, loss.rows())),
      projected_(span.features, loss, has_intercept, team) {}

Vector KernelObjective::kernel_times(Values coef, Index outputs) {
  Vector sums(coef.size());
  if (std::ranges::any_of(coef, [](double value) { return value != 0; })) {
    gram_.product(all_rows_, all_rows_, coef, outputs, Precision::kDouble, sums);
  }
  return sums;
}

Vector KernelObjective::make_point(Values coef, Values intercepts) {
  Vector point(coef.begin(), coef.end());
  const Vector function = kernel_times(coef, loss_.outputs);
  point.insert(point.end(), function.begin(), function.end());
  point.insert(point.end(), intercepts.begin(), intercepts.end());
  return point;
}

Vector KernelObjective::scores_of(Values function, Values intercepts) const {
  Vector scores(function.begin(), function.end());
  for (Index cell = 0; cell < cells_; ++cell) scores[cell] += intercepts[cell % loss_.outputs];
  return scores;
}

void KernelObjective::write_gradient(Values coef, Values slopes, std::span<double> out) const {
  std::ranges::fill(out, 0);
  for (Index cell = 0; cell < cells_; ++cell) {
    out[cells_ + cell] = coef[cell] + slopes[cell];
    if (projected_.shape.has_intercept) out[2 * cells_ + cell % loss_.outputs] += slopes[cell];
  }
}

double KernelObjective::evaluate(Values point, std::span<double> gradient) {
  point_ = point;
  projected_.scores = scores_of(function_of(point), intercepts_of(point));
  const double loss = loss_.evaluate(0, loss_.rows(), projected_.scores.data(),
                                     projected_.slopes.data(), projected_.curvatures.data());
  write_gradient(coef_of(point), projected_.slopes, gradient);
  return value_ = loss + simd::dot(coef_of(point), function_of(point)) / 2;
}

void KernelObjective::hessian_product(Values vector, std::span<double> out) {
  Vector bent = scores_of(function_of(vector), intercepts_of(vector));
  loss_.apply_hessians(0, loss_.rows(), projected_.curvatures.data(), bent.data());
  write_gradient(coef_of(vector), bent, out);
}

Index KernelObjective::prepare_preconditioner(Index) {
  constexpr Index kMostProducts = 500;
  is_factored_ = factor_hessian(projected_, 1, 0, cholesky_, team_);
  return kMostProducts;
}

void KernelObjective::precondition(Values residual, std::span<double> out) {
  const Index outputs = loss_.outputs;
  const Values pull = function_of(residual);
  const Vector function = kernel_times(pull, outputs);
  std::ranges::copy(pull, out.begin());
  std::ranges::copy(function, out.begin() + cells_);
  std::ranges::copy(intercepts_of(residual), out.begin() + 2 * cells_);
  if (!is_factored_) return;

  // Within the landmarks' span, replace the identity by the inverse Hessian.
  const ModelShape shape = span_.features.shape(outputs, false);
  Vector within(shape.size());
  sum_rows(span_.features, shape, pull, within, team_);
  std::ranges::copy(intercepts_of(residual), within.begin() + shape.weight_count());
  Vector correction = within;
  cholesky_.solve(correction);
  std::copy(correction.begin() + shape.weight_count(), correction.end(), out.begin() + 2 * cells_);
  simd::add_scaled(-1, within, correction);

  Vector function_change(cells_), coef_change(span_.landmarks.size() * outputs);
  compute_scores(span_.features, shape, correction, function_change, team_);
  compute_scores(span_.basis, shape, correction, coef_change, team_);
  simd::add_scaled(1, function_change, out.subspan(cells_));
  for (Index k = 0; k < std::ssize(coef_change); ++k) {
    out[span_.landmarks[k / outputs] * outputs + k % outputs] += coef_change[k];
  }
}

void KernelObjective::aim(Values direction) {
  direction_scores_ = scores_of(function_of(direction), intercepts_of(direction));
  penalty_line_ = {simd::dot(coef_of(point_), function_of(point_)) / 2,
                   simd::dot(coef_of(point_), function_of(direction)),
                   simd::dot(coef_of(direction), function_of(direction))};
}

LinePoint KernelObjective::along(double length) {
  return loss_.along(projected_.scores, direction_scores_, length, team_) +
         penalty_line_.at(length);
}

// The primal and the dual both come from a new product with K, because the f that the steps update
// has drifted from K a by rounding.
double KernelObjective::duality_gap(double) {
  const Index outputs = loss_.outputs;
  const Vector factors = projected_.shape.has_intercept
                             ? balancing_factors(projected_.class_flows(), loss_.classes())
                             : Vector(loss_.classes(), 1);
  Vector slopes = projected_.slopes;
  double dual = loss_.scale_to_dual(0, loss_.rows(), factors, slopes.data());

  Vector both(2 * cells_), function(cells_);
  for (Index cell = 0; cell < cells_; ++cell) {
    both[2 * cell] = point_[cell];
    both[2 * cell + 1] = slopes[cell];
  }
  const Vector products = kernel_times(both, 2 * outputs);
  for (Index cell = 0; cell < cells_; ++cell) {
    function[cell] = products[2 * cell];
    dual -= slopes[cell] * products[2 * cell + 1] / 2;
  }
  fresh_value_ = loss_.along(scores_of(function, intercepts_of(point_)), {}, 0, team_).value +
                 simd::dot(coef_of(point_), function) / 2;
  require(fresh_value_ > 0 && dual < 2 * fresh_value_,
          "the kernel is not positive semi-definite on these rows (see kernels.check_mercer), or "
          "its magnitude is too large for float64 and X needs scaling");
  // Newton's method compares the gap with the running value. It must hold against either.
  return gap_between(fresh_value_, dual) * std::max(1.0, value_ / fresh_value_);
}

}  // namespace pylinclf
