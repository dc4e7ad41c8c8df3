#include "linear_newton.hpp"

#include "../newton.hpp"

namespace pylinclf {

double newton_cost(const Design& design, Index outputs) {
  constexpr double kUsualSteps = 7, kUsualProducts = 300;
  const double size = outputs * (design.features() + 1.0);
  const double by_products = kUsualProducts * design.product_cost(outputs);
  // On softmax, conjugate gradients have only a weak preconditioner.
  if (size > kLargestHessian) return outputs > 1 ? kInfinity : by_products;
  const PassCosts passes = pass_costs(design, outputs);
  const double by_factors =
      kUsualSteps * (passes.hessian + cholesky_cost(size) + 2 * design.product_cost(outputs));
  return outputs > 1 ? by_factors : std::min(by_factors, by_products);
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
    .cost = [](const LinearProblem& p, SharedRows& rows,
               double) { return newton_cost(rows.design, p.outputs()); },
    .solve = [](LinearTask& task, std::span<double> model,
                Monitor& monitor) -> std::optional<Report> {
      if (!task.objective) task.objective.emplace(task.data, task.problem.penalty.l2, task.team);
      double least_cost = kInfinity;
      for (const double cost :
           task.problem.penalty.is_none() ? task.data.loss.targets.costs : Values{})
        least_cost = cost > 0 ? std::min(least_cost, cost) : least_cost;
      return train_by_newton(*task.objective, task.problem.traits(), least_cost, model, monitor);
    }};

}  // namespace pylinclf
