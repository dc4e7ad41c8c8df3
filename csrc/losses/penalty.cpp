#include "penalty.hpp"

#include "../simd/dispatch.hpp"

namespace pylinclf {
namespace {

// The penalty's conjugate at -correlation, which the dual objective subtracts.
double conjugate(Penalty penalty, ModelShape shape, Values model, Values correlation) {
  if (penalty.is_ridge()) return simd::dot(correlation, correlation) / (2 * penalty.l2);
  double total = 0;
  if (penalty.is_uniform()) {
    for (const double c : correlation)
      total += std::pow(std::max(std::abs(c) - penalty.l1, 0.0), 2);
    return total > 0 ? total / (2 * penalty.l2) : 0;
  }
  for (Index j = 0; j < std::ssize(correlation); ++j)
    total += penalty.at(shape, j).conjugate(-correlation[j], model[j]);
  return total;
}

struct Shrinkage {
  double factor, conjugate;
};

// Without an L2 term, the conjugate is infinite where a correlation exceeds l1, and the dual point
// must shrink until none does. A small L2 term, or a distant bound, makes that the better choice
// too. A weight that presses on its bound sets no such limit.
Shrinkage shrink_to_l1(Penalty penalty, ModelShape shape, Values model, Values correlation) {
  if (penalty.is_uniform()) {
    const double largest = simd::max_magnitude(correlation.data(), correlation.size());
    return {largest > penalty.l1 ? penalty.l1 / largest : 1, 0};
  }
  const auto limit = [&](Index j) {
    const WeightPenalty own = penalty.at(shape, j);
    const double bound = correlation[j] > 0 ? own.bounds.lower : own.bounds.upper;
    return own.l1 == 0 || model[j] == bound ? kInfinity : own.l1;
  };
  Shrinkage shrunk{1, 0};
  for (Index j = 0; j < std::ssize(correlation); ++j)
    shrunk.factor = std::min(shrunk.factor, limit(j) / std::abs(correlation[j]));
  for (Index j = 0; j < std::ssize(correlation); ++j) {
    const double pull = std::clamp(-shrunk.factor * correlation[j], -limit(j), limit(j));
    shrunk.conjugate += penalty.at(shape, j).conjugate(pull, model[j]);
  }
  return shrunk;
}

}  // namespace

double WeightPenalty::conjugate(double pull, double w) const {
  if (is_free()) return pull * w;
  const double excess = pull - std::clamp(pull, -l1, l1);
  const double best = bounds.clamp(excess == 0 ? 0 : excess / l2);
  if (std::isinf(best)) return kInfinity;
  return best * (pull - std::copysign(l1, best) - l2 * best / 2);
}

void Penalty::check(Index feature_count) const {
  require(l1 >= 0 && l2 >= 0 && std::isfinite(l1 + l2), "the penalty is invalid");
  require(is_uniform() || std::ssize(features) == feature_count,
          "the penalty must have an entry for each feature");
  for (const auto [factor, bounds] : features) {
    require(factor >= 0 && std::isfinite(factor * (l1 + l2)),
            "a penalty factor must be finite, and not negative");
    require(bounds.lower <= bounds.upper && std::isfinite(bounds.clamp(0)),
            "a feature's bounds hold no number");
  }
}

double Penalty::value(ModelShape shape, Values model) const {
  const Values weights = model.first(shape.weight_count());
  if (is_uniform()) {
    const double ridge = l2 * simd::dot(weights, weights) / 2;
    if (l1 == 0) return ridge;
    const auto size = [](double w) { return std::abs(w); };
    return ridge +
           l1 * std::transform_reduce(weights.begin(), weights.end(), 0.0, std::plus{}, size);
  }
  double total = 0;
  for (Index j = 0; j < std::ssize(weights); ++j) total += at(shape, j).change(0, weights[j]);
  return total;
}

void Penalty::move_into_bounds(ModelShape shape, std::span<double> model) const {
  for (Index j = 0; !is_uniform() && j < shape.weight_count(); ++j)
    model[j] = at(shape, j).bounds.clamp(model[j]);
}

double dual_bound(LossSum& data, Penalty penalty, Values model) {
  const Index classes = class_count(data.shape.outputs);
  Vector factors = data.shape.has_intercept ? balancing_factors(data.class_flows(), classes)
                                            : Vector(classes, 1);
  Vector sums(data.shape.size());
  const Values correlation = Values(sums).first(data.shape.weight_count());
  const double loss_share = data.dual_sums(factors, sums);
  const double bound = loss_share - conjugate(penalty, data.shape, model, correlation);
  if (penalty.l1 == 0) return std::max(bound, 0.0);

  const Shrinkage shrunk = shrink_to_l1(penalty, data.shape, model, correlation);
  for (double& factor : factors) factor *= shrunk.factor;
  return std::max(bound, data.dual_sums(factors, {}) - shrunk.conjugate);
}

double estimate_gap(Penalty penalty, ModelShape shape, Values model, Values gradient, double loss) {
  gradient = gradient.first(shape.weight_count());
  const double value = penalty.value(shape, model),
               alignment = simd::dot(gradient, model.first(gradient.size()));
  const auto [shrink, shrunk_conjugate] = shrink_to_l1(penalty, shape, model, gradient);
  const double as_it_is = value + alignment + conjugate(penalty, shape, model, gradient);
  const double shrunk =
      value + shrink * alignment + shrunk_conjugate + std::pow(1 - shrink, 2) * loss;
  return std::max(0.0, std::min(as_it_is, shrunk));
}

}  // namespace pylinclf
