// The loss of each row, as a function of its scores. It knows nothing of X.
#pragma once

#include <memory>

#include "../core/team.hpp"
#include "targets.hpp"

namespace pylinclf {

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
//
// A loss is convex and never negative, since tolerances are shares of the objective.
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

  // The best intercepts of a model with no weights, or zeros if there is no formula for them.
  virtual Vector null_intercepts() const { return Vector(outputs); }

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

// Solves for one row's slopes in the dual problem, with those of the other rows fixed.
class DualStepper {
 public:
  virtual ~DualStepper() = default;

  // Whether the slopes are at a bound, and would stay there if the scores changed by `slack`.
  virtual bool is_pinned(Index row, const double* scores, const double* slopes,
                         double slack) const = 0;
  // For a row of squared length q. If it is pinned, this returns false and sets nothing.
  virtual bool step(Index row, const double* scores, double q, double slack, const double* old,
                    double* next) = 0;
};

enum class LossKind {
  kLogistic,
  kSoftmax,
  kHinge,
  kSquaredHinge,
  kSquared,
  kTube,
  kSquaredTube,
  kSquaredError
};

// All that solvers, plans and rewrites know of a kind of loss. The defaults claim nothing.
struct LossTraits {
  LossKind kind;
  const char* name;  // in Python
  std::unique_ptr<Loss> (*make)(Targets);

  bool is_regression = false;
  bool is_softmax = false;  // one problem has an output for each class
  bool is_smooth = false;   // it has a slope everywhere; if not, it is piecewise linear
  bool is_svm = false;      // the hinge or the tube, whose dual is a quadratic program in a box
  bool is_least_squares = false;
  // If not zero: it depends on the residual alone, and grows by t^degree if that and epsilon grow
  // by t. Its targets may then be shifted and scaled.
  int degree = 0;

  bool may_be_unbounded = false;  // with no penalty, it may have no minimum
  double least_error = 0;         // if so, the least loss of a misclassified row of cost 1

  struct DualStep {
    static constexpr double kUsualLimit = 500;

    std::unique_ptr<DualStepper> (*make)(Targets) = nullptr;
    double stiffest = kUsualLimit;  // the largest mean of c ||x||^2 at which such steps are quick
    bool is_eased_by_width = true;  // with no more rows than features, there is no such limit
  } dual_step = {};
};

std::span<const LossTraits> all_losses();
const LossTraits& traits_of(LossKind kind);
std::unique_ptr<Loss> make_loss(LossKind kind, Targets targets);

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
