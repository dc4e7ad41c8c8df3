#include "bindings/gram.hpp"
#include "bindings/linear.hpp"
#include "gram/cached_gram.hpp"
#include "solvers/kernel/kernel_objective.hpp"
#include "solvers/newton.hpp"

namespace pylinclf::bindings {
namespace {

py::tuple train(const OwnedExpression& expression, const Integers& labels, Index classes,
                const Doubles& costs, bool has_intercept, const Integers& landmarks,
                const OwnedDesign& basis, const OwnedDesign& features, const Doubles& coef_start,
                const Doubles& intercept_start, StopRule rule, Index cache_bytes,
                const Execution& execution) {
  expression.require_square();
  const Index rows = expression.rows();
  require(classes >= 2 && classes <= rows, "there must be two classes or more, and a row for each");
  require(rule.tol >= 0 && cache_bytes >= 0, "tol and the cache size must not be negative");
  const auto loss =
      make_loss(classes == 2 ? LossKind::kLogistic : LossKind::kSoftmax,
                {index_view(labels, "labels", classes, rows), cost_view(costs, rows), classes, 1});
  const LandmarkBasis span{index_view(landmarks, "landmarks", rows, basis.design.rows()),
                           basis.design, features.design};
  require(span.features.rows() == rows && span.features.features() == span.basis.features() &&
              !span.features.is_sparse() && !span.basis.is_sparse(),
          "the landmarks' basis does not match their features");
  const Output coef({rows, loss->outputs},
                    finite_view(coef_start, "dual_coef_", {rows, loss->outputs}));
  const Output intercepts({loss->outputs},
                          finite_view(intercept_start, "intercept_", {loss->outputs}));

  const Report report = run_on_gram(expression, execution, [&](Gram& gram, Team& team) {
    Buffer<std::byte> memory;
    const auto cached = make_cached_gram(gram, rows, cache_bytes, memory, team);
    KernelObjective objective(*cached, *loss, span, has_intercept, team);
    Vector point = objective.make_point(coef.values, intercepts.values);
    discard_poor_start(objective, point);
    Monitor monitor(rule, team.control());
    Report result = minimise(objective, point, monitor);
    result.objective = objective.fresh_value();
    result.kkt_violation = kNaN;  // the gradient's coefficients say nothing of its size
    std::ranges::copy(objective.coef_of(point), coef.values.begin());
    std::ranges::copy(objective.intercepts_of(point), intercepts.values.begin());
    return result;
  });
  return py::make_tuple(coef.array, intercepts.array, report);
}

}  // namespace

void bind_kernel_logistic(py::module_& module) {
  module.def("train_kernel_logistic", train, "expression"_a, "labels"_a, "classes"_a, "costs"_a,
             "has_intercept"_a, "landmarks"_a, "basis"_a, "features"_a, "coef"_a, "intercepts"_a,
             "rule"_a, "cache_bytes"_a, "execution"_a);
}

}  // namespace pylinclf::bindings
