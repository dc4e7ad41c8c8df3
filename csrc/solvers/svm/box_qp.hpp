// The quadratic program behind a support vector machine:
//
//   maximise    linear' beta - beta' K beta / 2
//   subject to  lower <= beta <= upper,  sum(beta) stays what it was at the start.
//
// For classification beta = y alpha and linear = y. The gradient is g = linear - K beta.
//
// A riser is a variable below its upper bound, and a faller is one above its lower bound. These are
// LIBSVM's sets I_up and I_low, and a free variable is in both. beta is optimal when no riser has a
// greater gradient than a faller. The largest such excess is the KKT violation.
#pragma once

#include <algorithm>
#include <cmath>

#include "../../core/common.hpp"

namespace pylinclf {

struct BoxQp {
  Vector linear, lower, upper;
  Vector beta, gradient;

  Index size() const { return std::ssize(beta); }
  bool may_rise(Index i) const { return beta[i] < upper[i]; }
  bool may_fall(Index i) const { return beta[i] > lower[i]; }
  bool is_free(Index i) const { return int{may_rise(i)} & may_fall(i); }

  // How far a variable can go in the direction of `step`.
  double room(Index i, double step) const {
    return step > 0 ? upper[i] - beta[i] : beta[i] - lower[i];
  }

  // Moves a variable, and lands exactly on the bound if it gets within rounding of it.
  void move(Index i, double step) {
    if (std::abs(step) < room(i, step) - 4 * kEpsilon * std::abs(beta[i])) {
      beta[i] += step;
    } else if (step != 0) {
      beta[i] = step > 0 ? upper[i] : lower[i];
    }
  }
};

// The highest gradient of a riser and the lowest of a faller.
struct Violation {
  double highest_riser = -kInfinity;
  double lowest_faller = kInfinity;

  double size() const { return highest_riser - lowest_faller; }
  void include(Violation other) {
    highest_riser = std::max(highest_riser, other.highest_riser);
    lowest_faller = std::min(lowest_faller, other.lowest_faller);
  }
  double middle() const { return (highest_riser + lowest_faller) / 2; }
};

}  // namespace pylinclf
