#include "subproblem.hpp"

#include <cmath>

#include "../core/route.hpp"
#include "../design/passes.hpp"
#include "../simd/dispatch.hpp"
#include "../solvers/intercept_interval.hpp"

namespace pylinclf {

Subproblem::Subproblem(SharedRows& rows, const LinearProblem& problem, Index number, Team& team)
    : problem_(problem),
      team_(team),
      loss_(problem, number, 1, 0),
      data_(rows.design, *loss_.losses[0], problem.has_intercept, team),
      task_{problem, rows, data_, team} {}

Report Subproblem::train(Index step, std::span<const Offer> route, std::span<double> table,
                         std::span<double> slopes, Monitor& monitor) {
  const bool is_smooth = problem_.traits().is_smooth;
  if (step > 0) loss_.move_to(step);
  if (last_step_) {
    const double growth = problem_.scales[step] / problem_.scales[*last_step_];
    data_.scale_costs(growth);
    for (double& slope : data_.slopes) slope *= std::min(growth, best_dual_multiple_);
  } else if (problem_.steps() > 1 && is_smooth && is_chosen("kept_hessian")) {
    data_.keep_hessian();
  }
  // With one output, a model is its own table.
  const bool is_table = data_.shape.outputs == 1;
  const Buffer<double> memory(is_table ? 0 : data_.shape.size());
  const std::span model = is_table ? table : std::span(memory.data(), data_.shape.size());
  if (!is_table) table_to_model(data_.shape, table, model);

  if (step == 0 && simd::max_magnitude(model) > 0 && !beats_zero(model))
    std::ranges::fill(model, 0);
  // A hinge's slopes at a model say little about its dual point, so a path keeps the last one.
  task_.has_dual_start = last_step_ && !is_smooth;
  Report report = solve(route, model, monitor);
  if (problem_.traits().is_svm) {
    if (problem_.has_intercept) report.objective -= centre_intercept(model);
    // At t times the dual point, the dual objective is t (objective + penalty) - t^2 penalty.
    const double penalty = problem_.penalty.value(data_.shape, model);
    best_dual_multiple_ =
        penalty > 0 ? std::max(report.objective / penalty + 1, 2.0) / 2 : kInfinity;
  }
  std::copy_n(data_.slopes.begin(), slopes.size(), slopes.begin());
  if (!is_table) model_to_table(data_.shape, model, table);
  last_step_ = step;
  return report;
}

Report Subproblem::solve(std::span<const Offer> route, std::span<double> model, Monitor& monitor) {
  for (const auto [solver, cost, is_asked_for] : route) {
    if (!solver->solve || std::ranges::count(too_slow_, solver)) continue;
    monitor.begin(solver->name);
    task_.is_asked_for = is_asked_for;
    if (auto report = solver->solve(task_, model, monitor)) return std::move(*report);
    too_slow_.push_back(solver);
    task_.has_dual_start = !problem_.traits().is_smooth;
    if (std::isfinite(simd::dot(model, model))) continue;
    std::ranges::fill(model, 0);
    std::ranges::fill(data_.slopes, 0);
  }
  return monitor.finish(StopReason::kStalled, kNaN, kInfinity, kNaN);
}

// A warm start from data of another scale can be far worse than none.
bool Subproblem::beats_zero(Values model) {
  const double at_zero = data_.loss.along(data_.scores, {}, 0, team_).value;
  compute_scores(data_.design, data_.shape, model, data_.scores, team_);
  return data_.loss.along(data_.scores, {}, 0, team_).value +
             problem_.penalty.value(data_.shape, model) <=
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

}  // namespace pylinclf
