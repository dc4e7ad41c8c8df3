#include "linear_newton.hpp"

#include "../../core/route.hpp"
#include "../newton.hpp"

namespace pylinclf {
namespace {

constexpr double kUsualSteps = 7, kUsualProducts = 300;

// With the Hessian's own factor at each step.
double cost_by_columns(const Design& design, Index outputs) {
  const double size = outputs * (design.features() + 1.0);
  if (size > kLargestHessian) return kInfinity;
  return kUsualSteps * (pass_costs(design, outputs).hessian + cholesky_cost(size) +
                        2 * design.product_cost(outputs));
}

// With a RowFactor at each step. All the problem's solves share X X'.
double cost_by_rows(const LinearProblem& problem, const Design& design) {
  // A loss that falls for ever has curvature in all rows. The others lose some of theirs.
  const double curved = design.rows() * (problem.traits().may_be_unbounded ? 1 : 0.75);
  if (problem.outputs() > 1 || !problem.penalty.is_plain_l2() || design.is_sparse() ||
      design.rows() > kLargestHessian)
    return kInfinity;
  return design.entries() * (design.rows() / 2.0) / (problem.subproblems() * problem.steps()) +
         kUsualSteps * (cholesky_cost(curved) + 4 * design.product_cost(1));
}

// With conjugate gradients. On softmax, they have only a weak preconditioner.
double cost_by_products(const LinearProblem& problem, SharedRows& rows, double scale) {
  const Design& design = rows.design;
  if (problem.outputs() > 1) return kInfinity;
  // A hinge is smoothed less and less, so it always ends up stiff.
  const bool follows_stiffness = is_wide(problem, design) && !design.is_sparse() &&
                                 problem.traits().is_smooth && problem.penalty.is_plain_l2();
  const double passes =
      follows_stiffness ? wide_passes(stiffness(problem, rows, scale)) : kInfinity;
  return std::min(passes, kUsualProducts) * design.product_cost(1);
}

}  // namespace

double newton_cost(const Design& design, Index outputs) {
  const double by_products = kUsualProducts * design.product_cost(outputs);
  const double by_factors = cost_by_columns(design, outputs);
  return outputs > 1 ? by_factors : std::min(by_factors, by_products);
}

double newton_cost(const LinearProblem& problem, SharedRows& rows, double scale) {
  return std::min({cost_by_columns(rows.design, problem.outputs()),
                   cost_by_rows(problem, rows.design), cost_by_products(problem, rows, scale)});
}

bool is_wide(const LinearProblem& problem, const Design& design) {
  constexpr Index kRowsPerFeature = 3;
  return problem.outputs() == 1 && design.rows() < kRowsPerFeature * design.features();
}

double wide_passes(double stiffness) {
  constexpr double kFewestPasses = 60, kMostPasses = 540, kMildStiffness = 4;
  return std::min(kMostPasses, kFewestPasses * std::sqrt(1 + stiffness / kMildStiffness));
}

std::optional<RowFactor> row_factor_for(const LinearTask& task, const RowLossSum& data) {
  const LinearProblem& problem = task.problem;
  const double cost = cost_by_rows(problem, data.design);
  if (cost == kInfinity) return std::nullopt;
  const double otherwise = std::min(cost_by_columns(data.design, 1),
                                    cost_by_products(problem, task.rows, problem.scales.back()));
  if (!is_chosen("row_factor", cost < otherwise)) return std::nullopt;
  return RowFactor(data, task.rows, problem.penalty.l2, task.team);
}

Report train_by_newton(L2Objective& objective, const LossTraits& loss, double least_cost,
                       std::span<double> model, Monitor& monitor) {
  if (objective.is_penalised()) return minimise(objective, model, monitor);
  Report report = minimise_unpenalised(objective, model, loss.may_be_unbounded, monitor);
  if (loss.may_be_unbounded && report.objective < least_cost * loss.least_error)
    report.reason = StopReason::kUnbounded;
  return report;
}

const LinearSolver kNewton{
    .name = "newton",
    .takes = [](const LinearProblem& p) { return p.traits().is_smooth && p.penalty.is_ridge(); },
    .cost = newton_cost,
    .solve = [](LinearTask& task, std::span<double> model,
                Monitor& monitor) -> std::optional<Report> {
      if (!task.objective)
        task.objective.emplace(task.data, task.problem.penalty.l2, task.team,
                               row_factor_for(task, task.data));
      double least_cost = kInfinity;
      for (const double cost :
           task.problem.penalty.is_none() ? task.data.loss.targets.costs : Values{})
        least_cost = cost > 0 ? std::min(least_cost, cost) : least_cost;
      return train_by_newton(*task.objective, task.problem.traits(), least_cost, model, monitor);
    }};

}  // namespace pylinclf
