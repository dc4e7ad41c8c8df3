#include "quadratic_subproblem.hpp"

#include "../core/route.hpp"
#include "../simd/dispatch.hpp"
#include "../solvers/linear/model_solver.hpp"
#include "../solvers/linear/proximal_newton.hpp"

namespace pylinclf {

bool QuadraticSubproblem::is_preferred(const Design& design, const LinearProblem& problem) {
  constexpr double kPassesPerStep = 3;  // on the rows
  const Index size = design.features() + 1;
  if (!problem.traits().is_least_squares || !kProximalNewton.takes(problem) ||
      problem.wants_slopes || !problem.method.empty() || size > kLargestHessian)
    return false;
  const PassCosts costs = pass_costs(design, 1);
  const double copy_of_matrix = kGatherCost * size * size / costs.hessian_product;
  const double saved = kSweepsPerModel + (problem.steps() - 1) * (kPassesPerStep - copy_of_matrix);
  return is_chosen("quadratic_sum", products_per_factorisation(costs, size) <= saved ||
                                        prefers_direct_solves(costs, size));
}

QuadraticSubproblem::QuadraticSubproblem(const Design& design, const LinearProblem& problem,
                                         Index number, Team& team)
    : problem_(problem),
      team_(team),
      loss_(problem, number, 1, 0),
      rows_(design, *loss_.losses[0], problem.has_intercept, team),
      sum_(rows_, problem.rule.tol) {}

Report QuadraticSubproblem::train(Index step, std::span<double> model, Monitor& monitor) {
  sum_.set_scale(problem_.scales[step] / problem_.scales[0]);
  if (step == 0 && simd::max_magnitude(model) > 0 && !beats_zero(model))
    std::ranges::fill(model, 0);
  if (problem_.has_intercept && simd::max_magnitude(model) == 0)
    model.back() = rows_.loss.null_intercepts()[0];
  monitor.begin(kProximalNewton.name);
  return train_by_proximal_newton(sum_, problem_.traits(), problem_.penalty, model, monitor, team_);
}

// A warm start from data of another scale can be far worse than none.
bool QuadraticSubproblem::beats_zero(Values model) {
  Vector gradient(model.size());
  const double at_zero = rows_.loss.along(rows_.scores, {}, 0, team_).value;
  return sum_.evaluate(model, gradient) + problem_.penalty.value(sum_.shape, model) <= at_zero;
}

}  // namespace pylinclf
