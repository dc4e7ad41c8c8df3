#include "primal_descent.hpp"

#include <cmath>
#include <utility>

#include "../../design/cholesky.hpp"
#include "../../simd/dispatch.hpp"

namespace pylinclf {
namespace {

// Relative to the diagonal, so that a singular Hessian still has a minimum.
constexpr double kRidge = 1e-12;
// Rows far from the boundary add no curvature, yet a long step can misclassify them. So each
// coordinate is damped until its step would move no score further than this. The damping vanishes
// at the optimum.
constexpr double kTrustedScoreChange = 2;
// Sweeps count as slow when this many of them fail to halve the violation.
constexpr Index kSweepsPerCheck = 4;
// The work that one model is worth, in sweeps; a small one gets more.
constexpr double kMostSweeps = 400;
constexpr double kAmpleWork = 3e8;
// Stands in for a curvature that is too small to divide by.
constexpr double kNoCurvature = 1e-100, kFallbackDamping = 1e-6;
// Conjugate gradients get this many products more than the sweeps so far, and stop when the
// squared residual is down to this share.
constexpr Index kExtraProducts = 10;
constexpr double kSquaredReduction = 1e-4;
// The shares of their step that are tried. The last means: up to the first zero or bound.
constexpr double kStepShares[] = {1, 0.25, 0.0625, 0};
// So that rounding does not stop just short of that.
constexpr double kOvershoot = 1 + 4 * kEpsilon;

}  // namespace

PrimalDescent::PrimalDescent(QuadraticModel& model, std::span<const WeightPenalty> penalties,
                             Values point, Values gradient, Team& team, bool damps)
    : model_(model), team_(team) {
  for (Index k = 0; k < std::ssize(point); ++k) {
    team.control().poll_at_step(k);
    const WeightPenalty own = penalties[k];
    const double curvature = model.curvature(k);
    const double violation = own.violation(point[k], gradient[k]);
    const double reach = damps ? model.reach(k) : 0;
    double damping =
        std::max(kRidge * curvature, violation * reach / kTrustedScoreChange - curvature);
    // With no curvature the step is only a direction for the line search.
    if (!(curvature + damping > kNoCurvature)) damping = kFallbackDamping;
    variables_.push_back({own, point[k], point[k], gradient[k], damping, curvature + damping});
  }
}

double PrimalDescent::slope(Index k) const {
  const Variable& variable = variables_[k];
  return variable.gradient + model_.bend(k) + variable.damping * (variable.value - variable.start);
}

// Returns the violation, as the length of the steps in the metric of the curvatures.
double PrimalDescent::sweep(Indices order) {
  team_.control().poll();
  double squares = 0;
  for (Index k = 0; k < std::ssize(order); ++k) {
    team_.control().poll_at_step(k);
    Variable& variable = variables_[order[k]];
    const double next =
        variable.penalty.minimise(variable.value, slope(order[k]), variable.curvature);
    if (next == variable.value) continue;
    model_.move(order[k], next - variable.value);
    squares += variable.curvature * std::pow(next - variable.value, 2);
    variable.value = next;
  }
  return std::sqrt(squares);
}

bool PrimalDescent::solve(double reduction, double max_work, Random& random) {
  std::vector<Index> order = index_range(0, std::ssize(variables_));
  double sweep_cost = 1;
  for (const Index k : order) sweep_cost += 2 * model_.cost(k) + kScalarCost;
  const double max_sweeps =
      std::min(std::max(kMostSweeps, kAmpleWork / sweep_cost), max_work / sweep_cost);

  double target = 0, checked = kInfinity;
  for (Index sweeps = 0, spent = 0; spent < max_sweeps; ++sweeps, ++spent) {
    random.shuffle(order);
    const double violation = sweep(order);
    if (sweeps == 0) target = reduction * violation;
    if (violation <= target) return true;
    if (sweeps % kSweepsPerCheck != 0) continue;
    if (violation > std::exchange(checked, violation) / 2) {
      const Index products = std::min<double>(kExtraProducts + spent, max_sweeps - spent);
      refine_support(products);
      spent += products;
    }
  }
  return false;
}

Vector PrimalDescent::values() const {
  Vector values;
  for (const Variable& variable : variables_) values.push_back(variable.value);
  return values;
}

// The Hessian-vector product (H + l2 I) vector, on the support. It overwrites the step that the
// quadratic model tracks, so the caller must restore that.
Vector PrimalDescent::product(Indices support, Values vector) {
  team_.control().poll();
  model_.clear();
  for (size_t k = 0; k < support.size(); ++k) model_.move(support[k], vector[k]);
  Vector result(support.size());
  for (size_t k = 0; k < support.size(); ++k) {
    const Variable& variable = variables_[support[k]];
    result[k] =
        model_.bend(support[k]) + (variable.penalty.curvature() + variable.damping) * vector[k];
  }
  return result;
}

Vector PrimalDescent::support_direction(Indices support, Values slopes, Index max_products) {
  Vector direction(support.size()), residual(slopes.begin(), slopes.end()), search(support.size());
  double size = 1, target = 0;
  for (Index step = 0; step < max_products; ++step) {
    Vector scaled = residual;
    for (size_t k = 0; k < support.size(); ++k) {
      scaled[k] /= variables_[support[k]].curvature + variables_[support[k]].penalty.curvature();
    }
    const double previous = std::exchange(size, simd::dot(residual, scaled));
    if (step == 0) target = kSquaredReduction * size;
    if (size <= target) break;
    simd::add_scaled(size / previous, search, scaled);
    search.swap(scaled);
    const Vector bent = product(support, search);
    const double curvature = simd::dot(search, bent);
    if (!(curvature > 0)) break;
    simd::add_scaled(-size / curvature, search, direction);
    simd::add_scaled(-size / curvature, bent, residual);
  }
  return direction;
}

// With each coordinate kept to its piece of the penalty, the problem is smooth, and its solution is
// one linear solve away.
void PrimalDescent::refine_support(Index max_products) {
  std::vector<Index> support = index_range(0, std::ssize(variables_));
  std::erase_if(support,
                [&](Index k) { return !variables_[k].piece().surround(variables_[k].value); });
  Vector slopes;
  for (const Index k : support) {
    const Variable& v = variables_[k];
    slopes.push_back(slope(k) + v.penalty.slope(v.value));
  }
  if (support.empty()) return;
  if (model_.row(0).empty()) {
    step_by_products(support, slopes, max_products);
  } else {
    step_by_factor(support, slopes);
  }
  model_.clear();
  for (Index k = 0; k < std::ssize(variables_); ++k) {
    if (const double step = variables_[k].value - variables_[k].start) model_.move(k, step);
  }
}

// An active-set method: go towards the solution until a coordinate reaches zero or a bound, drop
// that from the factor, and solve again.
void PrimalDescent::step_by_factor(std::vector<Index> support, Vector slopes) {
  const Index size = std::ssize(support);
  Cholesky cholesky;
  const std::span<double> upper = cholesky.reset(size);
  for (Index i = 0; i < size; ++i) {
    const Values row = model_.row(support[i]);
    for (Index j = i + 1; j < size; ++j) upper[i * size + j] = row[support[j]];
    upper[i * size + i] =
        variables_[support[i]].curvature + variables_[support[i]].penalty.curvature();
  }
  if (!cholesky.factor(kRidge / 2, team_)) return;

  while (!support.empty()) {
    team_.control().poll();
    Vector ascent = slopes;
    cholesky.solve(ascent);
    if (!std::isfinite(simd::dot(ascent, slopes))) return;
    double length = 1, stop = 0;
    Index blocker = -1;
    for (Index k = 0; k < std::ssize(support); ++k) {
      const Variable& v = variables_[support[k]];
      const double wanted = v.value - length * ascent[k], allowed = v.piece().clamp(wanted);
      if (allowed == wanted) continue;
      length = (v.value - allowed) / ascent[k];
      stop = allowed;
      blocker = k;
    }
    for (Index k = 0; k < std::ssize(support); ++k) {
      Variable& v = variables_[support[k]];
      v.value = k == blocker ? stop : v.piece().clamp(v.value - length * ascent[k]);
      slopes[k] *= 1 - length;
    }
    if (blocker < 0) return;
    cholesky.remove(blocker);
    support.erase(support.begin() + blocker);
    slopes.erase(slopes.begin() + blocker);
  }
}

// Takes as much of the solution as helps, once the coordinates that would leave their piece are
// stopped at its end.
void PrimalDescent::step_by_products(Indices support, Values slopes, Index max_products) {
  const Vector direction = support_direction(support, slopes, max_products);

  double first_crossing = 1;
  for (size_t k = 0; k < support.size(); ++k) {
    const Variable& v = variables_[support[k]];
    const double end = direction[k] > 0 ? v.piece().upper : v.piece().lower;
    first_crossing =
        std::min(first_crossing, std::abs((end - v.value) / direction[k]) * kOvershoot);
  }
  for (const double attempt : kStepShares) {
    Vector next(support.size()), change(support.size());
    for (size_t k = 0; k < support.size(); ++k) {
      const Variable& v = variables_[support[k]];
      next[k] = v.piece().clamp(v.value + std::max(attempt, first_crossing) * direction[k]);
      change[k] = next[k] - v.value;
    }
    if (simd::dot(change, slopes) + simd::dot(change, product(support, change)) / 2 < 0) {
      for (size_t k = 0; k < support.size(); ++k) variables_[support[k]].value = next[k];
      break;
    }
  }
}

}  // namespace pylinclf
