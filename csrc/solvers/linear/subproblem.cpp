#include "subproblem.hpp"

#include <cmath>

#include "../../design/passes.hpp"
#include "../../simd/dispatch.hpp"
#include "../intercept_interval.hpp"
#include "../newton.hpp"
#include "augmented_lagrangian.hpp"
#include "dual_descent.hpp"
#include "proximal_newton.hpp"
#include "solver_choice.hpp"

namespace pylinclf {

Values SharedRows::squared_norms() {
  const std::lock_guard lock(mutex_);
  if (squared_norms_.empty()) squared_norms_ = squared_row_norms(design, team_);
  return squared_norms_;
}

const Columns& SharedRows::columns() {
  const std::lock_guard lock(mutex_);
  return columns_ ? *columns_ : columns_.emplace(design, team_);
}

Subproblem::Subproblem(SharedRows& rows, const LinearProblem& problem, Index number, Team& team)
    : rows_(rows),
      problem_(problem),
      team_(team),
      loss_(problem, number, 1, 0),
      data_(rows.design, *loss_.losses[0], problem.has_intercept, team) {}

Report Subproblem::train(Index step, std::span<double> table, std::span<double> slopes,
                         Monitor& monitor) {
  if (step > 0) loss_.move_to(step);
  if (last_step_) {
    const double growth = problem_.scales[step] / problem_.scales[*last_step_];
    data_.scale_costs(growth);
    for (double& slope : data_.slopes) slope *= std::min(growth, best_dual_multiple_);
  } else if (problem_.steps() > 1 && !is_piecewise_linear(problem_.loss)) {
    data_.keep_hessian();
  }
  // With one output, a model is its own table.
  const bool is_table = data_.shape.outputs == 1;
  const Buffer<double> memory(is_table ? 0 : data_.shape.size());
  const std::span model = is_table ? table : std::span(memory.data(), data_.shape.size());
  if (!is_table) table_to_model(data_.shape, table, model);

  if (step == 0 && simd::max_magnitude(model) > 0 && !beats_zero(model))
    std::ranges::fill(model, 0);
  Report report = solve(model, monitor);
  if (is_piecewise_linear(problem_.loss)) {
    if (problem_.has_intercept) report.objective -= centre_intercept(model);
    // At t times the dual point, the dual objective is t (objective + penalty) - t^2 penalty.
    const double penalty = problem_.penalty.value(model.first(data_.shape.weight_count()));
    best_dual_multiple_ =
        penalty > 0 ? std::max(report.objective / penalty + 1, 2.0) / 2 : kInfinity;
  }
  std::copy_n(data_.slopes.begin(), slopes.size(), slopes.begin());
  if (!is_table) model_to_table(data_.shape, model, table);
  last_step_ = step;
  return report;
}

Report Subproblem::solve(std::span<double> model, Monitor& monitor) {
  const Penalty penalty = problem_.penalty;
  if (penalty.l1 > 0) {
    const auto columns = [&]() -> const Columns& { return rows_.columns(); };
    return solve_by_proximal_newton(data_, penalty, problem_.method, columns, model, monitor,
                                    team_);
  }
  if (auto report = try_dual_descent(model, monitor)) return *report;
  if (is_piecewise_linear(problem_.loss))
    return solve_by_augmented_lagrangian(data_, model, monitor, team_);
  if (penalty.l2 > 0) {
    if (!objective_) objective_.emplace(data_, penalty.l2, team_);
    return minimise(*objective_, model, monitor);
  }
  double least_cost = kInfinity;
  for (const double cost : data_.loss.targets.costs)
    least_cost = cost > 0 ? std::min(least_cost, cost) : least_cost;
  return train_by_newton(data_, problem_.loss, 0, least_cost, model, monitor, team_);
}

// A warm start from data of another scale can be far worse than none.
bool Subproblem::beats_zero(Values model) {
  const double at_zero = data_.loss.along(data_.scores, {}, 0, team_).value;
  compute_scores(data_.design, data_.shape, model, data_.scores, team_);
  return data_.loss.along(data_.scores, {}, 0, team_).value +
             problem_.penalty.value(model.first(data_.shape.weight_count())) <=
         at_zero;
}

// Moves the intercept to the middle of its optimal interval, and returns how far the objective
// falls. It cannot rise, so the duality gap still holds.
double Subproblem::centre_intercept(std::span<double> model) {
  compute_scores(data_.design, data_.shape, model, data_.scores, team_);
  const Targets targets = data_.loss.targets;
  std::vector<Kink> kinks;
  for (Index row = 0; row < data_.design.rows(); ++row) {
    const double cost = targets.costs[row];
    if (cost == 0) continue;
    if (targets.is_regression()) {
      const double residual = targets.real.values[row] - data_.scores[row];
      kinks.push_back({residual - targets.real.epsilon, cost});
      kinks.push_back({residual + targets.real.epsilon, -cost});
    } else {
      kinks.push_back({targets.sign(row) - data_.scores[row], targets.sign(row) * cost});
    }
  }
  const std::optional<Interval> flat = flat_interval(kinks);
  if (!flat) return 0;
  model.back() += flat->middle();
  double fall = 0;
  for (const auto [position, pull] : kinks) {
    fall += std::max(pull * position, 0.0) - std::max(pull * (position - flat->middle()), 0.0);
  }
  return fall;
}

std::optional<Report> Subproblem::try_dual_descent(std::span<double> model, Monitor& monitor) {
  const auto norms = [&] { return rows_.squared_norms(); };
  const double passes = is_descent_too_slow_ ? 0 : dual_descent_passes(data_, problem_, norms);
  if (passes == 0) return std::nullopt;
  // A hinge's slopes at a model say little about its dual point, so a path keeps the last one.
  const bool has_dual_start = last_step_ && is_piecewise_linear(problem_.loss);
  if (!has_dual_start && simd::max_magnitude(model) > 0) start_dual_from(model);
  auto report = solve_by_dual_descent(data_, problem_.loss, norms(), model, passes, monitor, team_);
  if (!report && !std::isfinite(simd::dot(model, model))) {
    std::ranges::fill(model, 0);
    std::ranges::fill(data_.slopes, 0);
  }
  is_descent_too_slow_ = !report;  // and a greater C would be slower still
  return report;
}

// The slopes at a warm model are a dual point, whose best multiple is a good start.
void Subproblem::start_dual_from(Values model) {
  Vector correlation(model.size());
  data_.evaluate(model, correlation);
  const Values weights = model.first(data_.shape.weight_count());
  const Values pull = Values(correlation).first(weights.size());
  const double multiple = -simd::dot(weights, pull) / simd::dot(pull, pull);
  for (double& slope : data_.slopes) slope *= multiple > 0 ? std::min(multiple, 1.0) : 0;
}

Report train_by_newton(LossSum& data, LossKind loss, double l2, double least_cost,
                       std::span<double> model, Monitor& monitor, Team& team) {
  L2Objective objective(data, l2, team);
  if (l2 > 0) return minimise(objective, model, monitor);
  const bool may_be_unbounded = loss == LossKind::kLogistic || loss == LossKind::kSoftmax;
  Report report = minimise_unpenalised(objective, model, may_be_unbounded, monitor);
  // One misclassified row would cost more than this.
  if (may_be_unbounded && report.objective < least_cost * std::log(2))
    report.reason = StopReason::kUnbounded;
  return report;
}

}  // namespace pylinclf
