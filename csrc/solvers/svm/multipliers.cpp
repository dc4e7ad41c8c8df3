#include "multipliers.hpp"

#include "../intercept_interval.hpp"

namespace pylinclf {
namespace {

// At the optimum the free variables share one gradient, which is the multiplier. But a variable
// just short of its bound also counts as free. So if the primal objective is flat over an interval
// of multipliers, the middle of that is used instead.
double find_multiplier(const BoxQp& qp, int group, double violation, Control& control) {
  std::vector<Kink> kinks;
  kinks.reserve(qp.end(group) - qp.begin(group) + 1);
  Violation extremes;
  double free_sum = 0;
  Index free_count = 0;
  for (Index i = qp.begin(group); i < qp.end(group); ++i) {
    control.poll_at_step(i);
    const double gradient = qp.gradient[i];
    kinks.push_back({gradient, qp.lower[i] + qp.upper[i]});
    extremes.include(
        {qp.may_rise(i) ? gradient : -kInfinity, qp.may_fall(i) ? gradient : kInfinity});
    free_sum += qp.is_free(i) * gradient;
    free_count += qp.is_free(i);
  }
  if (free_count == 0) return extremes.middle();
  // The group's sum adds a constant slope, as a kink at infinity does.
  if (const double sum = qp.sums[group]; sum != 0) kinks.push_back({-sum * kInfinity, -sum});
  const std::optional<Interval> flat = flat_interval(std::move(kinks));
  const bool is_wide = flat && flat->width() > violation && flat->width() < kInfinity;
  return is_wide ? flat->middle() : free_sum / free_count;
}

}  // namespace

PerGroup<double> find_multipliers(const BoxQp& qp, double violation, Control& control) {
  const double first = find_multiplier(qp, 0, violation, control);
  return {first, qp.groups() == 2 ? find_multiplier(qp, 1, violation, control) : first};
}

double duality_gap(const BoxQp& qp, const GradientAudit& audit, PerGroup<double> multipliers,
                   double squared_norm) {
  double gap = audit.objective_error(), worst_shortfall = 0;
  for (Index i = 0; i < qp.size(); ++i) {
    const double bound = qp.upper[i] - qp.lower[i], alpha = std::abs(qp.beta[i]);
    const double sign = qp.upper[i] > 0 ? 1 : -1;
    const double shortfall = sign * (qp.gradient[i] - multipliers[qp.group_of(i)]);  // 1 - y f(x)
    const double most = std::max(shortfall + audit.error(i), 0.0);
    if (bound == kInfinity) {
      worst_shortfall = std::max(worst_shortfall, most);
      gap += alpha * (audit.error(i) - shortfall);
    } else {
      gap += std::max((bound - alpha) * most, alpha * (audit.error(i) - shortfall));
    }
  }
  // With a hard margin, w is scaled up until the primal point is feasible.
  if (worst_shortfall >= 1) return kInfinity;
  return std::max(gap + squared_norm * (1 / std::pow(1 - worst_shortfall, 2) - 1) / 2, 0.0);
}

}  // namespace pylinclf
