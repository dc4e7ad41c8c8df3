#include "feasible_start.hpp"

#include <numbers>

namespace pylinclf {
namespace {

// A start that is this close to a bound has missed it by rounding.
constexpr double kNearBound = 1e-13;

// Steps of this size visit every position, and any first few of them lie evenly over the range.
Index golden_stride(Index size) {
  Index stride = size / std::numbers::phi;
  while (std::gcd(stride, size) > 1) ++stride;
  return stride;
}

void make_group_feasible(BoxQp& qp, Index begin, Index size, double sum, Control& control) {
  const std::span<double> beta = std::span(qp.beta).subspan(begin, size);
  const double total = std::accumulate(beta.begin(), beta.end(), 0.0);
  const double factor = sum * total > 0 ? sum / total : 1;
  double excess = -sum, rounding = kEpsilon * std::abs(sum);
  for (Index i = begin; i < begin + size; ++i) {
    const double wanted = factor * qp.beta[i], bound = wanted > 0 ? qp.upper[i] : qp.lower[i];
    qp.beta[i] = std::abs(wanted) < (1 - kNearBound) * std::abs(bound) ? wanted : bound;
    excess += qp.beta[i];
    rounding += kEpsilon * std::abs(qp.beta[i]);
  }
  // Free variables go first, so that those on a bound stay there if they can.
  const Index stride = golden_stride(size);
  for (const bool towards_zero : {true, false}) {
    for (const bool free_only : {true, false}) {
      for (Index k = 0, place = 0; k < size; ++k, place = (place + stride) % size) {
        if (std::abs(excess) <= rounding) return;
        control.poll_at_step(k);
        const Index i = begin + place;
        if ((towards_zero && qp.beta[i] * excess <= 0) || (free_only && !qp.is_free(i))) continue;
        const double before = qp.beta[i];
        qp.move(i, -excess);
        excess += qp.beta[i] - before;
      }
    }
  }
}

}  // namespace

void make_feasible(BoxQp& qp, Control& control) {
  for (int group = 0; group < qp.groups(); ++group) {
    make_group_feasible(qp, qp.begin(group), qp.end(group) - qp.begin(group), qp.sums[group],
                        control);
  }
}

}  // namespace pylinclf
