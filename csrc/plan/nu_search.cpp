#include "nu_search.hpp"

namespace pylinclf {
namespace {

// The steps in the parameter's logarithm that look for a bracket.
constexpr double kStrides[] = {1, 1, 2, 2, 4, 4, 4, 4, 4, 4};

struct Probe {
  double place, excess;  // the parameter's logarithm, and how far the sum is above its goal
  LinearFit fit;
};

// How far from `a` to `b` the root seems to be: by inverse quadratic interpolation where that is
// safe, and otherwise halfway (Chandrupatla, 1997). `c` is the end that `a` has replaced.
double share_to_root(const Probe& a, const Probe& b, const Probe& c) {
  const double fa = a.excess, fb = b.excess, fc = c.excess;
  const double xi = (a.place - b.place) / (c.place - b.place), phi = (fa - fb) / (fc - fb);
  if (!(phi * phi < xi && (1 - phi) * (1 - phi) < 1 - xi)) return 0.5;
  return fa / (fb - fa) * fc / (fb - fc) +
         (c.place - a.place) / (b.place - a.place) * fa / (fc - fa) * fb / (fc - fb);
}

}  // namespace

LinearFit search_for_nu(const std::function<LinearFit(double, Values)>& fit_at, double total,
                        double tol) {
  Report all;
  const auto probe = [&](double place, Values start) {
    LinearFit fit = fit_at(std::exp(place), start);
    all.iterations += fit.report.iterations;
    all.route = merged(std::array{all, fit.report}).route;
    const bool has_converged = fit.report.reason == StopReason::kConverged;
    return Probe{place, has_converged ? total_size(fit.coef) - total : 0, std::move(fit)};
  };
  Probe a = probe(0, {}), b = a;
  const auto is_bracket = [&] {
    return a.excess != 0 && b.excess != 0 && (a.excess < 0) != (b.excess < 0);
  };
  for (const double stride : kStrides) {
    if (a.excess == 0 || is_bracket()) break;
    b = std::exchange(a, probe(a.place + std::copysign(stride, a.excess), a.fit.table));
  }
  double share = a.excess / (a.excess - b.excess);
  for (int step = 0; step < kMostScalarSteps && is_bracket(); ++step) {
    const double least = std::max(tol, kFewRoundings) / 2 / std::abs(b.place - a.place);
    if (least >= 0.5) break;
    share = std::clamp(share, least, 1 - least);
    Probe next = probe(std::lerp(a.place, b.place, share), (share < 0.5 ? a : b).fit.table);
    if ((next.excess < 0) != (a.excess < 0)) std::swap(a, b);
    const Probe replaced = std::exchange(a, std::move(next));
    share = share_to_root(a, b, replaced);
  }
  if (is_bracket()) {
    // The duals may jump at the root. A mixture of both sides has exactly the right sum.
    if (std::abs(b.excess) < std::abs(a.excess)) std::swap(a, b);
    const double weight = a.excess / (a.excess - b.excess);
    for (size_t k = 0; k < a.fit.coef.size(); ++k)
      a.fit.coef[k] += weight * (b.fit.coef[k] - a.fit.coef[k]);
  }
  a.fit.report.iterations = all.iterations;
  a.fit.report.route = all.route;
  return std::move(a.fit);
}

}  // namespace pylinclf
