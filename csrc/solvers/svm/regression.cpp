#include "regression.hpp"

#include "feasible_start.hpp"
#include "live_gram.hpp"
#include "smo.hpp"
#include "twin_gram.hpp"

namespace pylinclf {
namespace {

// If the fit stalls with a violation of this share of the targets' spread, there is no hard tube.
constexpr double kClearViolation = 1e-3;

// About the standard deviation, but moved neither by outliers nor by a majority of equal targets.
double spread_about(double centre, Vector targets) {
  constexpr double kDeviationsPerMedian = 1.5;  // for a normal distribution
  std::erase(targets, centre);
  for (double& target : targets) target = std::abs(target - centre);
  return targets.empty() ? 1 : kDeviationsPerMedian * median(std::move(targets));
}

// The targets are measured from `centre`, so that a large offset costs the gradient no digits.
BoxQp two_sided_problem(const SvmProblem& problem, const DistinctRows& distinct, double centre,
                        Values start, Control& control) {
  BoxQp qp;
  for (const double side : {1, -1}) {
    for (const Index row : distinct.rows()) {
      control.poll_at_step(qp.size());
      const double beta = distinct.total(row, [&](Index each) { return start[each]; });
      qp.add(problem.real.values[row] - centre - (problem.nu ? 0 : side * problem.real.epsilon),
             side * distinct.bound(row) * problem.scales[0], side * beta > 0 ? beta : 0);
    }
  }
  if (problem.nu) {
    const double sum = *problem.nu * std::accumulate(qp.upper.begin(), qp.upper.end(), 0.0) / 2;
    qp.split = qp.size() / 2;
    qp.sums = {sum, -sum};
  }
  make_feasible(qp, control);
  return qp;
}

// If a row has both variables, nu-SVR's tube has no width. Its coefficients then solve a problem of
// one group, whose KKT violation is at most the sum of the two sides'.
bool sides_overlap(const BoxQp& qp) {
  const Index rows = qp.size() / 2;
  return std::ranges::any_of(index_range(0, rows),
                             [&](Index i) { return qp.beta[i] != 0 && qp.beta[i + rows] != 0; });
}

}  // namespace

void train_regressor(Gram& gram, const DistinctRows& distinct, const SvmProblem& problem,
                     SvmModel& model, Team& team) {
  const Indices rows = distinct.rows();
  LiveGram live(gram, rows, problem, team);
  std::vector<Index> with_weight = index_range(0, gram.size());
  std::erase_if(with_weight, [&](Index row) { return problem.bounds[row] == 0; });
  const Vector targets = gather(problem.real.values, with_weight);
  const double centre = median(targets);
  BoxQp qp = two_sided_problem(problem, distinct, centre, model.coef, team.control());
  std::ranges::fill(model.coef, 0);

  TwinGram twins(*live, team.control());
  SmoScratch scratch;
  team.control().poll();
  const double spread = spread_about(centre, targets), unit = std::min(spread, 1.0);
  SmoOptions options{.shrinking = problem.shrinking, .unit = unit, .is_path = problem.steps() > 1};
  const bool is_hard = problem.bounds[rows[0]] == kInfinity;
  // Any feasible beta shows that ||w|| >= linear' beta / sqrt(beta' K beta) inside a hard tube.
  if (is_hard) {
    const auto [lowest, highest] = std::ranges::minmax(targets);
    options.unbounded_ratio = thinnest_margin(*live) / std::max(highest - lowest, spread);
  }
  team.control().poll();
  Smo smo(qp, twins, options, scratch, team);
  for (Index step = 0; step < problem.steps(); ++step) {
    if (step > 0)
      smo.scale_bounds(problem.scales[step] / problem.scales[step - 1], problem.rule.tol);
    Monitor monitor(problem.rule, team.control());
    StopReason reason = smo.solve(monitor);
    if (is_hard && reason == StopReason::kStalled && smo.violation() > kClearViolation * spread)
      reason = StopReason::kUnbounded;
    const bool is_doubled = problem.nu && sides_overlap(qp);
    if (is_doubled && reason == StopReason::kConverged) reason = smo.solve(monitor, unit / 2);
    const auto [upper_side, lower_side] = smo.multipliers();
    model.reports[step] = smo.report(monitor, reason, smo.multipliers());
    // Rows may lie outside a hard tube by `tol`, so the model is no feasible point of the primal.
    if (is_hard) model.reports[step].duality_gap = kNaN;
    team.control().poll();
    if (is_doubled) model.reports[step].kkt_violation *= 2;
    model.intercepts[step] = centre + std::midpoint(upper_side, lower_side);
    model.squared_norms[step] = smo.squared_norm();
    for (Index k = 0; k < std::ssize(rows); ++k) {
      const double beta = qp.beta[k] + qp.beta[k + rows.size()];
      distinct.hand_back(
          rows[k], beta, std::abs(beta) == qp.upper[k], problem.scales[step],
          [&](Index row, double share) { model.coef[step * gram.size() + row] = share; });
    }
  }
}

}  // namespace pylinclf
