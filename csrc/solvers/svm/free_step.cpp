#include "free_step.hpp"

#include <cmath>

#include "../../simd/dispatch.hpp"
#include "../cholesky.hpp"

namespace pylinclf {
namespace {

// Independent roundings perturb the eigenvalues by about 2 sqrt(size) of one. This doubles that.
constexpr double kRidgeInRoundings = 4;

// Factors K + lift 11' + ridge I. The lift does not change the step, since sum(d) = 0, but keeps
// the constraint's multiplier well determined. The ridge covers K's rounding errors.
bool factor_lifted(Cholesky& cholesky, Values kernel, Index size, double rounding, Team& team) {
  double lift = 0;
  for (Index i = 0; i < size; ++i) lift += std::abs(kernel[i * (size + 1)]) / size;
  const std::span<double> matrix = cholesky.reset(size);
  for (Index i = 0; i < size; ++i) {
    for (Index j = i; j < size; ++j) matrix[i * size + j] = kernel[i * size + j] + lift;
    matrix[i * (size + 1)] +=
        kRidgeInRoundings * std::sqrt(size) * rounding * matrix[i * (size + 1)];
  }
  return lift > 0 && cholesky.factor(rounding, team);
}

double sum(Values values) { return std::accumulate(values.begin(), values.end(), 0.0); }

void remove_mean(Vector& values) {
  const double mean = sum(values) / values.size();
  for (double& value : values) value -= mean;
}

Vector newton_direction(const Cholesky& cholesky, Vector gradient) {
  Vector ones(gradient.size(), 1);
  cholesky.solve(gradient);
  cholesky.solve(ones);
  simd::add_scaled(-sum(gradient) / sum(ones), ones, gradient);
  remove_mean(gradient);
  return gradient;
}

}  // namespace

void step_free_variables(BoxQp& qp, Values kernel, double rounding, Index max_drops, Team& team) {
  const Index size = qp.size();
  Cholesky cholesky;
  if (!factor_lifted(cholesky, kernel, size, rounding, team)) return;

  std::vector<Index> moving = index_range(0, size);
  for (Index drops = 0; drops <= max_drops && moving.size() >= 2; ++drops) {
    team.control().poll();
    Vector gradient = gather(qp.gradient, moving);
    remove_mean(gradient);
    const Vector direction = newton_direction(cholesky, gradient);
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
