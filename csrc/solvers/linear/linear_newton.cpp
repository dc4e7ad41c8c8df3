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

const LinearSolver kNewton{
    .name = "newton",
    .takes =
        [](const LinearProblem& p) { return p.penalty.l1 == 0 && !is_piecewise_linear(p.loss); },
    .cost = [](const LinearProblem& p, SharedRows& rows,
               double) { return newton_cost(rows.design, p.outputs()); },
    .solve = [](LinearTask& task, std::span<double> model,
                Monitor& monitor) -> std::optional<Report> {
      if (const double l2 = task.problem.penalty.l2; l2 > 0) {
        if (!task.objective) task.objective.emplace(task.data, l2, task.team);
        return minimise(*task.objective, model, monitor);
      }
      double least_cost = kInfinity;
      for (const double cost : task.data.loss.targets.costs)
        least_cost = cost > 0 ? std::min(least_cost, cost) : least_cost;
      return train_by_newton(task.data, task.problem.loss, 0, least_cost, model, monitor,
                             task.team);
    }};

}  // namespace pylinclf
