#include "proximal_newton.hpp"

#include <cmath>

#include "../../simd/dispatch.hpp"
#include "../newton.hpp"
#include "primal_descent.hpp"
#include "solver_choice.hpp"

namespace pylinclf {
namespace {

// The working set may grow by as many weights as are nonzero, and at least by this many.
constexpr Index kLeastNewcomers = 200;
// How well each model is solved. Sweeps on a dense Hessian are nearly free next to forming it.
constexpr double kColumnReduction = 0.1;
constexpr double kRestrictedReduction = 1e-2;
constexpr double kDenseReduction = 1e-4;
constexpr double kSufficientDecrease = 0.01;
constexpr int kMostHalvings = 60;
// The stages of a path: how far the penalty falls in each, and how roughly each is solved.
constexpr double kPathRatio = 4;
constexpr StopRule kPathRule{1e-3, 30};

std::vector<Index> working_set(ModelShape shape, Penalty penalty, Values model, Values gradient) {
  std::vector<Index> chosen, violators;
  for (Index j = 0; j < shape.weight_count(); ++j) {
    if (model[j] != 0) {
      chosen.push_back(j);
    } else if (std::abs(gradient[j]) > penalty.l1) {
      violators.push_back(j);
    }
  }
  const Index newcomers = std::max(kLeastNewcomers, std::ssize(chosen));
  if (std::ssize(violators) > newcomers) {
    std::ranges::nth_element(violators, violators.begin() + newcomers, std::greater{},
                             [&](Index j) { return std::abs(gradient[j]); });
    violators.resize(newcomers);
  }
  chosen.insert(chosen.end(), violators.begin(), violators.end());
  std::ranges::sort(chosen);
  for (Index j = shape.weight_count(); shape.has_intercept && j < shape.size(); ++j)
    chosen.push_back(j);
  return chosen;
}

double largest_violation(ModelShape shape, Penalty penalty, Values model, Values gradient) {
  double largest = 0;
  for (Index j = 0; j < shape.size(); ++j) {
    const Penalty own = j < shape.weight_count() ? penalty : Penalty{};
    largest = std::max(largest, own.violation(model[j], gradient[j]));
  }
  return largest;
}

// Moves the working set towards `target`, by Armijo's rule.
void search_line(RowLossSum& data, Penalty penalty, std::span<double> model, Values gradient,
                 double loss, Indices set, Values target) {
  Vector direction(model.size());
  for (size_t k = 0; k < set.size(); ++k) direction[set[k]] = target[k] - model[set[k]];
  const auto penalty_change = [&](double length) {
    double change = 0;
    for (const Index j : set) {
      if (j >= data.shape.weight_count()) continue;
      const double from = model[j], to = from + length * direction[j];
      change +=
          penalty.l1 * (std::abs(to) - std::abs(from)) + penalty.l2 * (to - from) * (to + from) / 2;
    }
    return change;
  };
  const double promised = simd::dot(gradient, direction) + penalty_change(1);
  data.aim(direction);
  // The last digits of the gap need steps whose gain is lost in the loss's rounding.
  const double noise = kValueNoise * loss;
  for (int halvings = 0; halvings < kMostHalvings; ++halvings) {
    const double length = std::ldexp(1.0, -halvings);
    const double change = data.along(length).value - loss + penalty_change(length);
    if (change <= kSufficientDecrease * length * promised + noise) {
      return simd::add_scaled(length, direction, model);
    }
  }
}

// Minimises one quadratic model after another.
class ModelSolver {
 public:
  ModelSolver(RowLossSum& data, Penalty penalty, const Columns* columns, Team& team)
      : data_(data), penalty_(penalty), columns_(columns), team_(team) {}

  // Sweeps over the columns may take as long as the set's Hessian would. If that is not enough,
  // the Hessian is formed, and next time too unless its cost has grown much.
  Vector solve(Indices set, Values model, Values gradient) {
    constexpr double kCostGrowth = 4;
    const auto descend = [&](const auto quadratic, double reduction, double max_work) {
      PrimalDescent descent(*quadratic, set, model, gradient, penalty_, data_.shape.weight_count(),
                            team_);
      const bool is_solved = descent.solve(reduction, max_work, random_);
      return is_solved || max_work == kInfinity ? std::optional(descent.values()) : std::nullopt;
    };
    if (!columns_) return *descend(make_dense_model(data_, set), kDenseReduction, kInfinity);
    const double cost = restricted_model_cost(data_, *columns_, set);
    if (cost > kCostGrowth * insufficient_work_) {
      if (auto found = descend(make_column_model(data_, *columns_, set), kColumnReduction, cost))
        return *found;
      insufficient_work_ = cost;
    }
    return *descend(make_restricted_model(data_, *columns_, set, team_), kRestrictedReduction,
                    kInfinity);
  }

 private:
  RowLossSum& data_;
  const Penalty penalty_;
  const Columns* const columns_;
  Team& team_;
  Random random_{0};
  double insufficient_work_ = 0;
};

Report take_steps(RowLossSum& data, Penalty penalty, const Columns* columns,
                  std::span<double> model, Monitor& monitor, Team& team) {
  const ModelShape shape = data.shape;
  const Values weights = model.first(shape.weight_count());
  Vector gradient(shape.size());
  ModelSolver solver(data, penalty, columns, team);
  for (NewtonWatch watch;; monitor.count()) {
    const double loss = data.evaluate(model, gradient), value = loss + penalty.value(weights);
    require(std::isfinite(value),
            "the objective overflows: the magnitude of X, C or the weights is too large");
    const double allowed = monitor.tol() * value;
    const auto true_gap = [&] { return gap_between(value, dual_bound(data, penalty)); };
    double gap = estimate_gap(penalty, weights, gradient, loss);
    if (gap <= allowed) gap = true_gap();
    monitor.record(value, gap / value);
    std::optional<StopReason> reason = monitor.limit_reached();
    if (!reason && watch.has_stalled(value, gap)) reason = StopReason::kStalled;
    if (reason) gap = true_gap();
    if (gap <= allowed) reason = StopReason::kConverged;
    if (reason) {
      return monitor.finish(*reason, value, gap,
                            largest_violation(shape, penalty, model, gradient));
    }

    const std::vector<Index> set = working_set(shape, penalty, model, gradient);
    const Vector target = solver.solve(set, model, gradient);
    search_line(data, penalty, model, gradient, loss, set, target);
  }
}

// Solves from zero under a penalty that falls by stages, each of which changes the support little.
void follow_path(RowLossSum& data, Penalty penalty, const Columns* columns, std::span<double> model,
                 Team& team) {
  Vector gradient(model.size());
  data.evaluate(model, gradient);
  double l1 = simd::max_magnitude(Values(gradient).first(data.shape.weight_count()));
  while ((l1 /= kPathRatio) > penalty.l1) {
    Monitor stage(kPathRule, team.control());
    take_steps(data, {l1, penalty.l2}, columns, model, stage, team);
  }
}

}  // namespace

Report solve_by_proximal_newton(RowLossSum& data, Penalty penalty, const Columns* columns,
                                std::span<double> model, Monitor& monitor, Team& team) {
  Monitor second_monitor = monitor;
  Report direct = take_steps(data, penalty, columns, model, monitor, team);
  if (direct.reason != StopReason::kStalled) return direct;

  // With a very weak penalty, the first steps fit the data with far too many weights.
  Vector second_model(model.size());
  follow_path(data, penalty, columns, second_model, team);
  second_monitor.count(direct.iterations);
  Report by_path = take_steps(data, penalty, columns, second_model, second_monitor, team);
  if (by_path.reason != StopReason::kConverged && by_path.objective >= direct.objective)
    return direct;
  std::ranges::copy(second_model, model.begin());
  return by_path;
}

}  // namespace pylinclf
