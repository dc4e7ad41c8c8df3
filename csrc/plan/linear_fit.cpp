#include "linear_fit.hpp"

#include "../core/route.hpp"
#include "../design/passes.hpp"
#include "../design/statistics.hpp"
#include "../problem/centring.hpp"
#include "../problem/packed_columns.hpp"
#include "../problem/row_space.hpp"
#include "../problem/target_units.hpp"
#include "../problem/used_columns.hpp"
#include "linear_path.hpp"
#include "linear_route.hpp"

namespace pylinclf {
namespace {

// Trains on a rewrite's rows. The tables are those of X, and the first is the start.
template <class Rewrite>
std::vector<Report> train_on(const Rewrite& rewrite, const LinearProblem& problem,
                             std::span<double> tables, std::span<double> slopes, Team& team) {
  Vector reduced = rewrite.reduce(tables.first(tables.size() / problem.steps()));
  reduced.resize(reduced.size() * problem.steps());
  const Design design(rewrite.rows(), {});
  SharedRows rows(design, team);
  std::vector<Report> reports = train_path(rows, problem, reduced, slopes, team);
  rewrite.expand(reduced, tables);
  return reports;
}

bool prefers_row_space(SharedRows& rows, const LinearProblem& problem) {
  const Design& design = rows.design;
  const double saved_share = 1 - 1.0 * design.rows() / design.features();
  if (design.is_sparse() || !problem.penalty.is_plain_l2() || !problem.method.empty() ||
      design.rows() > kLargestHessian || saved_share < 0.5)
    return false;
  const double on_rows = linear_route(problem, rows, problem.scales.back())[0].cost;
  return is_chosen(
      "row_space",
      RowSpace::cost(design) < saved_share * on_rows * problem.subproblems() * problem.steps());
}

// Returns nothing if the result does not hold on X itself. It is then still a good start.
std::optional<std::vector<Report>> train_in_row_space(const Design& design,
                                                      const LinearProblem& problem,
                                                      std::span<double> tables, Team& team) {
  std::optional<RowSpace> made;
  team.control().in_time([&] { made.emplace(design, team); }, RowSpace::cost(design));
  if (!made || !made->is_usable()) return std::nullopt;
  LinearProblem closer = problem;
  closer.rule.tol /= 2;  // leaves room for the rounding of the way back
  // The hinge has no slope at its kink, so its dual point must come from the solver.
  const Index solves = problem.steps() * problem.subproblems();
  Vector slopes(problem.traits().is_smooth ? 0 : solves * design.rows());
  std::vector<Report> reports = train_on(*made, closer, tables, slopes, team);

  bool holds = true;
  auto report = reports.begin();
  for (const auto [primal, dual, violation] : certify_path(design, problem, tables, slopes, team)) {
    report->objective = primal;
    report->duality_gap = gap_between(primal, dual);
    report->kkt_violation = slopes.empty() ? violation : kNaN;
    if (is_closed(report->duality_gap, primal, problem.rule.tol)) {
      report->reason = StopReason::kConverged;
    } else if (report->reason != StopReason::kMaxIter && report->reason != StopReason::kMaxTime) {
      holds = false;
    }
    ++report;
  }
  if (!std::isfinite(simd::max_magnitude(tables))) {
    std::ranges::fill(tables, 0);
    holds = false;
  }
  return holds ? std::optional(std::move(reports)) : std::nullopt;
}

// Only a path makes enough passes to be sure of repaying the copy.
bool prefers_packed_columns(const Design& design, const LinearProblem& problem) {
  const Index bytes = design.entries() * (sizeof(double) + sizeof(Column));
  return design.is_sparse() && problem.penalty.is_plain_l2() && bytes <= kSpareCopyBytes &&
         is_chosen("packed_columns", problem.steps() > 1 && design.features() > kLargestHessian);
}

// The model's first table is the start.
void train_centred(const Design& design, const LinearProblem& problem, LinearModel& model,
                   Team& team) {
  SharedRows rows(design, team);
  std::optional<std::vector<Report>> reports;
  if (!problem.wants_slopes && prefers_row_space(rows, problem))
    reports = train_in_row_space(design, problem, model.tables, team);
  // The packed copy differs from X only by the rounding of a few lengths, so its certificates
  // stand.
  if (!problem.wants_slopes && prefers_packed_columns(design, problem))
    reports =
        train_on(PackedColumns(design, problem.rows.costs, team), problem, model.tables, {}, team);
  model.reports =
      reports ? std::move(*reports) : train_path(rows, problem, model.tables, model.slopes, team);
}

// The plain tube is an exact penalty: once a cost holds all rows in, a greater one changes nothing.
void train_hard_tube(const Design& design, LinearProblem problem, LinearModel& model, Team& team) {
  constexpr double kGrowth = 100, kGreatestCost = 1e22, kLeastSlack = 1e-10;
  const auto [targets, epsilon] = problem.rows.real;
  const Values weights = problem.rows.costs;
  const double size = std::max(max_magnitude(design.matrix(), team), 1e-100);
  Vector costs(design.rows()), scores(design.rows());
  problem.rows.costs = costs;
  for (double cost = kGrowth; cost <= kGreatestCost; cost *= kGrowth) {
    for (Index i = 0; i < design.rows(); ++i) costs[i] = (weights[i] > 0) * cost / size / size;
    train_centred(design, problem, model, team);
    compute_scores(design, design.shape(1, true), model.tables, scores, team);
    double worst = 0, range = 0;
    for (Index i = 0; i < design.rows(); ++i) {
      if (weights[i] == 0) continue;
      worst = std::max(worst, std::abs(scores[i] - targets[i]));
      range = std::max(range, std::abs(targets[i]));
    }
    const StopReason reason = model.reports[0].reason;
    if (worst <= epsilon + std::max(problem.rule.tol, kLeastSlack) * range ||
        reason == StopReason::kMaxIter || reason == StopReason::kMaxTime)
      return;
  }
  model.reports[0].reason = StopReason::kUnbounded;
}

void train_in_target_units(const Design& design, LinearProblem problem, LinearModel& model,
                           Team& team) {
  RealTargets& real = problem.rows.real;
  Vector targets(real.values.begin(), real.values.end()), live;
  Vector costs(problem.rows.costs.begin(), problem.rows.costs.end());
  for (Index i = 0; i < design.rows(); ++i) {
    if (costs[i] > 0) live.push_back(targets[i]);
  }
  const TargetUnits units = TargetUnits::of(std::move(live), problem.has_intercept);
  const size_t width = design.features() + 1;
  units.reduce(targets, 1);
  if (!problem.start.empty()) units.reduce(std::span(model.tables).first(width), width);
  const double cost_factor = std::pow(units.spread, problem.traits().degree - 2);
  for (double& cost : costs) cost *= cost_factor;
  std::vector features(problem.penalty.features.begin(), problem.penalty.features.end());
  for (auto& [factor, bounds] : features)
    bounds = {bounds.lower / units.spread, bounds.upper / units.spread};
  problem.penalty = {problem.penalty.l1 / units.spread, problem.penalty.l2, features};
  problem.rows.costs = costs;
  real = {targets, real.epsilon / units.spread};
  require_costs(costs, design.rows());
  if (problem.is_hard) {
    train_hard_tube(design, problem, model, team);
  } else {
    train_centred(design, problem, model, team);
  }
  units.expand(model.tables, width);
  for (double& slope : model.slopes) slope *= units.spread;
  for (Report& report : model.reports) {
    report.rescale(units.spread * units.spread);
    report.kkt_violation /= units.spread;  // it is a slope
  }
}

LinearModel fit_used(const UsedColumns& used, const LinearProblem& problem, Team& team) {
  const Matrix& X = used.rows();
  const Index size = problem.all_outputs() * (X.cols + 1);
  LinearModel model{
      used.columns(), Vector(problem.steps() * size),
      Vector(problem.wants_slopes * problem.steps() * problem.all_outputs() * X.rows)};
  const Vector centre = problem.has_intercept ? find_centre(X, problem.rows.costs) : Vector{};
  used.reduce(problem.start, model.tables);
  move_to_centre(centre, std::span(model.tables).first(problem.start.empty() ? 0 : size));
  const Design design(X, centre);
  if (problem.traits().degree > 0) {
    train_in_target_units(design, problem, model, team);
  } else {
    train_centred(design, problem, model, team);
  }
  // A subproblem that had no time is still at its start.
  for (size_t first = 0; first < model.tables.size(); first += X.cols + 1)
    problem.penalty.move_into_bounds(design.shape(1, true), std::span(model.tables).subspan(first));
  move_to_centre(centre, model.tables, -1);
  return model;
}

// About the most that a fit holds, with the leanest solver that it may use. Its tables are held
// first with the solver's arrays, and then with the caller's coefficients for all `features`.
double peak_bytes(const Matrix& X, Index features, const LinearProblem& problem) {
  constexpr double kLbfgsCopies = 12;
  const bool is_proximal = !problem.penalty.is_ridge();
  const bool is_newton = problem.method == kNewton.name || problem.penalty.is_none();
  const double size = X.cols + 1, together = problem.outputs(), outputs = problem.all_outputs();
  double copies = is_newton ? 6 : is_proximal ? 2 : 1;
  // L-BFGS keeps its last steps. On wide data they have an entry for each row instead.
  if (copies == 1 && together > 1 && !X.sparse)
    copies += kLbfgsCopies * std::min(1.0, 2 * X.rows / size);
  const double arrays = is_proximal && together > 1 ? 8 : X.sparse || is_newton ? 4 : 1;
  const double solver = together * (size * copies + X.rows * arrays);
  const double coef = outputs * (features + size * (X.cols < features));
  return sizeof(double) * (size * outputs * problem.steps() + std::max(solver, coef));
}

}  // namespace

std::vector<LinearModel> fit_many(const Matrix& X, std::span<const LinearProblem> problems,
                                  Team& team, const MemoryGuard& guard) {
  for (const LinearProblem& problem : problems) problem.check(X);
  // Bounds may keep even an empty column's weight from zero.
  const auto is_uniform = [](const LinearProblem& each) { return each.penalty.is_uniform(); };
  const UsedColumns used(X, std::ranges::all_of(problems, is_uniform));
  double bytes = 0;
  Index solves = 0;
  for (const LinearProblem& problem : problems) {
    bytes += peak_bytes(used.rows(), X.cols, problem);
    solves += problem.steps() * problem.subproblems();
  }
  if (guard) guard(bytes);
  team.control().expect_subproblems(solves);
  std::vector<LinearModel> models(problems.size());
  team.run(std::ssize(problems), kScalarCost * solves * stored_entries(X),
           [&](Index k) { models[k] = fit_used(used, problems[k], team); });
  return models;
}

}  // namespace pylinclf
