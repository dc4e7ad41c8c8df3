#include "proximal_newton.hpp"

#include <cmath>
#include <utility>

#include "../../simd/dispatch.hpp"
#include "../newton.hpp"
#include "free_weights.hpp"
#include "linear_newton.hpp"
#include "screen.hpp"
#include "squares_bound.hpp"
#include "working_set.hpp"

namespace pylinclf {
namespace {

// A step is probed for a loss with no minimum once it gains this share of the loss at zero.
constexpr double kProbedGain = 1e-9;
constexpr double kSufficientDecrease = 0.01;
// The stages of a path: how far the penalty falls in each, and how roughly each is solved.
constexpr double kPathRatio = 4;
constexpr StopRule kPathRule{1e-3, 30};
// Wide least squares takes that path from the start, if its penalty has to fall by this much.
constexpr double kLongFall = 100;
// The screened features are solved to this share of the present gap. Sparse ones are the frequent
// ones, so their steps cost nearly as much as those of the whole.
constexpr double kScreenedGapShare = 1e-5, kSparseGapShare = 1e-2;

// Moves the working set towards a target, by Armijo's rule, and evaluates the loss there.
class LineSearch {
 public:
  LineSearch(const Workspace& space, Penalty penalty, std::span<double> model,
             std::span<double> gradient)
      : data_(space.data),
        is_quadratic_(space.is_quadratic),
        penalty_(penalty),
        model_(model),
        gradient_(gradient) {}

  // Takes the loss before the step and its rounding error, and returns the loss after it.
  double step(double loss, double noise, Indices set, Values target, Values direction) {
    const Vector start = gather(model_, set);
    // A full step must land exactly on a bound. Rounding cannot take half a step beyond one.
    const auto value_at = [&](size_t k, double length) {
      return length == 1   ? target[k]
             : length == 0 ? start[k]
                           : start[k] + length * direction[set[k]];
    };
    const auto penalty_change = [&](double length) {
      double change = 0;
      for (size_t k = 0; k < set.size(); ++k)
        change += penalty_.at(data_.shape, set[k]).change(start[k], value_at(k, length));
      return change;
    };
    const double promised = simd::dot(gradient_, direction) + penalty_change(1);
    // The last digits of the gap need steps whose gain is lost in the loss's rounding.
    const auto suffices = [&](double length, double new_loss) {
      return new_loss - loss + penalty_change(length) <=
             kSufficientDecrease * length * promised + noise;
    };
    const auto evaluate_at = [&](double length) {
      for (size_t k = 0; k < set.size(); ++k) model_[set[k]] = value_at(k, length);
      return data_.evaluate(model_, gradient_);
    };
    // A full step that is kept saves the pass over X that a search needs.
    if (tries_full_steps_ && (is_quadratic_ || -promised < kSmallDecrease * loss)) {
      if (const double new_loss = evaluate_at(1); suffices(1, new_loss)) return new_loss;
      tries_full_steps_ = false;
      evaluate_at(0);
    }
    data_.aim(direction);
    for (int halvings = 0; halvings < kMostScalarSteps; ++halvings) {
      const double length = std::ldexp(1.0, -halvings);
      if (suffices(length, data_.along(length).value)) return evaluate_at(length);
    }
    return loss;
  }

 private:
  LossSum& data_;
  const bool is_quadratic_;
  const Penalty penalty_;
  const std::span<double> model_, gradient_;
  bool tries_full_steps_ = true;
};

// The model, with the loss and its gradient there, and the steps that move it.
class Iterate {
 public:
  Iterate(const Workspace& space, Penalty penalty, std::span<double> model)
      : gradient(model.size()),
        solver(space, penalty),
        free(space.data, penalty),
        space_(space),
        shape_(space.data.shape),
        penalty_(penalty),
        model_(model),
        search_(space, penalty, model, gradient),
        squares_(space.data, penalty, free) {
    if (free.exist()) loss_at_zero_ = space.data.evaluate(Vector(model.size()), gradient);
    penalty.move_into_bounds(shape_, model);
    evaluate();
  }

  void evaluate() { arrive(space_.data.evaluate(model_, gradient)); }
  double value() const { return loss_ + penalty_value_; }

  // What `tol` is a share of. Free weights may bring the value itself down to rounding error.
  double scale() const {
    const bool is_by_zero = free.are_all() && !space_.may_be_unbounded;
    return std::max(value(), (is_by_zero ? 1 : kEpsilon) * loss_at_zero_);
  }

  double estimated_gap(bool counts_free) const {
    return estimate_gap(penalty_, shape_, model_, gradient, loss_) +
           (counts_free ? free.slack(model_, gradient, value()).gain : 0);
  }

  void step() { step_on(working_set(shape_, penalty_, 1, model_, gradient), 1); }

  // Steps on the free weights alone, and returns whether they have settled.
  bool settle(Monitor& monitor) {
    for (NewtonWatch watch; free.exist(); monitor.count()) {
      const auto [gain, is_settled] = free.slack(model_, gradient, value());
      if (is_settled) break;
      if (monitor.limit_reached() || watch.has_stalled(value(), gain) ||
          free.leave_no_loss(model_, value()))
        return false;
      step_on(free.movable(model_, gradient), kExactReduction);
    }
    return true;
  }

  double proved_gap(Monitor& monitor) {
    if (!settle(monitor)) return value();
    if (space_.is_quadratic) return gap_between(value(), squares_.at(model_, gradient, loss_));
    const double dual = dual_bound(space_.data, penalty_, model_) - free.doubt(model_, gradient);
    return gap_between(value(), std::max(dual, 0.0));
  }

  // For least squares, once steps have ceased to close the gap.
  double gap_beyond_rounding(Monitor& monitor) {
    if (!settle(monitor)) return value();
    const double enough = value() - monitor.tol() * scale();
    return gap_between(value(), squares_.beyond_rounding(model_, gradient, loss_, enough, solver));
  }

  Vector gradient;
  ModelSolver solver;
  FreeWeights free;

 private:
  void step_on(Indices set, double most_reduction) {
    const Vector target = solver.solve(set, model_, gradient, most_reduction);
    Vector direction(model_.size());
    for (size_t k = 0; k < set.size(); ++k) direction[set[k]] = target[k] - model_[set[k]];
    if (space_.may_be_unbounded && free.exist())
      free.watch(model_, direction, gradient, loss_, kProbedGain * loss_at_zero_);
    // A small sum of squares has the rounding errors of the scores that it came from.
    const double size = std::abs(loss_), by_scores = std::sqrt(size * std::abs(loss_at_zero_));
    const double noise = kValueNoise * std::max({size, by_scores, space_.is_quadratic * value()});
    arrive(search_.step(loss_, noise, set, target, direction));
  }

  void arrive(double loss) {
    loss_ = loss;
    penalty_value_ = penalty_.value(shape_, model_);
  }

  const Workspace& space_;
  const ModelShape shape_;
  const Penalty penalty_;
  const std::span<double> model_;
  LineSearch search_;
  SquaresBound squares_;
  double penalty_value_ = 0;
  double loss_ = 0, loss_at_zero_ = 0;  // the second is measured only if some weights are free
};

Report take_steps(const Workspace& space, Penalty penalty, Screen* screen, std::span<double> model,
                  Monitor& monitor);

// Solves for the features that are likely to be nonzero, to the relative gap `tol`. Returns how
// that ended, or nothing if it took no step.
std::optional<StopReason> solve_screened(const Workspace& space, Penalty penalty, Screen& screen,
                                         double tol, std::span<double> model, Values gradient,
                                         Monitor& monitor) {
  Screen::Part* const part = screen.part_for(model, gradient);
  if (!part) return std::nullopt;
  penalty.features = part->penalties;
  Vector own = screen.reduce(model);
  Monitor inner_monitor = monitor.for_part(tol);
  const Report report = take_steps({part->data, space.team, space.may_be_unbounded,
                                    space.is_quadratic, &part->data, &part->rows, space.method},
                                   penalty, nullptr, own, inner_monitor);
  screen.expand(own, model);
  monitor.count(report.iterations);
  return report.iterations > 0 ? std::optional(report.reason) : std::nullopt;
}

Report take_steps(const Workspace& space, Penalty penalty, Screen* screen, std::span<double> model,
                  Monitor& monitor) {
  if (const Vector expected = screen ? screen->expected_gradient() : Vector{}; !expected.empty())
    solve_screened(space, penalty, *screen, monitor.tol() / 2, model, expected, monitor);
  Iterate at(space, penalty, model);
  bool screens = screen;
  double last_value = kInfinity, last_gap = kInfinity;
  // Up to some C this is the optimum, and its zeros are then exact.
  if (penalty.l1 > 0 && penalty.value(space.data.shape, model) == 0) at.settle(monitor);
  for (NewtonWatch watch;;) {
    require_in_range(std::isfinite(at.value()),
                     "the objective overflows: the magnitude of X, C or the weights is too large");
    const auto is_small = [&](double gap) { return gap <= monitor.tol() * at.scale(); };
    double gap = at.estimated_gap(at.free.exist());
    if (is_small(gap)) gap = at.proved_gap(monitor);
    const bool is_idle = is_small(std::exchange(last_value, at.value()) - at.value()) &
                         (gap > std::exchange(last_gap, gap) / 2);
    if (space.is_quadratic && is_idle && !is_small(gap) && !monitor.limit_reached()) {
      if (const double finer = at.gap_beyond_rounding(monitor); is_small(finer)) gap = finer;
    }
    monitor.record(at.value(), gap / at.scale());
    std::optional<StopReason> reason = monitor.limit_reached();
    if (!reason && (watch.has_stalled(at.value(), gap) || at.free.leave_no_loss(model, at.value())))
      reason = StopReason::kStalled;
    if (reason && !is_small(gap)) gap = at.proved_gap(monitor);
    if (is_small(gap)) reason = StopReason::kConverged;
    if (reason) {
      if (screen) screen->remember(at.gradient);
      return monitor.finish(at.free.escape(model) ? StopReason::kUnbounded : *reason, at.value(),
                            gap, largest_violation(space.data.shape, penalty, model, at.gradient));
    }

    if (screens) {
      const double share = space.local->design.is_sparse() ? kSparseGapShare : kScreenedGapShare;
      const double tol = std::max(share * std::min(gap / at.value(), 1.0), monitor.tol() / 2);
      const auto ending = solve_screened(space, penalty, *screen, tol, model, at.gradient, monitor);
      screens = ending == StopReason::kConverged;
      if (ending) {
        at.evaluate();
        continue;
      }
    }
    at.step();
    monitor.count();
  }
}

// The least l1 that leaves all weights at zero, if they have the same factor.
double strongest_penalty(const Workspace& space, Values model) {
  Vector gradient(model.size());
  space.data.evaluate(model, gradient);
  return simd::max_magnitude(Values(gradient).first(space.data.shape.weight_count()));
}

// Solves from zero under a penalty that falls by stages, each of which changes the support little.
void follow_path(const Workspace& space, const Penalty penalty, double strongest,
                 std::span<double> model, Monitor& monitor) {
  Penalty stronger = penalty;
  stronger.l1 = std::min(strongest, std::numeric_limits<double>::max());
  while ((stronger.l1 /= kPathRatio) > penalty.l1 && !monitor.limit_reached()) {
    Monitor stage =
        monitor.for_part(kPathRule.tol, std::min(kPathRule.max_iter, monitor.iterations_left()));
    monitor.count(take_steps(space, stronger, nullptr, model, stage).iterations);
  }
}

// With a very weak penalty, direct steps from zero fit the data with far too many weights.
Report minimise_penalised(const Workspace& space, Penalty penalty, Screen* screen,
                          std::span<double> model, Monitor& monitor) {
  const ModelShape shape = space.data.shape;
  if (space.is_quadratic && penalty.l1 > 0 && space.local &&
      space.local->design.rows() <= shape.features &&
      simd::max_magnitude(Values(model).first(shape.weight_count())) == 0) {
    if (const double strongest = strongest_penalty(space, model);
        strongest > kLongFall * penalty.l1) {
      follow_path(space, penalty, strongest, model, monitor);
      return take_steps(space, penalty, screen, model, monitor);
    }
  }
  Monitor second_monitor = monitor;
  Report direct = take_steps(space, penalty, screen, model, monitor);
  if (direct.reason != StopReason::kStalled || penalty.l1 == 0) return direct;

  Vector second_model(model.size());
  second_monitor.count(direct.iterations);
  follow_path(space, penalty, strongest_penalty(space, second_model), second_model, second_monitor);
  Report by_path = take_steps(space, penalty, nullptr, second_model, second_monitor);
  if (by_path.reason != StopReason::kConverged && by_path.objective >= direct.objective)
    return direct;
  std::ranges::copy(second_model, model.begin());
  return by_path;
}

std::optional<Report> solve_by_proximal_newton(LinearTask& task, std::span<double> model,
                                               Monitor& monitor) {
  RowLossSum& data = task.data;
  // Up to some C, this is the optimum, with weights that are exactly zero.
  if (data.shape.has_intercept && simd::max_magnitude(model) == 0)
    std::ranges::copy(data.loss.null_intercepts(), model.begin() + data.shape.weight_count());
  const LossTraits& loss = task.problem.traits();
  const Penalty penalty = task.problem.penalty;
  const Workspace space{data,  task.team,  loss.may_be_unbounded, loss.is_least_squares,
                        &data, &task.rows, task.problem.method};
  if (!task.screen && !prefers_dense_model(space))
    task.screen = std::make_shared<Screen>(data, penalty, task.team);
  return minimise_penalised(space, penalty, task.screen.get(), model, monitor);
}

}  // namespace

Report train_by_proximal_newton(LossSum& data, const LossTraits& loss, Penalty penalty,
                                std::span<double> model, Monitor& monitor, Team& team) {
  return minimise_penalised({data, team, loss.may_be_unbounded, loss.is_least_squares}, penalty,
                            nullptr, model, monitor);
}

RoughSolve approach_by_proximal_newton(LossSum& data, SharedRows* rows, Penalty penalty,
                                       std::span<double> model, double gap, Monitor& monitor,
                                       Team& team) {
  const Workspace space{data, team, false, false, dynamic_cast<const RowLossSum*>(&data), rows};
  Iterate at(space, penalty, model);
  for (NewtonWatch watch; !monitor.limit_reached();) {
    at.step();
    monitor.count();
    const double left = at.estimated_gap(true);
    if (left <= gap || watch.has_stalled(at.value(), left)) break;
  }
  const double doubt = at.settle(monitor) ? at.free.doubt(model, at.gradient) : kInfinity;
  return {monitor.iterations_left() > 0, doubt};
}

const LinearSolver kProximalNewton{
    .name = "proximal_newton",
    .takes = [](const LinearProblem& p) { return p.traits().is_smooth && !p.penalty.is_ridge(); },
    .cost = [](const LinearProblem& p, SharedRows& rows,
               double) { return newton_cost(rows.design, p.outputs()); },
    .solve = solve_by_proximal_newton};

}  // namespace pylinclf
