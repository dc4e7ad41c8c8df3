// Losses of the margin m = y * score. Each is a struct of four functions, where c is the row's cost
// and a is its dual variable:
//
//   at(m, c)          the loss, -loss'(m) (its "pull"), and loss''(m).
//   dual(a, c)        -conjugate(-a), which is the row's term in the dual objective.
//   step(a, m, q, c)  the a' that maximises dual(a') - m (a' - a) - q (a' - a)^2 / 2. This is one
//                     step of dual coordinate descent, for a row of squared length q.
//   is_pinned(a, m, c, slack)
//                     whether a is at a bound and would stay there if m changed by `slack`.
//                     Such a row can be shrunk away.
//
// It may also have null_intercept(negative, positive), of the two classes' total costs.
#pragma once

#include <algorithm>
#include <cmath>

#include "../core/common.hpp"

namespace pylinclf {

struct LossTerms {
  double value, pull, curvature;
};

// p log p, continued to 0.
inline double x_log_x(double p) { return p > 0 ? p * std::log(p) : 0; }

// -(1 - p) log(1 - p), accurate for tiny p.
inline double complement_entropy(double p) { return p < 1 ? (p - 1) * std::log1p(-p) : 0; }

struct Hinge {
  static LossTerms at(double m, double c) { return {c * std::max(1 - m, 0.0), c * (m < 1), 0}; }
  static double dual(double a, double) { return a; }
  static double step(double a, double m, double q, double c) {
    return q > 0 ? std::clamp(a + (1 - m) / q, 0.0, c) : c;
  }
  static bool is_pinned(double a, double m, double c, double slack) {
    return (a == 0 && m > 1 + slack) || (a == c && m < 1 - slack);
  }
};

struct SquaredHinge {
  static LossTerms at(double m, double c) {
    const double cost = c * (m < 1);
    return {cost * (1 - m) * (1 - m), 2 * cost * (1 - m), 2 * cost};
  }
  static double dual(double a, double c) { return a - a * (a / (4 * c)); }
  static double step(double a, double m, double q, double c) {
    return std::max(a + (2 * c * (1 - m) - a) / (2 * c * q + 1), 0.0);
  }
  static bool is_pinned(double a, double m, double, double slack) {
    return a == 0 && m > 1 + slack;
  }
  static double null_intercept(double negative, double positive) {
    return 2 * positive / (negative + positive) - 1;
  }
};

struct Squared {
  static LossTerms at(double m, double c) {
    return {c * (1 - m) * (1 - m), 2 * c * (1 - m), 2 * c};
  }
  static double dual(double a, double c) { return a - a * (a / (4 * c)); }
  static double step(double a, double m, double q, double c) {
    return a + (2 * c * (1 - m) - a) / (2 * c * q + 1);
  }
  static bool is_pinned(double, double, double, double) { return false; }
};

// Its at() is vectorised: see simd::RowOps::softplus.
struct Logistic {
  static double dual(double a, double c) {
    return c * (complement_entropy(a / c) - x_log_x(a / c));
  }

  // With a' = c sigmoid(u), the optimum is the root of u + m + q (a' - a), which rises with u.
  static double step(double a, double m, double q, double c) {
    constexpr double kShortMove = 0.05;  // sigmoid is all but linear over it
    constexpr int kBisectionPeriod = 8;  // Newton's moves alone can swing from end to end
    double low = -m - q * (c - a), high = -m + q * a, u = -m;
    for (int attempt = 0;; ++attempt) {
      const double p = 1 / (1 + std::exp(-u)), spread = p * (1 - p);
      const double excess = u + m + q * (c * p - a);
      const double move = -excess / (1 + q * c * spread);
      if (std::abs(move) < kShortMove || attempt == kMostScalarSteps)
        return c * std::clamp(p + spread * move, 0.0, 1.0);
      (excess > 0 ? high : low) = u;
      const bool is_inside = u + move > low && u + move < high;
      u = is_inside && (attempt + 1) % kBisectionPeriod != 0 ? u + move : (low + high) / 2;
    }
  }
  static bool is_pinned(double, double, double, double) { return false; }
};

}  // namespace pylinclf
