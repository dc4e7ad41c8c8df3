#include "linear_route.hpp"

#include "../core/route.hpp"
#include "../design/passes.hpp"

namespace pylinclf {
namespace {

// Those that never give up come first, and so win a tie.
const LinearSolver* const kSolvers[] = {&kNewton, &kAugmentedLagrangian, &kProximalNewton,
                                        &kLbfgs,  &kDualDescent,         &kLinearSmo};

// What a call of LAPACK from Python costs before it starts.
constexpr double kLapackOverhead = 1e7;
// With no penalty, its QR and SVD hold several matrices, which may dwarf sparse rows.
constexpr Index kLargestUnpenalisedSide = 1400, kMostSparseCells = 1 << 22;
// Iterating takes about this many multiply-adds for each stored entry and output, times the square
// root of a typical curvature.
constexpr double kIterativeCost = 500;

}  // namespace

std::vector<Offer> linear_route(const LinearProblem& problem, SharedRows& rows, double scale) {
  std::vector<Offer> route;
  for (const LinearSolver* solver : kSolvers) {
    if (!solver->takes(problem)) continue;
    const bool is_asked_for = is_chosen(solver->name, problem.method == solver->name);
    const bool is_barred = !is_chosen(solver->name, problem.barred != solver->name);
    const double cost = is_asked_for ? 0
                        : is_barred  ? kInfinity
                                     : solver->cost(problem, rows, scale);
    route.push_back({solver, cost, is_asked_for});
  }
  std::ranges::stable_sort(route, {}, &Offer::cost);
  require(!route.empty(), "no solver takes this loss with this penalty");
  return route;
}

bool prefers_lapack(const Design& design, const LinearProblem& problem) {
  const auto is_one = [](double factor) { return factor == 1; };
  if (!problem.traits().is_least_squares || !problem.penalty.is_ridge() ||
      !std::ranges::all_of(problem.label_sets.class_factors, is_one))
    return false;
  const double rows = design.rows(), features = design.features(), side = std::min(rows, features);
  // Only LAPACK finds the shortest of many solutions.
  if (problem.penalty.is_none()) {
    return is_chosen("lapack", rows < features
                                   ? !design.is_sparse() || rows * features < kMostSparseCells
                                   : !design.is_sparse() || side <= kLargestUnpenalisedSide);
  }
  const double solves = problem.all_outputs() * problem.steps(), factoring = side * side * side / 6;
  if (side > kLargestHessian) return false;
  if (rows >= features && solves * (design.gram_cost() + factoring) < kLapackOverhead / 4)
    return is_chosen("lapack", false);
  const double iterating = kIterativeCost * design.entries() * solves;
  if (!design.is_sparse() || factoring <= std::max(iterating, 2 * kLapackOverhead))
    return is_chosen("lapack");
  double curvature = 0;
  for (Index row = 0; row < design.rows(); ++row) {
    for_each_entry(design.matrix(), row, [&](Index, double x) {
      curvature += 2 * problem.rows.costs[row] * x * x / side;
    });
  }
  return is_chosen("lapack", factoring <= iterating * std::sqrt(1 + curvature));
}

}  // namespace pylinclf
