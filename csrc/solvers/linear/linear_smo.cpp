#include "linear_smo.hpp"

#include "../../design/passes.hpp"
#include "../../gram/cached_gram.hpp"
#include "../svm/feasible_start.hpp"
#include "../svm/smo.hpp"
#include "../svm/twin_gram.hpp"

namespace pylinclf {
namespace {

// SMO takes a few steps for each row, unless C times the squared length of the rows is large. Long
// rows get more, since a step's cost does not grow with them and any other solver's pass does.
constexpr double kTrialStepsPerRow = 30, kTrialStepsPerEntry = 0.25;
constexpr double kFirstViolation = 1e-3;

// A hinge has one variable for each row. A tube has two, those of its upper side first.
BoxQp dual_problem(const LinearTask& task, Indices rows) {
  const Targets targets = task.data.loss.targets;
  BoxQp qp;
  for (const double side : targets.is_regression() ? Vector{1, -1} : Vector{0}) {
    for (const Index row : rows) {
      const double sign = side ? side : targets.sign(row);
      const double start = task.has_dual_start ? -task.data.slopes[row] : 0;
      qp.add(side ? targets.real.values[row] - side * targets.real.epsilon : sign,
             sign * targets.costs[row], sign * start > 0 ? start : 0);
    }
  }
  make_feasible(qp, task.team.control());
  return qp;
}

// Sets the model from the dual point, and returns its objective. With a large C, that is far lower
// if the model is stretched until the rows that SMO has left just inside their margin are on it.
double set_model(LinearTask& task, double intercept, double violation, std::span<double> model) {
  RowLossSum& data = task.data;
  sum_rows(data.design, data.shape, data.slopes, model, task.team);
  for (double& weight : model) weight = -weight;
  model.back() = intercept;
  compute_scores(data.design, data.shape, model, data.scores, task.team);
  const double penalty = task.problem.penalty.value(data.shape, model);
  const auto objective = [&](double stretch) {
    return data.loss.along(data.scores, data.scores, stretch, task.team).value +
           (1 + stretch) * (1 + stretch) * penalty;
  };
  const double plain = objective(0), stretched = objective(violation);
  if (!(stretched < plain)) return plain;
  for (double& weight : model) weight *= 1 + violation;
  return stretched;
}

std::optional<Report> solve_by_smo(LinearTask& task, std::span<double> model, Monitor& monitor) {
  RowLossSum& data = task.data;
  std::vector<Index> rows = index_range(0, data.design.rows());
  std::erase_if(rows, [&](Index row) { return data.loss.targets.costs[row] == 0; });
  if (rows.empty()) return {};
  BoxQp qp = dual_problem(task, rows);
  if (std::ranges::max(qp.upper) == 0 || std::ranges::min(qp.lower) == 0) return {};  // one class
  SubsetGram live(task.rows.gram(), rows);
  Buffer<std::byte> cache;
  const auto cached = make_cached_gram(live, kSpareCopyBytes, cache, task.team);
  TwinGram twins(*cached, task.team.control());
  SmoScratch scratch;
  Smo smo(qp, qp.size() > std::ssize(rows) ? twins : *cached, {}, scratch, task.team);

  Index steps_left = task.is_asked_for ? -1 : smo_trial_steps(data.design, qp.size());
  for (double violation = kFirstViolation;;) {
    const bool may_step = monitor.iterations_left() > 0;
    Monitor round = monitor.for_part(violation, may_step ? steps_left : 0);
    const StopReason ending = smo.solve(round);
    monitor.count(may_step);
    if (steps_left > 0) steps_left = round.iterations_left();
    std::ranges::fill(data.slopes, 0);
    for (Index k = 0; k < qp.size(); ++k) data.slopes[rows[k % rows.size()]] -= qp.beta[k];
    const double primal = set_model(task, smo.multipliers()[0], smo.violation(), model);
    const double gap = gap_between(primal, dual_bound(data, task.problem.penalty, model));
    monitor.record(primal, gap / primal);
    const auto reason =
        is_closed(gap, primal, monitor.tol()) ? StopReason::kConverged : monitor.limit_reached();
    if (reason) return monitor.finish(*reason, primal, gap, kNaN);
    if (ending != StopReason::kConverged || violation < kEpsilon || !std::isfinite(gap)) return {};
    violation *= std::max(monitor.tol() * primal / gap / 2, kFirstViolation * kFirstViolation);
  }
}

}  // namespace

Index smo_trial_steps(const Design& design, Index rows) {
  return rows * std::max(kTrialStepsPerRow, kTrialStepsPerEntry * design.entries() / design.rows());
}

const LinearSolver kLinearSmo{
    .name = "smo",
    .takes =
        [](const LinearProblem& p) {
          return p.traits().is_svm && p.penalty.is_plain_l2() && p.has_intercept;
        },
    // Each pair of rows has a few dot products, and its share of the steps.
    .cost =
        [](const LinearProblem& p, SharedRows& shared, double) {
          constexpr double kStepsPerPair = 300;
          const Design& design = shared.design;
          const double rows = std::ranges::count_if(p.rows.costs, [](double c) { return c > 0; });
          const double length = 1.0 * design.entries() / design.rows();
          return rows * rows *
                 ((design.is_sparse() ? kStreamingCost : 1.5) * length + kStepsPerPair);
        },
    .solve = solve_by_smo};

}  // namespace pylinclf
