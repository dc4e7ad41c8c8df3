#include "linear_model.hpp"

#include <cmath>

#include "../../design/passes.hpp"
#include "../../simd/dispatch.hpp"
#include "../intercept_interval.hpp"
#include "../newton.hpp"
#include "augmented_lagrangian.hpp"
#include "dual_descent.hpp"
#include "l2_objective.hpp"
#include "proximal_newton.hpp"

namespace pylinclf {
namespace {

// A problem's stiffness is the mean of c ||x||^2. Dual descent needs passes in proportion to it,
// and Newton's method in proportion to its square root at worst.
constexpr double kStiffestForDescent = 500;
// The logistic loss lets no row be shrunk away, so descent's advantage ends sooner.
constexpr double kStiffestLogistic = 10;
// Rows for each feature, from which dense data counts as tall.
constexpr Index kTallness = 4;
// The passes over X that dual descent may use before Newton's method takes over: about what
// Newton's method itself needs, or many more if the user asked for descent.
constexpr double kPassesBeforeNewton = 200;
constexpr double kPassesIfAskedFor = 5000;
// Sweeps over the columns that a dense Hessian saves a proximal Newton step.
constexpr double kSweepsPerModel = 25;
constexpr Index kHessianBudget = 64 * kMegabyte;
// To judge whether a fit is worth threads.
constexpr double kTypicalPasses = 20;

bool is_zero(Values values) {
  return std::ranges::all_of(values, [](double value) { return value == 0; });
}

class LinearTrainer {
 public:
  LinearTrainer(const Design& design, const LinearProblem& problem, Team& team)
      : design_(design), problem_(problem), team_(team) {}

  Report train(Index subproblem, std::span<double> model, std::span<double> slopes) {
    const auto loss = make_loss(problem_.loss, problem_.rows.targets(subproblem));
    RowLossSum data(design_, *loss, problem_.has_intercept, team_);
    Monitor monitor(problem_.rule, team_.control());
    if (!is_zero(model) && !beats_zero(data, model)) std::ranges::fill(model, 0);
    Report report = solve(data, model, monitor);
    if (problem_.loss == LossKind::kHinge && problem_.has_intercept) {
      report.objective -= centre_intercept(data, model);
    }
    std::copy_n(data.slopes.begin(), slopes.size(), slopes.begin());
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
      const double sign = targets.sign(row), cost = targets.costs[row];
      if (cost > 0) kinks.push_back({sign - data.scores[row], sign * cost});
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
      return solve_by_proximal_newton(data, penalty, wants_dense_model(data) ? nullptr : &columns(),
                                      model, monitor, team_);
    }
    if (wants_dual_descent(data)) {
      if (auto report = try_dual_descent(data, model, monitor)) return *report;
    }
    if (problem_.loss == LossKind::kHinge)
      return solve_hinge_by_newton(data, model, monitor, team_);
    double least_cost = kInfinity;
    for (const double cost : problem_.rows.costs)
      least_cost = cost > 0 ? std::min(least_cost, cost) : least_cost;
    return train_by_newton(data, problem_.loss, penalty.l2, least_cost, model, monitor, team_);
  }

  bool wants_dense_model(const RowLossSum& data) const {
    const double products = products_per_factorisation(data);
    if (problem_.method == Method::kAuto)
      return products <= kSweepsPerModel || prefers_direct_solves(data);
    return problem_.method == Method::kNewton && products < kInfinity;
  }

  bool wants_dual_descent(const RowLossSum& data) {
    if (problem_.penalty.is_none() || problem_.method == Method::kNewton) return false;
    if (problem_.method == Method::kCoordinateDescent) return true;
    if (prefers_direct_solves(data)) return false;
    // Newton's passes over tall dense rows are vectorised and threaded, and descent's cannot be.
    const bool is_tall = design_.rows() > kTallness * design_.features();
    if (is_tall && !design_.is_sparse() && problem_.loss != LossKind::kHinge) return false;
    const double stiffness = simd::dot(problem_.rows.costs, squared_norms()) / design_.rows();
    if (problem_.loss == LossKind::kLogistic) return stiffness <= kStiffestLogistic;
    // With no more rows than features, the dual is well conditioned whatever C is.
    return design_.rows() <= design_.features() || stiffness <= kStiffestForDescent;
  }

  std::optional<Report> try_dual_descent(RowLossSum& data, std::span<double> model,
                                         Monitor& monitor) {
    if (!is_zero(model)) start_dual_from(data, model);
    const double max_passes =
        problem_.method == Method::kAuto ? kPassesBeforeNewton : kPassesIfAskedFor;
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

std::vector<Report> train_subproblems(const Design& design, const LinearProblem& problem,
                                      std::span<double> models, std::span<double> slopes,
                                      Team& team) {
  const Index count = problem.subproblems();
  const Index size = design.shape(problem.outputs(), problem.has_intercept).size();
  const Index slope_count = std::ssize(slopes) / count;
  team.control().expect_subproblems(count);

  // Each problem that is running has its own Hessian, and copies of it for its threads. That limits
  // how many run at once.
  const Index side = size <= kLargestHessian ? size : 1;
  const Index hessian_bytes = side * side * sizeof(double);
  const Index problem_bytes =
      hessian_bytes + std::min(kMostTasks * hessian_bytes, kPartialSumBytes);
  const Index at_once =
      std::clamp<Index>(kHessianBudget / problem_bytes, 1, std::min<Index>(count, team.size()));

  LinearTrainer trainer(design, problem, team);
  std::vector<Report> reports(count);
  std::atomic<Index> next = 0;
  team.run(at_once, kTypicalPasses * count * design.product_cost(1), [&](Index) {
    for (Index k; (k = next++) < count;) {
      reports[k] = trainer.train(k, models.subspan(k * size, size),
                                 slopes.subspan(k * slope_count, slope_count));
    }
  });
  return reports;
}

void check_problem(const LinearProblem& problem, Index rows) {
  const auto [l1, l2] = problem.penalty;
  require_row_for_each_class(problem.rows.classes, rows);
  require(problem.loss != LossKind::kSoftmax || problem.rows.classes > 2,
          "softmax needs three classes or more");
  require(l1 >= 0 && l2 >= 0 && std::isfinite(l1 + l2) && (l1 > 0 || l2 == 0 || l2 == 1),
          "the penalty is invalid");
  require(problem.loss != LossKind::kHinge || (l1 == 0 && l2 == 1),
          "the hinge loss needs the L2 penalty");
  require(problem.rule.tol >= 0, "tol must not be negative");
  problem.rows.check(rows);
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
  // With one output, a model is its own table.
  if (shape.outputs == 1) return train_subproblems(design, problem, table, slopes, team);
  const Buffer<double> memory(shape.size());
  const std::span model(memory.data(), shape.size());
  table_to_model(shape, table, model);
  std::vector<Report> reports = train_subproblems(design, problem, model, slopes, team);
  model_to_table(shape, model, table);
  return reports;
}

}  // namespace pylinclf
