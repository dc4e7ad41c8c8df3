#include "free_step.hpp"

#include <cmath>

#include "../../design/cholesky.hpp"
#include "../../simd/dispatch.hpp"

namespace pylinclf {
namespace {

// Independent roundings perturb the eigenvalues by about 2 sqrt(size) of one. This doubles that.
constexpr double kRidgeInRoundings = 4;

// Factors K + lift + ridge I, where the lift is a constant within each group. It does not change
// the step, since sum(d) = 0, but keeps the multipliers well determined. The ridge covers K's
// rounding.
bool factor_lifted(Cholesky& cholesky, const BoxQp& qp, Values kernel, double rounding,
                   Team& team) {
  const Index size = qp.size();
  double lift = 0;
  for (Index i = 0; i < size; ++i) lift += std::abs(kernel[i * (size + 1)]) / size;
  const std::span<double> matrix = cholesky.reset(size);
  for (Index i = 0; i < size; ++i) {
    const Index end = qp.end(qp.group_of(i));
    for (Index j = i; j < size; ++j) matrix[i * size + j] = kernel[i * size + j] + (j < end) * lift;
    matrix[i * (size + 1)] +=
        kRidgeInRoundings * std::sqrt(size) * rounding * matrix[i * (size + 1)];
  }
  return lift > 0 && cholesky.factor(rounding, team);
}

// The positions of each group, among the variables that move.
struct Groups {
  Index split;

  std::span<double> of(int group, Vector& values) const {
    return group == 0 ? std::span(values).first(split) : std::span(values).subspan(split);
  }
  double sum(int group, Vector& values) const {
    const Values own = of(group, values);
    return std::accumulate(own.begin(), own.end(), 0.0);
  }
  void remove_means(Vector& values) const {
    for (const int group : {0, 1}) {
      const double total = sum(group, values);
      for (double& value : of(group, values)) value -= total / of(group, values).size();
    }
  }
};

// The multipliers are found by Gaussian elimination: a `shift` is the change in d for a change in
// one of them, and the second is made to leave the first group's sum alone.
Vector newton_direction(const Cholesky& cholesky, Groups groups, Vector gradient) {
  cholesky.solve(gradient);
  Vector first_shift;
  for (const int group : {0, 1}) {
    if (groups.of(group, gradient).empty()) continue;
    Vector shift(gradient.size());
    std::ranges::fill(groups.of(group, shift), 1);
    cholesky.solve(shift);
    if (!first_shift.empty()) {
      simd::add_scaled(-groups.sum(0, shift) / groups.sum(0, first_shift), first_shift, shift);
    }
    simd::add_scaled(-groups.sum(group, gradient) / groups.sum(group, shift), shift, gradient);
    first_shift = std::move(shift);
  }
  groups.remove_means(gradient);
  return gradient;
}

}  // namespace

void step_free_variables(BoxQp& qp, Values kernel, double rounding, Index max_drops, Team& team) {
  const Index size = qp.size();
  Cholesky cholesky;
  if (!factor_lifted(cholesky, qp, kernel, rounding, team)) return;

  std::vector<Index> moving = index_range(0, size);
  for (Index drops = 0; drops <= max_drops && moving.size() >= 2; ++drops) {
    if (drops > 0 && team.control().out_of_time()) return;
    team.control().poll();
    Vector gradient = gather(qp.gradient, moving);
    const Groups groups{qp.split_among(moving)};
    groups.remove_means(gradient);
    const Vector direction = newton_direction(cholesky, groups, gradient);
    Vector bend(size);  // K d
    for (size_t k = 0; k < moving.size(); ++k) {
      simd::add_scaled(direction[k], kernel.subspan(moving[k] * size, size), bend);
    }
    const double slope = simd::dot(gradient, direction);
    const double curvature = simd::dot(gather(bend, moving), direction);
    if (!(slope > 0 && std::isfinite(slope + curvature))) return;

    // Where the curvature is lost in rounding, a flat direction may go this much further.
    constexpr double kLongestStep = 1e3;
    double length = slope / std::max(curvature, slope / kLongestStep);
    Index blocker = -1;
    for (Index k = 0; k < std::ssize(moving); ++k) {
      const double room = qp.room(moving[k], direction[k]);
      if (length * std::abs(direction[k]) > room) {
        length = room / std::abs(direction[k]);
        blocker = k;
      }
    }
    for (Index k = 0; k < std::ssize(moving); ++k) {
      qp.move(moving[k], (k == blocker ? kInfinity : length) * direction[k]);
    }
    if (blocker < 0) return;
    simd::add_scaled(-length, bend, qp.gradient);
    cholesky.remove(blocker);
    moving.erase(moving.begin() + blocker);
  }
}

}  // namespace pylinclf
