#include "kernel_logistic.hpp"

#include "../../gram/cached_gram.hpp"
#include "../newton.hpp"

namespace pylinclf {

namespace {

void check_landmarks(const LandmarkBasis& span, Index rows) {
  require_size(span.landmarks, span.basis.rows(), "landmarks");
  require_indices(span.landmarks, rows, "landmarks");
  require(span.features.rows() == rows && span.features.features() == span.basis.features() &&
              !span.features.is_sparse() && !span.basis.is_sparse(),
          "the landmarks' basis does not match their features");
}

}  // namespace

Report train_kernel_logistic(Gram& gram, const KernelLogisticProblem& problem,
                             std::span<double> coef, std::span<double> intercepts, Team& team) {
  const Index rows = gram.size();
  require_row_for_each_class(problem.rows.classes, rows);
  require(problem.rule.tol >= 0, "tol must not be negative");
  problem.rows.check(rows);
  check_landmarks(problem.span, rows);
  const Index outputs = output_count(problem.rows.classes);
  require_finite(coef, rows * outputs, "dual_coef_");
  require_finite(intercepts, outputs, "intercept_");

  const auto loss =
      make_loss(outputs == 1 ? LossKind::kLogistic : LossKind::kSoftmax, problem.rows.targets(0));
  Buffer<std::byte> memory;
  const auto cached = make_cached_gram(gram, problem.cache_bytes, memory, team);
  KernelObjective objective(*cached, *loss, problem.span, problem.has_intercept, team);
  Vector point = objective.make_point(coef, intercepts);
  discard_poor_start(objective, point);
  Monitor monitor(problem.rule, team.control());
  Report report = minimise(objective, point, monitor);
  report.objective = objective.fresh_value();
  report.kkt_violation = kNaN;  // the gradient's coefficients say nothing of its norm
  std::ranges::copy(objective.coef_of(point), coef.begin());
  std::ranges::copy(objective.intercepts_of(point), intercepts.begin());
  return report;
}

}  // namespace pylinclf
