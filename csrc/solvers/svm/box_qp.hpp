// The quadratic program behind a support vector machine:
//
//   maximise    linear' beta - beta' K beta / 2
//   subject to  lower <= beta <= upper,  and a given sum of beta in each group of variables.
//
// The nu machines have two groups, and the others one. Each variable has one bound at zero. For
// classification beta = y alpha and linear = y. The gradient is g = linear - K beta.
//
// A riser is a variable below its upper bound, and a faller is one above its lower bound. These are
// LIBSVM's sets I_up and I_low, and a free variable is in both. beta is optimal when no riser has a
// greater gradient than a faller of its group. The largest such excess is the KKT violation.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>

#include "../../core/common.hpp"

namespace pylinclf {

template <class T>
using PerGroup = std::array<T, 2>;

struct BoxQp {
  Vector linear, lower, upper;
  Vector beta, gradient;
  Index split = std::numeric_limits<Index>::max();  // the first variable of the second group
  PerGroup<double> sums{};

  Index size() const { return std::ssize(beta); }
  int groups() const { return split < size() ? 2 : 1; }
  int group_of(Index i) const { return i >= split; }
  Index begin(int group) const { return group == 0 ? 0 : std::min(split, size()); }
  Index end(int group) const { return group == 0 ? std::min(split, size()) : size(); }
  // How many of these ascending variables are in the first group.
  Index split_among(Indices rows) const {
    return std::ranges::lower_bound(rows, split) - rows.begin();
  }

  std::vector<Index> support() const {
    std::vector<Index> nonzero = index_range(0, size());
    std::erase_if(nonzero, [&](Index i) { return beta[i] == 0; });
    return nonzero;
  }

  // Appends a variable between zero and `bound`, which may have either sign.
  void add(double linear_term, double bound, double start) {
    linear.push_back(linear_term);
    lower.push_back(std::min(bound, 0.0));
    upper.push_back(std::max(bound, 0.0));
    beta.push_back(start);
  }

  bool may_rise(Index i) const { return beta[i] < upper[i]; }
  bool may_fall(Index i) const { return beta[i] > lower[i]; }
  bool is_free(Index i) const { return int{may_rise(i)} & may_fall(i); }
  bool is_at_outer_bound(Index i) const { return beta[i] != 0 && !is_free(i); }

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
  // In a group that is all at one bound, the only end that there is.
  double middle() const {
    if (highest_riser == -kInfinity) return lowest_faller;
    return lowest_faller == kInfinity ? highest_riser : (highest_riser + lowest_faller) / 2;
  }
};

inline double worst_of(const PerGroup<Violation>& groups) {
  return std::max(groups[0].size(), groups[1].size());
}

}  // namespace pylinclf
