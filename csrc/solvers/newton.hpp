// Newton's method for a smooth convex Objective:  minimise f(x).
//
// Each step solves H d = -g, directly or by preconditioned conjugate gradients, and then finds the
// minimum along d.
#pragma once

#include "../core/report.hpp"
#include "objective.hpp"

namespace pylinclf {

// A smaller relative change in a sum over the rows may be rounding alone.
inline constexpr double kValueNoise = 1e-13;

class Newton {
 public:
  // A closer solve of a model that is itself approximate saves too few steps.
  static constexpr double kRoughly = 0.1;
  // As good as no limit, and yet no overflow.
  static constexpr double kAnyLength = 1e12;

  Newton(Objective& objective, std::span<double> point, const Control& control);

  // Call this when the objective or the point has changed.
  void evaluate();

  // Finds the direction, to this relative residual. Returns what a full step should gain.
  double aim(double accuracy = kRoughly);
  void step(double longest = kAnyLength);

  double value() const { return value_; }
  double largest_slope() const;

 private:
  void conjugate_gradients(double accuracy, Index max_products);
  double best_length(double longest);

  Objective& objective_;
  const std::span<double> point_;
  const Control& control_;
  Vector gradient_, direction_;
  double value_ = 0;
  double first_slope_ = 0;
  Index last_products_ = 0;
};

// Stops when the duality gap is at most `tol` times the value.
Report minimise(Objective& objective, std::span<double> point, Monitor& monitor);

// For a loss with no penalty, and so no dual. Stops when a Newton step would gain at most `tol`
// times the value at zero, or when the loss turns out to have no minimum. A loss that may have
// none must also come within `tol` of its own value.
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
