#include "one_class.hpp"

#include "../../simd/dispatch.hpp"
#include "feasible_start.hpp"
#include "live_gram.hpp"
#include "smo.hpp"

namespace pylinclf {
namespace {

// These two are shares of a typical score's terms. If the rows surround the origin of feature
// space, rho is zero, so the unit of `tol` needs a floor.
constexpr double kSmallestOffset = 1e-6;
// Predictions compute the scores again, from kernel values that have 13 digits or more.
constexpr double kScoreRounding = 1e-12;

}  // namespace

void train_one_class(Gram& gram, const DistinctRows& distinct, const SvmProblem& problem,
                     SvmModel& model, Team& team) {
  const double nu = *problem.nu;
  const Indices rows = distinct.rows();
  LiveGram live(gram, rows, problem, team);
  BoxQp qp;
  for (const Index row : rows) {
    qp.add(0, distinct.bound(row) * problem.scales[0],
           distinct.total(row, [&](Index each) { return model.coef[each]; }));
  }
  qp.sums[0] = nu * std::accumulate(qp.upper.begin(), qp.upper.end(), 0.0);
  make_feasible(qp, team.control());

  Vector diagonal = gram.diagonal(rows);
  for (double& value : diagonal) value = std::abs(value);
  const double terms = nu * simd::dot(qp.upper, diagonal);
  SmoScratch scratch;
  Smo smo(
      qp, *live,
      {.shrinking = problem.shrinking, .unit = kSmallestOffset * terms, .has_free_margin = true},
      scratch, team);
  Monitor monitor(problem.rule, team.control());
  const StopReason reason = smo.solve(monitor);

  // The gradient is minus the score. The rows on the margin agree on it only to within `tol`.
  double intercept = smo.multipliers()[0];
  if (reason == StopReason::kConverged) {
    intercept = std::max(intercept, smo.audit().worst_case()[0].highest_riser);
  }
  intercept += kScoreRounding * std::max(terms, simd::dot(qp.beta, diagonal)) +
               std::numeric_limits<double>::min();
  model.intercepts[0] = intercept;
  model.squared_norms[0] = smo.squared_norm();
  model.reports[0] = smo.report(monitor, reason, {intercept});
  std::ranges::fill(model.coef, 0);
  for (Index k = 0; k < qp.size(); ++k) {
    distinct.hand_back(rows[k], qp.beta[k], qp.is_at_outer_bound(k), problem.scales[0],
                       [&](Index row, double beta) { model.coef[row] = beta; });
  }
}

}  // namespace pylinclf
