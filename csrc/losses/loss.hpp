// The loss of each row, as a function of its scores. It knows nothing of X.
#pragma once

#include <memory>

#include "../core/team.hpp"
#include "targets.hpp"

namespace pylinclf {

enum class LossKind { kLogistic, kSoftmax, kHinge, kSquaredHinge, kSquared, kTube, kSquaredTube };

inline bool is_regression(LossKind kind) {
  return kind == LossKind::kTube || kind == LossKind::kSquaredTube;
}
// Such a loss has no curvature, and no slope at its kinks.
inline bool is_piecewise_linear(LossKind kind) {
  return kind == LossKind::kHinge || kind == LossKind::kTube;
}

// One point of a line search: the value at a step length, and its first two derivatives.
struct LinePoint {
  double value = 0, slope = 0, curvature = 0;

  LinePoint operator+(LinePoint other) const {
    return {value + other.value, slope + other.slope, curvature + other.curvature};
  }
  // The same function, this much further on, if it is quadratic.
  LinePoint at(double length) const {
    return {value + length * (slope + length * curvature / 2), slope + length * curvature,
            curvature};
  }
};

// Arrays are [row][output], for `count` rows from `first` on. A slope is the derivative of a row's
// loss by one of its scores. The row's Hessian is diag(h), where h are its curvatures. For softmax
// it is diag(h) - h h' / cost.
class Loss {
 public:
  Loss(Targets given, Index output_count) : targets(given), outputs(output_count) {}
  virtual ~Loss() = default;

  // Returns the sum of the losses.
  virtual double evaluate(Index first, Index count, const double* scores, double* slopes,
                          double* curvatures) const = 0;

  // -conjugate(slopes) of one row with a positive cost.
  virtual double dual(Index row, const double* slopes) const = 0;

  // The float32 form of evaluate(), if there is one. It only speeds up the first steps of a fit.
  virtual simd::MarginKind vector_form() const { return simd::MarginKind::kNone; }

  Index rows() const { return std::ssize(targets.costs); }
  Index classes() const { return class_count(outputs); }
  // In a regression, the rows that pull the scores up are one class, and the rest another.
  Index class_of(Index row, const double* slopes) const {
    if (targets.is_regression()) return slopes[0] < 0;
    return outputs > 1 ? targets.labels[row] : targets.labels[row] == targets.positive;
  }

  // vectors[i] = Hessian[i] vectors[i]
  void apply_hessians(Index first, Index count, const double* curvatures, double* vectors) const;
  double hessian_entry(Index row, const double* row_curvatures, Index a, Index b) const;

  // The total loss at scores + length * direction. With no direction, just its value.
  LinePoint along(Values scores, Values direction, double length, Team& team) const;

  // flows[c][o] is the total slope of class c's rows on the score of another class o. See
  // balancing_factors().
  Vector class_flows(Values slopes) const;

  // Multiplies each row's slopes by its class's factor, and returns the total of dual().
  double scale_to_dual(Index first, Index count, Values factors, double* slopes) const;

  const Targets targets;
  const Index outputs;
};

std::unique_ptr<Loss> make_loss(LossKind kind, Targets targets);

// The best intercepts of a model with no weights. They are zero for a loss with no formula for
// them.
Vector null_intercepts(LossKind kind, const Loss& loss);

// The hinge or the tube in an augmented Lagrangian. For the hinge that is the maximum over
// 0 <= a <= c of a (1 - m) - (a - multiplier)^2 / (2 c sharpness). The multipliers are given as
// slopes. It refers to both arguments as they change.
std::unique_ptr<Loss> make_smoothed_loss(Targets targets, Values multipliers,
                                         const double& sharpness);

// A free intercept makes the dual require that the slopes sum to zero. Scaling a row's slopes by a
// factor in [0, 1] keeps them in the conjugate's domain, and one factor for each class is enough:
// the stationary distribution of the Markov chain whose rates are the flows.
Vector balancing_factors(Vector flows, Index classes);

}  // namespace pylinclf
