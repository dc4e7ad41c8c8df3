#include "kernel_logistic.hpp"

#include "../../simd/finite.hpp"
#include "../newton.hpp"

namespace pylinclf {

namespace {

// The error of a rough product, as a share of the Hessian's least eigenvalue.
constexpr double kTolerableShare = 0.1;

void check_landmarks(const LandmarkBasis& span, Index rows) {
  require_size(span.landmarks, span.basis.rows(), "landmarks");
  require_indices(span.landmarks, rows, "landmarks");
  require(span.features.rows() == rows && span.features.features() == span.basis.features() &&
              !span.features.is_sparse() && !span.basis.is_sparse(),
          "the landmarks' basis does not match their features");
}

}  // namespace

Report train_kernel_logistic(TiledGram& gram, const KernelLogisticProblem& problem,
                             std::span<double> coef, std::span<double> intercepts, Team& team) {
  const Index rows = gram.size();
  require_row_for_each_class(problem.rows.classes, rows);
  require(problem.rule.tol >= 0, "tol must not be negative");
  require(problem.cache_bytes >= 0, "the cache size must not be negative");
  problem.rows.check(rows);
  check_landmarks(problem.span, rows);
  const Index outputs = output_count(problem.rows.classes);
  require_finite(coef, rows * outputs, "dual_coef_");
  require_finite(intercepts, outputs, "intercept_");

  const auto loss =
      make_loss(outputs == 1 ? LossKind::kLogistic : LossKind::kSoftmax, problem.rows.targets(0));
  // The Hessian is I + D K, and no curvature in D exceeds half a row's cost.
  RepeatedProduct product(
      problem.starts_quick * 2 * kTolerableShare / simd::max_magnitude(problem.rows.costs),
      problem.cache_bytes);
  KernelObjective objective(gram, product, *loss, problem.span, problem.has_intercept,
                            problem.starts_quick, team);
  Monitor monitor(problem.rule, team.control());
  monitor.begin("kernel_newton");
  Vector point;
  Report report;
  const auto solve = [&] {
    point = objective.make_point(coef, intercepts);
    discard_poor_start(objective, point);
    report = minimise(objective, point, monitor);
    report.objective = objective.fresh_value();
  };
  if (!team.control().in_time(solve, gram.product_cost(rows, rows))) report = monitor.give_up();
  report.kkt_violation = kNaN;  // the gradient's coefficients say nothing of its norm
  if (point.empty()) return report;
  std::ranges::copy(objective.coef_of(point), coef.begin());
  std::ranges::copy(objective.intercepts_of(point), intercepts.begin());
  return report;
}

}  // namespace pylinclf
