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

void enclose(Gram& gram, const DistinctRows& distinct, double nu, const SvmSettings& settings,
             SvmSolution solution, Team& team) {
  const Indices rows = distinct.rows();
  require_finite(settings.bounds, gram.size(), "bounds");
  LiveGram live(gram, rows, settings, team);
  BoxQp qp;
  for (const Index row : rows) {
    qp.add(0, distinct.bound(row) * settings.scales[0],
           distinct.total(row, [&](Index each) { return solution.coef[each]; }));
  }
  qp.sums[0] = nu * std::accumulate(qp.upper.begin(), qp.upper.end(), 0.0);
  make_feasible(qp, team.control());

  Vector diagonal = gram.diagonal(rows);
  for (double& value : diagonal) value = std::abs(value);
  const double terms = nu * simd::dot(qp.upper, diagonal);
  SmoScratch scratch;
  Smo smo(
      qp, *live,
      {.shrinking = settings.shrinking, .unit = kSmallestOffset * terms, .has_free_margin = true},
      scratch, team);
  Monitor monitor(settings.rule, team.control());
  const StopReason reason = smo.solve(monitor);

  // The gradient is minus the score. The rows on the margin agree on it only to within `tol`.
  double intercept = smo.multipliers()[0];
  if (reason == StopReason::kConverged) {
    intercept = std::max(intercept, smo.audit().worst_case()[0].highest_riser);
  }
  intercept += kScoreRounding * std::max(terms, simd::dot(qp.beta, diagonal)) +
               std::numeric_limits<double>::min();
  solution.intercepts[0] = intercept;
  solution.squared_norms[0] = smo.squared_norm();
  solution.reports[0] = smo.report(monitor, reason, {intercept});
  std::ranges::fill(solution.coef, 0);
  for (Index k = 0; k < qp.size(); ++k) {
    distinct.hand_back(rows[k], qp.beta[k], qp.is_at_outer_bound(k), settings.scales[0],
                       [&](Index row, double beta) { solution.coef[row] = beta; });
  }
}

}  // namespace

void train_one_class(TiledGram& gram, double nu, const SvmSettings& settings, SvmSolution solution,
                     Team& team) {
  require_nu(nu);
  require_size(settings.scales, 1, "scales");
  train_on_fastest_gram(gram, settings, {}, solution, 1, 1, team,
                        [&](Gram& chosen, const DistinctRows& distinct) {
                          enclose(chosen, distinct, nu, settings, solution, team);
                        });
}

}  // namespace pylinclf
