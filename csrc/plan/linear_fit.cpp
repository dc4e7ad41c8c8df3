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
#include "paths_in_step.hpp"
#include "quadratic_subproblem.hpp"

namespace pylinclf {
namespace {

// X about a centre. Several problems may share it, and then its row space.
struct CentredRows {
  CentredRows(const Matrix& X, bool has_intercept, Values costs)
      : centre(has_intercept ? find_centre(X, costs) : Vector{}), design(X, centre) {}

  const Vector centre;
  const Design design;
  std::optional<RowSpace> row_space;
};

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

// Whether the weights are a combination of the rows, and any solver may find them.
bool has_row_space(const LinearProblem& problem) {
  return problem.penalty.is_plain_l2() && problem.method.empty() && !problem.wants_slopes;
}

// For so many problems like this one.
bool prefers_row_space(SharedRows& rows, const LinearProblem& problem, Index count) {
  const Design& design = rows.design;
  const double saved_share = 1 - 1.0 * design.rows() / design.features();
  if (design.is_sparse() || !has_row_space(problem) || design.rows() > kLargestHessian ||
      saved_share < 0.5)
    return false;
  const double on_rows = linear_route(problem, rows, problem.scales.back())[0].cost;
  return is_chosen("row_space",
                   RowSpace::cost(design) <
                       saved_share * on_rows * count * problem.subproblems() * problem.steps());
}

std::optional<RowSpace> row_space_in_time(const Design& design, Team& team) {
  std::optional<RowSpace> made;
  team.control().in_time([&] { made.emplace(design, team); }, RowSpace::cost(design));
  return made;
}

// Returns nothing if the result does not hold on X itself. It is then still a good start.
std::optional<std::vector<Report>> train_in_row_space(const Design& design,
                                                      const std::optional<RowSpace>& made,
                                                      const LinearProblem& problem,
                                                      std::span<double> tables, Team& team) {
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

// A fold's held-out rows have no cost, but a pass over dense rows would still read them.
bool prefers_live_rows(const Design& design, const LinearProblem& problem) {
  constexpr double kMostLive = 0.95;
  const Index live = design.rows() - std::ranges::count(problem.rows.costs, 0.0);
  return !design.is_sparse() && !problem.label_sets.count() && !problem.wants_slopes && live > 0 &&
         !QuadraticSubproblem::is_preferred(design, problem) &&
         live * design.features() * Index{sizeof(double)} <= kSpareCopyBytes &&
         is_chosen("live_rows", problem.steps() > 1 && live <= kMostLive * design.rows());
}

std::vector<Report> train_on_live_rows(const Design& design, LinearProblem problem,
                                       std::span<double> tables, Team& team) {
  LabelledRows& rows = problem.rows;
  std::vector<Index> live = index_range(0, design.rows());
  std::erase_if(live, [&](Index row) { return rows.costs[row] == 0; });
  const Index count = std::ssize(live), features = design.features();
  const Buffer<double> values(count * features);
  team.run_ranges(count, kTaskRows, kStreamingCost * count * features, [&](Index begin, Index end) {
    for (Index k = begin; k < end; ++k)
      design.copy_rows(live[k], 1, &values[k * features], features);
  });
  const auto of_live = [&](auto all) { return gather(all, all.empty() ? Indices{} : live); };
  const std::vector<Index> labels = of_live(rows.real.values.empty() ? rows.labels : Indices{});
  const Vector costs = of_live(rows.costs), targets = of_live(rows.real.values);
  rows = {labels, rows.classes, costs, {targets, rows.real.epsilon}};
  const Design copy(dense_matrix<double>(values.data(), count, features, features, 1), {});
  SharedRows shared(copy, team);
  return train_path(shared, problem, tables, {}, team);
}

// The model's first table is the start.
void train_centred(const CentredRows& centred, const LinearProblem& problem, LinearModel& model,
                   Team& team) {
  const Design& design = centred.design;
  SharedRows rows(design, team);
  std::optional<std::vector<Report>> reports;
  if (centred.row_space) {
    reports = train_in_row_space(design, centred.row_space, problem, model.tables, team);
  } else if (prefers_row_space(rows, problem, 1)) {
    reports =
        train_in_row_space(design, row_space_in_time(design, team), problem, model.tables, team);
  } else if (prefers_live_rows(design, problem)) {
    reports = train_on_live_rows(design, problem, model.tables, team);
  }
  // The packed copy differs from X only by the rounding of a few lengths, so its certificates
  // stand.
  if (!problem.wants_slopes && prefers_packed_columns(design, problem))
    reports =
        train_on(PackedColumns(design, problem.rows.costs, team), problem, model.tables, {}, team);
  model.reports =
      reports ? std::move(*reports) : train_path(rows, problem, model.tables, model.slopes, team);
}

// The plain tube is an exact penalty: once a cost holds all rows in, a greater one changes nothing.
void train_hard_tube(const CentredRows& centred, LinearProblem problem, LinearModel& model,
                     Team& team) {
  const Design& design = centred.design;
  constexpr double kGrowth = 100, kGreatestCost = 1e22, kLeastSlack = 1e-10;
  const auto [targets, epsilon] = problem.rows.real;
  const Values weights = problem.rows.costs;
  const double size = std::max(max_magnitude(design.matrix(), team), 1e-100);
  Vector costs(design.rows()), scores(design.rows());
  problem.rows.costs = costs;
  for (double cost = kGrowth; cost <= kGreatestCost; cost *= kGrowth) {
    for (Index i = 0; i < design.rows(); ++i) costs[i] = (weights[i] > 0) * cost / size / size;
    train_centred(centred, problem, model, team);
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

void train_in_target_units(const CentredRows& centred, LinearProblem problem, LinearModel& model,
                           Team& team) {
  const Design& design = centred.design;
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
    train_hard_tube(centred, problem, model, team);
  } else {
    train_centred(centred, problem, model, team);
  }
  units.expand(model.tables, width);
  for (double& slope : model.slopes) slope *= units.spread;
  for (Report& report : model.reports) {
    report.rescale(units.spread * units.spread);
    report.kkt_violation /= units.spread;  // it is a slope
  }
}

LinearModel blank_model(const UsedColumns& used, const LinearProblem& problem) {
  const Matrix& X = used.rows();
  const Index scores = problem.steps() * problem.all_outputs();
  return {used.columns(), Vector(scores * (X.cols + 1)),
          Vector(problem.wants_slopes * scores * X.rows)};
}

LinearModel fit_centred(const UsedColumns& used, const CentredRows& rows,
                        const LinearProblem& problem, Team& team) {
  const Index width = rows.design.features() + 1, size = problem.all_outputs() * width;
  LinearModel model = blank_model(used, problem);
  used.reduce(problem.start, model.tables);
  move_to_centre(rows.centre, std::span(model.tables).first(problem.start.empty() ? 0 : size));
  if (problem.traits().degree > 0) {
    train_in_target_units(rows, problem, model, team);
  } else {
    train_centred(rows, problem, model, team);
  }
  // A subproblem that had no time is still at its start.
  for (size_t first = 0; first < model.tables.size(); first += width)
    problem.penalty.move_into_bounds(rows.design.shape(1, true),
                                     std::span(model.tables).subspan(first));
  move_to_centre(rows.centre, model.tables, -1);
  return model;
}

// Trains the steps of a path that have no reports yet.
void finish_path(const CentredRows& rows, LinearProblem problem, LinearModel& model, Team& team) {
  const Index done = std::ssize(model.reports) / problem.subproblems();
  if (done == problem.steps()) return;
  const auto first = model.tables.begin() + done * (std::ssize(model.tables) / problem.steps());
  problem.scales = problem.scales.subspan(done);
  LinearModel rest{{}, Vector(first, model.tables.end())};
  train_centred(rows, problem, rest, team);
  std::ranges::copy(rest.tables, first);
  std::ranges::move(rest.reports, std::back_inserter(model.reports));
}

// Whether so many problems like this one gain by sharing X X', or the products with it.
bool shares_products(const Design& design, const LinearProblem& problem, Index count, Team& team) {
  SharedRows rows(design, team);
  return count > 1 && has_row_space(problem) &&
         (prefers_paths_in_step(design, problem, count) || prefers_row_space(rows, problem, count));
}

bool are_alike(const LinearProblem& one, const LinearProblem& other) {
  return one.loss == other.loss && one.has_intercept == other.has_intercept &&
         one.start.empty() == other.start.empty() && has_row_space(one) == has_row_space(other);
}

void fit_together(const UsedColumns& used, std::span<const LinearProblem> problems,
                  std::span<LinearModel> models, double work, Team& team) {
  const Index count = std::ssize(problems);
  Vector is_live(used.rows().rows);
  for (const LinearProblem& problem : problems) {
    for (size_t row = 0; row < is_live.size(); ++row) is_live[row] += problem.rows.costs[row] > 0;
  }
  CentredRows rows(used.rows(), problems[0].has_intercept, is_live);
  if (!rows.design.is_sparse()) {
    if (auto made = row_space_in_time(rows.design, team)) rows.row_space.emplace(std::move(*made));
    return team.run(count, work,
                    [&](Index k) { models[k] = fit_centred(used, rows, problems[k], team); });
  }
  team.run(count, work, [&](Index k) { models[k] = blank_model(used, problems[k]); });
  train_paths_in_step(rows.design, problems, models, team);
  team.run(count, work, [&](Index k) {
    finish_path(rows, problems[k], models[k], team);
    move_to_centre(rows.centre, models[k].tables, -1);
  });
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
  const double work = kScalarCost * solves * stored_entries(X);
  const auto is_like_first = [&](const LinearProblem& each) {
    return are_alike(each, problems[0]);
  };
  if (problems.size() > 1 && std::ranges::all_of(problems, is_like_first) &&
      shares_products(Design(used.rows(), {}), problems[0], std::ssize(problems), team)) {
    fit_together(used, problems, models, work, team);
    return models;
  }
  team.run(std::ssize(problems), work, [&](Index k) {
    const CentredRows rows(used.rows(), problems[k].has_intercept, problems[k].rows.costs);
    models[k] = fit_centred(used, rows, problems[k], team);
  });
  return models;
}

bool gains_together(const Matrix& X, const LinearProblem& problem, Index count, Team& team) {
  problem.check(X);
  const UsedColumns used(X);
  return shares_products(Design(used.rows(), {}), problem, count, team);
}

}  // namespace pylinclf
