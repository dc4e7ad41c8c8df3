// The elastic net, l1 ||w||_1 + l2 ||w||^2 / 2, and the duality gap of a loss plus this penalty.
#pragma once

#include <cmath>

#include "loss_sum.hpp"

namespace pylinclf {

struct Penalty {
  double l1 = 0;
  double l2 = 0;

  bool is_none() const { return l1 == 0 && l2 == 0; }
  bool is_plain_l2() const { return l1 == 0 && l2 == 1; }
  double value(Values weights) const;

  // The minimiser over v of penalty(v) + slope (v - w) + curvature (v - w)^2 / 2.
  double minimise(double w, double slope, double curvature) const;

  // How far zero is from slope + the penalty's subdifferential at w.
  double violation(double w, double slope) const;
};

// The dual objective at a feasible point near the data's current slopes: a true lower bound.
double dual_bound(LossSum& data, Penalty penalty);

// The dual can exceed the primal only by rounding, and the excess then measures that rounding.
// Counting such a gap as zero would claim more accuracy than float64 has.
inline double gap_between(double primal, double dual) { return std::abs(primal - dual); }

// About what primal - dual_bound() would be, from the loss and its gradient, with no pass over X.
double estimate_gap(Penalty penalty, Values weights, Values loss_gradient, double loss);

}  // namespace pylinclf
