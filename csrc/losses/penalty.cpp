#include "penalty.hpp"

#include <cmath>

#include "../simd/dispatch.hpp"

namespace pylinclf {
namespace {

// Without an L2 term the conjugate is infinite outside a box, and the dual point must shrink by
// this factor to get in. A small L2 term makes that the better choice too.
double factor_into_box(Penalty penalty, Values correlation) {
  const double largest =
      simd::ops().rows.max_magnitude(correlation.data(), false, correlation.size());
  return largest > penalty.l1 ? penalty.l1 / largest : 1;
}

double conjugate(Penalty penalty, Values correlation) {
  if (penalty.l1 == 0) return simd::dot(correlation, correlation) / (2 * penalty.l2);
  double squares = 0;
  for (const double c : correlation)
    squares += std::pow(std::max(std::abs(c) - penalty.l1, 0.0), 2);
  return squares > 0 ? squares / (2 * penalty.l2) : 0;
}

}  // namespace

double Penalty::value(Values weights) const {
  double total = l2 * simd::dot(weights, weights) / 2;
  if (l1 == 0) return total;
  for (const double w : weights) total += l1 * std::abs(w);
  return total;
}

double Penalty::minimise(double w, double slope, double curvature) const {
  const double pull = curvature * w - slope;
  if (std::abs(pull) <= l1) return 0;
  return w - (slope + l2 * w + std::copysign(l1, pull)) / (curvature + l2);
}

double Penalty::violation(double w, double slope) const {
  return w == 0 ? std::max(std::abs(slope) - l1, 0.0)
                : std::abs(slope + l2 * w + std::copysign(l1, w));
}

double dual_bound(LossSum& data, Penalty penalty) {
  const Index classes = class_count(data.shape.outputs);
  Vector factors = data.shape.has_intercept ? balancing_factors(data.class_flows(), classes)
                                            : Vector(classes, 1);
  Vector sums(data.shape.size());
  const Values correlation = Values(sums).first(data.shape.weight_count());
  const double loss_share = data.dual_sums(factors, sums);
  const double bound = loss_share - conjugate(penalty, correlation);
  if (penalty.l1 == 0) return std::max(bound, 0.0);

  const double shrink = factor_into_box(penalty, correlation);
  for (double& factor : factors) factor *= shrink;
  return std::max(bound, data.dual_sums(factors, {}));
}

double estimate_gap(Penalty penalty, Values weights, Values loss_gradient, double loss) {
  const Values gradient = loss_gradient.first(weights.size());
  const double value = penalty.value(weights), alignment = simd::dot(weights, gradient);
  const double shrink = factor_into_box(penalty, gradient);
  return std::max(0.0, std::min(value + alignment + conjugate(penalty, gradient),
                                value + shrink * alignment + std::pow(1 - shrink, 2) * loss));
}

}  // namespace pylinclf
