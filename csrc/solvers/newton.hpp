// Newton's method with a line search, for a smooth convex Objective:  minimise f(x).
//
// Each step solves H d = -g, by a Cholesky factor or roughly by preconditioned conjugate gradients
// (truncated Newton: Dembo and Steihaug, 1983). A line search then finds the minimum along d.
//
// The gain of a step is the decrease that the quadratic model predicts, -g' d / 2. That is half the
// squared Newton decrement.
#pragma once

#include "../core/report.hpp"
#include "objective.hpp"

namespace pylinclf {

// A smaller relative change in a sum over the rows may be rounding alone.
inline constexpr double kValueNoise = 1e-13;
// A step that promises less than this share of the value nearly always has a length of 1.
inline constexpr double kSmallDecrease = 0.01;
// A relative gain above this is not rounding noise.
inline constexpr double kClearGain = 100 * kEpsilon;
// To test for a minimum, a loss is probed at this step length. If there is one, it is far higher.
inline constexpr double kProbeLength = 20;
// With no minimum the loss decays exponentially, and can still fall by twice the gain. A fall of
// this many times the gain must have another cause.
inline constexpr double kFallsWithin = 100;

class Newton {
 public:
  // The usual relative residual of conjugate gradients. A more exact solve saves too few steps.
  static constexpr double kRoughly = 0.1;
  // In effect no limit on the step length, but small enough not to overflow.
  static constexpr double kAnyLength = 1e12;

  Newton(Objective& objective, std::span<double> point, Control& control);

  // Call this when the objective or the point has changed.
  void evaluate();
  void forget_direction() { last_gradient_.clear(); }

  // Finds the Newton direction, to this relative residual, and returns its gain.
  double aim(double accuracy = kRoughly);
  void step(double longest = kAnyLength);
  // aim() and step() in one, which near the optimum can do without the line search.
  void advance(double accuracy);

  double value() const { return value_; }
  double largest_slope() const;

 private:
  void find_direction(double accuracy);
  bool try_full_step();
  void conjugate_gradients(double accuracy, Index max_products);
  void next_conjugate_direction();
  double best_length(double longest);

  Objective& objective_;
  const std::span<double> point_;
  Control& control_;
  Vector gradient_, direction_;
  Vector last_gradient_;  // of nonlinear conjugate gradients, and its preconditioned square
  double last_square_ = 0;
  bool tries_full_steps_;
  double value_ = 0;
  double first_slope_ = 0;
  Index last_products_ = 0;
};

// Stops when the duality gap is at most `tol` times the value.
Report minimise(Objective& objective, std::span<double> point, Monitor& monitor);

// For a loss with no penalty, and so no duality gap. Stops when the gain is at most `tol` times the
// value at zero, or when the loss turns out to have no minimum, as on separable data. If
// `may_be_unbounded`, the gain must also be at most `tol` times the current value.
Report minimise_unpenalised(Objective& objective, std::span<double> point, bool may_be_unbounded,
                            Monitor& monitor);

// Sets a warm start to zero if that is better, as when the data has changed its scale.
void discard_poor_start(Objective& objective, std::span<double> point);

// Says when a second-order method has stopped making progress.
class NewtonWatch {
 public:
  bool has_stalled(double value, double criterion);

 private:
  double best_value_ = kInfinity, best_criterion_ = kInfinity;
  Index idle_steps_ = 0, slow_steps_ = 0;
};

}  // namespace pylinclf
