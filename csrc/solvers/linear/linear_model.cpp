#include "linear_model.hpp"

#include <cmath>

#include "../../simd/dispatch.hpp"
#include "packed_columns.hpp"
#include "path.hpp"
#include "row_space.hpp"
#include "solver_choice.hpp"

namespace pylinclf {
namespace {

// Returns nothing if the result does not hold on X itself. It is then still a good start.
std::optional<std::vector<Report>> train_in_row_space(const Design& design,
                                                      const LinearProblem& problem,
                                                      std::span<double> tables, Team& team) {
  std::optional<RowSpace> made;
  team.control().in_time([&] { made.emplace(design, team); }, RowSpace::cost(design));
  if (!made || !made->is_usable()) return std::nullopt;
  const RowSpace& space = *made;
  LinearProblem closer = problem;
  closer.rule.tol /= 2;  // leaves room for the rounding of the way back
  Vector reduced = space.reduce(tables.first(tables.size() / problem.steps()));
  reduced.resize(reduced.size() * problem.steps());
  // The hinge has no slope at its kink, so its dual point must come from the solver.
  const Index solves = problem.steps() * problem.subproblems();
  Vector slopes(is_piecewise_linear(problem.loss) ? solves * design.rows() : 0);
  std::vector<Report> reports = train_path(Design(space.rows(), {}), closer, reduced, slopes, team);
  space.expand(reduced, tables);

  bool holds = true;
  auto report = reports.begin();
  for (const auto [primal, dual, violation] : certify_path(design, problem, tables, slopes, team)) {
    report->objective = primal;
    report->duality_gap = gap_between(primal, dual);
    report->kkt_violation = slopes.empty() ? violation : kNaN;
    if (report->duality_gap <= problem.rule.tol * primal) {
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

// The copy differs from X only by the rounding of a few lengths, so its certificates stand.
std::vector<Report> train_on_packed_columns(const Design& design, const LinearProblem& problem,
                                            std::span<double> tables, Team& team) {
  const PackedColumns packed(design, problem.rows.costs, team);
  Vector reduced = packed.reduce(tables.first(tables.size() / problem.steps()));
  reduced.resize(reduced.size() * problem.steps());
  std::vector<Report> reports = train_path(Design(packed.rows(), {}), problem, reduced, {}, team);
  packed.expand(reduced, tables);
  return reports;
}

void check_problem(const LinearProblem& problem, Index rows) {
  const auto [l1, l2] = problem.penalty;
  const bool has_label_sets = problem.label_sets.count() > 0;
  require_row_for_each_class(problem.rows.classes,
                             has_label_sets || is_regression(problem.loss) ? 2 : rows);
  require(problem.loss != LossKind::kSoftmax || problem.rows.classes > 2,
          "softmax needs three classes or more");
  require(l1 >= 0 && l2 >= 0 && std::isfinite(l1 + l2) && (l1 > 0 || l2 == 0 || l2 == 1),
          "the penalty is invalid");
  require(!is_piecewise_linear(problem.loss) || (l1 == 0 && l2 == 1),
          "the hinge loss needs the L2 penalty");
  require(!is_regression(problem.loss) || (l1 == 0 && l2 == 1), "regression needs the L2 penalty");
  require(problem.rule.tol >= 0, "tol must not be negative");
  require(problem.steps() > 0 && problem.scales[0] > 0 && std::ranges::is_sorted(problem.scales),
          "scales must be positive, and must not fall");
  require_finite(problem.scales, problem.steps(), "scales");
  require(problem.steps() == 1 || !problem.penalty.is_none(), "a path needs a penalty");
  const double largest_cost = simd::max_magnitude(problem.rows.costs);
  require_in_range(
      !std::isfinite(largest_cost) || std::isfinite(largest_cost * problem.scales.back()),
      "C times the weights overflows: their magnitude is too large");
  if (!has_label_sets) return problem.rows.check(rows);
  require_costs(problem.rows.costs, rows);
  problem.label_sets.check(rows);
}

}  // namespace

std::vector<Report> train_linear(const Design& design, const LinearProblem& problem,
                                 std::span<double> tables, std::span<double> slopes, Team& team) {
  check_problem(problem, design.rows());
  const ModelShape shape = design.shape(problem.outputs(), problem.has_intercept);
  const Index solves = problem.steps() * problem.subproblems();
  require_finite(tables, solves * shape.size(), "start");
  if (!slopes.empty()) require_size(slopes, solves * design.rows() * shape.outputs, "slopes");
  if (slopes.empty() && prefers_row_space(design, problem)) {
    if (auto reports = train_in_row_space(design, problem, tables, team))
      return std::move(*reports);
  }
  if (slopes.empty() && prefers_packed_columns(design, problem))
    return train_on_packed_columns(design, problem, tables, team);
  return train_path(design, problem, tables, slopes, team);
}

}  // namespace pylinclf
