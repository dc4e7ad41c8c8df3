#include "linear_model.hpp"

#include <cmath>

#include "../../design/passes.hpp"
#include "../../simd/dispatch.hpp"
#include "../intercept_interval.hpp"
#include "../newton.hpp"
#include "augmented_lagrangian.hpp"
#include "dual_descent.hpp"
#include "l2_objective.hpp"
#include "lbfgs.hpp"
#include "proximal_newton.hpp"
#include "row_space.hpp"
#include "solver_choice.hpp"

namespace pylinclf {
namespace {

// One-vs-rest problems that share their passes. More would gain little, and wait for the slowest.
constexpr Index kLargestGroup = 128, kGroupBytes = 64 * kMegabyte;
constexpr Index kHessianBudget = 64 * kMegabyte;
// To judge whether a fit is worth threads.
constexpr double kTypicalPasses = 20;

bool is_zero(Values values) {
  return std::ranges::all_of(values, [](double value) { return value == 0; });
}

// The losses of a range of subproblems.
struct LossGroup {
  LossGroup(const LinearProblem& problem, Index first, Index count) : arrays(count) {
    for (Index k = 0; k < count; ++k) {
      const Targets targets =
          problem.label_sets.count()
              ? problem.label_sets.targets(first + k, problem.rows.costs, arrays[k])
              : problem.rows.targets(first + k);
      losses.push_back(make_loss(problem.loss, targets));
    }
  }

  std::vector<LabelSets::Arrays> arrays;
  std::vector<std::unique_ptr<Loss>> losses;
};

// Calls work(k) for each k, with at most `at_once` of them running.
template <class Work>
void run_few_at_once(Index count, Index at_once, double total_work, Team& team, Work work) {
  std::atomic<Index> next = 0;
  team.run(std::min({at_once, count, Index{team.size()}}), total_work, [&](Index) {
    for (Index k; (k = next++) < count;) work(k);
  });
}

// Calls visit(loss, first subproblem, its part of the table) for groups of about equal size.
template <class Visitor>
void for_each_group(const Design& design, const LinearProblem& problem, std::span<double> table,
                    Team& team, Visitor visit) {
  constexpr Index kWholeVectors = 16, kModelCopies = 16;
  const Index count = problem.subproblems(), size = std::ssize(table) / count;
  const Index bytes_each = sizeof(double) * (design.rows() + kModelCopies * size);
  const Index largest = std::clamp(kGroupBytes / bytes_each, kWholeVectors, kLargestGroup);
  const Index step = round_up(ceil_div(count, ceil_div(count, largest)), kWholeVectors);
  const Index at_once = std::max<Index>(kGroupBytes / (step * bytes_each), 1);
  run_few_at_once(ceil_div(count, step), at_once, design.product_cost(count), team, [&](Index k) {
    const LossGroup group(problem, k * step, std::min(step, count - k * step));
    JointLoss loss(group.losses);
    visit(loss, k * step, slice(table, k * step * size, step * size));
  });
}

// Trains subproblems one by one, on any thread.
class LinearTrainer {
 public:
  LinearTrainer(const Design& design, const LinearProblem& problem, Team& team)
      : design_(design), problem_(problem), team_(team) {}

  Report train(Index subproblem, std::span<double> table, std::span<double> slopes,
               Monitor& monitor) {
    const LossGroup own(problem_, subproblem, 1);
    RowLossSum data(design_, *own.losses[0], problem_.has_intercept, team_);
    // With one output, a model is its own table.
    const bool is_table = data.shape.outputs == 1;
    const Buffer<double> memory(is_table ? 0 : data.shape.size());
    const std::span model = is_table ? table : std::span(memory.data(), data.shape.size());
    if (!is_table) table_to_model(data.shape, table, model);

    if (!is_zero(model) && !beats_zero(data, model)) std::ranges::fill(model, 0);
    Report report = solve(data, model, monitor);
    if (is_piecewise_linear(problem_.loss) && problem_.has_intercept) {
      report.objective -= centre_intercept(data, model);
    }
    std::copy_n(data.slopes.begin(), slopes.size(), slopes.begin());
    if (!is_table) model_to_table(data.shape, model, table);
    return report;
  }

 private:
  // A warm start from data of another scale can be far worse than none.
  bool beats_zero(RowLossSum& data, Values model) const {
    const double at_zero = data.loss.along(data.scores, {}, 0, team_).value;
    compute_scores(design_, data.shape, model, data.scores, team_);
    return data.loss.along(data.scores, {}, 0, team_).value +
               problem_.penalty.value(model.first(data.shape.weight_count())) <=
           at_zero;
  }

  // Moves the intercept to the middle of its optimal interval, and returns how far the objective
  // falls. It cannot rise, so the duality gap still holds.
  double centre_intercept(RowLossSum& data, std::span<double> model) const {
    compute_scores(design_, data.shape, model, data.scores, team_);
    const Targets targets = data.loss.targets;
    std::vector<Kink> kinks;
    for (Index row = 0; row < design_.rows(); ++row) {
      const double cost = targets.costs[row];
      if (cost == 0) continue;
      if (targets.is_regression()) {
        const double residual = targets.real.values[row] - data.scores[row];
        kinks.push_back({residual - targets.real.epsilon, cost});
        kinks.push_back({residual + targets.real.epsilon, -cost});
      } else {
        kinks.push_back({targets.sign(row) - data.scores[row], targets.sign(row) * cost});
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

  Report solve(RowLossSum& data, std::span<double> model, Monitor& monitor) {
    const Penalty penalty = problem_.penalty;
    if (penalty.l1 > 0) {
      const bool is_dense = prefers_dense_model(data, problem_.method);
      return solve_by_proximal_newton(data, penalty, is_dense ? nullptr : &columns(), model,
                                      monitor, team_);
    }
    if (const double passes =
            dual_descent_passes(data, problem_, [&] { return squared_norms(); })) {
      if (auto report = try_dual_descent(data, model, passes, monitor)) return *report;
    }
    if (is_piecewise_linear(problem_.loss))
      return solve_by_augmented_lagrangian(data, model, monitor, team_);
    double least_cost = kInfinity;
    for (const double cost : data.loss.targets.costs)
      least_cost = cost > 0 ? std::min(least_cost, cost) : least_cost;
    return train_by_newton(data, problem_.loss, penalty.l2, least_cost, model, monitor, team_);
  }

  std::optional<Report> try_dual_descent(RowLossSum& data, std::span<double> model,
                                         double max_passes, Monitor& monitor) {
    if (!is_zero(model)) start_dual_from(data, model);
    auto report = solve_by_dual_descent(data, problem_.loss, squared_norms(), model, max_passes,
                                        monitor, team_);
    if (!report && !std::isfinite(simd::dot(model, model))) {
      std::ranges::fill(model, 0);
      std::ranges::fill(data.slopes, 0);
    }
    return report;
  }

  // The slopes at a warm model are a dual point, whose best multiple is a good start.
  void start_dual_from(RowLossSum& data, Values model) {
    Vector correlation(model.size());
    data.evaluate(model, correlation);
    const Values weights = model.first(data.shape.weight_count());
    const Values pull = Values(correlation).first(weights.size());
    const double multiple = -simd::dot(weights, pull) / simd::dot(pull, pull);
    for (double& slope : data.slopes) slope *= multiple > 0 ? std::min(multiple, 1.0) : 0;
  }

  // What all subproblems share is made by the first that needs it.
  Values squared_norms() {
    const std::lock_guard lock(mutex_);
    if (squared_norms_.empty()) squared_norms_ = squared_row_norms(design_, team_);
    return squared_norms_;
  }
  const Columns& columns() {
    const std::lock_guard lock(mutex_);
    return columns_ ? *columns_ : columns_.emplace(design_, team_);
  }

  const Design& design_;
  const LinearProblem& problem_;
  Team& team_;
  std::mutex mutex_;
  Vector squared_norms_;
  std::optional<Columns> columns_;
};

// How many subproblems may be in flight. Each has its own Hessian, and copies for its threads.
Index problems_at_once(Index model_size) {
  const Index side = model_size <= kLargestHessian ? model_size : 1;
  const Index hessian_bytes = side * side * sizeof(double);
  const Index problem_bytes =
      hessian_bytes + std::min(kMostTasks * hessian_bytes, kPartialSumBytes);
  return std::max<Index>(kHessianBudget / problem_bytes, 1);
}

std::vector<Report> train_subproblems(const Design& design, const LinearProblem& problem,
                                      std::span<double> table, std::span<double> slopes,
                                      Team& team) {
  const Index count = problem.subproblems();
  const Index size = std::ssize(table) / count, slope_count = std::ssize(slopes) / count;
  team.control().expect_subproblems(count);
  std::vector<Monitor> monitors(count, Monitor(problem.rule, team.control()));
  std::vector<std::optional<Report>> found(count);
  if (slopes.empty() && prefers_lbfgs(design, problem)) {
    for_each_group(design, problem, table, team, [&](JointLoss& loss, Index first, auto part) {
      WideModel<double> model(design.features(), Values(part));
      std::ranges::move(
          solve_by_lbfgs(design, loss, problem.has_intercept, model, newton_cost(design, problem),
                         std::span(monitors).subspan(first, loss.problems), team),
          found.begin() + first);
      model.copy_to_table(part);
    });
  }

  LinearTrainer trainer(design, problem, team);
  std::vector<Report> reports(count);
  const double work = kTypicalPasses * count * design.product_cost(1);
  run_few_at_once(count, problems_at_once(size), work, team, [&](Index k) {
    reports[k] = found[k]
                     ? std::move(*found[k])
                     : trainer.train(k, table.subspan(k * size, size),
                                     slopes.subspan(k * slope_count, slope_count), monitors[k]);
  });
  return reports;
}

// Returns nothing if the result does not hold on X itself. It is then still a good start.
std::optional<std::vector<Report>> train_in_row_space(const Design& design,
                                                      const LinearProblem& problem,
                                                      std::span<double> table, Team& team) {
  const RowSpace space(design, team);
  if (!space.is_usable()) return std::nullopt;
  LinearProblem closer = problem;
  closer.rule.tol /= 2;  // leaves room for the rounding of the way back
  Vector reduced = space.reduce(table);
  // The hinge has no slope at its kink, so its dual point must come from the solver.
  Vector slopes(is_piecewise_linear(problem.loss) ? problem.subproblems() * design.rows() : 0);
  std::vector<Report> reports =
      train_subproblems(Design(space.rows(), {}), closer, reduced, slopes, team);
  space.expand(reduced, table);

  std::atomic<bool> holds = true;
  for_each_group(design, problem, table, team,
                 [&](const JointLoss& loss, Index first, std::span<double> part) {
                   const Values own_slopes =
                       slopes.empty() ? slopes
                                      : Values(slopes).subspan(first * design.rows(),
                                                               loss.problems * design.rows());
                   const WideModel<double> model(design.features(), Values(part));
                   for (const auto [primal, dual, violation] :
                        loss.certify(design, model, problem.has_intercept, own_slopes, team)) {
                     Report& report = reports[first++];
                     report.objective = primal;
                     report.duality_gap = gap_between(primal, dual);
                     report.kkt_violation = slopes.empty() ? violation : kNaN;
                     if (report.duality_gap <= problem.rule.tol * primal) {
                       report.reason = StopReason::kConverged;
                     } else if (report.reason != StopReason::kMaxIter &&
                                report.reason != StopReason::kMaxTime) {
                       holds = false;
                     }
                   }
                 });
  if (!std::isfinite(simd::max_magnitude(table))) {
    std::ranges::fill(table, 0);
    holds = false;
  }
  return holds ? std::optional(std::move(reports)) : std::nullopt;
}

void check_problem(const LinearProblem& problem, Index rows) {
  const auto [l1, l2] = problem.penalty;
  const bool has_label_sets = problem.label_sets.count() > 0;
  require_row_for_each_class(problem.rows.classes,
                             has_label_sets || is_regression(problem.loss) ? 2 : rows);
  require(problem.loss != LossKind::kSoftmax || problem.rows.classes > 2,
          "softmax needs three classes or more");
  require(l1 >= 0 && l2 >= 0 && std::isfinite(l1 + l2) && (l1 > 0 || l2 == 0 || l2 == 1),
          "the penalty is invalid");
  require(!is_piecewise_linear(problem.loss) || (l1 == 0 && l2 == 1),
          "the hinge loss needs the L2 penalty");
  require(!is_regression(problem.loss) || (l1 == 0 && l2 == 1), "regression needs the L2 penalty");
  require(problem.rule.tol >= 0, "tol must not be negative");
  if (!has_label_sets) return problem.rows.check(rows);
  require_costs(problem.rows.costs, rows);
  problem.label_sets.check(rows);
}

}  // namespace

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

std::vector<Report> train_linear(const Design& design, const LinearProblem& problem,
                                 std::span<double> table, std::span<double> slopes, Team& team) {
  check_problem(problem, design.rows());
  const ModelShape shape = design.shape(problem.outputs(), problem.has_intercept);
  require_finite(table, problem.subproblems() * shape.size(), "start");
  if (!slopes.empty()) {
    require_size(slopes, problem.subproblems() * design.rows() * shape.outputs, "slopes");
  }
  if (slopes.empty() && prefers_row_space(design, problem)) {
    if (auto reports = train_in_row_space(design, problem, table, team)) return std::move(*reports);
  }
  return train_subproblems(design, problem, table, slopes, team);
}

}  // namespace pylinclf
