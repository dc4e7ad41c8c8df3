#include "newton.hpp"

#include <cmath>
#include <utility>

#include "../simd/dispatch.hpp"

namespace pylinclf {
namespace {

// A line search ends when the slope has fallen to this share of its size at length zero.
constexpr double kFlatEnough = 0.05;
// It also ends when the ends of its bracket have this ratio, as happens at a kink.
constexpr double kTightBracket = 0.99;
// With no bracket yet, the length grows by at most this factor.
constexpr double kGrowth = 10;
// Newton's guesses can creep along one end of the bracket, so one point in this many bisects it.
constexpr int kBisectionPeriod = 4;

// How many steps may go by without halving the criterion: idle ones, in which the value changes
// only by rounding, and slow ones, in which it still falls.
constexpr Index kIdlePatience = 4;
constexpr Index kSlowPatience = 150;

}  // namespace

bool NewtonWatch::has_stalled(double value, double criterion) {
  if (criterion < best_criterion_ / 2) {
    best_criterion_ = criterion;
    idle_steps_ = slow_steps_ = 0;
  }
  if (value < best_value_ * (1 - kValueNoise)) {
    best_value_ = value;
    idle_steps_ = 0;
  }
  return ++idle_steps_ > kIdlePatience || ++slow_steps_ > kSlowPatience;
}

Newton::Newton(Objective& objective, std::span<double> point, Control& control)
    : objective_(objective),
      point_(point),
      control_(control),
      gradient_(point.size()),
      direction_(point.size()),
      tries_full_steps_(objective.has_costly_line()) {}

void Newton::evaluate() {
  value_ = objective_.evaluate(point_, gradient_);
  require_in_range(std::isfinite(value_ + largest_slope()),
                   "the objective overflows: the magnitude of X, C or the weights is too large");
}

double Newton::largest_slope() const { return simd::max_magnitude(gradient_); }

double Newton::aim(double accuracy) {
  find_direction(accuracy);
  if (first_slope_ < 0) objective_.aim(direction_);
  return -first_slope_ / 2;
}

void Newton::advance(double accuracy) {
  find_direction(accuracy);
  if (first_slope_ == 0) return;
  if (tries_full_steps_ && -first_slope_ < kSmallDecrease * value_ && try_full_step()) return;
  objective_.aim(direction_);
  step();
}

// Returns whether it keeps the step. One that a line search would have changed is the last try.
bool Newton::try_full_step() {
  const Vector start(point_.begin(), point_.end());
  simd::add_scaled(1, direction_, point_);
  const double value = objective_.evaluate(point_, gradient_);
  const double slope = simd::dot(gradient_, direction_);
  tries_full_steps_ = std::abs(slope) <= -2 * kFlatEnough * first_slope_;
  if (value <= value_ * (1 + kValueNoise) && slope < -first_slope_ / 2) {
    value_ = value;
    return true;
  }
  std::ranges::copy(start, point_.begin());
  evaluate();
  return false;
}

void Newton::find_direction(double accuracy) {
  Index max_products = 0;
  const auto prepare = [&] {
    max_products = objective_.prepare_preconditioner(std::exchange(last_products_, 0));
  };
  if (!control_.in_time(prepare)) {
    first_slope_ = 0;
    return;
  }
  if (objective_.has_costly_preconditioner()) {
    next_conjugate_direction();
  } else if (max_products == 0) {
    objective_.precondition(gradient_, direction_);
  } else {
    conjugate_gradients(accuracy, max_products);
  }
  for (double& component : direction_) component = -component;
  first_slope_ = simd::dot(gradient_, direction_);
  if (!(first_slope_ < 0 && std::isfinite(first_slope_))) first_slope_ = 0;
}

// The rule of Polak and Ribiere, with a restart where its factor is negative. As in the function
// below, the result points uphill.
void Newton::next_conjugate_direction() {
  Vector next(gradient_.size());
  objective_.precondition(gradient_, next);
  const double square = simd::dot(gradient_, next);
  if (!last_gradient_.empty() && first_slope_ < 0) {
    const double factor = (square - simd::dot(last_gradient_, next)) / last_square_;
    if (factor > 0) simd::add_scaled(-factor, direction_, next);
  }
  direction_ = std::move(next);
  last_gradient_ = gradient_;
  last_square_ = square;
}

// Solves H direction = gradient.
void Newton::conjugate_gradients(double accuracy, Index max_products) {
  Vector residual = gradient_, search(residual.size()), scratch(residual.size());
  std::ranges::fill(direction_, 0);
  objective_.precondition(residual, search);
  double size = simd::dot(residual, search);
  const double target = accuracy * accuracy * size;
  while (size > target && last_products_ < max_products) {
    objective_.hessian_product(search, scratch);
    const double curvature = simd::dot(search, scratch);
    if (!(curvature > 0)) {
      if (last_products_ == 0) direction_ = search;  // the line search will scale it
      return;
    }
    ++last_products_;
    simd::add_scaled(size / curvature, search, direction_);
    simd::add_scaled(-size / curvature, scratch, residual);
    if (control_.out_of_time()) return;  // a rough direction still leads downhill
    objective_.precondition(residual, scratch);
    const double previous = std::exchange(size, simd::dot(residual, scratch));
    simd::add_scaled(size / previous, search, scratch);
    search.swap(scratch);
  }
}

// The line search: finds a zero of the directional derivative by Newton's method, safeguarded by a
// bracket. Derivatives stay accurate long after differences of values are lost in rounding.
double Newton::best_length(double longest) {
  double low = 0, high = kInfinity, length = 1;
  for (int attempt = 0; attempt < kMostScalarSteps; ++attempt) {
    const LinePoint at = objective_.along(length);
    const bool is_lower = at.slope <= 0 || at.value <= value_ * (1 + kFewRoundings);
    if (is_lower && std::abs(at.slope) <= -kFlatEnough * first_slope_) return length;
    (at.slope < 0 ? low : high) = length;
    if (low >= longest || low >= kTightBracket * high) break;
    const double guess = length - at.slope / at.curvature;
    if (high == kInfinity) {
      length = std::min({guess > length ? guess : kInfinity, kGrowth * length, longest});
    } else if (guess > low && guess < high && (attempt + 1) % kBisectionPeriod != 0) {
      length = guess;
    } else {
      length = low > 0 ? std::sqrt(low * high) : high / (2 + attempt * attempt);
    }
  }
  return low;
}

void Newton::step(double longest) {
  if (first_slope_ == 0) return;
  simd::add_scaled(best_length(longest), direction_, point_);
  evaluate();
}

void discard_poor_start(Objective& objective, std::span<double> point) {
  if (std::ranges::all_of(point, [](double value) { return value == 0; })) return;
  const Vector zero(point.size());
  Vector gradient(point.size());
  const double at_zero = objective.evaluate(zero, gradient);
  if (!(objective.evaluate(point, gradient) <= at_zero)) std::ranges::fill(point, 0);
}

Report minimise(Objective& objective, std::span<double> point, Monitor& monitor) {
  Newton newton(objective, point, monitor.control());
  newton.evaluate();
  for (NewtonWatch watch;; monitor.count()) {
    const double value = newton.value(), allowed = monitor.tol() * value;
    double gap = objective.duality_gap(allowed);
    monitor.record(value, std::min(gap / value, 1.0));
    std::optional<StopReason> reason = monitor.limit_reached();
    if (!reason && watch.has_stalled(value, gap)) reason = StopReason::kStalled;
    if (reason && gap > allowed) gap = objective.duality_gap(kInfinity);
    if (gap <= allowed) reason = StopReason::kConverged;
    if (reason) return monitor.finish(*reason, value, gap, newton.largest_slope());
    if (objective.repair(point)) {
      newton.evaluate();
      newton.forget_direction();
      watch = {};
    }
    // The gap falls as the squared residual. If the end is near, one solve should just reach it.
    const double to_finish = std::sqrt(allowed / gap) / 2;
    const bool can_finish = to_finish > Newton::kRoughly * Newton::kRoughly;
    newton.advance(can_finish ? to_finish : Newton::kRoughly);
  }
}

namespace {

// Limits the step length. If the loss has no minimum, longer steps would only cause underflow.
constexpr double kLongestStep = 4;

// An outlier can make a loss look as if it had no minimum: its curvature dominates the Hessian, and
// keeps the gain small until its own loss has vanished. This takes more steps, and returns whether
// the loss then falls by over `small_gain`. If not, it restores the point.
bool gain_revives(Newton& newton, std::span<double> point, double small_gain, Monitor& monitor) {
  const Vector start(point.begin(), point.end());
  const double value = newton.value();
  for (int steps = 0; steps < kMostScalarSteps && !monitor.limit_reached(); ++steps) {
    newton.step(kLongestStep);
    if (newton.value() < value - small_gain) return true;
    if (newton.aim() <= kEpsilon * kEpsilon * value) break;
  }
  std::ranges::copy(start, point.begin());
  newton.evaluate();
  return false;
}

}  // namespace

Report minimise_unpenalised(Objective& objective, std::span<double> point, bool may_be_unbounded,
                            Monitor& monitor) {
  // A rough solve understates the gain, so convergence is confirmed with this relative residual.
  constexpr double kPrecise = 1e-4;

  Vector scratch(point.size());
  const double scale = objective.evaluate(Vector(point.size()), scratch);
  Newton newton(objective, point, monitor.control());
  newton.evaluate();
  bool is_close = false;
  for (NewtonWatch watch;; monitor.count()) {
    const double value = newton.value(), gain = newton.aim(is_close ? kPrecise : Newton::kRoughly);
    const bool was_close = std::exchange(is_close, gain <= monitor.tol() * scale);
    std::optional<StopReason> reason = monitor.limit_reached();
    monitor.record(value, reason == StopReason::kMaxTime && gain == 0 ? kNaN : gain / scale);
    if (!reason && watch.has_stalled(value, gain)) reason = StopReason::kStalled;
    // The deadline may have cut the direction short, and with it the gain.
    if (is_close && was_close && !monitor.control().out_of_time()) {
      const bool falls_for_ever = may_be_unbounded && gain > kClearGain * value &&
                                  objective.along(kProbeLength).value < value - gain / 2;
      // One heavy row can make `scale` far too lenient. A loss that may be unbounded is positive at
      // any minimum, so its own value can be the measure.
      const bool is_settled = !may_be_unbounded || gain <= monitor.tol() * value;
      // On wholly separable data almost no loss is left, so there is no need to look further.
      if (falls_for_ever && value > kFallsWithin * gain &&
          gain_revives(newton, point, kFallsWithin * gain, monitor)) {
        is_close = false;
        watch = {};
        newton.aim();
      } else if (falls_for_ever) {
        reason = StopReason::kUnbounded;
      } else if (is_settled) {
        reason = StopReason::kConverged;
      }
    }
    if (reason) return monitor.finish(*reason, value, kNaN, newton.largest_slope());
    newton.step(is_close ? 1 : kLongestStep);
  }
}

}  // namespace pylinclf
