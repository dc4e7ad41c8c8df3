// Regression losses, which are zero while the residual r = y - score is within epsilon. They have
// the four functions of margin_losses.hpp. A row's dual variable b has the sign of its residual,
// and dual() leaves out the term y b.
#pragma once

#include "margin_losses.hpp"

namespace pylinclf {

// x, moved towards zero by up to `amount`.
inline double soft_threshold(double x, double amount) { return x - std::clamp(x, -amount, amount); }

// c max(0, |r| - epsilon)
struct Tube {
  double epsilon;

  LossTerms at(double r, double c) const {
    const double excess = soft_threshold(r, epsilon);
    return {c * std::abs(excess), c * ((excess > 0) - (excess < 0)), 0};
  }
  double dual(double b, double) const { return -epsilon * std::abs(b); }
  double step(double b, double r, double q, double c) const {
    return q > 0 ? std::clamp(soft_threshold(r + q * b, epsilon) / q, -c, c) : at(r, c).pull;
  }
  bool is_pinned(double b, double r, double c, double slack) const {
    if (b == 0) return std::abs(r) < epsilon - slack;
    return std::abs(b) == c && (b > 0 ? r : -r) > epsilon + slack;
  }
};

// c max(0, |r| - epsilon)^2
struct SquaredTube {
  double epsilon;

  LossTerms at(double r, double c) const {
    const double excess = soft_threshold(r, epsilon);
    return {c * excess * excess, 2 * c * excess, 2 * c * (std::abs(r) >= epsilon)};
  }
  double dual(double b, double c) const { return -epsilon * std::abs(b) - b * (b / (4 * c)); }
  double step(double b, double r, double q, double c) const {
    return 2 * c * soft_threshold(r + q * b, epsilon) / (2 * c * q + 1);
  }
  bool is_pinned(double b, double r, double, double slack) const {
    return b == 0 && std::abs(r) < epsilon - slack;
  }
};

}  // namespace pylinclf
