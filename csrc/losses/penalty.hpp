// The elastic net, with a factor and bounds for each feature j that hold for all its outputs:
//
//   sum_j factor_j (l1 |w_j| + l2 w_j^2 / 2),  where lower_j <= w_j <= upper_j,
//
// and the duality gap of a loss plus this penalty.
#pragma once

#include <cmath>

#include "loss_sum.hpp"

namespace pylinclf {

struct Bounds {
  double lower = -kInfinity, upper = kInfinity;

  double clamp(double w) const { return std::min(std::max(w, lower), upper); }
  bool surround(double w) const { return lower < w && w < upper; }
};

// The penalty on one weight w, which must be within its bounds. The default is an intercept's.
struct WeightPenalty {
  double l1 = 0, l2 = 0;
  Bounds bounds = {};

  bool is_free() const { return l1 == 0 && l2 == 0; }

  double change(double from, double to) const {
    return l1 * (std::abs(to) - std::abs(from)) + l2 * (to - from) * (to + from) / 2;
  }

  // The minimiser over v of penalty(v) + slope (v - w) + curvature (v - w)^2 / 2.
  double minimise(double w, double slope, double curvature) const {
    const double pull = curvature * w - slope;
    if (std::abs(pull) <= l1) return bounds.clamp(0);
    return bounds.clamp(w - (slope + l2 * w + std::copysign(l1, pull)) / (curvature + l2));
  }

  // How far zero is from slope + the penalty's subdifferential at w.
  double violation(double w, double slope) const {
    const double smooth = slope + l2 * w;
    const double to_fall = w > bounds.lower ? smooth + (w > 0 ? l1 : -l1) : 0;
    const double to_rise = w < bounds.upper ? (w < 0 ? l1 : -l1) - smooth : 0;
    return std::max(std::max(to_fall, to_rise), 0.0);
  }

  // A quick test, which most weights of a sparse model fail.
  bool may_leave_zero(double slope) const {
    return std::abs(slope) > l1 && violation(0, slope) > 0;
  }

  // The stretch around w on which the penalty is a quadratic, and its derivatives in there.
  Bounds piece(double w) const {
    if (l1 == 0) return bounds;
    return {w < 0 ? bounds.lower : bounds.clamp(0), w > 0 ? bounds.upper : bounds.clamp(0)};
  }
  double slope(double w) const { return l2 * w + std::copysign(l1, w); }
  double curvature() const { return l2; }

  // The maximum over v of pull v - penalty(v). A free weight is held at w.
  double conjugate(double pull, double w) const;
};

struct FeaturePenalty {
  double factor = 1;
  Bounds bounds = {};
};

struct Penalty {
  double l1 = 0, l2 = 0;
  std::span<const FeaturePenalty> features = {};  // empty if all have the default

  // Throws std::invalid_argument unless it is a penalty on so many features.
  void check(Index feature_count) const;

  bool is_uniform() const { return features.empty(); }
  bool is_ridge() const { return is_uniform() && l1 == 0; }
  bool is_none() const { return is_ridge() && l2 == 0; }
  bool is_plain_l2() const { return is_ridge() && l2 == 1; }

  WeightPenalty at(ModelShape shape, Index coordinate) const {
    if (coordinate >= shape.weight_count()) return {};
    if (is_uniform()) return {l1, l2};
    const auto [factor, bounds] = features[shape.feature_and_output(coordinate).first];
    return {factor * l1, factor * l2, bounds};
  }

  double value(ModelShape shape, Values model) const;
  void move_into_bounds(ModelShape shape, std::span<double> model) const;
};

// The dual objective at a feasible point near the data's current slopes: a true lower bound. The
// model helps to choose that point. Its free weights are held where they are, so if there are any,
// the bound is true once they have settled: see FreeWeights.
double dual_bound(LossSum& data, Penalty penalty, Values model);

// The dual can exceed the primal only by rounding, and the excess then measures that rounding.
// Counting such a gap as zero would claim more accuracy than float64 has.
inline double gap_between(double primal, double dual) { return std::abs(primal - dual); }

// An objective that overflows proves nothing.
inline bool is_closed(double gap, double primal, double tol) {
  return gap <= tol * primal && gap < kInfinity;
}

// About what primal - dual_bound() would be, from the loss and its gradient, with no pass over X.
double estimate_gap(Penalty penalty, ModelShape shape, Values model, Values gradient, double loss);

}  // namespace pylinclf
